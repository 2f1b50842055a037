//! The verbs with which the operator steers a task. They need no lease.

use th_cli::{Answer, Args, Flag, Out, Tone, Verb};
use th_error::Result;
use th_journal::{Amendment, By, Change, NewTask};

use crate::desk::{self, change, required_text, text};
use crate::new::{self, AFTER, AT, AUTONOMY, CHECK, ITERS, PERSONA, PRD, PRIORITY, TITLE};

pub const ANSWER: Verb = Verb {
    name: "answer",
    operands: "ID TEXT...",
    about: "Answer a task's question, and let it go on.",
    flags: &[],
    examples: &["th-journal answer 4f2k Keep the old endpoint"],
    run: |args, out| {
        let (text, (team, journal)) = (required_text(args)?, desk::direct(args)?);
        desk::each_task(args, out, |id| {
            out.emit(&journal.reply(&team, id, text.clone())?);
            Ok(Answer::Yes)
        })
    },
};

pub const CONTINUE: Verb = Verb {
    name: "continue",
    operands: "ID TEXT...",
    about: "Reopen a finished task on its branch, with your feedback.",
    flags: &[],
    examples: &["th-journal continue 4f2k Also handle an empty cart"],
    run: |args, out| change(args, out, By::Operator, Change::Continued { text: required_text(args)? }),
};

pub const RETRY: Verb = Verb {
    name: "retry",
    operands: "ID",
    about: "Reopen a blocked or cancelled task, with its limits counted anew.",
    flags: &[],
    examples: &["th-journal retry 4f2k"],
    run: |args, out| {
        let (team, journal) = desk::direct(args)?;
        desk::each_task(args, out, |id| {
            out.emit(&journal.retry(&team, id)?);
            Ok(Answer::Yes)
        })
    },
};

pub const CANCEL: Verb = Verb {
    name: "cancel",
    operands: "ID [REASON...]",
    about: "Cancel a task, and stop its agent. Its work stays on its branch.",
    flags: &[],
    examples: &["th-journal cancel 4f2k"],
    run: |args, out| change(args, out, By::Operator, Change::Cancelled { reason: text(args)? }),
};

pub const WAIVE: Verb = Verb {
    name: "waive",
    operands: "ID CODE REASON...",
    about: "Let a task's present blockers with this code pass, and say why.",
    flags: &[],
    examples: &["th-journal waive 4f2k test-removed The old endpoint is gone"],
    run: |args, out| match (args.operands().get(1), args.words_from(2).filter(|text| !text.trim().is_empty()))
    {
        (Some(code), Some(text)) => {
            change(args, out, By::Operator, Change::Waived { code: code.clone(), text })
        }
        _ => Err(args.usage("give the blocker's code, and your reason")),
    },
};

const NO_CHECKS: Flag = Flag::switch("no-checks", "Remove the task's own checks.");
const NO_AFTER: Flag = Flag::switch("no-after", "Wait for no other task.");

pub const AMEND: Verb = Verb {
    name: "amend",
    operands: "ID [TEXT...]",
    about: "Tell an open task's agent something, or replace the fields that the flags give.",
    flags: &[PRD, TITLE, PERSONA, CHECK, NO_CHECKS, AFTER, NO_AFTER, PRIORITY, ITERS, AT, AUTONOMY],
    examples: &[
        "th-journal amend 4f2k Leave the database schema alone",
        "th-journal amend 4f2k --priority 5",
    ],
    run: amend,
};

fn amend(args: &Args, out: &Out) -> Result<Answer> {
    let NewTask { title, brief, persona, checks, after, priority, iters, at, autonomy, .. } =
        new::described(args)?;
    let full_name = |name: String| Ok(desk::direct(args)?.0.roster.pick(Some(&name))?.name.clone());
    let amendment = Amendment {
        text: text(args)?,
        title,
        brief,
        persona: persona.map(full_name).transpose()?,
        checks: checks.or(args.has(&NO_CHECKS).then(Vec::new)),
        after: after.or(args.has(&NO_AFTER).then(Vec::new)),
        priority,
        iters,
        at,
        autonomy,
    };
    if amendment == Amendment::default() {
        return Err(args.usage("give TEXT, or a flag for the field to change"));
    }
    change(args, out, By::Operator, Change::Amended(amendment))
}

pub const RESUME: Verb = Verb {
    name: "resume",
    operands: "",
    about: "End every account's pause now, for example after logging in again.",
    flags: &[],
    examples: &["th-journal resume"],
    run: resume,
};

fn resume(args: &Args, out: &Out) -> Result<Answer> {
    let (team, journal) = desk::direct(args)?;
    let lifted = journal.resume()?;
    let status = journal.status(&team.settings.limits)?;
    out.emit_as([&status], |page| {
        for account in lifted.iter().flat_map(|pause| &pause.account) {
            page.line(Tone::Good, format_args!("{account} may work again"));
        }
        th_cli::Record::show(&status, page);
    });
    Ok(status.paused.is_empty().into())
}
