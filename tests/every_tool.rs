//! The behaviour that every tool shares, and the README's first command.

use serde_json::json;
use th_testkit::{Lacking, World, assert_has, pick, repository};

const TOOLS: [&str; 9] = [
    "th-init",
    "th-journal",
    "th-run",
    "th-gate",
    "th-notify",
    "th-bridge",
    "th-mem-ingest",
    "th-mem-search",
    "th-learn",
];

#[test]
fn every_tool_documents_itself() {
    let world = World::bare();
    for tool in TOOLS {
        assert_has!(world.sh(&format!("{tool} --help")).ok().stdout, "Examples:\n  th-");
        assert_eq!(
            world.sh(&format!("{tool} --version")).ok().stdout,
            format!("{tool} {}\n", env!("CARGO_PKG_VERSION"))
        );
        assert_has!(world.sh(&format!("{tool} --man")).ok().stdout, format!(".TH {} 1", tool.to_uppercase()));
        for shell in ["bash", "fish", "zsh"] {
            assert_has!(world.sh(&format!("{tool} --completions {shell}")).ok().stdout, "team");
        }
        world.sh(&format!("{tool} --tema x")).fails(2, "did you mean `--team`?");
    }
    assert_has!(world.sh("th-journal new --help").ok().stdout, "--check COMMAND...");
    world.sh("th-journal lsit").fails(2, "did you mean `list`?");
    world.sh("th-journal").fails(2, "name a verb");
    world.sh("th-journal show").fails(2, "ID is missing");
    world.sh("th-journal status now").fails(2, "unexpected `now`");
}

#[test]
fn the_team_is_the_flags_then_the_variables_then_the_nearest() {
    let world = World::with_agent("");
    world.sh("cd $W; th-init --team lions --yes; th-journal new --team lions of lions; th-journal --team tigers new of tigers").ok();
    let title = |line: &str| world.sh(line).ok().one("task")["title"].clone();
    assert_eq!(title("cd personas/chief; th-journal list"), "of tigers");
    assert_eq!(title("TH_TEAM=$W/lions th-journal list"), "of lions");
    assert_eq!(title("TH_TEAM=$W/lions th-journal list --team ."), "of tigers");
    world.sh("cd $W; th-journal list").fails(2, "there is no team");
    world.sh("th-journal list --team $W/shop").fails(2, "has no configs/personas.yaml");
}

#[test]
fn a_limit_after_the_prompt_is_parsed_or_refused() {
    let world = World::with_agent("");
    let task = world.sh("th-journal new make it fast --iters 3").ok().one("task");
    assert_eq!(pick(&task, "brief iters"), json!(["make it fast", 3]));
    assert_eq!(world.sh("th-journal new '- one\n- two'").ok().one("task")["brief"], "- one\n- two");
    world.sh("th-journal new make it fast --itres 3").fails(2, "did you mean `--iters`?");
    world.sh("th-journal new x --iters 0").fails(2, "from 1 to 1000");
    world.sh("th-journal new x --iters forever").fails(2, "takes a number of turns");
    world.sh("th-journal new x --iters 3 --iters 4").fails(2, "given twice");
    world.sh("th-run drive --jobs 0").fails(2, "above zero");
}

#[test]
fn bad_lines_are_reported_and_the_rest_handled() {
    let world = World::with_agent("");
    let lines = [
        "\u{feff}{\"title\":\"one\",\"colour\":\"ignored\"}\r",
        "",
        "not json",
        r#"{"type":"hit","title":"not ours"}"#,
        r#"{"title":"two","persona":"nobody"}"#,
        r#"{"title":7}"#,
        r#"{"brief":"three"}"#,
    ];
    world.write("in", &lines.join("\n"));
    let ran = world.sh("(printf '\\377\\n'; cat $W/in) | th-journal new -").exits(2);
    assert_eq!(ran.column("task", "title"), json!(["one", "three"]));
    assert_eq!(ran.column("error", "line"), json!([1, 4, 6, 7]));
    assert_eq!(
        ran.column("error", "code"),
        json!(["not-utf8", "bad-record", "unknown-persona", "bad-record"])
    );
}

#[test]
fn an_endless_line_is_refused_without_being_held() {
    let world = World::with_agent("");
    let ran = world.sh(r#"(head -c 600000000 /dev/zero; printf '\n{"title":"after"}\n') | (ulimit -d 300000; th-journal new -)"#).exits(2);
    assert_eq!(pick(&ran.one("error"), "line code"), json!([1, "too-long"]));
    assert_eq!(ran.one("task")["title"], "after");
}

#[test]
fn text_for_people_is_aligned_and_harmless() {
    let world = World::with_agent("");
    world.personas(&["name: chief, $AGENT", "name: 小虎, $AGENT"]);
    let first = world.new_task(r#""$(printf 'Red\033[31m alert')""#);
    let second = world.new_task("Second --persona 小虎");
    assert_eq!(
        world.sh("th-journal list --text").ok().stdout,
        format!("{first}  pending  chief  -  Red\u{fffd}[31m alert\n{second}  pending  小虎   -  Second\n")
    );
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_one_is_trouble() {
    let world = World::with_agent("");
    world.sh(r#"yes '{"title":"t"}' | head -n 500 | th-journal new - > /dev/null"#).ok();
    assert_eq!(world.sh("(th-journal list; echo $? >&2) | head -c 1 > /dev/null").ok().stderr, "0\n");
    world.sh("th-journal list > /dev/full").fails(2, "cannot write the output");
    let refusal = "(th-gate check -C $W/shop --access full --check 'cat $W/closed; false'; echo $? >&2) | (exec <&-; echo > $W/closed)";
    assert_eq!(world.sh(&format!("mkfifo $W/closed; {refusal}")).ok().stderr, "1\n");
}

#[test]
fn a_mistake_in_the_config_names_its_line_and_changes_nothing() {
    let world = World::with_agent("");
    for (yaml, cause) in [
        ("limits:\n  turn: 3", "team.yaml:3: unknown key `turn`\n  next: did you mean `turns`?"),
        ("limits:\n  task_usd: $5", "team.yaml:3: this limit is an amount above zero"),
        ("limits:\n  task_usd: 1,50", "not `1,50`"),
        ("limits:\n  day_usd:", "amount above zero"),
        ("limits:\n  day_usd: .inf", "amount above zero"),
        ("limits:\n  turns: 0", "whole number above zero"),
        ("limits:\n  turns: -1", "whole number above zero"),
        ("limits:\n  silence: 10", "`10` is not a time such as 90s"),
        ("limits:\n  turns: 3\n  turns: 4", "team.yaml:4: duplicate"),
        ("land: merg", "did you mean `merge`?"),
        ("limits: [\n", "team.yaml:"),
        ("limits:\n\tturns: 3", "team.yaml:3"),
    ] {
        world.settings(yaml);
        world.sh("th-journal new x").fails(2, cause);
    }
    world.settings("");
    for (entries, cause) in [
        (
            &["name: a, vendor: cluade"][..],
            "personas.yaml:2: unknown vendor `cluade`\n  next: did you mean `claude`?",
        ),
        (&["name: a, acess: full"], "did you mean `access`?"),
        (&["name: a, access: none"], "use one of: read, sandbox, full"),
        (&["name: a", "name: A"], "personas.yaml:3: `A` is listed twice"),
        (&["name: ../a"], "`../a` cannot be a name"),
        (&["name: a, vendor: command"], "needs both"),
        (&[], "no persona is listed"),
    ] {
        world.personas(entries);
        world.sh("th-journal new x").fails(2, cause);
    }
    assert!(!world.path("tigers/.th").exists());
}

#[test]
fn config_is_read_as_people_and_tigerharness_write_it() {
    let world = World::with_agent("");
    let personas = "\u{feff}personas_dir: ../personas\ndefault_vendor: ChatGPT\ndefault_model: \"\"\ndefault_persona: boss\n\npersonas:\n\
        - name: scout\n  vendor: default\n- name: Chuan Ying\n  cwd: ..\n  prompt_file: Chuan Ying/prompt\n  description: \"x\"\n  \
        aliases: [Boss]\n  extra:\n    add_dirs: [../skills]\n";
    world.write("tigers/configs/personas.yaml", &personas.replace('\n', "\r\n"));
    world.settings("land: Merge\r\nlimits: {turn_time: 1h 30m, task_usd: '7.50', day_tokens: 1_000_000}");
    assert_eq!(
        world.sh("th-journal new x; th-journal new y --persona chuan_ying").ok().column("task", "persona"),
        json!(["Chuan Ying", "Chuan Ying"])
    );
    world.sh("th-journal list | th-journal cancel -").ok();
    assert_has!(
        world.drive().ok().stderr,
        "10 turns of 1h 30m, and $7.5 or 5000000 tokens; a day gets $100 or 1000000 tokens"
    );
}

#[test]
fn the_quickstart_ends_verified_with_or_without_a_sandbox() {
    for lacking in [None, Some(Lacking::Namespaces), Some(Lacking::Landlock)] {
        let mut world = World::bare();
        lacking.inspect(|lacking| world.lack(*lacking));
        let ran = world.sh(&format!("TH_BIN=$W/bin '{}/examples/quickstart'", repository().display())).ok();
        assert_has!(ran.stdout, "the agent is a script");
        assert_has!(ran.stdout, "done, verified");
        if matches!(lacking, Some(Lacking::Landlock)) {
            assert_has!(ran.stdout, "run without one");
        }
    }
}
