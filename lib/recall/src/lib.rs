//! Finds things in memory: searches, conversations, the timeline, briefings and rules.
//!
//! A search has two steps. One pass over the index picks the likeliest conversations, and then every
//! message in those is scored with its neighbours. Nothing here writes, or waits for a writer.

mod clues;
mod dates;
mod english;
mod filter;
mod meaning;
mod notes;
mod query;
mod rank;
mod records;
mod rules;
mod search;
mod shortlist;
mod show;
mod snippet;
mod timeline;

pub use dates::Period;
pub use filter::Filter;
pub use notes::Brief;
pub use records::{Found, view};
pub use rules::Rules;
pub use search::Search;
use serde::{Deserialize, Serialize};
use th_db::Tx;
use th_error::Result;
use th_memory::{Home, Store};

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
    Brief(Brief),
    Rules(Rules),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Reply {
    pub found: Vec<Found>,
    pub warning: Option<String>,
}

impl Request {
    /// As an agent in a box may have it answered: for itself, and from no folder of its own choosing.
    pub fn confined(self, persona: String, task: Option<String>) -> Request {
        match self {
            Request::Brief(brief) => Request::Brief(Brief { persona: Some(persona), task, ..brief }),
            Request::Rules(rules) => {
                Request::Rules(Rules { project: None, persona: Some(persona), task, ..rules })
            }
            Request::Search(_) | Request::Show { .. } | Request::Timeline { .. } => self,
        }
    }
}

pub fn answer(home: &Home, request: &Request) -> Result<Reply> {
    let read = |work: &dyn Fn(&Store, &Tx) -> Result<Reply>| {
        let store = Store::open(&home.store)?;
        store.archive.read(|tx| work(&store, tx))
    };
    let reply = |found| Reply { found, warning: None };
    match request {
        Request::Search(search) => read(&|store, tx| search.run(store, tx)),
        Request::Show { id, context } => match notes::drill(home, id, *context)? {
            Some(found) => Ok(reply(found)),
            None => read(&|_, tx| show::show(tx, id, *context).map(reply)),
        },
        Request::Timeline { period, filter } => {
            read(&|store, tx| timeline::timeline(store, tx, *period, filter).map(reply))
        }
        Request::Brief(brief) => brief.run(home),
        Request::Rules(rules) => rules.run(home),
    }
}
