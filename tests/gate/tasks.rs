//! The gate under th-run: what goes back to the agent, and what waits for the operator.

use serde_json::json;
use th_testkit::{World, assert_has, can_confine, pick};

use crate::suite::{self, WANTS_42};

#[test]
fn a_removal_that_the_agent_stands_by_waits_for_the_operators_waiver() {
    let world = World::with_agent(
        "rm -f tests/two; th-journal waive $TH_TASK test-removed Mine 2>&1; echo 'TH: done'",
    );
    suite::add_to(&world, "");
    let (id, allowed) =
        (world.new_task("Drop it"), world.new_task("Drop it too --allow-removing 'shop#two'"));
    world.drive().exits(1);
    assert_eq!(pick(&world.task(&allowed), "state verified turns"), json!(["done", true, 1]));
    let task = world.task(&id);
    assert_eq!(pick(&task, "state turns"), json!(["needs_input", 2]));
    assert_has!(
        task["question"],
        format!("shop#two\nAllow it with `th-journal waive {id} test-removed REASON`")
    );

    world.sh(&format!("th-journal waive {id} test-removed")).fails(2, "REASON is missing");
    world.sh(&format!("th-journal waive {id} test-failed Why not")).fails(1, "no blocker `test-failed`");
    world.sh(&format!("th-journal waive {id} test-removed It is obsolete")).ok();
    world.drive().ok();
    assert_eq!(pick(&world.task(&id), "state verified turns"), json!(["done", true, 2]));
    assert_has!(world.sh(&format!("th-journal show {id} --text")).stdout, "It is obsolete");
    world.sh("th-journal new x --allow-removing '{'").exits(2);
}

#[test]
fn a_waived_failure_is_done_and_not_verified() {
    let world = World::with_agent("echo 'exit 1' > tests/one; echo 'TH: done'");
    suite::add_to(&world, "");
    let id = world.new_task("x");
    world.drive().exits(1);
    world.sh(&format!("th-journal waive {id} test-failed Known")).ok();
    world.drive().ok();
    assert_eq!(pick(&world.task(&id), "state verified"), json!(["done", false]));
}

#[test]
fn an_agent_cannot_allow_removals_for_a_task_that_it_queues() {
    if can_confine() {
        let world = World::with_agent("th-journal new y --allow-removing '*' 2>&1; echo 'TH: done'");
        let id = world.new_task("x");
        world.drive().ok();
        assert_has!(world.task(&id)["result"], "only the operator can allow");
    }
}

#[test]
fn tdd_needs_only_the_order_of_turns() {
    let world = World::with_agent(&format!(
        "has 'Tests come first' || exit 1
         if [ ! -e tests/answer ]; then echo '{WANTS_42}' > tests/answer; has Hasty || {{ echo 'TH: continue'; exit; }}; fi
         echo 42 > answer; echo 'TH: done'"
    ));
    suite::add_to(&world, "tdd: true");
    let (patient, hasty) = (world.new_task("Patient"), world.new_task("Hasty"));
    world.drive().exits(1);
    assert_eq!(pick(&world.task(&patient), "state verified turns"), json!(["done", true, 2]));
    assert_eq!(world.task(&hasty)["blockers"][0]["code"], "no-red");
}

#[test]
fn a_task_waits_for_its_signature_and_spends_no_turn() {
    let world = World::with_agent("echo 42 > answer; echo 'TH: done'");
    if world.sh("ssh-keygen -qt ed25519 -N '' -f $W/ci").status == Some(127) {
        return;
    }
    suite::add_to(&world, &format!("signers: ['{}']", world.read("ci.pub").trim()));
    let id = world.new_task("x");
    world.drive().exits(1);
    assert_has!(world.task(&id)["question"], "no allowed signer has signed");
    world.sh(&format!(
        "git clone -qb th/{id} $W/shop $W/clone; cd $W/clone
         th-gate check --access full --base origin/main | th-gate sign --base origin/main --key $W/ci | th-gate accept"
    )).ok();
    world.sh(&format!("th-journal retry {id}")).ok();
    world.drive().ok();
    assert_eq!(pick(&world.task(&id), "state verified turns"), json!(["done", true, 1]));
}
