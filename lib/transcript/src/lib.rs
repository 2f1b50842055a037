//! Reads the histories that Claude Code, Codex and OpenCode keep, as conversations and messages.
//!
//! A [`Message`] is redacted and bounded as it is made, so no caller sees a secret or a text of any
//! size. Copies of a message have its identity, which lets the caller count it once. Damage costs
//! the line or row that it is in. Nothing here writes.

mod claude;
mod codex;
mod injected;
mod json;
mod lines;
pub mod markdown;
mod message;
mod opencode;
mod tools;

use std::fs::Metadata;
use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub use injected::BACKGROUND;
pub use message::{Conversation, Message, Role, Vendor, fingerprint};
use th_error::Result;
use th_team::dirs;

/// How much text is gathered before it is handed over.
const BATCH_BYTES: usize = 1 << 20;

/// Some of a source's messages, in order.
#[derive(Default)]
pub struct Batch {
    pub passages: Vec<(Conversation, Vec<Message>)>,
    /// Where each unreadable line or row is, and what is wrong with it.
    pub damage: Vec<String>,
    /// How many bytes of the source were read for it.
    pub read: u64,
    /// Given to [`read`], it goes on after this batch.
    pub cursor: String,
    text_bytes: usize,
}

pub trait Reader {
    fn wants(&self, conversation: &Conversation) -> bool;
    fn take(&mut self, batch: Batch) -> ControlFlow<()>;
}

/// Reads what `path` has gained since `cursor`, or all of it if it was rewritten. True if every
/// conversation in it was wanted.
pub fn read(path: &Path, cursor: &str, reader: &mut impl Reader) -> Result<bool> {
    if is_database(path) { opencode::read(path, cursor, reader) } else { lines::read(path, cursor, reader) }
}

/// The files and folders in which the three CLIs keep their histories. They need not exist.
pub fn usual_places() -> Result<Vec<PathBuf>> {
    let home = dirs::home()?;
    let claude = dirs::from_env("CLAUDE_CONFIG_DIR").unwrap_or(home.join(".claude"));
    let codex = dirs::from_env("CODEX_HOME").unwrap_or(home.join(".codex"));
    let opencode = dirs::xdg("XDG_DATA_HOME", ".local/share")?.join("opencode");
    Ok(vec![
        claude.join("projects"),
        codex.join("sessions"),
        codex.join("archived_sessions"),
        opencode.join(dirs::from_env("OPENCODE_DB").unwrap_or("opencode.db".into())),
    ])
}

/// Whether a file that was found in a folder is worth reading.
pub fn is_history(path: &Path) -> bool {
    let is_opencodes =
        || path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"opencode"));
    path.extension().is_some_and(|end| end == "jsonl") || (is_database(path) && is_opencodes())
}

/// Changes whenever the source does.
pub fn stamp(path: &Path, file: &Metadata) -> i64 {
    let of = |file: &Metadata| {
        [file.ino().cast_signed(), file.size().cast_signed(), file.mtime(), file.mtime_nsec()]
    };
    let mut marks = of(file).to_vec();
    if is_database(path) {
        let mut log = path.as_os_str().to_owned();
        log.push("-wal");
        marks.extend(Path::new(&log).metadata().iter().filter(|log| log.size() > 0).flat_map(of));
    } else {
        // A copy that keeps the old file's times cannot keep this one.
        marks.extend([file.ctime(), file.ctime_nsec()]);
    }
    fingerprint(marks.iter().map(|mark| mark.to_le_bytes()))
}

fn is_database(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == "db" || end == "sqlite")
}

impl Batch {
    pub fn push(&mut self, conversation: &Conversation, message: Message) {
        const BESIDES_TEXT: usize = 100;
        self.text_bytes += message.text().len() + BESIDES_TEXT;
        match self.passages.last_mut() {
            Some((last, messages)) if last == conversation => messages.push(message),
            _ => self.passages.push((conversation.clone(), vec![message])),
        }
    }

    pub fn is_full(&self) -> bool {
        const MOST_DAMAGE: usize = 1000;
        self.text_bytes >= BATCH_BYTES || self.damage.len() >= MOST_DAMAGE
    }
}
