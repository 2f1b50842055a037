//! What the outbox keeps apart, and what it keeps together.

use std::net::TcpListener;

use serde_json::json;
use th_testkit::{assert_has, wait_until};

use crate::{ECHO, workspace};

#[test]
#[ignore = "needs the mock Slack"]
fn a_channel_keeps_its_order_and_its_limit_however_it_is_spelled() {
    let (world, slack) = workspace("");
    slack.act("fail", json!({"method": "chat.postMessage", "mode": "429", "retry_after": 8}));
    world.sh("th-notify --channel general first; th-notify --channel '#general' second; th-notify --channel C0GENERAL third").ok();
    wait_until("all have gone", || world.sh("th-notify --flush").status == Some(0));
    assert_eq!(slack.texts(), ["first", "second", "third"]);
}

#[test]
#[ignore = "needs the mock Slack"]
fn slack_goes_on_while_the_webhook_hangs() {
    let (world, slack) = workspace(ECHO);
    let webhook = TcpListener::bind("127.0.0.1:0").unwrap();
    world.settings(&format!("notify: {{webhook: 'http://{}/'}}", webhook.local_addr().unwrap()));
    let _bridge = world.bridge(&slack, "");
    let _notify = world.start("th-notify hello");
    let _never_answered = webhook.accept().unwrap();
    assert_eq!(slack.answers(&slack.write("hi", json!({})), 1), ["Re: hi"]);
    world.sh("flock --nonblock .th/courier/others true").exits(1);
}

#[test]
#[ignore = "needs the mock Slack"]
fn a_log_with_a_stray_byte_is_redacted_and_a_refused_upload_does_not_flood() {
    let (world, slack) = workspace("");
    world.sh(r"printf 'caf\351 PASSWORD=hunter2hunter2' > a.log; th-notify --file a.log").ok();
    let expected = world.sh(r"printf 'caf\351 PASSWORD=[redacted]' | base64").ok().stdout;
    assert_eq!(slack.list("files")[0]["base64"], expected.trim());

    slack.remove_scope("files:write");
    world.sh("seq 100000 | th-notify").fails(2, "give the app the scope files:write");
    assert_eq!(slack.posts().len(), 13);
    assert_has!(slack.texts()[12], "The rest is left out");
}

#[test]
#[ignore = "needs the mock Slack"]
fn a_pipeline_loses_nothing_to_a_bad_token_and_skips_nothing_silently() {
    let (world, slack) = workspace("");
    let record = r#"echo '{"type":"error","message":"The disk is full"}'"#;
    world.sh(&format!("{record} | SLACK_BOT_TOKEN=xoxb-revoked th-notify")).exits(2);
    world.sh("th-notify --flush").ok();
    assert_eq!(slack.texts(), ["**Something went wrong:** The disk is full"]);
    assert_has!(world.sh(r#"echo '{"type":"deploy"}' | th-notify"#).ok().stderr, "nothing was posted");
    for (flags, why) in
        [("--key ''", "--key is empty"), ("--thread soon", "a message's ts"), ("--channel @bob", "member id")]
    {
        world.sh(&format!("th-notify {flags} hi")).fails(2, why);
    }
}
