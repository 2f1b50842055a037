//! What an agent is told about its task, whether th-run started it or it pulled the task itself.

use th_error::Result;
use th_journal::{Autonomy, Change, Event, Task};
use th_proc::Excerpt;
use th_team::{Persona, Team, read_optional};
use th_workflow::Verdict;

use crate::{Job, Kind, Place, sister};

const DECIDE: &str = "Nobody will answer questions. Where you would ask, decide, and record each such choice on a \
line that starts with `Decided:`.";

impl Place {
    /// All that a fresh context needs to know about the task.
    pub fn brief(&self, job: &Job) -> Result<String> {
        let (task, (_, history)) = (&job.task, job.journal.history(&job.task.id)?);
        let whole = task.part_of.as_ref().map(|id| job.journal.history(id)).transpose()?;
        let (owner, its_history) = whole.as_ref().map_or((task, &history), |(whole, events)| (whole, events));
        let title = if task.brief.contains(&owner.title) { "" } else { &owner.title };
        let is_this_visit = |event: &&Event| !matches!(event.change, Change::Stepped { .. });
        let all_events = its_history.iter().chain(whole.iter().flat_map(|_| &history));
        Ok(paragraphs(vec![
            sister::briefing(
                job.team,
                &job.persona,
                Some(&owner.id),
                &format!("{title} {}", task.brief),
                job.stop,
            ),
            format!("# Task {}", task.id),
            title.into(),
            task.brief.clone(),
            section("Checks that must pass", task.checks.iter().map(|check| format!("- `{check}`"))),
            if task.autonomy == Autonomy::Decide { DECIDE.into() } else { String::new() },
            recalled(section("Hand-off from the task before", hand_offs(job, owner)?)),
            recalled(section("Recent commits", self.recent_commits(owner)?)),
            recalled(section("Notes from earlier steps", step_notes(its_history))),
            self.step_section(owner, task),
            recalled(section(
                "Notes from earlier turns",
                last_notes(history.iter().rev().take_while(is_this_visit)),
            )),
            news(task, all_events),
        ]))
    }

    fn step_section(&self, owner: &Task, task: &Task) -> String {
        let Some(step) = task.current_step() else { return String::new() };
        let checks = step.checks.iter().map(|check| format!("- `{check}` must pass"));
        let so_far = owner
            .work
            .start
            .as_ref()
            .filter(|start| owner.commit.as_ref().is_some_and(|commit| *commit != start.base));
        let diff = so_far.map(|start| format!("`git diff {:.12}` shows the work so far.", start.base));
        let title = format!("Your step: {}. Do only this step", step.id);
        section(&title, [step.instructions.trim().into()].into_iter().chain(checks).chain(diff))
    }

    fn recent_commits(&self, task: &Task) -> Result<Option<String>> {
        match &self.kind {
            Kind::Worktree(worktree) if task.plan.is_some() => worktree
                .git
                .run(&["log", "-15", "--no-show-signature", "--format=%h %<(100,trunc)%s"])
                .map(|log| Some(log.lines().map(str::trim_end).collect::<Vec<_>>().join("\n"))),
            _ => Ok(None),
        }
    }
}

/// The persona's prompt, and the pages of the charter.
pub fn character(team: &Team, persona: &Persona) -> Result<Vec<String>> {
    let mut parts =
        vec![read_optional(&persona.prompt_file)?.unwrap_or_else(|| format!("You are {}.", persona.name))];
    let charter = std::fs::read_dir(team.root.join("charter")).into_iter().flatten().flatten();
    let mut pages: Vec<_> = charter
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|end| end == "md"))
        .collect();
    pages.sort();
    for page in pages {
        parts.extend(read_optional(&page)?);
    }
    Ok(parts)
}

/// What a conversation that holds the brief has yet to hear. One that is new also gets the operator's
/// words from `history`.
pub fn news<'a>(task: &'a Task, history: impl IntoIterator<Item = &'a Event>) -> String {
    let unheard = &task.work.inbox;
    let heard = history.into_iter().filter_map(|event| match &event.change {
        Change::Answered { text } | Change::Continued { text } => Some(text),
        Change::Amended(amendment) => amendment.text.as_ref(),
        _ => None,
    });
    let heard = heard.filter(|text| !unheard.iter().any(|other| other.ends_with(*text)));
    let blockers = task.blockers.iter().take(10).map(th_gate::Blocker::for_an_agent);
    paragraphs(vec![
        section("From the operator", heard.chain(unheard).cloned()),
        section("Not done yet", blockers),
    ])
}

fn hand_offs(job: &Job, task: &Task) -> Result<Vec<String>> {
    let before = task.after.iter().take(3).map(|id| job.journal.get(id)).collect::<Result<Vec<Task>>>()?;
    let told = before
        .iter()
        .filter(|task| !task.is_auxiliary())
        .filter_map(|task| Some((task, task.result.as_ref()?)));
    Ok(told
        .map(|(task, result)| format!("{}:\n{}", Excerpt::of(&task.title, 200), quoted(result, 2000)))
        .collect())
}

/// The latest note of each step, at length, and the earlier ones in short.
fn step_notes(history: &[Event]) -> Vec<String> {
    const MOST: usize = 12;
    let (mut room, mut seen) = (60_000, Vec::new());
    let notes = history.iter().rev().filter_map(|event| {
        let Change::Stepped { step, persona, verdict, text, .. } = &event.change else { return None };
        let length = if seen.contains(&step) { 0 } else { room.min(text.len()) };
        room -= length;
        seen.push(step);
        let verdict = match verdict {
            Verdict::Done => "done",
            Verdict::Revise => "asks for a revision",
            Verdict::Blocked => "blocked",
        };
        Some(format!("{step}, by {persona}: {verdict}\n{}", quoted(text, length.max(600))))
    });
    oldest_first(notes.take(MOST))
}

fn last_notes<'a>(latest_first: impl Iterator<Item = &'a Event>) -> Vec<String> {
    let notes = latest_first.filter_map(|event| match &event.change {
        Change::Note { text } | Change::Reply { text, .. } => Some(quoted(text, 2000)),
        Change::TurnFailed { text, counts: true, .. } => {
            Some(quoted(&format!("(A turn failed: {text})"), 300))
        }
        _ => None,
    });
    oldest_first(notes.take(3))
}

fn oldest_first(latest_first: impl Iterator<Item = String>) -> Vec<String> {
    let mut all: Vec<String> = latest_first.collect();
    all.reverse();
    all
}

fn quoted(text: &str, bytes: usize) -> String {
    Excerpt::of(text, bytes).lines().map(|line| format!("> {line}\n")).collect()
}

/// Marks text as told before, so that memory does not take it in a second time.
pub fn recalled(text: String) -> String {
    if text.is_empty() { text } else { format!("<th-memory>\n{text}\n</th-memory>") }
}

pub fn section(title: &str, items: impl IntoIterator<Item = String>) -> String {
    let items: Vec<String> = items.into_iter().collect();
    if items.is_empty() { String::new() } else { format!("## {title}\n{}", items.join("\n")) }
}

pub fn paragraphs(parts: Vec<String>) -> String {
    parts.iter().map(|part| part.trim()).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}
