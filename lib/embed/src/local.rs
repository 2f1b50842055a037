//! A BERT model's folder, as Hugging Face lays it out.

use std::fs::{self, File};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::thread;

use memmap2::Mmap;
use rten_text::models::{WordPiece, WordPieceOptions};
use rten_text::tokenizer::{Tokenizer, TokenizerOptions};
use rten_text::{normalizers, pre_tokenizers};
use th_error::{Error, Result};

use crate::Purpose;
use crate::bert::{Bert, Config};

pub const FILES: [&str; 3] = ["config.json", "vocab.txt", "model.safetensors"];

pub struct Local {
    dir: PathBuf,
    config: Config,
    tokenizer: Tokenizer,
    weights: Mmap,
}

type Failure = Box<dyn std::error::Error>;

impl Local {
    pub fn open(dir: &Path) -> Result<Local> {
        let [config, vocabulary, weights] = FILES.map(|name| dir.join(name));
        let read_config = || -> Result<_, Failure> { Ok(serde_json::from_slice(&fs::read(&config)?)?) };
        // SAFETY: a model's files are put in place by renaming, and never changed.
        let map = File::open(&weights).and_then(|file| unsafe { Mmap::map(&file) });
        Ok(Local {
            dir: dir.into(),
            config: read_config().map_err(|cause| unusable(&config, cause))?,
            tokenizer: tokenizer(
                &fs::read_to_string(&vocabulary).map_err(|cause| unusable(&vocabulary, cause))?,
            ),
            weights: map.map_err(|cause| unusable(&weights, cause))?,
        })
    }

    pub fn embed(&self, texts: &[&str], purpose: Purpose) -> Result<Vec<Vec<f32>>> {
        const MOST_THREADS: usize = 4;
        /// So few keep the model's working memory in the processor's cache.
        const AT_ONCE: usize = 8;
        let run = || -> Result<_, Failure> {
            let texts = texts.iter().map(|text| self.tokens(&format!("{}{text}", purpose.prefix())));
            let (texts, bert) =
                (texts.collect::<Result<Vec<_>, _>>()?, Bert::new(&self.config, &self.weights)?);
            let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS);
            let encode = |share: &[Vec<u32>]| -> Result<Vec<_>, _> {
                share.chunks(AT_ONCE).map(|some| bert.mean_states(some)).collect()
            };
            let shares: Result<Vec<_>, _> = thread::scope(|scope| {
                let shares = texts.chunks(texts.len().div_ceil(threads).max(1));
                let workers: Vec<_> = shares.map(|share| scope.spawn(|| encode(share))).collect();
                workers.into_iter().map(|worker| worker.join().expect("the encoder does not panic")).collect()
            });
            Ok(shares?.into_iter().flatten().flatten().collect())
        };
        run().map_err(|cause| unusable(&self.dir, cause))
    }

    /// As many as the model has room for, between its two marks.
    fn tokens(&self, text: &str) -> Result<Vec<u32>, Failure> {
        let mut tokens = self.tokenizer.encode(text, None)?.into_token_ids();
        let end = tokens.pop();
        tokens.truncate(self.config.max_position_embeddings.saturating_sub(1));
        tokens.extend(end);
        Ok(tokens)
    }
}

fn tokenizer(vocabulary: &str) -> Tokenizer {
    let pieces = vocabulary.lines().map(String::from).zip(0..).collect();
    let marks = TokenizerOptions { cls_token: Some("[CLS]"), sep_token: Some("[SEP]") };
    let folding = normalizers::BertOptions { lowercase: true, strip_accents: true };
    Tokenizer::new(WordPiece::from_vocab(pieces, WordPieceOptions::default()), marks)
        .with_normalizer(Box::new(normalizers::Bert::new(folding)))
        .with_pre_tokenizer(Box::new(pre_tokenizers::Bert::new()))
}

fn unusable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new("no-model", format!("cannot use the model's {}: {cause}", path.display()))
        .hint(format!("give `th-mem-ingest embed --model` a BERT model's folder, with {}", FILES.join(", ")))
}
