//! The process that stands between th and one child, and outlives th to clean up.
//!
//! The protocol runs over a socket on descriptor 3. The caller writes one line of [`Orders`], and the
//! keeper answers one line: whether the child started. After that, the end of the caller's side,
//! whether by choice or by death, means "end the tree". The keeper exits with the child's status
//! only once no descendant is left.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal, killpg};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, getpid, setsid};
use serde::{Deserialize, Serialize};
use th_error::{Cannot, Error, Result};

use crate::confine::Confinement;
use crate::table;

pub const CONTROL_FD: RawFd = 3;
/// Time between SIGTERM and SIGKILL, in which an agent CLI saves its conversation.
const GRACE: Duration = Duration::from_secs(1);
/// A process stuck in the kernel ignores even SIGKILL, and must not hang the caller.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub argv: Vec<String>,
    pub confinement: Option<Confinement>,
    pub scratch: Option<PathBuf>,
}

/// The child's pid, or why it did not start.
pub type Report = Result<i32>;

pub fn keep() -> i32 {
    const NOT_STARTED: i32 = 127;
    // SAFETY: `Child::spawn` put the socket at this descriptor, and nothing else here owns it.
    let control = unsafe { UnixStream::from_raw_fd(CONTROL_FD) };
    let Some(Orders { argv, confinement, scratch }) = receive(&control) else { return NOT_STARTED };
    let status = match Keeper::start(&argv, confinement, &control) {
        Ok(mut keeper) => {
            send(&control, &Report::Ok(keeper.child.as_raw()));
            keeper.supervise(&control)
        }
        Err(error) => {
            send(&control, &Report::Err(error));
            NOT_STARTED
        }
    };
    if let Some(scratch) = scratch {
        let _ = crate::remove_any(&scratch);
    }
    // The socket closes as the process ends, which is how the caller learns that all is over.
    std::mem::forget(control);
    status
}

/// A peer that has gone shows up at the next read, so a failed write needs no handling.
pub fn send(mut socket: &UnixStream, message: &impl Serialize) {
    let line = serde_json::to_string(message).unwrap_or_default() + "\n";
    let _ = socket.write_all(line.as_bytes());
}

pub fn receive<T: serde::de::DeserializeOwned>(socket: &UnixStream) -> Option<T> {
    serde_json::from_str(&BufReader::new(socket).lines().next()?.ok()?).ok()
}

struct Keeper {
    child: Pid,
    status: Option<i32>,
    signals: SignalFd,
}

impl Keeper {
    fn start(argv: &[String], confinement: Option<Confinement>, control: &UnixStream) -> Result<Keeper> {
        let watched = SigSet::from_iter([Signal::SIGCHLD, Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP]);
        let prepare = || {
            // Its own session and name keep it clear of signals aimed at the caller.
            setsid()?;
            prctl::set_name(c"th-keeper")?;
            prctl::set_child_subreaper(true)?;
            fcntl(control, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
            watched.thread_block()?;
            SignalFd::with_flags(&watched, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)
        };
        let signals = prepare().cannot("start", "a keeper")?;
        let complaints = control.try_clone().cannot("start", "a keeper")?;
        let before_exec = move || {
            // Short of memory, the kernel then kills what ran away, and not th.
            let _ = std::fs::write("/proc/self/oom_score_adj", "800");
            if let Some(Err(error)) = confinement.as_ref().map(Confinement::enter) {
                // `spawn` would pass on only an error number. The caller heeds the first report.
                send(&complaints, &Report::Err(error));
                return Err(io::ErrorKind::PermissionDenied.into());
            }
            prctl::set_pdeathsig(Signal::SIGKILL)?;
            Ok(watched.thread_unblock()?)
        };
        let (program, args) = argv.split_first().ok_or_else(|| Error::new("io", "the command is empty"))?;
        let mut command = Command::new(program);
        // SAFETY: the keeper has one thread, so its fork may allocate and take locks.
        let child = unsafe { command.args(args).process_group(0).pre_exec(before_exec) }.spawn();
        let child = Pid::from_raw(child.cannot("start", program)?.id().cast_signed());
        Ok(Keeper { child, status: None, signals })
    }

    fn supervise(&mut self, control: &UnixStream) -> i32 {
        while self.reap() && self.status.is_none() && !self.told_to_end(Some(control), None) {}
        if self.status.is_none() {
            let _ = killpg(self.child, Signal::SIGTERM);
            let deadline = Instant::now() + GRACE;
            while self.reap() && self.status.is_none() && Instant::now() < deadline {
                self.told_to_end(None, Some(deadline.saturating_duration_since(Instant::now())));
            }
        }
        // Orphans become this process's children, so having no child means having no descendant.
        let deadline = Instant::now() + PATIENCE;
        while self.reap() && Instant::now() < deadline {
            table::kill_descendants(getpid(), |_| true);
            self.told_to_end(None, Some(Duration::from_millis(20)));
        }
        self.status.unwrap_or(128 + Signal::SIGKILL as i32)
    }

    /// Waits for any signal or for the caller's end. True if either asks for the tree to end.
    fn told_to_end(&self, control: Option<&UnixStream>, limit: Option<Duration>) -> bool {
        let sources = [Some(self.signals.as_fd()), control.map(AsFd::as_fd)];
        let mut sources: Vec<PollFd> =
            sources.into_iter().flatten().map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        let _ =
            poll(&mut sources, limit.and_then(|limit| limit.try_into().ok()).unwrap_or(PollTimeout::NONE));
        let mut end = sources.get(1).is_some_and(|control| control.any() == Some(true));
        while let Ok(Some(signal)) = self.signals.read_signal() {
            end |= signal.ssi_signo != Signal::SIGCHLD as u32;
        }
        end
    }

    /// Collects whatever has died. True while a child is left.
    fn reap(&mut self) -> bool {
        loop {
            match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::StillAlive) => return true,
                Ok(WaitStatus::Exited(pid, code)) if pid == self.child => self.status = Some(code),
                Ok(WaitStatus::Signaled(pid, signal, _)) if pid == self.child => {
                    self.status = Some(128 + signal as i32);
                }
                Err(nix::errno::Errno::ECHILD) => return false,
                _ => {}
            }
        }
    }
}
