//! A chat turn: one message to a persona, in a thread or alone.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crossbeam_channel::Receiver;
use th_agent::{Cause, Failure};
use th_error::{Cannot, Result};
use th_git::Repo;
use th_journal::{Journal, Origin, Requester, Thread};
use th_proc::{Excerpt, Lock, Stop, table};
use th_sandbox::{Area, Plan};
use th_team::{Access, Persona, Team, dirs};
use th_work::sister;
use uuid::Uuid;

use crate::events::Reporter;
use crate::turn::{self, Agent, Outcome, Turn};
use crate::{Context, TurnRequest, prompt};

/// An agent process that waits for its thread's next turn.
pub struct Idle {
    agent: Agent,
    /// The thread as this process left it. If it differs now, another runner has been there.
    thread: Thread,
}

/// A conversation of this many tokens is compacted once its thread has gone quiet.
const HEAVY: u64 = 60_000;

pub struct Ended {
    pub succeeded: bool,
    pub is_heavy: bool,
}

pub struct Chat<'a> {
    pub context: &'a Context,
    pub request: &'a TurnRequest,
    pub stop: &'a Stop,
    pub permits: Option<&'a Receiver<bool>>,
}

impl Chat<'_> {
    /// Takes the turn and reports it, ending in exactly one event.
    pub fn run(&self, idle: &mut Option<Idle>) -> Ended {
        let reporter = Reporter::new(&self.request.id, &self.context.team, &self.context.out);
        let outcome = self.converse(&reporter, idle).unwrap_or_else(Outcome::failed);
        reporter.report(outcome.event(self.stop));
        let is_heavy =
            outcome.conversation.as_ref().is_some_and(|conversation| conversation.context_tokens >= HEAVY);
        Ended {
            succeeded: outcome.reply.is_ok() || self.request.only_compact,
            is_heavy: is_heavy && !self.request.only_compact,
        }
    }

    fn converse(&self, reporter: &Reporter, idle: &mut Option<Idle>) -> Result<Outcome, Failure> {
        let Context { team, journal, .. } = self.context;
        self.stop.check_wind_down()?;
        let key = self.request.thread.as_deref();
        let folder = Folder::of(team, key, self.stop)?;
        let mut thread = key.map_or(Ok(None), |key| journal.thread(key))?.unwrap_or_default();
        let mut agent = idle.take().filter(|idle| idle.thread == thread).map(|idle| idle.agent);
        if agent.is_none() && !thread.persona.is_empty() {
            table::evict(&folder.name);
        }
        let persona = persona_for(team, journal, self.request.persona.as_deref(), key)?;
        if thread.persona != persona.name {
            (thread.persona, thread.conversation) = (persona.name.clone(), None);
        }
        reporter.report(turn::started(persona, None, None));
        // Someone is waiting for this turn, so an overloaded vendor is worth another try.
        let pauses = journal
            .pauses(&team.settings.limits)?
            .into_iter()
            .filter(|pause| pause.holds(&persona.account()));
        if let Some(failure) =
            pauses.map(|pause| turn::paused(&pause)).find(|failure| failure.cause != Cause::Overloaded)
        {
            return Err(failure);
        }
        th_agent::check(persona)?;

        let has_tools = self.request.tools != Some(false);
        let area =
            if has_tools { area(team, persona, &folder.dir)? } else { Area::in_place(&folder.dir, None) };
        let mut sandbox = Plan::for_persona(team, persona, area.clone(), &folder.name);
        sandbox.variables.extend(self.request.origin.iter().flat_map(Origin::variables));
        th_agent::check_paths(persona, &sandbox)?;
        let store = |thread: &Thread| key.map_or(Ok(()), |key| journal.set_thread(key, thread));
        let prompt = |established| {
            Ok(if established {
                self.request.prompt.clone()
            } else {
                let prompt = prompt::chat_with_history(&thread, &self.request.prompt);
                match has_tools && !prompt.trim_start().starts_with("<th-background>") {
                    true => prompt::briefed(
                        &sister::briefing(team, persona, None, &self.request.prompt, self.stop),
                        prompt,
                    ),
                    false => prompt,
                }
            })
        };
        let turn = Turn {
            context: self.context,
            reporter,
            requester: Requester {
                id: format!("turn:{}", Uuid::new_v4()),
                persona: persona.clone(),
                project: None,
                origin: self.request.origin.clone(),
                lineage: None,
            },
            sandbox: &sandbox,
            has_tools,
            instructions: if !has_tools {
                prompt::NO_TOOLS.into()
            } else {
                prompt::instructions(
                    team,
                    persona,
                    &area,
                    &area.project,
                    &prompt::chat_rules(team, persona, &area.project),
                )?
            },
            stop: self.stop,
            task_spend: None,
            permits: self.permits.filter(|_| has_tools),
            compact_every: None,
            time_left: None,
            conversation: thread.conversation.clone(),
            prompt: (!self.request.only_compact).then_some(&prompt),
            remember: &|conversation| {
                store(&Thread { conversation: Some(conversation.clone()), ..thread.clone() })
            },
        };
        let outcome = turn.take(&mut agent);
        thread.conversation = outcome.conversation.clone();
        if let Some(reply) = outcome.reply.as_ref().ok().filter(|_| !self.request.only_compact) {
            const EXCHANGES_KEPT: usize = 6;
            thread.recent.push((Excerpt::of(&self.request.prompt, 2000), Excerpt::of(reply, 2000)));
            thread.recent.drain(..thread.recent.len().saturating_sub(EXCHANGES_KEPT));
        }
        // The reply has been paid for, so it is given even if the journal cannot take it.
        if let Err(error) = store(&thread).and_then(|()| outcome.tell_account(self.context, persona)) {
            th_cli::warn(error);
        }
        *idle = agent.filter(|_| key.is_some()).map(|agent| Idle { agent, thread });
        Ok(outcome)
    }
}

/// The persona that is named, else the one that the thread is with, else the default one.
pub fn persona_for<'a>(
    team: &'a Team,
    journal: &Journal,
    named: Option<&str>,
    thread: Option<&str>,
) -> Result<&'a Persona> {
    let thread = thread.filter(|_| named.is_none()).map_or(Ok(None), |key| journal.thread(key))?;
    thread
        .and_then(|thread| team.roster.pick(Some(&thread.persona)).ok())
        .map_or_else(|| team.roster.pick(named), Ok)
}

/// A team's chat works in its scratch folder. With no team, it works right here.
fn area(team: &Team, persona: &Persona, scratch: &Path) -> Result<Area> {
    let mut area = if team.solo {
        let here = dirs::resolve(&env::current_dir().cannot("find", "the current folder")?)?;
        Area {
            writable: Some(here.clone()),
            ..Area::in_place(&here, Repo::holding(&here).ok().flatten().as_ref())
        }
    } else {
        let project = team.project(persona, None);
        Area { project: dirs::resolve(&project).unwrap_or(project), ..Area::in_place(scratch, None) }
    };
    area.writable.take_if(|_| persona.rights.access == Access::Read);
    Ok(area)
}

/// A thread's scratch folder. Holding it keeps other runners out of the thread.
struct Folder {
    name: String,
    dir: PathBuf,
    is_temporary: bool,
    _lock: Lock,
}

impl Folder {
    fn of(team: &Team, key: Option<&str>, stop: &Stop) -> Result<Folder> {
        let named =
            |key| Uuid::new_v5(&Uuid::NAMESPACE_URL, format!("{}\0{key}", team.root.display()).as_bytes());
        let name = key.map_or_else(Uuid::new_v4, named).to_string();
        let dir = folders()?.join(&name);
        let lock = Lock::wait(&dir, stop)?;
        let _ = fs::File::open(&dir).and_then(|dir| dir.set_modified(std::time::SystemTime::now()));
        Ok(Folder { name, dir, is_temporary: key.is_none(), _lock: lock })
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if self.is_temporary {
            let _ = fs::remove_dir_all(&self.dir);
        }
    }
}

pub fn folders() -> Result<PathBuf> {
    dirs::resolve(&dirs::private(dirs::state()?.join("threads"))?)
}
