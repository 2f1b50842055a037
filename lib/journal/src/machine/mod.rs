//! The task state machine. Pure: no storage, and the time is passed in.

mod operator;
mod refusals;
mod steps;

use jiff::Timestamp;
pub use refusals::{LONGEST_TEXT, check_length};
use th_error::{Error, Result};
use th_workflow::Walk;

use crate::task::Used;
use crate::{Change, State, Task};

impl Task {
    /// Applies `change`, or says why it cannot happen now. After an error the task is to be dropped.
    pub fn apply(&mut self, change: &Change, now: Timestamp) -> Result<()> {
        change.text().map_or(Ok(()), check_length)?;
        if let Some(whole) = &self.part_of
            && !self.state.is_open()
        {
            return Err(Error::refused(
                "wrong-state",
                format!("{} was one step of {whole}, and is over", self.id),
            )
            .hint(format!("see `th-journal show {whole}`")));
        }
        let next = self.state_after(change, now).ok_or_else(|| self.wrong_state())?;
        self.take_effect(change, now)?;
        if next != State::InProgress {
            self.work.lease = None;
        }
        if next != State::InProgress && !matches!(change, Change::Released { .. } | Change::Amended(_)) {
            self.work.lapsed = false;
        }
        if next != State::NeedsInput {
            self.question = None;
        }
        let is_auxiliary = self.is_auxiliary();
        if next != self.state {
            self.since = now;
            self.reason = match change {
                Change::Blocked { reason } => Some(reason.clone()),
                Change::Released { reason } | Change::Cancelled { reason } => reason.clone(),
                Change::Done { verified: false, .. } if !is_auxiliary => {
                    Some("not verified: no check covers this task".into())
                }
                Change::Imported { text } => Some(format!("not verified: {text}")),
                _ => None,
            };
        }
        self.state = next;
        // Its branch goes with its worktree.
        self.branch.take_if(|_| next == State::Done && is_auxiliary);
        self.step = self.work.walk.as_ref().filter(|_| next != State::Done).map(|walk| walk.at.join("+"));
        self.worktree =
            self.work.start.as_ref().filter(|_| next.is_open()).map(|start| start.worktree.clone());
        if change.is_worth_keeping() {
            self.updated = now;
        }
        Ok(())
    }

    fn state_after(&self, change: &Change, now: Timestamp) -> Option<State> {
        use {Change as C, State::*};
        let (from, to): (&[State], State) = match change {
            C::Created => (&[Pending], Pending),
            C::Imported { .. } => (&[Pending], Done),
            C::Claimed { .. } => return self.is_claimable(now).then_some(InProgress),
            C::Renewed | C::Adopted { .. } | C::Started(_) | C::Note { .. } | C::Conversing(_) => {
                (&[InProgress], InProgress)
            }
            C::TurnStarted { .. } | C::Reply { .. } | C::TurnFailed { .. } | C::Gated { .. } => {
                (&[InProgress], InProgress)
            }
            C::Proposed { .. } | C::LeftToDecide { .. } | C::Briefed { .. } => (&[InProgress], InProgress),
            C::Stepped { .. } if self.current_step().is_some() => (&[InProgress], InProgress),
            C::Stepped { .. } | C::Routed { .. } | C::Extended { .. } | C::Due => (State::OPEN, self.state),
            C::Split { .. } => (&[InProgress, Pending], Pending),
            C::Approved if self.awaits_approval() => (&[NeedsInput], Done),
            C::Approved => return None,
            C::Done { .. } => (&[InProgress], Done),
            C::Released { .. } => (&[InProgress], Pending),
            C::Blocked { .. } => (&[InProgress, Pending], Blocked),
            C::Asked { .. } => (&[InProgress], NeedsInput),
            C::Answered { .. } => (&[NeedsInput], Pending),
            C::Continued { .. } => (&[Done, Blocked, Cancelled], Pending),
            C::Amended(_) => (State::OPEN, self.state),
            C::Waived { .. } => (&[NeedsInput, Blocked, Pending], Pending),
            C::Retried if self.awaits_signature() => (&[NeedsInput, Blocked, Cancelled], Pending),
            C::Retried => (&[Blocked, Cancelled], Pending),
            C::Cancelled { .. } => (State::OPEN, Cancelled),
        };
        from.contains(&self.state).then_some(to)
    }

    fn take_effect(&mut self, change: &Change, now: Timestamp) -> Result<()> {
        let (rounds, work) = (self.rounds(), &mut self.work);
        match change {
            Change::Created | Change::Released { .. } | Change::Blocked { .. } | Change::Cancelled { .. } => {
            }
            Change::Imported { .. } => (work.arrived_done, self.waiting_for) = (true, Vec::new()),
            Change::Claimed { lease } => (work.lease, work.lapsed) = (lease.clone(), false),
            Change::Briefed { heard } => {
                work.inbox.drain(..work.inbox.len().min(*heard));
                work.delivered = 0;
                self.renew(now);
            }
            Change::Due => self.at = None,
            Change::Stepped { step, verdict, text, commit, .. } => {
                self.commit = commit.clone().or(self.commit.take());
                self.take_verdict(step, *verdict, text)?;
            }
            Change::Routed { graph } => self.reroute(|walk| walk.begin(graph.clone())),
            Change::Extended { graph, start } => self.reroute(|walk| walk.extend(graph.clone(), start)),
            Change::Split { parts } => self.parts = parts.clone(),
            Change::Proposed { proposal } => work.proposal = Some(proposal.clone()),
            Change::Approved => work.needs_approval = false,
            Change::LeftToDecide { text } => work.inbox.push(format!(
                "You asked: {text}\nNobody will answer. Decide, and say so on a line that starts with `Decided:`."
            )),
            Change::Renewed => self.renew(now),
            Change::Note { text } => {
                self.keep_decisions(text);
                self.renew(now);
            }
            Change::Adopted { holder, term } => {
                if let Some(lease) = &mut work.lease {
                    if lease.holder.is_some() {
                        return Err(Error::refused(
                            "stale-lease",
                            format!("a runner is already working on {}", self.id),
                        ));
                    }
                    (lease.holder, lease.term, lease.lane) = (Some(holder.clone()), *term, None);
                }
                self.renew(now);
            }
            Change::Started(start) => {
                // A vendor keeps a conversation on its host, under the folder that it began in.
                work.conversation.take_if(|_| work.start.as_ref().is_some_and(|old| !old.is_where(start)));
                (self.branch, work.start) = (Some(start.branch.clone()), Some(start.clone()))
            }
            // Counted at its start, so that a turn which kills its runner is not repeated for ever.
            Change::TurnStarted { .. } => {
                self.turns += 1;
                work.used.turns += 1;
                (work.delivered, work.says_done, work.in_turn) = (work.inbox.len(), false, Some(now));
            }
            Change::Conversing(conversation) => work.conversation = conversation.clone(),
            Change::Reply { text, changed, commit, says_done } => {
                work.inbox.drain(..std::mem::take(&mut work.delivered));
                (self.result, work.says_done, work.last_failure) = (Some(text.clone()), *says_done, None);
                self.keep_decisions(text);
                self.end_turn(*changed, commit, true, now);
            }
            Change::TurnFailed { cause, text, changed, commit, counts } => {
                // The last of a fixed number of turns is followed by the gate, however it ends.
                work.says_done = *counts && rounds.is_some_and(|rounds| work.used.turns >= rounds);
                // Nobody knows how long a turn had run when its runner was killed.
                work.in_turn.take_if(|_| cause == crate::CUT_OFF);
                work.last_failure = Some(text.clone());
                let fruitless_before = work.used.fruitless_turns;
                self.end_turn(*changed, commit, *counts, now);
                if cause == crate::CUT_OFF {
                    self.work.used.fruitless_turns = self.work.used.fruitless_turns.min(fruitless_before);
                }
            }
            Change::Gated { blockers, .. } => {
                if self.blockers.iter().any(|old| !blockers.iter().any(|new| new.is_same_as(old))) {
                    work.used.fruitless_turns = 0;
                }
                work.says_done &= blockers.is_empty();
                if !blockers.is_empty() && !blockers.iter().any(th_gate::Blocker::awaits_signature) {
                    self.reroute(Walk::reopen);
                }
                self.blockers = blockers.clone();
            }
            Change::Done { verified, text, commit, checks } => {
                self.check_unamended(checks)?;
                if self.part_of.is_none() && self.work.walk.as_ref().is_some_and(|walk| !walk.has_ended) {
                    return Err(self.amended());
                }
                text.iter().for_each(|text| self.keep_decisions(text));
                (self.verified, self.work.says_done) = (*verified, false);
                self.result = text.clone().or(self.result.take());
                self.commit = commit.clone().or(self.commit.take());
                self.blockers.clear();
            }
            Change::Asked { text } => self.question = Some(text.clone()),
            Change::Answered { text } => {
                let question = self.question.as_deref().unwrap_or_default();
                work.inbox.push(format!("You asked: {question}\nAnswer: {text}"));
                // Asking costs no turn, or an answer could arrive with none left to act on it.
                work.used.turns = work.used.turns.saturating_sub(1);
                work.used.fruitless_turns = 0;
                self.reroute(Walk::reopen);
            }
            Change::Continued { text } => {
                if self.state == State::Done && self.is_auxiliary() {
                    return Err(Error::refused("wrong-state", format!("other tasks have taken up what {} gave", self.id))
                        .hint("amend or continue those instead"));
                }
                self.work.inbox.push(text.clone());
                self.work.arrived_done = false;
                (self.work.used, self.work.says_done, self.verified) = (Used::default(), false, false);
                self.reroute(Walk::reopen);
                self.work.walk.iter_mut().for_each(|walk| walk.forgive());
            }
            Change::Amended(amendment) => self.amend(amendment.clone(), now)?,
            Change::Waived { code, .. } => self.waive(code)?,
            Change::Retried => {
                work.used = Used::default();
                work.walk.iter_mut().for_each(|walk| walk.forgive());
                self.work.says_done |= self.awaits_signature();
            }
        }
        Ok(())
    }

    fn awaits_signature(&self) -> bool {
        self.blockers.iter().any(th_gate::Blocker::awaits_signature)
    }

    fn keep_decisions(&mut self, text: &str) {
        const MOST: usize = 50;
        let decided = text.lines().filter_map(|line| {
            let (label, decision) = line.trim_start_matches([' ', '-', '*']).split_once(':')?;
            label.trim_end_matches('*').eq_ignore_ascii_case("decided").then_some(decision)
        });
        for decision in decided.map(|text| text.trim_matches([' ', '*']).chars().take(500).collect()) {
            if self.decisions.len() < MOST && !self.decisions.contains(&decision) {
                self.decisions.push(decision);
            }
        }
    }

    fn end_turn(&mut self, changed: bool, commit: &Option<String>, counts: bool, now: Timestamp) {
        let used = &mut self.work.used;
        if let Some(began) = self.work.in_turn.take().filter(|_| counts) {
            used.time += now.duration_since(began).try_into().unwrap_or_default();
        }
        used.fruitless_turns = if changed { 0 } else { used.fruitless_turns + u32::from(counts) };
        if !counts {
            (self.turns, used.turns) = (self.turns.saturating_sub(1), used.turns.saturating_sub(1));
        }
        self.commit = commit.clone().or(self.commit.take());
    }

    fn renew(&mut self, now: Timestamp) {
        if let Some(lease) = &mut self.work.lease {
            lease.expires = now + lease.term;
        }
    }

    fn is_claimable(&self, now: Timestamp) -> bool {
        match &self.work.lease {
            Some(lease) => lease.expires <= now,
            None => self.is_ready(),
        }
    }

    pub(crate) fn is_ready(&self) -> bool {
        let has_a_step = self.work.walk.as_ref().is_none_or(|walk| walk.step().is_some());
        self.state == State::Pending && self.waiting_for.is_empty() && self.at.is_none() && has_a_step
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Amendment, LEASE_TERM, Lease};

    fn minute(n: i64) -> Timestamp {
        Timestamp::from_second(n * 60).unwrap()
    }

    fn claim(token: &str, at: i64) -> Change {
        let lease = Lease {
            token: token.into(),
            holder: None,
            lane: None,
            term: LEASE_TERM,
            expires: minute(at) + LEASE_TERM,
        };
        Change::Claimed { lease: Some(lease) }
    }

    fn claimed() -> Task {
        let mut task = Task { title: "t".into(), brief: "b".into(), ..Task::default() };
        task.apply(&claim("first", 0), minute(0)).unwrap();
        task
    }

    fn reply(says_done: bool) -> Change {
        Change::Reply { text: "ok".into(), changed: false, commit: None, says_done }
    }

    #[test]
    fn a_lease_lasts_thirty_minutes_from_its_last_note() {
        let mut task = claimed();
        task.apply(&Change::Note { text: "alive".into() }, minute(20)).unwrap();
        assert_eq!(task.check_lease("first", minute(49)), Ok(()));
        assert_eq!(task.clone().apply(&claim("second", 49), minute(49)).unwrap_err().code, "wrong-state");

        assert_eq!(task.check_lease("first", minute(50)).unwrap_err().code, "stale-lease");
        task.apply(&claim("second", 50), minute(50)).unwrap();
        assert_eq!(task.check_lease("first", minute(51)).unwrap_err().code, "stale-lease");
        assert_eq!(task.check_lease("second", minute(51)), Ok(()));
    }

    #[test]
    fn words_that_arrive_during_a_turn_wait_for_the_next_and_hold_up_done() {
        let say = |text: &str| Change::Amended(Amendment { text: Some(text.into()), ..Amendment::default() });
        let mut task = claimed();
        for change in [say("before"), Change::TurnStarted { turn: 1 }, say("during"), reply(true)] {
            task.apply(&change, minute(1)).unwrap();
        }
        assert_eq!(task.work.inbox, ["during"]);
        let done = Change::Done { verified: true, text: None, commit: None, checks: Vec::new() };
        assert_eq!(task.apply(&done, minute(1)).unwrap_err().code, "amended");
    }

    #[test]
    fn clearing_a_blocker_is_progress() {
        let blocker = |name| th_gate::Blocker::new("check-failed", name, String::new(), "");
        let gated = |blockers| Change::Gated { receipts: Vec::new(), blockers };
        let mut task = claimed();
        let mut fruitless_after = |blockers| {
            task.apply(&reply(true), minute(1))
                .and_then(|()| task.apply(&gated(blockers), minute(1)))
                .unwrap();
            task.work.used.fruitless_turns
        };
        assert_eq!(fruitless_after(vec![blocker("a"), blocker("b")]), 1);
        assert_eq!(fruitless_after(vec![blocker("a"), blocker("b")]), 2);
        assert_eq!(fruitless_after(vec![blocker("b")]), 0);
    }
}
