//! The main job, and conversations that last.

use serde_json::json;
use th_testkit::model::{say, shell};
use th_testkit::{Signal, World, assert_has, pick, repository, wait_until};

use crate::DONE;

crate::for_each_vendor!(
    a_false_done_comes_back_and_a_true_one_is_verified,
    the_quickstart_uses_the_real_cli,
    the_persona_gets_its_prompt_the_charter_the_project_and_the_skills,
    a_thread_keeps_its_process_and_survives_a_restart,
    a_killed_runner_leaves_nothing_behind_and_its_task_resumes,
    compaction_keeps_the_conversation,
    only_api_billing_uses_a_key,
);

fn a_false_done_comes_back_and_a_true_one_is_verified(vendor: &str) {
    for run in ["th-run drive --until-idle", "th-journal claim | th-run"] {
        let mut world = World::with_cli(vendor, "");
        let model = world.model(&[say(DONE), shell("echo 42 > answer"), say("Fixed.\nTH: done")]);
        let id = world.new_task("'Make the answer 42' --check 'grep -qx 42 answer'");
        let untouched = || {
            world
                .sh("cd $W/shop; ls -A . .git; cat answer .git/config $HOME/.codex/config.toml; git status")
                .stdout
        };
        let before = untouched();

        let ran = world.sh(run).ok();
        assert_eq!(
            ran.types(),
            "turn.started text turn.done receipt blocker turn.started tool text turn.done receipt task"
        );
        assert_has!(model.requests()[1]["body"], "the check `grep -qx 42 answer` exited with status 1");
        assert_eq!(pick(&ran.one("task"), "state verified turns tokens"), json!(["done", true, 2, 330]));
        let costs = match vendor {
            "claude" => json!([0.0006, 0.0012]),
            "opencode" => json!([0.00045, 0.0009]),
            _ => json!([null, null]),
        };
        assert_eq!(ran.column("turn.done", "cost_usd"), costs);
        assert_eq!(
            (world.on_branch(&id, "answer"), world.git(&format!("diff --name-only main th/{id}"))),
            ("42".into(), "answer".into())
        );
        assert_eq!(untouched(), before);
        assert_eq!(
            (world.processes().len(), world.worktree(&id).exists()),
            (1, false),
            "only the model is left"
        );
    }
}

fn the_quickstart_uses_the_real_cli(vendor: &str) {
    let mut world = World::with_cli(vendor, "");
    let _model = world.model(&[shell("echo 42 > answer"), say(DONE)]);
    let ran =
        world.sh(&format!("TH_BIN=$W/bin '{}/examples/quickstart' {vendor}", repository().display())).ok();
    assert_has!(ran.stdout, "done, verified");
}

fn the_persona_gets_its_prompt_the_charter_the_project_and_the_skills(vendor: &str) {
    for access in ["sandbox", "full"] {
        let mut world = World::with_cli(vendor, &format!("access: {access}"));
        let model = world.model(&[say(DONE)]);
        world.write("tigers/personas/chief/prompt.md", "MARK-PERSONA");
        world.write("tigers/charter/goal.md", "MARK-CHARTER");
        world.write(
            "tigers/.claude/skills/deploy/SKILL.md",
            "---\nname: deploy\ndescription: MARK-SKILL\n---\nBody",
        );
        world.commit(&[(if access == "full" { "AGENTS.md" } else { "CLAUDE.md" }, "MARK-PROJECT")]);
        world.sh("th-journal new x; th-run drive --until-idle; th-run ask hi").ok();
        assert_eq!(model.requests().len(), 2);
        for request in model.requests() {
            let counts = ["PERSONA", "CHARTER", "SKILL", "PROJECT"]
                .map(|part| request["body"].to_string().matches(&format!("MARK-{part}")).count());
            assert_eq!(counts, [1; 4], "{access}");
        }
    }
}

fn a_thread_keeps_its_process_and_survives_a_restart(vendor: &str) {
    let mut world = World::with_cli(vendor, "access: full");
    let model = world.model(&[
        shell("(setsid sleep 600 > /dev/null 2>&1 &); echo started"),
        say("one"),
        shell("echo again"),
        say("two"),
    ]);
    let keepers = || {
        world.processes().into_iter().filter(|(_, line)| line.starts_with("th-keeper")).collect::<Vec<_>>()
    };
    let mut runner = world.start("exec th-run");
    runner.send(json!({"type": "turn", "id": "1", "thread": "t", "prompt": "/clear FIRST"}));
    let first = runner.next("turn.done");
    let process = keepers();
    assert!(!world.is_running("sleep 600"), "what a turn started ends with it");
    runner.send(json!({"type": "turn", "id": "2", "thread": "t", "prompt": "SECOND"}));
    assert_eq!(runner.next("turn.done")["text"], "two");
    assert_eq!((keepers(), process.len()), (process.clone(), 1));
    runner.finish().ok();

    let third = world.sh("th-run ask --thread t THIRD").ok().one("turn.done");
    assert_eq!((&third["session"], &third["usage"]["input_tokens"]), (&first["session"], &json!(100)));
    ["FIRST", "SECOND", "THIRD"].into_iter().for_each(|prompt| assert_has!(model.heard(), prompt));

    world
        .sh("cd; rm -rf .claude/projects .codex/sessions .codex/*.sqlite* .local/share/opencode/opencode.db*")
        .ok();
    let ran = world.sh("th-run ask --thread t FOURTH").ok();
    assert_eq!(ran.types(), "turn.started restarted text turn.done");
    assert_has!(model.heard(), "Operator: SECOND");
}

fn a_killed_runner_leaves_nothing_behind_and_its_task_resumes(vendor: &str) {
    let mut world = World::with_cli(vendor, "");
    let model = world.model(&[shell("echo 42 > answer; setsid sleep 600 & sleep 601"), say(DONE)]);
    let id = world.new_task("x --check 'grep -qx 42 answer'");
    let drive = world.start("exec th-run drive");
    wait_until("the command runs", || world.is_running("sleep 601"));
    // The CLI too, so that it cannot tidy up.
    let cli = world
        .processes()
        .into_iter()
        .filter(|(_, line)| line.starts_with("claude"))
        .map(|(pid, _)| pid.to_string());
    drive.signal(Signal::SIGKILL);
    world.sh(&format!("kill -9 {}", cli.collect::<Vec<_>>().join(" ")));
    drive.finish();
    wait_until("only the model is left", || world.processes().len() == 1);

    assert_eq!(world.drive().ok().one("task")["verified"], true);
    assert_eq!(world.git(&format!("diff --name-only main th/{id}")), "answer");
    assert_eq!(model.requests().len(), 2);
    assert!(!world.worktree(&id).exists());
}

fn compaction_keeps_the_conversation(vendor: &str) {
    let mut world = World::with_cli(vendor, "");
    let model = world.model(&[json!({"say": "A reply, or a summary.", "times": "forever"})]);
    world.new_task("x --iters 3 --compact-every 2");
    let ran = world.drive().ok();
    assert_eq!(
        ran.types().replace(" text", ""),
        "turn.started turn.done turn.started turn.done turn.started compacted turn.done task"
    );
    let sessions = ran.column("turn.done", "session");
    assert_eq!(
        (&sessions[2], &ran.one("task")["tokens"]),
        (&sessions[0], &json!(110 * model.requests().len()))
    );
}

fn only_api_billing_uses_a_key(vendor: &str) {
    let credentials = |billing: &str| {
        let mut world = World::with_cli(vendor, &format!("billing: {billing}"));
        let model = world.model(&[shell("env | grep -c THE-KEY")]);
        ["ANTHROPIC_API_KEY", "CODEX_API_KEY"].into_iter().for_each(|name| world.set_env(name, "THE-KEY"));
        if vendor == "opencode" && billing == "api" {
            // OpenCode prefers a stored key to one in its environment.
            world.sh("rm ~/.local/share/opencode/auth.json").ok();
        }
        let login = world.read("home/.codex/auth.json");
        assert!(!world.sh("th-run ask hi").ok().one("turn.done")["text"].to_string().contains("THE-KEY"));
        assert_eq!(world.read("home/.codex/auth.json"), login);
        model.requests()[0]["headers"].to_string()
    };
    assert_has!(credentials("login"), format!("CANARY-{vendor}-login"));
    assert_has!(credentials("api"), "THE-KEY");
}
