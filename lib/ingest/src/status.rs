//! What a store holds.

use std::path::{Path, PathBuf};

use serde::Serialize;
use th_error::Result;
use th_memory::vectors::Vectors;
use th_memory::{Store, archive};

#[derive(Serialize)]
#[serde(tag = "type", rename = "memory")]
pub struct Status {
    pub store: PathBuf,
    pub bytes: u64,
    pub conversations: usize,
    pub messages: i64,
    /// Conversations whose transcript is gone, so that the archive has the only copy.
    pub only_here: usize,
    pub model: Option<String>,
    /// Messages that `embed` has yet to do.
    pub unembedded: u64,
}

pub fn status(store: &Store) -> Result<Status> {
    store.archive.read(|tx| {
        let vectors = Vectors::open(store, archive::head(tx)?.archive)?;
        let conversations = archive::conversations(tx, "bytes > 0", [])?;
        let sources = conversations.iter().map(|filed| Path::new(&filed.source));
        Ok(Status {
            store: archive::project_path(&store.dir).into(),
            bytes: store.bytes(),
            conversations: conversations.len(),
            messages: tx.rows("SELECT count(*) FROM messages", [], |row| row.get(0))?[0],
            only_here: sources.filter(|source| source.is_absolute() && !source.exists()).count(),
            unembedded: crate::embed::waiting(tx, vectors.as_ref().map_or(0, Vectors::reach))?,
            model: vectors.map(|vectors| vectors.heading.model.to_string()),
        })
    })
}
