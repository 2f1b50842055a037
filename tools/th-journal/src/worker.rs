//! What the holder of a lease can write, short of finishing.

use th_cli::{Answer, Args, Flag, Out, Value, Verb};
use th_error::{Error, Result};
use th_journal::{Autonomy, By, Change};

use crate::desk::{self, required_text, text};

pub const LEASE: Flag =
    Flag::with("lease", Value::Text("LEASE"), "The lease that `claim` printed (required).");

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

pub const ASK: Verb = Verb {
    name: "ask",
    operands: "ID TEXT...",
    about: "Put the task aside until the operator answers a question.",
    flags: &[LEASE],
    examples: &["th-journal ask 4f2k --lease \"$lease\" Keep the old endpoint?"],
    run: ask,
};

fn ask(args: &Args, out: &Out) -> Result<Answer> {
    let (lease, text, (_, journal)) = (lease(args)?, required_text(args)?, desk::direct(args)?);
    desk::each_task(args, out, |id| {
        if journal.get(id)?.autonomy == Autonomy::Decide {
            return Err(Error::refused(
                "decide-yourself",
                "the operator has left this task's questions to you",
            )
            .hint("decide, and record it with a note that starts with `Decided:`"));
        }
        out.emit(&journal.change(id, By::Holder { lease }, [Change::Asked { text: text.clone() }])?);
        Ok(Answer::Yes)
    })
}

fn write(args: &Args, out: &Out, change: Change) -> Result<Answer> {
    desk::change(args, out, By::Holder { lease: lease(args)? }, change)
}

pub fn lease(args: &Args) -> Result<&str> {
    desk::refuse_agents(args)?;
    args.text(&LEASE)?.ok_or_else(|| args.usage("--lease is missing"))
}
