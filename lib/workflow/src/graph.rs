//! `workflow/NAME.yaml`, as people write it and as a task keeps it.

use std::fmt::Display;
use std::time::Duration;

use serde::{Deserialize, Serialize, Serializer};
use th_error::Result;
use th_team::yaml::{self, one_or_many, or_empty};

/// Where the last `done` edge leads.
pub const END: &str = "end";
/// Where a `blocked` edge leads unless it names a step.
pub const OPERATOR: &str = "operator";
/// The persona of a step that should have a second pair of eyes, on whatever team it runs.
pub const ANOTHER: &str = "another";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Graph {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub start: Vec<String>,
    #[serde(deserialize_with = "or_empty")]
    pub steps: Vec<Step>,
}

/// An edge names one step, or several that run side by side.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub id: String,
    /// `None` for the task's own.
    pub persona: Option<String>,
    pub instructions: String,
    #[serde(default)]
    pub read_only: bool,
    #[serde(default, deserialize_with = "one_or_many")]
    pub checks: Vec<String>,
    /// False to leave the project's checks to a later step.
    #[serde(default = "yes")]
    pub gate: bool,
    #[serde(default, deserialize_with = "one_or_many")]
    pub done: Vec<String>,
    #[serde(default, deserialize_with = "one_or_many")]
    pub revise: Vec<String>,
    #[serde(default, deserialize_with = "one_or_many")]
    pub blocked: Vec<String>,
    pub visits: Option<u32>,
    /// Of the turns of one visit together.
    #[serde(default, deserialize_with = "yaml::some_duration", serialize_with = "spelled")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub yields: Option<Product>,
}

/// What a step of a built-in workflow proposes in its reply, for code to validate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Product {
    Plan,
    Workflow,
}

fn yes() -> bool {
    true
}

fn spelled<S: Serializer>(time: &Option<Duration>, sink: S) -> Result<S::Ok, S::Error> {
    time.map(yaml::spell).serialize(sink)
}

impl Graph {
    /// Reads a graph, and spells out the edges that were left to the order of its steps.
    pub fn parse(text: &str, file: impl Display) -> Result<Graph> {
        let mut graph: Graph = yaml::parse(text, file)?;
        let names = graph.steps.iter_mut().flat_map(|step| {
            [&mut step.done, &mut step.revise, &mut step.blocked].into_iter().flatten().chain([&mut step.id])
        });
        names.chain(&mut graph.start).for_each(|name| *name = name.trim().to_lowercase());
        if graph.start.is_empty() {
            graph.start.extend(graph.steps.first().map(|step| step.id.clone()));
        }
        // What follows is cubic, and `checked` refuses such a graph.
        if graph.steps.len() > crate::validate::MOST_STEPS {
            return Ok(graph);
        }
        let groups: Vec<Vec<String>> = graph.groups().map(<[String]>::to_vec).collect();
        for index in 0..graph.steps.len() {
            let (step, later) = graph.steps[index..].split_first_mut().expect("the index is in range");
            step.blocked.retain(|to| to != OPERATOR);
            if step.done.is_empty() {
                let is_beside = |other: &&Step| {
                    groups.iter().any(|group| group.contains(&step.id) && group.contains(&other.id))
                };
                let next = later.iter().find(|other| !is_beside(other));
                step.done.push(next.map_or(END.into(), |next| next.id.clone()));
            }
        }
        Ok(graph)
    }

    pub fn step(&self, id: &str) -> Option<&Step> {
        self.steps.iter().find(|step| step.id == id)
    }

    /// The sets of steps that run side by side.
    pub(crate) fn groups(&self) -> impl Iterator<Item = &[String]> {
        let edges = self.steps.iter().flat_map(|step| step.edges().map(|(_, to)| to));
        edges.chain([self.start.as_slice()]).filter(|to| to.len() > 1)
    }

    /// The steps that can come after any of `from`, along the edges that `follow` gives.
    pub fn reach<'a>(
        &'a self,
        from: impl IntoIterator<Item = &'a String>,
        follow: impl Fn(&'a Step) -> Vec<&'a String>,
    ) -> Vec<&'a Step> {
        let (mut reached, mut ahead) = (Vec::<&Step>::new(), Vec::from_iter(from));
        while let Some(id) = ahead.pop() {
            if let Some(step) = self.step(id).filter(|_| reached.iter().all(|step| step.id != *id)) {
                reached.push(step);
                ahead.extend(follow(step));
            }
        }
        reached
    }
}

impl Step {
    pub(crate) fn edges(&self) -> [(&'static str, &[String]); 3] {
        [("done", &self.done), ("revise", &self.revise), ("blocked", &self.blocked)]
    }

    pub fn targets(&self) -> Vec<&String> {
        self.edges().into_iter().flat_map(|(_, to)| to).collect()
    }

    pub fn is_last(&self) -> bool {
        self.done == [END]
    }
}
