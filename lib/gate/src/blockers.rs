//! The gate's reasons to refuse, each in words that an agent can act on.

use std::path::{Path, PathBuf};

use th_cli::counted;
use th_proc::{Excerpt, Finished};

use crate::junit::{Outcome, Outcomes, Tests};
use crate::reports::Unusable;
use crate::sarif::Finding;
use crate::{Blocker, Check, digest};

/// The most that a blocker's `output` takes of a prompt.
const BUDGET: usize = 4000;
const OR_INSIST: &str = "if this is meant, say why and say done again, and the operator will decide";

/// As many whole lines as fit, and a count of the others.
pub fn listing(lines: impl ExactSizeIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let (total, mut room) = (lines.len(), BUDGET);
    let fits = |line: &String| room.checked_sub(line.len() + 1).map(|left| room = left).is_some();
    let mut shown: Vec<String> =
        lines.map(|line| Excerpt::of(line.as_ref(), BUDGET / 3)).take_while(fits).collect();
    shown.extend((shown.len() < total).then(|| format!("and {} more", total - shown.len())));
    shown
}

impl Blocker {
    pub(crate) fn failed(check: &Check, finished: &Finished) -> Blocker {
        let code = if finished.end.is_ok() { "check-failed" } else { "check-timeout" };
        let message = format!("the check `{}` {}", check.name(), finished.ending());
        let fix = format!("make `{}` pass", check.run);
        Blocker { output: finished.output.clone(), ..Blocker::new(code, check.name(), message, fix) }
    }

    pub(crate) fn failing_tests(check: &Check, tests: &Tests, at_base: Option<&Outcomes>) -> Blocker {
        /// The others are only named.
        const QUOTED: usize = 3;
        let is_old = |id: &str| at_base.is_some_and(|base| base.get(id) >= Some(&Outcome::Failed));
        let mut failing: Vec<(&String, &String)> = tests.complaints.iter().collect();
        failing.sort_by_key(|(id, _)| is_old(id));
        let ids: Vec<&String> = failing.iter().map(|(id, _)| *id).collect();
        let describe = |(rank, (id, said)): (usize, &(&String, &String))| {
            let label = if is_old(id) { " (already failed at the base)" } else { "" };
            let quote = said.lines().filter(|_| rank < QUOTED).map(|line| format!("\n  {line}"));
            format!("{id}{label}{}", quote.collect::<String>())
        };
        let message = format!("the check `{}` has {}", check.name(), counted(ids.len(), "failing test"));
        let fix = format!("make them pass under `{}`, without weakening them", check.run);
        let output = listing(failing.iter().enumerate().map(describe)).join("\n");
        Blocker { output, ..Blocker::new("test-failed", subject(&ids), message, fix) }
    }

    pub(crate) fn findings(check: &Check, findings: &[Finding]) -> Blocker {
        let message = format!("the check `{}` has {}", check.name(), counted(findings.len(), "finding"));
        let output = listing(findings.iter().map(|finding| &finding.line)).join("\n");
        Blocker { output, ..Blocker::new("lint-failed", check.name(), message, "correct those lines") }
    }

    pub(crate) fn unusable(check: &Check, unusable: &Unusable) -> Blocker {
        let (code, what) = match unusable {
            Unusable::Missing(pattern) => ("report-missing", format!("wrote no report at {pattern}")),
            Unusable::Malformed(why) => {
                ("report-malformed", format!("wrote a report that cannot be read: {why}"))
            }
        };
        let fix = format!(
            "let `{}` run to its end and write its own report; an earlier one does not count",
            check.run
        );
        Blocker::new(
            code,
            check.name(),
            Excerpt::of(&format!("the check `{}` {what}", check.name()), BUDGET),
            fix,
        )
    }

    pub(crate) fn no_tests(check: &Check) -> Blocker {
        let message = format!("the check `{}` ran no test", check.name());
        Blocker::new(
            "no-tests",
            check.name(),
            message,
            "undo whatever skips or deselects the tests, or add one",
        )
    }

    /// `None` if there are no `ids`.
    pub(crate) fn about_tests(code: &str, ids: &[&String], what: &str, fix: &str) -> Option<Blocker> {
        let (message, fix) =
            (format!("{} {what}", counted(ids.len(), "test")), format!("{fix}; {OR_INSIST}"));
        let output = listing(ids.iter()).join("\n");
        (!ids.is_empty()).then(|| Blocker { output, ..Blocker::new(code, subject(ids), message, fix) })
    }

    pub(crate) fn no_red(base: Option<&str>) -> Blocker {
        let base = base.map_or(String::new(), |base| format!(" --base {base:.12}"));
        let fix = format!(
            "have a new test fail without the change, by an assertion and not an error; end that turn with \
             `TH: continue`, or by hand run `th-gate red{base}`; then make it pass. If no test fits this work, say why and say done again"
        );
        Blocker::new("no-red", "", "no test was seen to fail before the change".into(), fix)
    }

    pub(crate) fn unsigned(tree: &str) -> Blocker {
        let message =
            format!("no allowed signer has signed receipts for the tree {tree:.12} under this policy");
        Blocker::new(
            "unsigned",
            tree,
            message,
            "have CI sign this very tree, and give its record to `th-gate accept`",
        )
    }

    pub(crate) fn protected(path: &Path) -> Blocker {
        let message = format!("{} is protected, and was changed", path.display());
        Blocker::new(
            "protected-path",
            path.display(),
            message,
            format!("put it back as it is in the base commit; {OR_INSIST}"),
        )
    }

    pub(crate) fn stale(check: &str, edited: &[PathBuf]) -> Blocker {
        let named: Vec<_> = edited.iter().take(5).map(|path| path.to_string_lossy()).collect();
        let message = format!("tracked files changed while the check `{check}` ran: {}", named.join(", "));
        let fix = "run the check yourself and keep what it changes, or stop it from writing them";
        Blocker::new("stale-receipt", check, message, fix)
    }
}

/// Names exactly this set, so that a waiver covers no other test.
fn subject(ids: &[&String]) -> String {
    match ids {
        [id] => Excerpt::of(id, 1000),
        _ => format!("{} tests {:.16}", ids.len(), digest(&format!("{ids:?}"))),
    }
}
