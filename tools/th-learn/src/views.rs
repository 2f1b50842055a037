//! The library as people see it.

use serde::Serialize;
use th_cli::{Answer, Out, Page, Tone, warn};
use th_skills::{Entry, Listed, Outcomes, Status};

pub fn list(out: &Out, skills: &[Listed], proposals: &[Entry]) {
    out.emit_as(skills, |page| {
        let width = Page::widest(skills.iter().map(|skill| &*skill.name));
        for Listed { name, state, loads, opportunities, with, without, .. } in skills {
            page.cell(Tone::Strong, name, width).cell(Tone::Plain, state, "probation".len());
            page.line(Tone::Quiet, format_args!("loaded in {loads} of {opportunities}"));
            for (label, outcomes) in
                [("with", with), ("without", without)].into_iter().filter(|_| with.tasks > 0)
            {
                page.put(Tone::Plain, "  ")
                    .cell(Tone::Quiet, label, "without".len())
                    .line(Tone::Plain, spelled(outcomes));
            }
        }
        if skills.is_empty() && proposals.is_empty() {
            warn("there are no skills yet");
        } else if !proposals.is_empty() {
            page.line(
                Tone::Attention,
                "Waiting. Read one with `th-learn ledger ID`, then `approve ID` or `reject ID`:",
            );
        }
    });
    ledger(out, proposals, false);
}

fn spelled(Outcomes { tasks, verified, verified_rate, turns, cost_usd }: &Outcomes) -> String {
    let parts = [
        Some(format!(
            "{verified} of {tasks} tasks verified{}",
            verified_rate.map_or(String::new(), |rate| format!(" ({:.0}%)", rate * 100.0))
        )),
        turns.map(|turns| format!("{turns:.1} turns")),
        cost_usd.map(|cost| format!("${cost:.2}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn index(out: &Out, mut skills: Vec<Listed>) -> Answer {
    #[derive(Serialize)]
    #[serde(tag = "type", rename = "group")]
    struct Group<'a> {
        name: &'a str,
        skills: std::collections::BTreeMap<&'a str, &'a str>,
    }
    skills.retain(Listed::is_on_the_shelf);
    let groups: Vec<Group> = skills
        .chunk_by(|a, b| a.group == b.group)
        .map(|all| Group {
            name: &all[0].group,
            skills: all.iter().map(|skill| (&*skill.name, &*skill.description)).collect(),
        })
        .collect();
    out.emit_as(&groups, |page| {
        for group in &groups {
            page.line(Tone::Strong, group.name);
            for (name, description) in &group.skills {
                page.line(Tone::Plain, format_args!("  {name}: {description}"));
            }
        }
    });
    Answer::Yes
}

pub fn ledger(out: &Out, entries: &[Entry], with_files: bool) {
    out.emit_as(entries, |page| {
        for entry in entries {
            let tone = if entry.status == Status::Applied { Tone::Plain } else { Tone::Attention };
            page.cell(Tone::Quiet, &entry.time.strftime("%F").to_string(), 0).line(tone, entry.summary());
            if let Some(evidence) = entry.evidence.as_ref().filter(|_| with_files) {
                page.line(
                    Tone::Quiet,
                    format_args!("evidence {}: {evidence}", entry.source.as_deref().unwrap_or("in a skill")),
                );
            }
            for (path, text) in entry.files().iter().filter(|_| with_files) {
                page.end().line(Tone::Strong, path).block("  ", text);
            }
        }
    });
}
