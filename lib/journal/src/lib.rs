//! Tasks and their history.
//!
//! Every change goes through [`Task::apply`], and is stored with its event in one transaction that is
//! on disk before the call returns. Nothing here assumes that a task's holder is on this host.

mod accounts;
mod adopt;
mod change;
mod claim;
mod consequences;
mod create;
mod deferred;
mod draft;
pub mod dump;
mod fleet;
mod machine;
mod plans;
mod proposal;
#[cfg(test)]
mod random;
mod request;
mod results;
mod schedules;
mod sessions;
mod status;
mod store;
mod sweep;
mod task;
mod threads;
mod view;
mod when;

use std::time::Duration;

pub use accounts::{Costs, Pause, Spend};
pub use adopt::{Adopted, Foreign, Route, Standing};
pub use change::{Amendment, Change, Event};
pub use claim::{Claimant, Lane, Wanted};
use consequences::record;
pub use deferred::Deferred;
pub use draft::{NewTask, Requester, title_of};
pub use fleet::{Landing, Worker};
use jiff::Timestamp;
pub use machine::LONGEST_TEXT;
pub use plans::{Item, Plan, Progress};
pub use proposal::Proposal;
pub use request::{Reply, Request};
use results::Outcome;
pub use results::{Day, Ended, Period, Recent};
pub use schedules::Schedule;
pub use sessions::Session;
pub use status::Status;
pub use store::Bell;
use store::{Store, Tx};
pub use sweep::Sweep;
pub use task::{Autonomy, Conversation, Lease, Start, State, Task};
use th_error::{Error, Result};
pub use th_pg::UNREACHABLE;
pub use th_spool::Origin;
use th_team::Team;
use th_workflow::Graph;
pub use threads::Thread;
pub use view::{money, spent, standing, table};
pub use when::{Recurrence, moment};

/// How long a lease lasts from its last note or renewal, unless its holder asks for less.
pub const LEASE_TERM: Duration = Duration::from_mins(30);

/// The cause of a turn whose runner was killed.
pub const CUT_OFF: &str = "cut_off";

#[derive(Clone)]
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
        Ok(Journal { store: Store::of(team)? })
    }

    /// The journal at `place`, whatever the team's settings say: `local`, or a postgres:// URL.
    pub fn at(team: &Team, place: &str) -> Result<Journal> {
        Ok(Journal { store: Store::at(team, place)? })
    }

    /// Whether other hosts may use it too.
    pub fn is_shared(&self) -> bool {
        self.store.is_shared()
    }

    /// The same journal, for a caller who would rather wait for a server that is away than fail.
    pub fn patient(&self) -> Journal {
        let mut journal = self.clone();
        journal.store.patience = Duration::from_secs(45);
        journal
    }

    /// The task, and by the store's clock whether this lease on it holds.
    pub fn standing(&self, id: &str, lease: &str) -> Result<(Task, bool)> {
        self.store.read(|tx| {
            let task = find(tx, id)?;
            let holds = task.check_lease(lease, tx.now()).is_ok();
            Ok((task, holds))
        })
    }

    /// The task with this id, or with the only id that starts so.
    pub fn get(&self, id: &str) -> Result<Task> {
        self.store.read(|tx| find(tx, id))
    }

    /// Those of `ids` that are here.
    pub fn those_of(&self, ids: &std::collections::BTreeSet<&str>) -> Result<Vec<Task>> {
        self.store
            .read(|tx| Ok(ids.iter().map(|id| tx.starting_with(id)).collect::<Result<Vec<_>>>()?.concat()))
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
        self.store.read(|tx| tx.in_states(states))
    }

    pub fn last_event(&self) -> Result<i64> {
        self.store.read_settled(|tx| tx.last_event())
    }

    /// A thousand at most.
    pub fn events_after(&self, seq: i64) -> Result<Vec<Event>> {
        self.store.read_settled(|tx| tx.events_after(seq))
    }

    /// Applies all of `changes`, or none.
    pub fn change(&self, id: &str, by: By, changes: impl IntoIterator<Item = Change>) -> Result<Task> {
        let changes = Vec::from_iter(changes);
        let apply = |tx: &Tx, now| {
            let mut task = find_for(tx, id, by, now)?;
            changes.iter().try_for_each(|change| record(tx, &mut task, change.clone(), now))?;
            Ok(task)
        };
        match by {
            By::Holder { .. } => self.write_rows(apply),
            By::Operator => self.write(apply),
        }
    }

    /// The graph that this version of a playbook was compiled to.
    pub fn compiled(&self, playbook: &str) -> Result<Option<Graph>> {
        Ok(self.store.read(|tx| tx.with_key(&draft::playbook_key(playbook)))?.and_then(Task::into_compiled))
    }

    /// Reopens a task. One that still lacks its graph takes its playbook as that reads now.
    pub fn retry(&self, team: &Team, id: &str) -> Result<Task> {
        self.write(|tx, now| {
            let mut task = find(tx, id)?;
            if team.roster.named(&task.persona).is_none() && task.state.is_open() && !self.is_shared() {
                return Err(Error::refused("unknown-persona", format!("{} has left the team", task.persona))
                    .hint(format!("first run `th-journal amend {} --persona NAME`", task.id)));
            }
            if let Some(walk) = task.work.walk.as_ref().filter(|walk| walk.at.is_empty()) {
                let (title, persona) = (Some(task.title.clone()), Some(walk.own.clone()));
                let (workflow, project) = (task.workflow.clone(), task.project.clone());
                let fresh = draft::draft(
                    team,
                    NewTask { title, persona, workflow, project, ..NewTask::default() },
                    None,
                )?;
                (task.persona, task.work.walk) = (fresh.task.persona, fresh.task.work.walk);
                task.after.pop();
                task.after.extend(
                    fresh
                        .compiler
                        .map(|draft| create::insert(tx, *draft, now))
                        .transpose()?
                        .map(|compiler| compiler.id),
                );
                create::link(tx, &task.id, &mut task.after)?;
            }
            record(tx, &mut task, Change::Retried, now).map(|()| task)
        })
    }

    /// Adds `steps` where the workflow of a task ends.
    pub fn append(&self, team: &Team, id: &str, steps: &Graph) -> Result<Task> {
        self.write(|tx, now| {
            let mut task = find(tx, id)?;
            let Some(walk) =
                task.work.walk.as_ref().filter(|walk| !walk.at.is_empty() && !task.is_auxiliary())
            else {
                return Err(Error::refused(
                    "no-workflow",
                    format!("{} is not walking a workflow of its own", task.id),
                )
                .hint(format!("queue what is left with `th-journal new --after {}`", task.id)));
            };
            let graph = walk.extended(steps.clone(), &team.roster)?;
            record(tx, &mut task, Change::Extended { graph, start: steps.start.clone() }, now)?;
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

    fn write_rows<T>(&self, work: impl Fn(&Tx, Timestamp) -> Result<T>) -> Result<T> {
        self.store.write_rows(|tx| work(tx, tx.now()))
    }
}

fn find_for(tx: &Tx, id: &str, by: By, now: Timestamp) -> Result<Task> {
    let task = find(tx, id)?;
    match by {
        By::Holder { lease } => task.check_lease(lease, now).map(|()| task),
        By::Operator => Ok(task),
    }
}

fn find(tx: &Tx, id: &str) -> Result<Task> {
    only(id, tx.starting_with(&id.trim().to_lowercase())?, |task| &task.id)?.ok_or_else(|| {
        Error::new("unknown-task", format!("there is no task `{id}`")).hint("see `th-journal list --all`")
    })
}

/// The one of `matches` that `prefix` stands for.
fn only<T>(prefix: &str, mut matches: Vec<T>, id: impl Fn(&T) -> &String) -> Result<Option<T>> {
    if let [one, other, ..] = &matches[..] {
        let message = format!("`{prefix}` could be {}, {} or others", id(one), id(other));
        return Err(Error::new("ambiguous-id", message).hint("give more of the id"));
    }
    Ok(matches.pop().filter(|_| !prefix.trim().is_empty()))
}
