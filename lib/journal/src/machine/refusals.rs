//! What no task may have, and why a write is refused.

use jiff::Timestamp;
use th_error::{Error, Result};

use crate::{State, Task};

/// The most that a brief, a note or a reply may hold.
pub const LONGEST_TEXT: usize = 1 << 20;

impl Task {
    pub fn check_lease(&self, token: &str, now: Timestamp) -> Result<()> {
        let why = match &self.work.lease {
            Some(lease) if lease.token != token => "another lease is current".into(),
            Some(lease) if lease.expires <= now => "it has run out".into(),
            Some(_) => return Ok(()),
            None => format!("the task is {}", self.state.name()),
        };
        Err(Error::refused("stale-lease", format!("this lease on {} is stale: {why}", self.id))
            .hint(format!("stop working on it, or take it again with `th-journal claim {}`", self.id)))
    }

    /// Refuses if the operator has changed what "done" means since `checks` were gated.
    pub fn check_unamended(&self, checks: &[String]) -> Result<()> {
        if checks == self.checks && (self.work.inbox.is_empty() || !self.work.says_done) {
            return Ok(());
        }
        Err(self.amended())
    }

    pub fn amended(&self) -> Error {
        Error::refused("amended", format!("{} was amended while its checks ran", self.id))
            .hint("read it again with `th-journal brief`, then finish it again")
    }

    /// Refuses fields that no task may have.
    pub(crate) fn validate(&self) -> Result<()> {
        const MOST_ITEMS: usize = 1000;
        const MOST_ITERS: u32 = 1000;
        let bad = |message: &str, hint: &str| Err(Error::new("bad-task", message).hint(hint));
        [&self.brief, &self.title, &self.checks.concat()]
            .into_iter()
            .try_for_each(|text| check_length(text))?;
        th_gate::test_globs(&self.allow_removing)?;
        if self.title.trim().is_empty() || self.brief.trim().is_empty() {
            bad("the task has no text", "say what is to be done: th-journal new \"Fix the flaky test\"")
        } else if self.checks.iter().any(|check| check.trim().is_empty() || check.contains('\0')) {
            bad("a check is empty or holds a NUL", "give each check a shell command")
        } else if self.key.as_ref().is_some_and(|key| key.len() > 2000 || key.contains('\0')) {
            bad("a key is over 2000 bytes long, or holds a NUL", "give a shorter one")
        } else if self.checks.len().max(self.after.len()) > MOST_ITEMS {
            bad("the task has over 1000 checks or predecessors", "split it up")
        } else if [self.iters, self.compact_every]
            .iter()
            .flatten()
            .any(|count| !(1..=MOST_ITERS).contains(count))
        {
            bad("a count of turns must be from 1 to 1000", "give a number in that range; none means no limit")
        } else {
            Ok(())
        }
    }

    pub(super) fn wrong_state(&self) -> Error {
        let id = &self.id;
        let hint = match self.state {
            State::NeedsInput => format!("answer it with `th-journal answer {id} TEXT`"),
            State::Blocked | State::Cancelled => format!("reopen it with `th-journal retry {id}`"),
            State::Done => format!("reopen it with `th-journal continue {id} TEXT`"),
            State::Pending if !self.waiting_for.is_empty() => {
                format!("it waits for {}", self.waiting_for.join(", "))
            }
            State::Pending if !self.parts.is_empty() => format!("it waits for {}", self.parts.join(", ")),
            State::Pending if self.at.is_some() => {
                format!("it is delayed; let it start with `th-journal amend {id} --at now`")
            }
            State::Pending | State::InProgress => {
                format!("to tell its agent something, use `th-journal amend {id} TEXT`")
            }
        };
        Error::refused("wrong-state", format!("{id} is {}", self.state.name())).hint(hint)
    }
}

pub fn check_length(text: &str) -> Result<()> {
    if text.len() <= LONGEST_TEXT {
        return Ok(());
    }
    Err(Error::new("too-long", "a task's text may be 1 MiB at most")
        .hint("put the material in a file and name that file"))
}
