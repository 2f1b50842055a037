//! The scan's reading thread: it turns each changed source into deliveries for the writing one.

use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;
use std::sync::mpsc::SyncSender;

use th_error::{Error, Result};
use th_journal::{Change, Event, Journal};
use th_memory::archive::{Owner, project_path};
use th_team::Team;
use th_transcript::{Batch, Conversation, Message, Reader, Role, Vendor, fingerprint, markdown};

use crate::scope::Scope;
use crate::survey::{Kind, Source};

#[derive(Default)]
pub struct Delivery {
    pub source: String,
    pub passages: Vec<(Conversation, Owner, Vec<Message>)>,
    /// A page whose old notes these replace.
    pub replaces: Option<String>,
    pub damage: Vec<String>,
    pub read: u64,
    pub cursor: Option<String>,
    /// After a source's last batch: its stamp, and whether all of it was taken.
    pub end: Option<(i64, bool)>,
}

pub struct Courier<'a> {
    scope: Scope<'a>,
    writer: SyncSender<Delivery>,
    source: String,
    /// Why it broke off reading the source.
    failure: Option<Error>,
}

impl Courier<'_> {
    pub fn new(scope: Scope, writer: SyncSender<Delivery>) -> Courier {
        Courier { scope, writer, source: String::new(), failure: None }
    }

    /// Reads each source in turn, until the writer stops listening. A failure is that source's damage.
    pub fn deliver(mut self, sources: &[Source]) {
        for source in sources {
            self.source = source.path.to_string_lossy().into();
            let read = match &source.kind {
                Kind::History => th_transcript::read(&source.path, &source.cursor, &mut self),
                Kind::Page(page, owner) if th_notes::is_page(&page.session) => {
                    self.read_notes(source, page, owner)
                }
                Kind::Page(page, owner) => markdown::read(&source.path, page)
                    .and_then(|batch| delivery(batch, |_| Ok(Some(owner.clone()))))
                    .map(|whole| {
                        self.send(Delivery { replaces: Some(page.session.clone()), ..whole }).is_continue()
                    }),
                Kind::Journal => self.read_journal(source),
            };
            let last = match self.failure.take().map_or(read, Err) {
                Ok(is_whole) => Delivery { end: Some((source.stamp, is_whole)), ..Delivery::default() },
                Err(Error { message, .. }) => Delivery { damage: vec![message], ..Delivery::default() },
            };
            if self.send(last).is_break() {
                return;
            }
        }
    }

    fn read_notes(&self, source: &Source, page: &Conversation, owner: &Owner) -> Result<bool> {
        let notes = th_notes::Notes::at(owner.project.as_ref()).on_page(&page.session)?;
        let changed = source.path.metadata().map_or(0, |file| file.mtime() * 1000);
        let passages = vec![(page.clone(), owner.clone(), crate::notes::messages(&notes, changed))];
        let delivery = Delivery {
            passages,
            replaces: Some(page.session.clone()),
            read: source.size,
            ..Delivery::default()
        };
        Ok(self.send(delivery).is_continue())
    }

    fn read_journal(&self, source: &Source) -> Result<bool> {
        let Some((team, journal)) = self.scope.team else { return Ok(true) };
        // A journal that is shorter than it was is another journal.
        let mut seq = source.cursor.parse().ok().filter(|seq| *seq <= source.stamp).unwrap_or(0);
        loop {
            let events = journal.events_after(seq)?;
            let Some(last) = events.last() else { return Ok(true) };
            seq = last.seq;
            let passages = events.iter().filter_map(|event| note(team, journal, event).transpose());
            let passages = passages.collect::<Result<_>>()?;
            if self
                .send(Delivery { passages, cursor: Some(seq.to_string()), ..Delivery::default() })
                .is_break()
            {
                return Ok(true);
            }
        }
    }

    fn send(&self, delivery: Delivery) -> ControlFlow<()> {
        let sent = self.writer.send(Delivery { source: self.source.clone(), ..delivery });
        if sent.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}

impl Reader for Courier<'_> {
    fn wants(&self, conversation: &Conversation) -> bool {
        // If the journal cannot say, `take` meets the same failure and reports it.
        !matches!(self.scope.owner(conversation), Ok(None))
    }

    fn take(&mut self, batch: Batch) -> ControlFlow<()> {
        match delivery(batch, |conversation| self.scope.owner(conversation)) {
            Ok(delivery) => self.send(delivery),
            Err(error) => {
                self.failure = Some(error);
                ControlFlow::Break(())
            }
        }
    }
}

fn delivery(batch: Batch, owner: impl Fn(&Conversation) -> Result<Option<Owner>>) -> Result<Delivery> {
    let mut passages = Vec::new();
    for (conversation, messages) in batch.passages {
        passages.extend(owner(&conversation)?.map(|owner| (conversation, owner, messages)));
    }
    let Batch { damage, read, cursor, .. } = batch;
    Ok(Delivery { passages, damage, read, cursor: Some(cursor), ..Delivery::default() })
}

/// What an event adds to its task's conversation. A failed turn's text is the vendor's error.
fn note(
    team: &Team,
    journal: &Journal,
    event: &Event,
) -> Result<Option<(Conversation, Owner, Vec<Message>)>> {
    let role = match event.change {
        Change::Created | Change::Answered { .. } | Change::Continued { .. } | Change::Amended(_) => {
            Role::User
        }
        Change::TurnFailed { .. } => return Ok(None),
        _ if event.change.text().is_some() => Role::Note,
        _ => return Ok(None),
    };
    let task = journal.get(&event.task)?;
    let text = match event.change {
        Change::Created if task.brief.contains(&task.title) => task.brief.clone(),
        Change::Created => format!("{}\n{}", task.title, task.brief),
        _ => event.change.text().unwrap_or_default().into(),
    };
    let (uuid, time) = (format!("{}#{}", task.id, event.seq), event.time.as_millisecond());
    let message = Message::said(role, &text, fingerprint([&uuid]), &uuid, time);
    let project = match team.roster.pick(Some(&task.persona)) {
        Ok(persona) => team.project(persona, task.project.as_deref()),
        Err(_) => team.root.join(task.project.as_ref().unwrap_or(&team.settings.project)),
    };
    let cwd = team.root.to_string_lossy().into();
    let conversation =
        Conversation { vendor: Vendor::Journal, session: task.id.clone(), cwd, ..Conversation::default() };
    let owner = Owner { project: project_path(&project), persona: Some(task.persona), task: Some(task.id) };
    Ok(Some((conversation, owner, message.into_iter().collect())))
}
