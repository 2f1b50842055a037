//! The few things worth carrying into every conversation, as Markdown under `memories/`.
//!
//! The files are the truth, and a person may edit them. Whatever code takes off a page goes to a page
//! of dropped notes, where searches still find it. Nothing here calls a model or opens the archive.

mod bounds;
pub mod briefing;
mod draft;
mod item;
mod page;
pub mod rules;
pub mod text;

use std::fs;
use std::path::{Path, PathBuf};

pub use draft::{Draft, Fact};
pub use item::{Kind, Pinner};
use jiff::Timestamp;
pub use page::Mark;
use page::{Entry, Page};
use th_error::{Error, Result};

pub const FOLDER: &str = "memories";
/// The folder, beside the personas' own, of what the whole team knows.
pub const TEAM: &str = "team";
const ITEMS: &str = "notes.md";
const TOPICS: &str = "topics.md";
const EVENTS: &str = "events.md";
const DROPPED: &str = "dropped";
const LARGEST_PAGE: u64 = 16 << 20;

/// Whose notes: a persona's, or with `None` the team's.
pub type Owner<'a> = Option<&'a str>;

pub struct Notes {
    /// The folder that holds `memories/`.
    pub root: PathBuf,
}

/// An entry of a page, with its place.
#[derive(Clone, Debug)]
pub struct Note {
    /// Also its identity in the archive. It lasts as long as its words and its place do.
    pub id: i64,
    /// Relative to the root.
    pub page: String,
    pub heading: String,
    pub text: String,
    /// `None` if a person wrote it.
    pub mark: Option<Mark>,
}

impl Notes {
    pub fn at(root: &Path) -> Notes {
        Notes { root: root.into() }
    }

    /// Waits for other writers. Nothing changes until the draft is saved.
    pub fn edit(&self, now: Timestamp) -> Result<Draft<'_>> {
        Draft::open(self, now)
    }

    /// The notes of the page `name`, which is relative to the root.
    pub fn on_page(&self, name: &str) -> Result<Vec<Note>> {
        Ok(self.read(name)?.notes(name).collect())
    }

    /// What the team and these personas have on their pages now.
    pub fn known_to<'a>(&self, personas: impl IntoIterator<Item = &'a str>) -> Result<Vec<Note>> {
        let own = personas.into_iter().filter(|name| *name != TEAM).map(Some);
        let names = [None]
            .into_iter()
            .chain(own)
            .flat_map(|owner| [ITEMS, TOPICS].map(|file| page_name(owner, file)));
        Ok(names
            .chain([page_name(None, EVENTS)])
            .map(|name| self.on_page(&name))
            .collect::<Result<Vec<_>>>()?
            .concat())
    }

    /// Every note, dropped ones too.
    pub fn all(&self) -> Result<Vec<Note>> {
        Ok(self.page_names().iter().map(|name| self.on_page(name)).collect::<Result<Vec<_>>>()?.concat())
    }

    fn page_names(&self) -> Vec<String> {
        let within = |dir: &str| -> Vec<String> {
            let entries = fs::read_dir(self.root.join(dir)).into_iter().flatten().flatten();
            entries.filter_map(|entry| Some(format!("{dir}/{}", entry.file_name().to_str()?))).collect()
        };
        let pages_of = |owner: String| [within(&owner), within(&format!("{owner}/{DROPPED}"))].concat();
        let mut names: Vec<String> =
            within(FOLDER).into_iter().flat_map(pages_of).filter(|name| is_page(name)).collect();
        names.sort();
        names
    }

    fn read(&self, name: &str) -> Result<Page> {
        read_page(&self.root.join(name))
    }
}

impl Note {
    /// Whether it is the operator's own word, which code never takes away.
    pub fn is_operators(&self) -> bool {
        page::is_operators(self.mark.as_ref())
    }

    pub fn is_item(&self) -> bool {
        self.page.ends_with(ITEMS)
    }

    pub fn is_topic(&self) -> bool {
        self.page.ends_with(TOPICS)
    }

    pub fn is_event(&self) -> bool {
        self.page.ends_with(EVENTS)
    }

    pub fn is_teams(&self) -> bool {
        self.page.starts_with(&page_name(None, ""))
    }

    pub fn time(&self) -> Option<Timestamp> {
        self.mark.as_ref()?.time
    }

    pub fn sources(&self) -> &[String] {
        self.mark.as_ref().map_or(&[], |mark| &mark.sources)
    }

    /// As much of its id as is worth showing.
    pub fn short_id(&self) -> String {
        short_id(self.id)
    }

    pub fn has_id(&self, prefix: &str) -> bool {
        prefix.len() >= SHORT_ID && format!("{:016x}", self.id).starts_with(prefix)
    }

    fn of(page: &str, heading: &str, entry: &Entry) -> Note {
        let Entry { text, mark, .. } = entry.clone();
        Note { id: entry.id(page, heading), page: page.into(), heading: heading.into(), text, mark }
    }
}

const SHORT_ID: usize = 8;

fn short_id(id: i64) -> String {
    format!("{:.SHORT_ID$}", format!("{id:016x}"))
}

/// Whether a path, relative to the root, is one of the pages that this library keeps.
pub fn is_page(name: &str) -> bool {
    match name.split('/').collect::<Vec<_>>()[..] {
        [FOLDER, _, ITEMS | TOPICS] | [FOLDER, TEAM, EVENTS] => true,
        [FOLDER, _, DROPPED, file] => file.ends_with(".md"),
        _ => false,
    }
}

fn page_name(owner: Owner, file: &str) -> String {
    format!("{FOLDER}/{}/{file}", owner.unwrap_or(TEAM))
}

/// The team, and then `owner` if that is someone else.
fn owners(owner: Owner) -> Vec<Owner> {
    [None].into_iter().chain(owner.filter(|name| *name != TEAM).map(Some)).collect()
}

/// A file that is not there is an empty page.
fn read_page(path: &Path) -> Result<Page> {
    if path.metadata().is_ok_and(|file| file.len() > LARGEST_PAGE || !file.is_file()) {
        return Err(Error::new("too-long", format!("{} is not a file of at most 16 MiB", path.display()))
            .hint("move the bulk of it to knowledge/, where it can be searched"));
    }
    let text = th_team::read_optional(path)?.unwrap_or_default();
    if text.contains('\0') {
        return Err(
            Error::new("not-utf8", format!("{} is not UTF-8 text", path.display())).hint("save it as UTF-8")
        );
    }
    Ok(Page::parse(&text))
}

#[cfg(test)]
mod tests;
