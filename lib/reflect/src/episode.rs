//! The archive, cut into what one turn can read.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use serde_json::json;
use th_db::{Tx, params};
use th_error::Result;
use th_memory::archive::{self, Filed, Owner, Stored};
use th_notes::text::{clipped, squeezed};
use th_proc::Excerpt;
use th_transcript::{Role, Vendor};

use crate::{Span, bad_answer};

/// In bytes. A longer talk is read in several turns, so nothing is cut from its middle.
const LONGEST_EPISODE: usize = 100_000;
const LONGEST_MESSAGE: usize = 8500;
/// A shorter quotation could be found anywhere.
const SHORTEST_QUOTE: usize = 12;
const LONGEST_QUOTE: usize = 1000;

/// A task with all its conversations, or a conversation with its subagents.
pub struct Talk {
    /// The task's id, or else the session's.
    pub subject: String,
    pub owner: Owner,
    /// The id and the time of its latest message.
    pub last: i64,
    pub latest: i64,
    conversations: Vec<Filed>,
}

/// Consecutive messages of one talk.
#[derive(Default)]
pub struct Episode {
    pub subject: String,
    pub span: Span,
    pub task: Option<String>,
    pub messages: Vec<Stored>,
    /// By conversation.
    pub personas: HashMap<u32, String>,
}

/// Those that were active from `horizon` on, the latest first.
pub fn talks_since(tx: &Tx, horizon: i64) -> Result<Vec<Talk>> {
    talks_with_one(tx, "latest >= ?", [horizon])
}

pub fn talk_about(tx: &Tx, subject: &str) -> Result<Option<Talk>> {
    Ok(talks_with_one(tx, "subject = ?", [subject])?.pop())
}

/// By a task's id or any of their sessions'.
pub fn talks_named(tx: &Tx, id: &str) -> Result<Vec<Talk>> {
    talks_with_one(tx, "subject = ?1 OR session = ?1", [id])
}

/// Those that have a message after the one with this id.
pub fn talks_after(tx: &Tx, id: i64) -> Result<Vec<Talk>> {
    talks_with_one(tx, "id IN (SELECT conversation FROM messages NOT INDEXED WHERE id > ?)", [id])
}

/// The whole of each talk in which one conversation meets the condition.
fn talks_with_one(tx: &Tx, condition: &str, params: impl th_db::Params) -> Result<Vec<Talk>> {
    let clauses = format!(
        "subject IN (SELECT subject FROM conversations WHERE {condition}) AND bytes > 0 AND vendor != {} ORDER BY id",
        Vendor::Markdown as u8
    );
    let mut talks: BTreeMap<String, Talk> = BTreeMap::new();
    for filed in archive::conversations(tx, &clauses, params)? {
        let Filed { last, latest, ref subject, .. } = filed;
        let talk = talks.entry(subject.clone()).or_insert_with(|| Talk {
            subject: subject.clone(),
            owner: filed.owner.clone(),
            last,
            latest,
            conversations: Vec::new(),
        });
        (talk.last, talk.latest) = (talk.last.max(last), talk.latest.max(latest));
        talk.conversations.push(filed);
    }
    let mut talks: Vec<Talk> = talks.into_values().collect();
    talks.sort_by_key(|talk| std::cmp::Reverse((talk.latest, talk.last)));
    Ok(talks)
}

impl Talk {
    /// Whether there is more of it than the journal's notes.
    pub fn has_transcript(&self) -> bool {
        self.conversations.iter().any(|filed| filed.conversation.vendor != Vendor::Journal)
    }

    /// In the order of their ids.
    pub fn messages(&self, tx: &Tx, span: Span) -> Result<Vec<Stored>> {
        let mut messages = Vec::new();
        for filed in &self.conversations {
            messages.extend(archive::messages(
                tx,
                "conversation = ? AND id BETWEEN ? AND ?",
                params![filed.id, span.first, span.last],
            )?);
        }
        messages.sort_by_key(|message| message.id);
        Ok(messages)
    }

    /// Divides `messages`, which are those of `span`. The episodes' spans cover it with no gap.
    pub(crate) fn episodes(&self, span: Span, messages: Vec<Stored>, with_tools: bool) -> Vec<Episode> {
        let (mut episodes, mut size) = (vec![self.episode(span, Vec::new())], 0);
        for message in messages.into_iter().filter(|message| with_tools || message.role.is_prose()) {
            const BESIDES_TEXT: usize = 60;
            let more = message.text.len().min(LONGEST_MESSAGE) + BESIDES_TEXT;
            size += more;
            if size > LONGEST_EPISODE {
                episodes.last_mut().expect("there is always one").span.last = message.id - 1;
                episodes.push(self.episode(Span { first: message.id, ..span }, Vec::new()));
                size = more;
            }
            episodes.last_mut().expect("there is always one").messages.push(message);
        }
        episodes.retain(|episode| !episode.messages.is_empty());
        episodes
    }

    pub(crate) fn episode(&self, span: Span, messages: Vec<Stored>) -> Episode {
        let personas =
            self.conversations.iter().filter_map(|filed| Some((filed.id, filed.owner.persona.clone()?)));
        Episode {
            subject: self.subject.clone(),
            span,
            task: self.owner.task.clone(),
            messages,
            personas: personas.collect(),
        }
    }
}

impl Episode {
    /// One JSON object a message, so that no text can pass for another speaker's.
    pub(crate) fn transcript(&self) -> String {
        let mut in_order: Vec<&Stored> = self.messages.iter().collect();
        in_order.sort_by_key(|message| message.time);
        // A task's replies are both in its transcript and in the journal.
        let mut seen = HashSet::new();
        in_order
            .retain(|message| !message.role.is_prose() || self.task.is_none() || seen.insert(&message.text));
        let line = |message: &Stored| {
            let time =
                Timestamp::from_millisecond(message.time).unwrap_or_default().strftime("%F %R").to_string();
            format!(
                "{}\n",
                json!({"role": message.role, "at": time, "text": Excerpt::of(&message.text, LONGEST_MESSAGE)})
            )
        };
        in_order.into_iter().map(line).collect()
    }

    /// The message that holds `quote`: the user's if there is one, and else the first.
    pub fn source_of(&self, quote: &str) -> Result<&Stored> {
        let quote = squeezed(quote);
        let shown = clipped(&quote, 80);
        if !(SHORTEST_QUOTE..=LONGEST_QUOTE).contains(&quote.len()) {
            return Err(bad_answer(format!(
                "the evidence `{shown}` is not of {SHORTEST_QUOTE} to {LONGEST_QUOTE} bytes"
            )));
        }
        let holders = self.messages.iter().filter(|message| squeezed(&message.text).contains(&quote));
        holders
            .min_by_key(|message| message.role != Role::User)
            .ok_or_else(|| bad_answer(format!("the evidence `{shown}` is not in what was asked about")))
    }

    pub fn persona_of(&self, message: &Stored) -> Option<&str> {
        self.personas.get(&message.conversation).map(String::as_str)
    }
}
