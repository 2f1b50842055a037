//! `th-init import`, on teams that the real tigerharness has made and used.

use serde_json::{Value, json};
use th_testkit::model::{say, shell};
use th_testkit::{Ran, Signal, World, assert_has, pick, repository};

use crate::contents;

const THEIR_DATA: &str = "tigers/journal tigers/memories/*/journal tigers/memories/*/*/journal tigers/memories/team/events.md \
    tigers/configs/personas.yaml tigers/configs/slack-bridge.yaml home/.local/state/slack-bridge";

fn used_team() -> World {
    let world = World::bare();
    world.sh(&format!("'{}/tests/upkeep/use-tigerharness'", repository().display())).ok();
    world
}

fn item(ran: &Ran, name: &str) -> Value {
    let found = ran.all("import").into_iter().find(|item| item["name"].as_str().unwrap().contains(name));
    found.unwrap_or_else(|| panic!("no {name} in {}", ran.stdout))
}

fn id(ran: &Ran, name: &str) -> String {
    item(ran, name)["id"].as_str().unwrap().into()
}

fn with_outcome(ran: &Ran, outcome: &str) -> Vec<String> {
    let items = ran.all("import").into_iter().filter(|item| item["outcome"] == outcome);
    items
        .map(|item| format!("{} {}", item["kind"].as_str().unwrap(), item["name"].as_str().unwrap()))
        .collect()
}

#[test]
#[ignore = "needs tigerharness"]
fn a_used_team_comes_over_whole() {
    let world = used_team();
    world.sh("ls journal/done/*-finished-* journal/needs_input/*-asking-* journal/active/*-pending-*").ok();
    world.write("bin/claude", "#!/bin/sh\ntouch \"$W/called\"\n");
    world
        .sh("sed -i 's/\"next_due\": \"[^\"]*\"/\"next_due\": \"2020-01-01T09:30:00Z\"/' journal/schedule/*")
        .ok();
    let (everything, theirs) = (contents(&world, "tigers home"), contents(&world, THEIR_DATA));
    assert_has!(world.sh("th-init doctor").exits(1).one("finding")["fix"], "th-init import");
    let preview = world.sh("th-init import").ok();
    assert_eq!(contents(&world, "tigers home"), everything);
    let ran = world.sh("th-init import --yes").ok();
    assert_eq!(with_outcome(&ran, "taken"), with_outcome(&preview, "new"));
    assert_eq!(contents(&world, THEIR_DATA), theirs);

    for (slug, expected) in [
        ("-pending-", json!(["pending", "chief", null])),
        ("-begun-", json!(["pending", "Chuan Ying", null])),
        ("-stray-", json!(["blocked", "chief", null])),
        ("-stuck-", json!(["blocked", "chief", null])),
        ("-finished-", json!(["done", "chief", null])),
        ("-asking-", json!(["needs_input", "chief", null])),
        ("-answered-", json!(["pending", "chief", null])),
        ("-walking-", json!(["pending", "Chuan Ying", "02-review"])),
    ] {
        assert_eq!(pick(&world.task(&id(&ran, slug)), "state persona step"), expected, "{slug}");
    }
    let task = |slug| world.task(&id(&ran, slug));
    assert_eq!(pick(&task("-finished-"), "result verified"), json!(["There are 12 crates.", false]));
    assert_eq!(
        (&task("-asking-")["question"], &task("-stuck-")["reason"]),
        (&json!("A4 or letter?"), &json!("The key is lost"))
    );
    assert_has!(task("-stray-")["reason"], "nobody is not on the team");
    assert_eq!(task("-yard-")["origin"], json!({"channel": "D0ALICE", "thread": "1700000000.000100"}));
    assert_has!(world.task(task("-uncompiled-")["after"][0].as_str().unwrap())["brief"], "The chief drafts");
    assert_has!(world.sh("th-journal deferred").ok().one("deferred")["text"], "Invoices look off");
    assert_eq!(world.sh("th-journal sweep").ok().one("sweep")["scheduled"], 0);
    assert_eq!(
        pick(&world.sh("th-journal schedule list").ok().one("schedule"), "title cron"),
        json!(["Water the plants", "30 9 * * 3"])
    );
    assert!(!world.path("called").exists());

    for (slug, parts) in [
        ("-begun-", ["The first coat is on.", "Apply the second coat"]),
        ("-answered-", ["You asked: A4 or letter?", "Answer: A4, please."]),
        ("-walking-", ["The sign says OPEN.", "Check the spelling."]),
    ] {
        let brief = world.sh(&format!("th-journal claim {} --brief", id(&ran, slug))).ok().one("brief");
        parts.iter().for_each(|part| assert_has!(brief["text"], *part));
    }
    assert_eq!(world.read("tigers/configs/team.yaml"), "project: \"../shop\"\nlimits: {task_usd: 7.5}\n");
    assert!(
        world
            .read("tigers/configs/.env")
            .ends_with("SLACK_ALLOWED_USER_IDS=\"U0ALICE,U0BOB\"\nSLACK_NOTIFY_CHANNEL=\"C0GENERAL\"\n")
    );
    assert_eq!(world.sh("stat -c %a configs/.env; ls .tigerharness/skills | wc -l; grep -rl tigerharness .claude/skills AGENTS.md").stdout, "600\n7\n");
    assert_has!(world.read("tigers/memories/Chuan Ying/notes.md"), "pin:operator");
    let briefing = world.sh("th-mem-search --brief --persona chief --text").ok().stdout;
    assert!(briefing.contains("Prices include tax") && briefing.contains("repainted"), "{briefing}");
    assert!(!briefing.contains("hand-edit") && !briefing.contains("Friday"), "{briefing}");
    world.sh("th-mem-ingest").ok();
    for words in [
        "Never ship on a Friday",
        "Prices include tax",
        "Olsen brings the herring",
        "Oldest tins go in front",
        "repainted the storefront",
    ] {
        assert_has!(world.sh(&format!("th-mem-search '{words}' --limit 1")).ok().one("hit")["text"], words);
    }

    assert_has!(world.sh("tigerharness journal list").ok().stdout, "Make the answer 42");
    let found = world
        .sh("tiger-memory --config memories/chief/tiger-memory.config.yaml search --team storefront")
        .ok();
    assert_has!(found.stdout, "repainted");
}

#[test]
#[ignore = "needs tigerharness"]
fn a_repeat_takes_only_what_is_new_and_names_what_it_cannot_take() {
    let world = used_team();
    world.sh("cd journal/active; printf '\\377' > \"$(echo *-stuck-*)/status.json\"; mkdir half-made; sed -i 's/: Chuan Ying/: gone/' *-walking-*/steps/02*").ok();
    world.sh("tigerharness journal claim \"$(basename journal/active/*-begun-*)\"; sed -i 's/\"enabled\": true/\"enabled\": false/' journal/schedule/*").ok();
    let first = world.sh("th-init import --yes").exits(1);
    assert_eq!(with_outcome(&first, "left").len(), 4);
    for (name, cause) in [
        ("-stuck-", "UTF-8"),
        ("half-made", "status.json is missing"),
        ("-begun-", "working on it"),
        ("water", "disabled"),
    ] {
        assert_has!(item(&first, name)["detail"], cause);
    }
    let walking = world.task(&id(&first, "-walking-"));
    assert_has!(walking["reason"], "no persona `gone`");
    assert_has!(walking["brief"], "The chief drafts");

    world.sh("th-journal deferred | th-journal shape - --drop; rm memories/chief/notes.md").ok();
    world.sh("tigerharness journal release \"$(basename journal/active/*-begun-*)\"").ok();
    world
        .sh("sed -i 's/\"updated_at\": \"2/\"updated_at\": \"3/' journal/active/*-pending-*/status.json")
        .ok();
    let again = world.sh("th-init import --yes").exits(1);
    assert_eq!(
        with_outcome(&again, "taken"),
        [format!("task {}", item(&first, "-begun-")["name"].as_str().unwrap())]
    );
    assert_has!(item(&again, "-pending-")["detail"], "has worked on it since");
    assert_eq!(world.sh("th-journal deferred").ok().stdout, "");
}

#[test]
#[ignore = "needs tigerharness and the real Claude Code"]
fn its_pending_task_and_its_workflow_then_run_to_done() {
    let mut world = used_team();
    let ran = world.sh("th-init import --yes").ok();
    let _model = world.model(&[shell("echo 42 > answer"), say("TH: done"), say("Well spelled.\nTH: done")]);
    let (pending, walking) = (id(&ran, "-pending-"), id(&ran, "-walking-"));
    world
        .sh(&format!(
            "th-init doctor && th-journal claim {pending} | th-run && th-journal claim {walking} | th-run"
        ))
        .ok();
    assert_eq!(
        (&world.task(&pending)["state"], &world.task(&walking)["state"]),
        (&json!("done"), &json!("done"))
    );
    assert_eq!(world.on_branch(&pending, "answer"), "42");
}

#[test]
#[ignore = "needs tigerharness, the mock Slack and the real Claude Code"]
fn a_slack_thread_goes_on_with_its_persona_and_its_conversation() {
    let mut world = used_team();
    let model = world.model(&[say("Noted."), say("A heron.")]);
    let slack = world.slack_for("tigers");
    let root = slack.write("My bird is the heron", json!({"channel": "C0GENERAL"}));
    world
        .sh("claude -p 'My bird is the heron' --session-id 11111111-2222-4333-8444-555555555555 < /dev/null")
        .ok();
    world
        .sh(&format!(
            "sed -i s/1700000000.000300/{}/ ~/.local/state/slack-bridge/tigers/threads.json",
            root["ts"].as_str().unwrap()
        ))
        .ok();
    world.sh("th-init import --yes").ok();

    let bridge = world.bridge(&slack, "");
    slack.reply(&root, "Which is my bird?");
    assert_has!(slack.answers(&root, 1)[0], "A heron.");
    ["You are Chuan Ying", "Noted.", "Which is my bird?"]
        .iter()
        .for_each(|part| assert_has!(model.heard(), *part));
    world.sh("th-init import --yes").fails(1, "would start on the tasks");
    bridge.end(Signal::SIGTERM);
}

#[test]
fn older_names_of_secrets_are_carried_over_and_nobody_gains_a_say() {
    let world = World::with_agent("");
    world.sh("th-init import").fails(1, "not made by tigerharness");
    world.write("tigers/configs/slack-bridge.yaml", "persona: chief\nenv: ../lane.env\n");
    world.write("lane.env", "SLACK_BOT_TOKEN=xoxb-CANARY\n");
    for (old, added) in [
        ("ALLOWED_SLACK_USER_IDS=U1, U2\nSLACK_CEO_USER_ID=U2", "SLACK_ALLOWED_USER_IDS=\"U2,U1\"\n"),
        (
            "ALLOWED_SLACK_USER_IDS=U1\nSLACK_CEO_USER_ID=U9",
            "SLACK_ALLOWED_USER_IDS=\"U1\"\nSLACK_NOTIFY_CHANNEL=\"U9\"\n",
        ),
    ] {
        world.write("tigers/configs/.env", old);
        assert!(!world.sh("th-init import --yes && th-init import --yes").ok().stdout.contains("CANARY"));
        assert_eq!(
            world.read("tigers/configs/.env"),
            format!("{old}\nSLACK_BOT_TOKEN=\"xoxb-CANARY\"\n{added}")
        );
    }
}
