//! Reads when a usage limit ends from a vendor's error text, for errors that state it nowhere else.
//!
//! Only text from an error event is ever passed here, never an agent's own words.

use std::time::Duration;

use jiff::civil::Time;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan, ZonedDateTime};
use regex_lite::Regex;

/// `None` if the text names no time, or a doubtful one. A time with no zone is in that of `now`.
pub fn parse(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let find = |pattern: &str| Regex::new(pattern).expect("the patterns are valid").captures(text);
    if let Some(epoch) = find(r"limit reached\|(\d{9,11})") {
        return Timestamp::from_second(epoch[1].parse().ok()?).ok();
    }
    if let Some(wait) = find(r"(?i)try again in ((?:\d+ (?:day|hour|minute|second)s? ?)+)") {
        return now.checked_add(wait[1].trim().parse::<jiff::Span>().ok()?).ok().map(|time| time.timestamp());
    }
    let found = find(
        r"(?ix) (?:resets|try\ again\ at) \ (?:at\ )?
          (?: (?<word>[a-z]{3})[a-z]* (?:\ (?<day>\d{1,2})(?:st|nd|rd|th)?)? ,? (?:\ (?<year>\d{4}))? \ (?:at\ )? )?
          (?<hour>\d{1,2}) (?::(?<minute>\d\d))? \ ?(?<half>am|pm) (?:\ \((?<zone>[^)]+)\))?",
    )?;
    let part = |name| found.name(name).map(|part| part.as_str());
    let number = |name| part(name).and_then(|digits| digits.parse::<i16>().ok());
    let zone = part("zone").map_or(Some(now.time_zone().clone()), |name| TimeZone::get(name).ok())?;
    let hour = number("hour")? % 12 + if part("half")?.eq_ignore_ascii_case("pm") { 12 } else { 0 };
    let time = Time::new(hour as i8, number("minute").unwrap_or(0) as i8, 0, 0).ok()?;

    let is_named = |date: &jiff::civil::Date| {
        let spelled = date.strftime(if part("day").is_some() { "%b" } else { "%a" }).to_string();
        part("word").is_none_or(|word| word.eq_ignore_ascii_case(&spelled))
            && number("day").is_none_or(|day| day == i16::from(date.day()))
            && number("year").is_none_or(|year| year == date.year())
    };
    // A limit can outlast its stated time by a little. That is doubt, not a wait until tomorrow.
    let lately = now.timestamp() - Duration::from_hours(1);
    let days = lately.to_zoned_datetime(zone.clone()).date().series(1.day()).take(40).filter(is_named);
    let mut moments = days.filter_map(|date| date.to_datetime(time).to_zoned_datetime(zone.clone()).ok());
    moments
        .find(|moment| moment.timestamp() > lately)
        .map(|moment| moment.timestamp())
        .filter(|time| *time > now.timestamp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reset_times_are_read_in_their_own_zone() {
        // A rule and no name, so that the test needs no zone database.
        let new_york = TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap();
        let cases = [
            ("2027-06-01T12:00Z", "You've hit your limit · resets 10pm (ZONE)", Some("2027-06-02T02:00:00Z")),
            (
                "2027-06-01T12:00Z",
                "You've hit your session limit · resets 5:30pm (ZONE)",
                Some("2027-06-01T21:30:00Z"),
            ),
            ("2027-06-02T03:30Z", "You've hit your limit · resets 12am (ZONE)", Some("2027-06-02T04:00:00Z")),
            (
                "2026-12-31T23:00Z",
                "You've hit your limit · resets Jan 15, 8am (ZONE)",
                Some("2027-01-15T13:00:00Z"),
            ),
            ("2027-03-14T03:00Z", "You've hit your limit · resets 8am (ZONE)", Some("2027-03-14T12:00:00Z")),
            ("2027-11-07T02:00Z", "You've hit your limit · resets 8am (ZONE)", Some("2027-11-07T13:00:00Z")),
            ("2027-06-01T21:05Z", "You've hit your weekly limit · resets 5pm (ZONE)", None),
            ("2027-06-01T12:00Z", "resets Monday 9am", Some("2027-06-07T13:00:00Z")),
            ("2027-06-01T12:00Z", "Claude AI usage limit reached|1811900000", Some("2027-06-02T01:33:20Z")),
            (
                "2027-06-01T12:00Z",
                "or try again in 2 days 17 hours 14 minutes.",
                Some("2027-06-04T05:14:00Z"),
            ),
            ("2026-07-20T12:00Z", "or try again at Jul 23rd, 2026 4:15 AM.", Some("2026-07-23T08:15:00Z")),
            ("2027-06-01T12:00Z", "or try again at Jul 23rd, 2026 4:15 AM.", None),
            ("2027-06-01T12:00Z", "or try again at 4:50 PM.", Some("2027-06-01T20:50:00Z")),
            ("2027-06-01T12:00Z", "resets 10pm (Mars/Olympus)", None),
            ("2027-06-01T12:00Z", "You've hit your limit", None),
        ];
        for (now, text, expected) in cases {
            let now: Timestamp = now.parse().unwrap();
            let expected = expected.map(|time| time.parse().unwrap());
            let local = parse(&text.replace(" (ZONE)", ""), &now.to_zoned_datetime(new_york.clone()));
            assert_eq!(local, expected, "{text}");
            if text.contains("ZONE") && TimeZone::get("America/New_York").is_ok() {
                let on_a_utc_host =
                    parse(&text.replace("ZONE", "America/New_York"), &now.to_zoned_datetime(TimeZone::UTC));
                assert_eq!(on_a_utc_host, expected, "{text}");
            }
        }
    }
}
