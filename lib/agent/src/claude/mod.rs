//! Claude Code, as one long-lived `claude -p` with JSON lines both ways.

mod launch;
mod protocol;

pub use launch::launch;
pub use protocol::Claude;
