//! A graph and the position in it, as a record and as a picture.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use th_cli::{Page, Record, Tone};
use th_team::yaml;

use crate::{END, Graph, Step, Walk};

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename = "workflow")]
pub struct Drawing {
    pub name: String,
    pub description: Option<String>,
    pub start: Vec<String>,
    /// Each with the persona who works it.
    pub steps: Vec<Step>,
    pub at: Vec<String>,
    pub visits: BTreeMap<String, u32>,
}

impl Walk {
    pub fn drawing(&self, name: &str) -> Drawing {
        let Graph { description, start, steps } = self.graph.clone();
        let cast = |step: Step| Step { persona: Some(self.persona_of(&step).into()), ..step };
        Drawing {
            name: name.into(),
            description,
            start,
            steps: steps.into_iter().map(cast).collect(),
            at: if self.has_ended { vec![END.into()] } else { self.at.clone() },
            visits: self.visits.clone(),
        }
    }
}

impl Record for Drawing {
    fn show(&self, page: &mut Page) {
        page.put(Tone::Quiet, "workflow ").cell(Tone::Strong, &self.name, 0);
        page.line(Tone::Quiet, self.description.as_deref().unwrap_or_default().trim());
        let persona = |step: &'_ Step| step.persona.clone().unwrap_or_default();
        let personas: Vec<String> = self.steps.iter().map(persona).collect();
        let id_width = Page::widest(self.steps.iter().map(|step| step.id.as_str()));
        let persona_width = Page::widest(personas.iter().map(String::as_str));
        for (step, persona) in self.steps.iter().zip(&personas) {
            let visits = self.visits.get(&step.id).copied().unwrap_or(0);
            let (tone, mark) = match visits {
                _ if self.at.contains(&step.id) => (Tone::Attention, "▶"),
                0 => (Tone::Plain, "○"),
                _ => (Tone::Good, "●"),
            };
            let facts = [
                step.read_only.then(|| "read-only".into()),
                step.visits.map(|cap| format!("{} of {cap} visits", visits.min(cap))),
                step.time.map(|time| format!("{} a visit", yaml::spell(time))),
            ];
            page.put(tone, format_args!("  {mark} ")).cell(tone, &step.id, id_width);
            page.cell(Tone::Plain, persona, persona_width);
            page.line(Tone::Quiet, facts.into_iter().flatten().collect::<Vec<String>>().join(", "));
            for (name, to) in step.edges().into_iter().rev().filter(|(_, to)| !to.is_empty()) {
                page.put(
                    Tone::Quiet,
                    format_args!("  {}─ {name} → ", if name == "done" { "└" } else { "├" }),
                );
                page.line(Tone::Plain, to.join(" + "));
            }
        }
        if !self.steps.is_empty() {
            let (tone, mark) = if self.at == [END] { (Tone::Good, "▶") } else { (Tone::Plain, "○") };
            page.line(tone, format_args!("  {mark} {END}"));
        }
    }
}
