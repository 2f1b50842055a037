//! Looking after a team's folder once it exists: the files that th ships, backups, and removal.
//!
//! Whatever a person has written is kept, and nothing outside the team's folder is removed, apart from the
//! team's own systemd units.

pub mod backup;
pub mod dismiss;
pub mod refresh;
pub mod restore;
mod roster;
mod settings;
pub mod shipped;
mod stage;
pub mod units;

use th_proc::table::{self, User};
use th_team::{STATE_DIR, Team};

/// The runners and bridges on this machine that serve the team.
pub fn daemons(team: &Team) -> Vec<User> {
    let users = team.root.join(STATE_DIR).canonicalize().map(|dir| table::users_of(&dir)).unwrap_or_default();
    users.into_iter().filter(|user| ["th-run", "th-bridge"].contains(&user.program.as_str())).collect()
}

/// A number of bytes, for people.
pub fn size(bytes: u64) -> String {
    match bytes {
        ..1_000_000 => format!("{} kB", bytes.div_ceil(1000)),
        1_000_000..1_000_000_000 => format!("{} MB", bytes / 1_000_000),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}
