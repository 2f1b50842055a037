//! th-notify with no Slack: the command and the webhook. What needs Slack is in `tests/slack`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use serde_json::json;
use th_testkit::{World, assert_has};

fn with_command(agent: &str) -> World {
    let world = World::with_agent(agent);
    world.settings(
        r#"notify: {command: 'cat >> $W/notices; echo ---- >> $W/notices; printf %s "$TH_TEXT" > $W/last'}"#,
    );
    world
}

#[test]
fn text_stays_text_and_secrets_are_redacted() {
    let world = with_command("");
    let ran = world.sh("th-notify '$(touch $W/injected)' is; printf '\\n{\"a\": 1}\\nxoxb-1234567890-1234567890-abcdefghijklmnopqrstuvwx' | th-notify").ok();
    assert_eq!(ran.column("notice", "state"), json!(["sent", "sent"]));
    assert!(world.read("notices").starts_with("$(touch $W/injected) is\n----\n{\"a\": 1}\n"));
    assert!(!world.read("last").contains("abcdefghijkl") && !world.path("injected").exists());
}

#[test]
fn a_drive_posts_what_a_person_wants_to_know_once() {
    let world = with_command(
        "if has ASK; then echo 'TH: ask Which?'; elif has STUCK; then echo 'TH: blocked No database'; else echo 42 > answer; printf 'Fixed it\\nTH: done\\n'; fi",
    );
    let ids = ["'Fix *it*' --check true", "ASK", "STUCK"].map(|args| world.new_task(args));
    world.sh("th-run drive --until-idle --jobs 1 | tee $W/records | th-notify; th-notify < $W/records; th-run ask ASK | th-notify").ok();
    let [done, asks, stuck] = ids.each_ref().map(|id| format!("`{id}` · chief · 1 turn · branch `th/{id}`"));
    let expected = [
        format!("**Done and verified:** Fix \\*it\\*\n{done}\n\nFixed it"),
        format!(
            "**A question:** ASK\n{asks}\n\nWhich?\n\nReply in this thread, or run `th-journal answer {} TEXT`.",
            ids[1]
        ),
        format!("**Blocked:** STUCK\n{stuck}\n\nNo database\n\n`th-journal retry {}` reopens it.", ids[2]),
        "TH: ask Which?".into(),
    ];
    assert_eq!(world.read("notices"), expected.map(|text| text + "\n----\n").concat());
}

#[test]
fn an_agent_notifies_from_its_box_but_not_without_end() {
    let world =
        with_command("for n in $(seq 31); do th-notify \"Step $n\" > /dev/null || echo refused $n; done");
    assert_eq!(world.sh("th-run ask hi").ok().one("turn.done")["text"], "refused 31");
    assert_eq!(world.read("last"), "Step 30");
}

#[test]
fn a_webhook_that_is_down_gets_its_notices_later_and_in_order() {
    let mut world = World::with_agent("");
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    world.set_env("TH_NOTIFY_WEBHOOK", &format!("http://{address}/topic"));
    let ran = world.sh("th-notify one; th-notify two --key k; th-notify again --key k").ok();
    assert_eq!(ran.column("notice", "state"), json!(["queued", "queued", "queued"]));
    assert_has!(ran.stderr, "queued (the webhook: Connection refused");
    world.sh("th-notify --flush").exits(1);

    let server = TcpListener::bind(address).unwrap();
    let flush = world.start("th-notify --flush");
    let receive = |status: &str| {
        let mut request = BufReader::new(server.accept().unwrap().0);
        request.by_ref().lines().find(|line| line.as_ref().unwrap().is_empty());
        let mut body = [0; 3];
        request.read_exact(&mut body).unwrap();
        write!(request.get_mut(), "HTTP/1.1 {status}\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
            .unwrap();
        String::from_utf8(body.into()).unwrap()
    };
    assert_eq!(["503 Busy", "200 OK", "200 OK"].map(receive), ["one", "one", "two"]);
    assert_eq!(flush.finish().ok().column("notice", "state"), json!(["sent", "sent"]));
}

#[test]
fn nothing_is_skipped_silently() {
    let world = World::with_agent("");
    world.sh("th-notify hi").fails(2, "there is nowhere to send this");
    world.sh("SLACK_BOT_TOKEN=xoxb-1 th-notify hi").fails(2, "no channel to post in");
    world.sh("SLACK_BOT_TOKEN=xapp-1 th-notify hi").fails(2, "starts with xoxb-");
    world.sh("SLACK_ALLOWED_USER_IDS=@alice th-notify hi").fails(2, "not a member id");
    world.settings("notify: {command: 'echo no display >&2; exit 1'}");
    world.sh("th-notify hi").fails(2, "exited with status 1: no display");
    world.sh("th-notify ' '").fails(2, "the text is empty");
    world.sh("touch empty; th-notify --file empty").fails(2, "empty is empty");
    world.sh("truncate -s 1G huge; th-notify --file huge").fails(2, "over 20 MiB");
    assert_eq!(world.sh("th-journal claim | th-run | th-notify").ok().stdout, "");
}

#[test]
fn the_bridge_refuses_to_start_with_nobody_to_hear() {
    let world = World::with_agent("");
    world.sh("th-bridge").fails(2, "SLACK_BOT_TOKEN is not set");
    world
        .sh("SLACK_BOT_TOKEN=xoxb-1 SLACK_APP_TOKEN=xapp-1 SLACK_ALLOWED_USER_IDS=' , ' th-bridge")
        .fails(2, "nobody would be heard");
}
