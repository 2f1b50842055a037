//! th-mem-ingest, judged by what th-mem-search then finds.

mod durability;
mod incremental;
mod privacy;
mod teams;
mod vendors;

use th_testkit::World;

const NOTHING: [&str; 0] = [];

/// A session's messages, each as `role: text`.
#[track_caller]
fn shown(world: &World, session: &str) -> Vec<String> {
    let messages = world.sh(&format!("th-mem-search --show {session}")).ok().all("message");
    messages
        .iter()
        .map(|one| format!("{}: {}", one["role"].as_str().unwrap(), one["text"].as_str().unwrap()))
        .collect()
}

#[track_caller]
fn assert_sound(world: &World, messages: usize) {
    let checked = world.sh("th-mem-ingest check").ok().one("check");
    assert_eq!(th_testkit::pick(&checked, "messages repaired"), serde_json::json!([messages, []]));
}
