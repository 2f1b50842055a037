//! Asks another tool of the fleet on an agent's behalf, so that the asker need not link it.

use std::time::Duration;

use serde_json::{Value, json};
use th_error::{Cannot, Error, Result};
use th_proc::logs::Log;
use th_proc::{Child, Deadlines, Output, Spec, Stop, Watch};
use th_spool::Caller;
use th_team::{Persona, Team};

/// Less than an agent's own command waits.
const TIME_LIMIT: Duration = Duration::from_secs(45);

pub fn ask(name: &str, caller: &Caller<Value>, stop: &Stop) -> Result<Value> {
    let argv = vec![th_proc::sister(name).display().to_string(), th_spool::FOR_AGENT.into()];
    let mut child = Child::spawn(Spec {
        argv,
        dir: caller.team.clone(),
        env: std::env::vars_os().collect(),
        ..Spec::default()
    })?;
    child.send(serde_json::to_vec(caller).map_err(std::io::Error::other).cannot("write", "the request")?);
    child.close_stdin();
    let (mut watch, mut answer) =
        (Watch::new(Deadlines::only_total(TIME_LIMIT), stop, Log::default()), Vec::new());
    let failed = |how: String| {
        Error::new("no-runner", format!("{name} {how}")).hint("say what you needed in your reply")
    };
    loop {
        match watch.next(&child).map_err(|halt| failed(halt.to_string()))? {
            Output::Stdout(bytes) => answer.extend(bytes),
            Output::Stderr(_) => {}
            Output::Exited(status) => {
                return serde_json::from_slice(&answer)
                    .map_err(|_| failed(format!("exited with status {status}")))?;
            }
        }
    }
}

/// What memory has for a new conversation that is `about` this. Work goes on without it if memory fails.
pub fn briefing(team: &Team, persona: &Persona, task: Option<&str>, about: &str, stop: &Stop) -> String {
    if team.solo || !team.settings.memory {
        return String::new();
    }
    let request = json!({"brief": {"query": &about[..about.floor_char_boundary(4000)]}});
    let caller = Caller {
        team: team.root.clone(),
        persona: persona.name.clone(),
        task: task.map(String::from),
        origin: None,
        request,
    };
    let reply = ask("th-mem-search", &caller, stop).unwrap_or_else(|error| json!({"warning": error.message}));
    if let Some(warning) = reply["warning"].as_str().filter(|_| stop.check().is_ok()) {
        th_cli::warn(format_args!("the briefing is not whole: {warning}"));
    }
    reply["found"][0]["text"].as_str().unwrap_or_default().into()
}
