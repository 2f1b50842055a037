//! What the team keeps on disk. A store that does not exist yet is not opened, since that would make it.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use th_error::{Cannot, Result};
use th_journal::Journal;
use th_memory::Store;
use th_outbox::Outbox;
use th_team::{SECRETS_FILE, STATE_DIR, Team, dirs};
use th_upkeep::size;
use walkdir::os::unix::MetadataExt as _;

use crate::Check;

pub fn modes(check: &mut Check, root: &Path) -> Result<String> {
    for (name, mode) in [(SECRETS_FILE, 600), (STATE_DIR, 700)] {
        let path = root.join(name);
        let Ok(found) = path.metadata() else { continue };
        if found.permissions().mode() & 0o077 != 0 {
            let message = format!(
                "{name} has mode {:o}, which is open to other users",
                found.permissions().mode() & 0o777
            );
            check.problem(message, format!("chmod {mode} '{}'", path.display()));
        }
    }
    let owner = root.metadata().cannot("read", root.display())?.uid();
    let mut entries = dirs::walk(root.join(STATE_DIR)).max_depth(2).into_iter().flatten();
    if let Some(entry) = entries.find(|entry| entry.metadata().is_ok_and(|found| found.uid() != owner)) {
        let message =
            format!("{} is another user's, as after running a tool with sudo", entry.path().display());
        check.problem(message, format!("sudo chown -R {owner} '{}'", root.join(STATE_DIR).display()));
    }
    Ok("secrets and state are closed to other users".into())
}

pub fn databases(check: &mut Check, root: &Path, team: Option<&Team>) -> Result<String> {
    let verdicts: Vec<Result<()>> =
        th_upkeep::restore::databases(root).map(|file| th_db::check(&file)).collect();
    let count = verdicts.len();
    verdicts.into_iter().filter_map(Result::err).for_each(|error| check.fail(error));
    if let Some(team) = team.filter(|_| check.findings.is_empty()) {
        Journal::existing(team)?.map(|journal| journal.last_event()).transpose()?;
    }
    Ok(format!("{count} checked, none damaged"))
}

pub fn disk(check: &mut Check, root: &Path) -> Result<String> {
    const LOW: u64 = 1_000_000_000;
    const LARGE: u64 = 10_000_000_000;
    let (state, shared) = (root.join(STATE_DIR), dirs::state()?);
    let used = |dir: &Path| {
        dirs::walk(dir)
            .into_iter()
            .flatten()
            .flat_map(|entry| entry.metadata())
            .map(|file| file.blocks() * 512)
            .sum()
    };
    let (own, worktrees): (u64, u64) = (used(&state), used(&shared));
    let mut least = u64::MAX;
    for dir in [&state, &shared].into_iter().filter_map(|dir| dir.ancestors().find(|dir| dir.exists())) {
        let disk = nix::sys::statvfs::statvfs(dir).cannot("measure", dir.display())?;
        let free = disk.blocks_available() * disk.fragment_size();
        let (message, fix) =
            (format!("only {} is free for {}", size(free), dir.display()), "free some disk space");
        if free < LOW / 10 {
            check.problem(message, fix);
        } else if free < LOW {
            check.warn(message, fix);
        }
        least = least.min(free);
    }
    if worktrees > LARGE {
        let message = format!("worktrees and backups take {} in {}", size(worktrees), shared.display());
        check.warn(message, "remove old backups, and cancel the tasks that you no longer want");
    }
    Ok(format!(
        "the team's state takes {}, worktrees and backups {}; {} is free",
        size(own),
        size(worktrees),
        size(least)
    ))
}

pub fn outbox(check: &mut Check, team: &Team) -> Result<String> {
    if team.root.join(STATE_DIR).join("outbox.db").exists() {
        let outbox = Outbox::open(team)?;
        if let Some(since) = outbox.waiting_since()?.filter(|since| is_older(*since, 15)) {
            let message = format!("notices have been waiting since {since}: {}", outbox.queued()?.len());
            check.problem(message, "run `th-notify --flush`, which sends them or says why it cannot");
        }
        if let Some(error) = outbox.last_failure()? {
            let fix = error.hint.unwrap_or("put that right, and send it again".into());
            check.warn(format!("the latest notice was not delivered: {}", error.message), fix);
        }
    }
    Ok("nothing is stuck".into())
}

/// Memory is stale if work has been done since its last scan, and no scan has come of that for a while.
pub fn memory(check: &mut Check, team: &Team) -> Result<String> {
    if !team.settings.memory {
        return Ok("switched off".into());
    }
    let store = match Store::open(&team.root.join(STATE_DIR).join("memory")) {
        Err(error) if !error.refused => return Err(error),
        store => store.ok(),
    };
    let scanned = store.and_then(|store| Timestamp::try_from(store.last_scan()?).ok());
    let latest = |journal: Journal| Ok(journal.events_after(journal.last_event()? - 1)?.pop());
    let worked = Journal::existing(team)?.map_or(Ok(None), latest)?.map(|event| event.time);
    let is_stale =
        worked.is_some_and(|worked| Some(worked) > scanned && is_older(scanned.unwrap_or(worked), 60));
    let last = scanned.map_or("never scanned".into(), |time| format!("last scanned at {time:.0}"));
    if is_stale {
        let fix = "run `th-mem-ingest`; `th-init units --install` has it run every 10 minutes";
        check.warn(format!("{last}, and the team has worked since"), fix);
    }
    Ok(last)
}

fn is_older(time: Timestamp, minutes: i64) -> bool {
    Timestamp::now().duration_since(time) > SignedDuration::from_mins(minutes)
}
