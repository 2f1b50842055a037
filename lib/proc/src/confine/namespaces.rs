//! The namespace part of a box: read-only mounts, which also stop `chmod` and `touch` where Landlock
//! does not, and a network of nothing but its own loopback.

use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::{env, fs, io, mem};

use libc::{MOUNT_ATTR_NOSYMFOLLOW as NO_LINKS, MOUNT_ATTR_RDONLY as READ_ONLY};
use nix::NixPath;
use nix::errno::Errno;
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
use nix::unistd::{getegid, geteuid};

use super::Fence;

pub fn enter(fence: &Fence) -> io::Result<()> {
    arrange(fence, || {
        // A host above may have switched links off in these; commands need them.
        fence.writable.iter().try_for_each(|path| bind(path, 0, READ_ONLY | NO_LINKS))?;
        // Landlock hides the other secrets, and goes on hiding one that an editor replaces.
        fence.hidden.iter().filter(|path| fence.exposes(path)).try_for_each(|path| cover(path))?;
        if !fence.writable.iter().any(|path| path.starts_with("/dev/shm")) {
            mount_fresh("tmpfs", Path::new("/dev/shm"), MsFlags::empty(), "mode=1777")?;
        }
        mount_fresh("devpts", Path::new("/dev/pts"), MsFlags::empty(), "newinstance,ptmxmode=666")
    })
}

pub fn enter_as_host(fence: &Fence, without_links: &[PathBuf]) -> io::Result<()> {
    arrange(fence, || {
        // Its commands map their user ids through /proc.
        set_attributes(Path::new("/proc"), 0, READ_ONLY, 0)?;
        without_links.iter().try_for_each(|path| bind(path, NO_LINKS, 0))?;
        fence.writable.iter().try_for_each(|path| bind(path, 0, READ_ONLY))?;
        fence.hidden.iter().try_for_each(|path| cover(path))
    })
}

pub fn make_read_only(folders: &[PathBuf]) -> io::Result<()> {
    unshare_as_same_user(true)?;
    folders.iter().try_for_each(|path| bind(path, READ_ONLY, 0))
}

fn unshare_as_same_user(keep_network: bool) -> io::Result<()> {
    let (user, group) = (geteuid(), getegid());
    let mut kinds = CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS;
    kinds.set(CloneFlags::CLONE_NEWNET, !keep_network);
    unshare(kinds)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    if keep_network { Ok(()) } else { raise_loopback() }
}

/// Enters new namespaces in which everything is read-only but for what `exceptions` mounts.
fn arrange(fence: &Fence, exceptions: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let here = env::current_dir().ok();
    unshare_as_same_user(fence.network)?;
    set_attributes(Path::new("/"), READ_ONLY, 0, libc::AT_RECURSIVE)?;
    exceptions()?;
    fence
        .read_only
        .iter()
        .filter(|path| fence.exposes(path))
        .try_for_each(|path| bind(path, READ_ONLY, 0))?;
    // The old working folder is on the mount that has just been covered.
    here.map_or(Ok(()), env::set_current_dir)
}

/// Makes `path`, if it exists, a mount of its own with other attributes.
fn bind(path: &Path, set: u64, clear: u64) -> io::Result<()> {
    match mount(Some(path), path, None::<&str>, MsFlags::MS_BIND | MsFlags::MS_REC, None::<&str>) {
        Err(Errno::ENOENT) => Ok(()),
        bound => bound.map_err(io::Error::from).and_then(|()| set_attributes(path, set, clear, 0)),
    }
    .map_err(|error| io::Error::other(format!("{}: {error}", path.display())))
}

/// Puts something empty over `path`, if it exists.
fn cover(path: &Path) -> io::Result<()> {
    if path.is_file() {
        mount(Some("/dev/null"), path, None::<&str>, MsFlags::MS_BIND, None::<&str>)?;
    }
    mount_fresh("tmpfs", path, MsFlags::MS_RDONLY, "mode=500")
}

fn mount_fresh(kind: &str, dir: &Path, flags: MsFlags, options: &str) -> io::Result<()> {
    if dir.is_dir() {
        mount(Some(kind), dir, Some(kind), flags | MsFlags::MS_NOSUID, Some(options))?;
    }
    Ok(())
}

fn set_attributes(path: &Path, set: u64, clear: u64, flags: i32) -> io::Result<()> {
    let change = libc::mount_attr { attr_set: set, attr_clr: clear, propagation: 0, userns_fd: 0 };
    // SAFETY: both pointers are valid for the call, and the size is that of `change`.
    let status = path.with_nix_path(|path| unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            flags,
            &change,
            size_of_val(&change),
        )
    })?;
    Ok(Errno::result(status).map(drop)?)
}

fn raise_loopback() -> io::Result<()> {
    let handle = socket(AddressFamily::Inet, SockType::Datagram, SockFlag::SOCK_CLOEXEC, None)?;
    // SAFETY: `ifreq` is plain data, valid when zeroed, and outlives the call that reads it.
    let status = unsafe {
        let mut request: libc::ifreq = mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(handle.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    Ok(Errno::result(status).map(drop)?)
}
