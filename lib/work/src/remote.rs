//! The git remote through which a task's work travels between hosts.
//!
//! Each open task has a fence there, `refs/th/leases/ID`. A worker takes it over when it takes up the task,
//! and every push moves it, atomically and only from where that worker left it. So the remote itself
//! refuses a worker that has been succeeded, however long that one has stalled.

use std::path::Path;
use std::time::Duration;

use th_error::{Error, Result};
use th_git::Git;
use th_journal::{By, Change, Journal};
use th_team::Team;

use crate::Job;

const NONE: &str = "none";

pub struct Remote {
    git: Git,
    name: String,
    /// The fence's ref, and where we left it. `None` for a worker that only reads.
    fence: Option<(String, String)>,
}

impl Remote {
    /// `None` if all work is done on one host. `project` is `None` outside git.
    pub fn of(team: &Team, journal: &Journal, project: Option<&Path>) -> Result<Option<Remote>> {
        let name = &team.settings.remote;
        if !journal.is_shared() || name == NONE {
            return Ok(None);
        }
        // With nobody there to answer or to give up, a prompt or a stall would hold the job for ever.
        let git = project.map(|dir| Git::at(dir).committing_as("th").env("GIT_TERMINAL_PROMPT", "0"));
        let git =
            git.map(|git| git.setting("http.lowSpeedLimit=1".into()).setting("http.lowSpeedTime=60".into()));
        match git.filter(|git| git.run(&["remote", "get-url", "--", name]).is_ok()) {
            Some(git) => Ok(Some(Remote { git, name: name.clone(), fence: None })),
            None => Err(Error::new(
                "no-project",
                format!(
                    "the journal is shared, and the project has no git remote `{name}` to carry the work"
                ),
            )
            .hint(format!("add it, or for a single host set `remote: {NONE}` in configs/team.yaml"))),
        }
    }

    /// From here on, no earlier worker's push succeeds.
    pub fn take_fence(&mut self, job: &Job) -> Result<()> {
        let name = format!("refs/th/leases/{}", job.task.id);
        let renew = || job.journal.change(&job.task.id, By::Holder { lease: job.lease }, [Change::Renewed]);
        let mut attempts = 1..3;
        loop {
            self.fence = Some((name.clone(), self.look(&name)?.unwrap_or_default()));
            // After the look: a worker that has lost its lease must not take the fence back from its successor.
            renew()?;
            match self.push(&[]) {
                Err(error) if error.refused && attempts.next().is_some() => {}
                taken => break taken?,
            }
        }
        // Meanwhile a successor may have finished the task and removed the fence, as if it had never been there.
        renew().map(drop).inspect_err(|_| self.drop_fence())
    }

    pub fn has_fence(&self) -> bool {
        self.fence.is_some()
    }

    /// A fence that stays does no harm.
    pub fn drop_fence(&mut self) {
        if let Some((name, ours)) = self.fence.take() {
            let _ = self.run_push(&name, &ours, "", &[]);
        }
    }

    /// Updates all of `refspecs` or none.
    pub fn push(&mut self, refspecs: &[String]) -> Result<()> {
        let (name, ours) = self.fence.clone().expect("only a worker that has the fence pushes");
        let nothing = self.git.run(&["mktree"])?;
        let next =
            self.git.run(&["commit-tree", &nothing, "-m", &format!("{name} {:x}", fastrand::u128(..))])?;
        if let Err(error) = self.run_push(&name, &ours, &next, refspecs) {
            match self.look(&name)?.unwrap_or_default() {
                // Only the answer was lost.
                found if found == next => {}
                found if found != ours => {
                    return Err(Error::refused("stale-lease", "another worker has taken this task over"));
                }
                _ if error.message.contains("rejected]") || error.message.contains("support --atomic") => {
                    return Err(Error::new("push-refused", error.message)
                        .hint(format!("let `{}` accept it", self.name)));
                }
                _ => return Err(unreachable(error)),
            }
        }
        self.fence = Some((name, next));
        Ok(())
    }

    /// Where a branch is now, with its commits fetched.
    pub fn tip(&self, branch: &str) -> Result<Option<String>> {
        let tip = self.look(&format!("refs/heads/{branch}"))?;
        tip.iter().try_for_each(|tip| self.fetch(tip, branch)).map(|()| tip)
    }

    /// Makes sure that `commit` is here. It moves no ref, so jobs side by side do not get in each other's way.
    pub fn fetch(&self, commit: &str, what: &str) -> Result<()> {
        // A fetch that was cut off, or is another job's, may have brought the commit and not yet its files.
        if self.git.run(&["rev-list", "--quiet", "--objects", commit, "--not", "--all", "--"]).is_ok() {
            return Ok(());
        }
        let flags = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap="];
        self.twice(&[&["fetch"], &flags[..], &["--", &self.name, commit]].concat()).map(drop).or_else(
            |error| {
                self.look("HEAD")?;
                Err(Error::new(
                    "no-commit",
                    format!("{what} ({commit:.12}) cannot be fetched: {}", error.message),
                )
                .hint(format!("push it to `{}` from the host that has it", self.name)))
            },
        )
    }

    fn look(&self, name: &str) -> Result<Option<String>> {
        let listed = self.twice(&["ls-remote", "--", &self.name, name]);
        let is_it = |line: &str| {
            line.split_once('\t').filter(|(_, found)| *found == name).map(|(commit, _)| commit.to_owned())
        };
        Ok(listed.map_err(unreachable)?.lines().find_map(is_it))
    }

    /// One dropped connection should not cost a task its place.
    fn twice(&self, args: &[&str]) -> Result<String> {
        self.git.run(args).or_else(|_| {
            std::thread::sleep(Duration::from_secs(1));
            self.git.run(args)
        })
    }

    fn run_push(&self, fence: &str, from: &str, to: &str, refspecs: &[String]) -> Result<String> {
        let (guard, move_fence) = (format!("--force-with-lease={fence}:{from}"), format!("{to}:{fence}"));
        let flags = [
            "--quiet",
            "--atomic",
            "--no-verify",
            "--no-signed",
            "--no-follow-tags",
            "--no-recurse-submodules",
        ];
        let refspecs: Vec<&str> = refspecs.iter().map(String::as_str).collect();
        self.git.run(&[&["push", &guard], &flags[..], &["--", &self.name, &move_fence], &refspecs].concat())
    }
}

fn unreachable(error: Error) -> Error {
    Error::new("remote-unreachable", error.message)
        .hint("check the network, and this host's login to the remote")
}
