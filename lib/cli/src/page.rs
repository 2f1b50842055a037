//! Text for people. Whatever goes onto a page is made harmless first, so that text from an agent
//! or a transcript cannot move the cursor, retitle the window or reorder a line.

use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub struct Page {
    text: String,
    color: bool,
    /// Of the screen that a view may want to fit, in columns and rows.
    size: (usize, usize),
    column: usize,
}

const USUAL_SIZE: (usize, usize) = (100, 40);

#[derive(Clone, Copy)]
pub enum Tone {
    Plain,
    Strong,
    Quiet,
    Good,
    Attention,
    Bad,
}

impl Page {
    pub(crate) fn new(color: bool) -> Page {
        Page { text: String::new(), color, size: USUAL_SIZE, column: 0 }
    }

    pub(crate) fn for_stdout(color: bool) -> Page {
        let size = terminal_size::terminal_size_of(std::io::stdout());
        Page {
            size: size.map_or(USUAL_SIZE, |(width, height)| (width.0.into(), height.0.into())),
            ..Page::new(color)
        }
    }

    /// The rows of the screen that are still free, with one kept for the prompt.
    pub fn room(&self) -> usize {
        self.size.1.saturating_sub(self.text.lines().count() + 1)
    }

    /// Ends the line with as much of `text` as fits on it.
    pub fn fit(&mut self, tone: Tone, text: &str) -> &mut Page {
        let text: String = text
            .trim()
            .chars()
            .take(4 * self.size.0)
            .map(|c| if c == '\t' { ' ' } else { harmless(c) })
            .collect();
        let mut room = self.size.0.saturating_sub(self.column + 1);
        if text.width() <= room {
            return self.line(tone, text);
        }
        let fits = |c: &char| {
            room.checked_sub(c.width().unwrap_or(1))
                .filter(|left| *left > 0)
                .map(|left| room = left)
                .is_some()
        };
        self.line(tone, text.chars().take_while(fits).chain(['…']).collect::<String>())
    }

    /// A record as people see it, with no colour.
    pub fn plain(record: &impl crate::Record) -> String {
        let mut page = Page::new(false);
        record.show(&mut page);
        page.text
    }

    pub(crate) fn into_text(self) -> String {
        self.text
    }

    /// Adds text to the current line. Line breaks in it become spaces.
    pub fn put(&mut self, tone: Tone, text: impl Display) -> &mut Page {
        let style = match tone {
            _ if !self.color => Style::new(),
            Tone::Plain => Style::new(),
            Tone::Strong => Style::new().bold(),
            Tone::Quiet => Style::new().dimmed(),
            Tone::Good => AnsiColor::Green.on_default(),
            Tone::Attention => AnsiColor::Yellow.on_default().bold(),
            Tone::Bad => AnsiColor::Red.on_default().bold(),
        };
        let text: String = text.to_string().chars().map(harmless).collect();
        self.column += text.width();
        write!(self.text, "{style}{text}{style:#}").expect("a String takes any write");
        self
    }

    /// Adds a column of `width` terminal cells, and the gap after it.
    pub fn cell(&mut self, tone: Tone, text: &str, width: usize) -> &mut Page {
        self.put(tone, text);
        let gap = width.saturating_sub(text.width()) + 2;
        self.text.extend(std::iter::repeat_n(' ', gap));
        self.column += gap;
        self
    }

    pub fn end(&mut self) -> &mut Page {
        self.text.push('\n');
        self.column = 0;
        self
    }

    pub fn line(&mut self, tone: Tone, text: impl Display) -> &mut Page {
        self.put(tone, text).end()
    }

    /// Adds text of any number of lines, each behind `margin`.
    pub fn block(&mut self, margin: &str, text: &str) -> &mut Page {
        for line in text.lines() {
            self.put(Tone::Quiet, margin).line(Tone::Plain, line);
        }
        self
    }

    /// The width of a column that holds all of `cells`.
    pub fn widest<'a>(cells: impl IntoIterator<Item = &'a str>) -> usize {
        cells.into_iter().map(str::width).max().unwrap_or(0)
    }
}

/// `1 turn`, `2 turns`.
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// What `c` is shown as within a line.
pub fn harmless(c: char) -> char {
    match c {
        '\t' => c,
        '\n' | '\r' => ' ',
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        _ if c.is_control() => char::REPLACEMENT_CHARACTER,
        _ => c,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_direction_overrides_are_harmless() {
        let mut page = Page::new(false);
        page.put(Tone::Bad, "a\x1b]0;title\x07\u{9b}b\u{202e}\r\nc");
        assert_eq!(page.into_text(), "a�]0;title��b�  c");
    }

    #[test]
    fn columns_count_terminal_cells() {
        let mut page = Page::new(false);
        page.cell(Tone::Plain, "小虎", 5)
            .line(Tone::Plain, "|")
            .cell(Tone::Plain, "chief", 5)
            .put(Tone::Plain, "|");
        assert_eq!(page.into_text(), "小虎   |\nchief  |");
    }
}
