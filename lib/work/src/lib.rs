//! The place where a task is worked, and the way from there to "done".
//!
//! th-run and `th-journal done` both finish a task through [`Place::settle`], so there is one gate
//! and one landing.

pub mod brief;
mod checks;
mod evidence;
mod folder;
mod land;
mod remote;
mod settle;
pub mod sister;
mod steps;
mod worktree;

use std::path::{Path, PathBuf};

use folder::Folder;
use th_error::{Error, Result};
use th_gate::Policy;
use th_git::Repo;
use th_journal::{By, Change, Journal, State, Task};
use th_proc::Stop;
use th_sandbox::{Area, Plan};
use th_team::{Access, Persona, Team, dirs};
use worktree::Worktree;

/// A claimed task, and what working on it needs.
pub struct Job<'a> {
    pub team: &'a Team,
    pub journal: &'a Journal,
    /// With the rights that it has in the task's present step.
    pub persona: Persona,
    pub stop: &'a Stop,
    pub lease: &'a str,
    /// As of the last change made here.
    pub task: Task,
}

impl<'a> Job<'a> {
    pub fn new(
        team: &'a Team,
        journal: &'a Journal,
        stop: &'a Stop,
        lease: &'a str,
        task: Task,
    ) -> Result<Job<'a>> {
        Ok(Job { team, journal, persona: persona_for(team, &task)?, stop, lease, task })
    }

    /// Whether nothing that its agent changes is to be kept.
    pub fn is_read_only(&self) -> bool {
        is_read_only(&self.persona, &self.task)
    }

    pub fn record(&mut self, changes: impl IntoIterator<Item = Change>) -> Result<()> {
        self.task = self.journal.change(&self.task.id, By::Holder { lease: self.lease }, changes)?;
        Ok(())
    }

    pub fn is_by_hand(&self) -> bool {
        self.task.work.lease.as_ref().is_some_and(|lease| lease.holder.is_none())
    }

    /// The box for this task's agent, checks and setup.
    pub fn sandbox(&self, area: &Area) -> Plan<'a> {
        let mut plan = Plan::for_persona(self.team, &self.persona, area.clone(), &self.task.id);
        plan.variables.push(("TH_TASK", self.task.id.clone()));
        plan.variables.extend(self.task.origin.iter().flat_map(th_journal::Origin::variables));
        plan
    }

    /// `.th/logs/ID.KIND`
    fn log(&self, kind: &str) -> Result<PathBuf> {
        Ok(self.team.logs_dir()?.join(format!("{}.{kind}", self.task.id)))
    }
}

pub struct Place {
    pub area: Area,
    kind: Kind,
}

enum Kind {
    Worktree(Box<Worktree>),
    /// A project that is not in git.
    Folder(Folder),
    /// A checkout in which someone has worked by hand.
    Checkout(Repo),
}

/// What a turn left behind.
#[derive(Default)]
pub struct Saved {
    pub changed: bool,
    /// The branch's new tip, if it moved.
    pub commit: Option<String>,
}

impl Place {
    /// Where a runner's agent works: a worktree of its own, made ready, or the folder of a project
    /// that is not in git. Waits while anyone else is there.
    pub fn for_runner(job: &mut Job) -> Result<Place> {
        let project = project_of(job.team, &job.task)?;
        match Repo::holding(&project)? {
            Some(repo) => {
                let mut worktree = Worktree::open(job, &repo)?;
                let walk = job.task.work.walk.as_ref().filter(|_| job.task.part_of.is_none());
                match job.is_read_only() && walk.is_some_and(|walk| walk.writes() && !walk.has_ended) {
                    true => worktree = worktree.into_copy(job, &repo)?,
                    false => worktree.remove_copy()?,
                }
                Ok(Place { area: worktree.area.clone(), kind: Kind::Worktree(worktree.into()) })
            }
            None => {
                remote::Remote::of(job.team, job.journal, None)?;
                // With no copy to work in, only the box can keep a step from writing.
                if job.is_read_only() {
                    job.persona.rights.access = Access::Read;
                }
                Place::in_folder(job, &project)
            }
        }
    }

    /// Where someone has worked by hand: `dir`, else the task's worktree, else the project itself.
    pub fn by_hand(job: &mut Job, dir: Option<&Path>) -> Result<Place> {
        let dir = match dir {
            Some(_) if job.task.workflow.is_some() => {
                return Err(Error::new("usage", "a workflow's steps are worked in the task's own worktree")
                    .hint("leave out --dir; `th-journal brief` names the worktree"));
            }
            Some(dir) => dirs::resolve(dir)?,
            // The next step may be another's, who must find this one's work on the branch.
            None if job.task.work.start.is_some() || job.task.workflow.is_some() => {
                return Place::for_runner(job);
            }
            None => project_of(job.team, &job.task)?,
        };
        match Repo::holding(&dir)? {
            Some(repo) => Ok(Place { area: Area::in_place(&dir, Some(&repo)), kind: Kind::Checkout(repo) }),
            None => Place::in_folder(job, &dir),
        }
    }

    fn in_folder(job: &Job, dir: &Path) -> Result<Place> {
        let mut area = Area::in_place(dir, None);
        // With no base commit to read it from, the policy is kept out of the agent's reach.
        area.read_only.extend(dirs::resolve(&dir.join(th_gate::POLICY_FILE)));
        // A repository made here would be trusted by the next task, settings and all.
        area.read_only.push(dir.join(".git"));
        area.writable.take_if(|_| job.persona.rights.access == Access::Read);
        Ok(Place { area, kind: Kind::Folder(Folder::open(job, dir)?) })
    }

    /// Keeps what a turn changed, or for a read-only persona drops it.
    pub fn save(&mut self, job: &Job) -> Result<Saved> {
        let mut saved = self.keep(job)?;
        if let Kind::Worktree(worktree) = &mut self.kind
            && worktree.remote.is_some()
            && !job.is_read_only()
        {
            worktree.publish()?;
            // It may have been committed by a worker that was cut off before it could say so.
            saved.commit = Some(worktree.head.clone())
                .filter(|head| *head != worktree.start.base || job.task.commit.is_some());
        }
        Ok(saved)
    }

    fn keep(&mut self, job: &Job) -> Result<Saved> {
        match &mut self.kind {
            Kind::Worktree(worktree) if job.is_by_hand() && job.task.workflow.is_none() => {
                worktree.commit(&job.task)
            }
            Kind::Worktree(worktree) => worktree.keep_or_drop(&job.persona, &job.task),
            Kind::Folder(folder) => Ok(Saved { changed: folder.has_changed(), commit: None }),
            Kind::Checkout(_) => Ok(Saved::default()),
        }
    }

    /// Leaves the place. A finished task's worktree is removed if all of it is on the branch.
    pub fn close(self, task: &Task) -> Result<()> {
        match self.kind {
            Kind::Worktree(worktree) if !task.state.is_open() && !worktree.is_copy => worktree.retire(task),
            _ => Ok(()),
        }
    }

    pub fn is_worktree(&self) -> bool {
        matches!(self.kind, Kind::Worktree(_))
    }

    /// The policy at `base`, or outside git the folder's own.
    fn policy(&self, base: Option<&str>) -> Result<Policy> {
        let repo = match &self.kind {
            Kind::Worktree(worktree) => Some(&worktree.repo),
            Kind::Checkout(repo) => Some(repo),
            Kind::Folder(_) => None,
        };
        match repo.zip(base) {
            Some((repo, base)) => {
                Ok(Policy::at(&repo.git(), base, &repo.prefix)?.unwrap_or_else(Policy::none_committed))
            }
            None => Policy::in_folder(&self.area.dir),
        }
    }
}

/// A persona with `access: full` keeps it in a read-only step, since its machine may have no sandbox.
fn persona_for(team: &Team, task: &Task) -> Result<Persona> {
    let mut persona = team.roster.pick(Some(&task.persona))?.clone();
    if persona.rights.access == Access::Sandbox && is_read_only(&persona, task) {
        persona.rights.access = Access::Read;
    }
    Ok(persona)
}

fn is_read_only(persona: &Persona, task: &Task) -> bool {
    persona.rights.access == Access::Read || task.current_step().is_some_and(|step| step.read_only)
}

/// All the steps of a workflow work in the project of the task's own persona.
pub fn project_of(team: &Team, task: &Task) -> Result<PathBuf> {
    let persona = team.roster.pick(Some(task.work.walk.as_ref().map_or(&task.persona, |walk| &walk.own)))?;
    dirs::resolve(&team.project(persona, task.project.as_deref())).map_err(|error| {
        Error::new("no-project", error.message)
            .hint("correct `project` in configs/team.yaml, or restore that folder")
    })
}

/// Removes the worktrees that outlived their tasks: cancelled while nobody worked on them, or done
/// just before a crash.
pub fn retire_leftovers(team: &Team, journal: &Journal, complain: fn(Error)) -> Result<()> {
    th_proc::logs::prune_folders(&worktree::left_out_root()?);
    for id in worktree::existing()? {
        // Other teams' worktrees lie in the same folder, and are not in this journal.
        if let Ok(task) = journal.get(&id)
            && matches!(task.state, State::Done | State::Cancelled)
        {
            Worktree::retire_leftover(team, journal, &task).unwrap_or_else(complain);
        }
    }
    Ok(())
}
