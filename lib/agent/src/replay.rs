//! Each protocol against what the real CLI printed, from `tests/captures`.

use serde_json::{Value, json};

use crate::claude::Claude;
use crate::codex::Codex;
use crate::opencode::OpenCode;
use crate::{Ask, Happening, Protocol, Step, items};

fn capture(name: &str) -> Vec<Value> {
    let path = format!("{}/../../tests/captures/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The steps up to the turn's end, in a few words each.
fn replay(mut protocol: impl Protocol, messages: &[Value]) -> String {
    protocol.begin(Ask::Prompt("go"));
    let mut told = Vec::new();
    for step in messages.iter().flat_map(|message| protocol.read(message)) {
        told.push(match step {
            Step::Send(_) | Step::Report(Happening::Session(_) | Happening::Context { .. }) => continue,
            Step::Report(Happening::Text(text)) => format!("text {text}"),
            Step::Report(Happening::Tool { name, detail }) => format!("{name} {detail}"),
            Step::Report(Happening::Compacted) => "compacted".into(),
            Step::Report(Happening::Spent(usage)) => {
                format!("spent {} {:?}", usage.tokens(), usage.cost_usd())
            }
            Step::Permit { tool, .. } => format!("permit {tool}"),
            Step::Finish(end) => {
                told.push(end.map_or_else(
                    |f| format!("{} {:?} {}", f.cause, f.resets_at, f.conversation_lost),
                    |text| format!("= {text}"),
                ));
                break;
            }
        });
    }
    told.join("; ")
}

#[test]
fn claude_turns_cost_what_they_alone_cost() {
    for (name, expected) in [
        ("plain", "text echo: hello; spent 110 Some(0.0006); = echo: hello"),
        ("tool-call", "text Running.; Bash echo hi; text done; spent 620 Some(0.0036); = done"),
        ("resume", "text echo: two; spent 110 Some(0.0003); = echo: two"),
        ("compaction", "compacted; spent 110 Some(0.0006); = "),
        ("subagent", "Agent sub job; Bash echo sub; text main done; spent 440 Some(0.0024); = main done"),
    ] {
        assert_eq!(replay(Claude::default(), &capture(&format!("claude/{name}"))), expected, "{name}");
    }
}

#[test]
fn claude_failures_get_their_cause_from_structured_fields() {
    let runs = capture("claude/runs");
    for (name, expected) in [
        ("error-401", "auth None false"),
        ("error-429", "overloaded None false"),
        ("error-500", "overloaded None false"),
        ("error-529", "overloaded None false"),
        ("error-usage-limit", "limit Some(2027-01-02T16:46:15Z) false"),
        ("error-overflow", "context None false"),
        ("error-missing-session", "crashed None true"),
        ("sigint", "crashed None false"),
    ] {
        let run = runs.iter().find(|run| run["name"] == name).unwrap();
        assert_eq!(
            replay(Claude::default(), items(&run["stdout"])).rsplit("; ").next(),
            Some(expected),
            "{name}"
        );
    }
}

#[test]
fn claude_errors_have_the_causes_that_its_sdk_implies() {
    for (class, reason, cause) in [
        ("oauth_org_not_allowed", "api_error", "auth"),
        ("account_on_hold", "api_error", "auth"),
        ("verification_required", "api_error", "auth"),
        ("cloud_credential_error", "api_error", "auth"),
        ("invalid_request", "blocking_limit", "context"),
        ("invalid_request", "rapid_refill_breaker", "context"),
    ] {
        let end = json!({"type": "result", "is_error": true, "terminal_reason": reason});
        let messages = [json!({"type": "assistant", "error": class}), end];
        assert_eq!(replay(Claude::default(), &messages), format!("{cause} None false"), "{class}");
    }
    let end = json!({"type": "result", "is_error": true, "startup_failure_reason": "org_signin_ended"});
    assert_eq!(replay(Claude::default(), &[end]), "auth None false");
}

#[test]
fn a_limits_stated_reset_beats_an_error_that_names_no_time() {
    let limit = json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 4102444800u32}});
    let error =
        json!({"type": "result", "subtype": "success", "is_error": true, "result": "Something went wrong"});
    assert_eq!(replay(Claude::default(), &[limit, error]), "limit Some(2100-01-01T00:00:00Z) false");
}

#[test]
fn codex_turns_have_tokens_and_no_price() {
    for (name, expected) in [
        (
            "tool-call",
            "text Running.; shell /bin/bash -c 'echo hi'; spent 110 None; text done; spent 110 None; = done",
        ),
        ("resume", "text again; spent 110 None; = again"),
        ("error-usage-limit", "limit Some(2100-01-01T00:00:00Z) false"),
        ("error-401", "auth None false"),
    ] {
        assert_eq!(replay(Codex::default(), &capture(&format!("codex/{name}"))), expected, "{name}");
    }
}

#[test]
fn opencode_parts_are_each_reported_once() {
    for (name, expected) in [
        (
            "tool-call",
            "text Running.; bash echo hi; spent 110 Some(0.00075); text done; spent 110 Some(0.00075); = done",
        ),
        ("resume", "text again; spent 110 Some(0.00045); = again"),
        ("error-401", "auth None false"),
    ] {
        assert_eq!(replay(OpenCode::default(), &capture(&format!("opencode/{name}"))), expected, "{name}");
    }
}

#[test]
fn an_answer_that_does_not_reach_opencode_fails_the_turn() {
    let after = |status: u64| replay(OpenCode::default(), &[json!({"reply": "permit", "status": status})]);
    assert_eq!([200, 404, 0].map(after), ["", "", "crashed None false"]);
}

fn codex_ends(turn: Value) -> Value {
    json!({"method": "turn/completed", "params": {"turn": turn}})
}

#[test]
fn codex_errors_have_the_causes_that_its_schema_implies() {
    for (class, cause) in [
        ("policyCapacityUnavailable", "overloaded"),
        ("inferenceHookDenied", "denied"),
        ("cyberPolicy", "denied"),
        ("projectSpendLimitExceeded", "limit"),
    ] {
        let end = codex_ends(json!({"status": "failed", "error": {"codexErrorInfo": class}}));
        assert_eq!(replay(Codex::default(), &[end]), format!("{cause} None false"), "{class}");
    }
}

#[test]
fn a_sparse_update_of_codex_limits_keeps_the_reset() {
    let update = |limits| json!({"method": "account/rateLimits/updated", "params": {"rateLimits": limits}});
    let messages = [
        update(json!({"limitId": "a", "secondary": {"usedPercent": 100, "resetsAt": 4102444800u32}})),
        update(json!({"limitId": "a", "primary": {"usedPercent": 3}, "secondary": null})),
        update(json!({"limitId": "b", "secondary": {"usedPercent": 3}})),
        codex_ends(json!({"status": "failed", "error": {"codexErrorInfo": "usageLimitExceeded"}})),
    ];
    assert_eq!(replay(Codex::default(), &messages), "limit Some(2100-01-01T00:00:00Z) false");
}

#[test]
fn a_codex_answer_in_parts_is_whole() {
    let say = |(phase, text)| json!({"method": "item/completed", "params": {"item": {"type": "agentMessage", "phase": phase, "text": text}}});
    let mut messages =
        Vec::from([("partial_answer", "One"), ("commentary", "Hm"), ("final_answer", "Two")].map(say));
    messages.push(codex_ends(json!({"status": "completed"})));
    assert_eq!(replay(Codex::default(), &messages), "text One; text Hm; text Two; = One\n\nTwo");
}
