//! The fleet's records on standard input.

use std::collections::HashSet;
use std::io::BufRead;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
use th_cli::{Answer, Out, input};
use th_error::{Error, Result};
use th_journal::{Origin, Task};
use th_outbox::{Notice, reports};

use crate::desk::Desk;
use crate::request::Request;

const TYPES: &[&str] =
    &["turn.started", "turn.done", "turn.failed", "task", "pause", "blocker", "error", "learned"];

/// Whether a first line shows the input to be records, and not text.
pub fn is_record(line: &[u8]) -> bool {
    let line = line.trim_prefix("\u{feff}".as_bytes());
    serde_json::from_slice::<Value>(line).is_ok_and(|record| record["type"].is_string())
}

/// Posts what is worth telling. Nothing ends it but the end of its input, since a drive may be writing.
pub fn post_all(source: impl BufRead + Send + 'static, desk: &Desk, flags: &Request, out: &Out) -> Answer {
    const RETRY_EVERY: Duration = Duration::from_secs(30);
    // Unbounded, so that a slow Slack never holds up the writer.
    let (sender, lines) = mpsc::channel();
    thread::spawn(move || input::records::<Value>(source, TYPES).try_for_each(|line| sender.send(line).ok()));
    let (mut answer, mut chats, mut knows_any) = (Answer::Yes, HashSet::new(), false);
    loop {
        answer = answer.max(match lines.recv_timeout(RETRY_EVERY) {
            Err(RecvTimeoutError::Disconnected) => {
                if !knows_any {
                    th_cli::warn("nothing was posted, since the input is records that make no notice; to send it as text, pass it as an argument");
                }
                return answer;
            }
            Err(RecvTimeoutError::Timeout) => desk.retry(out),
            Ok(line) => input::each([line].into_iter(), out, |record| {
                knows_any = true;
                let Some((mut notice, origin)) = notice(&record, &mut chats)? else { return Ok(Answer::Yes) };
                if let Some(prefix) = &flags.key {
                    notice.key =
                        Some(format!("key {prefix} {}", notice.key.unwrap_or_else(|| notice.text.clone())));
                }
                desk.send_notice(&flags.address, origin, notice, out).inspect_err(th_cli::report)
            }),
        });
    }
}

/// `chats` holds the ids of turns that belong to no task. A task's own turns and blockers are chatter.
fn notice(record: &Value, chats: &mut HashSet<String>) -> Result<Option<(Notice, Option<Origin>)>> {
    let field = |name: &str| record[name].as_str().unwrap_or_default();
    let notice = match field("type") {
        "task" => {
            let task: Task = typed(record)?;
            return Ok(reports::task(&task).map(|notice| (notice, task.origin)));
        }
        "pause" => reports::pause(&typed(record)?),
        "error" => Some(Notice::of(format!("**Something went wrong:** {}", field("message")))),
        "learned" => {
            let changes = record["changes"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let lines: String = changes.map(|change| format!("\n- {change}")).collect();
            (!lines.is_empty())
                .then(|| Notice::of(format!("**The team's {} changed:**{lines}", field("what"))))
        }
        "blocker" if record["id"].is_null() => {
            Some(Notice::of(format!("**The gate refused:** {}", field("message"))))
        }
        "turn.done" | "turn.failed" if chats.remove(field("id")) => {
            Some(Notice::of(reports::turn_end(record)))
        }
        "turn.started" if record["turn"].is_null() && !field("id").starts_with("compact-") => {
            chats.insert(field("id").into());
            None
        }
        _ => None,
    };
    Ok(notice.map(|notice| (notice, None)))
}

fn typed<T: DeserializeOwned>(record: &Value) -> Result<T> {
    serde::Deserialize::deserialize(record).map_err(|error| Error::new("bad-record", error.to_string()))
}
