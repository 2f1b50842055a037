//! Handing out tasks, each to one worker at a time.

use std::cmp::Reverse;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use th_error::{Error, Result};
use th_team::{Limits, Team, Vendor};

use crate::accounts::pauses;
use crate::consequences::record;
use crate::create::random_word;
use crate::store::Tx;
use crate::{Change, Journal, Lease, Pause, Task, find, fleet};

pub enum Wanted<'a> {
    Id(&'a str),
    /// The most urgent task whose persona and own project pass this test.
    Next(Admit<'a>),
    /// The same, with a test that is also told of the pauses in force as the task is taken.
    NextGivenPauses(&'a Limits, AdmitGivenPauses<'a>),
}

pub type AdmitGivenPauses<'a> = &'a dyn Fn(&[Pause], &str, Option<&Path>) -> bool;

pub type Admit<'a> = &'a dyn Fn(&str, Option<&Path>) -> bool;

/// The work that someone who pulls tasks may do: that of one vendor's personas, or with `None` all.
#[derive(Clone, Copy)]
pub struct Lane<'a> {
    pub team: &'a Team,
    pub vendor: Option<Vendor>,
}

impl Lane<'_> {
    pub fn has(&self, persona: &str) -> bool {
        self.vendor.is_none_or(|vendor| {
            self.team.roster.named(persona).is_some_and(|persona| persona.vendor == vendor)
        })
    }
}

pub enum Claimant<'a> {
    Runner {
        holder: &'a str,
        term: Duration,
    },
    /// Someone who works in the project's own checkout, whose HEAD `head_of` finds.
    ByHand {
        lane: Lane<'a>,
        head_of: &'a dyn Fn(&Task) -> Option<String>,
    },
}

impl Journal {
    /// Claims a task, and returns it with its `lease`. Abandoned tasks go first, then the highest
    /// priority, then the oldest.
    pub fn claim(&self, wanted: Wanted, claimant: Claimant) -> Result<Option<Task>> {
        // An idle runner asks often, and should not take the write lock to learn that there is nothing.
        if !matches!(wanted, Wanted::Id(_))
            && matches!(claimant, Claimant::Runner { .. })
            && self
                .store
                .read(|tx| Ok(wanted.choose(tx, tx.now())?.is_none() && tx.due(tx.now(), 1)?.is_empty()))?
        {
            return Ok(None);
        }
        self.write_rows(|tx, now| {
            wake(tx, now)?;
            let Some(mut task) = wanted.choose(tx, now)? else { return Ok(None) };
            let (holder, term, lane) = match claimant {
                Claimant::Runner { holder, term } => (Some(holder.into()), term, None),
                Claimant::ByHand { lane, .. } if !lane.has(&task.persona) => {
                    let message =
                        format!("{} is for {}, who works with another vendor", task.id, task.persona);
                    return Err(Error::refused("wrong-lane", message)
                        .hint("leave it to that vendor's agent, or to `th-run drive`"));
                }
                Claimant::ByHand { head_of, lane } => {
                    // Work whose lease only ran out goes on from where it began.
                    if !(task.work.lease.is_some() || task.work.lapsed) || task.work.claimed_by_hand.is_none()
                    {
                        (task.work.head_at_claim, task.work.claimed_by_hand) = (head_of(&task), Some(now));
                    }
                    (None, crate::LEASE_TERM, lane.vendor.map(|vendor| vendor.to_string()))
                }
            };
            let token = random_word(16);
            let lease = Lease { token: token.clone(), holder, lane, term, expires: now + term };
            record(tx, &mut task, Change::Claimed { lease: Some(lease) }, now)?;
            Ok(Some(Task { lease: Some(token), ..task }))
        })
    }

    /// Frees the tasks of runners that are known to be dead, without waiting for their leases.
    pub fn free_abandoned(&self, has_ended: impl Fn(&str) -> bool) -> Result<()> {
        let (holders, workers) = self.store.read(|tx| Ok((tx.holders()?, fleet::workers(tx)?)))?;
        for (holder, id) in holders.iter().filter(|(holder, _)| has_ended(holder)) {
            self.write_rows(|tx, now| {
                let mut task = find(tx, id)?;
                // Another runner may have been first.
                if task.work.lease.as_ref().is_none_or(|lease| lease.holder.as_ref() != Some(holder)) {
                    return Ok(());
                }
                record(
                    tx,
                    &mut task,
                    Change::Released { reason: Some("its runner ended without releasing it".into()) },
                    now,
                )
            })?;
        }
        workers
            .iter()
            .filter(|worker| has_ended(&worker.name))
            .try_for_each(|worker| self.sign_off(&worker.name))
    }
}

impl Wanted<'_> {
    fn choose(&self, tx: &Tx, now: Timestamp) -> Result<Option<Task>> {
        match *self {
            Wanted::Id(id) => find(tx, id).map(Some),
            Wanted::Next(admit) => next(tx, now, admit),
            Wanted::NextGivenPauses(limits, admit) => {
                let pauses = pauses(tx, limits)?;
                next(tx, now, &|persona, project| admit(&pauses, persona, project))
            }
        }
    }
}

pub fn next(tx: &Tx, now: Timestamp, admit: Admit) -> Result<Option<Task>> {
    if let Some(abandoned) =
        tx.expired(now)?.into_iter().find(|task| admit(&task.persona, task.project.as_deref()))
    {
        return Ok(Some(abandoned));
    }
    let mut queues = tx.queues()?;
    queues.sort_by_key(|queue| (Reverse(queue.priority), queue.seq));
    let project = |queue: &'_ str| (!queue.is_empty()).then(|| Path::new(queue).to_owned());
    let admitted = queues.iter().filter(|queue| admit(&queue.persona, project(&queue.project).as_deref()));
    admitted.map(|queue| tx.head_of(queue)).find_map(Result::transpose).transpose()
}

/// Lets delayed tasks start once their time has come.
pub fn wake(tx: &Tx, now: Timestamp) -> Result<()> {
    tx.due(now, u32::MAX)?.into_iter().try_for_each(|mut task| record(tx, &mut task, Change::Due, now))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::NewTask;

    #[test]
    fn a_pause_that_begins_during_a_claim_holds_it() {
        let dir = tempfile::tempdir().unwrap();
        th_team::dirs::replace(&dir.path().join(th_team::PERSONAS_FILE), b"personas: [{name: chief}]")
            .unwrap();
        let team = Team::open(dir.path()).unwrap();
        let [ours, theirs] = [(); 2].map(|()| Journal::at(&team, "local").unwrap());
        ours.create(&team, vec![NewTask { title: Some("t".into()), ..NewTask::default() }], None).unwrap();
        let admit = |pauses: &[Pause], _: &str, _: Option<&Path>| {
            if pauses.is_empty() {
                theirs.spend("chief", None, Some(team.settings.limits.day_usd), 0).unwrap();
            }
            pauses.is_empty()
        };
        let claimant = Claimant::Runner { holder: "h", term: Duration::from_secs(60) };
        assert!(
            ours.claim(Wanted::NextGivenPauses(&team.settings.limits, &admit), claimant).unwrap().is_none()
        );
        assert!(
            ours.claim(Wanted::Next(&|_, _| true), Claimant::Runner { holder: "h", term: Duration::ZERO })
                .unwrap()
                .is_some()
        );
    }
}
