//! The verbs that write notes.

use th_cli::{Answer, Args, Flag, Out, TEAM, Tone, Value, Verb, hook, input};
use th_curate::{Curator, Pin, Pinned};
use th_error::Result;
use th_memory::Home;
use th_notes::{Kind, Pinner};
use th_reflect::verbs::{self, DRY_RUN, LIMIT, NOW, PERSONA, PRICE, SESSION, SINCE};
use th_spool::Caller;

use crate::{STORE, TOOL, home};

const KIND: Flag =
    Flag::with("kind", Value::OneOf(Kind::NAMES), "What it is (default: directive; an agent's, decision).");
const OWNER: Flag =
    Flag::with("persona", Value::Text("NAME"), "For this persona alone (default: the whole team).");
const REPLACES: Flag = Flag::with("replaces", Value::Text("ID"), "Drop this note in its favour.");

pub const PIN: Verb = Verb {
    name: "pin",
    operands: "TEXT...",
    about: "put something into every briefing from now on",
    flags: &[STORE, KIND, OWNER, REPLACES],
    examples: &["th-mem-ingest pin Never deploy on a Friday"],
    run: pin,
};

pub const PLAN: Verb = Verb {
    name: "plan",
    operands: "",
    about: "scan, and print turn requests that ask what is worth noting",
    flags: &[STORE, NOW, SESSION, SINCE, LIMIT, PERSONA, DRY_RUN, PRICE],
    examples: &[
        "th-mem-ingest plan | th-run | th-mem-ingest apply",
        "th-mem-ingest plan --since march --dry-run",
    ],
    run: |args, out| verbs::plan(&Curator::open(home(args)?)?, args, out),
};

pub const APPLY: Verb = Verb {
    name: "apply",
    operands: "[ID]",
    about: "check the answers in th-run's events and write the notes; with ID, read that one answer",
    flags: &[STORE],
    examples: &["th-mem-ingest apply notes-5be2c1d07a9f3e44 < answer.json"],
    run: |args, out| verbs::apply(&Curator::open(home(args)?)?, args, out),
};

pub const RUN: Verb = Verb {
    name: "run",
    operands: "",
    about: "plan, have th-run answer, and apply",
    flags: &[STORE, NOW, SESSION, SINCE, LIMIT, PERSONA],
    examples: &["th-mem-ingest run --now"],
    run: |args, out| verbs::run(&Curator::open(home(args)?)?, args, out),
};

fn pin(args: &Args, out: &Out) -> Result<Answer> {
    let pin = Pin {
        text: input::text(args.words_from(0).unwrap_or_default())?,
        kind: args.text(&KIND)?.and_then(Kind::named),
        persona: args.string(&OWNER)?,
        replaces: args.string(&REPLACES)?,
    };
    let by = if hook::is_called_by_agent() { Pinner::Agent } else { Pinner::Operator };
    let pinned: Pinned = match th_spool::of_this_box(args.path(&TEAM)).filter(|_| !args.has(&STORE)) {
        Some(spool) => th_spool::ask(&spool, TOOL.name, &pin)?,
        None => Curator::open(home(args)?)?.pin(pin, by, None)?,
    };
    out.emit_as([&pinned], |page| {
        let whose = if pinned.by == Pinner::Agent { ", as an agent's" } else { "" };
        page.line(Tone::Plain, format_args!("pinned {:.8} in {}{whose}", pinned.id, pinned.page));
    });
    Ok(Answer::Yes)
}

/// An agent in a box pins for itself alone, so that it cannot steer a persona with wider rights.
pub fn pin_for(Caller { team, persona, task, request, .. }: Caller<Pin>) -> Result<Pinned> {
    let pin = Pin { persona: Some(persona), replaces: None, ..request };
    Curator::open(Home::find(None, Some(&team))?)?.pin(pin, Pinner::Agent, task.as_deref())
}
