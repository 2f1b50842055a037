//! Reads the YAML that people write, with errors that name the file, the line and a fix.

use std::fmt::Display;
use std::time::Duration;

use serde::de::{self, Deserialize, DeserializeOwned, Deserializer};
use serde_saphyr::{Error as YamlError, UserMessageFormatter};
use th_error::{Error, Result};

const LONGEST_TEXT: usize = 1 << 20;

/// Parses `text`. A file of nothing but comments gives the defaults.
pub fn parse<T: DeserializeOwned + Default>(text: &str, file: impl Display) -> Result<T> {
    if text.len() > LONGEST_TEXT {
        return Err(bad("a YAML file may be 1 MiB at most").hint("shorten it").at(file));
    }
    // These count what aliases repeat as well.
    let budget = serde_saphyr::budget! { max_nodes: 100_000, max_total_scalar_bytes: 4 * LONGEST_TEXT };
    let options = serde_saphyr::options! { budget: budget };
    let parsed: Option<T> = serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let error = error.without_snippet();
        let line = error.location().map_or(String::new(), |location| format!(":{}", location.line()));
        // It looks like a space, and the parser's complaint is about something else.
        let pasted =
            (1..).zip(text.lines()).find(|(_, line)| line.contains(":\u{a0}") || line.starts_with('\u{a0}'));
        match pasted {
            Some((number, _)) => bad("this line has a no-break space")
                .hint("type a plain one")
                .at(format_args!("{file}:{number}")),
            None => explain(error).at(format_args!("{file}{line}")),
        }
    })?;
    Ok(parsed.unwrap_or_default())
}

fn explain(error: &YamlError) -> Error {
    match error {
        YamlError::SerdeUnknownField { field, expected, .. } => {
            bad(format!("unknown key `{field}`")).suggest(field, expected.iter().copied())
        }
        YamlError::SerdeUnknownVariant { variant, expected, .. } => {
            bad(format!("unknown value `{variant}`")).suggest(variant, expected.iter().copied())
        }
        _ => {
            let message = error.render_with_formatter(&UserMessageFormatter);
            let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
            let is_a_count = ["invalid u32", "invalid u64", "invalid usize"].contains(&cause);
            bad(if is_a_count { "this takes a whole number, without quotes" } else { cause })
                .hint("correct that line, then try again")
        }
    }
}

pub fn bad(message: impl Into<String>) -> Error {
    Error::new("bad-config", message)
}

/// A scalar as written, whatever YAML would take it for. Empty if the value was left out.
pub fn scalar<'de, D: Deserializer<'de>>(source: D) -> Result<String, D::Error> {
    Ok(Option::<String>::deserialize(source)?.unwrap_or_default())
}

/// For a list or a map whose entries have all been commented out.
pub fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(source: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(source)?.unwrap_or_default())
}

/// As [`or_empty`], for a list whose entries are costly. It stops reading at the first too many.
pub fn short_list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(source: D) -> Result<Vec<T>, D::Error> {
    struct Short<T>(Vec<T>);
    impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Short<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a list")
        }

        fn visit_none<E: de::Error>(self) -> Result<Vec<T>, E> {
            Ok(self.0)
        }

        fn visit_some<D: Deserializer<'de>>(self, source: D) -> Result<Vec<T>, D::Error> {
            source.deserialize_seq(self)
        }

        fn visit_seq<S: de::SeqAccess<'de>>(mut self, mut list: S) -> Result<Vec<T>, S::Error> {
            while let Some(entry) = list.next_element()? {
                if self.0.len() == 1000 {
                    return Err(de::Error::custom("this list may have 1,000 entries at most"));
                }
                self.0.push(entry);
            }
            Ok(self.0)
        }
    }
    source.deserialize_option(Short(Vec::new()))
}

/// A list of texts, or a single one written without brackets.
pub fn one_or_many<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<String>, D::Error> {
    struct Forms;
    impl<'de> de::Visitor<'de> for Forms {
        type Value = Vec<String>;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a text or a list of texts")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<String>, E> {
            Ok(vec![text.into()])
        }

        fn visit_u64<E: de::Error>(self, number: u64) -> Result<Vec<String>, E> {
            Ok(vec![number.to_string()])
        }

        fn visit_unit<E: de::Error>(self) -> Result<Vec<String>, E> {
            Ok(Vec::new())
        }

        fn visit_seq<S: de::SeqAccess<'de>>(self, list: S) -> Result<Vec<String>, S::Error> {
            Vec::deserialize(de::value::SeqAccessDeserializer::new(list))
        }
    }
    source.deserialize_any(Forms)
}

/// A length of time above zero, with its unit: `90s`, `30m`, `1h 30m`.
pub fn duration<'de, D: Deserializer<'de>>(source: D) -> Result<Duration, D::Error> {
    const LONGEST: Duration = Duration::from_hours(24 * 30);
    let text = scalar(source)?;
    let span = text.to_lowercase().parse::<jiff::Span>().ok();
    span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok())
        .and_then(|duration| Duration::try_from(duration).ok())
        .filter(|duration| !duration.is_zero() && *duration <= LONGEST)
        .ok_or_else(|| {
            de::Error::custom(format!("`{text}` is not a time such as 90s, 30m or 2h (30 days at most)"))
        })
}

pub fn some_duration<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Duration>, D::Error> {
    duration(source).map(Some)
}

/// A duration as [`duration`] reads it.
pub fn spell(duration: Duration) -> String {
    format!("{:#}", jiff::SignedDuration::try_from(duration).unwrap_or(jiff::SignedDuration::MAX))
}

/// Plain where YAML could take it for nothing but text, and else quoted as JSON, which YAML reads.
pub fn quote(text: &str) -> String {
    let is_keyword =
        ["null", "true", "false", "yes", "no", "on", "off", "y", "n"].contains(&text.to_lowercase().as_str());
    let is_plain = text.starts_with(|c: char| c.is_alphabetic() || c == '/')
        && text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    if is_plain && !is_keyword { text.into() } else { serde_json::json!(text).to_string() }
}
