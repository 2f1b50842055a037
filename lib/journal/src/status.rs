//! The state of the whole team at one moment.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use th_error::Result;
use th_team::Limits;

use crate::accounts::{pauses, spent_today};
use crate::store::Tx;
use crate::{
    Journal, Pause, Progress, Recent, Schedule, Spend, State, Task, Worker, deferred, fleet, plans, results,
    schedules,
};

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename = "status")]
pub struct Status {
    /// The number of tasks in each state.
    pub counts: BTreeMap<String, u64>,
    pub today: Spend,
    pub day_usd: f64,
    pub day_tokens: u64,
    pub paused: Vec<Pause>,
    /// The first tasks that wait for an answer, are blocked, or are running.
    pub attention: Vec<Task>,
    pub recent: Recent,
    pub plans: Vec<Progress>,
    /// The schedule that is next, and those whose latest slot gave no task.
    pub schedules: Vec<Schedule>,
    pub deferred: u64,
    pub workers: Vec<Worker>,
}

impl Journal {
    pub fn status(&self, limits: &Limits) -> Result<Status> {
        const SHOWN_PER_STATE: u32 = 10;
        self.store.read(|tx| {
            let schedules = schedules::all(tx)?.into_iter().enumerate();
            let schedules = schedules.filter(|(rank, schedule)| *rank == 0 || schedule.skipped.is_some());
            Ok(Status {
                counts: counts(tx)?,
                plans: plans::progress(tx)?,
                schedules: schedules.take(3).map(|(_, schedule)| schedule).collect(),
                deferred: deferred::count(tx)?,
                workers: fleet::with_their_tasks(tx, self.is_shared())?,
                today: spent_today(tx)?,
                day_usd: limits.day_usd,
                day_tokens: limits.day_tokens,
                paused: pauses(tx, limits)?,
                attention: attention(tx, SHOWN_PER_STATE)?,
                recent: results::recent(tx, SHOWN_PER_STATE)?,
            })
        })
    }
}

pub fn counts(tx: &Tx) -> Result<BTreeMap<String, u64>> {
    State::ALL.iter().map(|state| Ok((state.name().into(), tx.count(*state)?))).collect()
}

pub fn attention(tx: &Tx, most_per_state: u32) -> Result<Vec<Task>> {
    let each = [State::NeedsInput, State::Blocked, State::InProgress]
        .map(|state| tx.first_in_state(state, most_per_state));
    Ok(each.into_iter().collect::<Result<Vec<_>>>()?.concat())
}
