//! `th-journal new`, and the flags that describe a task.

use std::path::{self, Path, PathBuf};
use std::sync::mpsc;
use std::{io, iter, thread};

use th_cli::input::{self, Line};
use th_cli::{Answer, Args, Flag, Out, Value, Verb};
use th_error::Result;
use th_journal::{Autonomy, NewTask, Reply, Request, Task};

use crate::desk::{Desk, unexpected};

pub const PRD: Flag =
    Flag::with("prd", Value::File, "Read the brief from FILE, or with - from standard input.");
pub const TITLE: Flag =
    Flag::with("title", Value::Text("TEXT"), "The title (default: the brief's heading or first line).");
pub const PERSONA: Flag = Flag::with("persona", Value::Text("NAME"), "Who works on it.");
pub const CHECK: Flag =
    Flag::with("check", Value::Text("COMMAND"), "A shell command that must pass before it is done.")
        .repeating();
pub const AFTER: Flag =
    Flag::with("after", Value::Text("ID"), "Wait for this task, and start from its work.").repeating();
pub const PRIORITY: Flag = Flag::with("priority", Value::Text("N"), "Higher goes first (default: 0).");
pub const ITERS: Flag =
    Flag::with("iters", Value::Text("N"), "Take exactly N turns, each improving on the last.");
pub const AT: Flag =
    Flag::with("at", Value::Text("TIME"), "Start no sooner, as in 22:00, \"in 2h\" or \"2030-01-05 09:00\".");
pub const AUTONOMY: Flag = Flag::with(
    "autonomy",
    Value::OneOf(&["ask", "decide"]),
    "Whether its agent asks you (the default), or decides and records.",
);
pub const WORKFLOW: Flag =
    Flag::with("workflow", Value::Text("NAME"), "Take it through this workflow's steps.");
pub const PLAN: Flag = Flag::switch("plan", "The text is a goal: have the persona propose the tasks.");
pub const REVIEW: Flag = Flag::switch("review", "With --plan, wait for your approval of the tasks.");
pub const ALLOW_REMOVING: Flag =
    Flag::with("allow-removing", Value::Text("GLOB"), "Let tests with such ids be removed or skipped.")
        .repeating();
pub const FRESH: Flag = Flag::switch("fresh", "Start each turn with a new context and the notes.");
const COMPACT_EVERY: Flag =
    Flag::with("compact-every", Value::Text("K"), "Compact the conversation every K turns.");
pub const PROJECT: Flag = Flag::with("project", Value::Dir, "Work in this project instead of the team's.");
pub const KEY: Flag =
    Flag::with("key", Value::Text("KEY"), "If a task already has this key, print it and add nothing.");

pub const NEW: Verb = Verb {
    name: "new",
    operands: "[TEXT...]",
    about: "Add a task, or with - one for each JSON line on standard input.",
    flags: &[
        PRD,
        TITLE,
        PERSONA,
        CHECK,
        ALLOW_REMOVING,
        AFTER,
        PRIORITY,
        ITERS,
        FRESH,
        COMPACT_EVERY,
        PROJECT,
        KEY,
        WORKFLOW,
        PLAN,
        REVIEW,
        AT,
        AUTONOMY,
    ],
    examples: &[
        "th-journal new \"Fix the flaky checkout test\" --check 'cargo test'",
        "th-journal new --prd search.md --after 4f2k --iters 3",
        "th-journal new \"Add coupons\" --workflow build-review --at 22:00",
        "th-journal new --plan \"Move the shop to PostgreSQL\" --review",
        "echo '{\"title\":\"Update the docs\",\"key\":\"docs\"}' | th-journal new -",
    ],
    run,
};

fn run(args: &Args, out: &Out) -> Result<Answer> {
    let mut flags = described(args)?;
    let text = args.words_from(0);
    if text.is_some() && flags.brief.is_some() {
        return Err(args.usage("give the brief as TEXT or with --prd, not both"));
    }
    if text.as_deref() == Some("-") {
        if flags.key.is_some() {
            return Err(args.usage("--key would make all the records one task; give each its own `key`"));
        }
        return from_records(&Desk::open(args)?, &flags, out);
    }
    flags.brief = flags.brief.or(text);
    for task in create(&Desk::open(args)?, vec![flags])? {
        out.emit(&task?);
    }
    Ok(Answer::Yes)
}

/// What the flags say about a task.
pub fn described(args: &Args) -> Result<NewTask> {
    let listed = |flag| args.strings(flag).map(|all| Some(all).filter(|all| !all.is_empty()));
    let brief = args.path(&PRD).map(input::file);
    if args.has(&REVIEW) && !args.has(&PLAN) {
        return Err(
            args.usage("--review goes with --plan; to have work reviewed, use --workflow build-review")
        );
    }
    Ok(NewTask {
        title: args.string(&TITLE)?,
        brief: brief.transpose()?,
        persona: args.string(&PERSONA)?,
        checks: listed(&CHECK)?,
        allow_removing: listed(&ALLOW_REMOVING)?,
        after: listed(&AFTER)?,
        priority: args.parsed(&PRIORITY, "a whole number")?,
        project: args.path(&PROJECT).map(absolute),
        iters: args.parsed(&ITERS, "a number of turns")?,
        fresh: args.has(&FRESH).then_some(true),
        compact_every: args.parsed(&COMPACT_EVERY, "a number of turns")?,
        key: args.string(&KEY)?,
        origin: th_journal::Origin::from_env(),
        workflow: args.string(&WORKFLOW)?,
        at: args.text(&AT)?.map(th_journal::moment).transpose()?,
        autonomy: args
            .text(&AUTONOMY)?
            .map(|word| if word == "ask" { Autonomy::Ask } else { Autonomy::Decide }),
        propose: args.has(&PLAN).then_some(true),
        review: args.has(&REVIEW).then_some(true),
        from: None,
    })
}

/// Lines that have already arrived share one sync. None waits for a later one.
fn from_records(desk: &Desk, flags: &NewTask, out: &Out) -> Result<Answer> {
    const BATCH: usize = 256;
    let (sender, lines) = mpsc::sync_channel::<Line<NewTask>>(BATCH);
    thread::spawn(move || {
        input::records(io::stdin().lock(), &["task"]).try_for_each(|line| sender.send(line).ok())
    });
    let mut answer = Answer::Yes;
    while let Ok(first) = lines.recv() {
        let batch: Vec<Line<NewTask>> = iter::once(first).chain(lines.try_iter().take(BATCH)).collect();
        let good = batch.iter().filter_map(|(_, new)| Some(new.clone().ok()?.or(flags)));
        let mut created = create(desk, good.collect())?.into_iter();
        let results = batch
            .into_iter()
            .map(|(number, new)| (number, new.and_then(|_| created.next().ok_or_else(unexpected)?)));
        answer = answer.max(input::each(results, out, |task| {
            out.emit(&task);
            Ok(Answer::Yes)
        }));
    }
    Ok(answer)
}

/// The journal would look for a relative path from the team's folder.
fn absolute(dir: &Path) -> PathBuf {
    path::absolute(th_team::dirs::expand_home(dir)).unwrap_or_default()
}

pub fn create(desk: &Desk, mut tasks: Vec<NewTask>) -> Result<Vec<Result<Task>>> {
    tasks.iter_mut().flat_map(|task| &mut task.project).for_each(|dir| *dir = absolute(dir));
    match desk.ask(Request::New(tasks))? {
        Reply::Created(tasks) => Ok(tasks),
        _ => Err(unexpected()),
    }
}
