//! Writes into a team's folder without overwriting, and takes it all back unless told to keep it.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use th_error::{Cannot, Result};

pub struct Writer {
    root: PathBuf,
    created: Vec<PathBuf>,
    written: Vec<PathBuf>,
}

impl Writer {
    pub fn new(root: &Path) -> Writer {
        Writer {
            root: std::path::absolute(root).unwrap_or(root.into()),
            created: Vec::new(),
            written: Vec::new(),
        }
    }

    /// True if it was missing.
    pub fn folder(&mut self, path: impl AsRef<Path>) -> Result<bool> {
        let dir = self.root.join(path);
        let outermost = dir.ancestors().take_while(|dir| is_missing(dir)).last().map(PathBuf::from);
        self.created.extend(outermost.clone());
        fs::create_dir_all(&dir).cannot("create", dir.display())?;
        Ok(outermost.is_some())
    }

    pub fn file(&mut self, path: impl AsRef<Path>, text: &str, mode: u32) -> Result<()> {
        let file = self.root.join(path);
        if is_missing(&file) {
            self.draft(&file, text, mode)?.persist_noclobber(&file).cannot("write", file.display())?;
            self.created.push(file.clone());
            self.written.push(file);
        }
        Ok(())
    }

    pub fn link(&mut self, path: &str, target: &str) -> Result<()> {
        let link = self.root.join(path);
        if is_missing(&link) {
            self.folder(link.with_file_name(""))?;
            symlink(target, &link).cannot("create", link.display())?;
            self.created.push(link);
        }
        Ok(())
    }

    /// Cannot be taken back, so it comes last. A link is written through, and the file keeps its mode.
    pub fn replace(&mut self, path: &str, text: &str) -> Result<()> {
        let named = self.root.join(path);
        let file = named.canonicalize().unwrap_or(named.clone());
        let mode = file.metadata().map_or(0o666, |found| found.permissions().mode());
        self.draft(&file, text, mode)?.persist(&file).cannot("write", file.display())?;
        self.written.push(named);
        Ok(())
    }

    /// Keeps what was written, and names the files.
    pub fn keep(mut self) -> Vec<PathBuf> {
        self.created.clear();
        self.written.iter().map(|file| file.strip_prefix(&self.root).unwrap_or(file).into()).collect()
    }

    fn draft(&mut self, file: &Path, text: &str, mode: u32) -> Result<NamedTempFile> {
        let dir = file.with_file_name("");
        self.folder(&dir)?;
        let write = || {
            let draft =
                tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(&dir)?;
            draft
                .as_file()
                .write_all(text.as_bytes())
                .and_then(|()| draft.as_file().sync_data())
                .map(|()| draft)
        };
        write().cannot("write", file.display())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        for path in self.created.iter().rev() {
            let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
        }
    }
}

fn is_missing(path: &Path) -> bool {
    path.symlink_metadata().is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
}
