//! The caller's side of a child: its input, its output, and its end.

use std::cell::Cell;
use std::fs::File;
use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{self, Stdio};
use std::thread;

use command_fds::{CommandFdExt, FdMapping};
use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::Pid;
use th_error::{Cannot, Error, Result};

use crate::keeper::{self, CONTROL_FD, Orders, Report};
use crate::{KEEP, Spec, helper, table};

#[derive(Debug)]
pub enum Output {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    /// The child and all its descendants are gone. Nothing follows.
    Exited(i32),
}

/// Dropping it ends the child's whole tree, and waits for that.
pub struct Child {
    pid: Pid,
    keeper: Pid,
    control: UnixStream,
    stdin: Option<Sender<Vec<u8>>>,
    pub(crate) output: Receiver<Output>,
    side_channel: Sender<Output>,
    pub(crate) exited: Cell<Option<i32>>,
}

impl Child {
    pub fn spawn(spec: Spec) -> Result<Child> {
        const CHUNKS_IN_FLIGHT: usize = 16;
        let Spec { argv, dir, env, confinement, owner, scratch } = spec;
        let mark = format!("{owner}/{:016x}", fastrand::u64(..));
        let (control, far_end) = UnixStream::pair().cannot("create", "a socket")?;
        let mut keeper = helper(KEEP)
            .current_dir(&dir)
            .envs(env)
            .env(table::MARK, &mark)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .fd_mappings(vec![FdMapping { parent_fd: far_end.into(), child_fd: CONTROL_FD }])
            .expect("one mapping cannot collide")
            .spawn()
            .cannot("start a process in", dir.display())?;
        keeper::send(&control, &Orders { argv, confinement, scratch });
        let report: Option<Report> = keeper::receive(&control);
        let pid = report
            .unwrap_or_else(|| Err(Error::new("io", "the keeper process ended before its child began")));
        let pid = pid.inspect_err(|_| drop(keeper.wait()))?;

        let (stdin, queued) = unbounded::<Vec<u8>>();
        let mut pipe = keeper.stdin.take().expect("stdin is piped");
        // On its own thread, so that a child that never reads cannot hold up the deadlines.
        thread::spawn(move || queued.iter().try_for_each(|bytes| pipe.write_all(&bytes)));

        let (sender, output) = bounded(CHUNKS_IN_FLIGHT);
        let child = Child {
            pid: Pid::from_raw(pid),
            keeper: Pid::from_raw(keeper.id().cast_signed()),
            control: control.try_clone().cannot("copy", "a socket")?,
            stdin: Some(stdin),
            output,
            side_channel: sender.clone(),
            exited: Cell::new(None),
        };
        thread::spawn(move || pump(keeper, &control, &mark, &sender));
        Ok(child)
    }

    pub fn send(&self, bytes: Vec<u8>) {
        if let Some(stdin) = &self.stdin {
            // A child that has stopped reading shows by its exit or its silence.
            let _ = stdin.send(bytes);
        }
    }

    pub fn close_stdin(&mut self) {
        self.stdin = None;
    }

    /// For a child that speaks through something other than its pipes. Each call adds to its
    /// standard output, and returns false once nobody listens.
    pub fn side_channel(&self) -> impl Fn(Vec<u8>) -> bool + Clone + Send + 'static {
        let sender = self.side_channel.clone();
        move |bytes| sender.send(Output::Stdout(bytes)).is_ok()
    }

    pub fn is_running(&self) -> bool {
        self.exited.get().is_none() && nix::sys::signal::kill(self.pid, None).is_ok()
    }

    /// Ends what the child's commands left running, and spares the child and its own helpers. Agent
    /// CLIs start each command in a new session, and their helpers in their own.
    pub fn end_strays(&self) {
        let keeper = self.keeper.as_raw();
        let is_stray = |process: &procfs::process::Stat| {
            process.pid != self.pid.as_raw() && (process.session != keeper || process.ppid == keeper)
        };
        table::kill_until_gone(|| table::kill_descendants(self.keeper, is_stray));
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.control.shutdown(Shutdown::Write);
        if self.exited.get().is_none() {
            self.output.iter().find(|output| matches!(output, Output::Exited(_)));
        }
    }
}

/// Forwards output until the keeper exits. It never waits for the end of a pipe, which anyone who
/// was handed that pipe could put off for ever.
fn pump(mut keeper: process::Child, control: &UnixStream, mark: &str, sender: &Sender<Output>) {
    const CHUNK: usize = 64 << 10;
    /// More than both pipes can hold, so nothing written before the exit is missed.
    const READS_AFTER_EXIT: usize = 64;
    type Pipe = (File, fn(Vec<u8>) -> Output);
    let mut pipes: Vec<Pipe> = vec![
        (OwnedFd::from(keeper.stdout.take().expect("stdout is piped")).into(), Output::Stdout),
        (OwnedFd::from(keeper.stderr.take().expect("stderr is piped")).into(), Output::Stderr),
    ];
    let mut buffer = vec![0; CHUNK];
    let mut reads_left = READS_AFTER_EXIT;
    loop {
        let fds = pipes.iter().map(|(pipe, _)| pipe.as_fd()).chain([control.as_fd()]);
        let mut sources: Vec<PollFd> = fds.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        let _ = poll(&mut sources, PollTimeout::NONE);
        let mut ready: Vec<bool> = sources.iter().map(|source| source.any() == Some(true)).collect();
        if ready.pop() == Some(true) {
            reads_left -= 1;
            if !ready.contains(&true) || reads_left == 0 {
                break;
            }
        }
        let mut ready = ready.into_iter();
        pipes.retain_mut(|(pipe, wrap)| match ready.next() == Some(true) {
            true => {
                pipe.read(&mut buffer).is_ok_and(|n| n > 0 && sender.send(wrap(buffer[..n].to_vec())).is_ok())
            }
            false => true,
        });
    }
    let status = keeper.wait().ok();
    let code = status.and_then(|status| status.code()).unwrap_or_else(|| {
        // The keeper itself was killed, so its tree is found by the mark instead.
        table::kill_marked(mark);
        128 + status.and_then(|status| status.signal()).unwrap_or(0)
    });
    let _ = sender.send(Output::Exited(code));
}
