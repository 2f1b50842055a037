//! Plans: chains of tasks in which each starts from the work of the one before.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use th_error::{Error, Result};
use th_team::Team;

use crate::create::{insert, link};
use crate::draft::draft;
use crate::store::Tx;
use crate::{By, Change, Journal, NewTask, Proposal, State, Task, find_for, record};

const KIND: &str = "plan";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub name: String,
    /// The file that it was imported from.
    pub source: Option<PathBuf>,
}

/// One feature of a plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub id: String,
    pub title: String,
    pub brief: String,
    pub checks: Vec<String>,
    #[serde(skip)]
    pub passes: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Progress {
    pub name: String,
    pub done: u64,
    pub total: u64,
    pub next: Task,
}

impl Plan {
    /// The id that one of its tasks had in its source.
    pub fn id_of<'a>(&self, task: &'a Task) -> &'a str {
        task.key.as_deref().and_then(|key| key.strip_prefix(&self.key_of(""))).unwrap_or(&task.id)
    }

    fn key_of(&self, id: &str) -> String {
        format!("plan:{}#{id}", self.name)
    }
}

impl Journal {
    /// Adds the items that the plan lacks after those that it has, all or none, and returns a task for each.
    /// `each` gives what the tasks have in common.
    pub fn import(&self, team: &Team, plan: &Plan, items: &[Item], each: &NewTask) -> Result<Vec<Task>> {
        self.write(|tx, now| extend(tx, team, plan, items, each, now))
    }

    pub fn plans(&self) -> Result<Vec<Plan>> {
        self.store.read(|tx| tx.facts(KIND))
    }

    pub fn in_plan(&self, name: &str) -> Result<Vec<Task>> {
        self.store.read(|tx| tx.in_plan(name))
    }

    /// Closes a task with `change`, and adds the plan that it proposed, if any.
    pub fn conclude(&self, team: &Team, id: &str, by: By, change: Change) -> Result<Task> {
        self.write(|tx, now| {
            let mut task = find_for(tx, id, by, now)?;
            if let (Some(Proposal::Plan(items)), Some(template)) =
                (task.work.proposal.as_deref(), &task.work.template)
            {
                // The goal's own checks hold once all of it is done.
                let mut items = items.clone();
                items
                    .last_mut()
                    .into_iter()
                    .for_each(|last| last.checks.extend(template.checks.iter().flatten().cloned()));
                for item in &mut items {
                    item.brief += &format!("\n\nThis is one task of the plan for: {}", task.title);
                }
                let each = NewTask { checks: None, propose: None, from: None, ..(**template).clone() };
                let tasks =
                    extend(tx, team, &Plan { name: task.id.clone(), source: None }, &items, &each, now)?;
                for mut follower in tx.followers(&task.id)? {
                    follower.waiting_for = link(tx, &follower.id, &mut follower.after)?;
                    tx.put(&follower)?;
                }
                let listed: Vec<String> =
                    tasks.iter().map(|task| format!("- {} {}", task.id, task.title)).collect();
                task.result = Some(format!("The plan is queued:\n{}", listed.join("\n")));
            }
            record(tx, &mut task, change, now).map(|()| task)
        })
    }

    /// Answers a task's question. To a plan that waits for review, a plain yes is the approval.
    pub fn reply(&self, team: &Team, id: &str, text: String) -> Result<Task> {
        let word = text.trim().trim_end_matches(['.', '!']).to_lowercase();
        if ["approve", "approved", "yes", "ok", "go", "lgtm"].contains(&word.as_str())
            && self.get(id)?.awaits_approval()
        {
            return self.conclude(team, id, By::Operator, Change::Approved);
        }
        self.change(id, By::Operator, [Change::Answered { text }])
    }
}

fn extend(
    tx: &Tx,
    team: &Team,
    plan: &Plan,
    items: &[Item],
    each: &NewTask,
    now: Timestamp,
) -> Result<Vec<Task>> {
    let has_moved = tx.fact::<Plan>(KIND, &plan.name)?.filter(|known| known.source != plan.source);
    tx.set_fact(KIND, &plan.name, plan)?;
    let is_in_chain = |task: &Task| task.state != State::Cancelled && !task.work.arrived_done;
    let mut last = tx.in_plan(&plan.name)?.into_iter().rfind(is_in_chain).map(|task| task.id);
    let mut task_of = |item: &Item| {
        let key = plan.key_of(&item.id);
        match (tx.with_key(&key)?, &has_moved) {
            (Some(known), Some(other)) if known.title != item.title => {
                let source = other.source.clone().unwrap_or_default();
                let message = format!("the plan `{}` came from {}, and differs", plan.name, source.display());
                return Err(Error::new("plan-exists", message).hint("give this one another name with --name"));
            }
            (Some(known), _) => return Ok(known),
            (None, _) => {}
        }
        let Item { title, brief, checks, .. } = item.clone();
        let own = NewTask {
            title: Some(title),
            brief: Some(brief),
            checks: Some(checks),
            key: Some(key),
            ..NewTask::default()
        };
        let mut new = own.or(each);
        if item.passes {
            (new.after, new.at, new.workflow) = (None, None, None);
        } else if let Some(last) = &last {
            new.after = Some(vec![last.clone()]);
        }
        let mut draft = draft(team, new, None)?;
        draft.task.plan = Some(plan.name.clone());
        let mut task = insert(tx, draft, now)?;
        match item.passes {
            true => record(
                tx,
                &mut task,
                Change::Imported { text: "it passed before it was imported".into() },
                now,
            )?,
            false => last = Some(task.id.clone()),
        }
        Ok(task)
    };
    items.iter().map(|item| task_of(item).map_err(|error| error.at(format_args!("`{}`", item.id)))).collect()
}

/// The first few plans that have open tasks.
pub fn progress(tx: &Tx) -> Result<Vec<Progress>> {
    const SHOWN: usize = 5;
    let mut all: Vec<Progress> = Vec::new();
    while all.len() < SHOWN
        && let Some(next) = tx.next_open_plan(all.last().map_or("", |last| &last.name))?
    {
        let name = next.plan.clone().unwrap_or_default();
        let done = tx.count_in_plan(&name, State::Done)?;
        let open = State::OPEN.iter().map(|state| tx.count_in_plan(&name, *state)).sum::<Result<u64>>()?;
        all.push(Progress { name, done, total: done + open, next });
    }
    Ok(all)
}
