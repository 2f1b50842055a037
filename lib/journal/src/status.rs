//! The state of the whole team at one moment.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use th_error::Result;
use th_team::Limits;

use crate::accounts::{local, pauses, spent_on};
use crate::{Journal, Pause, Spend, State, Task};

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
}

impl Journal {
    pub fn status(&self, limits: &Limits) -> Result<Status> {
        const SHOWN_PER_STATE: u32 = 10;
        self.store.read(|tx| {
            let counts = State::ALL.iter().map(|state| Ok((state.name().into(), tx.count(*state)?)));
            let shown = [State::NeedsInput, State::Blocked, State::InProgress];
            let attention = shown.map(|state| tx.first_in_state(state, SHOWN_PER_STATE));
            Ok(Status {
                counts: counts.collect::<Result<_>>()?,
                today: spent_on(tx, &local(tx.now()))?,
                day_usd: limits.day_usd,
                day_tokens: limits.day_tokens,
                paused: pauses(tx, limits)?,
                attention: attention.into_iter().collect::<Result<Vec<_>>>()?.concat(),
            })
        })
    }
}
