//! A command that is still running: write to it, wait for its records, signal it.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::AsRawFd;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::{PATIENCE, Ran};

pub struct Running {
    line: String,
    child: Child,
    lines: Receiver<String>,
    stdout: String,
    stderr: std::fs::File,
}

impl Running {
    pub(crate) fn start(command: &mut Command, line: &str) -> Running {
        let stderr = tempfile::tempfile().unwrap();
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(stderr.try_clone().unwrap())
            .spawn()
            .unwrap();
        let (sender, lines) = channel();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        thread::spawn(move || {
            stdout
                .split(b'\n')
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(String::from_utf8_lossy_owned(line)))
        });
        Running { line: line.into(), child, lines, stdout: String::new(), stderr }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn send(&mut self, record: Value) {
        self.child.stdin.as_ref().unwrap().write_all(format!("{record}\n").as_bytes()).unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid().cast_signed()), signal).unwrap();
    }

    /// The next record of this type.
    #[track_caller]
    pub fn next(&mut self, kind: &str) -> Value {
        self.next_where(|record| record["type"] == kind)
    }

    #[track_caller]
    pub fn next_where(&mut self, mut is_wanted: impl FnMut(&Value) -> bool) -> Value {
        loop {
            let Some(line) = self.next_line() else {
                panic!("{} ended early:\n{}{}", self.line, self.stdout.clone(), self.stderr())
            };
            let record = serde_json::from_str(&line).unwrap_or_else(|_| panic!("not JSON: {line}"));
            if is_wanted(&record) {
                return record;
            }
        }
    }

    /// `None` at the end of its output.
    #[track_caller]
    pub fn next_line(&mut self) -> Option<String> {
        match self.lines.recv_timeout(PATIENCE) {
            Ok(line) => {
                self.stdout.extend([&line, "\n"]);
                Some(line)
            }
            Err(RecvTimeoutError::Disconnected) => None,
            Err(RecvTimeoutError::Timeout) => {
                panic!("{} hangs:\n{}{}", self.line, self.stdout.clone(), self.stderr())
            }
        }
    }

    /// Closes its input and waits for its end.
    #[track_caller]
    pub fn finish(mut self) -> Ran {
        drop(self.child.stdin.take());
        while self.next_line().is_some() {}
        let status = self.child.wait().unwrap().code();
        Ran { stderr: self.stderr(), line: self.line, status, stdout: self.stdout }
    }

    #[track_caller]
    pub fn end(self, signal: Signal) -> Ran {
        self.signal(signal);
        self.finish()
    }

    pub fn stderr(&self) -> String {
        let path = format!("/proc/self/fd/{}", self.stderr.as_raw_fd());
        String::from_utf8_lossy_owned(std::fs::read(path).unwrap())
    }
}
