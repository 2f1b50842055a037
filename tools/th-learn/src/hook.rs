//! `th-learn hook`: has an interactive conversation reflected on, without keeping it waiting.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde::Deserialize;
use serde_json::json;
use th_cli::{Answer, Args, Out, TEAM, Verb, hook};
use th_error::{Cannot, Result};
use th_reflect::verbs::PERSONA;

use crate::{GLOBAL, TOOL_CALLS};

pub const HOOK: Verb = Verb {
    name: "hook",
    operands: "",
    about: "as an agent CLI's Stop and SessionEnd hook, start `run` for that conversation",
    flags: &[GLOBAL, PERSONA, TOOL_CALLS],
    examples: &["th-learn hook < event.json"],
    run,
};

#[derive(Deserialize)]
struct Event {
    hook_event_name: String,
    session_id: String,
    cwd: PathBuf,
}

fn run(args: &Args, out: &Out) -> Result<Answer> {
    hook::serve(out, "could not start", |event: Event| match start(args, &event) {
        // Memory is off, or the conversation is th-run's own.
        Err(error) if !error.refused => Err(error),
        _ => Ok(json!({})),
    })
}

fn start(args: &Args, event: &Event) -> Result<()> {
    let home = crate::home(args)?;
    if !matches!(event.hook_event_name.as_str(), "Stop" | "SessionEnd") || !home.team.settings.learning.skills
    {
        return Ok(());
    }
    let mut command = Command::new(th_proc::sister("th-learn"));
    command.args(["run", "--text", &format!("--session={}", event.session_id)]);
    command
        .args((event.hook_event_name == "SessionEnd").then_some("--ended"))
        .args(args.has(&GLOBAL).then_some("--global"));
    for flag in [PERSONA, TOOL_CALLS] {
        command.args(args.text(&flag)?.map(|value| format!("--{}={value}", flag.long)));
    }
    if let Some(team) = home.real_team() {
        command.arg(format!("--{}", TEAM.long)).arg(&team.root);
    }
    // One file for good would never grow old enough to be pruned.
    let logs = home.team.logs_dir()?;
    let path = logs.join(format!("learn-{}.log", jiff::Timestamp::now().strftime("%F")));
    if !path.exists() {
        th_proc::logs::prune(&logs);
    }
    let log = || File::options().create(true).append(true).open(&path).cannot("write", path.display());
    command.current_dir(&event.cwd).stdin(Stdio::null()).stdout(log()?).stderr(log()?).process_group(0);
    command.spawn().map(drop).cannot("start", "th-learn run")
}
