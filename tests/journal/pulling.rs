//! The pull way: lanes, briefs, walking a workflow by hand, sweeping, and deferred requests.

use serde_json::json;
use th_testkit::{World, assert_has, has_namespaces, pick};

use crate::claim;

fn two_vendors() -> World {
    let (world, access) = (World::with_agent(""), if has_namespaces() { "sandbox" } else { "full" });
    world.personas(&[
        &format!("name: chief, access: {access}"),
        &format!("name: scout, vendor: codex, access: {access}"),
    ]);
    world
}

#[test]
fn two_interactive_agents_walk_a_workflow_each_in_its_lane() {
    let world = two_vendors();
    let id = world.new_task("Make it 42 --check 'grep -qx 42 answer' --workflow build-review");
    world.sh("CODEX_THREAD_ID=1 th-journal claim").exits(1);
    world.sh(&format!("th-journal claim {id} --lane codex")).fails(1, "another vendor");
    let take = |variable: &str| {
        let ran = world.sh(&format!("{variable}=1 th-journal claim --brief")).ok();
        (format!("{id} --lease {}", ran.one("task")["lease"].as_str().unwrap()), ran.one("brief"))
    };
    let answer = world.worktree(&id).join("answer");

    let (held, brief) = take("CLAUDECODE");
    assert_eq!(pick(&brief, "dir step"), json!([world.worktree(&id), "build"]));
    assert_has!(brief["text"], "You are chief");
    world.sh(&format!("th-journal revise {held} No")).fails(1, "no step that can send work back");
    assert_eq!(world.sh(&format!("th-journal done {held}")).exits(1).one("blocker")["code"], "check-failed");
    std::fs::write(&answer, "42\n").unwrap();
    assert_eq!(
        pick(&world.sh(&format!("th-journal done {held} Built")).ok().one("task"), "state step"),
        json!(["pending", "review"])
    );
    assert_eq!(
        pick(&world.sh("th-journal sweep --lane claude").ok().one("sweep"), "ready other_lanes next"),
        json!([0, 1, null])
    );

    let (held, brief) = take("CODEX_THREAD_ID");
    assert_has!(brief["text"], "build, by chief: done\n> Built");
    world
        .sh(&format!("cd {:?}; echo vandal > answer; git commit -qam Mine", brief["dir"].as_str().unwrap()))
        .ok();
    world.sh(&format!("th-journal revise {held} Again")).ok();

    // With no lane, one lease walks every step, and each ending prints the next brief.
    let held = claim(&world, "");
    world.sh(&format!("th-journal amend {id} Mind the cat")).ok();
    world.sh(&format!("th-journal done {held}")).fails(1, "something new");
    assert_has!(world.sh(&format!("th-journal brief {held}")).ok().one("brief")["text"], "Mind the cat");
    assert_eq!(world.sh(&format!("th-journal done {held} Rebuilt")).ok().one("brief")["read_only"], true);
    assert_eq!(
        pick(&world.sh(&format!("th-journal done {held} Fine")).ok().one("task"), "state verified result"),
        json!(["done", true, "Rebuilt"])
    );
    assert_eq!(world.on_branch(&id, "answer"), "42");
}

#[test]
fn a_sweep_frees_what_has_run_out_and_stays_short() {
    let world = two_vendors();
    world.commit(&[("th-gate.yaml", "protect: [answer]")]);
    let id = world.new_task("First");
    let stale = claim(&world, "");
    world.commit(&[("answer", "42\n")]);
    world.sh(r#"yes '{"title":"t"}' | head -n 300 | th-journal new - > /dev/null"#).ok();
    world.expire_leases();
    assert_eq!(
        world.sh("th-journal sweep --text").ok().stdout,
        format!(
            "Tasks  301 pending\nSwept  leases freed: 1, scheduled runs queued: 0\nReady  301 for you, 0 in other lanes\nNext   {id} First\n"
        )
    );
    world.sh(&format!("th-journal note {stale} x")).fails(1, "stale");
    // The work is still judged from where it began.
    assert_eq!(
        world.sh(&format!("th-journal done {}", claim(&world, ""))).exits(1).one("blocker")["code"],
        "protected-path"
    );
}

#[test]
fn a_deferred_request_becomes_one_task_however_many_shape_it() {
    let world = two_vendors();
    let request = world
        .sh("TH_SLACK_CHANNEL=C1 TH_SLACK_THREAD=1.2 th-journal defer Invoices look off")
        .ok()
        .one("deferred");
    let id = &request["id"].as_str().unwrap()[..4];
    assert_eq!(world.sh("th-journal sweep").ok().one("sweep")["deferred"], 1);
    let shaped = world
        .sh(&format!("for i in 1 2 3 4 5 6 7 8; do th-journal shape {id} Round each line & done; wait"))
        .ok();
    let task = world.sh("th-journal list").ok().one("task");
    assert_eq!(shaped.column("task", "id"), json!(vec![&task["id"]; 8]));
    assert_eq!(
        pick(&task, "brief origin"),
        json!(["Round each line\n\n## The request, as it was made\nInvoices look off", {"channel": "C1", "thread": "1.2"}])
    );
    assert_eq!(
        world
            .sh("th-journal defer Never mind | th-journal shape - --drop > /dev/null; th-journal deferred")
            .ok()
            .stdout,
        ""
    );
    world.sh("th-journal shape zzz").fails(2, "no deferred request");
}
