//! The commands that a task must pass besides its project's: its step's, its own, and its plan's so far.

use th_error::Result;
use th_gate::{Blocker, Verdict};
use th_journal::Task;
use th_team::Land;
use th_workflow::Scope;

use crate::Job;
use crate::steps::scope;

pub struct Checks {
    pub all: Vec<String>,
    /// Whether any is about this task, as those of earlier features are not.
    has_own: bool,
    /// Each check that it has from an earlier feature, with that feature.
    inherited: Vec<(String, String)>,
}

impl Checks {
    pub fn of(job: &Job) -> Result<Checks> {
        let task = &job.task;
        let mut all = task.current_step().map_or(Vec::new(), |step| step.checks.clone());
        let is_whole = scope(task) >= Scope::Task;
        all.extend(task.checks.iter().filter(|_| is_whole).cloned());
        let (has_own, mut inherited) = (!all.is_empty(), Vec::new());
        let plan =
            task.plan.as_ref().filter(|_| is_whole).map(|name| job.journal.in_plan(name)).transpose()?;
        // A task that was reopened lands on the work of later ones.
        let holds_all = job.team.settings.land == Land::Merge && scope(task) == Scope::Landing;
        let held = plan.iter().flatten().take_while(|other| holds_all || other.id != task.id);
        for Task { id, title, checks, .. } in held.filter(|other| other.passes()) {
            for check in checks {
                if !all.contains(check) {
                    all.push(check.clone());
                    inherited.push((check.clone(), format!("{id} ({title})")));
                }
            }
        }
        Ok(Checks { all, has_own, inherited })
    }

    /// That earlier features still work says nothing about this one.
    pub fn verify(&self, verdict: &Verdict) -> bool {
        let binding = verdict.receipts.iter().filter(|receipt| !receipt.advisory).count();
        verdict.verifies(self.has_own) && binding > self.inherited.len()
    }

    pub fn name_regressions(&self, blockers: &mut [Blocker]) {
        for blocker in blockers.iter_mut().filter(|blocker| blocker.code == "check-failed") {
            if let Some((_, feature)) = self.inherited.iter().find(|(check, _)| *check == blocker.subject) {
                blocker.code = "regression".into();
                blocker.message =
                    format!("this work breaks the finished task {feature}: {}", blocker.message);
            }
        }
    }
}
