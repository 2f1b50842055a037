//! Which task a drive may claim next.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use th_error::{Error, Result};
use th_journal::{Claimant, Pause, Task, Wanted};
use th_proc::table;
use th_team::Team;

use crate::Context;

/// Short, so that a runner on another host can soon take over from a dead one.
pub const LEASE_TERM: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Queue {
    /// Personas whose last task met trouble with the machine, and since when.
    resting: HashMap<String, Instant>,
}

#[derive(Default)]
pub struct Found {
    pub task: Option<Task>,
    /// Of the pauses that hold back a task, the one that ends first.
    pub held_by: Option<Pause>,
    /// Why personas that have tasks cannot run here.
    pub problems: Vec<Error>,
}

impl Found {
    /// Whether `--until-idle` should wait: for a back-off, yes; for a limit that lasts hours, no.
    pub fn resumes_soon(&self) -> bool {
        self.held_by.as_ref().is_some_and(|pause| pause.until < Timestamp::now() + Duration::from_mins(2))
    }
}

impl Queue {
    pub fn rest(&mut self, persona: String) {
        self.resting.insert(persona, Instant::now());
    }

    /// Claims the next task whose persona can run now and whose project is not among `busy`.
    pub fn claim(&self, context: &Context, busy: &[PathBuf]) -> Result<Found> {
        let Context { team, journal, .. } = context;
        let found = RefCell::new(Found::default());
        let is_paused = |pauses: &[Pause], name: &str| {
            let Ok(persona) = team.roster.pick(Some(name)) else { return false };
            let holding = pauses.iter().filter(|pause| pause.holds(&persona.account()));
            let Some(pause) = holding.max_by_key(|pause| pause.until) else { return false };
            let held_by = &mut found.borrow_mut().held_by;
            *held_by = held_by.take().into_iter().chain([pause.clone()]).min_by_key(|pause| pause.until);
            true
        };
        let can_run = |name: &str| {
            // A task whose persona has left the team is claimed, to be blocked where the operator sees it.
            // Among several hosts, it may be known to another.
            let Ok(persona) = team.roster.pick(Some(name)) else { return !journal.is_shared() };
            let is_resting =
                self.resting.get(name).is_some_and(|since| since.elapsed() < Duration::from_secs(30));
            !is_resting
                && th_agent::check(persona)
                    .map_err(|problem| found.borrow_mut().problems.push(problem))
                    .is_ok()
        };
        let verdicts: RefCell<HashMap<String, bool>> = RefCell::default();
        let admit = |pauses: &[Pause], name: &str, project: Option<&Path>| {
            !is_paused(pauses, name)
                && *verdicts.borrow_mut().entry(name.into()).or_insert_with(|| can_run(name))
                && !(journal.is_shared()
                    && team
                        .roster
                        .named(name)
                        .is_some_and(|persona| !team.project(persona, project).is_dir()))
                && (busy.is_empty()
                    || exclusive_project(team, name, project).is_none_or(|dir| !busy.contains(&dir)))
        };
        let task = journal.claim(
            Wanted::NextGivenPauses(&team.settings.limits, &admit),
            Claimant::Runner { holder: &table::own_name(), term: LEASE_TERM },
        )?;
        Ok(Found { task, ..found.take() })
    }
}

/// The task's project, if that is outside git and so takes one task at a time. A lock enforces it;
/// this keeps a job from being spent on waiting for that lock.
pub fn exclusive_project(team: &Team, persona: &str, of_task: Option<&Path>) -> Option<PathBuf> {
    let dir = team.project(team.roster.pick(Some(persona)).ok()?, of_task).canonicalize().ok()?;
    (!dir.ancestors().any(|above| above.join(".git").is_file() || above.join(".git/HEAD").exists()))
        .then_some(dir)
}
