//! The messages that have been heard, kept on disk until they are answered.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use th_db::{Database, Tx, json, parsed};
use th_error::Result;
use th_journal::Origin;
use th_slack::{Message, Ts};
use th_team::Team;

/// How long a message is remembered, so that a repeat of it is not answered again.
pub const MEMORY: Duration = Duration::from_hours(24 * 30);

pub struct Inbox {
    database: Database,
    /// Nothing from before this is answered.
    pub first_start: Ts,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub message: Message,
    /// How often its turn has begun and not ended in good order.
    pub attempts: u32,
    pub may_have_acted: bool,
    /// The task that it answers, and when that task asked. Written before the answer is given, so that
    /// after a crash the message is not taken for chat.
    pub answers: Option<(String, String)>,
}

/// What a thread has settled on.
#[derive(Default)]
pub struct Thread {
    pub persona: Option<String>,
    pub first_turn: Option<Ts>,
}

/// The key of a Slack thread's conversation.
pub fn thread_key(origin: &Origin) -> String {
    format!("slack:{}:{}", origin.channel, origin.thread)
}

/// Has the bridge listen in a thread where `persona` has been talking through another program. This does not
/// count as the bridge's first start, so it will not answer what that program goes on to answer.
pub fn take_over_thread(team: &Team, origin: &Origin, persona: &str) -> Result<()> {
    let values = [&origin.channel, &origin.thread, persona, &origin.thread];
    database(team)?
        .write(|tx| tx.execute("INSERT OR IGNORE INTO threads VALUES (?, ?, ?, ?)", values))
        .map(drop)
}

fn database(team: &Team) -> Result<Database> {
    Database::open(&team.state_dir()?.join("inbox.db"), &[include_str!("v1.sql")])
}

impl Inbox {
    pub fn open(team: &Team) -> Result<Inbox> {
        let mut inbox = Inbox { database: database(team)?, first_start: Ts::ago(Duration::ZERO) };
        match inbox.value("first_start")? {
            Some(first_start) => inbox.first_start = first_start,
            None => inbox.set_value("first_start", &inbox.first_start)?,
        }
        Ok(inbox)
    }

    /// Stores the messages that are new, and either addressed to the bot or in one of its threads. They share
    /// one sync: with one each, a slow disk would hold up a burst past the three seconds that Slack waits.
    pub fn admit(&self, messages: Vec<(Message, bool)>) -> Result<Vec<Entry>> {
        if messages.is_empty() {
            return Ok(Vec::new());
        }
        self.database.write(|tx| {
            let admitted =
                messages.into_iter().map(|(message, is_addressed)| admit(tx, message, is_addressed));
            admitted.filter_map(Result::transpose).collect()
        })
    }

    /// Whether a message that comes late, by a retry, an edit or from history, is still to be answered.
    pub fn is_recent(&self, ts: &Ts) -> Result<bool> {
        Ok(*ts > self.first_start && *ts > self.heard_until()?.earlier_by(MEMORY))
    }

    pub fn unanswered(&self) -> Result<Vec<Entry>> {
        self.database.read(|tx| {
            tx.rows("SELECT entry FROM messages WHERE entry IS NOT NULL ORDER BY ts", [], |row| {
                parsed(row, 0)
            })
        })
    }

    /// If this is lost, the next start finds the answers in the outbox.
    pub fn mark_answered(&self, messages: &[&Message]) -> Result<()> {
        self.database.jot(|tx| messages.iter().try_for_each(|message| set_entry(tx, message, None)))
    }

    /// The message needs no answer any more.
    pub fn dismiss(&self, message: &Message) -> Result<()> {
        self.database.write(|tx| set_entry(tx, message, None))
    }

    pub fn update<'a>(&self, entries: impl IntoIterator<Item = &'a Entry>) -> Result<()> {
        self.database
            .write(|tx| entries.into_iter().try_for_each(|entry| set_entry(tx, &entry.message, Some(entry))))
    }

    pub fn thread_of(&self, message: &Message) -> Result<Thread> {
        let query = "SELECT persona, first_turn FROM threads WHERE channel = ? AND ts = ?";
        let read = |row: &th_db::Row| {
            Ok(Thread { persona: row.get(0)?, first_turn: row.get::<_, Option<String>>(1)?.map(Ts) })
        };
        Ok(self
            .database
            .read(|tx| tx.rows(query, [&message.channel, &message.thread().0], read))?
            .pop()
            .unwrap_or_default())
    }

    pub fn set_thread_of(&self, message: &Message, thread: &Thread) -> Result<()> {
        let values = (
            &thread.persona,
            thread.first_turn.as_ref().map(|ts| &ts.0),
            &message.channel,
            &message.thread().0,
        );
        let change = |tx: &Tx| {
            tx.execute("UPDATE threads SET persona = ?, first_turn = ? WHERE channel = ? AND ts = ?", values)
                .map(drop)
        };
        // A turn is written down before it is sent, which syncs this too.
        let is_first_turn = thread.first_turn.as_ref() == Some(&message.ts);
        if is_first_turn { self.database.jot(change) } else { self.database.write(change) }
    }

    /// The time up to which history has been read.
    pub fn heard_until(&self) -> Result<Ts> {
        Ok(self.value("heard_until")?.unwrap_or(self.first_start.clone()))
    }

    pub fn set_heard_until(&self, time: &Ts) -> Result<()> {
        self.database.write(|tx| {
            tx.execute("DELETE FROM messages WHERE ts < ? AND entry IS NULL", [&time.earlier_by(MEMORY).0])?;
            tx.set_fact("bridge", "heard_until", time)
        })
    }

    pub fn value<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.database.read(|tx| tx.fact("bridge", name))
    }

    pub fn set_value(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.database.write(|tx| tx.set_fact("bridge", name, value))
    }
}

fn admit(tx: &Tx, message: Message, is_addressed: bool) -> Result<Option<Entry>> {
    let entry = Entry { message, attempts: 0, may_have_acted: false, answers: None };
    let (channel, ts, thread) = (&entry.message.channel, &entry.message.ts.0, &entry.message.thread().0);
    let known = "SELECT 1 FROM threads WHERE channel = ? AND ts = ?";
    if (!is_addressed && tx.rows(known, [channel, thread], |_| Ok(()))?.is_empty())
        || tx.execute("INSERT OR IGNORE INTO messages VALUES (?, ?, ?)", [channel, ts, &json(&entry)])? == 0
    {
        return Ok(None);
    }
    tx.execute("INSERT OR IGNORE INTO threads (channel, ts) VALUES (?, ?)", [channel, thread])?;
    Ok(Some(entry))
}

fn set_entry(tx: &Tx, message: &Message, entry: Option<&Entry>) -> Result<()> {
    let values = (entry.map(json), &message.channel, &message.ts.0);
    tx.execute("UPDATE messages SET entry = ? WHERE channel = ? AND ts = ?", values).map(drop)
}
