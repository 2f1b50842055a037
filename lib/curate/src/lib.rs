//! Keeps the notes: asks a model what is worth remembering, checks its answer, and takes pins.

mod answer;
mod pin;

use std::collections::{BTreeSet, HashMap, HashSet};

use answer::Answer;
use jiff::Timestamp;
pub use pin::{Pin, Pinned};
use serde_json::json;
use th_error::{Error, Result};
use th_ingest::Scan;
use th_memory::Home;
use th_memory::archive::{Owner, Stored, public_id};
use th_notes::text::{clipped, plain};
use th_notes::{Draft, Note, Notes};
use th_reflect::{Answered, Desk, Episode, Learner, Talk, Write};

/// So many bytes of talk are not left until their conversation ends.
const PLENTY: usize = 100_000;
const MOST_KNOWN_SHOWN: usize = 20_000;

pub struct Curator {
    desk: Desk,
    notes: Notes,
}

impl Curator {
    pub fn open(home: Home) -> Result<Curator> {
        let (notes, state) = (Notes::at(home.pages()), home.store.join("notes.db"));
        // Format 1 is the table of facts that every database has.
        Ok(Curator { desk: Desk::open(home, state, &[""])?, notes })
    }

    fn known_to(&self, personas: &BTreeSet<String>) -> Result<Vec<Note>> {
        self.notes.known_to(personas.iter().map(String::as_str))
    }

    fn writes(&self, draft: &mut Draft) -> Result<Vec<Write>> {
        let write = |(path, text): (std::path::PathBuf, String)| {
            let path = path.canonicalize().unwrap_or(path);
            Write { within: path.with_file_name(""), path, text: Some(text), is_program: false }
        };
        Ok(draft.files()?.into_iter().map(write).collect())
    }

    fn make_searchable(&self) -> Result<()> {
        Scan { only_pages: true, ..Scan::usual(&self.desk.home) }.run(&self.desk.store).map(drop)
    }
}

impl Learner for Curator {
    const NAME: &str = "notes";
    const READS_TOOLS: bool = false;
    type Answer = Answer;

    fn desk(&self) -> &Desk {
        &self.desk
    }

    fn takes(&self, _: &Owner) -> bool {
        self.desk.home.team.settings.learning.notes
    }

    fn is_due(&self, _: &Talk, unread: &[Stored], has_ended: bool) -> bool {
        let prose = unread.iter().filter(|message| message.role.is_prose());
        has_ended || prose.map(|message| message.text.len()).sum::<usize>() >= PLENTY
    }

    fn questioner(&self) -> Result<impl FnMut(&Episode) -> Result<String>> {
        let mut by_personas = HashMap::new();
        Ok(move |episode: &Episode| {
            let notes = by_personas
                .entry(personas_of(episode))
                .or_insert_with_key(|personas| self.known_to(personas));
            Ok(question(&divide(notes.as_ref().map_err(Error::clone)?, episode).0))
        })
    }

    fn apply(&self, answered: &Answered, answer: Answer) -> Result<Vec<String>> {
        let mut draft = self.notes.edit(Timestamp::now())?;
        let notes = self.known_to(&personas_of(&answered.episode))?;
        let (known, from_before) = divide(&notes, &answered.episode);
        for note in from_before.iter().filter(|note| !answer.says(&note.text)) {
            draft.drop_note(note, "redone")?;
        }
        let changes = answer.add_to(&mut draft, &answered.episode, &known)?;
        answered.commit(self.writes(&mut draft)?, |_| Ok(()))?;
        Ok(changes)
    }

    fn tend(&self) -> Result<Vec<String>> {
        let mut draft = self.notes.edit(Timestamp::now())?;
        draft.include_all()?;
        let writes = self.writes(&mut draft)?;
        if !writes.is_empty() {
            self.desk.commit(writes, |_| Ok(()))?;
        }
        drop(draft);
        self.make_searchable().map(|()| Vec::new())
    }
}

fn personas_of(episode: &Episode) -> BTreeSet<String> {
    episode.personas.values().cloned().collect()
}

/// The notes that are from elsewhere, and those that are from this episode alone.
fn divide<'a>(notes: &'a [Note], episode: &Episode) -> (Vec<&'a Note>, Vec<&'a Note>) {
    let ids: HashSet<String> = episode.messages.iter().map(|message| public_id(message.identity)).collect();
    notes.iter().partition(|note| {
        note.is_operators() || note.sources().is_empty() || !note.sources().iter().all(|id| ids.contains(id))
    })
}

fn question(known: &[&Note]) -> String {
    let (mut lines, mut topics) = (Vec::new(), HashSet::new());
    for note in known.iter().filter(|note| !note.is_event()) {
        let (text, at) = (clipped(&plain(&note.text), 400), note.mark.as_ref().and_then(|mark| mark.time));
        if note.is_item() {
            lines.push((
                note.is_operators(),
                json!({"id": note.short_id(), "text": text, "at": at, "pinned": note.is_operators()}),
            ));
        } else if topics.insert(&note.heading) {
            lines.push((false, json!({"topic": plain(&note.heading), "summary": text})));
        }
    }
    // Only pins have no bound, so they are what may be cut.
    lines.sort_by_key(|(is_pinned, _)| *is_pinned);
    let lines: String = lines.iter().map(|(_, line)| format!("{line}\n")).collect();
    format!("{}\n# Noted so far\n{}", include_str!("question.md"), clipped(&lines, MOST_KNOWN_SHOWN))
}
