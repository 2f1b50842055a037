//! A task's own git worktree, and taking it up as it was left.
//!
//! The `.git` files inside it are never trusted: git is always told where the repository is.

mod commit;
mod copy;
mod create;
mod drivers;
mod home;
mod ignored;
mod merge;
mod prepare;
mod retire;
mod travel;

use std::fs;
use std::path::{Path, PathBuf};

use drivers::Drivers;
pub use home::existing;
use home::{Ready, homes, read_ready};
pub use ignored::left_out_root;
use th_error::{Cannot, Error, Result};
use th_git::{Git, Repo};
use th_journal::{Change, Start, Task};
use th_proc::{Lock, confine, remove_any, table};
use th_sandbox::{Area, Plan};
use th_team::{Persona, Team};

use crate::Job;
use crate::remote::Remote;

pub struct Worktree {
    pub repo: Repo,
    pub git: Git,
    pub area: Area,
    pub start: Start,
    /// The branch's tip.
    pub head: String,
    pub drivers: Drivers,
    pub remote: Option<Remote>,
    pub is_copy: bool,
    /// The last tip that we pushed.
    published: String,
    home: PathBuf,
    ready: Ready,
    _lock: Lock,
}

impl Worktree {
    /// Takes up the task's worktree, or makes one.
    pub fn open(job: &mut Job, project: &Repo) -> Result<Worktree> {
        let home = homes()?.join(&job.task.id);
        let is_used = home.exists();
        let lock = Lock::wait(&home, job.stop)?;
        if is_used {
            table::evict(&job.task.id);
        }
        let mut remote = Remote::of(job.team, job.journal, Some(&project.top))?;
        remote
            .iter_mut()
            .filter(|_| !job.task.is_auxiliary())
            .try_for_each(|remote| remote.take_fence(job))?;
        let worktree = match (read_ready(&home)?, job.task.work.start.clone()) {
            (Some(ready), Some(start)) if home.join(&ready.folder).is_dir() => {
                let mut worktree = Worktree::attach(
                    job.team,
                    &job.persona,
                    &job.task,
                    project,
                    (&home, ready, start, lock),
                )?;
                worktree.remote = remote;
                worktree.recover(job.is_by_hand())?;
                let before = worktree.head.clone();
                if let Some(text) = worktree.catch_up(&job.task)? {
                    job.record([Change::Note { text }])?;
                }
                if worktree.head != before {
                    worktree.prepare_for_later_work(job)?;
                    worktree.ready.write(&home)?;
                }
                worktree
            }
            _ => Worktree::create(job, project, &home, (lock, remote))?,
        };
        if job.task.work.start.as_ref().is_some_and(|start| !start.is_where(&worktree.start)) {
            job.record([Change::Started(worktree.start.clone())])?;
        }
        Ok(worktree)
    }

    fn attach(
        team: &Team,
        persona: &Persona,
        task: &Task,
        project: &Repo,
        found: (&Path, Ready, Start, Lock),
    ) -> Result<Worktree> {
        let (home, ready, start, lock) = found;
        let git_dir = project.common.join("worktrees").join(&ready.name);
        if !git_dir.is_dir() {
            return Err(Error::new(
                "no-project",
                format!("{} no longer knows the worktree in {}", project.top.display(), home.display()),
            )
            .hint("take what you need from that folder, and delete it"));
        }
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
        let own = fs::read_dir(&repo.git_dir).into_iter().flatten().flatten().map(|entry| entry.path());
        for stale in own.filter(|path| path.extension().is_some_and(|end| end == "lock")).chain([branch_lock])
        {
            let _ = fs::remove_file(stale);
        }
        let git = repo.git().committing_as(&persona.name).env(table::MARK, format!("{}/git", task.id));
        let drivers = Drivers::confined(&git, &Plan::for_persona(team, persona, area.clone(), &task.id))?;
        let git = drivers.apply(git);
        let head = tip_of(&repo, &start.branch)?;
        let start = Start { worktree: repo.top.clone(), host: table::host(), ..start };
        let (home, remote, published, is_copy) = (home.into(), None, String::new(), false);
        let worktree = Worktree {
            repo,
            git,
            area,
            start,
            head,
            home,
            ready,
            drivers,
            remote,
            published,
            is_copy,
            _lock: lock,
        };
        worktree.restore_git_files()?;
        Ok(worktree)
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
}

fn tip_of(repo: &Repo, branch: &str) -> Result<String> {
    repo.tip(branch)?.ok_or_else(|| {
        Error::new(
            "git",
            format!("the branch {branch} is gone, and its worktree {} is not", repo.top.display()),
        )
        .hint("make the branch again, or take what you need from that folder and delete it")
    })
}
