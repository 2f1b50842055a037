//! Something to say, and how it becomes posts.

use serde_json::Value;
use th_redact::redact;
use th_slack::markdown::{LONGEST_MESSAGE, defuse, split};

use crate::post::{Body, Post, Target};

pub const LARGEST_FILE: u64 = 20 << 20;
/// A text that needs more messages than this goes as a file.
const MOST_PIECES: usize = 3;

#[derive(Clone, Default)]
pub struct Notice {
    /// Markdown.
    pub text: String,
    pub files: Vec<Attachment>,
    /// Blocks to follow a short text in Slack. They are ours, and go as they are.
    pub blocks: Vec<Value>,
    pub key: Option<String>,
    /// The task that a reply to this notice answers.
    pub question_of: Option<String>,
}

#[derive(Clone)]
pub struct Attachment {
    pub name: String,
    pub content: Vec<u8>,
}

impl Notice {
    pub fn of(text: impl Into<String>) -> Notice {
        Notice { text: text.into(), ..Notice::default() }
    }

    pub fn keyed(self, key: String) -> Notice {
        Notice { key: Some(key), ..self }
    }

    /// Its posts to one target, each with its file's bytes.
    pub(crate) fn posts(&self, target: &Target) -> Vec<(Post, Vec<u8>)> {
        let text = redact(self.text.trim_end());
        let bodies = match target {
            Target::Slack { .. } => self.for_slack(&text),
            Target::Webhook | Target::Command => {
                let unsent = self
                    .files
                    .iter()
                    .map(|file| format!("\n(The file {} is not included.)", redact(&file.name)));
                vec![(
                    Body::Text(format!("{text}{}", unsent.collect::<String>()).trim_start().into()),
                    Vec::new(),
                )]
            }
        };
        let post = |(part, (body, content))| {
            (Post { question_of: self.question_of.clone(), ..Post::new(target, part, body) }, content)
        };
        bodies.into_iter().enumerate().map(post).collect()
    }

    fn for_slack(&self, text: &str) -> Vec<(Body, Vec<u8>)> {
        let file = |name: &str, is_text, content: &[u8]| {
            (Body::File { name: redact(name).into(), is_text }, content.to_vec())
        };
        let mut bodies = Vec::new();
        if !self.blocks.is_empty() {
            bodies.push((Body::Blocks { text: defuse(text), blocks: self.blocks.clone() }, Vec::new()));
        } else if text.len() > MOST_PIECES * LONGEST_MESSAGE {
            let beginning =
                split(&text[..text.floor_char_boundary(4000)], 1500).into_iter().next().unwrap_or_default();
            bodies.push((
                Body::Text(defuse(&format!("{beginning}\n\n_The whole text is in the file._"))),
                Vec::new(),
            ));
            bodies.push(file("message.md", true, text.as_bytes()));
        } else if !text.trim().is_empty() {
            bodies.extend(as_messages(text).map(|body| (body, Vec::new())));
        }
        for Attachment { name, content } in &self.files {
            bodies.push(file(name, false, &redact_file(content)));
        }
        bodies
    }
}

/// A log is still text with a stray byte in it. What holds a NUL is not, and a change would break it.
fn redact_file(content: &[u8]) -> Vec<u8> {
    if content.contains(&0) {
        return content.into();
    }
    content
        .utf8_chunks()
        .flat_map(|chunk| [redact(chunk.valid()).as_bytes(), chunk.invalid()].concat())
        .collect()
}

pub fn as_messages(text: &str) -> impl Iterator<Item = Body> + use<> {
    split(&defuse(text), LONGEST_MESSAGE).into_iter().map(Body::Text)
}
