//! Taking over what another tool has kept, with its history and its times.
//!
//! Each thing comes under a key, and a key is taken once, even if what it brought has since been removed.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use th_error::Result;
use th_team::{STATE_DIR, Secrets, Team};
use th_workflow::{Graph, Walk};

use crate::create::{insert, random_word};
use crate::draft::{Draft, compiler_of, draft};
use crate::machine::check_length;
use crate::store::Tx;
use crate::{Change, Deferred, Event, Journal, NewTask, Origin, Recurrence, State, deferred, record};

const KIND: &str = "adopted";

/// A task of another tool's.
pub struct Foreign {
    pub new: NewTask,
    pub created: Timestamp,
    pub updated: Timestamp,
    /// Notes, questions, answers and steps, oldest first.
    pub history: Vec<(Timestamp, Change)>,
    pub result: Option<String>,
    pub standing: Standing,
    /// A workflow's name, and where the task is in it.
    pub route: Option<(String, Route)>,
}

pub enum Standing {
    Pending,
    Asked(String),
    Blocked(String),
    /// With how it came to be done.
    Done(String),
}

pub enum Route {
    /// Prose that has yet to be compiled. Only a pending task can wait for that.
    Playbook(String),
    /// A checked graph, and one of its steps.
    At(Graph, String),
}

/// What became of a key.
#[derive(Serialize, Deserialize)]
pub struct Adopted {
    pub id: String,
    /// When the original had last changed.
    pub updated: Timestamp,
}

impl Foreign {
    /// Whether [`Journal::adopt`] would take it.
    pub fn check(&self, team: &Team) -> Result<()> {
        self.draft(team).map(drop)
    }

    fn draft(&self, team: &Team) -> Result<Draft> {
        let Draft { mut task, mut compiler, .. } = draft(team, self.new.clone(), None)?;
        if let Some((name, route)) = &self.route {
            let own = team.roster.pick(Some(&task.persona))?;
            let mut walk = Walk::cast(&team.roster, own);
            match route {
                Route::Playbook(text) => compiler = Some(compiler_of(team, &task, own, name, text)?.into()),
                Route::At(graph, step) => {
                    (walk.graph, walk.at) = (graph.clone(), vec![step.clone()]);
                    walk.forgive();
                }
            }
            task.persona = walk.step().map_or(&*own.name, |step| walk.persona_of(step)).into();
            (task.workflow, task.work.walk) = (Some(name.clone()), Some(walk.into()));
        }
        task.result = self.result.clone();
        // No agent of ours has heard the answers yet.
        for pair in self.history.windows(2).filter(|_| !matches!(self.standing, Standing::Done(_))) {
            if let [(_, Change::Asked { text: question }), (_, Change::Answered { text })] = pair {
                task.work.inbox.push(format!("You asked: {question}\nAnswer: {text}"));
            }
        }
        Ok(Draft { task, compiler, from: None })
    }
}

impl Journal {
    /// The team's journal, without making one.
    pub fn existing(team: &Team) -> Result<Option<Journal>> {
        let has = |name| team.root.join(STATE_DIR).join(name).exists();
        if has("journal.db") || has("journal-is-shared") {
            return Journal::open(team).map(Some);
        }
        let place = Secrets::of(team)?.get("TH_JOURNAL").or(team.settings.journal.clone());
        place.filter(|place| place.contains("://")).map(|url| Journal::at(team, &url)).transpose()
    }

    pub fn adopted(&self, key: &str) -> Result<Option<Adopted>> {
        self.store.read(|tx| tx.fact(KIND, key))
    }

    pub fn adopt(&self, team: &Team, key: &str, foreign: Foreign) -> Result<Adopted> {
        let draft = foreign.draft(team)?;
        let Foreign { created, updated, history, standing, .. } = foreign;
        self.once(key, updated, |tx| {
            let mut task = insert(tx, draft, created)?;
            for (time, change) in history {
                tx.append(&Event { seq: 0, task: task.id.clone(), time, state: State::Pending, change })?;
            }
            let changes = match standing {
                Standing::Pending => Vec::new(),
                Standing::Asked(text) => vec![Change::Claimed { lease: None }, Change::Asked { text }],
                Standing::Blocked(reason) => vec![Change::Blocked { reason }],
                Standing::Done(text) => vec![Change::Imported { text }],
            };
            changes.into_iter().try_for_each(|change| record(tx, &mut task, change, updated))?;
            Ok(task.id)
        })
    }

    pub fn adopt_deferred(
        &self,
        key: &str,
        text: String,
        origin: Option<Origin>,
        created: Timestamp,
    ) -> Result<Adopted> {
        check_length(&text)?;
        self.once(key, created, |tx| {
            let request = Deferred { id: random_word(8), text, origin, created };
            tx.set_fact(deferred::KIND, &request.id, &request).map(|()| request.id)
        })
    }

    /// Its first slot is the next one to come, whatever it has missed.
    pub fn adopt_schedule(&self, team: &Team, key: &str, when: Recurrence, task: NewTask) -> Result<Adopted> {
        let schedule = self.add_schedule(team, when, NewTask { key: Some(key.into()), ..task })?;
        self.once(key, Timestamp::UNIX_EPOCH, |_| Ok(schedule.id))
    }

    /// Remembers that this version of something has been taken, which is kept outside the journal.
    pub fn mark_adopted(&self, key: &str, updated: Timestamp) -> Result<()> {
        self.write(|tx, _| tx.set_fact(KIND, key, &Adopted { id: String::new(), updated }))
    }

    fn once(
        &self,
        key: &str,
        updated: Timestamp,
        take: impl FnOnce(&Tx) -> Result<String>,
    ) -> Result<Adopted> {
        self.write(|tx, _| {
            if let Some(first) = tx.fact(KIND, key)? {
                return Ok(first);
            }
            let adopted = Adopted { id: take(tx)?, updated };
            tx.set_fact(KIND, key, &adopted).map(|()| adopted)
        })
    }
}
