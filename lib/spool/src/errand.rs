//! What travels through a spool, and how a sister tool answers it.

use std::io::{self, Write};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use th_error::{Error, Result};

/// The argument with which a runner starts a sister tool.
pub const FOR_AGENT: &str = "--for-agent";

#[derive(Serialize, Deserialize)]
pub struct Errand<R> {
    pub tool: String,
    pub request: R,
}

/// A request, with what the runner knows about who made it. Only `request` is the agent's word.
#[derive(Serialize, Deserialize)]
pub struct Caller<R> {
    pub team: PathBuf,
    pub persona: String,
    pub task: Option<String>,
    pub origin: Option<Origin>,
    pub request: R,
}

/// The Slack thread that a turn or a task came from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Origin {
    pub channel: String,
    pub thread: String,
}

impl Origin {
    pub const VARIABLES: [&str; 2] = ["TH_SLACK_CHANNEL", "TH_SLACK_THREAD"];

    pub fn variables(&self) -> impl Iterator<Item = (&'static str, String)> {
        Origin::VARIABLES.into_iter().zip([self.channel.clone(), self.thread.clone()])
    }

    pub fn from_env() -> Option<Origin> {
        let [channel, thread] =
            Origin::VARIABLES.map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
        Some(Origin { channel: channel?, thread: thread? })
    }
}

/// If a runner started this process for an agent, answers that one request and exits.
pub fn serve_if_for_agent<R: DeserializeOwned, A: Serialize>(answer: impl FnOnce(Caller<R>) -> Result<A>) {
    if std::env::args_os().nth(1).is_some_and(|role| role == FOR_AGENT) {
        let answer = serde_json::from_reader(io::stdin().lock()).map_err(|_| unreadable()).and_then(answer);
        let written = serde_json::to_vec(&answer)
            .map_err(io::Error::from)
            .and_then(|bytes| io::stdout().write_all(&bytes));
        std::process::exit(written.and_then(|()| io::stdout().flush()).map_or(2, |()| 0));
    }
}

/// The parser's own message could quote a file that the agent may not read.
pub fn unreadable() -> Error {
    Error::new("bad-request", "the runner cannot read this request, or it is over 32 MiB").hint("send less")
}
