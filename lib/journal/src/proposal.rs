//! What a built-in workflow produces. The model proposes in a fenced block, and this validates.

use serde::{Deserialize, Serialize};
use th_error::{Error, Result};
use th_team::Team;
use th_workflow::{Graph, Product};

use crate::{Item, Task};

const MOST_TASKS: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proposal {
    Plan(Vec<Item>),
    Workflow(Graph),
}

impl Proposal {
    pub fn read(product: Product, reply: &str, team: &Team) -> Result<Proposal> {
        let block = last_block(reply).ok_or_else(|| bad("the reply has no fenced block".into()))?;
        match product {
            Product::Workflow => {
                Graph::parse(&block, "the graph")?.checked(&team.roster).map(Proposal::Workflow)
            }
            Product::Plan => plan(&block).map(Proposal::Plan),
        }
    }
}

fn plan(block: &str) -> Result<Vec<Item>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Proposed {
        title: String,
        brief: String,
        checks: Vec<String>,
    }
    let tasks: Vec<Proposed> =
        serde_json::from_str(block).map_err(|error| bad(format!("the list cannot be read: {error}")))?;
    if !(1..=MOST_TASKS).contains(&tasks.len()) {
        return Err(bad(format!("a plan has 1 to {MOST_TASKS} tasks")));
    }
    let item = |(number, Proposed { title, brief, checks }): (u32, Proposed)| {
        let is_empty = |check: &String| {
            matches!(check.trim(), "true" | ":" | "exit 0")
                || check.trim().starts_with("echo ") && !check.contains(['|', '&', ';'])
        };
        if checks.iter().all(is_empty) {
            return Err(bad(format!("task {number} has no check that could fail")));
        }
        let task = Task { title, brief, checks, ..Task::default() };
        task.validate().map_err(|error| bad(format!("task {number}: {}", error.message)))?;
        Ok(Item {
            id: number.to_string(),
            title: task.title,
            brief: task.brief,
            checks: task.checks,
            passes: false,
        })
    };
    (1..).zip(tasks).map(item).collect()
}

/// Only a fence in the first column counts, since instructions in YAML may hold indented ones.
fn last_block(reply: &str) -> Option<String> {
    let lines: Vec<&str> = reply.lines().collect();
    let fences: Vec<usize> = (0..lines.len()).filter(|index| lines[*index].starts_with("```")).collect();
    let [open, close] = *fences.as_chunks().0.last()?;
    Some(lines[open + 1..close].join("\n"))
}

fn bad(message: String) -> Error {
    Error::new("bad-proposal", message)
}
