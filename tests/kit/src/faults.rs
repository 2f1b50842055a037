//! Kills a command, or fills its disk, at exactly the Nth system call that changes something.
//!
//! A seccomp filter holds each such call of the command and its children until the test has counted it.
//! A moment chosen by the clock would mostly fall before the first write or after the last.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::process::Command;
use std::sync::mpsc::channel;
use std::time::Instant;

use nix::sys::signal::kill;
use nix::unistd::{Pid, gettid};

use crate::{PATIENCE, Ran, Signal, World};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    /// Of the command, and of whichever of its children makes the call.
    Kill(usize),
    /// From this call on, whatever needs room in the world's folder fails.
    Full(usize),
}

const WRITES: &[i64] =
    &[libc::SYS_write, libc::SYS_writev, libc::SYS_pwrite64, libc::SYS_pwritev, libc::SYS_fallocate];
#[cfg(target_arch = "x86_64")]
const OLD: [&[i64]; 2] = [
    &[libc::SYS_mkdir, libc::SYS_symlink, libc::SYS_link],
    &[libc::SYS_rename, libc::SYS_renameat, libc::SYS_unlink, libc::SYS_rmdir],
];
#[cfg(not(target_arch = "x86_64"))]
const OLD: [&[i64]; 2] = [&[], &[libc::SYS_renameat]];
const CREATES: [&[i64]; 2] = [&[libc::SYS_mkdirat, libc::SYS_symlinkat, libc::SYS_linkat], OLD[0]];
const OTHERS: [&[i64]; 2] = [
    &[libc::SYS_renameat2, libc::SYS_unlinkat, libc::SYS_ftruncate, libc::SYS_fsync, libc::SYS_fdatasync],
    OLD[1],
];

/// Tests that need it pass over a machine without it, but never in CI.
pub fn can_inject() -> bool {
    let listener = std::thread::spawn(listen).join().unwrap();
    assert!(listener.is_some() || std::env::var_os("TH_TEST_EVERYTHING").is_none(), "no seccomp listener");
    listener.is_some()
}

impl World {
    /// Runs `exec LINE` until all its processes have ended. Also says how many calls were counted.
    pub fn with_fault(&self, line: &str, fault: Fault) -> (Ran, usize) {
        let [mut stdout, mut stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        let mut command = self.command("/bin/sh");
        command.args(["-c", &format!("exec {line}")]);
        command.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
        let (status, calls) = self.supervise(command, fault, [&stdout, &stderr]);
        let [stdout, stderr] = [&mut stdout, &mut stderr].map(|file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
            String::from_utf8_lossy_owned(bytes)
        });
        (Ran { line: format!("{line} ({fault:?} of {calls})"), status, stdout, stderr }, calls)
    }

    fn supervise(&self, mut command: Command, fault: Fault, outputs: [&File; 2]) -> (Option<i32>, usize) {
        let outputs =
            outputs.map(|file| std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).unwrap());
        let (sender, receiver) = channel();
        // A filter binds the thread that installs it, and what that thread starts.
        let starter = std::thread::spawn(move || {
            sender.send((listen().unwrap(), gettid())).unwrap();
            command.spawn().unwrap()
        });
        let (listener, starters_id) = receiver.recv().unwrap();
        let (mut starter, mut child) = (Some(starter), None);
        let (mut calls, deadline) = (0, Instant::now() + PATIENCE);
        loop {
            assert!(Instant::now() < deadline, "it hangs after {fault:?}: {:?}", self.processes());
            let call = next_call(&listener);
            let is_starters = call.is_some_and(|call| call.pid.cast_signed() == starters_id.as_raw());
            if let Some(starter) =
                starter.take_if(|starter| starter.is_finished() || call.is_some() && !is_starters)
            {
                child = Some(starter.join().unwrap());
            }
            let Some(call) = call else {
                match child.as_mut().and_then(|child| child.try_wait().unwrap()) {
                    Some(status) if self.processes().is_empty() => return (status.code(), calls),
                    _ => continue,
                }
            };
            let (number, caller) = (i64::from(call.data.nr), Pid::from_raw(call.pid.cast_signed()));
            let file = WRITES.contains(&number).then(|| {
                std::fs::read_link(format!("/proc/{caller}/fd/{}", call.data.args[0])).unwrap_or_default()
            });
            let needs_room = match &file {
                Some(file) => file.starts_with(self.path("")),
                None => CREATES.concat().contains(&number) && !names_what_exists(&call),
            };
            let counts = !is_starters && (needs_room || file.is_none_or(|file| outputs.contains(&file)));
            calls += usize::from(counts);
            if counts && fault == Fault::Kill(calls) {
                child.as_mut().unwrap().kill().unwrap();
                let _ = kill(caller, Signal::SIGKILL);
            }
            let is_full = matches!(fault, Fault::Full(from) if calls >= from);
            answer(&listener, call.id, if counts && needs_room && is_full { libc::ENOSPC } else { 0 });
        }
    }
}

/// A full disk still says that a folder exists.
fn names_what_exists(call: &libc::seccomp_notif) -> bool {
    use std::os::unix::fs::FileExt;
    let address = match i64::from(call.data.nr) {
        libc::SYS_mkdirat => call.data.args[1],
        number if OLD[0].first() == Some(&number) => call.data.args[0],
        _ => return false,
    };
    let mut bytes = [0; 1024];
    let _ =
        File::open(format!("/proc/{}/mem", call.pid)).and_then(|memory| memory.read_at(&mut bytes, address));
    let path = String::from_utf8_lossy(bytes.split(|byte| *byte == 0).next().unwrap()).into_owned();
    std::path::Path::new(&format!("/proc/{}/cwd", call.pid)).join(path).exists()
}

fn listen() -> Option<OwnedFd> {
    let step = |code: u32, jt: usize, k: u32| libc::sock_filter { code: code as u16, jt: jt as u8, jf: 0, k };
    let held = [WRITES, &CREATES.concat(), &OTHERS.concat()].concat();
    let mut filter = vec![step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    let jump = |(at, call): (usize, &i64)| step(libc::BPF_JMP | libc::BPF_JEQ, held.len() - at, *call as u32);
    filter.extend(held.iter().enumerate().map(jump));
    filter.extend(
        [libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_USER_NOTIF].map(|end| step(libc::BPF_RET, 0, end)),
    );
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    nix::sys::prctl::set_no_new_privs().ok()?;
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: the program outlives the call, and a result that is not negative is a new descriptor.
    unsafe {
        let listener = libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program);
        (listener >= 0).then(|| OwnedFd::from_raw_fd(listener as i32))
    }
}

/// `None` if there is none for a moment, or its caller has died.
fn next_call(listener: &OwnedFd) -> Option<libc::seccomp_notif> {
    let mut wanted = libc::pollfd { fd: listener.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: both structures are plain numbers, and the kernel wants the second zeroed.
    unsafe {
        libc::poll(&mut wanted, 1, 10);
        let mut call: libc::seccomp_notif = std::mem::zeroed();
        let is_there = wanted.revents & libc::POLLIN != 0;
        (is_there && libc::ioctl(wanted.fd, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) == 0).then_some(call)
    }
}

/// With no error, the call goes ahead.
fn answer(listener: &OwnedFd, id: u64, error: i32) {
    let flags = if error == 0 { libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32 } else { 0 };
    let mut response = libc::seccomp_notif_resp { id, val: 0, error: -error, flags };
    // SAFETY: the structure is the one that this request takes. It fails harmlessly if the caller has died.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) };
}
