//! th-run: turns requests into supervised agent turns. The only tool that starts an agent.

use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::{io, iter};

use th_cli::{Answer, Args, Flag, Out, TEAM, Tool, Value, Verb, input};
use th_error::Result;
use th_journal::Journal;
use th_runner::{Mode, Request, Runner, TurnRequest};
use th_team::Team;

const PERSONA: Flag =
    Flag::with("persona", Value::Text("NAME"), "Who answers; with no team, claude, codex or opencode.");
const THREAD: Flag = Flag::with("thread", Value::Text("KEY"), "Carry on the conversation that has this key.");
const UNTIL_IDLE: Flag =
    Flag::switch("until-idle", "Exit when no task can run, instead of waiting for more.");
const JOBS: Flag =
    Flag::with("jobs", Value::Text("N"), "Work on N tasks at once (default: limits.jobs).").short('j');
const FOLLOW: Flag = Flag::switch("follow", "Keep printing until the task ends or needs you.").short('f');

const TOOL: Tool = Tool {
    name: "th-run",
    about: "turn requests into supervised agent turns",
    manual:
        "Every agent runs in a sandbox, within the limits of configs/team.yaml. A task is worked in a git \
worktree of its own, on the branch th/ID, and is done only when the gate has passed and its work has landed.

With no verb, th-run reads JSON lines: claimed tasks, and turn, cancel and permit requests. It prints each \
turn's events, ending in turn.done or turn.failed, and each task's record when it has left that task.

SIGTERM or Ctrl-C gives running turns limits.drain to end, then stops them, commits their work and hands \
their tasks back. A second signal stops them at once. After kill -9, a new th-run carries on where it was.

The exit status is 1 if a turn failed or a task ended other than done. A drive without --until-idle exits 0 \
when it is told to stop.",
    verbs: &[
        Verb {
            name: "",
            operands: "",
            about: "Handle the requests on standard input.",
            flags: &[JOBS],
            examples: &[
                "th-journal claim | th-run",
                r#"echo '{"type":"turn","id":"1","prompt":"Hello"}' | th-run"#,
            ],
            run: filter,
        },
        Verb {
            name: "ask",
            operands: "TEXT...",
            about: "Take one turn. With no team, it works in the current folder.",
            flags: &[PERSONA, THREAD],
            examples: &[
                "th-run ask --thread design Why is checkout slow?",
                "git diff | th-run ask --persona codex -",
            ],
            run: ask,
        },
        Verb {
            name: "drive",
            operands: "",
            about: "Work on every task in the journal, as it arrives.",
            flags: &[UNTIL_IDLE, JOBS],
            examples: &["th-run drive --until-idle", "th-run drive --jobs 4"],
            run: drive,
        },
        Verb {
            name: "logs",
            operands: "ID",
            about: "Print the events of a task or a turn.",
            flags: &[FOLLOW],
            examples: &["th-run logs 4f2k -f"],
            run: logs,
        },
    ],
};

fn main() -> ExitCode {
    th_proc::serve_as_helper();
    th_cli::main(&TOOL)
}

fn filter(args: &Args, out: &Out) -> Result<Answer> {
    if io::IsTerminal::is_terminal(&io::stdin()) {
        th_cli::warn("reading JSON requests from the terminal; you may want `th-run drive` or `th-run ask`");
    }
    let runner = Runner::new(
        Team::find_or_solo(args.path(&TEAM))?,
        out,
        Mode::Requests { attended: true },
        jobs(args)?,
    )?;
    Ok(runner.run(|| input::records(io::stdin().lock(), Request::TYPES)))
}

fn ask(args: &Args, out: &Out) -> Result<Answer> {
    let team = Team::find_or_solo(args.path(&TEAM))?;
    let (persona, thread) = (args.string(&PERSONA)?, args.string(&THREAD)?);
    let prompt = input::text(args.words_from(0).unwrap_or_default())?;
    if prompt.trim().is_empty() {
        return Err(args.usage("TEXT is empty"));
    }
    // What is wrong with the machine is trouble, not a turn that failed.
    th_agent::check(th_runner::persona_for(
        &team,
        &Journal::open(&team)?,
        persona.as_deref(),
        thread.as_deref(),
    )?)?;
    let id = format!("ask-{:.8}", uuid::Uuid::new_v4().to_string());
    let request = Request::Turn(TurnRequest { id, prompt, persona, thread, ..TurnRequest::default() });
    Ok(Runner::new(team, out, Mode::Requests { attended: false }, None)?.run(|| iter::once((1, Ok(request)))))
}

fn drive(args: &Args, out: &Out) -> Result<Answer> {
    let mode = Mode::Drive { until_idle: args.has(&UNTIL_IDLE) };
    let (team, jobs) = (Team::find(args.path(&TEAM))?, jobs(args)?);
    th_cli::warn(format_args!("limits: {}", team.settings.limits.summary(jobs)));
    Ok(Runner::new(team, out, mode, jobs)?.run(iter::empty))
}

fn logs(args: &Args, out: &Out) -> Result<Answer> {
    let team = Team::find_or_solo(args.path(&TEAM))?;
    let journal = Journal::open(&team)?;
    input::each_id(&args.operands()[0], &["task"], out, |id| {
        th_runner::logs::print(&team, &journal, id, args.has(&FOLLOW), out).map(|()| Answer::Yes)
    })
}

fn jobs(args: &Args) -> Result<Option<usize>> {
    Ok(args.parsed::<NonZeroUsize>(&JOBS, "a whole number above zero")?.map(NonZeroUsize::get))
}
