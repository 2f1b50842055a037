//! One turn of an agent, for a task or a chat: its process, its deadlines, its money and its events.

use std::time::Duration;

use crossbeam_channel::Receiver;
use jiff::Timestamp;
use th_agent::{Ask, Cause, Failure, Happening, Host, Launch, Session, Usage};
use th_error::Result;
use th_journal::{Conversation, Pause, Requester, Spend};
use th_proc::{Deadlines, Stop, Watch};
use th_sandbox::{Plan, Sandbox};
use th_team::{Access, Persona, Vendor};

use crate::errands::Errands;
use crate::events::{Reporter, What};
use crate::{Context, logs};

const PERMIT_PATIENCE: Duration = Duration::from_mins(5);

/// A running agent process. The fields drop in order: the process ends before its folders go.
pub struct Agent {
    session: Session,
    spool: th_spool::Server,
    _sandbox: Sandbox,
    /// What it was started as. A change to either needs a new process.
    identity: (Persona, String),
}

pub struct Turn<'a> {
    pub context: &'a Context,
    pub reporter: &'a Reporter<'a>,
    pub requester: Requester,
    pub sandbox: &'a Plan<'a>,
    pub has_tools: bool,
    pub instructions: String,
    pub stop: &'a Stop,
    /// For a task: what it has spent of its allowance so far.
    pub task_spend: Option<Spend>,
    /// Where answers to `permit.asked` arrive, if anyone is there to give them.
    pub permits: Option<&'a Receiver<bool>>,
    pub compact_every: Option<u32>,
    /// What is left of a workflow step's time.
    pub time_left: Option<Duration>,
    pub conversation: Option<Conversation>,
    /// The prompt, given whether the conversation already holds what came before. With none, the
    /// turn only compacts.
    pub prompt: Option<&'a dyn Fn(bool) -> Result<String>>,
    /// Stores a conversation as soon as it has an id, so that a crash does not lose it.
    pub remember: &'a dyn Fn(&Conversation) -> Result<()>,
}

pub struct Outcome {
    pub reply: Result<String, Failure>,
    pub conversation: Option<Conversation>,
    /// Says why, if the conversation had to start again.
    pub restarted: Option<String>,
    usage: Usage,
}

impl Turn<'_> {
    /// Takes the turn through `agent`, starting one if need be, and leaves it there if it can go on.
    pub fn take(mut self, agent: &mut Option<Agent>) -> Outcome {
        let vendor = self.persona().vendor.to_string();
        self.conversation.take_if(|conversation| conversation.vendor != vendor);
        let mut running = Running { turn: self, usage: Usage::default() };
        let mut reply = running.attempt(agent);
        let lost = reply
            .as_ref()
            .err()
            .filter(|failure| failure.conversation_lost && running.turn.conversation.is_some());
        let restarted = lost.map(|failure| {
            format!(
                "The conversation could not be resumed, so it starts again from the notes: {}",
                failure.message
            )
        });
        if let Some(message) = restarted.clone() {
            running.turn.reporter.report(What::Restarted { message });
            running.turn.conversation = None;
            reply = running.attempt(agent);
        }
        let Running { turn: Turn { mut conversation, .. }, usage } = running;
        match (&reply, &mut conversation) {
            (Ok(_), Some(conversation)) => {
                conversation.established = true;
                conversation.turns_since_compaction += 1;
            }
            // The next turn would overflow it again.
            (Err(failure), _) if failure.cause == Cause::Context => conversation = None,
            _ => {}
        }
        Outcome { reply, conversation, restarted, usage }
    }

    fn persona(&self) -> &Persona {
        &self.requester.persona
    }

    fn start_agent(&self) -> Result<Agent> {
        let team = &self.context.team;
        let mut sandbox = self.sandbox.build()?;
        let spool = th_spool::Server::open(sandbox.spool())?;
        if !team.solo && self.has_tools {
            sandbox.env.insert(th_spool::VARIABLE.into(), sandbox.spool().into());
        }
        let session = Session::start(&Launch {
            persona: self.persona(),
            sandbox: &sandbox,
            instructions: &self.instructions,
            has_tools: self.has_tools,
            skills: team.skills_dir().filter(|_| self.has_tools),
            file_hook: team
                .settings
                .learning
                .rules_hook
                .then(|| (th_proc::sister("th-mem-search"), "--hook")),
            resume: self.conversation.as_ref().map(|conversation| conversation.session.as_str()),
            attended: self.permits.is_some(),
        })?;
        Ok(Agent {
            session,
            spool,
            _sandbox: sandbox,
            identity: (self.persona().clone(), self.instructions.clone()),
        })
    }

    fn watch(&self) -> Watch {
        const FIRST_OUTPUT: Duration = Duration::from_mins(2);
        let limits = &self.context.team.settings.limits;
        // The CLIs speak as they start. A plain command may have nothing to say before its reply.
        let usual = if self.persona().vendor == Vendor::Command {
            limits.silence
        } else {
            FIRST_OUTPUT.min(limits.silence)
        };
        let deadlines = Deadlines {
            first_output: limits.first_output.unwrap_or(usual),
            silence: limits.silence,
            total: limits.turn_time.min(self.time_left.unwrap_or(Duration::MAX)),
        };
        Watch::new(deadlines, self.stop, self.reporter.log(logs::RAW))
    }
}

struct Running<'a> {
    turn: Turn<'a>,
    usage: Usage,
}

impl Running<'_> {
    fn attempt(&mut self, agent: &mut Option<Agent>) -> Result<String, Failure> {
        let mut watch = self.turn.watch();
        let (every, only_compact) = (self.turn.compact_every.unwrap_or(u32::MAX), self.turn.prompt.is_none());
        let is_due = |conversation: &&mut Conversation| {
            let is_three_quarters_full = conversation
                .window_tokens
                .is_some_and(|window| conversation.context_tokens >= window / 4 * 3);
            only_compact || is_three_quarters_full || conversation.turns_since_compaction >= every
        };
        if let Some(conversation) = self.turn.conversation.as_mut().filter(is_due) {
            (conversation.context_tokens, conversation.turns_since_compaction) = (0, 0);
            match self.ask(agent, Ask::Compact, &mut watch) {
                // The turn may well fit without it.
                Err(failure) if failure.cause == Cause::Crashed && !failure.conversation_lost => {}
                compacted => compacted.and_then(|_| self.may_go_on())?,
            }
        }
        let Some(prompt) = self.turn.prompt else { return Ok(String::new()) };
        let established =
            self.turn.conversation.as_ref().is_some_and(|conversation| conversation.established);
        self.ask(agent, Ask::Prompt(&prompt(established)?), &mut watch)
    }

    fn ask(&mut self, slot: &mut Option<Agent>, ask: Ask, watch: &mut Watch) -> Result<String, Failure> {
        let turn = &self.turn;
        let fits = |agent: &Agent| {
            let (persona, instructions) = &agent.identity;
            turn.conversation.is_some()
                && persona == turn.persona()
                && *instructions == turn.instructions
                && agent.session.is_alive()
        };
        let mut agent = slot.take().filter(fits).map_or_else(|| turn.start_agent(), Ok)?;
        let errands =
            Errands::new(turn.context, turn.requester.clone(), turn.task_spend.is_some(), turn.stop);
        let reply = agent
            .spool
            .serve_during(|errand| errands.run(errand), || agent.session.turn(ask, watch, self))??;
        *slot = agent.session.is_alive().then_some(agent);
        Ok(reply)
    }
}

impl Host for Running<'_> {
    fn happened(&mut self, happening: Happening) -> Result<(), Failure> {
        let turn = &mut self.turn;
        match happening {
            Happening::Text(text) => turn.reporter.report(What::Text { text }),
            // Not every CLI can have all its tools taken away.
            Happening::Tool { name, .. } if !turn.has_tools => {
                return Err(Failure::new(
                    Cause::Denied,
                    format!("this turn has no tools, and {name} was called"),
                ));
            }
            Happening::Tool { name, detail } => turn.reporter.report(What::Tool { name, detail }),
            Happening::Compacted => turn.reporter.report(What::Compacted),
            Happening::Context { tokens, window } => {
                if let Some(conversation) = &mut turn.conversation {
                    (conversation.context_tokens, conversation.window_tokens) = (tokens, window);
                }
            }
            Happening::Session(session)
                if turn.conversation.as_ref().is_some_and(|known| known.session == session) => {}
            Happening::Session(session) => {
                turn.context.journal.add_session(&th_journal::Session {
                    id: session.clone(),
                    persona: turn.persona().name.clone(),
                    task: turn.task_spend.map(|_| turn.requester.id.clone()),
                    project: turn.context.team.project(turn.persona(), turn.requester.project.as_deref()),
                })?;
                let vendor = turn.persona().vendor.to_string();
                (turn.remember)(turn.conversation.insert(Conversation {
                    vendor,
                    session,
                    ..Conversation::default()
                }))?;
            }
            Happening::Spent(more) => {
                self.usage = self.usage + more;
                let task = turn.task_spend.map(|_| turn.requester.id.as_str());
                turn.context.journal.spend(&turn.persona().name, task, more.cost_usd(), more.tokens())?;
            }
        }
        Ok(())
    }

    fn permits(&mut self, tool: &str, detail: &str, watch: &mut Watch) -> Result<bool, Failure> {
        let answers = match self.turn.permits {
            _ if !self.turn.has_tools => return Ok(false),
            _ if self.turn.persona().rights.access == Access::Full => return Ok(true),
            Some(answers) => answers,
            None => return Ok(false),
        };
        // An answer that came before the question is not an answer to it.
        answers.try_iter().for_each(drop);
        self.turn.reporter.report(What::PermitAsked { tool: tool.into(), detail: detail.into() });
        Ok(watch.wait_for(answers, PERMIT_PATIENCE)?.unwrap_or(false))
    }

    /// A chat turn may spend as much as one task.
    fn may_go_on(&mut self) -> Result<(), Failure> {
        let Context { team, journal, .. } = self.turn.context;
        let limits = &team.settings.limits;
        let mut spend = self.turn.task_spend.unwrap_or_default();
        spend += Spend::of(self.usage.cost_usd(), self.usage.tokens());
        if let Some(message) = spend.reaches("task", limits.task_usd, limits.task_tokens) {
            return Err(Failure::new(Cause::Budget, message));
        }
        journal
            .pauses(limits)?
            .iter()
            .find(|pause| pause.account.is_none())
            .map_or(Ok(()), |day| Err(paused(day)))
    }
}

impl Outcome {
    pub fn failed(failure: Failure) -> Outcome {
        Outcome { reply: Err(failure), conversation: None, restarted: None, usage: Usage::default() }
    }

    /// Pauses the account if the failure is the account's, so that no other persona meets it too.
    pub fn tell_account(&self, context: &Context, persona: &Persona) -> Result<()> {
        let account = persona.account();
        let Err(failure) = &self.reply else { return context.journal.recovered(&account) };
        let (first_wait, next_step) = match failure.cause {
            Cause::Auth => (Duration::from_mins(5), "; log in again, then run `th-journal resume`"),
            Cause::Limit => (Duration::from_mins(15), ""),
            Cause::Overloaded => (Duration::from_secs(5), ""),
            _ => return Ok(()),
        };
        let message = format!("{}{next_step}", failure.message);
        let pause = Pause {
            account: Some(account),
            cause: failure.cause.to_string(),
            message,
            until: Timestamp::MIN,
        };
        // With no team there is no queue to hold back.
        if !context.team.solo
            && let Some(pause) = context.journal.pause(pause, failure.resets_at, first_wait)?
        {
            context.out.emit(&pause);
        }
        Ok(())
    }

    /// The event that ends the turn.
    pub fn event(&self, stop: &Stop) -> What {
        let (usage, cost_usd) = (self.usage, self.usage.cost_usd());
        match self.reply.clone() {
            Ok(text) => What::Done {
                text,
                session: self.conversation.as_ref().map(|c| c.session.clone()),
                usage,
                cost_usd,
            },
            Err(Failure { cause, message, resets_at, .. }) => What::Failed {
                interrupted: cause == Cause::Cancelled && stop.is_winding_down(),
                cause: cause.to_string(),
                message,
                resets_at,
                usage,
                cost_usd,
            },
        }
    }
}

pub fn started(persona: &Persona, turn: Option<u32>, of: Option<u32>) -> What {
    let Persona { name, vendor, billing, rights, .. } = persona;
    What::Started {
        persona: name.clone(),
        vendor: vendor.to_string(),
        billing: billing.to_string(),
        access: rights.access.to_string(),
        turn,
        of,
    }
}

/// The failure of a turn that a pause keeps from running.
pub fn paused(pause: &Pause) -> Failure {
    let cause = [Cause::Auth, Cause::Limit, Cause::Overloaded]
        .into_iter()
        .find(|cause| cause.to_string() == pause.cause);
    Failure { resets_at: Some(pause.until), ..Failure::new(cause.unwrap_or(Cause::Budget), &pause.message) }
}
