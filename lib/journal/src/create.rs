//! Adding tasks, and ordering them.

use std::collections::HashSet;

use jiff::Timestamp;
use th_error::{Error, Result};
use th_team::Team;

use crate::draft::{Draft, beyond_rights, draft};
use crate::store::Tx;
use crate::{Change, Journal, NewTask, Requester, State, Task, deferred, find, record};

/// Agents may queue this many things for one request of the operator's.
const MOST_QUEUED: u32 = 20;

impl Journal {
    /// Adds each task, or finds the one that already has its key. One sync serves them all, and a bad
    /// one does not hold up the rest.
    pub fn create(
        &self,
        team: &Team,
        tasks: Vec<NewTask>,
        requester: Option<&Requester>,
    ) -> Result<Vec<Result<Task>>> {
        let drafts: Vec<Result<Draft>> =
            tasks.into_iter().map(|new| draft(team, self.with_its_request(new)?, requester)).collect();
        self.write(|tx, now| drafts.into_iter().map(|draft| tx.attempt(|| insert(tx, draft?, now))).collect())
    }
}

pub fn insert(tx: &Tx, Draft { mut task, compiler, from }: Draft, now: Timestamp) -> Result<Task> {
    if let Some(first) = task.key.as_deref().map(|key| tx.with_key(key)).transpose()?.flatten() {
        return Ok(first);
    }
    from.map_or(Ok(()), |id| deferred::take(tx, &id).map(drop))?;
    task.work.lineage.as_ref().map_or(Ok(()), |(root, _)| count_queued(tx, root))?;
    if let Some(compiler) = compiler {
        let compiler = insert(tx, *compiler, now)?.id;
        task.after.retain(|id| !compiler.starts_with(id));
        task.after.push(compiler);
    }
    add(tx, task, now)
}

pub fn add(tx: &Tx, mut task: Task, now: Timestamp) -> Result<Task> {
    while task.id.is_empty() || !tx.starting_with(&task.id)?.is_empty() {
        task.id = random_word(8);
    }
    (task.created, task.since) = (now, now);
    task.waiting_for = link(tx, &task.id, &mut task.after)?;
    record(tx, &mut task, Change::Created, now)?;
    Ok(task)
}

pub fn count_queued(tx: &Tx, root: &str) -> Result<()> {
    let queued = tx.fact("queued", root)?.unwrap_or(0) + 1;
    if queued > MOST_QUEUED {
        return Err(beyond_rights(format!(
            "agents have queued {MOST_QUEUED} tasks for this request already"
        )));
    }
    tx.set_fact("queued", root, &queued)
}

/// Makes `id` come after exactly these tasks, whose keys or prefixes it replaces with ids. Returns
/// those not yet done.
pub fn link(tx: &Tx, id: &str, after: &mut Vec<String>) -> Result<Vec<String>> {
    let mut seen = HashSet::new();
    let named = |name: &String| {
        let task = tx.with_key(name)?.map_or_else(|| find(tx, name), Ok)?;
        // To come after a goal is to come after all that was planned for it.
        let planned = task.work.template.as_ref().map(|_| tx.in_plan(&task.id)).transpose()?;
        Ok(planned.and_then(|mut tasks| tasks.pop()).unwrap_or(task))
    };
    let mut leaders = after.iter().map(named).collect::<Result<Vec<Task>>>()?;
    leaders.retain(|leader| seen.insert(leader.id.clone()));
    if let Some(cancelled) = leaders.iter().find(|leader| leader.state == State::Cancelled) {
        return Err(Error::new(
            "bad-order",
            format!("{} was cancelled, so nothing can come after it", cancelled.id),
        )
        .hint(format!("reopen it with `th-journal retry {}`", cancelled.id)));
    }
    // A cycle closes if a new leader already follows this task. A new task has no followers to walk.
    let mut downstream = vec![id.to_owned()];
    let mut walked = HashSet::new();
    while let Some(next) = downstream.pop() {
        if seen.contains(&next) {
            return Err(Error::new(
                "bad-order",
                format!("{id} cannot come after {next}: they would wait for each other"),
            )
            .hint("leave that one out of --after"));
        }
        downstream.extend(
            tx.followers(&next)?.into_iter().map(|task| task.id).filter(|id| walked.insert(id.clone())),
        );
    }
    *after = leaders.iter().map(|leader| leader.id.clone()).collect();
    tx.set_leaders(id, after)?;
    Ok(leaders.into_iter().filter(|leader| leader.state != State::Done).map(|leader| leader.id).collect())
}

/// Letters and digits that are hard to mistake for each other.
pub fn random_word(length: usize) -> String {
    const ALPHABET: &[u8] = b"0123456789abcdefghjkmnpqrstvwxyz";
    (0..length).map(|_| char::from(ALPHABET[fastrand::usize(..ALPHABET.len())])).collect()
}
