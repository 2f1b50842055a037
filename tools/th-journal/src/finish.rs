//! Ending a task or a step by hand, through the same gate and the same edges as th-run.

use th_cli::{Answer, Args, Flag, Out, Value, Verb};
use th_error::{Error, Result};
use th_journal::{Change, Lane, State};
use th_work::{Job, Place};
use th_workflow::Verdict;

use crate::desk::{self, required_text, text};
use crate::pull::{brief, holding};
use crate::worker::{LEASE, lease};

const DIR: Flag =
    Flag::with("dir", Value::Dir, "Where the work is (default: the task's worktree, else its project).")
        .short('C');

pub const DONE: Verb = Verb {
    name: "done",
    operands: "ID [TEXT...]",
    about: "Run the gate, and if it passes close the task, or go on to its workflow's next step.",
    flags: &[LEASE, DIR],
    examples: &["th-journal done 4f2k --lease \"$lease\" Fixed the race in checkout"],
    run: |args, out| end(args, out, Verdict::Done, text(args)?),
};

pub const REVISE: Verb = Verb {
    name: "revise",
    operands: "ID TEXT...",
    about: "Send a workflow's work back, and say what must change.",
    flags: &[LEASE],
    examples: &["th-journal revise 4f2k --lease \"$lease\" An empty cart still crashes"],
    run: |args, out| end(args, out, Verdict::Revise, Some(required_text(args)?)),
};

pub const BLOCK: Verb = Verb {
    name: "block",
    operands: "ID [TEXT...]",
    about: "Give up, and say why.",
    flags: &[LEASE],
    examples: &["th-journal block 4f2k --lease \"$lease\" The staging database is down"],
    run: |args, out| end(args, out, Verdict::Blocked, text(args)?.or(Some("no reason was given".into()))),
};

fn end(args: &Args, out: &Out, verdict: Verdict, text: Option<String>) -> Result<Answer> {
    let (lease, (team, journal)) = (lease(args)?, desk::direct(args)?);
    desk::each_task(args, out, |id| {
        let task = holding(&team, &journal, id, lease, |job| {
            let walk = job.task.work.walk.as_ref().zip(job.task.current_step());
            match verdict {
                _ if walk.is_some_and(|(walk, step)| walk.accepts(&step.id, verdict))
                    && !job.task.work.inbox.is_empty() =>
                {
                    Err(Error::refused("amended", format!("the operator has said something new about {id}"))
                        .hint("read it with `th-journal brief`, then finish again"))
                }
                Verdict::Done => finish(job, args, out, text.clone()),
                _ if walk.is_some_and(|(walk, step)| walk.accepts(&step.id, verdict)) => {
                    let mut place = Place::by_hand(job, None)?;
                    place.save(job)?;
                    job.record(place.verdict(job, verdict, text.clone()))?;
                    leave(place, job)
                }
                Verdict::Blocked => {
                    job.record([Change::Blocked { reason: text.clone().unwrap_or_default() }])
                }
                Verdict::Revise => {
                    Err(Error::refused("no-such-edge", format!("{id} is at no step that can send work back"))
                        .hint("use `done` or `block`"))
                }
            }
        })?;
        task.blockers.iter().filter(|_| verdict == Verdict::Done).for_each(|blocker| out.emit(blocker));
        out.emit(&task);
        let has_passed = verdict != Verdict::Done || task.blockers.is_empty();
        if has_passed && task.state == State::InProgress {
            holding(&team, &journal, id, lease, |job| brief(job, out))?;
        }
        Ok(has_passed.into())
    })
}

fn finish(job: &mut Job, args: &Args, out: &Out, text: Option<String>) -> Result<()> {
    let mut place = Place::by_hand(job, args.path(&DIR))?;
    place.save(job)?;
    place.settle(job, text, |receipt| out.emit(receipt))?;
    if job.task.state == State::InProgress && job.task.work.walk.as_ref().is_some_and(|walk| walk.has_ended) {
        // The last gate runs with the rights of the step whose work it judges.
        drop(place);
        *job = Job::new(job.team, job.journal, job.stop, job.lease, job.task.clone())?;
        place = Place::by_hand(job, None)?;
        place.settle(job, None, |receipt| out.emit(receipt))?;
    }
    leave(place, job)
}

/// Hands the task on if its next step is another vendor's.
fn leave(place: Place, job: &mut Job) -> Result<()> {
    let vendor = job.task.work.lease.as_ref().and_then(|lease| lease.lane.as_ref()?.parse().ok());
    if !(Lane { team: job.team, vendor }).has(&job.task.persona) {
        let reason = format!("its next step is for {}, who works with another vendor", job.task.persona);
        job.record([Change::Released { reason: Some(reason) }])?;
    }
    place.close(&job.task).unwrap_or_else(th_cli::warn);
    Ok(())
}
