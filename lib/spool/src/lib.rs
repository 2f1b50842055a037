//! Requests from inside an agent's box, through a folder that the runner serves during a turn.
//!
//! Files are the one thing that every vendor's sandbox lets through. A client renames its request
//! into place as `NAME.request`, writes a byte to the pipe `bell`, and waits for `NAME.reply`. The
//! server knows who asks by the folder alone, and trusts nothing in it.

mod errand;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

pub use errand::{Caller, Errand, FOR_AGENT, Origin, serve_if_for_agent, unreadable};
use nix::fcntl::OFlag;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::stat::Mode;
use serde::Serialize;
use serde::de::DeserializeOwned;
use th_error::{Cannot, Error, Result};

/// Names the folder, in the environment of agents.
pub const VARIABLE: &str = "TH_SPOOL";
const LONGEST_REQUEST: u64 = 32 << 20;

/// The spool of the box that this process is in, unless it means some `team` other than the box's,
/// as a project's own tests might.
pub fn of_this_box(team: Option<&Path>) -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    variable(VARIABLE).filter(|_| team.is_none_or(|named| named.canonicalize().ok() == variable("TH_TEAM")))
}

/// Sends a request for `tool` to the runner that serves `dir`, and waits for its answer.
pub fn ask<A: DeserializeOwned>(dir: &Path, tool: &str, request: &impl Serialize) -> Result<A> {
    const PATIENCE: Duration = Duration::from_secs(60);
    let file = dir.join(format!("{:016x}.request", fastrand::u64(..)));
    let reply = file.with_extension("reply");
    let exchange = || -> io::Result<Result<A>> {
        publish(&file, &Errand { tool: tool.into(), request })?;
        untrusting().write(true).open(dir.join("bell"))?.write_all(b"!")?;
        let deadline = Instant::now() + PATIENCE;
        while !reply.exists() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
        Ok(serde_json::from_slice(&fs::read(&reply)?)?)
    };
    let answer = exchange();
    let _ = (fs::remove_file(&file), fs::remove_file(&reply));
    answer.map_err(|cause| {
        Error::new("no-runner", format!("the runner of this turn did not answer: {cause}"))
            .hint("say what you needed in your reply")
    })?
}

pub struct Server {
    dir: PathBuf,
    bell: File,
}

impl Server {
    pub fn open(dir: PathBuf) -> Result<Server> {
        let path = dir.join("bell");
        nix::unistd::mkfifo(&path, Mode::S_IRUSR | Mode::S_IWUSR).cannot("create", path.display())?;
        let bell = untrusting().read(true).write(true).open(&path).cannot("open", path.display())?;
        Ok(Server { dir, bell })
    }

    /// Answers requests for as long as `turn` runs.
    pub fn serve_during<R: DeserializeOwned, A: Serialize, T>(
        &self,
        answer: impl Fn(R) -> Result<A> + Sync,
        turn: impl FnOnce() -> T,
    ) -> Result<T> {
        let (turn_is_over, turn_goes_on) = io::pipe().cannot("create", "a pipe")?;
        Ok(thread::scope(|scope| {
            scope.spawn(|| {
                while self.is_rung_before(&turn_is_over) {
                    self.answer_all(&answer);
                }
            });
            let result = turn();
            drop(turn_goes_on);
            result
        }))
    }

    fn is_rung_before(&self, end: &impl AsFd) -> bool {
        let mut sources = [end.as_fd(), self.bell.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        let _ = poll(&mut sources, PollTimeout::NONE);
        let _ = (&self.bell).read(&mut [0; 4096]);
        sources[0].any() != Some(true)
    }

    fn answer_all<R: DeserializeOwned, A: Serialize>(&self, answer: impl Fn(R) -> Result<A>) {
        /// So that a flood of files cannot keep the turn from ending.
        const MOST_PER_RING: usize = 256;
        let files = fs::read_dir(&self.dir).into_iter().flatten().flatten().map(|entry| entry.path());
        for file in
            files.filter(|file| file.extension().is_some_and(|end| end == "request")).take(MOST_PER_RING)
        {
            let request = untrusting().read(true).open(&file).ok().and_then(|source| {
                serde_json::from_reader(io::BufReader::new(source.take(LONGEST_REQUEST))).ok()
            });
            if fs::remove_file(&file).is_ok() {
                let _ =
                    publish(&file.with_extension("reply"), &request.ok_or_else(unreadable).and_then(&answer));
            }
        }
    }
}

/// Neither follows a link nor waits on a pipe.
fn untrusting() -> fs::OpenOptions {
    let mut options = File::options();
    options.custom_flags((OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK).bits());
    options
}

/// Makes `path` appear whole. It replaces a link that stands there, and never writes through one.
fn publish(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let draft = path.with_added_extension("draft");
    File::create_new(&draft)?.write_all(&serde_json::to_vec(value)?)?;
    fs::rename(draft, path)
}
