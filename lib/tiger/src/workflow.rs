//! A compiled workflow, as a graph of ours, and the step that its task has reached.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use th_error::Result;
use th_team::Team;
use th_workflow::{END, Graph, Step};

use crate::{files, unfit};

const DONE: &str = "__done__";
const ESCALATE: &str = "__escalate__";

pub enum Place {
    Uncompiled,
    At(Graph, String),
    /// With the step that gave up.
    Escalated(Graph, String),
    Ended,
}

#[derive(Deserialize)]
struct Orchestration {
    steps: Vec<String>,
    entrypoint: String,
    edges: HashMap<String, Edges>,
}

#[derive(Deserialize)]
struct Edges {
    on_approve: String,
    on_revise: String,
    on_block: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Head {
    persona: Option<String>,
    role: String,
    max_iters: Option<u32>,
    timeout_sec: Option<u64>,
}

#[derive(Deserialize)]
struct Walk {
    current: String,
    #[serde(default)]
    history: Vec<Move>,
}

#[derive(Deserialize)]
struct Move {
    step: String,
}

pub fn place(team: &Team, dir: &Path, remarks: &mut Vec<String>) -> Result<Place> {
    let (plan, walk) = (dir.join("orchestration.json"), dir.join("walk.json"));
    if !plan.exists() {
        return Ok(Place::Uncompiled);
    }
    let plan: Orchestration = files::json(&plan)?;
    let walk = if walk.exists() {
        files::json(&walk)?
    } else {
        Walk { current: plan.entrypoint.clone(), history: Vec::new() }
    };
    if walk.current == DONE {
        return Ok(Place::Ended);
    }
    let steps = plan.steps.iter().map(|id| step(dir, id, &plan)).collect::<Result<_>>()?;
    let mut graph = Graph { description: None, start: vec![plan.entrypoint.to_lowercase()], steps };
    // tigerharness appends steps without any edge to them.
    let reached: Vec<String> =
        graph.reach(&graph.start, Step::targets).iter().map(|step| step.id.clone()).collect();
    let orphans = graph.steps.extract_if(.., |step| !reached.contains(&step.id));
    remarks.extend(
        orphans
            .map(|step| format!("no edge led to the step {}, so add it with `th-journal append`", step.id)),
    );
    let graph = graph.checked(&team.roster)?;

    let gave_up = walk.history.last().filter(|_| walk.current == ESCALATE);
    let at = gave_up.map_or(&walk.current, |last| &last.step).to_lowercase();
    match graph.step(&at) {
        None => Err(unfit(format!("it is at `{at}`, which is no step"))),
        Some(_) if gave_up.is_some() => Ok(Place::Escalated(graph, at)),
        Some(_) => Ok(Place::At(graph, at)),
    }
}

fn step(dir: &Path, id: &str, plan: &Orchestration) -> Result<Step> {
    let file =
        files::entries(&dir.join("steps")).into_iter().find(|(name, _)| name.strip_suffix(".md") == Some(id));
    let ((_, file), edges) =
        file.zip(plan.edges.get(id)).ok_or_else(|| unfit(format!("the step {id} is missing")))?;
    let (head, body): (Head, _) = files::with_front_matter(&files::text(&file)?, &file)?;
    // A step of ours goes to the operator where it has no edge.
    let to_step = |to: &String| Vec::from_iter((to != DONE && to != ESCALATE).then(|| to.to_lowercase()));
    Ok(Step {
        id: id.to_lowercase(),
        persona: head.persona,
        instructions: if body.is_empty() { format!("Your role: {}", head.role) } else { body },
        read_only: false,
        checks: Vec::new(),
        gate: true,
        done: vec![if edges.on_approve == DONE { END.into() } else { edges.on_approve.to_lowercase() }],
        revise: to_step(&edges.on_revise),
        blocked: to_step(&edges.on_block),
        visits: Some(head.max_iters.unwrap_or(5).clamp(1, 100)),
        time: head.timeout_sec.map(|seconds| Duration::from_secs(seconds.clamp(1, 86_400))),
        yields: None,
    })
}
