//! What an agent may ask of the journal from inside its box.

use serde_json::{Value, json};
use th_testkit::{World, assert_has, can_confine, pick};

/// What a chat turn that runs `script` prints.
fn asking(world: &World, script: &str) -> String {
    world.agent(&format!("exec 2>&1; {script}; exit 0"));
    world.sh("th-run ask hi").ok().one("turn.done")["text"].as_str().unwrap().into()
}

#[test]
fn an_agent_can_list_and_queue_tasks_but_not_close_its_own() {
    let world = World::with_agent(
        r#"has FOLLOW-UP && { echo 'TH: done'; exit; }
           th-journal new FOLLOW-UP --check true --after $TH_TASK > /dev/null
           th-journal list > listed; th-journal show $TH_TASK > shown; th-journal status > status
           for verb in done cancel 'amend --no-checks'; do th-journal $verb $TH_TASK 2>> refused; done; echo 'TH: done'"#,
    );
    let id = world.new_task("First");
    let tasks = world.drive().ok().all("task");
    assert_eq!(pick(&tasks[1], "title state queued_by"), json!(["FOLLOW-UP", "done", id]));
    let listed: Vec<Value> =
        world.on_branch(&id, "listed").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        listed.iter().map(|task| pick(task, "title lease")).collect::<Value>(),
        json!([["First", null], ["FOLLOW-UP", null]])
    );
    assert_has!(world.on_branch(&id, "shown"), "turn_started");
    assert_has!(world.on_branch(&id, "status"), r#""in_progress":1"#);
    assert_eq!(
        world.on_branch(&id, "refused").matches("can only read the journal and queue work").count(),
        3
    );
}

#[test]
fn a_request_has_no_more_rights_than_its_caller() {
    if !can_confine() {
        return;
    }
    let world = World::with_agent("");
    world.personas(&[
        "name: chief, $AGENT",
        "name: root, $AGENT, access: full",
        "name: online, $AGENT, network: true",
        "name: away, $AGENT, project: ../home",
    ]);
    world.write("tigers/configs/.env", "TOKEN=CANARY");
    for (args, refusal) in [
        ("x --persona root", "root has wider access than chief"),
        ("x --persona online", "online has wider access"),
        ("x --persona away", "only in its own project"),
        ("x --project $HOME", "only in its own project"),
        ("x --iters 500", "10 turns at most"),
        ("--prd $TH_TEAM/configs/.env", "Permission denied"),
    ] {
        assert_has!(asking(&world, &format!("th-journal new {args}")), refusal);
    }
    assert_has!(asking(&world, "unset TH_SPOOL; th-journal new x"), "Permission denied");
    let by_link = "cd $TH_SPOOL; ln -s $TH_TEAM/configs/.env a.request; mkfifo b.request; ln -s $W/escaped c.reply.draft; echo '\"status\"' > c.request";
    let answers =
        asking(&world, &format!("{by_link}; th-journal list; th-journal list; cat a.reply b.reply"));
    assert_eq!(
        (answers.matches("cannot read this request").count(), answers.contains("CANARY")),
        (2, false),
        "{answers}"
    );
    assert!(!world.path("escaped").exists());
    assert_eq!(world.sh("th-journal list --all").stdout, "");
}

#[test]
fn tasks_that_queue_tasks_come_to_an_end() {
    for (per_task, total) in [(1, 3), (30, 21)] {
        let world = World::with_agent(&format!(
            "for n in $(seq {per_task}); do th-journal new more; done > /dev/null 2>&1; echo 'TH: done'"
        ));
        world.new_task("x");
        assert_eq!(world.drive().ok().all("task").len(), total);
    }
}
