//! Gives vectors to the prose that has none, a few messages at a time.
//!
//! The write lock is held only while a batch is appended, so scans go on meanwhile.

use serde::Serialize;
use th_db::Tx;
use th_embed::{Model, Purpose};
use th_error::{Error, Result};
use th_memory::Store;
use th_memory::archive::{self, Stored};
use th_memory::vectors::{Heading, Vectors};
use th_transcript::Role;

use crate::Progress;

const BATCH: usize = 64;
/// A small model blurs a longer text, so a long message gets a vector for each piece of this size.
const PIECE_BYTES: usize = 1000;
const MOST_PIECES: usize = 8;

#[derive(Serialize)]
#[serde(tag = "type", rename = "embedded")]
pub struct Embedded {
    pub model: String,
    pub messages: u64,
}

/// The model that made the store's vectors, if it has any.
pub fn current_model(store: &Store) -> Result<Option<Model>> {
    let vectors = Vectors::open(store, store.archive.read(archive::head)?.archive)?;
    Ok(vectors.map(|vectors| vectors.heading.model))
}

/// Another model's vectors are replaced, once this one has shown that it works.
pub fn embed(store: &Store, model: &Model, progress: Progress) -> Result<Embedded> {
    let _only_one = store.lock("embed")?;
    let (embedder, archive) = (model.open()?, store.archive.read(archive::head)?.archive);
    let own = || Ok(Vectors::open(store, archive)?.filter(|vectors| vectors.heading.model == *model));
    let mut last = own()?.map_or(0, |vectors| vectors.reach());
    let (total, mut done) = (store.archive.read(|tx| waiting(tx, last))?, 0);
    let next = format!("{} ORDER BY id LIMIT {BATCH}", prose_after());
    while let batch @ [.., end] = &store.archive.read(|tx| archive::messages(tx, &next, [last]))?[..] {
        let (messages, texts): (Vec<&Stored>, Vec<&str>) =
            batch.iter().flat_map(|message| pieces(&message.text).map(move |piece| (message, piece))).unzip();
        let vectors = embedder.embed(&texts, Purpose::Passage)?;

        let _turn = store.lock(th_memory::WRITE_LOCK)?;
        let heading = Heading { archive, model: model.clone(), dimensions: vectors[0].len() };
        if own()?.is_none() {
            Vectors::replace(store, &heading, [].into_iter())?;
        }
        let fits = |file: &Vectors| vectors.iter().all(|vector| vector.len() == file.heading.dimensions);
        let file = own()?.filter(fits).ok_or_else(|| {
            Error::new("model-changed", format!("{model} now gives vectors of another size"))
                .hint(format!("delete meaning.vectors in {}, and embed again", store.dir.display()))
        })?;
        // Some may have been forgotten meanwhile.
        let query = "SELECT id FROM messages WHERE id > ? AND id <= ?";
        let kept: Vec<i64> = store.archive.read(|tx| tx.rows(query, [last, end.id], |row| row.get(0)))?;
        let rows = messages.iter().zip(&vectors).filter(|(message, _)| kept.contains(&message.id));
        file.append(rows.map(|(message, vector)| (message.id, message.conversation, &vector[..])))?;
        (last, done) = (end.id, done + batch.len() as u64);
        progress(done, total);
    }
    Ok(Embedded { model: model.to_string(), messages: done })
}

pub fn waiting(tx: &Tx, last: i64) -> Result<u64> {
    let query = format!("SELECT count(*) FROM messages WHERE {}", prose_after());
    Ok(tx.rows(&query, [last], |row| row.get::<_, i64>(0))?[0].cast_unsigned())
}

fn prose_after() -> String {
    format!("id > ? AND role < {}", Role::Call as u8)
}

/// Cut at the ends of lines or sentences, where there are any.
fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    let next = move || {
        let window = &text[..text.floor_char_boundary(PIECE_BYTES)];
        let breaks = ["\n", ". ", " "].into_iter().filter_map(|mark| window.rfind(mark));
        let end = breaks.filter(|_| text.len() > PIECE_BYTES).find(|at| *at > PIECE_BYTES / 2);
        let piece;
        (piece, text) = text.split_at(end.map_or(window.len(), |at| at + 1));
        (!piece.is_empty()).then_some(piece)
    };
    std::iter::from_fn(next).take(MOST_PIECES)
}
