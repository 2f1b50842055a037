//! Plans: imported, proposed, run to the end, and written back.

use serde_json::{Value, json};
use th_testkit::{Signal, World, assert_has, pick, wait_until};

fn feature(n: u32) -> Value {
    json!({"id": n, "category": "core", "description": format!("Make f{n}."), "steps": ["Look"], "passes": false, "check": format!("test -f f{n}")})
}

/// Makes the file that its task's first lines name.
const MAKES: &str = r#"n=$(echo "$prompt" | sed -n 's/^Make f\([0-9]*\)\.$/\1/p' | head -n 1); touch f$n"#;

#[test]
fn twenty_features_survive_a_kill_and_a_regression() {
    let world = World::with_agent(&format!(
        r#"{MAKES}
           if [ $n = 7 ] && [ ! -e $W/go ]; then touch waiting; sleep 600; fi
           if [ $n = 12 ]; then if has 'breaks the finished task'; then touch f3; else rm f3; fi; fi
           if [ $n = 20 ]; then echo "$prompt" > last-prompt; fi
           rm -f waiting; echo "I made f$n"; echo 'TH: done'"#
    ));
    world.commit(&[
        ("th-gate.yaml", "setup: touch set-up\nchecks: [{run: test -f set-up}]"),
        (".gitignore", "set-up"),
    ]);
    let list = format!(
        "{:#}\n",
        json!({"project_name": "shop", "features": (1..=20).map(feature).collect::<Vec<_>>()})
    );
    world.write("feature_list.json", &list);
    let ids = world.sh("th-journal import $W/feature_list.json").ok().column("task", "id");
    let id = |n: usize| ids[n - 1].as_str().unwrap();

    let first = world.start("exec th-run drive > /dev/null");
    wait_until("the seventh is under way", || world.worktree(id(7)).join("waiting").exists());
    assert_has!(
        world.sh("th-journal status --text").ok().stdout,
        format!("shop: 6 of 20 done; next is {} Make f7.", id(7))
    );
    first.end(Signal::SIGKILL);
    world.write("go", "");
    let blocker = world.drive().ok().one("blocker");
    assert_eq!(pick(&blocker, "id code subject"), json!([id(12), "regression", "test -f f3"]));

    assert_eq!(world.sh("th-journal list --all").ok().column("task", "verified"), json!(vec![true; 20]));
    assert_eq!(world.git(&format!("ls-tree --name-only th/{} | grep -c '^f'", id(20))), "20");
    let prompt = world.on_branch(id(20), "last-prompt");
    assert_has!(prompt, "## Hand-off from the task before\nMake f19.:\n> I made f19");
    assert_has!(prompt, "## Recent commits");
    assert!(!prompt.contains("I made f18"), "{prompt}");

    assert_eq!(pick(&world.sh("th-journal export").ok().one("export"), "passing total"), json!([20, 20]));
    assert_eq!(world.read("feature_list.json"), list.replace("false", "true"));
    assert_has!(world.read("th-progress.txt"), format!("## Make f20.\n  task {}, done, verified", id(20)));
}

#[test]
fn features_are_ranked_and_imported_once() {
    let world = World::with_agent("touch $TH_TASK; echo 'TH: done'");
    let list = r#"{"project_name": "shop", "features": [
        {"id": 1, "category": "polish", "description": "Shine", "passes": false},
        {"id": 2, "category": "odd", "description": "Odd", "steps": ["Open it", "Close it"], "mine": 1.50},
        {"id": 3, "category": "Core", "description": "Old", "passes": true},
        {"id": 4, "category": "infrastructure", "description": "Base", "passes": false, "checks": ["test -f $TH_TASK"]}]}"#;
    world.write("list.json", list);
    let tasks = world.sh("th-journal import $W/list.json").ok().all("task");
    let seen: Vec<Value> = tasks.iter().map(|task| pick(task, "title state verified after")).collect();
    let (base, odd) = (&tasks[0]["id"], &tasks[2]["id"]);
    assert_eq!(
        json!(seen),
        json!([
            ["Base", "pending", false, []],
            ["Old", "done", false, []],
            ["Odd", "pending", false, [base]],
            ["Shine", "pending", false, [odd]]
        ])
    );
    assert_eq!(tasks[2]["brief"], "Odd\n\nSteps:\n1. Open it\n2. Close it");

    let longer = list.replace("[\n", "[{\"id\": 5, \"description\": \"Late\", \"passes\": false},\n");
    world.write("list.json", &longer);
    assert_eq!(
        world.sh("th-journal import $W/list.json").ok().all("task")[2]["after"],
        json!([tasks[3]["id"]])
    );
    assert_eq!(world.sh("th-journal list --all").ok().all("task").len(), 5);

    // Only Base has a check of its own.
    world.drive().ok();
    world.sh("th-journal export $W/list.json").ok();
    let expected = longer
        .replace("\"Base\", \"passes\": false", "\"Base\", \"passes\": true")
        .replace("{\"id\": 2", "{\"passes\": false, \"id\": 2");
    assert_eq!(world.read("list.json"), expected);

    world.write("other.json", &list.replace("Shine", "Something else"));
    world.sh("th-journal import $W/other.json").fails(2, "another name with --name");
}

#[test]
fn a_list_with_a_fault_adds_nothing() {
    let world = World::with_agent("");
    for (list, cause) in [
        (
            r#"[{"id": 1, "description": "a"}, {"id": "1", "description": "b"}]"#,
            "two features have the id `1`",
        ),
        (r#"[{"description": "a"}, {"steps": []}]"#, "feature 2: it has no `description`"),
        (r#"[{"description": "a", "passes": "maybe"}]"#, "`passes` must be true or false"),
        (r#"[{"description": "a"}, {"description": "b", "checks": ["\u0000"]}]"#, "holds a NUL"),
        ("{\"features\": [\n{\"description\": \"a\"},]}", "line 2"),
        (r#"{"tasks": []}"#, "no list of `features`"),
        ("[]", "nothing to do"),
    ] {
        world.write("list.json", list);
        world.sh("th-journal import $W/list.json").fails(2, cause);
    }
    assert_eq!(world.sh("th-journal list --all").ok().stdout, "");
}

#[test]
fn a_brief_is_split_by_its_headings_and_exported_as_a_list() {
    let world = World::with_agent("touch cart; echo 'TH: done'");
    world.write("brief.md", "# Shop\r\n## Cart\r\nCheck: `test -f cart`\r\n## Pay\r\nBy card.\r\n");
    assert_eq!(
        world
            .sh("th-journal import $W/brief.md; th-journal import $W/brief.md > /dev/null")
            .ok()
            .column("task", "title"),
        json!(["Cart", "Pay"])
    );
    assert_eq!(world.drive().ok().column("task", "verified"), json!([true, false]));
    world.write("tigers/feature_list.json", "mine");
    world.sh("th-journal export").fails(2, "is not this plan's");
    world.sh("th-journal export shop --to $W/out.json").ok();
    let list: Value = serde_json::from_str(&world.read("out.json")).unwrap();
    assert_eq!(pick(&list["features"][0], "description passes"), json!(["Cart", true]));
}

const PLANS: &str = r#"
    propose() { printf '```json\n%s\n```\nTH: done\n' "$1"; }
    one='{"title": "One", "brief": "Make f1.", "checks": ["test -f f1"]}'
    if ! has 'Your step: plan'; then $MAKES; echo 'TH: done'
    elif has 'Add a second'; then propose "[$one, {\"title\": \"Two\", \"brief\": \"Make f2.\", \"checks\": [\"test -f f2\"]}]"
    elif has 'no check that could fail'; then touch scribble; propose "[$one]"
    else propose '[{"title": "One", "brief": "Make f1.", "checks": ["true"]}]'; fi"#;

#[test]
fn a_proposed_plan_is_validated_reviewed_and_run() {
    let world = World::with_agent(&PLANS.replace("$MAKES", MAKES));
    let id = world.new_task("--plan 'Make files' --review --check 'test -f f1 -a ! -e scribble'");
    let ran = world.drive().exits(1);
    assert_eq!(ran.one("blocker")["code"], "bad-proposal");
    assert_has!(ran.one("task")["question"], "1. One: Make f1.\n   check: test -f f1");

    world.sh(&format!("th-journal answer {id} Add a second")).ok();
    assert_has!(world.drive().exits(1).one("task")["question"], "2. Two");
    assert_eq!(world.sh("th-journal list --all").ok().all("task").len(), 1);
    assert_eq!(world.sh(&format!("th-journal answer {id} Approve")).ok().one("task")["state"], "done");
    world.sh(&format!("th-journal answer {id} approve")).fails(1, "is done");

    let tasks = world.drive().ok().all("task");
    assert_eq!(
        pick(&tasks[1], "title verified plan checks"),
        json!(["Two", true, id, ["test -f f2", "test -f f1 -a ! -e scribble"]])
    );
    assert_eq!(world.git(&format!("branch --list th/{id}")), "");
}

#[test]
fn without_a_review_a_plan_runs_at_once() {
    let world = World::with_agent(&PLANS.replace("$MAKES", MAKES));
    let id = world.new_task("--plan 'Make files'");
    world.new_task(&format!("'Make f9.' --after {id} --priority 9 --check 'test -f f1'"));
    assert_eq!(world.drive().ok().column("task", "title"), json!(["Make files", "One", "Make f9."]));
}

#[test]
fn a_reopened_feature_reaches_later_ones_and_may_not_break_them() {
    for land in ["branch", "merge"] {
        let world = World::with_agent(&format!(
            "{MAKES}; has 'Fix it' && touch fix; has 'Break it' && rm -f f2 answer; echo 'TH: done'"
        ));
        world.settings(&format!("land: {land}"));
        let old = json!({"id": 0, "category": "core", "description": "Answer", "passes": true, "check": "test -f answer"});
        let import = |count| {
            world.write(
                "list.json",
                &json!([old.clone()].into_iter().chain((1..=count).map(feature)).collect::<Vec<_>>())
                    .to_string(),
            );
            world.sh("th-journal import $W/list.json").ok().column("task", "id")
        };
        let first = import(2)[1].clone();
        world.drive().ok();
        world.sh(&format!("th-journal continue {first} Fix it; th-run drive --until-idle")).ok();
        let last = import(3)[3].clone();
        world.drive().ok();
        world.on_branch(last.as_str().unwrap(), "fix");

        let ran =
            world.sh(&format!("th-journal continue {first} Break it; th-run drive --until-idle")).exits(1);
        assert_eq!(ran.all("blocker")[0]["subject"], "test -f answer");
        assert_eq!(ran.stdout.contains(r#""subject":"test -f f2""#), land == "merge");

        world.write("list.json", &world.read("list.json").replace("Make f3.", "Take payments"));
        assert_has!(world.sh("th-journal import $W/list.json").ok().stderr, "`3` differs from its task");
        world.sh("th-journal export").ok();
        assert_has!(world.read("list.json"), r#""id":3,"passes":false"#);
    }
}
