//! Every skill with its standing, and what the gate said of the tasks that loaded it.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use serde::Serialize;
use th_error::Result;
use th_ingest::Scan;
use th_journal::{State, Task};

use crate::Library;
use crate::skill::Stage;
use crate::usage::Tally;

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
        let ids: BTreeSet<&str> = usage.iter().filter_map(|usage| usage.task.as_deref()).collect();
        let tasks = self.desk.journal()?.map_or(Ok(Vec::new()), |journal| journal.those_of(&ids))?;
        let has_ended =
            |task: &&Task| matches!(task.state, State::Done | State::Blocked) && !task.is_auxiliary();
        let ended: HashMap<&str, &Task> =
            tasks.iter().filter(has_ended).map(|task| (&*task.id, task)).collect();
        // One pass over the uses serves every skill: those without it are the rest.
        let (mut total, mut by_skill) = (Sums::default(), HashMap::<&str, Sums>::new());
        for usage in &usage {
            let Some(task) = usage.task.as_deref().and_then(|id| ended.get(id)) else { continue };
            total.add(task);
            usage.loaded.iter().for_each(|name| by_skill.entry(name).or_default().add(task));
        }
        let tally = Tally::of(&usage);
        for listed in &mut all {
            let since = skills.get(&listed.name).map_or(Timestamp::UNIX_EPOCH, |skill| skill.since);
            (listed.loads, listed.opportunities) = tally.since(&listed.name, since);
            let with = by_skill.remove(&*listed.name).unwrap_or_default();
            (listed.with, listed.without) = (with.outcomes(), total.less(with).outcomes());
        }
        Ok(all)
    }
}

impl Listed {
    pub fn is_on_the_shelf(&self) -> bool {
        !matches!(self.state, "archived" | "deleted")
    }
}

#[derive(Clone, Copy, Default)]
struct Sums {
    tasks: usize,
    verified: usize,
    turns: u64,
    priced: usize,
    usd: f64,
}

impl Sums {
    fn add(&mut self, task: &Task) {
        self.tasks += 1;
        self.verified += usize::from(task.verified);
        self.turns += u64::from(task.turns);
        self.priced += usize::from(task.cost_usd.is_some());
        self.usd += task.cost_usd.unwrap_or(0.0);
    }

    fn less(self, part: Sums) -> Sums {
        Sums {
            tasks: self.tasks - part.tasks,
            verified: self.verified - part.verified,
            turns: self.turns - part.turns,
            priced: self.priced - part.priced,
            usd: (self.usd - part.usd).max(0.0),
        }
    }

    fn outcomes(self) -> Outcomes {
        let mean = |sum: f64, count: usize| (count > 0).then(|| (sum / count as f64 * 1e4).round() / 1e4);
        Outcomes {
            tasks: self.tasks,
            verified: self.verified,
            verified_rate: mean(self.verified as f64, self.tasks),
            turns: mean(self.turns as f64, self.tasks),
            cost_usd: mean(self.usd, self.priced),
        }
    }
}
