//! Every word that th itself says to an agent. The rules live in code, so the words are few.

use std::collections::VecDeque;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use th_error::{Cannot, Result};
use th_journal::{Change, Event, Task, Thread};
use th_proc::Excerpt;
use th_sandbox::Area;
use th_team::{Access, Persona, Team, read_optional};

const TASK_RULES: &str = "\
You work unattended on one task, in the current folder. End each reply with one of these as its last line:
TH: done            the work is complete; th then runs the checks and sends you any failure
TH: continue        you need another turn
TH: ask QUESTION    only the operator can answer this
TH: blocked REASON  you cannot go on
Your reply is kept as the task's note: say what you did and what is left. Never weaken a test or a check to pass it.
If a folder that you work in has an AGENTS.md or CLAUDE.md of its own, read it first.";
const MOST_INSTRUCTION_FILES: usize = 20;
const COMMITS: &str = "th commits your changes after each turn, so do not commit or switch branches.";
const RED_FIRST: &str = "Tests come first. In one turn, write tests that build and fail by an assertion, and end with \
`TH: continue`; th sees them fail. Only in a later turn make them pass.";
const QUEUEING: &str = "`th-journal list` shows the team's tasks, and `th-journal new TEXT --check COMMAND` queues one. \
`th-mem-search QUERY` searches earlier work. `th-notify TEXT` tells the operator something that cannot wait for your reply.";

/// What is added to the vendor's system prompt: the persona, the charter, the project's own
/// instructions, and `rules`. The CLIs are told to load nothing from the work folder themselves.
pub fn instructions(
    team: &Team,
    persona: &Persona,
    area: &Area,
    project: &Path,
    rules: &str,
) -> Result<String> {
    let mut parts = Vec::new();
    if !team.solo {
        parts.push(
            read_optional(&persona.prompt_file)?.unwrap_or_else(|| format!("You are {}.", persona.name)),
        );
        let charter =
            fs::read_dir(team.root.join("charter")).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut pages: Vec<PathBuf> =
            charter.filter(|path| path.extension().is_some_and(|end| end == "md")).collect();
        pages.sort();
        for page in pages {
            parts.extend(read_optional(&page)?);
        }
    }
    let top = area.writable.as_deref().filter(|top| project.starts_with(top)).unwrap_or(project);
    let folders: Vec<&Path> = project.ancestors().take_while(|dir| dir.starts_with(top)).collect();
    let names = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md"];
    let mut files: VecDeque<PathBuf> =
        folders.iter().rev().flat_map(|dir| names.map(|name| dir.join(name))).collect();
    let mut room = MOST_INSTRUCTION_FILES;
    while let Some(file) = files.pop_front().filter(|_| room > 0) {
        let Some(text) = project_instructions(team, &file, top)? else { continue };
        let part = format!("# The project's instructions\n\n{text}");
        if !parts.contains(&part) {
            // Claude Code's way for one such file to bring in another.
            let imports = text
                .split_whitespace()
                .filter_map(|word| word.strip_prefix('@'))
                .map(|path| path.trim_end_matches(['.', ',', ')']));
            files.extend(imports.map(|path| file.with_file_name(path)));
            parts.push(part);
            room -= 1;
        }
    }
    parts.push(rules.into());
    Ok(paragraphs(parts))
}

/// An agent can write these files, so a link must not lead us to read what it could not.
fn project_instructions(team: &Team, file: &Path, top: &Path) -> Result<Option<String>> {
    const LONGEST: u64 = 256 << 10;
    let Some(real) = file.canonicalize().ok().filter(|real| real.starts_with(top) && real.is_file()) else {
        return Ok(None);
    };
    if th_sandbox::secrets(team, false)?.iter().any(|secret| real.starts_with(secret)) {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    fs::File::open(&real)
        .and_then(|file| file.take(LONGEST).read_to_end(&mut bytes))
        .cannot("read", file.display())?;
    let text = String::from_utf8_lossy(&bytes);
    let text = text.trim_start_matches('\u{feff}').trim();
    Ok((!text.is_empty() && text != "@AGENTS.md").then(|| text.into()))
}

pub fn task_rules(persona: &Persona, in_worktree: bool, tdd: bool) -> String {
    let commits = in_worktree && persona.rights.access != Access::Read;
    [
        "# Working under th",
        TASK_RULES,
        if tdd { RED_FIRST } else { "" },
        if commits { COMMITS } else { "" },
        limits_of(persona),
        QUEUEING,
    ]
    .into_iter()
    .filter(|line| !line.is_empty())
    .collect::<Vec<_>>()
    .join("\n")
}

pub fn chat_rules(team: &Team, persona: &Persona, project: &Path) -> String {
    if team.solo {
        return limits_of(persona).into();
    }
    format!(
        "# Working under th\nYou are talking with the operator, in a scratch folder. The project is in {}: read it \
         freely, but never change it. Queue a task for any change, so that it is checked.\n{}\n{QUEUEING}",
        project.display(),
        limits_of(persona)
    )
}

fn limits_of(persona: &Persona) -> &'static str {
    match (persona.rights.access, persona.rights.network) {
        (Access::Full, _) => "",
        (Access::Read, _) => "You review and report: no change that you make to a file is kept.",
        (Access::Sandbox, true) => "You can write only in the current folder and $TMPDIR.",
        (Access::Sandbox, false) => {
            "You can write only in the current folder and $TMPDIR, and have no network."
        }
    }
}

/// The prompt of a task's next turn. `history` is given when the conversation does not hold the task yet.
pub fn task(task: &Task, history: Option<&[Event]>) -> String {
    let mut parts = Vec::new();
    if let Some(history) = history {
        let title = if task.brief.contains(&task.title) { "" } else { &task.title };
        parts.extend([format!("# Task {}", task.id), title.into(), task.brief.clone()]);
        parts.push(section("Checks that must pass", task.checks.iter().map(|check| format!("- `{check}`"))));
        parts.push(recalled(section("Notes from earlier turns", last_notes(history))));
    }
    let unheard = &task.work.inbox;
    let heard = history.into_iter().flatten().filter_map(|event| match &event.change {
        Change::Answered { text } | Change::Continued { text } => Some(text),
        Change::Amended(amendment) => amendment.text.as_ref(),
        _ => None,
    });
    let heard = heard.filter(|text| !unheard.iter().any(|other| other.ends_with(*text)));
    parts.push(section("From the operator", heard.chain(unheard).cloned()));
    let blockers = task.blockers.iter().take(10).map(th_gate::Blocker::for_an_agent);
    parts.push(section("Not done yet", blockers));
    let round = task.work.used.turns;
    parts.push(match task.iters {
        Some(rounds) if round > 1 => {
            format!("This is turn {round} of {rounds}. Review the work so far critically, and improve on it.")
        }
        _ if history.is_some() && task.turns <= 1 => "Begin.".into(),
        _ => "Carry on from the files as they are now.".into(),
    });
    paragraphs(parts)
}

fn last_notes(history: &[Event]) -> Vec<String> {
    let notes = history.iter().rev().filter_map(|event| match &event.change {
        Change::Note { text } | Change::Reply { text, .. } => Some(Excerpt::of(text, 2000)),
        Change::TurnFailed { text, counts: true, .. } => {
            Some(format!("(A turn failed: {})", Excerpt::of(text, 300)))
        }
        _ => None,
    });
    let mut notes: Vec<String> =
        notes.take(3).map(|note| note.lines().map(|line| format!("> {line}\n")).collect()).collect();
    notes.reverse();
    notes
}

/// A chat message for a conversation that does not hold the thread's earlier ones.
pub fn chat_with_history(thread: &Thread, prompt: &str) -> String {
    let earlier = thread.recent.iter().map(|(asked, replied)| format!("Operator: {asked}\nYou: {replied}"));
    match recalled(section("Earlier in this conversation", earlier)) {
        history if history.is_empty() => prompt.into(),
        history => format!("{history}\n\n## The new message\n{prompt}"),
    }
}

/// Marks text as told before, so that memory does not take it in a second time.
fn recalled(text: String) -> String {
    if text.is_empty() { text } else { format!("<th-memory>\n{text}\n</th-memory>") }
}

fn section(title: &str, items: impl IntoIterator<Item = String>) -> String {
    let items: Vec<String> = items.into_iter().collect();
    if items.is_empty() { String::new() } else { format!("## {title}\n{}", items.join("\n")) }
}

fn paragraphs(parts: Vec<String>) -> String {
    parts.iter().map(|part| part.trim()).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}
