//! Curated notes in the archive: one message each, under the note's own id.

use th_db::Tx;
use th_error::Result;
use th_memory::archive;
use th_notes::{Note, Pinner};
use th_transcript::{Message, Role};

/// `undated` is the time of those that a person wrote.
pub fn messages(notes: &[Note], undated: i64) -> Vec<Message> {
    let message = |note: &Note| {
        let is_agents = note.mark.as_ref().is_some_and(|mark| mark.pinned_by == Some(Pinner::Agent));
        let text = format!(
            "{}: {}{}",
            note.heading,
            note.text,
            if is_agents { " (pinned by an agent)" } else { "" }
        );
        let (uuid, time) =
            (archive::public_id(note.id), note.time().map_or(undated, |time| time.as_millisecond()));
        Message::said(Role::Note, text.trim_start_matches(": "), note.id, &uuid, time)
    };
    notes.iter().filter_map(message).collect()
}

/// Whether a note has been forgotten, or is drawn from something that has. `is_gone` tells of whole sessions.
pub fn is_forgotten(tx: &Tx, note: &Note, is_gone: impl Fn(&str) -> bool) -> Result<bool> {
    let sources = note.sources().iter().filter(|_| !note.is_operators());
    for identity in sources.clone().filter_map(|id| archive::identity(id)).chain([note.id]) {
        if crate::was_forgotten(tx, identity)? {
            return Ok(true);
        }
    }
    Ok({ sources }.any(|source| is_gone(source)))
}
