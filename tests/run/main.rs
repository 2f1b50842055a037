//! th-run, with scripted agents. The real CLIs are in `tests/clients`.

mod accounts;
mod chat;
mod confinement;
mod crashes;
mod fake;
mod landing;
mod limits;
mod plans;
mod processes;
mod requests;
mod tasks;
mod timing;
mod workflows;
mod worktrees;

use th_testkit::{World, wait_until};

/// An agent that gets the answer right at once.
const SOLVES: &str = "echo 42 > answer; echo 'TH: done'";
const CHECKED: &str = "'Make the answer 42' --check 'grep -qx 42 answer'";
/// Part of an agent: it leaves the file `waiting` in its folder, and waits for `$W/go`.
const WAITS: &str = "touch waiting; until [ -e $W/go ]; do sleep 0.01; done";

fn until_waiting(world: &World, id: &str) {
    wait_until("the agent waits", || world.worktree(id).join("waiting").exists());
}
