//! What a move through its workflow does to a task.

use th_error::{Error, Result};
use th_workflow::{Verdict, Walk};

use crate::task::Used;
use crate::{State, Task};

impl Task {
    pub(super) fn take_verdict(&mut self, step: &str, verdict: Verdict, note: &str) -> Result<()> {
        if !self.work.walk.as_ref().is_some_and(|walk| walk.accepts(step, verdict)) {
            return Err(Error::refused(
                "no-such-edge",
                format!("{} is at no step that has this edge", self.id),
            )
            .hint(format!("see its workflow with `th-journal show {}`", self.id)));
        }
        self.keep_decisions(note);
        self.result = Some(note.into());
        self.blockers.clear();
        // A part only reports. Its parent is the one that moves.
        if self.part_of.is_none() {
            self.reroute(|walk| walk.follow(step, verdict, note));
            if !self.work.inbox.is_empty() {
                self.reroute(Walk::reopen);
            }
        }
        Ok(())
    }

    /// Changes the walk. A new visit begins with the step's persona, a fresh context and its own turns.
    pub(super) fn reroute(&mut self, change: impl FnOnce(&mut Walk)) {
        let work = &mut self.work;
        let Some(walk) = &mut work.walk else { return };
        let (before, had_ended) = ((walk.at.clone(), walk.visits.clone()), walk.has_ended);
        change(walk);
        if (&before.0, &before.1, had_ended) == (&walk.at, &walk.visits, walk.has_ended) {
            return;
        }
        // The step that was last all along carries on, in the same conversation.
        if before.0 != walk.at {
            self.persona = walk.step().map_or(&*walk.own, |step| walk.persona_of(step)).into();
            (work.conversation, work.last_failure) = (None, None);
            self.blockers.clear();
        }
        work.used = Used { spend: work.used.spend, ..Used::default() };
        work.says_done = walk.has_ended;
        if let Some((_, note)) = walk.maker.as_ref().filter(|_| walk.has_ended) {
            self.result = Some(note.clone());
        }
    }

    /// Whether its question is whether its plan may run.
    pub fn awaits_approval(&self) -> bool {
        let has_ended = self.work.walk.as_ref().is_some_and(|walk| walk.has_ended);
        self.state == State::NeedsInput
            && self.work.needs_approval
            && has_ended
            && self.work.proposal.is_some()
    }
}
