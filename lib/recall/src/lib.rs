//! Finds things in memory: searches, conversations and the timeline.
//!
//! A search has two steps. One pass over the index picks the likeliest conversations, and then every
//! message in those is scored with its neighbours. Nothing here writes, or waits for a writer.

mod clues;
mod dates;
mod english;
mod filter;
mod meaning;
mod query;
mod rank;
mod records;
mod search;
mod shortlist;
mod show;
mod snippet;
mod timeline;

use std::path::Path;

pub use dates::Period;
pub use filter::Filter;
pub use records::{Found, view};
pub use search::Search;
use serde::{Deserialize, Serialize};
use th_error::Result;
use th_memory::Store;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Search(Search),
    /// `context` messages on each side of a message, or its whole conversation.
    Show {
        id: String,
        context: Option<u32>,
    },
    Timeline {
        period: Option<Period>,
        filter: Filter,
    },
}

#[derive(Default, Serialize, Deserialize)]
pub struct Reply {
    pub found: Vec<Found>,
    pub warning: Option<String>,
}

pub fn answer(store: &Path, request: &Request) -> Result<Reply> {
    let store = Store::open(store)?;
    store.archive.read(|tx| {
        let found = match request {
            Request::Search(search) => return search.run(&store, tx),
            Request::Show { id, context } => show::show(tx, id, *context)?,
            Request::Timeline { period, filter } => timeline::timeline(&store, tx, *period, filter)?,
        };
        Ok(Reply { found, warning: None })
    })
}
