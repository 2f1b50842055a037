//! A task as it stands now.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use th_gate::Blocker;

use crate::{Origin, Spend};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    NeedsInput,
    Blocked,
    InProgress,
    #[default]
    Pending,
    Done,
    Cancelled,
}

impl State {
    /// Those that need the operator come first.
    pub const ALL: &[State] = &[
        State::NeedsInput,
        State::Blocked,
        State::InProgress,
        State::Pending,
        State::Done,
        State::Cancelled,
    ];
    pub const OPEN: &[State] = State::ALL.split_at(4).0;
    pub const NAMES: &[&str] = &["needs_input", "blocked", "in_progress", "pending", "done", "cancelled"];

    pub fn name(self) -> &'static str {
        State::NAMES[self as usize]
    }

    pub fn is_open(self) -> bool {
        State::OPEN.contains(&self)
    }

    /// Whether it will go on without the operator.
    pub fn is_moving(self) -> bool {
        matches!(self, State::Pending | State::InProgress)
    }
}

/// The `task` record. Its fields are documented in docs/records.md.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(tag = "type", rename = "task", default)]
pub struct Task {
    pub id: String,
    pub title: String,
    pub state: State,
    pub persona: String,
    pub turns: u32,
    pub cost_usd: Option<f64>,
    pub tokens: u64,
    pub verified: bool,
    pub branch: Option<String>,
    /// Where the branch is checked out, on the host that made it, while the task is open.
    pub worktree: Option<PathBuf>,
    pub commit: Option<String>,
    pub result: Option<String>,
    pub reason: Option<String>,
    pub question: Option<String>,
    /// Filled in only for the one who has just claimed the task.
    pub lease: Option<String>,
    pub brief: String,
    pub checks: Vec<String>,
    pub blockers: Vec<Blocker>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow_removing: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waived: Vec<Blocker>,
    pub priority: i32,
    pub after: Vec<String>,
    pub waiting_for: Vec<String>,
    pub project: Option<PathBuf>,
    pub iters: Option<u32>,
    pub fresh: bool,
    pub compact_every: Option<u32>,
    pub key: Option<String>,
    pub queued_by: Option<String>,
    pub origin: Option<Origin>,
    pub created: Timestamp,
    /// When it entered its state.
    pub since: Timestamp,
    pub updated: Timestamp,
    #[serde(skip)]
    pub work: Work,
}

/// What a worker needs to carry a task on. Stored with it, and never printed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    pub lease: Option<Lease>,
    /// The project's HEAD when the task was claimed by hand, and that time: the base of work done in place.
    pub head_at_claim: Option<String>,
    pub claimed_by_hand: Option<Timestamp>,
    /// A turn has begun and not ended. In a task that was just claimed, its runner was killed.
    pub in_turn: bool,
    pub start: Option<Start>,
    pub conversation: Option<Conversation>,
    /// What counts against the limits. `retry` and `continue` begin it anew.
    pub used: Used,
    /// The operator's words that no finished turn has heard yet, and how many the running one has.
    pub inbox: Vec<String>,
    pub delivered: usize,
    /// The agent has said "done", and the gate or the landing has yet to answer.
    pub says_done: bool,
    /// Why the latest turn failed, if it did.
    pub last_failure: Option<String>,
    /// For a task that an agent queued: where its chain began, and how far down the chain it is.
    pub lineage: Option<(String, u32)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Used {
    pub turns: u32,
    pub spend: Spend,
    /// Turns in a row that changed no file and cleared no blocker.
    pub fruitless_turns: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub token: String,
    /// The runner's process, or `None` for someone who works by hand.
    pub holder: Option<String>,
    pub term: Duration,
    pub expires: Timestamp,
}

/// Where a task's branch began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub branch: String,
    pub worktree: PathBuf,
    /// The project's own commit, and that with the work of the task's predecessors.
    pub origin: String,
    pub base: String,
    /// The branch that the project was on, which `land: merge` lands on.
    pub target: Option<String>,
}

/// A conversation that a vendor can resume.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    pub vendor: String,
    pub session: String,
    /// Turns finished in it since it began or was last compacted.
    pub turns_since_compaction: u32,
    /// Whether any turn has finished in it, so that it is known to hold the brief.
    pub established: bool,
    /// The size of its last request and of its model's window, in tokens.
    pub context_tokens: u64,
    pub window_tokens: Option<u64>,
}
