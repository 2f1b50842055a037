//! A message's turn: sending its request, following its events, and showing that it is at work.

use std::collections::HashSet;
use std::time::Instant;

use serde_json::{Value, json};
use th_error::Result;
use th_outbox::reports;
use th_slack::markdown::literal;

use super::permits::Permit;
use super::routing::origin;
use super::{Desk, Key, Open, Stage};
use crate::inbox::Entry;
use crate::progress::{self, Show};
use crate::prompt;

/// A message that takes the child down with it must not do so for ever.
const MOST_ATTEMPTS: u32 = 5;
/// After so many it runs alone, so that it takes no other message with it.
const SUSPECT_AFTER: u32 = 3;

pub struct Turn {
    id: String,
    prompt: String,
    line: u64,
    /// When it became the first of its thread.
    began: Option<Instant>,
    tools: u32,
    hint: String,
    pub shown: Option<Instant>,
    pub permit: Option<Permit>,
    /// Its runner is stopping, and the next one gets it.
    is_interrupted: bool,
    has_started: bool,
    /// The entry as it was before this attempt.
    before: Entry,
}

impl Desk {
    /// Writes down the attempts that are due, with one sync for all, and then makes them.
    pub(super) fn dispatch(&mut self) -> Result<()> {
        let due = if self.link.is_some() { self.due() } else { Vec::new() };
        if !due.is_empty() {
            self.shared.inbox.update(due.iter().map(|(_, entry)| entry))?;
        }
        due.into_iter().for_each(|(key, entry)| self.send(&key, entry));
        Ok(())
    }

    /// Each ready message that has no unsent one before it in its thread, as it will stand once it is sent.
    fn due(&mut self) -> Vec<(Key, Entry)> {
        let (mut due, mut held_up) = (Vec::new(), HashSet::new());
        let mut busy: HashSet<_> = self.turns().map(|(_, turn)| origin(&turn.before.message)).collect();
        let mut runs_alone = self.turns().any(|(_, turn)| turn.before.attempts >= SUSPECT_AFTER);
        for key in self.keys(|open| matches!(open.stage, Stage::Preparing | Stage::Ready { .. })) {
            let Open { entry, stage, .. } = &self.open[&key];
            let origin = origin(&entry.message);
            if matches!(stage, Stage::Preparing) || held_up.contains(&origin) {
                held_up.insert(origin);
                continue;
            }
            if entry.attempts >= MOST_ATTEMPTS {
                let why = th_team::Team::open(&self.shared.team.root)
                    .map_or_else(|error| error.to_string(), |_| "The bridge's log says why.".into());
                self.answer(
                    &key,
                    format!("**That turn failed:** it was cut off {MOST_ATTEMPTS} times. {why}"),
                );
                continue;
            }
            let is_suspect = entry.attempts >= SUSPECT_AFTER;
            if runs_alone || (is_suspect && !busy.is_empty()) {
                break;
            }
            runs_alone = is_suspect;
            // One that waits behind another of its thread is not to blame for a crash.
            let attempts = entry.attempts + u32::from(busy.insert(origin));
            due.push((key, Entry { attempts, may_have_acted: true, ..entry.clone() }));
        }
        due
    }

    fn send(&mut self, key: &Key, entry: Entry) {
        let (id, origin) = (self.id(&entry.message), origin(&entry.message));
        let (Some(link), Some(open)) = (&mut self.link, self.open.get_mut(key)) else { return };
        let Stage::Ready { prompt } = &mut open.stage else { return };
        let (prompt, before) = (std::mem::take(prompt), std::mem::replace(&mut open.entry, entry));
        let line = link.send(json!({
            "type": "turn",
            "id": id,
            "team": self.shared.team.root,
            "persona": open.persona,
            "thread": crate::thread_key(&origin),
            "origin": origin,
            "prompt": if before.may_have_acted { format!("{}\n\n{prompt}", prompt::REPEATED) } else { prompt.clone() },
        }));
        let turn = Turn {
            id,
            prompt,
            line,
            began: None,
            tools: 0,
            hint: String::new(),
            shown: None,
            permit: None,
            is_interrupted: false,
            has_started: false,
            before,
        };
        open.stage = Stage::Sent(turn.into());
    }

    pub(super) fn event(&mut self, event: &Value) -> Result<()> {
        let field = |name: &str| event[name].as_str().unwrap_or_default();
        // Teams that share our standard output do not count the same lines.
        let by_line = field("type") == "error" && self.link.as_ref().is_some_and(|link| link.is_own());
        let is_its = |turn: &Turn| turn.id == field("id") || (by_line && event["line"] == turn.line);
        let Some((key, turn)) = self.turns().find(|(_, turn)| is_its(turn)) else { return Ok(()) };
        let key = key.clone();
        match field("type") {
            "tool" => {
                (turn.tools, turn.hint) = (turn.tools + 1, progress::hint(field("name"), field("detail")))
            }
            "permit.asked" => self.ask_permit(&key, field("tool"), field("detail"))?,
            "turn.started" => turn.has_started = true,
            // A stop in good order is not held against the message.
            "turn.failed" if event["interrupted"] == true => {
                turn.is_interrupted = true;
                let may_have_acted = turn.before.may_have_acted || turn.has_started;
                let entry = Entry { may_have_acted, ..turn.before.clone() };
                self.shared.inbox.update([&entry])?;
                self.open.entry(key).and_modify(|open| open.entry = entry);
            }
            "turn.done" if self.shared.team.roster.all().len() > 1 => {
                self.answer(
                    &key,
                    format!("**{}**\n\n{}", literal(&self.open[&key].persona), reports::turn_end(event)),
                );
            }
            "turn.done" | "turn.failed" => self.answer(&key, reports::turn_end(event)),
            "error" => self.answer(&key, format!("**That turn failed:** {}", field("message"))),
            _ => {}
        }
        Ok(())
    }

    /// What the child had not finished goes to its successor.
    pub(super) fn unlinked(&mut self, ending: &str) {
        self.link = None;
        if !self.is_stopping {
            self.shared.warn(format_args!("the child ended ({ending}), and will be started again"));
        }
        let unfinished: Vec<(Key, String)> =
            self.turns().map(|(key, turn)| (key.clone(), turn.prompt.clone())).collect();
        for (key, prompt) in unfinished {
            self.set_stage(&key, Stage::Ready { prompt });
        }
    }

    /// Drops a message unanswered, for good, and stops its turn.
    pub(super) fn cancel(&mut self, key: &Key) -> Result<()> {
        self.shared.inbox.dismiss(&self.open[key].entry.message)?;
        if let (Some(Stage::Sent(turn)), Some(link)) = (self.set_stage(key, Stage::New), &mut self.link) {
            link.send(json!({"type": "cancel", "id": turn.id}));
        }
        self.open.remove(key);
        Ok(())
    }

    pub(super) fn show_progress(&mut self) {
        let mut threads = HashSet::new();
        for open in self.open.values_mut() {
            let (message, Stage::Sent(turn)) = (&open.entry.message, &mut open.stage) else { continue };
            if turn.is_interrupted || !threads.insert((&message.channel, message.thread())) {
                continue;
            }
            let elapsed = turn.began.get_or_insert_with(Instant::now).elapsed();
            if turn
                .shown
                .map_or(elapsed >= progress::STATUS_AFTER, |shown| shown.elapsed() >= progress::EVERY)
            {
                turn.shown = Some(Instant::now());
                let time = th_team::yaml::spell(std::time::Duration::from_secs(elapsed.as_secs()));
                let text = match turn.tools {
                    _ if turn.permit.is_some() => format!("{time}, waiting for your decision"),
                    0 => time,
                    tools => format!("{time}, step {tools}: {}", turn.hint),
                };
                let (channel, thread) = (message.channel.clone(), message.thread().clone());
                let _ = self.shows.send(Show::Working {
                    channel,
                    thread,
                    text,
                    as_message: elapsed >= progress::MESSAGE_AFTER,
                });
            }
        }
    }

    pub(super) fn turns(&mut self) -> impl Iterator<Item = (&Key, &mut Turn)> {
        self.open.iter_mut().filter_map(|(key, open)| {
            if let Stage::Sent(turn) = &mut open.stage { Some((key, &mut **turn)) } else { None }
        })
    }
}

impl Turn {
    pub fn id(&self) -> &str {
        &self.id
    }
}
