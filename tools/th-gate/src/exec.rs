//! `th-gate exec`: one command, bounded in time and output.

use std::time::Duration;

use serde::Serialize;
use th_cli::{Answer, Args, Flag, Out, Page, Record, TEAM, Tone, Value, Verb};
use th_error::Result;
use th_git::Repo;
use th_proc::logs::Log;
use th_proc::{Child, Deadlines, Stop, Watch};
use th_sandbox::{Area, Plan};
use th_team::Team;

use crate::subject::{self, ACCESS, DIR, NETWORK};

const SECONDS: Flag = Flag::with("seconds", Value::Text("N"), "End it after N seconds (default: 120).");
const BYTES: Flag =
    Flag::with("bytes", Value::Text("N"), "Show N bytes of its head and tail (default: 20000).");

pub const EXEC: Verb = Verb {
    name: "exec",
    operands: "COMMAND...",
    about: "Run one command as a check would run, and leave nothing of it running.",
    flags: &[SECONDS, BYTES, DIR, NETWORK, ACCESS],
    examples: &["th-gate exec --seconds 30 -- ./gradlew test"],
    run,
};

#[derive(Serialize)]
#[serde(tag = "type", rename = "ran")]
struct Ran {
    exit: Option<i32>,
    ending: String,
    output: String,
    log: std::path::PathBuf,
}

fn run(args: &Args, out: &Out) -> Result<Answer> {
    if args.operands().is_empty() {
        return Err(args.usage("name the command, after --"));
    }
    let seconds =
        args.parsed::<std::num::NonZeroU32>(&SECONDS, "a number of seconds")?.map_or(120, |n| n.get());
    let bytes = args.parsed(&BYTES, "a number of bytes")?.unwrap_or(20_000);
    let (team, dir) = (Team::find_or_solo(args.path(&TEAM))?, subject::folder(args)?);
    let area = Area::in_place(&dir, Repo::holding(&dir)?.as_ref());
    let sandbox = Plan::new(&team, &subject::rights(args)?, area, "gate").build()?;
    let log = subject::log_stem(&team).with_added_extension("log");
    let deadlines = Deadlines::only_total(Duration::from_secs(seconds.into()));
    let mut watch = Watch::new(deadlines, &Stop::default(), Log::append_to(&log));
    let finished =
        th_proc::finish_keeping(bytes, Child::spawn(sandbox.confined(args.operands().into())?)?, &mut watch)?;
    let answer = finished.succeeded().into();
    out.emit(&Ran {
        exit: finished.end.clone().ok(),
        ending: finished.ending(),
        output: finished.output,
        log,
    });
    Ok(answer)
}

impl Record for Ran {
    fn show(&self, page: &mut Page) {
        let tone = if self.exit == Some(0) { Tone::Good } else { Tone::Bad };
        page.block("", &self.output).line(tone, format_args!("The command {}.", self.ending));
    }
}
