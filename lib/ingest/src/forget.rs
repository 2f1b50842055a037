//! Takes things out of memory for good: off the disk now, and out of every later scan.

use std::collections::HashSet;
use std::path::Path;

use serde::Serialize;
use th_db::Tx;
use th_error::{Error, Result};
use th_memory::Store;
use th_memory::archive::{self, Filed, Named, Owner};
use th_transcript::Conversation;

use crate::writer::{self, SCRUB, Writer};

const SESSIONS: &str = "forgotten session";
const PROJECTS: &str = "forgotten project";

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
pub fn forget(store: &Store, targets: &[Target]) -> Result<Vec<Result<Forgotten>>> {
    let mut writer = Writer::open(store)?;
    let results = writer.write(|_, tx| {
        targets.iter().map(|target| tx.attempt(|| forget_one(tx, target))).collect::<Result<Vec<_>>>()
    })?;
    writer.finish()?;
    Ok(results)
}

fn forget_one(tx: &Tx, target: &Target) -> Result<Forgotten> {
    tx.set_fact(SCRUB.0, SCRUB.1, &true)?;
    let (what, kind, id) = match target {
        Target::Project(dir) => ("project", PROJECTS, dir.clone()),
        Target::Id(id) => match archive::find(tx, id)? {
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

fn ban_and_delete(tx: &Tx, conversation: u32, clauses: &str) -> Result<usize> {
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
            || self.projects.iter().any(|dir| Path::new(&owner.project).starts_with(dir))
    }

    pub fn has(&self, tx: &Tx, identity: i64) -> Result<bool> {
        let query = "SELECT 1 FROM forgotten WHERE identity = ?";
        Ok(self.has_messages && !tx.rows(query, [identity], |_| Ok(()))?.is_empty())
    }
}
