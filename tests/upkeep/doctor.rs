//! `th-init doctor`.

use serde_json::json;
use th_testkit::{Lacking, Ran, World, assert_has, can_confine, has_namespaces};

use crate::{contents, record_systemctl};

/// Each fault of one check, as `level: message -> fix`.
fn faults(ran: &Ran, check: &str) -> String {
    let of_check = ran.all("finding").into_iter().filter(|one| one["check"] == check && one["level"] != "ok");
    let line = |one: serde_json::Value| {
        let [level, message, fix] =
            ["level", "message", "fix"].map(|field| one[field].as_str().unwrap().to_owned());
        format!("{level}: {message} -> {fix}\n")
    };
    of_check.map(line).collect()
}

#[test]
fn a_sound_team_has_no_problem_and_is_not_touched() {
    let world = World::with_agent("echo ran >> \"$W/calls\"; echo 'TH: done'");
    for round in ["new", "used"] {
        let before = contents(&world, "tigers home shop");
        let ran = world.sh("th-init doctor").ok();
        assert_eq!(contents(&world, "tigers home shop"), before, "{round}");
        assert_eq!(
            ran.column("finding", "check"),
            json!([
                "config",
                "modes",
                "databases",
                "disk",
                "files",
                "programs",
                "service",
                "sandbox",
                "billing",
                "slack",
                "outbox",
                "memory"
            ])
        );
        world.sh("th-journal new x && th-mem-ingest").ok();
    }
    assert!(!world.path("calls").exists());
    world.sh("th-init doctor --team $W/shop").fails(2, "has no configs/personas.yaml");
}

#[test]
fn each_fault_on_disk_comes_with_its_fix() {
    let world = World::with_agent("");
    world.settings("notify: {webhook: 'http://127.0.0.1:1/'}");
    world.sh("th-journal new x; th-notify Hello; git init -q; git add -f configs/.env; chmod 644 configs/.env; rm -r .agents").ok();
    world.sql("UPDATE events SET record = json_set(record, '$.time', '2020-01-01T00:00:00Z')");
    world.sql_in("outbox.db", "UPDATE posts SET created = 0");
    world.write("tigers/workflow/bad.yaml", "steps: [{id: a, instructions: x, done: b}]");
    let ran = world.sh("th-init doctor").exits(1);
    assert_has!(faults(&ran, "config"), "`done` leads to `b`");
    assert_has!(faults(&ran, "config"), "problem: configs/.env is tracked by git -> run `git rm --cached");
    assert_has!(
        faults(&ran, "modes"),
        "configs/.env has mode 644, which is open to other users -> chmod 600"
    );
    assert_has!(faults(&ran, "files"), ".agents/skills -> run `th-init refresh`");
    assert_has!(faults(&ran, "outbox"), "since 1970-01-01T00:00:00Z: 1 -> run `th-notify --flush`");
    assert_has!(
        faults(&ran, "memory"),
        "never scanned, and the team has worked since -> run `th-mem-ingest`"
    );
    assert_eq!(faults(&world.sh("th-mem-ingest > /dev/null; th-init doctor"), "memory"), "");

    world.sql("PRAGMA wal_checkpoint(TRUNCATE)");
    world.sh("yes | dd of=.th/journal.db bs=4096 seek=2 count=3 conv=notrunc iflag=fullblock").ok();
    world.settings("limits: {job: 1}");
    let ran = world.sh("th-init doctor").exits(1);
    assert_has!(faults(&ran, "config"), "team.yaml:2: unknown key `job` -> did you mean `jobs`?");
    assert_has!(faults(&ran, "databases"), "journal.db");
    assert_has!(faults(&ran, "databases"), "from a backup");
}

#[test]
fn a_disk_that_is_nearly_full_is_a_problem() {
    if has_namespaces() {
        let world = World::with_agent("");
        let script = "mkdir .th; mount -t tmpfs -o size=1m,mode=700 none .th; th-init doctor";
        assert_has!(
            faults(&world.sh(&format!("unshare -Urm sh -c '{script}'")).exits(1), "disk"),
            "problem: only 1 MB is free"
        );
    }
}

#[test]
fn the_service_is_checked_under_its_own_path() {
    let world = World::with_agent("");
    record_systemctl(&world);
    world.personas(&["name: chief, vendor: codex, access: full"]);
    world.write("old/codex", "#!/bin/sh\necho \"$*\" >> \"$W/calls\"; echo codex-cli 0.9.0\n");
    world.write("new/codex", "#!/bin/sh\necho codex-cli 10.0.0\n");
    world.sh("PATH=$W/old:$PATH th-init units --install").ok();
    let doctor = || world.sh("PATH=$W/new:$PATH th-init doctor");
    let ran = doctor().ok();
    assert_has!(ran.stdout, "codex 10.0.0, git on the PATH");
    assert_has!(faults(&ran, "service"), "old/codex, and this shell");
    assert_has!(
        faults(&ran, "service"),
        "codex on the PATH of th-tigers-drive.service is 0.9.0, and th is tested with"
    );
    assert_eq!(world.read("calls"), "--version\n");

    world.write("old/codex", "#!/usr/bin/env no-such-node\n");
    assert_has!(faults(&doctor().exits(1), "service"), "--version` exited with status 127");
    world.write(
        "home/.config/systemd/user/th-tigers-drive.service.d/own.conf",
        "[Service]\nEnvironment=PATH=/nowhere\n",
    );
    assert_has!(
        faults(&doctor().exits(1), "service"),
        "`codex` is not on the PATH of th-tigers-drive.service -> run `th-init units"
    );
}

#[test]
fn a_key_that_would_change_the_billing_is_named_and_never_shown() {
    let world = World::with_agent("");
    world.personas(&["name: chief, vendor: claude", "name: scout, vendor: codex, billing: api"]);
    world.write("bin/claude", "#!/bin/sh\necho 9.0.0\n");
    world.write("bin/codex", "#!/bin/sh\necho 9.0.0\n");
    let ran = world.sh("ANTHROPIC_API_KEY=CANARY th-init doctor").exits(1);
    assert_has!(faults(&ran, "billing"), "warning: ANTHROPIC_API_KEY is set");
    assert_has!(faults(&ran, "billing"), "problem: scout has `billing: api`, and there is no key");
    assert!(!ran.stdout.contains("CANARY"));
    assert_eq!(faults(&world.sh("echo CODEX_API_KEY=k >> configs/.env; th-init doctor"), "billing"), "");
}

#[test]
fn a_machine_that_cannot_confine_is_a_problem() {
    if can_confine() {
        let mut world = World::with_agent("");
        world.lack(Lacking::Landlock);
        assert_has!(faults(&world.sh("th-init doctor").exits(1), "sandbox"), "lacks Landlock -> run Linux");
    }
}

#[test]
#[ignore = "needs the mock Slack"]
fn slack_is_asked_about_tokens_scopes_and_the_channel() {
    let world = World::with_agent("");
    let slack = world.slack_for("tigers");
    let with = |variables: &str| faults(&world.sh(&format!("{variables} th-init doctor")), "slack");
    assert_eq!(with("SLACK_NOTIFY_CHANNEL=general"), "");
    assert_has!(
        with("SLACK_BOT_TOKEN=xoxb-wrong"),
        "SLACK_BOT_TOKEN: Slack says invalid_auth -> copy the token"
    );
    assert_has!(with("SLACK_APP_TOKEN=xapp-wrong"), "SLACK_APP_TOKEN: Slack says invalid_auth");
    assert_has!(with("SLACK_NOTIFY_CHANNEL=outside"), "invite the bot to #outside");
    assert_has!(with("SLACK_NOTIFY_CHANNEL=C0OUTSIDE"), "the bot is not in C0OUTSIDE");
    slack.remove_scope("files:write");
    assert_has!(with(""), "problem: the app lacks the scopes files:write -> update the app");
    assert_eq!((slack.posts().len(), slack.list("connections").len()), (0, 0));
}
