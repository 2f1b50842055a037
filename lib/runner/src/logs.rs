//! Where each request's logs are, and reading them back.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use th_cli::Out;
use th_error::{Cannot, Error, Result};
use th_journal::Journal;
use th_team::Team;

use crate::events::{Event, What};

pub(crate) const EVENTS: &str = "jsonl";
/// Everything that the agent's process printed.
pub(crate) const RAW: &str = "agent.log";

pub(crate) fn path(team: &Team, id: &str, kind: &str) -> Result<PathBuf> {
    const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    Ok(team.logs_dir()?.join(format!("{:.200}.{kind}", utf8_percent_encode(id, UNSAFE).to_string())))
}

/// Prints the events of a task or a turn. With `follow`, goes on until it needs the operator or ends.
pub fn print(team: &Team, journal: &Journal, id: &str, follow: bool, out: &Out) -> Result<()> {
    let is_turn = path(team, id, EVENTS)?.exists() && journal.get(id).ok().is_none_or(|task| task.id != id);
    let id = if is_turn { id.into() } else { journal.get(id)?.id };
    let path = path(team, &id, EVENTS)?;
    let (mut log, mut line, mut turn_is_over) = (None, Vec::new(), false);
    loop {
        // Asked before reading, so that nothing written before the end is missed.
        let task = (!is_turn).then(|| journal.get(&id)).transpose()?;
        log = log.or_else(|| File::open(&path).ok().map(BufReader::new));
        while let Some(log) = &mut log
            && log.read_until(b'\n', &mut line).cannot("read", path.display())? > 0
            && line.ends_with(b"\n")
        {
            if let Ok(event) = serde_json::from_slice::<Event>(&std::mem::take(&mut line)) {
                turn_is_over = matches!(event.what, What::Done { .. } | What::Failed { .. });
                out.emit(&event);
            }
        }
        let goes_on = task.as_ref().map_or(!turn_is_over, |task| task.state.is_moving());
        if !(follow && goes_on) || out.is_closed() {
            let empty = || {
                Error::refused("no-log", format!("{id} has no log here"))
                    .hint(format!("see `th-journal show {id}`"))
            };
            return log.map(drop).ok_or_else(empty);
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}
