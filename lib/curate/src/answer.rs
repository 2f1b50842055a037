//! What a model may propose for the notes, and what each proposal changes.

use jiff::Timestamp;
use serde::Deserialize;
use th_error::Result;
use th_memory::archive::{Stored, public_id};
use th_notes::text::{is_same, plain};
use th_notes::{Draft, Fact, Kind, Note};
use th_reflect::{Episode, at_most, bad_answer, within};
use th_transcript::Role;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Answer {
    items: Vec<Item>,
    topics: Vec<Topic>,
    events: Vec<Event>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Item {
    kind: Kind,
    text: String,
    evidence: String,
    #[serde(default)]
    own: bool,
    repeats: Option<String>,
    replaces: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Topic {
    name: String,
    summary: String,
    detail: String,
    evidence: String,
    #[serde(default)]
    own: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Event {
    text: String,
    weight: Option<u32>,
    evidence: String,
}

impl Answer {
    pub fn says(&self, text: &str) -> bool {
        let items = self.items.iter().map(|item| &item.text);
        let topics = self.topics.iter().flat_map(|topic| [&topic.summary, &topic.detail]);
        items
            .chain(topics)
            .chain(self.events.iter().map(|event| &event.text))
            .any(|said| is_same(&plain(said), text))
    }

    /// After an error the draft is to be thrown away.
    pub fn add_to(&self, draft: &mut Draft, episode: &Episode, known: &[&Note]) -> Result<Vec<String>> {
        at_most("items", self.items.len(), 10)?;
        at_most("topics", self.topics.len(), 6)?;
        at_most("events", self.events.len(), 5)?;
        let mut changes = Vec::new();
        for item in &self.items {
            changes.push(item.add_to(draft, episode, known)?);
        }
        for Topic { name, summary, detail, evidence, own } in &self.topics {
            within("name", name, 60)
                .and(within("summary", summary, 200))
                .and(within("detail", detail, 400))?;
            let source = episode.source_of(evidence)?;
            let owner = episode.persona_of(source).filter(|_| *own);
            draft.add_to_topic(owner, name, fact(detail, source))?;
            draft.sum_up_topic(owner, name, fact(summary, source))?;
            changes.push(plain(&format!("topic {name}: {detail}")));
        }
        for Event { text, weight, evidence } in &self.events {
            within("text", text, 200)?;
            draft.add_event(Fact {
                count: weight.unwrap_or(1).clamp(1, 3),
                ..fact(text, episode.source_of(evidence)?)
            })?;
            changes.push(format!("event: {}", plain(text)));
        }
        Ok(changes)
    }
}

impl Item {
    fn add_to(&self, draft: &mut Draft, episode: &Episode, known: &[&Note]) -> Result<String> {
        within("text", &self.text, 400)?;
        let source = episode.source_of(&self.evidence)?;
        if self.kind == Kind::Directive && source.role != Role::User {
            return Err(bad_answer("a directive needs the user's own words as its evidence"));
        }
        let find = |id: &String| {
            known
                .iter()
                .find(|note| note.is_item() && note.has_id(id))
                .ok_or_else(|| bad_answer(format!("no item has the id `{id}`")))
        };
        let (fact, label) =
            (fact(&self.text, source), format!("{}: {}", self.kind.name(), plain(&self.text)));
        if let Some(repeated) = self.repeats.as_ref().map(find).transpose()? {
            return draft.repeat(repeated, fact).map(|()| format!("again: {}", plain(&repeated.text)));
        }
        let rival = self.replaces.as_ref().map(find).transpose()?;
        if rival.is_some_and(|rival| rival.is_operators()) {
            return Err(bad_answer("only the operator can replace what the operator has pinned"));
        }
        // What takes the place of the team's item must reach the whole team.
        let is_own = self.own && rival.is_none_or(|rival| !rival.is_teams());
        let added = draft.add_item(episode.persona_of(source).filter(|_| is_own), self.kind, fact)?;
        if let Some(rival) = rival.filter(|rival| rival.id != added.id) {
            // An old conversation may be read after a newer one.
            let is_overtaken = added.time() < rival.time() && !added.is_operators();
            draft.drop_note(if is_overtaken { &added } else { rival }, "superseded")?;
        }
        Ok(label)
    }
}

/// Code dates it and names its source, and takes the model's word for neither.
fn fact(text: &str, source: &Stored) -> Fact {
    let time = Timestamp::from_millisecond(source.time).unwrap_or_default();
    Fact::new(text, time, Some(&public_id(source.identity)))
}
