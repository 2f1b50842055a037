//! Workflows under th-run: routing, caps, steps side by side, playbooks and appended steps.

use serde_json::{Value, json};
use th_testkit::{Signal, World, assert_has, can_confine, pick, wait_until};

use crate::{CHECKED, WAITS, until_waiting};

/// A team of `chief` and `scout`, in which `at STEP` tells the agent which step it is in.
fn team(script: &str) -> World {
    let world = World::with_agent(&format!("at() {{ has \"Your step: $1.\"; }}\n{script}"));
    let access = if can_confine() { "sandbox" } else { "full" };
    world.personas(&[
        &format!("name: chief, $AGENT, access: {access}"),
        &format!("name: scout, $AGENT, access: {access}"),
    ]);
    world
}

/// Each verdict, as `step persona verdict`.
fn route(world: &World, id: &str) -> Vec<String> {
    let events = world.sh(&format!("th-journal show {id}")).ok().all("event");
    let word = |event: &Value, field: &str| event[field].as_str().unwrap().to_owned();
    let steps = events.iter().filter(|event| event["kind"] == "stepped");
    steps.map(|event| ["step", "persona", "verdict"].map(|field| word(event, field)).join(" ")).collect()
}

const BUILDS_AND_REVIEWS: &str = r#"
    if at build; then echo 42 > answer; has '> Add notes' && echo x > notes; echo 'Built it'; echo 'TH: done'
    else has '> Built it' || exit 9; echo vandal > answer; touch litter
        if [ -e notes ]; then echo 'TH: done'; else echo 'Add notes'; echo 'TH: revise no notes'; fi
    fi"#;

#[test]
fn build_review_goes_round_and_keeps_nothing_of_the_reviewers() {
    let world = team(BUILDS_AND_REVIEWS);
    world.settings("land: merge");
    let id = world.new_task(&format!("{CHECKED} --workflow build-review"));
    let task = world.sh("th-journal claim | th-run").ok().one("task");
    assert_eq!(pick(&task, "verified turns persona result"), json!([true, 4, "chief", "Built it\nTH: done"]));
    assert_eq!(
        route(&world, &id),
        ["build chief done", "review scout revise", "build chief done", "review scout done"]
    );
    assert_eq!((world.git("ls-files"), world.read("shop/answer")), ("answer\nnotes".into(), "42\n".into()));
}

#[test]
fn the_shipped_workflows_work_for_a_team_of_one() {
    let world = World::with_agent(
        "if has 'step: research'; then echo 'It is 41'; else echo Fine; fi; echo 'TH: done'",
    );
    world.commit(&[("th-gate.yaml", "checks: [{run: 'false'}]")]);
    let id = world.new_task("What is the answer --workflow research-critique");
    assert_eq!(pick(&world.drive().ok().one("task"), "state result"), json!(["done", "It is 41\nTH: done"]));
    assert_eq!(route(&world, &id), ["research chief done", "critique chief done"]);
}

#[test]
fn visits_are_capped_and_a_retry_counts_them_anew() {
    let world = team(
        "if at build || [ -e $W/go ]; then echo 42 > answer; echo 'TH: done'; else echo 'TH: revise never good'; fi",
    );
    let id = world.new_task(&format!("{CHECKED} --workflow build-review"));
    let task = world.drive().exits(1).one("task");
    assert_eq!(pick(&task, "state turns step"), json!(["blocked", 8, "build"]));
    assert_eq!(task["reason"], "limit visits reached: step `build` has had its 4; TH: revise never good");
    let shown = world.sh(&format!("th-journal show {id} --text")).ok().stdout;
    assert_has!(
        shown,
        "  ▶ build   chief  4 of 4 visits\n  └─ done → review\n  ● review  scout  read-only\n  ├─ revise → build\n  └─ done → end\n  ○ end\n"
    );
    world.write("go", "");
    assert_eq!(
        world.sh(&format!("th-journal retry {id} > /dev/null; th-run drive --until-idle")).ok().one("task")["verified"],
        true
    );
}

#[test]
fn a_steps_time_stops_its_agent() {
    let world = team("sleep 600");
    world.write("tigers/workflow/slow.yaml", "steps: [{id: think, instructions: Think, time: 300ms}]");
    world.new_task("x --workflow slow");
    let task = world.drive().exits(1).one("task");
    assert_eq!(task["turns"], 1);
    assert_has!(task["reason"], "limit time reached: step `think` has had its 300ms");
}

#[test]
fn each_step_meets_the_part_of_the_gate_that_is_its_own() {
    let world = team(
        r#"if at red; then touch broken; elif at design; then rm broken; touch plan; elif at rescue; then echo 42 > answer
           elif at build; then echo 'TH: blocked too hard'; exit; fi; echo 'TH: done'"#,
    );
    world.commit(&[("th-gate.yaml", "checks: [{name: project, run: test ! -e broken}]")]);
    world.write(
        "tigers/workflow/long.yaml",
        "steps:\n- {id: red, instructions: x, gate: false}\n- {id: design, instructions: x, checks: test -f plan}\n\
         - {id: build, instructions: x, done: end, blocked: rescue}\n- {id: rescue, persona: scout, instructions: x}",
    );
    let id = world.new_task(&format!("{CHECKED} --workflow long"));
    let ran = world.drive().ok();
    assert_eq!(
        ran.column("receipt", "name"),
        json!(["project", "test -f plan", "project", "grep -qx 42 answer"])
    );
    assert_eq!(route(&world, &id)[2..], ["build chief blocked", "rescue scout done"]);
    assert_eq!(world.git(&format!("log -1 --format=%an th/{id}")), "scout");
}

#[test]
fn a_conflict_at_the_landing_goes_back_to_the_builder_and_is_reviewed_again() {
    let world = team(&format!("if at build; then echo 42 > answer; else {WAITS}; fi; echo 'TH: done'"));
    world.settings("land: merge");
    let id = world.new_task(&format!("{CHECKED} --workflow build-review"));
    let drive = world.start("exec th-run drive --until-idle");
    until_waiting(&world, &format!("{id}.copy"));
    world.commit(&[("answer", "7\n")]);
    world.write("go", "");
    assert_eq!(drive.finish().ok().one("blocker")["code"], "merge-conflict");
    assert_eq!((route(&world, &id).len(), world.read("shop/answer")), (4, "42\n".into()));
}

#[test]
fn what_the_operator_does_during_a_review_is_kept_and_built() {
    let world = team(
        r#"if at build; then echo 42 > answer; [ -e data ] || echo built > data; cp data seen; has PURPLE && touch purple
           elif has 'Answer: yes' || [ -e purple ]; then echo vandal > data; else echo 'TH: ask Sure?'; exit; fi; echo 'TH: done'"#,
    );
    world.commit(&[(".gitignore", "data")]);
    let id = world.new_task(&format!("{CHECKED} --workflow build-review --persona scout"));
    world.sh(&format!("th-journal amend {id} --persona chief")).ok();
    world.drive().exits(1);
    std::fs::write(world.worktree(&id).join("LICENSE"), "mine").unwrap();
    world.sh(&format!("th-journal amend {id} Make it PURPLE; th-journal answer {id} yes")).ok();
    world.drive().ok();
    assert_eq!(
        route(&world, &id),
        ["build chief done", "review scout done", "build chief done", "review scout done"]
    );
    assert_eq!(["LICENSE", "purple", "seen"].map(|file| world.on_branch(&id, file)), ["mine", "", "built"]);
    assert_eq!(world.git("worktree list").lines().count(), 1);
}

#[test]
fn an_objection_with_no_edge_goes_to_the_operator() {
    let world = team("echo 'TH: revise it is wrong'");
    world.write("tigers/workflow/look.yaml", "steps: [{id: look, instructions: x, read_only: true}]");
    world.new_task("x --workflow look");
    assert_eq!(pick(&world.drive().exits(1).one("task"), "turns reason"), json!([1, "it is wrong"]));
}

const PANEL: &str = "steps:\n- {id: build, instructions: x, done: [style, tests], visits: 3}\n\
    - {id: style, instructions: x, read_only: true, revise: build, persona: scout}\n\
    - {id: tests, instructions: x, read_only: true, revise: build, checks: test -f notes}";

fn parts(world: &World, id: &str) -> Vec<String> {
    let mut parts = Vec::new();
    wait_until("both reviews run at once", || {
        parts = serde_json::from_value(world.task(id)["parts"].clone()).unwrap_or_default();
        parts.iter().filter(|part: &&String| world.worktree(part).join("waiting").exists()).count() == 2
    });
    parts
}

fn panel() -> (World, String) {
    let world = team(&format!(
        "if at build; then echo 42 > answer; has 'test -f notes' && touch notes; else grep -qx 42 answer || exit 9; {WAITS}; fi; echo 'TH: done'"
    ));
    world.write("tigers/workflow/panel.yaml", PANEL);
    let id = world.new_task(&format!("{CHECKED} --workflow panel"));
    (world, id)
}

#[test]
fn reviews_run_side_by_side_in_copies_and_survive_a_kill() {
    let (world, id) = panel();
    let first = world.start("exec th-run drive");
    parts(&world, &id);
    first.end(Signal::SIGKILL);
    world.write("go", "");
    world.drive().ok();
    let mut route = route(&world, &id);
    route[1..3].sort();
    assert_eq!(
        route[..4],
        ["build chief done", "style scout done", "tests chief revise", "build chief done"]
    );
    assert_eq!((route.len(), &world.task(&id)["verified"]), (6, &json!(true)));
    assert_eq!(
        (world.git("branch --list 'th/*'").trim(), world.git("worktree list").lines().count()),
        (&*format!("th/{id}"), 1)
    );
}

#[test]
fn one_claim_carries_a_task_through_its_parts() {
    let (world, id) = panel();
    world.write("go", "");
    world.sh("th-journal claim | th-run").ok();
    assert_eq!(world.task(&id)["verified"], true);
}

#[test]
fn a_cancelled_part_blocks_its_task_and_a_cancelled_task_ends_its_parts() {
    let (world, id) = panel();
    let drive = world.start("exec th-run drive");
    let first = parts(&world, &id);
    world.sh(&format!("th-journal cancel {}", first[0])).ok();
    assert_eq!(
        json!([world.task(&id)["state"], world.task(&first[1])["state"]]),
        json!(["blocked", "cancelled"])
    );
    world.sh(&format!("th-journal retry {}", first[0])).fails(1, "is over");
    world.sh(&format!("th-journal retry {id}")).ok();
    assert_ne!(parts(&world, &id), first);
    assert_eq!(world.sh(&format!("th-journal cancel {id} > /dev/null; th-journal list")).ok().stdout, "");
    drive.end(Signal::SIGTERM);
}

#[test]
fn appended_steps_are_reached_even_from_the_last_gate() {
    let world =
        team("if at docs; then touch docs; elif at build; then echo 42 > answer; fi; echo 'TH: done'");
    world.write("tigers/workflow/one.yaml", "steps: [{id: build, instructions: x}]");
    let id = world.new_task(&format!("{CHECKED} --check '{WAITS}' --workflow one"));
    let drive = world.start("exec th-run drive --until-idle");
    until_waiting(&world, &id);
    let append = |steps: &str| world.sh(&format!("echo 'steps: [{steps}]' | th-journal append {id} -"));
    append("{id: build, instructions: x}").fails(2, "used twice");
    append("{id: docs, instructions: x, persona: scout}").ok();
    world.write("go", "");
    assert_eq!(drive.finish().ok().one("task")["turns"], 2);
    assert_eq!(route(&world, &id), ["build chief done", "docs scout done"]);
    world.on_branch(&id, "docs");
    append("{id: more, instructions: x}").fails(1, "is done");
}

#[test]
fn a_playbook_is_compiled_once_for_each_version() {
    let world = team(
        r#"graph() { printf '```yaml\nsteps: [{id: make, persona: %s, instructions: %s}]\n```\nTH: done\n' "$@"; }
           if at draft; then
               if has 'Say carefully'; then graph scout Carefully; elif has 'no persona `nobody`'; then graph scout Quickly; else graph nobody x; fi
           elif at critique; then if has 'instructions: Carefully'; then echo 'TH: done'; else echo 'TH: revise Say carefully'; fi
           else has Carefully && echo 42 > answer; echo 'TH: done'; fi"#,
    );
    world.write("tigers/workflow/care.md", "Scout makes it, with care.\n");
    let ids = [(); 2].map(|()| world.new_task(&format!("{CHECKED} --workflow care")));
    let compiler = world.task(&ids[0])["waiting_for"][0].as_str().unwrap().to_owned();
    assert_eq!(world.drive().ok().all("task").len(), 3);
    assert_eq!(
        route(&world, &compiler),
        ["draft chief done", "critique scout revise", "draft chief done", "critique scout done"]
    );
    assert_eq!(
        (route(&world, &ids[1]), &world.task(&ids[1])["verified"]),
        (vec!["make scout done".into()], &json!(true))
    );

    world.write("tigers/workflow/care.md", "\u{feff}Scout makes it, with care.\r\n");
    assert_eq!(
        pick(&world.task(&world.new_task("x --workflow care")), "step waiting_for"),
        json!(["make", []])
    );
    assert_eq!(world.sh("th-journal workflows care").ok().one("workflow")["start"], json!(["make"]));
    world.write("tigers/workflow/care.md", "Chief makes it.");
    let id = world.new_task("x --workflow care");
    let compiler = world.task(&id)["waiting_for"][0].clone();
    world.write("tigers/workflow/care.md", "Scout makes it, with care.");
    let retried = world
        .sh(&format!("th-journal cancel {compiler} > /dev/null; th-journal retry {id}"))
        .ok()
        .one("task");
    assert_eq!(pick(&retried, "state step waiting_for"), json!(["pending", "make", []]));
}

#[test]
fn an_unsound_workflow_takes_no_task_and_an_agent_gains_no_rights_by_one() {
    let world = team("th-journal new x --workflow wide 2>&1; echo 'TH: done'");
    world.write(
        "tigers/workflow/bad.yaml",
        "steps: [{id: a, instructions: x}, {id: b, instructions: x, revise: a}]",
    );
    world.sh("th-journal new x --workflow bad").fails(2, "bad.yaml: step `a`: it is on a cycle with no cap");
    world.sh("th-journal new x --workflow build-reveiw").fails(2, "did you mean `build-review`?");
    assert_eq!(
        world.sh("th-journal workflows").exits(2).column("workflow", "name"),
        json!(["build-review", "research-critique"])
    );
    if can_confine() {
        world.personas(&["name: chief, $AGENT", "name: root, $AGENT, access: full"]);
        world.write(
            "tigers/workflow/wide.yaml",
            "steps: [{id: a, instructions: x}, {id: b, instructions: x, persona: root}]",
        );
        world.new_task("x");
        assert_has!(world.drive().ok().one("task")["result"], "root has wider access than chief");
    }
}
