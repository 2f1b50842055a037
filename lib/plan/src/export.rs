//! A plan's state, as a feature list and a progress log.

use std::collections::HashMap;
use std::fmt::Write;

use serde_json::json;
use th_error::Result;
use th_journal::{Plan, Task, money};

use crate::features;

/// The feature list `text` with each `passes` brought up to date, and every other byte as it was.
pub fn updated(text: &str, plan: &Plan, tasks: &[Task]) -> Result<String> {
    let by_id: HashMap<&str, &Task> = tasks.iter().map(|task| (plan.id_of(task), task)).collect();
    let offset = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
    let (mut updated, mut copied) = (String::new(), 0);
    for feature in features::objects(text.trim_start_matches('\u{feff}'))?.1 {
        let Some(task) = by_id.get(feature.id()?.as_str()) else { continue };
        // The gate has said nothing about what was written into the file since.
        let (description, checks) = (feature.text("description")?, feature.checks()?);
        let passes = task.passes()
            && task.brief.starts_with(&description)
            && checks.iter().all(|check| task.checks.contains(check));
        let (start, length, new) = match feature.raw_field("passes") {
            Some(old) => (offset(old.get()), old.get().len(), passes.to_string()),
            None => (offset(feature.raw.get()) + 1, 0, format!("\"passes\": {passes}, ")),
        };
        updated.extend([&text[copied..start], &new]);
        copied = start + length;
    }
    Ok(updated + &text[copied..])
}

/// A feature list for a plan that did not come from one.
pub fn fresh(plan: &Plan, tasks: &[Task]) -> String {
    let feature = |task: &Task| json!({"id": plan.id_of(task), "category": "feature", "description": task.title, "steps": [], "notes": task.brief, "checks": task.checks, "passes": task.passes()});
    format!(
        "{:#}\n",
        json!({"project_name": plan.name, "features": tasks.iter().map(feature).collect::<Vec<_>>()})
    )
}

pub fn progress_log(plan: &Plan, tasks: &[Task]) -> String {
    let passing = tasks.iter().filter(|task| task.passes()).count();
    let mut log = format!("# {}: {passing} of {} pass\n", plan.name, tasks.len());
    for task in tasks {
        let state = if task.verified { "done, verified".into() } else { task.state.name().replace('_', " ") };
        let facts = [
            Some(format!("task {}, {state}, {:.0}", task.id, task.since)),
            (task.turns > 0)
                .then(|| format!("turns: {}, cost: {}", task.turns, money(task.cost_usd, task.tokens))),
            task.branch
                .as_ref()
                .zip(task.commit.as_ref())
                .map(|(branch, commit)| format!("{branch} at {commit:.12}")),
            task.reason.clone(),
            task.question.clone(),
            task.result.clone(),
        ];
        let body = facts.into_iter().flatten().collect::<Vec<String>>().join("\n");
        let _ = writeln!(log, "\n## {}", task.title);
        log.extend(
            body.lines()
                .map(|line| format!("  {}\n", line.replace(|c: char| c.is_control() && c != '\t', ""))),
        );
    }
    log
}
