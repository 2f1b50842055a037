//! From what was asked for to a task that is fit to store, within the rights of whoever asked.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use th_error::{Error, Result};
use th_team::{Persona, Team, dirs};
use th_workflow::{Graph, Product, Source, Walk};

use crate::{Autonomy, Origin, Task};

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
    pub workflow: Option<String>,
    pub at: Option<Timestamp>,
    pub autonomy: Option<Autonomy>,
    /// Its text is a goal, for which a persona proposes tasks. With `review` the operator sees them first.
    pub propose: Option<bool>,
    pub review: Option<bool>,
    /// The deferred request that it is shaped from.
    pub from: Option<String>,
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
            workflow: self.workflow.or(other.workflow),
            at: self.at.or(other.at),
            autonomy: self.autonomy.or(other.autonomy),
            propose: self.propose.or(other.propose),
            review: self.review.or(other.review),
            from: self.from.or(other.from),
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

/// A task that has no id yet.
pub struct Draft {
    pub task: Task,
    /// The task that compiles its playbook, which may be in the journal already.
    pub compiler: Option<Box<Draft>>,
    /// The deferred request that it takes the place of.
    pub from: Option<String>,
}

/// A chain of tasks that queue tasks has this many links at most.
const DEEPEST_CHAIN: u32 = 2;

pub fn draft(team: &Team, new: NewTask, requester: Option<&Requester>) -> Result<Draft> {
    let template = new.propose.unwrap_or_default().then(|| new.clone());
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
        origin: requester
            .filter(|_| new.from.is_none())
            .map_or(new.origin, |requester| requester.origin.clone()),
        at: new.at.filter(|at| *at > Timestamp::now()),
        autonomy: new.autonomy.unwrap_or_default(),
        ..Task::default()
    };
    task.validate()?;
    let mut compiler = None;
    if let Some((name, source)) =
        given(new.workflow).map(|name| th_workflow::find(team, &name)).transpose()?
    {
        match source {
            Source::Graph(graph) => walk(team, &mut task, persona, (&name, Some(graph))),
            Source::Playbook(text) => {
                compiler = Some(compiler_of(team, &task, persona, &name, &text)?.into());
                walk(team, &mut task, persona, (&name, None));
            }
        }
    }
    if let Some(requester) = requester {
        restrict(team, &mut task, persona, requester)?;
    }
    if let Some(template) = template {
        // The checks and the workflow are for the tasks that it proposes.
        let (project, origin) = (task.project.clone(), task.origin.clone());
        task.work.template =
            Some(NewTask { persona: Some(persona.name.clone()), project, origin, ..template }.into());
        task.work.needs_approval = new.review.unwrap_or_default() || requester.is_some();
        (task.checks, task.iters, compiler) = (Vec::new(), None, None);
        let (name, graph) = th_workflow::built_in(Product::Plan);
        walk(team, &mut task, persona, (name, Some(graph)));
    }
    Ok(Draft { task, compiler, from: new.from })
}

fn walk(team: &Team, task: &mut Task, own: &Persona, (name, graph): (&str, Option<Graph>)) {
    let mut walk = Walk::cast(&team.roster, own);
    graph.into_iter().for_each(|graph| walk.begin(graph));
    task.persona = walk.step().map_or(&*own.name, |step| walk.persona_of(step)).into();
    (task.workflow, task.work.walk) = (Some(name.into()), Some(walk.into()));
}

/// The key of the task that compiles a playbook, so that each version of it is compiled once.
pub fn playbook_key(text: &str) -> String {
    format!("playbook:{:.16}", th_gate::digest(text))
}

pub fn compiler_of(team: &Team, user: &Task, persona: &Persona, name: &str, text: &str) -> Result<Draft> {
    let names: Vec<&str> = team.roster.all().iter().map(|persona| persona.name.as_str()).collect();
    let mut task = Task {
        title: format!("Compile the playbook {name}"),
        brief: format!("The team's personas are: {}.\n\nThe playbook:\n\n{text}", names.join(", ")),
        key: Some(playbook_key(text)),
        project: user.project.clone(),
        priority: user.priority,
        origin: user.origin.clone(),
        ..Task::default()
    };
    task.validate()?;
    let (name, graph) = th_workflow::built_in(Product::Workflow);
    walk(team, &mut task, persona, (name, Some(graph)));
    Ok(Draft { task, compiler: None, from: None })
}

fn restrict(team: &Team, task: &mut Task, persona: &Persona, requester: &Requester) -> Result<()> {
    task.project = task.project.take().or(requester.project.clone());
    let project =
        |persona, of_task: &Option<PathBuf>| dirs::resolve(&team.project(persona, of_task.as_deref()));
    let (root, depth) = requester.lineage.clone().unwrap_or((requester.id.clone(), 0));
    // A playbook could call on anyone.
    let has_a_step = |other: &Persona| {
        task.work.walk.as_ref().is_some_and(|walk| {
            walk.at.is_empty() || walk.graph.steps.iter().any(|step| walk.persona_of(step) == other.name)
        })
    };
    let mut workers = team.roster.all().iter().filter(|other| *other == persona || has_a_step(other));
    if let Some(wider) = workers.find(|other| !requester.persona.rights.cover(&other.rights)) {
        return Err(beyond_rights(format!(
            "{} has wider access than {}",
            wider.name, requester.persona.name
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

pub fn beyond_rights(message: String) -> Error {
    Error::refused("beyond-rights", message)
        .hint("describe the work in your reply, and the operator can queue it")
}

/// A folder inside the team's is kept as a relative path, so that the team can move.
pub fn project_folder(team: &Team, dir: PathBuf) -> Result<PathBuf> {
    let dir = dirs::resolve(&team.root.join(dir).join("."))?;
    let inside = |rest: &std::path::Path| if rest.as_os_str().is_empty() { ".".into() } else { rest.into() };
    Ok(dir.strip_prefix(&team.root).map_or(dir.clone(), inside))
}

/// The first top heading of a brief, else its first line.
pub fn title_of(brief: &str) -> String {
    const LONGEST: usize = 100;
    let lines = || brief.split(['\n', '\r']);
    let prose = lines().take_while(|line| !line.starts_with("```"));
    let heading = prose
        .filter_map(|line| line.strip_prefix('#')?.strip_prefix(char::is_whitespace))
        .find(|heading| !heading.trim().is_empty());
    let line = heading.or(lines().next()).unwrap_or_default().trim();
    match line.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.into(),
    }
}
