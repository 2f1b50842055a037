//! One run of one check, and what it shows by itself.

use std::path::Path;
use std::time::Instant;

use th_error::Result;
use th_proc::logs::Log;
use th_proc::{Finished, Stop, Watch};
use th_sandbox::Plan;

use crate::junit::{Outcome, Outcomes, Tests};
use crate::reports::{Reports, Unusable};
use crate::sarif::{self, Finding};
use crate::{Blocker, Check};

pub struct Run {
    pub finished: Finished,
    pub duration_ms: u64,
    /// `None` without a usable JUnit report.
    pub tests: Option<Tests>,
    pub findings: Vec<Finding>,
    unusable: Option<Unusable>,
}

impl Run {
    pub fn of(check: &Check, sandbox: &Plan, stop: &Stop, log: Log) -> Result<Run> {
        let project: &Path = &sandbox.area.dir;
        let stamps = |reports: &Option<Reports>| {
            reports.as_ref().map(|reports| reports.stamps(project)).unwrap_or_default()
        };
        let (junit_before, sarif_before, started) =
            (stamps(&check.junit), stamps(&check.sarif), Instant::now());
        let finished = sandbox.run(&check.run, &mut Watch::new(check.deadlines(), stop, log))?;
        let duration_ms = started.elapsed().as_millis() as u64;

        // An id with an absolute path in it must be the same in a scratch copy.
        let here = format!("{}/", project.display());
        let (mut tests, mut findings) = (Tests::default(), Vec::new());
        let junit = check
            .junit
            .as_ref()
            .map(|junit| junit.read_new(project, &junit_before, |xml| tests.read(&xml.replace(&here, ""))));
        let add_findings = |json: &str| sarif::read(json, project).map(|found| findings.extend(found));
        let sarif = check.sarif.as_ref().map(|sarif| sarif.read_new(project, &sarif_before, add_findings));
        let tests = matches!(junit, Some(Ok(()))).then_some(tests);
        findings.sort_by_key(|finding| !finding.is_error);
        let unusable = junit.into_iter().chain(sarif).find_map(Result::err);
        Ok(Run { finished, duration_ms, tests, findings, unusable })
    }

    pub fn outcomes(&self) -> Option<&Outcomes> {
        self.tests.as_ref().map(|tests| &tests.outcomes)
    }

    /// The most telling reason why the check did not pass.
    pub fn failure(&self, check: &Check, at_base: Option<&Outcomes>) -> Option<Blocker> {
        let failing = self.tests.as_ref().filter(|tests| !tests.complaints.is_empty());
        let has_errors = self.findings.iter().any(|finding| finding.is_error);
        if self.finished.end.is_err() {
            Some(Blocker::failed(check, &self.finished))
        } else if let Some(tests) = failing {
            Some(Blocker::failing_tests(check, tests, at_base))
        } else if has_errors || !(self.finished.succeeded() || self.findings.is_empty()) {
            Some(Blocker::findings(check, &self.findings))
        } else if !self.finished.succeeded() {
            Some(Blocker::failed(check, &self.finished))
        } else if let Some(unusable) = &self.unusable {
            Some(Blocker::unusable(check, unusable))
        } else {
            let has_none =
                |outcomes: &&Outcomes| outcomes.values().all(|outcome| *outcome == Outcome::Skipped);
            self.outcomes().filter(has_none).map(|_| Blocker::no_tests(check))
        }
    }
}
