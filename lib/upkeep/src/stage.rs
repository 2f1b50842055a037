//! A scratch folder beside a large result, since that is where there is known to be room.

use std::fs;
use std::path::Path;

use tempfile::TempDir;
use th_error::{Cannot, Result};
use th_proc::{Lock, remove_any};

const PREFIX: &str = ".th-unfinished-";

pub struct Stage {
    dir: TempDir,
    _in_use: Option<Lock>,
}

impl Stage {
    /// Also removes those that an interrupted command left there, which can hold gigabytes.
    pub fn beside(result: &Path) -> Result<Stage> {
        let parent = result.with_file_name("");
        for entry in fs::read_dir(&parent).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(PREFIX)
                && entry.file_type().is_ok_and(|kind| kind.is_dir())
                && let Ok(Some(_abandoned)) = Lock::attempt(&entry.path())
            {
                let _ = remove_any(&entry.path());
            }
        }
        let dir = fs::create_dir_all(&parent)
            .and_then(|()| tempfile::Builder::new().prefix(PREFIX).tempdir_in(&parent))
            .cannot("write", result.display())?;
        // Where folders cannot be locked, none is taken for abandoned either.
        Ok(Stage { _in_use: Lock::attempt(dir.path()).ok().flatten(), dir })
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }
}
