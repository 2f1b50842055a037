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
use super::home::{Ready, folder_name, registrations, remove, remove_half_made};
use crate::remote::Remote;
use crate::{Job, land};

impl Worktree {
    pub(super) fn create(
        job: &mut Job,
        project: &Repo,
        home: &Path,
        (lock, remote): (Lock, Option<Remote>),
    ) -> Result<Worktree> {
        // What a task that only reads began from was never pushed, so on another host it begins anew.
        let started = job.task.work.start.clone().filter(|_| remote.is_none() || !job.task.is_auxiliary());
        let is_new = started.is_none();
        let (start, tip) = match started {
            Some(start) => resuming_point(job, project, remote.as_ref(), start)?,
            None => None,
        }
        .map_or_else(|| starting_point(job, project, remote.as_ref()), Ok)?;
        let mut worktree = Worktree::check_out(job, project, (home, lock), start, &tip)?;
        worktree.remote = remote;
        let blockers = if is_new { worktree.merge_predecessors(job)? } else { Vec::new() };
        worktree.finish_preparing(job)?;
        if is_new {
            worktree.start.base = worktree.head.clone();
            worktree.publish()?;
            let conflicts =
                (!blockers.is_empty()).then_some(Change::Gated { receipts: Vec::new(), blockers });
            job.record([Change::Started(worktree.start.clone())].into_iter().chain(conflicts))?;
        }
        worktree.ready.write(home)?;
        Ok(worktree)
    }

    pub(super) fn check_out(
        job: &mut Job,
        project: &Repo,
        (home, lock): (&Path, Lock),
        start: Start,
        tip: &str,
    ) -> Result<Worktree> {
        let (folder, origin) = (folder_name(project), start.origin.clone());
        let name = register(job, project, &home.join(&folder), &start.branch, tip)?;
        let ready = Ready { folder, name, ..Ready::default() };
        let mut worktree =
            Worktree::attach(job.team, &job.persona, &job.task, project, (home, ready, start, lock))?;
        if tip == origin {
            worktree.git.run(&["reset", "--quiet", "--hard"])?;
            worktree.prepare(job)?;
        } else {
            worktree.git.run(&["checkout", "--quiet", "--force", "--detach", &origin])?;
            worktree.prepare(job)?;
            worktree.make_room_for(tip)?;
            worktree.git.run(&["checkout", "--quiet", "--force", &worktree.start.branch, "--"])?;
        }
        Ok(worktree)
    }

    pub(super) fn finish_preparing(&mut self, job: &Job) -> Result<()> {
        if self.head == self.start.origin { Ok(()) } else { self.prepare_for_later_work(job) }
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
    remove_half_made(project)?;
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

/// The tip of a task that has had a worktree before, if that can still be found.
fn resuming_point(
    job: &Job,
    project: &Repo,
    remote: Option<&Remote>,
    start: Start,
) -> Result<Option<(Start, String)>> {
    let recorded = job.task.commit.as_ref().unwrap_or(&start.base).clone();
    if let Some(remote) = remote {
        return remote.fetch(&recorded, &start.branch).map(|()| Some((start, recorded)));
    }
    // The operator may have added to the branch, or merged it and deleted it.
    for revision in [format!("refs/heads/{}", start.branch), recorded, start.base.clone()] {
        if let Some(tip) = project.git().commit(&revision)? {
            return Ok(Some((start, tip)));
        }
    }
    Ok(None)
}

/// A new branch, and the commit that is to be its tip.
fn starting_point(job: &Job, project: &Repo, remote: Option<&Remote>) -> Result<(Start, String)> {
    let (git, task, branch) = (project.git(), &job.task, format!("th/{}", job.task.id));
    // A step that runs beside others gets a copy of the work so far.
    let whole = task.part_of.as_ref().map(|id| job.journal.get(id)).transpose()?;
    if let Some((start, commit)) = whole.and_then(|whole| Some((whole.work.start?, whole.commit))) {
        let tip = commit.unwrap_or(start.base.clone());
        remote.map_or(Ok(()), |remote| remote.fetch(&tip, &start.branch))?;
        return Ok((Start { branch, ..start }, tip));
    }
    let target = land::current_branch(&git)?;
    if target.is_none() && job.team.settings.land == Land::Merge && !task.is_auxiliary() {
        return Err(land::nowhere_to_land());
    }
    // Nobody keeps a worker's own clone up to date.
    let upstream = remote.zip(target.as_ref()).map_or(Ok(None), |(remote, target)| remote.tip(target))?;
    let origin = upstream.map_or_else(|| git.commit("HEAD"), |tip| Ok(Some(tip)))?.ok_or_else(|| {
        Error::new("no-commit", format!("{} has no commit to start from", project.top.display()))
            .hint("make one, for example with `git commit --allow-empty -m Start`")
    })?;
    Ok((Start { branch, base: origin.clone(), origin: origin.clone(), target, ..Start::default() }, origin))
}
