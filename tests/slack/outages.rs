//! The bridge through Slack's passing errors, restarts and limits.

use serde_json::json;
use th_testkit::{Signal, assert_has, wait_until};

use crate::{ECHO, assert_only, in_general, workspace};

#[test]
#[ignore = "needs the mock Slack"]
fn a_passing_error_loses_nothing_and_a_revoked_token_stops_the_team() {
    let (world, slack) = workspace(ECHO);
    let fail = |method: &str, error: &str| {
        slack.act("fail", json!({"method": method, "mode": "error", "error": error}))
    };
    let bridge = world.bridge(&slack, "");
    fail("chat.postMessage", "team_added_to_org");
    assert_eq!(slack.answers(&slack.write("one", json!({})), 1), ["Re: one"]);
    fail("apps.connections.open", "never_heard_of");
    slack.act("socket", json!({"action": "drop"}));
    assert_eq!(slack.answers(&slack.write("two", json!({})), 1), ["Re: two"]);
    fail("chat.postMessage", "token_revoked");
    let root = slack.write("three", json!({}));
    assert_has!(bridge.finish().exits(2).stderr, "SLACK_BOT_TOKEN: Slack says token_revoked");
    let _bridge = world.bridge(&slack, "");
    assert_eq!(slack.answers(&root, 1), ["Re: three"]);
}

#[test]
#[ignore = "needs the mock Slack"]
fn orderly_stops_are_not_held_against_a_message() {
    let (world, slack) = workspace(&format!(
        "[ -e $W/go ] || sleep 600; echo \"$prompt\" | tail -n 3 | grep -q 'may have acted' && printf 'Again. '; {ECHO}"
    ));
    world.settings("limits: {drain: 10ms}");
    let mut bridge = world.bridge(&slack, "");
    let root = slack.write("one", json!({}));
    slack.reply(&root, "two");
    for stops in 1..=6 {
        wait_until("the agent runs", || world.is_running("sleep 600"));
        bridge.end(Signal::SIGTERM).ok();
        if stops == 6 {
            world.write("go", "");
        }
        bridge = world.bridge(&slack, "");
    }
    assert_eq!(slack.answers(&root, 2), ["Again. Re: one", "Re: two"]);
}

#[test]
#[ignore = "needs the mock Slack"]
fn a_message_that_kills_the_child_takes_no_other_with_it() {
    let (world, slack) = workspace("");
    let child = "import json, select, sys
sys.stdin = open(0, 'rb', 0)
for line in sys.stdin:
    # It answers only what comes alone.
    if b'poison' in line or select.select([0], [], [], 0.5)[0]: break
    print(json.dumps({'type': 'turn.done', 'id': json.loads(line)['id'], 'text': 'fine'}), flush=True)";
    world.write("child.py", child);
    world.bridge(&slack, "").end(Signal::SIGTERM).ok();
    let (poison, other) = (slack.write("poison", json!({})), slack.write("hi", json!({"user": "U0BOB"})));
    let _bridge = world.bridge(&slack, "-- python3 $W/child.py");
    assert_has!(slack.answers(&poison, 1)[0], "cut off 5 times");
    assert_eq!(slack.answers(&other, 1), ["fine"]);
}

#[test]
#[ignore = "needs the mock Slack"]
fn a_reply_waits_for_what_its_thread_missed_while_history_is_limited() {
    let (world, slack) = workspace(ECHO);
    slack.act("settings", json!({"retry_delays": []}));
    let bridge = world.bridge(&slack, "");
    let root = slack.write("first", json!({}));
    slack.answers(&root, 1);
    bridge.end(Signal::SIGTERM).ok();
    slack.reply(&root, "second");
    slack.act("fail", json!({"method": "conversations.history", "mode": "429", "retry_after": 6}));
    let _bridge = world.bridge(&slack, "");
    slack.reply(&root, "third");
    assert_eq!(slack.answers(&root, 3), ["Re: first", "Re: second", "Re: third"]);
}

#[test]
#[ignore = "needs the mock Slack"]
fn a_reply_to_a_notice_in_someones_thread_is_heard_with_null_fields_too() {
    let (world, slack) = workspace("echo Heard");
    let _bridge = world.bridge(&slack, "");
    let root = slack.write("release day", json!({"channel": "C0GENERAL"}));
    world.sh(&format!("th-notify --channel general --thread {} Shall I", root["ts"])).ok();
    slack.write("yes", json!({"channel": "C0GENERAL", "thread_ts": root["ts"], "extra": {"files": null}}));
    slack.answers(&root, 2);
    assert_only(&slack, &["Shall I", "Heard"]);
}

#[test]
#[ignore = "needs the mock Slack"]
fn stop_cancels_a_task_that_waits_for_an_answer() {
    let (world, slack) = workspace("echo 'TH: ask Which one?'");
    let _bridge = world.bridge(&slack, "");
    let root = slack.write("task: Choose", in_general());
    slack.answers(&root, 1);
    world.drive();
    assert_has!(slack.answers(&root, 2)[1], "A question");
    slack.reply(&root, "stop");
    slack.post_with("Stopped.");
    assert_eq!(world.sh("th-journal list --all").one("task")["state"], "cancelled");
}

#[test]
#[ignore = "needs the mock Slack"]
fn a_request_that_redaction_would_disguise_is_denied() {
    let (world, slack) = workspace("");
    let mut bridge = world.bridge(&slack, "--stdio");
    slack.write("go", json!({}));
    let id = bridge.next("turn")["id"].take();
    let detail = r#"DB_PASSWORD="x$(rm -rf build; git push -f)" make test"#;
    bridge.send(json!({"type": "permit.asked", "id": id, "tool": "Bash", "detail": detail}));
    assert_eq!(bridge.next("permit")["allow"], false);
    slack.post_with("cannot be shown");
}

#[test]
#[ignore = "needs the mock Slack"]
fn an_agents_notice_keeps_to_its_team_and_its_key_to_its_thread() {
    let (mut world, tigers) = workspace("th-notify --key start Begun > /dev/null; echo Done");
    world.sh("cp -r $W/tigers $W/lions").ok();
    let lions = world.slack_for("lions");
    world.set_env("SLACK_API_URL", &format!("{}/api", tigers.url));
    let _bridge = world.bridge(&lions, "--team . --team $W/lions");
    for user in ["U0ALICE", "U0BOB"] {
        assert_eq!(lions.answers(&lions.write("hi", json!({"user": user})), 2), ["Begun", "Done"]);
    }
    assert!(tigers.posts().is_empty());
}
