//! From a Slack message through an agent in its box, and back.

use serde_json::json;
use th_testkit::model::{say, shell};
use th_testkit::{World, assert_has, pick};

use crate::{in_general, workspace};

#[test]
#[ignore = "needs the mock Slack and the real CLI"]
fn the_real_claude_code_answers_notifies_and_asks_permission() {
    let mut world = World::with_cli("claude", "");
    let write = json!({"tool": "Write", "input": {"file_path": "$W/home/outside", "content": "allowed"}});
    let notify = "cat ~/.local/state/th/attachments/*/* > copy.txt; th-notify --file copy.txt On it; env | grep -c xox; cat $TH_TEAM/configs/.env";
    let model = world.model(&[shell(notify), write, say("**Done**, <!channel>")]);
    let slack = world.slack_for("tigers");
    world.set_env("SLACK_BOT_TOKEN", "xoxb-mock");
    let _bridge = world.bridge(&slack, "");

    let root = slack.write(
        "Copy this",
        json!({"channel": "C0GENERAL", "mention": true, "files": [{"name": "a.txt", "content": "abc"}]}),
    );
    let request = slack.post_with("wants to use Write");
    slack.act("click", json!({"channel": "C0GENERAL", "ts": request["ts"], "action_id": "allow"}));
    assert_eq!(pick(&slack.post_with("**Done**"), "thread_ts pings"), json!([root["ts"], []]));
    assert_eq!(slack.post_with("On it")["thread_ts"], root["ts"]);
    assert_eq!(
        (pick(&slack.list("files")[1], "name base64"), world.read("home/outside")),
        (json!(["copy.txt", "YWJj"]), "allowed".into())
    );
    assert_has!(model.heard(), r#"\"state\":\"sent\""#);
    assert!(!model.heard().contains("xoxb-"));
}

#[test]
#[ignore = "needs the mock Slack"]
fn an_agent_speaks_only_in_its_thread_and_its_tasks_report_there() {
    let (mut world, slack) = workspace(
        "exec 2>&1; has FOLLOW-UP && { echo 'TH: done'; exit; }
         th-notify Hello > /dev/null; th-journal new FOLLOW-UP > /dev/null
         th-notify --channel C0SHARED leak; th-notify --file $TH_TEAM/configs/.env; echo $TH_SLACK_CHANNEL",
    );
    // With the token only in the bridge's environment, the bridge must do the sending.
    world.sh("sed -i /BOT_TOKEN/d configs/.env").ok();
    world.set_env("SLACK_BOT_TOKEN", "xoxb-mock");
    let _bridge = world.bridge(&slack, "");
    let root = slack.write("hi", in_general());
    let answers = slack.answers(&root, 2);
    assert_eq!(answers[0], "Hello");
    ["only in its own thread", "Permission denied", "C0GENERAL"]
        .into_iter()
        .for_each(|part| assert_has!(answers[1], part));
    world.drive().ok();
    assert_has!(slack.answers(&root, 3)[2], "Done, but not verified");
}
