//! What has been asked, and how much of each talk has been learned from.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use th_db::Tx;
use th_error::Result;

const TICKETS: &str = "ticket";
const PROGRESS: &str = "progress";
const TICKET_LIFE: SignedDuration = SignedDuration::from_hours(7 * 24);
/// After so many failures in a row, each further try waits twice as long, starting with a day.
const PROMPT_TRIES: u32 = 3;

/// Ids of messages, both ends included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub first: i64,
    pub last: i64,
}

/// A question that may be answered, once.
#[derive(Serialize, Deserialize)]
pub struct Ticket {
    pub id: String,
    pub subject: String,
    pub span: Span,
    /// The learner's, when it was asked.
    pub version: i64,
    pub(crate) archive: i64,
    pub(crate) asked: Timestamp,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Progress {
    /// Message ids mean nothing in another archive.
    archive: i64,
    /// In order, and apart.
    read: Vec<Span>,
    failures: u32,
    failed: Timestamp,
}

impl Span {
    pub fn after(id: i64) -> Span {
        Span { first: id + 1, last: i64::MAX }
    }
}

impl std::fmt::Display for Ticket {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} (about {})", self.id, self.subject)
    }
}

impl Ticket {
    pub(crate) fn find(tx: &Tx, id: &str) -> Result<Option<Ticket>> {
        tx.fact(TICKETS, id)
    }

    pub(crate) fn issue(&self, tx: &Tx) -> Result<()> {
        tx.set_fact(TICKETS, &self.id, self)
    }

    pub(crate) fn expire(tx: &Tx, now: Timestamp) -> Result<()> {
        Ticket::void(tx, |ticket| ticket.asked + TICKET_LIFE < now)
    }

    /// Also voids those that ask about any of the same messages.
    pub(crate) fn succeed(&self, tx: &Tx) -> Result<()> {
        let mut progress = Progress::of(tx, self.archive, &self.subject)?;
        progress.add(self.span);
        Progress { failures: 0, ..progress }.save(tx, &self.subject)?;
        Ticket::void(tx, |other| {
            other.subject == self.subject
                && other.span.first <= self.span.last
                && self.span.first <= other.span.last
        })
    }

    pub(crate) fn fail(&self, tx: &Tx) -> Result<()> {
        let progress = Progress::of(tx, self.archive, &self.subject)?;
        Progress { failures: progress.failures + 1, failed: Timestamp::now(), ..progress }
            .save(tx, &self.subject)
    }

    fn void(tx: &Tx, is_void: impl Fn(&Ticket) -> bool) -> Result<()> {
        tx.facts::<Ticket>(TICKETS)?
            .iter()
            .filter(|ticket| is_void(ticket))
            .try_for_each(|ticket| tx.drop_fact(TICKETS, &ticket.id))
    }
}

impl Progress {
    pub fn of(tx: &Tx, archive: i64, subject: &str) -> Result<Progress> {
        let known = tx.fact::<Progress>(PROGRESS, subject)?.filter(|progress| progress.archive == archive);
        Ok(known.unwrap_or(Progress { archive, ..Progress::default() }))
    }

    pub fn save(&self, tx: &Tx, subject: &str) -> Result<()> {
        tx.set_fact(PROGRESS, subject, self)
    }

    /// The gaps in what has been read, up to the id `last`.
    pub fn unread(&self, last: i64) -> Vec<Span> {
        let firsts = [0].into_iter().chain(self.read.iter().map(|span| span.last + 1));
        let lasts = self.read.iter().map(|span| last.min(span.first - 1)).chain([last]);
        firsts
            .zip(lasts)
            .map(|(first, last)| Span { first, last })
            .filter(|gap| gap.first <= gap.last)
            .collect()
    }

    pub fn unread_from(&mut self, first: i64) {
        self.read.retain(|span| span.first < first);
        self.read.iter_mut().for_each(|span| span.last = span.last.min(first - 1));
        self.failures = 0;
    }

    /// A question that keeps failing must not keep costing.
    pub fn is_resting(&self, now: Timestamp) -> bool {
        let days = self.failures.checked_sub(PROMPT_TRIES).map(|more| 1 << more.min(10));
        days.is_some_and(|days| now < self.failed + SignedDuration::from_hours(24 * days))
    }

    fn add(&mut self, span: Span) {
        self.read.push(span);
        self.read.sort_by_key(|span| span.first);
        self.read.dedup_by(|later, earlier| {
            let touches = later.first <= earlier.last + 1;
            if touches {
                earlier.last = earlier.last.max(later.last);
            }
            touches
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_in_any_order_leave_only_the_gaps() {
        let span = |first, last| Span { first, last };
        let mut progress = Progress::default();
        [span(20, 29), span(0, 9)].into_iter().for_each(|span| progress.add(span));
        assert_eq!(progress.unread(35), [span(10, 19), span(30, 35)]);
        progress.add(span(10, 19));
        assert_eq!((progress.unread(29), progress.read.len()), (vec![], 1));
        progress.unread_from(15);
        assert_eq!(progress.unread(29), [span(15, 29)]);
    }
}
