//! Handing out tasks, each to one worker at a time.

use std::path::Path;
use std::time::Duration;

use th_error::Result;

use crate::create::random_word;
use crate::{Change, Journal, Lease, Task, find, record};

pub enum Wanted<'a> {
    Id(&'a str),
    /// The most urgent task whose persona and own project pass this test.
    Next(&'a dyn Fn(&str, Option<&Path>) -> bool),
}

pub enum Claimant<'a> {
    Runner {
        holder: &'a str,
        term: Duration,
    },
    /// Someone who works in the project's own checkout, whose HEAD `head_of` finds.
    ByHand {
        head_of: &'a dyn Fn(&Task) -> Option<String>,
    },
}

impl Journal {
    /// Claims a task, and returns it with its `lease`. Abandoned tasks go first, then the highest
    /// priority, then the oldest.
    pub fn claim(&self, wanted: Wanted, claimant: Claimant) -> Result<Option<Task>> {
        // An idle runner asks often, and should not take the write lock to learn that there is nothing.
        if let (Wanted::Next(admit), Claimant::Runner { .. }) = (&wanted, &claimant)
            && self.store.read(|tx| tx.next_claimable(tx.now(), admit))?.is_none()
        {
            return Ok(None);
        }
        self.write(|tx, now| {
            let found = match wanted {
                Wanted::Id(id) => Some(find(tx, id)?),
                Wanted::Next(admit) => tx.next_claimable(now, admit)?,
            };
            let Some(mut task) = found else { return Ok(None) };
            let (holder, term) = match claimant {
                Claimant::Runner { holder, term } => (Some(holder.into()), term),
                Claimant::ByHand { head_of } => {
                    // Work whose lease only ran out goes on from where it began.
                    if task.work.lease.is_none() || task.work.claimed_by_hand.is_none() {
                        (task.work.head_at_claim, task.work.claimed_by_hand) = (head_of(&task), Some(now));
                    }
                    (None, crate::LEASE_TERM)
                }
            };
            let token = random_word(16);
            let lease = Lease { token: token.clone(), holder, term, expires: now + term };
            record(tx, &mut task, Change::Claimed { lease: Some(lease) }, now)?;
            Ok(Some(Task { lease: Some(token), ..task }))
        })
    }

    /// Frees the tasks of runners that are known to be dead, without waiting for their leases.
    pub fn free_abandoned(&self, has_ended: impl Fn(&str) -> bool) -> Result<()> {
        for task in self.store.read(|tx| tx.held_by_runners())? {
            if let Some(Lease { token, holder: Some(holder), .. }) = &task.work.lease
                && has_ended(holder)
            {
                let release =
                    Change::Released { reason: Some("its runner ended without releasing it".into()) };
                match self.change(&task.id, crate::By::Holder { lease: token }, [release]) {
                    Err(error) if !error.refused => return Err(error),
                    // Refused: the lease has run out, or another runner was first.
                    _ => {}
                }
            }
        }
        Ok(())
    }
}
