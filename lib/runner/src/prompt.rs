//! Every word that th itself says to an agent. The rules live in code, so the words are few.

use std::collections::VecDeque;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use th_error::{Cannot, Result};
use th_journal::{Task, Thread};
use th_sandbox::Area;
use th_team::{Access, Persona, Team};
use th_work::Job;
use th_work::brief::{character, paragraphs, recalled, section};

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
const READ_ONLY: &str = "You review and report: no change that you make to a file is kept.";
const REVISE: &str = "To send the work back, say what must change and end with `TH: revise REASON`. Here `TH: done` approves it.";
const RED_FIRST: &str = "Tests come first. In one turn, write tests that build and fail by an assertion, and end with \
`TH: continue`; th sees them fail. Only in a later turn make them pass.";
const QUEUEING: &str = "`th-journal list` shows the team's tasks, and `th-journal new TEXT --check COMMAND` queues one. \
`th-mem-search QUERY` searches earlier work, and `th-mem-ingest pin TEXT` keeps a fact for your later tasks. \
`th-notify TEXT` tells the operator something that cannot wait for your reply.";
pub const NO_TOOLS: &str = "You have no tools. Answer from the message alone.";

/// What is added to the vendor's system prompt: the persona, the charter, the project's own
/// instructions, and `rules`. The CLIs are told to load nothing from the work folder themselves.
pub fn instructions(
    team: &Team,
    persona: &Persona,
    area: &Area,
    project: &Path,
    rules: &str,
) -> Result<String> {
    let mut parts = if team.solo { Vec::new() } else { character(team, persona)? };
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

pub fn task_rules(job: &Job, in_worktree: bool, tdd: bool) -> String {
    let writes = !job.is_read_only();
    let may_revise = job.task.current_step().is_some_and(|step| !step.revise.is_empty());
    [
        "# Working under th",
        TASK_RULES,
        if may_revise { REVISE } else { "" },
        if tdd && writes { RED_FIRST } else { "" },
        if in_worktree && writes { COMMITS } else { "" },
        if writes { limits_of(&job.persona) } else { READ_ONLY },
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
        (Access::Read, _) => READ_ONLY,
        (Access::Sandbox, true) => "You can write only in the current folder and $TMPDIR.",
        (Access::Sandbox, false) => {
            "You can write only in the current folder and $TMPDIR, and have no network."
        }
    }
}

/// A turn's prompt: the brief or the news, and what to do with it.
pub fn task(task: &Task, told: String, is_new: bool) -> String {
    let round = task.work.used.turns;
    let cue = match task.rounds() {
        Some(rounds) if round > 1 => {
            format!("This is turn {round} of {rounds}. Review the work so far critically, and improve on it.")
        }
        _ if is_new && (task.turns <= 1 || (task.workflow.is_some() && round <= 1)) => "Begin.".into(),
        _ => "Carry on from the files as they are now.".into(),
    };
    paragraphs(vec![told, cue])
}

pub fn briefed(briefing: &str, prompt: String) -> String {
    if briefing.is_empty() { prompt } else { format!("{briefing}\n\n{prompt}") }
}

/// A chat message for a conversation that does not hold the thread's earlier ones.
pub fn chat_with_history(thread: &Thread, prompt: &str) -> String {
    let earlier = thread.recent.iter().map(|(asked, replied)| format!("Operator: {asked}\nYou: {replied}"));
    match recalled(section("Earlier in this conversation", earlier)) {
        history if history.is_empty() => prompt.into(),
        history => format!("{history}\n\n## The new message\n{prompt}"),
    }
}
