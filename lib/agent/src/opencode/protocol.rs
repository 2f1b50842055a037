//! The calls and events of `opencode serve`.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{Ask, Cause, DENIED, Failure, Happening, Launch, Protocol, Step, Usage, count, items, text};

/// A retry further off than this is a usage limit, which is ours to wait out.
const LONGEST_RETRY: Duration = Duration::from_secs(90);

#[derive(Default)]
pub struct OpenCode {
    instructions: String,
    resume: Option<String>,
    session: Option<String>,
    /// `{providerID, modelID}`: the persona's, else the one last used.
    model: Option<Value>,
    /// The prompt, or `None` for a compaction, that waits for the session.
    waiting: Option<Option<String>>,
    turn: Turn,
}

#[derive(Default)]
struct Turn {
    busy: bool,
    /// Messages whose text is the agent's answer, as opposed to a prompt or a summary.
    answers: HashSet<String>,
    /// A part is announced again at every change.
    reported: HashSet<String>,
    reply: String,
    error: Option<Failure>,
}

impl OpenCode {
    pub fn new(launch: &Launch) -> OpenCode {
        let model = launch.persona.model.as_deref().map(|name| name.split_once('/').unwrap_or(("", name)));
        OpenCode {
            instructions: launch.instructions.into(),
            resume: launch.resume.map(String::from),
            model: model.map(|(provider, model)| json!({"providerID": provider, "modelID": model})),
            ..OpenCode::default()
        }
    }

    fn start_turn(&mut self) -> Option<Step> {
        let session = self.session.as_ref()?;
        let (action, mut body) = match self.waiting.take()? {
            Some(prompt) => (
                "prompt_async",
                json!({"parts": [{"type": "text", "text": prompt}], "system": self.instructions}),
            ),
            None => ("summarize", self.model.clone().unwrap_or(json!({}))),
        };
        if let Some(model) = &self.model {
            body["model"] = model.clone();
        }
        Some(Step::Send(
            json!({"call": action, "path": format!("/session/{session}/{action}"), "body": body}),
        ))
    }

    fn replied(&mut self, call: &str, status: u64, body: &Value) -> Vec<Step> {
        let complaint = || {
            format!(
                "OpenCode failed at {call}: {}",
                body["data"]["message"].as_str().map_or(body.to_string(), String::from)
            )
        };
        match (call, status) {
            ("open", 200) => {
                let (id, model) = (text(&body["id"]), &body["model"]);
                self.session = Some(id.into());
                if self.model.is_none() && model.is_object() {
                    self.model = Some(json!({"providerID": model["providerID"], "modelID": model["id"]}));
                }
                [Step::Report(Happening::Session(id.into()))].into_iter().chain(self.start_turn()).collect()
            }
            ("open", 400 | 404) if self.resume.is_some() => {
                vec![Step::Finish(Err(Failure::lost(&complaint())))]
            }
            // A question may have lapsed. But if the answer never arrived, with status 0, the turn would wait for ever.
            ("permit", 1..) | (_, 200..300) => Vec::new(),
            _ => vec![Step::Finish(Err(Failure::new(Cause::Crashed, complaint())))],
        }
    }

    fn part(&mut self, part: &Value) -> Option<Step> {
        let turn = &mut self.turn;
        let step = match text(&part["type"]) {
            "text" if part["time"]["end"].is_number() && turn.answers.contains(text(&part["messageID"])) => {
                turn.reply = text(&part["text"]).into();
                Step::Report(Happening::Text(turn.reply.clone()))
            }
            "tool" if part["state"]["status"] != "pending" => {
                Step::tool(text(&part["tool"]), &part["state"]["input"])
            }
            "step-finish" => {
                // It has got past any error, as it does by compacting after an overflow.
                turn.error = None;
                let tokens = &part["tokens"];
                let usage = Usage {
                    input_tokens: count(&tokens["input"]),
                    output_tokens: count(&tokens["output"]).saturating_add(count(&tokens["reasoning"])),
                    cache_read_tokens: count(&tokens["cache"]["read"]),
                    cache_write_tokens: count(&tokens["cache"]["write"]),
                    nanodollars: 0,
                };
                Step::Report(Happening::Spent(usage.priced(part["cost"].as_f64())))
            }
            _ => return None,
        };
        turn.reported.insert(text(&part["id"]).into()).then_some(step)
    }

    fn status(&mut self, status: &Value, is_ours: bool) -> Option<Step> {
        match text(&status["type"]) {
            "retry" => {
                let next = Timestamp::from_millisecond(status["next"].as_i64()?)
                    .ok()
                    .filter(|next| *next > Timestamp::now() + LONGEST_RETRY)?;
                return Some(Step::Finish(Err(
                    Failure::new(Cause::Limit, text(&status["message"])).resetting(Some(next))
                )));
            }
            "busy" if is_ours => self.turn.busy = true,
            "idle" if is_ours && (self.turn.busy || self.turn.error.is_some()) => {
                let Turn { reply, error, .. } = std::mem::take(&mut self.turn);
                return Some(Step::Finish(error.map_or(Ok(reply), Err)));
            }
            _ => {}
        }
        None
    }
}

impl Protocol for OpenCode {
    fn begin(&mut self, ask: Ask) -> Vec<Step> {
        self.waiting = Some(if let Ask::Prompt(prompt) = ask { Some(prompt.into()) } else { None });
        self.start_turn().into_iter().collect()
    }

    fn read(&mut self, message: &Value) -> Vec<Step> {
        if let Some(call) = message["reply"].as_str() {
            return self.replied(call, count(&message["status"]), &message["body"]);
        }
        let about = &message["properties"];
        let is_ours = about["sessionID"].as_str().is_none_or(|id| Some(id) == self.session.as_deref());
        let step = match text(&message["type"]) {
            "server.connected" => Some(Step::Send(match &self.resume {
                Some(id) => json!({"call": "open", "path": format!("/session/{id}")}),
                // Without a title it would ask the model for one.
                None => json!({"call": "open", "path": "/session", "body": {"title": "th"}}),
            })),
            "message.updated"
                if is_ours && about["info"]["role"] == "assistant" && about["info"]["summary"] != true =>
            {
                let info = &about["info"];
                self.turn.answers.insert(text(&info["id"]).into());
                self.model = Some(json!({"providerID": info["providerID"], "modelID": info["modelID"]}));
                info["tokens"]["total"]
                    .as_u64()
                    .map(|tokens| Step::Report(Happening::Context { tokens, window: None }))
            }
            "message.part.updated" => self.part(&about["part"]),
            "session.status" => self.status(&about["status"], is_ours),
            "session.compacted" if is_ours => Some(Step::Report(Happening::Compacted)),
            "session.error" if is_ours => {
                self.turn.error.get_or_insert(failure(&about["error"]));
                None
            }
            "permission.asked" => {
                let answer = |body| json!({"call": "permit", "path": format!("/permission/{}/reply", text(&about["id"])), "body": body});
                Some(Step::Permit {
                    tool: text(&about["permission"]).into(),
                    detail: items(&about["patterns"]).iter().map(text).collect::<Vec<_>>().join(", "),
                    allow: answer(json!({"reply": "once"})),
                    // A rejection without a message would end the turn as if it had succeeded.
                    deny: answer(json!({"reply": "reject", "message": DENIED})),
                })
            }
            _ => None,
        };
        step.into_iter().collect()
    }
}

fn failure(error: &Value) -> Failure {
    let cause = match (text(&error["name"]), error["data"]["statusCode"].as_u64()) {
        ("ProviderAuthError", _) => Cause::Auth,
        ("ContextOverflowError", _) => Cause::Context,
        ("APIError", status) => status.map_or(Cause::Overloaded, Cause::of_status),
        _ => Cause::Crashed,
    };
    Failure::new(cause, error["data"]["message"].as_str().unwrap_or(text(&error["name"])))
}
