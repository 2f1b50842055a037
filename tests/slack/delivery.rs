//! Every message is answered once, whatever breaks.

use serde_json::json;
use th_testkit::{Signal, assert_has, wait_until};

use crate::{ECHO, assert_only, in_general, workspace};

#[test]
#[ignore = "needs the mock Slack"]
fn repeats_are_recognised_across_restarts_and_a_retry_never_seen_is_answered() {
    let (world, slack) = workspace(ECHO);
    slack.act("settings", json!({"retry_delays": []}));
    let bridge = world.bridge(&slack, "");
    slack.answers(&slack.write("first", in_general()), 1);
    bridge.end(Signal::SIGTERM).ok();
    slack.remove_scope("channels:history");
    let unseen = slack.write("unseen", in_general());
    let _bridge = world.bridge(&slack, "");
    for envelope in slack.list("envelopes") {
        slack.act("redeliver", json!({"event_id": envelope["event_id"]}));
    }
    slack.answers(&unseen, 1);
    assert_only(&slack, &["Re: first", "Re: unseen"]);
}

#[test]
#[ignore = "needs the mock Slack"]
fn history_from_before_the_first_start_is_never_answered() {
    let (world, slack) = workspace(ECHO);
    slack.write("old", json!({}));
    slack.write("old", in_general());
    let _bridge = world.bridge(&slack, "");
    for envelope in slack.list("envelopes") {
        slack.act("redeliver", json!({"event_id": envelope["event_id"]}));
    }
    slack.answers(&slack.write("new", json!({})), 1);
    assert_only(&slack, &["Re: new"]);
}

#[test]
#[ignore = "needs the mock Slack"]
fn after_a_kill_the_turn_is_repeated_with_a_warning_and_the_thread_backfilled_in_order() {
    let (world, slack) =
        workspace(&format!("[ -e $W/go ] || sleep 600; has 'may have acted' && printf 'Again. '; {ECHO}"));
    slack.act("settings", json!({"retry_delays": [], "page_cap": 2}));
    let bridge = world.bridge(&slack, "");
    let root = slack.write("one", in_general());
    wait_until("the agent runs", || world.is_running("sleep 600"));
    bridge.end(Signal::SIGKILL);
    wait_until("the old agent is gone", || !world.is_running("sleep 600"));
    ["two", "three", "four"].into_iter().for_each(|text| drop(slack.reply(&root, text)));
    (0..5).for_each(|_| {
        drop(
            slack.write("chatter that pushes the thread off the first page", json!({"channel": "C0GENERAL"})),
        )
    });
    world.write("go", "");
    let _bridge = world.bridge(&slack, "");
    let answers = slack.answers(&root, 4);
    assert!(answers[0].starts_with("Again. "));
    assert_eq!(
        answers.iter().map(|text| text.trim_start_matches("Again. ")).collect::<Vec<_>>(),
        ["Re: one", "Re: two", "Re: three", "Re: four"]
    );
}

#[test]
#[ignore = "needs the mock Slack"]
fn a_child_that_dies_is_started_again_and_a_stop_loses_nothing() {
    let (world, slack) = workspace(&format!("[ -e $W/go ] || sleep 600; {ECHO}"));
    world.settings("limits: {drain: 100ms}");
    let bridge = world.bridge(&slack, "");
    let root = slack.write("one", json!({}));
    wait_until("the agent runs", || world.is_running("sleep 600"));
    let pid_of =
        |end: &str| world.processes().into_iter().find(|(_, line)| line.ends_with(end)).map(|(pid, _)| pid);
    let first = pid_of("sleep 600");
    world.sh(&format!("kill -9 {}", pid_of("/th-run").unwrap())).ok();
    wait_until("another agent runs", || pid_of("sleep 600").is_some_and(|pid| Some(pid) != first));
    assert_has!(bridge.end(Signal::SIGTERM).ok().stderr, "will be started again");
    assert_eq!((slack.texts(), world.processes().len()), (vec![], 1));

    world.write("go", "");
    let _bridge = world.bridge(&slack, "");
    assert_eq!(slack.answers(&root, 1), ["Re: one"]);
}

#[test]
#[ignore = "needs the mock Slack"]
fn a_message_that_always_kills_the_child_is_given_up_and_says_so() {
    let (world, slack) = workspace("");
    let _bridge = world.bridge(&slack, "-- head -c 1");
    assert_has!(slack.answers(&slack.write("poison", json!({})), 1)[0], "cut off 5 times");
}

#[test]
#[ignore = "needs the mock Slack"]
fn a_silent_socket_is_replaced_and_a_rival_is_reported() {
    let (world, slack) = workspace(ECHO);
    slack.act("settings", json!({"retry_delays": []}));
    let _bridge = world.bridge(&slack, "");
    world.sh("th-bridge").fails(2, "another th-bridge serves this team");
    world.sh("cd $W; th-init --team rival --yes; cp tigers/configs/.env rival/configs").ok();
    let rival = world.bridge(&slack, "--team $W/rival");
    wait_until("it warns", || rival.stderr().contains("another program is connected as this Slack app"));
    rival.end(Signal::SIGTERM).ok();

    slack.act("socket", json!({"action": "half_open"}));
    assert_eq!(slack.answers(&slack.write("into the void", json!({})), 1), ["Re: into the void"]);
}

#[test]
#[ignore = "needs the mock Slack"]
fn it_waits_out_a_slack_that_is_down() {
    let (world, slack) = workspace(ECHO);
    slack.fail("auth.test", "500", 2);
    slack.fail("apps.connections.open", "429", 1);
    slack.fail("conversations.history", "500", 2);
    let _bridge = world.bridge(&slack, "");
    slack.act("settings", json!({"accept_connections": false, "retry_delays": []}));
    slack.act("socket", json!({"action": "drop"}));
    let root = slack.write("meanwhile", json!({}));
    wait_until("it has tried again", || {
        slack.outcomes("apps.connections.open").as_array().unwrap().len() > 3
    });
    slack.act("settings", json!({"accept_connections": true}));
    assert_eq!(slack.answers(&root, 1), ["Re: meanwhile"]);
}

#[test]
#[ignore = "needs the mock Slack"]
fn bots_never_start_a_turn_so_two_cannot_talk_for_ever() {
    let (world, slack) = workspace("echo '<@U0BOT> your turn'");
    let _bridge = world.bridge(&slack, "");
    let root = slack.write("go", in_general());
    let answer = slack.answers(&root, 1).remove(0);
    slack.write("your turn", json!({"channel": "C0GENERAL", "thread_ts": root["ts"], "mention": true, "extra": {"bot_id": "B0OTHER"}}));
    assert_only(&slack, &[&answer]);
}

#[test]
#[ignore = "needs the mock Slack"]
fn each_team_has_its_own_app_and_one_bad_token_stops_only_its_team() {
    let (world, tigers) = workspace("echo \"From ${TH_TEAM##*/}\"");
    world.sh("cd $W; cp -r tigers lions; cp -r tigers broken; cp -r tigers twin").ok();
    let (lions, _broken) = (world.slack_for("lions"), world.slack_for("broken"));
    world.sh("cd $W; sed -i s/xoxb-mock/xoxb-revoked/ broken/configs/.env; sed -i 's/U0ALICE, //' lions/configs/.env").ok();
    let bridge = world.bridge(&lions, "--team $W/broken --team . --team $W/twin --team $W/lions");
    wait_until("the other connects", || !tigers.list("connections").is_empty());
    lions.write("Alice is not listed here", json!({}));
    assert_eq!(lions.answers(&lions.write("hi", json!({"user": "U0BOB"})), 1), ["From lions"]);
    assert_eq!(tigers.answers(&tigers.write("hi", json!({})), 1), ["From tigers"]);
    let ran = bridge.end(Signal::SIGTERM).exits(2);
    assert_has!(ran.stderr, "broken: SLACK_BOT_TOKEN: Slack says token_revoked");
    assert_has!(ran.stderr, "twin: its SLACK_APP_TOKEN is another team's");
    assert_eq!(lions.texts().len(), 1);
}

#[test]
#[ignore = "needs the mock Slack"]
fn a_backlog_shares_its_syncs_so_that_a_slow_disk_does_not_hold_up_acknowledgements() {
    let (world, slack) = workspace("");
    // With -D the bridge keeps the shell's process id, and so gets our signals.
    let mut bridge =
        world.start("exec strace -Dfy --seccomp-bpf -e fsync,fdatasync -o $W/syncs th-bridge --stdio");
    wait_until("the bridge connects", || !slack.list("connections").is_empty());
    slack.write("first", json!({}));
    bridge.next("turn");
    bridge.signal(Signal::SIGSTOP);
    let sent: Vec<_> = (0..200).map(|n| slack.write(&format!("number {n}"), json!({}))).collect();
    bridge.signal(Signal::SIGCONT);
    for message in sent {
        assert_eq!(bridge.next("turn")["origin"]["thread"], message["ts"]);
    }
    let syncs = world.read("syncs").matches("inbox.db").count();
    assert!((2..100).contains(&syncs), "{syncs} syncs for 200 messages");
}
