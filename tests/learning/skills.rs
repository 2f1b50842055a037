//! What answers and the operator do to a library.

use serde_json::json;
use th_testkit::history::with;
use th_testkit::{World, assert_has, pick, wait_until};

use crate::*;

fn learn(world: &World, session: &str, proposed: &[Value]) -> Ran {
    talk(world, session, 1);
    answer(world, &format!("th-learn --now --limit 1 --session {session}"), changes(proposed))
}

fn change(action: &str, name: &str, fields: Value) -> Value {
    with(json!({"action": action, "name": name, "reason": "Because", "evidence": REPLIED}), fields)
}

fn shelved(world: &World) -> String {
    world.sh("echo $(ls -A .claude/skills)").ok().stdout.trim().into()
}

#[test]
fn a_forgotten_conversation_is_quoted_in_no_ledger() {
    let world = team();
    let from = |session: &str| with(create(session), json!({"evidence": format!("{SAID}, says {session}.")}));
    learn(&world, "otter", &[from("otter")]).ok();
    learn(&world, "heron", &[from("heron")]).ok();
    let skills = written(&world);
    world.sh("th-mem-ingest forget otter").ok();
    let ledger = world.sh("th-learn ledger").ok();
    assert_eq!(ledger.column("change", "evidence"), json!([null, format!("{SAID}, says heron.")]));
    assert_eq!(world.sh("grep -rl 'says otter' .th").stdout, "");
    assert_eq!(written(&world), skills);
    world.sh("th-learn restore otter").ok();
}

#[test]
fn every_change_is_in_the_ledger_and_can_be_undone() {
    let world = team();
    let with_file = with(create("two"), json!({"body": "See docs/a.md", "files": {"docs/a.md": "A"}}));
    let mut states = vec![written(&world)];
    for (number, proposed) in [
        create("one"),
        with_file,
        change("patch", "one", json!({"old": "make db", "new": "make schema"})),
        change(
            "merge",
            "both",
            json!({"from": ["one", "two"], "description": "When", "body": "All, and docs/a.md"}),
        ),
        change("retire", "both", json!({})),
    ]
    .into_iter()
    .enumerate()
    {
        learn(&world, &format!("s{number}"), &[proposed]).ok();
        states.push(written(&world));
    }
    assert_has!(
        states[1],
        "---\nname: \"one\"\ndescription: \"When tests fail: on a \\\"stale\\\" schema\"\n"
    );
    assert_has!(states[3], "1. Run `make schema`.");
    assert!(states[4].contains("both/docs/a.md") && !states[4].contains("one/SKILL.md"));
    assert_eq!(shelved(&world), "");
    let entry = world.sh("th-learn ledger 3").ok().one("change");
    assert_eq!(
        pick(&entry, "action status reason evidence subject"),
        json!(["patch", "applied", "Because", REPLIED, "s2"])
    );
    assert_has!(world.sh(&format!("th-mem-search --show {}", entry["source"])).ok().stdout, REPLIED);

    for id in (1..=5).rev() {
        world.sh(&format!("th-learn restore {id}")).ok();
        assert_eq!(written(&world), states[id - 1]);
    }
    world.sh("th-learn restore one").ok();
    assert_eq!((written(&world), world.sh("th-learn ledger").ok().records().len()), (states[1].clone(), 11));
    assert_eq!(
        world.sh("th-learn index --text").ok().stdout,
        "testing\n  one: When tests fail: on a \"stale\" schema\n"
    );
}

#[test]
fn what_a_person_wrote_or_edited_is_never_touched() {
    let world = team();
    world.write(
        "tigers/.claude/skills/mine/SKILL.md",
        "\u{feff}---\r\nname: mine\r\ndescription: By hand\r\n---\r\nSteps",
    );
    learn(&world, "s0", &[create("edited"), create("extended"), create("ours")]).ok();
    world.sh("cd .claude/skills; echo More >> edited/SKILL.md; echo x > extended/x.md; mkdir $W/away; ln -s $W/away linked").ok();
    let before = written(&world);
    for (number, proposed) in [
        create("mine"),
        create("linked"),
        change("patch", "edited", json!({"old": "Test", "new": "x"})),
        change("retire", "extended", json!({})),
        change("merge", "ours", json!({"from": ["mine"], "body": "x"})),
    ]
    .into_iter()
    .enumerate()
    {
        assert_has!(
            learn(&world, &format!("t{number}"), &[proposed]).exits(2).stdout,
            "a person wrote or edited"
        );
    }
    world.sh("th-learn restore edited").fails(1, "a person has edited");
    assert_eq!((written(&world), world.sh("ls $W/away").stdout), (before, String::new()));
    assert_eq!(
        world.sh("th-learn list").ok().column("skill", "state"),
        json!(["written", "edited", "edited", "probation"])
    );
    assert_has!(
        world.sh("th-learn plan --limit 1").ok().one("turn")["prompt"],
        r#"{"description":"By hand","fixed":true,"name":"mine"}"#
    );
}

#[test]
fn a_script_waits_for_the_operator() {
    let world = team();
    let script = with(
        create("scripted"),
        json!({"body": "Run scripts/go", "files": {"scripts/go": "#!/bin/sh\necho ran\n"}}),
    );
    learn(&world, "s1", &[script, with(create("inline"), json!({"body": "Now: !`date`"}))]).ok();
    assert_eq!(shelved(&world), "");
    assert_eq!(world.sh("th-learn list").ok().column("change", "needs"), json!([["script"], ["script"]]));
    assert_has!(
        world.sh("th-learn ledger 1 --text").ok().stdout,
        "scripted/scripts/go\n  #!/bin/sh\n  echo ran"
    );
    world.sh("CLAUDECODE=1 th-learn approve 1").fails(1, "an agent cannot approve");
    world.sh("th-learn approve scripted && th-learn reject 2").ok();
    assert_eq!(world.sh(".claude/skills/scripted/scripts/go").ok().stdout, "ran\n");
    world.sh("th-learn approve 2").fails(1, "no such change");
    assert_eq!(world.sh("th-learn restore inline").ok().one("change")["status"], "proposed");

    learn(&world, "s2", &[change("patch", "scripted", json!({"old": "Run", "new": "Start"}))]).ok();
    learn(
        &world,
        "s3",
        &[change("patch", "scripted", json!({"files": {"scripts/go": "#!/bin/sh\necho other\n"}}))],
    )
    .ok();
    assert_has!(written(&world), "Start scripts/go");
    assert!(!written(&world).contains("echo other") && shelved(&world) == "scripted");
}

#[test]
fn alone_it_learns_for_the_project_and_globally_only_with_approval() {
    let world = World::bare();
    world.sh("cd shop; git worktree add -q ../side; mkdir sub").ok();
    talk_in(&world, "side", "here", &ago(1), "make");
    talk_in(&world, "elsewhere", "there", &ago(2), "make");
    answer(&world, "cd shop/sub; th-learn", changes(&[create("local")])).ok();
    assert_eq!(
        world.read("shop/.agents/skills/local/SKILL.md"),
        world.read("shop/.claude/skills/local/SKILL.md")
    );
    assert_eq!(world.sh("cd side; th-learn list").ok().one("skill")["name"], "local");
    world.sh("cd shop; th-learn restore local; test ! -L .agents/skills/local").ok();

    let global = |proposed| answer(&world, "th-learn --global --limit 1", changes(&[proposed]));
    assert_has!(global(with(create("wide"), json!({"body": "cd /home/ann"}))).exits(2).stdout, "home folder");
    assert_has!(global(create("wide")).ok().stdout, "a global skill needs approval");
    assert!(!world.path("home/.claude/skills").exists());
    world.sh("th-learn approve wide --global").ok();
    assert_has!(world.read("home/.agents/skills/wide/SKILL.md"), "make db");

    world
        .sh("cd shop; rm -r .claude; ln -s ~/.claude .claude; th-learn plan")
        .fails(2, "leads out of the project");
}

#[test]
fn a_rarer_pass_merges_near_duplicates() {
    let world = team();
    world.settings("learning: {merge_after: 3}");
    learn(&world, "s1", &[create("a"), create("b")]).ok();
    world.sh("th-learn plan").exits(1);
    learn(&world, "s2", &[create("c")]).ok();
    assert_has!(
        answer(&world, SKILLS, changes(&[change("retire", "a", json!({"evidence": "Run `make db`."}))]))
            .stdout,
        "only merges"
    );
    let merge = change("merge", "a", json!({"from": ["b"], "body": "Both", "evidence": "Run `make db`."}));
    answer(&world, SKILLS, changes(&[merge])).ok();
    assert_eq!(shelved(&world), "a c");
    world.sh("th-learn plan --now").exits(1);
}

#[test]
fn the_hook_has_an_ended_conversation_reflected_on() {
    let world = team();
    world.write("skills.json", &changes(&[create("hooked")]).to_string());
    world.agent("cat $W/skills.json");
    talk_in(&world, "tigers", "live", &jiff::Timestamp::now().to_string(), "make");
    world.sh("mkdir -p .th/logs; touch -d '31 days ago' .th/logs/learn-old.log").ok();
    for (name, expected) in [("Stop", ""), ("SessionEnd", "hooked")] {
        let event = json!({"hook_event_name": name, "session_id": "live", "cwd": world.path("tigers")});
        assert_eq!(world.sh(&format!("echo '{event}' | th-learn hook")).ok().stdout, "{}\n");
        wait_until("it has ended", || world.processes().is_empty());
        assert_eq!(shelved(&world), expected, "{}", world.sh("cat .th/logs/learn-*").ok().stdout);
    }
    assert!(!world.path("tigers/.th/logs/learn-old.log").exists());
}
