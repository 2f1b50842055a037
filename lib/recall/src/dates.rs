//! Dates as people write them, in a question or after a flag. They are read in the local time zone.

use std::ops::Range;

use jiff::civil::{Date, Weekday};
use jiff::{Span, Timestamp, ToSpan, ZonedDateTime};
use serde::{Deserialize, Serialize};
use th_error::{Error, Result};

const DAY: f32 = 86_400_000.0;
#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "january", "february", "march", "april", "may", "june", "july", "august", "september", "october",
    "november", "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const COUNTS: [&str; 11] =
    ["a", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"];
/// Without one of these before it, `may` or `2048` is no date.
const LEADS: &[&str] =
    &["in", "during", "since", "from", "of", "on", "last", "early", "late", "mid", "around"];
/// A date with no year stands for so many years.
const YEARS_BACK: i16 = 20;

/// Milliseconds since 1970. The end is not part of it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Period {
    pub start: i64,
    pub end: i64,
}

/// A date in a text.
pub struct Mention {
    pub span: Range<usize>,
    /// What it may mean, the latest first.
    pub periods: Vec<Period>,
}

/// How many words were read, and the first day and the length of each thing that they may mean.
type Reading = (usize, Vec<(Date, Span)>);

impl Period {
    /// A flag's value: a date as in a question, an instant, or a time ago such as `3d`.
    pub fn parse(text: &str, now: &ZonedDateTime) -> Option<Period> {
        let local =
            || text.parse::<jiff::civil::DateTime>().ok()?.to_zoned_datetime(now.time_zone().clone()).ok();
        let instant = text
            .parse::<Timestamp>()
            .ok()
            .or_else(|| local().filter(|_| text.contains(':')).map(|at| at.timestamp()));
        let ago = || {
            Some(
                now.checked_sub(text.parse::<Span>().ok().filter(|_| !text.ends_with("ago"))?.abs())
                    .ok()?
                    .timestamp(),
            )
        };
        if let Some(start) = instant.or_else(ago).map(Timestamp::as_millisecond) {
            return Some(Period { start, end: start });
        }
        let text = format!("in {}", text.trim());
        let mention = mentions(&text, now).into_iter().next()?;
        let is_all =
            mention.span.end == text.len() && matches!(&text[..mention.span.start], "in " | "in last ");
        mention.periods.first().copied().filter(|_| is_all)
    }

    /// As [`Period::parse`], now, with an error for people.
    pub fn of_flag(text: &str) -> Result<Period> {
        Period::parse(text, &ZonedDateTime::now()).ok_or_else(|| {
            Error::new("usage", format!("`{text}` is not a time"))
                .hint("write it like 2026-03-05, 2026-03, march, yesterday, 'last week' or 3d")
        })
    }

    pub fn holds(&self, time: i64) -> bool {
        (self.start..self.end).contains(&time)
    }

    /// 1 inside it. It fades faster before than after, since things are talked about once they happen.
    pub fn nearness(&self, time: i64) -> f32 {
        let (early, late) = ((self.start - time).max(0) as f32, (time - self.end).max(0) as f32);
        (-early / (2.0 * DAY) - late / (7.0 * DAY)).exp()
    }
}

pub fn mentions(text: &str, now: &ZonedDateTime) -> Vec<Mention> {
    let lower = text.to_ascii_lowercase();
    let words: Vec<&str> =
        lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let start_of = |word: &str| word.as_ptr().addr() - lower.as_ptr().addr();
    let (mut mentions, mut at) = (Vec::new(), 0);
    while at < words.len() {
        let before = at.checked_sub(1).map_or("", |at| words[at]);
        let rest = &words[at..];
        let reading = numeric(rest, &lower[start_of(rest[0])..])
            .or_else(|| named(rest, before, now.date()))
            .or_else(|| relative(rest, before, now.date()));
        let Some((count, days)) = reading else {
            at += 1;
            continue;
        };
        let mut periods: Vec<Period> = days.into_iter().filter_map(|days| period(days, now)).collect();
        if before == "since" {
            periods.truncate(1);
            periods.iter_mut().for_each(|period| period.end = now.timestamp().as_millisecond());
        }
        mentions.push(Mention {
            span: start_of(rest[0])..start_of(rest[count - 1]) + rest[count - 1].len(),
            periods,
        });
        at += count;
    }
    mentions.extend(unspaced(text, now));
    mentions
}

/// `2026-03-05` and `2026-03`.
fn numeric(words: &[&str], text: &str) -> Option<Reading> {
    year(words[0])?;
    let day =
        text.get(..10).and_then(|day| day.parse().ok()).filter(|_| words.len() > 2 && words[1].len() == 2);
    let month = || {
        format!("{}-01", text.get(..7)?)
            .parse()
            .ok()
            .filter(|_| words.get(1).is_some_and(|month| month.len() == 2))
    };
    day.map(|day| (3, vec![(day, 1.day())])).or_else(|| Some((2, vec![(month()?, 1.month())])))
}

/// `5 March 2026`, `March 5th`, `in March`, `in 2026`.
fn named(words: &[&str], before: &str, today: Date) -> Option<Reading> {
    let word = |at: usize| words.get(at).copied().unwrap_or("");
    let is_led = LEADS.contains(&before);
    let (mut count, month, day) = match (day(word(0)), month(word(0))) {
        (Some(day), _) if word(1) == "of" => (3, month(word(2))?, Some(day)),
        (Some(day), _) => (2, month(word(1))?, Some(day)),
        (_, Some(month)) => (1 + usize::from(day(word(1)).is_some()), month, day(word(1))),
        _ => return Some((1, vec![(Date::new(year(word(0)).filter(|_| is_led)?, 1, 1).ok()?, 1.year())])),
    };
    let in_year = |year| {
        Some((
            Date::new(year, month, day.unwrap_or(1)).ok()?,
            if day.is_some() { 1.day() } else { 1.month() },
        ))
    };
    count += usize::from(word(count) == "of" && year(word(count + 1)).is_some());
    if let Some(year) = year(word(count)) {
        return Some((count + 1, vec![in_year(year)?]));
    }
    let latest = if before == "last" { today.first_of_month().yesterday().ok()? } else { today };
    let past =
        (0..YEARS_BACK).filter_map(|back| in_year(today.year() - back)).filter(|(first, _)| *first <= latest);
    let most = if before == "last" { 1 } else { usize::MAX };
    (is_led || day.is_some()).then(|| (count, past.take(most).collect()))
}

/// `yesterday`, `last week`, `two days ago`, `past 3 months`, `on Monday`.
fn relative(words: &[&str], before: &str, today: Date) -> Option<Reading> {
    let back = |unit: &str, count: i64| {
        let monday = today.checked_sub(today.weekday().to_monday_zero_offset().days()).ok()?;
        let (first, length) = match unit.trim_end_matches('s') {
            "day" | "night" => (today, 1.day()),
            "week" => (monday, 1.week()),
            "month" => (today.first_of_month(), 1.month()),
            "year" => (today.first_of_year(), 1.year()),
            _ => return None,
        };
        Some((first.checked_sub(length.checked_mul(count).ok()?).ok()?, length))
    };
    let until_now = |unit, count| {
        let first = today.checked_sub(back(unit, 0)?.1.checked_mul(count).ok()?).ok()?;
        Some((first, today.tomorrow().ok()? - first))
    };
    let latest = |weekday| today.nth_weekday(-1, weekday).ok();
    let (count, days) = match *words {
        ["today", ..] => (1, back("day", 0)?),
        ["yesterday", ..] => (1, back("day", 1)?),
        ["this", "morning", ..] => (2, back("day", 0)?),
        ["this", unit, ..] => (2, back(unit, 0)?),
        ["last", "weekend", ..] => (2, (latest(Weekday::Sunday)?.yesterday().ok()?, 2.days())),
        ["last" | "past", many, unit, ..] if number(many).is_some() => (3, until_now(unit, number(many)?)?),
        ["past", unit, ..] => (2, until_now(unit, 1)?),
        ["last", unit, ..] => (2, back(unit, 1)?),
        [many, unit, "ago", ..] => (3, back(unit, number(many)?)?),
        _ => {
            let offset = WEEKDAYS.iter().position(|name| *name == words[0] && LEADS.contains(&before))?;
            (1, (latest(Weekday::from_monday_zero_offset(offset as i8).ok()?)?, 1.day()))
        }
    };
    Some((count, vec![days]))
}

/// The commonest relative dates of Chinese and Japanese, and a month such as `3月`.
fn unspaced(text: &str, now: &ZonedDateTime) -> Vec<Mention> {
    #[rustfmt::skip]
    const PHRASES: &[(&str, &str)] = &[
        ("今天", "today"), ("今日", "today"), ("昨天", "yesterday"), ("昨日", "yesterday"), ("本周", "this week"),
        ("今週", "this week"), ("上周", "last week"), ("先週", "last week"), ("上个月", "last month"),
        ("先月", "last month"), ("去年", "last year"),
    ];
    if text.is_ascii() {
        return Vec::new();
    }
    let months =
        MONTHS.iter().zip(1..13).rev().map(|(name, number)| (format!("{number}月"), format!("in {name}")));
    let mut months = months.filter(|(phrase, _)| text.contains(phrase));
    let phrases = PHRASES
        .iter()
        .map(|(phrase, english)| (phrase.to_string(), english.to_string()))
        .chain(months.next());
    let mention = |(phrase, english): (String, String)| {
        let start = text.find(&phrase)?;
        Some(Mention { span: start..start + phrase.len(), periods: mentions(&english, now).pop()?.periods })
    };
    phrases.filter_map(mention).collect()
}

pub(crate) fn period((first, length): (Date, Span), now: &ZonedDateTime) -> Option<Period> {
    let midnight =
        |day: Date| Some(day.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp().as_millisecond());
    Some(Period { start: midnight(first)?, end: midnight(first.checked_add(length).ok()?)? })
}

fn year(word: &str) -> Option<i16> {
    word.parse().ok().filter(|year| word.len() == 4 && (1970..2100).contains(year))
}

fn month(word: &str) -> Option<i8> {
    let is_it = |name: &&str| *name == word || (matches!(word.len(), 3 | 4) && name.starts_with(word));
    MONTHS.iter().position(is_it).map(|at| at as i8 + 1)
}

fn day(word: &str) -> Option<i8> {
    let digits = ["st", "nd", "rd", "th"].iter().find_map(|end| word.strip_suffix(end)).unwrap_or(word);
    digits.parse().ok().filter(|day| (1..=31).contains(day))
}

fn number(word: &str) -> Option<i64> {
    COUNTS.iter().position(|count| *count == word).map(|at| at.max(1) as i64).or_else(|| word.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wednesday() -> ZonedDateTime {
        jiff::civil::date(2026, 4, 15).at(12, 0, 0, 0).to_zoned_datetime(jiff::tz::TimeZone::UTC).unwrap()
    }

    fn days(period: Period) -> String {
        [period.start, period.end]
            .map(|at| Timestamp::from_millisecond(at).unwrap().strftime("%F").to_string())
            .join(" ")
    }

    #[test]
    fn dates_are_found_in_questions() {
        for (text, expected) in [
            ("what broke in March?", "2026-03-01 2026-04-01"),
            ("in December", "2025-12-01 2026-01-01"),
            ("last April", "2025-04-01 2025-05-01"),
            ("on 7 May, 2023", "2023-05-07 2023-05-08"),
            ("the 3rd of June", "2025-06-03 2025-06-04"),
            ("Nov 6th, 2023", "2023-11-06 2023-11-07"),
            ("May of 2022", "2022-05-01 2022-06-01"),
            ("during 2024", "2024-01-01 2025-01-01"),
            ("the 2026-02-28 outage", "2026-02-28 2026-03-01"),
            ("2026-02", "2026-02-01 2026-03-01"),
            ("last week", "2026-04-06 2026-04-13"),
            ("Yesterday", "2026-04-14 2026-04-15"),
            ("two months ago", "2026-02-01 2026-03-01"),
            ("the past 3 days", "2026-04-12 2026-04-16"),
            ("last Monday", "2026-04-13 2026-04-14"),
            ("since February", "2026-02-01 2026-04-15"),
            ("上周的缓存问题", "2026-04-06 2026-04-13"),
            ("11月の障害", "2025-11-01 2025-12-01"),
            ("this may march on port 2048, in the last commit", ""),
            ("31 February 2026, 99999999999999999 years ago", "2026-02-01 2026-03-01"),
        ] {
            let found = mentions(text, &wednesday());
            let first = found.first().and_then(|mention| mention.periods.first());
            assert_eq!(first.copied().map(days).unwrap_or_default(), expected, "{text}");
        }
    }

    #[test]
    fn a_flag_is_a_date_and_nothing_else() {
        let start = |text| Period::parse(text, &wednesday()).map(|period| days(period)[..10].to_owned());
        for (text, expected) in [
            ("3d", "2026-04-12"),
            ("2025", "2025-01-01"),
            ("march", "2026-03-01"),
            ("2026-01-02T03:04:05Z", "2026-01-02"),
        ] {
            assert_eq!(start(text).as_deref(), Some(expected), "{text}");
        }
        assert_eq!(
            ["soon", "2026-13", "2026-02-30", "today or so", "so today", ""].map(start),
            [const { None }; 6]
        );
    }
}
