//! Each persona's three stores, as notes of ours, and the team's events.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Deserialize;
use th_error::Result;
use th_notes::{Draft, Fact, Kind, Notes, Owner, Pinner};
use th_team::{SETTINGS_FILE, dirs};

use crate::guidance::ASIDE;
use crate::report::Told;
use crate::{Import, Outcome, files, unfit};

const CONFIG: &str = "tiger-memory.config.yaml";
const SEPARATOR: &str = "<!-- tiger-memory-entry -->";
const EVENTS: &str = "memories/team/events.md";
/// Each store's file, and what one of its entries is called.
const STORES: [(&str, &str); 3] =
    [("must_remember.md", "memo"), ("topics.md", "topic"), ("skills.md", "procedure")];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    agent: Named,
    store: Rooted,
}

#[derive(Default, Deserialize)]
struct Named {
    name: Option<String>,
}

#[derive(Default, Deserialize)]
struct Rooted {
    root: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    id: String,
    last_used: Option<Timestamp>,
    source: String,
    kind: String,
    repeat_count: u32,
    name: String,
    summary: String,
    trigger: String,
    procedure: String,
}

impl Import<'_> {
    pub(crate) fn memory(&mut self) {
        for (folder, dir) in files::entries(&self.team.root.join(th_notes::FOLDER)) {
            if dir.join(CONFIG).exists()
                && let Err(error) = self.stores(&folder, &dir)
            {
                self.report("memory", &folder, Err(error));
            }
        }
        if self.team.root.join(EVENTS).exists() {
            self.report("events", EVENTS, self.events());
        }
    }

    fn stores(&mut self, folder: &str, dir: &Path) -> Result<()> {
        let config: Config = files::yaml(&dir.join(CONFIG))?;
        let agent = config.agent.name.as_deref().unwrap_or(folder);
        let root = dir.join(dirs::expand_home(config.store.root.as_deref().unwrap_or(".".as_ref())));
        let root = with_slug(root.canonicalize().unwrap_or(root), agent);
        let team = self.team;
        let persona = team.roster.named(folder).map_or_else(|| team.roster.pick(Some(agent)), Ok)?;
        if !team.settings.memory {
            return Err(
                unfit("this team keeps no memory").hint(format!("set `memory: true` in {SETTINGS_FILE}"))
            );
        }
        for (name, kind) in STORES {
            let file = root.join("journal").join(name);
            match files::text(&file) {
                Ok(text) => blocks(&text).for_each(|block| self.entry(kind, &persona.name, &block, &file)),
                Err(error) => self.report("memory", &persona.name, Err(error)),
            }
        }
        Ok(())
    }

    fn entry(&mut self, kind: &'static str, persona: &str, block: &str, file: &Path) {
        let (entry, body): (Entry, _) = match files::with_front_matter(block, file) {
            Ok(parts) => parts,
            Err(error) => return self.report(kind, persona, Err(error)),
        };
        self.report_keyed(kind, &format!("{persona}/{}", entry.id), |import, key, earlier| {
            let time = entry.last_used.filter(|_| !entry.id.is_empty());
            let time =
                time.ok_or_else(|| unfit(format!("an entry of {} has no id or no date", file.display())))?;
            if earlier.is_some_and(|earlier| earlier.updated == time) {
                return Ok((Outcome::Here, None));
            }
            let add = || {
                let notes = Notes::at(&import.team.root);
                let mut draft = notes.edit(Timestamp::now())?;
                note(&mut draft, Some(persona), kind, &entry, &body, time)?;
                draft.save().and_then(|()| import.journal().mark_adopted(key, time))
            };
            let title = if entry.name.is_empty() { &body } else { &entry.name };
            Ok((import.take(add)?, Some(th_notes::text::clipped(&th_notes::text::plain(title), 60))))
        });
    }

    /// Both programs keep the log in this one file, and in one form. th folds it by its own rules, hence the copy.
    fn events(&self) -> Told {
        let (file, copy) = (self.team.root.join(EVENTS), self.team.root.join(ASIDE).join("events.md"));
        let count = Notes::at(&self.team.root)
            .on_page(EVENTS)?
            .iter()
            .filter(|note| !note.heading.is_empty())
            .count();
        if copy.exists() {
            return Ok((Outcome::Here, None));
        }
        let outcome = self.take(|| dirs::replace(&copy, files::text(&file)?.as_bytes()))?;
        Ok((outcome, Some(format!("{count}, read where they are; a copy is kept as {ASIDE}/events.md"))))
    }
}

fn with_slug(root: PathBuf, agent: &str) -> PathBuf {
    let lower = agent.to_lowercase();
    let words = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug = words.collect::<Vec<_>>().join("_");
    let is_named_so = root.file_name().is_some_and(|last| last.to_string_lossy().to_lowercase() == slug);
    if is_named_so { root } else { root.join(slug) }
}

fn blocks(text: &str) -> impl Iterator<Item = String> {
    let lines: Vec<&str> = text.lines().collect();
    let blocks: Vec<String> =
        lines.split(|line| line.trim() == SEPARATOR).map(|lines| lines.join("\n")).collect();
    blocks
        .into_iter()
        .filter(|block| !block.trim().is_empty())
        .map(|block| block.replace(&format!("\\{SEPARATOR}"), SEPARATOR))
}

fn note(
    draft: &mut Draft,
    owner: Owner,
    kind: &str,
    entry: &Entry,
    body: &str,
    time: Timestamp,
) -> Result<()> {
    let source = format!("tigerharness:{}", entry.id);
    let fact = |text: &str, time| Fact::new(text, time, Some(&source));
    match kind {
        "memo" => {
            let is_directive = entry.kind.ends_with("_explicit");
            let kind = if is_directive {
                Kind::Directive
            } else {
                Kind::named(&entry.kind).unwrap_or(Kind::Decision)
            };
            // What a model took for the operator's word is kept long, but not for ever.
            let pinned_by = (entry.source == "pin").then_some(Pinner::Operator);
            draft
                .add_item(owner, kind, Fact { count: entry.repeat_count, pinned_by, ..fact(body, time) })
                .map(drop)
        }
        // A skill of ours is for every persona, and has passed a review that these have not.
        "procedure" => {
            let topic = format!("How to: {}", entry.name);
            draft.sum_up_topic(owner, &topic, fact(&format!("When: {}", entry.trigger), time))?;
            draft.add_to_topic(
                owner,
                &topic,
                fact(if entry.procedure.is_empty() { body } else { &entry.procedure }, time),
            )
        }
        _ => {
            if !entry.summary.trim().is_empty() {
                draft.sum_up_topic(owner, &entry.name, fact(&entry.summary, time))?;
            }
            details(body, time)
                .iter()
                .try_for_each(|(time, text)| draft.add_to_topic(owner, &entry.name, fact(text, *time)))
        }
    }
}

/// A topic's bullets and paragraphs, each with the day that it stands under.
fn details(body: &str, mut time: Timestamp) -> Vec<(Timestamp, String)> {
    let day = |line: &str| {
        line.strip_prefix("## ")?.parse::<Date>().ok()?.to_zoned_datetime(TimeZone::system()).ok()
    };
    let (mut details, mut goes_on) = (Vec::<(Timestamp, String)>::new(), false);
    for line in body.lines().map(str::trim) {
        match (day(line), line.strip_prefix("- "), details.last_mut()) {
            (Some(day), ..) => time = day.timestamp(),
            _ if line.is_empty() => {}
            (None, None, Some((_, text))) if goes_on => text.extend([" ", line]),
            (None, bullet, _) => details.push((time, bullet.unwrap_or(line).into())),
        }
        goes_on = !line.is_empty() && day(line).is_none();
    }
    details
}
