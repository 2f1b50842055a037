//! The files that `th-init units` writes.

use serde_json::json;
use th_testkit::{World, assert_has};

fn written(world: &World) -> serde_json::Value {
    world.sh("th-init units --out $W/units").ok().one("units")["written"].take()
}

#[test]
fn a_team_gets_the_units_of_what_it_uses() {
    let world = World::with_agent("");
    world.settings("memory: false\nlimits: {drain: 2m}");
    let basic = ["th-tigers-drive.service", "th-tigers-outbox.service", "th-tigers-outbox.timer"];
    // A token in the caller's environment would not reach the unit.
    let ran = world.sh("SLACK_APP_TOKEN=xapp-1 th-init units --out $W/units").ok().one("units");
    assert_eq!(ran["written"], json!(basic));
    assert_has!(ran["notes"], "no SLACK_APP_TOKEN");
    assert_has!(world.read("units/th-tigers-drive.service"), "\nTimeoutStopSec=135\n");

    world.write("tigers/configs/.env", "SLACK_APP_TOKEN=xapp-1\n");
    assert_eq!(written(&world)[0], "th-tigers-bridge.service");
    assert!(!world.read("units/th-tigers-bridge.service").contains("xapp-1"));
    world.settings("memory: false\nslack: false");
    assert_eq!(written(&world), json!(basic));
    assert!(!world.path("units/th-tigers-bridge.service").exists());
}

#[test]
fn the_path_holds_only_folders_that_outlast_the_shell() {
    let world = World::with_agent("");
    world.settings("memory: false");
    world.sh("cd $W; mkdir run node; ln -s $W/node run/shell-7").ok();
    world.sh("XDG_RUNTIME_DIR=$W/run PATH=.::$W/gone:$W/run/shell-7:$W/node:$PATH th-init units --out $W/units").ok();
    let unit = world.read("units/th-tigers-drive.service");
    let path = unit.lines().find_map(|line| line.strip_prefix("Environment=\"PATH=")).unwrap();
    let folders: Vec<&std::path::Path> = path.split(':').map(AsRef::as_ref).collect();
    assert!(folders[0].join("th-run").is_file());
    assert_eq!(folders[1..3], [world.path("node"), world.path("bin")]);
}

#[test]
fn what_would_fail_at_night_is_refused_now_and_nothing_is_overwritten() {
    let world = World::with_agent("");
    world.settings("memory: false");
    let refusal = |line: &str| {
        let ran = world.sh(line);
        assert_eq!(ran.status, Some(2), "{line}");
        ran.stderr
    };
    assert_has!(refusal("th-init units"), "either --out DIR or --install");
    assert_has!(refusal("XDG_RUNTIME_DIR=$W/none th-init units --install"), "systemctl");
    assert!(!world.path("home/.config/systemd").exists());

    written(&world);
    assert_has!(
        refusal("mkdir $W/b; cp -r $W/tigers $W/b; th-init units --team $W/b/tigers --out $W/units"),
        "another team's"
    );
    assert_has!(
        refusal("echo '# mine' >> $W/units/th-tigers-outbox.timer; th-init units --out $W/units"),
        "was edited"
    );
    assert_has!(world.read("units/th-tigers-outbox.timer"), "# mine");

    world.personas(&["name: chief, vendor: command, command: [no-such-agent]"]);
    assert_has!(refusal("th-init units --out $W/other"), "`no-such-agent`, which is not on the PATH");
    assert!(!world.path("other").exists());
}

#[test]
fn a_name_too_long_for_a_unit_is_refused() {
    let world = World::with_agent("");
    world.settings("memory: false");
    let team = "$W/команда-разработки-платформы-платежей-и-заказов";
    let ran = world.sh(&format!("cp -r $W/tigers {team}; th-init units --team {team} --out $W/o")).exits(2);
    assert_has!(ran.stderr, "is too long for a systemd unit");
    assert_has!(ran.stderr, "a shorter name");
    assert!(!world.path("o").exists());
}
