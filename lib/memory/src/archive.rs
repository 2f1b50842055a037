//! The archive's rows, and the ways of naming them.

use std::path::Path;

use serde::{Deserialize, Serialize};
use th_db::{Params, Row, RowResult, Tx};
use th_error::{Error, Result};
use th_transcript::{Conversation, Role, Vendor};

/// How far an archive has got, or how far something derived from it has.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub archive: i64,
    pub last: i64,
}

/// Whose a conversation is.
#[derive(Clone, Debug, Default)]
pub struct Owner {
    pub project: String,
    pub persona: Option<String>,
    pub task: Option<String>,
}

pub struct Filed {
    pub id: u32,
    pub conversation: Conversation,
    pub owner: Owner,
    pub source: String,
    /// The id and the time of its last message.
    pub last: i64,
    pub latest: i64,
    /// Its task, else the session that started it, else its own.
    pub subject: String,
}

pub struct Stored {
    pub id: i64,
    pub identity: i64,
    pub conversation: u32,
    pub uuid: String,
    pub time: i64,
    pub role: Role,
    pub text: String,
}

/// What an id that a person gave stands for.
pub enum Named {
    /// One message, or the parts of one record.
    Messages(Vec<Stored>),
    Session(String),
}

/// In place of a text that cannot be decompressed. No real one ends in a space.
pub const DAMAGED: &str = "[damaged] ";

pub fn head(tx: &Tx) -> Result<Head> {
    let head = |row: &Row| Ok(Some(Head { archive: row.get(0)?, last: row.get(1)? }));
    tx.find("SELECT archive, last FROM head", [], head)?.ok_or_else(|| {
        Error::new("database-damaged", "the archive has lost its head row")
            .hint("restore its folder from a backup")
    })
}

/// `clauses` follow `WHERE`.
pub fn messages(tx: &Tx, clauses: &str, params: impl Params) -> Result<Vec<Stored>> {
    let columns = "id, identity, conversation, uuid, time, role, bytes, text";
    tx.rows(&format!("SELECT {columns} FROM messages WHERE {clauses}"), params, |row| {
        let text = lz4_flex::block::decompress(row.get_ref(7)?.as_blob()?, row.get::<_, u32>(6)? as usize);
        Ok(Stored {
            id: row.get(0)?,
            identity: row.get(1)?,
            conversation: row.get(2)?,
            uuid: row.get(3)?,
            time: row.get(4)?,
            role: one_of(Role::ALL, row, 5)?,
            text: text.ok().and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_else(|| DAMAGED.into()),
        })
    })
}

pub fn compress(text: &str) -> Vec<u8> {
    lz4_flex::block::compress(text.as_bytes())
}

/// `clauses` follow `WHERE`.
pub fn conversations(tx: &Tx, clauses: &str, params: impl Params) -> Result<Vec<Filed>> {
    let columns =
        "id, vendor, session, agent, parent, cwd, project, persona, task, source, last, latest, subject";
    tx.rows(&format!("SELECT {columns} FROM conversations WHERE {clauses}"), params, |row| {
        Ok(Filed {
            id: row.get(0)?,
            conversation: Conversation {
                vendor: one_of(Vendor::ALL, row, 1)?,
                session: row.get(2)?,
                agent: row.get(3)?,
                parent: row.get(4)?,
                cwd: row.get(5)?,
            },
            owner: Owner { project: row.get(6)?, persona: row.get(7)?, task: row.get(8)? },
            source: row.get(9)?,
            last: row.get(10)?,
            latest: row.get(11)?,
            subject: row.get(12)?,
        })
    })
}

/// A message's id as it is printed.
pub fn public_id(identity: i64) -> String {
    format!("{identity:016x}")
}

pub fn identity(public_id: &str) -> Option<i64> {
    u64::from_str_radix(public_id, 16).ok().map(u64::cast_signed)
}

/// Finds a message's id, a session's id or a record's uuid, or the only one that starts so.
pub fn find(tx: &Tx, id: &str) -> Result<Named> {
    let id = id.trim();
    let bound = |filler: &str| identity(&format!("{id}{}", filler.repeat(16_usize.checked_sub(id.len())?)));
    let mut found = messages(tx, "identity BETWEEN ? AND ? LIMIT 2", [bound("0"), bound("f")])?;
    let starts_so = |column| format!("{column} >= ?1 AND {column} < ?1 || char(1114111)");
    let query = format!("SELECT DISTINCT session FROM conversations WHERE {} LIMIT 2", starts_so("session"));
    let mut sessions: Vec<String> = tx.rows(&query, [id], |row| row.get(0))?;
    if !id.is_empty() && sessions.first().is_some_and(|session| session == id) {
        return Ok(Named::Session(id.into()));
    }
    let mut names: Vec<String> = found.iter().map(|message| public_id(message.identity)).collect();
    if found.is_empty() && sessions.is_empty() {
        // Last, because no index serves it.
        found = messages(tx, &format!("{} ORDER BY uuid, id LIMIT 100", starts_so("uuid")), [id])?;
        if found.first().is_some_and(|message| message.uuid == id) {
            found.retain(|message| message.uuid == id);
        }
        names.extend(found.iter().map(|message| message.uuid.clone()));
        names.dedup();
    }
    names.extend(sessions.iter().cloned());
    match &names[..] {
        [_] if !id.is_empty() => Ok(sessions.pop().map_or(Named::Messages(found), Named::Session)),
        [one, other, ..] if !id.is_empty() => {
            Err(Error::new("ambiguous-id", format!("`{id}` could be {one}, {other} or others"))
                .hint("give more of the id"))
        }
        _ => Err(Error::refused("unknown-id", format!("memory has no message or conversation `{id}`"))
            .hint("take the `id` or the `session` of a hit from th-mem-search")),
    }
}

/// A folder as projects are recorded: absolute and without `..`. It need not exist any more.
pub fn project_path(dir: &Path) -> String {
    let dir = dir.canonicalize().or_else(|_| std::path::absolute(dir)).unwrap_or(dir.into());
    dir.components().collect::<std::path::PathBuf>().display().to_string()
}

fn one_of<T: Copy, const N: usize>(all: [T; N], row: &Row, column: usize) -> RowResult<T> {
    Ok(all[usize::from(row.get::<_, u8>(column)?) % N])
}
