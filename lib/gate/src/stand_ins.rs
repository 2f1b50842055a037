//! Entries of a report that are no tests, but stand for a file, class or block that failed as a whole.
//!
//! They go when the cause is mended, so their going is no removal, and their failing is no red test.

use std::cell::OnceCell;
use std::collections::HashMap;

use crate::junit::{Outcome, Outcomes};

/// Gradle's and gotestsum's.
const NAMES: [&str; 4] = ["initializationError", "executionError", "classMethod", "TestMain"];

/// The id that Surefire would give, `classname#`, for one that has a made-up name.
pub fn renamed(id: &str, outcome: Outcome, suite: &str) -> Option<String> {
    let (class, name) = id.split_once('#').filter(|_| outcome >= Outcome::Failed)?;
    NAMES.contains(&name).then(|| format!("{}#", if class.is_empty() { suite } else { class }))
}

/// Whether `id` stands for a whole file or suite that did not load, and if so its name.
pub fn unloaded<'a>(id: &'a str, outcome: &Outcome) -> Option<&'a str> {
    let (class, name) = id.split_once('#').filter(|_| *outcome >= Outcome::Failed)?;
    (class.is_empty() || name.is_empty() || class == name).then_some(if class.is_empty() {
        name
    } else {
        class
    })
}

/// Vitest's `describe` blocks. One whose set-up fails is listed under its bare name, and its tests are skipped.
pub struct Blocks<'a> {
    outcomes: &'a Outcomes,
    /// By file and name, whether any test in it ran.
    ran: OnceCell<HashMap<(&'a str, &'a str), bool>>,
}

impl<'a> Blocks<'a> {
    pub fn of(outcomes: &'a Outcomes) -> Blocks<'a> {
        Blocks { outcomes, ran: OnceCell::new() }
    }

    pub fn failed_to_start(&self, id: &'a str) -> bool {
        self.outcomes.get(id) == Some(&Outcome::Failed) && self.find(id) == Some(false)
    }

    pub fn ran(&self, id: &'a str) -> bool {
        self.find(id) == Some(true)
    }

    fn find(&self, id: &'a str) -> Option<bool> {
        let survey = || {
            let mut ran = HashMap::new();
            for (id, outcome) in self.outcomes {
                let (file, path) = id.split_once('#').unwrap_or_default();
                for block in path.rsplit(" > ").skip(1) {
                    *ran.entry((file, block)).or_default() |= *outcome != Outcome::Skipped;
                }
            }
            ran
        };
        self.ran.get_or_init(survey).get(&id.split_once('#')?).copied()
    }
}
