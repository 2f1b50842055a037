//! Which conversation each chat thread is, so that it survives a restart.

use serde::{Deserialize, Serialize};
use th_error::Result;

use crate::{Conversation, Journal};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Thread {
    pub persona: String,
    pub conversation: Option<Conversation>,
    /// The latest prompts and replies, from which a conversation that was lost starts again.
    pub recent: Vec<(String, String)>,
}

impl Journal {
    pub fn thread(&self, key: &str) -> Result<Option<Thread>> {
        self.store.read(|tx| tx.fact("thread", key))
    }

    pub fn set_thread(&self, key: &str, thread: &Thread) -> Result<()> {
        self.write_rows(|tx, _| tx.set_fact("thread", key, thread))
    }
}
