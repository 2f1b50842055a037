//! Housekeeping for someone who pulls tasks, and a summary whose size does not grow with the journal.

use std::collections::BTreeMap;

use serde::Serialize;
use th_error::Result;

use crate::{Change, Journal, Lane, claim, deferred, record, status};

/// Of each queue, so that a sweep takes no longer for a long one.
pub const MOST_COUNTED: u32 = 1000;

#[derive(Serialize)]
#[serde(tag = "type", rename = "sweep")]
pub struct Sweep {
    pub counts: BTreeMap<String, u64>,
    /// Of the pending tasks, those that can be claimed in this lane, and those that can in others.
    pub ready: u64,
    pub other_lanes: u64,
    pub deferred: u64,
    /// What this sweep did: leases freed, and runs of schedules queued.
    pub freed: usize,
    pub scheduled: usize,
    /// The id and title of what `claim` would take.
    pub next: Option<String>,
    pub title: Option<String>,
}

impl Journal {
    pub fn sweep(&self, lane: Lane, complain: impl Fn(&th_error::Error)) -> Result<Sweep> {
        let runs = self.run_schedules(lane.team)?;
        runs.iter().filter_map(|run| run.as_ref().err()).for_each(complain);
        let mut freed = 0;
        if self.store.read(|tx| Ok(!tx.expired(tx.now())?.is_empty() || !tx.due(tx.now(), 1)?.is_empty()))? {
            freed = self.write(|tx, now| {
                claim::wake(tx, now)?;
                let mut expired = tx.expired(now)?;
                for task in &mut expired {
                    task.work.lapsed = true;
                    record(tx, task, Change::Released { reason: Some("its lease ran out".into()) }, now)?;
                }
                Ok(expired.len())
            })?;
        }
        self.store.read(|tx| {
            let (mut ready, mut other_lanes) = (0, 0);
            for queue in tx.queues()? {
                *(if lane.has(&queue.persona) { &mut ready } else { &mut other_lanes }) +=
                    tx.length_of(&queue, MOST_COUNTED)?;
            }
            let (next, title) = claim::next(tx, tx.now(), &|persona, _| lane.has(persona))?
                .map(|task| (task.id, crate::title_of(&task.title)))
                .unzip();
            let (counts, deferred, scheduled) =
                (status::counts(tx)?, deferred::count(tx)?, runs.iter().flatten().count());
            Ok(Sweep { counts, ready, other_lanes, deferred, freed, scheduled, next, title })
        })
    }
}
