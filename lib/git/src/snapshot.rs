//! The git tree that a set of files amounts to, named without writing to their repository.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use th_error::{Cannot, Result};

use crate::{Git, Kind, Repo};

pub struct Snapshot {
    pub tree: String,
    git: Git,
    untracked: HashSet<PathBuf>,
    /// Holds an index and the objects that the repository lacks.
    overlay: Option<TempDir>,
}

impl Snapshot {
    /// Of a working tree whose changes have all been committed.
    pub fn of_head(git: &Git) -> Result<Snapshot> {
        let tree = git.run(&["rev-parse", "HEAD^{tree}"])?;
        Ok(Snapshot { tree, git: git.clone(), untracked: HashSet::new(), overlay: None })
    }

    /// Of the files as they are: the tree that committing all of them would give.
    pub fn of_working_copy(repo: &Repo) -> Result<Snapshot> {
        let overlay =
            tempfile::Builder::new().prefix("th-tree-").tempdir().cannot("create", "a temporary folder")?;
        let (real_index, index) = (repo.git_dir.join("index"), overlay.path().join("index"));
        let prepare = || {
            fs::create_dir(overlay.path().join("info"))?;
            fs::write(
                overlay.path().join("info/alternates"),
                repo.common.join("objects").as_os_str().as_encoded_bytes(),
            )?;
            let Ok(written) = real_index.metadata().and_then(|index| index.modified()) else { return Ok(()) };
            fs::copy(&real_index, &index)?;
            // Git rereads files as new as the index, so the copy must not look newer.
            File::open(&index)?.set_modified(written)
        };
        prepare().cannot("copy", real_index.display())?;

        let git = repo.git().env("GIT_INDEX_FILE", index).env("GIT_OBJECT_DIRECTORY", overlay.path());
        // Nothing written there outlives this process.
        let git = git.setting("core.fsync=none".into()).setting("index.skipHash=true".into());
        let mut entries = git.status()?;
        entries.retain(|entry| entry.kind != Kind::NestedRepository);
        git.stage(entries.iter().map(|entry| entry.path.as_path()))?;
        let untracked =
            entries.into_iter().filter(|entry| entry.kind == Kind::Untracked).map(|entry| entry.path);
        Ok(Snapshot {
            tree: git.run(&["write-tree"])?,
            git,
            untracked: untracked.collect(),
            overlay: Some(overlay),
        })
    }

    /// The paths that differ from `commit`.
    pub fn changes_from(&self, commit: &str) -> Result<Vec<PathBuf>> {
        self.git.paths(&["diff-tree", "-r", "-z", "--name-only", "--no-renames", commit, &self.tree])
    }

    pub fn tree_of(&self, commit: &str) -> Result<String> {
        self.git.run(&["rev-parse", &format!("{commit}^{{tree}}")])
    }

    /// Writes the files of `commit` into the folder `to`.
    pub fn export(&self, commit: &str, to: &Path) -> Result<()> {
        let index = tempfile::tempdir().cannot("create", "a temporary folder")?;
        let git = self.git.clone().env("GIT_INDEX_FILE", index.path().join("index"));
        git.run(&["read-tree", commit])?;
        git.run(&["checkout-index", "--all", &format!("--prefix={}/", to.display())]).map(drop)
    }

    /// The top of the working tree, and what lies in it without being in the tree: ignored files and submodules.
    pub fn outside_the_tree(&self) -> Result<(&Path, Vec<PathBuf>)> {
        let submodules = self.entries()?.into_iter().filter(|(about, _)| about.starts_with("160000"));
        Ok((
            self.git.dir(),
            self.git.ignored()?.into_iter().chain(submodules.map(|(_, path)| path.into())).collect(),
        ))
    }

    /// Each file's path, and its mode and object id.
    pub fn blobs(&self) -> Result<BTreeMap<String, String>> {
        Ok(self.entries()?.into_iter().map(|(about, path)| (path, about)).collect())
    }

    fn entries(&self) -> Result<Vec<(String, String)>> {
        let listed = self.git.run(&["ls-tree", "-r", "-z", &self.tree])?;
        Ok(listed
            .split('\0')
            .filter_map(|entry| entry.split_once('\t'))
            .map(|(about, path)| (about.into(), path.into()))
            .collect())
    }

    /// The tracked files that have been edited since the snapshot was taken.
    pub fn edited_since(&self) -> Result<Vec<PathBuf>> {
        let diff = ["diff", "-z", "--name-only", "--no-renames", "--no-ext-diff", "--ignore-submodules"];
        // An index of our own holds just this tree, and is quicker to compare with.
        let against = self.overlay.is_none().then_some(self.tree.as_str());
        let mut paths = self.git.paths(&[&diff[..], against.as_slice(), &["--"]].concat())?;
        paths.retain(|path| !self.untracked.contains(path));
        Ok(paths)
    }
}
