//! What this machine can confine with, and pretending that it cannot.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use crate::World;

#[derive(Clone, Copy)]
pub enum Lacking {
    Landlock,
    Namespaces,
}

impl Lacking {
    pub(crate) fn apply(self, command: &mut Command) {
        let (call, errno) = match self {
            Lacking::Landlock => (libc::SYS_landlock_create_ruleset, libc::ENOSYS),
            Lacking::Namespaces => (libc::SYS_unshare, libc::EPERM),
        };
        let (arch, refusal) =
            (std::env::consts::ARCH.try_into().unwrap(), SeccompAction::Errno(errno as u32));
        let filter =
            SeccompFilter::new([(call, vec![])].into(), SeccompAction::Allow, refusal, arch).unwrap();
        let program = BpfProgram::try_from(filter).unwrap();
        // SAFETY: installing a compiled filter makes two system calls and allocates nothing.
        unsafe {
            command.pre_exec(move || {
                seccompiler::apply_filter(&program).map_err(|_| std::io::ErrorKind::Other.into())
            })
        };
    }
}

/// Whether th has a sandbox here.
pub fn can_confine() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    *ANSWER.get_or_init(|| probe("th-gate check -C bin --check true"))
}

/// Whether that sandbox has mounts and a loopback of its own.
pub fn has_namespaces() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    *ANSWER.get_or_init(|| probe("th-gate check -C shop --check true"))
}

/// Tests that need a sandbox pass over a machine without one, but never in CI.
fn probe(line: &str) -> bool {
    let ran = World::bare().sh(line);
    let is_missing = ran.status == Some(2) && ran.stderr.contains("without a sandbox");
    if is_missing && std::env::var_os("TH_TEST_EVERYTHING").is_none() {
        eprintln!("leaving out what needs a sandbox: {}", ran.stderr);
        return false;
    }
    ran.ok();
    true
}
