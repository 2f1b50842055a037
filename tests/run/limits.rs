//! Turns, money and context.

use serde_json::json;
use th_testkit::{Signal, World, assert_has, pick};

use crate::{CHECKED, WAITS, fake, until_waiting};

#[test]
fn three_fruitless_turns_end_a_task() {
    let world = World::with_agent("echo Working on it");
    world.new_task("x");
    let task = world.drive().exits(1).one("task");
    assert_eq!(pick(&task, "state turns"), json!(["blocked", 3]));
    assert_has!(task["reason"], "no progress");
}

#[test]
fn what_checks_write_is_not_progress() {
    let world = World::with_agent("echo 'TH: done'");
    let id = world.new_task("x --check 'date +%N > artifact; false'");
    assert_eq!(world.drive().exits(1).one("task")["turns"], 3);
    assert_eq!(world.git(&format!("diff --stat main th/{id}")), "");
}

#[test]
fn a_reader_needs_no_progress_and_keeps_no_change() {
    if !th_testkit::can_confine() {
        return;
    }
    let world = World::with_agent("cat answer; echo 42 > answer; echo new > new");
    world.personas(&["name: chief, $AGENT, access: read"]);
    world.settings("limits: {turns: 5}");
    let id = world.new_task("x");
    let ran = world.drive().exits(1);
    assert_eq!(ran.column("turn.done", "text"), json!(["41", "41", "41", "41", "41"]));
    assert_eq!(world.git(&format!("diff --stat main th/{id}")), "");
}

#[test]
fn the_turn_limit_survives_a_restart_and_retry_counts_anew() {
    let world = World::with_agent(&format!("echo x >> log; [ $(wc -l < log) != 2 ] || {{ {WAITS}; }}"));
    world.settings("limits: {turns: 4}");
    let id = world.new_task("x");
    let first = world.start("exec th-run drive");
    until_waiting(&world, &id);
    first.end(Signal::SIGKILL);
    assert_eq!(
        pick(&world.drive().exits(1).one("task"), "turns reason"),
        json!([4, "limit turns reached: 4 turns"])
    );
    assert_eq!(world.on_branch(&id, "log"), "x\nx\nx\nx");
    world.sh(&format!("th-journal retry {id}")).ok();
    assert_eq!(world.drive().exits(1).one("task")["turns"], 8);
}

#[test]
fn a_task_stops_at_its_price_but_a_finished_one_is_still_gated() {
    let world = fake::claude(
        "echo x >> log; case $line in *FINISH*) reply 'TH: done' 5 ;; *) reply more 0.4 ;; esac",
    );
    world.settings("limits: {task_usd: 1}");
    world.new_task("x");
    let ran = world.drive().exits(1);
    assert_eq!(ran.column("turn.done", "cost_usd"), json!([0.4, 0.4, 0.4]));
    assert_eq!(
        pick(&ran.one("task"), "state cost_usd reason"),
        json!(["blocked", 1.2, "limit task_usd reached: $1.20 of $1"])
    );
    world.new_task("FINISH");
    assert_eq!(world.drive().ok().one("task")["state"], "done");
}

#[test]
fn with_no_price_tokens_are_capped_and_the_cost_is_not_zero() {
    let world = fake::claude("echo x >> log; reply more 0");
    world.settings("limits: {task_tokens: 200}");
    world.new_task("x");
    let task = world.drive().exits(1).one("task");
    assert_eq!(
        pick(&task, "cost_usd tokens reason"),
        json!([null, 220, "limit task_tokens reached: 220 of 200 tokens"])
    );
    let status = world.sh("th-journal status --text").ok().stdout;
    assert!(status.contains("220 tokens") && !status.contains('$'), "{status}");
}

#[test]
fn the_days_budget_is_shared_by_chats_and_jobs_and_blocks_no_task() {
    th_testkit::clear_of_midnight();
    let world = fake::claude("reply 'TH: done' 1");
    world.settings("limits: {day_usd: 3}");
    world.sh("th-run ask hello").ok();
    (0..8).for_each(|_| drop(world.new_task("x")));
    assert_has!(world.drive().exits(1).stderr, "limit day_usd reached");
    let status = world.sh("th-journal status").ok().one("status");
    let done = status["counts"]["done"].as_u64().unwrap();
    assert!((2..=3).contains(&done), "at most the turns in flight overshoot: {status}");
    assert_eq!(pick(&status["counts"], "pending blocked"), json!([8 - done, 0]));
    let midnight =
        jiff::Timestamp::now().in_tz("UTC").unwrap().tomorrow().unwrap().start_of_day().unwrap().timestamp();
    assert_eq!(pick(&status["paused"][0], "account cause until"), json!([null, "budget", midnight]));

    let before = fake::calls(&world);
    world.drive().exits(1);
    assert_eq!(
        pick(&world.sh("th-run ask hello").exits(1).one("turn.failed"), "cause resets_at"),
        json!(["budget", midnight])
    );
    assert_eq!(fake::calls(&world), before);
    world.settings("limits: {day_usd: 30}");
    world.drive().ok();
}

#[test]
fn iters_takes_exactly_that_many_turns_of_one_conversation_and_then_the_gate() {
    let world = fake::claude("reply 'TH: done'");
    world.settings("limits: {turns: 2}");
    world.new_task("x --iters 5 --check true");
    let ran = world.drive().ok();
    assert_eq!((fake::calls(&world), ran.all("receipt").len()), ("aaaaa".into(), 1));
    assert_eq!(
        fake::prompts(&world)[4],
        "This is turn 5 of 5. Review the work so far critically, and improve on it."
    );

    world.new_task(&format!("{CHECKED} --iters 1"));
    assert_has!(
        world.drive().exits(1).one("task")["reason"],
        "limit iters reached: 1 turns; the check `grep"
    );
}

#[test]
fn compaction_comes_when_the_context_is_full_or_on_request_and_never_last() {
    let calls_of = |contexts: &str, flags: &str| {
        let world = fake::claude(&format!("reply ok 0.01 $(echo {contexts} | cut -d, -f $turn)"));
        world.new_task(&format!("x --iters 4 {flags}"));
        let compactions = world.drive().ok().all("compacted").len();
        let calls = fake::calls(&world);
        assert_eq!(compactions, calls.matches('-').count());
        calls
    };
    assert_eq!(calls_of("100,500,700,990", ""), "aaaa");
    assert_eq!(calls_of("100,800,100,990", ""), "aa-aa");
    assert_eq!(calls_of("1,1,1,1", "--compact-every 2"), "aa-aa");
}

#[test]
fn fresh_starts_each_turn_anew_with_the_notes() {
    let world = fake::claude("reply \"note number $turn\"");
    world.new_task("BRIEF --iters 3 --fresh");
    world.drive().ok();
    assert_eq!(fake::calls(&world), "abc");
    let last = &fake::prompts(&world)[2];
    ["BRIEF", "> note number 1", "> note number 2"].into_iter().for_each(|part| assert_has!(last, part));
}

#[test]
fn the_gate_follows_the_last_of_iters_even_if_that_turn_crashes() {
    let world = World::with_agent("[ -e answer.new ] && exit 3; echo 42 | tee answer.new > answer");
    world.new_task(&format!("{CHECKED} --iters 2"));
    assert_eq!(pick(&world.drive().ok().one("task"), "verified turns"), json!([true, 2]));
}

#[test]
fn a_heavy_thread_is_compacted_once_it_is_quiet() {
    let world = fake::claude("case $line in *HEAVY*) reply ok 0.01 70000 ;; *) reply ok ;; esac");
    world.write(
        "bin/claude",
        &world.read("bin/claude").replace("\"contextWindow\":1000", "\"contextWindow\":1000000"),
    );
    world.settings("limits: {compact_idle: 1ms}");
    let mut runner = world.start("th-run");
    runner.send(json!({"type": "turn", "id": "1", "thread": "light", "prompt": "hi"}));
    runner.next("turn.done");
    runner.send(json!({"type": "turn", "id": "2", "thread": "heavy", "prompt": "HEAVY"}));
    runner.next("compacted");
    runner.finish().ok();
    assert_eq!(fake::calls(&world), "ab-");
}
