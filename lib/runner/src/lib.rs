//! Turns requests and tasks into supervised agent turns.
//!
//! One thread, the dispatcher, decides what starts and what stops. Each running task and each chat
//! turn has a thread of its own, and they all take their turns through [`turn::Turn`].

mod chat;
mod directive;
mod dispatch;
mod errands;
mod events;
#[cfg(test)]
mod fuzz;
mod job;
pub mod logs;
mod presence;
mod prompt;
mod queue;
mod request;
mod turn;

use std::sync::Arc;

pub use chat::persona_for;
pub use dispatch::{Mode, Runner};
pub use request::{Request, TurnRequest};
use th_cli::Out;
use th_journal::Journal;
use th_team::Team;

/// What every worker thread needs. `team` is the configuration as it was when the work began.
#[derive(Clone)]
struct Context {
    team: Arc<Team>,
    journal: Journal,
    out: Out,
}

impl Context {
    /// For a worker, whose turn is worth more than a wait for the journal. The dispatcher never waits.
    fn patient(&self) -> Context {
        Context { journal: self.journal.patient(), ..self.clone() }
    }
}
