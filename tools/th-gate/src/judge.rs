//! `th-gate check` and `th-gate red`.

use serde_json::json;
use th_cli::{Answer, Args, Out, Tone, Verb};
use th_error::{Error, Result};
use th_gate::{Blocker, POLICY_FILE};

use crate::subject::{ACCESS, ALLOW_REMOVING, BASE, CHECK as OWN_CHECK, DIR, NETWORK, Subject};

pub const CHECK: Verb = Verb {
    name: "check",
    operands: "",
    about: "Run the checks, and say what blocks the work.",
    flags: &[DIR, BASE, OWN_CHECK, ALLOW_REMOVING, NETWORK, ACCESS],
    examples: &["th-gate check --check 'cargo test'", "th-gate check -C ../shop --base main"],
    run: check,
};

pub const RED: Verb = Verb {
    name: "red",
    operands: "",
    about: "Run the tests, and record the new ones that fail, for tdd: true.",
    flags: &[DIR, BASE, NETWORK, ACCESS],
    examples: &["th-gate red --base main"],
    run: red,
};

fn check(args: &Args, out: &Out) -> Result<Answer> {
    let mut verdict =
        Subject::named_by(args)?.with_gate(args, |gate| gate.judge(|receipt| out.emit(receipt)))?;
    if verdict.receipts.iter().all(|receipt| receipt.advisory) {
        let fix = format!("pass --check COMMAND, or list `checks` in {POLICY_FILE}");
        verdict.blockers.push(Blocker::new("no-checks", "", "there is no check to pass".into(), fix));
    }
    for text in &verdict.notes {
        out.emit_as([json!({"type": "remark", "text": text})], |page| {
            page.line(Tone::Attention, text);
        });
    }
    verdict.blockers.iter().for_each(|blocker| out.emit(blocker));
    Ok(verdict.blockers.is_empty().into())
}

fn red(args: &Args, out: &Out) -> Result<Answer> {
    let tests = Subject::named_by(args)?.with_gate(args, |gate| gate.red())?;
    if tests.is_empty() {
        return Err(Error::refused("not-red", "no new test fails in a check that has `junit`")
            .hint("write one that fails by an assertion; an error or a broken build does not count"));
    }
    out.emit_as([json!({"type": "red", "tests": tests})], |page| {
        for test in &tests {
            page.cell(Tone::Bad, "red", 4).line(Tone::Plain, test);
        }
    });
    Ok(Answer::Yes)
}
