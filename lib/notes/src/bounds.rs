//! What leaves a page as time passes and the page fills. The operator's items and topics never do.

use std::cmp::Reverse;
use std::collections::HashSet;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use crate::Kind;
use crate::item::FADED;
use crate::page::{Entry, Page};

/// In characters: of one owner's items, of one topic, and of the events of one day, month or year.
pub const ITEMS: usize = 6000;
pub const TOPIC: usize = 4000;
pub const PERIOD: usize = 1500;
pub const MOST_TOPICS: usize = 30;
const DAYS_UNFOLDED: i32 = 30;
const DAYS_AS_MONTHS: i32 = 400;

/// Entries that have left a page, each with its heading.
pub type Gone = Vec<(String, Entry)>;

pub fn items(page: &mut Page, now: Timestamp) -> Gone {
    let mut ranked = unfaded(page, now);
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let kept = fitting(ranked.into_iter().map(|(_, heading, entry)| (heading, entry)), ITEMS);
    page.take(|heading, entry| !entry.is_operators() && !kept.contains(&entry.id("", heading)))
}

/// The items that can fade and have not, each with its strength.
pub fn unfaded(page: &Page, now: Timestamp) -> Vec<(f64, &str, &Entry)> {
    let mut ranked = Vec::new();
    for section in &page.sections {
        let kind = Kind::under(&section.heading);
        let fading = section.said().rev().filter(|entry| !entry.is_operators());
        ranked.extend(
            fading.filter_map(|entry| {
                Some((kind.strength(entry.mark.as_ref()?, now), &*section.heading, entry))
            }),
        );
    }
    ranked.retain(|(strength, ..)| *strength >= FADED);
    ranked
}

pub fn topics(page: &mut Page) -> Gone {
    let mut recent: Vec<_> = page.sections.iter().rev().collect();
    recent.sort_by_key(|topic| Reverse(topic.latest()));
    let mut kept = HashSet::new();
    for topic in recent.into_iter().take(MOST_TOPICS) {
        let mut entries: Vec<&Entry> = topic.said().rev().filter(|entry| !entry.is_operators()).collect();
        entries.sort_by_key(|entry| (entry.is_bullet(), Reverse(entry.time())));
        kept.extend(fitting(entries.into_iter().map(|entry| (&*topic.heading, entry)), TOPIC));
    }
    page.take(|heading, entry| !entry.is_operators() && !kept.contains(&entry.id("", heading)))
}

/// Folds old days into months and old months into years. Each period keeps what matters most.
pub fn events(page: &mut Page, now: Timestamp) -> Gone {
    let today = day_of(now);
    for (heading, entry) in page.take(|heading, _| folded(heading, today).is_some()) {
        page.section(&folded(&heading, today).unwrap_or(heading)).entries.push(entry);
    }
    let mut kept = HashSet::new();
    for period in &page.sections {
        let mut entries: Vec<&Entry> = period.said().collect();
        // Among equals the id decides, which favours neither end of the period.
        entries.sort_by_key(|entry| {
            (Reverse(entry.mark.as_ref().map_or(u32::MAX, |mark| mark.count)), entry.id("", ""))
        });
        kept.extend(fitting(entries.into_iter().map(|entry| (&*period.heading, entry)), PERIOD));
    }
    let gone =
        page.take(|heading, entry| last_day(heading).is_some() && !kept.contains(&entry.id("", heading)));
    page.sections.sort_by_key(|period| last_day(&period.heading).map(|_| Reverse(period.heading.clone())));
    gone
}

pub fn day_of(time: Timestamp) -> Date {
    time.to_zoned_datetime(TimeZone::system()).date()
}

/// The longer period to which a day or a month belongs by now, if it is old enough.
pub fn folded(period: &str, today: Date) -> Option<String> {
    let last = last_day(period)?;
    let is_older = |day: Date, days: i32| day < today.saturating_sub(days.days());
    let longer = match () {
        () if is_older(last.last_of_month(), DAYS_AS_MONTHS) => last.strftime("%Y"),
        () if is_older(last, DAYS_UNFOLDED) => last.strftime("%Y-%m"),
        () => return None,
    };
    Some(longer.to_string()).filter(|longer| longer.len() < period.len())
}

/// Of a heading such as `2026-03-05`, `2026-03` or `2026`.
pub fn last_day(period: &str) -> Option<Date> {
    match period.len() {
        4 => format!("{period}-12-31").parse().ok(),
        7 => format!("{period}-01").parse().ok().map(Date::last_of_month),
        _ => period.parse().ok(),
    }
}

/// The ids of those entries, taken in order, for which there is room.
fn fitting<'a>(entries: impl Iterator<Item = (&'a str, &'a Entry)>, mut room: usize) -> HashSet<i64> {
    let fits = |(_, entry): &(&str, &Entry)| {
        room.checked_sub(entry.text.chars().count()).inspect(|left| room = *left).is_some()
    };
    entries.filter(fits).map(|(heading, entry)| entry.id("", heading)).collect()
}
