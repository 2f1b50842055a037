//! Being a hook of Claude Code or Codex, and knowing when an agent is the caller.

use std::io::{self, Read};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use th_error::Result;

use crate::{Answer, Out, out};

/// Answers the event on standard input. Status 2 would make the CLI repeat its turn for ever, so trouble is
/// told to the user instead. `failing` completes "PROGRAM …".
pub fn serve<E: DeserializeOwned>(
    out: &Out,
    failing: &str,
    handle: impl FnOnce(E) -> Result<Value>,
) -> Result<Answer> {
    let program = out::program();
    let answer = match serde_json::from_reader(io::BufReader::new(
        io::stdin().lock().take(crate::input::LONGEST_LINE),
    )) {
        Ok(event) => {
            handle(event).unwrap_or_else(|error| tell_user(&format!("{program} {failing}: {error}")))
        }
        Err(error) => tell_user(&format!("{program} hook cannot read its event: {error}")),
    };
    out.as_json().emit_as([answer], |_| {});
    Ok(Answer::Yes)
}

pub fn tell_user(message: &str) -> Value {
    json!({"systemMessage": message})
}

pub fn tell_model(event: &str, text: &str) -> Value {
    match text {
        "" => json!({}),
        _ => json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}),
    }
}

/// Whether an agent's shell started this process. It guards against slips; only a sandbox stops intent.
pub fn is_called_by_agent() -> bool {
    is_set("TH_SPOOL") || vendor_around_us().is_some()
}

/// The agent CLI whose shell we are in. Of two that are nested, Claude Code is usually the outer one.
pub fn vendor_around_us() -> Option<&'static str> {
    let marks = [("CODEX_THREAD_ID", "codex"), ("OPENCODE", "opencode"), ("CLAUDECODE", "claude")];
    marks.into_iter().find(|(name, _)| is_set(name)).map(|(_, vendor)| vendor)
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}
