//! Workflows across vendors, pushed by th-run and pulled by an agent of the operator's.

use serde_json::json;
use th_testkit::model::{say, shell};
use th_testkit::{Signal, World, assert_has, pick};

use crate::DONE;

#[test]
#[ignore = "needs the real CLIs"]
fn claude_builds_and_codex_reviews_once_round() {
    let mut world = World::with_cli("claude", "");
    world.personas(&["name: chief", "name: scout, vendor: codex"]);
    let model = world.model(&[
        shell("echo 42 > answer"),
        say("Set the answer.\nTH: done"),
        shell("echo ran-$(cat answer) | tee test.log"),
        say("TH: revise explain it in WHY"),
        shell("echo because > WHY"),
        say(DONE),
        shell("cat WHY"),
        say(DONE),
    ]);
    let id = world.new_task("'Make the answer 42' --check 'grep -qx 42 answer' --workflow build-review");
    let ran = world.drive().ok();
    assert_eq!(ran.column("turn.started", "vendor"), json!(["claude", "codex", "claude", "codex"]));
    assert_eq!(pick(&ran.one("task"), "state verified turns"), json!(["done", true, 4]));
    let heard: Vec<String> = model.requests().iter().map(|request| request["body"].to_string()).collect();
    assert_has!(heard[2], "> Set the answer.");
    assert_has!(heard[3], "ran-42");
    assert_has!(heard[4], "explain it in WHY");
    assert_eq!(world.git(&format!("ls-tree --name-only th/{id}")), "WHY\nanswer");
}

#[test]
#[ignore = "needs the real CLIs"]
fn an_interactive_agent_pulls_its_lane_while_a_drive_works_another() {
    for (vendor, other, line) in [
        ("claude", "codex", "claude -p go --allowedTools Bash"),
        ("codex", "claude", "codex exec --skip-git-repo-check --sandbox danger-full-access go"),
    ] {
        let mut world = World::with_cli(vendor, "");
        world.agent("touch waiting; until [ -e $W/go ]; do sleep 0.01; done; echo 'TH: done'");
        world.personas(&[
            &format!("name: chief, vendor: {vendor}"),
            &format!("name: other, vendor: {other}"),
            "name: script, $AGENT",
        ]);
        let model = world.model(&[
            shell("th-journal claim --brief --text | tee $W/brief"),
            shell("cd \"$(sed -n 's/^Work in //p' $W/brief)\" && echo 42 > answer && $(grep 'th-journal done' $W/brief)"),
            say("Finished"),
        ]);
        // Codex runs commands in a login shell, which sets the PATH anew.
        world.sh("echo \"PATH=$PATH\" > ~/.profile").ok();
        let pushed = world.new_task("Wait --persona script");
        let mut drive = world.start("exec th-run drive --jobs 1");
        drive.next("turn.started");
        let foreign = world.new_task("Not yours --persona other --priority 9");
        let id = world.new_task("'Make the answer 42' --check 'grep -qx 42 answer'");
        world.sh(line).ok();
        assert_has!(model.heard(), "Make the answer 42");
        assert_eq!(pick(&world.task(&id), "state verified"), json!(["done", true]), "{}", model.heard());
        assert_eq!((world.on_branch(&id, "answer"), world.read("shop/answer")), ("42".into(), "41\n".into()));
        world.sh(&format!("th-journal cancel {foreign}")).ok();
        world.write("go", "");
        assert_eq!(pick(&drive.next("task"), "id state"), json!([pushed, "done"]));
        drive.end(Signal::SIGTERM);
    }
}
