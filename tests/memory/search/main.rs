//! th-mem-search, over stores that th-mem-ingest wrote.

mod drilling;
mod meaning;
mod queries;

use serde_json::{Value, json};
use th_testkit::World;
use th_testkit::history::{user, with};

const NOTHING: [&str; 0] = [];

/// A world that remembers each of `texts`, as a conversation of its own.
fn remembering(texts: &[&str]) -> World {
    let world = World::bare();
    texts.iter().enumerate().for_each(|(number, text)| world.converse(&format!("s{number}"), &[user(text)]));
    world.ingest();
    world
}

fn at(time: &str, record: Value) -> Value {
    with(record, json!({"timestamp": time}))
}
