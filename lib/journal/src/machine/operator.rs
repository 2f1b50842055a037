//! What the operator's corrections do to a task.

use jiff::Timestamp;
use th_error::{Error, Result};
use th_workflow::Walk;

use crate::{Amendment, State, Task};

impl Task {
    pub(super) fn amend(&mut self, amendment: Amendment, now: Timestamp) -> Result<()> {
        let Amendment { text, title, brief, persona, checks, after, priority, iters, at, autonomy } =
            amendment;
        if self.state == State::InProgress && (persona.is_some() || after.is_some() || at.is_some()) {
            return Err(Error::refused(
                "wrong-state",
                format!("{} is running, so its persona, order and time are fixed", self.id),
            )
            .hint("cancel it, retry it and amend it, or wait for it to stop"));
        }
        if let Some(whole) = self.part_of.as_ref().filter(|_| after.is_some()) {
            return Err(Error::refused("wrong-state", format!("{} is one step of {whole}", self.id))
                .hint("order that task instead"));
        }
        if let Some(walk) = self.work.walk.as_mut().filter(|_| self.part_of.is_none()) {
            walk.is_outdated |= walk.maker.is_some() && (text.is_some() || brief.is_some());
            persona.iter().for_each(|persona| walk.recast(persona));
        }
        if self.turns > 0 {
            self.work.inbox.extend(brief.iter().map(|brief| format!("The brief is now:\n{brief}")));
        }
        self.work.inbox.extend(text);
        if !self.work.inbox.is_empty() {
            self.reroute(Walk::reopen);
        }
        replace(&mut self.autonomy, autonomy);
        replace(&mut self.at, at.map(|at| Some(at).filter(|at| *at > now)));
        replace(&mut self.title, title);
        replace(&mut self.brief, brief);
        replace(&mut self.persona, persona);
        replace(&mut self.checks, checks);
        replace(&mut self.after, after);
        replace(&mut self.priority, priority);
        self.iters = iters.or(self.iters);
        self.validate()
    }

    pub(super) fn waive(&mut self, code: &str) -> Result<()> {
        let codes: Vec<&str> = self.blockers.iter().map(|blocker| blocker.code.as_str()).collect();
        if !codes.contains(&code) {
            return Err(Error::refused("no-such-blocker", format!("{} has no blocker `{code}`", self.id))
                .hint(format!("see its blockers with `th-journal show {}`", self.id)));
        } else if ["merge-conflict", "submodule-edited", "stale-receipt"].contains(&code) {
            return Err(Error::refused(
                "not-waivable",
                format!("with `{code}`, the checks have not run on the work"),
            )
            .hint(format!("tell the agent what to do, with `th-journal amend {} TEXT`", self.id)));
        }
        self.waived.extend(self.blockers.extract_if(.., |blocker| blocker.code == code));
        // With nothing left for the agent to do, the gate comes next.
        (self.work.says_done, self.work.used.fruitless_turns) = (self.blockers.is_empty(), 0);
        Ok(())
    }
}

fn replace<T>(field: &mut T, new: Option<T>) {
    if let Some(new) = new {
        *field = new;
    }
}
