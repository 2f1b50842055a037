//! Finds what has changed since the last scan.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use th_error::{Cannot, Result};
use th_journal::Journal;
use th_memory::Store;
use th_memory::archive::Owner;
use th_team::dirs;
use th_transcript::{Conversation, Vendor};

use crate::scope::persona_of;

const NOTE_FOLDERS: [&str; 2] = ["knowledge", th_notes::FOLDER];
const JOURNAL: &str = "journal";

pub struct Source {
    pub path: PathBuf,
    pub size: u64,
    pub stamp: i64,
    born: Option<SystemTime>,
    pub kind: Kind,
    pub cursor: String,
}

pub enum Kind {
    History,
    Page(Conversation, Owner),
    Journal,
}

#[derive(Default)]
pub struct Survey {
    /// Oldest first, so that copied history goes to the conversation that it was copied from.
    pub changed: Vec<Source>,
    pub seen: u64,
    /// The names of the team's Markdown pages.
    pub pages: HashSet<String>,
    /// The files and folders that could not be looked at.
    pub unlisted: Vec<PathBuf>,
    pub damage: Vec<String>,
    stamps: HashMap<String, i64>,
}

impl Survey {
    pub fn new(store: &Store, takes_all: bool, from_start: bool) -> Result<Survey> {
        let query =
            "SELECT path, stamp FROM sources WHERE stamp IS NOT NULL AND (is_whole OR NOT ?) AND NOT ?";
        let stamps =
            store.archive.read(|tx| tx.rows(query, [takes_all, from_start], |row| row.try_into()))?;
        Ok(Survey { stamps: stamps.into_iter().collect(), ..Survey::default() })
    }

    pub fn add_histories(&mut self, place: &Path) -> Result<()> {
        let place = place.canonicalize().cannot("read", place.display())?;
        for (path, file) in self.files(&place, |path| path == place || th_transcript::is_history(path)) {
            let kind = match is_markdown(&path) {
                true => page(&path, &path, path.parent().unwrap_or(&path)),
                false => Kind::History,
            };
            self.add(path, &file, kind);
        }
        Ok(())
    }

    pub fn add_pages(&mut self, root: &Path) {
        for folder in NOTE_FOLDERS.map(|name| root.join(name)).iter().filter(|folder| folder.exists()) {
            for (path, file) in self.files(folder, is_markdown) {
                let name = path.trim_prefix(root);
                self.pages.insert(name.to_string_lossy().into());
                let kind = page(&path, name, root);
                self.add(path, &file, kind);
            }
        }
    }

    pub fn add_journal(&mut self, journal: &Journal) -> Result<()> {
        let stamp = journal.last_event()?;
        if self.stamps.get(JOURNAL) != Some(&stamp) {
            let (path, cursor) = (JOURNAL.into(), String::new());
            self.changed.push(Source { path, size: 0, stamp, born: None, kind: Kind::Journal, cursor });
        }
        Ok(())
    }

    /// Gives each changed source the place where its reading stopped.
    pub fn resume(&mut self, store: &Store) -> Result<()> {
        store.archive.read(|tx| {
            for source in &mut self.changed {
                let path = source.path.to_string_lossy();
                source.cursor = tx
                    .rows("SELECT cursor FROM sources WHERE path = ?", [path], |row| row.get(0))?
                    .pop()
                    .unwrap_or_default();
            }
            Ok(())
        })
    }

    pub fn sort(&mut self) {
        self.changed.sort_by(|a, b| (a.born, &a.path).cmp(&(b.born, &b.path)));
        self.changed.dedup_by(|a, b| a.path == b.path);
    }

    fn files(&mut self, place: &Path, is_wanted: impl Fn(&Path) -> bool) -> Vec<(PathBuf, Metadata)> {
        let mut files = Vec::new();
        for entry in dirs::walk(place).follow_links(true) {
            let (unlisted, why) = match entry {
                // Only plain files, as reading a pipe could take for ever.
                Ok(entry) if !entry.file_type().is_file() || !is_wanted(entry.path()) => continue,
                Ok(entry) => match entry.path().metadata().cannot("read", entry.path().display()) {
                    Ok(file) => {
                        files.push((entry.into_path(), file));
                        continue;
                    }
                    Err(error) => (entry.into_path(), error.message),
                },
                Err(error) => (error.path().unwrap_or(place).into(), error.to_string()),
            };
            self.unlisted.push(unlisted);
            self.damage.push(why);
        }
        files
    }

    fn add(&mut self, path: PathBuf, file: &Metadata, kind: Kind) {
        let stamp = th_transcript::stamp(&path, file);
        self.seen += 1;
        if self.stamps.get(&*path.to_string_lossy()) != Some(&stamp) {
            let born = file.created().or(file.modified()).ok();
            self.changed.push(Source { path, size: file.len(), stamp, born, kind, cursor: String::new() });
        }
    }
}

fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case("md"))
}

fn page(path: &Path, name: &Path, project: &Path) -> Kind {
    let session = name.to_string_lossy().into();
    let persona = name
        .parent()
        .and_then(|folder| persona_of(folder, th_notes::FOLDER))
        .filter(|name| name != th_notes::TEAM);
    let cwd = path.parent().unwrap_or(path).to_string_lossy().into();
    let page = Conversation { vendor: Vendor::Markdown, session, cwd, ..Conversation::default() };
    Kind::Page(page, Owner { project: project.to_string_lossy().into(), persona, task: None })
}
