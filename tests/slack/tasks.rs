//! Commands, and tasks that begin in a thread.

use serde_json::json;
use th_testkit::{Signal, assert_has, pick, wait_until};

use crate::{in_general, workspace};

#[test]
#[ignore = "needs the mock Slack"]
fn commands_need_no_model() {
    let (world, slack) = workspace("");
    let mut bridge = world.bridge(&slack, "--stdio");
    let root = slack.write("Task: Fix the *login* &amp; logout", in_general());
    assert_has!(slack.answers(&root, 1)[0], "Queued `");
    let task = world.sh("th-journal list").one("task");
    assert_eq!(
        pick(&task, "brief origin"),
        json!(["Fix the *login* & logout", {"channel": "C0GENERAL", "thread": root["ts"]}])
    );
    assert_eq!(
        slack.answers(&slack.write("tasks", json!({})), 1),
        [format!("- `{}` **pending** Fix the \\*login\\* & logout (chief)", task["id"].as_str().unwrap())]
    );
    assert_has!(slack.answers(&slack.write("Status?", json!({})), 1)[0], "Tasks  1 pending");
    slack.reply(&root, "stop");
    assert_has!(slack.answers(&root, 3).concat(), "**Cancelled:**");

    slack.write("stop using redis", json!({}));
    assert_eq!(bridge.next("turn")["prompt"], "stop using redis");
    assert_eq!(bridge.finish().types(), "turn");
}

#[test]
#[ignore = "needs the mock Slack"]
fn stop_ends_the_running_turn_and_those_behind_it() {
    let (world, slack) = workspace("has AFTER || sleep 600; echo ok");
    let _bridge = world.bridge(&slack, "");
    for is_in_thread in [true, false] {
        let root = slack.write("long", json!({}));
        slack.reply(&root, "queued");
        wait_until("the agent runs", || world.is_running("sleep 600"));
        let stop = if is_in_thread { slack.reply(&root, "Stop.") } else { slack.write("stop", json!({})) };
        assert_eq!(slack.answers(&stop, 1), ["Stopped."]);
        slack.reply(&root, "AFTER");
        assert_eq!(slack.answers(&root, 1 + usize::from(is_in_thread)).last().unwrap(), "ok");
        assert!(!world.is_running("sleep 600"));
    }
    assert_eq!(slack.answers(&slack.write("stop", json!({})), 1), ["Nothing is running here."]);
}

#[test]
#[ignore = "needs the mock Slack"]
fn a_task_asks_and_ends_in_its_thread_once_even_if_the_bridge_was_down() {
    let (world, slack) = workspace(
        "if has 'Answer: Use 42'; then echo 42 > answer; th-notify Nearly there > /dev/null; echo 'TH: done'; else echo 'TH: ask Which?'; fi",
    );
    world.commit(&[("th-gate.yaml", "checks: [{run: grep -qx 42 answer}]")]);
    let bridge = world.bridge(&slack, "");
    let root = slack.write("task: Fix the answer", in_general());
    slack.answers(&root, 1);
    bridge.end(Signal::SIGKILL);
    world.drive().exits(1);

    let bridge = world.bridge(&slack, "");
    assert_has!(slack.answers(&root, 2)[1], "Which?");
    slack.reply(&root, "Use 42");
    assert_has!(slack.answers(&root, 3)[2], "has its answer");
    world.sh("th-run drive --until-idle | th-notify").ok();
    bridge.end(Signal::SIGKILL);
    let _bridge = world.bridge(&slack, "");
    slack.answers(&slack.write("tasks", json!({})), 1);
    let answers = slack.answers(&root, 5);
    assert_eq!((answers.len(), answers[3].as_str()), (5, "Nearly there"));
    assert_has!(answers[4], "**Done and verified:** Fix the answer");
}

#[test]
#[ignore = "needs the mock Slack"]
fn a_reply_answers_a_question_that_th_notify_posted_and_says_which_if_there_are_several() {
    let (world, slack) = workspace("echo \"TH: ask Question of $TH_TASK\"");
    let _bridge = world.bridge(&slack, "");
    let lone = world.new_task("x");
    world.sh("th-run drive --until-idle | th-notify --channel general").ok();
    slack.answers(&slack.reply(&slack.post_with("Question of"), "Yes"), 2);
    assert_eq!(world.task(&lone)["state"], "pending");

    let root = slack.write("task: one", json!({}));
    slack.reply(&root, "task: two");
    slack.answers(&root, 2);
    let second = world.drive().exits(1).all("task").into_iter().find(|task| task["title"] == "two").unwrap()
        ["id"]
        .clone();
    slack.answers(&root, 4);
    slack.reply(&root, "Yes");
    assert_has!(slack.answers(&root, 5)[4], "Several tasks have a question here");
    slack.reply(&root, &format!("{} Yes", second.as_str().unwrap()));
    slack.answers(&root, 6);
    assert_eq!(world.sh("th-journal list --state pending").one("task")["id"], second);
}
