//! The verbs of someone who works a task by hand: claim it, then write to it with the lease.

use std::thread;
use std::time::Duration;

use th_cli::{Answer, Args, Flag, Out, Value, Verb};
use th_error::{Error, Result};
use th_git::Git;
use th_journal::{By, Change, Claimant, State, Task, Wanted};
use th_proc::Stop;
use th_work::{Job, Place};

use crate::desk::{self, required_text, text};

const LEASE: Flag = Flag::with("lease", Value::Text("LEASE"), "The lease that `claim` printed (required).");
const PERSONA: Flag = Flag::with("persona", Value::Text("NAME"), "Claim only this persona's tasks.");
const DIR: Flag =
    Flag::with("dir", Value::Dir, "Where the work is (default: the task's worktree, else its project).")
        .short('C');

pub const CLAIM: Verb = Verb {
    name: "claim",
    operands: "[ID]",
    about: "Take the most urgent task that is ready, and print it with its lease.",
    flags: &[PERSONA],
    examples: &["th-journal claim | th-run"],
    run: claim,
};

fn claim(args: &Args, out: &Out) -> Result<Answer> {
    let (team, journal) = desk::direct(args)?;
    let only = args.text(&PERSONA)?.map(|name| team.roster.pick(Some(name))).transpose()?;
    let head_of = |task: &Task| {
        let project = team.project(team.roster.pick(Some(&task.persona)).ok()?, task.project.as_deref());
        Git::at(&project).commit("HEAD").ok()?
    };
    let take = |wanted: Wanted| {
        let task = journal.claim(wanted, Claimant::ByHand { head_of: &head_of })?;
        out.emit(&task.ok_or_else(|| Error::refused("nothing-to-claim", "no task is ready"))?);
        Ok(Answer::Yes)
    };
    let take_or_free =
        |wanted: Wanted| journal.free_abandoned(th_proc::table::has_ended).and_then(|()| take(wanted));
    match args.operands() {
        [] => take_or_free(Wanted::Next(&|persona, _| only.is_none_or(|only| only.name == persona))),
        _ => desk::each_task(args, out, |id| take_or_free(Wanted::Id(id))),
    }
}

pub const NOTE: Verb = Verb {
    name: "note",
    operands: "ID TEXT...",
    about: "Record progress, which also renews the lease.",
    flags: &[LEASE],
    examples: &["th-journal note 4f2k --lease \"$lease\" The parser is done"],
    run: |args, out| write(args, out, Change::Note { text: required_text(args)? }),
};

pub const RENEW: Verb = Verb {
    name: "renew",
    operands: "ID [TEXT...]",
    about: "Keep the lease for another 30 minutes.",
    flags: &[LEASE],
    examples: &["th-journal renew 4f2k --lease \"$lease\""],
    run: |args, out| write(args, out, text(args)?.map_or(Change::Renewed, |text| Change::Note { text })),
};

pub const RELEASE: Verb = Verb {
    name: "release",
    operands: "ID [TEXT...]",
    about: "Hand the task back for someone else to claim.",
    flags: &[LEASE],
    examples: &["th-journal release 4f2k --lease \"$lease\" The tests are left"],
    run: |args, out| write(args, out, Change::Released { reason: text(args)? }),
};

pub const BLOCK: Verb = Verb {
    name: "block",
    operands: "ID [TEXT...]",
    about: "Give up, and say why.",
    flags: &[LEASE],
    examples: &["th-journal block 4f2k --lease \"$lease\" The staging database is down"],
    run: |args, out| {
        write(args, out, Change::Blocked { reason: text(args)?.unwrap_or("no reason was given".into()) })
    },
};

pub const ASK: Verb = Verb {
    name: "ask",
    operands: "ID TEXT...",
    about: "Put the task aside until the operator answers a question.",
    flags: &[LEASE],
    examples: &["th-journal ask 4f2k --lease \"$lease\" Keep the old endpoint?"],
    run: |args, out| write(args, out, Change::Asked { text: required_text(args)? }),
};

fn write(args: &Args, out: &Out, change: Change) -> Result<Answer> {
    desk::change(args, out, By::Holder { lease: lease(args)? }, change)
}

fn lease(args: &Args) -> Result<&str> {
    desk::refuse_agents(args)?;
    args.text(&LEASE)?.ok_or_else(|| args.usage("--lease is missing"))
}

pub const DONE: Verb = Verb {
    name: "done",
    operands: "ID [TEXT...]",
    about: "Run the gate, and close the task if it passes.",
    flags: &[LEASE, DIR],
    examples: &["th-journal done 4f2k --lease \"$lease\" Fixed the race in checkout"],
    run: done,
};

fn done(args: &Args, out: &Out) -> Result<Answer> {
    let (lease, text) = (lease(args)?, text(args)?);
    let (team, journal) = desk::direct(args)?;
    desk::each_task(args, out, |id| {
        let renew = || journal.change(id, By::Holder { lease }, [Change::Renewed]);
        let (task, stop) = (renew()?, Stop::default());
        let mut job = Job {
            team: &team,
            journal: &journal,
            persona: team.roster.pick(Some(&task.persona))?,
            stop: &stop,
            lease,
            task,
        };
        thread::scope(|scope| {
            // Checks may take longer than a lease lasts.
            scope.spawn(|| {
                while !stop.wait(Duration::from_secs(10)) {
                    renew().map_or_else(|error| stop.request(&error.message), drop);
                }
            });
            let finished = finish(&mut job, args, out, text.clone());
            stop.request("the gate has answered");
            finished
        })?;
        job.task.blockers.iter().for_each(|blocker| out.emit(blocker));
        out.emit(&job.task);
        Ok((job.task.state == State::Done).into())
    })
}

fn finish(job: &mut Job, args: &Args, out: &Out, text: Option<String>) -> Result<()> {
    let mut place = Place::by_hand(job, args.path(&DIR))?;
    place.save(job)?;
    place.settle(job, text, |receipt| out.emit(receipt))?;
    place.close(&job.task).unwrap_or_else(th_cli::warn);
    Ok(())
}
