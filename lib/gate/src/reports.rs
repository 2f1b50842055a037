//! The files that a check writes. Only those that it wrote in this very run are read.

use std::collections::BTreeMap;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use globset::GlobSet;
use th_team::dirs;
use walkdir::os::unix::MetadataExt;

use crate::policy::Inside;

/// For all of one check's reports together.
const MOST_BYTES: u64 = 128 << 20;

/// A file, a folder of `.xml` files, or a glob.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(try_from = "Inside")]
pub struct Reports {
    /// The part before the first wildcard.
    pub root: PathBuf,
    glob: Option<(String, GlobSet)>,
}

impl TryFrom<Inside> for Reports {
    type Error = String;

    fn try_from(Inside(path): Inside) -> Result<Reports, Self::Error> {
        let root: PathBuf =
            path.iter().take_while(|part| !part.to_string_lossy().contains(['*', '?', '[', '{'])).collect();
        let text = path.to_string_lossy().into_owned();
        let glob = (root != path).then(|| crate::path_glob(&text)).transpose()?;
        Ok(Reports { root, glob: glob.map(|glob| (text, glob)) })
    }
}

/// Each file's inode and change time, which unlike its modification time no program can set.
pub type Stamps = BTreeMap<PathBuf, (u64, i64, i64, u64)>;

impl Reports {
    pub fn is_literal(&self) -> bool {
        self.glob.is_none()
    }

    pub fn stamps(&self, project: &Path) -> Stamps {
        // A link could lead to what the check may not read.
        if self.root.ancestors().any(|part| project.join(part).is_symlink()) {
            return Stamps::new();
        }
        let walk = dirs::walk(project.join(&self.root)).into_iter();
        let files = walk.filter_entry(|entry| {
            entry.depth() == 0 || !matches!(entry.file_name().to_str(), Some(".git" | "node_modules"))
        });
        let stamp = |file: walkdir::DirEntry| {
            let path = file.path().strip_prefix(project).ok()?;
            let is_report = match &self.glob {
                Some((_, glob)) => glob.is_match(path),
                None => file.depth() == 0 || path.extension().is_some_and(|end| end == "xml"),
            };
            let found = is_report.then(|| file.metadata().ok())??;
            found
                .is_file()
                .then(|| (path.into(), (found.ino(), found.ctime(), found.ctime_nsec(), found.len())))
        };
        files.flatten().filter_map(stamp).collect()
    }

    /// Hands `read` the text of each report written since `before`.
    pub fn read_new(
        &self,
        project: &Path,
        before: &Stamps,
        mut read: impl FnMut(&str) -> Result<(), Box<dyn std::error::Error>>,
    ) -> Result<(), Unusable> {
        let mut written = self.stamps(project);
        written.retain(|path, stamp| before.get(path) != Some(stamp));
        if written.is_empty() {
            let pattern =
                self.glob.as_ref().map_or(self.root.display().to_string(), |(text, _)| text.clone());
            return Err(Unusable::Missing(pattern));
        } else if written.values().map(|(.., size)| size).sum::<u64>() > MOST_BYTES {
            return Err(Unusable::Malformed("it is over 128 MiB".into()));
        }
        for path in written.keys() {
            let mut bytes = Vec::new();
            let file = std::fs::File::options()
                .read(true)
                .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
                .open(project.join(path));
            file.and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes))
                .map_err(Into::into)
                .and_then(|_| read(&String::from_utf8_lossy(&bytes)))
                .map_err(|fault| Unusable::Malformed(format!("{}: {fault}", path.display())))?;
        }
        Ok(())
    }
}

pub enum Unusable {
    Missing(String),
    Malformed(String),
}
