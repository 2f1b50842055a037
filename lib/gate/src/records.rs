//! What the gate prints and the journal keeps.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use th_cli::{Page, Record, Tone};

use crate::junit::{Outcome, Outcomes};

/// One run of one check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "receipt")]
pub struct Receipt {
    pub name: String,
    pub run: String,
    /// A hash of the check and its policy.
    pub definition: String,
    pub passed: bool,
    pub advisory: bool,
    /// `None` if it ran out of time.
    pub exit: Option<i32>,
    /// The git tree that it ran on.
    pub tree: Option<String>,
    pub duration_ms: u64,
    pub log: Option<PathBuf>,
    pub tests: Option<Tally>,
    /// A JSON file with each test's outcome.
    pub outcomes: Option<PathBuf>,
    /// A linter's findings, and whatever else is worth knowing.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

impl Tally {
    pub(crate) fn of(outcomes: &Outcomes) -> Tally {
        let [passed, skipped] = [Outcome::Passed, Outcome::Skipped]
            .map(|kind| outcomes.values().filter(|outcome| **outcome == kind).count());
        Tally { passed, skipped, failed: outcomes.len() - passed - skipped }
    }
}

/// One reason to refuse.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "blocker")]
pub struct Blocker {
    pub code: String,
    /// The check or path. With `code` it tells whether a later verdict has the same blocker.
    pub subject: String,
    pub message: String,
    pub fix: String,
    /// The head and tail of what a failed check printed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
}

impl Blocker {
    pub fn new(code: &str, subject: impl ToString, message: String, fix: impl Into<String>) -> Blocker {
        Blocker {
            code: code.into(),
            subject: subject.to_string(),
            message,
            fix: fix.into(),
            output: String::new(),
        }
    }

    pub fn is_same_as(&self, other: &Blocker) -> bool {
        (&self.code, &self.subject) == (&other.code, &other.subject)
    }

    /// Whether honest work can be in this state, which only the operator can tell.
    pub fn is_a_matter_of_judgement(&self) -> bool {
        ["test-removed", "test-skipped", "protected-path", "no-red", "red-not-green"]
            .contains(&self.code.as_str())
    }

    pub fn awaits_signature(&self) -> bool {
        self.code == "unsigned"
    }

    pub fn for_an_agent(&self) -> String {
        let output: String = self.output.lines().map(|line| format!("\n    {line}")).collect();
        format!("- {}. Fix: {}.{output}", self.message, self.fix)
    }
}

impl Record for Receipt {
    fn show(&self, page: &mut Page) {
        let (tone, word) = match (self.passed, self.advisory) {
            (true, _) => (Tone::Good, "pass"),
            (false, true) => (Tone::Attention, "warn"),
            (false, false) => (Tone::Bad, "fail"),
        };
        page.cell(tone, word, 4).put(Tone::Plain, &self.name);
        if let Some(Tally { passed, failed, skipped }) = self.tests {
            page.put(Tone::Plain, format_args!("  {passed} passed, {failed} failed, {skipped} skipped"));
        }
        page.line(Tone::Quiet, format_args!("  {:.1} s", self.duration_ms as f64 / 1000.0));
        page.block("  ", &self.notes.join("\n"));
    }
}

impl Record for Blocker {
    fn show(&self, page: &mut Page) {
        page.cell(Tone::Bad, &self.code, 0).line(Tone::Plain, &self.message).block("  | ", &self.output);
        page.put(Tone::Strong, "  fix: ").line(Tone::Plain, &self.fix);
    }
}
