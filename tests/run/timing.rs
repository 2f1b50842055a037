//! Time and people under th-run: delayed tasks, schedules, and who decides.

use serde_json::json;
use th_testkit::{Signal, World, assert_has, pick};

use crate::{CHECKED, SOLVES};

#[test]
fn a_delayed_task_waits_for_its_time() {
    let world = World::with_agent(SOLVES);
    let later = world.new_task(&format!("{CHECKED} --at 'in 2h'"));
    let soon = world.sh(&format!("th-journal new {CHECKED} --at 'in 1s'")).ok().one("task");
    let mut drive = world.start("exec th-run drive");
    let done = drive.next("task");
    assert!(done["id"] == soon["id"] && done["since"].as_str() > soon["at"].as_str(), "{done}");
    world.sh(&format!("th-journal claim {later}")).fails(1, "is pending");
    world.sh(&format!("th-journal amend {later} --at now")).ok();
    assert_eq!(drive.next("task")["id"], later);
    drive.end(Signal::SIGTERM);
    world.sh("th-journal new x --at 2001-01-01").fails(2, "has passed");
    world.sh("th-journal new x --at teatime").fails(2, "is not a time");
}

#[test]
fn after_downtime_a_schedule_runs_once_whoever_looks() {
    let world = World::with_agent(
        "if [ -e $W/go ]; then echo 42 > answer; echo 'TH: done'; else echo 'TH: ask Now?'; fi",
    );
    let add = format!("th-journal schedule add 'daily 9:00' {CHECKED} --zone asia/tokyo --key nightly");
    let schedule = world.sh(&add).ok().one("schedule");
    assert_eq!(pick(&schedule, "cron zone"), json!(["0 9 * * *", "Asia/Tokyo"]));
    assert!(schedule["next"].as_str().unwrap().ends_with("T00:00:00Z"));
    assert_eq!(world.sh(&add).ok().one("schedule")["id"], schedule["id"]);
    let down_since_2020 = || {
        let next = world.sh("th-journal schedule list").ok().one("schedule")["next"].clone();
        world.sql(&format!("UPDATE facts SET value = replace(value, '{next}', '\"2020-01-01T00:00:00Z\"')"));
    };

    down_since_2020();
    world.sh("for i in 1 2 3 4; do th-journal sweep & th-run drive --until-idle & done; wait");
    let run = world.sh("th-journal list --all").ok().one("task");
    assert_eq!(pick(&run, "state schedule"), json!(["needs_input", schedule["id"]]));

    down_since_2020();
    assert_eq!(world.drive().ok().stdout, "");
    assert_has!(world.sh("th-journal status --text").ok().stdout, "was still needs input");

    world.write("go", "");
    world.sh("th-journal list | th-journal cancel -").ok();
    down_since_2020();
    assert_eq!(world.drive().ok().all("task").pop().unwrap()["verified"], true);
    assert_eq!(
        world
            .sh("th-journal schedule list | th-journal schedule rm - > /dev/null; th-journal schedule list")
            .ok()
            .stdout,
        ""
    );
    world.sh("th-journal schedule add 9:00 x --zone Tokyo").fails(2, "such as Asia/Tokyo");
    world.sh("th-journal schedule add 9:00 x --persona nobody").fails(2, "no persona");
}

#[test]
fn a_task_that_is_to_decide_records_its_decision_and_never_waits() {
    let world = World::with_agent(&format!(
        "if has 'You asked: Which port?'; then echo '- **Decided:** port 80'; {SOLVES}; else echo 'TH: ask Which port?'; fi"
    ));
    world.new_task(&format!("{CHECKED} --autonomy decide"));
    assert_eq!(pick(&world.drive().ok().one("task"), "verified decisions"), json!([true, ["port 80"]]));
}
