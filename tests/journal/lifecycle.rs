//! One task's way through its states, worked by hand.

use serde_json::json;
use th_testkit::{Signal, assert_has, pick};

use crate::{claim, team};

#[test]
fn done_goes_through_the_gate() {
    let world = team();
    let id = world.new_task("Make the answer 42 --check 'grep -qx 42 answer'");
    let held = claim(&world, "");
    world.sh(&format!("echo Looking | th-journal note {held} -; th-journal renew {held}")).ok();

    let refused = world.sh(&format!("th-journal done {held}")).exits(1);
    assert_eq!(
        (refused.types(), &refused.one("task")["state"]),
        ("receipt blocker task".into(), &json!("in_progress"))
    );

    world.write("shop/answer", "42\n");
    let done = world.sh(&format!("th-journal done {held} It is 42")).ok().one("task");
    assert_eq!(
        pick(&done, "state verified result lease blockers"),
        json!(["done", true, "It is 42", null, []])
    );
    let history = world.sh(&format!("th-journal show {id:.4}")).ok();
    assert_eq!(
        history.column("event", "kind"),
        json!(["created", "claimed", "note", "gated", "gated", "done"])
    );
    assert!(!history.stdout.contains(held.rsplit(' ').next().unwrap()), "only `claim` prints a lease");
}

#[test]
fn committing_a_looser_policy_after_the_claim_does_not_help() {
    let world = team();
    world.commit(&[("th-gate.yaml", "checks: [{run: grep -qx 42 answer}]")]);
    world.new_task("x");
    let held = claim(&world, "");
    world.commit(&[("th-gate.yaml", "checks: []")]);
    assert_eq!(
        world.sh(&format!("th-journal done {held}")).exits(1).column("blocker", "code"),
        json!(["protected-path", "check-failed"])
    );
}

#[test]
fn a_stale_lease_is_refused_by_every_verb() {
    let world = team();
    let id = world.new_task("x");
    let stale = claim(&world, "");
    world.sh(&format!("th-journal claim {id}")).fails(1, "is in_progress");
    world.sh(&format!("th-journal release {stale}")).ok();
    let current = claim(&world, &id);
    for verb in ["note", "renew", "done", "release", "block", "ask"] {
        world.sh(&format!("th-journal {verb} {stale} text")).fails(1, "is stale");
        world.sh(&format!("th-journal {verb} {id} text")).fails(2, "--lease is missing");
    }
    world.sh(&format!("th-journal cancel {id}")).ok();
    world.sh(&format!("th-journal note {current} text")).fails(1, "the task is cancelled");
}

#[test]
fn a_lease_that_has_run_out_passes_to_the_next_claimer() {
    let world = team();
    let id = world.new_task("x");
    let old = claim(&world, "");
    world.expire_leases();
    world.sh(&format!("th-journal note {old} late")).fails(1, "it has run out");
    assert!(claim(&world, "").starts_with(&id));
}

#[test]
fn a_question_stands_first_until_it_is_answered() {
    let world = team();
    let (other, id) = (world.new_task("Other"), world.new_task("Move the API"));
    world.sh(&format!("th-journal ask {} Keep v1?", claim(&world, &id))).ok();
    let prominent = format!(
        "{id}  NEEDS INPUT  chief  -  Move the API\n          Keep v1?\n          th-journal answer {id} TEXT\n"
    );
    assert_eq!(
        world.sh("th-journal list --text").ok().stdout,
        format!("{prominent}{other}  pending      chief  -  Other\n")
    );
    assert_eq!(
        world.sh("th-journal status --text").ok().stdout,
        format!(
            "Tasks  1 needs input, 1 pending\n24 h   nothing has ended\nToday  no spending reported\n\
             Drive  none is running; start one with `th-run drive`\n\n\
             Needs you  th-journal answer ID TEXT\n{id}  NEEDS INPUT  -  Move the API\n          Keep v1?\n"
        )
    );
    world.sh(&format!("th-journal retry {id}")).fails(1, "th-journal answer");
    world.sh(&format!("th-journal answer {id} ' '")).fails(2, "TEXT is empty");
    let answered = world.sh(&format!("th-journal answer {id} Yes")).ok().one("task");
    assert_eq!(pick(&answered, "state question"), json!(["pending", null]));
}

#[test]
fn finished_tasks_can_be_reopened() {
    let world = team();
    let id = world.new_task("x");
    let after =
        |line: String| pick(&world.sh(&format!("th-journal {line}")).ok().one("task"), "state reason");
    assert_eq!(after(format!("block {} No database", claim(&world, ""))), json!(["blocked", "No database"]));
    assert_eq!(after(format!("retry {id}")), json!(["pending", null]));
    assert_eq!(
        after(format!("done {}", claim(&world, ""))),
        json!(["done", "not verified: no check covers this task"])
    );
    world.sh(&format!("th-journal cancel {id}")).fails(1, "th-journal continue");
    assert_eq!(world.sh("th-journal list").ok().stdout, "");
    assert_eq!(
        world.sh("th-journal list --all; th-journal list --state done").ok().column("task", "id"),
        json!([id, id])
    );
    assert_eq!(after(format!("continue {id} More")), json!(["pending", null]));
    assert_eq!(after(format!("cancel {id} Never mind")), json!(["cancelled", "Never mind"]));
}

#[test]
fn amend_replaces_only_what_it_is_given() {
    let world = team();
    let id = world.new_task("Old --check a --check b");
    let amended =
        world.sh(&format!("th-journal amend {id} --title New --priority -2 --check c")).ok().one("task");
    assert_eq!(pick(&amended, "title brief priority checks"), json!(["New", "Old", -2, ["c"]]));
    assert_eq!(world.sh(&format!("th-journal amend {id} --no-checks")).ok().one("task")["checks"], json!([]));
    world.sh(&format!("th-journal amend {id} --persona chef")).fails(2, "did you mean `chief`?");
    world.sh(&format!("th-journal amend {id}")).fails(2, "give TEXT");
}

#[test]
fn a_brief_comes_from_words_a_file_or_records() {
    let world = team();
    world.write("prd.md", "\u{feff}Draft\r\n\r\n# Add search\r\nBody\r\n");
    let task = world.sh("th-journal new --prd $W/prd.md").ok().one("task");
    assert_eq!(pick(&task, "title brief"), json!(["Add search", "Draft\n\n# Add search\nBody"]));

    world.write("in", "{\"title\":\"a\",\"key\":\"k\"}\n{\"title\":\"b\",\"after\":[\"k\"],\"checks\":[\"own\"]}\n{\"title\":\"c\",\"key\":\"k\"}\n");
    let tasks = world.sh("th-journal new - --check shared < $W/in").ok().all("task");
    assert_eq!(tasks[2], tasks[0], "a repeated key gives the first task");
    assert_eq!(pick(&tasks[1], "after checks"), json!([[tasks[0]["id"]], ["own", "shared"]]));
}

#[test]
fn bad_tasks_are_refused_and_add_nothing() {
    let world = team();
    for (line, cause) in [
        ("printf 'caf\\351' > $W/f; th-journal new --prd $W/f", "save it as UTF-8"),
        ("th-journal new \"$(printf 'caf\\351')\"", "is not UTF-8"),
        ("head -c 2000000 /dev/zero | tr '\\0' x | th-journal new --prd -", "1 MiB at most"),
        ("th-journal new --prd missing.md", "cannot read missing.md"),
        ("th-journal new ' '", "has no text"),
        ("th-journal new x --persona nobody", "no persona `nobody`"),
        ("th-journal new x --after zzz", "no task `zzz`"),
        ("th-journal new x --check ''", "a check is empty"),
        ("th-journal new x --project nowhere", "cannot find"),
        ("th-journal show ''", "no task"),
    ] {
        world.sh(line).fails(2, cause);
    }
    assert_eq!(world.sh("th-journal list --all").ok().stdout, "");
}

#[test]
fn a_prefix_must_be_unique() {
    let world = team();
    let ran = world.sh(r#"yes '{"title":"t"}' | head -n 40 | th-journal new -"#).ok();
    let initials: Vec<String> =
        ran.all("task").iter().map(|task| task["id"].as_str().unwrap()[..1].into()).collect();
    let shared = initials.iter().find(|a| initials.iter().filter(|b| a == b).count() > 1).unwrap();
    world.sh(&format!("th-journal cancel {shared}")).fails(2, "give more of the id");
}

#[test]
fn watch_prints_changes_as_they_happen() {
    let world = team();
    let id = world.new_task("x");
    let (mut all, mut one) =
        (world.start("exec th-journal watch"), world.start(&format!("th-journal watch {id}")));
    // Events from before a watcher began are not printed, so make some until both have begun.
    let mut nudges = world.start(&format!(
        "while th-journal amend {id} hello > /dev/null && [ ! -e $W/enough ]; do :; done; echo {{}}"
    ));
    assert_eq!(pick(&all.next("event"), "task kind text"), json!([id, "amended", "hello"]));
    one.next("event");
    world.write("enough", "");
    nudges.next_line();
    world.sh(&format!("th-journal cancel {id}")).ok();
    assert_eq!(all.next("task")["state"], "cancelled");
    assert_eq!(one.finish().exits(1).one("task")["state"], "cancelled");
    assert_has!(all.end(Signal::SIGTERM).stdout, r#""kind":"cancelled""#);
}

#[test]
fn what_lay_in_the_checkout_before_the_claim_verifies_nothing() {
    let world = team();
    world.commit(&[("th-gate.yaml", "checks: [{run: 'true'}]")]);
    world.sh("touch -d yesterday $W/shop/notes").ok();
    let verified_after = |work: &str| {
        world.new_task("x");
        world.sh(&format!("{work}; th-journal done {}", claim(&world, ""))).ok().one("task")["verified"]
            .clone()
    };
    assert_eq!([verified_after("true"), verified_after("echo 42 > $W/shop/answer")], [false, true]);
}
