//! Every store that an earlier version wrote still opens, holds what it held, and takes more.

use rusqlite::Connection;
use serde_json::json;
use th_testkit::formats::{sets, unpacked};
use th_testkit::{World, assert_has, pick};

#[track_caller]
fn assert_holds_the_tasks(world: &World) {
    let history = world.sh("th-journal list --all | th-journal show -").ok();
    let tasks = history.all("task");
    let task = |title: &str| tasks.iter().find(|task| task["title"] == title).expect(title);
    assert_eq!(pick(task("Solve"), "state verified turns"), json!(["done", true, 1]));
    assert_eq!(pick(task("Ask"), "state question"), json!(["needs_input", "Which port?"]));
    assert_eq!(pick(task("Review"), "state step"), json!(["cancelled", "build"]));
    assert_eq!(task("Pay")["after"], json!([task("Cart")["id"]]));
    assert_has!(history.stdout, "Mind the cat");
    assert_eq!(world.sh("th-journal deferred").ok().one("deferred")["text"], "Later");
    assert_eq!(world.sh("th-journal schedule list").ok().one("schedule")["cron"], "0 0 29 2 *");
    world.sh("th-journal status && th-journal new Next").ok();
}

#[test]
fn journals_dumps_and_backups() {
    for set in sets() {
        let world = unpacked(&set);
        assert_holds_the_tasks(&world);
        world.sh(r#"rm -r .th && th-journal load < "$SET/dump.jsonl""#).ok();
        assert_holds_the_tasks(&world);
        world.sh(r#"cd $W && rm -r tigers && th-init restore "$SET/backup.tar.gz""#).ok();
        assert_holds_the_tasks(&world);
        assert_has!(world.found("walrus --words"), "The walrus is asleep");
    }
}

#[test]
fn worktrees() {
    for set in sets() {
        let world = unpacked(&set);
        let id = world.sh("th-journal list --state needs_input").ok().one("task")["id"].take();
        let id = id.as_str().unwrap();
        world.sh(&format!("th-journal answer {id} 80")).ok();
        let lease = world.sh(&format!("th-journal claim {id}")).ok().one("task")["lease"].take();
        world.sh(&format!("th-journal done {id} --lease {lease}")).ok();
        // Only ready.json says that the one is work and the other came from `setup`.
        assert_eq!(world.git(&format!("diff --name-only main th/{id}")), "uncommitted");
    }
}

#[test]
fn outboxes() {
    for set in sets() {
        let mut world = unpacked(&set);
        let webhook = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        world.set_env("TH_NOTIFY_WEBHOOK", &format!("http://{}/", webhook.local_addr().unwrap()));
        let flush = world.start("th-notify --flush");
        let served = std::thread::spawn(move || {
            use std::io::{BufRead, Read, Write};
            let mut request = std::io::BufReader::new(webhook.accept().unwrap().0);
            request.by_ref().lines().find(|line| line.as_ref().unwrap().is_empty());
            let mut body = [0; 7];
            request.read_exact(&mut body).unwrap();
            request.get_mut().write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").unwrap();
            body
        });
        assert_eq!(flush.finish().ok().one("notice")["state"], "sent");
        assert_eq!(&served.join().unwrap(), b"Waiting");
    }
}

#[test]
fn memory_notes_and_skills() {
    for set in sets() {
        let world = unpacked(&set);
        if Some(&set) == sets().last() {
            // An older index may be made again, by the scan below.
            assert_has!(world.found("walrus"), "The walrus is asleep");
        }
        world.sh("th-mem-ingest").ok();
        assert_has!(world.found("walrus"), "The walrus is asleep");
        assert_eq!(world.sh("th-mem-ingest check").ok().one("check")["repaired"], json!([]));

        let notes = th_notes::Notes::at(&world.path("tigers")).all().unwrap();
        let is_operators =
            |text: &str| notes.iter().find(|note| note.text == text).expect(text).is_operators();
        assert!(is_operators("Never on a Friday") && !is_operators("Walruses sleep"));
        assert_has!(world.sh("th-mem-search --brief").ok().stdout, "Never on a Friday");

        let skill = world.path("tigers/.claude/skills/wake-the-walrus");
        assert_has!(world.sh("th-learn ledger").ok().stdout, "It took three tries");
        assert!(skill.exists());
        world.sh("th-learn restore wake-the-walrus").ok();
        assert!(!skill.exists());
        // Each remembers what it has read.
        for tool in ["th-mem-ingest", "th-learn"] {
            world.sh(&format!("{tool} plan --now --session walrus")).exits(1);
        }
    }
}

/// The format version, and the tables and indexes.
fn layout(world: &World, file: &str) -> (u32, Vec<String>) {
    let database = Connection::open(world.path("tigers").join(file)).unwrap();
    let mut query =
        database.prepare("SELECT sql FROM sqlite_schema WHERE sql NOT NULL ORDER BY name").unwrap();
    let statements = query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
    (database.query_row("PRAGMA user_version", [], |row| row.get(0)).unwrap(), statements)
}

#[test]
fn the_last_set_is_of_todays_formats() {
    let (kept, today) = (unpacked(sets().last().unwrap()), World::with_agent(""));
    today.settings("notify: {command: 'true'}");
    today.sh("TH_JOURNAL=local th-journal list; th-notify hi; th-mem-ingest plan; th-learn plan");
    for file in kept.sh("find .th -name '*.db' ! -name inbox.db").ok().stdout.lines() {
        assert_eq!(
            layout(&kept, file),
            layout(&today, file),
            "{file}: add a migration, and run tests/formats/make"
        );
    }
}
