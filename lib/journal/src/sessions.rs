//! Every conversation that the team's agents have had, so that memory can tell whose a transcript is.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use th_error::Result;

use crate::Journal;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Session {
    /// The vendor's id for it.
    pub id: String,
    pub persona: String,
    /// `None` for a chat.
    pub task: Option<String>,
    /// The project itself, where the transcript names a worktree or a scratch folder.
    pub project: PathBuf,
}

impl Journal {
    pub fn add_session(&self, session: &Session) -> Result<()> {
        self.write_rows(|tx, _| tx.set_fact("session", &session.id, session))
    }

    pub fn session(&self, id: &str) -> Result<Option<Session>> {
        self.store.read(|tx| tx.fact("session", id))
    }
}
