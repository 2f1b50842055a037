//! Claude Code transcripts for memory to take in, and a short way to ask what it finds.

use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use crate::World;

/// Where a world's memory is, when it has no team.
pub const STORE: &str = "home/.local/state/th/solo/.th/memory";

pub fn user(text: &str) -> Value {
    record("user", json!(text))
}

pub fn assistant(text: &str) -> Value {
    record("assistant", json!([{"type": "text", "text": text}]))
}

/// A shell command and its output.
pub fn ran(command: &str, output: &str) -> [Value; 2] {
    let id = uuid();
    [
        record(
            "assistant",
            json!([{"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}]),
        ),
        record("user", json!([{"type": "tool_result", "tool_use_id": id, "content": output}])),
    ]
}

/// `record` with these fields as well.
pub fn with(mut record: Value, fields: Value) -> Value {
    record.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    record
}

pub fn lines(session: &str, records: &[Value]) -> String {
    records
        .iter()
        .map(|record| format!("{}\n", with(record.clone(), json!({"sessionId": session}))))
        .collect()
}

/// The path of a session's transcript.
pub fn transcript(session: &str) -> String {
    format!("home/.claude/projects/shop/{session}.jsonl")
}

fn record(kind: &str, content: Value) -> Value {
    let message = json!({"role": kind, "content": content});
    json!({"type": kind, "uuid": uuid(), "timestamp": "2026-01-10T12:00:00Z", "cwd": "/src/shop", "message": message})
}

fn uuid() -> String {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    format!("00000000-0000-4000-8000-{:012x}", NEXT.fetch_add(1, Ordering::Relaxed))
}

impl World {
    /// Adds to a session's transcript.
    pub fn converse(&self, session: &str, records: &[Value]) {
        self.append(&transcript(session), lines(session, records).as_bytes());
    }

    pub fn append(&self, path: &str, bytes: &[u8]) {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        let mut file = std::fs::File::options().create(true).append(true).open(self.path(path)).unwrap();
        file.write_all(bytes).unwrap();
    }

    #[track_caller]
    pub fn ingest(&self) -> Value {
        self.sh("th-mem-ingest").ok().one("scan")
    }

    /// The texts that th-mem-search finds with these arguments, the best first.
    #[track_caller]
    pub fn found(&self, args: &str) -> Vec<String> {
        let ran = self.sh(&format!("th-mem-search {args}"));
        let texts: Vec<String> =
            ran.all("hit").iter().map(|hit| hit["text"].as_str().unwrap().into()).collect();
        assert_eq!(ran.exits(i32::from(texts.is_empty())).stderr, "");
        texts
    }
}
