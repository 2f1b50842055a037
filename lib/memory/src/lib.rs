//! The store of memory: an archive of conversations, and the index and vectors derived from it.
//!
//! The archive is the truth, and is always written first. The index records how far into the archive
//! it reaches, so whoever writes next can bring it level. Readers take no lock, and believe a hit
//! only if the archive still has it.

pub mod archive;
mod home;
pub mod index;
mod irregular;
pub mod rolls;
pub mod vectors;
pub mod words;

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub use home::Home;
use th_db::Database;
use th_error::{Cannot, Error, Result};
use th_team::dirs;

/// Whoever changes the archive, the index or the vectors holds this lock.
pub const WRITE_LOCK: &str = "write";
const ARCHIVE: &str = "archive.db";
/// Step N takes the archive from format version N to N + 1.
const MIGRATIONS: &[&str] = &[include_str!("v1.sql")];

pub struct Store {
    pub dir: PathBuf,
    pub archive: Database,
}

impl Store {
    pub fn open(dir: &Path) -> Result<Store> {
        if !dir.join(ARCHIVE).try_exists().cannot("read", dir.display())? {
            return Err(Error::refused("no-memory", format!("there is no memory in {} yet", dir.display()))
                .hint("run `th-mem-ingest`"));
        }
        Store::connect(dir)
    }

    pub fn open_or_create(dir: &Path) -> Result<Store> {
        dirs::private(dir.into())?;
        // A folder that holds other things is not ours to close; the files in it are private anyway.
        if fs::read_dir(dir).cannot("read", dir.display())?.next().is_none() {
            fs::set_permissions(dir, Permissions::from_mode(0o700)).cannot("protect", dir.display())?;
        }
        Store::connect(dir)
    }

    /// Waits until no other process holds the lock `name`. It is held until the file is dropped.
    pub fn lock(&self, name: &str) -> Result<File> {
        let path = self.dir.join(name).with_extension("lock");
        File::create(&path).and_then(|file| file.lock().map(|()| file)).cannot("lock", path.display())
    }

    /// When a writer last took its turn, whether or not it found anything new.
    pub fn last_scan(&self) -> Option<std::time::SystemTime> {
        self.dir.join(WRITE_LOCK).with_extension("lock").metadata().and_then(|lock| lock.modified()).ok()
    }

    /// What it takes on disk.
    pub fn bytes(&self) -> u64 {
        let files = [self.dir.clone(), index::folder(self)].into_iter().flat_map(fs::read_dir).flatten();
        files.flatten().flat_map(|file| file.metadata()).map(|file| file.len()).sum()
    }

    fn connect(dir: &Path) -> Result<Store> {
        Ok(Store { archive: Database::open(&dir.join(ARCHIVE), MIGRATIONS)?, dir: dir.into() })
    }
}
