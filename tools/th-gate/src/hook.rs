//! `th-gate hook`: holds an interactive Claude Code or Codex to the gate.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use th_cli::hook::{self, tell_user};
use th_cli::{Answer, Args, Out, Verb};
use th_error::Result;
use th_gate::{Blocker, POLICY_FILE, store};
use th_team::dirs;

use crate::subject::{ACCESS, ALLOW_REMOVING, CHECK, NETWORK, Subject};

pub const HOOK: Verb = Verb {
    name: "hook",
    operands: "",
    about: "As an agent CLI's SessionStart and Stop hook, send the agent back to work while the gate refuses.",
    flags: &[CHECK, ALLOW_REMOVING, NETWORK, ACCESS],
    examples: &["th-gate hook < event.json"],
    run,
};

#[derive(Deserialize)]
struct Event {
    hook_event_name: String,
    session_id: String,
    cwd: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Session {
    /// Where and from what it began, so that neither `cd` nor a commit takes the work past the gate.
    dir: PathBuf,
    base: Option<String>,
    /// The tree that was last judged, or found at the start.
    tree: Option<String>,
    was_refused: bool,
}

fn run(args: &Args, out: &Out) -> Result<Answer> {
    hook::serve(out, "could not judge this work", |event| handle(args, &event))
}

fn handle(args: &Args, event: &Event) -> Result<Value> {
    let known: Option<Session> = store::load("sessions", &event.session_id);
    let project = event.cwd.ancestors().find(|dir| dir.join(POLICY_FILE).exists()).unwrap_or(&event.cwd);
    let dir = dirs::resolve(known.as_ref().map_or(project, |session| &session.dir))?;
    let subject = Subject::open(args, &dir, known.as_ref().and_then(|session| session.base.as_deref()))?;
    let (base, tree) = subject
        .revision
        .as_ref()
        .map_or((None, None), |now| (now.base.clone(), Some(now.snapshot.tree.clone())));
    let mut session = Session { dir, base, tree, was_refused: false };
    let mut answer = json!({});
    match (event.hook_event_name.as_str(), known) {
        ("SessionStart", None) => {}
        // Nothing has changed since: the agent only talked, or stands by its work.
        ("Stop", Some(known))
            if known.tree == session.tree && (known.tree.is_some() || known.was_refused) =>
        {
            return Ok(if known.was_refused {
                tell_user("th-gate still refuses this work; see `th-gate check`.")
            } else {
                answer
            });
        }
        ("Stop", _) => {
            let blockers = subject.with_gate(args, |gate| gate.judge(|_| {}))?.blockers;
            // What the checks wrote is not the agent's answer to them.
            session.tree = Subject::open(args, &session.dir, session.base.as_deref())?
                .revision
                .map(|now| now.snapshot.tree);
            session.was_refused = !blockers.is_empty();
            if session.was_refused {
                let reasons: Vec<String> = blockers.iter().take(10).map(Blocker::for_an_agent).collect();
                answer =
                    json!({"decision": "block", "reason": format!("Not done yet:\n{}", reasons.join("\n"))});
            }
        }
        _ => return Ok(answer),
    }
    store::save("sessions", &event.session_id, &session)?;
    Ok(answer)
}
