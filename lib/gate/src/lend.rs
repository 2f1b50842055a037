//! What a scratch copy of the base borrows from the working tree, so that its tests can run.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use th_error::Result;
use th_team::dirs;

use crate::{Policy, Revision};

/// They would be the work's, and not the base's.
const BUILDS: &[&str] = &["target", "build", "dist", ".gradle", "__pycache__"];
const MOST_COPIED_FILES: usize = 2000;
const MOST_COPIED_BYTES: u64 = 64 << 20;

/// Dependencies are linked. Anything else is copied, since the check may write to it. Whatever cannot be
/// lent, because the base has no such folder or a file of its own, is passed over.
pub fn lend(revision: &Revision, policy: &Policy, secrets: &[PathBuf], to: &Path) -> Result<()> {
    let (from, borrowed) = revision.snapshot.outside_the_tree()?;
    for path in borrowed.iter().map(|path| path.components().collect::<PathBuf>()) {
        let (source, target) = (from.join(&path), to.join(&path));
        let is_secret =
            secrets.iter().any(|secret| source.starts_with(secret) || secret.starts_with(&source));
        if is_secret || target.ancestors().any(Path::is_symlink) || policy.protects(&path, &revision.prefix) {
            continue;
        }
        let holds = |name: &str| source.join(name).exists();
        if path.ends_with("node_modules") {
            link_packages(&source, &target);
        } else if path.ends_with("vendor") || holds("pyvenv.cfg") || holds(".git") {
            let _ = fs::remove_dir(&target);
            let _ = symlink(&source, &target);
        } else if !holds("CACHEDIR.TAG") && !BUILDS.iter().any(|name| path.ends_with(name)) {
            copy_if_small(&source, &target);
        }
    }
    Ok(())
}

/// Tools keep caches among the packages, so the folder itself must be writable.
fn link_packages(source: &Path, target: &Path) {
    let is_cache = |name: &str| name.starts_with(".vite") || name == ".cache";
    let entries = fs::create_dir(target).and_then(|()| fs::read_dir(source)).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| !is_cache(&entry.file_name().to_string_lossy())) {
        let _ = symlink(entry.path(), target.join(entry.file_name()));
    }
}

/// Links are left out, since they could lead to what the check may not read.
fn copy_if_small(source: &Path, target: &Path) {
    let walk = dirs::walk(source).follow_root_links(false).into_iter().flatten();
    let files: Vec<_> =
        walk.filter(|entry| entry.file_type().is_file()).take(MOST_COPIED_FILES + 1).collect();
    let bytes: u64 = files.iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum();
    if files.len() > MOST_COPIED_FILES || bytes > MOST_COPIED_BYTES {
        return;
    }
    for file in files {
        let copy: PathBuf =
            target.join(file.path().strip_prefix(source).unwrap_or(Path::new(""))).components().collect();
        if !copy.exists() && !copy.ancestors().any(Path::is_symlink) {
            let _ = fs::create_dir_all(copy.with_file_name("")).and_then(|()| fs::copy(file.path(), &copy));
        }
    }
}
