//! Codex's rollouts. They tell each thing twice, as an event and as what the model saw. The events
//! are read, since only they leave out injected context and the history that a compaction repeats.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::json::{Content, text_of};
use crate::lines::Line;
use crate::message::{Draft, identity, label};
use crate::{Role, fingerprint, tools};

pub const KINDS: &[&str] = &["session_meta", "event_msg", "response_item"];
/// Calls that an item tells better, or that only wait.
const TOLD_BY_ITEMS: &[&str] =
    &["exec", "exec_command", "shell", "shell_command", "apply_patch", "write_stdin", "wait", "wait_agent"];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct State {
    /// Whether events are `item_completed`. Older rollouts have plain events, with no ids.
    has_items: bool,
    /// The session that a fork's copied history came from.
    lineage: String,
}

#[derive(Deserialize)]
struct Record<'a> {
    timestamp: Option<&'a str>,
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(borrow)]
    payload: &'a RawValue,
}

#[derive(Deserialize)]
struct Setting {
    id: Option<String>,
    /// For a subagent at any depth, the session at the top.
    session_id: Option<String>,
    parent_thread_id: Option<String>,
    forked_from_id: Option<String>,
    history_mode: Option<String>,
    cwd: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Payload<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    item: Option<&'a RawValue>,
    message: Option<&'a RawValue>,
    call_id: Option<&'a str>,
    name: Option<&'a str>,
    #[serde(alias = "input")]
    arguments: Option<&'a RawValue>,
    output: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Item<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    id: &'a str,
    content: Option<&'a RawValue>,
    command: Vec<String>,
    aggregated_output: Option<Content<'a>>,
    exit_code: Option<i64>,
    changes: BTreeMap<String, IgnoredAny>,
    stderr: Option<Content<'a>>,
}

pub fn parse(text: &[u8], line: &mut Line) -> serde_json::Result<()> {
    let record: Record = serde_json::from_slice(text)?;
    line.set_time(record.timestamp);
    match record.kind {
        "session_meta" | "turn_context" => settle(serde_json::from_str(record.payload.get())?, line),
        "event_msg" => event(&serde_json::from_str(record.payload.get())?, line)?,
        "response_item" => tool_use(&serde_json::from_str(record.payload.get())?, line),
        _ => {}
    }
    Ok(())
}

/// A fork that copies its parent's history copies its `session_meta` too, after its own.
fn settle(setting: Setting, line: &mut Line) {
    let conversation = &mut line.state.conversation;
    if let Some(id) = setting.id {
        if conversation.session.is_empty() {
            let top = setting.session_id.filter(|top| *top != id);
            conversation.parent = setting.parent_thread_id.map(|parent| label(&top.unwrap_or(parent)));
            conversation.session = label(&id);
            line.state.codex.has_items = setting.history_mode.as_deref() == Some("paginated");
        }
        line.state.codex.lineage = label(&setting.forked_from_id.unwrap_or(id));
    }
    if conversation.cwd.is_empty() {
        conversation.cwd = label(&setting.cwd.unwrap_or_default());
    }
}

fn event(event: &Payload, line: &mut Line) -> serde_json::Result<()> {
    match (event.kind, event.item) {
        ("item_completed", Some(completed)) => item(&serde_json::from_str(completed.get())?, line),
        ("user_message" | "agent_message", _) if !line.state.codex.has_items => {
            // With no id, a message is known by its lineage and by all that came before it.
            let text = text_of(event.message);
            let before = line.state.latest.unwrap_or_default().to_le_bytes();
            let identity = fingerprint([line.state.codex.lineage.as_bytes(), &before, text.as_bytes()]);
            let uuid = format!("{identity:016x}");
            match event.kind {
                "user_message" => line.add_prompt(&text, identity, &uuid),
                _ => line.add(Some(Draft::said(Role::Assistant, text)), identity, &uuid),
            }
        }
        _ => {}
    }
    Ok(())
}

fn item(item: &Item, line: &mut Line) {
    let [first, second] = [0, 1].map(|part| identity(&line.state.codex.lineage, item.id, part));
    let (call, output) = match item.kind {
        "UserMessage" => {
            line.state.codex.has_items = true;
            return line.add_prompt(&text_of(item.content), first, item.id);
        }
        "AgentMessage" => {
            return line.add(Some(Draft::said(Role::Assistant, text_of(item.content))), first, item.id);
        }
        "CommandExecution" => {
            (tools::plain_call("shell", &tools::command_line(&item.command), ""), &item.aggregated_output)
        }
        "FileChange" => {
            let files: Vec<&str> = item.changes.keys().map(String::as_str).collect();
            (tools::plain_call("apply_patch", &files.join(" "), ""), &item.stderr)
        }
        _ => return,
    };
    line.add(call.draft, first, item.id);
    if let Some(output) = output.as_ref().filter(|_| !call.echoes) {
        line.add(Some(tools::output(&output.text(), item.exit_code != Some(0))), second, item.id);
    }
}

fn tool_use(payload: &Payload, line: &mut Line) {
    let Some(id) = payload.call_id else { return };
    let [first, second] = [0, 1].map(|part| identity(&line.state.codex.lineage, id, part));
    match payload.name {
        _ if payload.kind.ends_with("_output") => {
            if !line.state.pending.remove(id) {
                line.add(Some(tools::output(&text_of(payload.output), false)), second, id);
            }
        }
        Some(name) if !(line.state.codex.has_items && TOLD_BY_ITEMS.contains(&name)) => {
            let call = tools::call(name, &text_of(payload.arguments));
            if call.echoes {
                line.state.pending.add(id);
            }
            line.add(call.draft, first, id);
        }
        _ => line.state.pending.add(id),
    }
}
