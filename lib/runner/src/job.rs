//! Works one claimed task until it is done, needs someone, or has to wait.
//!
//! Each pass reads what to do from the task as the journal has it, so a runner that takes over after
//! a crash needs nothing else.

use th_agent::{Cause, Failure};
use th_error::{Error, Result};
use th_journal::{By, Change, Requester, State, Task};
use th_proc::Stop;
use th_team::{Access, Limits};
use th_work::{Job, Place, Saved};

use crate::directive::{self, Directive};
use crate::events::{Reporter, What};
use crate::turn::{self, Agent, Outcome, Turn};
use crate::{Context, prompt};

const MOST_FRUITLESS_TURNS: u32 = 3;

/// Prints the task's record at the end. An error is the machine's, and has left the task pending.
pub fn work(context: &Context, task: Task, lease: &str, stop: &Stop) -> Result<Task> {
    let Context { team, journal, out } = context;
    let id = task.id.clone();
    let end_by = |error: Error| {
        let is_machines = matches!(
            error.code.as_str(),
            "missing-program" | "no-sandbox" | "cannot-restrict" | "disk-full" | "database-busy"
        );
        let change = match error.code.as_str() {
            _ if is_machines || error.refused => Change::Released { reason: Some(error.to_string()) },
            "not-landed" | "setup-failed" | "no-commit" | "branch-in-use" | "no-project" | "git-filter"
            | "odd-path" => Change::Blocked { reason: format!("{error}, then run `th-journal retry {id}`") },
            _ => Change::Blocked { reason: error.to_string() },
        };
        match journal.change(&id, By::Holder { lease }, [change]) {
            _ if is_machines => Err(error),
            // Refused: it was cancelled, or has passed to another worker.
            Err(trouble) if !trouble.refused => Err(trouble),
            _ => Ok(()),
        }
    };
    let mut place = None;
    let worked = team.roster.pick(Some(&task.persona)).and_then(|persona| {
        stop.check_wind_down()?;
        th_agent::check(persona)?;
        let mut job = Job { team, journal, persona, stop, lease, task };
        let place = place.insert(Place::for_runner(&mut job)?);
        let policy = place.first_policy(&job)?;
        Worker { context, reporter: Reporter::new(&id, team, out), job, place, policy, agent: None }.run()
    });
    worked.or_else(end_by)?;
    let task = journal.get(&id)?;
    if let Some(Err(kept)) = place.map(|place| place.close(&task)) {
        th_cli::warn(kept);
    }
    out.emit(&task);
    Ok(task)
}

struct Worker<'a> {
    context: &'a Context,
    reporter: Reporter<'a>,
    job: Job<'a>,
    place: &'a mut Place,
    policy: th_gate::Policy,
    agent: Option<Agent>,
}

impl Worker<'_> {
    fn run(mut self) -> Result<()> {
        let limits = &self.job.team.settings.limits;
        if self.job.task.work.in_turn {
            let Saved { changed, commit } = self.place.save(&self.job)?;
            let text = "its runner ended in the middle of the turn".into();
            self.job.record([Change::TurnFailed {
                cause: th_journal::CUT_OFF.into(),
                text,
                changed,
                commit,
                counts: true,
            }])?;
        }
        th_agent::check_paths(self.job.persona, &self.job.sandbox(&self.place.area))?;
        if self.job.task.turns == 0 {
            self.place.take_baselines(&self.job, &self.policy)?;
        }
        while self.job.task.state == State::InProgress {
            let (task, persona) = (&self.job.task, self.job.persona);
            if task.work.says_done && task.work.inbox.is_empty() {
                self.settle()?;
            } else if let Some(reason) = limit_reached(task, limits, persona.rights.access) {
                self.job.record([Change::Blocked { reason }])?;
            } else if let Some(pause) =
                self.job.journal.pauses(limits)?.iter().find(|pause| pause.holds(&persona.account()))
            {
                let reason = format!("paused until {:.0} ({}): {}", pause.until, pause.cause, pause.message);
                self.job.record([Change::Released { reason: Some(reason) }])?;
            } else {
                self.job.stop.check_wind_down()?;
                if self.policy.tdd && task.turns > 0 {
                    self.place.look_for_red(&mut self.job, &self.policy)?;
                }
                self.take_turn(limits)?;
            }
        }
        Ok(())
    }

    fn settle(&mut self) -> Result<()> {
        let reporter = &self.reporter;
        match self
            .place
            .settle(&mut self.job, None, |receipt| reporter.report(What::Receipt(receipt.clone())))
        {
            Err(error) if error.code == "amended" => return self.job.record([Change::Renewed]),
            settled => settled?,
        }
        self.job.task.blockers.iter().for_each(|blocker| reporter.report(What::Blocker(blocker.clone())));
        Ok(())
    }

    fn take_turn(&mut self, limits: &Limits) -> Result<()> {
        let (persona, area) = (self.job.persona, &self.place.area);
        let rules = prompt::task_rules(persona, self.place.is_worktree(), self.policy.tdd);
        let instructions = prompt::instructions(self.job.team, persona, area, &area.dir, &rules)?;
        self.job.record([Change::TurnStarted { turn: self.job.task.turns + 1 }])?;
        let Job { task, journal, lease, stop, .. } = &self.job;
        self.reporter.report(turn::started(
            persona,
            Some(task.work.used.turns),
            Some(task.iters.unwrap_or(limits.turns)),
        ));

        let turn = Turn {
            context: self.context,
            reporter: &self.reporter,
            requester: Requester {
                id: task.id.clone(),
                persona: persona.clone(),
                project: task.project.clone(),
                origin: task.origin.clone(),
                lineage: task.work.lineage.clone(),
            },
            sandbox: &self.job.sandbox(area),
            instructions,
            stop,
            task_spend: Some(task.work.used.spend),
            permits: None,
            compact_every: task.compact_every,
            conversation: task.work.conversation.clone().filter(|_| !task.fresh),
            prompt: Some(&|established| {
                let history = (!established).then(|| journal.history(&task.id)).transpose()?;
                Ok(prompt::task(task, history.as_ref().map(|(_, events)| events.as_slice())))
            }),
            remember: &|conversation| {
                journal
                    .change(&task.id, By::Holder { lease }, [Change::Conversing(Some(conversation.clone()))])
                    .map(drop)
            },
        };
        let outcome = turn.take(&mut self.agent);
        // The turn is announced only once its work and its reply are safe.
        let recorded = self.record(&outcome);
        self.reporter.report(outcome.event(self.job.stop));
        outcome.tell_account(self.context, persona)?;
        recorded
    }

    fn record(&mut self, outcome: &Outcome) -> Result<()> {
        // The reply is worth keeping even if the files cannot be committed just now.
        let (Saved { changed, commit }, trouble) = match self.place.save(&self.job) {
            Ok(saved) => (saved, None),
            Err(error) => (Saved::default(), Some(error)),
        };
        let mut changes = vec![Change::Conversing(outcome.conversation.clone())];
        changes.extend(outcome.restarted.clone().map(|text| Change::Note { text }));
        match &outcome.reply {
            Ok(text) => {
                let (task, directive) = (&self.job.task, directive::of(text));
                let says_done = trouble.is_none()
                    && match (&directive, task.iters) {
                        (Directive::Ask(_) | Directive::Blocked(_), _) => false,
                        (_, Some(rounds)) => task.work.used.turns >= rounds,
                        (directive, None) => *directive == Directive::Done,
                    };
                changes.push(Change::Reply { text: text.clone(), changed, commit, says_done });
                changes.extend(match directive {
                    Directive::Ask(question) => Some(Change::Asked { text: question.into() }),
                    Directive::Blocked(reason) => Some(Change::Blocked { reason: reason.into() }),
                    Directive::Done | Directive::Continue => None,
                });
            }
            Err(failure) => {
                let (cause, text) = (failure.cause.to_string(), failure.message.clone());
                changes.push(Change::TurnFailed {
                    cause,
                    text,
                    changed,
                    commit,
                    counts: is_the_tasks_own(failure),
                });
            }
        }
        self.job.record(changes)?;
        trouble.map_or(Ok(()), Err)
    }
}

/// Whether a failed turn counts against the task, as opposed to being its account's or its runner's.
fn is_the_tasks_own(failure: &Failure) -> bool {
    match failure.cause {
        Cause::Context | Cause::Denied | Cause::Timeout | Cause::Crashed => true,
        // Only the day's budget resets.
        Cause::Budget => failure.resets_at.is_none(),
        Cause::Auth | Cause::Limit | Cause::Overloaded | Cause::Cancelled => false,
    }
}

/// Why the task may have no further turn, if that is so.
fn limit_reached(task: &Task, limits: &Limits, access: Access) -> Option<String> {
    let used = &task.work.used;
    let turns = task.iters.unwrap_or(limits.turns);
    let must_progress = task.iters.is_none() && access != Access::Read;
    let limit = used.spend.reaches("task", limits.task_usd, limits.task_tokens).or_else(|| {
        if used.turns >= turns {
            Some(format!(
                "limit {} reached: {turns} turns",
                if task.iters.is_some() { "iters" } else { "turns" }
            ))
        } else if access == Access::Read
            && task.blockers.iter().any(|blocker| used.turns > 0 || blocker.code == "merge-conflict")
        {
            Some("a read-only persona cannot clear a blocker".into())
        } else if must_progress && used.fruitless_turns >= MOST_FRUITLESS_TURNS {
            Some(format!(
                "no progress: {MOST_FRUITLESS_TURNS} turns in a row changed no file and cleared no blocker"
            ))
        } else {
            None
        }
    })?;
    let last_problem =
        task.work.last_failure.as_ref().or(task.blockers.first().map(|blocker| &blocker.message));
    Some(last_problem.map_or(limit.clone(), |problem| format!("{limit}; {problem}")))
}
