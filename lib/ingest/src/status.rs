//! What a store holds.

use std::path::{Path, PathBuf};

use serde::Serialize;
use th_error::Result;
use th_memory::vectors::Vectors;
use th_memory::{Store, archive, rolls};
use th_transcript::Vendor;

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
    /// Messages that `embed` has yet to do, once it has been run. Counting them all would read the whole archive.
    pub unembedded: Option<u64>,
}

pub fn status(store: &Store) -> Result<Status> {
    store.archive.read(|tx| {
        let vectors = Vectors::open(store, archive::head(tx)?.archive)?;
        // Unlike `!=`, two ranges use the index.
        let files = "SELECT source FROM conversations WHERE (vendor < ?1 OR vendor > ?1) AND bytes > 0";
        let sources: Vec<String> = tx.rows(files, [Vendor::Journal as u8], |row| row.get(0))?;
        Ok(Status {
            store: archive::project_path(&store.dir).into(),
            bytes: store.bytes(),
            conversations: rolls::read(tx, "true", [])?.iter().map(|roll| roll.members().len()).sum(),
            messages: tx.rows("SELECT count(*) FROM messages", [], |row| row.get(0))?[0],
            only_here: sources.iter().filter(|source| !Path::new(source).exists()).count(),
            unembedded: vectors
                .as_ref()
                .map(|vectors| crate::embed::waiting(tx, vectors.reach()))
                .transpose()?,
            model: vectors.map(|vectors| vectors.heading.model.to_string()),
        })
    })
}
