//! `kill -9` of the runner.

use std::time::Instant;

use serde_json::json;
use th_testkit::{Signal, World, pick, wait_until};

use crate::{CHECKED, WAITS, until_waiting};

#[test]
fn a_restart_takes_the_task_back_with_its_uncommitted_files() {
    let world = World::with_agent(&format!(
        "if [ -e draft ]; then cat draft > answer; echo 'TH: done'; else echo 42 > draft; {WAITS}; fi"
    ));
    let id = world.new_task(CHECKED);
    let first = world.start("exec th-run drive");
    until_waiting(&world, &id);
    first.end(Signal::SIGKILL);
    world.write("shop/.git/worktrees/shop/index.lock", "");
    assert_eq!(pick(&world.drive().ok().one("task"), "verified turns"), json!([true, 2]));
}

#[test]
fn a_kill_during_the_gate_costs_no_turn_and_commits_nothing_of_the_checks() {
    let world = World::with_agent(crate::SOLVES);
    let id = world.new_task(&format!("{CHECKED} --check '{WAITS}'"));
    let first = world.start("exec th-run drive");
    until_waiting(&world, &id);
    first.end(Signal::SIGKILL);
    world.write("go", "");
    assert_eq!(world.drive().ok().types(), "receipt receipt task");
    assert_eq!(world.git(&format!("diff --name-only main th/{id}")), "answer");
}

/// 300 tasks and 4 jobs, with the runner killed at random until all are done. `$TH_SOAK_SEED` varies it.
#[test]
#[ignore = "takes a minute; .ci/run runs it"]
fn soak() {
    const TASKS: usize = 300;
    let seed = std::env::var("TH_SOAK_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);
    let world = World::with_agent(
        r#"(setsid sleep 600 &)
           if [ -e "draft-$TH_TASK" ]; then echo "$TH_TASK" > "done-$TH_TASK"; else touch "draft-$TH_TASK"; fi
           echo 'TH: done'"#,
    );
    // Kills use up turns, and this is a test of what is lost, not of the limits.
    world.settings("land: merge\nlimits: {jobs: 4, turns: 100}");
    let task = |n: usize| {
        let after = Vec::from_iter((n > 0 && random.u8(..5) == 0).then(|| random.usize(..n).to_string()));
        json!({"title": "Soak", "key": n.to_string(), "after": after, "checks": ["test -f done-$TH_TASK"]})
            .to_string()
            + "\n"
    };
    let tasks: Vec<String> = (0..TASKS).map(task).collect();
    let queue = |tasks: &[String]| {
        world.write("tasks", &tasks.concat());
        world.sh("th-journal new - < $W/tasks").ok();
    };
    // A life is measured in tasks, or on a slow machine few would be long enough to reach a landing.
    queue(&tasks[..1]);
    let began = Instant::now();
    world.drive().ok();
    let longest_life = began.elapsed() * 3;
    queue(&tasks[1..]);

    let mut kills = 0;
    while !world.sh("th-journal list --state pending --state in_progress").ok().stdout.is_empty() {
        let drive = world.start("exec th-run drive > /dev/null");
        std::thread::sleep(longest_life.mul_f64(random.f64()));
        drive.end(Signal::SIGKILL);
        kills += 1;
    }
    world.drive().ok();
    eprintln!("seed {seed}: {kills} kills, each within {longest_life:.1?}");

    assert_eq!(world.sh("th-journal list").ok().stdout, "");
    let history = world.sh("th-journal list --all | th-journal show -").ok();
    assert_eq!(history.all("task").iter().filter(|task| task["verified"] == true).count(), TASKS);
    assert_eq!(history.all("event").iter().filter(|event| event["kind"] == "done").count(), TASKS);
    assert_eq!(world.git("ls-files 'done-*'").lines().count(), TASKS);
    assert_eq!((world.git("status --short"), world.git("worktree list").lines().count()), ("".into(), 1));
    world.git("fsck --no-dangling");
    wait_until("no process is left", || world.processes().is_empty());
}
