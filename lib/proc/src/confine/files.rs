//! The Landlock part of a box: files, socket files and signals.

use std::path::{Path, PathBuf};
use std::{fs, io, ptr};

use landlock::{
    ABI, Access, AccessFs, BitFlags, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
    path_beneath_rules,
};

use super::Fence;

/// The newest version whose rights we have chosen. An older kernel enforces those that it knows.
const RIGHTS: ABI = ABI::V9;
const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
/// Writable only where the box has fresh ones of its own.
const PRIVATE_DEVICES: &[&str] = &["/dev/shm", "/dev/pts", "/dev/ptmx"];
/// Name lookups go through these daemons on many systems.
const RESOLVERS: &[&str] = &["/run/nscd", "/run/systemd/resolve"];

/// Zero if the kernel has no Landlock.
pub fn landlock_version() -> i64 {
    const ASK_FOR_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, ptr::null::<()>(), 0usize, ASK_FOR_VERSION) }
        .max(0)
}

pub fn restrict(fence: &Fence, has_private_devices: bool) -> io::Result<()> {
    let everything = AccessFs::from_all(RIGHTS);
    let devices = DEVICES.iter().chain(if has_private_devices { PRIVATE_DEVICES } else { &[] });
    let resolvers = if fence.network { RESOLVERS } else { &[] };
    let hidden: Vec<&Path> = fence.hidden.iter().map(PathBuf::as_path).filter(|path| path.exists()).collect();
    let enforce = || {
        Ruleset::default()
            .handle_access(everything)?
            .scope(Scope::from_all(RIGHTS))?
            .create()?
            .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
            .add_rules(path_beneath_rules(all_but(Path::new("/"), &hidden), AccessFs::from_read(RIGHTS)))?
            .add_rules(path_beneath_rules(&fence.writable, everything))?
            .add_rules(path_beneath_rules(devices, everything))?
            .add_rules(path_beneath_rules(resolvers, BitFlags::from(AccessFs::ResolveUnix)))?
            .restrict_self()
    };
    match enforce().map_err(io::Error::other)?.ruleset {
        RulesetStatus::NotEnforced => Err(io::Error::other("Landlock is not enforced")),
        RulesetStatus::PartiallyEnforced | RulesetStatus::FullyEnforced => Ok(()),
    }
}

/// The fewest paths that cover all of `path` except `hidden`, since Landlock can only allow.
fn all_but(path: &Path, hidden: &[&Path]) -> Vec<PathBuf> {
    let inside: Vec<&Path> = hidden.iter().copied().filter(|secret| secret.starts_with(path)).collect();
    if inside.is_empty() {
        return vec![path.into()];
    }
    if inside.contains(&path) {
        return Vec::new();
    }
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    // A rule on a link would be a rule on its target, which may be the secret.
    let real = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
    real.flat_map(|entry| all_but(&entry.path(), &inside)).collect()
}
