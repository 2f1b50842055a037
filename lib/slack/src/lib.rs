//! Slack: its Web API, Socket Mode, files and text. It keeps no state and retries nothing; it tells
//! its callers which kind of failure they have met.

mod client;
mod config;
mod failure;
mod files;
mod link;
pub mod markdown;
mod message;
mod socket;

pub use client::{Client, http_agent};
pub use config::{Config, SCOPES};
pub use failure::{Failure, Outcome};
pub use message::{File, Message, Ts};
pub use socket::{Frame, Socket};
