//! th-notify.

use serde_json::{Value, json};
use th_testkit::{Signal, assert_has, pick, wait_until};

use crate::workspace;

const POST: &str = "chat.postMessage";

#[test]
#[ignore = "needs the mock Slack"]
fn it_finds_its_destination() {
    let (world, slack) = workspace("");
    let root = slack.write("root", json!({"channel": "C0PRIVATE"}));
    let ts = &root["ts"];
    world.sh("th-notify dm; SLACK_NOTIFY_CHANNEL='#general' th-notify default; th-notify --channel private named").ok();
    let receipt =
        world.sh(&format!("th-notify --channel C0PRIVATE --thread {ts} threaded")).ok().one("notice");
    let id = world
        .sh(&format!("TH_SLACK_CHANNEL=C0PRIVATE TH_SLACK_THREAD={ts} th-journal new x"))
        .one("task")["id"]
        .clone();
    world.sh(&format!("th-notify --task {id} of the task")).ok();
    world
        .sh("set -a; . configs/.env 2> /dev/null; cd $W; SLACK_ALLOWED_USER_IDS=U0BOB th-notify no team")
        .ok();
    let places: Value = slack.posts().iter().map(|post| pick(post, "text channel thread_ts")).collect();
    assert_eq!(
        places,
        json!([
            ["dm", "D0ALICE", null],
            ["default", "C0GENERAL", null],
            ["named", "C0PRIVATE", null],
            ["threaded", "C0PRIVATE", ts],
            ["of the task", "C0PRIVATE", ts],
            ["no team", "D0BOB", null]
        ])
    );
    assert_eq!(pick(&receipt, "state channel ts"), json!(["sent", "C0PRIVATE", slack.posts()[3]["ts"]]));
}

#[test]
#[ignore = "needs the mock Slack"]
fn tables_and_code_survive_the_size_limit_and_nothing_pings() {
    let (world, slack) = workspace("");
    let code: String = (0..650).map(|n| format!("let row_{n:04} = 1234;\n")).collect();
    world.write(
        "reply",
        &format!(
            "<!channel> see <@U0BOB>\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n```rust\n{code}<!here>\n```\nEnd"
        ),
    );
    world.sh("th-notify < $W/reply").ok();
    let texts = slack.texts();
    assert_eq!(texts.iter().map(|text| text.matches("```").count()).collect::<Vec<_>>(), [2, 2]);
    assert!(
        texts[0].contains("| a | b |\n|---|---|\n| 1 | 2 |") && texts[1].starts_with("```rust\nlet row_")
    );
    assert_eq!(texts.concat().matches("let row_").count(), 650);
    slack.posts().iter().for_each(|post| assert_eq!(pick(post, "pings may_unfurl"), json!([[], false])));
}

#[test]
#[ignore = "needs the mock Slack"]
fn files_and_very_long_texts_arrive_once() {
    let (world, slack) = workspace("");
    slack.fail("upload", "500", 1);
    slack.fail("files.completeUploadExternal", "drop", 1);
    let ran = world.sh("printf '\\377\\0png' > a.png; th-notify --file a.png Look; th-notify --flush; seq 20000 | th-notify").ok();
    assert_eq!(ran.all("notice").last().unwrap()["state"], "sent");
    let shared: Vec<Value> =
        slack.list("files").into_iter().filter(|file| file["complete"] == true).collect();
    assert_eq!(
        (pick(&shared[0], "name base64"), pick(&shared[1], "name size"), shared.len()),
        (json!(["a.png", "/wBwbmc="]), json!(["message.md", 108_893]), 2)
    );

    slack.remove_scope("files:write");
    world.sh("seq 100001 108000 | th-notify").ok();
    assert!(
        slack.texts().last().unwrap().ends_with("108000"),
        "with no right to upload, it goes as messages"
    );
    world.sh("th-notify --file a.png").fails(2, "give the app the scope files:write");
}

#[test]
#[ignore = "needs the mock Slack"]
fn a_lost_answer_is_looked_up_and_not_repeated() {
    let (world, slack) = workspace("");
    for (mode, flags) in [("drop", ""), ("500", ""), ("drop", "--thread 1.000001")] {
        slack.fail(POST, mode, 1);
        assert_eq!(world.sh(&format!("th-notify {mode} {flags}")).ok().one("notice")["state"], "sent");
    }
    slack.act("fail", json!({"method": POST, "mode": "slow", "seconds": 60}));
    let killed = world.start("exec th-notify killed");
    slack.post_with("killed");
    killed.end(Signal::SIGKILL);
    world.sh("th-notify --flush").ok();
    assert_eq!(slack.texts(), ["drop", "500", "drop", "killed"]);
}

#[test]
#[ignore = "needs the mock Slack"]
fn retry_after_binds_every_process_and_order_is_kept() {
    let (world, slack) = workspace("");
    slack.act("fail", json!({"method": POST, "mode": "429", "retry_after": 5}));
    let ran = world.sh("th-notify one; th-notify two; th-notify --channel general elsewhere").ok();
    assert_eq!(ran.column("notice", "state"), json!(["queued", "queued", "sent"]));
    assert_has!(ran.stderr, "queued (rate limited for 5 s)");
    wait_until("the outbox is empty", || world.sh("th-notify --flush").status == Some(0));
    assert_eq!(
        (slack.texts(), slack.outcomes(POST)),
        (vec!["elsewhere".into(), "one".into(), "two".into()], json!(["429", "ok", "ok", "ok"]))
    );
    let times: Vec<f64> = slack
        .list("calls")
        .iter()
        .filter(|call| call["method"] == POST)
        .map(|call| call["at"].as_f64().unwrap())
        .collect();
    assert!(times[2] - times[0] >= 5.0);
}

#[test]
#[ignore = "needs the mock Slack"]
fn racing_callers_each_deliver_once_and_a_key_only_once() {
    let (world, slack) = workspace("");
    let racers: Vec<_> =
        (0..8).map(|n| world.start(&format!("th-notify own {n} && th-notify --key same shared"))).collect();
    racers.into_iter().for_each(|racer| drop(racer.finish().ok()));
    world.sh("th-notify --flush").ok();
    assert_eq!((slack.texts().len(), slack.texts().iter().filter(|text| *text == "shared").count()), (9, 1));
}

#[test]
#[ignore = "needs the mock Slack"]
fn a_permanent_failure_exits_2_with_the_fix() {
    let (world, slack) = workspace("");
    world.sh("th-notify --channel outside hi").fails(2, "invite the bot to #outside");
    world.sh("th-notify --channel C0OUTSIDE --key k hi").fails(2, "invite the bot to C0OUTSIDE");
    world.sh("SLACK_BOT_TOKEN=xoxb-revoked th-notify --channel C0GENERAL hi").fails(2, "token_revoked");
    world.sh("th-notify --channel C0GENERAL --key k again").ok();
    assert_eq!(slack.texts(), ["again"]);
}

#[test]
#[ignore = "needs the mock Slack"]
fn what_is_queued_is_sent_by_the_next_call_or_by_the_bridge() {
    let (world, slack) = workspace("");
    let offline = |text: &str| {
        world.sh(&format!("SLACK_API_URL=http://127.0.0.1:1/ th-notify {text}")).ok().one("notice")["state"]
            .clone()
    };
    assert_eq!(offline("one"), "queued");
    world.sh("th-notify two").ok();
    assert_eq!(offline("three"), "queued");
    let _bridge = world.bridge(&slack, "");
    slack.post_with("three");
    assert_eq!(slack.texts(), ["one", "two", "three"]);
}
