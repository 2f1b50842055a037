//! `th-init refresh`.

use serde_json::{Value, json};
use th_testkit::{Ran, World, assert_has};
use uuid::Uuid;

use crate::contents;

/// As another version of th would have written it.
fn shipped(text: &str) -> String {
    let hash = Uuid::new_v5(&Uuid::NAMESPACE_URL, text.as_bytes()).simple().to_string();
    format!("{text}\n<!-- `th-init refresh` updates this file until you edit it. {hash:.12} -->\n")
}

fn changes(ran: &Ran) -> Vec<String> {
    let changed = ran.all("file").into_iter().filter(|file| file["state"] != "current");
    changed
        .map(|file| format!("{} {}", file["state"].as_str().unwrap(), file["path"].as_str().unwrap()))
        .collect()
}

#[test]
fn what_nobody_edited_is_updated_and_what_was_edited_is_shown() {
    let world = World::with_agent("");
    assert_eq!(changes(&world.sh("th-init refresh").ok()), [""; 0]);
    let skill = |name: &str| format!("tigers/.claude/skills/{name}/SKILL.md");
    let (queue, notify) = (world.read(&skill("queue-work")), world.read(&skill("notify")));
    world.write(
        &skill("queue-work"),
        &format!("\u{feff}{}", shipped("An older text\n").replace('\n', "\r\n")),
    );
    world.write(&skill("retired"), &shipped("No longer shipped\n"));
    world.write(&skill("notify"), &notify.replace("# Notify", "# Notify, but never at night"));
    world.write(&skill("mine"), "My own\n");
    world.sh("rm -r .claude/skills/th-basics .agents/skills; printf ../.claude/skills > .agents/skills").ok();

    let expected = [
        "added .claude/skills/th-basics/SKILL.md",
        "updated .claude/skills/queue-work/SKILL.md",
        "edited .claude/skills/notify/SKILL.md",
        "removed .claude/skills/retired/SKILL.md",
        "updated .agents/skills",
    ];
    let before = contents(&world, "tigers");
    assert_eq!(changes(&world.sh("th-init refresh --dry-run").ok()), expected);
    assert_eq!(contents(&world, "tigers"), before);
    assert_eq!(changes(&world.sh("th-init refresh").ok()), expected);
    assert_eq!(world.read("tigers/.agents/skills/queue-work/SKILL.md"), queue);
    assert_eq!(world.read(&skill("mine")), "My own\n");
    assert!(!world.path("tigers/.claude/skills/retired").exists());
    assert_has!(world.read(&skill("notify")), "never at night");
    assert_has!(
        world.sh("th-init refresh --text").ok().stdout,
        "  -# Notify, but never at night\n  +# Notify\n"
    );
}

#[test]
fn the_users_settings_and_ignores_are_added_to_and_keep_their_bytes() {
    let world = World::with_agent("");
    world.sh("sed -i '/^project/d' configs/team.yaml").ok();
    let ours: Value = serde_json::from_str(&world.read("tigers/.claude/settings.json")).unwrap();
    let theirs = "{\n    \"zebra\": 1.50,\n    \"permissions\": {\"deny\": [\"Bash(rm *)\", \"Read(./.th/**)\"]},\n    \"hooks\": {\n        \"SessionStart\": [{\"hooks\": [{\"type\": \"command\", \"command\": \"mine\"}]}]\n    }\n}\n";
    world.write("tigers/.claude/settings.json", theirs);
    world.write("tigers/.gitignore", "# Mine\r\n.th\r\n*.log");

    assert_eq!(
        changes(&world.sh("th-init refresh").ok()),
        ["updated .claude/settings.json", "updated .gitignore"]
    );
    assert_eq!(
        world.read("tigers/.gitignore"),
        "# Mine\r\n.th\r\n*.log\r\n/configs/.env\r\n/th-report.html\r\n/work/\r\n"
    );
    let text = world.read("tigers/.claude/settings.json");
    assert!(
        text.starts_with("{\n    \"zebra\": 1.50,\n    \"permissions\": {\"deny\": [\"Bash(rm *)\", "),
        "{text}"
    );
    let merged: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(
        merged["permissions"]["deny"],
        json!(["Bash(rm *)", "Read(./.th/**)", "Read(./configs/.env)"])
    );
    assert_eq!(merged["hooks"]["SessionStart"][0]["hooks"][0]["command"], "mine");
    for (event, groups) in ours["hooks"].as_object().into_iter().flatten() {
        assert!(merged["hooks"][event].as_array().unwrap().ends_with(groups.as_array().unwrap()), "{event}");
    }
    world.write("tigers/.claude/settings.json", &text.replace("\"type\":", "\"async\": false, \"type\":"));
    assert_eq!(changes(&world.sh("th-init refresh").ok()), [""; 0]);
}

#[test]
fn what_cannot_be_refreshed_is_named_and_kept() {
    let world = World::with_agent("");
    world.write("tigers/.claude/settings.json", "{\n\"a\": 1,\n}");
    world.sh("rm .agents/skills CLAUDE.md; mkdir .agents/skills; echo mine > .agents/skills/own").ok();
    let ran = world.sh("th-init refresh").exits(2);
    assert_eq!(changes(&ran), ["failed .agents/skills", "added CLAUDE.md", "failed .claude/settings.json"]);
    assert_has!(ran.stdout, "trailing comma at line 3");
    assert_eq!(
        world.sh("cat .agents/skills/own .claude/settings.json").ok().stdout,
        "mine\n{\n\"a\": 1,\n}\n"
    );
}
