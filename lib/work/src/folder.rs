//! A project that is not in git. Tasks work right in it, one at a time.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use th_error::Result;
use th_proc::{Lock, table};
use th_team::{Access, dirs};

use crate::Job;

pub struct Folder {
    dir: PathBuf,
    fingerprint: u64,
    _lock: Lock,
}

impl Folder {
    pub fn open(job: &Job, dir: &Path) -> Result<Folder> {
        let lock = Lock::wait(dir, job.stop)?;
        table::evict(&job.task.id);
        // An empty folder is no repository to git, and gives the box something to keep read-only.
        if job.persona.rights.access != Access::Full {
            let _ = fs::create_dir(dir.join(".git"));
        }
        Ok(Folder { dir: dir.into(), fingerprint: fingerprint(dir), _lock: lock })
    }

    /// Whether any file was written, added or removed since the last call.
    pub fn has_changed(&mut self) -> bool {
        let now = fingerprint(&self.dir);
        std::mem::replace(&mut self.fingerprint, now) != now
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir(self.dir.join(".git"));
    }
}

fn fingerprint(dir: &Path) -> u64 {
    let mut hasher = DefaultHasher::new();
    let walk = dirs::walk(dir).sort_by_file_name().into_iter();
    // The team may live inside its project, and its journal changes on every turn.
    let entries = walk.filter_entry(|entry| entry.file_name() != th_team::STATE_DIR).flatten();
    for entry in entries.filter(|entry| !entry.file_type().is_dir()) {
        (entry.path(), entry.metadata().ok().map(|file| (file.len(), file.modified().ok())))
            .hash(&mut hasher);
    }
    hasher.finish()
}
