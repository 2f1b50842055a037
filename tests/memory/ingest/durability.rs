//! Kills, races, and files that go missing.

use std::fs::File;
use std::time::Instant;

use rusqlite::Connection;
use serde_json::json;
use th_testkit::history::{STORE, assistant, user};
use th_testkit::{Signal, World, assert_has, pick};

use crate::{NOTHING, assert_sound};

fn converse_at_length(world: &World, round: usize) {
    for session in 0..5 {
        let records: Vec<_> =
            (0..40).map(|turn| assistant(&format!("walrus r{round} s{session} t{turn}"))).collect();
        world.converse(&format!("s{session}"), &records);
    }
}

fn archive(world: &World) -> Connection {
    Connection::open(world.path(STORE).join("archive.db")).unwrap()
}

#[test]
fn conversations_outlive_their_transcripts_and_the_index() {
    let world = World::bare();
    world.converse("s", &[user("why did we drop redis")]);
    assert_has!(world.sh("th-mem-ingest").ok().stderr, "deletes transcripts after 30 days");
    world.sh(&format!("rm -r home/.claude {STORE}/words.index")).ok();
    world.sh("th-mem-search redis").fails(2, "cannot use the index");
    world.ingest();
    let conversation = world.sh("th-mem-search redis | th-mem-search --show -").ok().one("conversation");
    assert_eq!(pick(&conversation, "source_exists resume"), json!([false, null]));
    assert_eq!(world.sh("th-mem-ingest status").ok().one("memory")["only_here"], 1);
}

#[test]
fn a_kill_at_any_moment_leaves_the_store_usable() {
    const ROUNDS: usize = 20;
    let world = World::bare();
    converse_at_length(&world, ROUNDS);
    let started = Instant::now();
    world.ingest();
    let whole_scan = started.elapsed();
    for round in 0..ROUNDS {
        converse_at_length(&world, round);
        let scan = world.start("exec th-mem-ingest");
        // This chooses the moment. Nothing depends on which it is.
        std::thread::sleep(whole_scan.mul_f64(fastrand::f64()));
        scan.end(Signal::SIGKILL);
        assert_eq!(world.found("walrus").len(), 10);
    }
    world.ingest();
    assert_sound(&world, 200 * (ROUNDS + 1));
    assert_eq!(world.found("r7 --limit 1000").len(), 200);
}

#[test]
fn thirty_writers_at_once_lose_and_repeat_nothing() {
    let world = World::bare();
    let start = |writer| {
        world.converse(&format!("s{writer}"), &[user(&format!("walrus {writer}"))]);
        world.start("exec th-mem-ingest")
    };
    let scans: Vec<_> = (0..30).map(start).collect();
    let (doomed, spared): (Vec<_>, Vec<_>) =
        scans.into_iter().enumerate().partition(|(writer, _)| writer % 3 == 0);
    doomed.into_iter().for_each(|(_, scan)| drop(scan.end(Signal::SIGKILL)));
    spared.into_iter().for_each(|(_, scan)| drop(scan.finish().ok()));
    assert_eq!(world.found("walrus --limit 100").len(), 30);
    assert_sound(&world, 30);
}

#[test]
fn a_search_does_not_wait_for_a_scan() {
    let world = World::bare();
    world.converse("s", &[user("walrus")]);
    world.ingest();
    let locks = ["write.lock", "words.index/.tantivy-meta.lock", "words.index/.tantivy-writer.lock"];
    let _held = locks
        .map(|name| File::create(world.path(STORE).join(name)).inspect(|lock| lock.lock().unwrap()).unwrap());
    let writing = archive(&world);
    writing.execute_batch("BEGIN IMMEDIATE; DELETE FROM messages").unwrap();
    assert_eq!(world.found("walrus"), ["walrus"]);
}

#[test]
fn check_repairs_any_difference() {
    let world = World::bare();
    let index = format!("{STORE}/words.index");
    world.converse("s", &[user("walrus one")]);
    world.ingest();
    world
        .sh(&format!("cp -r {index} behind; th-mem-ingest --store other; cp -r other/words.index foreign"))
        .ok();
    world.converse("s", &[user("walrus two")]);
    world.ingest();
    for harm in [
        format!("rm -r {index}"),
        format!("rm -r {index}; cp -r behind {index}"),
        format!("rm -r {index}; cp -r foreign {index}"),
        format!("echo '{{' > {index}/meta.json"),
        format!("rm {index}/*.pos"),
        format!("for f in {index}/*.idx; do printf xx | dd of=$f bs=1 seek=9 conv=notrunc; done"),
        format!("truncate -s 20 {index}/*.term"),
        format!("echo junk > {STORE}/meaning.vectors"),
    ] {
        world.sh(&harm).ok();
        let checked = world.sh("th-mem-ingest check").ok().one("check");
        assert_eq!(checked["repaired"].as_array().unwrap().len(), 1, "{harm}");
        assert_eq!(world.found("walrus").len(), 2, "{harm}");
        assert_sound(&world, 2);
    }

    archive(&world)
        .execute_batch("DELETE FROM messages WHERE id = 1; UPDATE messages SET text = x'ff'")
        .unwrap();
    assert_has!(world.sh("th-mem-ingest check").ok().one("check")["repaired"], "1 messages were unreadable");
    assert_eq!(world.found("walrus"), NOTHING);
    assert_eq!(world.ingest()["messages"], 2);
    assert_sound(&world, 2);
}

#[test]
fn a_scan_finishes_what_a_killed_writer_left() {
    let world = World::bare();
    let index = format!("{STORE}/words.index");
    world.converse("s", &[user("walrus one")]);
    world.ingest();
    world.sh(&format!("cp -r {index} behind")).ok();
    world.converse("s", &[user("walrus two")]);
    world.ingest();
    world.sh(&format!("rm -r {index}; mv behind {index}")).ok();
    archive(&world).execute_batch("DELETE FROM messages WHERE id = 1; INSERT INTO stale VALUES (1)").unwrap();
    assert_eq!(world.found("walrus"), NOTHING);
    assert_eq!(world.ingest()["messages"], 0);
    assert_eq!(world.found("walrus"), ["walrus two"]);
    assert_sound(&world, 1);
}

#[test]
fn a_newer_archive_is_refused() {
    let world = World::bare();
    world.ingest();
    archive(&world).execute_batch("PRAGMA user_version = 99").unwrap();
    for line in ["th-mem-ingest", "th-mem-search walrus"] {
        world.sh(line).fails(2, "has format version 99");
    }
}
