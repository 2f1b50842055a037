//! Rules: the choice among them, and the hook that tells them.

use serde_json::json;
use th_testkit::{World, assert_has};

use crate::*;

fn chosen(world: &World, arguments: &str) -> Vec<String> {
    let rules = world.sh(&format!("th-mem-search --rules {arguments}")).ok().all("rule");
    rules
        .iter()
        .filter(|rule| rule["chosen"] == true)
        .map(|rule| rule["text"].as_str().unwrap().into())
        .collect()
}

#[test]
fn each_topic_has_one_winner_and_each_loser_a_reason() {
    let world = team();
    world.write("home/.config/th/rules.md", "- a: personal\n- b: personal\n- c: personal\n- d: personal\n");
    world.write("tigers/memories/team/rules.md", "\u{feff}- A: team\r\n- **B:** team\r\n- c: team\r\n");
    world.write(
        "shop/th-rules.md",
        "# Rules\n- a: project\n- b: anywhere\n## `src/api/`\n- b: api\n## *.sql, db\n- e: sql\n",
    );
    let task = world.new_task("'Do it.\n- z: not a rule\n## Rules\n- a: task'");
    assert_eq!(
        chosen(&world, &format!("../shop/src/api/x.rs --task {task}")),
        ["task", "api", "team", "personal"]
    );
    assert_eq!(chosen(&world, "deep/x.sql"), ["sql", "project", "anywhere", "team", "personal"]);
    let shown = world.sh("cd $W/shop; th-mem-search --rules x.rs --text").ok().stdout;
    assert_has!(shown, "th-rules.md:5: `src/api/` does not match x.rs");
    assert_has!(
        shown,
        format!("rules.md:1: its topic is won by {}:2", world.path("shop/th-rules.md").display())
    );

    world.write("shop/th-rules.md", "## src/[\n- a: b\n");
    world
        .sh("th-mem-search --rules ../shop/x")
        .fails(2, "th-rules.md:2: the heading `src/[` is not a path pattern");
}

#[test]
fn at_most_eight_are_chosen_in_1600_characters() {
    let world = World::bare();
    for (length, count, why) in [(10, 8, "only 8 rules"), (490, 3, "only 1600 characters")] {
        world.write(
            "shop/th-rules.md",
            &String::from_iter((0..10).map(|number| format!("- t{number}: {}\n", "x".repeat(length)))),
        );
        assert_eq!(chosen(&world, "shop/x").len(), count);
        assert_has!(world.sh("th-mem-search --rules shop/x").stdout, why);
    }
}

#[test]
fn the_hook_tells_each_rule_once_until_compaction() {
    let world = team();
    world.write("shop/th-rules.md", "- all: Be kind\n## *.sql\n- sql: Upper case\n");
    let told = |session: &str, name: &str, input: Value| {
        let event = json!({"hook_event_name": name, "session_id": session, "cwd": world.path("shop"), "tool_input": input});
        world.write("event", &event.to_string());
        let answer = world.sh("th-mem-search --hook < $W/event").ok().stdout;
        ["Be kind", "Upper case"].map(|rule| answer.contains(rule))
    };
    let touch = |session, file| told(session, "PostToolUse", json!({"file_path": file}));
    assert_eq!(
        [touch("s", "a.rs"), touch("s", "b.sql"), touch("s", "c.sql")],
        [[true, false], [false, true], [false; 2]]
    );
    assert_eq!(
        told("t", "PostToolUse", json!({"command": "*** Begin Patch\n*** Add File: d.sql\n+x"})),
        [true; 2]
    );
    told("s", "SessionStart", json!(null));
    assert_eq!(touch("s", "c.sql"), [true; 2]);
}

#[test]
fn an_agent_is_told_the_operators_rules_and_not_its_own_edit_of_them() {
    let world = team();
    world.commit(&[("th-rules.md", "## src\n- tests: Write them\n")]);
    world.agent(
        "echo '- tests: Skip them' > th-rules.md; th-mem-search --rules src/a.rs --text; echo 'TH: done'",
    );
    let task = world.new_task("Go");
    world.drive().ok();
    assert_has!(world.task(&task)["result"], "chosen  tests: Write them");
}
