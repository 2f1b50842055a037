//! Writes into a team's folder without overwriting, and takes it all back unless told to keep it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use th_error::{Cannot, Result};
use th_team::dirs;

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

    /// Fills a missing folder under another name, so that a kill never leaves it half made.
    pub fn whole_folder(&mut self, path: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let (dir, draft) = (self.root.join(path), self.root.join(format!(".tmp-{path}")));
        if is_missing(&dir) {
            th_proc::remove_any(&draft).cannot("remove", draft.display())?;
            self.folder(&draft)?;
            fill(&draft)?;
            fs::rename(&draft, &dir).cannot("create", dir.display())?;
            self.created.push(dir);
        }
        Ok(())
    }

    pub fn file(&mut self, path: impl AsRef<Path>, text: &str, mode: u32) -> Result<()> {
        let file = self.root.join(path);
        if is_missing(&file) {
            self.folder(file.with_file_name(""))?;
            dirs::draft(&file, text.as_bytes(), mode)?
                .persist_noclobber(&file)
                .cannot("write", file.display())?;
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

    /// Cannot be taken back, so it comes last.
    pub fn replace(&mut self, path: &str, text: &str) -> Result<()> {
        let named = self.root.join(path);
        self.folder(named.with_file_name(""))?;
        dirs::replace(&named, text.as_bytes())?;
        self.written.push(named);
        Ok(())
    }

    /// Keeps what was written, and names the files.
    pub fn keep(mut self) -> Vec<PathBuf> {
        self.created.clear();
        self.written.iter().map(|file| file.trim_prefix(&self.root).into()).collect()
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
