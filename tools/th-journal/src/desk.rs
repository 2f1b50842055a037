//! How a verb reaches the journal: directly, or from inside an agent's box through its runner.

use std::path::PathBuf;

use th_cli::{Answer, Args, Out, TEAM, input};
use th_error::{Error, Result};
use th_journal::{By, Change, Journal, Reply, Request};
use th_team::Team;

pub enum Desk {
    Direct(Box<(Team, Journal)>),
    Runner(PathBuf),
}

impl Desk {
    pub fn open(args: &Args) -> Result<Desk> {
        spool(args)
            .map_or_else(|| direct(args).map(|both| Desk::Direct(both.into())), |dir| Ok(Desk::Runner(dir)))
    }

    pub fn ask(&self, request: Request) -> Result<Reply> {
        match self {
            Desk::Direct(both) => {
                let (team, journal) = &**both;
                // A dead runner's task is not in progress. If that cannot be written, it can still be read.
                if matches!(request, Request::List(_) | Request::Status) {
                    let _ = journal.free_abandoned(th_proc::table::has_ended);
                }
                journal.answer(team, request, None)
            }
            Desk::Runner(dir) => th_spool::ask(dir, "th-journal", &request),
        }
    }
}

/// The journal itself, for the verbs that a pushed agent may not use.
pub fn direct(args: &Args) -> Result<(Team, Journal)> {
    refuse_agents(args)?;
    let team = Team::find(args.path(&TEAM))?;
    Journal::open(&team).map(|journal| (team, journal))
}

/// The box is what stops an agent. This tells it why, and what to do instead.
pub fn refuse_agents(args: &Args) -> Result<()> {
    spool(args).map_or(Ok(()), |_| {
        Err(Error::refused("beyond-rights", "an agent of th-run can only read the journal and queue work")
            .hint("to finish your task, make `TH: done` the last line of your reply"))
    })
}

fn spool(args: &Args) -> Option<PathBuf> {
    th_spool::of_this_box(args.path(&TEAM))
}

/// Only a runner of another version could answer with the wrong kind of reply.
pub fn unexpected() -> Error {
    Error::new("no-runner", "the runner gave an answer to another question")
        .hint("use one version of th throughout")
}

/// Handles each task that the first operand names.
pub fn each_task(args: &Args, out: &Out, handle: impl FnMut(&str) -> Result<Answer>) -> Result<Answer> {
    input::each_id(&args.operands()[0], &["task"], out, handle)
}

/// Makes one change to each task that the first operand names, and prints them.
pub fn change(args: &Args, out: &Out, by: By, change: Change) -> Result<Answer> {
    let (_, journal) = direct(args)?;
    each_task(args, out, |id| {
        out.emit(&journal.change(id, by, [change.clone()])?);
        Ok(Answer::Yes)
    })
}

/// The words after the id, if there are any.
pub fn text(args: &Args) -> Result<Option<String>> {
    if args.operands() == ["-", "-"] {
        return Err(args.usage("standard input cannot give both the id and the text"));
    }
    let text = args.words_from(1).map(input::text).transpose()?;
    Ok(text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
}

pub fn required_text(args: &Args) -> Result<String> {
    text(args)?.ok_or_else(|| args.usage("TEXT is empty"))
}
