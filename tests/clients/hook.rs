//! `th-gate hook` inside the real CLIs, with no th-run.

use serde_json::json;
use th_testkit::model::{say, shell};
use th_testkit::{World, assert_has};

#[test]
#[ignore = "needs the real CLIs"]
fn an_agent_that_stops_too_early_is_sent_back() {
    for (vendor, settings, line) in [
        ("claude", "home/.claude/settings.json", "claude -p go --allowedTools Bash"),
        (
            "codex",
            "home/.codex/hooks.json",
            "codex exec --dangerously-bypass-hook-trust --sandbox workspace-write go",
        ),
    ] {
        let mut world = World::with_cli(vendor, "");
        world.commit(&[("th-gate.yaml", "checks: [{run: grep -qx 42 answer}]")]);
        let model = world.model(&[
            shell("echo 40 > answer"),
            say("Done"),
            shell("echo 42 > answer"),
            say("Now it is"),
        ]);
        let hook = json!([{"hooks": [{"type": "command", "command": "th-gate hook"}]}]);
        world.write(settings, &json!({"hooks": {"SessionStart": hook, "Stop": hook}}).to_string());
        assert_has!(world.sh(&format!("cd $W/shop; {line}")).ok().stdout, "Now it is");
        assert_has!(model.heard(), "Fix: make `grep -qx 42 answer` pass");
        assert_eq!(world.read("shop/answer"), "42\n");
    }
}
