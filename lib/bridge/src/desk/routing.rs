//! Deciding what a new message is: a command, the answer to a task's question, or a turn.

use th_error::Result;
use th_journal::{By, Change, NewTask, Origin, State, Task};
use th_outbox::Notice;
use th_slack::Message;
use th_slack::markdown::literal;
use th_team::Team;

use super::{Desk, Key, Note, Stage, explained};
use crate::commands::{self, Command, addressee, command};
use crate::inbox::Thread;
use crate::prompt::{self, Prepared};

impl Desk {
    pub(super) fn route(&mut self, key: &Key) -> Result<()> {
        let Some(open) = self.open.get(key).filter(|open| matches!(open.stage, Stage::New)) else {
            return Ok(());
        };
        let (shared, message) = (self.shared.clone(), open.entry.message.clone());
        // Read again, so that a persona that was just added can be addressed.
        let current = Team::open(&shared.team.root);
        let team = current.as_ref().unwrap_or(&shared.team);
        let (text, thread) = (message.typed(&shared.bot), shared.inbox.thread_of(&message)?);
        let named = addressee(&team.roster, &text);
        let settled = thread.persona.as_deref().and_then(|name| team.roster.named(name));
        let persona = settled
            .or(named.map(|(persona, _)| persona))
            .map_or_else(|| team.roster.pick(None), Ok)?
            .name
            .clone();

        let (text, is_task) = match command(&text).or_else(|| command(named?.1)) {
            Some(Command::Stop) => return self.stop(key, &message),
            Some(Command::Status) => {
                let turns = self.keys(|open| matches!(open.stage, Stage::Sent(_))).len();
                return commands::status(&shared, team, turns).map(|text| self.answer(key, text));
            }
            Some(Command::Tasks) => return commands::tasks(&shared).map(|text| self.answer(key, text)),
            Some(Command::Task("")) => {
                self.answer(key, "Say what is to be done after `task:`.");
                return Ok(());
            }
            Some(Command::Task(brief)) => (brief.to_owned(), true),
            None if !self.find_question(key, &text)? => return Ok(()),
            None => (text.clone(), false),
        };
        let open = self.open.get_mut(key).expect("it was open a moment ago");
        let is_a_turn = !is_task && open.entry.answers.is_none();
        let first_turn = thread.first_turn.clone().or(is_a_turn.then(|| message.ts.clone()));
        let joins = message.ts != *message.thread() && (is_task || first_turn.as_ref() == Some(&message.ts));
        if (thread.persona.as_ref(), &thread.first_turn) != (Some(&persona), &first_turn) {
            shared.inbox.set_thread_of(&message, &Thread { persona: Some(persona.clone()), first_turn })?;
        }
        (open.persona, open.is_task, open.stage) = (persona, is_task, Stage::Preparing);
        if !joins && message.files.is_empty() {
            return self.prepared(key, prompt::prepare(&shared, &message, text, false));
        }
        let key = key.clone();
        shared.spawn(move |shared| {
            shared.tell(Note::Prepared(key, prompt::prepare(shared, &message, text, joins)))
        });
        Ok(())
    }

    /// Notes which task's question the message answers, if any. False if that is unclear, and has been said.
    fn find_question(&mut self, key: &Key, text: &str) -> Result<bool> {
        let (shared, entry) =
            (self.shared.clone(), &mut self.open.get_mut(key).expect("it is being routed").entry);
        if entry.answers.is_some() || entry.may_have_acted {
            return Ok(true);
        }
        let asked =
            shared.outbox.questions(&entry.message.channel, entry.message.thread(), &entry.message.ts)?;
        let mut waiting: Vec<Task> = asked
            .iter()
            .filter_map(|id| shared.journal.get(id).ok())
            .filter(|task| task.state == State::NeedsInput)
            .collect();
        if let Some(named) =
            waiting.iter().position(|task| text.trim_start_matches('`').starts_with(&task.id))
        {
            waiting = vec![waiting.swap_remove(named)];
        }
        match waiting.as_slice() {
            [] => {}
            [task] => {
                entry.answers = Some((task.id.clone(), task.since.to_string()));
                shared.inbox.update([&*entry])?;
            }
            several => {
                let ids: Vec<String> = several.iter().map(|task| format!("`{}`", task.id)).collect();
                self.answer(
                    key,
                    format!(
                        "Several tasks have a question here. Start your reply with one of {}.",
                        ids.join(", ")
                    ),
                );
            }
        }
        Ok(waiting.len() < 2)
    }

    pub(super) fn prepared(&mut self, key: &Key, Prepared { prompt, missing }: Prepared) -> Result<()> {
        // It may have been stopped meanwhile.
        let Some(open) = self.open.get(key).filter(|open| matches!(open.stage, Stage::Preparing)) else {
            return Ok(());
        };
        let message = &open.entry.message;
        if !missing.is_empty() {
            let notice = Notice::of(missing.join("\n\n")).keyed(format!("{} missing", self.id(message)));
            self.say(message, notice).unwrap_or_else(|error| self.shared.warn_once(error));
        }
        let done = match &open.entry.answers {
            Some((task, asked)) => self.give_answer(task, asked, prompt),
            None if open.is_task => self.queue_task(message, &open.persona, prompt),
            None => {
                self.set_stage(key, Stage::Ready { prompt });
                return Ok(());
            }
        };
        self.answer(key, done.unwrap_or_else(|error| explained(&error)));
        Ok(())
    }

    fn give_answer(&self, id: &str, asked: &str, text: String) -> Result<String> {
        // After a crash the answer may have been given already, and the task may have a new question.
        if self.shared.journal.get(id)?.since.to_string() == asked {
            self.shared.journal.reply(&Team::open(&self.shared.team.root)?, id, text)?;
        }
        Ok(format!("Task `{id}` has its answer, and goes on."))
    }

    fn queue_task(&self, message: &Message, persona: &str, brief: String) -> Result<String> {
        let typed = message.typed(&self.shared.bot);
        let new = NewTask {
            // The brief may begin with the thread's history.
            title: typed
                .to_ascii_lowercase()
                .find("task:")
                .map(|at| th_journal::title_of(typed[at + "task:".len()..].trim())),
            brief: Some(brief),
            persona: Some(persona.into()),
            key: Some(self.id(message)),
            origin: Some(origin(message)),
            ..NewTask::default()
        };
        let task =
            self.shared.journal.create(&Team::open(&self.shared.team.root)?, vec![new], None)?.remove(0)?;
        Ok(format!("Queued `{}` for {}. Its end will be reported here.", task.id, literal(&task.persona)))
    }

    /// In a thread, stops its turns, or with none its tasks. Outside one, stops the channel's turns.
    fn stop(&mut self, key: &Key, stop: &Message) -> Result<()> {
        let is_in_thread = stop.ts != *stop.thread();
        let turns = self.keys(|open| {
            let other = &open.entry.message;
            let is_here = other.channel == stop.channel && (!is_in_thread || other.thread() == stop.thread());
            is_here
                && other.ts < stop.ts
                && !open.is_task
                && open.entry.answers.is_none()
                && !matches!(open.stage, Stage::Answered(_))
        });
        // The latest first, so that stopping one does not start the next.
        for turn in turns.iter().rev() {
            self.cancel(turn)?;
        }
        let mut tasks = if is_in_thread && turns.is_empty() {
            self.shared.journal.list(&[State::InProgress, State::Pending, State::NeedsInput])?
        } else {
            Vec::new()
        };
        tasks.retain(|task| task.origin == Some(origin(stop)));
        for task in &tasks {
            self.shared.journal.change(
                &task.id,
                By::Operator,
                [Change::Cancelled { reason: Some("stopped from Slack".into()) }],
            )?;
        }
        self.answer(
            key,
            if turns.is_empty() && tasks.is_empty() { "Nothing is running here." } else { "Stopped." },
        );
        Ok(())
    }
}

pub fn origin(message: &Message) -> Origin {
    Origin { channel: message.channel.clone(), thread: message.thread().0.clone() }
}
