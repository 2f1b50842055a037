//! Holds a child to its deadlines while reading from it, and logs what it says.

use std::fmt;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, select};

use crate::logs::Log;
use crate::{Child, Output, Stop};

#[derive(Clone, Copy, Debug)]
pub struct Deadlines {
    pub first_output: Duration,
    pub silence: Duration,
    pub total: Duration,
}

impl Deadlines {
    /// For a command that may rightly say nothing until it ends.
    pub fn only_total(total: Duration) -> Deadlines {
        Deadlines { first_output: total, silence: total, total }
    }
}

/// Why a child was cut short.
#[derive(Clone, Debug, PartialEq)]
pub enum Halt {
    NoFirstOutput(Duration),
    Silent(Duration),
    OutOfTime(Duration),
    Stopped(String),
}

impl fmt::Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (what, limit) = match self {
            Halt::NoFirstOutput(limit) => ("gave no first output within", limit),
            Halt::Silent(limit) => ("fell silent for", limit),
            Halt::OutOfTime(limit) => ("ran past its time limit of", limit),
            Halt::Stopped(why) => return write!(f, "was stopped: {why}"),
        };
        write!(f, "{what} {:#}", jiff::SignedDuration::try_from(*limit).unwrap_or_default())
    }
}

/// The clock of one turn or one command. It starts when made.
pub struct Watch {
    deadlines: Deadlines,
    started: Instant,
    heard: Option<Instant>,
    stop: Stop,
    log: Log,
}

impl Watch {
    pub fn new(deadlines: Deadlines, stop: &Stop, log: Log) -> Watch {
        Watch { deadlines, started: Instant::now(), heard: None, stop: stop.clone(), log }
    }

    /// The child's next output, unless a deadline or a request to stop comes first.
    pub fn next(&mut self, child: &Child) -> Result<Output, Halt> {
        if let Some(status) = child.exited.get() {
            return Ok(Output::Exited(status));
        }
        let Deadlines { first_output, silence, total } = self.deadlines;
        let quiet = match self.heard {
            None => (self.started + first_output, Halt::NoFirstOutput(first_output)),
            Some(heard) => (heard + silence, Halt::Silent(silence)),
        };
        let whole = (self.started + total, Halt::OutOfTime(total));
        let (deadline, halt) = if quiet.0 < whole.0 { quiet } else { whole.clone() };
        // Checked apart from the wait, which a child that never stops printing would always win.
        if Instant::now() >= whole.0 {
            return Err(whole.1);
        }
        let output = self.receive(&child.output, deadline)?.ok_or(halt)?;
        match &output {
            Output::Stdout(bytes) | Output::Stderr(bytes) => self.log.append(bytes),
            Output::Exited(status) => child.exited.set(Some(*status)),
        }
        self.heard = Some(Instant::now());
        Ok(output)
    }

    /// Waits up to `limit` for a person's answer. That time counts against no deadline.
    pub fn wait_for<T>(&mut self, answers: &Receiver<T>, limit: Duration) -> Result<Option<T>, Halt> {
        let asked = Instant::now();
        let answer = self.receive(answers, asked + limit);
        self.started += asked.elapsed();
        self.heard = Some(Instant::now());
        answer
    }

    fn receive<T>(&self, source: &Receiver<T>, deadline: Instant) -> Result<Option<T>, Halt> {
        let stopped = || Halt::Stopped(self.stop.reason().unwrap_or_default().into());
        if self.stop.reason().is_some() {
            return Err(stopped());
        }
        select! {
            recv(self.stop.wake) -> _ => Err(stopped()),
            recv(source) -> item => Ok(item.ok()),
            default(deadline.saturating_duration_since(Instant::now())) => Ok(None),
        }
    }
}
