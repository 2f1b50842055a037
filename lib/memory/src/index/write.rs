//! Adds to the index. Only the holder of the store's write lock may.

use std::fs;
use std::path::PathBuf;

use tantivy::index::{SegmentComponent, SegmentMeta};
use tantivy::indexer::{IndexWriterOptions, LogMergePolicy, MergePolicy, NoMergePolicy};
use tantivy::schema::Field;
use tantivy::tokenizer::{Token, TokenStream, Tokenizer};
use tantivy::{IndexSettings, IndexWriter, TantivyDocument, Term};
use th_error::{Cannot, Result};
use th_transcript::Role;

use super::{CONVERSATION, FORMAT, Label, ROLE_BITS, TEXT, TOKENIZER, folder, schema, unusable};
use crate::Store;
use crate::archive::Head;
use crate::words::Cutter;

const MEMORY: usize = 56 << 20;
/// Segments of this many bytes are left as they are. Merging them would make a first scan's time and
/// memory grow with its size, for a gain of microseconds in a search.
const LARGE_SEGMENT: u64 = 4 << 20;

pub struct Writer {
    writer: IndexWriter,
    dir: PathBuf,
}

impl Writer {
    pub fn open(store: &Store) -> Result<Writer> {
        Writer::of(tantivy::Index::open_in_dir(folder(store)), folder(store))
    }

    /// Replaces whatever is there with an empty index of `archive`.
    pub fn create(store: &Store, archive: i64) -> Result<Writer> {
        let dir = folder(store);
        if dir.exists() {
            fs::remove_dir_all(&dir).cannot("remove", dir.display())?;
        }
        let dir = th_team::dirs::private(dir)?;
        let settings =
            IndexSettings { docstore_compress_dedicated_thread: false, ..IndexSettings::default() };
        let index = tantivy::Index::builder().schema(schema()).settings(settings).create_in_dir(&dir);
        let mut writer = Writer::of(index, dir)?;
        writer.commit(Head { archive, last: 0 })?;
        Ok(writer)
    }

    fn of(index: tantivy::Result<tantivy::Index>, dir: PathBuf) -> Result<Writer> {
        let options = IndexWriterOptions::builder().memory_budget_per_thread(MEMORY).num_merge_threads(1);
        let writer = index.and_then(|index| {
            index.tokenizers().register(TOKENIZER, Words::default());
            index.writer_with_options(options.build())
        });
        let writer = writer.map_err(|cause| unusable(&dir, cause))?;
        writer.set_merge_policy(Box::new(NoMergePolicy));
        Ok(Writer { writer, dir })
    }

    pub fn add(&self, id: i64, conversation: u32, time: i64, role: Role, text: &str) -> Result<()> {
        let mut document = TantivyDocument::with_capacity(text.len() + 64);
        document.add_text(TEXT, text);
        document.add_u64(CONVERSATION, conversation.into());
        let place = u64::from(conversation) << ROLE_BITS | role as u64;
        let columns =
            [place, id.cast_unsigned(), time.max(0).cast_unsigned(), text.ends_with(['?', '？']).into()];
        for (value, field) in columns.into_iter().zip(2..) {
            document.add_u64(Field::from_field_id(field), value);
        }
        self.writer.add_document(document).map(drop).map_err(|cause| unusable(&self.dir, cause))
    }

    pub fn remove(&self, conversation: u32) {
        self.writer.delete_term(Term::from_field_u64(CONVERSATION, conversation.into()));
    }

    pub fn commit(&mut self, reaches: Head) -> Result<()> {
        let committed = self.writer.prepare_commit().and_then(|mut commit| {
            commit.set_payload(&th_db::json(&Label { format: FORMAT, reaches }));
            commit.commit()
        });
        committed.map(drop).map_err(|cause| unusable(&self.dir, cause))
    }

    /// Merges small segments, and rewrites those with removed messages, whose words they still hold.
    pub fn tidy(mut self) -> Result<()> {
        let is_small = |segment: &SegmentMeta| {
            let parts = [SegmentComponent::Terms, SegmentComponent::Postings, SegmentComponent::Positions];
            let files =
                parts.into_iter().flat_map(|part| self.dir.join(segment.relative_path(part)).metadata());
            files.map(|file| file.len()).sum::<u64>() < LARGE_SEGMENT
        };
        let tidy = || {
            for segment in self.writer.index().searchable_segment_metas()? {
                if segment.has_deletes() {
                    self.writer.merge(&[segment.id()]).wait()?;
                }
            }
            let mut small = self.writer.index().searchable_segment_metas()?;
            small.retain(is_small);
            for group in LogMergePolicy::default().compute_merge_candidates(&small) {
                self.writer.merge(&group.0).wait()?;
            }
            self.writer.garbage_collect_files().wait()?;
            self.writer.wait_merging_threads()
        };
        tidy().map_err(|cause| unusable(&self.dir, cause))
    }
}

#[derive(Clone, Default)]
struct Words {
    cutter: Cutter,
    token: Token,
}

struct Stream<'a> {
    words: &'a mut Words,
    text: &'a str,
}

impl Tokenizer for Words {
    type TokenStream<'a> = Stream<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> Stream<'a> {
        Stream { words: self, text }
    }
}

/// Indexing calls only `process`, which spares holding a text's tokens.
impl TokenStream for Stream<'_> {
    fn process(&mut self, sink: &mut dyn FnMut(&Token)) {
        let Words { cutter, token } = self.words;
        cutter.cut(self.text, &mut |word| {
            word.term.clone_into(&mut token.text);
            token.position = word.position;
            sink(token);
        });
    }

    fn advance(&mut self) -> bool {
        unreachable!("indexing calls only `process`")
    }

    fn token(&self) -> &Token {
        &self.words.token
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.words.token
    }
}
