//! Claude Code, Codex, OpenCode and plain commands behind one stream of happenings.
//!
//! Each vendor's module has two halves: `launch` says how to start its CLI inside the fence, and
//! `protocol` turns its output into [`Step`]s without doing any I/O. [`Session`] joins them to a
//! supervised process, which stays alive between turns.

mod claude;
mod codex;
mod failure;
#[cfg(test)]
mod fuzz;
mod opencode;
mod readiness;
#[cfg(test)]
mod replay;
mod reset;
mod session;
mod usage;

use std::path::PathBuf;

pub use failure::{Cause, Failure};
pub use readiness::{check, check_paths, check_sandbox, programs};
use serde_json::Value;
pub use session::{Host, Session};
use th_proc::Spec;
use th_sandbox::{Sandbox, is_api_key};
use th_team::{Billing, Persona};
pub use usage::Usage;

/// What an agent process is started with.
pub struct Launch<'a> {
    pub persona: &'a Persona,
    pub sandbox: &'a Sandbox,
    /// Added to the vendor's own system prompt.
    pub instructions: &'a str,
    pub has_tools: bool,
    pub skills: Option<PathBuf>,
    /// A program and its flag, to be run as a hook whenever Claude Code has touched a file.
    pub file_hook: Option<(PathBuf, &'static str)>,
    pub resume: Option<&'a str>,
    /// Whether anyone could answer a request for permission.
    pub attended: bool,
}

impl Launch<'_> {
    /// The CLI with all that it needs to reach its model, and no key that would change who pays.
    fn cli(&self, argv: Vec<String>) -> Spec {
        let mut spec = self.sandbox.self_confining(argv);
        spec.env.extend(self.sandbox.withheld.clone());
        if self.persona.billing == Billing::Login {
            spec.env.retain(|name, _| !is_api_key(&name.to_string_lossy()));
        }
        spec
    }

    fn withheld_names(&self) -> Vec<&str> {
        self.sandbox.withheld.keys().filter_map(|name| name.to_str()).collect()
    }
}

#[derive(Clone, Copy)]
pub enum Ask<'a> {
    Prompt(&'a str),
    Compact,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Happening {
    /// The id with which this conversation can be resumed.
    Session(String),
    Text(String),
    Tool {
        name: String,
        detail: String,
    },
    Compacted,
    /// What has been used since the last such happening.
    Spent(Usage),
    /// The size of the latest request, and of the model's window where that is known, in tokens.
    Context {
        tokens: u64,
        window: Option<u64>,
    },
}

/// What a protocol wants done next.
#[derive(Debug, PartialEq)]
enum Step {
    Send(Value),
    Report(Happening),
    /// The agent waits for permission. One of the two messages is to be sent.
    Permit {
        tool: String,
        detail: String,
        allow: Value,
        deny: Value,
    },
    Finish(Result<String, Failure>),
}

trait Protocol: Send {
    fn begin(&mut self, ask: Ask) -> Vec<Step>;
    fn read(&mut self, message: &Value) -> Vec<Step>;
}

const DENIED: &str = "Permission was not given. Carry on without it, or say what you need.";

impl Step {
    fn tool(name: &str, input: &Value) -> Step {
        Step::Report(Happening::Tool { name: name.into(), detail: th_proc::Excerpt::of(&detail(input), 400) })
    }
}

/// The part of a tool's input that tells a person what it does.
fn detail(input: &Value) -> String {
    const TELLING: &[&str] = &[
        "command",
        "file_path",
        "filePath",
        "pattern",
        "url",
        "query",
        "host",
        "path",
        "skill",
        "description",
    ];
    let telling = input.as_str().or_else(|| TELLING.iter().find_map(|key| input[key].as_str()));
    telling.map_or_else(|| input.to_string(), String::from)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn strings<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(String::from).into()
}
