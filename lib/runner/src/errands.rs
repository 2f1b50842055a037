//! What an agent asks for from inside its box, done on its behalf outside it.
//!
//! The journal is asked directly. A sister tool is started with the request and with who made it, and
//! decides for itself what that caller may have, so th-run links none of them.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde_json::Value;
use th_error::{Cannot, Error, Result};
use th_journal::Requester;
use th_proc::logs::Log;
use th_proc::{Child, Deadlines, Output, Spec, Stop, Watch};
use th_spool::{Caller, Errand};

use crate::Context;

/// The tools that agents may use, and how often in one turn.
const TOOLS: [(&str, u32); 2] = [("th-notify", 30), ("th-mem-search", 500)];
/// Less than an agent's own command waits.
const TIME_LIMIT: Duration = Duration::from_secs(45);

/// One turn's errands.
pub struct Errands<'a> {
    context: &'a Context,
    requester: Requester,
    task: Option<String>,
    stop: &'a Stop,
    uses: [AtomicU32; TOOLS.len()],
}

impl<'a> Errands<'a> {
    pub fn new(context: &'a Context, requester: Requester, is_task: bool, stop: &'a Stop) -> Errands<'a> {
        Errands {
            context,
            task: is_task.then(|| requester.id.clone()),
            requester,
            stop,
            uses: Default::default(),
        }
    }

    pub fn run(&self, Errand { tool, request }: Errand<Value>) -> Result<Value> {
        let Context { team, journal, .. } = self.context;
        if tool == "th-journal" {
            let request = serde_json::from_value(request).map_err(|_| th_spool::unreadable())?;
            let reply = journal.answer(team, request, Some(&self.requester))?;
            return serde_json::to_value(reply).map_err(std::io::Error::other).cannot("write", "the answer");
        }
        let (&(name, most), uses) = TOOLS
            .iter()
            .zip(&self.uses)
            .find(|((name, _), _)| *name == tool)
            .ok_or_else(th_spool::unreadable)?;
        if uses.fetch_add(1, Ordering::Relaxed) >= most {
            return Err(Error::refused(
                "beyond-rights",
                format!("an agent can use {name} {most} times in one turn"),
            )
            .hint("say the rest in your reply"));
        }
        let Requester { persona, origin, .. } = self.requester.clone();
        self.ask_sister(
            name,
            &Caller {
                team: team.root.clone(),
                persona: persona.name,
                task: self.task.clone(),
                origin,
                request,
            },
        )
    }

    fn ask_sister(&self, name: &str, caller: &Caller<Value>) -> Result<Value> {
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
            (Watch::new(Deadlines::only_total(TIME_LIMIT), self.stop, Log::default()), Vec::new());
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
}
