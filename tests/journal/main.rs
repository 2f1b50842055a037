//! th-journal.

mod durability;
mod lifecycle;
mod ordering;
mod pulling;
mod seeing;

use th_testkit::World;

/// Claims a task, and returns `ID --lease LEASE`.
fn claim(world: &World, args: &str) -> String {
    let task = world.sh(&format!("th-journal claim {args}")).ok().one("task");
    format!("{} --lease {}", task["id"].as_str().unwrap(), task["lease"].as_str().unwrap())
}

/// A team whose checks can run in the checkout on any machine.
fn team() -> World {
    let world = World::with_agent("");
    if !th_testkit::has_namespaces() {
        world.personas(&["name: chief, $AGENT, access: full"]);
    }
    world
}
