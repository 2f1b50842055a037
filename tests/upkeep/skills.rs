//! The shipped skills: every command that they show is run as it is written.

use std::collections::BTreeMap;

use serde_json::json;
use th_testkit::model::say;
use th_testkit::{World, assert_has, repository};

use crate::record_systemctl;

fn shipped() -> BTreeMap<String, String> {
    let folders = std::fs::read_dir(repository().join("skills")).unwrap().map(Result::unwrap);
    let text = |folder: &std::fs::DirEntry| std::fs::read_to_string(folder.path().join("SKILL.md")).unwrap();
    folders.map(|folder| (folder.file_name().into_string().unwrap(), text(&folder))).collect()
}

/// The commands of a skill's `sh` blocks. One with a here-document spans several lines.
fn commands(skill: &str) -> Vec<String> {
    let blocks = skill.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let mut lines = blocks.flat_map(str::lines);
    let mut all = Vec::new();
    while let Some(line) = lines.next() {
        let mut command = line.to_owned();
        if let Some(end) = line.split_once("<<'").map(|(_, end)| end.trim_end_matches('\'')) {
            command.extend(
                lines.by_ref().take_while(|line| *line != end).chain([end]).flat_map(|line| ["\n", line]),
            );
        }
        all.push(command);
    }
    all
}

#[test]
fn each_is_short_and_installed_once_where_every_vendor_looks() {
    let world = World::with_agent("");
    assert_eq!(
        world.sh("ls .agents/skills/").ok().stdout,
        shipped().keys().flat_map(|name| [name, "\n"]).collect::<String>()
    );
    for (name, text) in shipped() {
        let installed = world.read(&format!("tigers/.claude/skills/{name}/SKILL.md"));
        assert!(installed.starts_with(&text) && installed.len() < 4000, "{name}");
        assert!(text.starts_with(&format!("---\nname: {name}\ndescription: ")), "{name}");
    }
    world.settings("memory: false");
    assert_eq!(
        world.sh("th-init refresh > /dev/null; ls .claude/skills | grep -c 'memory\\|learn'").stdout,
        "0\n"
    );
}

/// Sets what a command's variables stand for, as an agent would have it from an earlier command's output.
fn variables(world: &World, command: &str, earlier: &mut BTreeMap<&str, String>) -> String {
    let claimed = |args: &str| {
        let id = world.new_task(args);
        let task = world.sh(&format!("th-journal claim {id} --brief")).ok().one("task");
        (id, task["lease"].as_str().unwrap().to_owned())
    };
    let field = |line: &str, kind: &str| world.sh(line).ok().all(kind)[0]["id"].as_str().unwrap().to_owned();
    let ended = |verb: &str| {
        let (id, lease) = claimed("x");
        field(&format!("th-journal {verb} {id} --lease {lease} Text"), "task")
    };
    if command.contains("$LEASE") {
        let (id, lease) = claimed("x --workflow build-review");
        world.sh(&format!("th-journal done {id} --lease {lease} Built")).ok();
        return format!("ID={id} LEASE={lease}\n");
    }
    let names = ["ID", "ASKING", "FINISHED", "REQUEST", "WORKFLOW_TASK", "TEAM", "HIT", "TURN"];
    let used = names.into_iter().filter(|name| command.contains(&format!("${name}")));
    used.map(|name| {
        let value = earlier.entry(name).or_insert_with(|| match name {
            "ASKING" => ended("ask"),
            "FINISHED" => ended("done"),
            "REQUEST" => field("th-journal deferred", "deferred"),
            "WORKFLOW_TASK" => world.new_task("x --workflow build-review"),
            "TEAM" => "tigers".into(),
            "TURN" => field("cat $W/last-output", "turn"),
            "HIT" => field("th-mem-search redis", "hit"),
            _ => field("th-journal list --all", "task"),
        });
        format!("{name}={value}\n")
    })
    .collect()
}

#[test]
fn every_command_that_they_show_works() {
    for (name, text) in shipped() {
        let world = World::with_agent("echo 'TH: done'");
        record_systemctl(&world);
        world.settings("notify: {command: 'cat >> \"$W/notices\"'}");
        world.write("tigers/report.md", "All is well.");
        world.new_task("First");
        if name == "learn" {
            let change = json!({"action": "create", "name": "restart-the-cache", "reason": "It took a while to find", "evidence": "It kept saying connection refused.", "description": "Use when the cache refuses connections.", "body": "Wait for the port."});
            world.agent(&format!("echo '{}'", json!({"changes": [change]})));
        } else if name == "sweep-memory" {
            world.agent("echo '{}'");
        }
        if name.contains("memory") || name == "learn" {
            converse(&world, "s1");
        }
        let (all, mut earlier) = (commands(&text), BTreeMap::new());
        assert!(!all.is_empty(), "{name}");
        for command in all {
            if command.starts_with("th-mem-ingest plan") {
                converse(&world, &format!("s{}", command.len()));
            }
            let ran = world
                .sh(&format!(
                    "set -u; CLAUDE_CODE_SESSION_ID=s1\n{}{command}",
                    variables(&world, &command, &mut earlier)
                ))
                .ok();
            world.write("last-output", &ran.stdout);
        }
        match name.as_str() {
            "notify" => assert_has!(world.read("notices"), "It's waiting for your approval."),
            "drive-unattended" => {
                assert_eq!(world.task(&earlier["ID"])["state"], "done");
                assert!(world.path("home/.config/systemd/user/th-tigers-drive.service").exists());
            }
            "sweep-memory" => {
                assert_has!(world.read("tigers/memories/team/notes.md"), "Never deploy on a Friday")
            }
            "learn" => assert_has!(
                world.read("tigers/.claude/skills/restart-the-cache/SKILL.md"),
                "Wait for the port."
            ),
            _ => {}
        }
    }
}

/// A conversation that the chief has just had.
fn converse(world: &World, session: &str) {
    let said = |role: &str, text: &str| {
        let (cwd, message) = (
            world.path("tigers/personas/chief"),
            json!({"role": role, "content": [{"type": "text", "text": text}]}),
        );
        let now = world.sh("date -u +%FT%TZ").ok().stdout;
        json!({"type": role, "uuid": format!("{session}-{role}"), "sessionId": session, "cwd": cwd, "timestamp": now.trim(), "message": message})
    };
    let (question, answer) = (
        said("user", "Why did we drop redis? Never bring it back."),
        said("assistant", "It kept saying connection refused."),
    );
    world.write(&format!("home/.claude/projects/tigers/{session}.jsonl"), &format!("{question}\n{answer}\n"));
    world.sh("th-mem-ingest").ok();
}

#[test]
#[ignore = "needs the real CLIs"]
fn each_vendors_cli_finds_each_once_in_the_teams_folder() {
    for (vendor, line) in [
        ("claude", "claude -p hi"),
        ("codex", "codex exec --skip-git-repo-check hi"),
        ("opencode", "opencode run hi"),
    ] {
        let mut world = World::with_cli(vendor, "");
        let model = world.model(&[say("Hello.")]);
        world.sh(&format!("{line} < /dev/null")).ok();
        for name in shipped().keys() {
            let listed = [format!("- {name}: "), format!("<name>{name}</name>"), format!("- {name} (")];
            assert_eq!(
                listed.iter().map(|entry| model.heard().matches(entry).count()).sum::<usize>(),
                1,
                "{vendor}, {name}: {}",
                model.heard()
            );
        }
    }
}
