//! Keeps the notes: asks a model what is worth remembering, checks its answer, and takes pins.

mod answer;
mod pin;

use std::collections::{BTreeSet, HashSet};

use answer::Answer;
use jiff::Timestamp;
pub use pin::{Pin, Pinned};
use serde_json::json;
use th_error::Result;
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

    /// What the team and the episode's personas have noted: from elsewhere, and from this episode alone.
    fn known(&self, episode: &Episode) -> Result<(Vec<Note>, Vec<Note>)> {
        let personas: BTreeSet<&str> = episode.personas.values().map(String::as_str).collect();
        let ids: HashSet<String> =
            episode.messages.iter().map(|message| public_id(message.identity)).collect();
        let is_from_elsewhere = |note: &Note| {
            note.is_operators()
                || note.sources().is_empty()
                || !note.sources().iter().all(|id| ids.contains(id))
        };
        Ok(self.notes.known_to(personas)?.into_iter().partition(is_from_elsewhere))
    }

    fn question(&self, episode: &Episode) -> Result<String> {
        let (known, _) = self.known(episode)?;
        let (mut lines, mut topics) = (Vec::new(), HashSet::new());
        for note in known.iter().filter(|note| !note.is_event()) {
            let (text, at) =
                (clipped(&plain(&note.text), 400), note.mark.as_ref().and_then(|mark| mark.time));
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
        Ok(format!("{}\n# Noted so far\n{}", include_str!("question.md"), clipped(&lines, MOST_KNOWN_SHOWN)))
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

    fn questioner(&self) -> Result<impl Fn(&Episode) -> Result<String>> {
        Ok(|episode: &Episode| self.question(episode))
    }

    fn apply(&self, answered: &Answered, answer: Answer) -> Result<Vec<String>> {
        let mut draft = self.notes.edit(Timestamp::now())?;
        let (known, from_before) = self.known(&answered.episode)?;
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
