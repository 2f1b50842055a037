//! What the hosts that share a journal agree through it: who is there, who lands, and who tells the operator.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use th_error::Result;
use th_proc::{Stop, table};
use th_team::Team;

use crate::store::Tx;
use crate::{Journal, find};

/// A running `th-run drive`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Worker {
    /// Its process, as leases name it.
    pub name: String,
    pub host: String,
    pub jobs: usize,
    /// Those whose CLI it has.
    pub personas: Vec<String>,
    pub seen: Timestamp,
    /// The rest is worked out for `status`.
    pub tasks: Vec<String>,
    pub lost: bool,
}

/// The right to land on one branch. It ends when dropped, or with its task's lease.
pub struct Landing<'a> {
    journal: &'a Journal,
    target: String,
    lease: &'a str,
}

impl Journal {
    pub fn sign_on(&self, worker: &Worker) -> Result<()> {
        self.write_rows(|tx, now| {
            // One that is started again has a new name, and its old one would be shown for ever.
            let mut gone = workers(tx)?
                .into_iter()
                .filter(|other| other.seen < now - Duration::from_hours(24) && self.is_shared());
            gone.try_for_each(|other| tx.drop_fact("worker", &other.name))?;
            tx.set_fact("worker", &worker.name, &Worker { seen: now, ..worker.clone() })
        })
    }

    pub fn sign_off(&self, name: &str) -> Result<()> {
        self.write_rows(|tx, _| tx.drop_fact("worker", name))
    }

    /// Waits until no other task is landing on `target`. Without turns, each could outdate the others' gates for ever.
    pub fn turn_to_land<'a>(
        &'a self,
        target: String,
        id: &str,
        lease: &'a str,
        stop: &Stop,
    ) -> Result<Landing<'a>> {
        let is_free = |tx: &Tx| match tx.fact::<(String, String)>("landing", &target)? {
            Some((other, its_lease)) if other != id => {
                Ok(find(tx, &other)?.check_lease(&its_lease, tx.now()).is_err())
            }
            _ => Ok(true),
        };
        let take =
            |tx: &Tx, _| is_free(tx)?.then(|| tx.set_fact("landing", &target, &(id, lease))).transpose();
        for waits in 0.. {
            if self.store.read(is_free)? && self.write_rows(take)?.is_some() {
                break;
            }
            stop.wait(Duration::from_millis(fastrand::u64(10..20 + waits.min(50) * 10)));
            stop.check()?;
        }
        Ok(Landing { journal: self, target, lease })
    }

    /// Whether it falls to this copy of the team to deliver the notice with this key. The first to ask gets
    /// it, and may ask again.
    pub fn is_ours_to_tell(&self, team: &Team, key: &str) -> Result<bool> {
        if !self.is_shared() {
            return Ok(true);
        }
        let us = format!("{}:{}", table::host(), team.root.display());
        self.write_rows(|tx, _| match tx.fact::<String>("told", key)? {
            Some(first) => Ok(first == us),
            None => tx.set_fact("told", key, &us).map(|()| true),
        })
    }
}

impl Drop for Landing<'_> {
    /// If this fails, the lease is about to end.
    fn drop(&mut self) {
        let _ =
            self.journal.write_rows(|tx, _| match tx.fact::<(String, String)>("landing", &self.target)? {
                Some((_, lease)) if lease == self.lease => tx.drop_fact("landing", &self.target),
                _ => Ok(()),
            });
    }
}

pub fn workers(tx: &Tx) -> Result<Vec<Worker>> {
    tx.facts("worker")
}

/// Only workers of a shared journal keep saying that they are there.
pub fn with_their_tasks(tx: &Tx, have_heartbeats: bool) -> Result<Vec<Worker>> {
    let (mut workers, holders) = (workers(tx)?, tx.holders()?);
    for worker in &mut workers {
        worker.tasks =
            holders.iter().filter(|(holder, _)| *holder == worker.name).map(|(_, id)| id.clone()).collect();
        worker.lost = have_heartbeats && worker.seen < tx.now() - Duration::from_secs(60);
    }
    // A host that has come back has nothing more to explain.
    let back: Vec<String> =
        workers.iter().filter(|worker| !worker.lost).map(|worker| worker.host.clone()).collect();
    workers.retain(|worker| !(worker.lost && back.contains(&worker.host)));
    Ok(workers)
}
