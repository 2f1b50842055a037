//! The desk: the one thread of a team that decides what happens to each message.

mod permits;
mod routing;
mod turns;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, unbounded};
pub use permits::Click;
use serde_json::Value;
use th_error::{Error, Result};
use th_outbox::{Notice, Target, reports};
use th_proc::Stop;
use th_slack::{Message, Ts};

use crate::Shared;
use crate::agents::Link;
use crate::commands::{Command, command};
use crate::inbox::Entry;
use crate::progress::{self, Show};
use crate::prompt::Prepared;

pub enum Note {
    Heard(Box<Entry>),
    Prepared(Key, Prepared),
    Click(Click),
    CatchingUp,
    CaughtUp,
    Linked(Link),
    /// With how the child ended.
    Unlinked(String),
    Event(Value),
    JournalChanged,
    Stop(Result<()>),
}

/// A message's time and channel, so that the oldest sorts first.
pub type Key = (Ts, String);

/// A message that has not been answered yet.
struct Open {
    entry: Entry,
    persona: String,
    /// It is a `task:` command, whose brief is being prepared.
    is_task: bool,
    stage: Stage,
}

enum Stage {
    New,
    Preparing,
    Ready {
        prompt: String,
    },
    Sent(Box<turns::Turn>),
    /// Its answer, on its way into the outbox.
    Answered(String),
}

pub struct Desk {
    shared: Arc<Shared>,
    open: BTreeMap<Key, Open>,
    link: Option<Link>,
    shows: Sender<Show>,
    catching_up_since: Option<Instant>,
    /// The journal's last event that has been reported.
    reported: i64,
    is_stopping: bool,
}

/// Catching up is quick unless Slack limits it, and then order matters less than an answer.
const LONGEST_HOLD: Duration = Duration::from_secs(60);
const LONGEST_HOLD_OF_A_NEW_THREAD: Duration = Duration::from_secs(3);

impl Desk {
    pub fn new(shared: &Arc<Shared>) -> Result<Desk> {
        let (shows, queued) = unbounded();
        shared.spawn(move |shared| progress::run(shared, &queued));
        let bell = shared.journal.bell();
        shared.spawn(move |shared| {
            while shared.desk.send(Note::JournalChanged).is_ok() {
                bell.wait();
            }
        });
        // A journal that was replaced by an older one has fewer events than have been reported.
        let reported = shared.inbox.value("reported")?.unwrap_or(i64::MAX).min(shared.journal.last_event()?);
        shared.inbox.set_value("reported", &reported)?;
        let mut desk = Desk {
            shared: shared.clone(),
            open: BTreeMap::new(),
            link: None,
            shows,
            catching_up_since: Some(Instant::now()),
            reported,
            is_stopping: false,
        };
        for entry in shared.inbox.unanswered()? {
            match shared.outbox.standing(&desk.id(&entry.message))? {
                Some(_) => shared.inbox.mark_answered(&[&entry.message])?,
                None => desk.open(entry),
            }
        }
        Ok(desk)
    }

    /// The journal's bell wakes it at least once a second, which serves as its clock.
    pub fn run(mut self, notes: &Receiver<Note>, over: &Stop) -> Result<()> {
        let (mut result, mut deadline) = (Ok(()), None);
        while let Ok(first) = notes.recv() {
            th_proc::service::alive();
            for note in [first].into_iter().chain(notes.try_iter().take(64)) {
                if let Note::Stop(why) = note {
                    (result, self.is_stopping) = (result.and(why), true);
                    let drain = self.shared.team.settings.limits.drain + Duration::from_secs(5);
                    th_proc::service::stopping(drain);
                    self.link.take_if(|link| !link.close());
                    deadline = deadline.or(Some(Instant::now() + drain));
                } else if let Err(error) = self.take(note) {
                    self.shared.warn_once(error);
                }
            }
            // What fails here is still open, and is tried again on the next pass.
            if let Err(error) = self.advance() {
                self.shared.warn_once(error);
            }
            if deadline.is_some_and(|deadline| self.link.is_none() || Instant::now() > deadline) {
                break;
            }
        }
        over.request("the bridge is stopping");
        result
    }

    fn take(&mut self, note: Note) -> Result<()> {
        match note {
            Note::Heard(entry) => self.open(*entry),
            Note::Prepared(key, prepared) => self.prepared(&key, prepared)?,
            Note::Click(click) => self.click(click),
            Note::CatchingUp => self.catching_up_since = Some(Instant::now()),
            Note::CaughtUp => self.catching_up_since = None,
            Note::Linked(link) => self.link = (!self.is_stopping).then_some(link),
            Note::Unlinked(ending) => self.unlinked(&ending),
            Note::Event(event) => self.event(&event)?,
            Note::JournalChanged => self.report_tasks()?,
            Note::Stop(_) => {}
        }
        Ok(())
    }

    fn open(&mut self, entry: Entry) {
        let key = (entry.message.ts.clone(), entry.message.channel.clone());
        self.open.insert(key, Open { entry, persona: String::new(), is_task: false, stage: Stage::New });
    }

    fn advance(&mut self) -> Result<()> {
        if !self.is_stopping {
            for key in
                self.keys(|open| matches!(open.stage, Stage::New) && !self.is_held(&open.entry.message))
            {
                self.route(&key)?;
            }
            self.dispatch()?;
        }
        self.expire_permits();
        self.show_progress();
        self.hand_over_answers()
    }

    /// Their keys make this safe to repeat after a crash between the two writes.
    fn hand_over_answers(&mut self) -> Result<()> {
        let (mut messages, mut answers) = (Vec::new(), Vec::new());
        for Open { entry: Entry { message, .. }, stage, .. } in self.open.values() {
            if let Stage::Answered(text) = stage {
                messages.push(message);
                answers.push((Notice::of(text).keyed(self.id(message)), [thread_of(message)]));
            }
        }
        if !answers.is_empty() {
            self.shared.outbox.add_all(answers.iter().map(|(notice, thread)| (notice, thread.as_slice())))?;
            self.shared.inbox.mark_answered(&messages)?;
            self.open.retain(|_, open| !matches!(open.stage, Stage::Answered(_)));
        }
        Ok(())
    }

    /// While history is being read, a missed message may still turn up that should go first.
    fn is_held(&self, message: &Message) -> bool {
        self.catching_up_since.is_some_and(|since| {
            let follows_others = message.ts != *message.thread()
                || matches!(command(&message.typed(&self.shared.bot)), Some(Command::Stop));
            since.elapsed() < if follows_others { LONGEST_HOLD } else { LONGEST_HOLD_OF_A_NEW_THREAD }
        })
    }

    fn keys(&self, is_wanted: impl Fn(&Open) -> bool) -> Vec<Key> {
        self.open.iter().filter(|(_, open)| is_wanted(open)).map(|(key, _)| key.clone()).collect()
    }

    /// Moves a message on, and takes down whatever its turn had put up. Returns the stage that it left.
    fn set_stage(&mut self, key: &Key, stage: Stage) -> Option<Stage> {
        self.take_down(key, "Denied, since the turn has ended.");
        let open = self.open.get_mut(key)?;
        let before = std::mem::replace(&mut open.stage, stage);
        if matches!(&before, Stage::Sent(turn) if turn.shown.is_some()) {
            let _ = self
                .shows
                .send(Show::Finished { channel: key.1.clone(), thread: open.entry.message.thread().clone() });
        }
        Some(before)
    }

    fn answer(&mut self, key: &Key, text: impl Into<String>) {
        self.set_stage(key, Stage::Answered(text.into()));
    }

    fn say(&self, to: &Message, notice: Notice) -> Result<()> {
        self.shared.outbox.add(&notice, &[thread_of(to)]).map(drop)
    }

    /// The id of a message's turn, and the key of its answer. Two teams' bots can hear one message.
    fn id(&self, message: &Message) -> String {
        format!("slack-{}-{}-{}", self.shared.bot, message.channel, message.ts.0)
    }

    /// Tells each thread when a task that began there has ended or has a question.
    fn report_tasks(&mut self) -> Result<()> {
        let Shared { team, journal, outbox, inbox, destinations, .. } = &*self.shared;
        loop {
            let events = journal.events_after(self.reported)?;
            let Some(last) = events.last().map(|event| event.seq) else { return Ok(()) };
            let mut is_worth_storing = false;
            for event in events.iter().filter(|event| !event.state.is_moving()) {
                let task = journal.get(&event.task)?;
                if let Some((origin, notice)) = task.origin.as_ref().zip(reports::task(&task))
                    && journal.is_ours_to_tell(team, notice.key.as_deref().unwrap_or_default())?
                {
                    let thread = Target::slack(&origin.channel, Some(&origin.thread));
                    outbox.add(
                        &notice,
                        &[thread].into_iter().chain(destinations.besides_slack()).collect::<Vec<_>>(),
                    )?;
                }
                is_worth_storing = true;
            }
            if is_worth_storing {
                inbox.set_value("reported", &last)?;
            }
            self.reported = last;
        }
    }
}

fn thread_of(message: &Message) -> Target {
    Target::slack(&message.channel, Some(&message.thread().0))
}

/// What the sender is told when the journal refuses their command.
fn explained(error: &Error) -> String {
    format!("**That did not work:** {error}")
}
