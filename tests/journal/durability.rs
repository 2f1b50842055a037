//! What was acknowledged is never lost.

use std::collections::HashSet;

use th_testkit::{Signal, has_namespaces};

use crate::team;

#[test]
fn acknowledged_writes_survive_killed_writers() {
    let world = team();
    let endless = r#"mkfifo $W/$$; yes '{"title":"t"}' > $W/$$ & exec th-journal new - < $W/$$"#;
    let mut writers: Vec<_> = (0..30)
        .map(|n| world.start(if n % 10 == 0 { endless } else { "th-journal new a && th-journal new b" }))
        .collect();
    let mut acknowledged = HashSet::new();
    for writer in writers.iter_mut().step_by(10) {
        writer.next("task");
        writer.signal(Signal::SIGKILL);
    }
    for (n, writer) in writers.into_iter().enumerate() {
        let ran = if n % 10 == 0 { writer.finish() } else { writer.finish().ok() };
        let whole =
            ran.stdout.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
        acknowledged.extend(whole.map(|task| task["id"].to_string()));
    }
    let stored: HashSet<_> =
        world.sh("th-journal list").ok().all("task").iter().map(|task| task["id"].to_string()).collect();
    assert!(acknowledged.len() >= 57 && acknowledged.is_subset(&stored));
    if world.is_on_postgres() {
        return;
    }
    let database = rusqlite::Connection::open(world.path("tigers/.th/journal.db")).unwrap();
    assert_eq!(
        database.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(),
        "ok"
    );
}

#[test]
fn a_full_disk_gets_one_error_and_loses_nothing() {
    let world = team();
    if !has_namespaces() || world.is_on_postgres() {
        return;
    }
    world.write(
        "full.sh",
        "mkdir .th; mount -t tmpfs -o size=1m none .th
         th-journal new before > /dev/null
         cat /dev/zero > .th/filler 2> /dev/null
         th-journal new during; status=$?
         rm .th/filler
         th-journal new after > /dev/null
         th-journal list --text | cut -c 30- > $W/listed
         exit $status",
    );
    world.sh("unshare -Urm sh $W/full.sh").fails(2, "free some disk space");
    assert_eq!(world.read("listed"), "before\nafter\n");
}

#[test]
fn a_team_can_be_moved_and_a_newer_journal_is_refused_by_name() {
    let world = team();
    let id = world.new_task("x");
    assert_eq!(world.sh("cp -r $W/tigers $W/copy; cd $W/copy; th-journal list").ok().one("task")["id"], id);
    world.sql(if world.is_on_postgres() {
        "COMMENT ON SCHEMA th IS 'format 99'"
    } else {
        "PRAGMA user_version = 99"
    });
    world.sh("th-journal list").fails(2, "format version 99");
    world
        .sh("cd $W/copy; rm .th/journal.db-*; yes | head -c 9000 > .th/journal.db; TH_JOURNAL=local th-journal list")
        .fails(2, "not a database");
}
