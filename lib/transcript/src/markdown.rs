//! A Markdown page as a conversation of notes, one for each section or run of paragraphs.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use th_error::{Cannot, Result};

use crate::lines::LONGEST_LINE;
use crate::{Batch, Conversation, Message, Role, fingerprint};

/// A note ends at the first blank line after this many bytes, so that a hit points somewhere.
const LONG_ENOUGH: usize = 1000;

pub fn read(path: &Path, page: &Conversation) -> Result<Batch> {
    let mut bytes = Vec::new();
    let file = File::open(path).and_then(|file| {
        (&file).take(LONGEST_LINE as u64).read_to_end(&mut bytes)?;
        file.metadata()
    });
    let file = file.cannot("read", path.display())?;
    let mut batch = Batch { read: bytes.len() as u64, ..Batch::default() };
    if file.size() > batch.read {
        batch.damage.push(format!("{}: only the first 16 MiB are read", path.display()));
    }
    // Line ends must not move the places where a long section is divided.
    let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
    // Before the page is divided, since a key block may hold a blank line.
    let text = th_redact::redact(text.trim_start_matches('\u{feff}'));
    for (note, number) in notes(&text).into_iter().zip(1..) {
        let (identity, uuid) =
            (fingerprint([&page.session, note.trim()]), format!("{}#{number}", page.session));
        if let Some(message) = Message::said(Role::Note, note, identity, &uuid, file.mtime() * 1000) {
            batch.push(page, message);
        }
    }
    Ok(batch)
}

/// What a note is known by on any page, and however it is spaced.
pub fn wording(note: &str) -> i64 {
    fingerprint(["wording"].into_iter().chain(note.split_whitespace()))
}

fn notes(text: &str) -> Vec<&str> {
    let (mut notes, mut start, mut end) = (Vec::new(), 0, 0);
    let (mut in_code, mut has_body) = (false, false);
    for line in text.split_inclusive('\n') {
        in_code ^= line.starts_with("```");
        let is_heading = !in_code && line.starts_with('#') && line.trim_start_matches('#').starts_with(' ');
        let is_blank = line.trim().is_empty();
        let may_end = (is_blank && !in_code) || line.starts_with("- ") || end - start > 8 * LONG_ENOUGH;
        if (is_heading && has_body) || (may_end && end - start > LONG_ENOUGH) {
            notes.push(&text[start..end]);
            (start, has_body) = (end, false);
        }
        has_body |= !is_heading && !is_blank;
        end += line.len();
    }
    notes.push(&text[start..]);
    notes
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_heading_starts_a_note_unless_it_is_in_code() {
        let page = "# Shop\n\n## Cache\nNone.\n```sh\n# comment\n```\n## Queue\nSQS.\n";
        assert_eq!(
            super::notes(page),
            ["# Shop\n\n## Cache\nNone.\n```sh\n# comment\n```\n", "## Queue\nSQS.\n"]
        );
    }
}
