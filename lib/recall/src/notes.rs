//! The briefing, and the way from a note to the words that it came from.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use th_error::{Error, Result};
use th_memory::archive::public_id;
use th_memory::{Home, Store};
use th_notes::briefing::{Recalled, SMALLEST_BUDGET};
use th_notes::{Note, Notes};
use th_transcript::Role;

use crate::records::Found;
use crate::{Filter, Reply, Search, show};

const MOST_HITS: usize = 3;
const LONGEST_QUERY: usize = 600;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Brief {
    /// What the work is about. Past words that match it are added.
    pub query: String,
    pub budget: Option<usize>,
    pub persona: Option<String>,
    /// The task in hand, whose own words are no news.
    pub task: Option<String>,
}

impl Brief {
    pub(crate) fn run(&self, home: &Home) -> Result<Reply> {
        let budget = self.budget.unwrap_or(home.team.settings.learning.briefing);
        if budget < SMALLEST_BUDGET {
            return Err(Error::new(
                "usage",
                format!("a briefing needs a budget of at least {SMALLEST_BUDGET} characters"),
            )
            .hint("raise it"));
        }
        let persona = home.team.roster.pick(self.persona.as_deref())?;
        let (hits, trouble) = match self.hits(home) {
            Err(error) => (Vec::new(), Some(error).filter(|error| error.code != "no-memory")),
            Ok(hits) => (hits, None),
        };
        let (briefing, troubles) =
            Notes::at(home.pages()).briefing(Some(&persona.name), &hits, budget, Timestamp::now());
        let troubles: Vec<String> = troubles.iter().chain(&trouble).map(Error::to_string).collect();
        Ok(Reply {
            found: Vec::from_iter((!briefing.text.is_empty()).then_some(Found::Briefing(briefing))),
            warning: (!troubles.is_empty()).then(|| troubles.join("\n")),
        })
    }

    fn hits(&self, home: &Home) -> Result<Vec<Recalled>> {
        if self.query.trim().is_empty() {
            return Ok(Vec::new());
        }
        let search = Search {
            // Quotation marks would make some of its words required.
            query: self.query.chars().take(LONGEST_QUERY).filter(|c| *c != '"').collect(),
            limit: 5 * MOST_HITS,
            by_session: false,
            only_words: true,
            filter: Filter {
                roles: Role::ALL.into_iter().filter(|role| role.is_prose()).collect(),
                ..Filter::default()
            },
        };
        let store = Store::open(&home.store)?;
        let hits =
            store.archive.read(|tx| search.run(&store, tx))?.found.into_iter().filter_map(
                |found| match found {
                    // Notes have their own part, and those that were superseded must stay out.
                    Found::Hit(hit)
                        if !th_notes::is_page(&hit.said.session)
                            && (hit.task.is_none() || hit.task != self.task) =>
                    {
                        Some(hit.said)
                    }
                    _ => None,
                },
            );
        Ok(hits
            .take(MOST_HITS)
            .map(|said| Recalled { id: said.id, time: said.time, role: said.role.name(), text: said.text })
            .collect())
    }
}

/// The note with this id and then its sources, if there is such a note. A topic comes whole.
pub(crate) fn drill(home: &Home, id: &str, context: Option<u32>) -> Result<Option<Vec<Found>>> {
    // A page that cannot be read is no reason not to show a conversation.
    let all = Notes::at(home.pages()).all().unwrap_or_default();
    let Some(note) = all.iter().find(|note| note.has_id(id.trim())) else { return Ok(None) };
    let is_of_its_topic = |other: &&Note| {
        note.is_topic() && other.id != note.id && (&other.page, &other.heading) == (&note.page, &note.heading)
    };
    let mut found: Vec<Found> =
        [note].into_iter().chain(all.iter().filter(is_of_its_topic)).map(record).collect();
    for source in note.sources() {
        match Store::open(&home.store)
            .and_then(|store| store.archive.read(|tx| show::show(tx, source, context)))
        {
            Ok(words) => found.extend(words),
            // An imported note's source is in another system.
            Err(error) if error.refused || error.code == "ambiguous-id" => {}
            Err(error) => return Err(error),
        }
    }
    Ok(Some(found))
}

fn record(note: &Note) -> Found {
    Found::Note {
        id: public_id(note.id),
        page: note.page.clone(),
        heading: note.heading.clone(),
        text: th_notes::text::plain(&note.text),
        time: note.time(),
        pinned_by: note.mark.as_ref().map_or(Some(th_notes::Pinner::Operator), |mark| mark.pinned_by),
        sources: note.sources().into(),
    }
}
