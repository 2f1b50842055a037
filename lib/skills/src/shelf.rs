//! The folder in which agent CLIs find skills.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use th_error::{Cannot, Error, Result};
use th_reflect::Write;
use th_team::{dirs, yaml};

use crate::skill::{Files, MAIN_FILE, is_script};

/// What running a script or opening a folder leaves behind.
const LITTER: [&str; 2] = ["__pycache__", ".DS_Store"];

pub struct Shelf {
    /// Where Claude Code and OpenCode look, and where Codex does.
    dir: PathBuf,
    codex_dir: PathBuf,
}

impl Shelf {
    pub fn under(root: &Path) -> Shelf {
        Shelf { dir: root.join(".claude/skills"), codex_dir: root.join(".agents/skills") }
    }

    pub fn global() -> Result<Shelf> {
        let usual = Shelf::under(&dirs::home()?);
        Ok(Shelf {
            dir: dirs::from_env("CLAUDE_CONFIG_DIR").map_or(usual.dir, |dir| dir.join("skills")),
            ..usual
        })
    }

    /// A cloned project may hold a link that would turn its skills into global ones.
    pub fn stay_within(&self, project: &Path) -> Result<()> {
        let leads_out = |dir: &&PathBuf| {
            dir.ancestors()
                .find_map(|part| part.canonicalize().ok())
                .is_some_and(|real| !real.starts_with(project))
        };
        match [&self.dir, &self.codex_dir].into_iter().find(leads_out) {
            Some(dir) => Err(Error::new("odd-path", format!("{} leads out of the project", dir.display()))
                .hint("make it a plain folder, or use --global")),
            None => Ok(()),
        }
    }

    /// Whether the folder `name` holds just these files. A link or anything unreadable is a person's.
    pub fn holds(&self, name: &str, files: &Files) -> bool {
        let folder = self.dir.join(name);
        if folder.symlink_metadata().is_err() {
            return files.is_empty();
        }
        let walk = dirs::walk(&folder)
            .follow_root_links(false)
            .into_iter()
            .filter_entry(|entry| !LITTER.iter().any(|litter| entry.file_name() == *litter));
        let mut found = walk.filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir()));
        let count = found.try_fold(0, |count, entry| {
            let entry = entry.ok().filter(|entry| entry.file_type().is_file())?;
            let expected = files.get(entry.path().strip_prefix(&folder).ok()?.to_str()?)?;
            (fs::read(entry.path()).ok()? == expected.as_bytes()).then_some(count + 1)
        });
        count == Some(files.len())
    }

    /// The name and the description of every skill here, whoever wrote it.
    pub fn descriptions(&self) -> Vec<(String, String)> {
        #[derive(Default, Deserialize)]
        struct Front {
            description: String,
        }
        let folders = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        let described = folders.filter(|folder| folder.path().join(MAIN_FILE).is_file()).map(|folder| {
            let text =
                th_team::read_optional(&folder.path().join(MAIN_FILE)).ok().flatten().unwrap_or_default();
            let front = text
                .trim_start()
                .strip_prefix("---")
                .and_then(|rest| rest.split("\n---").next())
                .unwrap_or_default();
            let description = yaml::parse::<Front>(front, MAIN_FILE).unwrap_or_default().description;
            (folder.file_name().to_string_lossy().into_owned(), th_notes::text::plain(&description))
        });
        let mut all: Vec<_> = described.collect();
        all.sort();
        all
    }

    /// The main file is written last, since it is what makes the folder a skill.
    pub fn writes(&self, name: &str, before: &Files, after: &Files) -> Vec<Write> {
        let removed = before.keys().filter(|path| !after.contains_key(*path)).map(|path| (path, None));
        let written = after
            .iter()
            .filter(|(path, text)| before.get(*path) != Some(text))
            .map(|(path, text)| (path, Some(text)));
        let mut changed: Vec<_> = removed.chain(written).collect();
        changed.sort_by_key(|(path, _)| *path == MAIN_FILE);
        let write = |(path, text): (&String, Option<&String>)| Write {
            path: self.dir.join(name).join(path),
            is_program: text.is_some_and(|text| is_script(path, text) && text.starts_with("#!")),
            text: text.cloned(),
            within: self.dir.clone(),
        };
        changed.into_iter().map(write).collect()
    }

    /// Gives Codex a link to the skill while it exists, unless Codex finds something of that name already.
    pub fn link(&self, name: &str) -> Result<()> {
        let link = self.codex_dir.join(name);
        let is_beside =
            self.codex_dir.ancestors().nth(2).is_some_and(|root| Shelf::under(root).dir == self.dir)
                && !self.codex_dir.ancestors().take(2).any(Path::is_symlink);
        let target =
            if is_beside { Path::new("../../.claude/skills").join(name) } else { self.dir.join(name) };
        match (self.dir.join(name).join(MAIN_FILE).exists(), link.symlink_metadata().is_ok()) {
            (true, false) => fs::create_dir_all(&self.codex_dir).and_then(|()| symlink(target, &link)),
            (false, true) if link.read_link().is_ok_and(|found| found == target) => fs::remove_file(&link),
            _ => Ok(()),
        }
        .cannot("write", link.display())
    }
}
