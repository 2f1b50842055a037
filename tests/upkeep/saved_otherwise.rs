//! Files as people really save them give what clean ones give, or an error that names the cause.

use serde_json::Value;
use th_testkit::{World, assert_has, pick};

/// With Windows line ends, with a byte-order mark, with blank lines, and with no line end at the end.
fn ways(clean: &str) -> [String; 4] {
    let windows = clean.replace('\n', "\r\n");
    [format!("\u{feff}{windows}"), windows, format!("\n\n{clean} \n\n"), clean.trim_end().into()]
}

#[test]
fn configuration_reads_the_same() {
    let world = World::with_agent("printf '%s|%s|%s' \"$TH_PERSONA\" \"$GREETING\" \"$A_API_KEY\"");
    world.personas(&[
        "name: chief, $AGENT",
        "name: scout, $AGENT, access: full, billing: api, env: [GREETING]",
    ]);
    let files = [
        ("personas.yaml", world.read("tigers/configs/personas.yaml") + "default_persona: scout\n"),
        ("team.yaml", "project: ../shop\nland: branch\nlimits:\n  day_usd: 7\n  turn_time: 5m\n".into()),
        (".env", "GREETING=good day\nA_API_KEY=k\n".into()),
    ];
    let read = |name: &str, text: &str| {
        world.write(&format!("tigers/configs/{name}"), text);
        let ran = world.sh("th-run ask hi && th-journal status").ok();
        format!("{} {}", ran.one("turn.done")["text"], ran.one("status")["day_usd"])
    };
    files.iter().for_each(|(name, clean)| world.write(&format!("tigers/configs/{name}"), clean));
    let others = [
        files[0].1.replace("full", "Full").replace("api", "API").replace("persona: scout", "persona: SCOUT"),
        files[1].1.replace("branch", "Branch").replace("5m", "5M"),
        "export GREETING=\"good day\" # a note\nexport a_api_key = 'k'\n".into(),
    ];
    for ((name, clean), other) in files.iter().zip(others) {
        for text in ways(clean).iter().chain([&other, clean]) {
            assert_eq!(read(name, text), "\"scout|good day|k\" 7.0", "{text:?}");
        }
    }
    assert_eq!(read(".env", "# Keys\rGREETING=good day\rA_API_KEY=k\r"), "\"scout|good day|k\" 7.0");
    world.settings("land:\u{a0}merge");
    world.sh("th-journal status").fails(2, "team.yaml:2: this line has a no-break space");
    world.settings("Limits: {day_usd: 7}");
    world.sh("th-journal status").fails(2, "did you mean `limits`?");
}

#[test]
fn briefs_feature_lists_workflows_and_json_lines_read_the_same() {
    let read = |file: &str, text: &str, line: &str| -> Vec<Value> {
        let world = World::with_agent("");
        world.write(&format!("tigers/{file}"), text);
        let ran = world.sh(line).ok();
        let tasks = ran.all("task").into_iter().map(|task| pick(&task, "title brief checks state"));
        tasks.chain(ran.all("workflow")).collect()
    };
    for (file, clean, line) in [
        ("brief.md", "# Fix it\n\nAll of it.\nSoon.\n", "th-journal new --prd brief.md"),
        ("plan.md", "# Shop\n\n## Cart\nAdd one.\n\n## Tax\nAdd it.\n", "th-journal import plan.md"),
        (
            "features.json",
            "[\n{\"description\": \"A cart\", \"steps\": [\"Add\"], \"passes\": false}\n]\n",
            "th-journal import features.json",
        ),
        (
            "workflow/w.yaml",
            "steps:\n  - id: a\n    instructions: |-\n      One.\n      Two.\n",
            "th-journal workflows w",
        ),
        (
            "tasks",
            "{\"title\":\"One\",\"checks\":[\"true\"]}\n{\"title\":\"Two\"}\n",
            "th-journal new - < tasks",
        ),
    ] {
        let expected = read(file, clean, line);
        assert!(!expected.is_empty());
        ways(clean).iter().for_each(|text| assert_eq!(read(file, text, line), expected, "{text:?}"));
    }
}

#[test]
fn a_pasted_brief_keeps_its_title_and_its_lines() {
    let world = World::with_agent("");
    world.write("tigers/brief.md", "First\r#\u{a0}Fix it\rSoon.\r");
    let task = world.sh("th-journal new --prd brief.md").ok().one("task");
    assert_eq!(pick(&task, "title brief"), serde_json::json!(["Fix it", "First\n#\u{a0}Fix it\nSoon."]));
}

#[test]
fn a_number_in_quotes_is_refused_in_plain_words() {
    let world = World::with_agent("");
    let ran = world.sh(r#"echo '{"title":"x","priority":"2"}' | th-journal new -"#).exits(2);
    assert_has!(ran.one("error")["message"], "string \"2\", expected a whole number");
    world.write("tigers/workflow/w.yaml", "steps:\n- {id: a, instructions: x, visits: '3'}");
    world.sh("th-journal workflows w").fails(2, "w.yaml:2: this takes a whole number");
}

#[test]
fn utf_16_is_refused_by_name() {
    let world = World::with_agent("");
    for file in ["configs/.env", "configs/team.yaml", "configs/personas.yaml"] {
        std::fs::write(world.path("tigers").join(file), b"\xff\xfea\0:\0").unwrap();
        let said = world.sh("th-init doctor").exits(1).stdout;
        assert_has!(said, file);
        assert_has!(said, "save it as UTF-8");
    }
}
