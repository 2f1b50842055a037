//! Which skills each task or conversation really loaded, read from the archive.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use th_error::Result;
use th_memory::archive::{self, Head, Stored};
use th_reflect::{Span, talks_after};
use th_transcript::Role;

use crate::Library;
use crate::skill::MAIN_FILE;

const USAGE: &str = "usage";
/// The fact that says how far into the archive all talks have been counted.
const COUNTED: (&str, &str) = ("counted", "archive");

/// One task or conversation: an opportunity for every skill that existed as it began.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Usage {
    subject: String,
    pub task: Option<String>,
    pub began: i64,
    pub loaded: BTreeSet<String>,
    /// The archive, and the last message in it that has been counted.
    counted: (i64, i64),
}

/// When each opportunity began, in order, and those of them in which each skill was loaded.
pub struct Tally<'a> {
    starts: Vec<i64>,
    loads: HashMap<&'a str, Vec<i64>>,
}

impl Tally<'_> {
    pub fn of(all: &[Usage]) -> Tally<'_> {
        let mut tally =
            Tally { starts: all.iter().map(|usage| usage.began).collect(), loads: HashMap::new() };
        tally.starts.sort_unstable();
        for usage in all {
            usage.loaded.iter().for_each(|name| tally.loads.entry(name).or_default().push(usage.began));
        }
        tally
    }

    /// In how many of its opportunities a skill was loaded, and how many it has had.
    pub fn since(&self, name: &str, since: Timestamp) -> (usize, usize) {
        let since = since.as_millisecond();
        let loads = self.loads.get(name).into_iter().flatten().filter(|began| **began >= since).count();
        (loads, self.starts.len() - self.starts.partition_point(|began| *began < since))
    }
}

/// The names of the skills that these messages loaded.
pub fn loaded_in(messages: &[Stored]) -> BTreeSet<&str> {
    messages.iter().flat_map(|message| loads(message.role, &message.text)).collect()
}

impl Library {
    /// Counts what is new first.
    pub(crate) fn usage(&self) -> Result<Vec<Usage>> {
        let (known, counted): (Vec<Usage>, Option<Head>) =
            self.desk.state.read(|tx| Ok((tx.facts(USAGE)?, tx.fact(COUNTED.0, COUNTED.1)?)))?;
        let mut all: HashMap<String, Usage> =
            known.into_iter().map(|usage| (usage.subject.clone(), usage)).collect();
        let mut changed = Vec::new();
        let head = self.desk.store.archive.read(|tx| {
            let head @ Head { archive, .. } = archive::head(tx)?;
            let talks = talks_after(
                tx,
                counted.filter(|counted| counted.archive == archive).map_or(0, |counted| counted.last),
            )?;
            // With no transcript, a load could not be seen.
            for talk in talks.iter().filter(|talk| talk.has_transcript() && self.covers(&talk.owner)) {
                let fresh = || Usage {
                    subject: talk.subject.clone(),
                    task: talk.owner.task.clone(),
                    began: i64::MAX,
                    ..Usage::default()
                };
                let usage = all.entry(talk.subject.clone()).or_insert_with(fresh);
                if usage.counted != (archive, talk.last) {
                    let from = if usage.counted.0 == archive { usage.counted.1 } else { 0 };
                    for message in talk.messages(tx, Span::after(from))? {
                        // A task may have been queued long before anyone worked on it.
                        if message.role == Role::Assistant || !message.role.is_prose() {
                            usage.began = usage.began.min(message.time);
                        }
                        usage.loaded.extend(loads(message.role, &message.text).into_iter().map(String::from));
                    }
                    usage.counted = (archive, talk.last);
                    changed.push(usage.clone());
                }
            }
            Ok(head)
        })?;
        if counted != Some(head) {
            self.desk.state.jot(|tx| {
                changed.iter().try_for_each(|usage| tx.set_fact(USAGE, &usage.subject, usage))?;
                tx.set_fact(COUNTED.0, COUNTED.1, &head)
            })?;
        }
        Ok(all.into_values().filter(|usage| usage.began < i64::MAX).collect())
    }
}

/// A skill is loaded by the CLI's own tool, by its slash command, or by reading its main file.
fn loads(role: Role, text: &str) -> Vec<&str> {
    fn unqualified(name: &str) -> &str {
        name.rsplit(':').next().unwrap_or(name)
    }
    match (role, text.split_once(':')) {
        (Role::User, _) => Vec::from_iter(
            text.strip_prefix('/')
                .and_then(|rest| rest.split_whitespace().next())
                .filter(|name| !name.contains('/'))
                .map(unqualified),
        ),
        (Role::Call, Some(("Skill" | "skill", arguments))) => {
            let named = arguments
                .lines()
                .filter_map(|line| line.strip_prefix("skill: ").or(line.strip_prefix("name: ")));
            named.map(|name| unqualified(name.trim_matches(['"', '/']))).collect()
        }
        (Role::Call, Some((tool, rest)))
            if !["write", "edit", "apply_patch"].contains(&&*tool.to_lowercase()) =>
        {
            let folders = rest.match_indices(MAIN_FILE).filter_map(|(at, _)| rest[..at].strip_suffix('/'));
            folders.filter_map(|folder| folder.rsplit(['/', ' ', '"', '\'']).next()).collect()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_load_is_told_from_a_mention() {
        for (role, text, loaded) in [
            (Role::Call, "Skill: \nskill: \"team:fix-it\"", true),
            (Role::Call, "skill: \nname: \"fix-it\"", true),
            (Role::Call, "shell: sed -n 1,80p /t/.agents/skills/fix-it/SKILL.md", true),
            (Role::Call, "Read: /t/.claude/skills/fix-it/SKILL.md", true),
            (Role::User, "/fix-it now", true),
            (Role::Call, "Edit: /t/.claude/skills/fix-it/SKILL.md", false),
            (Role::Tool, "found: skills/fix-it/SKILL.md", false),
            (Role::Assistant, "I could use fix-it", false),
        ] {
            assert_eq!(loads(role, text).contains(&"fix-it"), loaded, "{text}");
        }
    }
}
