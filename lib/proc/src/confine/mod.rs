//! Confines a process and its descendants with what the kernel offers to any user.
//!
//! Landlock is the boundary, and is required. User namespaces, where allowed, add a private loopback
//! and read-only mounts. Without them the box is tighter, never looser: a process that may not reach
//! the network gets no sockets at all, and a fence that only mounts could enforce is refused.

mod files;
mod namespaces;
mod syscalls;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::{env, io};

use serde::{Deserialize, Serialize};
use th_error::{Cannot, Error, Result};

use crate::{CONFINE, PROBE, helper};

/// What a box allows. Paths are absolute and free of links. Whatever is not named can be read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Fence {
    pub writable: Vec<PathBuf>,
    /// Not to be written, even inside a writable folder.
    pub read_only: Vec<PathBuf>,
    /// Not to be read either.
    pub hidden: Vec<PathBuf>,
    pub network: bool,
}

impl Fence {
    /// Whether `path` lies in a writable folder.
    pub fn exposes(&self, path: &Path) -> bool {
        self.writable.iter().any(|writable| path.starts_with(writable))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Confinement {
    fence: Fence,
    means: Means,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Means {
    LandlockAndNamespaces,
    LandlockAlone,
    ReadOnlyMounts,
    MountsAlone { without_links: Vec<PathBuf> },
}

/// A shell command that confines the program and arguments appended to it.
pub struct ShellPrefix {
    pub command: String,
    /// The confinement, which the command expects in [`ShellPrefix::VARIABLE`].
    pub orders: String,
}

impl ShellPrefix {
    pub const VARIABLE: &str = "TH_CONFINEMENT";
}

const OR_FULL_ACCESS: &str = "or, to do without a sandbox, set the access to `full`";

impl Confinement {
    /// The strongest enforcement of `fence` that this machine offers, or the reason there is none.
    pub fn of(fence: Fence) -> Result<Confinement> {
        // Without read-only mounts, Landlock must also cover truncation, which came in version 3.
        let (means, needed) =
            if has_namespaces() { (Means::LandlockAndNamespaces, 2) } else { (Means::LandlockAlone, 3) };
        if files::landlock_version() < needed {
            return Err(Error::new("no-sandbox", "commands cannot be confined: this kernel lacks Landlock")
                .hint(format!("run Linux 6.2 or later with `landlock` in its lsm= list; {OR_FULL_ACCESS}")));
        }
        // Landlock cannot take back, inside a folder, what it granted on that folder.
        let needs_a_mount =
            fence.hidden.iter().chain(&fence.read_only).find(|path| fence.exposes(path) && path.exists());
        if let Some(path) = needs_a_mount {
            require_namespaces(&format!("{} cannot be protected", path.display()))?;
        }
        Ok(Confinement { fence, means })
    }

    /// For a program that we trust but whose file tools an agent steers. It gets mounts alone, as
    /// Landlock would keep it from confining its own commands, and follows no symbolic link in the
    /// folders `without_links`. It keeps the network.
    pub fn of_host(fence: Fence, without_links: Vec<PathBuf>) -> Result<Confinement> {
        require_namespaces("the agent cannot be confined")?;
        Ok(Confinement {
            fence: Fence { network: true, ..fence },
            means: Means::MountsAlone { without_links },
        })
    }

    /// For a program that confines its own commands, but leaves files of its own in `folders`.
    pub fn keeping_out_of(folders: Vec<PathBuf>) -> Confinement {
        Confinement { fence: Fence { read_only: folders, ..Fence::default() }, means: Means::ReadOnlyMounts }
    }

    pub fn shell_prefix(&self) -> Result<ShellPrefix> {
        let program = env::current_exe().cannot("find", "this program")?;
        let orders =
            serde_json::to_string(self).map_err(io::Error::from).cannot("describe", "the sandbox")?;
        let command = shlex::try_join([&program.to_string_lossy(), CONFINE]).expect("a path holds no NUL");
        Ok(ShellPrefix { command, orders })
    }

    /// Confines the calling process, which must have one thread.
    pub(crate) fn enter(&self) -> Result<()> {
        let fence = &self.fence;
        let steps = || match &self.means {
            Means::MountsAlone { without_links } => namespaces::enter_as_host(fence, without_links),
            Means::LandlockAndNamespaces => namespaces::enter(fence).and_then(|()| restrict(fence, true)),
            Means::ReadOnlyMounts => namespaces::make_read_only(&fence.read_only),
            Means::LandlockAlone => restrict(fence, false),
        };
        steps().map_err(|cause| {
            Error::new("no-sandbox", format!("cannot enter the sandbox: {cause}")).hint(OR_FULL_ACCESS)
        })
    }
}

fn restrict(fence: &Fence, in_namespaces: bool) -> io::Result<()> {
    files::restrict(fence, in_namespaces)?;
    syscalls::restrict(syscalls::Sockets {
        network: fence.network || in_namespaces,
        // A socket file can lead to a daemon that runs anything. Landlock governs them since version 9.
        unix: files::landlock_version() >= 9,
    })
}

/// Refuses with the fix unless this user may create namespaces, which the vendors' sandboxes need too.
pub fn require_namespaces(consequence: &str) -> Result<()> {
    if has_namespaces() {
        return Ok(());
    }
    Err(Error::new("no-sandbox", format!("{consequence}: this machine does not allow user namespaces")).hint(
        format!(
            "allow them (on Ubuntu, `sysctl kernel.apparmor_restrict_unprivileged_userns=0`; in a container, \
         its seccomp profile); {OR_FULL_ACCESS}"
        ),
    ))
}

/// Tried in a process of its own, because an attempt that fails halfway cannot be undone.
pub fn has_namespaces() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    *ANSWER.get_or_init(|| helper(PROBE).stdin(Stdio::null()).status().is_ok_and(|status| status.success()))
}

pub(crate) fn probe() -> i32 {
    namespaces::enter(&Fence::default()).map_or(1, |()| 0)
}

/// The other end of [`Confinement::shell_prefix`].
pub(crate) fn enter_and_exec(args: Vec<OsString>) -> i32 {
    let attempt = || -> Result<(), Box<dyn std::error::Error>> {
        let [program, args @ ..] = args.as_slice() else { return Err("no command was given".into()) };
        serde_json::from_str::<Confinement>(&env::var(ShellPrefix::VARIABLE)?)?.enter()?;
        Err(Command::new(program).args(args).env_remove(ShellPrefix::VARIABLE).exec().into())
    };
    if let Err(error) = attempt() {
        eprintln!("th: {error}");
    }
    126
}
