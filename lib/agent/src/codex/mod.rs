//! Codex, through `codex app-server`.
//!
//! `codex exec` starts a process per turn, reports failures as prose and cannot ask for permission.

mod launch;
mod protocol;

pub use launch::{WEB_SEARCH, launch};
pub use protocol::Codex;
