//! Causes, limits and money.

use serde_json::{Value, json};
use th_testkit::model::{say, shell};
use th_testkit::{World, assert_has, pick};

crate::for_each_vendor!(
    a_usage_limit_pauses_until_its_reset,
    a_failed_login_pauses,
    a_runaway_turn_is_stopped_at_its_budget,
    a_model_that_hangs_meets_the_silence_deadline,
);

fn a_usage_limit_pauses_until_its_reset(vendor: &str) {
    let reset = jiff::Timestamp::now().as_second() + 7200;
    let headers = json!({
        "retry-after": "7200",
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": reset,
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
        "x-codex-primary-used-percent": "100",
        "x-codex-primary-window-minutes": "300",
        "x-codex-primary-reset-at": reset,
    });
    let kind = if vendor == "codex" { "usage_limit_reached" } else { "rate_limit_error" };
    let body = json!({"type": "error", "error": {"type": kind, "message": "limit", "resets_at": reset}});
    let pause =
        pause_after(vendor, json!({"error": 429, "headers": headers, "body": body, "times": "forever"}));
    assert_eq!(pause["cause"], "limit");
    let until = pause["until"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second();
    assert!((reset..reset + 60).contains(&until), "{pause}");
}

fn a_failed_login_pauses(vendor: &str) {
    assert_eq!(pause_after(vendor, json!({"error": 401, "times": "forever"}))["cause"], "auth");
}

fn pause_after(vendor: &str, step: Value) -> Value {
    let mut world = World::with_cli(vendor, "");
    let _model = world.model(&[step]);
    world.set_env("CLAUDE_CODE_MAX_RETRIES", "10");
    world.new_task("x");
    let ran = world.drive().exits(1);
    assert_eq!(pick(&ran.one("task"), "state turns"), json!(["pending", 0]));
    ran.one("pause")
}

fn a_runaway_turn_is_stopped_at_its_budget(vendor: &str) {
    let mut world = World::with_cli(vendor, "");
    let mut endless = shell("echo x >> log; sleep 0.3");
    (endless["times"], endless["usage"]) = ("forever".into(), json!({"input": 20_000}));
    let model = world.model(&[endless]);
    world.settings("limits: {task_usd: 0.2, task_tokens: 70000}");
    let id = world.new_task("x");
    let ran = world.drive().exits(1);
    assert_eq!(ran.one("turn.failed")["cause"], "budget");
    assert_has!(
        ran.one("task")["reason"],
        if vendor == "codex" { "limit task_tokens" } else { "limit task_usd" }
    );
    assert!((3..=5).contains(&model.requests().len()), "{} requests", model.requests().len());
    assert_has!(world.on_branch(&id, "log"), "x\nx");
}

fn a_model_that_hangs_meets_the_silence_deadline(vendor: &str) {
    let mut world = World::with_cli(vendor, "");
    let _model = world.model(&[json!({"hang": true}), say("unreached")]);
    world.settings("limits: {first_output: 1m, silence: 12s}");
    assert_has!(world.sh("th-run ask hi").exits(1).one("turn.failed")["message"], "limits.silence");
    assert_eq!(world.processes().len(), 1);
}

#[test]
#[ignore = "needs the real CLI"]
fn overload_and_overflow_get_their_causes() {
    let overflow = json!({"error": {"code": "context_length_exceeded", "message": "too long"}});
    for (vendor, mut step, cause) in [
        ("claude", json!({"error": 529}), "overloaded"),
        ("codex", json!({"error": 500}), "overloaded"),
        ("opencode", json!({"error": 529, "headers": {"retry-after-ms": "10"}}), "overloaded"),
        ("codex", json!({"stream_error": overflow["error"]}), "context"),
    ] {
        let mut world = World::with_cli(vendor, "");
        step["times"] = "forever".into();
        let _model = world.model(&[step]);
        assert_eq!(world.sh("th-run ask hi").exits(1).one("turn.failed")["cause"], cause, "{vendor}");
    }
}
