//! The units at work.

use serde_json::json;
use th_testkit::model::{say, shell};
use th_testkit::{World, assert_has, pick, repository, wait_until};

use crate::manager::Manager;

const BRIDGE: &str = "th-tigers-bridge.service";
const DRIVE: &str = "th-tigers-drive.service";

/// What only system units get, which a user unit can take on in a user namespace.
fn system_hardening() -> String {
    let description = std::fs::read_to_string(repository().join("nixos-module/units.toml")).unwrap();
    format!(
        "[Service]\nPrivateUsers=yes\n{}",
        description.split_once("[system]\n").unwrap().1.replace('"', "")
    )
}

#[test]
#[ignore = "needs root, systemd, the mock Slack and the real CLI"]
fn slack_is_answered_by_claude_code_from_a_bare_path_and_killed_daemons_come_back() {
    let mut world = World::with_cli("claude", "");
    let probe = "cat /proc/self/oom_score_adj; systemctl --user stop th-tigers-drive; th-notify On it";
    let model = world.model(&[shell(probe), say("Awake"), say("Still here")]);
    let slack = world.slack_for("tigers");
    let manager = Manager::start(&world, &["@anthropic-ai"]);
    let installed = manager.sh("th-init units --install").ok().one("units");
    assert_has!(installed["notes"], "enable-linger");
    manager.sh("systemd-analyze --user verify --recursive-errors=no ~/.config/systemd/user/th-tigers-*").ok();
    let drive = manager.property(DRIVE, "MainPID");

    wait_until("the bridge connects", || !slack.list("connections").is_empty());
    let root = slack.write("Are you up?", json!({}));
    assert_eq!(slack.answers(&root, 2), ["On it", "Awake"]);
    assert_has!(model.heard(), r"800\n");
    assert_eq!(manager.property(DRIVE, "MainPID"), drive, "an agent cannot reach the service manager");

    manager.outlives(DRIVE, "KILL");
    manager.outlives(BRIDGE, "KILL");
    slack.reply(&root, "And now?");
    assert_eq!(slack.answers(&root, 3)[2], "Still here");

    manager.sh("systemctl --user start th-tigers-memory th-tigers-outbox").ok();
    assert_has!(manager.sh("th-mem-search awake").ok().stdout, "Awake");
    assert_eq!(manager.property("th-tigers-memory.timer", "SubState"), "waiting");
    for job in ["notes", "skills"] {
        manager.sh(&format!("systemctl --user start th-tigers-{job}")).ok();
        assert_eq!(manager.property(&format!("th-tigers-{job}.timer"), "SubState"), "waiting");
    }
}

#[test]
#[ignore = "needs root, systemd and the real CLIs"]
fn every_vendor_gets_a_task_verified_under_all_the_hardening() {
    for (vendor, package) in [("claude", "@anthropic-ai"), ("codex", "@openai"), ("opencode", "opencode-ai")]
    {
        let mut world = World::with_cli(vendor, "");
        let _model = world.model(&[shell("echo 42 > answer"), say("TH: done")]);
        // PrivateTmp would hide the world.
        let drop_in = format!("{}BindPaths={}\n", system_hardening(), world.path("").display());
        world.write("home/.config/systemd/user/th-tigers-drive.service.d/system.conf", &drop_in);
        let manager = Manager::start(&world, &[package]);
        manager
            .sh("th-init units --install && th-journal new 'Make it 42' --check 'grep -qx 42 answer'")
            .ok();
        let task = || manager.sh("th-journal list --all").ok().one("task");
        wait_until("the task ends", || {
            !["pending", "in_progress"].contains(&task()["state"].as_str().unwrap())
        });
        assert_eq!(pick(&task(), "state verified"), json!(["done", true]), "{vendor}");
    }
}

#[test]
#[ignore = "needs root and systemd"]
fn a_stop_drains_and_a_hang_is_ended_in_a_team_with_an_odd_name() {
    const TEAM: &str = r#"cd "$W"/'50% "é$x\'"#;
    const UNIT: &str = r"th-50\x25\x20\x22\xc3\xa9\x24x\x5c-drive.service";
    let world = World::with_agent("touch began; cat $W/go; echo 42 > answer; echo 'TH: done'");
    world.settings("limits: {drain: 60s}");
    world.sh(r#"mkfifo $W/go; mv $W/tigers "$W"/'50% "é$x\'"#).ok();
    // The daemon itself asks for the time that its drain needs.
    world.write(
        &format!("home/.config/systemd/user/{UNIT}.d/short.conf"),
        "[Service]\nWatchdogSec=4\nTimeoutStopSec=1\n",
    );
    let manager = Manager::start(&world, &[]);
    manager.sh(&format!("{TEAM}; th-init units --install")).ok();
    manager.outlives(UNIT, "STOP");

    let task =
        manager.sh(&format!("{TEAM}; th-journal new Slow --check 'grep -qx 42 answer'")).ok().one("task");
    let id = task["id"].as_str().unwrap();
    wait_until("the turn begins", || world.worktree(id).join("began").exists());
    manager.sh(&format!("systemctl --user stop --no-block '{UNIT}'")).ok();
    // Only time shows that a timeout does not fire.
    std::thread::sleep(std::time::Duration::from_secs(5));
    assert_eq!(manager.property(UNIT, "SubState"), "stop-sigterm");
    manager.sh("echo > $W/go").ok();
    wait_until("it has stopped", || manager.property(UNIT, "ActiveState") == "inactive");
    assert_eq!(manager.property(UNIT, "Result"), "success");
    let task = manager.sh(&format!("{TEAM}; th-journal show {id}")).ok().one("task");
    assert_eq!(pick(&task, "state verified"), json!(["done", true]));
}

#[test]
#[ignore = "needs root and systemd"]
fn doctor_checks_the_running_units_and_dismiss_takes_them_away() {
    let world = World::with_agent("");
    let manager = Manager::start(&world, &[]);
    assert_has!(
        manager.sh("th-init units --install && th-init doctor").ok().stdout,
        format!("on the PATH of {DRIVE}")
    );
    assert_eq!(manager.property(DRIVE, "ActiveState"), "active");
    manager.sh("th-init dismiss --confirm tigers").ok();
    assert_eq!(
        manager
            .sh("systemctl --user list-units --all --no-legend 'th-*'; find ~/.config -name 'th-tigers*'")
            .ok()
            .stdout,
        ""
    );
    assert!(
        !world.path("tigers").exists() && world.processes().iter().all(|(_, line)| !line.contains("th-run"))
    );
}
