//! OpenCode's database. Its rows change in place, so each session is read from its last change on,
//! and a part that is still being written waits for the next scan.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;

use rusqlite::{Connection, OpenFlags, Row};
use serde::Deserialize;
use serde_json::value::RawValue;
use th_error::{Error, Result};

use crate::json::text_of;
use crate::lines::LONGEST_LINE;
use crate::message::{Draft, label};
use crate::{Batch, Conversation, Message, Reader, Role, Vendor, fingerprint, injected, tools};

const SESSIONS: &str = "SELECT s.id, s.parent_id, s.directory, max(p.time_updated), count(*)
    FROM session s JOIN part p ON p.session_id = s.id GROUP BY s.id ORDER BY s.time_created, s.rowid";
const PARTS: &str = "SELECT p.id, p.message_id, p.time_created,
    iif(octet_length(p.data) <= ?3, p.data, NULL), iif(octet_length(m.data) <= ?3, m.data, NULL)
    FROM part p JOIN message m ON m.id = p.message_id
    WHERE p.session_id = ?1 AND p.time_updated >= ?2 ORDER BY p.rowid";

/// For each session, the time of its last change and its number of parts. `None` for a background turn.
type Cursor = BTreeMap<String, Option<(i64, i64)>>;

#[derive(Deserialize)]
struct Header<'a> {
    role: &'a str,
    time: Times,
    /// `true` on a compaction's summary. A user's message has its diffs here.
    #[serde(borrow)]
    summary: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Times {
    created: i64,
    #[serde(alias = "completed")]
    end: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Part<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    text: Option<&'a RawValue>,
    synthetic: bool,
    ignored: bool,
    time: Option<Times>,
    tool: &'a str,
    #[serde(rename = "callID")]
    call_id: &'a str,
    state: ToolState<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ToolState<'a> {
    status: &'a str,
    input: Option<&'a RawValue>,
    output: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
    metadata: Option<Ending>,
}

#[derive(Deserialize)]
struct Ending {
    exit: Option<i64>,
}

pub fn read(path: &Path, cursor: &str, reader: &mut impl Reader) -> Result<bool> {
    read_sessions(path, serde_json::from_str(cursor).unwrap_or_default(), reader).map_err(|cause| {
        Error::new("bad-history", format!("cannot read {} as OpenCode's database: {cause}", path.display()))
    })
}

fn read_sessions(path: &Path, mut cursor: Cursor, reader: &mut impl Reader) -> rusqlite::Result<bool> {
    let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let (mut sessions, mut parts) = (database.prepare(SESSIONS)?, database.prepare(PARTS)?);
    let (mut batch, mut all_wanted) = (Batch::default(), true);
    let mut sessions = sessions.query([])?;
    while let Some(row) = sessions.next()? {
        let conversation = Conversation {
            vendor: Vendor::Opencode,
            session: row.get(0)?,
            agent: String::new(),
            parent: row.get(1)?,
            cwd: label(&row.get::<_, String>(2)?),
        };
        let mut reached = Some((row.get(3)?, row.get(4)?));
        let since = match cursor.get(&conversation.session) {
            Some(known) if known.is_none() || *known == reached => continue,
            // A database that was put back from a copy has gone back in time.
            Some(Some((since, count))) if Some((*since, *count)) < reached => *since,
            _ => 0,
        };
        if !reader.wants(&conversation) {
            all_wanted = false;
            continue;
        }
        let mut rows = parts.query((&conversation.session, since, LONGEST_LINE as i64))?;
        while let Some(row) = rows.next()? {
            match messages(row, &conversation, &mut batch.read) {
                Some(found) if found.iter().any(starts_background) => {
                    reached = None;
                    break;
                }
                Some(found) => found.into_iter().for_each(|message| batch.push(&conversation, message)),
                None => batch.damage.push(format!(
                    "{}: part {} is unreadable",
                    path.display(),
                    row.get::<_, String>(0)?
                )),
            }
            if batch.is_full() && hand_over(&mut batch, &cursor, reader).is_break() {
                return Ok(all_wanted);
            }
        }
        cursor.insert(conversation.session, reached);
    }
    let _ = hand_over(&mut batch, &cursor, reader);
    Ok(all_wanted)
}

fn starts_background(message: &Message) -> bool {
    message.role == Role::User && injected::is_background(message.text())
}

fn hand_over(batch: &mut Batch, cursor: &Cursor, reader: &mut impl Reader) -> ControlFlow<()> {
    batch.cursor = serde_json::to_string(cursor).expect("its keys are strings");
    reader.take(std::mem::take(batch))
}

/// What one part holds, or `None` if it cannot be read.
fn messages(row: &Row, conversation: &Conversation, read: &mut u64) -> Option<Vec<Message>> {
    let bytes = |column| row.get_ref(column).ok()?.as_bytes().ok();
    let (part, header): (Part, Header) =
        (serde_json::from_slice(bytes(3)?).ok()?, serde_json::from_slice(bytes(4)?).ok()?);
    *read += bytes(3)?.len() as u64;
    let is_summary = header.summary.is_some_and(|summary| summary.get() == "true");
    let is_streaming = header.time.end.is_none() && part.time.as_ref().is_some_and(|time| time.end.is_none());
    let text = text_of(part.text.or(part.state.output).or(part.state.error));
    let drafts = match (part.kind, header.role) {
        _ if is_summary || part.synthetic || part.ignored => vec![],
        ("text", "user") => {
            let role = if conversation.parent.is_some() { Role::Assistant } else { Role::User };
            vec![Some(Draft::said(role, injected::strip(&text)))]
        }
        ("text", _) if !is_streaming => vec![Some(Draft::said(Role::Assistant, &text))],
        ("tool", _) if part.state.status != "pending" => {
            let call = tools::call(part.tool, part.state.input.map_or("", RawValue::get));
            let exit = part.state.metadata.and_then(|ending| ending.exit);
            let failed = part.state.status == "error" || exit.is_some_and(|status| status != 0);
            vec![call.draft, (!call.echoes).then(|| tools::output(&text, failed))]
        }
        _ => vec![],
    };
    // A fork copies messages under new ids, but keeps the time at which each was first made.
    let (uuid, time): (String, i64) = (row.get(1).ok()?, row.get(2).ok()?);
    let content = if part.kind == "tool" { part.call_id } else { &text };
    let finish = |draft: Draft| {
        let made = [header.time.created, draft.role as i64].map(i64::to_le_bytes);
        draft.finish(
            fingerprint([conversation.cwd.as_bytes(), made.as_flattened(), content.as_bytes()]),
            &uuid,
            time,
        )
    };
    Some(drafts.into_iter().flatten().filter_map(finish).collect())
}
