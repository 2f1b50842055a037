//! Changes to the library, gathered in memory and committed together with their entries.

use std::collections::BTreeMap;

use jiff::Timestamp;
use th_db::Tx;
use th_error::{Error, Result};
use th_reflect::Answered;

use crate::ledger::{self, Edit, Entry, Need, Status};
use crate::skill::{Skill, Stage, on_disk};
use crate::{Library, SKILLS};

pub struct Revision<'a> {
    pub library: &'a Library,
    pub skills: BTreeMap<String, Skill>,
    pub proposals: Vec<Entry>,
    written: BTreeMap<String, Skill>,
    entries: Vec<Entry>,
    last_id: i64,
}

impl<'a> Revision<'a> {
    /// The caller holds the desk's turn.
    pub fn begin(library: &'a Library) -> Result<Revision<'a>> {
        let (skills, last_id) = (library.skills()?, library.desk.state.read(ledger::last_id)?);
        Ok(Revision {
            library,
            written: skills.clone(),
            skills,
            proposals: library.proposals()?,
            entries: Vec::new(),
            last_id,
        })
    }

    /// Whether the folder of this name is as we left it, which may be absent.
    pub fn is_ours(&self, name: &str) -> bool {
        self.library.shelf.holds(name, &on_disk(self.written.get(name)))
    }

    pub fn edit(&self, name: &str, after: Option<Skill>) -> Edit {
        Edit { name: name.into(), before: self.skills.get(name).cloned(), after }
    }

    /// Makes the change, or only proposes it if it needs something.
    pub fn add(&mut self, entry: Entry) {
        self.record(Entry {
            status: if entry.needs.is_empty() { Status::Applied } else { Status::Proposed },
            ..entry
        });
    }

    pub fn proposal(&self, which: &str) -> Result<Entry> {
        ledger::named(self.proposals.clone(), which)
    }

    /// Refused if a skill that it changes is no longer as it was when it was proposed.
    pub fn adopt(&mut self, proposal: &Entry, why: &str) -> Result<()> {
        let mut edits = Vec::new();
        for Edit { name, before, after } in &proposal.edits {
            let current = self.skills.get(name).filter(|skill| skill.is_live());
            if on_disk(current) != on_disk(before.as_ref()) || !self.is_ours(name) {
                return Err(Error::refused(
                    "overtaken",
                    format!("the skill `{name}` has changed since this was proposed"),
                )
                .hint(format!("run `th-learn reject {}`", proposal.id)));
            }
            let (stage, since) =
                current.map_or((Stage::Probation, Timestamp::now()), |skill| (skill.stage, skill.since));
            edits.push(
                self.edit(
                    name,
                    after
                        .clone()
                        .map(|after| if after.is_live() { Skill { stage, since, ..after } } else { after }),
                ),
            );
        }
        self.record(Entry { status: Status::Applied, edits, ..settling(proposal, why) });
        Ok(())
    }

    pub fn decline(&mut self, proposal: &Entry, why: &str) {
        self.record(Entry { status: Status::Rejected, ..settling(proposal, why) });
    }

    pub fn undo(&mut self, entry: &Entry) -> Result<()> {
        let why = format!("the operator undid {}", entry.id);
        match entry.status {
            _ if entry.edits.is_empty() => {
                return Err(Error::refused("no-change", format!("{} changed nothing", entry.id))
                    .hint("see `th-learn ledger`"));
            }
            Status::Proposed => self.decline(&self.proposal(&entry.id.to_string())?, &why),
            Status::Rejected => self.add(Entry { needs: vec![Need::Operator], ..settling(entry, &why) }),
            Status::Applied => {
                let edits = entry.edits.iter().map(|edit| self.reversed(edit)).collect::<Result<_>>()?;
                self.add(Entry {
                    action: "restore".into(),
                    reason: why,
                    of: Some(entry.id),
                    edits,
                    ..Entry::default()
                });
            }
        }
        Ok(())
    }

    /// With `answered`, its episode counts as read in the same transaction.
    pub fn commit(self, answered: Option<&Answered>) -> Result<Vec<Entry>> {
        let Library { desk, shelf, .. } = self.library;
        let mut names: Vec<&String> = self
            .entries
            .iter()
            .filter(|entry| entry.status == Status::Applied)
            .flat_map(|entry| &entry.edits)
            .map(|edit| &edit.name)
            .collect();
        names.sort();
        names.dedup();
        let writes = names.iter().flat_map(|name| {
            let before = if self.is_ours(name) { on_disk(self.written.get(*name)) } else { on_disk(None) };
            shelf.writes(name, &before, &on_disk(self.skills.get(*name)))
        });
        let work = |tx: &Tx| {
            self.entries.iter().try_for_each(|entry| ledger::append(tx, entry))?;
            names.iter().try_for_each(|name| match self.skills.get(*name) {
                Some(skill) => tx.set_fact(SKILLS, name, skill),
                None => tx.drop_fact(SKILLS, name),
            })
        };
        match answered {
            Some(answered) => answered.commit(writes.collect(), work)?,
            None if self.entries.is_empty() => {}
            None => desk.commit(writes.collect(), work)?,
        }
        // All of them, in case an earlier writer was killed at this point.
        if let Err(error) = self.skills.keys().chain(names).try_for_each(|name| shelf.link(name)) {
            th_cli::warn(format_args!("Codex may not find a skill: {error}"));
        }
        Ok(self.entries)
    }

    /// A skill that comes back begins a new probation, or the next upkeep would archive it again.
    fn reversed(&self, Edit { name, before, .. }: &Edit) -> Result<Edit> {
        if !self.is_ours(name) && !self.library.shelf.holds(name, &on_disk(None)) {
            return Err(Error::refused("edited", format!("a person has edited the skill `{name}`"))
                .hint("move its folder away first"));
        }
        let comes_back = !self.skills.get(name).is_some_and(Skill::is_live);
        let revived = |skill: Skill| {
            if comes_back && skill.is_live() {
                Skill { stage: Stage::Probation, since: Timestamp::now(), ..skill }
            } else {
                skill
            }
        };
        Ok(self.edit(name, before.clone().map(revived)))
    }

    fn record(&mut self, entry: Entry) {
        self.last_id += 1;
        let entry = Entry { id: self.last_id, time: Timestamp::now(), ..entry };
        self.proposals.retain(|proposal| Some(proposal.id) != entry.of);
        match entry.status {
            Status::Proposed => self.proposals.push(entry.clone()),
            Status::Rejected => {}
            Status::Applied => {
                for Edit { name, before, after } in entry.edits.clone() {
                    let is_reworded = on_disk(before.as_ref()) != on_disk(after.as_ref());
                    match after {
                        Some(skill) => self.skills.insert(
                            name,
                            Skill { changed: if is_reworded { entry.id } else { skill.changed }, ..skill },
                        ),
                        None => self.skills.remove(&name),
                    };
                }
            }
        }
        self.entries.push(entry);
    }
}

fn settling(earlier: &Entry, why: &str) -> Entry {
    Entry { reason: why.into(), of: Some(earlier.id), needs: Vec::new(), ..earlier.clone() }
}
