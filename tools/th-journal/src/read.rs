//! The verbs that change nothing.

use th_cli::{Answer, Args, Flag, Out, Tone, Value, Verb};
use th_error::Result;
use th_journal::{Reply, Request, State};

use crate::desk::{self, Desk, unexpected};

const STATE: Flag =
    Flag::with("state", Value::OneOf(State::NAMES), "List the tasks in this state.").repeating();
const LIVE: Flag = Flag::switch("watch", "Keep it up to date, until you interrupt it.");
const ALL: Flag = Flag::switch("all", "List finished tasks too.");

pub const LIST: Verb = Verb {
    name: "list",
    operands: "",
    about: "List the open tasks, those that wait for you first.",
    flags: &[STATE, ALL],
    examples: &["th-journal list", "th-journal list --state blocked | th-journal retry -"],
    run: list,
};

fn list(args: &Args, out: &Out) -> Result<Answer> {
    let named = args.strings(&STATE)?;
    let is_wanted = |state: &State| match named.as_slice() {
        [] => args.has(&ALL) || state.is_open(),
        named => named.iter().any(|name| name == state.name()),
    };
    let states = State::ALL.iter().copied().filter(is_wanted).collect();
    let Reply::Tasks(tasks) = Desk::open(args)?.ask(Request::List(states))? else { return Err(unexpected()) };
    out.emit_as(&tasks, |page| match tasks.is_empty() {
        true => drop(page.line(
            Tone::Quiet,
            if args.has(&ALL) || args.has(&STATE) { "No tasks." } else { "No open tasks." },
        )),
        false => th_journal::table(page, &tasks),
    });
    Ok(Answer::Yes)
}

pub const SHOW: Verb = Verb {
    name: "show",
    operands: "ID",
    about: "Print a task, its workflow and its place in that, then its events.",
    flags: &[],
    examples: &["th-journal show 4f2k"],
    run: show,
};

fn show(args: &Args, out: &Out) -> Result<Answer> {
    let desk = Desk::open(args)?;
    desk::each_task(args, out, |id| {
        let Reply::History(task, drawing, events) = desk.ask(Request::Show(id.into()))? else {
            return Err(unexpected());
        };
        out.emit_as([&task], |page| task.show_whole(page));
        drawing.iter().for_each(|drawing| {
            out.emit_as([drawing], |page| {
                th_cli::Record::show(drawing, page);
                page.end();
            })
        });
        out.emit_as(&events, |page| events.iter().for_each(|event| event.show_within_task(page)));
        Ok(Answer::Yes)
    })
}

pub const STATUS: Verb = Verb {
    name: "status",
    operands: "",
    about: "Say what needs you, what is running, what has ended in the last day, and what that cost.",
    flags: &[LIVE],
    examples: &["th-journal status", "th-journal status --watch"],
    run: status,
};

fn status(args: &Args, out: &Out) -> Result<Answer> {
    let ask = |desk: &Desk| match desk.ask(Request::Status)? {
        Reply::Status(status) => Ok(*status),
        _ => Err(unexpected()),
    };
    if !args.has(&LIVE) {
        out.emit(&ask(&Desk::open(args)?)?);
        return Ok(Answer::Yes);
    }
    let (team, journal) = desk::direct(args)?;
    let (bell, desk, mut shown) =
        (journal.bell(), Desk::Direct((team, journal.patient()).into()), String::new());
    while !out.is_closed() {
        out.refresh(&ask(&desk)?, &mut shown);
        // A busy team changes faster than anyone reads.
        std::thread::sleep(std::time::Duration::from_millis(100));
        bell.wait();
    }
    Ok(Answer::Yes)
}

pub const WATCH: Verb = Verb {
    name: "watch",
    operands: "[ID]",
    about: "Print events as they happen; with ID, until that task ends or needs you.",
    flags: &[],
    examples: &["th-journal watch", "th-journal watch 4f2k && echo done"],
    run: watch,
};

/// A task's record follows each event that leaves it finished or waiting for the operator.
fn watch(args: &Args, out: &Out) -> Result<Answer> {
    let journal = desk::direct(args)?.1.patient();
    let bell = journal.bell();
    let mut seen = journal.last_event()?;
    if !args.operands().is_empty() {
        return desk::each_task(args, out, |id| {
            loop {
                let (task, events) = journal.history(id)?;
                for event in events.iter().filter(|event| event.seq > seen) {
                    out.emit(event);
                }
                seen = events.last().map_or(seen, |last| last.seq.max(seen));
                if !task.state.is_moving() || out.is_closed() {
                    out.emit(&task);
                    return Ok((task.state == State::Done).into());
                }
                bell.wait();
            }
        });
    }
    while !out.is_closed() {
        let events = journal.events_after(seen)?;
        if events.is_empty() {
            bell.wait();
        }
        for event in events {
            seen = event.seq;
            out.emit(&event);
            let task = (!event.state.is_moving()).then(|| journal.get(&event.task)).transpose()?;
            if let Some(task) = task.filter(|task| task.state == event.state) {
                out.emit(&task);
            }
        }
    }
    Ok(Answer::Yes)
}
