//! Tasks and their history.
//!
//! Every change goes through [`Task::apply`], and is stored with its event in one transaction that is
//! on disk before the call returns. Nothing here assumes that a task's holder is on this host.

mod accounts;
mod change;
mod claim;
mod create;
mod machine;
mod request;
mod sessions;
mod status;
mod store;
mod task;
mod threads;
mod view;

use std::time::Duration;

pub use accounts::{Pause, Spend};
pub use change::{Amendment, Change, Event};
pub use claim::{Claimant, Wanted};
pub use create::{NewTask, Requester, title_of};
use jiff::Timestamp;
pub use machine::LONGEST_TEXT;
pub use request::{Reply, Request};
pub use sessions::Session;
pub use status::Status;
use store::{Store, Tx};
pub use task::{Conversation, Lease, Start, State, Task};
use th_db::Bell;
use th_error::{Error, Result};
pub use th_spool::Origin;
use th_team::Team;
pub use threads::Thread;
pub use view::{money, table};

/// How long a lease lasts from its last note or renewal, unless its holder asks for less.
pub const LEASE_TERM: Duration = Duration::from_mins(30);

/// The cause of a turn whose runner was killed.
pub const CUT_OFF: &str = "cut_off";

pub struct Journal {
    store: Store,
}

/// In whose name a change is made.
#[derive(Clone, Copy)]
pub enum By<'a> {
    Operator,
    Holder { lease: &'a str },
}

impl Journal {
    pub fn open(team: &Team) -> Result<Journal> {
        Ok(Journal { store: Store::open(&team.state_dir()?.join("journal.db"))? })
    }

    /// The task with this id, or with the only id that starts so.
    pub fn get(&self, id: &str) -> Result<Task> {
        self.store.read(|tx| find(tx, id))
    }

    pub fn history(&self, id: &str) -> Result<(Task, Vec<Event>)> {
        self.store.read(|tx| {
            let task = find(tx, id)?;
            let events = tx.events_of(&task.id)?;
            Ok((task, events))
        })
    }

    /// The tasks in any of `states`: state by state, and oldest first within each.
    pub fn list(&self, states: &[State]) -> Result<Vec<Task>> {
        self.store.read(|tx| {
            let mut all = Vec::new();
            for state in State::ALL.iter().filter(|state| states.contains(state)) {
                all.append(&mut tx.in_state(*state)?);
            }
            Ok(all)
        })
    }

    pub fn last_event(&self) -> Result<i64> {
        self.store.read(|tx| tx.last_event())
    }

    /// A thousand at most.
    pub fn events_after(&self, seq: i64) -> Result<Vec<Event>> {
        self.store.read(|tx| tx.events_after(seq))
    }

    /// Applies all of `changes`, or none.
    pub fn change(&self, id: &str, by: By, changes: impl IntoIterator<Item = Change>) -> Result<Task> {
        self.write(|tx, now| {
            let mut task = find(tx, id)?;
            if let By::Holder { lease } = by {
                task.check_lease(lease, now)?;
            }
            changes.into_iter().try_for_each(|change| record(tx, &mut task, change, now))?;
            Ok(task)
        })
    }

    /// Wakes when any process has changed the journal.
    pub fn bell(&self) -> Bell {
        self.store.bell()
    }

    fn write<T>(&self, work: impl FnOnce(&Tx, Timestamp) -> Result<T>) -> Result<T> {
        self.store.write(|tx| work(tx, tx.now()))
    }
}

fn find(tx: &Tx, id: &str) -> Result<Task> {
    let mut matches = tx.starting_with(&id.trim().to_lowercase())?.into_iter();
    match (matches.next(), matches.next()) {
        (Some(task), None) if !id.trim().is_empty() => Ok(task),
        (Some(one), Some(other)) => {
            let message = format!("`{id}` could be {}, {} or others", one.id, other.id);
            Err(Error::new("ambiguous-id", message).hint("give more of the id"))
        }
        _ => Err(Error::new("unknown-task", format!("there is no task `{id}`"))
            .hint("see `th-journal list --all`")),
    }
}

/// Applies one change and stores it, with what follows from it for other tasks.
fn record(tx: &Tx, task: &mut Task, mut change: Change, now: Timestamp) -> Result<()> {
    let before = task.state;
    if let Change::Amended(Amendment { after: Some(after), .. }) = &mut change {
        task.waiting_for = create::link(tx, &task.id, after)?;
    }
    task.apply(&change, now)?;
    tx.put(task)?;
    if change.is_worth_keeping() {
        tx.append(&Event { seq: 0, task: task.id.clone(), time: now, state: task.state, change })?;
    }
    let matters_to_others = |state| matches!(state, State::Done | State::Cancelled);
    if task.state != before && (matters_to_others(task.state) || matters_to_others(before)) {
        tx.followers(&task.id)?.into_iter().try_for_each(|follower| follow(tx, follower, task, now))?;
    }
    Ok(())
}

/// Brings `follower` in line with the new state of a task that it comes after.
fn follow(tx: &Tx, mut follower: Task, leader: &Task, now: Timestamp) -> Result<()> {
    follower.waiting_for.retain(|id| *id != leader.id);
    if leader.state != State::Done && follower.state.is_open() {
        follower.waiting_for.push(leader.id.clone());
    }
    let reason = format!("it comes after {}, which was cancelled", leader.id);
    match (leader.state, follower.state) {
        // Otherwise it would wait for ever, and nobody would be told.
        (State::Cancelled, State::Pending) => record(tx, &mut follower, Change::Blocked { reason }, now),
        (State::Pending, State::Blocked) if follower.reason == Some(reason) => {
            record(tx, &mut follower, Change::Retried, now)
        }
        _ => tx.put(&follower),
    }
}
