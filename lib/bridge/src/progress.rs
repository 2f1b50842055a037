//! What is shown in Slack only for the moment: that a turn is at work, and that a button is spent.
//!
//! It bypasses the outbox and is never retried, since late progress is worse than none.

use std::collections::BTreeMap;
use std::time::Duration;

use crossbeam_channel::Receiver;
use serde_json::json;
use th_slack::Ts;

use crate::Shared;

/// The thread's status line costs nobody a notification, so it comes first. Not every client shows it.
pub const STATUS_AFTER: Duration = Duration::from_secs(2);
pub const MESSAGE_AFTER: Duration = Duration::from_secs(12);
pub const EVERY: Duration = Duration::from_secs(10);

pub enum Show {
    Working {
        channel: String,
        thread: Ts,
        text: String,
        as_message: bool,
    },
    Finished {
        channel: String,
        thread: Ts,
    },
    /// Replaces a message's content, and so its buttons.
    Outcome {
        channel: String,
        message: Ts,
        text: String,
    },
}

/// The `ts` of each thread's progress message, by `CHANNEL THREAD`. Stored, so that a crash leaves none.
type Posted = BTreeMap<String, String>;

pub fn run(shared: &Shared, shows: &Receiver<Show>) {
    let call = |method: &str, args: &[(&str, &str)]| shared.slack.call(method, args).ok();
    let set_status = |channel: &str, thread: &Ts, status: &str| {
        call(
            "assistant.threads.setStatus",
            &[("channel_id", channel), ("thread_ts", &thread.0), ("status", status)],
        );
    };
    let mut posted: Posted = shared.inbox.value("progress").ok().flatten().unwrap_or_default();
    let mut stored = posted.clone();
    for (place, ts) in std::mem::take(&mut posted) {
        call("chat.delete", &[("channel", place.split(' ').next().unwrap_or_default()), ("ts", &ts)]);
    }
    loop {
        if posted != stored && shared.inbox.set_value("progress", &posted).is_ok() {
            stored = posted.clone();
        }
        match shows.recv() {
            Err(_) => return,
            Ok(Show::Working { channel, thread, text, as_message: false }) => {
                set_status(&channel, &thread, &format!("is working: {text}"))
            }
            Ok(Show::Working { channel, thread, text, as_message: true }) => {
                let (place, blocks) = (format!("{channel} {}", thread.0), plain(&format!("Working: {text}")));
                let content = [("channel", channel.as_str()), ("text", "Working…"), ("blocks", &blocks)];
                if let Some(ts) = posted.get(&place) {
                    call("chat.update", &[&content[..], &[("ts", ts)]].concat());
                } else {
                    let rest = [
                        ("thread_ts", thread.0.as_str()),
                        ("unfurl_links", "false"),
                        ("unfurl_media", "false"),
                    ];
                    let answer = call("chat.postMessage", &[content, rest].concat());
                    posted.extend(answer.and_then(|answer| Some((place, answer["ts"].as_str()?.into()))));
                }
            }
            Ok(Show::Finished { channel, thread }) => {
                set_status(&channel, &thread, "");
                if let Some(ts) = posted.remove(&format!("{channel} {}", thread.0)) {
                    call("chat.delete", &[("channel", &channel), ("ts", &ts)]);
                }
            }
            Ok(Show::Outcome { channel, message, text }) => {
                call(
                    "chat.update",
                    &[
                        ("channel", &channel),
                        ("ts", &message.0),
                        ("text", "Decided"),
                        ("blocks", &plain(&text)),
                    ],
                );
            }
        }
    }
}

/// `chat.update` has no switch for previews. Plain text has no links to preview.
fn plain(text: &str) -> String {
    json!([{"type": "context", "elements": [{"type": "plain_text", "text": text}]}]).to_string()
}

/// One short, harmless line about a tool's use.
pub fn hint(tool: &str, detail: &str) -> String {
    let text = th_redact::redact(&format!("{tool} {detail}")).into_owned();
    text.chars()
        .map(|c| if c.is_control() || c == '<' { ' ' } else { c })
        .take(80)
        .collect::<String>()
        .trim()
        .into()
}
