//! Every command that the README and the examples show, run as it is written.

use serde_json::{Value, json};
use th_testkit::model::{say, shell};
use th_testkit::{World, assert_has, repository};

use crate::{DONE, for_each_vendor};

/// `.ci/run` itself runs these two.
const RUN_BY_CI: [&str; 2] = ["examples/quickstart ", "cargo test "];

/// The lines of a page's shell blocks, and the commands with arguments in its text, as one script.
fn script(page: &str) -> String {
    let text = std::fs::read_to_string(repository().join(page)).unwrap();
    let (blocks, prose): (Vec<_>, Vec<_>) =
        text.split("```").enumerate().partition(|(index, _)| index % 2 == 1);
    let lines = blocks.iter().flat_map(|(_, block)| block.strip_prefix("sh\n").unwrap().lines());
    let spans = prose.iter().flat_map(|(_, prose)| prose.split('`').skip(1).step_by(2));
    let inline = spans.filter(|span| span.starts_with("th-") && span.contains(' '));
    let commands = lines.filter(|line| !RUN_BY_CI.iter().any(|known| line.starts_with(known))).chain(inline);
    commands.map(|line| format!("{line}\n[ $? = 0 ] || exit 1\n")).collect()
}

fn when(text: &str, mut step: Value) -> Value {
    (step["when"], step["times"]) = (text.into(), "forever".into());
    step
}

#[test]
#[ignore = "needs the real CLI"]
fn the_readme() {
    let mut world = World::with_cli("claude", "");
    world.commit(&[("Makefile", "test:\n\tgrep -qx 42 answer\n")]);
    let _model = world
        .model(&[shell("echo 42 > answer"), say(&format!("We drop redis, since it lost the cart.\n{DONE}"))]);
    world.write("readme.sh", &script("README.md"));
    // With a team, `th-gate init` looks at the folder that it is run in.
    let ran = world.sh("mkdir ~/src; mv $W/shop ~/src; cd; mkdir tigers; touch tigers/go.mod; bash -o pipefail $W/readme.sh").ok();
    assert_eq!(ran.one("status")["recent"]["verified"], 1);
    assert_has!(ran.all("hit")[0]["text"], "it lost the cart");
    assert_has!(world.read("home/tigers/th-report.html"), "Fix the flaky checkout test");
}

#[test]
#[ignore = "needs the real CLIs, and jq"]
fn the_examples() {
    let mut world = World::with_cli("claude", "");
    let _model = world.model(&[
        when("Your step: code", say(DONE)),
        when("Your step: behaviour", say(DONE)),
        when("Review the branch th/", say("It greets well.")),
        shell("echo 'echo \"Hello, $1\"' > greet"),
        say(DONE),
        shell("echo 'echo \"Hello, ${1:-world}\"' > greet"),
        say(DONE),
    ]);
    let todo = "echo \"# TODO: greet Ada's cat\" > work/notes; git -C work add notes\n";
    let stuck = "th-journal new Long > /dev/null; l=$(th-journal claim | jq -r '.id + \" --lease \" + .lease'); th-journal block $l limit turns reached > /dev/null\n";
    let script = script("examples/README.md")
        .replace("queue-todos work", &format!("{todo}{stuck}queue-todos work > /dev/null; queue-todos work"));
    world.write("examples.sh", &script);
    let ran = world.sh(&format!("cd {:?}; bash -o pipefail $W/examples.sh", repository())).ok();
    assert_has!(ran.stdout, r#""passing":2,"total":2"#);
    assert_has!(ran.stdout, "\nIt greets well.\n");
    let open = world.sh("th-journal list --team ~/pandas").ok();
    assert_eq!(
        json!([open.column("task", "title"), open.column("task", "state")]),
        json!([["Long", "greet Ada's cat"], ["pending", "pending"]])
    );
    assert_has!(world.read("home/pandas/notices.log"), "2 verified");
}

#[test]
#[ignore = "goes with the examples"]
fn the_sample_team_is_what_th_init_makes_today() {
    let world = World::bare();
    world.sh("th-init --team pandas --goal 'Build small command-line tools that are a pleasure to use.' --no-slack --yes").ok();
    world.sh("th-init --team pandas --persona scout --vendor codex --access read --traits 'You review closely, and praise nothing.' --yes").ok();
    let sample = repository().join("examples/team");
    let added = world
        .sh(&format!("diff -r --no-dereference pandas {sample:?} | grep -v '^Only in' | grep '^[<>]'"))
        .stdout;
    assert_eq!(added, "> notify: {command: cat >> notices.log}\n");
}

fn the_quickstart(vendor: &str) {
    let mut world = World::with_cli(vendor, "");
    let _model = world.model(&[shell("echo 42 > answer"), say(DONE)]);
    let ran =
        world.sh(&format!("TH_BIN=$W/bin '{}/examples/quickstart' {vendor}", repository().display())).ok();
    assert_has!(ran.stdout, "done, verified");
}

for_each_vendor!(the_quickstart);
