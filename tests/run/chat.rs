//! Chat turns: `th-run ask`, and requests on standard input.

use serde_json::{Value, json};
use th_testkit::{Signal, World, assert_has, pick, wait_until};

use crate::fake;

fn turn(id: &str, thread: &str, prompt: &str) -> Value {
    json!({"type": "turn", "id": id, "thread": thread, "prompt": prompt})
}

#[test]
fn a_thread_is_one_conversation_in_order_across_restarts() {
    let world = fake::claude("reply $$");
    let mut runner = world.start("th-run");
    ["1", "2", "3"].into_iter().for_each(|id| runner.send(turn(id, "t", id)));
    let ran = runner.finish().ok();
    let pids = ran.column("turn.done", "text");
    assert_eq!(
        (ran.column("turn.done", "id"), &pids[1], &pids[2]),
        (json!(["1", "2", "3"]), &pids[0], &pids[0])
    );
    world.sh("th-run ask --thread t 4; th-run ask --thread other 5; th-run ask 6; th-run ask --thread t --persona second 7").ok();
    assert_eq!(fake::calls(&world), "aaaabcd");
    assert_eq!(fake::prompts(&world)[..6], ["1", "2", "3", "4", "5", "6"]);
    assert_eq!(world.sh("th-run ask --thread t 8").ok().one("turn.started")["persona"], "second");
}

#[test]
fn a_command_persona_is_told_the_thread_so_far() {
    let world = World::with_agent("if has 'Operator: I like tea'; then echo Tea; else echo Noted; fi");
    let ran =
        world.sh("th-run ask --thread t I like tea; echo 'What do I like?' | th-run ask --thread t -").ok();
    assert_eq!(ran.column("turn.done", "text"), json!(["Noted", "Tea"]));
}

#[test]
fn threads_run_side_by_side_and_never_wait_for_tasks() {
    let world = World::with_agent("has SLOW && sleep 600; echo ok");
    world.settings("limits: {jobs: 1}");
    world.new_task("SLOW");
    let mut runner = world.start("exec th-run");
    runner.send(world.sh("th-journal claim").one("task"));
    [("slow", "a", "SLOW"), ("queued", "a", "hi"), ("quick", "b", "hi")]
        .into_iter()
        .for_each(|(id, key, text)| runner.send(turn(id, key, text)));
    assert_eq!(runner.next("turn.done")["id"], "quick");

    runner.send(turn("slow", "c", "again"));
    assert_eq!(runner.next("error")["line"], 5);
    for id in ["queued", "slow"] {
        runner.send(json!({"type": "cancel", "id": id}));
        assert_eq!(pick(&runner.next("turn.failed"), "id cause"), json!([id, "cancelled"]));
    }
    runner.signal(Signal::SIGINT);
    wait_until("the drain has begun", || runner.stderr().contains("stopping"));
    assert_eq!(runner.end(Signal::SIGINT).exits(2).one("task")["state"], "pending");
}

#[test]
fn only_a_few_idle_processes_are_kept() {
    let world = fake::claude("reply $$");
    world.settings("limits: {idle_agents: 2}");
    let mut runner = world.start("th-run");
    let mut pid_of = |thread| {
        runner.send(turn(&fastrand::u64(..).to_string(), thread, "hi"));
        runner.next("turn.done")["text"].clone()
    };
    let [a, _, c] = ["a", "b", "c"].map(&mut pid_of);
    wait_until("two are left", || {
        world.processes().iter().filter(|(_, line)| line.contains("bin/claude")).count() == 2
    });
    assert!(pid_of("c") == c && pid_of("a") != a);
    assert_eq!(fake::calls(&world), "abcca");
}

#[test]
fn a_permit_is_passed_out_and_denied_when_nobody_can_answer() {
    if !th_testkit::has_namespaces() {
        return;
    }
    let asks = r#"echo '{"type":"control_request","request_id":"r","request":{"subtype":"can_use_tool","tool_name":"Write","input":{"file_path":"/etc/x"}}}'"#;
    let world = fake::claude(&format!(
        "{asks}; read -r answer; case $answer in *allow*) reply allowed ;; *) reply denied ;; esac"
    ));
    world.personas(&["name: chief"]);
    ["bin/bwrap", "bin/socat"].into_iter().for_each(|helper| world.write(helper, "#!/bin/sh"));
    let mut runner = world.start("th-run");
    for (id, allow) in [("1", Some(true)), ("2", Some(false)), ("3", None)] {
        runner.send(turn(id, "t", "hi"));
        assert_eq!(pick(&runner.next("permit.asked"), "id tool detail"), json!([id, "Write", "/etc/x"]));
        allow.inspect(|allow| runner.send(json!({"type": "permit", "id": id, "allow": allow})));
    }
    assert_eq!(runner.finish().ok().column("turn.done", "text"), json!(["allowed", "denied", "denied"]));
    assert_eq!(world.sh("th-run ask hi").ok().one("turn.done")["text"], "denied");
}

#[test]
fn bad_requests_are_reported_and_the_rest_run() {
    let world = World::with_agent("echo ok");
    let unclaimed = world.sh("th-journal new x").one("task");
    let mut runner = world.start("th-run");
    for request in [
        json!({"type": "turn", "id": "1"}),
        json!({"type": "turn", "id": "2", "prompt": "x", "persona": "nobody"}),
        unclaimed,
        json!({"type": "hit"}),
    ] {
        runner.send(request);
    }
    runner.send(turn("../odd id", "../odd key", "hi"));
    let ran = runner.finish().exits(2);
    assert_eq!(ran.column("error", "code"), json!(["bad-record", "unknown-persona", "not-claimed"]));
    assert_eq!(world.sh("th-run logs '../odd id'").ok().one("turn.done"), ran.one("turn.done"));
    assert_eq!(world.sh("th-run < /dev/null").ok().stdout, "");
}

#[test]
fn with_no_team_ask_works_in_the_current_folder() {
    if !th_testkit::has_namespaces() {
        return;
    }
    let world = fake::claude("reply \"$PWD\"");
    ["bin/bwrap", "bin/socat"].into_iter().for_each(|helper| world.write(helper, "#!/bin/sh"));
    let ran = world.sh("cd $W/shop; th-run ask --thread t where; th-run ask --thread t again").ok();
    assert_eq!(ran.column("turn.done", "text"), json!([world.path("shop"), world.path("shop")]));
    assert_eq!(fake::calls(&world), "aa");
    assert_has!(
        world.sh("cd $W/shop; th-run ask --persona gemini hi").exits(2).stderr,
        "claude, codex, opencode"
    );
}
