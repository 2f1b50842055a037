//! th-journal: keeps tasks and their history.

mod desk;
mod new;
mod operator;
mod read;
mod worker;

use std::process::ExitCode;

use th_cli::Tool;

const TOOL: Tool = Tool {
    name: "th-journal",
    about: "keep tasks and their history",
    manual: "A task is pending, in_progress, needs_input, blocked, done or cancelled. Every change is an event, \
and is on disk before it is printed. An id may be shortened to any prefix that is unique, and a dash in place \
of an id or a text reads standard input.

Operators use new, answer, continue, amend, waive, retry and cancel. Workers use claim, and then note, renew, done, \
release, block and ask with the lease that it printed. A lease lasts 30 minutes from its last note or \
renewal; a write with a stale one is refused with status 1.

An agent that th-run started can use new, list, show and status only.",
    verbs: &[
        new::NEW,
        read::LIST,
        read::SHOW,
        read::STATUS,
        read::WATCH,
        operator::ANSWER,
        operator::CONTINUE,
        operator::AMEND,
        operator::WAIVE,
        operator::RETRY,
        operator::CANCEL,
        operator::RESUME,
        worker::CLAIM,
        worker::NOTE,
        worker::RENEW,
        worker::DONE,
        worker::RELEASE,
        worker::BLOCK,
        worker::ASK,
    ],
};

fn main() -> ExitCode {
    th_proc::serve_as_helper();
    th_cli::main(&TOOL)
}
