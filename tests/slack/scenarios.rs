//! The nineteen scenarios of `driver/measure.py`, each with its right result. Their timings are the
//! benchmark's business, and so is whether an acknowledgement came too late to spare a redelivery.

use serde_json::{Value, json};
use th_testkit::slack::{OURS, drive};

/// Asserts that `found` has at least the fields of `expected`, at any depth.
fn assert_includes(found: &Value, expected: &Value, whole: &Value) {
    match expected.as_object() {
        Some(fields) => fields.iter().for_each(|(name, field)| assert_includes(&found[name], field, whole)),
        None => assert_eq!(found, expected, "{whole}"),
    }
}

macro_rules! scenarios {
    ($($name:ident: $expected:expr,)*) => {$(
        #[test]
        #[ignore = "needs the mock Slack"]
        fn $name() {
            let result = drive(OURS, stringify!($name));
            assert_includes(&result, &$expected, &result);
        }
    )*};
}

fn once(agent_runs: u32) -> Value {
    json!({"answers": 1, "agent_runs": agent_runs, "notices": []})
}

fn whole_burst() -> Value {
    json!({"agent_runs": 200, "lost": 0, "duplicated": 0, "out_of_order": 0, "wrong_thread": 0, "ack_ms": {"never": 0}})
}

scenarios! {
    startup: json!({"connected_ms": {"n": 10}}),
    latency: json!({"reply_ms": {"n": 200}, "ack_ms": {"never": 0}}),
    burst: whole_burst(),
    burst_limited: whole_burst(),
    notify: json!({"delivered_of_31": 31, "after_429": {"exit": 0, "delivered": 1}}),
    refresh_after_burst: json!({"answered_before": 220, "run_again": 0, "posted_again": 0}),
    kill: once(2),
    offline: json!({"known_dm": 1, "dm_thread": 1, "channel_thread": 1, "channel_mention": 1, "first_ever_dm": 1}),
    drop: once(1),
    half_open: once(1),
    refresh: once(1),
    post_429: json!({"answers": 1, "agent_runs": 1, "posts": ["429", "ok"]}),
    post_500: json!({"answers": 1, "agent_runs": 1, "posts": ["500", "ok"]}),
    post_drop: json!({"answers": 1, "agent_runs": 1, "posts": ["ok, answer dropped"]}),
    long: json!({"rows_of_1000": 1000, "messages": 2}),
    escaping: json!({"as_markdown": true, "pings": [], "may_unfurl": false, "prompt_decoded": true}),
    unlisted: json!({"agent_runs": [], "posts": []}),
    shapes: json!({"root": 1, "twice": 1, "edited": 0, "broadcast": 1}),
    file_scope: json!({"answers": 1, "agent_runs": 1, "login_page_saved_as_png": false}),
}
