//! What `th-run` prints about a turn. Each event also goes to the request's log.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use th_agent::Usage;
use th_cli::{Out, Page, Record, Tone};
use th_journal::money;
use th_proc::logs::Log;
use th_team::Team;

use crate::logs;

#[derive(Serialize, Deserialize)]
pub struct Event {
    #[serde(flatten)]
    pub what: What,
    pub id: String,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum What {
    #[serde(rename = "turn.started")]
    Started {
        persona: String,
        vendor: String,
        billing: String,
        access: String,
        turn: Option<u32>,
        of: Option<u32>,
    },
    #[serde(rename = "text")]
    Text { text: String },
    #[serde(rename = "tool")]
    Tool { name: String, detail: String },
    #[serde(rename = "permit.asked")]
    PermitAsked { tool: String, detail: String },
    #[serde(rename = "compacted")]
    Compacted,
    /// The conversation could not be resumed, and begins again from notes.
    #[serde(rename = "restarted")]
    Restarted { message: String },
    #[serde(rename = "turn.done")]
    Done { text: String, session: Option<String>, usage: Usage, cost_usd: Option<f64> },
    #[serde(rename = "turn.failed")]
    Failed {
        cause: String,
        message: String,
        resets_at: Option<Timestamp>,
        /// th-run itself was stopping, so the request is worth sending to the next one.
        #[serde(default)]
        interrupted: bool,
        usage: Usage,
        cost_usd: Option<f64>,
    },
    #[serde(untagged)]
    Receipt(th_gate::Receipt),
    #[serde(untagged)]
    Blocker(th_gate::Blocker),
}

/// Prints one request's events, and logs them.
pub struct Reporter<'a> {
    pub id: &'a str,
    team: &'a Team,
    out: &'a Out,
}

impl<'a> Reporter<'a> {
    pub fn new(id: &'a str, team: &'a Team, out: &'a Out) -> Reporter<'a> {
        Reporter { id, team, out }
    }

    pub fn report(&self, what: What) {
        let event = Event { what, id: self.id.into() };
        let line = serde_json::to_string(&event).expect("events have string keys and UTF-8 paths") + "\n";
        self.log(logs::EVENTS).append(line.as_bytes());
        // A reader that has fallen this far behind loses the commentary, which is in the log.
        if th_cli::backlog() < 16 << 20 || !matches!(event.what, What::Text { .. } | What::Tool { .. }) {
            self.out.emit(&event);
        }
    }

    pub fn log(&self, kind: &str) -> Log {
        logs::path(self.team, self.id, kind).map_or_else(|_| Log::default(), |path| Log::append_to(&path))
    }
}

impl Record for Event {
    fn show(&self, page: &mut Page) {
        let margin = format!("{}  ", self.id);
        let (tone, line) = match &self.what {
            What::Text { text } => {
                page.block(&margin, text);
                return;
            }
            What::Receipt(receipt) => return receipt.show(page.put(Tone::Quiet, margin)),
            What::Blocker(blocker) => return blocker.show(page.put(Tone::Quiet, margin)),
            What::Started { persona, vendor, billing, access, turn, of } => {
                let count =
                    turn.zip(*of).map_or(String::new(), |(turn, of)| format!(", turn {turn} of {of}"));
                (Tone::Strong, format!("{persona}{count} ({vendor}, billing: {billing}, access: {access})"))
            }
            What::Tool { name, detail } => (Tone::Quiet, format!("> {name}: {detail}")),
            What::PermitAsked { tool, detail } => (Tone::Attention, format!("may {tool} use {detail}?")),
            What::Compacted => (Tone::Quiet, "the conversation was compacted".into()),
            What::Restarted { message } => (Tone::Attention, message.clone()),
            What::Done { usage, .. } if usage.tokens() == 0 => (Tone::Quiet, "turn done".into()),
            What::Done { usage, cost_usd, .. } => {
                (Tone::Quiet, format!("turn done, {}", money(*cost_usd, usage.tokens())))
            }
            What::Failed { cause, message, .. } => (Tone::Bad, format!("turn failed ({cause}): {message}")),
        };
        page.put(Tone::Quiet, margin).line(tone, line);
    }
}
