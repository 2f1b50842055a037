//! A task as it stands now.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use th_gate::Blocker;
use th_workflow::{Graph, Step, Walk};

use crate::{NewTask, Origin, Proposal, Spend};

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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    /// The open tasks that work its steps side by side, and for such a task the one that it serves.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part_of: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<String>,
    /// It starts no sooner. Cleared once that time has come.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Autonomy::is_default")]
    pub autonomy: Autonomy,
    /// What its agent settled by itself where it might have asked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub decisions: Vec<String>,
    pub created: Timestamp,
    /// When it entered its state.
    pub since: Timestamp,
    pub updated: Timestamp,
    #[serde(skip)]
    pub work: Work,
}

impl Task {
    /// The workflow step that is to be worked now.
    pub fn current_step(&self) -> Option<&Step> {
        self.work.walk.as_ref()?.step()
    }

    /// The exact number of turns to take. In a workflow `iters` is only a cap.
    pub fn rounds(&self) -> Option<u32> {
        self.iters.filter(|_| self.work.walk.is_none())
    }

    /// Whether it is finished, and by the gate's word or its plan's works.
    pub fn passes(&self) -> bool {
        self.state == State::Done && (self.verified || self.work.arrived_done)
    }

    /// The graph that it has compiled, once it is done.
    pub(crate) fn into_compiled(self) -> Option<Graph> {
        match *self.work.proposal.filter(|_| self.state == State::Done)? {
            Proposal::Workflow(graph) => Some(graph),
            Proposal::Plan(_) => None,
        }
    }

    /// Whether it only feeds other tasks, so that it has no work of its own to gate or to land.
    pub fn is_auxiliary(&self) -> bool {
        let yields = |walk: &Walk| walk.graph.steps.iter().any(|step| step.yields.is_some());
        self.part_of.is_some() || self.work.walk.as_deref().is_some_and(yields)
    }
}

/// What an agent does with a question that only the operator could answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Autonomy {
    #[default]
    Ask,
    #[serde(alias = "judgement")]
    Decide,
}

impl Autonomy {
    fn is_default(&self) -> bool {
        *self == Autonomy::Ask
    }
}

/// What a worker needs to carry a task on. Stored with it, and never printed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    pub lease: Option<Lease>,
    /// The project's HEAD when the task was claimed by hand, and that time: the base of work done in place.
    pub head_at_claim: Option<String>,
    pub claimed_by_hand: Option<Timestamp>,
    /// Its last lease ran out, so whoever claims it next goes on with that work.
    pub lapsed: bool,
    /// When the turn began that has not ended. In a task that was just claimed, its runner was killed.
    pub in_turn: Option<Timestamp>,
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
    /// It was imported as finished, and has not been reopened.
    pub arrived_done: bool,
    pub walk: Option<Box<Walk>>,
    /// What a built-in workflow has produced, and whether the operator wants to see that first.
    pub proposal: Option<Box<Proposal>>,
    pub needs_approval: bool,
    /// For a task that proposes a plan: what each task of that plan is to have.
    pub template: Option<Box<NewTask>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Used {
    pub turns: u32,
    pub spend: Spend,
    /// Of the turns of this visit to a step.
    pub time: Duration,
    /// Turns in a row that changed no file and cleared no blocker.
    pub fruitless_turns: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub token: String,
    /// The runner's process, or `None` for someone who works by hand.
    pub holder: Option<String>,
    /// The vendor whose work alone this holder may do.
    #[serde(default)]
    pub lane: Option<String>,
    pub term: Duration,
    pub expires: Timestamp,
}

/// Where a task's branch began.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub branch: String,
    pub worktree: PathBuf,
    /// Where that worktree is.
    #[serde(default)]
    pub host: String,
    /// The project's own commit, and that with the work of the task's predecessors.
    pub origin: String,
    pub base: String,
    /// The branch that the project was on, which `land: merge` lands on.
    pub target: Option<String>,
}

impl Start {
    pub fn is_where(&self, other: &Start) -> bool {
        (&self.host, &self.worktree) == (&other.host, &other.worktree)
    }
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
