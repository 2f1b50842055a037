//! Takes one answer, wholly or not at all.

use serde::{Deserialize, Serialize};
use th_cli::{Page, Record, Tone};
use th_db::Tx;
use th_error::{Error, Result};
use th_memory::archive;
use th_notes::text::{clipped, plain};

use crate::{Desk, Episode, Learner, Ticket, Write, bad_answer, talk_about};

const LONGEST_ANSWER: usize = 100_000;

/// What th-run says at the end of a turn.
#[derive(Deserialize)]
#[serde(tag = "type")]
pub enum Outcome {
    #[serde(rename = "turn.done")]
    Done { id: String, text: String, cost_usd: Option<f64> },
    #[serde(rename = "turn.failed")]
    Failed { id: String, cause: String, message: String },
    #[serde(rename = "error")]
    Error(Error),
}

/// The record of one answer that was taken, or of upkeep.
#[derive(Serialize)]
#[serde(tag = "type", rename = "learned")]
pub struct Learned {
    pub what: &'static str,
    pub id: Option<String>,
    pub subject: Option<String>,
    pub changes: Vec<String>,
    pub cost_usd: Option<f64>,
}

/// A question whose answer is in hand.
pub struct Answered<'a> {
    pub ticket: &'a Ticket,
    pub episode: Episode,
    desk: &'a Desk,
}

impl Answered<'_> {
    /// The episode counts as read if, and only if, all of this is written.
    pub fn commit(&self, writes: Vec<Write>, work: impl FnOnce(&Tx) -> Result<()>) -> Result<()> {
        self.desk.commit(writes, |tx| work(tx).and_then(|()| self.ticket.succeed(tx)))
    }
}

pub fn apply<L: Learner>(learner: &L, outcome: Outcome) -> Result<Learned> {
    let desk = learner.desk();
    let _turn = desk.turn()?;
    let ticket = |id: &str| {
        desk.state.read(|tx| Ticket::find(tx, id))?.ok_or_else(|| {
            Error::new(
                "not-asked",
                format!("`{}` was not asked for, or has been answered already", clipped(id, 80)),
            )
            .hint("answer a request of `plan`, with its id")
        })
    };
    let (ticket, text, cost_usd) = match outcome {
        Outcome::Done { id, text, cost_usd } => (ticket(&id)?, text, cost_usd),
        Outcome::Error(error) => return Err(error),
        Outcome::Failed { id, cause, message } => {
            let ticket = ticket(&id)?;
            // The others are the account's or the runner's, and cost nothing.
            if matches!(cause.as_str(), "context" | "denied" | "timeout" | "crashed") {
                desk.state.write(|tx| ticket.fail(tx))?;
            }
            return Err(Error::refused("turn-failed", format!("{ticket} failed ({cause}): {message}"))
                .hint("the next plan asks again"));
        }
    };
    let answered = Answered { episode: episode(learner, &ticket)?, ticket: &ticket, desk };
    match parse(&text).and_then(|answer| learner.apply(&answered, answer)) {
        Ok(changes) => Ok(Learned {
            what: L::NAME,
            id: Some(ticket.id),
            subject: Some(ticket.subject),
            changes,
            cost_usd,
        }),
        Err(error) => {
            // It may quote the answer.
            let error = Error { message: clipped(&plain(&error.message), 400), ..error };
            // Whatever the cause, the turn has been paid for.
            desk.state.write(|tx| ticket.fail(tx).and_then(|()| learner.rejected(tx, &ticket, &error)))?;
            Err(error.at(&ticket))
        }
    }
}

/// Read again, so that what has been forgotten meanwhile is no evidence.
fn episode<L: Learner>(learner: &L, ticket: &Ticket) -> Result<Episode> {
    if let Some(own) =
        learner.own_episode(&|_| Ok(ticket.span.first), true)?.filter(|own| own.subject == ticket.subject)
    {
        return Ok(own);
    }
    learner.desk().store.archive.read(|tx| {
        let is_same_archive = archive::head(tx)?.archive == ticket.archive;
        match talk_about(tx, &ticket.subject)?.filter(|_| is_same_archive) {
            Some(talk) => {
                let mut messages = talk.messages(tx, ticket.span)?;
                messages.retain(|message| L::READS_TOOLS || message.role.is_prose());
                Ok(talk.episode(ticket.span, messages))
            }
            None => Ok(Episode::default()),
        }
    })
}

/// Models like to put a code fence or a sentence around the object.
fn parse<A: serde::de::DeserializeOwned>(text: &str) -> Result<A> {
    if text.len() > LONGEST_ANSWER {
        return Err(bad_answer(format!("the answer is longer than {LONGEST_ANSWER} bytes")));
    }
    let object = text.find('{').zip(text.rfind('}')).and_then(|(first, last)| text.get(first..=last));
    serde_json::from_str(object.ok_or_else(|| bad_answer("the answer holds no JSON object"))?)
        .map_err(|cause| bad_answer(format!("the answer is not as asked: {cause}")))
}

/// Refuses a field of an answer that is empty or has more than `most` characters.
pub fn within(field: &str, text: &str, most: usize) -> Result<()> {
    match text.trim().chars().count() {
        count if (1..=most).contains(&count) => Ok(()),
        count => Err(bad_answer(format!("`{field}` has {count} characters, and may have 1 to {most}"))),
    }
}

pub fn at_most(field: &str, count: usize, most: usize) -> Result<()> {
    if count <= most {
        Ok(())
    } else {
        Err(bad_answer(format!("`{field}` has {count} entries, and may have {most}")))
    }
}

impl Record for Learned {
    fn show(&self, page: &mut Page) {
        let count = if self.changes.is_empty() { ": nothing to keep" } else { "" };
        let from = self.subject.as_ref().map_or(String::new(), |subject| format!(" from {subject}"));
        page.line(Tone::Strong, format_args!("{}{from}{count}", self.what))
            .block("  ", &self.changes.join("\n"));
    }
}
