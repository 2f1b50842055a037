//! When the library asks a model, what it asks, and its upkeep between questions.

use std::path::Path;

use serde_json::json;
use th_db::Tx;
use th_error::{Error, Result};
use th_memory::archive::{Owner, Stored};
use th_notes::text::clipped;
use th_reflect::{Answered, Desk, Episode, Learner, Span, Talk, Ticket};
use th_transcript::Role;

use crate::answer::Answer;
use crate::ledger::{self, Entry, Need, Status};
use crate::lifecycle::{self, Standing};
use crate::revision::Revision;
use crate::skill::{Skill, Stage};
use crate::usage::{Tally, loaded_in};
use crate::{Library, Scope};

/// The subject of the pass that merges. No task or session has a space in its id.
const ITSELF: &str = "the library";
const BODIES_SHOWN: usize = 30_000;

impl Library {
    pub(crate) fn covers(&self, owner: &Owner) -> bool {
        match &self.scope {
            Scope::Team | Scope::Global => true,
            Scope::Project(checkouts) => {
                checkouts.iter().any(|dir| Path::new(&owner.project).starts_with(dir))
            }
        }
    }

    fn is_verified(&self, task: &str) -> Result<bool> {
        let task = self.desk.journal()?.map(|journal| journal.get(task)).transpose();
        match task {
            Err(error) if error.refused => Ok(false),
            task => Ok(task?.is_some_and(|task| task.verified)),
        }
    }

    /// Those that are on the shelf as we wrote them.
    fn own_skills(&self) -> Result<Vec<Skill>> {
        Ok(self
            .skills()?
            .into_values()
            .filter(|skill| skill.is_live() && self.shelf.holds(&skill.name, &skill.on_disk()))
            .collect())
    }

    /// The part of a question's index that an answer may not change.
    fn fixed_lines(&self, own: &[Skill]) -> Result<String> {
        let others = self
            .shelf
            .descriptions()
            .into_iter()
            .filter(|(name, _)| !own.iter().any(|skill| skill.name == *name));
        // What waits only for a verdict may never get one, and is worth learning again.
        let awaited = self.proposals()?.into_iter().filter(|proposal| proposal.needs != [Need::Verdict]);
        let awaited = awaited
            .flat_map(|proposal| proposal.edits)
            .filter(|edit| edit.before.is_none())
            .filter_map(|edit| edit.after);
        let fixed = others.chain(awaited.map(|skill| (skill.name, skill.description))).take(200);
        let line = |(name, description): (String, String)| {
            format!("{}\n", json!({"name": name, "description": clipped(&description, 200), "fixed": true}))
        };
        Ok(fixed.map(line).collect())
    }
}

impl Learner for Library {
    const NAME: &str = "skills";
    const READS_TOOLS: bool = true;
    type Answer = Answer;

    fn desk(&self) -> &Desk {
        &self.desk
    }

    fn takes(&self, owner: &Owner) -> bool {
        self.desk.home.team.settings.learning.skills && self.covers(owner)
    }

    fn is_due(&self, talk: &Talk, unread: &[Stored], has_ended: bool) -> bool {
        let calls = unread.iter().filter(|message| message.role == Role::Call).count();
        // Of a `command` persona's task there are only the notes.
        let did_work =
            calls > 0 || (!talk.has_transcript() && unread.iter().any(|message| message.role == Role::Note));
        calls >= self.desk.home.team.settings.learning.tool_calls || (has_ended && did_work)
    }

    fn questioner(&self) -> Result<impl FnMut(&Episode) -> Result<String>> {
        let own = self.own_skills()?;
        let fixed = self.fixed_lines(&own)?;
        let reach = if matches!(self.scope, Scope::Global) {
            "These skills serve every project, so keep out whatever is true of only one.\n"
        } else {
            ""
        };
        Ok(move |episode: &Episode| {
            if episode.subject == ITSELF {
                return Ok(include_str!("merging.md").into());
            }
            let (mut own, mut room, mut lines) = (Vec::from_iter(&own), BODIES_SHOWN, String::new());
            let loaded = loaded_in(&episode.messages);
            own.sort_by_key(|skill| (!loaded.contains(skill.name.as_str()), -skill.changed));
            for Skill { name, group, description, body, .. } in own {
                let body = room.checked_sub(body.len()).inspect(|left| room = *left).map(|_| body);
                lines += &format!(
                    "{}\n",
                    json!({"name": name, "group": group, "description": description, "body": body})
                );
            }
            Ok(format!("{}{reach}\n# The index\n{lines}{fixed}", include_str!("question.md")))
        })
    }

    fn apply(&self, answered: &Answered, answer: Answer) -> Result<Vec<String>> {
        let is_unverified =
            answered.episode.task.as_ref().map_or(Ok(false), |task| self.is_verified(task).map(|is| !is))?;
        let mut revision = Revision::begin(self)?;
        answer.add_to(&mut revision, answered, is_unverified)?;
        Ok(revision.commit(Some(answered))?.iter().map(Entry::summary).collect())
    }

    fn tend(&self) -> Result<Vec<String>> {
        let (settings, mut revision) = (&self.desk.home.team.settings.learning, Revision::begin(self)?);
        for proposal in revision.proposals.clone() {
            if let Some(task) = proposal.subject.as_ref().filter(|_| proposal.needs == [Need::Verdict])
                && self.is_verified(task)?
                && let Err(overtaken) = revision.adopt(&proposal, "its task has been verified")
            {
                revision.decline(&proposal, &overtaken.message);
            }
        }
        while revision.proposals.len() > settings.capacity {
            revision.decline(&revision.proposals[0].clone(), "too many newer proposals are waiting");
        }
        let live: Vec<Skill> = revision
            .skills
            .values()
            .filter(|skill| skill.is_live() && revision.is_ours(&skill.name))
            .cloned()
            .collect();
        let usage = if live.is_empty() { Vec::new() } else { self.usage()? };
        let tally = Tally::of(&usage);
        let standings = live.iter().map(|Skill { name, stage, since, .. }| {
            let (loads, opportunities) = tally.since(name, *since);
            Standing { name, stage: *stage, loads, opportunities }
        });
        for (name, stage, reason) in
            lifecycle::moves(standings.collect(), settings.probation, settings.capacity)
        {
            let edits = vec![revision.edit(name, Some(Skill { stage, ..revision.skills[name].clone() }))];
            let action = if stage == Stage::Archived { "archive" } else { "mature" };
            revision.add(Entry { action: action.into(), reason, edits, ..Entry::default() });
        }
        Ok(revision.commit(None)?.iter().map(Entry::summary).collect())
    }

    /// The skills themselves are its messages, and the ledger's entries are its span.
    fn own_episode(
        &self,
        first_unread: &dyn Fn(&str) -> Result<i64>,
        again: bool,
    ) -> Result<Option<Episode>> {
        let (settings, first) = (&self.desk.home.team.settings.learning, first_unread(ITSELF)?);
        let created = self.desk.state.read(|tx| ledger::creations_after(tx, first - 1))?;
        if !again && (created < settings.merge_after || !settings.skills) {
            return Ok(None);
        }
        let message = |Skill { name, description, body, since, .. }: Skill| Stored {
            id: 0,
            identity: 0,
            conversation: 0,
            uuid: String::new(),
            time: since.as_millisecond(),
            role: Role::Note,
            text: format!("name: {name}\ndescription: {description}\n\n{body}"),
        };
        let messages: Vec<Stored> = self.own_skills()?.into_iter().map(message).collect();
        let span = Span { first, last: self.version()? };
        Ok((again || messages.len() > 1).then(|| Episode {
            subject: ITSELF.into(),
            span,
            messages,
            ..Episode::default()
        }))
    }

    fn version(&self) -> Result<i64> {
        self.desk.state.read(ledger::last_id)
    }

    fn rejected(&self, tx: &Tx, ticket: &Ticket, why: &Error) -> Result<()> {
        let entry = Entry {
            id: ledger::last_id(tx)? + 1,
            time: jiff::Timestamp::now(),
            status: Status::Rejected,
            action: "answer".into(),
            reason: why.message.clone(),
            subject: Some(ticket.subject.clone()),
            ..Entry::default()
        };
        ledger::append(tx, &entry)
    }
}
