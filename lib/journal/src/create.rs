//! Adding tasks, and ordering them.

use std::collections::HashSet;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use th_error::{Error, Result};
use th_team::{Persona, Team, dirs};

use crate::store::Tx;
use crate::{Change, Journal, Origin, State, Task, find, record};

/// What `th-journal new` takes. Only one of `title` and `brief` is needed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NewTask {
    pub title: Option<String>,
    pub brief: Option<String>,
    pub persona: Option<String>,
    pub checks: Option<Vec<String>>,
    pub allow_removing: Option<Vec<String>>,
    pub after: Option<Vec<String>>,
    pub priority: Option<i32>,
    pub project: Option<PathBuf>,
    pub iters: Option<u32>,
    pub fresh: Option<bool>,
    pub compact_every: Option<u32>,
    pub key: Option<String>,
    pub origin: Option<Origin>,
}

impl NewTask {
    /// Fills what is missing here from `other`. Checks and predecessors add up.
    pub fn or(self, other: &NewTask) -> NewTask {
        let other = other.clone();
        let both = |a: Option<Vec<String>>, b| Some(a.into_iter().chain(b).flatten().collect());
        NewTask {
            title: self.title.or(other.title),
            brief: self.brief.or(other.brief),
            persona: self.persona.or(other.persona),
            checks: both(self.checks, other.checks),
            allow_removing: both(self.allow_removing, other.allow_removing),
            after: both(self.after, other.after),
            priority: self.priority.or(other.priority),
            project: self.project.or(other.project),
            iters: self.iters.or(other.iters),
            fresh: self.fresh.or(other.fresh),
            compact_every: self.compact_every.or(other.compact_every),
            key: self.key.or(other.key),
            origin: self.origin.or(other.origin),
        }
    }
}

/// An agent that queues a task from inside its box. The task gets no more rights than it has.
#[derive(Clone)]
pub struct Requester {
    /// Its task's id, or a name for its chat turn.
    pub id: String,
    pub persona: Persona,
    pub project: Option<PathBuf>,
    pub origin: Option<Origin>,
    /// See [`crate::task::Work::lineage`].
    pub lineage: Option<(String, u32)>,
}

/// Agents may queue this many tasks for one request of the operator's, this many links deep.
const MOST_QUEUED: u32 = 20;
const DEEPEST_CHAIN: u32 = 2;

impl Journal {
    /// Adds each task, or finds the one that already has its key. One sync serves them all, and a bad
    /// one does not hold up the rest.
    pub fn create(
        &self,
        team: &Team,
        tasks: Vec<NewTask>,
        requester: Option<&Requester>,
    ) -> Result<Vec<Result<Task>>> {
        let drafts: Vec<Result<Task>> = tasks.into_iter().map(|new| draft(team, new, requester)).collect();
        self.write(|tx, now| drafts.into_iter().map(|draft| tx.attempt(|| insert(tx, draft?, now))).collect())
    }
}

fn insert(tx: &Tx, mut task: Task, now: Timestamp) -> Result<Task> {
    if let Some(first) = task.key.as_deref().map(|key| tx.with_key(key)).transpose()?.flatten() {
        return Ok(first);
    }
    if let Some((root, _)) = &task.work.lineage {
        let queued = tx.fact("queued", root)?.unwrap_or(0) + 1;
        if queued > MOST_QUEUED {
            return Err(beyond_rights(format!(
                "agents have queued {MOST_QUEUED} tasks for this request already"
            )));
        }
        tx.set_fact("queued", root, &queued)?;
    }
    while task.id.is_empty() || !tx.starting_with(&task.id)?.is_empty() {
        task.id = random_word(8);
    }
    (task.created, task.since) = (now, now);
    task.waiting_for = link(tx, &task.id, &mut task.after)?;
    record(tx, &mut task, Change::Created, now)?;
    Ok(task)
}

fn draft(team: &Team, new: NewTask, requester: Option<&Requester>) -> Result<Task> {
    let named = new.persona.as_deref().or(requester.map(|requester| requester.persona.name.as_str()));
    let persona = team.roster.pick(named)?;
    let given =
        |text: Option<String>| text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
    let title = given(new.title);
    let brief = given(new.brief).or(title.clone()).unwrap_or_default();
    let mut task = Task {
        title: title.unwrap_or_else(|| title_of(&brief)),
        brief,
        persona: persona.name.clone(),
        checks: new.checks.unwrap_or_default(),
        allow_removing: new.allow_removing.unwrap_or_default(),
        after: new.after.unwrap_or_default(),
        priority: new.priority.unwrap_or_default(),
        project: new.project.map(|dir| project_folder(team, dir)).transpose()?,
        iters: new.iters,
        fresh: new.fresh.unwrap_or_default(),
        compact_every: new.compact_every,
        key: given(new.key),
        origin: requester.map_or(new.origin, |requester| requester.origin.clone()),
        ..Task::default()
    };
    task.validate()?;
    if let Some(requester) = requester {
        restrict(team, &mut task, persona, requester)?;
    }
    Ok(task)
}

fn restrict(team: &Team, task: &mut Task, persona: &Persona, requester: &Requester) -> Result<()> {
    task.project = task.project.take().or(requester.project.clone());
    let project =
        |persona, of_task: &Option<PathBuf>| dirs::resolve(&team.project(persona, of_task.as_deref()));
    let (root, depth) = requester.lineage.clone().unwrap_or((requester.id.clone(), 0));
    if !requester.persona.rights.cover(&persona.rights) {
        return Err(beyond_rights(format!(
            "{} has wider access than {}",
            persona.name, requester.persona.name
        )));
    } else if project(persona, &task.project)? != project(&requester.persona, &requester.project)? {
        return Err(beyond_rights("an agent can queue work only in its own project".into()));
    } else if !task.allow_removing.is_empty() {
        return Err(beyond_rights("only the operator can allow tests to be removed".into()));
    } else if task.iters.is_some_and(|iters| iters > team.settings.limits.turns) {
        return Err(beyond_rights(format!(
            "an agent can ask for {} turns at most",
            team.settings.limits.turns
        )));
    } else if !task.checks.is_empty()
        && requester
            .persona
            .rights
            .disallowed_tools
            .iter()
            .any(|tool| tool.to_lowercase().starts_with("bash"))
    {
        return Err(beyond_rights(format!(
            "a check could run a command that {} may not",
            requester.persona.name
        )));
    } else if depth >= DEEPEST_CHAIN {
        return Err(beyond_rights(format!(
            "a chain of tasks that queue tasks ends after {DEEPEST_CHAIN} links"
        )));
    }
    (task.queued_by, task.work.lineage) = (Some(requester.id.clone()), Some((root, depth + 1)));
    Ok(())
}

fn beyond_rights(message: String) -> Error {
    Error::refused("beyond-rights", message)
        .hint("describe the work in your reply, and the operator can queue it")
}

/// A folder inside the team's is kept as a relative path, so that the team can move.
fn project_folder(team: &Team, dir: PathBuf) -> Result<PathBuf> {
    let dir = dirs::resolve(&dir.join("."))?;
    Ok(dir.strip_prefix(&team.root).map_or(dir.clone(), PathBuf::from))
}

/// The first top heading of a brief, else its first line.
pub fn title_of(brief: &str) -> String {
    const LONGEST: usize = 100;
    let lines = || brief.split(['\n', '\r']);
    let prose = lines().take_while(|line| !line.starts_with("```"));
    let heading = prose.filter_map(|line| line.strip_prefix("# ")).find(|heading| !heading.trim().is_empty());
    let line = heading.or(lines().next()).unwrap_or_default().trim();
    match line.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.into(),
    }
}

/// Makes `id` come after exactly these tasks, whose keys or prefixes it replaces with ids. Returns
/// those not yet done.
pub fn link(tx: &Tx, id: &str, after: &mut Vec<String>) -> Result<Vec<String>> {
    let mut seen = HashSet::new();
    let named = |name: &String| tx.with_key(name)?.map_or_else(|| find(tx, name), Ok);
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
