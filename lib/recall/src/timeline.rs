//! What happened when: the months of a long period, the days of a shorter one, or one day's conversations.

use std::collections::BTreeMap;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use rustc_hash::FxHashMap;
use th_db::Tx;
use th_error::Result;
use th_memory::index::Index;
use th_memory::{Store, archive};

use crate::records::{Found, timestamp};
use crate::{Filter, Period, show};

const HOUR: i64 = 3_600_000;
const MOST_PROJECTS: usize = 3;

pub fn timeline(store: &Store, tx: &Tx, period: Option<Period>, filter: &Filter) -> Result<Vec<Found>> {
    let (index, within) = (Index::open(store, archive::head(tx)?)?, filter.resolve(tx)?);
    // A day has 25 hours when the clocks go back.
    let days = period.map_or(i64::MAX, |period| (period.end - period.start - 2 * HOUR) / (24 * HOUR) + 1);
    let (by_month, zone) = (days > 31, TimeZone::system());

    // Every zone's days start on a quarter of an hour, so messages are first counted by that.
    let mut quarters = FxHashMap::<(i64, u32), usize>::default();
    for entry in index.entries().filter(|entry| period.is_none_or(|period| period.holds(entry.time()))) {
        let (conversation, role) = entry.place();
        if within.size(conversation).is_some() && within.admits(entry, role) {
            *quarters.entry((entry.time() - entry.time() % (HOUR / 4), conversation)).or_default() += 1;
        }
    }
    let mut counts = BTreeMap::<Date, BTreeMap<u32, usize>>::new();
    for ((time, conversation), count) in quarters {
        let day = zone.to_datetime(timestamp(time)).date();
        *counts
            .entry(if by_month { day.first_of_month() } else { day })
            .or_default()
            .entry(conversation)
            .or_default() += count;
    }

    let all: FxHashMap<u32, _> =
        archive::conversations(tx, "true", [])?.into_iter().map(|filed| (filed.id, filed)).collect();
    if let Some(day) = period.filter(|_| days <= 1) {
        let describe = |(id, messages)| show::describe(tx, &all[&id], messages, day.start);
        let mut conversations = counts.into_values().flatten().map(describe).collect::<Result<Vec<_>>>()?;
        conversations.sort_by_key(|conversation| conversation.time);
        return Ok(conversations.into_iter().map(Found::Conversation).collect());
    }
    let summary = |(first, counts): (Date, BTreeMap<u32, usize>)| {
        let mut projects = BTreeMap::<&str, usize>::new();
        counts.iter().for_each(|(id, count)| *projects.entry(&all[id].owner.project).or_default() += count);
        let mut projects = Vec::from_iter(projects);
        projects.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        Found::Period {
            period: first.strftime(if by_month { "%Y-%m" } else { "%F" }).to_string(),
            conversations: counts.len(),
            messages: counts.values().sum(),
            projects: projects.into_iter().take(MOST_PROJECTS).map(|(project, _)| project.into()).collect(),
        }
    };
    Ok(counts.into_iter().map(summary).collect())
}
