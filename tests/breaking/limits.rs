//! What is too large or too deep is refused, in little memory and without endless work.

use serde_json::json;
use th_testkit::{Ran, World, assert_has, history};

/// The time is the processor's, which load does not change. It only turns endless work into a failure.
#[track_caller]
pub fn capped(world: &World, line: &str) -> Ran {
    world.sh(&format!("ulimit -d 400000; ulimit -t 60; {line}"))
}

#[track_caller]
pub fn refused(world: &World, line: &str, why: &str) {
    let ran = capped(world, line);
    let said = [ran.stdout.as_str(), &ran.stderr].concat();
    assert!(ran.status == Some(2) && said.contains(why), "{line}: {:?} {said:.500}", ran.status);
    assert!(said.len() < 100_000, "{line} says {} bytes", said.len());
}

fn nested(open: &str, close: &str, depth: usize) -> String {
    open.repeat(depth) + &close.repeat(depth)
}

/// A billion values, from a few hundred bytes.
fn alias_bomb() -> String {
    let level = |n: usize| format!("&a{n} [{}]", vec![format!("*a{}", n - 1); 10].join(","));
    format!("[&a0 x, {}]", (1..10).map(level).collect::<Vec<_>>().join(", "))
}

/// Each YAML file, a verb that reads it, and a text in which `§` stands for a list of texts.
const YAML_FILES: [(&str, &str, &str); 5] = [
    ("tigers/configs/personas.yaml", "th-journal list", "personas: [{name: chief, aliases: §}]"),
    ("tigers/configs/personas.yaml", "th-journal list", "personas: [{name: chief, description: §}]"),
    ("tigers/configs/team.yaml", "th-journal list", "land: {run: §}"),
    (
        "tigers/workflow/w.yaml",
        "th-journal new x --workflow w",
        "steps: [{id: a, instructions: x, checks: §}]",
    ),
    ("shop/th-gate.yaml", "th-gate check -C ../shop --access full", "copy: §"),
];

#[test]
fn yaml_that_is_deep_or_multiplies_is_refused_in_every_file() {
    let wide = format!("[&a {}, {}]", "x".repeat(800_000), "*a,".repeat(90));
    let indented: String = (1..1000).map(|depth| format!("\n{}a:", " ".repeat(depth))).collect();
    for (file, line, frame) in YAML_FILES {
        let (world, name) = (World::with_agent(""), file.rsplit('/').next().unwrap());
        let values = [nested("[", "]", 100_000), nested("{a: ", "}", 100), alias_bomb(), wide.clone()];
        let whole = [format!("a:{indented}"), "- ".repeat(100_000), format!("{}: 1", "k".repeat(900_000))];
        for text in values.iter().map(|value| frame.replace('§', value)).chain(whole) {
            world.write(file, &text);
            refused(&world, line, name);
        }
    }
}

#[test]
fn a_huge_or_endless_file_is_refused_unread() {
    let others = [
        ("tigers/configs/.env", "th-notify hi"),
        ("tigers/workflow/w.md", "th-journal new x --workflow w"),
        ("tigers/personas/chief/prompt.md", "th-journal claim --brief"),
        ("tigers/charter/goal.md", "th-journal claim --brief"),
        ("tigers/memories/team/notes.md", "th-mem-ingest pin Herons"),
        ("list.json", "th-journal import $W/list.json"),
        ("brief.md", "th-journal new --prd $W/brief.md"),
    ];
    for (file, line) in YAML_FILES[1..].iter().map(|(file, line, _)| (*file, *line)).chain(others) {
        let world = World::with_agent("");
        world.commit(&[(".gitignore", "*.yaml")]);
        world.new_task("Waiting");
        world.write(file, "");
        world.sh(&format!("truncate -s 8G $W/{file}")).ok();
        refused(&world, line, " MiB");
        if file.ends_with(".yaml") {
            world.write(file, &"# A comment\n".repeat(100_000));
            refused(&world, line, "1 MiB");
            world.sh(&format!("ln -sf /dev/zero $W/{file}")).ok();
            refused(&world, &format!("TH_TEAM=$W/tigers {line}"), " MiB");
        }
    }
}

#[test]
fn a_committed_policy_is_bounded_too() {
    let world = World::with_agent("");
    let line = "th-gate check -C ../shop --access full";
    for (policy, why) in [
        ("#".repeat(2 << 20), "1 MiB"),
        ("#".repeat(17 << 20), "16 MiB"),
        (format!("protect: ['{}']", nested("{a,", "}", 200)), "th-gate.yaml"),
        (format!("protect: ['{}']", nested("{a,", "}", 100_000)), "1,000 bytes"),
        (format!("protect: ['{}']", "?".repeat(900_000)), "1,000 bytes"),
        (format!("protect: [{}]", "'*a*b?',".repeat(40_000)), "1,000 entries"),
        (format!("checks: [{{run: 'true', junit: '{}'}}]", nested("{a,", "}", 200)), "th-gate.yaml"),
    ] {
        world.commit(&[("th-gate.yaml", &policy)]);
        refused(&world, line, why);
    }
    refused(
        &world,
        &format!("th-journal new x --allow-removing '{}'", nested("{a,", "}", 30_000)),
        "1,000 bytes",
    );
    let longest = "[a]".repeat(333) + "*";
    world.sh(&format!("th-journal new x --allow-removing '{longest}'")).ok();
    refused(&world, &format!("th-journal new x --allow-removing 'a{longest}'"), "1,000 bytes");
}

#[test]
fn a_line_that_is_too_long_deep_or_dense_is_refused_by_every_reader() {
    let world = World::with_agent("");
    world.settings("notify: {command: 'true'}");
    world.ingest();
    let first = "{\"type\":\"other\"}\n";
    world.write("long", first);
    world.sh("truncate -s 500M $W/long").ok();
    world.write("deep", &format!("{first}{{\"a\":{}}}\n", nested("[", "]", 100_000)));
    world.write("dense", &format!("{first}{{\"a\":[{}0]}}\n", "{\"\":0},".repeat(1_000_000)));
    let readers = ["th-journal new -", "th-journal show -", "th-journal load", "th-run", "th-notify"];
    for line in readers.into_iter().chain([
        "th-gate accept",
        "th-mem-ingest forget -",
        "th-mem-ingest apply",
        "th-learn apply",
    ]) {
        for (file, why) in [("long", "64 MiB"), ("deep", "recursion limit"), ("dense", "500000 values")] {
            refused(&world, &format!("{line} < $W/{file}"), why);
        }
    }
    for line in
        ["th-journal defer -", "th-run ask -", "th-notify -", "th-mem-search -", "th-mem-ingest pin -"]
    {
        refused(&world, &format!("{line} < /dev/zero"), "64 MiB");
    }
}

#[test]
fn a_tasks_texts_and_lists_have_their_limits() {
    let world = World::with_agent("");
    let id = world.new_task("First");
    let lease = world.sh("th-journal claim").ok().one("task")["lease"].take();
    world.write("long", &"x".repeat((1 << 20) + 1));
    let held =
        ["note", "done", "ask", "block", "release"].map(|verb| format!("{verb} {id} --lease {lease} -"));
    let others = ["new --prd -".into(), "defer -".into(), "schedule add hourly -".into()];
    for verb in held.into_iter().chain(others).chain(["amend", "cancel"].map(|verb| format!("{verb} {id} -")))
    {
        refused(&world, &format!("th-journal {verb} < $W/long"), "1 MiB");
    }
    for (field, value, why) in
        [("checks", json!(vec!["x"; 1001]), "1000"), ("key", json!("k".repeat(2001)), "2000")]
    {
        world.write("record", &json!({"title": "t", field: value}).to_string());
        refused(&world, "th-journal new - < $W/record", why);
    }
    assert_eq!(world.sh("th-journal list").ok().one("task")["state"], "in_progress");
}

#[test]
fn plans_workflows_and_rosters_have_their_limits() {
    let world = World::with_agent("");
    let numbered =
        |count: usize, frame: &str| (0..count).map(|n| frame.replace('§', &n.to_string())).collect();
    let steps: String = numbered(5000, "- {id: s§, instructions: x, revise: [a§, b]}\n");
    let name = "n".repeat(400_000);
    for (file, text, why) in [
        ("p.md", numbered(10_001, "## Task §\n"), "10,000 tasks"),
        ("p.md", "word ".repeat(100_000) + "\n" + &numbered(9000, "## Task §\n") as &String, "64 MiB"),
        ("p.md", ">".repeat(5 << 20), "4 MiB"),
        ("p.json", json!(vec![json!({"description": "x"}); 10_001]).to_string(), "10,000 tasks"),
        ("p.json", format!("[{}{{}}]", r#"{"":0},"#.repeat(1_000_000)), "500000 values"),
        ("p.json", format!(r#"[{{"description":"x","id":{}}}]"#, nested("[", "]", 100_000)), "`id`"),
        ("tigers/workflow/w.yaml", format!("steps:\n{steps}"), "100 `steps`"),
        (
            "tigers/workflow/w.yaml",
            format!("steps: [{{id: a{name}, instructions: x, done: b{name}}}]"),
            "is no step",
        ),
        (
            "tigers/configs/personas.yaml",
            format!("personas:\n{}", numbered(20_000, "- name: p§\n") as String),
            "1,000",
        ),
    ] {
        world.write(file, &text);
        let verb =
            if file.ends_with(".yaml") { "new x --workflow w".into() } else { format!("import $W/{file}") };
        refused(&world, &format!("th-journal {verb}"), why);
    }
}

#[test]
fn a_report_that_is_too_large_deep_or_dense_blocks_the_work() {
    let world = World::bare();
    let suite = |name: &str, inside: &str| format!("<testsuite name='{name}'>{inside}</testsuite>");
    let tests: String = (0..2000).map(|n| format!("<testcase name='{n}'/>")).collect();
    for (kind, report, why) in [
        ("junit", String::new(), "128 MiB"),
        ("junit", nested("<testsuite>", "</testsuite>", 100_000), "100 deep"),
        ("junit", suite(&"n".repeat(1 << 20), &tests), "64 MiB"),
        ("junit", format!("<!DOCTYPE a [<!ENTITY b '&b;&b;'>]>{}", suite("s", "&b;")), "DOCTYPE"),
        ("sarif", format!("{{\"runs\":{}}}", nested("[", "]", 100_000)), "report"),
        ("sarif", format!("{{\"runs\":[{{\"results\":[{}0]}}]}}", "{\"\":0},".repeat(2_000_000)), "values"),
    ] {
        let run = if report.is_empty() { "truncate -s 8G report" } else { "cp ../report report" };
        world.write("report", &report);
        world.write("shop/th-gate.yaml", &format!("checks: [{{run: {run}, {kind}: report}}]"));
        let ran = capped(&world, "rm -f shop/report; th-gate check -C shop --access full").exits(1);
        assert_has!(ran.one("blocker")["message"], why);
    }
}

#[test]
fn a_transcripts_oversized_lines_cost_only_themselves() {
    let world = World::bare();
    let file = history::transcript("s");
    world.converse("s", &[history::user("walrus one")]);
    world.sh(&format!("truncate -s 500M {file}")).ok();
    let deep = nested("[{\"text\":", "}]", 100_000);
    world.append(&file, format!("\n{{\"type\":\"user\",\"message\":{{\"content\":{deep}}}}}\n").as_bytes());
    world.converse("s", &[history::user("walrus two")]);
    assert_has!(capped(&world, "th-mem-ingest").ok().stderr, "longer than 16 MiB");
    assert_eq!(world.found("walrus").len(), 2);
}

#[test]
fn an_agent_that_says_too_much_keeps_its_last_line() {
    let world = World::with_agent("head -c 500000000 /dev/zero; printf '\\nTH: done\\n'");
    let id = world.new_task("Talk");
    capped(&world, "th-run drive --until-idle > /dev/null").ok();
    assert!(world.task(&id)["result"].as_str().unwrap().len() < 257 << 10);
    assert_eq!(world.sh("find .th/logs -size +8200k").ok().stdout, "");
}

#[test]
fn a_small_backup_cannot_fill_the_memory() {
    let world = World::bare();
    world.write("th-backup.json", &format!("{{\"team\":\"{}", "x".repeat(2 << 20)));
    world.sh("tar czf label.tar.gz th-backup.json").ok();
    refused(&world, "th-init restore label.tar.gz", "over 1 MiB");

    // GNU tar's header for a long name, here of 8 GiB.
    let mut header = [0; 512];
    for (at, field) in [(0, "././@LongLink"), (124, "77777777777"), (148, "        L"), (257, "ustar  ")] {
        header[at..][..field.len()].copy_from_slice(field.as_bytes());
    }
    let sum = format!("{:06o}\0", header.iter().map(|byte| u32::from(*byte)).sum::<u32>());
    header[148..155].copy_from_slice(sum.as_bytes());
    world.append("name.tar", &header);
    world.sh("truncate -s 2M name.tar; gzip name.tar").ok();
    refused(&world, "th-init restore name.tar.gz", "over 1 MiB");
}
