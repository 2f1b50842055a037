//! A task's own git worktree: making it, taking it up again, and retiring it.
//!
//! The `.git` files inside it are never trusted: git is always told where the repository is.

mod commit;
mod drivers;
mod home;
mod merge;
mod prepare;

use std::fs;
use std::path::{Path, PathBuf};

pub use home::existing;
use home::{READY, Ready, clear, homes, read_ready, registrations, remove, remove_any};
use th_error::{Cannot, Error, Result};
use th_git::{Git, Repo};
use th_journal::{Change, Journal, Start, Task};
use th_proc::{Lock, confine, table};
use th_sandbox::{Area, Plan};
use th_team::{Persona, Team};

use crate::{Job, project_of};

pub struct Worktree {
    pub repo: Repo,
    pub git: Git,
    pub area: Area,
    pub start: Start,
    /// The branch's tip.
    pub head: String,
    home: PathBuf,
    ready: Ready,
    drivers: Vec<String>,
    _lock: Lock,
}

impl Worktree {
    /// Takes up the task's worktree as it was left, or makes one.
    pub fn open(job: &mut Job, project: &Repo) -> Result<Worktree> {
        let home = homes()?.join(&job.task.id);
        let is_used = home.exists();
        let lock = Lock::wait(&home, job.stop)?;
        if is_used {
            table::evict(&job.task.id);
        }
        match (read_ready(&home)?, job.task.work.start.clone()) {
            (Some(ready), Some(start)) if home.join(&ready.folder).is_dir() => {
                Worktree::attach(job.team, job.persona, &job.task, project, (ready, start, lock))
            }
            _ => Worktree::create(job, project, &home, lock),
        }
    }

    fn create(job: &mut Job, project: &Repo, home: &Path, lock: Lock) -> Result<Worktree> {
        let git = project.git().env(table::MARK, format!("{}/git", job.task.id));
        let (start, tip) = starting_point(&job.task, project)?;
        let folder =
            project.top.file_name().map_or("project".into(), |name| name.to_string_lossy().into_owned());
        let tree = home.join(&folder);
        {
            // Git fails if it meets another worktree that is half made.
            let _turn = Lock::wait(&project.common, job.stop)?;
            remove(project, &tree)?;
            let _ = fs::remove_file(project.common.join(format!("refs/heads/{}.lock", start.branch)));
            let holder = git.run(&[
                "for-each-ref",
                "--format=%(worktreepath)",
                &format!("refs/heads/{}", start.branch),
            ])?;
            if !holder.is_empty() {
                return Err(Error::new(
                    "branch-in-use",
                    format!("{} is checked out in {holder}", start.branch),
                )
                .hint("switch that checkout to another branch"));
            }
            git.run(&[
                "worktree",
                "add",
                "--quiet",
                "--no-checkout",
                "-B",
                &start.branch,
                &tree.to_string_lossy(),
                &tip,
            ])?;
        }
        let name =
            registrations(project, &tree).next().and_then(|dir| Some(dir.file_name()?.to_str()?.to_owned()));
        let name = name.ok_or_else(|| {
            Error::new("git", format!("git did not register the worktree {}", tree.display()))
        })?;
        let ready = Ready { folder, name, ..Ready::default() };
        let mut worktree = Worktree::attach(job.team, job.persona, &job.task, project, (ready, start, lock))?;
        worktree.git.run(&["reset", "--quiet", "--hard"])?;
        if job.task.work.start.is_none() {
            let blockers = worktree.merge_predecessors(job)?;
            worktree.start.base = worktree.head.clone();
            let conflicts =
                (!blockers.is_empty()).then_some(Change::Gated { receipts: Vec::new(), blockers });
            job.record([Change::Started(worktree.start.clone())].into_iter().chain(conflicts))?;
        }
        worktree.prepare(job)?;
        worktree.ready.write(home)?;
        Ok(worktree)
    }

    fn attach(
        team: &Team,
        persona: &Persona,
        task: &Task,
        project: &Repo,
        found: (Ready, Start, Lock),
    ) -> Result<Worktree> {
        let (ready, start, lock) = found;
        let home = homes()?.join(&task.id);
        let git_dir = project.common.join("worktrees").join(&ready.name);
        let repo = Repo { top: home.join(&ready.folder), git_dir, ..project.clone() };
        let mut area =
            Area::in_place(&repo.top.join(&repo.prefix).components().collect::<PathBuf>(), Some(&repo));
        area.project = project.top.clone();
        if !confine::has_namespaces() {
            // Landlock alone cannot protect the `.git` file. It is restored after each turn instead.
            area.read_only = vec![repo.common.clone()];
        }
        // We hold the folder and earlier processes are gone, so these can only be a killed git's.
        let branch_lock = repo.common.join(format!("refs/heads/{}.lock", start.branch));
        for stale in [repo.git_dir.join("index.lock"), repo.git_dir.join("HEAD.lock"), branch_lock] {
            let _ = fs::remove_file(stale);
        }
        let git = repo.git().committing_as(&persona.name).env(table::MARK, format!("{}/git", task.id));
        let drivers = drivers::confined(&git, &Plan::for_persona(team, persona, area.clone(), &task.id))?;
        let head = git.run(&["rev-parse", &format!("refs/heads/{}", start.branch)])?;
        let mut worktree = Worktree { repo, git, area, start, head, home, ready, drivers, _lock: lock };
        worktree.git = worktree.confining_drivers(worktree.git.clone());
        worktree.restore_git_files()?;
        if worktree.checking_mark().exists() {
            worktree.discard()?;
        }
        Ok(worktree)
    }

    pub fn confining_drivers(&self, git: Git) -> Git {
        self.drivers.iter().cloned().fold(git, Git::setting)
    }

    /// Undoes any rewriting of the files that tell git, and so the agent CLIs, where the repository is.
    fn restore_git_files(&self) -> Result<()> {
        let submodules =
            self.ready.submodules.iter().map(|(path, repository)| (path.as_path(), repository.as_path()));
        for (path, repository) in [(Path::new(""), Path::new(""))].into_iter().chain(submodules) {
            let dir = self.repo.top.join(path);
            // A submodule's folder may have been deleted, or replaced by a link to somewhere else.
            if dir.canonicalize().is_ok_and(|real| real == dir && real.is_dir()) {
                let git_dir: PathBuf = self.repo.git_dir.join(repository).components().collect();
                let (file, content) = (dir.join(".git"), format!("gitdir: {}\n", git_dir.display()));
                let is_sound = file
                    .symlink_metadata()
                    .is_ok_and(|file| file.is_file() && file.len() == content.len() as u64);
                if !(is_sound && fs::read(&file).is_ok_and(|found| found == content.as_bytes())) {
                    remove_any(&file)
                        .and_then(|()| fs::write(&file, content))
                        .cannot("restore", file.display())?;
                }
            }
        }
        Ok(())
    }

    /// Removes the worktree, unless it holds something that is not on the branch.
    pub fn retire(self, task: &Task) -> Result<()> {
        if self.home.join("set-aside").exists() || !self.is_all_on_branch()? {
            let message = format!(
                "the worktree of {} is kept in {}: not all of it is on its branch",
                task.id,
                self.home.display()
            );
            return Err(
                Error::new("worktree-kept", message).hint("take what you need, then delete that folder")
            );
        }
        fs::remove_file(self.home.join(READY)).cannot("remove", self.home.display())?;
        clear(&self.repo, &self.home, &self.repo.top)
    }

    pub fn retire_leftover(team: &Team, journal: &Journal, task: &Task) -> Result<()> {
        let home = homes()?.join(&task.id);
        let Some(lock) = Lock::attempt(&home)? else { return Ok(()) };
        let persona = team.roster.pick(Some(&task.persona))?;
        let Some(project) = Repo::holding(&project_of(team, persona, task)?)? else { return Ok(()) };
        // It may have been reopened since the caller looked.
        if journal.get(&task.id)?.state.is_open() {
            return Ok(());
        }
        table::evict(&task.id);
        let Some((ready, start)) = read_ready(&home)?.zip(task.work.start.clone()) else {
            return clear(&project, &home, &home.join(project.top.file_name().unwrap_or_default()));
        };
        let mut worktree = Worktree::attach(team, persona, task, &project, (ready, start, lock))?;
        worktree.keep_or_drop(persona, task)?;
        worktree.retire(task)
    }
}

/// The task's branch, and the commit that a new worktree for it checks out.
fn starting_point(task: &Task, project: &Repo) -> Result<(Start, String)> {
    let (git, branch) = (project.git(), format!("th/{}", task.id));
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
    let base = git.commit("HEAD")?.ok_or_else(|| {
        Error::new("no-commit", format!("{} has no commit to start from", project.top.display()))
            .hint("make one, for example with `git commit --allow-empty -m Start`")
    })?;
    let target = git.ask(&["symbolic-ref", "--quiet", "HEAD"])?;
    let target = target.and_then(|name| name.strip_prefix("refs/heads/").map(String::from));
    Ok((Start { branch, base: base.clone(), target }, base))
}
