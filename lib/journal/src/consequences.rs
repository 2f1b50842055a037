//! Storing a change, with all that follows from it for this task and for others, in the same transaction.

use jiff::Timestamp;
use th_error::Result;
use th_workflow::{Step, Walk};

use crate::store::Tx;
use crate::task::{Used, Work};
use crate::{Amendment, Change, Event, State, Task, create, find};

pub fn record(tx: &Tx, task: &mut Task, mut change: Change, now: Timestamp) -> Result<()> {
    let before = task.state;
    if let Change::Amended(Amendment { after: Some(after), .. }) = &mut change {
        // It cannot do without the task that compiles its playbook, which is the last that it waits for.
        after.extend(task.after.last().filter(|_| awaits_graph(task)).cloned());
        task.waiting_for = create::link(tx, &task.id, after)?;
    }
    task.apply(&change, now)?;
    let resumes = task.state == State::Pending && before != State::Pending;
    let leaders =
        task.after.iter().filter(|_| resumes).map(|id| find(tx, id)).collect::<Result<Vec<Task>>>()?;
    if resumes {
        task.waiting_for = leaders
            .iter()
            .filter(|leader| leader.state != State::Done)
            .map(|leader| leader.id.clone())
            .collect();
    }
    let to_cancel = if task.state == State::Cancelled { std::mem::take(&mut task.parts) } else { Vec::new() };
    tx.put(task)?;
    let verdict =
        task.part_of.is_some().then(|| change.clone()).filter(|c| matches!(c, Change::Stepped { .. }));
    if change.is_worth_keeping() {
        tx.append(&Event { seq: 0, task: task.id.clone(), time: now, state: task.state, change })?;
    }
    cancel_parts(tx, &to_cancel, now)?;
    if let Some(whole) = task.part_of.as_ref().filter(|_| verdict.is_some() || task.state == State::Cancelled)
    {
        report(tx, find(tx, whole)?, task, verdict, now)?;
    }
    let matters_to_others = |state| matches!(state, State::Done | State::Cancelled);
    if task.state != before && (matters_to_others(task.state) || matters_to_others(before)) {
        tx.followers(&task.id)?.into_iter().try_for_each(|follower| follow(tx, follower, task, now))?;
    }
    match leaders.iter().find(|leader| leader.state == State::Cancelled) {
        Some(leader) => record(tx, task, Change::Blocked { reason: stranded_by(leader) }, now),
        None => steer(tx, task, now),
    }
}

fn stranded_by(leader: &Task) -> String {
    format!("it comes after {}, which was cancelled", leader.id)
}

/// Brings `follower` in line with the new state of a task that it comes after.
fn follow(tx: &Tx, mut follower: Task, leader: &Task, now: Timestamp) -> Result<()> {
    follower.waiting_for.retain(|id| *id != leader.id);
    if leader.state != State::Done && follower.state.is_open() {
        follower.waiting_for.push(leader.id.clone());
    }
    let reason = stranded_by(leader);
    match (leader.state, follower.state) {
        // Otherwise it would wait for ever, and nobody would be told.
        (State::Cancelled, State::Pending) => record(tx, &mut follower, Change::Blocked { reason }, now),
        (State::Pending, State::Blocked) if follower.reason == Some(reason) => {
            record(tx, &mut follower, Change::Retried, now)
        }
        _ => tx.put(&follower).and_then(|()| steer(tx, &mut follower, now)),
    }
}

/// Makes the move that the task's workflow calls for without any worker, if there is one.
fn steer(tx: &Tx, task: &mut Task, now: Timestamp) -> Result<()> {
    let Some(walk) = task.work.walk.as_ref().filter(|_| task.state.is_moving() && task.part_of.is_none())
    else {
        return Ok(());
    };
    let may_start = task.waiting_for.is_empty() && task.at.is_none();
    let change = if awaits_graph(task) {
        let compiler = task.after.last().map(|id| find(tx, id)).transpose()?;
        let Some(graph) = compiler.and_then(Task::into_compiled) else { return Ok(()) };
        Change::Routed { graph }
    } else if let Some(step) = walk.over_cap() {
        let last_word = task.blockers.first().map(|blocker| &blocker.message).or(task.result.as_ref());
        let last_word: String = last_word.into_iter().flat_map(|text| text.chars()).take(1000).collect();
        let cap = step.visits.unwrap_or_default();
        Change::Blocked {
            reason: format!("limit visits reached: step `{}` has had its {cap}; {last_word}", step.id),
        }
    } else if task.parts.is_empty()
        && walk.side_by_side().next().is_some()
        && (may_start || task.state == State::InProgress)
    {
        let parts = walk.side_by_side().map(|step| Ok(create::add(tx, part(task, walk, step), now)?.id));
        Change::Split { parts: parts.collect::<Result<_>>()? }
    } else {
        return Ok(());
    };
    record(tx, task, change, now)
}

fn awaits_graph(task: &Task) -> bool {
    task.work.walk.as_ref().is_some_and(|walk| walk.at.is_empty())
}

/// A task for one of the steps that run side by side. As a task, it can go to any worker and any lane.
fn part(whole: &Task, walk: &Walk, step: &Step) -> Task {
    let Task { brief, checks, priority, project, iters, autonomy, origin, workflow, .. } = whole.clone();
    Task {
        title: format!("{}: {}", step.id, whole.title),
        persona: walk.persona_of(step).into(),
        part_of: Some(whole.id.clone()),
        work: Work {
            walk: Some(
                Walk { at: vec![step.id.clone()], verdicts: Default::default(), ..walk.clone() }.into(),
            ),
            used: Used { spend: whole.work.used.spend, ..Used::default() },
            lineage: whole.work.lineage.clone(),
            ..Work::default()
        },
        brief,
        checks,
        priority,
        project,
        iters,
        autonomy,
        origin,
        workflow,
        ..Task::default()
    }
}

/// Tells `whole` its part's verdict, or with none that the part was cancelled.
fn report(tx: &Tx, mut whole: Task, part: &Task, verdict: Option<Change>, now: Timestamp) -> Result<()> {
    if !whole.parts.contains(&part.id) {
        return Ok(());
    }
    whole.parts.retain(|id| *id != part.id);
    if let Some(verdict) = verdict {
        return record(tx, &mut whole, verdict, now);
    }
    let others = std::mem::take(&mut whole.parts);
    match whole.state {
        State::Pending => {
            let reason = format!("its step {} was cancelled", part.id);
            record(tx, &mut whole, Change::Blocked { reason }, now)?;
        }
        _ => tx.put(&whole)?,
    }
    cancel_parts(tx, &others, now)
}

fn cancel_parts(tx: &Tx, parts: &[String], now: Timestamp) -> Result<()> {
    let cancelled = || Change::Cancelled { reason: Some("the task that it serves has stopped".into()) };
    parts.iter().try_for_each(|id| record(tx, &mut find(tx, id)?, cancelled(), now))
}
