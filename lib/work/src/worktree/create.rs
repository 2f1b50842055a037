//! Making a worktree.
//!
//! It is first checked out and set up at the operator's own commit. Only then does it get what agents
//! have written, since `setup` has the network and they may not.

use std::fs;
use std::path::Path;

use th_error::{Error, Result};
use th_git::Repo;
use th_journal::{Change, Start};
use th_proc::{Lock, table};
use th_team::Land;

use super::Worktree;
use super::home::{Ready, folder_name, registrations, remove};
use crate::{Job, land};

impl Worktree {
    pub(super) fn create(job: &mut Job, project: &Repo, home: &Path, lock: Lock) -> Result<Worktree> {
        let (start, tip) = starting_point(job, project)?;
        let folder = folder_name(project);
        let name = register(job, project, &home.join(&folder), &start.branch, &tip)?;
        let ready = Ready { folder, name, ..Ready::default() };
        let mut worktree =
            Worktree::attach(job.team, &job.persona, &job.task, project, (ready, start, lock))?;
        let origin = worktree.start.origin.clone();
        if tip == origin {
            worktree.git.run(&["reset", "--quiet", "--hard"])?;
            worktree.prepare(job)?;
        } else {
            worktree.git.run(&["checkout", "--quiet", "--force", "--detach", &origin])?;
            worktree.prepare(job)?;
            worktree.make_room_for(&tip)?;
            worktree.git.run(&["checkout", "--quiet", "--force", &worktree.start.branch, "--"])?;
        }
        let is_new = job.task.work.start.is_none();
        let blockers = if is_new { worktree.merge_predecessors(job)? } else { Vec::new() };
        if worktree.head != origin {
            worktree.prepare_for_later_work(job)?;
        }
        if is_new {
            worktree.start.base = worktree.head.clone();
            let conflicts =
                (!blockers.is_empty()).then_some(Change::Gated { receipts: Vec::new(), blockers });
            job.record([Change::Started(worktree.start.clone())].into_iter().chain(conflicts))?;
        }
        worktree.ready.write(home)?;
        Ok(worktree)
    }
}

/// Adds an empty worktree on `branch`, and returns its name in the repository.
fn register(job: &Job, project: &Repo, tree: &Path, branch: &str, tip: &str) -> Result<String> {
    let git = project
        .git()
        .env(table::MARK, format!("{}/git", job.task.id))
        .setting("worktree.useRelativePaths=false".into());
    // Git fails if it meets another worktree that is half made.
    let _turn = Lock::wait(&project.common, job.stop)?;
    remove(project, tree)?;
    let _ = fs::remove_file(project.common.join(format!("refs/heads/{branch}.lock")));
    let holder = git.run(&["for-each-ref", "--format=%(worktreepath)", &format!("refs/heads/{branch}")])?;
    if !holder.is_empty() {
        return Err(Error::new("branch-in-use", format!("{branch} is checked out in {holder}"))
            .hint("switch that checkout to another branch"));
    }
    git.run(&["worktree", "add", "--quiet", "--no-checkout", "-B", branch, &tree.to_string_lossy(), tip])
        .map_err(|error| match git.commit("refs/heads/th") {
            Ok(Some(_)) => {
                Error::new("branch-in-use", format!("a branch named `th` is in the way of {branch}"))
                    .hint("rename it")
            }
            _ => error,
        })?;
    let name =
        registrations(project, tree).next().and_then(|dir| Some(dir.file_name()?.to_str()?.to_owned()));
    name.ok_or_else(|| Error::new("git", format!("git did not register the worktree {}", tree.display())))
}

/// The task's branch, and the commit that is to be its tip.
fn starting_point(job: &Job, project: &Repo) -> Result<(Start, String)> {
    let (git, task, branch) = (project.git(), &job.task, format!("th/{}", job.task.id));
    if let Some(start) = &task.work.start {
        // The operator may have merged the branch and deleted it.
        for revision in [Some(&format!("refs/heads/{branch}")), task.commit.as_ref(), Some(&start.base)]
            .into_iter()
            .flatten()
        {
            if let Some(tip) = git.commit(revision)? {
                return Ok((start.clone(), tip));
            }
        }
    }
    let worktree = super::homes()?.join(&task.id).join(folder_name(project));
    // A step that runs beside others gets a copy of the work so far.
    let whole = task.part_of.as_ref().map(|id| job.journal.get(id)).transpose()?;
    if let Some((start, commit)) = whole.and_then(|whole| Some((whole.work.start?, whole.commit))) {
        let tip = commit.unwrap_or(start.base.clone());
        return Ok((Start { branch, worktree, ..start }, tip));
    }
    let origin = git.commit("HEAD")?.ok_or_else(|| {
        Error::new("no-commit", format!("{} has no commit to start from", project.top.display()))
            .hint("make one, for example with `git commit --allow-empty -m Start`")
    })?;
    let target = land::current_branch(&git)?;
    if target.is_none() && job.team.settings.land == Land::Merge && !task.is_auxiliary() {
        return Err(land::nowhere_to_land());
    }
    Ok((Start { branch, worktree, base: origin.clone(), origin: origin.clone(), target }, origin))
}
