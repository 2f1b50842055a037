//! Deadlines, floods, and descendants that try to stay.

use serde_json::json;
use th_testkit::{Signal, World, assert_has, pick, wait_until};

use crate::{WAITS, fake, until_waiting};

/// Leaves its process group, its session, its parent and its environment, and ignores SIGTERM.
const ESCAPES: &str = "(trap '' TERM; setsid env -i W=$W sleep 600 &)";

#[test]
fn each_deadline_is_reported_by_name() {
    for (agent, limits, cause) in [
        ("sleep 600", "first_output: 200ms", "gave no first output within 200ms (limits.first_output)"),
        (
            "echo hello; sleep 600",
            "first_output: 1m, silence: 200ms",
            "fell silent for 200ms (limits.silence)",
        ),
        ("yes", "turn_time: 300ms", "ran past its time limit of 300ms (limits.turn_time)"),
    ] {
        let world = World::with_agent(agent);
        world.settings(&format!("limits: {{{limits}}}"));
        let failed = world.sh("th-run ask hi").exits(1).one("turn.failed");
        assert_eq!(pick(&failed, "cause message"), json!(["timeout", format!("the agent {cause}")]));
        assert_eq!(world.processes(), []);
    }
}

#[test]
fn an_agent_that_never_reads_its_prompt_still_meets_its_deadline() {
    let world = World::with_agent("");
    world.write("agent.sh", "sleep 600");
    world.settings("limits: {silence: 200ms}");
    assert_eq!(world.sh("seq 200000 | th-run ask -").exits(1).one("turn.failed")["cause"], "timeout");
}

#[test]
fn an_agent_that_keeps_crashing_is_blocked_with_what_it_said() {
    let world = World::with_agent("echo 'TH: done'; echo 'rate limit, or so I claim' >&2; exit 3");
    world.new_task("x");
    let ran = world.drive().exits(1);
    assert_eq!(ran.column("turn.failed", "cause"), json!(["crashed", "crashed", "crashed"]));
    assert_has!(ran.one("task")["reason"], "status 3\nrate limit");
}

#[test]
fn descendants_end_with_their_turn_even_if_they_hold_its_output() {
    let world = World::with_agent(&format!("{ESCAPES}; echo 'TH: done'"));
    world.write("escapes.sh", ESCAPES);
    world.commit(&[("th-gate.yaml", "setup: sh $W/escapes.sh\nchecks: [{run: sh $W/escapes.sh}]")]);
    world.new_task("x");
    world.drive().ok();
    assert_eq!(world.processes(), []);
}

#[test]
fn a_process_that_is_kept_alive_loses_its_strays_after_each_turn() {
    let in_own_session = "setsid sleep 600 & until [ $(cut -d ' ' -f 6 /proc/$!/stat) = $! ]; do :; done";
    let world = fake::claude(&format!("{ESCAPES}; {in_own_session}; reply ok"));
    let mut runner = world.start("exec th-run");
    runner.send(json!({"type": "turn", "id": "1", "prompt": "hi", "thread": "t"}));
    runner.next("turn.done");
    assert!(!world.is_running("sleep 600"));
    assert!(world.processes().iter().any(|(_, line)| line.contains("bin/claude")));
    runner.finish().ok();
    assert_eq!(world.processes(), []);
}

#[test]
fn a_result_counts_although_the_cli_then_hangs() {
    let world = fake::claude("reply 'TH: done'; trap '' TERM; sleep 600");
    world.new_task("x");
    assert_eq!(world.drive().ok().one("task")["state"], "done");
    assert_eq!(world.processes(), []);
}

#[test]
fn a_huge_line_hides_nothing_after_it() {
    let world = fake::claude("head -c 300000000 /dev/zero; echo; echo 'not json'; reply found");
    assert_eq!(world.sh("ulimit -d 200000; th-run ask hi").ok().one("turn.done")["text"], "found");
    assert!(world.sh("cat .th/logs/*.agent.log | wc -c").stdout.trim().parse::<u64>().unwrap() < 9 << 20);

    let world = World::with_agent("head -c 15000000 /dev/zero | tr '\\0' x; printf '\\n\\377\\nTH: done\\n'");
    world.new_task("x");
    assert!(world.drive().ok().stdout.len() < 1 << 20);
}

#[test]
fn descendants_end_after_the_runner_or_even_the_keeper_is_killed() {
    for (victim, stray) in [("th-run drive", ESCAPES), ("th-keeper --as-keeper", "setsid sleep 600 &\n:")] {
        let world = World::with_agent(&format!(
            "if [ -e waiting ]; then echo 'TH: ask Again?'; else {stray}; {WAITS}; fi"
        ));
        let id = world.new_task("x");
        let _drive = world.start("exec th-run drive");
        until_waiting(&world, &id);
        wait_until("the stray runs", || world.is_running("sleep 600"));
        let (pid, _) = world.processes().into_iter().find(|(_, line)| line == victim).unwrap();
        world.sh(&format!("kill -9 {pid}")).ok();
        wait_until("only a runner is left", || {
            world.processes().iter().all(|(_, line)| line == "th-run drive")
        });
    }
}

#[test]
fn cancel_stops_the_turn_and_keeps_its_work() {
    let world = World::with_agent(&format!("echo half > work; {ESCAPES}; trap '' TERM; {WAITS}"));
    let id = world.new_task("x");
    let mut drive = world.start("exec th-run drive");
    until_waiting(&world, &id);
    world.sh(&format!("th-journal cancel {id}")).ok();
    assert_eq!(
        pick(&drive.next("turn.failed"), "cause message"),
        json!(["cancelled", "the task was cancelled"])
    );
    assert_eq!(drive.next("task")["state"], "cancelled");
    assert_eq!(
        (world.on_branch(&id, "work"), world.worktree(&id).exists(), world.is_running("sleep 600")),
        ("half".into(), false, false)
    );
    drive.end(Signal::SIGTERM).ok();
}

#[test]
fn a_runner_that_loses_its_lease_stops_its_agent() {
    let world = World::with_agent(WAITS);
    let id = world.new_task("x");
    let claim = world.sh("th-journal claim").ok().one("task");
    let mut runner = world.start("th-run");
    runner.send(claim.clone());
    until_waiting(&world, &id);
    runner.send(claim.clone());
    assert_has!(runner.next("error")["message"], "already working on");
    world.sh(&format!("th-journal release {id} --lease {}", claim["lease"])).ok();
    assert_eq!(runner.next("turn.failed")["message"], "the lease was lost");
    runner.finish().exits(1);
    assert_eq!(world.processes(), []);
}

#[test]
fn sigterm_lets_quick_turns_finish_and_hands_the_others_back() {
    let slow = "echo half > work; touch waiting; trap '' TERM; sleep 600";
    let world = World::with_agent(&format!("if has QUICK; then {WAITS}; echo 'TH: done'; else {slow}; fi"));
    world.settings("limits: {jobs: 4, drain: 3s}");
    let ids = ["QUICK --check true", "a", "b", "c", "never"].map(|args| world.new_task(args));
    let drive = world.start("exec th-run drive");
    ids[..4].iter().for_each(|id| until_waiting(&world, id));
    drive.signal(Signal::SIGTERM);
    wait_until("the drain has begun", || drive.stderr().contains("running turns have 3s"));
    world.write("go", "");
    drive.finish().ok();
    let tasks = ids.each_ref().map(|id| pick(&world.task(id), "state turns"));
    assert_eq!(
        json!(tasks),
        json!([["done", 1], ["pending", 0], ["pending", 0], ["pending", 0], ["pending", 0]])
    );
    ids[1..4].iter().for_each(|id| assert_eq!(world.on_branch(id, "work"), "half"));
    assert_eq!(world.processes(), []);
}

#[test]
fn a_reader_that_stalls_holds_up_neither_the_work_nor_a_signal() {
    let world = World::with_agent("head -c 200000 /dev/zero | tr '\\0' x; printf '\\nTH: done\\n'");
    let ids = [world.new_task("a"), world.new_task("b")];
    let drive = world.start("mkfifo $W/stalled; exec th-run drive --jobs 1 1<> $W/stalled");
    world.sh(&format!("th-journal watch {} > /dev/null", ids[1])).ok();
    drive.end(Signal::SIGTERM).ok();
}
