//! The journal's storage, on SQLite or PostgreSQL. [`Store`] and [`Tx`] are the whole seam: they know rows,
//! indexes and locks, and no rule about tasks.

mod engine;
mod queries;

use std::sync::Arc;
use std::time::Duration;

pub use engine::Tx;
pub use queries::Fact;
use th_error::{Cannot, Error, Result};
use th_pg::{Address, Mode};
use th_team::{Secrets, Team};

/// The word for the SQLite file in the team's folder.
const LOCAL: &str = "local";

#[derive(Clone)]
pub struct Store {
    database: Arc<Database>,
    /// How long to wait for a server that is away.
    pub patience: Duration,
}

enum Database {
    Sqlite(th_db::Database),
    Postgres(Box<th_pg::Database>),
}

pub enum Bell {
    Sqlite(th_db::Bell),
    Postgres(Box<th_pg::Bell>),
}

impl Store {
    /// The store that `TH_JOURNAL` names, else team.yaml, else the local one.
    pub fn of(team: &Team) -> Result<Store> {
        let secret = if team.solo { None } else { Secrets::of(team)?.get("TH_JOURNAL") };
        let is_exposed = |url: &&String| Address::parse(url).is_ok_and(|address| address.has_password());
        if team.settings.journal.as_ref().filter(is_exposed).is_some() {
            return Err(Error::new(
                "bad-config",
                "`journal` in team.yaml holds a password, and agents can read that file",
            )
            .hint("move the URL to TH_JOURNAL in configs/.env"));
        }
        // Without this mark, a shell that lacks the secret would quietly queue work where no worker looks.
        let mark = team.state_dir()?.join("journal-is-shared");
        let Some(place) = secret.or(team.settings.journal.clone()) else {
            return match mark.exists() {
                true => Err(Error::new(
                    "bad-config",
                    "this team's journal has been in PostgreSQL, and TH_JOURNAL is not set",
                )
                .hint("set it; or, to use the team's own file, put `journal: local` in configs/team.yaml")),
                false => Store::at(team, LOCAL),
            };
        };
        let store = Store::at(team, &place)?;
        if store.is_shared() && !mark.exists() {
            store.read(|_| Ok(()))?;
            std::fs::write(&mark, "").cannot("write", mark.display())?;
        }
        Ok(store)
    }

    pub fn at(team: &Team, place: &str) -> Result<Store> {
        let database = match place.split_once("://") {
            None if place.eq_ignore_ascii_case(LOCAL) => Database::Sqlite(th_db::Database::open(
                &team.state_dir()?.join("journal.db"),
                &[include_str!("sqlite-v1.sql")],
            )?),
            Some(("postgres" | "postgresql", _)) => Database::Postgres(
                th_pg::Database::at(Address::parse(place)?, &[include_str!("postgres-v1.sql")]).into(),
            ),
            // It is not quoted, since it may hold a password.
            _ => {
                return Err(Error::new("bad-config", "the journal is neither `local` nor a postgres:// URL")
                    .hint("correct TH_JOURNAL, or `journal` in configs/team.yaml"));
            }
        };
        Ok(Store { database: database.into(), patience: Duration::ZERO })
    }

    pub fn is_shared(&self) -> bool {
        matches!(*self.database, Database::Postgres(_))
    }

    pub fn read<T>(&self, work: impl Fn(&Tx) -> Result<T>) -> Result<T> {
        self.repeatable(Mode::Read, work)
    }

    /// As [`Store::read`], once every write that is under way has ended. Events are numbered before they
    /// are committed, so without this a reader could pass one that is still to appear.
    pub fn read_settled<T>(&self, work: impl Fn(&Tx) -> Result<T>) -> Result<T> {
        self.repeatable(if self.is_shared() { Mode::Settled } else { Mode::Read }, work)
    }

    /// A write during which there is no other.
    pub fn write<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let mut work = Some(work);
        self.transact(Mode::Alone, |tx| work.take().map(|work| work(tx)))
    }

    /// A write that may run beside others, and again after a deadlock. Each task and fact that it reads is
    /// locked, but the absence of a task is not: it must not rely on keys or on the ordering as a whole.
    pub fn write_rows<T>(&self, work: impl Fn(&Tx) -> Result<T>) -> Result<T> {
        self.repeatable(Mode::Shared, work)
    }

    /// Rings after each event, and when a pause is lifted.
    pub fn bell(&self) -> Bell {
        match &*self.database {
            Database::Sqlite(database) => Bell::Sqlite(database.bell()),
            Database::Postgres(database) => Bell::Postgres(database.bell().into()),
        }
    }

    fn repeatable<T>(&self, mode: Mode, work: impl Fn(&Tx) -> Result<T>) -> Result<T> {
        self.transact(mode, |tx| Some(work(tx)))
    }

    fn transact<T>(&self, mode: Mode, mut work: impl FnMut(&Tx) -> Option<Result<T>>) -> Result<T> {
        let mut result = None;
        // Not generic from here on, or each caller would bring its own copy of both drivers' loops.
        self.run(mode, &mut |tx| work(tx).map(|outcome| outcome.map(|value| result = Some(value))))?;
        Ok(result.expect("a transaction that was committed has a result"))
    }

    fn run(&self, mode: Mode, work: &mut dyn FnMut(&Tx) -> Option<Result<()>>) -> Result<()> {
        match &*self.database {
            Database::Postgres(database) => {
                database.transact(mode, self.patience, |tx| work(&Tx::postgres(tx)))
            }
            Database::Sqlite(database) => {
                let once = |tx: &th_db::Tx| work(&Tx::sqlite(tx)).expect("work can be run once");
                if mode == Mode::Read { database.read(once) } else { database.write(once) }
            }
        }
    }
}

impl Bell {
    /// Returns when the journal may have changed, and after a second at the latest.
    pub fn wait(&self) {
        match self {
            Bell::Sqlite(bell) => bell.wait(),
            Bell::Postgres(bell) => bell.wait(),
        }
    }
}
