//! th-gate. The tests in this file run it by hand, with no team.

mod cheats;
mod reports;
mod suite;
mod tasks;
mod verbs;

use serde_json::json;
use th_testkit::{Ran, World, assert_has, has_namespaces, pick};

fn gate(world: &World, args: &str) -> Ran {
    verb(world, "check", args)
}

fn verb(world: &World, verb: &str, args: &str) -> Ran {
    let access = if has_namespaces() { "" } else { "--access full" };
    world.sh(&format!("cd $W/shop; th-gate {verb} {access} {args}"))
}

#[test]
fn a_receipt_names_the_tree_that_the_check_ran_on() {
    let world = World::bare();
    let refused = gate(&world, "--check 'echo why; grep -qx 42 answer'").exits(1);
    assert_eq!(
        pick(&refused.one("receipt"), "passed exit tree"),
        json!([false, 1, world.git("rev-parse HEAD^{tree}")])
    );
    assert_eq!(pick(&refused.one("blocker"), "code output"), json!(["check-failed", "why"]));
    assert_eq!(std::fs::read_to_string(refused.one("receipt")["log"].as_str().unwrap()).unwrap(), "why\n");

    world.write("shop/answer", "42\n");
    world.write("shop/new file", "untracked\n");
    let repository = || world.sh("cd shop; find .git -type f | sort | xargs cksum").ok().stdout;
    let before = repository();
    let passed = gate(&world, "--check 'grep -qx 42 answer'").ok();
    assert_eq!(repository(), before, "judging writes nothing to the repository");
    assert_eq!(passed.one("receipt")["tree"], world.git("add -A && git write-tree"));
}

#[test]
fn the_policy_comes_from_the_base_commit() {
    let world = World::bare();
    world.write("shop/th-gate.yaml", "checks: [{name: answer, run: grep -qx 42 answer}]\nprotect: [guard]\n");
    assert_eq!(
        gate(&world, "").exits(1).column("blocker", "subject"),
        json!(["answer"]),
        "with none there, the working copy's"
    );

    world.commit(&[]);
    world.commit(&[("th-gate.yaml", "checks: [{run: 'true'}]\n"), ("deep/guard", "")]);
    let ran = gate(&world, "--base HEAD~ --check true").exits(1);
    assert_eq!(ran.column("receipt", "name"), json!(["answer", "true"]));
    assert_eq!(ran.column("blocker", "subject"), json!(["deep/guard", "th-gate.yaml", "answer"]));
}

#[test]
fn a_check_that_edits_tracked_files_makes_its_receipt_stale() {
    let world = World::bare();
    gate(&world, "--check 'echo 1 > report; touch answer'").ok();
    gate(&world, "--check 'echo 2 > report'").ok();
    let ran = gate(&world, "--check 'echo 42 > answer' --check 'grep -qx 42 answer'").exits(1);
    assert_eq!(ran.types(), "receipt blocker");
    assert_eq!(ran.one("blocker")["code"], "stale-receipt");
}

#[test]
fn a_check_is_bounded_in_time_and_output_and_leaves_nothing_running() {
    let world = World::bare();
    let checks = "- {run: 'setsid sleep 601 & yes', timeout: 500ms}\n- {run: 'echo hi; sleep 602', silence: 300ms}\n- {run: 'sleep 603 &'}";
    world.write("shop/th-gate.yaml", &format!("checks:\n{checks}\n"));
    let ran = gate(&world, "").exits(1);
    assert_eq!(ran.column("receipt", "exit"), json!([null, null, 0]));
    assert_has!(ran.all("blocker")[0]["message"], "ran past its time limit of 500ms");
    assert_has!(ran.all("blocker")[1]["message"], "fell silent for 300ms");
    assert!(ran.stdout.len() < 6000);
    assert!(std::fs::metadata(ran.all("receipt")[0]["log"].as_str().unwrap()).unwrap().len() < 9 << 20);
    assert_eq!(world.processes(), []);
}

#[test]
fn it_works_in_a_subfolder_before_the_first_commit_and_outside_git() {
    let world = World::bare();
    world.commit(&[("api/th-gate.yaml", "checks: [{run: test -f th-gate.yaml}]")]);
    gate(&world, "-C api").ok();
    world.sh("git init -q fresh").ok();
    assert!(gate(&world, "-C ../fresh --check true").ok().one("receipt")["tree"].is_string());
    assert!(gate(&world, "-C ../bin --check true").ok().one("receipt")["tree"].is_null());
}

#[test]
fn nothing_to_check_is_no_pass_and_bad_input_is_trouble() {
    let world = World::bare();
    assert_eq!(gate(&world, "").exits(1).one("blocker")["code"], "no-checks");
    gate(&world, "--check ''").fails(2, "could never fail");
    gate(&world, "--check true --base nope").fails(2, "`nope` is not a commit");
    gate(&world, "--check true -C nowhere").fails(2, "cannot find nowhere");
    for (policy, cause) in [
        ("cheks: []", "th-gate.yaml:1: unknown key `cheks`"),
        ("checks:\n  - run:", "could never fail"),
        ("copy: [../../.ssh]", "not a path inside the project"),
        ("tdd: true", "needs a check with a `junit` report"),
    ] {
        world.write("shop/th-gate.yaml", policy);
        gate(&world, "").fails(2, cause);
    }
}
