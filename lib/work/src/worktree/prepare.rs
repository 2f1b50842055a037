//! What a fresh worktree needs before an agent can work in it: submodules, copied files, and setup.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use th_error::{Cannot, Error, Result};
use th_gate::Policy;
use th_git::{Entry, Git, Kind};
use th_journal::Change;
use th_proc::logs::Log;
use th_proc::{Deadlines, Finished, Spec, Watch};
use th_team::{Access, dirs};

use super::Worktree;
use crate::Job;

impl Worktree {
    /// The worktree is at the operator's own commit.
    pub(super) fn prepare(&mut self, job: &mut Job) -> Result<()> {
        fs::create_dir_all(&self.area.dir).cannot("create", self.area.dir.display())?;
        self.update_submodules(job)?;
        let policy = self.operators_policy()?;
        let prefix = PathBuf::from(&self.repo.prefix);
        for path in policy.copy.iter().map(|path| prefix.join(&path.0)) {
            if !self.copy(job, &path)? {
                let text =
                    format!("{} was not copied: the project's checkout has no such file.", path.display());
                job.record([Change::Note { text }])?;
            }
        }
        self.ready.provided.extend(policy.report_files().map(|path| (prefix.join(path), None)));
        self.run_setup(job, &policy, true)
    }

    /// Agents' work has come in. Setup may see it only if they have the network anyway.
    pub(super) fn prepare_for_later_work(&mut self, job: &Job) -> Result<()> {
        self.update_submodules(job)?;
        let rights = &job.persona.rights;
        if (rights.network || rights.access == Access::Full) && !self.merge_head().exists() {
            self.run_setup(job, &self.operators_policy()?, false)?;
        }
        Ok(())
    }

    fn operators_policy(&self) -> Result<Policy> {
        Ok(Policy::at(&self.git, &self.start.origin, &self.repo.prefix)?.unwrap_or_default())
    }

    fn run_setup(&mut self, job: &Job, policy: &Policy, registry_logins: bool) -> Result<()> {
        if let Some(command) = &policy.setup {
            let mut sandbox = job.sandbox(&self.area);
            (sandbox.rights.network, sandbox.registry_logins) = (true, registry_logins);
            let mut watch =
                Watch::new(policy.setup_deadlines(), job.stop, Log::append_to(&job.log("setup.log")?));
            require(command, sandbox.run(command, &mut watch)?)?;
            self.restore_git_files()?;
            // Its changes to tracked files would pass for the agent's.
            self.git.run(&["reset", "--quiet", "--hard"])?;
            for Entry { path, kind } in self.changes()? {
                let written = self.modified(&path).filter(|_| kind == Kind::Untracked);
                self.ready.provided.insert(path, written);
            }
        }
        if policy.setup.is_some() || !policy.copy.is_empty() {
            self.ready.set_up.extend(self.git.ignored()?);
        }
        Ok(())
    }

    /// False if the checkout has nothing at `path`.
    fn copy(&mut self, job: &Job, path: &Path) -> Result<bool> {
        let Ok(source) = self.area.project.join(path).canonicalize() else { return Ok(false) };
        let target = self.repo.top.join(path);
        let is_secret = th_sandbox::secrets(job.team, true)?
            .iter()
            .any(|s| source.starts_with(s) || s.starts_with(&source));
        let through_a_link = target.ancestors().skip(1).any(Path::is_symlink);
        if is_secret || through_a_link {
            return Err(Error::new(
                "setup-failed",
                format!(
                    "`copy` cannot take {}: it leads to a secret, or out of the worktree",
                    path.display()
                ),
            )
            .hint("remove it from th-gate.yaml"));
        }
        let mut copy_all = || -> io::Result<()> {
            for entry in dirs::walk(&source) {
                let entry = entry?;
                let inner = entry.path().strip_prefix(&source).map_err(io::Error::other)?;
                let to: PathBuf = target.join(inner).components().collect();
                if entry.file_type().is_dir()
                    || to.symlink_metadata().is_ok()
                    || to.ancestors().any(Path::is_symlink)
                {
                    continue;
                }
                self.ready.provided.insert(path.join(inner).components().collect(), None);
                fs::create_dir_all(to.with_file_name(""))?;
                match entry.path_is_symlink() {
                    true => std::os::unix::fs::symlink(fs::read_link(entry.path())?, to)?,
                    false => drop(fs::copy(entry.path(), to)?),
                }
            }
            Ok(())
        };
        copy_all().cannot("copy", source.display()).map(|()| true)
    }

    /// Checks out every submodule, from the operator's own copy where there is one, which needs no
    /// network and no login. The repository's config is left as it is.
    pub(super) fn update_submodules(&mut self, job: &Job) -> Result<()> {
        const TIME_LIMIT: Duration = Duration::from_mins(30);
        let mut parents = vec![(PathBuf::new(), PathBuf::new())];
        while let Some((parent, repository)) = parents.pop() {
            let dir = self.repo.top.join(&parent);
            let git = self.drivers.apply(Git::at(&dir));
            for (name, path) in declared_submodules(&git)? {
                let mut git = git.clone().setting(format!("submodule.{name}.active=true"));
                let local = self.area.project.join(&parent).join(&path);
                if local.join(".git").exists() {
                    git = git.setting(format!("submodule.{name}.url={}", local.display()));
                    git = git.setting("protocol.file.allow=always".into());
                }
                let argv = git.argv(&["submodule", "--quiet", "update", "--checkout", "--", &path]);
                let spec = Spec {
                    argv,
                    dir: dir.clone(),
                    env: git.environment(),
                    owner: job.task.id.clone(),
                    ..Spec::default()
                };
                let log = Log::append_to(&job.log("setup.log")?);
                let finished =
                    th_proc::run(spec, &mut Watch::new(Deadlines::only_total(TIME_LIMIT), job.stop, log))?;
                require(&format!("git submodule update {path}"), finished)?;
                let found = (parent.join(path), repository.join("modules").join(name));
                self.ready.submodules.insert(found.0.clone(), found.1.clone());
                parents.push(found);
            }
        }
        self.restore_git_files()
    }
}

/// The name and path of each submodule that `.gitmodules` declares and the commit really has.
fn declared_submodules(git: &Git) -> Result<Vec<(String, String)>> {
    if !git.dir().join(".gitmodules").is_file() {
        return Ok(Vec::new());
    }
    let staged = git.run(&["ls-files", "-z", "--stage"])?;
    let links: Vec<&str> = staged
        .split('\0')
        .filter_map(|entry| Some(entry.strip_prefix("160000 ")?.split_once('\t')?.1))
        .collect();
    let listed = git
        .ask(&["config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$"])?
        .unwrap_or_default();
    let declared = listed.split('\0').filter_map(|entry| {
        let (key, path) = entry.split_once('\n')?;
        let name = key.strip_circumfix("submodule.", ".path")?;
        // The name becomes part of a setting, and an earlier agent may have chosen it.
        (links.contains(&path) && !name.contains('=') && !name.contains(".."))
            .then(|| (name.into(), path.into()))
    });
    Ok(declared.collect())
}

fn require(command: &str, finished: Finished) -> Result<()> {
    if finished.succeeded() {
        return Ok(());
    }
    Err(Error::new(
        "setup-failed",
        format!("setup failed: `{command}` {}: {}", finished.ending(), finished.output),
    )
    .hint("correct the cause"))
}
