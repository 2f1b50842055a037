//! What differs between a working tree and its commit, and staging exactly the chosen part of it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use th_error::Result;

use crate::{Git, records};

#[derive(Debug, PartialEq)]
pub struct Entry {
    pub path: PathBuf,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Tracked, and changed in the working tree.
    Changed,
    /// Changed in the index only.
    Staged,
    Untracked,
    Unmerged,
    /// An untracked folder with a `.git` of its own.
    NestedRepository,
    /// A submodule that is at another commit, or has `edits` of its own.
    Submodule {
        edits: bool,
    },
}

impl Git {
    pub fn status(&self) -> Result<Vec<Entry>> {
        let args = [
            "status",
            "--porcelain=v2",
            "-z",
            "--no-renames",
            "--untracked-files=all",
            "--ignore-submodules=none",
        ];
        Ok(records(&self.bytes(&args, &[])?).filter_map(entry).collect())
    }

    /// The files and folders that an ignore pattern matches.
    pub fn ignored(&self) -> Result<Vec<PathBuf>> {
        let args = [
            "status",
            "--porcelain=v2",
            "-z",
            "--no-renames",
            "--ignored=matching",
            "--untracked-files=all",
            "--ignore-submodules=all",
        ];
        let listing = self.bytes(&args, &[])?;
        let paths = records(&listing).filter_map(|record| record.strip_prefix(b"! "));
        Ok(paths.map(|path| Path::new(OsStr::from_bytes(path)).components().collect()).collect())
    }

    /// Makes the index match the working tree at these paths. Unlike `git add`, this takes names
    /// literally and never runs git inside a nested repository, whose settings an agent wrote.
    pub fn stage<'a>(&self, paths: impl IntoIterator<Item = &'a Path>) -> Result<()> {
        let list: Vec<u8> =
            paths.into_iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect();
        if !list.is_empty() {
            self.bytes(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], &list)?;
        }
        Ok(())
    }
}

fn entry(record: &[u8]) -> Option<Entry> {
    let (kind, fields_before_path) = match record {
        [b'?', .., b'/'] => (Kind::NestedRepository, 1),
        [b'?', ..] => (Kind::Untracked, 1),
        [b'u', ..] => (Kind::Unmerged, 10),
        [b'1', _, _, b'.', ..] => (Kind::Staged, 8),
        [b'1', _, _, b'D', ..] => (Kind::Changed, 8),
        [b'1', _, _, _, _, b'S', _, changed, untracked, ..] => {
            (Kind::Submodule { edits: (*changed, *untracked) != (b'.', b'.') }, 8)
        }
        [b'1', ..] => (Kind::Changed, 8),
        _ => return None,
    };
    let path = record.splitn(fields_before_path + 1, |byte| *byte == b' ').last()?;
    Some(Entry { path: OsStr::from_bytes(path).into(), kind })
}
