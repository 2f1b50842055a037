//! What became of each thing.

use serde::Serialize;
use th_cli::{Page, Record, Tone};
use th_error::Result;

#[derive(Serialize)]
#[serde(tag = "type", rename = "import")]
pub struct Item {
    pub kind: &'static str,
    /// As tigerharness knows it.
    pub name: String,
    pub outcome: Outcome,
    /// As th knows it.
    pub id: Option<String>,
    pub detail: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// In a preview: it would be taken.
    New,
    Taken,
    /// An earlier import took it, or th reads it as it is.
    Here,
    /// There is nothing to take, but something to know.
    Noted,
    /// It cannot be taken.
    Left,
}

/// An outcome, and what there is to say about it.
pub type Told = Result<(Outcome, Option<String>)>;

impl Item {
    pub(crate) fn new(kind: &'static str, name: &str, told: Told) -> Item {
        let (outcome, detail) = told.unwrap_or_else(|error| (Outcome::Left, Some(error.to_string())));
        Item { kind, name: name.into(), outcome, id: None, detail }
    }
}

impl Record for Item {
    fn show(&self, page: &mut Page) {
        let (tone, word) = match self.outcome {
            Outcome::New => (Tone::Good, "new"),
            Outcome::Taken => (Tone::Good, "taken"),
            Outcome::Here => (Tone::Quiet, "here"),
            Outcome::Noted => (Tone::Attention, "note"),
            Outcome::Left => (Tone::Bad, "left"),
        };
        page.put(tone, format_args!("{word:7}"))
            .put(Tone::Plain, format_args!("{:10}{}", self.kind, self.name));
        if let Some(id) = &self.id {
            page.put(Tone::Strong, format_args!(" as {id}"));
        }
        if let Some(detail) = &self.detail {
            page.put(Tone::Quiet, format_args!(": {detail}"));
        }
        page.end();
    }
}
