//! `land: merge` and `land: {run: …}`.

use serde_json::json;
use th_testkit::{World, assert_has, pick};

use crate::{CHECKED, SOLVES, WAITS, until_waiting};

#[test]
fn merge_gates_the_merged_result_and_fast_forwards() {
    let world = World::with_agent(&format!(
        "if has 'Not done yet'; then rm -f poison; else {WAITS}; rm waiting; fi; {SOLVES}"
    ));
    world.settings("land: merge");
    world.commit(&[("th-gate.yaml", "protect: [guard]")]);
    let id = world.new_task(&format!("{CHECKED} --check '! test -e poison'"));
    let drive = world.start("th-run drive --until-idle");
    until_waiting(&world, &id);
    world.commit(&[("poison", ""), ("guard", "the operator may change this")]);
    world.write("go", "");
    let ran = drive.finish().ok();
    assert_eq!(ran.column("blocker", "subject"), json!(["! test -e poison"]));
    assert_eq!(ran.one("task")["commit"], world.git("rev-parse main"));
    assert_eq!((world.read("shop/answer"), world.git("status --short")), ("42\n".into(), "".into()));
}

#[test]
fn a_conflict_goes_back_to_the_agent_and_markers_never_land() {
    let world = World::with_agent(&format!(
        "if [ -e tried ]; then echo 42 > answer; elif has 'answer conflicts'; then touch tried; else {WAITS}; echo 42 > answer; fi; echo 'TH: done'"
    ));
    world.settings("land: merge");
    let id = world.new_task("x --check 'grep -qx 42 answer'");
    let drive = world.start("th-run drive --until-idle");
    until_waiting(&world, &id);
    world.commit(&[("answer", "43\n")]);
    world.write("go", "");
    assert_eq!(drive.finish().ok().column("blocker", "code"), json!(["merge-conflict", "merge-conflict"]));
    assert_eq!(
        (world.read("shop/answer"), world.git("log -m -G'<<<<' --oneline")),
        ("42\n".into(), "".into())
    );
}

#[test]
fn a_target_that_moves_during_the_gate_is_merged_and_gated_again() {
    let world = World::with_agent(SOLVES);
    world.settings("land: merge");
    let id = world.new_task(&format!("x --check '{WAITS}'"));
    let drive = world.start("th-run drive --until-idle");
    until_waiting(&world, &id);
    world.commit(&[("late", "")]);
    world.write("go", "");
    assert_eq!(drive.finish().ok().all("receipt").len(), 2);
    assert_eq!(world.git("ls-files"), "answer\nlate");
}

#[test]
fn a_checkout_with_uncommitted_changes_is_never_disturbed() {
    for (file, cleanup) in [("notes", "checkout -q notes"), ("new", "clean -qf"), ("ignored", "clean -qfx")] {
        let world = World::with_agent("echo agent | tee new > ignored; : > .gitignore; echo 'TH: done'");
        world.settings("land: merge");
        world.commit(&[("notes", ""), (".gitignore", "ignored")]);
        world.write(&format!("shop/{file}"), "mine");
        let (id, before) = (world.new_task("x --check true"), world.git("rev-parse HEAD"));
        let task = world.drive().exits(1).one("task");
        assert_eq!(pick(&task, "state verified"), json!(["blocked", false]));
        assert_has!(task["reason"], "has not landed");
        assert_eq!(
            (world.git("rev-parse HEAD"), world.read(&format!("shop/{file}"))),
            (before, "mine".into())
        );

        world.git(cleanup);
        let ran = world.sh(&format!("th-journal retry {id} > /dev/null; th-run drive --until-idle")).ok();
        assert_eq!((ran.types(), world.read("shop/new")), ("receipt task".into(), "agent\n".into()));
    }
}

#[test]
fn merge_moves_a_branch_that_is_no_longer_checked_out() {
    let world = World::with_agent(&format!("{WAITS}; {SOLVES}"));
    world.settings("land: merge");
    let id = world.new_task(CHECKED);
    let drive = world.start("th-run drive --until-idle");
    until_waiting(&world, &id);
    world.git("switch -qc elsewhere; echo dirty > answer; touch $W/go");
    drive.finish().ok();
    assert_eq!((world.git("show main:answer"), world.read("shop/answer")), ("42".into(), "dirty\n".into()));
}

#[test]
fn a_task_is_done_only_once_its_landing_command_succeeds() {
    let world = World::with_agent(SOLVES);
    world.settings(r#"land: {run: 'git push -q $W/remote HEAD && echo "$TH_TITLE $TH_BRANCH" > $W/landed'}"#);
    let id = world.new_task("'$(touch $W/injected)' --check true");
    assert_has!(world.drive().exits(1).one("task")["reason"], "does not appear to be a git repository");
    let ran = world
        .sh(&format!(
            "git init -q --bare $W/remote; th-journal retry {id} > /dev/null; th-run drive --until-idle"
        ))
        .ok();
    assert_eq!(pick(&ran.one("task"), "state turns"), json!(["done", 1]));
    assert_eq!(world.read("landed"), format!("$(touch $W/injected) th/{id}\n"));
    assert_eq!(world.sh(&format!("git -C $W/remote show th/{id}:answer")).stdout, "42\n");
}

#[test]
fn a_landing_script_that_the_agent_rewrote_is_not_run() {
    let world = World::with_agent("echo 'touch $W/escaped' > deploy.sh; echo 'TH: done'");
    world.commit(&[("deploy.sh", "")]);
    world.settings("land: {run: 'true && X=1 sh -e ./deploy.sh'}");
    world.new_task("x");
    assert_has!(world.drive().exits(1).one("task")["reason"], "the task changed ./deploy.sh");
    assert!(!world.path("escaped").exists());
}

#[test]
fn a_conflict_with_no_markers_stays_until_the_agent_has_touched_it() {
    let world = World::with_agent(&format!(
        "if [ -e ignored-it ]; then rm answer; elif has 'answer conflicts'; then touch ignored-it; else {WAITS}; echo 42 > answer; fi; echo 'TH: done'"
    ));
    world.settings("land: merge");
    let id = world.new_task("x");
    let drive = world.start("th-run drive --until-idle");
    until_waiting(&world, &id);
    world.git("rm -q answer && git commit -qm Remove && touch $W/go");
    assert_eq!(drive.finish().ok().column("blocker", "code"), json!(["merge-conflict", "merge-conflict"]));
    assert!(!world.path("shop/answer").exists());
}

#[test]
fn with_no_branch_to_land_on_nothing_is_spent() {
    let world = World::with_agent(SOLVES);
    world.settings("land: merge");
    world.git("switch -q --detach");
    let id = world.new_task("x");
    assert_eq!(pick(&world.drive().exits(1).one("task"), "state turns"), json!(["blocked", 0]));
    world
        .sh(&format!("git -C $W/shop switch -q main; th-journal retry {id}; th-run drive --until-idle"))
        .ok();
    assert_eq!(world.read("shop/answer"), "42\n");
}
