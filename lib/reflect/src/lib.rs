//! The model proposes, code writes: the one mechanism behind notes and skills.
//!
//! `plan` turns what is new in the archive into turn requests, and keeps a ticket for each. `apply` takes an
//! answer only against its ticket, and only then counts those messages as read. A [`Learner`] says what to
//! ask and what an answer changes.

mod apply;
mod desk;
mod episode;
mod plan;
mod progress;
pub mod verbs;

pub use apply::{Answered, Learned, at_most, within};
pub use desk::{Desk, Write};
pub use episode::{Episode, Talk, talks_after};
use episode::{talk_about, talks_named, talks_since};
pub use progress::{Span, Ticket};
use serde::de::DeserializeOwned;
use th_db::Tx;
use th_error::{Error, Result};
use th_memory::archive::{Owner, Stored};

pub trait Learner {
    /// "notes" or "skills".
    const NAME: &str;
    /// Whether episodes include tool calls and their output.
    const READS_TOOLS: bool;
    type Answer: DeserializeOwned;

    fn desk(&self) -> &Desk;

    /// Whether such conversations are its business.
    fn takes(&self, owner: &Owner) -> bool;

    /// Whether these unread messages are worth a turn now.
    fn is_due(&self, talk: &Talk, unread: &[Stored], has_ended: bool) -> bool;

    /// Words what to ask, before the episode itself. One serves all the episodes of a plan.
    fn questioner(&self) -> Result<impl FnMut(&Episode) -> Result<String>>;

    /// Checks an answer, commits all of it through `answered`, and says what changed.
    fn apply(&self, answered: &Answered, answer: Self::Answer) -> Result<Vec<String>>;

    /// Does what needs no model, and says what changed.
    fn tend(&self) -> Result<Vec<String>>;

    /// An episode that is not from the archive, if one is due. With `again`, whether or not it is.
    /// `first_unread` says where the answers so far about a subject end.
    fn own_episode(
        &self,
        _first_unread: &dyn Fn(&str) -> Result<i64>,
        _again: bool,
    ) -> Result<Option<Episode>> {
        Ok(None)
    }

    /// Kept with each ticket, so that an answer can be told from one that has been overtaken.
    fn version(&self) -> Result<i64> {
        Ok(0)
    }

    fn rejected(&self, _tx: &Tx, _ticket: &Ticket, _why: &Error) -> Result<()> {
        Ok(())
    }
}

/// Why an answer is not taken.
pub fn bad_answer(message: impl Into<String>) -> Error {
    Error::new("bad-answer", message).hint("nothing was written; the next plan asks again")
}
