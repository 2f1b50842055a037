//! What has come of a stretch of time: how tasks ended, and what that cost.

use std::cmp::Reverse;
use std::ops::{AddAssign, Range};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use th_error::Result;

use crate::accounts::{Costs, costs_on, today};
use crate::store::Tx;
use crate::{Event, Journal, Spend, State, Task, status};

#[derive(Clone, Copy)]
pub enum Outcome {
    Verified,
    Unverified,
    Cancelled,
}

impl Outcome {
    const ALL: [Outcome; 3] = [Outcome::Verified, Outcome::Unverified, Outcome::Cancelled];

    /// `None` for a task that is open, or that was no work of its own here.
    pub fn of(task: &Task) -> Option<Outcome> {
        match task.state {
            _ if task.is_auxiliary() || task.work.arrived_done => None,
            State::Done if task.verified => Some(Outcome::Verified),
            State::Done => Some(Outcome::Unverified),
            State::Cancelled => Some(Outcome::Cancelled),
            State::NeedsInput | State::Blocked | State::InProgress | State::Pending => None,
        }
    }

    pub fn name(self) -> &'static str {
        ["verified", "unverified", "cancelled"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ended {
    pub verified: u64,
    pub unverified: u64,
    pub cancelled: u64,
}

impl AddAssign for Ended {
    fn add_assign(&mut self, more: Ended) {
        self.verified += more.verified;
        self.unverified += more.unverified;
        self.cancelled += more.cancelled;
    }
}

/// The last 24 hours. The cost is counted in whole hours of the clock.
#[derive(Serialize, Deserialize)]
pub struct Recent {
    #[serde(flatten)]
    pub ended: Ended,
    pub spent: Spend,
    /// Those that ended last, latest first.
    pub tasks: Vec<Task>,
}

pub struct Day {
    pub date: Date,
    pub ended: Ended,
    pub costs: Costs,
}

/// All that a report shows.
pub struct Period {
    pub now: Timestamp,
    pub zone: TimeZone,
    /// Oldest first, up to today.
    pub days: Vec<Day>,
    pub counts: std::collections::BTreeMap<String, u64>,
    /// Those that need the operator or are running, then those that ended last.
    pub trails: Vec<(Task, Vec<Event>)>,
}

impl Journal {
    pub fn period(&self, days: u16, most_trails: u32) -> Result<Period> {
        self.store.read(|tx| {
            let zone = tx.zone();
            let midnight = |date: Date| zone.to_timestamp(date.into()).unwrap_or(Timestamp::MAX);
            let day = |date: Date| {
                let period = midnight(date)..date.tomorrow().map_or(Timestamp::MAX, midnight);
                Ok(Day { date, ended: ended(tx, &period)?, costs: costs_on(tx, date)? })
            };
            let dates = std::iter::successors(Some(today(tx).date()), |date| date.yesterday().ok());
            let mut days = dates.take(days.into()).map(day).collect::<Result<Vec<Day>>>()?;
            days.reverse();
            // However many are stuck, half of the room is for what was finished.
            let mut tasks = status::attention(tx, most_trails / 2)?;
            tasks.truncate(most_trails as usize / 2);
            let from = days.first().map_or(tx.now(), |first| midnight(first.date));
            tasks.extend(last_ended(tx, from, most_trails - tasks.len() as u32)?);
            let trails = tasks.into_iter().map(|task| tx.events_of(&task.id).map(|events| (task, events)));
            Ok(Period {
                now: tx.now(),
                days,
                counts: status::counts(tx)?,
                trails: trails.collect::<Result<_>>()?,
                zone,
            })
        })
    }
}

pub fn recent(tx: &Tx, most: u32) -> Result<Recent> {
    let (now, from) = (today(tx), tx.now() - jiff::SignedDuration::from_hours(24));
    let mut spent = costs_on(tx, now.date())?.total;
    let yesterday = costs_on(tx, now.date().yesterday().unwrap_or(Date::MIN))?.hours;
    yesterday.range(format!("{:02}", now.hour())..).for_each(|(_, spend)| spent += *spend);
    Ok(Recent { ended: ended(tx, &(from..Timestamp::MAX))?, spent, tasks: last_ended(tx, from, most)? })
}

fn ended(tx: &Tx, period: &Range<Timestamp>) -> Result<Ended> {
    let [verified, unverified, cancelled] = Outcome::ALL.map(|outcome| tx.count_ended(outcome, period));
    Ok(Ended { verified: verified?, unverified: unverified?, cancelled: cancelled? })
}

fn last_ended(tx: &Tx, from: Timestamp, most: u32) -> Result<Vec<Task>> {
    let each = Outcome::ALL.map(|outcome| tx.last_ended(outcome, from, most));
    let mut tasks = each.into_iter().collect::<Result<Vec<_>>>()?.concat();
    tasks.sort_by_key(|task| Reverse(task.since));
    tasks.truncate(most as usize);
    Ok(tasks)
}
