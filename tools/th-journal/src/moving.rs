//! `th-journal dump | th-journal load`.

use std::io;

use serde::Serialize;
use th_cli::{Answer, Args, Flag, Page, Record, TEAM, Tone, Value, Verb};
use th_error::{Cannot, Result};
use th_journal::Journal;
use th_journal::dump::Counts;
use th_team::Team;

use crate::desk;

const JOURNAL: Flag =
    Flag::with("journal", Value::Text("URL|local"), "Use this store in place of the team's.");
const REPLACE: Flag = Flag::switch("replace", "Discard what the journal holds.");

pub const DUMP: Verb = Verb {
    name: "dump",
    operands: "",
    about: "Print the whole journal, as it is at one moment.",
    flags: &[JOURNAL],
    examples: &["th-journal dump > journal.jsonl"],
    run: |args, out| {
        let (team, journal) = open(args)?;
        out.copy(journal.dump(&team)?).cannot("read", "the dump")?;
        if journal.status(&team.settings.limits)?.workers.iter().any(|worker| !worker.lost) {
            th_cli::warn("a drive is running, and what it does from now on is not in this dump");
        }
        Ok(Answer::Yes)
    },
};

pub const LOAD: Verb = Verb {
    name: "load",
    operands: "",
    about: "Fill an empty journal from a dump on standard input.",
    flags: &[JOURNAL, REPLACE],
    examples: &["th-journal dump --journal local | th-journal load"],
    run: |args, out| {
        let (team, journal) = open(args)?;
        out.emit(&Loaded { counts: journal.load(&team, io::stdin().lock(), args.has(&REPLACE))? });
        Ok(Answer::Yes)
    },
};

fn open(args: &Args) -> Result<(Team, Journal)> {
    let Some(place) = args.text(&JOURNAL)? else { return desk::direct(args) };
    desk::refuse_agents(args)?;
    let team = Team::find(args.path(&TEAM))?;
    Journal::at(&team, place).map(|journal| (team, journal))
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "loaded")]
struct Loaded {
    #[serde(flatten)]
    counts: Counts,
}

impl Record for Loaded {
    fn show(&self, page: &mut Page) {
        page.line(
            Tone::Good,
            format_args!("Loaded {} tasks and {} events.", self.counts.tasks, self.counts.events),
        );
    }
}
