//! The index of words, on tantivy. It holds no text, and can always be made again from the archive.

mod read;
mod write;

use std::path::{Path, PathBuf};

pub use read::{Entry, Index, Posting};
use serde::{Deserialize, Serialize};
use tantivy::TantivyError;
use tantivy::schema::{
    FAST, Field, IndexRecordOption, NumericOptions, Schema, TextFieldIndexing, TextOptions,
};
use th_error::Error;
pub use write::Writer;

use crate::Store;
use crate::archive::Head;

/// An index of another format is made again. Raise it when the schema or the terms change.
const FORMAT: u32 = 1;
const TOKENIZER: &str = "words";

const TEXT: Field = Field::from_field_id(0);
const CONVERSATION: Field = Field::from_field_id(1);
/// The columns, which follow those two fields. `place` is the conversation and the role in one
/// number, because a search reads both for every message that matches. `asks` marks a question.
const COLUMNS: [&str; 4] = ["place", "id", "time", "asks"];
const ROLE_BITS: u32 = 3;

/// Kept with each commit.
#[derive(Serialize, Deserialize)]
struct Label {
    format: u32,
    reaches: Head,
}

pub fn folder(store: &Store) -> PathBuf {
    store.dir.join("words.index")
}

/// How far into which archive the index reaches, if it is there and of this format.
pub fn reach(store: &Store) -> Option<Head> {
    reach_of(&tantivy::Index::open_in_dir(folder(store)).ok()?.load_metas().ok()?)
}

fn reach_of(meta: &tantivy::IndexMeta) -> Option<Head> {
    let label: Label = serde_json::from_str(meta.payload.as_ref()?).ok()?;
    (label.format == FORMAT).then_some(label.reaches)
}

fn schema() -> Schema {
    let mut schema = Schema::builder();
    let words = TextFieldIndexing::default()
        .set_tokenizer(TOKENIZER)
        .set_index_option(IndexRecordOption::WithFreqsAndPositions);
    schema.add_text_field("text", TextOptions::default().set_indexing_options(words));
    schema.add_u64_field("conversation", NumericOptions::default().set_indexed());
    for column in COLUMNS {
        schema.add_u64_field(column, FAST);
    }
    schema.build()
}

fn unusable(dir: &Path, cause: impl Into<TantivyError>) -> Error {
    match cause.into() {
        TantivyError::IoError(cause) if cause.raw_os_error().is_some() => {
            Error::io(format_args!("use the index {}", dir.display()), cause.kind())
        }
        // A writer's thread keeps its error to itself.
        TantivyError::ErrorInThread(_) | TantivyError::OpenWriteError(_) if th_error::has_no_room(dir) => {
            Error::io(format_args!("write the index {}", dir.display()), std::io::ErrorKind::StorageFull)
        }
        cause => Error::new("index-damaged", format!("cannot use the index {}: {cause}", dir.display()))
            .hint("run `th-mem-ingest check`, which makes it again from the archive"),
    }
}
