//! What happened when: the months of a long period, the days of a shorter one, or one day's conversations.

use std::collections::BTreeMap;

use jiff::civil::Date;
use jiff::{ToSpan, ZonedDateTime};
use th_db::Tx;
use th_error::Result;
use th_memory::index::Index;
use th_memory::{Store, archive};

use crate::filter::Within;
use crate::records::{Found, timestamp};
use crate::{Filter, Period, dates, show};

const HOUR: i64 = 3_600_000;
const MOST_PROJECTS: usize = 3;

/// So many messages of one conversation in the day or month that starts on `first`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Stretch {
    first: Date,
    conversation: u32,
    messages: usize,
}

pub fn timeline(store: &Store, tx: &Tx, period: Option<Period>, filter: &Filter) -> Result<Vec<Found>> {
    let (index, within) = (Index::open(store, archive::head(tx)?)?, filter.resolve(tx)?);
    // A day has 25 hours when the clocks go back.
    let days = period.map_or(i64::MAX, |period| (period.end - period.start - 2 * HOUR) / (24 * HOUR) + 1);
    let by_month = days > 31;
    let stretches = stretches(&index, &within, period, by_month);

    if let Some(day) = period.filter(|_| days <= 1) {
        let mut conversations = Vec::new();
        for Stretch { conversation, messages, .. } in stretches {
            for filed in archive::conversations(tx, "id = ?", [conversation])? {
                conversations.push(show::describe(tx, &filed, messages, day.start)?);
            }
        }
        conversations.sort_by_key(|conversation| conversation.time);
        return Ok(conversations.into_iter().map(Found::Conversation).collect());
    }
    let mut project_of = vec![""; within.ids()];
    for roll in &within.rolls {
        roll.members().for_each(|(id, _)| project_of[id as usize] = &roll.project);
    }
    let summary = |stretches: &[Stretch]| {
        let mut projects = BTreeMap::<&str, usize>::new();
        for stretch in stretches {
            *projects.entry(project_of[stretch.conversation as usize]).or_default() += stretch.messages;
        }
        let mut projects = Vec::from_iter(projects);
        projects.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        Found::Period {
            period: stretches[0].first.strftime(if by_month { "%Y-%m" } else { "%F" }).to_string(),
            conversations: stretches.len(),
            messages: stretches.iter().map(|stretch| stretch.messages).sum(),
            projects: projects.into_iter().take(MOST_PROJECTS).map(|(project, _)| project.into()).collect(),
        }
    };
    Ok(stretches.chunk_by(|one, next| one.first == next.first).map(summary).collect())
}

/// In order, and one for each conversation and day or month.
fn stretches(index: &Index, within: &Within, period: Option<Period>, by_month: bool) -> Vec<Stretch> {
    let (now, mut all) = (ZonedDateTime::now(), Vec::<Stretch>::new());
    // Neighbours in the index are mostly of one day and one conversation.
    let (mut first, mut times) = (Date::MIN, None::<Period>);
    for entry in index.entries() {
        let (time, (conversation, role)) = (entry.time(), entry.place());
        let is_wanted = within.size(conversation).is_some() && within.admits(entry, role);
        if !is_wanted || period.is_some_and(|period| !period.holds(time)) {
            continue;
        }
        if !times.is_some_and(|times| times.holds(time)) {
            (first, times) = around(time, by_month, &now);
        }
        match all.last_mut() {
            Some(last) if (last.first, last.conversation) == (first, conversation) => last.messages += 1,
            _ => all.push(Stretch { first, conversation, messages: 1 }),
        }
    }
    all.sort();
    let same = all.chunk_by(|one, next| (one.first, one.conversation) == (next.first, next.conversation));
    same.map(|parts| Stretch { messages: parts.iter().map(|part| part.messages).sum(), ..parts[0] }).collect()
}

/// The first day of the month or day that holds `time`, and all its times.
fn around(time: i64, by_month: bool, now: &ZonedDateTime) -> (Date, Option<Period>) {
    let day = now.time_zone().to_datetime(timestamp(time)).date();
    let (first, length) = if by_month { (day.first_of_month(), 1.month()) } else { (day, 1.day()) };
    (first, dates::period((first, length), now))
}
