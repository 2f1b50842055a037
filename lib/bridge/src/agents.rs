//! The other side of the bridge: whatever takes turn requests and gives events.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Sender, bounded, unbounded};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use th_cli::Out;
use th_error::{Cannot, Result};
use th_proc::Stop;

use crate::desk::Note;
use crate::{Shared, back_off};

const EVENTS: &[&str] =
    &["text", "tool", "turn.started", "turn.done", "turn.failed", "permit.asked", "error"];

pub struct Agents(Kind);

enum Kind {
    /// A child for each team: this command, or with none th-run.
    Child(Vec<String>),
    /// Our own standard streams, shared by these teams' desks.
    Stdio(Arc<Mutex<Vec<Sender<Note>>>>),
}

/// The way to one running counterpart.
pub struct Link {
    requests: Sender<Value>,
    child: Option<Pid>,
    sent: u64,
}

impl Link {
    /// Returns the request's line number, by which an `error` record names it.
    pub fn send(&mut self, request: Value) -> u64 {
        // If the child has gone, the desk is about to hear of it.
        let _ = self.requests.send(request);
        self.sent += 1;
        self.sent
    }

    /// Whether no other team shares it.
    pub fn is_own(&self) -> bool {
        self.child.is_some()
    }

    /// Asks a child to wind down. False if there is none to wait for.
    pub fn close(&self) -> bool {
        self.child.is_some_and(|pid| kill(pid, Signal::SIGTERM).is_ok())
    }
}

impl Agents {
    pub fn child(command: Vec<String>) -> Agents {
        Agents(Kind::Child(command))
    }

    /// The end of standard input asks for `stop`.
    pub fn stdio(stop: &Stop) -> Agents {
        let desks: Arc<Mutex<Vec<Sender<Note>>>> = Arc::default();
        let (listeners, stop) = (desks.clone(), stop.clone());
        thread::spawn(move || {
            forward(io::stdin().lock(), |event| {
                let mut desks = listeners.lock().expect("nothing panics under this lock");
                desks.retain(|desk| desk.send(Note::Event(event.clone())).is_ok());
            });
            stop.request("the input has ended");
        });
        Agents(Kind::Stdio(desks))
    }

    pub(crate) fn uses_stdout(&self) -> bool {
        matches!(self.0, Kind::Stdio(_))
    }

    pub(crate) fn connect(&self, shared: &Arc<Shared>, out: &Out, over: &Stop) {
        match &self.0 {
            Kind::Child(command) => {
                let (command, over) = (command.clone(), over.clone());
                shared.spawn(move |shared| keep_running(shared, &command, &over));
            }
            Kind::Stdio(desks) => {
                desks.lock().expect("nothing panics under this lock").push(shared.desk.clone());
                let ((requests, queued), out) = (unbounded::<Value>(), out.as_json());
                thread::spawn(move || queued.iter().for_each(|request| out.emit_as([request], |_| {})));
                shared.tell(Note::Linked(Link { requests, child: None, sent: 0 }));
            }
        }
    }
}

fn keep_running(shared: &Arc<Shared>, command: &[String], over: &Stop) {
    let mut short_lives = 0;
    for life in 0.. {
        let started = Instant::now();
        let ending = match start(shared, command) {
            Ok(child) => serve(shared, child),
            Err(error) if life == 0 => return shared.tell(Note::Stop(Err(error))),
            Err(error) => error.to_string(),
        };
        shared.tell(Note::Unlinked(ending));
        short_lives = if started.elapsed() < Duration::from_secs(30) { short_lives + 1 } else { 1 };
        if over.wait(back_off(short_lives - 1)) {
            return;
        }
    }
}

fn start(shared: &Shared, command: &[String]) -> Result<Child> {
    let program = command.first().map_or_else(|| th_proc::sister("th-run"), Into::into);
    let mut child = Command::new(&program);
    child
        .args(command.iter().skip(1))
        .env("TH_TEAM", &shared.team.root)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    // Its notices need no token: they go into the outbox, which we deliver.
    for token in th_slack::Config::TOKENS {
        child.env_remove(token);
    }
    if command.is_empty() {
        child.envs(shared.settings_for_child.clone());
    } else {
        child.env_remove("CREDENTIALS_DIRECTORY").env_remove("TH_NOTIFY_WEBHOOK");
    }
    // It must not work on after a kill, beside the successor that is given the same messages. The signal
    // is tied to this thread, which lasts as long as the child does.
    let die_with_us = || Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?);
    // SAFETY: `prctl` is async-signal-safe.
    unsafe { child.process_group(0).pre_exec(die_with_us) }.spawn().cannot("start", program.display())
}

/// Connects a child to the desk until it exits, and says how it ended.
fn serve(shared: &Arc<Shared>, mut child: Child) -> String {
    let (mut stdin, stdout) =
        (child.stdin.take().expect("stdin is piped"), child.stdout.take().expect("stdout is piped"));
    let (requests, queued) = unbounded::<Value>();
    thread::spawn(move || {
        queued.iter().try_for_each(|request| stdin.write_all(format!("{request}\n").as_bytes()))
    });
    shared.tell(Note::Linked(Link {
        requests,
        child: Some(Pid::from_raw(child.id().cast_signed())),
        sent: 0,
    }));
    let (reading, has_read_all) = bounded::<()>(0);
    shared.spawn(move |shared| {
        forward(BufReader::new(stdout), |event| shared.tell(Note::Event(event)));
        drop(reading);
    });
    let ending = child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
    // Its last events count, but something that it left behind may hold the pipe open.
    let _ = has_read_all.recv_timeout(Duration::from_millis(500));
    ending
}

fn forward(source: impl BufRead, mut deliver: impl FnMut(Value)) {
    for (line, event) in th_cli::input::records(source, EVENTS) {
        event.map_or_else(|error| th_cli::warn(error.at(format_args!("event line {line}"))), &mut deliver);
    }
}
