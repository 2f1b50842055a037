//! A team's life after `th-init`: its skills, refresh, doctor, backups, dismissal, and moving in.
//! The ignored tests need tigerharness, the mock Slack or a real CLI; `.ci/run` runs them.

mod backup;
mod dismiss;
mod doctor;
mod import;
mod refresh;
mod saved_otherwise;
mod skills;

use th_testkit::World;

/// Every path under `dirs`, with its mode and a hash of its content. SQLite's readers keep their locks in `-shm`.
fn contents(world: &World, dirs: &str) -> String {
    let list =
        format!("find {dirs} ! -name '*-shm' -printf '%p %m %l\\n' -type f -exec cksum {{}} \\; | sort");
    world.sh(&format!("cd $W; {list}")).ok().stdout
}

/// A `systemctl` that only writes down what it is asked.
fn record_systemctl(world: &World) {
    world.write("bin/systemctl", "#!/bin/sh\necho \"$*\" >> \"$W/systemctl.log\"\n");
}
