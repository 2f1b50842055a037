//! Removing a persona or a team.
//!
//! Only what is known to be the team's goes, and only by a path with no link in it. Projects, branches and
//! worktrees stay, since they hold work.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;
use th_cli::{Page, Record, Tone};
use th_error::{Cannot, Error, Result};
use th_git::Git;
use th_journal::{By, Change, Journal, State, Task};
use th_proc::{remove_any, table};
use th_team::{PERSONAS_FILE, Persona, SECRETS_FILE, SETTINGS_FILE, STATE_DIR, Team, dirs};
use th_workflow::Source;

use crate::shipped::{CLAUDE_FILE, HOOKS_FILE, SKILLS_DIR, SKILLS_LINK};
use crate::units::{self, Unit};
use crate::{refresh, roster};

#[derive(Default, Serialize)]
#[serde(tag = "type", rename = "dismissal")]
pub struct Dismissal {
    /// The name to type: the persona's, or else the team's.
    pub name: String,
    pub persona: Option<String>,
    pub done: bool,
    pub removes: Vec<PathBuf>,
    pub units: Vec<PathBuf>,
    /// The pending tasks that are blocked for want of the persona.
    pub blocks: Vec<String>,
    /// How many go with the journal.
    pub open_tasks: usize,
    pub keeps: Vec<String>,
    #[serde(skip)]
    roster: Option<String>,
}

impl Dismissal {
    /// What would happen, or why it may not. Changes nothing.
    pub fn plan(team: &Team, persona: Option<&str>) -> Result<Dismissal> {
        let journal = Journal::existing(team)?;
        let tasks = journal.as_ref().map_or(Ok(Vec::new()), |journal| journal.list(State::ALL))?;
        let mut plan = match persona {
            Some(name) => of_persona(team, team.roster.pick(Some(name))?, &tasks)?,
            None => of_team(team, &tasks)?,
        };
        if persona.is_none() && journal.as_ref().is_some_and(Journal::is_shared) {
            plan.keeps.push("the journal in PostgreSQL, and any worker on another machine".into());
        } else if persona.is_none() {
            plan.open_tasks = tasks.iter().filter(|task| task.state.is_open()).count();
        }
        if let Some((journal, name)) = journal.zip(plan.persona.as_ref()) {
            let is_theirs =
                |named: &String| team.roster.named(named).is_some_and(|found| found.name == *name);
            let schedules = journal.schedules()?.into_iter();
            let schedules =
                schedules.filter(|schedule| schedule.task.persona.as_ref().is_some_and(is_theirs));
            plan.keeps
                .extend(schedules.map(|one| format!("the schedule {}, which will skip its runs", one.id)));
        }
        Ok(plan)
    }

    /// Stops the team's units, so that nothing new begins between a backup and the removal.
    pub fn stop_units(&self) -> Result<()> {
        if self.units.is_empty() || units::reach_manager().is_err() {
            return Ok(());
        }
        units::systemctl(&["stop"], &self.units.iter().map(|file| name_of(file)).collect::<Vec<_>>())
    }

    /// Can be repeated after a crash, because the personas file goes last.
    pub fn carry_out(&mut self, team: &Team) -> Result<()> {
        self.units.iter().try_for_each(|file| remove_unit(file).cannot("remove", file.display()))?;
        if !self.units.is_empty() && units::reach_manager().is_ok() {
            units::systemctl(&["daemon-reload"], &[])?;
        }
        for id in &self.blocks {
            let reason = format!(
                "{} was dismissed; hand it on with `th-journal amend {id} --persona NAME`, then retry it",
                self.name
            );
            Journal::open(team)?.change(id, By::Operator, [Change::Blocked { reason }])?;
        }
        for path in &self.removes {
            remove_any(path).cannot("remove", path.display())?;
            let folders = path.ancestors().skip(1).take_while(|dir| dir.starts_with(&team.root));
            // Each goes only if it is empty.
            folders.filter(|_| self.persona.is_none()).for_each(|dir| drop(fs::remove_dir(dir)));
        }
        if let Some(text) = &self.roster {
            dirs::replace(&team.root.join(PERSONAS_FILE), text.as_bytes())?;
        }
        self.done = true;
        Ok(())
    }

    /// Takes those of `paths` that exist, and are safe to remove.
    fn remove(
        &mut self,
        team: &Team,
        projects: &BTreeSet<PathBuf>,
        paths: impl IntoIterator<Item = PathBuf>,
    ) {
        for path in paths.into_iter().filter(|path| path.symlink_metadata().is_ok()) {
            let folder = path.parent().and_then(|dir| dir.canonicalize().ok()).unwrap_or_default();
            let real = folder.join(path.file_name().unwrap_or_default());
            if !folder.starts_with(&team.root) {
                self.keeps.push(format!("{}, which is outside the team's folder", real.display()));
            } else if projects.iter().any(|project| project.starts_with(&real)) {
                self.keeps.push(format!("{}, which holds a project", real.display()));
            } else if !self.removes.iter().any(|other| real.starts_with(other)) {
                self.removes.push(real);
            }
        }
    }
}

fn of_persona(team: &Team, persona: &Persona, tasks: &[Task]) -> Result<Dismissal> {
    let name = &persona.name;
    if team.roster.all().len() == 1 {
        return Err(Error::refused("last-persona", format!("{name} is the team's last persona"))
            .hint("add another first, or leave out --persona to dismiss the whole team"));
    } else if team.roster.pick(None)? == persona {
        return Err(Error::refused("default-persona", format!("{name} is the team's default persona"))
            .hint(format!("name another as `default_persona` in {PERSONAS_FILE} first")));
    } else if !dirs::resolve(&team.root.join(PERSONAS_FILE))?.starts_with(&team.root) {
        return Err(Error::refused(
            "managed-elsewhere",
            format!("{PERSONAS_FILE} is a link out of the team's folder"),
        )
        .hint(format!("take {name} out where that file is made")));
    }
    let theirs: Vec<&Task> = tasks.iter().filter(|task| has_a_part_in(name, task)).collect();
    refuse_running(theirs.iter().copied())?;
    // Only a workflow's present step can be handed on, so a later one would strand the task.
    if let Some(Task { id, .. }) = theirs.iter().find(|task| task.state.is_open() && task.workflow.is_some())
    {
        return Err(Error::refused("running-work", format!("{name} has a part in the workflow of {id}"))
            .hint(format!("let it finish, or stop it with `th-journal cancel {id}`")));
    }
    let mut plan = Dismissal {
        name: name.clone(),
        persona: Some(name.clone()),
        roster: Some(roster::without(team, persona)?),
        blocks: theirs.iter().filter(|task| task.state.is_moving()).map(|task| task.id.clone()).collect(),
        ..Dismissal::default()
    };
    let others: Vec<&Persona> = team.roster.all().iter().filter(|other| *other != persona).collect();
    let is_shared = |path: &PathBuf| {
        path.ends_with("memories/team") || others.iter().any(|other| other.prompt_file.starts_with(path))
    };
    plan.remove(
        team,
        &projects(team, tasks),
        folders_of(team, persona).into_iter().filter(|path| !is_shared(path)),
    );
    if !theirs.is_empty() {
        plan.keeps.push(format!("{name}'s tasks, with their branches and worktrees"));
    }
    for workflow in th_workflow::names(team) {
        if let Ok((_, Source::Graph(graph))) = th_workflow::find(team, &workflow)
            && graph.steps.iter().any(|step| step.persona.as_ref() == Some(name))
        {
            plan.keeps.push(format!("the workflow {workflow}, in which another must take {name}'s steps"));
        }
    }
    Ok(plan)
}

fn has_a_part_in(name: &str, task: &Task) -> bool {
    let has_a_step = |walk: &th_workflow::Walk| {
        walk.own == name || walk.graph.steps.iter().any(|step| walk.persona_of(step) == name)
    };
    task.persona == name || task.work.walk.as_deref().is_some_and(has_a_step)
}

fn folders_of(team: &Team, persona: &Persona) -> [PathBuf; 2] {
    [team.roster.prompts.join(&persona.name), team.root.join("memories").join(&persona.name)]
}

fn of_team(team: &Team, tasks: &[Task]) -> Result<Dismissal> {
    refuse_running(tasks.iter())?;
    let installed = units::installed(team);
    refuse_other_daemons(team, &installed)?;
    let mut plan = Dismissal { name: team.name().into(), ..Dismissal::default() };
    plan.units = installed.iter().map(|unit| unit.file.clone()).collect();
    let drop_ins = installed.iter().map(Unit::drop_ins).filter(|dir| dir.exists());
    plan.keeps.extend(drop_ins.map(|dir| format!("{}, your own drop-ins", dir.display())));

    let mut projects = projects(team, tasks);
    let work = team.root.join("work");
    let unused = is_unused(&work).then(|| projects.take(&work)).flatten();
    let paths = own_paths(team, &projects).into_iter().map(|path| team.root.join(path));
    plan.remove(team, &projects, unused.into_iter().chain(paths));
    plan.removes.sort_by_key(|path| team.root.join(PERSONAS_FILE).starts_with(path));

    for project in &projects {
        let unmerged = ["for-each-ref", "--no-merged=HEAD", "--format=%(refname:short)", "refs/heads/th/"];
        let branches = Git::at(project).run(&unmerged).unwrap_or_default().replace('\n', ", ");
        let with = if branches.is_empty() { "" } else { ", with the unmerged branches " };
        plan.keeps.push(format!("the project {}{with}{branches}", project.display()));
    }
    let worktrees = tasks.iter().filter_map(|task| task.worktree.as_ref()).filter(|dir| dir.exists());
    plan.keeps.extend(worktrees.map(|dir| format!("the worktree {}", dir.display())));
    let entries =
        fs::read_dir(&team.root).cannot("read", team.root.display())?.flatten().map(|entry| entry.path());
    let is_foreign =
        |path: &PathBuf| !plan.removes.iter().chain(&projects).any(|known| known.starts_with(path));
    let foreign: BTreeSet<String> = entries.filter(is_foreign).map(|path| name_of(&path)).collect();
    if !foreign.is_empty() {
        plan.keeps.push(format!(
            "the rest of {}: {}",
            team.root.display(),
            Vec::from_iter(foreign).join(", ")
        ));
    }
    Ok(plan)
}

/// In a folder that is also a project or a home, the likes of `AGENTS.md` and `.claude` are not the team's alone.
fn own_paths(team: &Team, projects: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
    let is_home = dirs::home().and_then(|home| dirs::resolve(&home)).is_ok_and(|home| home == team.root);
    let mut paths = Vec::from([STATE_DIR, "memories/team", SKILLS_LINK.0].map(PathBuf::from));
    if is_home || projects.contains(&team.root) {
        paths.retain(|path| !path.ends_with(SKILLS_LINK.0) || team.root.join(path).is_symlink());
        paths.extend(team.roster.all().iter().flat_map(|persona| folders_of(team, persona)));
        paths.extend(refresh::unedited_skills(&team.root).into_iter().map(PathBuf::from));
        paths.extend(refresh::is_unedited(&team.root.join("AGENTS.md")).then(|| "AGENTS.md".into()));
        paths.extend([SECRETS_FILE, SETTINGS_FILE, PERSONAS_FILE].map(PathBuf::from));
    } else {
        let folders = ["personas", "memories", "charter", "knowledge", "workflow", SKILLS_DIR, "configs"];
        let files = ["AGENTS.md", CLAUDE_FILE.0, HOOKS_FILE.0];
        // A repository that stays should go on ignoring what stays with it.
        let ignores = (!team.root.join(".git").exists()).then_some(".gitignore");
        paths.splice(..0, folders.into_iter().chain(files).chain(ignores).map(PathBuf::from));
    }
    paths
}

fn projects(team: &Team, tasks: &[Task]) -> BTreeSet<PathBuf> {
    let named: BTreeSet<&PathBuf> = tasks.iter().filter_map(|task| task.project.as_ref()).collect();
    named.into_iter().flat_map(|dir| team.root.join(dir).canonicalize()).chain(team.projects()).collect()
}

/// Whether it is still the empty repository that th-init made.
fn is_unused(work: &Path) -> bool {
    let says = |args: &[&str], expected: &str| Git::at(work).run(args).is_ok_and(|said| said == expected);
    fs::read_dir(work).is_ok_and(|entries| entries.flatten().map(|entry| entry.file_name()).eq([".git"]))
        && !work.join(".git/worktrees").exists()
        && says(&["rev-list", "--all", "--reflog", "--count"], "1")
        && says(&["ls-tree", "HEAD"], "")
}

fn refuse_running<'a>(mut tasks: impl Iterator<Item = &'a Task>) -> Result<()> {
    let is_running = |task: &&Task| {
        task.work.lease.as_ref().is_some_and(|lease| {
            lease.expires > Timestamp::now() && !lease.holder.as_deref().is_some_and(table::has_ended)
        })
    };
    tasks.find(is_running).map_or(Ok(()), |Task { id, persona, title, .. }| {
        Err(Error::refused("running-work", format!("{persona} is working on {id}: {title}"))
            .hint(format!("wait for it, or stop it with `th-journal cancel {id}`")))
    })
}

/// Only those of the units that are about to be stopped may still be running.
fn refuse_other_daemons(team: &Team, installed: &[Unit]) -> Result<()> {
    if let Some(unit) = installed.iter().find(|unit| unit.is_managed_elsewhere()) {
        return Err(Error::refused(
            "managed-elsewhere",
            format!("{} would start the team again", unit.file.display()),
        )
        .hint("take the team out of the configuration that made that unit first"));
    }
    let can_stop = !installed.is_empty() && units::reach_manager().is_ok();
    let is_stoppable =
        |user: &table::User| can_stop && installed.iter().any(|unit| user.group.contains(&unit.name));
    crate::daemons(team).iter().find(|user| !is_stoppable(user)).map_or(Ok(()), |user| {
        Err(Error::refused("running-work", format!("{} is running for this team", user.program))
            .hint(format!("stop it first; it is process {}", user.pid)))
    })
}

/// With the links that enable it, which is all that `systemctl disable` would do.
fn remove_unit(file: &Path) -> std::io::Result<()> {
    let folders = fs::read_dir(file.with_file_name(""))?.flatten().map(|entry| entry.path());
    let wants = folders.filter(|dir| dir.extension().is_some_and(|end| end == "wants"));
    wants.map(|dir| dir.join(name_of(file))).chain([file.into()]).try_for_each(|path| remove_any(&path))
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

impl Record for Dismissal {
    fn show(&self, page: &mut Page) {
        let what = if self.persona.is_some() { "the persona" } else { "the whole team" };
        if self.done {
            page.put(Tone::Good, "Dismissed ").line(Tone::Plain, format_args!("{what} {}.", self.name));
            return;
        }
        page.line(Tone::Strong, format_args!("Dismissing {what} {}", self.name));
        if self.persona.is_some() {
            page.put(Tone::Bad, "  removes ").line(Tone::Plain, format_args!("its entry in {PERSONAS_FILE}"));
        }
        for path in self.units.iter().chain(&self.removes) {
            page.put(Tone::Bad, "  removes ").line(Tone::Plain, path.display());
        }
        if self.open_tasks > 0 {
            page.put(Tone::Bad, "  removes ")
                .line(Tone::Plain, format_args!("open tasks: {}", self.open_tasks));
        }
        for id in &self.blocks {
            page.put(Tone::Attention, "  blocks  ").line(Tone::Plain, format_args!("the task {id}"));
        }
        for kept in &self.keeps {
            page.put(Tone::Good, "  keeps   ").line(Tone::Plain, kept);
        }
    }
}
