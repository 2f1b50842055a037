//! Wakes other processes after a commit.
//!
//! A writer opens and closes a file of its own for this. The database's files will not do: they
//! change before the commit is visible, and not again after.

use std::fs::File;
use std::os::fd::AsFd;
use std::path::Path;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};

pub struct Bell(Option<Inotify>);

/// A missed ring costs only time, since listeners also look once a second.
pub fn ring(file: &Path) {
    let _ = File::options().append(true).create(true).open(file);
}

impl Bell {
    pub(crate) fn listen(file: &Path) -> Bell {
        ring(file);
        let inotify = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK).ok();
        Bell(inotify.filter(|inotify| inotify.add_watch(file, AddWatchFlags::IN_CLOSE_WRITE).is_ok()))
    }

    /// Returns when the database may have changed, and after a second at the latest.
    pub fn wait(&self) {
        self.wait_at_most(Duration::MAX);
    }

    pub fn wait_at_most(&self, time: Duration) {
        let mut sources: Vec<PollFd> =
            self.0.iter().map(|inotify| PollFd::new(inotify.as_fd(), PollFlags::POLLIN)).collect();
        let _ = poll(&mut sources, time.as_millis().saturating_add(1).min(1000) as u16);
        while self.0.as_ref().is_some_and(|inotify| inotify.read_events().is_ok()) {}
    }
}
