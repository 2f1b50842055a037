//! Claude Code's stream-json.
//!
//! A price arrives only with the result, which a runaway turn never reaches and a killed one loses.
//! So the running total is also asked for at each tool call.

use jiff::Timestamp;
use serde_json::{Value, json};
use th_proc::confine::Fence;

use crate::{
    Ask, Cause, DENIED, Failure, Happening, Launch, Protocol, Step, Usage, count, detail, items, text,
};

/// The ways for a turn to end with a context that compacting has not mended.
const OVERFLOWS: [&str; 3] = ["prompt_too_long", "blocking_limit", "rapid_refill_breaker"];
const SIGNED_OUT: [&str; 4] = [
    "org_signin_ended",
    "gateway_signin_required",
    "consumer_terms_review_in_terminal",
    "consumer_terms_accept_on_web",
];

#[derive(Default)]
pub struct Claude {
    /// The conversation's total before this turn. A resumed one's has to be asked for.
    before: Option<Usage>,
    asked_before: bool,
    turn: Turn,
    turns: u32,
    fence: Option<Fence>,
}

#[derive(Default)]
struct Turn {
    reported: Usage,
    asking_total: bool,
    /// The model and the context size of the latest request.
    context: Option<(String, u64)>,
    error_class: String,
    limit_rejected: bool,
    resets_at: Option<Timestamp>,
}

impl Claude {
    pub fn new(launch: &Launch) -> Claude {
        Claude {
            before: launch.resume.is_none().then(Usage::default),
            fence: launch.sandbox.fence.clone(),
            ..Claude::default()
        }
    }

    fn ask_total(request_id: &str) -> Step {
        let request = json!({"subtype": "get_usage", "skip_behaviors": true, "detached": true});
        Step::Send(json!({"type": "control_request", "request_id": request_id, "request": request}))
    }

    fn total_id(&self) -> String {
        format!("total-{}", self.turns)
    }

    fn assistant(&mut self, message: &Value) -> Vec<Step> {
        if let Some(class) = message["error"].as_str() {
            self.turn.error_class = class.into();
            return Vec::new();
        }
        let (body, is_main) = (&message["message"], message["parent_tool_use_id"].is_null());
        if is_main && body["model"] != "<synthetic>" {
            let parts = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
            let size = parts.iter().map(|part| count(&body["usage"][part])).fold(0, u64::saturating_add);
            self.turn.context = Some((text(&body["model"]).into(), size));
        }
        let mut steps = Vec::new();
        for block in items(&body["content"]) {
            match text(&block["type"]) {
                "text" if is_main => steps.push(Step::Report(Happening::Text(text(&block["text"]).into()))),
                "tool_use" => {
                    steps.push(Step::tool(text(&block["name"]), &block["input"]));
                    if !std::mem::replace(&mut self.turn.asking_total, true) {
                        steps.push(Claude::ask_total(&self.total_id()));
                    }
                }
                _ => {}
            }
        }
        steps
    }

    fn answered(&mut self, response: &Value) -> Option<Step> {
        let total = sum_of_models(&response["response"]["session"]["model_usage"]);
        if response["request_id"] == "before" {
            self.before = self.before.or(total);
        } else if response["request_id"] == self.total_id() {
            self.turn.asking_total = false;
            return self.spent(total? - self.before?);
        }
        None
    }

    /// Reports the part of the turn's usage that is news.
    fn spent(&mut self, in_turn: Usage) -> Option<Step> {
        let more = in_turn - self.turn.reported;
        self.turn.reported = self.turn.reported + more;
        (more != Usage::default()).then_some(Step::Report(Happening::Spent(more)))
    }

    fn result(&mut self, result: &Value) -> Vec<Step> {
        let total = sum_of_models(&result["modelUsage"])
            .unwrap_or_default()
            .priced(result["total_cost_usd"].as_f64());
        let in_turn = sum_of_models(&result["model_usage_since_last_result"])
            .unwrap_or(total - self.before.unwrap_or_default());
        self.before = Some(total);
        let mut steps = Vec::from_iter(self.spent(in_turn));
        if let Some((model, tokens)) = self.turn.context.take() {
            let mut models = result["modelUsage"].as_object().into_iter().flatten();
            let window = models
                .find(|(name, _)| name.starts_with(&model))
                .and_then(|(_, usage)| usage["contextWindow"].as_u64());
            steps.push(Step::Report(Happening::Context { tokens, window }));
        }
        // A failed request has the subtype "success" too.
        let failed = result["is_error"] == true || result["subtype"] != "success";
        steps.push(Step::Finish(if failed {
            Err(self.failure(result))
        } else {
            Ok(text(&result["result"]).into())
        }));
        steps
    }

    fn failure(&self, result: &Value) -> Failure {
        let errors: Vec<&str> = items(&result["errors"]).iter().map(text).collect();
        let message = result["result"].as_str().map_or(errors.join("\n"), String::from);
        if result["startup_failure_reason"] == "resume_target_not_found"
            || errors.iter().any(|e| e.starts_with("No conversation found"))
        {
            return Failure::lost(&message);
        }
        let cause = match self.turn.error_class.as_str() {
            _ if self.turn.limit_rejected || result["api_error"] == "usage_limit_reached" => Cause::Limit,
            _ if SIGNED_OUT.contains(&text(&result["startup_failure_reason"])) => Cause::Auth,
            _ if OVERFLOWS.contains(&text(&result["terminal_reason"])) => Cause::Context,
            // Each waits for a person, so another turn would only be used up.
            "authentication_failed" | "cloud_credential_error" | "oauth_org_not_allowed" => Cause::Auth,
            "account_on_hold" | "verification_required" => Cause::Auth,
            "billing_error" => Cause::Limit,
            // A subscription's limit says so; a bare 429 is a passing one.
            "rate_limit" if message.starts_with("API Error") => Cause::Overloaded,
            "rate_limit" => Cause::Limit,
            "server_error" | "overloaded" => Cause::Overloaded,
            _ => Cause::of_status(count(&result["api_error_status"])),
        };
        Failure::new(cause, message).resetting(self.turn.resets_at)
    }
}

impl Protocol for Claude {
    fn begin(&mut self, ask: Ask) -> Vec<Step> {
        (self.turn, self.turns) = (Turn::default(), self.turns + 1);
        let content = match ask {
            // A prompt that starts with a slash would be run as one of Claude Code's own commands.
            Ask::Prompt(prompt) if prompt.trim_start().starts_with('/') => format!("(message)\n{prompt}"),
            Ask::Prompt(prompt) => prompt.into(),
            Ask::Compact => "/compact".into(),
        };
        let must_ask = self.before.is_none() && !std::mem::replace(&mut self.asked_before, true);
        let prompt = Step::Send(json!({"type": "user", "message": {"role": "user", "content": content}}));
        must_ask.then(|| Claude::ask_total("before")).into_iter().chain([prompt]).collect()
    }

    fn read(&mut self, message: &Value) -> Vec<Step> {
        let step = match (text(&message["type"]), text(&message["subtype"])) {
            ("assistant", _) => return self.assistant(message),
            ("result", _) => return self.result(message),
            ("system", "init") => Some(Step::Report(Happening::Session(text(&message["session_id"]).into()))),
            ("system", "compact_boundary") => Some(Step::Report(Happening::Compacted)),
            // One retry may find a login that another process has refreshed. Ten take three minutes.
            ("system", "api_retry")
                if message["error"] == "authentication_failed" && count(&message["attempt"]) > 1 =>
            {
                Some(Step::Finish(Err(Failure::new(Cause::Auth, "Claude Code could not authenticate"))))
            }
            ("rate_limit_event", _) => {
                let info = &message["rate_limit_info"];
                self.turn.limit_rejected = info["status"] == "rejected" && info["isUsingOverage"] != true;
                let reset = info["resetsAt"].as_i64().filter(|_| self.turn.limit_rejected);
                self.turn.resets_at = reset.and_then(|seconds| Timestamp::from_second(seconds).ok());
                None
            }
            ("control_response", _) => self.answered(&message["response"]),
            ("control_request", _) => Some(request(message, self.fence.as_ref())),
            _ => None,
        };
        step.into_iter().collect()
    }
}

fn request(message: &Value, fence: Option<&Fence>) -> Step {
    let (id, request) = (&message["request_id"], &message["request"]);
    let respond = |response: Value| json!({"type": "control_response", "response": response});
    if request["subtype"] != "can_use_tool" {
        return Step::Send(respond(json!({"subtype": "error", "request_id": id, "error": "not supported"})));
    }
    let decide =
        |decision: Value| respond(json!({"subtype": "success", "request_id": id, "response": decision}));
    // It asks about files such as .pre-commit-config.yaml even inside its box, where they are just work.
    let file = request["input"]["file_path"]
        .as_str()
        .filter(|_| matches!(text(&request["tool_name"]), "Write" | "Edit"));
    if fence.zip(file).is_some_and(|(fence, file)| super::launch::is_ordinary_work(fence, file.as_ref())) {
        return Step::Send(decide(json!({"behavior": "allow"})));
    }
    Step::Permit {
        tool: text(&request["tool_name"]).into(),
        detail: detail(&request["input"]),
        allow: decide(json!({"behavior": "allow"})),
        deny: decide(json!({"behavior": "deny", "message": DENIED})),
    }
}

fn sum_of_models(by_model: &Value) -> Option<Usage> {
    let of_model = |model: &Value| {
        let tokens = Usage {
            input_tokens: count(&model["inputTokens"]),
            output_tokens: count(&model["outputTokens"]),
            cache_read_tokens: count(&model["cacheReadInputTokens"]),
            cache_write_tokens: count(&model["cacheCreationInputTokens"]),
            nanodollars: 0,
        };
        tokens.priced(model["costUSD"].as_f64())
    };
    Some(by_model.as_object()?.values().map(of_model).fold(Usage::default(), |sum, usage| sum + usage))
}
