//! Works one claimed task until it is done, needs someone, or has to wait.
//!
//! Each pass reads what to do from the task as the journal has it, so a runner that takes over after
//! a crash needs nothing else.

use th_agent::{Cause, Failure};
use th_error::{Error, Result};
use th_journal::{Autonomy, By, Change, Requester, State, Task};
use th_proc::Stop;
use th_team::Limits;
use th_work::{Job, Place, Saved, brief};
use th_workflow::Verdict;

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
        ) || is_an_outage(&error);
        let change = match error.code.as_str() {
            _ if is_machines || error.refused => Change::Released { reason: Some(error.to_string()) },
            "not-landed" | "setup-failed" | "no-commit" | "branch-in-use" | "no-project" | "git-filter"
            | "odd-path" | "push-refused" => {
                Change::Blocked { reason: format!("{error}, then run `th-journal retry {id}`") }
            }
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
    // Each step opens the place anew, under its own persona's name and rights.
    let each_step = || {
        let (mut task, mut is_first) = (task, true);
        while task.state == State::InProgress {
            stop.check_wind_down()?;
            let mut job = Job::new(team, journal, stop, lease, task)?;
            match th_agent::check(&job.persona) {
                // Another worker may have that vendor's CLI.
                Err(error) if !is_first => {
                    return job.record([Change::Released { reason: Some(error.to_string()) }]);
                }
                checked => checked?,
            }
            drop(place.take());
            let place = place.insert(Place::for_runner(&mut job)?);
            let policy = place.first_policy(&job)?;
            let worker =
                Worker { context, reporter: Reporter::new(&id, team, out), job, place, policy, agent: None };
            (task, is_first) = (worker.run()?, false);
        }
        Ok(())
    };
    each_step().or_else(end_by)?;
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
    /// Works until the task stops or comes to another step.
    fn run(mut self) -> Result<Task> {
        let limits = &self.job.team.settings.limits;
        if self.job.task.work.in_turn.is_some() {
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
        th_agent::check_paths(&self.job.persona, &self.job.sandbox(&self.place.area))?;
        if self.job.task.turns == 0 && !self.job.task.is_auxiliary() {
            self.place.take_baselines(&self.job, &self.policy)?;
        }
        if self.job.task.work.says_done {
            // The operator may have edited the worktree while the task waited.
            self.place.save(&self.job)?;
        }
        let position = |task: &Task| task.work.walk.as_ref().map(|walk| (walk.at.clone(), walk.has_ended));
        let first = position(&self.job.task);
        while self.job.task.state == State::InProgress && position(&self.job.task) == first {
            let (task, persona) = (&self.job.task, &self.job.persona);
            if task.work.says_done && task.work.inbox.is_empty() {
                self.settle()?;
            } else if let Some(reason) = limit_reached(task, limits, self.job.is_read_only()) {
                self.job.record([Change::Blocked { reason }])?;
            } else if let Some(pause) =
                self.job.journal.pauses(limits)?.iter().find(|pause| pause.holds(&persona.account()))
            {
                let reason = format!("paused until {:.0} ({}): {}", pause.until, pause.cause, pause.message);
                self.job.record([Change::Released { reason: Some(reason) }])?;
            } else {
                self.job.stop.check_wind_down()?;
                if self.policy.tdd && task.turns > 0 && !self.job.is_read_only() {
                    self.place.look_for_red(&mut self.job, &self.policy)?;
                }
                self.take_turn(limits)?;
            }
        }
        Ok(self.job.task)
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
        let (persona, area) = (&self.job.persona.clone(), &self.place.area);
        let rules = prompt::task_rules(&self.job, self.place.is_worktree(), self.policy.tdd);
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
            has_tools: true,
            instructions,
            stop,
            task_spend: Some(task.work.used.spend),
            permits: None,
            compact_every: task.compact_every,
            time_left: task
                .current_step()
                .and_then(|step| step.time)
                .map(|cap| cap.saturating_sub(task.work.used.time)),
            conversation: task.work.conversation.clone().filter(|_| !task.fresh),
            prompt: Some(&|established| {
                let told = if established { brief::news(task, []) } else { self.place.brief(&self.job)? };
                Ok(prompt::task(task, told, !established))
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
            // Another host would read of work that it cannot get.
            Err(error) if is_an_outage(&error) || error.refused => return Err(error),
            Err(error) => (Saved::default(), Some(error)),
        };
        let mut changes = vec![Change::Conversing(outcome.conversation.clone())];
        changes.extend(outcome.restarted.clone().map(|text| Change::Note { text }));
        match &outcome.reply {
            Ok(text) => {
                let (task, directive) = (&self.job.task, directive::of(text));
                let says_done = trouble.is_none()
                    && match (&directive, task.rounds()) {
                        (Directive::Ask(_) | Directive::Blocked(_), _) => false,
                        (_, Some(rounds)) => task.work.used.turns >= rounds,
                        (directive, None) => *directive == Directive::Done,
                    };
                changes.push(Change::Reply { text: text.clone(), changed, commit, says_done });
                let by_edge = |verdict, reason: &str| match self.place.verdict(
                    &self.job,
                    verdict,
                    Some(text.clone()),
                ) {
                    none if none.is_empty() => vec![Change::Blocked { reason: reason.into() }],
                    stepped => stepped,
                };
                changes.extend(match directive {
                    Directive::Ask(question) if task.autonomy == Autonomy::Decide => {
                        vec![Change::LeftToDecide { text: question.into() }]
                    }
                    Directive::Ask(question) => vec![Change::Asked { text: question.into() }],
                    Directive::Blocked(reason) => by_edge(Verdict::Blocked, reason),
                    Directive::Revise(reason) if task.workflow.is_some() => by_edge(Verdict::Revise, reason),
                    Directive::Done | Directive::Continue | Directive::Revise(_) => Vec::new(),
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

pub fn is_an_outage(error: &Error) -> bool {
    [th_journal::UNREACHABLE, "remote-unreachable"].contains(&error.code.as_str())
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
fn limit_reached(task: &Task, limits: &Limits, is_read_only: bool) -> Option<String> {
    let used = &task.work.used;
    let turns = task.iters.unwrap_or(limits.turns);
    let must_progress = task.rounds().is_none() && !is_read_only;
    let out_of_time =
        task.current_step().and_then(|step| Some((step, step.time.filter(|cap| used.time >= *cap)?)));
    let limit = used.spend.reaches("task", limits.task_usd, limits.task_tokens).or_else(|| {
        if used.turns >= turns {
            Some(format!(
                "limit {} reached: {turns} turns",
                if task.iters.is_some() { "iters" } else { "turns" }
            ))
        } else if let Some((step, cap)) = out_of_time {
            Some(format!("limit time reached: step `{}` has had its {}", step.id, th_team::yaml::spell(cap)))
        } else if is_read_only
            && task.blockers.iter().any(|blocker| {
                (used.turns > 0 && blocker.code != "bad-proposal") || blocker.code == "merge-conflict"
            })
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
