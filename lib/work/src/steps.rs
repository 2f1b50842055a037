//! Ending a workflow's step: its checks, its proposal, and its verdict.

use th_error::Result;
use th_gate::{Blocker, Receipt};
use th_journal::{By, Change, Proposal, Task};
use th_proc::Excerpt;
use th_workflow::{Scope, Verdict};

use crate::{Job, Kind, Place};

pub fn scope(task: &Task) -> Scope {
    task.work.walk.as_ref().map_or(Scope::Landing, |walk| walk.scope())
}

pub fn has_ended(task: &Task) -> bool {
    task.work.walk.as_ref().is_some_and(|walk| walk.has_ended)
}

impl Place {
    /// The changes that give the present step this verdict, or none if it has no edge for it. `note`
    /// defaults to the last reply.
    pub fn verdict(&self, job: &Job, verdict: Verdict, note: Option<String>) -> Vec<Change> {
        let task = &job.task;
        let accepts = |step: &&th_workflow::Step| {
            task.work.walk.as_ref().is_some_and(|walk| walk.accepts(&step.id, verdict))
        };
        let Some(step) = task.current_step().filter(accepts) else { return Vec::new() };
        let commit = match &self.kind {
            Kind::Worktree(worktree) if !job.is_read_only() => Some(worktree.head.clone()),
            _ => None,
        };
        let text = note.or(task.result.clone().filter(|_| !job.is_by_hand())).unwrap_or_default();
        let stepped =
            Change::Stepped { step: step.id.clone(), persona: task.persona.clone(), verdict, text, commit };
        [stepped].into_iter().chain(task.part_of.is_some().then(|| unverified(task))).collect()
    }

    pub(crate) fn settle_step(
        &mut self,
        job: &mut Job,
        note: Option<String>,
        report: impl FnMut(&Receipt),
    ) -> Result<()> {
        let step = job.task.current_step().expect("a task short of its landing is at a step").clone();
        let said = note.clone().or(job.task.result.clone()).unwrap_or_default();
        let mut changes = Vec::new();
        if let Some(product) = step.yields {
            match Proposal::read(product, &said, job.team) {
                Ok(proposal) => changes.push(Change::Proposed { proposal: proposal.into() }),
                Err(error) => {
                    let message = Excerpt::of(&error.to_string(), 4000);
                    let blocker = Blocker::new(
                        "bad-proposal",
                        &message,
                        message.clone(),
                        "give the whole block again, corrected",
                    );
                    return job.record([Change::Gated { receipts: Vec::new(), blockers: vec![blocker] }]);
                }
            }
        }
        let has_gate = scope(&job.task) != Scope::Step || !step.checks.is_empty();
        if has_gate && self.pass_gate(job, report)?.is_none() {
            if !job.is_read_only() || !job.task.state.is_moving() {
                return Ok(());
            }
            // A reviewer cannot make a check pass, so its failure is a reason to revise.
            let failures: Vec<String> = job.task.blockers.iter().map(Blocker::for_an_agent).collect();
            let note = format!(
                "{}\n\nThis step's checks failed:\n{}",
                Excerpt::of(&said, 100_000),
                failures.join("\n")
            );
            return job.record(self.verdict(job, Verdict::Revise, Some(note)));
        }
        changes.extend(self.verdict(job, Verdict::Done, note));
        job.record(changes)
    }
}

/// Ends a task whose built-in workflow has ended, unless the operator wants to see its plan first.
pub fn deliver(job: &mut Job) -> Result<()> {
    let task = &job.task;
    if let Some(Proposal::Plan(items)) = task.work.proposal.as_deref().filter(|_| task.work.needs_approval) {
        let described = (1..).zip(items).map(|(number, item): (u32, _)| {
            let checks: String = item.checks.iter().map(|check| format!("\n   check: {check}")).collect();
            format!("{number}. {}: {}{checks}", item.title, Excerpt::of(&item.brief, 300).replace('\n', " "))
        });
        let list = Excerpt::of(&described.collect::<Vec<_>>().join("\n"), 500_000);
        let text = format!("Answer `approve` to run this plan, or say what to change.\n{list}");
        return job.record([Change::Asked { text }]);
    }
    job.task = job.journal.conclude(job.team, &task.id, By::Holder { lease: job.lease }, unverified(task))?;
    Ok(())
}

fn unverified(task: &Task) -> Change {
    Change::Done { verified: false, text: None, commit: None, checks: task.checks.clone() }
}
