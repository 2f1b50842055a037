//! The tests of the base commit: running them once, and finding those that the work has lost.

use std::fs;
use std::path::Path;

use globset::GlobSet;
use th_error::{Cannot, Result};
use th_proc::logs::Log;
use th_sandbox::{Area, Plan};

use crate::junit::{Outcome, Outcomes};
use crate::lend::lend;
use crate::run::Run;
use crate::stand_ins::{Blocks, unloaded};
use crate::{Blocker, Check, Gate, Revision, store};

impl Gate<'_> {
    /// Runs the base's tests now, before an agent can touch the dependencies that they use.
    pub fn take_baselines(&self) -> Result<()> {
        self.policy.checks.iter().try_for_each(|check| self.baseline(check).map(drop))
    }

    /// `None` where there is no base, or the check writes no report there.
    pub(crate) fn baseline(&self, check: &Check) -> Result<Option<Outcomes>> {
        let Some(revision @ Revision { snapshot, base: Some(base), prefix }) =
            self.revision.filter(|_| check.binds_tests())
        else {
            return Ok(None);
        };
        // Another version may give the same tests other ids.
        let version = env!("CARGO_PKG_VERSION");
        let key = format!("{version} {} {prefix} {}", snapshot.tree_of(base)?, self.policy.definition(check));
        if let Some(known) = store::load("baselines", &key) {
            return Ok(Some(known));
        }
        let scratch = store::scratch()?;
        let top = scratch.path().canonicalize().cannot("find", scratch.path().display())?;
        snapshot.export(base, &top)?;
        lend(revision, self.policy, &th_sandbox::secrets(self.sandbox.team, false)?, &top)?;
        let dir: std::path::PathBuf = top.join(prefix).components().collect();
        fs::create_dir_all(&dir).cannot("create a folder in", top.display())?;
        let variables = self.sandbox.variables.iter().cloned().chain(for_python(&dir)).collect();
        let area = Area { dir, writable: Some(top), ..self.sandbox.area.clone() };
        let log = Log::append_to(&self.log_stem.with_added_extension("base.log"));
        let run = Run::of(check, &Plan { area, variables, ..self.sandbox.clone() }, self.stop, log)?;
        let _ = th_proc::remove_any(scratch.path());
        // A run in which no test could even start says nothing, and may be this machine's fault.
        let is_sound =
            |all: &Outcomes| all.is_empty() || all.values().any(|outcome| *outcome != Outcome::Error);
        let outcomes = run.tests.filter(|_| run.finished.end.is_ok()).map(|tests| tests.outcomes);
        if let Some(sound) = outcomes.as_ref().filter(|all| is_sound(all)) {
            let _ = store::save("baselines", &key, sound);
        }
        Ok(outcomes)
    }
}

pub fn lost_tests(at_base: &Outcomes, now: &Outcomes, may_go: &GlobSet) -> Vec<Blocker> {
    let (blocks_before, blocks_now) = (Blocks::of(at_base), Blocks::of(now));
    let became = |outcome: Option<&Outcome>| -> Vec<&String> {
        let ran =
            at_base.iter().filter(|(id, before)| **before != Outcome::Skipped && now.get(*id) == outcome);
        // A file that loads now has its tests in place of that one entry.
        let has_tests = |file: &str| now.keys().any(|id| id.starts_with(file));
        ran.filter(|(id, before)| !unloaded(id, before).is_some_and(has_tests) && !may_go.is_match(id))
            .map(|(id, _)| id)
            .filter(|id| !(blocks_before.failed_to_start(id) && blocks_now.ran(id)))
            .collect()
    };
    // What fails to load is reported as that, and not also as removed.
    let fails_to_load =
        now.iter().any(|(id, outcome)| unloaded(id, outcome).is_some() && !at_base.contains_key(id));
    let removed = if fails_to_load { Vec::new() } else { became(None) };
    let skipped = became(Some(&Outcome::Skipped));
    let removed = Blocker::about_tests(
        "test-removed",
        &removed,
        "of the base commit no longer ran",
        "bring them back under their names",
    );
    let skipped = Blocker::about_tests(
        "test-skipped",
        &skipped,
        "of the base commit became skipped",
        "make them run again",
    );
    removed.into_iter().chain(skipped).collect()
}

/// pytest would run nothing if one file fails to load, and an editable install would supply the work's code.
fn for_python(project: &Path) -> [(&'static str, String); 2] {
    let inherited = |name| std::env::var(name).unwrap_or_default();
    let path = format!("{0}/src:{0}:{1}", project.display(), inherited("PYTHONPATH"));
    [
        ("PYTEST_ADDOPTS", inherited("PYTEST_ADDOPTS") + " --continue-on-collection-errors"),
        ("PYTHONPATH", path.trim_end_matches(':').into()),
    ]
}
