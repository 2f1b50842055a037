//! Finds what goes wrong with a team in practice, and gives the fix for each.
//!
//! It creates and changes nothing, and calls no model. The only network it uses is Slack's, to ask about the tokens.

mod billing;
mod config;
mod programs;
mod slack;
mod state;

use std::path::Path;

use serde::Serialize;
use th_cli::{Page, Record, Tone};
use th_error::{Error, Result};
use th_team::{Secrets, Team};

#[derive(Serialize)]
#[serde(tag = "type", rename = "finding")]
pub struct Finding {
    pub check: &'static str,
    pub level: Level,
    pub message: String,
    pub fix: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Ok,
    /// The team works, but perhaps not as its operator expects.
    Warning,
    Problem,
}

/// Hands each finding to `tell` as it is made. What needs a sound configuration is passed over without one.
pub fn examine(root: &Path, tell: &mut dyn FnMut(Finding)) -> Result<()> {
    let team = match Team::open(root) {
        Err(error) if error.code == "no-team" => return Err(error),
        team => team,
    };
    let mut run = |check, work: &dyn Fn(&mut Check) -> Result<String>| {
        let mut found = Check { name: check, findings: Vec::new() };
        match work(&mut found) {
            Err(error) => found.fail(error),
            Ok(summary) if found.findings.is_empty() => found.add(Level::Ok, summary, None),
            Ok(_) => {}
        }
        found.findings.into_iter().for_each(&mut *tell);
    };
    if team.as_ref().is_ok_and(th_tiger::awaits_import) {
        // Its project and its secrets are not yet where th looks, so the rest would only mislead.
        run("config", &|_| {
            Err(Error::new(
                "not-imported",
                "this team has tigerharness's skills, which steer agents to its commands",
            )
            .hint("run `th-init import`"))
        });
        return Ok(());
    }
    run("config", &|check| config::examine(check, team.as_ref().map_err(Error::clone)?));
    run("modes", &|check| state::modes(check, root));
    run("databases", &|check| state::databases(check, root, team.as_ref().ok()));
    run("disk", &|check| state::disk(check, root));
    let Ok(team) = &team else { return Ok(()) };
    let units = th_upkeep::units::installed(team);
    run("files", &|check| config::shipped(check, team));
    run("programs", &|check| programs::in_shell(check, team));
    run("service", &|check| programs::in_service(check, team, &units));
    run("sandbox", &|check| programs::sandbox(check, team));
    if let Ok(secrets) = Secrets::of(team) {
        run("billing", &|check| billing::examine(check, team, &secrets, !units.is_empty()));
        run("slack", &|check| slack::examine(check, team, &secrets));
    }
    run("outbox", &|check| state::outbox(check, team));
    run("memory", &|check| state::memory(check, team));
    Ok(())
}

/// One subject's faults. With none, what its function returns is the good news.
struct Check {
    name: &'static str,
    findings: Vec<Finding>,
}

impl Check {
    fn warn(&mut self, message: impl Into<String>, fix: impl Into<String>) {
        self.add(Level::Warning, message.into(), Some(fix.into()));
    }

    fn problem(&mut self, message: impl Into<String>, fix: impl Into<String>) {
        self.add(Level::Problem, message.into(), Some(fix.into()));
    }

    fn fail(&mut self, error: Error) {
        self.problem(error.message, error.hint.unwrap_or("correct that, then run this again".into()));
    }

    /// Several personas often share a fault.
    fn add(&mut self, level: Level, message: String, fix: Option<String>) {
        if self.findings.iter().all(|finding| finding.message != message) {
            self.findings.push(Finding { check: self.name, level, message, fix });
        }
    }
}

impl Record for Finding {
    fn show(&self, page: &mut Page) {
        const MARGIN: &str = "                    ";
        let (tone, word) = match self.level {
            Level::Ok => (Tone::Good, "ok"),
            Level::Warning => (Tone::Attention, "warning"),
            Level::Problem => (Tone::Bad, "problem"),
        };
        let (first, rest) = self.message.split_once('\n').unwrap_or((&self.message, ""));
        page.put(tone, format_args!("{word:9}")).line(Tone::Plain, format_args!("{:11}{first}", self.check));
        page.block(MARGIN, rest);
        if let Some(fix) = &self.fix {
            page.put(Tone::Strong, format_args!("{MARGIN}fix: ")).line(Tone::Plain, fix);
        }
    }
}
