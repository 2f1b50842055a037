//! Exclusive use of a folder, across processes. The kernel releases it when its holder dies.

use std::fs::{File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use th_error::{Cannot, Result};

use crate::Stop;

pub struct Lock(File);

impl Lock {
    /// Waits for its turn at `dir`, which is created if it is missing.
    pub fn wait(dir: &Path, stop: &Stop) -> Result<Lock> {
        loop {
            if let Some(lock) = Lock::attempt(dir)? {
                return Ok(lock);
            }
            stop.wait(Duration::from_millis(5));
            stop.check()?;
        }
    }

    pub fn attempt(dir: &Path) -> Result<Option<Lock>> {
        let attempt = || {
            std::fs::create_dir_all(dir)?;
            let file = File::open(dir)?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(error)) => Err(error),
                // The last holder may have removed the folder, and a lock on that guards nothing.
                Ok(()) => {
                    let held = file.metadata()?.ino();
                    Ok(dir.metadata().is_ok_and(|current| current.ino() == held).then_some(Lock(file)))
                }
            }
        };
        attempt().cannot("lock", dir.display())
    }
}

impl Drop for Lock {
    /// Closing alone would leave it held by any child that another thread is just starting.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
