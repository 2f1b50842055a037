//! Red before green: the tests that were seen to fail, and must pass in the end.

use std::collections::{BTreeMap, BTreeSet};

use globset::GlobSet;
use serde::{Deserialize, Serialize};
use th_error::Result;
use th_proc::logs::Log;

use crate::blockers::listing;
use crate::junit::{Outcome, Outcomes};
use crate::run::Run;
use crate::stand_ins::{Blocks, unloaded};
use crate::{Blocker, Gate, store};

#[derive(Default, Serialize, Deserialize)]
pub struct Red {
    tests: BTreeSet<String>,
    /// Each test file's content when it was first there in a red run.
    files: BTreeMap<String, String>,
}

impl Gate<'_> {
    /// Runs the tests, and records those that really fail. Returns them.
    pub fn red(&self) -> Result<Vec<String>> {
        let mut failing = Vec::new();
        for check in self.policy.checks.iter().filter(|check| check.binds_tests()) {
            let at_base = self.baseline(check)?;
            let run = Run::of(
                check,
                self.sandbox,
                self.stop,
                Log::append_to(&self.log_stem.with_added_extension("red.log")),
            )?;
            failing.extend(run.outcomes().into_iter().flat_map(|now| newly_red(now, at_base.as_ref())));
        }
        if !failing.is_empty() {
            let mut red = self.recorded_red().unwrap_or_default();
            red.tests.extend(failing.iter().cloned());
            red.files = self.test_files()?.into_iter().chain(red.files).collect();
            store::save("red", &self.red_key(), &red)?;
        }
        Ok(failing)
    }

    pub fn has_red(&self) -> bool {
        self.recorded_red().is_some()
    }

    /// What stands in the way, and a note on test files that were edited since.
    pub(crate) fn judge_green(
        &self,
        passed: &BTreeSet<String>,
        may_go: &GlobSet,
    ) -> Result<(Option<Blocker>, Vec<String>)> {
        let Some(red) = self.recorded_red() else {
            return Ok((Some(Blocker::no_red(self.began)), Vec::new()));
        };
        let missing: Vec<&String> = red.tests.difference(passed).filter(|id| !may_go.is_match(id)).collect();
        let blocker = match red.tests.is_disjoint(passed) && missing.is_empty() {
            true => Some(Blocker::no_red(self.began)),
            false => Blocker::about_tests(
                "red-not-green",
                &missing,
                "failed before and did not pass now",
                "make them pass under their names",
            ),
        };
        let now = self.test_files()?;
        let edited = red.files.iter().filter(|(path, blob)| now.get(*path) != Some(blob));
        let notes: Vec<String> =
            edited.map(|(path, _)| format!("{path} was edited between red and green")).collect();
        Ok((blocker, listing(notes.iter())))
    }

    fn recorded_red(&self) -> Option<Red> {
        store::load("red", &self.red_key())
    }

    fn red_key(&self) -> String {
        format!("{} {}", self.sandbox.area.dir.display(), self.began.unwrap_or_default())
    }

    fn test_files(&self) -> Result<BTreeMap<String, String>> {
        let mut files = self.revision.map_or(Ok(BTreeMap::new()), |revision| revision.snapshot.blobs())?;
        files.retain(|path, _| ["test", "spec"].iter().any(|word| path.to_lowercase().contains(word)));
        Ok(files)
    }
}

/// Breaking a test that passed at the base shows nothing about the work.
fn newly_red<'a>(now: &'a Outcomes, at_base: Option<&'a Outcomes>) -> impl Iterator<Item = String> + 'a {
    let passed_before = move |id: &str| at_base.is_some_and(|base| base.get(id) == Some(&Outcome::Passed));
    let blocks = Blocks::of(now);
    now.iter()
        .filter(move |(id, outcome)| **outcome == Outcome::Failed && !passed_before(id))
        .filter(move |(id, outcome)| unloaded(id, outcome).is_none() && !blocks.failed_to_start(id))
        .map(|(id, _)| id.clone())
}
