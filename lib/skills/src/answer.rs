//! What a model may propose for the library, and the edits that each proposal comes to.

use jiff::Timestamp;
use serde::Deserialize;
use th_error::Result;
use th_memory::archive::public_id;
use th_notes::text::plain;
use th_reflect::{Answered, at_most, bad_answer, within};

use crate::ledger::{Edit, Entry, Need};
use crate::revision::Revision;
use crate::skill::{Files, Skill, Stage};
use crate::{Scope, lint};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Answer {
    changes: Vec<Change>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Change {
    action: Action,
    name: String,
    reason: String,
    evidence: String,
    description: Option<String>,
    group: Option<String>,
    body: Option<String>,
    #[serde(default)]
    files: Files,
    old: Option<String>,
    new: Option<String>,
    #[serde(default)]
    from: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Create,
    Patch,
    Merge,
    Retire,
}

impl Answer {
    /// After an error the revision is to be thrown away.
    pub fn add_to(&self, revision: &mut Revision, answered: &Answered, is_unverified: bool) -> Result<()> {
        at_most("changes", self.changes.len(), 3)?;
        let (is_global, mut touched) = (matches!(revision.library.scope, Scope::Global), Vec::new());
        for change in &self.changes {
            within("reason", &change.reason, 400)?;
            let source = answered.episode.source_of(&change.evidence)?;
            let is_from_archive = source.id > 0;
            if !is_from_archive && change.action != Action::Merge {
                return Err(bad_answer("only merges were asked for"));
            }
            let edits = change.edits(revision, answered.ticket.version)?;
            for edit in &edits {
                edit.after
                    .iter()
                    .filter(|skill| skill.is_live())
                    .try_for_each(|skill| lint::skill(skill, is_global))?;
                if touched.contains(&edit.name) {
                    return Err(bad_answer(format!("the skill `{}` is changed twice", edit.name)));
                }
                touched.push(edit.name.clone());
            }
            let needs = [
                (Need::Verdict, is_unverified),
                (Need::Script, adds_a_script(&edits)),
                (Need::Global, is_global),
            ];
            revision.add(Entry {
                action: ["create", "patch", "merge", "retire"][change.action as usize].into(),
                reason: plain(&change.reason),
                evidence: Some(plain(&change.evidence)),
                source: is_from_archive.then(|| public_id(source.identity)),
                subject: is_from_archive.then(|| answered.ticket.subject.clone()),
                needs: needs.into_iter().filter_map(|(need, holds)| holds.then_some(need)).collect(),
                edits,
                ..Entry::default()
            });
        }
        Ok(())
    }
}

impl Change {
    /// `seen` is the ledger's last entry when the question was asked.
    fn edits(&self, revision: &Revision, seen: i64) -> Result<Vec<Edit>> {
        at_most("from", self.from.len(), 8)?;
        for name in self.from.iter().chain([&self.name]) {
            lint::name("name", name)?;
            if !revision.is_ours(name) {
                return Err(bad_answer(format!("a person wrote or edited the skill `{name}`")));
            }
        }
        let live = |name: &String| revision.skills.get(name).filter(|skill| skill.is_live()).cloned();
        let existing =
            |name: &String| live(name).ok_or_else(|| bad_answer(format!("there is no skill `{name}`")));
        let unchanged = |name: &String| {
            Some(existing(name)?)
                .filter(|skill| skill.changed <= seen)
                .ok_or_else(|| bad_answer(format!("the skill `{name}` has changed since the question")))
        };
        let archived = |skill: Skill| {
            revision.edit(&skill.name.clone(), Some(Skill { stage: Stage::Archived, ..skill }))
        };
        let fresh = Skill {
            name: self.name.clone(),
            group: "general".into(),
            since: Timestamp::now(),
            ..Skill::default()
        };
        let (base, others) = match self.action {
            Action::Retire => return Ok(vec![archived(unchanged(&self.name)?)]),
            Action::Create if live(&self.name).is_some() => {
                return Err(bad_answer(format!("there is a skill `{}` already", self.name)));
            }
            Action::Create => (fresh, Vec::new()),
            // A whole new body would undo a patch that came in between.
            Action::Patch => {
                (if self.body.is_some() { unchanged(&self.name)? } else { existing(&self.name)? }, Vec::new())
            }
            Action::Merge => {
                let others: Vec<Skill> = self
                    .from
                    .iter()
                    .filter(|name| **name != self.name)
                    .map(unchanged)
                    .collect::<Result<_>>()?;
                let body = self
                    .body
                    .as_ref()
                    .filter(|_| !others.is_empty())
                    .ok_or_else(|| bad_answer("a merge needs `from` and `body`"))?;
                let mut base = if live(&self.name).is_some() { unchanged(&self.name)? } else { fresh };
                for (path, text) in
                    others.iter().flat_map(|other| &other.files).filter(|(path, _)| body.contains(*path))
                {
                    if base.files.insert(path.clone(), text.clone()).is_some_and(|known| known != *text)
                        && !self.files.contains_key(path)
                    {
                        return Err(bad_answer(format!("two of the merged skills have a file `{path}`")));
                    }
                }
                (base, others)
            }
        };
        Ok([revision.edit(&self.name, Some(self.rewritten(base)?))]
            .into_iter()
            .chain(others.into_iter().map(archived))
            .collect())
    }

    fn rewritten(&self, base: Skill) -> Result<Skill> {
        let body = match (&self.body, &self.old, &self.new) {
            (body, None, None) => body.as_ref().unwrap_or(&base.body).clone(),
            (None, Some(old), Some(new)) if !old.is_empty() && base.body.matches(old).count() == 1 => {
                base.body.replace(old, new)
            }
            _ => {
                return Err(bad_answer(
                    "give a whole `body`, or `new` with an `old` that is in the body just once",
                ));
            }
        };
        let kept = base.files.clone().into_iter().filter(|(path, _)| body.contains(path));
        Ok(Skill {
            description: self.description.as_ref().unwrap_or(&base.description).trim().into(),
            group: self.group.as_ref().unwrap_or(&base.group).to_lowercase().replace(' ', "-"),
            files: kept.chain(self.files.clone()).collect(),
            body,
            ..base
        })
    }
}

/// One that is in use already has been approved.
fn adds_a_script(edits: &[Edit]) -> bool {
    let scripts = |side: fn(&Edit) -> &Option<Skill>| -> Vec<&String> {
        edits.iter().flat_map(side).filter(|skill| skill.is_live()).flat_map(Skill::scripts).collect()
    };
    let approved = scripts(|edit| &edit.before);
    scripts(|edit| &edit.after).iter().any(|script| !approved.contains(script))
}
