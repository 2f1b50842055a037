//! Takes the quotes of forgotten messages out of the ledgers. The entries and the skills stay.

use th_db::Tx;
use th_error::Result;
use th_memory::{Home, archive};
use th_reflect::Desk;

use crate::{Entry, MIGRATIONS, ledger, ledgers_of};

/// Covers every library that learns from this memory, and whatever an interrupted call left.
pub fn forget_evidence(mut home: Home) -> Result<()> {
    let files =
        std::fs::read_dir(ledgers_of(&home)).into_iter().flatten().flatten().map(|entry| entry.path());
    for path in files.filter(|path| path.extension().is_some_and(|end| end == "db")) {
        let desk = Desk::open(home, path, MIGRATIONS)?;
        let _turn = desk.turn()?;
        let entries = desk.state.read(ledger::all)?;
        let orphans = desk.store.archive.read(|tx| with_forgotten_source(tx, &entries))?;
        if !orphans.is_empty() {
            desk.state.write(|tx| orphans.iter().try_for_each(|id| ledger::drop_evidence(tx, *id)))?;
            desk.state.scrub()?;
        }
        home = desk.home;
    }
    Ok(())
}

fn with_forgotten_source(tx: &Tx, entries: &[Entry]) -> Result<Vec<i64>> {
    let mut ids = Vec::new();
    for Entry { id, source, .. } in entries {
        if let Some(identity) = source.as_deref().and_then(archive::identity)
            && th_ingest::was_forgotten(tx, identity)?
        {
            ids.push(*id);
        }
    }
    Ok(ids)
}
