//! An agent's request for permission, as Allow and Deny buttons. No answer is a no.

use std::time::{Duration, Instant};

use serde_json::json;
use th_error::Result;
use th_outbox::{Notice, Standing};
use th_slack::Ts;
use th_slack::markdown::{fenced, literal};

use super::{Desk, Key, Stage};
use crate::progress::{self, Show};

/// A little less than th-run waits, so that a late click is never taken for an answer to the next request.
const PATIENCE: Duration = Duration::from_secs(280);
/// What cannot be shown whole cannot be agreed to.
const LONGEST_DETAIL: usize = 8000;

pub struct Permit {
    /// The buttons' value and the notice's key. It is new for each request.
    question: String,
    summary: String,
    asked: Instant,
}

pub struct Click {
    pub channel: String,
    pub message: Ts,
    pub question: String,
    pub allow: bool,
}

impl Desk {
    pub(super) fn ask_permit(&mut self, key: &Key, tool: &str, detail: &str) -> Result<()> {
        self.take_down(key, "Denied, since the agent has moved on.");
        let (open, question) = (&self.open[key], uuid::Uuid::new_v4().to_string());
        let button = |id: &str, label: &str, style: &str| json!({"type": "button", "action_id": id, "value": question, "style": style, "text": {"type": "plain_text", "text": label}});
        let request =
            format!("**{}** wants to use {}", literal(&open.persona), literal(&progress::hint(tool, "")));
        let notice = match detail.len() {
            _ if redaction_hides_code(detail) => Notice::of(format!(
                "{request}, and was denied: what looks like a secret in it cannot be shown."
            )),
            ..=LONGEST_DETAIL => Notice {
                blocks: vec![
                    json!({"type": "actions", "elements": [button("allow", "Allow", "primary"), button("deny", "Deny", "danger")]}),
                ],
                ..Notice::of(format!("{request}:\n{}", fenced(detail))).keyed(question.clone())
            },
            _ => Notice::of(format!("{request}, and was denied: the request is too long to show.")),
        };
        let can_be_answered = !notice.blocks.is_empty();
        let said = self.say(&open.entry.message, notice);
        if let Some(Stage::Sent(turn)) = self.open.get_mut(key).map(|open| &mut open.stage) {
            turn.permit =
                Some(Permit { question, summary: progress::hint(tool, detail), asked: Instant::now() });
        }
        if said.is_err() || !can_be_answered {
            self.decide(key, false, "Denied.");
        }
        said
    }

    pub(super) fn click(&mut self, click: Click) {
        let is_its = |permit: &Permit| permit.question == click.question;
        let key = self
            .turns()
            .find(|(_, turn)| turn.permit.as_ref().is_some_and(is_its))
            .map(|(key, _)| key.clone());
        let text = match key.and_then(|key| self.reply(&key, click.allow)) {
            Some(permit) => format!("{}: {}", if click.allow { "Allowed" } else { "Denied" }, permit.summary),
            None => "This request is no longer open.".into(),
        };
        let _ = self.shows.send(Show::Outcome { channel: click.channel, message: click.message, text });
    }

    pub(super) fn expire_permits(&mut self) {
        let is_old = |permit: &Permit| permit.asked.elapsed() > PATIENCE;
        let expired: Vec<Key> = self
            .turns()
            .filter(|(_, turn)| turn.permit.as_ref().is_some_and(is_old))
            .map(|(key, _)| key.clone())
            .collect();
        expired.iter().for_each(|key| self.decide(key, false, "Denied, since nobody answered."));
    }

    fn decide(&mut self, key: &Key, allow: bool, why: &str) {
        if let Some(permit) = self.reply(key, allow) {
            self.replace_buttons(&permit, why);
        }
    }

    /// Removes the buttons of a request that the agent no longer waits on.
    pub(super) fn take_down(&mut self, key: &Key, why: &str) {
        let permit = self.turns().find(|(other, _)| *other == key).and_then(|(_, turn)| turn.permit.take());
        permit.inspect(|permit| self.replace_buttons(permit, why));
    }

    /// Gives the agent its answer, if it waits for one.
    fn reply(&mut self, key: &Key, allow: bool) -> Option<Permit> {
        let Stage::Sent(turn) = &mut self.open.get_mut(key)?.stage else { return None };
        let permit = turn.permit.take()?;
        self.link.as_mut()?.send(json!({"type": "permit", "id": turn.id(), "allow": allow}));
        Some(permit)
    }

    fn replace_buttons(&self, permit: &Permit, why: &str) {
        if let Ok(Some(Standing::Sent(Some((channel, message))))) =
            self.shared.outbox.standing(&permit.question)
        {
            let _ = self.shows.send(Show::Outcome {
                channel,
                message,
                text: format!("{why} It was: {}", permit.summary),
            });
        }
    }
}

/// Whether more than the characters of a token would be hidden from whoever decides.
fn redaction_hides_code(detail: &str) -> bool {
    let syntax = |text: &str| text.replace(|c: char| c.is_alphanumeric() || "-_.+=/:@[]".contains(c), "");
    syntax(detail) != syntax(&th_redact::redact(detail))
}
