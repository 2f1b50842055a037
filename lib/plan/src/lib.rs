//! The files that plans come from and go back to. Nothing here touches the journal or the disk.

mod brief;
pub mod export;
mod features;

use std::collections::HashSet;
use std::path::Path;

use th_error::{Error, Result};
use th_journal::Item;

const MOST_ITEMS: usize = 10_000;

pub struct Outline {
    /// What the file calls itself.
    pub name: Option<String>,
    /// In the order in which to do them.
    pub items: Vec<Item>,
    /// The headings that are no tasks, though they might have been meant as such.
    pub context: Vec<String>,
}

impl Outline {
    pub fn read(text: &str, file: &Path) -> Result<Outline> {
        let outline = match is_feature_list(text, file) {
            true if text.len() <= 16 << 20 => features::read(text)?,
            // Markdown in memory can be fifty times its text.
            false if text.len() <= 4 << 20 => brief::read(text)?,
            _ => {
                return Err(
                    bad("a brief may be 4 MiB at most, and a feature list 16 MiB").hint("split it up")
                );
            }
        };
        let mut seen = HashSet::new();
        if outline.items.is_empty() {
            Err(bad("it holds nothing to do").hint("give it features, or a heading for each task"))
        } else if outline.items.len() > MOST_ITEMS {
            Err(bad("a plan may have 10,000 tasks at most").hint("split it up"))
        } else if let Some(twice) = outline.items.iter().find(|item| !seen.insert(&item.id)) {
            Err(bad(format!("two features have the id `{}`", twice.id)).hint("give each its own"))
        } else {
            Ok(outline)
        }
    }
}

pub fn is_feature_list(text: &str, file: &Path) -> bool {
    match file.extension().and_then(|end| end.to_str()).map(str::to_lowercase).as_deref() {
        Some("json") => true,
        Some("md" | "markdown") => false,
        _ => text.trim_start().starts_with(['{', '[']),
    }
}

fn bad(message: impl Into<String>) -> Error {
    Error::new("bad-plan", message)
}
