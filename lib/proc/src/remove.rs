//! Removing what a child has left.

use std::path::Path;
use std::{fs, io};

/// Removes whatever stands at `path`, without following a link.
pub fn remove_any(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(_) => Ok(()),
        Ok(found) if !found.is_dir() => fs::remove_file(path),
        Ok(_) => fs::remove_dir_all(path).or_else(|_| {
            // Some package managers and tests leave folders that cannot be entered or written.
            let mut dirs = vec![path.to_owned()];
            while let Some(dir) = dirs.pop() {
                fs::set_permissions(&dir, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
                let entries = fs::read_dir(dir)?.flatten();
                dirs.extend(
                    entries
                        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                        .map(|entry| entry.path()),
                );
            }
            fs::remove_dir_all(path)
        }),
    }
}
