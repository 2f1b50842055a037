//! A note that the operator or an agent asks for in so many words.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use th_error::{Error, Result};
use th_memory::archive::public_id;
use th_notes::briefing::LONGEST_NOTE;
use th_notes::{Fact, Kind, Pinner};

use crate::Curator;

#[derive(Serialize, Deserialize)]
pub struct Pin {
    pub text: String,
    pub kind: Option<Kind>,
    /// Whose notes. `None` is the team's.
    pub persona: Option<String>,
    pub replaces: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename = "pinned")]
pub struct Pinned {
    pub id: String,
    pub page: String,
    pub text: String,
    pub by: Pinner,
}

impl Curator {
    /// `source` is the task in which an agent asked.
    pub fn pin(&self, pin: Pin, by: Pinner, source: Option<&str>) -> Result<Pinned> {
        if pin.text.chars().nth(LONGEST_NOTE).is_some() {
            return Err(Error::new("too-long", format!("a pin has at most {LONGEST_NOTE} characters"))
                .hint("shorten it, or write a page under knowledge/"));
        }
        let kind = match (pin.kind, by) {
            (Some(Kind::Directive), Pinner::Agent) => return Err(only_the_operator("give a directive")),
            (Some(kind), _) => kind,
            (None, Pinner::Operator) => Kind::Directive,
            (None, Pinner::Agent) => Kind::Decision,
        };
        let persona = pin.persona.map(|name| self.desk.home.team.roster.pick(Some(&name))).transpose()?;
        let (owner, now, _turn) =
            (persona.map(|persona| persona.name.as_str()), Timestamp::now(), self.desk.turn()?);
        let mut draft = self.notes.edit(now)?;
        if let Some(id) = pin.replaces {
            let old =
                self.notes.known_to(owner)?.into_iter().find(|note| note.has_id(&id)).ok_or_else(|| {
                    Error::refused("unknown-id", format!("no note has the id `{id}`"))
                        .hint("take the id from th-mem-search, and name its --persona")
                })?;
            if by == Pinner::Agent && old.is_operators() {
                return Err(only_the_operator("replace the operator's pin"));
            }
            draft.drop_note(&old, "superseded")?;
        }
        let note =
            draft.add_item(owner, kind, Fact { pinned_by: Some(by), ..Fact::new(&pin.text, now, source) })?;
        self.desk.commit(self.writes(&mut draft)?, |_| Ok(()))?;
        drop(draft);
        self.make_searchable()?;
        Ok(Pinned { id: public_id(note.id), page: note.page, text: note.text, by })
    }
}

fn only_the_operator(action: &str) -> Error {
    Error::refused("beyond-rights", format!("an agent cannot {action}"))
        .hint("ask the operator to pin it from their own shell")
}
