//! What every source is turned into.

use std::borrow::Cow;
use std::hash::Hasher;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Vendor {
    #[default]
    Claude,
    Codex,
    Opencode,
    Journal,
    Markdown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    User,
    Assistant,
    Note,
    /// A command that was run, or another use of a tool.
    Call,
    /// What a tool gave back.
    Tool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Conversation {
    pub vendor: Vendor,
    pub session: String,
    /// Claude Code's subagents share their parent's session, and differ in this.
    pub agent: String,
    /// The session that started this one as a subagent.
    pub parent: Option<String>,
    pub cwd: String,
}

#[derive(Debug)]
pub struct Message {
    /// The same in every copy of the message, such as a fork makes.
    pub identity: i64,
    /// What its source calls it.
    pub uuid: String,
    /// Milliseconds since 1970.
    pub time: i64,
    pub role: Role,
    text: String,
}

/// A text that a parser found, before it is made safe.
pub(crate) struct Draft<'a> {
    pub role: Role,
    pub text: Cow<'a, str>,
    pub most_bytes: usize,
}

impl Vendor {
    pub const ALL: [Vendor; 5] =
        [Vendor::Claude, Vendor::Codex, Vendor::Opencode, Vendor::Journal, Vendor::Markdown];

    pub fn name(self) -> &'static str {
        ["Claude Code", "Codex", "OpenCode", "the journal", "Markdown"][self as usize]
    }
}

impl Role {
    /// A role is stored as its place here.
    pub const ALL: [Role; 5] = [Role::User, Role::Assistant, Role::Note, Role::Call, Role::Tool];
    pub const NAMES: &[&str] = &["user", "assistant", "note", "call", "tool"];

    pub fn name(self) -> &'static str {
        Role::NAMES[self as usize]
    }

    pub fn is_prose(self) -> bool {
        !matches!(self, Role::Call | Role::Tool)
    }
}

impl<'a> Draft<'a> {
    pub fn said(role: Role, text: impl Into<Cow<'a, str>>) -> Draft<'a> {
        Draft { role, text: text.into(), most_bytes: 256 << 10 }
    }

    /// `None` if nothing is left of it. Secrets go before the cut, which could make one unrecognisable.
    pub fn finish(self, identity: i64, uuid: &str, time: i64) -> Option<Message> {
        // A colour code would glue itself to the word or the token after it.
        let plain = match self.text.contains('\x1b') {
            true => anstream::adapter::strip_str(&self.text).to_string().into(),
            false => self.text,
        };
        let text = head_and_tail(th_redact::redact(&plain).trim(), self.most_bytes);
        (!text.is_empty()).then(|| Message { identity, uuid: label(uuid), time, role: self.role, text })
    }
}

impl Message {
    /// `None` if there is no text.
    pub fn said(role: Role, text: &str, identity: i64, uuid: &str, time: i64) -> Option<Message> {
        Draft::said(role, text).finish(identity, uuid, time)
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}

/// An id or a path from a transcript, at a length that one can have.
pub(crate) fn label(text: &str) -> String {
    text[..text.floor_char_boundary(4096)].into()
}

/// A hash that stays the same from one release to the next.
pub fn fingerprint(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> i64 {
    let mut hasher = twox_hash::XxHash64::with_seed(0);
    for part in parts {
        hasher.write(part.as_ref());
        hasher.write(&[0xff]);
    }
    hasher.finish().cast_signed()
}

/// The identity of one `part` of the record `id`. A short id is unique in its own session at most.
pub(crate) fn identity(session: &str, id: &str, part: usize) -> i64 {
    const SHORTEST_UNIQUE: usize = 16;
    let scope = if id.len() < SHORTEST_UNIQUE { session } else { "" };
    fingerprint([scope.as_bytes(), id.as_bytes(), &(part as u64).to_le_bytes()])
}

fn head_and_tail(text: &str, most_bytes: usize) -> String {
    const LONGEST_WORD: usize = 40;
    if text.len() <= most_bytes {
        return text.into();
    }
    let head = &text[..text.floor_char_boundary(most_bytes / 2)];
    let tail = &text[text.ceil_char_boundary(text.len() - most_bytes / 2)..];
    let whole_words = |(kept, cut): (&'_ str, &'_ str)| (cut.len() < LONGEST_WORD).then_some(kept.len());
    let head_length = head.rsplit_once(char::is_whitespace).and_then(whole_words);
    let tail_length = tail.split_once(char::is_whitespace).and_then(|(cut, kept)| whole_words((kept, cut)));
    let tail = &tail[tail.len() - tail_length.unwrap_or(tail.len())..];
    [&head[..head_length.unwrap_or(head.len())], tail].join("\n[…]\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_middle_goes_and_words_stay_whole() {
        assert_eq!(head_and_tail("one two three four five", 20), "one two\n[…]\nfour five");
        assert_eq!(head_and_tail("虎虎虎虎虎", 8), "虎\n[…]\n虎");
        assert_eq!(head_and_tail("short", 5), "short");
    }
}
