//! What an agent asks for from inside its box, done on its behalf outside it.
//!
//! The journal is asked directly. A sister tool is started with the request and with who made it, and
//! decides for itself what that caller may have, so th-run links none of them.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::Value;
use th_error::{Cannot, Error, Result};
use th_journal::Requester;
use th_proc::Stop;
use th_spool::{Caller, Errand};

use crate::Context;

/// The tools that agents may use, and how often in one turn.
const TOOLS: [(&str, u32); 3] = [("th-notify", 30), ("th-mem-search", 500), ("th-mem-ingest", 5)];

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
        th_work::sister::ask(
            name,
            &Caller {
                team: team.root.clone(),
                persona: persona.name,
                task: self.task.clone(),
                origin,
                request,
            },
            self.stop,
        )
    }
}
