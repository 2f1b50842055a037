//! How a skill earns its place: by loads, and by the gate's verdicts.

use serde_json::json;
use th_testkit::{World, assert_has, pick};

use crate::*;

/// A conversation that begins after every skill so far was written.
fn opportunity(world: &World, session: &str, load: &str) {
    talk_in(world, "tigers", session, &ago(-1), &format!("cat .agents/skills/{load}/SKILL.md"));
}

fn states(world: &World) -> Value {
    world.sh("th-mem-ingest; th-learn apply < /dev/null; th-learn list --all").ok().column("skill", "state")
}

#[test]
fn a_skill_matures_if_it_is_loaded_and_is_archived_if_not() {
    let world = team();
    world.settings("learning: {probation: 3}");
    talk(&world, "origin", 1);
    answer(&world, SKILLS, changes(&[create("idle"), create("used")])).ok();
    (0..5).for_each(|number| talk(&world, &format!("before{number}"), 2));
    opportunity(&world, "s1", "used");
    opportunity(&world, "s2", "other");
    assert_eq!(states(&world), json!(["probation", "probation"]));
    opportunity(&world, "s3", "used");
    assert_eq!(states(&world), json!(["archived", "mature"]));
    assert_eq!(
        pick(&world.sh("th-learn list").one("skill"), "name loads opportunities"),
        json!(["used", 2, 3])
    );
    assert_has!(
        world.sh("th-learn ledger idle --text").ok().stdout,
        "archive idle: loaded in 0 of 3 opportunities"
    );
    world.sh("th-learn restore idle; test -f .claude/skills/idle/SKILL.md").ok();
}

#[test]
fn a_year_of_weekly_lessons_stays_inside_the_capacity() {
    let world = team();
    world.settings("learning: {probation: 2, capacity: 4, merge_after: 1000}");
    for week in 0..52 {
        let loads = format!("cat a/lesson-0/SKILL.md a/lesson-{}/SKILL.md", week - 1);
        talk_in(&world, "tigers", &format!("s{week}"), &jiff::Timestamp::now().to_string(), &loads);
        answer(&world, "th-learn --now", changes(&[create(&format!("lesson-{week}"))])).ok();
        assert!(std::fs::read_dir(world.path("tigers/.claude/skills")).unwrap().count() <= 4 + 2);
    }
    let listed = world.sh("th-learn list").ok();
    assert_eq!(listed.all("skill").iter().filter(|skill| skill["state"] == "mature").count(), 4);
    assert_eq!(pick(&listed.all("skill")[0], "name loads opportunities"), json!(["lesson-0", 51, 51]));
}

#[test]
fn a_skill_from_a_task_stays_a_proposal_until_that_task_is_verified() {
    let world = team();
    world.agent(&format!("echo '{REPLIED}'; if has Again; then echo 42 > answer; echo 'TH: done'; else echo 'TH: blocked no'; fi"));
    let task = world.new_task("Try --check 'grep -qx 42 answer'");
    world.drive();
    assert_has!(
        answer(&world, SKILLS, changes(&[create("unproven")])).ok().stdout,
        "its task is not verified"
    );
    assert_eq!((states(&world), written(&world)), (json!([]), String::new()));
    world.sh(&format!("th-journal amend {task} Again; th-journal retry {task}")).ok();
    world.drive().ok();
    assert_eq!(states(&world), json!(["probation"]));
}

#[test]
fn the_list_compares_tasks_with_and_without_each_skill() {
    let world = team();
    talk(&world, "origin", 1);
    answer(&world, SKILLS, changes(&[create("helpful")])).ok();
    world.agent("echo 42 > answer; echo 'TH: done'");
    for (number, (load, flags)) in
        [("helpful", "--check true"), ("helpful", "--check true --iters 2"), ("helpful", ""), ("other", "")]
            .into_iter()
            .enumerate()
    {
        let (task, session) = (world.new_task(&format!("Work {flags}")), format!("s{number}"));
        let known = json!({"id": session, "persona": "chief", "task": task, "project": "/"});
        world.sql(&format!("INSERT INTO facts VALUES ('session', '{session}', '{known}')"));
        opportunity(&world, &session, load);
    }
    world.drive().ok();
    let skill = world.sh("th-learn list").ok().one("skill");
    assert_eq!(pick(&skill["with"], "tasks verified verified_rate turns"), json!([3, 2, 0.6667, 1.3333]));
    assert_has!(
        world.sh("th-learn list --text").ok().stdout,
        "without  0 of 1 tasks verified (0%), 1.0 turns"
    );
}
