//! Taking work by hand or from an interactive agent: look, claim, and get the worktree and the brief.

use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use serde::Serialize;
use th_cli::{Answer, Args, Flag, Out, Page, Record, Tone, Value, Verb};
use th_error::{Error, Result};
use th_git::Git;
use th_journal::{By, Change, Claimant, Journal, Lane, Task, Wanted};
use th_proc::Stop;
use th_team::Team;
use th_work::{Job, Place};

use crate::desk;
use crate::worker::{LEASE, lease};

const PERSONA: Flag = Flag::with("persona", Value::Text("NAME"), "Claim only this persona's tasks.");
const LANE: Flag = Flag::with(
    "lane",
    Value::OneOf(&["claude", "codex", "opencode", "command", "any"]),
    "Whose work you may take (default: that of the agent CLI that you are in, else any).",
);
const WITH_BRIEF: Flag = Flag::switch("brief", "Also make its worktree ready, and print its brief.");

pub const SWEEP: Verb = Verb {
    name: "sweep",
    operands: "",
    about: "Free the leases that have run out, queue the schedules that are due, and say what is ready.",
    flags: &[LANE],
    examples: &["th-journal sweep"],
    run: |args, out| {
        let (team, journal) = desk::direct(args)?;
        journal.free_abandoned(th_proc::table::has_ended)?;
        out.emit(&journal.sweep(lane(args, &team)?, th_cli::report)?);
        Ok(Answer::Yes)
    },
};

pub const CLAIM: Verb = Verb {
    name: "claim",
    operands: "[ID]",
    about: "Take the most urgent task that is ready, and print it with its lease.",
    flags: &[PERSONA, LANE, WITH_BRIEF],
    examples: &["th-journal claim | th-run", "th-journal claim --brief"],
    run: claim,
};

fn claim(args: &Args, out: &Out) -> Result<Answer> {
    let (team, journal) = desk::direct(args)?;
    let only = args.text(&PERSONA)?.map(|name| team.roster.pick(Some(name))).transpose()?;
    let head_of = |task: &Task| Git::at(&th_work::project_of(&team, task).ok()?).commit("HEAD").ok()?;
    let lane = lane(args, &team)?;
    let take = |wanted: Wanted| {
        journal.free_abandoned(th_proc::table::has_ended)?;
        let task = journal.claim(wanted, Claimant::ByHand { head_of: &head_of, lane })?;
        let task = task.ok_or_else(|| Error::refused("nothing-to-claim", "no task is ready"))?;
        out.emit(&task);
        if let Some(lease) = task.lease.as_ref().filter(|_| args.has(&WITH_BRIEF)) {
            holding(&team, &journal, &task.id, lease, |job| brief(job, out))?;
        }
        Ok(Answer::Yes)
    };
    match args.operands() {
        [] => take(Wanted::Next(&|persona, _| {
            lane.has(persona) && only.is_none_or(|only| only.name == persona)
        })),
        _ => desk::each_task(args, out, |id| take(Wanted::Id(id))),
    }
}

fn lane<'a>(args: &Args, team: &'a Team) -> Result<Lane<'a>> {
    let vendor = args.text(&LANE)?.or(th_cli::hook::vendor_around_us()).and_then(|word| word.parse().ok());
    Ok(Lane { team, vendor })
}

pub const BRIEF: Verb = Verb {
    name: "brief",
    operands: "ID",
    about: "Make a claimed task's worktree ready, and print where it is and what to do there.",
    flags: &[LEASE],
    examples: &["th-journal brief 4f2k --lease \"$lease\""],
    run: |args, out| {
        let (lease, (team, journal)) = (lease(args)?, desk::direct(args)?);
        desk::each_task(args, out, |id| {
            holding(&team, &journal, id, lease, |job| brief(job, out)).map(|_| Answer::Yes)
        })
    },
};

#[derive(Serialize)]
#[serde(tag = "type", rename = "brief")]
struct Brief {
    task: String,
    dir: PathBuf,
    persona: String,
    step: Option<String>,
    read_only: bool,
    text: String,
    /// The commands that can end this step.
    next: Vec<String>,
}

impl Record for Brief {
    fn show(&self, page: &mut Page) {
        page.end().block("  ", &self.text).end();
        page.put(Tone::Strong, "Work in ").line(Tone::Plain, self.dir.display());
        page.line(Tone::Strong, "Then one of:").block("  ", &self.next.join("\n"));
    }
}

pub fn brief(job: &mut Job, out: &Out) -> Result<()> {
    let place = Place::for_runner(job)?;
    if job.task.turns == 0 && !job.task.is_auxiliary() {
        place.take_baselines(job, &place.first_policy(job)?)?;
    }
    let (task, read_only) = (&job.task, job.is_read_only());
    let rule = read_only.then(|| "Review and report: no change that you make to a file is kept.".into());
    let parts =
        th_work::brief::character(job.team, &job.persona)?.into_iter().chain([place.brief(job)?]).chain(rule);
    let may_revise = task.current_step().is_some_and(|step| !step.revise.is_empty());
    let endings =
        [("done", "NOTE"), ("revise", "WHY"), ("ask", "QUESTION"), ("block", "WHY"), ("release", "NOTE")];
    let endings = endings.into_iter().filter(|(verb, _)| *verb != "revise" || may_revise);
    // The worktree is not under the team's folder.
    let team = job.team.root.to_string_lossy();
    let team = shlex::try_quote(&team).unwrap_or_default();
    let brief = Brief {
        task: task.id.clone(),
        dir: place.area.dir.clone(),
        persona: task.persona.clone(),
        step: task.step.clone(),
        read_only,
        text: th_work::brief::paragraphs(parts.collect()),
        next: endings
            .map(|(verb, text)| {
                format!("th-journal {verb} {} --lease {} --team {team} {text}", task.id, job.lease)
            })
            .collect(),
    };
    job.record([Change::Briefed { heard: task.work.inbox.len() }])?;
    out.emit(&brief);
    Ok(())
}

/// Does `work`, which may take longer than a lease lasts, and returns the task as it leaves it.
pub fn holding(
    team: &Team,
    journal: &Journal,
    id: &str,
    lease: &str,
    work: impl FnOnce(&mut Job) -> Result<()>,
) -> Result<Task> {
    let renew = || journal.change(id, By::Holder { lease }, [Change::Renewed]);
    let stop = Stop::default();
    let mut job = Job::new(team, journal, &stop, lease, renew()?)?;
    thread::scope(|scope| {
        scope.spawn(|| {
            while !stop.wait(Duration::from_secs(10)) {
                renew().map_or_else(|error| stop.request(&error.message), drop);
            }
        });
        let worked = work(&mut job);
        stop.request("the work is over");
        worked
    })?;
    Ok(job.task)
}
