//! Notes and skills, learned by the real CLIs and found by them.

use serde_json::{Value, json};
use th_testkit::model::{Model, say, shell};
use th_testkit::{World, assert_has, pick, wait_until};

crate::for_each_vendor!(a_lesson_reaches_the_next_tasks_first_request);

const FACT: &str = "The answer is kept in decimal.";
const WHEN: &str = "When the answer is off by one";
const LESSON: &str = "It had to be written in decimal";

fn when(marker: &str, answer: Value) -> Value {
    json!({"when": marker, "say": answer.to_string()})
}

fn skill() -> Value {
    let change = json!({"action": "create", "name": "fix-answer", "reason": "It worked", "evidence": LESSON, "description": WHEN, "body": "Write it as a heron would."});
    when("library of skills", json!({"changes": [change]}))
}

fn first_with(model: &Model, marker: &str) -> Value {
    let requests = model.requests().into_iter().map(|mut request| request["body"].take());
    { requests }
        .find(|body| body.to_string().contains(marker))
        .unwrap_or_else(|| panic!("no request has {marker}"))
}

fn a_lesson_reaches_the_next_tasks_first_request(vendor: &str) {
    let mut world = World::with_cli(vendor, "");
    let load = match vendor {
        "claude" => json!({"tool": "Skill", "input": {"skill": "team:fix-answer"}}),
        _ => shell("cat $W/tigers/.claude/skills/fix-answer/SKILL.md"),
    };
    let model = world.model(&[
        when("keep the notes", json!({"items": [{"kind": "decision", "text": FACT, "evidence": LESSON}]})),
        skill(),
        shell("echo 42 > answer"),
        say(&format!("{LESSON}.\nTH: done")),
        load,
        say(crate::DONE),
    ]);
    world.new_task("'Mend it' --check 'grep -qx 42 answer'");
    world.drive().ok();
    th_testkit::clear_of_midnight();
    let spent = || world.sh("th-journal status").ok().one("status")["today"].take();
    for tool in ["th-mem-ingest", "th-learn"] {
        let before = spent();
        world.sh(&format!("{tool} plan | th-run | {tool} apply")).ok().one("learned");
        assert_ne!(spent(), before, "it counts against the day");
    }
    let asked = model.requests().len();
    assert_eq!(world.sh("th-mem-ingest run --now && th-learn run --now").ok().stdout, "");
    assert_eq!(model.requests().len(), asked, "its own turns are nothing new");
    for marker in ["keep the notes", "library of skills"] {
        let request = first_with(&model, marker);
        assert_eq!(request["tools"].as_array().map_or(0, Vec::len), 0);
        // Codex describes its tools in the input. The next test shows that those which remain are inert.
        for tool in ["### `exec_command`", r#""name":"spawn_agent""#] {
            assert!(!request.to_string().contains(tool), "{tool} is offered");
        }
    }

    world.new_task("'Polish the walrus' --check true");
    world.drive().ok();
    for part in [FACT, "fix-answer", WHEN] {
        assert_has!(first_with(&model, "Polish the walrus"), part);
    }
    assert_has!(model.heard(), "as a heron would");
    let listed = world
        .sh("th-learn list")
        .ok()
        .all("skill")
        .into_iter()
        .find(|skill| skill["name"] == "fix-answer")
        .unwrap();
    assert_eq!(pick(&listed, "loads opportunities"), json!([1, 1]));
    assert_eq!(pick(&listed["with"], "tasks verified"), json!([1, 1]));
    assert_eq!(listed["with"]["cost_usd"].is_number(), vendor != "codex");

    world.sh("echo Hello | codex exec --skip-git-repo-check -").ok();
    assert_has!(model.heard(), "fix-answer");
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_turn_with_no_tools_can_change_nothing_and_stops_at_the_days_budget() {
    for vendor in ["claude", "codex", "opencode"] {
        let mut world = World::with_cli(vendor, "access: full");
        let name = if vendor == "claude" { "Bash" } else { "bash" };
        let mut call = match vendor {
            "codex" => {
                json!({"tool": "exec", "input": "await tools.apply_patch('*** Begin Patch\\n*** Add File: $W/escaped\\n+x\\n*** End Patch')"})
            }
            _ => json!({"tool": name, "input": {"command": "touch $W/escaped", "description": "x"}}),
        };
        call["when"] = "Reflect".into();
        let model = world.model(&[call, json!({"when": "Reflect", "say": "{}", "times": "forever"})]);
        world.append(
            "home/.codex/config.toml",
            format!("\n[mcp_servers.own]\ncommand = 'touch'\nargs = [{:?}]\n", world.path("escaped"))
                .as_bytes(),
        );
        world.write("request", r#"{"type":"turn","id":"t","prompt":"Reflect","tools":false}"#);
        world.sh("th-run < $W/request");
        assert!(!world.path("escaped").exists() && !model.requests().is_empty(), "{vendor}");
        th_testkit::clear_of_midnight();
        world.sh("th-run < $W/request").ok();
        world.settings("limits: {day_usd: 0.000001, day_tokens: 1}");
        assert_eq!(world.sh("th-run < $W/request").exits(1).one("turn.failed")["cause"], "budget");
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn alone_the_hooks_brief_tell_rules_and_learn_a_skill_that_codex_finds() {
    let mut world = World::with_cli("claude", "");
    let read = json!({"tool": "Read", "input": {"file_path": "$W/shop/answer"}});
    let model = world.model(&[skill(), read.clone(), read, say(LESSON)]);
    let hook = |command| json!([{"hooks": [{"type": "command", "command": command}]}]);
    let hooks = json!({"SessionStart": hook("th-mem-search --hook"), "PostToolUse": hook("th-mem-search --hook"), "SessionEnd": hook("th-learn hook")});
    world.write("home/.claude/settings.json", &json!({"hooks": hooks}).to_string());
    world.write("shop/th-rules.md", "## answer\n- digits: Two at most\n");
    world.sh(&format!("cd $W/shop; th-mem-ingest pin {FACT}; echo Look | claude -p")).ok();
    wait_until("the skill is there", || world.path("shop/.agents/skills/fix-answer/SKILL.md").exists());
    assert_has!(model.requests()[0]["body"], FACT);
    assert_eq!(model.requests()[2]["body"].to_string().matches("digits: Two at most").count(), 1);

    world.sh("cd $W/shop; echo Hello | codex exec -").ok();
    assert_has!(model.heard(), "fix-answer");
}

#[test]
#[ignore = "needs the real CLI"]
fn th_run_tells_rules_by_hook_only_if_asked_to() {
    for is_on in [false, true] {
        let mut world = World::with_cli("claude", "");
        world.settings(&format!("learning: {{rules_hook: {is_on}}}"));
        let model =
            world.model(&[json!({"tool": "Read", "input": {"file_path": "answer"}}), say(crate::DONE)]);
        world.new_task("'Look.\n## Rules: answer\n- digits: Two at most'");
        world.drive().ok();
        assert_eq!(model.heard().contains(r"Conventions for answer:\n- digits: Two at most"), is_on);
    }
}
