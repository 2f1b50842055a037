//! How a use of a tool and its output are kept.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Role;
use crate::json::text_of;
use crate::message::{Draft, label};

/// The arguments that say what a call is about: a command, a file, a search.
const SUBJECTS: &[&str] =
    &["command", "cmd", "file_path", "filePath", "notebook_path", "pattern", "url", "query"];
/// A subagent has a transcript of its own, with its prompt and its report.
const DELEGATIONS: &[&str] = &["Agent", "Task", "task"];

pub struct Call {
    pub draft: Option<Draft<'static>>,
    /// Its output repeats something that memory holds already.
    pub echoes: bool,
}

/// The ids of the latest calls of some kind, kept until their output arrives.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Pending(Vec<String>);

/// `input` is a JSON object of arguments, or any text.
pub fn call(name: &str, input: &str) -> Call {
    let mut arguments: BTreeMap<String, &RawValue> = serde_json::from_str(input).unwrap_or_default();
    let delegates = DELEGATIONS.contains(&name);
    let subject = match arguments.is_empty() {
        true => input.into(),
        false => argument(SUBJECTS.iter().find_map(|key| arguments.remove(*key))),
    };
    arguments.retain(|key, _| !delegates || key == "description");
    let details = arguments.iter().map(|(key, value)| match argument(Some(value)) {
        // Quoted, as redaction expects of a literal after a telling name.
        word if !word.contains(char::is_whitespace) => format!("\n{key}: \"{word}\""),
        text => format!("\n{key}: {text}"),
    });
    let mut call = plain_call(name, &subject, &details.collect::<String>());
    call.echoes |= delegates;
    call
}

pub fn plain_call(name: &str, subject: &str, details: &str) -> Call {
    let recalls = uses_memory(subject);
    let most_bytes = 1000 + 2 * subject.len().min(3500);
    let text = format!("{name}: {subject}{details}").into();
    Call { draft: (!recalls).then_some(Draft { role: Role::Call, text, most_bytes }), echoes: recalls }
}

/// People search for error messages, so more of a failure is kept.
pub fn output(text: &str, failed: bool) -> Draft<'_> {
    Draft {
        role: Role::Tool,
        text: crate::injected::strip(text),
        most_bytes: if failed { 4000 } else { 1200 },
    }
}

/// An argument list, such as `["bash", "-lc", "ls"]`, as it would be typed.
pub fn command_line(words: &[String]) -> String {
    match words {
        [_, flag, script] if flag == "-lc" || flag == "-c" => script.clone(),
        _ => words.join(" "),
    }
}

fn argument(value: Option<&RawValue>) -> String {
    match value.map(RawValue::get) {
        Some(list) if list.starts_with('[') => serde_json::from_str::<Vec<String>>(list)
            .map_or_else(|_| list.into(), |words| command_line(&words)),
        _ => text_of(value),
    }
}

/// Their output, and the answers that they are given, are made from memory.
fn uses_memory(command: &str) -> bool {
    const PROGRAMS: [&str; 3] = ["th-mem-search", "th-mem-ingest", "th-learn"];
    let is_one = |step: &str| {
        let program = step.split_whitespace().find(|word| !word.contains('='));
        program.is_some_and(|word| PROGRAMS.iter().any(|name| word.ends_with(name)))
    };
    command.contains("th-") && command.split(['|', ';', '&', '(', '\n']).any(is_one)
}

impl Pending {
    pub fn add(&mut self, id: &str) {
        const MOST: usize = 64;
        self.0.drain(..self.0.len().saturating_sub(MOST));
        self.0.push(label(id));
    }

    pub fn remove(&mut self, id: &str) -> bool {
        self.0.iter().position(|pending| pending == id).map(|at| self.0.remove(at)).is_some()
    }
}
