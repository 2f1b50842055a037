//! The tasks whose leases this runner holds, running or waiting for a free job.

use std::path::PathBuf;
use std::thread;
use std::time::Instant;

use crossbeam_channel::Sender;
use jiff::Timestamp;
use th_error::{Error, Result};
use th_journal::{By, Change, Claimant, State, Task, Wanted};
use th_proc::{Stop, table};

use super::Message;
use crate::queue::{LEASE_TERM, exclusive_project};
use crate::{Context, job};

#[derive(Default)]
pub struct Tasks {
    held: Vec<Held>,
    is_listening: bool,
}

struct Held {
    task: Task,
    lease: String,
    renewed: Instant,
    stop: Stop,
    is_running: bool,
    /// Its project, if that takes one task at a time.
    exclusive: Option<PathBuf>,
}

impl Tasks {
    pub fn len(&self) -> usize {
        self.held.len()
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub fn projects(&self) -> Vec<PathBuf> {
        self.held.iter().filter_map(|held| held.exclusive.clone()).collect()
    }

    /// From now on, wakes the dispatcher whenever the journal changes.
    pub fn listen(&mut self, context: &Context, sender: &Sender<Message>) {
        if !std::mem::replace(&mut self.is_listening, true) {
            let (bell, sender) = (context.journal.bell(), sender.clone());
            thread::spawn(move || {
                while {
                    bell.wait();
                    sender.send(Message::JournalChanged).is_ok()
                } {}
            });
        }
    }

    /// Takes over a task that was claimed for us.
    pub fn adopt(&mut self, id: &str, lease: Option<String>, context: &Context) -> Result<()> {
        let lease = lease.ok_or_else(|| {
            Error::new("not-claimed", format!("the task {id} has no lease"))
                .hint("pipe `th-journal claim` into th-run")
        })?;
        let adoption = Change::Adopted { holder: table::own_name(), term: LEASE_TERM };
        let task = context.journal.change(id, By::Holder { lease: &lease }, [adoption])?;
        self.hold(Task { lease: Some(lease), ..task }, context);
        Ok(())
    }

    /// Claims what `task` has left to do: the parts that it split into, or the whole that it was part of.
    /// True if there was any.
    pub fn follow_parts(&mut self, task: &Task, context: &Context) -> Result<bool> {
        let before = self.held.len();
        for id in task.parts.iter().chain(&task.part_of) {
            let claimant = Claimant::Runner { holder: &table::own_name(), term: LEASE_TERM };
            match context.journal.claim(Wanted::Id(id), claimant) {
                Err(error) if error.refused => {}
                claimed => claimed?.into_iter().for_each(|task| self.hold(task, context)),
            }
        }
        Ok(self.held.len() > before)
    }

    pub fn hold(&mut self, mut task: Task, context: &Context) {
        let exclusive = exclusive_project(&context.team, &task.persona, task.project.as_deref());
        let lease = task.lease.take().expect("a task just claimed has its lease");
        self.held.push(Held {
            task,
            lease,
            renewed: Instant::now(),
            stop: Stop::default(),
            is_running: false,
            exclusive,
        });
    }

    pub fn start(&mut self, jobs: usize, context: &Context, sender: &Sender<Message>) {
        let mut free = jobs.saturating_sub(self.held.iter().filter(|held| held.is_running).count());
        for held in self.held.iter_mut().filter(|held| !held.is_running) {
            // One that was told to stop starts only to hand its task back.
            if free == 0 && held.stop.check_wind_down().is_ok() {
                continue;
            }
            (free, held.is_running) = (free.saturating_sub(1), true);
            let (context, sender) = (context.clone(), sender.clone());
            let (task, lease, stop) = (held.task.clone(), held.lease.clone(), held.stop.clone());
            thread::spawn(move || {
                let result = job::work(&context, task, &lease, &stop).into();
                sender.send(Message::TaskEnded { lease, result }).ok()
            });
        }
    }

    /// Forgets a task whose worker has ended, and returns its persona.
    pub fn ended(&mut self, lease: &str) -> String {
        self.held.extract_if(.., |held| held.lease == lease).map(|held| held.task.persona).collect()
    }

    pub fn cancel(&self, id: &str, context: &Context) -> Result<()> {
        if self.held.iter().any(|held| held.task.id == id) {
            context.journal.change(id, By::Operator, [Change::Cancelled { reason: None }])?;
        }
        Ok(())
    }

    pub fn wind_down(&self, at_once: bool) {
        self.held.iter().for_each(|held| held.stop.wind_down("th-run was told to stop", at_once));
    }

    /// Renews the leases that are due, and stops the work of any that is no longer ours.
    pub fn keep_leases(&mut self, context: &Context) -> Result<()> {
        self.held.iter_mut().map(|held| held.keep_lease(context)).fold(Ok(()), Result::and)
    }
}

impl Held {
    fn keep_lease(&mut self, context: &Context) -> Result<()> {
        // If the journal cannot be reached, the lease still runs out, and another worker may take it.
        if self.renewed.elapsed() >= LEASE_TERM - LEASE_TERM / 6 {
            self.stop.request("the lease could not be renewed");
        }
        let task = context.journal.get(&self.task.id)?;
        if task.check_lease(&self.lease, Timestamp::now()).is_err() {
            self.stop.request(if task.state == State::Cancelled {
                "the task was cancelled"
            } else {
                "the lease was lost"
            });
        } else if self.renewed.elapsed() >= LEASE_TERM / 4 {
            match context.journal.change(&task.id, By::Holder { lease: &self.lease }, [Change::Renewed]) {
                Err(error) if !error.refused => return Err(error),
                _ => self.renewed = Instant::now(),
            }
        }
        Ok(())
    }
}
