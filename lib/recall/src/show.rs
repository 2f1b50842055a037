//! A message with its surroundings, or a whole conversation.

use std::path::Path;

use th_db::{Tx, params};
use th_error::Result;
use th_memory::archive::{self, Filed, Named};
use th_transcript::{Role, Vendor};

use crate::records::{Conversation, Found, Said, timestamp};

pub fn show(tx: &Tx, id: &str, context: Option<u32>) -> Result<Vec<Found>> {
    let (conversations, hits) = match archive::find(tx, id)? {
        Named::Session(session) => {
            (archive::conversations(tx, "session = ? AND bytes > 0 ORDER BY agent", [session])?, vec![])
        }
        Named::Messages(hits) => (archive::conversations(tx, "id = ?", [hits[0].conversation])?, hits),
    };
    let mut found = Vec::new();
    for filed in &conversations {
        let in_order = "SELECT id FROM messages WHERE conversation = ? ORDER BY time, id";
        let mut ids: Vec<i64> = tx.rows(in_order, [filed.id], |row| row.get(0))?;
        found.push(Found::Conversation(describe(tx, filed, ids.len(), 0)?));
        let is_hit = |id: &i64| hits.iter().any(|hit| hit.id == *id);
        if let (Some(context), Some(first), Some(last)) =
            (context, ids.iter().position(is_hit), ids.iter().rposition(is_hit))
        {
            ids.truncate(last + context as usize + 1);
            ids.drain(..first.saturating_sub(context as usize));
        }
        for id in &ids {
            let message = archive::messages(tx, "id = ?", [id])?.pop();
            found.extend(
                message.map(|message| Found::Message { said: Said::of(message, filed), hit: is_hit(id) }),
            );
        }
    }
    Ok(found)
}

/// Its title and time are those of its first prompt from `since` on.
pub fn describe(tx: &Tx, filed: &Filed, messages: usize, since: i64) -> Result<Conversation> {
    const LONGEST_TITLE: usize = 100;
    let first = "id = (SELECT id FROM messages WHERE conversation = ? AND time >= ? ORDER BY role != ?, time, id LIMIT 1)";
    let first = archive::messages(tx, first, params![filed.id, since, Role::User as u8])?.pop();
    let (time, text) = first.map_or((since, String::new()), |first| (first.time, first.text));
    let Filed { conversation, owner, source, .. } = filed;
    let source_exists = conversation.vendor == Vendor::Journal || Path::new(source).exists();
    let words = text.split_whitespace().flat_map(|word| [" ", word]).skip(1);
    Ok(Conversation {
        id: conversation.session.clone(),
        session: conversation.session.clone(),
        subagent: conversation.parent.is_some(),
        vendor: conversation.vendor,
        title: words.flat_map(str::chars).take(LONGEST_TITLE).collect(),
        time: timestamp(time),
        messages,
        project: owner.project.clone(),
        persona: owner.persona.clone(),
        task: owner.task.clone(),
        source: source.clone(),
        source_exists,
        resume: resume(conversation).filter(|_| source_exists),
    })
}

/// A person will paste this into a shell, so nothing from a transcript may become syntax or a flag.
fn resume(conversation: &th_transcript::Conversation) -> Option<String> {
    let th_transcript::Conversation { vendor, session, cwd, .. } = conversation;
    let command = match vendor {
        Vendor::Claude => "claude --resume",
        Vendor::Codex => "codex resume",
        Vendor::Opencode => "opencode --session",
        Vendor::Journal => "th-journal show",
        Vendor::Markdown => return None,
    };
    let is_plain = session.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
        && !session.starts_with('-');
    let can_enter = cwd.starts_with('/') && !cwd.contains(char::is_control) && Path::new(cwd).is_dir();
    let enter = shlex::try_quote(cwd).ok().filter(|_| can_enter).map(|dir| format!("cd {dir} && "));
    is_plain.then(|| format!("{}{command} {session}", enter.unwrap_or_default()))
}
