//! What th-mem-search prints, for programs and for people.

use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use th_cli::{Page, Tone};
use th_memory::archive::{self, Filed, Stored};
use th_notes::Pinner;
use th_notes::briefing::Briefing;
use th_notes::rules::Rule;
use th_transcript::{Role, Vendor};

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Found {
    Hit(Hit),
    Conversation(Conversation),
    Message {
        #[serde(flatten)]
        said: Said,
        /// It is the one that was asked for.
        hit: bool,
    },
    /// A month or a day.
    Period {
        period: String,
        conversations: usize,
        messages: usize,
        projects: Vec<String>,
    },
    Note {
        id: String,
        page: String,
        heading: String,
        text: String,
        time: Option<Timestamp>,
        pinned_by: Option<Pinner>,
        sources: Vec<String>,
    },
    Briefing(Briefing),
    Rule(Rule),
}

#[derive(Serialize, Deserialize)]
pub struct Said {
    pub id: String,
    pub session: String,
    pub message: String,
    pub time: Timestamp,
    pub role: Role,
    pub text: String,
}

#[derive(Serialize, Deserialize)]
pub struct Hit {
    #[serde(flatten)]
    pub said: Said,
    pub project: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub persona: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    pub score: f64,
    #[serde(skip)]
    pub marks: Vec<Range<usize>>,
}

#[derive(Serialize, Deserialize)]
pub struct Conversation {
    pub id: String,
    pub session: String,
    pub subagent: bool,
    pub vendor: Vendor,
    pub title: String,
    pub time: Timestamp,
    pub messages: usize,
    pub project: String,
    pub persona: Option<String>,
    pub task: Option<String>,
    pub source: String,
    pub source_exists: bool,
    pub resume: Option<String>,
}

impl Said {
    pub(crate) fn of(message: Stored, filed: &Filed) -> Said {
        Said {
            id: archive::public_id(message.identity),
            session: filed.conversation.session.clone(),
            message: message.uuid,
            time: timestamp(message.time),
            role: message.role,
            text: message.text,
        }
    }

    fn heading<'a>(&self, page: &'a mut Page, tone: Tone) -> &'a mut Page {
        const ENOUGH_OF_AN_ID: usize = 10;
        let id = self.id.get(..ENOUGH_OF_AN_ID).unwrap_or(&self.id);
        page.cell(tone, id, 0).cell(Tone::Quiet, &local(self.time), 0).put(tone, self.role.name())
    }
}

pub(crate) fn timestamp(milliseconds: i64) -> Timestamp {
    Timestamp::from_millisecond(milliseconds).unwrap_or_default()
}

pub fn view(all: &[Found], page: &mut Page) {
    let is_listing = !all.iter().any(|found| matches!(found, Found::Message { .. }));
    for found in all {
        match found {
            Found::Hit(hit) => show_hit(hit, page),
            Found::Conversation(conversation) if is_listing => {
                let Conversation { session, title, time, project, .. } = conversation;
                page.cell(Tone::Strong, session, 0)
                    .cell(Tone::Quiet, &local(*time), 0)
                    .line(Tone::Quiet, project);
                page.block("  ", title);
            }
            Found::Conversation(conversation) => show_heading(conversation, page),
            Found::Message { said, hit } => {
                said.heading(page, if *hit { Tone::Attention } else { Tone::Strong }).end();
                page.block(if *hit { "> " } else { "  " }, &said.text).end();
            }
            Found::Note { id, page: file, heading, text, .. } => {
                page.cell(Tone::Attention, &id[..id.floor_char_boundary(10)], 0)
                    .cell(Tone::Quiet, file, 0)
                    .line(Tone::Strong, heading);
                page.block("  ", text).end();
            }
            Found::Briefing(briefing) => {
                page.block("", &briefing.text);
            }
            Found::Rule(rule) => {
                let (tone, verdict) =
                    if rule.chosen { (Tone::Good, "chosen") } else { (Tone::Quiet, "left") };
                page.cell(tone, verdict, "chosen".len())
                    .line(Tone::Plain, rule.line().trim_start_matches("- ").trim_end());
                page.cell(tone, "", "chosen".len())
                    .line(Tone::Quiet, format_args!("{}: {}", rule.source, rule.why));
            }
            Found::Period { period, conversations, messages, projects } => {
                let counts = format!("{conversations:>5} conversations {messages:>7} messages");
                page.cell(Tone::Strong, period, 0)
                    .cell(Tone::Plain, &counts, 0)
                    .line(Tone::Quiet, projects.join(" "));
            }
        }
    }
}

fn show_hit(hit: &Hit, page: &mut Page) {
    hit.said.heading(page, Tone::Strong);
    for label in [&hit.project].into_iter().chain(&hit.persona).chain(&hit.task) {
        page.put(Tone::Quiet, format_args!("  {label}"));
    }
    page.end().put(Tone::Plain, "  ");
    // Code's indentation would use up the line.
    let squeezed = |text: &str| {
        let mut characters: Vec<char> =
            text.chars().map(|c| if c.is_whitespace() { ' ' } else { c }).collect();
        characters.dedup_by(|a, b| (*a, *b) == (' ', ' '));
        String::from_iter(characters)
    };
    let (text, mut done) = (&hit.said.text, 0);
    for mark in &hit.marks {
        page.put(Tone::Plain, squeezed(&text[done..mark.start]))
            .put(Tone::Attention, squeezed(&text[mark.clone()]));
        done = mark.end;
    }
    page.line(Tone::Plain, squeezed(&text[done..])).end();
}

fn show_heading(conversation: &Conversation, page: &mut Page) {
    let Conversation {
        session,
        subagent,
        vendor,
        messages,
        project,
        persona,
        task,
        source,
        source_exists,
        resume,
        ..
    } = conversation;
    let kind = if *subagent { "a subagent in " } else { "" };
    let rows = [
        ("session", Some(format!("{session} ({kind}{}, {messages} messages)", vendor.name()))),
        ("project", Some(project.clone())),
        ("persona", persona.clone()),
        ("task", task.clone()),
        ("source", Some(format!("{source}{}", if *source_exists { "" } else { " (gone)" }))),
        ("resume", resume.clone()),
    ];
    for (name, value) in rows {
        value.inspect(|value| {
            page.cell(Tone::Quiet, name, "session".len()).line(Tone::Plain, value);
        });
    }
    page.end();
}

fn local(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%F %R").to_string()
}
