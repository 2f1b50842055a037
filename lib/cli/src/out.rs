//! Standard output as records, and standard error as diagnostics.
//!
//! A failed write never interrupts a verb, so a closed pipe cannot turn a no into a yes. Verbs that
//! stream ask [`Out::is_closed`] instead.

use std::fmt::Display;
use std::io::{self, BufRead, IsTerminal};
use std::sync::OnceLock;

use serde::Serialize;
use th_error::{Error, Result};

use crate::backlog::{self, Stream};
use crate::{Page, Tone};

/// Something a tool prints: a JSON object with a `type`, or text for people.
pub trait Record: Serialize {
    fn show(&self, page: &mut Page);
}

#[derive(Clone)]
pub struct Out {
    json: bool,
    color: bool,
}

impl Out {
    pub(crate) fn new(json: bool, text: bool) -> Out {
        let terminal = io::stdout().is_terminal();
        Out { json: json || !(text || terminal), color: terminal && color_wanted() }
    }

    /// For output that is a protocol, whoever reads it.
    pub fn as_json(&self) -> Out {
        Out { json: true, ..self.clone() }
    }

    pub fn emit(&self, record: &impl Record) {
        self.emit_as([record], |page| record.show(page));
    }

    /// Prints a record in place of `shown`, which was the last one, unless it would look the same.
    pub fn refresh(&self, record: &impl Record, shown: &mut String) {
        let mut page = Page::for_stdout(self.color);
        record.show(&mut page);
        let text = page.into_text();
        if std::mem::replace(shown, text.clone()) == text {
            return;
        }
        if self.json || !io::stdout().is_terminal() {
            self.emit(record);
        } else {
            // Each line is cleared as it is written over, so nothing flickers.
            self.write(format!("\x1b[H{}\x1b[J", text.replace('\n', "\x1b[K\n")).as_bytes());
        }
    }

    /// Prints records that people see as one view, such as a table.
    pub fn emit_as<R: Serialize>(&self, records: impl IntoIterator<Item = R>, view: impl FnOnce(&mut Page)) {
        const CHUNK: usize = 64 << 10;
        if !self.json {
            let mut page = Page::for_stdout(self.color);
            view(&mut page);
            return self.write(page.into_text().as_bytes());
        }
        let mut lines = Vec::new();
        for record in records {
            serde_json::to_writer(&mut lines, &record).expect("records have string keys and UTF-8 paths");
            lines.push(b'\n');
            if lines.len() >= CHUNK {
                self.write(&lines);
                lines.clear();
            }
        }
        self.write(&lines);
    }

    /// Reports a line of input that could not be handled, in the stream where its result would be.
    pub fn bad_line(&self, line: u64, error: &Error) {
        #[derive(Serialize)]
        #[serde(tag = "type", rename = "error")]
        struct BadLine<'a> {
            line: u64,
            #[serde(flatten)]
            error: &'a Error,
        }
        self.emit_as([BadLine { line, error }], |page| {
            page.put(Tone::Bad, format_args!("line {line}: ")).line(Tone::Plain, error);
        });
    }

    /// Prints what is in its final form already.
    pub fn copy(&self, source: impl io::Read) -> io::Result<()> {
        let mut source = io::BufReader::with_capacity(64 << 10, source);
        while let bytes @ [_, ..] = source.fill_buf()?
            && !self.is_closed()
        {
            self.write(bytes);
            let length = bytes.len();
            source.consume(length);
        }
        Ok(())
    }

    pub fn is_closed(&self) -> bool {
        backlog::stdout_failure().is_some()
    }

    pub(crate) fn write(&self, bytes: &[u8]) {
        backlog::write(Stream::Stdout, bytes);
    }

    pub(crate) fn finish(&self) -> Result<()> {
        match backlog::stdout_failure() {
            None | Some(io::ErrorKind::BrokenPipe) => Ok(()),
            Some(kind) => Err(Error::io("write the output", kind)),
        }
    }
}

static PROGRAM: OnceLock<&str> = OnceLock::new();

pub(crate) fn set_program(name: &'static str) {
    PROGRAM.get_or_init(|| name);
}

pub(crate) fn program() -> &'static str {
    PROGRAM.get().unwrap_or(&"th")
}

/// Tells the person at the terminal something that is not a result.
pub fn warn(message: impl Display) {
    diagnose(Tone::Quiet, &message.to_string(), None);
}

/// Prints an error that does not end the tool.
pub fn report(error: &Error) {
    diagnose(Tone::Bad, &error.message, error.hint.as_deref());
}

fn diagnose(tone: Tone, message: &str, hint: Option<&str>) {
    let mut page = Page::new(io::stderr().is_terminal() && color_wanted());
    let (first, rest) = message.split_once('\n').unwrap_or((message, ""));
    page.put(tone, format_args!("{}: ", program())).line(Tone::Plain, first).block("  ", rest);
    if let Some(hint) = hint {
        page.put(Tone::Strong, "  next: ").line(Tone::Plain, hint);
    }
    backlog::write(Stream::Stderr, page.into_text().as_bytes());
}

fn color_wanted() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}
