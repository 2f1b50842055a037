//! Wakes a process after any host's commit, by LISTEN on a connection of its own.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use postgres::Client;
use postgres::fallible_iterator::FallibleIterator;

use crate::Address;

/// Each ring wakes every worker of the fleet, so a burst of them is heard as one.
const SHORTEST_GAP: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(1);

pub struct Bell {
    address: Address,
    listener: RefCell<Option<Client>>,
    rang: Cell<Option<Instant>>,
}

impl Bell {
    pub(crate) fn listen(address: Address) -> Bell {
        Bell { listener: listener(&address).into(), address, rang: None.into() }
    }

    /// Returns when the database may have changed, and after a second at the latest.
    pub fn wait(&self) {
        self.rang.take().inspect(|rang| std::thread::sleep(SHORTEST_GAP.saturating_sub(rang.elapsed())));
        let mut slot = self.listener.borrow_mut();
        let Some(client) = &mut *slot else {
            std::thread::sleep(LONGEST_WAIT);
            *slot = listener(&self.address);
            return;
        };
        let first = client.notifications().timeout_iter(LONGEST_WAIT).next();
        let is_lost = first.is_err() || client.notifications().iter().count().is_err() || client.is_closed();
        self.rang.set(first.ok().flatten().map(|_| Instant::now()));
        slot.take_if(|_| is_lost);
    }
}

fn listener(address: &Address) -> Option<Client> {
    let mut client = address.connect().ok()?;
    client.batch_execute("LISTEN th").ok().map(|()| client)
}
