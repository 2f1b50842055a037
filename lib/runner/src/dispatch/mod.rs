//! The dispatcher: the one thread that decides what starts and what stops.
//!
//! It sleeps on a channel of [`Message`]s. After each it looks at the whole situation again, so no
//! decision depends on the order in which things happened.

mod chats;
mod tasks;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use chats::Chats;
use crossbeam_channel::{Receiver, Sender, unbounded};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tasks::Tasks;
use th_cli::input::Line;
use th_cli::{Answer, Out};
use th_error::{Cannot, Error, Result};
use th_journal::{Journal, Task, UNREACHABLE};
use th_team::Team;

use crate::chat::{self, Ended, Idle};
use crate::presence::Presence;
use crate::queue::Queue;
use crate::{Context, Request};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Handles the requests that it is given. `attended` if they can include answers to permits.
    Requests { attended: bool },
    /// Works the journal.
    Drive { until_idle: bool },
}

enum Message {
    Line(Line<Request>),
    EndOfInput,
    JournalChanged,
    Signal,
    TaskEnded { lease: String, result: Box<Result<Task>> },
    ChatEnded { id: String, ended: Ended, idle: Option<Box<Idle>> },
}

pub struct Runner {
    context: Context,
    mode: Mode,
    jobs: Option<usize>,
    sender: Sender<Message>,
    messages: Receiver<Message>,
    tasks: Tasks,
    chats: Chats,
    queue: Queue,
    presence: Presence,
    input_is_open: bool,
    /// When a drain runs out and the turns still running are stopped.
    drain_ends: Option<Instant>,
    config_written: [Option<SystemTime>; 2],
    housekeeping: Option<(Instant, thread::JoinHandle<()>)>,
    warned: HashSet<String>,
    answer: Answer,
}

impl Runner {
    /// `jobs` replaces `limits.jobs`.
    pub fn new(team: Team, out: &Out, mode: Mode, jobs: Option<usize>) -> Result<Runner> {
        let (sender, messages) = unbounded();
        let mut signals =
            signal_hook::iterator::Signals::new([SIGTERM, SIGINT]).cannot("handle", "signals")?;
        // Under nohup a hang-up is ignored, and must stay so.
        if !th_proc::table::ignores(SIGHUP) {
            signals.add_signal(SIGHUP).cannot("handle", "signals")?;
        }
        let to_runner = sender.clone();
        thread::spawn(move || signals.forever().try_for_each(|_| to_runner.send(Message::Signal).ok()));
        Ok(Runner {
            config_written: config_written(&team),
            context: Context { journal: Journal::open(&team)?, team: team.into(), out: out.clone() },
            mode,
            jobs,
            sender,
            messages,
            tasks: Tasks::default(),
            chats: Chats::default(),
            queue: Queue::default(),
            presence: Presence::default(),
            input_is_open: true,
            drain_ends: None,
            housekeeping: None,
            warned: HashSet::new(),
            answer: Answer::Yes,
        })
    }

    /// Runs until `requests` have ended and all work is over, or a signal's drain is.
    pub fn run<I: Iterator<Item = Line<Request>>>(
        mut self,
        requests: impl FnOnce() -> I + Send + 'static,
    ) -> Answer {
        // A reader that stalls must not hold up deadlines, cancels or signals.
        th_cli::never_block();
        let sender = self.sender.clone();
        thread::spawn(move || {
            requests().map(Message::Line).chain([Message::EndOfInput]).try_for_each(|m| sender.send(m).ok())
        });
        if matches!(self.mode, Mode::Drive { .. }) {
            self.tasks.listen(&self.context, &self.sender);
        }
        loop {
            if matches!(self.mode, Mode::Drive { .. }) {
                th_proc::service::alive();
            }
            let waits_for_work = self.advance();
            if self.tasks.is_empty() && self.chats.is_empty() && !waits_for_work {
                break;
            }
            let tick = Instant::now() + Duration::from_secs(1);
            let wake = self.drain_ends.filter(|end| *end > Instant::now()).map_or(tick, |end| end.min(tick));
            let first = self.messages.recv_deadline(wake).ok();
            for message in first.into_iter().chain(self.messages.clone().try_iter().take(256)) {
                self.handle(message);
            }
        }
        self.presence.leave(&self.context);
        self.chats.dismiss_idle();
        self.housekeeping.take().map(|(_, thread)| thread.join());
        self.finish_output();
        self.answer
    }

    /// Waits for a slow reader for as long as it takes, or after a signal for a second.
    fn finish_output(&self) {
        let mut deadline = self.drain_ends.map(|_| Instant::now() + Duration::from_secs(1));
        while th_cli::backlog() > 0 && deadline.is_none_or(|deadline| Instant::now() < deadline) {
            if let Ok(Message::Signal) = self.messages.recv_timeout(Duration::from_micros(200)) {
                deadline = Some(Instant::now());
            }
        }
    }

    fn handle(&mut self, message: Message) {
        match message {
            Message::Line((number, request)) => {
                self.reload_config();
                if let Err(error) = request.and_then(|request| self.accept(request)) {
                    self.context.out.bad_line(number, &error);
                    self.conclude(Answer::from(&error));
                }
            }
            Message::EndOfInput => {
                self.input_is_open = false;
                self.chats.deny_permits();
            }
            Message::JournalChanged => {}
            Message::Signal if self.drain_ends.is_some() => self.drain_ends = Some(Instant::now()),
            Message::Signal => self.begin_drain(),
            Message::TaskEnded { lease, result } => {
                let persona = self.tasks.ended(&lease);
                if let (Ok(task), Mode::Requests { .. }, None) = (&*result, self.mode, self.drain_ends) {
                    match self.tasks.follow_parts(task, &self.context) {
                        Ok(true) if task.state.is_moving() => return,
                        Ok(_) => {}
                        Err(error) => self.trouble(&error),
                    }
                }
                match *result {
                    // A task that was only put back is not an outcome, if it is ours to pick up again.
                    Ok(task) if task.state.is_moving() && matches!(self.mode, Mode::Drive { .. }) => {}
                    Ok(task) => self.conclude((task.state == th_journal::State::Done).into()),
                    Err(error) if error.code == UNREACHABLE && matches!(self.mode, Mode::Drive { .. }) => {
                        self.presence.miss(&error);
                    }
                    Err(error) => {
                        self.queue.rest(persona);
                        self.trouble(&error);
                    }
                }
            }
            Message::ChatEnded { id, ended, idle } => {
                self.chats.ended(&id, &ended, idle.map(|idle| *idle));
                self.conclude(ended.succeeded.into());
            }
        }
    }

    fn accept(&mut self, request: Request) -> Result<()> {
        match request {
            Request::Turn(turn) => {
                self.chats.enqueue(turn, &self.context, self.mode == Mode::Requests { attended: true })
            }
            Request::Task { id, lease } => {
                self.tasks.listen(&self.context, &self.sender);
                self.tasks.adopt(&id, lease, &self.context)
            }
            Request::Cancel { id } => {
                self.chats.cancel(&id);
                self.tasks.cancel(&id, &self.context)
            }
            Request::Permit { id, allow } => {
                self.chats.permit(&id, allow);
                Ok(())
            }
        }
    }

    /// Starts and stops whatever is due. True if more work may still come.
    fn advance(&mut self) -> bool {
        let leases = self.tasks.keep_leases(&self.context);
        let is_cut_off = leases.is_err_and(|error| self.waits_out(&error));
        // Nobody reads a filter's results any more. A drive's results are in the journal.
        if self.context.out.is_closed()
            && self.drain_ends.is_none()
            && matches!(self.mode, Mode::Requests { .. })
        {
            self.drain_ends = Some(Instant::now());
        }
        let mut expects_more = self.input_is_open;
        if let Some(end) = self.drain_ends {
            let at_once = Instant::now() >= end;
            self.tasks.wind_down(at_once);
            self.chats.wind_down(at_once);
            expects_more = false;
        } else if let Mode::Drive { until_idle } = self.mode {
            self.reload_config();
            expects_more = is_cut_off
                || self.claim_tasks().unwrap_or_else(|error| self.waits_out(&error))
                || !until_idle;
            self.keep_house();
        } else {
            if self.input_is_open {
                self.chats.compact_quiet(self.context.team.settings.limits.compact_idle);
            }
            if !self.tasks.is_empty() || !self.chats.is_empty() {
                self.keep_house();
            }
        }
        self.tasks.start(self.jobs(), &self.context, &self.sender);
        self.chats.start(&self.context, &self.sender);
        expects_more
    }

    /// Claims tasks for the free jobs. True if one that cannot start now soon will.
    fn claim_tasks(&mut self) -> Result<bool> {
        self.context.journal.free_abandoned(th_proc::table::has_ended)?;
        if self.presence.reach() {
            // Others may have finished what was cut off here.
            self.housekeeping.take_if(|(_, thread)| thread.is_finished());
        }
        let jobs = self.jobs();
        self.presence.keep(&self.context, jobs)?;
        for run in self.context.journal.run_schedules(&self.context.team)? {
            run.map_or_else(
                |error| self.context.out.bad_line(0, &error),
                |task| self.context.out.emit(&task),
            );
        }
        while self.tasks.len() < self.jobs() {
            let found = self.queue.claim(&self.context, &self.tasks.projects())?;
            for problem in &found.problems {
                if !self.context.journal.is_shared() {
                    self.trouble(problem);
                } else if self.warned.insert(problem.message.clone()) {
                    th_cli::warn(format_args!("leaving tasks to other workers: {}", problem.message));
                }
            }
            match found.task {
                Some(task) => self.tasks.hold(task, &self.context),
                None => {
                    // An account's pause is announced by the turn that met it. The day's has no such turn.
                    let day = found.held_by.iter().filter(|pause| pause.account.is_none());
                    day.filter(|pause| self.warned.insert(pause.until.to_string()))
                        .for_each(|pause| self.context.out.emit(pause));
                    let gives_up = self.mode == Mode::Drive { until_idle: true } && self.tasks.is_empty();
                    if let Some(pause) = found.held_by.as_ref().filter(|_| gives_up && !found.resumes_soon())
                    {
                        th_cli::warn(format_args!(
                            "tasks are left waiting until {:.0}: {}",
                            pause.until, pause.message
                        ));
                        self.conclude(Answer::No);
                    }
                    return Ok(found.resumes_soon());
                }
            }
        }
        Ok(false)
    }

    fn begin_drain(&mut self) {
        let budget = self.context.team.settings.limits.drain;
        if !self.tasks.is_empty() || !self.chats.is_empty() {
            let budget = th_team::yaml::spell(budget);
            th_cli::warn(format_args!(
                "stopping: running turns have {budget} to end; signal again to stop them now"
            ));
        }
        if matches!(self.mode, Mode::Drive { .. }) {
            th_proc::service::stopping(budget);
        }
        self.drain_ends = Some(Instant::now() + budget);
    }

    /// Work that starts from now on sees an edited configuration. A broken one changes nothing.
    fn reload_config(&mut self) {
        let written = config_written(&self.context.team);
        if std::mem::replace(&mut self.config_written, written) != written {
            match Team::open(&self.context.team.root) {
                Ok(team) => self.context.team = Arc::new(team),
                Err(error) => th_cli::warn(format_args!("keeping the configuration as it was: {error}")),
            }
        }
    }

    fn keep_house(&mut self) {
        if self.housekeeping.as_ref().is_some_and(|(began, _)| began.elapsed() < Duration::from_hours(1)) {
            return;
        }
        let Context { team, journal, .. } = self.context.clone();
        let chores = move || {
            th_proc::logs::prune(&team.logs_dir()?);
            th_proc::logs::prune_folders(&chat::folders()?);
            th_work::retire_leftovers(&team, &journal, th_cli::warn)
        };
        self.housekeeping =
            Some((Instant::now(), thread::spawn(move || chores().unwrap_or_else(th_cli::warn))));
    }

    fn jobs(&self) -> usize {
        self.jobs.unwrap_or(self.context.team.settings.limits.jobs)
    }

    /// A drive that runs until it is told to stop has no outcome but whether it ran.
    fn conclude(&mut self, answer: Answer) {
        if self.mode != (Mode::Drive { until_idle: false }) {
            self.answer = self.answer.max(answer);
        }
    }

    /// True if the error is an outage that `--until-idle` should still sit out. Any other is reported.
    fn waits_out(&mut self, error: &Error) -> bool {
        let is_brief = error.code == UNREACHABLE && self.presence.miss(error) < Duration::from_mins(2);
        if !is_brief {
            self.trouble(error);
        }
        is_brief
    }

    /// The same trouble is met on every pass, and told once.
    fn trouble(&mut self, error: &Error) {
        self.conclude(Answer::Trouble);
        if self.warned.insert(error.message.clone()) {
            th_cli::report(error);
        }
    }
}

fn config_written(team: &Team) -> [Option<SystemTime>; 2] {
    let files: [PathBuf; 2] =
        [th_team::PERSONAS_FILE, th_team::SETTINGS_FILE].map(|file| team.root.join(file));
    files.map(|file| file.metadata().and_then(|file| file.modified()).ok())
}
