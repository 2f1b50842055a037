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
use th_proc::{Excerpt, Lock};
use th_sandbox::Plan;
use th_team::Land;

use crate::{Job, Kind, Place, land};

impl Place {
    /// Ends with the task done, or still in progress with its blockers recorded. `text` replaces the
    /// last reply as the result.
    pub fn settle(
        &mut self,
        job: &mut Job,
        text: Option<String>,
        mut report: impl FnMut(&Receipt),
    ) -> Result<()> {
        /// How often the target may move on under a gate before the operator is told.
        const ATTEMPTS: usize = 3;
        let land = &job.team.settings.land;
        // Tasks land one at a time, or each could invalidate the others' gates for ever.
        let _turn = match &self.kind {
            Kind::Worktree(tree) if *land == Land::Merge => {
                Some(Lock::wait(&tree.repo.common.join("refs"), job.stop)?)
            }
            _ => None,
        };
        for _ in 0..ATTEMPTS {
            let checks = job.task.checks.clone();
            let verdict = self.judge(job, &mut report)?;
            let verified = verdict.verifies(!checks.is_empty());
            // This also proves that the lease still holds, just before anything lands.
            let question = for_the_operator(&job.task, &verdict.blockers).map(|text| Change::Asked { text });
            let note = (!verdict.notes.is_empty()).then(|| Change::Note { text: verdict.notes.join("\n") });
            let gated = Change::Gated { receipts: verdict.receipts, blockers: verdict.blockers };
            job.record([gated].into_iter().chain(note).chain(question))?;
            if !job.task.blockers.is_empty() {
                return Ok(());
            }
            job.task.check_unamended(&checks)?;
            let mut commit = None;
            if let Kind::Worktree(worktree) = &self.kind {
                if !land::land(job, worktree)? {
                    continue;
                }
                commit = Some(worktree.head.clone());
            }
            return job.record([Change::Done { verified, text, commit, checks }]);
        }
        Err(Error::new("not-landed", "the branch to land on kept moving while the checks ran"))
    }

    fn judge(&mut self, job: &Job, report: impl FnMut(&Receipt)) -> Result<Verdict> {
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
                let target = land::target_tip(job, worktree)?;
                let blockers = worktree.bring_up_to_date(job, target.as_deref())?;
                if !blockers.is_empty() {
                    return Ok(Verdict { blockers, ..Verdict::default() });
                }
                has_landed = job.task.commit.is_some() && target.as_ref() == Some(&worktree.head);
                // Against the target, others' changes to protected files are not taken for this task's.
                let base = target.or(Some(worktree.start.base.clone()));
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
        let sandbox = job.sandbox(&self.area);
        let gate = gate(job, &policy, revision.as_ref(), &sandbox)?;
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
    revision: Option<&'a Revision>,
    sandbox: &'a Plan<'a>,
) -> Result<Gate<'a>> {
    let start = job.task.work.start.as_ref().map(|start| start.base.as_str());
    Ok(Gate {
        policy,
        own_checks: &job.task.checks,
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
