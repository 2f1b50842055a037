//! Every skill with its standing, and what the gate said of the tasks that loaded it.

use std::collections::HashMap;

use serde::Serialize;
use th_error::Result;
use th_ingest::Scan;
use th_journal::{State, Task};

use crate::Library;
use crate::skill::Stage;
use crate::usage::tally;

#[derive(Serialize)]
#[serde(tag = "type", rename = "skill")]
pub struct Listed {
    pub name: String,
    pub group: String,
    pub description: String,
    /// probation, mature or archived; or a person's: written, edited or deleted.
    pub state: &'static str,
    pub loads: usize,
    pub opportunities: usize,
    pub with: Outcomes,
    pub without: Outcomes,
}

/// Of tasks that are done or blocked. The turns and the cost are means.
#[derive(Default, Serialize)]
pub struct Outcomes {
    pub tasks: usize,
    pub verified: usize,
    pub verified_rate: Option<f64>,
    pub turns: Option<f64>,
    pub cost_usd: Option<f64>,
}

impl Library {
    /// By group and name, with no counts.
    pub fn index(&self) -> Result<Vec<Listed>> {
        let (_turn, skills) = (self.desk.turn()?, self.skills()?);
        let mut on_shelf: HashMap<String, String> = self.shelf.descriptions().into_iter().collect();
        let listed = |name, group, description, state| Listed {
            name,
            group,
            description,
            state,
            loads: 0,
            opportunities: 0,
            with: Outcomes::default(),
            without: Outcomes::default(),
        };
        let mut all = Vec::new();
        for skill in skills.into_values() {
            let found = on_shelf.remove(&skill.name);
            let state = match skill.stage {
                _ if !self.shelf.holds(&skill.name, &skill.on_disk()) => {
                    found.as_ref().map_or("deleted", |_| "edited")
                }
                Stage::Probation => "probation",
                Stage::Mature => "mature",
                Stage::Archived => "archived",
            };
            all.push(listed(skill.name, skill.group, found.unwrap_or(skill.description), state));
        }
        all.extend(
            on_shelf
                .into_iter()
                .map(|(name, description)| listed(name, "by-hand".into(), description, "written")),
        );
        all.sort_by(|a, b| (&a.group, &a.name).cmp(&(&b.group, &b.name)));
        Ok(all)
    }

    pub fn list(&self) -> Result<Vec<Listed>> {
        Scan::usual(&self.desk.home).run(&self.desk.store)?;
        let (mut all, skills, usage) = (self.index()?, self.skills()?, self.usage()?);
        let ended = self
            .desk
            .journal()?
            .map_or(Ok(Vec::new()), |journal| journal.list(&[State::Done, State::Blocked]))?;
        let ended: HashMap<&str, &Task> =
            ended.iter().filter(|task| !task.is_auxiliary()).map(|task| (&*task.id, task)).collect();
        for listed in &mut all {
            let since = skills.get(&listed.name).map(|skill| skill.since).unwrap_or_default();
            (listed.loads, listed.opportunities) = tally(&usage, &listed.name, since);
            let outcomes = |is_loaded: bool| {
                let uses = usage.iter().filter(|usage| usage.loaded.contains(&listed.name) == is_loaded);
                Outcomes::of(&Vec::from_iter(
                    uses.filter_map(|usage| ended.get(usage.task.as_deref()?).copied()),
                ))
            };
            (listed.with, listed.without) = (outcomes(true), outcomes(false));
        }
        Ok(all)
    }
}

impl Listed {
    pub fn is_on_the_shelf(&self) -> bool {
        !matches!(self.state, "archived" | "deleted")
    }
}

impl Outcomes {
    fn of(tasks: &[&Task]) -> Outcomes {
        let mean = |figure: fn(&Task) -> Option<f64>| {
            let known: Vec<f64> = tasks.iter().filter_map(|task| figure(task)).collect();
            (!known.is_empty()).then(|| (known.iter().sum::<f64>() / known.len() as f64 * 1e4).round() / 1e4)
        };
        Outcomes {
            tasks: tasks.len(),
            verified: tasks.iter().filter(|task| task.verified).count(),
            verified_rate: mean(|task| Some(u8::from(task.verified).into())),
            turns: mean(|task| Some(task.turns.into())),
            cost_usd: mean(|task| task.cost_usd),
        }
    }
}
