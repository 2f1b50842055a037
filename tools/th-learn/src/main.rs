//! th-learn: keeps a library of skills learned from real work.

mod hook;
mod views;

use std::num::NonZeroUsize;
use std::process::ExitCode;

use th_cli::{Answer, Args, Flag, Out, TEAM, Tool, Value, Verb, input};
use th_error::{Error, Result};
use th_memory::Home;
use th_reflect::verbs::{self, DRY_RUN, ENDED, LIMIT, NOW, PERSONA, PRICE, SESSION, SINCE};
use th_skills::{Entry, Library};

const GLOBAL: Flag = Flag::switch(
    "global",
    "Use your own library, which serves every project, and not the team's or the project's.",
);
const TOOL_CALLS: Flag =
    Flag::with("tool-calls", Value::Text("N"), "Reflect after every N tool calls (default: 50).");
const ALL: Flag = Flag::switch("all", "Include archived skills.");

const TOOL: Tool = Tool {
    name: "th-learn",
    about: "keep a library of skills learned from real work",
    manual: "A model reads a redacted episode beside the index, and proposes to create, patch, merge or retire a skill. \
th-learn checks the answer and writes all of it or nothing. The library is the team's .claude/skills, or with no team \
that of the project here.

A skill that a person wrote or edited is never touched. Scripts, global skills and skills from a task that is not \
verified stay proposals until they are approved. Every change and rejection is in the ledger, and can be undone.

plan exits with 1 if nothing is due. apply and run exit with 1 if a turn failed, and with 2 if an answer was rejected.",
    verbs: &[
        Verb {
            name: "plan",
            operands: "",
            about: "scan, and print turn requests that ask what has been learned",
            flags: &[GLOBAL, NOW, SESSION, ENDED, SINCE, LIMIT, PERSONA, TOOL_CALLS, DRY_RUN, PRICE],
            examples: &["th-learn plan | th-run | th-learn apply"],
            run: |args, out| verbs::plan(&library(args)?, args, out),
        },
        Verb {
            name: "apply",
            operands: "[ID]",
            about: "check the answers in th-run's events and write the skills; with ID, read that one answer",
            flags: &[GLOBAL],
            examples: &["th-learn apply skills-5be2c1d07a9f3e44 < answer.json"],
            run: |args, out| verbs::apply(&library(args)?, args, out),
        },
        Verb {
            name: "run",
            operands: "",
            about: "plan, have th-run answer, and apply",
            flags: &[GLOBAL, NOW, SESSION, ENDED, SINCE, LIMIT, PERSONA, TOOL_CALLS],
            examples: &["th-learn run | th-notify -", "th-learn run --now --limit 1"],
            run: |args, out| verbs::run(&library(args)?, args, out),
        },
        Verb {
            name: "list",
            operands: "",
            about: "list the skills, how tasks went with and without each, and the proposals",
            flags: &[GLOBAL, ALL],
            examples: &["th-learn list"],
            run: list,
        },
        Verb {
            name: "index",
            operands: "",
            about: "print the skills by group",
            flags: &[GLOBAL],
            examples: &["th-learn index --text"],
            run: |args, out| Ok(views::index(out, library(args)?.index()?)),
        },
        Verb {
            name: "ledger",
            operands: "[ID|NAME]",
            about: "print every change and rejection, those of one skill, or one with its files",
            flags: &[GLOBAL],
            examples: &["th-learn ledger 12"],
            run: ledger,
        },
        Verb {
            name: "approve",
            operands: "ID|NAME",
            about: "make a proposed change",
            flags: &[GLOBAL],
            examples: &["th-learn approve 12"],
            run: approve,
        },
        Verb {
            name: "reject",
            operands: "ID|NAME",
            about: "turn a proposed change down",
            flags: &[GLOBAL],
            examples: &["th-learn reject 12"],
            run: |args, out| decide(args, out, Library::reject),
        },
        Verb {
            name: "restore",
            operands: "ID|NAME",
            about: "undo an entry of the ledger, or a skill's latest",
            flags: &[GLOBAL],
            examples: &["th-learn restore reset-the-test-database"],
            run: |args, out| decide(args, out, Library::restore),
        },
        hook::HOOK,
    ],
};

fn main() -> ExitCode {
    th_cli::main(&TOOL)
}

fn list(args: &Args, out: &Out) -> Result<Answer> {
    let library = library(args)?;
    let mut skills = library.list()?;
    skills.retain(|skill| skill.is_on_the_shelf() || args.has(&ALL));
    views::list(out, &skills, &library.proposals()?);
    Ok(Answer::Yes)
}

fn ledger(args: &Args, out: &Out) -> Result<Answer> {
    let (mut entries, which) = (library(args)?.ledger()?, args.operands().first());
    let id = which.and_then(|which| which.parse::<i64>().ok());
    entries.retain(|entry| which.is_none_or(|name| id == Some(entry.id) || entry.touches(name)));
    if let Some(which) = which.filter(|_| entries.is_empty()) {
        return Err(Error::refused("unknown-id", format!("the ledger has nothing for `{which}`"))
            .hint("see `th-learn ledger`"));
    }
    views::ledger(out, &entries, id.is_some());
    Ok(Answer::Yes)
}

fn approve(args: &Args, out: &Out) -> Result<Answer> {
    if th_cli::hook::is_called_by_agent() {
        return Err(Error::refused("beyond-rights", "an agent cannot approve a skill")
            .hint("ask the operator to run this in their own shell"));
    }
    decide(args, out, Library::approve)
}

fn decide(args: &Args, out: &Out, decision: fn(&Library, &str) -> Result<Vec<Entry>>) -> Result<Answer> {
    let library = library(args)?;
    views::ledger(out, &decision(&library, input::text(args.operands()[0].clone())?.trim())?, false);
    Ok(Answer::Yes)
}

fn library(args: &Args) -> Result<Library> {
    Library::open(home(args)?, args.has(&GLOBAL))
}

fn home(args: &Args) -> Result<Home> {
    if th_spool::of_this_box(args.path(&TEAM)).is_some() {
        return Err(Error::refused("beyond-rights", "an agent of th-run cannot use th-learn")
            .hint("say what you have learned in your reply"));
    }
    let mut home = match args.has(&GLOBAL) {
        true if args.has(&TEAM) => return Err(args.usage("--global does not go with --team")),
        true => Home::of(th_team::Team::solo()?, None)?,
        false => Home::find(None, args.path(&TEAM))?,
    };
    if let Some(calls) = args.parsed::<NonZeroUsize>(&TOOL_CALLS, "a number above zero")? {
        home.team.settings.learning.tool_calls = calls.get();
    }
    Ok(home)
}
