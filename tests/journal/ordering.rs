//! Which task is claimed, and by whom.

use std::collections::HashSet;

use serde_json::json;
use th_testkit::pick;

use crate::{claim, team};

#[test]
fn eight_racing_processes_give_each_of_200_tasks_one_winner() {
    let world = team();
    world.sh(r#"yes '{"title":"t"}' | head -n 200 | th-journal new -"#).ok();
    let racers: Vec<_> = (0..8)
        .map(|_| {
            world.start("status=0; while [ $status = 0 ]; do th-journal claim; status=$?; done; exit $status")
        })
        .collect();
    let claims: Vec<_> = racers.into_iter().flat_map(|racer| racer.finish().exits(1).all("task")).collect();
    assert_eq!(claims.len(), 200);
    assert_eq!(claims.iter().map(|task| task["id"].to_string()).collect::<HashSet<_>>().len(), 200);
}

#[test]
fn first_users_can_race_to_create_the_journal() {
    let world = team();
    let racers: Vec<_> = (0..8).map(|_| world.start("th-journal new x --key same")).collect();
    let ids: HashSet<_> =
        racers.into_iter().map(|racer| racer.finish().ok().one("task")["id"].to_string()).collect();
    assert_eq!(ids.len(), 1);
}

#[test]
fn higher_priority_goes_first_and_then_the_oldest() {
    let world = team();
    world.sh("th-journal new low --priority -1; th-journal new old; th-journal new young; th-journal new high --priority 5").ok();
    assert_eq!(
        world.sh("while th-journal claim; do :; done").column("task", "title"),
        json!(["high", "old", "young", "low"])
    );
}

#[test]
fn a_task_waits_for_those_that_it_comes_after() {
    let world = team();
    let (a, b) = (world.new_task("a"), world.new_task("b"));
    let last = world.new_task(&format!("last --priority 9 --after {a:.5} --after {b}"));
    world.sh(&format!("th-journal claim {last}")).fails(1, &format!("waits for {a}, {b}"));
    world.sh(&format!("th-journal done {}", claim(&world, ""))).ok();
    let held = claim(&world, "");
    assert_eq!(world.sh("th-journal claim").exits(1).stdout, "");
    world.sh(&format!("th-journal done {held}; th-journal continue {a} again")).ok();
    assert_eq!(world.task(&last)["waiting_for"], json!([a]));
    world.sh(&format!("th-journal done {}", claim(&world, ""))).ok();
    assert!(claim(&world, "").starts_with(&last));
}

#[test]
fn cycles_are_refused() {
    let world = team();
    let a = world.new_task("a");
    let b = world.new_task(&format!("b --after {a}"));
    let c = world.new_task(&format!("c --after {b}"));
    for leader in [&a, &b, &c] {
        world.sh(&format!("th-journal amend {a} --after {leader}")).fails(2, "would wait for each other");
    }
    assert_eq!(world.task(&a)["after"], json!([]));
}

#[test]
fn cancelling_a_task_blocks_what_waits_for_it() {
    let world = team();
    let a = world.new_task("a");
    let b = world.new_task(&format!("b --after {a}"));
    world.sh(&format!("th-journal cancel {a}")).ok();
    assert_eq!(
        pick(&world.task(&b), "state reason"),
        json!(["blocked", format!("it comes after {a}, which was cancelled")])
    );
    world.sh(&format!("th-journal retry {a}")).ok();
    assert_eq!(pick(&world.task(&b), "state waiting_for"), json!(["pending", [a]]));
    world.sh(&format!("th-journal cancel {a}; th-journal amend {b} --no-after; th-journal retry {b}")).ok();
    assert!(claim(&world, "").starts_with(&b));
}
