//! OpenCode, through `opencode serve`.
//!
//! `opencode run` takes seconds to start, and says nothing at all while it waits out a usage limit.

mod launch;
mod link;
mod protocol;

pub use launch::{denial, launch};
pub use link::Link;
pub use protocol::OpenCode;
