//! Refuses a graph that could strand a task or run for ever, and names every fault at once.

use th_error::{Error, Result};
use th_team::{Access, Roster};

use crate::graph::{ANOTHER, OPERATOR};
use crate::{END, Graph, Step};

pub const MOST_STEPS: usize = 100;
const MOST_VISITS: u32 = 100;

impl Graph {
    /// The graph with each persona under its own name, if the graph is sound.
    pub fn checked(mut self, roster: &Roster) -> Result<Graph> {
        if !(1..=MOST_STEPS).contains(&self.steps.len()) {
            return Err(refusal(vec![format!("a workflow has 1 to {MOST_STEPS} `steps`")]));
        }
        let mut faults = Vec::new();
        for step in &mut self.steps {
            let Some(name) = &mut step.persona else { continue };
            match roster.pick(Some(name)) {
                Ok(persona) => {
                    name.clone_from(&persona.name);
                    step.read_only |= persona.rights.access == Access::Read;
                }
                Err(_) if name.eq_ignore_ascii_case(ANOTHER) => *name = ANOTHER.into(),
                Err(error) => faults.push(format!("step `{}`: {error}", step.id)),
            }
        }
        faults.extend(self.faults_of_form());
        if faults.is_empty() {
            faults = self.faults_of_route();
        }
        if faults.is_empty() { Ok(self) } else { Err(refusal(faults)) }
    }

    fn faults_of_form(&self) -> Vec<String> {
        let mut faults = Vec::from_iter(self.fault_of_edge("start", &self.start));
        for (index, step) in self.steps.iter().enumerate() {
            let is_word = |c: char| c.is_alphanumeric() || "-_".contains(c);
            let is_name = (1..=60).contains(&step.id.chars().count()) && step.id.chars().all(is_word);
            let rules = [
                (is_name, "an id is up to 60 letters, digits, - and _"),
                (![END, OPERATOR].contains(&step.id.as_str()), "that id is reserved"),
                (self.steps[..index].iter().all(|other| other.id != step.id), "that id is used twice"),
                (!step.instructions.trim().is_empty(), "its instructions are empty"),
                (step.checks.iter().all(|c| !c.trim().is_empty() && !c.contains('\0')), "a check is empty"),
                (step.visits.is_none_or(|cap| (1..=MOST_VISITS).contains(&cap)), "`visits` is from 1 to 100"),
                (step.yields.is_none(), "`yields` is for built-in workflows"),
            ];
            let broken = rules.into_iter().filter(|(holds, _)| !holds).map(|(_, rule)| rule.to_owned());
            let edges = step.edges().into_iter().filter_map(|(name, to)| self.fault_of_edge(name, to));
            faults.extend(broken.chain(edges).map(|fault| format!("step `{}`: {fault}", step.id)));
        }
        faults
    }

    fn fault_of_edge(&self, name: &str, to: &[String]) -> Option<String> {
        if to.iter().any(|id| id == END) {
            return (name != "done" || to.len() > 1).then(|| format!("only `done: {END}` leads to the end"));
        } else if let Some(id) = to.iter().find(|id| self.step(id).is_none()) {
            let unknown = Error::new("", format!("`{name}` leads to `{id}`, which is no step"));
            let known = self.steps.iter().map(|step| step.id.as_str()).chain([END]);
            return Some(unknown.suggest(id, known).to_string());
        }
        let group: Vec<&Step> = to.iter().filter_map(|id| self.step(id)).collect();
        let fault = if group.len() < 2 {
            return None;
        } else if group.iter().any(|step| !step.read_only) {
            "each must be `read_only: true`"
        } else if group.iter().any(|step| step.done != group[0].done) {
            "they must have the same `done` edge"
        } else if (1..to.len()).any(|index| to[..index].contains(&to[index])) {
            "each must be named once"
        } else {
            return None;
        };
        Some(format!("`{name}` runs {} side by side, so {fault}", to.join(", ")))
    }

    fn faults_of_route<'a>(&'a self) -> Vec<String> {
        let reachable = self.reach(&self.start, Step::targets);
        let until_a_cap = |step: &'a Step| if step.visits.is_some() { Vec::new() } else { step.targets() };
        let fault = |step: &'a Step| {
            let is_among = |steps: &[&Step]| steps.iter().any(|other| other.id == step.id);
            let fault = if !is_among(&reachable) {
                "no edge leads to it from the start"
            } else if !self.reach([&step.id], Step::targets).iter().any(|step| step.is_last()) {
                "it has no route to the end"
            } else if is_among(&self.reach(until_a_cap(step), until_a_cap)) {
                "it is on a cycle with no cap; give a step of that cycle `visits`"
            } else {
                return None;
            };
            Some(format!("step `{}`: {fault}", step.id))
        };
        self.steps.iter().filter_map(fault).collect()
    }
}

fn refusal(faults: Vec<String>) -> Error {
    Error::new("bad-workflow", faults.join("\n")).hint("correct the workflow, then try again")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(steps: &[&str]) -> Result<Graph> {
        let roster = Roster::parse("personas: [{name: chief, aliases: [boss]}]", "/".as_ref())?;
        let steps: String = steps.iter().map(|step| format!("\n- {{instructions: x, {step}}}")).collect();
        Graph::parse(&format!("steps:{steps}"), "w.yaml")?.checked(&roster)
    }

    #[test]
    fn edges_default_to_the_next_step_that_is_not_beside_this_one() {
        let graph = check(&[
            "id: Build, persona: BOSS, done: [a, B], visits: 2",
            "id: a, read_only: true, revise: build",
            "id: b, read_only: true, blocked: operator",
            "id: 4",
        ])
        .unwrap();
        let done: Vec<String> = graph.steps.iter().map(|step| step.done.join("+")).collect();
        assert_eq!(done, ["a+b", "4", "4", "end"]);
        assert_eq!(graph.steps[0].persona.as_deref(), Some("chief"));
    }

    #[test]
    fn each_fault_is_named() {
        for (steps, fault) in [
            (&[][..], "1 to 100 `steps`"),
            (&["id: a, persona: chef"], "no persona `chef` on this team; did you mean `chief`?"),
            (&["id: a, done: end", "id: b"], "step `b`: no edge leads to it"),
            (&["id: a, visits: 2", "id: b, done: a"], "step `a`: it has no route to the end"),
            (&["id: a", "id: b, revise: a"], "step `a`: it is on a cycle with no cap"),
            (&["id: a, visits: 3", "id: b, revise: a, blocked: b"], "step `b`: it is on a cycle"),
            (&["id: a, done: reveiw", "id: review"], "did you mean `review`?"),
            (&["id: a, revise: end"], "only `done: end`"),
            (&["id: a", "id: A"], "used twice"),
            (&["id: end"], "reserved"),
            (&["id: a, visits: 0"], "from 1 to 100"),
            (&["id: a, time: 5"], "not a time"),
            (&["id: a, on_done: end"], "unknown key `on_done`"),
            (&["id: a, yields: plan"], "for built-in workflows"),
            (&["id: a, done: [b, c]", "id: b", "id: c"], "each must be `read_only: true`"),
            (
                &["id: a, done: [b, c]", "id: b, read_only: true, done: c", "id: c, read_only: true"],
                "same `done`",
            ),
        ] {
            let error = check(steps).unwrap_err().to_string();
            assert!(error.contains(fault), "{steps:?}: {error}");
        }
    }
}
