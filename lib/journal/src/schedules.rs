//! Tasks that recur. A run is queued and its schedule advanced in one transaction, so however many
//! workers look, and whenever one is killed, each slot gives one task at most.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use th_error::{Error, Result};
use th_team::Team;

use crate::create::{insert, random_word};
use crate::draft::draft;
use crate::store::Tx;
use crate::{Journal, NewTask, Recurrence, Task, find};

const KIND: &str = "schedule";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename = "schedule")]
pub struct Schedule {
    pub id: String,
    pub title: String,
    #[serde(flatten)]
    pub when: Recurrence,
    pub next: Timestamp,
    /// The task of its latest run.
    pub last: Option<String>,
    /// Why its latest slot gave no task.
    pub skipped: Option<String>,
    pub task: NewTask,
}

impl Journal {
    /// One that has the `key` of `task` already is returned as it is.
    pub fn add_schedule(&self, team: &Team, when: Recurrence, mut task: NewTask) -> Result<Schedule> {
        let trial = draft(team, task.clone(), None)?.task;
        task.project = trial.project;
        self.write(|tx, now| {
            let mut known = tx.facts::<Schedule>(KIND)?.into_iter();
            if let Some(first) = known.find(|other| other.task.key.is_some() && other.task.key == task.key) {
                return Ok(first);
            }
            let (id, next) = (random_word(8), when.after(now)?);
            let schedule = Schedule { id, title: trial.title, when, next, last: None, skipped: None, task };
            tx.set_fact(KIND, &schedule.id, &schedule).map(|()| schedule)
        })
    }

    /// Soonest first.
    pub fn schedules(&self) -> Result<Vec<Schedule>> {
        self.store.read(all)
    }

    pub fn remove_schedule(&self, id: &str) -> Result<Schedule> {
        self.write(|tx, _| {
            let found =
                crate::only(id, tx.facts_starting(KIND, &id.trim().to_lowercase())?, |found: &Schedule| {
                    &found.id
                })?;
            let schedule = found.ok_or_else(|| {
                Error::new("unknown-schedule", format!("there is no schedule `{id}`"))
                    .hint("see `th-journal schedule list`")
            })?;
            tx.drop_fact(KIND, &schedule.id).map(|()| schedule)
        })
    }

    /// Queues a run of each schedule that is due. An error is that of one schedule.
    pub fn run_schedules(&self, team: &Team) -> Result<Vec<Result<Task>>> {
        if self.store.read(|tx| Ok(all(tx)?.first().is_none_or(|first| first.next > tx.now())))? {
            return Ok(Vec::new());
        }
        self.write(|tx, now| run_due(tx, team, now))
    }
}

pub fn all(tx: &Tx) -> Result<Vec<Schedule>> {
    let mut all: Vec<Schedule> = tx.facts(KIND)?;
    all.sort_by_key(|schedule| schedule.next);
    Ok(all)
}

fn run_due(tx: &Tx, team: &Team, now: Timestamp) -> Result<Vec<Result<Task>>> {
    let mut runs = Vec::new();
    for mut schedule in all(tx)?.into_iter().take_while(|schedule| schedule.next <= now) {
        let next = schedule.when.after(now);
        if let Some(open) = still_open(tx, &schedule)? {
            schedule.skipped = Some(format!("{} was still {}", open.id, open.state.name().replace('_', " ")));
        } else {
            let run = tx.attempt(|| {
                let mut draft = draft(team, NewTask { key: None, ..schedule.task.clone() }, None)?;
                draft.task.schedule = Some(schedule.id.clone());
                next.clone().and_then(|_| insert(tx, draft, now))
            })?;
            schedule.skipped = run.as_ref().err().map(Error::to_string);
            schedule.last = run.as_ref().ok().map(|task| task.id.clone()).or(schedule.last);
            runs.push(run.map_err(|error| error.at(format_args!("the schedule {}", schedule.id))));
        }
        // Counting from now is what makes any number of missed slots into one run.
        schedule.next = next.unwrap_or(now + jiff::SignedDuration::from_hours(24));
        tx.set_fact(KIND, &schedule.id, &schedule)?;
    }
    Ok(runs)
}

/// The last run, or a task of the plan that it proposed, if that is open.
fn still_open(tx: &Tx, schedule: &Schedule) -> Result<Option<Task>> {
    let Some(last) = &schedule.last else { return Ok(None) };
    Ok([find(tx, last)?].into_iter().chain(tx.in_plan(last)?).find(|task| task.state.is_open()))
}
