//! `th-mem-search --hook`: the briefing as a conversation starts, and rules as files are touched.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use th_cli::{Answer, Args, Out, hook};
use th_error::Result;
use th_recall::{Found, Request, Rules};
use th_team::dirs;
use th_transcript::fingerprint;

const REMEMBERED_FOR: Duration = Duration::from_hours(30 * 24);

#[derive(Deserialize)]
struct Event {
    hook_event_name: String,
    session_id: String,
    cwd: PathBuf,
    source: Option<String>,
    #[serde(default)]
    tool_input: Value,
}

pub fn run(args: &Args, out: &Out) -> Result<Answer> {
    hook::serve(out, "could not recall anything", |event: Event| {
        let text = match event.hook_event_name.as_str() {
            "SessionStart" => briefing(args, &event),
            "PreToolUse" | "PostToolUse" => rules(args, &event),
            _ => Ok(String::new()),
        };
        match text {
            Err(error) if error.code == "memory-off" => Ok(json!({})),
            text => Ok(hook::tell_model(&event.hook_event_name, &text?)),
        }
    })
}

fn briefing(args: &Args, event: &Event) -> Result<String> {
    // A resumed conversation has had its briefing, and th-run gives its own.
    if event.source.as_deref() == Some("resume") || th_spool::of_this_box(None).is_some() {
        return Ok(String::new());
    }
    // Compaction has taken the rules away.
    let _ = fs::remove_dir_all(told(&event.session_id)?);
    Ok(match crate::answer(args, Request::Brief(crate::brief(args, String::new())?))?.found.pop() {
        Some(Found::Briefing(briefing)) => briefing.text,
        _ => String::new(),
    })
}

fn rules(args: &Args, event: &Event) -> Result<String> {
    let (told, mut lines) = (told(&event.session_id)?, String::new());
    for file in touched(&event.tool_input) {
        let request = Rules::of_file(&event.cwd.join(file), crate::task(args)?)?;
        let (path, mut news) = (th_notes::text::plain(&request.path.to_string_lossy()), String::new());
        for found in crate::answer(args, Request::Rules(request))?.found {
            if let Found::Rule(rule) = found
                && rule.chosen
                && is_first_time(&told, &rule.line())?
            {
                news += &rule.line();
            }
        }
        if !news.is_empty() {
            lines += &format!("Conventions for {path}:\n{news}");
        }
    }
    Ok(if lines.is_empty() { lines } else { format!("<th-memory>\n{lines}</th-memory>") })
}

/// Claude Code names the file, and Codex gives a patch.
fn touched(input: &Value) -> Vec<&str> {
    const MOST: usize = 10;
    let named = ["file_path", "notebook_path"].into_iter().filter_map(|key| input[key].as_str());
    let patch = input["command"].as_str().unwrap_or_default().lines();
    let patched = patch
        .filter_map(|line| line.strip_prefix("*** Update File: ").or(line.strip_prefix("*** Add File: ")));
    named.chain(patched).take(MOST).collect()
}

/// The folder with an empty file for each rule that this conversation has been told.
fn told(session: &str) -> Result<PathBuf> {
    Ok(dirs::state()?.join("rules-told").join(format!("{:016x}", fingerprint([session]))))
}

fn is_first_time(told: &Path, rule: &str) -> Result<bool> {
    if !told.exists() {
        let is_old = |dir: &fs::DirEntry| {
            dir.metadata()
                .and_then(|dir| dir.modified())
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > REMEMBERED_FOR))
        };
        let others = fs::read_dir(told.with_file_name("")).into_iter().flatten().flatten();
        others.filter(is_old).for_each(|old| drop(fs::remove_dir_all(old.path())));
    }
    Ok(File::create_new(dirs::private(told.into())?.join(format!("{:016x}", fingerprint([rule])))).is_ok())
}
