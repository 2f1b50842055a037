//! The JSON-RPC of `codex app-server`. Each of our requests has its method's name as its id.

use std::collections::{HashMap, VecDeque};

use jiff::Timestamp;
use serde_json::{Value, json};
use th_team::Billing;

use crate::{Ask, Cause, Failure, Happening, Launch, Protocol, Step, Usage, count, items, text};

#[derive(Default)]
pub struct Codex {
    /// The requests that set up the thread, each sent when the one before has been answered.
    opening: VecDeque<(&'static str, Value)>,
    thread: Option<String>,
    /// The turn that waits for the thread.
    waiting: Option<(&'static str, Value)>,
    /// Token counts are running totals, for each subagent's thread too.
    totals: HashMap<String, Usage>,
    running: bool,
    parts: Vec<String>,
    reply: String,
    last_edit: String,
    /// When each window of each usage limit ends, if it is used up.
    resets: HashMap<String, Option<Timestamp>>,
}

impl Codex {
    pub fn new(launch: &Launch) -> Codex {
        let mut hello = json!({"clientInfo": {"name": "th", "version": env!("CARGO_PKG_VERSION")}});
        if !launch.has_tools {
            hello["capabilities"] = json!({"experimentalApi": true});
        }
        let mut opening = VecDeque::from([("initialize", hello)]);
        // Unlike `codex exec`, the server takes no key from its environment.
        let key = ["CODEX_API_KEY", "OPENAI_API_KEY"]
            .iter()
            .find_map(|name| launch.sandbox.withheld.get(std::ffi::OsStr::new(name)));
        if let Some(key) = key.filter(|_| launch.persona.billing == Billing::Api) {
            opening.push_back((
                "account/login/start",
                json!({"type": "apiKey", "apiKey": key.to_string_lossy()}),
            ));
        }
        if let Some(skills) = &launch.skills {
            opening.push_back(("skills/extraRoots/set", json!({"extraRoots": [skills]})));
        }
        let mut thread = json!({
            "cwd": launch.sandbox.area.dir,
            "model": launch.persona.model,
            "developerInstructions": launch.instructions,
            "approvalPolicy": if launch.attended && launch.sandbox.fence.is_some() { "on-request" } else { "never" },
            "approvalsReviewer": "user",
        });
        if !launch.has_tools {
            // With no environment there is no shell and there are no files.
            thread["environments"] = json!([]);
            opening.push_back(("config/read", json!({})));
        }
        if let Some(id) = launch.resume {
            (thread["threadId"], thread["excludeTurns"]) = (id.into(), true.into());
        }
        opening.push_back((if launch.resume.is_some() { "thread/resume" } else { "thread/start" }, thread));
        Codex { opening, ..Codex::default() }
    }

    fn next_request(&mut self) -> Option<Step> {
        let (method, params) = self.opening.pop_front().or_else(|| {
            let (method, mut params) = self.waiting.take()?;
            params["threadId"] = self.thread.clone().into();
            Some((method, params))
        })?;
        Some(Step::Send(json!({"id": method, "method": method, "params": params})))
    }

    fn answered(&mut self, method: &str, response: &Value) -> Vec<Step> {
        if let Some(message) = response["error"]["message"].as_str() {
            let failure = match method {
                "thread/resume" => Failure::lost(message),
                "account/login/start" => Failure::new(Cause::Auth, message),
                _ => Failure::new(Cause::Crashed, format!("Codex refused {method}: {message}")),
            };
            return vec![Step::Finish(Err(failure))];
        }
        let consequence = match method {
            "initialize" => Some(Step::Send(json!({"method": "initialized"}))),
            // The operator's MCP servers can only be turned off by name.
            "config/read" => {
                let names = response["result"]["config"]["mcp_servers"]
                    .as_object()
                    .into_iter()
                    .flat_map(|all| all.keys());
                let off =
                    Value::Object(names.map(|name| (name.clone(), json!({"enabled": false}))).collect());
                self.opening
                    .iter_mut()
                    .for_each(|(_, thread)| thread["config"] = json!({"mcp_servers": off}));
                None
            }
            "thread/start" | "thread/resume" => {
                self.thread = Some(text(&response["result"]["thread"]["id"]).into());
                self.thread.clone().map(|id| Step::Report(Happening::Session(id)))
            }
            _ => None,
        };
        consequence.into_iter().chain(self.next_request()).collect()
    }

    fn notified(&mut self, method: &str, params: &Value) -> Vec<Step> {
        let is_ours = params["threadId"].as_str() == self.thread.as_deref();
        let item = &params["item"];
        let step = match (method, text(&item["type"])) {
            ("thread/tokenUsage/updated", _) => return self.counted(params, is_ours),
            ("turn/started", _) if is_ours => {
                self.running = true;
                None
            }
            ("item/started", "commandExecution") => Some(Step::tool("shell", &item["command"])),
            ("item/started", "fileChange") => {
                self.last_edit = items(&item["changes"])
                    .iter()
                    .map(|change| text(&change["path"]))
                    .collect::<Vec<_>>()
                    .join(", ");
                Some(Step::tool("edit", &self.last_edit.as_str().into()))
            }
            ("item/started", "mcpToolCall" | "collabAgentToolCall") => {
                Some(Step::tool(text(&item["tool"]), &item["arguments"]))
            }
            ("item/started", "webSearch") => Some(Step::tool("web_search", &item["query"])),
            ("item/completed", "agentMessage") if is_ours => {
                self.reply = text(&item["text"]).into();
                let said = Step::Report(Happening::Text(self.reply.clone()));
                // An answer may come in parts, with commentary between them.
                if item["phase"] == "partial_answer" {
                    self.parts.push(std::mem::take(&mut self.reply));
                }
                Some(said)
            }
            ("item/completed", "contextCompaction") if is_ours => Some(Step::Report(Happening::Compacted)),
            ("account/rateLimits/updated", _) => {
                // An update is sparse: a window that it leaves out stands as it was.
                let limits = &params["rateLimits"];
                for name in ["primary", "secondary"].into_iter().filter(|name| limits[name].is_object()) {
                    let is_used_up = limits[name]["usedPercent"].as_f64() >= Some(100.0);
                    let reset = limits[name]["resetsAt"].as_i64().filter(|_| is_used_up);
                    self.resets.insert(
                        format!("{} {name}", text(&limits["limitId"])),
                        reset.and_then(|seconds| Timestamp::from_second(seconds).ok()),
                    );
                }
                None
            }
            ("turn/completed", _) if is_ours => {
                self.running = false;
                let turn = &params["turn"];
                self.parts.extend(Some(std::mem::take(&mut self.reply)).filter(|last| !last.is_empty()));
                let reply = std::mem::take(&mut self.parts).join("\n\n");
                Some(Step::Finish(if turn["status"] == "completed" {
                    Ok(reply)
                } else {
                    Err(self.failure(&turn["error"]))
                }))
            }
            _ => None,
        };
        step.into_iter().collect()
    }

    fn counted(&mut self, params: &Value, is_ours: bool) -> Vec<Step> {
        let (counts, thread) = (&params["tokenUsage"], text(&params["threadId"]));
        let total = usage(&counts["total"]);
        // The first count seen of a resumed or forked thread includes its whole past.
        let more =
            self.totals.insert(thread.into(), total).map_or(usage(&counts["last"]), |before| total - before);
        let is_news = (self.running || !is_ours) && more != Usage::default();
        let context = Happening::Context {
            tokens: count(&counts["last"]["totalTokens"]),
            window: counts["modelContextWindow"].as_u64(),
        };
        is_news
            .then_some(Happening::Spent(more))
            .into_iter()
            .chain(is_ours.then_some(context))
            .map(Step::Report)
            .collect()
    }

    fn asked(&self, id: &Value, method: &str, params: &Value) -> Step {
        let respond = |result: Value| json!({"id": id, "result": result});
        let decisions = (json!({"decision": "accept"}), json!({"decision": "decline"}));
        let (tool, detail, (allow, deny)) = match method {
            "item/commandExecution/requestApproval" => {
                let host = &params["networkApprovalContext"]["host"];
                (
                    if host.is_string() { "network" } else { "shell" },
                    host.as_str().unwrap_or(text(&params["command"])).into(),
                    decisions,
                )
            }
            "item/fileChange/requestApproval" => ("edit", self.last_edit.clone(), decisions),
            "item/permissions/requestApproval" => {
                let wanted = &params["permissions"];
                (
                    "permissions",
                    wanted.to_string(),
                    (json!({"permissions": wanted}), json!({"permissions": {}})),
                )
            }
            _ => return Step::Send(json!({"id": id, "error": {"code": -32601, "message": "not supported"}})),
        };
        Step::Permit { tool: tool.into(), detail, allow: respond(allow), deny: respond(deny) }
    }

    fn failure(&self, error: &Value) -> Failure {
        let info = &error["codexErrorInfo"];
        let cause = match text(info) {
            "unauthorized" => Cause::Auth,
            "usageLimitExceeded" => Cause::Limit,
            class if class.ends_with("SpendLimitExceeded") => Cause::Limit,
            "rateLimitExceeded" | "serverOverloaded" | "internalServerError" => Cause::Overloaded,
            "flexUnavailable" | "policyCapacityUnavailable" => Cause::Overloaded,
            "contextWindowExceeded" => Cause::Context,
            "tooManyDenials" | "inferenceHookDenied" => Cause::Denied,
            class if class.contains("Policy") => Cause::Denied,
            // The remaining classes are failed connections, with the HTTP status if there was one.
            _ => match info.as_object().and_then(|class| class.values().next()?.get("httpStatusCode")) {
                Some(status) => status.as_u64().map_or(Cause::Overloaded, Cause::of_status),
                None => Cause::Crashed,
            },
        };
        Failure::new(cause, error["message"].as_str().unwrap_or("Codex interrupted the turn"))
            .resetting(self.resets.values().copied().max().flatten())
    }
}

impl Protocol for Codex {
    fn begin(&mut self, ask: Ask) -> Vec<Step> {
        self.waiting = Some(match ask {
            Ask::Prompt(prompt) => ("turn/start", json!({"input": [{"type": "text", "text": prompt}]})),
            Ask::Compact => ("thread/compact/start", json!({})),
        });
        self.next_request().into_iter().collect()
    }

    fn read(&mut self, message: &Value) -> Vec<Step> {
        match (message.get("id"), message["method"].as_str()) {
            (Some(id), Some(method)) => vec![self.asked(id, method, &message["params"])],
            (Some(id), None) => self.answered(text(id), message),
            (None, method) => self.notified(method.unwrap_or_default(), &message["params"]),
        }
    }
}

/// Codex counts cached tokens inside its input.
fn usage(counts: &Value) -> Usage {
    let (read, written) = (count(&counts["cachedInputTokens"]), count(&counts["cacheWriteInputTokens"]));
    Usage {
        input_tokens: count(&counts["inputTokens"]).saturating_sub(read).saturating_sub(written),
        output_tokens: count(&counts["outputTokens"]),
        cache_read_tokens: read,
        cache_write_tokens: written,
        nanodollars: 0,
    }
}
