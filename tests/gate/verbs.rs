//! `init`, `exec` and `hook`.

use serde_json::json;
use th_testkit::{World, assert_has, pick, repository};

use crate::{gate, verb};

#[test]
fn init_proposes_a_policy_that_reads_and_never_overwrites_one() {
    let world = World::bare();
    world.sh("th-gate init -C shop").fails(1, "no kind of project");
    world.sh("cd shop; touch Cargo.toml build.gradle gradlew package.json pytest.ini go.mod; mkdir m; touch m/pom.xml").ok();
    assert_has!(world.sh("th-gate init -C shop/m").ok().one("policy")["text"], "surefire-reports");
    assert!(!world.path("shop/m/th-gate.yaml").exists());
    world.sh("th-gate init -C shop --yes").ok();
    for program in ["bin/cargo", "shop/gradlew", "bin/npm", "bin/pytest", "bin/go", "bin/gotestsum"] {
        world.write(program, "#!/bin/sh\n");
    }
    assert_eq!(gate(&world, "").column("receipt", "name"), json!(["cargo", "gradle", "npm", "pytest", "go"]));
    world.sh("th-gate init -C shop --yes").fails(1, "exists already");

    world.sh(&format!("cp '{}/examples/gate/spring/th-gate.yaml' shop", repository().display())).ok();
    assert_eq!(gate(&world, "").column("receipt", "name"), json!(["tests", "layering"]));
}

#[test]
fn exec_bounds_a_command() {
    let world = World::bare();
    assert_eq!(verb(&world, "exec", "-- echo '$HOME; x'").ok().one("ran")["output"], "$HOME; x");
    let ran =
        verb(&world, "exec", "--seconds 1 --bytes 8 -- sh -c 'seq 1000; setsid sleep 600 & wait'").exits(1);
    assert_eq!(pick(&ran.one("ran"), "exit output"), json!([null, "1\n2\n\n[3885 bytes left out]\n000"]));
    assert!(!world.is_running("sleep 600"));
}

#[test]
fn the_hook_holds_a_session_to_the_policy_that_it_began_under_and_never_loops() {
    let world = World::bare();
    world
        .commit(&[("th-gate.yaml", "checks: [{run: echo x >> log; grep -qx 42 answer}]"), ("deep/file", "")]);
    let hook = |name: &str| {
        world.write(
            "event",
            &json!({"hook_event_name": name, "session_id": "s", "cwd": world.path("shop/deep")}).to_string(),
        );
        verb(&world, "hook", "< $W/event").ok().records().remove(0)
    };
    assert_eq!([hook("SessionStart"), hook("Stop")], [json!({}), json!({})], "talk alone is not judged");
    world.commit(&[("th-gate.yaml", "")]);
    assert_has!(hook("Stop")["reason"], "th-gate.yaml is protected");
    assert_has!(hook("Stop")["systemMessage"], "still refuses");
    world.sh("cd shop; git checkout -q HEAD~ .; echo 42 > answer").ok();
    assert_eq!(hook("Stop"), json!({}));
    assert_has!(verb(&world, "hook", "< /dev/null").ok().stdout, "cannot read its event");
}
