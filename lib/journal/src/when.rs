//! Times as people write them: one moment, or a recurrence in a named zone.

use croner::Cron;
use croner::parser::{CronParser, Seconds};
use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use serde::{Deserialize, Serialize};
use th_error::{Error, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recurrence {
    pub cron: String,
    pub zone: String,
}

impl Recurrence {
    /// From five cron fields, or words such as `weekdays 9:30`. The zone defaults to the machine's.
    pub fn parse(text: &str, zone: Option<&str>) -> Result<Recurrence> {
        let zone = zone.map_or_else(|| Ok(TimeZone::system()), zone_named)?;
        let is_utc =
            zone.following(Timestamp::now()).next().is_none() && zone.to_offset(Timestamp::now()).is_zero();
        let name = zone.iana_name().or(is_utc.then_some("UTC")).ok_or_else(|| {
            Error::new("bad-time", "this machine's time zone has no name")
                .hint("give one, as in --zone Europe/Berlin")
        })?;
        let recurrence = Recurrence { cron: in_words(text).unwrap_or(text.trim().into()), zone: name.into() };
        recurrence.after(Timestamp::now()).map(|_| recurrence)
    }

    /// The first slot after `now`. Slots are counted on the wall clock, so one that a clock change repeats
    /// comes once, and one that it skips comes as much later.
    pub fn after(&self, now: Timestamp) -> Result<Timestamp> {
        let bad = |why: &dyn std::fmt::Display| {
            Error::new("bad-time", format!("`{}` is not a schedule: {why}", self.cron))
                .hint("write it like \"daily 02:30\", \"mon,thu 9am\", \"hourly\" or \"*/15 9-17 * * 1-5\"")
        };
        let zone = zone_named(&self.zone)?;
        let cron: Cron = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .build()
            .parse(&self.cron)
            .map_err(|why| bad(&why))?;
        // Just after a clock has jumped forward, the slots that it skipped may be still to come.
        let offset = [now, now - jiff::SignedDuration::from_hours(3)].map(|time| zone.to_offset(time));
        let mut slot = offset[0]
            .min(offset[1])
            .to_datetime(now)
            .round(
                jiff::civil::DateTimeRound::new().smallest(jiff::Unit::Minute).mode(jiff::RoundMode::Floor),
            )
            .map_err(|why| bad(&why))?;
        let mut first = Timestamp::MAX;
        loop {
            slot = cron.find_next_occurrence(&slot, false).map_err(|_| bad(&"that time never comes"))?;
            let time = zone.to_timestamp(slot).map_err(|why| bad(&why))?;
            if time > now {
                first = first.min(time);
                // A skipped slot that was moved may have been moved past the next one.
                if zone.to_datetime(time) == slot {
                    return Ok(first);
                }
            }
        }
    }
}

fn zone_named(name: &str) -> Result<TimeZone> {
    TimeZone::get(name).map_err(|_| {
        let known: Vec<String> = jiff::tz::db().available().map(|name| name.to_string()).collect();
        let city = |known: &&String| {
            known.rsplit('/').next().is_some_and(|city| city.eq_ignore_ascii_case(&name.replace(' ', "_")))
        };
        let example = known.iter().find(city).map_or("Europe/Berlin", String::as_str);
        Error::new("bad-time", format!("there is no time zone `{name}`"))
            .hint(format!("use a name such as {example}"))
    })
}

fn in_words(text: &str) -> Option<String> {
    const DAYS: [&str; 7] = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];
    let text = text.to_lowercase().replace(" am", "am").replace(" pm", "pm");
    let is_filler = |word: &&str| ["", "every", "at", "on", "and"].contains(word);
    let words: Vec<&str> = text.split([' ', ',']).filter(|word| !is_filler(word)).collect();
    if let ["hourly" | "hour"] = words[..] {
        return Some("0 * * * *".into());
    }
    let (clock, days) = words.split_last()?;
    let number = |word: &str| {
        let word = word.strip_suffix("ays").map_or(word.into(), |stem| format!("{stem}ay"));
        DAYS.iter().position(|day| word.len() >= 3 && day.starts_with(&word))
    };
    let day = |word: &&str| match (*word, word.split_once('-')) {
        ("daily" | "day", _) => Some("*".into()),
        ("weekdays" | "weekday", _) => Some("1-5".into()),
        ("weekends" | "weekend", _) => Some("0,6".into()),
        (_, Some((from, to))) => {
            Some(format!("{}-{}", number(from)?, Some(number(to)?).filter(|day| *day > 0).unwrap_or(7)))
        }
        (word, None) => number(word).map(|day| day.to_string()),
    };
    let (time, days) = (time_of_day(clock)?, days.iter().map(day).collect::<Option<Vec<String>>>()?);
    Some(format!(
        "{} {} * * {}",
        time.minute(),
        time.hour(),
        if days.is_empty() { "*".into() } else { days.join(",") }
    ))
}

fn time_of_day(word: &str) -> Option<Time> {
    ["%H:%M", "%I:%M%p", "%I%p"].iter().find_map(|format| Time::strptime(format, word).ok())
}

/// One moment: `now`, `22:00` (the next), `in 2h`, `2027-01-05 09:00` (local), or RFC 3339.
pub fn moment(text: &str) -> Result<Timestamp> {
    let (now, zone) = (Timestamp::now(), TimeZone::system());
    let (text, words) = (text.trim(), text.trim().to_lowercase().replace(" am", "am").replace(" pm", "pm"));
    let local = now.to_zoned_datetime(zone.clone());
    let on_day = |days: i64, time: Time| {
        zone.to_timestamp(local.date().checked_add(Span::new().days(days)).ok()?.to_datetime(time)).ok()
    };
    let relative = || {
        let span: Span = words.trim_start_matches("in ").parse().ok()?;
        Some(local.checked_add(span).ok()?.timestamp())
    };
    let found = (words == "now")
        .then_some(now)
        .or_else(|| {
            time_of_day(&words)
                .and_then(|time| on_day(0, time).filter(|today| *today > now).or(on_day(1, time)))
        })
        .or_else(|| on_day(1, time_of_day(words.strip_prefix("tomorrow ")?.trim_start_matches("at "))?))
        .or_else(|| text.parse().ok())
        .or_else(|| zone.to_timestamp(text.parse::<DateTime>().ok()?).ok())
        .or_else(relative);
    match found {
        Some(time) if time >= now - jiff::SignedDuration::from_mins(1) => Ok(time),
        Some(_) => {
            Err(Error::new("bad-time", format!("`{text}` has passed")).hint("give a later time, or `now`"))
        }
        None => Err(Error::new("bad-time", format!("`{text}` is not a time"))
            .hint("write it like 22:00, \"tomorrow 9am\", \"in 2h\" or \"2030-01-05 09:00\"")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The wall clock and the offset of each run from `from` until `to`, in Berlin.
    fn runs(text: &str, from: &str, to: &str) -> Vec<String> {
        let recurrence = Recurrence::parse(text, Some("Europe/Berlin")).unwrap();
        let all = std::iter::successors(Some(from.parse().unwrap()), |last| recurrence.after(*last).ok());
        let local = |time: Timestamp| {
            time.to_zoned_datetime(zone_named("Europe/Berlin").unwrap()).strftime("%d %H:%M%z").to_string()
        };
        all.skip(1).take_while(|time| *time < to.parse().unwrap()).map(local).collect()
    }

    #[test]
    fn each_local_slot_comes_once_across_clock_changes() {
        assert_eq!(
            runs("02:30", "2027-03-27T00:00Z", "2027-03-30T00:00Z"),
            ["27 02:30+0100", "28 03:30+0200", "29 02:30+0200"]
        );
        assert_eq!(runs("02:30", "2027-03-28T01:10Z", "2027-03-29T00:00Z"), ["28 03:30+0200"]);
        assert_eq!(
            runs("02:30", "2027-10-30T00:00Z", "2027-11-02T00:00Z"),
            ["30 02:30+0200", "31 02:30+0200", "01 02:30+0100"]
        );
        assert_eq!(
            runs("0,30 2,3 * * *", "2027-03-28T00:00Z", "2027-03-29T00:00Z"),
            ["28 03:00+0200", "28 03:30+0200"]
        );
        assert_eq!(
            runs("hourly", "2027-10-30T23:30Z", "2027-10-31T02:30Z"),
            ["31 02:00+0200", "31 03:00+0100"]
        );
        assert_eq!(
            runs("hourly", "2027-03-27T23:30Z", "2027-03-28T02:30Z"),
            ["28 01:00+0100", "28 03:00+0200", "28 04:00+0200"]
        );
    }

    #[test]
    fn plain_times_are_cron() {
        for (text, cron) in [
            ("9:05", "5 9 * * *"),
            ("Every day at 10 PM", "0 22 * * *"),
            ("weekdays 9am", "0 9 * * 1-5"),
            ("Mon, Thursdays 12:30am", "30 0 * * 1,4"),
            ("fri-sun 18:00", "0 18 * * 5-7"),
            ("*/15 9-17 * * 1-5", "*/15 9-17 * * 1-5"),
        ] {
            assert_eq!(Recurrence::parse(text, Some("UTC")).unwrap().cron, cron, "{text}");
        }
        for text in ["", "9", "25:00", "someday 9:00", "* * * * * *", "0 0 31 2 *"] {
            assert_eq!(Recurrence::parse(text, Some("UTC")).unwrap_err().code, "bad-time", "{text}");
        }
    }
}
