//! One task's folder, as a task of ours.

use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;
use th_error::Result;
use th_journal::{Autonomy, Change, Foreign, LONGEST_TEXT, NewTask, Route, Standing};
use th_proc::Excerpt;
use th_team::Team;
use th_workflow::Verdict;

use crate::files::{self, given};
use crate::inbox::Request;
use crate::workflow::{self, Place};

#[derive(Deserialize)]
pub struct Status {
    title: String,
    state: State,
    created_at: Timestamp,
    pub updated_at: Timestamp,
    persona: Option<String>,
    next_action: Option<String>,
    pub session_ref: Option<String>,
    playbook_name: Option<String>,
    #[serde(default)]
    sessions: u32,
    #[serde(flatten)]
    effort: Effort,
}

/// What a task and a schedule's payload both say about how to work.
#[derive(Deserialize)]
pub struct Effort {
    kind: Option<String>,
    max_sessions: Option<u32>,
    #[serde(default)]
    early_exit: bool,
    pub autonomy: Option<Autonomy>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Pending,
    InProgress,
    Blocked,
    NeedsInput,
    Done,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    persona: String,
    step: String,
    role: String,
    verdict: String,
    ended_at: Option<Timestamp>,
}

impl Status {
    pub fn is_done(&self) -> bool {
        self.state == State::Done
    }
}

impl Effort {
    pub fn is_workflow(&self) -> bool {
        self.kind.as_deref() == Some("workflow")
    }

    /// Without `early_exit`, tigerharness spends every session, as th does with `iters`.
    pub fn iters(&self, spent: u32) -> Option<u32> {
        let left = self.max_sessions.unwrap_or(3).saturating_sub(spent);
        (!self.early_exit && !self.is_workflow() && left > 1).then_some(left.min(1000))
    }
}

/// The task, and remarks on what is different about it now.
pub fn read(
    team: &Team,
    key: &str,
    dir: &Path,
    tray: &str,
    status: &Status,
) -> Result<(Foreign, Vec<String>)> {
    let is_workflow = status.effort.is_workflow();
    let mut brief = files::text(&dir.join(if is_workflow { "task_brief.md" } else { "task.md" }))?;
    let (mut history, mut remarks) = (worklog(dir, status)?, Vec::new());
    let last_note = history.iter().rev().find_map(|(_, change)| change.text()).map(String::from);
    let open_question = questions(&files::text(&dir.join("questions.md"))?, status, &mut history);
    history.sort_by_key(|(time, _)| *time);
    history.extend(closing_notes(dir, status)?.map(|text| (status.updated_at, Change::Note { text })));

    let next_action = given(&status.next_action).map(bounded);
    // A crash between writing the state and moving the folder leaves the two at odds.
    let mut standing = match (status.state, tray, open_question) {
        (State::Done, ..) | (_, "done", _) => Standing::Done("it was finished in tigerharness".into()),
        (State::Blocked, ..) => {
            Standing::Blocked(next_action.unwrap_or("it was blocked in tigerharness".into()))
        }
        (State::NeedsInput, _, Some(question)) | (_, "needs_input", Some(question)) => {
            Standing::Asked(question)
        }
        (State::NeedsInput, ..) => Standing::Asked("It was parked in tigerharness. May it go on?".into()),
        (State::Pending | State::InProgress, ..) => Standing::Pending,
    };
    let named = given(&status.persona);
    let persona = named.and_then(|name| team.roster.named(name));
    if let Some(name) = named.filter(|_| persona.is_none()) {
        block(&mut standing, format!("{name} is not on the team; amend its --persona, then retry it"));
    }

    let mut route = None;
    if is_workflow && !matches!(standing, Standing::Done(_)) {
        let playbook = files::text(&dir.join("playbook_snapshot.md"))?.trim().to_owned();
        match workflow::place(team, dir, &mut remarks) {
            Ok(Place::At(graph, step)) => route = Some(Route::At(graph, step)),
            Ok(Place::Escalated(graph, step)) => {
                block(&mut standing, format!("its step {step} was escalated"));
                route = Some(Route::At(graph, step));
            }
            Ok(Place::Ended) => standing = Standing::Done("its workflow ended in tigerharness".into()),
            Ok(Place::Uncompiled) if matches!(standing, Standing::Pending) && !playbook.is_empty() => {
                remarks.push("its playbook is compiled first".into());
                route = Some(Route::Playbook(playbook));
            }
            other => {
                if let Err(error) = other {
                    block(&mut standing, format!("its workflow does not fit: {}", error.message));
                }
                remarks.push("it has its playbook in its brief, and no steps".into());
                brief += &format!("\n\n## The playbook to follow\n\n{playbook}");
            }
        }
    }
    let iters = status.effort.iters(status.sessions).filter(|_| !matches!(standing, Standing::Done(_)));
    remarks.extend(iters.map(|iters| format!("takes {iters} turns, as it had sessions left")));
    remarks.extend(route.iter().filter_map(|route| match route {
        Route::At(_, step) => Some(format!("at the step {step}")),
        Route::Playbook(_) => None,
    }));
    let new = NewTask {
        title: Some(status.title.clone()),
        brief: Some(brief),
        persona: persona.map(|persona| persona.name.clone()),
        iters,
        key: Some(key.into()),
        autonomy: status.effort.autonomy,
        // The bridge would announce a finished task in its thread once more.
        origin: files::json::<Request>(&dir.join("deferred_origin.json"))
            .ok()
            .and_then(|request| request.origin())
            .filter(|_| !matches!(standing, Standing::Done(_))),
        ..NewTask::default()
    };
    let name = given(&status.playbook_name).unwrap_or("default");
    let (created, updated, route) =
        (status.created_at, status.updated_at, route.map(|route| (name.into(), route)));
    Ok((Foreign { new, created, updated, history, result: last_note, standing, route }, remarks))
}

/// Keeps an open task from running as it stands.
fn block(standing: &mut Standing, why: String) {
    match standing {
        Standing::Pending => *standing = Standing::Blocked(why),
        Standing::Asked(question) => {
            *standing = Standing::Blocked(format!("{why}\nIt had asked: {question}"))
        }
        Standing::Blocked(reason) => *reason = format!("{reason}\n{why}"),
        Standing::Done(_) => {}
    }
}

fn worklog(dir: &Path, status: &Status) -> Result<Vec<(Timestamp, Change)>> {
    let mut notes: Vec<(Timestamp, Change)> = Vec::new();
    for (_, file) in files::entries(&dir.join("worklog")) {
        let whole = files::text(&file)?;
        let (entry, text) = files::with_front_matter(&whole, &file).unwrap_or((Entry::default(), whole));
        let Entry { persona, step, role, verdict, ended_at } = entry;
        let (step, text) = (step.to_lowercase(), bounded(&text));
        let verdict = match verdict.as_str() {
            "APPROVE" => Some(Verdict::Done),
            "REVISE" => Some(Verdict::Revise),
            "BLOCK" => Some(Verdict::Blocked),
            _ => None,
        };
        let time = ended_at.or(notes.last().map(|(time, _)| *time)).unwrap_or(status.created_at);
        match verdict {
            Some(verdict) => {
                notes.push((time, Change::Stepped { step, persona, verdict, text, commit: None }))
            }
            // A driver's entry says only that the task was claimed.
            None if role == "driver" || text.is_empty() => {}
            None => notes.push((time, Change::Note { text })),
        }
    }
    Ok(notes)
}

/// Adds the questions that have answers to `history`, and returns those that have none.
fn questions(text: &str, status: &Status, history: &mut Vec<(Timestamp, Change)>) -> Option<String> {
    let is_scaffold = |line: &&str| {
        ["**Status:**", "> _(Operator: write", "> `tigerharness journal answer"]
            .iter()
            .any(|start| line.starts_with(start))
    };
    let plain = |part: &str| {
        let lines: Vec<&str> = part.lines().filter(|line| !is_scaffold(line)).collect();
        bounded(lines.join("\n").trim().trim_matches('-'))
    };
    let mut blocks: Vec<String> = Vec::new();
    for line in text.split_inclusive('\n') {
        if line.starts_with("## Q") && line.contains(" - asked by ") {
            blocks.push(String::new());
        }
        blocks.last_mut().into_iter().for_each(|block| block.push_str(line));
    }
    let mut open = None;
    for (heading, block) in blocks.iter().filter_map(|block| block.split_once('\n')) {
        let time =
            heading.split(" - ").nth(1).and_then(|time| time.parse().ok()).unwrap_or(status.updated_at);
        let (question, answer) = block.split_once("**Answer:**").unwrap_or((block, ""));
        let (question, answer) = (plain(question), plain(answer));
        // An earlier one that has no answer here was settled in some other way.
        history.extend(open.take().map(|(time, text)| (time, Change::Asked { text })));
        if answer.is_empty() {
            open = Some((time, question));
        } else {
            history.extend([
                (time, Change::Asked { text: question }),
                (time, Change::Answered { text: answer }),
            ]);
        }
    }
    let (time, question) = open?;
    if status.state != State::NeedsInput {
        history.push((time, Change::Asked { text: question.clone() }));
    }
    Some(question)
}

/// They come last, since an agent is shown the latest notes.
fn closing_notes(dir: &Path, status: &Status) -> Result<impl Iterator<Item = String> + use<>> {
    let progress = files::text(&dir.join("progress.md"))?;
    let progress = progress
        .strip_prefix("# Progress:")
        .map_or(&*progress, |rest| rest.split_once('\n').unwrap_or_default().1);
    let artifacts = Some(dir.join("artifacts")).filter(|artifacts| !files::entries(artifacts).is_empty());
    let notes = [
        artifacts.map(|artifacts| format!("Its earlier files are in {}", artifacts.display())),
        Some(bounded(progress)),
        given(&status.next_action)
            .filter(|next| !next.contains("read questions.md"))
            .map(|next| bounded(&format!("Next: {next}"))),
    ];
    Ok(notes.into_iter().flatten().filter(|note| !note.is_empty()))
}

fn bounded(text: &str) -> String {
    Excerpt::of(text.trim(), LONGEST_TEXT / 2)
}
