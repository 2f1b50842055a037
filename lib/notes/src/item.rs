//! The kinds of must-remember items, and how each fades.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Mark;

/// An item that was said once falls to this in three half-lives, and is then dropped.
pub const FADED: f64 = 0.125;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Directive,
    Preference,
    Decision,
    Incident,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pinner {
    Operator,
    Agent,
}

impl Kind {
    pub const ALL: [Kind; 4] = [Kind::Directive, Kind::Preference, Kind::Decision, Kind::Incident];
    pub const NAMES: &[&str] = &["directive", "preference", "decision", "incident"];

    pub fn name(self) -> &'static str {
        Kind::NAMES[self as usize]
    }

    pub(crate) fn heading(self) -> &'static str {
        ["Directives", "Preferences", "Decisions", "Incidents"][self as usize]
    }

    /// The kind that a word or a heading names.
    pub fn named(heading: &str) -> Option<Kind> {
        let heading = heading.to_lowercase();
        Kind::ALL.into_iter().find(|kind| heading.trim_end_matches(['s', ':']) == kind.name())
    }

    /// Under a heading of a person's own, an item fades as a decision does.
    pub(crate) fn under(heading: &str) -> Kind {
        Kind::named(heading).unwrap_or(Kind::Decision)
    }

    /// Grows with each repetition, and halves with each half-life since the last.
    pub(crate) fn strength(self, mark: &Mark, now: Timestamp) -> f64 {
        let half_life_days = match self {
            Kind::Directive => 180.0,
            Kind::Incident => 90.0,
            Kind::Decision => 60.0,
            Kind::Preference => 30.0,
        };
        let days = mark.time.map_or(0, |time| (now.as_second() - time.as_second()).max(0)) as f64 / 86_400.0;
        (1.0 + f64::from(mark.count).log2()) * (-days / half_life_days).exp2()
    }
}
