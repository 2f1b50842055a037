//! Changes to the notes, gathered under a lock and written together.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;

use jiff::Timestamp;
use th_error::{Cannot, Error, Result};

use crate::bounds::{self, Gone};
use crate::page::{Entry, Page};
use crate::{
    DROPPED, EVENTS, FOLDER, ITEMS, Kind, Mark, Note, Notes, Owner, Pinner, TOPICS, page_name, text,
};

const MOST_SOURCES: usize = 4;

pub struct Draft<'a> {
    notes: &'a Notes,
    now: Timestamp,
    /// By name: each page as it was read, and as it is now.
    pages: BTreeMap<String, (Page, Page)>,
    _turn: File,
}

/// Something to be noted. Noting it again from the same source changes nothing.
#[derive(Clone, Debug)]
pub struct Fact {
    pub text: String,
    /// When it was last said.
    pub time: Timestamp,
    /// How often it was said; for an event, how much it matters.
    pub count: u32,
    /// What the operator pins never fades and is never dropped.
    pub pinned_by: Option<Pinner>,
    /// The id of a message or a conversation in the archive, or any other word for where it is from.
    pub source: Option<String>,
}

impl Fact {
    pub fn new(text: &str, time: Timestamp, source: Option<&str>) -> Fact {
        Fact { text: text.into(), time, count: 1, pinned_by: None, source: source.map(String::from) }
    }

    fn into_parts(self) -> Result<(String, Mark)> {
        let as_one_word = |source: String| text::plain(&source).replace([' ', ',', '>'], "_");
        let sources = self.source.map(as_one_word).into_iter().filter(|source| !source.is_empty()).collect();
        let time = Timestamp::from_second(self.time.as_second()).ok();
        Ok((filled(&self.text)?, Mark { time, count: self.count.max(1), pinned_by: self.pinned_by, sources }))
    }

    fn into_bullet(self) -> Result<Entry> {
        self.into_parts().map(|(text, mark)| Entry::bullet(text, mark))
    }
}

impl<'a> Draft<'a> {
    pub(crate) fn open(notes: &'a Notes, now: Timestamp) -> Result<Draft<'a>> {
        let dir = notes.root.join(FOLDER);
        let turn =
            fs::create_dir_all(&dir).and_then(|()| File::open(&dir)).and_then(|dir| dir.lock().map(|()| dir));
        Ok(Draft { notes, now, pages: BTreeMap::new(), _turn: turn.cannot("lock", dir.display())? })
    }

    /// Adds a must-remember item, or strengthens the one that has its words.
    pub fn add_item(&mut self, owner: Owner, kind: Kind, fact: Fact) -> Result<Note> {
        let (name, entry) = (name_for(owner, ITEMS)?, fact.into_bullet()?);
        let page = self.page(&name)?;
        let known = page.entries().find(|(_, known)| text::is_same(&known.text, &entry.text));
        let heading = known.map_or(kind.heading(), |(heading, _)| heading).to_owned();
        let section = page.section(&heading);
        let heading = section.heading.clone();
        Ok(Note::of(&name, &heading, merge(&mut section.entries, entry)))
    }

    /// Strengthens an item that has been said again in other words.
    pub fn repeat(&mut self, note: &Note, fact: Fact) -> Result<()> {
        let entry = Entry { text: note.text.clone(), ..fact.into_bullet()? };
        merge(&mut self.page(&note.page)?.section(&note.heading).entries, entry);
        Ok(())
    }

    /// Adds a detail to a topic, which is begun if it is new.
    pub fn add_to_topic(&mut self, owner: Owner, topic: &str, fact: Fact) -> Result<()> {
        let (topic, entry) = (filled(topic)?, fact.into_bullet()?);
        merge(&mut self.page(&name_for(owner, TOPICS)?)?.section(&topic).entries, entry);
        Ok(())
    }

    /// Gives a topic the line that briefings show, unless it has a newer one or a person's.
    pub fn sum_up_topic(&mut self, owner: Owner, topic: &str, fact: Fact) -> Result<()> {
        let (name, topic, (text, mark)) = (name_for(owner, TOPICS)?, filled(topic)?, fact.into_parts()?);
        let (summary, section) = (Entry::paragraph(text, mark), self.page(&name)?.section(&topic));
        let stands =
            |old: &Entry| old.is_operators() || old.time() > summary.time() || old.text == summary.text;
        if section.said().any(|old| !old.is_bullet() && stands(old)) {
            return Ok(());
        }
        let old = section.entries.extract_if(.., |old| !old.is_bullet() && !old.is_operators());
        let gone = old.map(|old| (topic.clone(), old)).collect();
        section.entries.insert(0, summary);
        self.keep_dropped(&name, "superseded", gone)
    }

    /// Adds to the team's log, under the day of the fact.
    pub fn add_event(&mut self, fact: Fact) -> Result<()> {
        self.add_event_in(&bounds::day_of(fact.time).to_string(), fact)
    }

    /// As [`Draft::add_event`], under a period such as `2026-03-05`, `2026-03` or `2026`.
    pub fn add_event_in(&mut self, period: &str, fact: Fact) -> Result<()> {
        if bounds::last_day(period).is_none() {
            return Err(Error::new("bad-note", format!("`{period}` is not a day, a month or a year"))
                .hint("write it like 2026-03-05, 2026-03 or 2026"));
        }
        let (entry, folded) = (fact.into_bullet()?, bounds::folded(period, bounds::day_of(self.now)));
        let page = self.page(&page_name(None, EVENTS))?;
        let is_unfolded = page
            .entries()
            .any(|(heading, known)| heading == period && text::is_same(&known.text, &entry.text));
        merge(&mut page.section(folded.as_deref().filter(|_| !is_unfolded).unwrap_or(period)).entries, entry);
        Ok(())
    }

    /// Moves a note to the dropped ones. `why` is a word such as "superseded".
    pub fn drop_note(&mut self, note: &Note, why: &str) -> Result<()> {
        let gone = self.take(note)?;
        self.keep_dropped(&note.page, why, gone)
    }

    /// Removes a note and keeps no copy.
    pub fn erase(&mut self, note: &Note) -> Result<()> {
        self.take(note).map(drop)
    }

    /// Has every page brought inside its bounds, and not only those that are changed.
    pub fn include_all(&mut self) -> Result<()> {
        let names = self.notes.page_names();
        names.iter().filter(|name| !is_dropped(name)).try_for_each(|name| self.page(name).map(drop))
    }

    /// Applies the bounds, and gives the new text of each file that differs. The pages of dropped notes come
    /// first, so that stopping half way loses nothing.
    pub fn files(&mut self) -> Result<Vec<(PathBuf, String)>> {
        let now = self.now;
        for name in Vec::from_iter(self.pages.keys().filter(|name| !is_dropped(name)).cloned()) {
            let page = self.page(&name)?;
            let gone = match name.rsplit('/').next() {
                Some(ITEMS) => bounds::items(page, now),
                Some(TOPICS) => bounds::topics(page),
                _ => bounds::events(page, now),
            };
            self.keep_dropped(&name, "dropped", gone)?;
        }
        let mut changed: Vec<_> = self.pages.iter().filter(|(_, (before, after))| before != after).collect();
        changed.sort_by_key(|(name, _)| !is_dropped(name));
        Ok(changed
            .into_iter()
            .map(|(name, (_, page))| (self.notes.root.join(name), page.to_string()))
            .collect())
    }

    pub fn save(mut self) -> Result<()> {
        self.files()?.iter().try_for_each(|(path, text)| th_team::dirs::replace(path, text.as_bytes()))
    }

    fn take(&mut self, note: &Note) -> Result<Gone> {
        Ok(self.page(&note.page)?.take(|heading, entry| entry.id(&note.page, heading) == note.id))
    }

    fn keep_dropped(&mut self, from: &str, why: &str, gone: Gone) -> Result<()> {
        let folder = from.rsplit_once('/').map_or("", |(folder, _)| folder);
        let name = format!("{folder}/{DROPPED}/{}.md", bounds::day_of(self.now).strftime("%Y-%m"));
        for (heading, entry) in gone {
            merge(&mut self.page(&name)?.section(format!("{heading} ({why})").trim_start()).entries, entry);
        }
        Ok(())
    }

    fn page(&mut self, name: &str) -> Result<&mut Page> {
        if !self.pages.contains_key(name) {
            let page = self.notes.read(name)?;
            self.pages.insert(name.into(), (page.clone(), page));
        }
        Ok(&mut self.pages.get_mut(name).expect("it has been read").1)
    }
}

/// Adds `new`, or counts it as a repetition of the entry that has its words.
fn merge(entries: &mut Vec<Entry>, new: Entry) -> &Entry {
    let Some(at) = entries.iter().position(|known| text::is_same(&known.text, &new.text)) else {
        entries.push(new);
        return &entries[entries.len() - 1];
    };
    let known = &mut entries[at];
    match (&mut known.mark, new.mark) {
        (Some(mark), Some(again)) => {
            let is_news = match &again.sources[..] {
                [] => again.time > mark.time,
                sources => !sources.iter().all(|source| mark.sources.contains(source)),
            };
            if is_news {
                (mark.count, mark.time) = (mark.count.saturating_add(again.count), mark.time.max(again.time));
                mark.sources.extend(again.sources);
            }
            while mark.sources.len() > MOST_SOURCES {
                mark.sources.remove(1);
            }
            mark.pinned_by = again.pinned_by.filter(|pinner| *pinner == Pinner::Operator).or(mark.pinned_by);
        }
        // Its date brings it to the top of the next briefing.
        (None, Some(again)) if again.pinned_by == Some(Pinner::Operator) => known.mark = Some(again),
        _ => {}
    }
    known
}

fn name_for(owner: Owner, file: &str) -> Result<String> {
    owner.map_or(Ok(()), th_team::check_name).map(|()| page_name(owner, file))
}

fn is_dropped(name: &str) -> bool {
    name.split('/').nth(2) == Some(DROPPED)
}

fn filled(text: &str) -> Result<String> {
    Some(text::plain(text))
        .filter(|text| !text.is_empty())
        .ok_or_else(|| Error::new("bad-note", "a note or its topic is empty").hint("say something"))
}
