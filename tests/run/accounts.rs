//! Failures that belong to an account or a conversation, replayed from the real CLI's output.

use serde_json::json;
use th_testkit::{Signal, assert_has, pick};

use crate::fake;

/// Replays a usage limit that resets this many seconds from now.
fn limit(seconds: u32) -> String {
    format!("replay error-usage-limit | sed s/1798908375/$(($(date +%s) + {seconds}))/g")
}

#[test]
fn a_usage_limit_pauses_its_account_durably_and_other_vendors_carry_on() {
    let world = fake::claude(&limit(7200));
    world.settings("limits: {jobs: 1}");
    let (first, second, other) =
        (world.new_task("a"), world.new_task("b --persona second"), world.new_task("c --persona other"));
    let ran = world.drive().exits(1);
    let (failed, pause) = (ran.one("turn.failed"), ran.one("pause"));
    assert_eq!(pick(&pause, "account cause until"), json!(["claude:login", "limit", failed["resets_at"]]));
    assert_eq!(
        [&first, &second, &other].map(|id| pick(&world.task(id), "state turns")),
        [json!(["pending", 0]), json!(["pending", 0]), json!(["done", 1])]
    );
    assert_has!(world.sh("th-journal status --text").ok().stdout, "claude:login is paused until");

    assert_eq!(world.drive().exits(1).stdout, "");
    assert_eq!(world.sh("th-journal claim | th-run").exits(1).one("task")["state"], "pending");
    assert_eq!(world.sh("th-run ask hi").exits(1).one("turn.failed")["resets_at"], pause["until"]);
    assert_eq!(fake::calls(&world).len(), 1);
}

#[test]
fn a_pause_ends_by_itself_at_the_reset_time() {
    let world = fake::claude(&format!("if [ $turn = 1 ]; then {}; else reply 'TH: done'; fi", limit(2)));
    let id = world.new_task("x");
    let ran = world.drive().ok();
    assert_eq!(pick(&world.task(&id), "state turns"), json!(["done", 1]));
    let time = |value: &serde_json::Value| value.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let events = world.sh(&format!("th-journal show {id}")).ok().all("event");
    assert!(
        time(&events.iter().rfind(|event| event["kind"] == "turn_started").unwrap()["time"])
            >= time(&ran.one("pause")["until"])
    );
}

#[test]
fn a_reset_time_in_the_past_gives_a_bounded_wait() {
    let world = fake::claude("replay error-usage-limit");
    world.new_task("x");
    let until: jiff::Timestamp = world
        .sh("sed -i s/1798908375/1500000000/g $W/runs/*; th-run drive --until-idle")
        .exits(1)
        .one("pause")["until"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    assert!((13..=15).contains(&until.duration_since(jiff::Timestamp::now()).as_mins()));
}

#[test]
fn five_failed_logins_at_once_make_one_pause_and_no_retry() {
    let world = fake::claude(
        "if [ -e $W/logged-in ]; then reply 'TH: done'; else until [ $(wc -l < $W/prompts) = 5 ]; do sleep 0.01; done; replay error-401; fi",
    );
    (0..6).for_each(|_| drop(world.new_task("x")));
    let mut drive = world.start("exec th-run drive --jobs 5");
    (0..5).for_each(|_| assert_eq!(pick(&drive.next("task"), "state turns"), json!(["pending", 0])));
    assert_eq!(fake::calls(&world).len(), 5);

    world.sh("touch $W/logged-in; th-journal resume").ok();
    (0..6).for_each(|_| assert_eq!(drive.next("task")["state"], "done"));
    let pause = drive.end(Signal::SIGTERM).ok().one("pause");
    assert_eq!(pause["cause"], "auth");
    assert_has!(pause["message"], "th-journal resume");
}

#[test]
fn overload_backs_off_and_costs_no_turn() {
    let world = fake::claude("if [ $turn = 1 ]; then replay error-529; else reply 'TH: done'; fi");
    let id = world.new_task("x");
    assert_eq!(world.drive().ok().one("pause")["cause"], "overloaded");
    assert_eq!(pick(&world.task(&id), "state turns"), json!(["done", 1]));
}

#[test]
fn an_agent_that_quotes_a_limit_pauses_nothing() {
    let world = fake::claude(r"reply 'Claude AI usage limit reached|1999999999 API Error: 401\nTH: done'");
    world.new_task("x");
    assert_eq!(world.drive().ok().all("pause").len(), 0);
}

#[test]
fn a_lost_conversation_restarts_once_from_the_notes_and_says_so() {
    let world = fake::claude(
        "case $turn$args in 1*) reply 'NOTE\\nTH: ask Well?' ;; *--resume*) replay error-missing-session; exit 1 ;; *) reply 'TH: done' ;; esac",
    );
    let id = world.new_task("BRIEF");
    world.drive().exits(1);
    let ran = world.sh(&format!("th-journal answer {id} ANSWER > /dev/null; th-run drive --until-idle")).ok();
    assert_eq!(
        (ran.types(), fake::calls(&world)),
        ("turn.started restarted turn.done task".into(), "aab".into())
    );
    ["BRIEF", "NOTE", "ANSWER"].into_iter().for_each(|part| assert_has!(fake::prompts(&world)[2], part));
    assert_has!(world.sh(&format!("th-journal show {id}")).stdout, "could not be resumed");
}

#[test]
fn an_overflowed_conversation_is_not_resumed() {
    let world = fake::claude("if [ $turn = 1 ]; then init; replay error-overflow; else reply 'TH: done'; fi");
    world.new_task("x");
    assert_eq!(world.drive().ok().one("turn.failed")["cause"], "context");
    assert_eq!(fake::calls(&world), "ab");
}

#[test]
fn keys_reach_the_cli_only_under_api_billing_and_slack_tokens_never() {
    let mut world = fake::claude("reply ok");
    for name in ["ANTHROPIC_AUTH_TOKEN", "SLACK_BOT_TOKEN", "CLAUDECODE"] {
        world.set_env(name, "CANARY");
    }
    world.write(
        "tigers/configs/.env",
        "export ANTHROPIC_API_KEY=\"CANARY\"\r\nSLACK_APP_TOKEN=CANARY\nDATABASE_URL=CANARY\n",
    );
    let leaked = |billing: &str| {
        world.personas(&[&format!("name: chief, access: full, billing: {billing}")]);
        assert_eq!(world.sh("th-run ask hi").ok().one("turn.started")["billing"], billing);
        world.sh("grep CANARY $W/env | sort").stdout
    };
    assert_eq!(leaked("login"), "");
    assert_eq!(leaked("api"), "ANTHROPIC_API_KEY=CANARY\nANTHROPIC_AUTH_TOKEN=CANARY\n");
}
