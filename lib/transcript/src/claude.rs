//! Claude Code's records. A fork copies them with the same `uuid`, which is therefore their identity.

use std::borrow::Cow;

use serde::Deserialize;

use crate::json::{Content, text_of};
use crate::lines::Line;
use crate::message::{Draft, identity, label};
use crate::{Role, fingerprint, tools};

/// The types of record that hold messages. The rest is bookkeeping, some of which repeats them.
pub const KINDS: &[&str] = &["user", "assistant"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Record<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    uuid: Option<&'a str>,
    session_id: Option<&'a str>,
    agent_id: Option<&'a str>,
    timestamp: Option<&'a str>,
    cwd: Option<Cow<'a, str>>,
    is_meta: bool,
    is_compact_summary: bool,
    is_api_error_message: bool,
    message: Body<'a>,
    attachment: Option<Attachment<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Body<'a> {
    model: Option<Cow<'a, str>>,
    content: Content<'a>,
}

/// What is typed while a tool runs arrives as one of these.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Attachment<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    prompt: Content<'a>,
    is_meta: bool,
}

pub fn parse(text: &[u8], line: &mut Line) -> serde_json::Result<()> {
    let record: Record = serde_json::from_slice(text)?;
    let content = match &record.attachment {
        Some(queued) if queued.kind == "queued_command" && !queued.is_meta => &queued.prompt,
        None if KINDS.contains(&record.kind) => &record.message.content,
        _ => return Ok(()),
    };
    let is_synthetic = record.is_api_error_message || record.message.model.as_deref() == Some("<synthetic>");
    // A summary is worth keeping only if what it sums up is not here.
    if record.is_meta || is_synthetic || (record.is_compact_summary && line.state.latest.is_some()) {
        return Ok(());
    }
    place(&record, line);
    let uuid = record.uuid.map_or_else(|| format!("{:016x}", fingerprint([text])).into(), Cow::Borrowed);
    let part = |number| identity(record.session_id.unwrap_or_default(), &uuid, number);
    match record.kind {
        "assistant" => line.add(Some(Draft::said(Role::Assistant, content.text())), part(0), &uuid),
        _ if record.is_compact_summary => {
            line.add(Some(Draft::said(Role::Note, content.text())), part(0), &uuid)
        }
        _ => line.add_prompt(&content.text(), part(0), &uuid),
    }
    for (block, number) in content.blocks.iter().zip(1..) {
        let failed = block.is_error == Some(true);
        match block.kind {
            "tool_use" | "server_tool_use" => {
                let call = tools::call(block.name, block.input.map_or("", |input| input.get()));
                if call.echoes {
                    line.state.pending.add(block.id);
                }
                line.add(call.draft, part(number), &uuid);
            }
            "tool_result" if !line.state.pending.remove(block.id) => {
                line.add(Some(tools::output(&text_of(block.content), failed)), part(number), &uuid);
            }
            _ => {}
        }
    }
    Ok(())
}

/// The project is where the conversation began, wherever its shell went afterwards.
fn place(record: &Record, line: &mut Line) {
    line.set_time(record.timestamp);
    let conversation = &mut line.state.conversation;
    let (session, agent) =
        (record.session_id.unwrap_or(&conversation.session), record.agent_id.unwrap_or(""));
    if conversation.session != session || conversation.agent != agent {
        (conversation.session, conversation.agent) = (label(session), label(agent));
        conversation.parent = record.agent_id.map(|_| conversation.session.clone());
        conversation.cwd.clear();
    }
    if conversation.cwd.is_empty() {
        conversation.cwd = label(record.cwd.as_deref().unwrap_or_default());
    }
}
