//! `th-journal report`.

use std::path::PathBuf;

use serde::Serialize;
use th_cli::{Answer, Args, Flag, Out, Page, Record, Tone, Value, Verb};
use th_error::{Cannot, Result};
use th_team::{Secrets, dirs};

use crate::desk;

const DAYS: Flag = Flag::with("days", Value::Text("N"), "Cover the last N days, up to 366 (default: 14).");
const TASKS: Flag =
    Flag::with("tasks", Value::Text("N"), "Give the trails of N tasks, up to 10000 (default: 200).");

pub const REPORT: Verb = Verb {
    name: "report",
    operands: "[FILE]",
    about: "Write one HTML page on what was done and what it cost (default: th-report.html; - for standard output).",
    flags: &[DAYS, TASKS],
    examples: &["th-journal report", "th-journal report month.html --days 30"],
    run,
};

#[derive(Serialize)]
#[serde(tag = "type", rename = "report")]
struct Written {
    file: PathBuf,
}

impl Record for Written {
    fn show(&self, page: &mut Page) {
        page.put(Tone::Plain, "Wrote ").line(Tone::Strong, self.file.display());
    }
}

fn run(args: &Args, out: &Out) -> Result<Answer> {
    let (days, tasks) =
        (args.parsed(&DAYS, "a number")?.unwrap_or(14), args.parsed(&TASKS, "a number")?.unwrap_or(200));
    if !(1..=366).contains(&days) || tasks > 10_000 {
        return Err(args.usage("a report covers 1 to 366 days, and 10000 tasks at most"));
    }
    let (team, journal) = desk::direct(args)?;
    let secrets = Secrets::of(&team)?;
    let page =
        th_report::page(team.name(), &journal.period(days, tasks)?, secrets.all().map(|(_, value)| value));
    match args.operands().first().map_or("th-report.html", String::as_str) {
        "-" => out.copy(page.as_bytes()).cannot("write", "the report")?,
        file => {
            dirs::replace(file.as_ref(), page.as_bytes())?;
            out.emit(&Written { file: dirs::resolve(file.as_ref())? });
        }
    }
    Ok(Answer::Yes)
}
