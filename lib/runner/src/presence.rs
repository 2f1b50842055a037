//! A drive's standing with its journal: telling it that we are here, and noticing when it is not.

use std::time::{Duration, Instant};

use th_error::{Error, Result};
use th_journal::Worker;
use th_proc::table;

use crate::Context;

#[derive(Default)]
pub struct Presence {
    told: Option<(Instant, Worker)>,
    cut_off_since: Option<Instant>,
}

impl Presence {
    pub fn keep(&mut self, context: &Context, jobs: usize) -> Result<()> {
        if self.told.as_ref().is_some_and(|(when, _)| when.elapsed() < Duration::from_secs(15)) {
            return Ok(());
        }
        let able = context.team.roster.all().iter().filter(|persona| th_agent::check(persona).is_ok());
        let personas = able.map(|persona| persona.name.clone()).collect();
        let worker =
            Worker { name: table::own_name(), host: table::host(), jobs, personas, ..Worker::default() };
        // On one host a worker's process shows whether it is alive, so an idle one writes nothing.
        if context.journal.is_shared() || self.told.as_ref().is_none_or(|(_, known)| *known != worker) {
            context.journal.sign_on(&worker)?;
        }
        self.told = Some((Instant::now(), worker));
        Ok(())
    }

    pub fn leave(&self, context: &Context) {
        // If this fails, the others notice the silence.
        self.told.iter().for_each(|(_, worker)| drop(context.journal.sign_off(&worker.name)));
    }

    /// Notes that the journal did not answer, and returns for how long that has been so.
    pub fn miss(&mut self, error: &Error) -> Duration {
        let first = || {
            th_cli::warn(format_args!("{}; waiting for it", error.message));
            Instant::now()
        };
        self.cut_off_since.get_or_insert_with(first).elapsed()
    }

    /// Notes that it answered. True if it had been away.
    pub fn reach(&mut self) -> bool {
        self.cut_off_since.take().inspect(|_| th_cli::warn("the journal answers again")).is_some()
    }
}
