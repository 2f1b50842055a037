//! Supervised, confined children: the one way that th runs an agent, a check or a setup.
//!
//! Each child runs under a *keeper*, a second copy of the calling program that adopts every orphan
//! and ends the whole tree when the child exits or the caller goes away, by `kill -9` too. A program
//! that starts children must therefore call [`serve_as_helper`] first thing in `main`.

mod child;
pub mod confine;
mod excerpt;
mod keeper;
mod lines;
mod lock;
pub mod logs;
mod remove;
pub mod service;
mod stop;
pub mod table;
mod watch;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, Command};

pub use child::{Child, Output};
pub use excerpt::Excerpt;
pub use lines::Lines;
pub use lock::Lock;
pub use remove::remove_any;
pub use stop::Stop;
use th_error::Result;
pub use watch::{Deadlines, Halt, Watch};

pub type Env = BTreeMap<OsString, OsString>;

/// What to start.
#[derive(Clone, Debug, Default)]
pub struct Spec {
    pub argv: Vec<String>,
    pub dir: PathBuf,
    /// The whole environment; nothing is inherited.
    pub env: Env,
    pub confinement: Option<confine::Confinement>,
    /// Whose child this is, for [`table::evict`].
    pub owner: String,
    /// A folder that the keeper removes last, so that it goes even if the caller was killed.
    pub scratch: Option<PathBuf>,
}

/// A command that has ended, with all its descendants.
pub struct Finished {
    /// The exit status (128 + N for signal N), or why it was cut short.
    pub end: Result<i32, Halt>,
    /// The head and tail of both its streams.
    pub output: String,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.end == Ok(0)
    }

    /// Completes "the command …".
    pub fn ending(&self) -> String {
        self.end.as_ref().map_or_else(Halt::to_string, |status| format!("exited with status {status}"))
    }
}

/// Runs a command that takes no input to its end. A request to stop is an error, since it says
/// nothing about the command.
pub fn run(spec: Spec, watch: &mut Watch) -> Result<Finished> {
    finish(Child::spawn(spec)?, watch)
}

/// As [`run`], for a child that has been sent all its input.
pub fn finish(mut child: Child, watch: &mut Watch) -> Result<Finished> {
    const EXCERPT_BYTES: usize = 2000;
    child.close_stdin();
    let mut excerpt = Excerpt::new(EXCERPT_BYTES);
    let end = loop {
        match watch.next(&child) {
            Ok(Output::Stdout(bytes) | Output::Stderr(bytes)) => excerpt.push(&bytes),
            Ok(Output::Exited(status)) => break Ok(status),
            Err(Halt::Stopped(why)) => return Err(stop::stopped(&why)),
            Err(halt) => break Err(halt),
        }
    };
    Ok(Finished { end, output: excerpt.text() })
}

/// Another tool of the fleet: the one beside this program, else whichever the PATH has.
pub fn sister(name: &str) -> PathBuf {
    std::env::current_exe()
        .ok()
        .map(|own| own.with_file_name(name))
        .filter(|beside| beside.is_file())
        .unwrap_or(name.into())
}

const KEEP: &str = "--as-keeper";
const PROBE: &str = "--as-namespace-probe";
const CONFINE: &str = "--as-confined-shell";

/// If this process was started as one of this library's helpers, does that job and exits.
pub fn serve_as_helper() {
    let mut args = std::env::args_os().skip(1);
    let status = match args.next().as_ref().and_then(|role| role.to_str()) {
        Some(KEEP) => keeper::keep(),
        Some(PROBE) => confine::probe(),
        Some(CONFINE) => confine::enter_and_exec(args.collect()),
        _ => return,
    };
    process::exit(status)
}

/// This program again, in a role. `/proc/self/exe` still works after an upgrade replaced the file.
fn helper(role: &str) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("th-keeper").arg(role).env_clear();
    command
}
