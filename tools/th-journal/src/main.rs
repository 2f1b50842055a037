//! th-journal: keeps tasks and their history.

mod deferred;
mod desk;
mod finish;
mod moving;
mod new;
mod operator;
mod plans;
mod pull;
mod read;
mod report;
mod schedule;
mod worker;
mod workflows;

use std::process::ExitCode;

use th_cli::Tool;

const TOOL: Tool = Tool {
    name: "th-journal",
    about: "keep tasks and their history",
    manual: "A task is pending, in_progress, needs_input, blocked, done or cancelled. Every change is an event, \
and is on disk before it is printed. An id may be shortened to any prefix that is unique, and a dash in place \
of an id or a text reads standard input.

Operators use new, answer, continue, amend, waive, retry and cancel. Workers use sweep and claim, and then brief, note, renew, done, revise, \
release, block and ask with the lease that it printed. A lease lasts 30 minutes from its last note or \
renewal; a write with a stale one is refused with status 1.

An agent that th-run started can use new, defer, deferred, shape, list, show and status only.",
    verbs: &[
        new::NEW,
        read::LIST,
        read::SHOW,
        read::STATUS,
        report::REPORT,
        read::WATCH,
        operator::ANSWER,
        operator::CONTINUE,
        operator::AMEND,
        operator::WAIVE,
        operator::RETRY,
        operator::CANCEL,
        operator::RESUME,
        plans::IMPORT,
        plans::EXPORT,
        workflows::WORKFLOWS,
        workflows::APPEND,
        schedule::SCHEDULE,
        deferred::DEFER,
        deferred::DEFERRED,
        deferred::SHAPE,
        moving::DUMP,
        moving::LOAD,
        pull::SWEEP,
        pull::CLAIM,
        pull::BRIEF,
        worker::NOTE,
        worker::RENEW,
        finish::DONE,
        finish::REVISE,
        worker::RELEASE,
        finish::BLOCK,
        worker::ASK,
    ],
};

fn main() -> ExitCode {
    th_proc::serve_as_helper();
    th_cli::main(&TOOL)
}
