//! A transcript of JSON lines, read from where the last scan stopped.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use th_error::{Cannot, Result};

use crate::message::Draft;
use crate::tools::Pending;
use crate::{Batch, Conversation, Message, Reader, Role, Vendor, claude, codex, fingerprint, injected};

pub const LONGEST_LINE: usize = 16 << 20;

#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    offset: u64,
    line: u64,
    /// The file as it was, to tell an append from a rewrite.
    inode: u64,
    size: u64,
    ends: i64,
    state: State,
}

/// What the lines so far mean for those that follow. It holds nothing that was said.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct State {
    pub conversation: Conversation,
    pub time: i64,
    /// The identity of the latest message, once there has been one.
    pub latest: Option<i64>,
    pub pending: Pending,
    pub codex: codex::State,
    is_background: bool,
}

/// Enough of a record to tell whose it is, and whether it matters.
#[derive(Deserialize)]
struct Outline {
    #[serde(rename = "type", default)]
    kind: String,
    payload: Option<IgnoredAny>,
}

/// One line's reading: the state that it changes, and the messages that it gives.
pub struct Line<'a> {
    pub state: &'a mut State,
    found: Vec<Message>,
}

pub fn read(path: &Path, cursor: &str, reader: &mut impl Reader) -> Result<bool> {
    read_file(path, serde_json::from_str(cursor).unwrap_or_default(), reader).cannot("read", path.display())
}

fn read_file(path: &Path, mut cursor: Cursor, reader: &mut impl Reader) -> io::Result<bool> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    let has_grown = metadata.ino() == cursor.inode && metadata.size() > cursor.size;
    if !has_grown || ends(&file, cursor.offset)? != cursor.ends {
        cursor = Cursor { inode: metadata.ino(), ..Cursor::default() };
        cursor.state.time = metadata.mtime() * 1000;
    }
    (&file).seek(SeekFrom::Start(cursor.offset))?;
    let mut source = BufReader::with_capacity(256 << 10, &file);
    let (mut batch, mut line, mut wanted) = (Batch::default(), Vec::new(), None);
    loop {
        let (length, is_finished) = next_line(&mut source, &mut line)?;
        // A last line with no end is used if it is whole, and read again the next time in any case.
        let mut trial = (!is_finished).then(|| cursor.state.clone());
        let state = trial.as_mut().unwrap_or(&mut cursor.state);
        match if length > line.len() { Err("longer than 16 MiB") } else { parse(&line, state, path) } {
            Ok(messages) if messages.is_empty() => {}
            Ok(_) if !*wanted.get_or_insert_with(|| reader.wants(&state.conversation)) => return Ok(false),
            Ok(messages) => messages.into_iter().for_each(|message| batch.push(&state.conversation, message)),
            Err(why) if is_finished => {
                batch.damage.push(format!("{}:{}: {why}", path.display(), cursor.line + 1))
            }
            Err(_) => {}
        }
        batch.read += length as u64;
        cursor.size = cursor.offset + length as u64;
        if is_finished {
            (cursor.offset, cursor.line) = (cursor.size, cursor.line + 1);
        }
        if !is_finished || batch.is_full() {
            cursor.ends = ends(&file, cursor.offset)?;
            batch.cursor = serde_json::to_string(&cursor)?;
            if reader.take(std::mem::take(&mut batch)).is_break() || !is_finished {
                return Ok(true);
            }
        }
    }
}

/// The line's whole length, and whether it has an end. No more of it is held than the limit.
fn next_line(source: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<(usize, bool)> {
    let mut length = 0;
    loop {
        line.clear();
        let piece = source.by_ref().take(LONGEST_LINE as u64).read_until(b'\n', line)?;
        length += piece;
        if piece < LONGEST_LINE || line.ends_with(b"\n") {
            return Ok((length, line.ends_with(b"\n")));
        }
    }
}

/// A hash of the start and the end of the first `length` bytes.
fn ends(file: &File, length: u64) -> io::Result<i64> {
    let size = length.min(4096);
    let mut parts = [vec![0; size as usize], vec![0; size as usize]];
    file.read_exact_at(&mut parts[0], 0)?;
    file.read_exact_at(&mut parts[1], length - size)?;
    Ok(fingerprint(parts))
}

/// The reason is never the parser's own, which could quote a secret.
fn parse(text: &[u8], state: &mut State, path: &Path) -> Result<Vec<Message>, &'static str> {
    let text = text.trim_prefix("\u{feff}".as_bytes()).trim_ascii();
    if text.is_empty() || state.is_background {
        return Ok(Vec::new());
    }
    let outline = || serde_json::from_slice::<Outline>(text).map_err(|_| "not a JSON record");
    if state.conversation.session.is_empty() && outline()?.payload.is_some() {
        state.conversation.vendor = Vendor::Codex;
    }
    let mut line = Line { state, found: Vec::new() };
    let (parsed, kinds) = match line.state.conversation.vendor {
        Vendor::Codex => (codex::parse(text, &mut line), codex::KINDS),
        _ => (claude::parse(text, &mut line), claude::KINDS),
    };
    if parsed.is_err() && kinds.contains(&outline()?.kind.as_str()) {
        return Err("a message of an unknown shape");
    }
    if !line.found.is_empty() && line.state.conversation.session.is_empty() {
        line.state.conversation.session = session_in_name(path);
    }
    Ok(line.found)
}

/// Both CLIs end a file's name with its session's UUID.
fn session_in_name(path: &Path) -> String {
    const UUID_LENGTH: usize = 36;
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    name[name.floor_char_boundary(name.len().saturating_sub(UUID_LENGTH))..].into()
}

impl Line<'_> {
    pub fn set_time(&mut self, timestamp: Option<&str>) {
        let time = timestamp.and_then(|text| text.parse::<jiff::Timestamp>().ok());
        self.state.time = time.map_or(self.state.time, |time| time.as_millisecond());
    }

    pub fn add(&mut self, draft: Option<Draft>, identity: i64, uuid: &str) {
        let message = draft.filter(|_| !self.state.is_background);
        if let Some(message) = message.and_then(|draft| draft.finish(identity, uuid, self.state.time)) {
            self.state.latest = Some(identity);
            self.found.push(message);
        }
    }

    /// A subagent's prompt is its parent's words, not the user's.
    pub fn add_prompt(&mut self, prompt: &str, identity: i64, uuid: &str) {
        let prompt = injected::strip(prompt);
        self.state.is_background |= injected::is_background(&prompt);
        let role = if self.state.conversation.parent.is_some() { Role::Assistant } else { Role::User };
        self.add(Some(Draft::said(role, prompt)), identity, uuid);
    }
}
