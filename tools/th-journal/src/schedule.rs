//! `th-journal schedule add|list|rm`.

use th_cli::{Answer, Args, Flag, Out, Record, Tone, Value, Verb, input};
use th_error::{Error, Result};
use th_journal::Recurrence;

use crate::desk;
use crate::new::{
    self, ALLOW_REMOVING, AUTONOMY, CHECK, ITERS, KEY, PERSONA, PLAN, PRD, PRIORITY, PROJECT, REVIEW, TITLE,
    WORKFLOW,
};

const ZONE: Flag = Flag::with(
    "zone",
    Value::Text("NAME"),
    "The time zone, such as Europe/Berlin (default: this machine's).",
);

pub const SCHEDULE: Verb = Verb {
    name: "schedule",
    operands: "add|list|rm [WHEN|ID] [TEXT...]",
    about: "Queue a task again and again. WHEN is five cron fields, or a plain time.",
    flags: &[
        ZONE,
        PRD,
        TITLE,
        PERSONA,
        CHECK,
        ALLOW_REMOVING,
        PRIORITY,
        ITERS,
        PROJECT,
        KEY,
        WORKFLOW,
        PLAN,
        REVIEW,
        AUTONOMY,
    ],
    examples: &[
        "th-journal schedule add \"weekdays 02:30\" Update the dependencies --check 'cargo test'",
        "th-journal schedule add \"0 9 * * 1\" --prd weekly.md --zone Europe/Berlin",
        "th-journal schedule list",
        "th-journal schedule rm 9d3x",
    ],
    run,
};

fn run(args: &Args, out: &Out) -> Result<Answer> {
    let (team, journal) = desk::direct(args)?;
    match args.operands().iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["add", when, ..] => {
            let mut task = new::described(args)?;
            let text = args.words_from(2).map(input::text).transpose()?;
            if text.is_some() && task.brief.is_some() {
                return Err(args.usage("give the brief as TEXT or with --prd, not both"));
            }
            task.brief = task.brief.or(text);
            out.emit(&journal.add_schedule(&team, Recurrence::parse(when, args.text(&ZONE)?)?, task)?);
        }
        ["list"] => {
            let all = journal.schedules()?;
            out.emit_as(&all, |page| match all.is_empty() {
                true => drop(page.line(Tone::Quiet, "No schedules.")),
                false => all.iter().for_each(|schedule| schedule.show(page)),
            });
        }
        ["rm", id] => {
            return input::each_id(id, &["schedule"], out, |id| {
                out.emit(&journal.remove_schedule(id)?);
                Ok(Answer::Yes)
            });
        }
        ["add" | "list" | "rm", ..] | [] => return Err(args.usage("use `add WHEN TEXT`, `list` or `rm ID`")),
        [other, ..] => {
            return Err(Error::new("usage", format!("unknown action `{other}`"))
                .suggest(other, ["add", "list", "rm"]));
        }
    }
    Ok(Answer::Yes)
}
