//! Takes things out of memory for good: off the disk now, and out of every later scan.

use std::collections::HashSet;
use std::path::Path;

use serde::Serialize;
use th_db::{Tx, params};
use th_error::{Error, Result};
use th_memory::archive::{self, Filed, Named, Owner};
use th_memory::{Home, Store};
use th_notes::{Note, Notes};
use th_transcript::{Conversation, Message, Vendor, markdown};

use crate::Scan;
use crate::writer::{self, SCRUB, Writer};

const SESSIONS: &str = "forgotten session";
const PROJECTS: &str = "forgotten project";
const SHORTEST_PREFIX: usize = 8;

pub enum Target {
    /// A message or a conversation.
    Id(String),
    /// A folder, with all that is under it.
    Project(String),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "forgotten")]
pub struct Forgotten {
    pub what: &'static str,
    pub id: String,
    pub messages: usize,
}

/// What a scan must leave out.
pub struct Bans {
    sessions: HashSet<String>,
    projects: Vec<String>,
    has_messages: bool,
}

/// One result for each target. Scrubbing the files is slow, so it is done once for them all.
pub fn forget(home: &Home, targets: &[Target]) -> Result<Vec<Result<Forgotten>>> {
    let (store, notes) = (Store::open(&home.store)?, Notes::at(home.pages()));
    let draft = home
        .pages()
        .join(th_notes::FOLDER)
        .is_dir()
        .then(|| notes.edit(jiff::Timestamp::now()))
        .transpose()?;
    if draft.is_some() {
        // A note is forgotten by way of the archive, which may not have it yet.
        Scan { only_pages: true, ..Scan::usual(home) }.run(&store)?;
    }
    let (mut writer, all_notes) = (Writer::open(&store)?, notes.all()?);
    let (results, gone) = writer.write(|_, tx| {
        let results = targets.iter().map(|target| tx.attempt(|| forget_one(tx, target)));
        Ok((results.collect::<Result<Vec<_>>>()?, forget_notes(tx, all_notes)?))
    })?;
    if let Some(mut draft) = draft {
        gone.iter().try_for_each(|note| draft.erase(note))?;
        draft.save()?;
    }
    writer.finish()?;
    Ok(results)
}

/// Whether this message was forgotten, alone or with its conversation.
pub fn was_forgotten(tx: &Tx, identity: i64) -> Result<bool> {
    Ok(!tx.rows("SELECT 1 FROM forgotten WHERE identity = ?", [identity], |_| Ok(()))?.is_empty())
}

/// Those of `all` that go with what has been forgotten.
fn forget_notes(tx: &Tx, all: Vec<Note>) -> Result<Vec<Note>> {
    let (bans, mut gone) = (bans(tx)?, Vec::new());
    for note in all {
        if crate::notes::is_forgotten(tx, &note, |source| bans.sessions.contains(source))? {
            for copy in archive::messages(tx, "identity = ?", [note.id])? {
                ban_and_delete(tx, copy.conversation, &format!("id = {}", copy.id))?;
            }
            gone.push(note);
        }
    }
    Ok(gone)
}

fn forget_one(tx: &Tx, target: &Target) -> Result<Forgotten> {
    tx.set_fact(SCRUB.0, SCRUB.1, &true)?;
    let (what, kind, id) = match target {
        Target::Project(dir) => ("project", PROJECTS, dir.clone()),
        Target::Id(id) => match find_surely(tx, id.trim())? {
            Named::Session(session) => ("conversation", SESSIONS, session),
            Named::Messages(messages) => {
                for message in &messages {
                    ban_and_delete(tx, message.conversation, &format!("id = {}", message.id))?;
                }
                let id = archive::public_id(messages[0].identity);
                return Ok(Forgotten { what: "message", id, messages: messages.len() });
            }
        },
    };
    tx.set_fact(kind, &id, &id)?;
    let (bans, mut messages) = (bans(tx)?, 0);
    for Filed { id, conversation, owner, .. } in archive::conversations(tx, "true", [])? {
        if bans.cover(&conversation, &owner) {
            // Each message is banned too, since a fork holds them under another session.
            messages += ban_and_delete(tx, id, "true")?;
            writer::delete_conversation(tx, id)?;
        }
    }
    if messages == 0 && kind == PROJECTS {
        return Err(Error::refused("unknown-project", format!("memory has nothing from {id}"))
            .hint("give the `project` of a hit from th-mem-search"));
    }
    Ok(Forgotten { what, id, messages })
}

/// A slip of the hand can be the start of just one id, and there is no undoing it.
fn find_surely(tx: &Tx, id: &str) -> Result<Named> {
    let named = archive::find(tx, id)?;
    let is_whole = match &named {
        Named::Session(session) => session == id,
        Named::Messages(messages) => messages[0].uuid == id,
    };
    if is_whole || id.chars().count() >= SHORTEST_PREFIX {
        return Ok(named);
    }
    Err(Error::new("short-id", format!("`{id}` is too little of an id to forget by"))
        .hint(format!("give the whole id, or at least its first {SHORTEST_PREFIX} characters")))
}

fn ban_and_delete(tx: &Tx, conversation: u32, clauses: &str) -> Result<usize> {
    let page = params![conversation, Vendor::Markdown as u8];
    if !archive::conversations(tx, "id = ? AND vendor = ?", page)?.is_empty() {
        for note in archive::messages(tx, &format!("conversation = ? AND {clauses}"), [conversation])? {
            tx.execute("INSERT OR IGNORE INTO forgotten VALUES (?)", [markdown::wording(&note.text)])?;
        }
    }
    let ban = format!(
        "INSERT OR IGNORE INTO forgotten SELECT identity FROM messages WHERE conversation = ? AND {clauses}"
    );
    tx.execute(&ban, [conversation])?;
    writer::delete(tx, conversation, clauses)
}

pub fn bans(tx: &Tx) -> Result<Bans> {
    Ok(Bans {
        sessions: tx.facts(SESSIONS)?.into_iter().collect(),
        projects: tx.facts(PROJECTS)?,
        has_messages: !tx.rows("SELECT 1 FROM forgotten LIMIT 1", [], |_| Ok(()))?.is_empty(),
    })
}

impl Bans {
    pub fn cover(&self, conversation: &Conversation, owner: &Owner) -> bool {
        [&conversation.session].into_iter().chain(&conversation.parent).any(|id| self.sessions.contains(id))
            // Every path starts with the empty one.
            || self.projects.iter().any(|dir| !dir.is_empty() && Path::new(&owner.project).starts_with(dir))
    }

    pub fn has(&self, tx: &Tx, vendor: Vendor, message: &Message) -> Result<bool> {
        let query = "SELECT 1 FROM forgotten WHERE identity IN (?, ?)";
        Ok(self.has_messages
            && !tx.rows(query, [message.identity, ban_key(vendor, message)], |_| Ok(()))?.is_empty())
    }

    /// Bans what a covered conversation has gained, since a fork would bring it under another session.
    /// What the archive holds is spared: it is history that was copied from a conversation that stays.
    pub fn extend(&mut self, tx: &Tx, vendor: Vendor, messages: &[Message]) -> Result<()> {
        let ban = "INSERT OR IGNORE INTO forgotten
            SELECT ?1 WHERE NOT EXISTS (SELECT 1 FROM messages WHERE identity = ?1)";
        self.has_messages |= !messages.is_empty();
        messages.iter().try_for_each(|message| tx.execute(ban, [ban_key(vendor, message)]).map(drop))
    }
}

fn ban_key(vendor: Vendor, message: &Message) -> i64 {
    if vendor == Vendor::Markdown { markdown::wording(message.text()) } else { message.identity }
}
