//! `configs/team.yaml`. Every limit is finite: no spelling of one means "no limit".

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use serde::de::{self, Deserializer};
use serde::{Deserialize, de::value::MapAccessDeserializer};

use crate::yaml::{self, duration, some_duration};

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub project: PathBuf,
    pub land: Land,
    /// `local`, or a postgres:// URL.
    pub journal: Option<String>,
    /// The git remote through which work travels between the hosts of such a journal, or `none`.
    pub remote: String,
    #[serde(deserialize_with = "yaml::or_empty")]
    pub limits: Limits,
    #[serde(deserialize_with = "yaml::or_empty")]
    pub notify: Notify,
    #[serde(deserialize_with = "yaml::or_empty")]
    pub learning: Learning,
    /// Whether the team uses Slack, and memory: what `th-init --no-slack --no-memory` records.
    pub slack: bool,
    pub memory: bool,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            project: "work".into(),
            land: Land::Branch,
            journal: None,
            remote: "origin".into(),
            limits: Limits::default(),
            notify: Notify::default(),
            learning: Learning::default(),
            slack: true,
            memory: true,
        }
    }
}

/// Notes and learned skills.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Learning {
    /// Whether a model is asked for notes, and for skills.
    pub notes: bool,
    pub skills: bool,
    /// Who is asked. Unset, it is whoever did the work.
    pub persona: Option<String>,
    /// In characters.
    #[serde(deserialize_with = "positive")]
    pub briefing: usize,
    /// Whether th-run's Claude Code agents are told the rules of each file that they touch.
    pub rules_hook: bool,
    #[serde(deserialize_with = "positive")]
    pub tool_calls: usize,
    /// How many new skills bring on a pass that merges.
    #[serde(deserialize_with = "positive")]
    pub merge_after: usize,
    /// In opportunities.
    #[serde(deserialize_with = "positive")]
    pub probation: usize,
    #[serde(deserialize_with = "positive")]
    pub capacity: usize,
}

impl Default for Learning {
    fn default() -> Learning {
        Learning {
            notes: true,
            skills: true,
            persona: None,
            briefing: 4000,
            rules_hook: false,
            tool_calls: 50,
            merge_after: 5,
            probation: 30,
            capacity: 30,
        }
    }
}

/// Where notices go besides Slack.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notify {
    pub webhook: Option<String>,
    pub command: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    #[serde(deserialize_with = "positive")]
    pub jobs: usize,
    #[serde(deserialize_with = "positive")]
    pub chats: usize,
    /// Agent processes kept alive between the turns of their threads.
    pub idle_agents: usize,
    #[serde(deserialize_with = "positive")]
    pub turns: u32,
    #[serde(deserialize_with = "duration")]
    pub turn_time: Duration,
    #[serde(deserialize_with = "duration")]
    pub silence: Duration,
    /// Unset, it depends on the vendor.
    #[serde(deserialize_with = "some_duration")]
    pub first_output: Option<Duration>,
    /// How long a heavy thread is quiet before it is compacted.
    #[serde(deserialize_with = "duration")]
    pub compact_idle: Duration,
    /// How long running turns may go on after SIGTERM.
    #[serde(deserialize_with = "duration")]
    pub drain: Duration,
    #[serde(deserialize_with = "dollars")]
    pub task_usd: f64,
    #[serde(deserialize_with = "dollars")]
    pub day_usd: f64,
    #[serde(deserialize_with = "positive")]
    pub task_tokens: u64,
    #[serde(deserialize_with = "positive")]
    pub day_tokens: u64,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            jobs: 2,
            chats: 8,
            idle_agents: 4,
            turns: 10,
            turn_time: Duration::from_mins(30),
            silence: Duration::from_mins(10),
            first_output: None,
            compact_idle: Duration::from_mins(2),
            drain: Duration::from_secs(10),
            task_usd: 20.0,
            day_usd: 100.0,
            task_tokens: 5_000_000,
            day_tokens: 25_000_000,
        }
    }
}

impl Limits {
    /// The limits that decide what a night can cost. `jobs` replaces the setting.
    pub fn summary(&self, jobs: Option<usize>) -> String {
        let Limits { turns, task_usd, day_usd, task_tokens, day_tokens, .. } = self;
        format!(
            "{} at once; a task gets {turns} turns of {}, and ${task_usd} or {task_tokens} tokens; a day gets ${day_usd} or {day_tokens} tokens",
            jobs.unwrap_or(self.jobs),
            yaml::spell(self.turn_time),
        )
    }
}

fn positive<'de, D: Deserializer<'de>, T: FromStr + PartialOrd + Default>(source: D) -> Result<T, D::Error> {
    let text = yaml::scalar(source)?;
    let number = text.replace('_', "").parse().ok().filter(|number| *number > T::default());
    number.ok_or_else(|| de::Error::custom(format!("this limit is a whole number above zero, not `{text}`")))
}

fn dollars<'de, D: Deserializer<'de>>(source: D) -> Result<f64, D::Error> {
    let text = yaml::scalar(source)?;
    let amount = text.parse().ok().filter(|amount: &f64| amount.is_finite() && *amount > 0.0);
    amount.ok_or_else(|| {
        de::Error::custom(format!("this limit is an amount above zero such as 7.50, not `{text}`"))
    })
}

/// What happens to a task's branch once it has passed the gate.
#[derive(Clone, Debug, PartialEq)]
pub enum Land {
    Branch,
    Merge,
    Run(String),
}

// By hand, because a derived untagged enum cannot say which of its forms was meant.
impl<'de> Deserialize<'de> for Land {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Land, D::Error> {
        struct Forms;
        impl<'de> de::Visitor<'de> for Forms {
            type Value = Land;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("branch, merge or {run: COMMAND}")
            }

            fn visit_str<E: de::Error>(self, word: &str) -> Result<Land, E> {
                match word.to_lowercase().as_str() {
                    "branch" => Ok(Land::Branch),
                    "merge" => Ok(Land::Merge),
                    _ => Err(E::unknown_variant(word, &["branch", "merge", "{run: COMMAND}"])),
                }
            }

            fn visit_map<M: de::MapAccess<'de>>(self, map: M) -> Result<Land, M::Error> {
                #[derive(Deserialize)]
                #[serde(deny_unknown_fields)]
                struct Command {
                    run: String,
                }
                Ok(Land::Run(Command::deserialize(MapAccessDeserializer::new(map))?.run))
            }
        }
        source.deserialize_any(Forms)
    }
}
