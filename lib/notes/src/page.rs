//! The one Markdown format of notes, topics, events and rules: headings, with entries under them.
//!
//! An entry that code wrote ends in a mark, a comment that says when and from what. Any text is a page,
//! and writing one back keeps every word that a person put there.

use std::borrow::Cow;
use std::fmt;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::{Note, Pinner, text};

const MARK: &str = "<!-- th ";
const BULLET: &str = "- ";

#[derive(Clone, Debug, PartialEq)]
pub struct Page {
    /// The first has no heading.
    pub sections: Vec<Section>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Section {
    level: usize,
    pub heading: String,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub form: Form,
    pub text: String,
    pub mark: Option<Mark>,
    /// Where it was read, counted from 1.
    pub line: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    /// With its dash or its number.
    Bullet(Cow<'static, str>),
    Paragraph,
    /// A title, a rule or a comment: kept, and told to nobody.
    Aside,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mark {
    /// When it was last said.
    pub time: Option<Timestamp>,
    /// How often it was said; for an event, how much it matters.
    pub count: u32,
    pub pinned_by: Option<Pinner>,
    /// Ids for `th-mem-search --show`, the first and the latest.
    pub sources: Vec<String>,
}

pub fn is_operators(mark: Option<&Mark>) -> bool {
    mark.is_none_or(|mark| mark.pinned_by == Some(Pinner::Operator))
}

impl Page {
    pub fn parse(text: &str) -> Page {
        let text: Cow<str> = if text.contains('\r') {
            text.replace("\r\n", "\n").replace('\r', "\n").into()
        } else {
            text.into()
        };
        let mut sections = vec![Section::default()];
        let (mut follows_entry, mut bullet_indent, mut closer) = (false, 0, None);
        for (line, number) in text.lines().map(str::trim_end).zip(1..) {
            let bare = line.trim_start();
            let indent = line.len() - bare.len();
            let is_first = sections.len() == 1 && sections[0].entries.is_empty();
            let entries = &mut sections.last_mut().expect("there is always one").entries;
            let (bare, mark) = without_mark(bare);
            let lead = bullet(&bare);
            // Code or a comment that was left open must not swallow what code adds later.
            closer = closer.filter(|_| mark.is_none());
            let continues = match (entries.last(), lead) {
                (None, _) => false,
                _ if closer.is_some() => true,
                (Some(last), _) if last.form == Form::Aside || (last.mark.is_some() && indent == 0) => false,
                (Some(last), Some(_)) => last.is_bullet() && indent > bullet_indent + 1 && mark.is_none(),
                _ => {
                    follows_entry && !bare.is_empty() && heading(&bare).is_none() && !bare.starts_with("<!--")
                }
            };
            let was_open = closer.is_some();
            closer = still_open(closer, &bare);
            follows_entry = !bare.is_empty();
            if let Some(last) = entries.last_mut().filter(|_| continues) {
                last.text.extend(["\n", &line[..indent], &bare]);
                last.mark = mark.or(last.mark.take());
            } else if let Some((level, title)) =
                heading(&bare).filter(|(level, _)| !(was_open || (is_first && *level == 1)))
            {
                sections.push(Section { level, heading: title.into(), entries: Vec::new() });
            } else if let Some(lead) = lead {
                let form = Form::Bullet(if lead == BULLET { BULLET.into() } else { lead.to_owned().into() });
                entries.push(Entry {
                    form,
                    text: bare[lead.len()..].trim_start().into(),
                    mark,
                    line: number,
                });
                bullet_indent = indent;
            } else if !bare.is_empty() {
                let is_aside = heading(&bare).is_some()
                    || bare.starts_with("<!--")
                    || bare.chars().all(|c| "-=*_ ".contains(c));
                entries.push(Entry {
                    form: if is_aside { Form::Aside } else { Form::Paragraph },
                    text: bare.into(),
                    mark,
                    line: number,
                });
            }
        }
        Page { sections }
    }

    /// Each entry that says something, with its heading.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.sections.iter().flat_map(|section| section.said().map(|entry| (section.heading.as_str(), entry)))
    }

    pub fn notes(&self, name: &str) -> impl Iterator<Item = Note> {
        self.entries().map(move |(heading, entry)| Note::of(name, heading, entry))
    }

    /// The section with this heading, which is added at the end if there is none.
    pub fn section(&mut self, heading: &str) -> &mut Section {
        let known = self.sections.iter().position(|section| text::is_same(&section.heading, heading));
        let at = known.unwrap_or_else(|| {
            self.sections.push(Section { level: 2, heading: heading.into(), entries: Vec::new() });
            self.sections.len() - 1
        });
        &mut self.sections[at]
    }

    /// Removes the entries that `goes` picks, and the sections that this empties.
    pub fn take(&mut self, mut goes: impl FnMut(&str, &Entry) -> bool) -> Vec<(String, Entry)> {
        let mut taken = Vec::new();
        self.sections.retain_mut(|Section { level, heading, entries }| {
            let before = taken.len();
            let going = entries.extract_if(.., |entry| entry.form != Form::Aside && goes(heading, entry));
            taken.extend(going.map(|entry| (heading.clone(), entry)));
            *level == 0 || !entries.is_empty() || taken.len() == before
        });
        taken
    }
}

impl Section {
    pub fn said(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.form != Form::Aside && !entry.text.is_empty())
    }

    pub fn latest(&self) -> Option<Timestamp> {
        self.said().filter_map(Entry::time).max()
    }
}

impl Entry {
    pub fn bullet(text: String, mark: Mark) -> Entry {
        Entry { form: Form::Bullet(BULLET.into()), text, mark: Some(mark), line: 0 }
    }

    pub fn paragraph(text: String, mark: Mark) -> Entry {
        let is_syntax = bullet(&text).is_some() || text.starts_with(['#', '`', '-', '=', '*', '_']);
        let text = if is_syntax { format!("\\{text}") } else { text };
        Entry { form: Form::Paragraph, ..Entry::bullet(text, mark) }
    }

    pub fn is_bullet(&self) -> bool {
        matches!(self.form, Form::Bullet(_))
    }

    pub fn is_operators(&self) -> bool {
        is_operators(self.mark.as_ref())
    }

    pub fn time(&self) -> Option<Timestamp> {
        self.mark.as_ref()?.time
    }

    pub fn id(&self, page: &str, heading: &str) -> i64 {
        th_transcript::fingerprint([page, heading].into_iter().chain(self.text.split_whitespace()))
    }
}

fn heading(line: &str) -> Option<(usize, &str)> {
    let title = line.trim_start_matches('#');
    let level = line.len() - title.len();
    // `#12 is fixed` is prose, and `##Decisions` a slip.
    (level > 1 || (level == 1 && title.starts_with(char::is_whitespace))).then(|| (level, title.trim()))
}

/// The dash or the number that starts a list's item, with the space after it.
fn bullet(line: &str) -> Option<&str> {
    let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let signs: &[char] = if unnumbered.len() < line.len() { &['.', ')'] } else { &['-', '*', '+', '•'] };
    let rest = unnumbered.strip_prefix(signs)?.strip_prefix(char::is_whitespace)?;
    Some(&line[..line.len() - rest.len()])
}

/// What would close the code or the comment that is open after `line`.
fn still_open(closer: Option<&'static str>, line: &str) -> Option<&'static str> {
    match closer {
        Some(closer) => Some(closer).filter(|closer| !line.contains(closer)),
        None if line.starts_with("<!--") && !line.contains("-->") => Some("-->"),
        None => line.strip_prefix("```").filter(|rest| !rest.contains("```")).map(|_| "```"),
    }
}

/// A mark that a person has garbled still counts as one, or its entry would pass for the operator's.
fn without_mark(line: &str) -> (Cow<'_, str>, Option<Mark>) {
    let is_mark = |at: &usize| {
        line.as_bytes()[*at..]
            .get(..MARK.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(MARK.as_bytes()))
    };
    let Some(at) = line.match_indices('<').map(|(at, _)| at).find(is_mark) else {
        return (line.into(), None);
    };
    let (before, rest) = (line[..at].trim_end(), &line[at + MARK.len()..]);
    // At its first end, since a person may have joined two lines that each had one.
    let (words, after) = rest.split_once("-->").unwrap_or((rest, ""));
    let mut mark = Mark { time: None, count: 1, pinned_by: None, sources: Vec::new() };
    for word in words.split_ascii_whitespace() {
        if let Some(sources) = word.strip_prefix("from:") {
            mark.sources = sources.split(',').map(String::from).collect();
        } else if let Some(count) = word.strip_prefix('x').and_then(|count| count.parse::<u32>().ok()) {
            mark.count = count.max(1);
        } else if word.eq_ignore_ascii_case("pin:operator") {
            mark.pinned_by = Some(Pinner::Operator);
        } else if word.eq_ignore_ascii_case("pin:agent") {
            mark.pinned_by = Some(Pinner::Agent);
        } else {
            mark.time = word.parse().ok().or_else(|| midnight(word.parse().ok()?)).or(mark.time);
        }
    }
    (if after.is_empty() { before.into() } else { [before, after].concat().into() }, Some(mark))
}

pub fn midnight(day: Date) -> Option<Timestamp> {
    Some(day.to_zoned_datetime(TimeZone::system()).ok()?.timestamp())
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut gap = "";
        for Section { level, heading, entries } in &self.sections {
            if *level > 0 {
                writeln!(f, "{gap}{} {heading}", "#".repeat(*level))?;
                gap = "\n";
            }
            let mut in_list = false;
            for entry in entries {
                let lead = if let Form::Bullet(lead) = &entry.form { lead } else { "" };
                write!(f, "{}{lead}{}", if in_list && entry.is_bullet() { "" } else { gap }, entry.text)?;
                entry.mark.iter().try_for_each(|mark| write!(f, " {mark}"))?;
                writeln!(f)?;
                (gap, in_list) = ("\n", entry.is_bullet());
            }
        }
        Ok(())
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let pin = self.pinned_by.map(|pinner| match pinner {
            Pinner::Operator => "pin:operator".into(),
            Pinner::Agent => "pin:agent".into(),
        });
        let words = [
            self.time.map(|time| format!("{time:.0}")),
            (self.count > 1).then(|| format!("x{}", self.count)),
            pin,
            (!self.sources.is_empty()).then(|| format!("from:{}", self.sources.join(","))),
        ];
        write!(f, "{MARK}{} -->", words.into_iter().flatten().collect::<Vec<String>>().join(" "))
    }
}
