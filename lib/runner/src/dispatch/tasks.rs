//! The tasks whose leases this runner holds, running or waiting for a free job.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use crossbeam_channel::Sender;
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
    /// When the last renewal that succeeded was asked for.
    renewed: Arc<Mutex<Instant>>,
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
        let held = Held {
            task,
            lease,
            renewed: Arc::new(Instant::now().into()),
            stop: Stop::default(),
            is_running: false,
            exclusive,
        };
        held.light_fuse();
        self.held.push(held);
    }

    pub fn start(&mut self, jobs: usize, context: &Context, sender: &Sender<Message>) {
        let mut free = jobs.saturating_sub(self.held.iter().filter(|held| held.is_running).count());
        for held in self.held.iter_mut().filter(|held| !held.is_running) {
            // One that was told to stop starts only to hand its task back.
            if free == 0 && held.stop.check_wind_down().is_ok() {
                continue;
            }
            (free, held.is_running) = (free.saturating_sub(1), true);
            let (context, sender) = (context.patient(), sender.clone());
            let (task, lease, stop) = (held.task.clone(), held.lease.clone(), held.stop.clone());
            thread::spawn(move || {
                let result = job::work(&context, task, &lease, &stop).into();
                sender.send(Message::TaskEnded { lease, result }).ok()
            });
        }
    }

    /// Forgets a task whose worker has ended, and returns its persona.
    pub fn ended(&mut self, lease: &str) -> String {
        let ended = self.held.extract_if(.., |held| held.lease == lease);
        ended
            .inspect(|held| held.stop.request("its worker has ended"))
            .map(|held| held.task.persona)
            .collect()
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
        self.held.iter().try_for_each(|held| held.keep_lease(context))
    }
}

impl Held {
    /// Stops the work before a lease that cannot be renewed passes to another worker. It is a thread of its
    /// own, since the dispatcher may be stuck in a call to the journal just then.
    fn light_fuse(&self) {
        let (stop, renewed) = (self.stop.clone(), self.renewed.clone());
        thread::spawn(move || {
            while let Some(left) = (LEASE_TERM - LEASE_TERM / 4).checked_sub(age(&renewed)) {
                if stop.wait(left) {
                    return;
                }
            }
            stop.request("the lease could not be renewed");
        });
    }

    fn keep_lease(&self, context: &Context) -> Result<()> {
        let (asked, (task, holds)) = (Instant::now(), context.journal.standing(&self.task.id, &self.lease)?);
        if !holds {
            self.stop.request(if task.state == State::Cancelled {
                "the task was cancelled"
            } else {
                "the lease was lost"
            });
        } else if age(&self.renewed) >= LEASE_TERM / 6 {
            match context.journal.change(&task.id, By::Holder { lease: &self.lease }, [Change::Renewed]) {
                Err(error) if !error.refused => return Err(error),
                _ => *self.renewed.lock().expect("nothing panics under this lock") = asked,
            }
        }
        Ok(())
    }
}

fn age(renewed: &Mutex<Instant>) -> std::time::Duration {
    renewed.lock().expect("nothing panics under this lock").elapsed()
}
