//! What the gate prints and the journal keeps.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use th_cli::{Page, Record, Tone};
use th_proc::Finished;

use crate::Check;

/// One run of one check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "receipt")]
pub struct Receipt {
    pub name: String,
    pub run: String,
    pub passed: bool,
    /// `None` if it ran out of time.
    pub exit: Option<i32>,
    /// The git tree that it ran on.
    pub tree: Option<String>,
    pub duration_ms: u64,
    pub log: Option<PathBuf>,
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

    pub(crate) fn failed(check: &Check, finished: Finished) -> Blocker {
        let code = if finished.end.is_ok() { "check-failed" } else { "check-timeout" };
        let message = format!("the check `{}` {}", check.name(), finished.ending());
        let fix = format!("make `{}` pass", check.run);
        Blocker { output: finished.output, ..Blocker::new(code, check.name(), message, fix) }
    }

    pub(crate) fn protected(path: &Path) -> Blocker {
        let message = format!("{} is protected, and was changed", path.display());
        Blocker::new("protected-path", path.display(), message, "put it back as it is in the base commit")
    }

    pub(crate) fn stale(check: &str, edited: &[PathBuf]) -> Blocker {
        let named: Vec<_> = edited.iter().take(5).map(|path| path.to_string_lossy()).collect();
        let message = format!("tracked files changed while the check `{check}` ran: {}", named.join(", "));
        Blocker::new(
            "stale-receipt",
            check,
            message,
            "run the check yourself and keep what it changes, or stop it from writing them",
        )
    }
}

impl Record for Receipt {
    fn show(&self, page: &mut Page) {
        let (tone, word) = if self.passed { (Tone::Good, "pass") } else { (Tone::Bad, "fail") };
        page.cell(tone, word, 4).put(Tone::Plain, &self.name);
        page.line(Tone::Quiet, format_args!("  {:.1} s", self.duration_ms as f64 / 1000.0));
    }
}

impl Record for Blocker {
    fn show(&self, page: &mut Page) {
        page.cell(Tone::Bad, &self.code, 0).line(Tone::Plain, &self.message).block("  | ", &self.output);
        page.put(Tone::Strong, "  fix: ").line(Tone::Plain, &self.fix);
    }
}
