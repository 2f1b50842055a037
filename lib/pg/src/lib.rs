//! A PostgreSQL database that many hosts share, over one connection that comes back by itself.
//!
//! A write is on the server's disk when it returns. Work is repeated only where it is certain that it
//! has not been committed. Everything lives in the schema `th`, which carries a format version.

mod address;
mod bell;
mod connection;
mod tls;

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

pub use address::Address;
pub use bell::Bell;
use connection::Connection;
pub use connection::{Mode, Tx};
pub use postgres::Row;
pub use postgres::types::ToSql;
use th_error::{Error, Result};

/// The code of an error after which the same work is worth trying again.
pub const UNREACHABLE: &str = "journal-unreachable";
const COLLISION: &str = "database-busy";

pub struct Database {
    address: Address,
    migrations: &'static [&'static str],
    link: Mutex<Link>,
}

enum Link {
    Unopened,
    Open(Box<Connection>),
    /// For a moment after a failure to connect, others are spared the same wait.
    Down(Instant, Error),
}

impl Database {
    /// Connects when it is first used. Step N of `migrations` takes it from format version N to N + 1.
    pub fn at(address: Address, migrations: &'static [&'static str]) -> Database {
        Database { address, migrations, link: Mutex::new(Link::Unopened) }
    }

    /// Runs `work` in a transaction. If the server is away, waits for it for up to `patience`. `work` is
    /// run again after a lost connection or a deadlock, unless it then gives `None`.
    pub fn transact<T>(
        &self,
        mode: Mode,
        patience: Duration,
        mut work: impl FnMut(&Tx) -> Option<Result<T>>,
    ) -> Result<T> {
        let (began, mut last, mut collisions) = (Instant::now(), None, 0..5);
        for attempt in 0.. {
            let mut link = self.link();
            let error = match self.connect(&mut link).and_then(|connection| connection.begin(mode)) {
                Ok(tx) => match work(&tx) {
                    Some(Ok(result)) => return tx.commit().map(|()| result),
                    Some(Err(error)) => error,
                    None => break,
                },
                Err(error) => error,
            };
            drop(link);
            // The first failure may only show that the connection had died while it was idle.
            match error.code.as_str() {
                UNREACHABLE if attempt == 0 => {}
                UNREACHABLE if began.elapsed() < patience => std::thread::sleep(Duration::from_millis(250)),
                COLLISION if collisions.next().is_some() => {}
                _ => return Err(error),
            }
            last = Some(error);
        }
        Err(last.expect("work is given up only after it has failed"))
    }

    /// Wakes when any host has committed a transaction that called [`Tx::announce`].
    pub fn bell(&self) -> Bell {
        Bell::listen(self.address.clone())
    }

    fn connect<'a>(&self, link: &'a mut Link) -> Result<&'a mut Connection> {
        match link {
            Link::Open(connection) if connection.is_sound() => {}
            Link::Down(since, error) if since.elapsed() < Duration::from_millis(500) => {
                return Err(error.clone());
            }
            _ => {
                let opened = Connection::open(&self.address, self.migrations);
                *link = opened
                    .map_or_else(|error| Link::Down(Instant::now(), error), |one| Link::Open(one.into()));
            }
        }
        match link {
            Link::Open(connection) => Ok(connection),
            Link::Down(_, error) => Err(error.clone()),
            Link::Unopened => unreachable!("it has just been opened"),
        }
    }

    fn link(&self) -> MutexGuard<'_, Link> {
        self.link.lock().expect("nothing panics under this lock")
    }
}
