//! From "I am done" to done: bring the branch up to date, gate it, land it, record it.
//!
//! Every step can be repeated, so a runner that is killed here starts again from the top.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use th_error::{Error, Result};
use th_gate::{Blocker, Gate, Policy, Receipt, Revision, Verdict};
use th_git::{Repo, Snapshot};
use th_journal::{Change, Task};
use th_proc::Excerpt;
use th_sandbox::Plan;
use th_team::Land;
use th_workflow::Scope;

use crate::checks::Checks;
use crate::steps::{self, has_ended, scope};
use crate::{Job, Kind, Place, land};

impl Place {
    /// Ends with the task done, at its workflow's next step, or still where it was with its blockers
    /// recorded. `text` replaces the last reply as the result.
    pub fn settle(
        &mut self,
        job: &mut Job,
        text: Option<String>,
        mut report: impl FnMut(&Receipt),
    ) -> Result<()> {
        if scope(&job.task) != Scope::Landing || (job.task.is_auxiliary() && !has_ended(&job.task)) {
            self.settle_step(job, text, &mut report)
        } else if job.task.is_auxiliary() {
            steps::deliver(job)
        } else {
            self.settle_whole(job, text, &mut report)
        }
    }

    fn settle_whole(
        &mut self,
        job: &mut Job,
        text: Option<String>,
        mut report: impl FnMut(&Receipt),
    ) -> Result<()> {
        /// How often the target may move on under a gate before the operator is told.
        const ATTEMPTS: usize = 3;
        let land = &job.team.settings.land;
        let _turn = match &self.kind {
            Kind::Worktree(tree) if *land == Land::Merge => Some(land::wait_for_turn(job, tree)?),
            _ => None,
        };
        for _ in 0..ATTEMPTS {
            let checks = job.task.checks.clone();
            let Some(verified) = self.pass_gate(job, &mut report)? else { return Ok(()) };
            job.task.check_unamended(&checks)?;
            let mut commit = None;
            if let Kind::Worktree(worktree) = &mut self.kind {
                if !land::land(job, worktree)? {
                    continue;
                }
                commit = Some(worktree.head.clone());
            }
            let last_step = self.verdict(job, th_workflow::Verdict::Done, text.clone());
            return job.record(last_step.into_iter().chain([Change::Done {
                verified,
                text,
                commit,
                checks,
            }]));
        }
        Err(Error::new("not-landed", "the branch to land on kept moving while the checks ran"))
    }

    /// Runs as much of the gate as applies, and records what it said. If it passed, says whether that
    /// verifies the task.
    pub(crate) fn pass_gate(&mut self, job: &mut Job, report: impl FnMut(&Receipt)) -> Result<Option<bool>> {
        let (checks, judged) = (Checks::of(job)?, (scope(&job.task), job.task.step.clone()));
        let mut verdict = self.judge(job, &checks.all, report)?;
        let verified = checks.verify(&verdict);
        checks.name_regressions(&mut verdict.blockers);
        // This also proves that the lease still holds, just before anything lands.
        let question = for_the_operator(&job.task, &verdict.blockers).map(|text| Change::Asked { text });
        let note = (!verdict.notes.is_empty()).then(|| Change::Note { text: verdict.notes.join("\n") });
        let passed = verdict.blockers.is_empty();
        let gated = Change::Gated { receipts: verdict.receipts, blockers: verdict.blockers };
        job.record([gated].into_iter().chain(note).chain(question))?;
        if passed && judged != (scope(&job.task), job.task.step.clone()) {
            return Err(job.task.amended());
        }
        Ok(passed.then_some(verified))
    }

    fn judge(&mut self, job: &Job, checks: &[String], report: impl FnMut(&Receipt)) -> Result<Verdict> {
        let scope = scope(&job.task);
        let (mut has_landed, mut is_as_at_claim) = (false, false);
        let revision = match &mut self.kind {
            Kind::Folder(_) => None,
            Kind::Checkout(repo) => {
                let base = job.task.work.head_at_claim.as_deref().unwrap_or("HEAD");
                let base = repo
                    .git()
                    .commit(base)?
                    .map_or_else(|| repo.git().commit("HEAD"), |base| Ok(Some(base)))?;
                is_as_at_claim = is_untouched(repo, base.as_deref(), job.task.work.claimed_by_hand)?;
                Some(Revision::of_working_copy(repo, base)?)
            }
            Kind::Worktree(worktree) => {
                let target = if scope == Scope::Landing { land::target_tip(job, worktree)? } else { None };
                let blockers = if worktree.is_copy {
                    Vec::new()
                } else {
                    worktree.bring_up_to_date(job, target.as_deref())?
                };
                if !blockers.is_empty() {
                    return Ok(Verdict { blockers, ..Verdict::default() });
                }
                has_landed = job.task.commit.is_some() && target.as_ref() == Some(&worktree.head);
                // Against the target, others' changes to protected files are not taken for this task's.
                let base = match scope {
                    Scope::Project | Scope::Task => worktree.merged_target(job)?,
                    Scope::Step | Scope::Landing => target,
                };
                let base = base.or(Some(worktree.start.base.clone()));
                Some(Revision {
                    snapshot: Snapshot::of_head(&worktree.git)?,
                    base,
                    prefix: worktree.repo.prefix.clone(),
                })
            }
        };
        let mut policy = self.policy(revision.as_ref().and_then(|revision| revision.base.as_deref()))?;
        // Landing an edit to the team's own files would let an agent choose its rights.
        if job.team.settings.land != Land::Branch
            && let Kind::Worktree(worktree) = &self.kind
        {
            let files = th_sandbox::team_files(job.team);
            policy
                .also_protect(files.iter().filter_map(|file| file.strip_prefix(&worktree.area.project).ok()));
        }
        let policy = match scope {
            Scope::Step => Policy::default(),
            Scope::Project | Scope::Task => policy.for_a_step(scope == Scope::Task),
            // The project's checks say nothing about a workflow that only reads.
            Scope::Landing if job.task.workflow.is_some() && job.is_read_only() => Policy::default(),
            Scope::Landing => policy,
        };
        let sandbox = job.sandbox(&self.area);
        let gate = gate(job, &policy, checks, revision.as_ref(), &sandbox)?;
        let mut verdict = match &mut self.kind {
            Kind::Worktree(worktree) => {
                let (verdict, unseen) = worktree.while_checking(|| gate.judge(report))?;
                mention_ignored(verdict?, &unseen)
            }
            // What the checks wrote is not the agent's work.
            Kind::Folder(folder) => {
                let verdict = gate.judge(report)?;
                folder.has_changed();
                verdict
            }
            Kind::Checkout(_) => gate.judge(report)?,
        };
        verdict.changed = verdict.changed.map(|changed| (changed || has_landed) && !is_as_at_claim);
        Ok(verdict)
    }
}

pub(crate) fn gate<'a>(
    job: &'a Job,
    policy: &'a Policy,
    own_checks: &'a [String],
    revision: Option<&'a Revision>,
    sandbox: &'a Plan<'a>,
) -> Result<Gate<'a>> {
    let start = job.task.work.start.as_ref().map(|start| start.base.as_str());
    Ok(Gate {
        policy,
        own_checks,
        allow_removing: &job.task.allow_removing,
        waived: &job.task.waived,
        revision,
        began: start.or(revision.and_then(|revision| revision.base.as_deref())),
        sandbox,
        stop: job.stop,
        log_stem: job.log("check")?,
    })
}

/// The question to ask, if another turn could change nothing: a signature is missing, or the agent was
/// told of these blockers and stands by its work.
fn for_the_operator(task: &Task, blockers: &[Blocker]) -> Option<String> {
    let (id, first) = (&task.id, blockers.first()?);
    if first.awaits_signature() {
        return Some(format!(
            "The checks pass here, but {}. To go on, {}, then run `th-journal retry {id}`.",
            first.message, first.fix
        ));
    }
    let is_disputed =
        |new: &Blocker| new.is_a_matter_of_judgement() && task.blockers.iter().any(|old| old.is_same_as(new));
    blockers.iter().all(is_disputed).then(|| {
        let listed = blockers.iter().take(10).map(|blocker| {
            format!("{}: {}\n{}", blocker.code, blocker.message, Excerpt::of(&blocker.output, 400)).trim_end().to_owned()
        });
        format!(
            "The agent stands by its work, and the gate refuses it:\n{}\nAllow it with `th-journal waive {id} {} REASON`, or answer with what to do.",
            listed.collect::<Vec<_>>().join("\n"),
            first.code
        )
    })
}

fn mention_ignored(mut verdict: Verdict, unseen: &[PathBuf]) -> Verdict {
    let named: Vec<_> = unseen.iter().take(5).map(|path| path.to_string_lossy()).collect();
    if let Some(blocker) = verdict.blockers.last_mut().filter(|_| !named.is_empty()) {
        blocker.fix += &format!(" (checks do not see files that git ignores, such as {})", named.join(", "));
    }
    verdict
}

/// Whether all that differs from `base` in a checkout was there before `claimed`.
fn is_untouched(repo: &Repo, base: Option<&str>, claimed: Option<Timestamp>) -> Result<bool> {
    /// Files are stamped by a coarser clock than ours.
    const SLACK: Duration = Duration::from_millis(4);
    let Some(claimed) =
        claimed.filter(|_| repo.git().commit("HEAD").is_ok_and(|head| head.as_deref() == base))
    else {
        return Ok(false);
    };
    // A deleted file has changed its folder.
    let written = |path: &Path| {
        repo.top.join(path).ancestors().find_map(|path| path.symlink_metadata().ok()?.modified().ok())
    };
    Ok(repo.git().status()?.iter().all(|entry| {
        written(&entry.path)
            .is_some_and(|time| Timestamp::try_from(time + SLACK).is_ok_and(|time| time < claimed))
    }))
}
