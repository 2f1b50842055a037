//! Runs git so that nothing an agent left in a working tree can steer it.
//!
//! Hooks, the file-system monitor, signing and background maintenance are always off, variables that
//! point at another repository are dropped, and each run has a deadline.

mod snapshot;
mod status;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub use snapshot::Snapshot;
pub use status::{Entry, Kind};
use th_error::{Cannot, Error, FREE_SPACE, Result};

/// Variables with which a calling hook or script would redirect git.
pub const REDIRECTING_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// Settings that keep git from running programs which the working tree could supply.
pub const NO_HOOKS: &[&str] = &[
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    // Since 2.54 a hook can also be a command in the config, which no path switches off.
    "hook.pre-commit.enabled=false",
    "hook.pre-merge-commit.enabled=false",
    "hook.prepare-commit-msg.enabled=false",
    "hook.commit-msg.enabled=false",
    "hook.post-commit.enabled=false",
    "hook.post-checkout.enabled=false",
    "hook.post-merge.enabled=false",
    "hook.post-index-change.enabled=false",
    "hook.post-rewrite.enabled=false",
    "hook.pre-rebase.enabled=false",
    "hook.pre-push.enabled=false",
    "hook.reference-transaction.enabled=false",
];

const SETTINGS: &[&str] = &[
    "commit.gpgSign=false",
    "merge.verifySignatures=false",
    "rerere.enabled=false",
    "maintenance.auto=false",
    "gc.auto=0",
    "submodule.recurse=false",
    "core.splitIndex=false",
    // A worktree is removed once its work is committed, so a commit has to survive a power cut.
    "core.fsync=loose-object,reference",
    "core.fsyncMethod=batch",
];

#[derive(Clone, Debug)]
pub struct Git {
    dir: PathBuf,
    env: Vec<(OsString, OsString)>,
    settings: Vec<String>,
}

impl Git {
    pub fn at(dir: &Path) -> Git {
        let settings = NO_HOOKS.iter().chain(SETTINGS).map(|setting| setting.to_string()).collect();
        Git { dir: dir.into(), env: Vec::new(), settings }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Git {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn setting(mut self, setting: String) -> Git {
        self.settings.push(setting);
        self
    }

    /// Signs commits with this name, so that no identity has to be configured.
    pub fn committing_as(self, name: &str) -> Git {
        ["AUTHOR", "COMMITTER"].iter().fold(self, |git, role| {
            git.env(&format!("GIT_{role}_NAME"), name).env(&format!("GIT_{role}_EMAIL"), "th@localhost")
        })
    }

    /// The command's output, without its last line end.
    pub fn run(&self, args: &[&str]) -> Result<String> {
        self.bytes(args, &[]).map(|bytes| text(&bytes))
    }

    /// As [`Git::run`], for a command whose status 1 means "no".
    pub fn ask(&self, args: &[&str]) -> Result<Option<String>> {
        let output = self.output(args, &[])?;
        if output.status.code() == Some(1) {
            Ok(None)
        } else {
            self.check(args, output).map(|out| Some(text(&out)))
        }
    }

    /// The paths that a command run with `-z` prints.
    pub fn paths(&self, args: &[&str]) -> Result<Vec<PathBuf>> {
        Ok(records(&self.bytes(args, &[])?).map(|path| OsStr::from_bytes(path).into()).collect())
    }

    /// The commit that `revision` names, if it names one.
    pub fn commit(&self, revision: &str) -> Result<Option<String>> {
        self.ask(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")])
    }

    pub fn contains(&self, commit: &str, ancestor: &str) -> Result<bool> {
        Ok(self.ask(&["merge-base", "--is-ancestor", ancestor, commit])?.is_some())
    }

    /// The content of `path` (from the top of the tree) at `commit`, if it is there.
    pub fn file_at(&self, commit: &str, path: &str) -> Result<Option<Vec<u8>>> {
        const LARGEST: u64 = 16 << 20;
        let entry = self.run(&["ls-tree", "--long", "--full-tree", commit, "--", &format!("./{path}")])?;
        let [_, _, blob, size, ..] = entry.split_whitespace().collect::<Vec<_>>()[..] else {
            return Ok(None);
        };
        if size.parse().is_ok_and(|size: u64| size > LARGEST) {
            return Err(
                Error::new("too-long", format!("{commit:.12}:{path} is over 16 MiB")).hint("shorten it")
            );
        }
        self.bytes(&["cat-file", "blob", blob], &[]).map(Some)
    }

    pub fn bytes(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        self.check(args, self.output(args, input)?)
    }

    /// The whole command line, for a caller that supervises git itself.
    pub fn argv(&self, args: &[&str]) -> Vec<String> {
        let settings = self.settings.iter().flat_map(|setting| ["-c", setting]);
        ["git"].into_iter().chain(settings).chain(args.iter().copied()).map(String::from).collect()
    }

    /// The environment that goes with [`Git::argv`].
    pub fn environment(&self) -> BTreeMap<OsString, OsString> {
        environment().into_iter().chain(self.env.iter().cloned()).collect()
    }

    fn output(&self, args: &[&str], input: &[u8]) -> Result<Output> {
        const DEADLINE_SECONDS: u32 = 600;
        let mut command = Command::new("git");
        command.env_clear().envs(self.environment());
        let mut said = in_memory(&[])?;
        command.args(&self.argv(args)[1..]).current_dir(&self.dir).stdin(in_memory(input)?);
        command.stderr(said.try_clone().cannot("prepare", "git's output")?);
        command.env("LC_ALL", "C").env("GIT_OPTIONAL_LOCKS", "0");
        let detach = || {
            // A pipe planted as .gitignore would block git for ever. An alarm survives `exec`, and us.
            nix::unistd::alarm::set(DEADLINE_SECONDS);
            // With no terminal, Ctrl-C cannot cut a commit in half, and ssh cannot stop to ask a question.
            Ok(nix::unistd::setsid().map(drop)?)
        };
        // SAFETY: `alarm` and `setsid` are async-signal-safe.
        let mut output =
            unsafe { command.pre_exec(detach) }.output().map_err(|cause| match self.dir.is_dir() {
                true if cause.kind() == std::io::ErrorKind::NotFound => {
                    Error::new("missing-program", "git is not on the PATH").hint("install git 2.36 or later")
                }
                _ => Error::io(format_args!("run git in {}", self.dir.display()), cause),
            })?;
        said.rewind().and_then(|()| said.read_to_end(&mut output.stderr)).cannot("read", "git's output")?;
        Ok(output)
    }

    fn check(&self, args: &[&str], output: Output) -> Result<Vec<u8>> {
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said =
            Some(text(&output.stderr)).filter(|said| !said.is_empty()).unwrap_or(output.status.to_string());
        let message = format!("git {} failed in {}: {said}", args[0], self.dir.display());
        Err(match is_for_lack_of_space(&said, &self.dir) {
            true => Error::new("disk-full", message).hint(FREE_SPACE),
            false if said.contains(" filter ") => Error::new("git-filter", message)
                .hint("in a worktree th runs git filters in the sandbox; make this one work there, or set the access to `full`"),
            false => Error::new("git", message),
        })
    }
}

/// Git often leaves out why a write failed.
fn is_for_lack_of_space(said: &str, dir: &Path) -> bool {
    said.contains("No space left") || said.contains("Out of diskspace") || th_error::has_no_room(dir)
}

/// This process's environment, fit for running git in another folder.
pub fn environment() -> BTreeMap<OsString, OsString> {
    std::env::vars_os().filter(|(name, _)| REDIRECTING_VARIABLES.iter().all(|other| name != other)).collect()
}

/// Unlike a pipe, it cannot fill while git's own output is unread, nor be held open by an ssh that outlives git.
fn in_memory(input: &[u8]) -> Result<std::fs::File> {
    use nix::sys::memfd::{MFdFlags, memfd_create};
    let fill = || {
        let mut file = std::fs::File::from(memfd_create(c"git-input", MFdFlags::MFD_CLOEXEC)?);
        file.write_all(input).and_then(|()| file.rewind()).map(|()| file)
    };
    fill().cannot("prepare", "git's input")
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\n').into()
}

fn records(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

/// Where the parts of a checkout are.
#[derive(Clone, Debug)]
pub struct Repo {
    pub top: PathBuf,
    /// This checkout's own HEAD and index.
    pub git_dir: PathBuf,
    /// Objects, refs, config and hooks, shared by all worktrees.
    pub common: PathBuf,
    /// From `top` to the folder asked about: empty, or ending in a slash.
    pub prefix: String,
}

impl Repo {
    /// The checkout that `dir` is part of. A folder that its repository ignores is part of none.
    pub fn holding(dir: &Path) -> Result<Option<Repo>> {
        let git = Git::at(dir);
        let wanted = ["--show-toplevel", "--git-dir", "--git-common-dir", "--show-prefix"];
        let found = match git.run(&[&["rev-parse", "--path-format=absolute"][..], &wanted].concat()) {
            Err(error) if error.message.contains("not a git repository (or any") => return Ok(None),
            found => found?,
        };
        let mut lines = found.lines();
        let mut next = || lines.next().unwrap_or_default();
        let repo =
            Repo { top: next().into(), git_dir: next().into(), common: next().into(), prefix: next().into() };
        let ignored = !repo.prefix.is_empty() && git.ask(&["check-ignore", "--quiet", "."])?.is_some();
        Ok((!ignored).then_some(repo))
    }

    /// The commit that `branch` is at, if there is such a branch.
    pub fn tip(&self, branch: &str) -> Result<Option<String>> {
        let name = format!("refs/heads/{branch}");
        // A branch that has just moved has a file, which answers without starting git.
        let file = std::fs::read_to_string(self.common.join(&name)).unwrap_or_default();
        let is_id =
            |id: &&str| matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        file.strip_suffix('\n')
            .filter(is_id)
            .map_or_else(|| self.git().commit(&name), |id| Ok(Some(id.into())))
    }

    /// Git for this checkout, whatever its `.git` has been changed to say.
    pub fn git(&self) -> Git {
        Git::at(&self.top).env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", &self.top)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn git(dir: &Path) -> Git {
        Git::at(dir)
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .committing_as("test")
    }

    #[test]
    fn all_that_git_calls_local_to_a_repository_is_dropped() {
        let listed = git("/".as_ref()).run(&["rev-parse", "--local-env-vars"]).unwrap();
        // The rest carry the operator's settings, or are gone from newer versions.
        let is_kept = |name: &str| name.starts_with("GIT_CONFIG_") || name == "GIT_INTERNAL_SUPER_PREFIX";
        let missed = listed.lines().filter(|name| !is_kept(name) && !REDIRECTING_VARIABLES.contains(name));
        assert_eq!(missed.collect::<Vec<_>>(), [""; 0]);
    }

    #[test]
    fn a_tip_is_found_in_a_file_or_packed_and_through_a_symbolic_ref() {
        let dir = tempfile::tempdir().unwrap();
        let git = git(dir.path());
        git.run(&["init", "-b", "th/a"]).unwrap();
        git.run(&["commit", "--allow-empty", "-m", "x"]).unwrap();
        git.run(&["symbolic-ref", "refs/heads/b", "refs/heads/th/a"]).unwrap();
        let (repo, head) = (Repo::holding(dir.path()).unwrap().unwrap(), git.commit("HEAD").unwrap());
        let tips = || ["th/a", "b", "th"].map(|branch| repo.tip(branch).unwrap());
        assert_eq!(tips(), [head.clone(), head.clone(), None]);
        git.run(&["pack-refs", "--all"]).unwrap();
        assert_eq!(tips(), [head.clone(), head, None]);
    }

    #[test]
    fn a_hook_in_the_config_does_not_run() {
        let dir = tempfile::tempdir().unwrap();
        let git = git(dir.path());
        // That version has no switch for an event. In a worktree, each hook is also switched off by name.
        if git.run(&["version"]).unwrap().contains(" 2.54.") {
            return;
        }
        git.run(&["init"]).unwrap();
        git.run(&["config", "hook.lint.command", "touch ran #"]).unwrap();
        for event in ["pre-commit", "post-commit", "post-index-change", "reference-transaction"] {
            git.run(&["config", "--add", "hook.lint.event", event]).unwrap();
        }
        git.run(&["commit", "--allow-empty", "-m", "x"]).unwrap();
        assert!(!dir.path().join("ran").exists());
    }

    #[test]
    fn what_git_starts_has_no_terminal_and_cannot_hold_us_up() {
        let dir = tempfile::tempdir().unwrap();
        let script = "mkfifo end; cat end > /dev/null & cut -d ' ' -f 6 /proc/self/stat";
        let session = git(dir.path()).setting(format!("alias.x=!{script}")).run(&["x"]).unwrap();
        std::fs::write(dir.path().join("end"), "").unwrap();
        assert_ne!(session, nix::unistd::getsid(None).unwrap().to_string());
    }
}
