//! The places that a team's notices can go, and one attempt at reaching each.

use std::time::Duration;

use serde_json::{Value, json};
use th_error::{Error, Result};
use th_proc::logs::Log;
use th_proc::{Child, Deadlines, Excerpt, Spec, Stop, Watch};
use th_slack::{Client, Failure, Outcome, Ts};
use th_team::{Secrets, Team};

use crate::post::{Attempt, Body, Post, Target};

#[derive(Clone)]
pub struct Destinations {
    /// `None` for a team that does not use Slack.
    pub config: Option<th_slack::Config>,
    pub(crate) slack: Option<Client>,
    webhook: Option<String>,
    command: Option<(String, std::path::PathBuf)>,
}

impl Destinations {
    pub fn of(team: &Team, secrets: &Secrets) -> Result<Destinations> {
        let config = team.settings.slack.then(|| th_slack::Config::from(secrets)).transpose()?;
        let notify = team.settings.notify.clone();
        Ok(Destinations {
            slack: config.as_ref().and_then(th_slack::Config::bot),
            config,
            webhook: secrets.get("TH_NOTIFY_WEBHOOK").or(notify.webhook),
            command: notify.command.map(|command| (command, team.root.clone())),
        })
    }

    /// Whether this process has what it takes to deliver there.
    pub fn reach(&self, target: &Target) -> bool {
        match target {
            Target::Slack { .. } => self.slack.is_some(),
            Target::Webhook => self.webhook.is_some(),
            Target::Command => self.command.is_some(),
        }
    }

    /// The webhook and the command, where they are configured.
    pub fn besides_slack(&self) -> impl Iterator<Item = Target> {
        [Target::Webhook, Target::Command].into_iter().filter(|target| self.reach(target))
    }

    pub(crate) fn call_webhook(&self, text: &str) -> Outcome<()> {
        let request = th_slack::http_agent().post(self.webhook.as_deref().unwrap_or_default());
        let request = request.config().timeout_global(Some(Duration::from_secs(5))).build();
        // The last two are for ntfy. Others ignore them.
        let request = request
            .header("content-type", "text/plain; charset=utf-8")
            .header("title", "th")
            .header("markdown", "yes");
        Failure::check_status(request.send(text)?).map(drop)
    }

    /// The text comes on standard input and in `$TH_TEXT`, never in the command line.
    pub(crate) fn run_command(&self, text: &str) -> Outcome<()> {
        let (command, dir) = self.command.clone().unwrap_or_default();
        let mut env: th_proc::Env = std::env::vars_os().collect();
        env.insert("TH_TEXT".into(), Excerpt::of(&text.replace('\0', ""), 16 << 10).into());
        let spec =
            Spec { argv: vec!["/bin/sh".into(), "-c".into(), command.clone()], dir, env, ..Spec::default() };
        let child = Child::spawn(spec).map_err(Failure::Refused)?;
        child.send(format!("{text}\n").into());
        let mut watch =
            Watch::new(Deadlines::only_total(Duration::from_secs(20)), &Stop::default(), Log::default());
        let finished = th_proc::finish(child, &mut watch).map_err(Failure::Refused)?;
        finished.succeeded().then_some(()).ok_or_else(|| {
            let message = format!("`{command}` {}: {}", finished.ending(), finished.output);
            Failure::Refused(
                Error::new("notify-command", message).hint("correct notify.command in configs/team.yaml"),
            )
        })
    }
}

/// Posts a message that carries `mark`, and returns its `ts`.
pub fn post_message(slack: &Client, post: &Post, channel: &str, mark: &str) -> Outcome<Ts> {
    let content = match &post.body {
        Body::Blocks { text, blocks } => {
            let all: Value =
                [json!({"type": "markdown", "text": text})].iter().chain(blocks).cloned().collect();
            vec![("blocks", all.to_string()), ("text", "Your decision is needed".into())]
        }
        Body::Text(text) => vec![("markdown_text", text.clone())],
        Body::File { .. } | Body::Gone => Vec::new(),
    };
    let metadata = json!({"event_type": "th_post", "event_payload": {"mark": mark}}).to_string();
    // Slack fetches what it previews, and an address that an agent wrote can carry data out.
    let mut args = vec![
        ("channel", channel),
        ("metadata", &metadata),
        ("unfurl_links", "false"),
        ("unfurl_media", "false"),
    ];
    args.extend(
        content
            .iter()
            .map(|(name, value)| (*name, value.as_str()))
            .chain(post.target.thread().map(|ts| ("thread_ts", ts))),
    );
    Ok(Ts(slack.call("chat.postMessage", &args)?["ts"].as_str().unwrap_or_default().into()))
}

/// Looks for the message or the file of an attempt whose answer never came.
pub fn find(slack: &Client, channel: &str, thread: Option<&str>, attempt: &Attempt) -> Outcome<Option<Ts>> {
    /// Allows for a clock that is ahead of Slack's.
    const MARGIN: Duration = Duration::from_mins(5);
    let oldest = attempt.time.earlier_by(MARGIN);
    let args = [("channel", channel), ("oldest", &oldest.0), ("include_all_metadata", "true")];
    let in_thread = thread
        .map(|ts| slack.list("conversations.replies", &[&args[..], &[("ts", ts)]].concat(), "messages"));
    // A post to a thread that does not exist lands in the channel.
    let in_thread = in_thread
        .filter(|found| !found.as_ref().is_err_and(|failure| failure.is_refusal(&["thread_not_found"])));
    let messages = in_thread.unwrap_or_else(|| slack.list("conversations.history", &args, "messages"))?;
    let is_ours = |message: &&Value| {
        let files = message["files"].as_array().into_iter().flatten();
        message["metadata"]["event_payload"]["mark"] == attempt.mark
            || files.into_iter().any(|file| file["id"] == attempt.mark)
    };
    Ok(messages.iter().find(is_ours).and_then(|message| message["ts"].as_str()).map(|ts| Ts(ts.into())))
}
