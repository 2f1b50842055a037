//! Parking a raw request, and shaping it into a task later.

use th_cli::{Answer, Args, Flag, Out, Record, Tone, Verb, input};
use th_error::Result;
use th_journal::{NewTask, Origin, Reply, Request};

use crate::desk::{self, Desk, unexpected};
use crate::new::{
    self, AFTER, AT, AUTONOMY, CHECK, ITERS, PERSONA, PLAN, PRD, PRIORITY, PROJECT, REVIEW, TITLE, WORKFLOW,
};

const DROP: Flag = Flag::switch("drop", "Make no task: forget the request.");

pub const DEFER: Verb = Verb {
    name: "defer",
    operands: "TEXT...",
    about: "Park a request as it was made, with the Slack thread that it came from.",
    flags: &[],
    examples: &["th-journal defer Something is off with the invoices"],
    run: |args, out| {
        let text = input::text(args.words_from(0).unwrap_or_default())?;
        if text.trim().is_empty() {
            return Err(args.usage("TEXT is empty"));
        }
        print(args, out, Request::Defer(text.trim().into(), Origin::from_env()))
    },
};

pub const DEFERRED: Verb = Verb {
    name: "deferred",
    operands: "",
    about: "List the parked requests.",
    flags: &[],
    examples: &["th-journal deferred"],
    run: |args, out| print(args, out, Request::Deferred),
};

pub const SHAPE: Verb = Verb {
    name: "shape",
    operands: "ID [TEXT...]",
    about: "Turn a parked request into a task, once. TEXT goes before the request in the brief.",
    flags: &[
        PRD, TITLE, PERSONA, CHECK, AFTER, PRIORITY, ITERS, PROJECT, WORKFLOW, PLAN, REVIEW, AT, AUTONOMY,
        DROP,
    ],
    examples: &["th-journal shape 7c1m Round each line, not the total --check 'cargo test invoice'"],
    run: shape,
};

fn print(args: &Args, out: &Out, request: Request) -> Result<Answer> {
    let Reply::Deferred(all) = Desk::open(args)?.ask(request)? else { return Err(unexpected()) };
    out.emit_as(&all, |page| match all.is_empty() {
        true => drop(page.line(Tone::Quiet, "No deferred requests.")),
        false => all.iter().for_each(|request| request.show(page)),
    });
    Ok(Answer::Yes)
}

fn shape(args: &Args, out: &Out) -> Result<Answer> {
    let (flags, desk) = (new::described(args)?, Desk::open(args)?);
    let brief = desk::text(args)?;
    input::each_id(&args.operands()[0], &["deferred"], out, |id| {
        if args.has(&DROP) {
            out.emit(&desk::direct(args)?.1.drop_deferred(id)?);
        } else {
            let new =
                NewTask { from: Some(id.into()), brief: brief.clone(), ..NewTask::default() }.or(&flags);
            out.emit(&new::create(&desk, vec![new])?.pop().ok_or_else(unexpected)??);
        }
        Ok(Answer::Yes)
    })
}
