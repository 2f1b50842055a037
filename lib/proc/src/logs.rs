//! Logs on disk, bounded one by one and as a folder.
//!
//! A log is never worth failing the work for, so its errors are dropped. A full disk is reported by
//! the next write that matters.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

/// The most that one turn or one command adds to its log.
const MOST_PER_RUN: usize = 8 << 20;
const MOST_PER_FOLDER: u64 = 512 << 20;
const OLDEST: Duration = Duration::from_hours(24 * 30);

#[derive(Default)]
pub struct Log {
    file: Option<File>,
    written: usize,
}

impl Log {
    pub fn append_to(path: &Path) -> Log {
        Log { file: File::options().append(true).create(true).mode(0o600).open(path).ok(), written: 0 }
    }

    pub fn is_open(&self) -> bool {
        self.file.is_some()
    }

    pub fn append(&mut self, bytes: &[u8]) {
        self.written += bytes.len();
        if self.written <= MOST_PER_RUN {
            let _ = self.file.as_ref().map(|mut file| file.write_all(bytes));
        } else if let Some(mut file) = self.file.take() {
            let _ = file.write_all(b"\n[th: the rest of this output is left out]\n");
        }
    }
}

/// Removes logs that are older than 30 days, and the oldest beyond 512 MiB.
pub fn prune(dir: &Path) {
    let described = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some((metadata.modified().ok()?.elapsed().unwrap_or_default(), metadata.len(), entry.path()))
    };
    let mut logs: Vec<_> = fs::read_dir(dir).into_iter().flatten().flatten().filter_map(described).collect();
    logs.sort();
    let mut total = 0;
    for (age, size, path) in logs {
        total += size;
        if age > OLDEST || total > MOST_PER_FOLDER {
            let _ = fs::remove_file(path);
        }
    }
}

/// Removes the folders in `dir` that have not been touched for 30 days.
pub fn prune_folders(dir: &Path) {
    let age = |entry: &fs::DirEntry| entry.metadata().ok()?.modified().ok()?.elapsed().ok();
    for entry in fs::read_dir(dir).into_iter().flatten().flatten().filter(|entry| age(entry) > Some(OLDEST)) {
        let _ = fs::remove_dir_all(entry.path());
    }
}
