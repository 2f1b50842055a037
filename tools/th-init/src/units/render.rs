//! From `units.toml` to the text of unit files.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use th_error::{Error, Result};
use toml::Value;

/// The limit of systemd, and of most file systems.
const LONGEST_NAME: usize = 255;

type Section = BTreeMap<String, Value>;

#[derive(Deserialize)]
pub struct Description {
    stop_margin_seconds: u64,
    pub units: BTreeMap<String, Unit>,
    service: Section,
    daemon: Section,
    daemon_unit: Section,
    job: Section,
    timer: Section,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unit {
    about: String,
    pub command: Vec<String>,
    pub needs: Option<Feature>,
    calendar: Option<String>,
    #[serde(default)]
    service: Section,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feature {
    Slack,
    Memory,
}

/// What is particular to one team on one machine.
pub struct Site<'a> {
    pub team: &'a str,
    pub fleet: &'a Path,
    pub environment: &'a [(&'a str, String)],
    pub drain: Duration,
}

pub struct File {
    pub name: String,
    pub text: String,
    /// False for a job, which its timer starts.
    pub is_enabled: bool,
}

impl Description {
    pub fn built_in() -> Description {
        toml::from_str(include_str!("../../../../nixos-module/units.toml")).expect("the tests read it too")
    }

    pub fn files(&self, name: &str, unit: &Unit, site: &Site) -> Result<Vec<File>> {
        let stem = format!("th-{}-{name}", in_a_unit_name(site.team));
        if stem.len() + ".service".len() > LONGEST_NAME {
            let message = format!("the team's name `{}` is too long for a systemd unit", site.team);
            return Err(Error::new("long-name", message).hint(
                "give the team's folder a shorter name; a letter outside ASCII takes the room of 8 or more",
            ));
        }
        let head = format!("[Unit]\nDescription=th {} for {}\n", unit.about, in_prose(site.team));
        let mut settings = self.service.clone();
        settings.extend(if unit.calendar.is_some() { &self.job } else { &self.daemon }.clone());
        settings.extend(unit.service.clone());
        let body = format!("\n[Service]\n{}{}", launch(unit, site)?, lines(&settings));
        let file = |kind, text, is_enabled| File { name: format!("{stem}.{kind}"), text, is_enabled };
        let install = |target| format!("\n[Install]\nWantedBy={target}.target\n");
        Ok(match &unit.calendar {
            Some(calendar) => {
                let timer = format!("{head}\n[Timer]\nOnCalendar={calendar}\n{}", lines(&self.timer));
                vec![file("service", head + &body, false), file("timer", timer + &install("timers"), true)]
            }
            None => {
                let stop = site.drain.as_secs() + self.stop_margin_seconds;
                let text = format!("{head}{}{body}TimeoutStopSec={stop}\n", lines(&self.daemon_unit));
                vec![file("service", text + &install("default"), true)]
            }
        })
    }
}

fn launch(unit: &Unit, site: &Site) -> Result<String> {
    let program = site.fleet.join(&unit.command[0]).display().to_string();
    if program.contains(|c: char| c.is_control() || "\"'\\".contains(c)) {
        return Err(Error::new("odd-path", format!("systemd cannot start {program}"))
            .hint("install th in a folder without quotes or backslashes in its path"));
    }
    let words: Vec<String> =
        [&program].into_iter().chain(&unit.command[1..]).map(|word| quote(word)).collect();
    // The colon keeps systemd from expanding `$`.
    let mut text = format!("ExecStart=:{}\n", words.join(" "));
    for (name, value) in site.environment {
        let _ = writeln!(text, "Environment={}", quote(&format!("{name}={value}")));
    }
    Ok(text)
}

fn lines(section: &Section) -> String {
    let line = |(key, value): (&String, &Value)| match value {
        Value::Boolean(flag) => format!("{key}={flag}\n"),
        Value::Integer(number) => format!("{key}={number}\n"),
        text => format!("{key}={}\n", text.as_str().expect("a setting is a flag, a number or text")),
    };
    section.iter().map(line).collect()
}

fn quote(word: &str) -> String {
    let escape = |c: char| match c {
        '%' => "%%".into(),
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_ascii_control() => format!("\\x{:02x}", c as u8),
        _ => c.to_string(),
    };
    format!("\"{}\"", word.chars().map(escape).collect::<String>())
}

/// A description has no quoting, and a backslash at its end would swallow the next line.
fn in_prose(text: &str) -> String {
    text.replace(|c: char| c.is_control() || c == '\\', " ").replace('%', "%%")
}

/// As `systemd-escape` does, but a dash stays readable.
fn in_a_unit_name(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    text.bytes()
        .map(|byte| if is_plain(byte) { char::from(byte).into() } else { format!("\\x{byte:02x}") })
        .collect()
}
