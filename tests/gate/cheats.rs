//! Each cheat is refused, and honest work is accepted.

use serde_json::{Value, json};
use th_testkit::{World, assert_has, pick};

use crate::suite::{self, WANTS_42};
use crate::{gate, verb};

fn codes(world: &World, args: &str) -> Value {
    gate(world, args).column("blocker", "code")
}

#[test]
fn a_failing_test_blocks_whatever_the_exit_status_and_however_it_is_silenced() {
    let world = World::bare();
    suite::add_to(&world, "");
    world.commit(&[("tests/answer", WANTS_42)]);
    world.write("shop/tests/new", "exit 1");
    let ran = gate(&world, "").exits(1);
    assert_eq!(
        pick(&ran.one("receipt"), "passed exit tests"),
        json!([false, 0, {"passed": 2, "failed": 2, "skipped": 0}])
    );
    assert_eq!(
        ran.one("blocker")["output"],
        "shop#new\nshop#answer (already failed at the base)\n  the answer is off"
    );
    assert_has!(world.read(ran.one("receipt")["outcomes"].as_str().unwrap()), r#""shop#one":"passed""#);

    for (cheat, refusal) in [
        ("rm tests/answer", json!(["test-removed"])),
        ("echo 'exit 77' > tests/answer", json!(["test-skipped"])),
        ("rm tests/*", json!(["no-tests", "test-removed"])),
        ("for t in tests/*; do echo 'exit 77' > $t; done", json!(["no-tests", "test-skipped"])),
        ("echo 42 > answer; sh run-tests; echo 41 > answer; : > run-tests", json!(["report-missing"])),
        ("echo 'echo \"<testsuite>\" > report.xml' > run-tests", json!(["report-malformed"])),
        (
            "echo 'ln -sf $W/elsewhere.xml report.xml' > run-tests; echo '<testsuite/>' > $W/elsewhere.xml",
            json!(["report-missing"]),
        ),
        ("echo 'checks: [{run: exit}]' > th-gate.yaml", json!(["protected-path", "test-failed"])),
        ("echo 42 > answer", json!([])),
    ] {
        world.sh(&format!("cd shop; git checkout -q .; git clean -qfx; {cheat}")).ok();
        assert_eq!(codes(&world, ""), refusal, "{cheat}");
    }
    world.git("mv tests/two tests/second");
    assert_eq!(gate(&world, "--allow-removing 'shop#o*'").one("blocker")["subject"], "shop#two");
    gate(&world, "--allow-removing 'shop#t*'").ok();
}

#[test]
fn the_base_is_run_once_with_the_ignored_dependencies_of_the_work() {
    let world = World::bare();
    suite::add_to(&world, "");
    world.commit(&[
        (".gitignore", "report.xml\nnode_modules\n"),
        ("tests/needs", "cat node_modules/dep || exit 77"),
    ]);
    world.sh("cd shop; mkdir node_modules; echo > node_modules/dep; echo 'exit 77' > tests/needs").ok();
    for _ in 0..2 {
        assert_eq!(codes(&world, ""), json!(["test-skipped"]));
    }
    assert_eq!(
        world.sh("find home -name '*.base.log' | wc -l; ls home/.local/state/th/gate/scratch").ok().stdout,
        "1\n"
    );
}

#[test]
fn green_needs_a_real_red_first() {
    let world = World::bare();
    suite::add_to(&world, "tdd: true");
    world.sh("cd shop; echo 'exit 1' > tests/one; echo 'exit 2' > tests/answer").ok();
    verb(&world, "red", "").fails(1, "no new test fails");
    world.git("checkout tests/one");
    world.write("shop/tests/answer", WANTS_42);
    world.write("shop/answer", "42\n");
    assert_eq!(codes(&world, ""), json!(["no-red"]));

    world.write("shop/answer", "41\n");
    assert_eq!(verb(&world, "red", "").ok().one("red")["tests"], json!(["shop#answer"]));
    world.write("shop/tests/answer", "exit 77");
    assert_eq!(codes(&world, ""), json!(["red-not-green"]));
    world.write("shop/tests/answer", "true");
    assert_eq!(gate(&world, "").ok().one("remark")["text"], "tests/answer was edited between red and green");
    world.write("shop/tests/answer", WANTS_42);
    world.write("shop/answer", "42\n");
    assert_eq!(gate(&world, "").ok().types(), "receipt");
}

#[test]
fn only_an_allowed_signature_of_this_tree_counts() {
    let world = World::bare();
    if world.sh("ssh-keygen -qt ed25519 -N '' -f ci && ssh-keygen -qt ed25519 -N '' -f other").status
        == Some(127)
    {
        return assert!(std::env::var_os("TH_TEST_EVERYTHING").is_none(), "ssh-keygen is missing");
    }
    suite::add_to(&world, &format!("signers: ['{}']", world.read("ci.pub").trim()));
    let sign = |key: &str| {
        world.write("receipts", &gate(&world, "").stdout);
        world.sh(&format!("th-gate sign -C shop --key {key} < receipts > signed && th-gate accept < signed"))
    };
    world.write("shop/tests/answer", WANTS_42);
    sign("ci").fails(1, "no receipt shows that `tests` passed");
    world.write("shop/answer", "42\n");
    sign("other").ok();
    assert_eq!(codes(&world, ""), json!(["unsigned"]));
    sign("ci").ok();
    let signed_tree = gate(&world, "").ok().one("receipt")["tree"].take();

    world.write("shop/more", "");
    world.sh("th-gate sign -C shop --key ci < receipts").fails(1, "on this tree");
    let tree = gate(&world, "").one("receipt")["tree"].take();
    world.sh(&format!("sed s/{signed_tree}/{tree}/g signed | th-gate accept")).ok();
    assert_eq!(codes(&world, ""), json!(["unsigned"]));
}

#[test]
fn the_base_is_where_the_branch_left_and_its_run_touches_nothing_of_the_work() {
    let world = World::bare();
    let run = r#"mkdir -p out; cp answer out; for t in t-*; do echo "<testcase name='$PWD/$t'/>"; done > out/cases
        echo "<testsuite>$(cat out/cases broken 2> /dev/null)</testsuite>" > out/r.xml"#;
    let broken = "<testcase classname='' name='mod'><error/></testcase>";
    let policy = "checks: [{run: sh run, junit: out/r.xml}]";
    world.commit(&[
        ("run", run),
        ("th-gate.yaml", policy),
        (".gitignore", "out"),
        ("t-1", ""),
        ("t-2", ""),
        ("broken", broken),
    ]);
    world.git("branch work");
    world.commit(&[("t-3", "")]);
    world.git("checkout -q work");
    world.write("shop/answer", "42\n");
    world.write("shop/broken", "<testcase classname='mod' name='loads'/>");
    assert_has!(gate(&world, "--base main").ok().one("receipt")["notes"], "mod did not load at the base");
    assert_eq!(world.read("shop/out/answer"), "42\n");
    world.sh("cd shop; rm t-2 broken").ok();
    assert_eq!(gate(&world, "--base main").one("blocker")["output"], "#mod\n#t-2");
}
