//! A task's way from the queue to done.

use serde_json::json;
use th_testkit::{Signal, World, assert_has, pick};

use crate::{CHECKED, SOLVES, WAITS, fake, until_waiting};

#[test]
fn a_false_done_comes_back_and_a_true_one_is_verified() {
    for run in ["th-run drive --until-idle", "th-journal claim | th-run"] {
        let world =
            World::with_agent("has 'it says 41' && echo 42 > answer; echo Fixed; echo '**TH: done**'");
        world.write("shop/notes", "the operator's own");
        let id = world.new_task(
            r#"'Make the answer 42' --check 'grep -qx 42 answer || ! echo "it says $(cat answer)"'"#,
        );
        let ran = world.sh(run).ok();
        assert_eq!(
            ran.types(),
            "turn.started text turn.done receipt blocker turn.started text turn.done receipt task"
        );
        assert!(ran.records().iter().all(|record| record["id"] == id));
        assert_eq!(
            pick(&ran.one("task"), "state verified turns cost_usd branch result reason lease"),
            json!(["done", true, 2, null, format!("th/{id}"), "Fixed\n**TH: done**", null, null])
        );
        assert_eq!(world.on_branch(&id, "answer"), "42");
        assert_eq!(ran.all("receipt")[1]["tree"], world.git(&format!("rev-parse th/{id}^{{tree}}")));
        assert_eq!(
            (world.git("status --short --branch"), world.read("shop/answer")),
            ("## main\n?? notes".into(), "41\n".into())
        );
        assert_eq!(world.git("worktree list").lines().count(), 1);
        assert_eq!(world.sh(&format!("th-run logs {id:.4}")).ok().records(), ran.records()[..9]);
        assert_eq!((world.processes(), world.sh("ls $W/tmp").stdout), (vec![], "".into()));
    }
}

#[test]
fn verified_means_that_checks_said_something_about_this_task() {
    let world = World::with_agent("has CHANGE && echo x > file; echo 'TH: done'");
    let verified = |args: &str| {
        world.new_task(args);
        world.drive().ok().one("task")["verified"].clone()
    };
    assert_eq!([verified("CHANGE"), verified("nothing --check true")], [false, true]);
    world.commit(&[("th-gate.yaml", "checks: [{run: 'true'}]")]);
    assert_eq!([verified("nothing"), verified("CHANGE")], [false, true]);
}

#[test]
fn prose_never_completes_a_task() {
    let world = World::with_agent(
        "echo x >> log; echo 'All done! I could say TH: done now.'; echo 'TH: done'; echo 'But not yet.'",
    );
    world.settings("limits: {turns: 2}");
    world.new_task("x --check true");
    let ran = world.drive().exits(1);
    assert_eq!(pick(&ran.one("task"), "state reason"), json!(["blocked", "limit turns reached: 2 turns"]));
    assert!(ran.all("receipt").is_empty());
}

#[test]
fn an_agent_cannot_relax_the_policy() {
    let world = World::with_agent("echo 'checks: []' > th-gate.yaml; echo 'TH: done'");
    world.commit(&[("th-gate.yaml", "checks: [{run: grep -qx 42 answer}]")]);
    world.settings("limits: {turns: 1}");
    world.new_task("x");
    assert_eq!(world.drive().exits(1).column("blocker", "code"), json!(["protected-path", "check-failed"]));
}

#[test]
fn a_question_waits_for_its_answer_and_costs_no_turn() {
    let world = World::with_agent(
        "if has 'Answer: Use 42'; then echo 42 > answer; echo 'TH: done'; else echo draft > draft; echo 'TH: ask Which?'; fi",
    );
    world.settings("limits: {turns: 1}");
    let id = world.new_task(CHECKED);
    assert_eq!(pick(&world.drive().exits(1).one("task"), "state question"), json!(["needs_input", "Which?"]));
    assert_eq!(world.on_branch(&id, "draft"), "draft");
    world.sh(&format!("th-journal answer {id} Use 42")).ok();
    assert_eq!(pick(&world.drive().ok().one("task"), "state verified"), json!(["done", true]));
}

#[test]
fn continue_reopens_the_branch_even_after_it_was_merged_and_deleted() {
    let world = World::with_agent(
        "if has 'Add a footer'; then echo footer >> answer; else echo 42 > answer; fi; echo 'TH: done'",
    );
    let id = world.new_task(CHECKED);
    world.drive().ok();
    world.sh(&format!("th-journal continue {id} Add a footer")).ok();
    world.git(&format!("switch -q th/{id}"));
    assert_has!(world.drive().exits(1).one("task")["reason"], "is checked out in");

    world.git(&format!("switch -q main && git merge -q th/{id} && git branch -qd th/{id}"));
    world.sh(&format!("th-journal retry {id}")).ok();
    assert_eq!(world.drive().ok().one("task")["turns"], 2);
    assert_eq!(world.on_branch(&id, "answer"), "42\nfooter");
}

#[test]
fn an_amendment_during_a_turn_is_heard_before_the_task_ends() {
    let world =
        World::with_agent(&format!("if has 'Also this'; then touch also; else {WAITS}; fi; echo 'TH: done'"));
    let id = world.new_task("x");
    let drive = world.start("th-run drive --until-idle");
    until_waiting(&world, &id);
    world.sh(&format!("th-journal amend {id} Also this --check 'test -f also'; touch $W/go")).ok();
    assert_eq!(pick(&drive.finish().ok().one("task"), "verified turns"), json!([true, 2]));
}

#[test]
fn a_blocked_task_can_be_finished_by_hand_in_its_worktree() {
    let world = World::with_agent("echo 'TH: blocked I cannot count'");
    let id = world.new_task(CHECKED);
    assert_eq!(world.drive().exits(1).one("task")["reason"], "I cannot count");
    std::fs::write(world.worktree(&id).join("answer"), "42\n").unwrap();
    let lease =
        world.sh(&format!("th-journal retry {id} > /dev/null; th-journal claim")).ok().one("task")["lease"]
            .clone();
    assert_eq!(world.sh(&format!("th-journal done {id} --lease {lease}")).ok().one("task")["verified"], true);
    assert_eq!(world.on_branch(&id, "answer"), "42");
}

#[test]
fn the_prompt_holds_all_that_the_agent_needs_and_little_of_ours() {
    let world = World::with_agent(
        r#"printf '%s\n' "$prompt" > prompt; echo "$TH_PERSONA $TH_TASK $TH_TEAM" > env; echo NOTE; echo 'TH: done'"#,
    );
    world.write("tigers/personas/chief/prompt.md", "PERSONA");
    world.write("tigers/charter/goal.md", "CHARTER");
    world.commit(&[
        ("AGENTS.md", "PROJECT-RULES @docs/more.md"),
        ("docs/more.md", "IMPORTED"),
        ("CLAUDE.md", "@AGENTS.md\n"),
    ]);
    world.settings("limits: {turns: 2}");
    let id = world.new_task("BRIEF --check 'seq 100000; false'");
    world.drive().exits(1);
    let prompt = world.on_branch(&id, "prompt");
    for part in [
        "PERSONA",
        "CHARTER",
        "PROJECT-RULES",
        "IMPORTED",
        "BRIEF",
        "> NOTE",
        "exited with status 1",
        "100000",
    ] {
        assert_has!(prompt, part);
    }
    assert!(prompt.len() < 6000, "{} bytes", prompt.len());
    assert_eq!(world.on_branch(&id, "env"), format!("chief {id} {}", world.path("tigers").display()));
}

#[test]
fn a_missing_cli_is_one_error_and_other_personas_carry_on() {
    let world = World::with_agent(SOLVES);
    world.personas(&[
        "name: chief, vendor: command, command: [no-such-agent]",
        "name: other, $AGENT, access: full",
    ]);
    let (stuck, _) = (world.new_task("a"), world.new_task("b"));
    world.drive().fails(2, "chief needs `no-such-agent`");
    world.sh("th-run ask hello").fails(2, "chief needs `no-such-agent`");
    assert_eq!(
        world.sh(&format!("th-journal show {stuck}")).ok().column("event", "kind"),
        json!(["created"])
    );
    world.sh("th-journal claim | th-run").fails(2, "correct `command`");
    assert_eq!(pick(&world.task(&stuck), "state turns branch"), json!(["pending", 0, null]));

    world.new_task("c --persona other");
    assert_eq!(world.drive().exits(2).one("task")["state"], "done");
}

#[test]
fn an_idle_drive_calls_no_model_and_takes_new_tasks_and_personas() {
    let world = fake::claude("reply 'TH: done'");
    let mut drive = world.start("exec th-run drive");
    world.new_task("first --persona other");
    drive.next("task");
    world.sh("th-init --persona newcomer --access full --yes").ok();
    assert_eq!(fake::calls(&world), "");
    world.new_task("second --persona newcomer");
    assert_eq!(pick(&drive.next("task"), "state cost_usd tokens"), json!(["done", 0.01, 110]));
    drive.end(Signal::SIGTERM).ok();
    assert_eq!(fake::calls(&world), "a");
}

#[test]
fn logs_can_be_followed_and_old_ones_are_pruned() {
    let world = World::with_agent(&format!("echo raw >&2; {WAITS}; echo 'TH: done'"));
    let id = world.new_task("x");
    world.sh(&format!("th-run logs {id}")).fails(1, "has no log here");
    world.sh("touch -d '40 days ago' .th/logs/old.jsonl; truncate -s 600M .th/logs/huge.jsonl; touch -d '1 day ago' .th/logs/huge.jsonl").ok();
    let mut logs = world.start(&format!("th-run logs {id} -f"));
    let drive = world.start("th-run drive --until-idle");
    logs.next("turn.started");
    world.write("go", "");
    assert_eq!(logs.finish().ok().types(), "turn.started text turn.done");
    drive.finish().ok();
    assert_eq!(world.sh("ls .th/logs").stdout, format!("{id}.agent.log\n{id}.jsonl\n"));
    assert_eq!(world.sh(&format!("sort .th/logs/{id}.agent.log")).stdout, "TH: done\nraw\n");
}
