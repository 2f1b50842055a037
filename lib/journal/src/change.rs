//! The things that can happen to a task. Each is also the event that records it.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use th_gate::{Blocker, Receipt};
use th_workflow::{Graph, Verdict};

use crate::{Autonomy, Conversation, Lease, Proposal, Start, State};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename = "event")]
pub struct Event {
    /// Its place in the whole journal's history.
    pub seq: i64,
    pub task: String,
    pub time: Timestamp,
    /// The state that it led to.
    pub state: State,
    #[serde(flatten)]
    pub change: Change,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Change {
    Created,
    /// It was finished before it came into the journal, so nothing has checked it.
    Imported {
        text: String,
    },

    // By a worker.
    Claimed {
        /// Left out of the event, so that reading the history gives nobody the right to write.
        #[serde(skip)]
        lease: Option<Lease>,
    },
    Renewed,
    /// Someone who works by hand has been shown the first so many of the operator's words.
    Briefed {
        heard: usize,
    },
    /// A runner takes over a lease that was claimed for it.
    Adopted {
        holder: String,
        term: Duration,
    },
    Started(Start),
    Note {
        text: String,
    },
    TurnStarted {
        turn: u32,
    },
    Conversing(Option<Conversation>),
    /// A turn's reply, and the commit of what it changed.
    Reply {
        text: String,
        changed: bool,
        commit: Option<String>,
        says_done: bool,
    },
    TurnFailed {
        cause: String,
        text: String,
        changed: bool,
        commit: Option<String>,
        counts: bool,
    },
    Gated {
        receipts: Vec<Receipt>,
        blockers: Vec<Blocker>,
    },
    /// A workflow step has spoken, and `text` is its note for the later ones.
    Stepped {
        step: String,
        persona: String,
        verdict: Verdict,
        text: String,
        /// The work that it hands on, if it may change any.
        commit: Option<String>,
    },
    Proposed {
        proposal: Box<Proposal>,
    },
    /// A question that the task's autonomy hands back to its agent.
    LeftToDecide {
        text: String,
    },
    /// `checks` are the task's own as they were gated.
    Done {
        verified: bool,
        text: Option<String>,
        commit: Option<String>,
        checks: Vec<String>,
    },
    Released {
        reason: Option<String>,
    },
    Blocked {
        reason: String,
    },
    Asked {
        text: String,
    },

    // By the journal, following from other changes.
    /// The graph that its playbook was compiled to.
    Routed {
        graph: Graph,
    },
    Split {
        parts: Vec<String>,
    },
    /// Its time has come.
    Due,

    // By the operator.
    Approved,
    /// `graph` is the whole workflow, in which the new steps begin at `start`.
    Extended {
        graph: Graph,
        start: Vec<String>,
    },
    Answered {
        text: String,
    },
    Continued {
        text: String,
    },
    Amended(Amendment),
    /// The task's present blockers with this code stand in its way no more. `text` says why.
    Waived {
        code: String,
        text: String,
    },
    Retried,
    Cancelled {
        reason: Option<String>,
    },
}

impl Change {
    /// Heartbeats and bookkeeping change no state, and would bury the history.
    pub(crate) fn is_worth_keeping(&self) -> bool {
        !matches!(
            self,
            Change::Renewed | Change::Briefed { .. } | Change::Adopted { .. } | Change::Conversing(_)
        )
    }

    /// The free text that it carries, if any.
    pub fn text(&self) -> Option<&str> {
        use Change::*;
        match self {
            Note { text } | Reply { text, .. } | TurnFailed { text, .. } | Blocked { reason: text } => {
                Some(text)
            }
            Asked { text } | Answered { text } | Continued { text } | Waived { text, .. } => Some(text),
            Imported { text } | Stepped { text, .. } | LeftToDecide { text } => Some(text),
            Done { text, .. } | Released { reason: text } | Cancelled { reason: text } => text.as_deref(),
            Amended(amendment) => amendment.text.as_deref(),
            Created | Claimed { .. } | Renewed | Adopted { .. } | Started(_) | TurnStarted { .. } => None,
            Conversing(_) | Gated { .. } | Retried | Proposed { .. } | Routed { .. } => None,
            Split { .. } | Briefed { .. } | Due | Approved | Extended { .. } => None,
        }
    }
}

/// The fields of a task to replace, and words for its agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Amendment {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub brief: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub persona: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checks: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iters: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub autonomy: Option<Autonomy>,
}
