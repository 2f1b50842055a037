//! Why a turn failed.

use std::fmt;

use jiff::Timestamp;
use th_error::Error;
use th_proc::{Excerpt, Halt};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Auth,
    Limit,
    Overloaded,
    Context,
    Denied,
    Timeout,
    Cancelled,
    Budget,
    Crashed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub cause: Cause,
    pub message: String,
    pub resets_at: Option<Timestamp>,
    /// The conversation that was to be resumed is not there.
    pub conversation_lost: bool,
}

impl Failure {
    pub fn new(cause: Cause, message: impl AsRef<str>) -> Failure {
        Failure {
            cause,
            message: Excerpt::of(message.as_ref(), 2000),
            resets_at: None,
            conversation_lost: false,
        }
    }

    pub(crate) fn lost(message: &str) -> Failure {
        Failure { conversation_lost: true, ..Failure::new(Cause::Crashed, message) }
    }

    /// For a limit, takes the reset time from `stated`, else from the vendor's error text.
    pub(crate) fn resetting(self, stated: Option<Timestamp>) -> Failure {
        let from_text = || crate::reset::parse(&self.message, &jiff::ZonedDateTime::now());
        Failure {
            resets_at: (self.cause == Cause::Limit).then(|| stated.or_else(from_text)).flatten(),
            ..self
        }
    }
}

impl Cause {
    /// What an HTTP status means when the vendor gives no class of its own.
    pub(crate) fn of_status(status: u64) -> Cause {
        match status {
            401 => Cause::Auth,
            402 => Cause::Limit,
            403 => Cause::Denied,
            413 => Cause::Context,
            408 | 429 | 500.. => Cause::Overloaded,
            _ => Cause::Crashed,
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl From<Halt> for Failure {
    fn from(halt: Halt) -> Failure {
        let setting = match &halt {
            Halt::Stopped(why) => return Failure::new(Cause::Cancelled, why),
            Halt::NoFirstOutput(_) => "first_output",
            Halt::Silent(_) => "silence",
            Halt::OutOfTime(_) => "turn_time",
        };
        Failure::new(Cause::Timeout, format!("the agent {halt} (limits.{setting})"))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        let cause = match error.code.as_str() {
            "stopped" => Cause::Cancelled,
            "no-sandbox" | "cannot-restrict" => Cause::Denied,
            _ => Cause::Crashed,
        };
        Failure::new(cause, error.to_string())
    }
}
