//! Where one task stands in its graph, and where each verdict takes it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use th_error::Result;
use th_team::{Access, Persona, Roster};

use crate::graph::ANOTHER;
use crate::{END, Graph, Step};

/// A task's own copy of its workflow, so that editing the file does not disturb it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Walk {
    /// Empty while its playbook is being compiled.
    pub graph: Graph,
    /// The task's own persona, and the one that `another` stands for.
    pub own: String,
    pub another: String,
    /// One step, or several side by side.
    pub at: Vec<String>,
    /// Of those side by side, the ones that have spoken.
    pub verdicts: BTreeMap<String, Verdict>,
    pub visits: BTreeMap<String, u32>,
    /// The latest step whose work the others judge, and its last note.
    pub maker: Option<(String, String)>,
    /// Every step has passed. Only the gate and the landing are left, and `at` answers for them.
    pub has_ended: bool,
    /// The operator has asked for more since the maker last worked, so the end leads back to it.
    pub is_outdated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Blocked,
    Revise,
    Done,
}

/// How much of the gate stands at the end of a step. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// The step's own checks.
    Step,
    /// The project's checks.
    Project,
    /// The task's checks, since no later step can change a file.
    Task,
    /// Signatures and the landing.
    Landing,
}

impl Walk {
    /// A walk for the persona `own`, with no graph yet.
    pub fn cast(roster: &Roster, own: &Persona) -> Walk {
        let is_named_for_it = |persona: &Persona| roster.named("reviewer") == Some(persona);
        let fitness = |persona: &&Persona| {
            (is_named_for_it(persona), persona.vendor != own.vendor, persona.rights.access == Access::Read)
        };
        let others =
            roster.all().iter().rev().filter(|other| *other != own && own.rights.cover(&other.rights));
        let another = others.max_by_key(fitness).unwrap_or(own);
        Walk { own: own.name.clone(), another: another.name.clone(), ..Walk::default() }
    }

    pub fn begin(&mut self, graph: Graph) {
        self.graph = graph;
        self.enter(self.graph.start.clone());
    }

    /// The one step that is to be worked now.
    pub fn step(&self) -> Option<&Step> {
        self.graph.step(self.at.first().filter(|_| self.at.len() == 1)?)
    }

    /// The steps that are to be worked side by side, and have yet to speak.
    pub fn side_by_side(&self) -> impl Iterator<Item = &Step> {
        let unheard = self.at.iter().filter(|id| self.at.len() > 1 && !self.verdicts.contains_key(*id));
        unheard.filter_map(|id| self.graph.step(id))
    }

    pub fn persona_of<'a>(&'a self, step: &'a Step) -> &'a str {
        match step.persona.as_deref() {
            None => &self.own,
            Some(ANOTHER) => &self.another,
            Some(name) => name,
        }
    }

    /// Whether `step` is waiting for a verdict, and has an edge for this one.
    pub fn accepts(&self, step: &str, verdict: Verdict) -> bool {
        let is_open = self.at.iter().any(|id| id == step) && !self.verdicts.contains_key(step);
        is_open
            && !self.has_ended
            && self.graph.step(step).is_some_and(|step| !edge(step, verdict).is_empty())
    }

    /// Takes a verdict that it [`Walk::accepts`]. Side by side, the worst decides once all have spoken.
    pub fn follow(&mut self, id: &str, verdict: Verdict, note: &str) {
        let step = |id: &str| self.graph.step(id).expect("a walk stands on steps of its graph");
        let writes = |step: &Step| !step.read_only;
        let outranks_the_maker = writes(step(id))
            || (step(id).revise.is_empty() && self.maker.as_ref().is_none_or(|(id, _)| !writes(step(id))));
        if outranks_the_maker {
            (self.maker, self.is_outdated) = (Some((id.into(), note.into())), false);
        }
        self.verdicts.insert(id.into(), verdict);
        let heard: Option<Vec<_>> = self.at.iter().map(|id| Some((*self.verdicts.get(id)?, id))).collect();
        let Some((verdict, id)) = heard.into_iter().flatten().min_by_key(|(verdict, _)| *verdict) else {
            return;
        };
        match edge(step(id), verdict).to_vec() {
            to if to == [END] => {
                self.at = vec![self.maker.as_ref().map_or(id, |(maker, _)| maker).clone()];
                self.verdicts.clear();
                self.has_ended = true;
                if self.is_outdated {
                    self.reopen();
                }
            }
            to => self.enter(to),
        }
    }

    /// Goes back to work on a walk that had ended. Later steps will judge that work again.
    pub fn reopen(&mut self) {
        if self.has_ended {
            self.enter(self.at.clone());
        }
    }

    /// Gives the present step's role to `persona`, for all later visits too.
    pub fn recast(&mut self, persona: &str) {
        let id = self.step().map(|step| step.id.clone());
        match self
            .graph
            .steps
            .iter_mut()
            .find(|step| Some(&step.id) == id.as_ref())
            .and_then(|step| step.persona.as_mut())
        {
            Some(name) => *name = persona.into(),
            None if self.another == persona => std::mem::swap(&mut self.own, &mut self.another),
            None => self.own = persona.into(),
        }
    }

    pub fn writes(&self) -> bool {
        self.graph.steps.iter().any(|step| !step.read_only)
    }

    /// Counts the visits anew.
    pub fn forgive(&mut self) {
        self.visits = self.at.iter().map(|id| (id.clone(), 1)).collect();
    }

    /// The step that it stands on beyond its cap, if any.
    pub fn over_cap(&self) -> Option<&Step> {
        let mut steps = self.at.iter().filter_map(|id| self.graph.step(id));
        steps.find(|step| step.visits.is_some_and(|cap| self.visits.get(&step.id) > Some(&cap)))
    }

    /// The graph with `more` where its end was.
    pub fn extended(&self, more: Graph, roster: &Roster) -> Result<Graph> {
        if more.steps.is_empty() {
            return more.checked(roster);
        }
        let mut graph = self.graph.clone();
        graph.steps.iter_mut().filter(|step| step.is_last()).for_each(|step| step.done = more.start.clone());
        graph.steps.extend(more.steps);
        graph.checked(roster)
    }

    /// Takes over an [`Walk::extended`] graph, whose new steps begin at `start`.
    pub fn extend(&mut self, graph: Graph, start: &[String]) {
        self.graph = graph;
        if self.has_ended {
            self.enter(start.to_vec());
        }
    }

    pub fn scope(&self) -> Scope {
        let Some(step) = self.step().filter(|_| !self.has_ended) else { return Scope::Landing };
        let ahead = self.graph.reach(&step.done, |step| step.done.iter().collect());
        if step.read_only {
            Scope::Step
        } else if step.is_last() {
            Scope::Landing
        } else if !step.gate {
            Scope::Step
        } else if ahead.iter().all(|step| step.read_only) {
            Scope::Task
        } else {
            Scope::Project
        }
    }

    fn enter(&mut self, steps: Vec<String>) {
        steps.iter().for_each(|id| *self.visits.entry(id.clone()).or_default() += 1);
        (self.at, self.has_ended) = (steps, false);
        self.verdicts.clear();
    }
}

fn edge(step: &Step, verdict: Verdict) -> &[String] {
    match verdict {
        Verdict::Done => &step.done,
        Verdict::Revise => &step.revise,
        Verdict::Blocked => &step.blocked,
    }
}
