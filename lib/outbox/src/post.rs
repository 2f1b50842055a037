//! One message or one file, bound for one place.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use th_error::Error;
use th_slack::Ts;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// `channel` is an id, a name, or a user's id for their DM.
    Slack {
        channel: String,
        thread: Option<String>,
    },
    Webhook,
    Command,
}

impl Target {
    pub fn slack(channel: &str, thread: Option<&str>) -> Target {
        Target::Slack { channel: channel.into(), thread: thread.map(String::from) }
    }

    pub(crate) fn thread(&self) -> Option<&str> {
        if let Target::Slack { thread, .. } = self { thread.as_deref() } else { None }
    }

    /// What a rate limit or an outage holds up together.
    pub(crate) fn place(&self) -> &str {
        match self {
            Target::Slack { channel, .. } => channel,
            Target::Webhook => "the webhook",
            Target::Command => "the notify command",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Post {
    pub target: Target,
    /// Its place among its notice's posts to that target.
    pub part: usize,
    pub body: Body,
    pub question_of: Option<String>,
    /// Set before each attempt, so that whoever finds it set looks in Slack before trying again.
    pub attempt: Option<Attempt>,
    pub channel_id: Option<String>,
    pub ts: Option<Ts>,
    pub error: Option<Error>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    Text(String),
    /// Text with Block Kit blocks after it, such as buttons.
    Blocks {
        text: String,
        blocks: Vec<Value>,
    },
    /// `is_text` if it stands for a message that was too long, and can go as messages after all.
    File {
        name: String,
        is_text: bool,
    },
    Gone,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    /// The message's mark in its metadata, or the file's id.
    pub mark: String,
    pub time: Ts,
}

impl Post {
    pub fn new(target: &Target, part: usize, body: Body) -> Post {
        Post {
            target: target.clone(),
            part,
            body,
            question_of: None,
            attempt: None,
            channel_id: None,
            ts: None,
            error: None,
        }
    }

    /// As its target's, but by the channel's id once that is known.
    pub fn place(&self) -> &str {
        self.channel_id.as_deref().unwrap_or(self.target.place())
    }

    /// Posts of one lane go in order.
    pub fn lane(&self) -> String {
        format!("{} {}", self.place(), self.target.thread().unwrap_or_default())
    }

    /// Whether `other`, under the same key, is this post again. The place in Slack may differ.
    pub fn repeats(&self, other: &Post) -> bool {
        self.part == other.part
            && std::mem::discriminant(&self.target) == std::mem::discriminant(&other.target)
    }
}
