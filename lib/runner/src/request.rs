//! What `th-run` reads on standard input.

use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Request {
    Turn(TurnRequest),
    Task { id: String, lease: Option<String> },
    Cancel { id: String },
    Permit { id: String, allow: bool },
}

impl Request {
    pub const TYPES: &[&str] = &["turn", "task", "cancel", "permit"];
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct TurnRequest {
    pub id: String,
    pub prompt: String,
    pub persona: Option<String>,
    pub thread: Option<String>,
    pub origin: Option<th_journal::Origin>,
    /// `false` asks for an answer from the prompt alone: no tools, no persona's instructions and no briefing.
    pub tools: Option<bool>,
    /// For the turns that th-run gives itself, to compact a quiet thread.
    #[serde(skip)]
    pub only_compact: bool,
}
