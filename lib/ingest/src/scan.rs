//! A scan: one thread reads and redacts, this one files the messages, and the index has its own.
//!
//! A source's cursor is stored in the same transaction as the messages that lie before it.

use std::path::{Path, PathBuf};
use std::sync::mpsc::sync_channel;
use std::thread;

use serde::Serialize;
use th_db::{Tx, params};
use th_error::Result;
use th_journal::Journal;
use th_memory::archive::{self, Filed, Owner};
use th_memory::{Home, Store};
use th_team::Team;
use th_transcript::{Conversation, Message, Role, Vendor};

use crate::courier::{Courier, Delivery};
use crate::scope::Scope;
use crate::survey::Survey;
use crate::writer::{self, Writer};
use crate::{Progress, forget};

pub struct Scan<'a> {
    pub home: &'a Home,
    /// All that is in these is taken. With none, the usual places are searched.
    pub paths: Vec<PathBuf>,
    /// Leaves out the histories and the journal.
    pub only_pages: bool,
    pub from_start: bool,
    /// Once the store is this large, tool output is no longer kept.
    pub most_bytes: u64,
    pub progress: Progress<'a>,
}

#[derive(Default, Serialize)]
#[serde(tag = "type", rename = "scan")]
pub struct Scanned {
    pub files: u64,
    pub bytes_read: u64,
    /// Those that are new.
    pub messages: u64,
    pub damaged: u64,
    /// Tool outputs that were left out because the store is full.
    pub dropped: u64,
    /// The first few of what `damaged` counts.
    pub damage: Vec<String>,
    #[serde(skip)]
    pub was_first: bool,
}

struct Filing {
    report: Scanned,
    forgotten: forget::Bans,
    is_full: bool,
}

impl<'a> Scan<'a> {
    pub fn usual(home: &'a Home) -> Scan<'a> {
        Scan {
            home,
            paths: Vec::new(),
            only_pages: false,
            from_start: false,
            most_bytes: 10_000_000_000,
            progress: &|_, _| {},
        }
    }

    pub fn run(&self, store: &Store) -> Result<Scanned> {
        let mut writer = Writer::open(store)?;
        let journal = self.home.real_team().filter(|_| !self.only_pages).map(Journal::open).transpose()?;
        let team = self.home.real_team().zip(journal.as_ref());
        let takes_all = self.home.team.solo || !self.paths.is_empty();
        let survey = self.survey(store, team, takes_all)?;
        let report = Scanned { files: survey.seen, was_first: writer.head.last == 0, ..Scanned::default() };
        let mut filing = Filing { report, forgotten: store.archive.read(forget::bans)?, is_full: false };
        filing.report.add_damage(survey.damage.clone());
        if self.paths.is_empty() {
            remove_deleted_pages(&mut writer, &survey, self.home)?;
        }
        if !survey.changed.is_empty() {
            let total = survey.changed.iter().map(|source| source.size).sum();
            thread::scope(|threads| {
                let (sender, deliveries) = sync_channel(4);
                let courier = Courier::new(Scope { team, takes_all }, sender);
                threads.spawn(|| courier.deliver(&survey.changed));
                let mut file_some = |writer: &mut Writer, tx: &Tx| {
                    filing.is_full = store.bytes() >= self.most_bytes;
                    for delivery in &deliveries {
                        filing.file(writer, tx, delivery)?;
                        (self.progress)(filing.report.bytes_read, total);
                        if writer.is_due() {
                            return Ok(true);
                        }
                    }
                    Ok(false)
                };
                while writer.write(&mut file_some)? {}
                Ok(())
            })?;
        }
        writer.finish()?;
        Ok(filing.report)
    }

    fn survey(&self, store: &Store, team: Option<(&Team, &Journal)>, takes_all: bool) -> Result<Survey> {
        let mut survey = Survey::new(store, takes_all, self.from_start)?;
        self.paths.iter().try_for_each(|path| survey.add_histories(path))?;
        if self.paths.is_empty() {
            survey.add_pages(self.home.pages());
        }
        if self.paths.is_empty() && !self.only_pages {
            for place in th_transcript::usual_places()?.iter().filter(|place| place.exists()) {
                survey.add_histories(place)?;
            }
            team.map_or(Ok(()), |(_, journal)| survey.add_journal(journal))?;
        }
        survey.sort();
        if !self.from_start {
            survey.resume(store)?;
        }
        Ok(survey)
    }
}

/// Unlike a vendor's transcript, a page is deleted by someone who means it.
fn remove_deleted_pages(writer: &mut Writer, survey: &Survey, home: &Home) -> Result<()> {
    let root = home.pages();
    let mut pages =
        writer.store.archive.read(|tx| archive::conversations(tx, "vendor = ?", [Vendor::Markdown as u8]))?;
    pages.retain(|page| {
        let name = &page.conversation.session;
        // A page that could not be listed is not known to be gone.
        let is_unlisted = survey.unlisted.iter().any(|path| root.join(name).starts_with(path));
        // With no team, the store may still be a team's.
        let is_ours = !home.team.solo || Path::new(&page.owner.project) == root;
        is_ours && Path::new(name).is_relative() && !survey.pages.contains(name) && !is_unlisted
    });
    pages.iter().try_for_each(|page| writer.write(|_, tx| remove_page(tx, page)))
}

fn remove_page(tx: &Tx, page: &Filed) -> Result<()> {
    tx.execute("DELETE FROM sources WHERE path = ?", [&page.source])?;
    writer::delete_conversation(tx, page.id).map(drop)
}

impl Filing {
    fn file(&mut self, writer: &mut Writer, tx: &Tx, delivery: Delivery) -> Result<()> {
        let Delivery { source, passages, replaces, damage, read, cursor, end } = delivery;
        self.report.bytes_read += read;
        self.report.add_damage(damage);
        if let Some(page) = replaces {
            for old in archive::conversations(tx, "session = ?", [page])? {
                remove_page(tx, &old)?;
            }
        }
        for (conversation, owner, mut messages) in passages {
            if self.forgotten.cover(&conversation, &owner) {
                self.forgotten.extend(tx, conversation.vendor, &messages)?;
                continue;
            }
            let count = messages.len();
            messages.retain(|message| !self.is_full || message.role != Role::Tool);
            self.report.dropped += (count - messages.len()) as u64;
            self.file_passage(writer, tx, &source, (&conversation, &owner), &messages)?;
        }
        if cursor.is_some() || end.is_some() {
            let upsert = "INSERT INTO sources VALUES (?1, ?2, ?3, coalesce(?4, ''))
                ON CONFLICT DO UPDATE SET stamp = ?2, is_whole = ?3, cursor = coalesce(?4, cursor)";
            let (stamp, is_whole) = end.unzip();
            tx.execute(upsert, params![source, stamp, is_whole == Some(true), cursor])?;
        }
        Ok(())
    }

    fn file_passage(
        &mut self,
        writer: &mut Writer,
        tx: &Tx,
        source: &str,
        (conversation, owner): (&Conversation, &Owner),
        messages: &[Message],
    ) -> Result<()> {
        let Conversation { vendor, session, agent, parent, cwd } = conversation;
        let row = params![
            session,
            agent,
            parent,
            *vendor as u8,
            cwd,
            owner.project,
            owner.persona,
            owner.task,
            source
        ];
        let upsert = "INSERT INTO conversations (session, agent, parent, vendor, cwd, project, persona, task, source)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET source = excluded.source RETURNING id";
        let id: u32 = tx.rows(upsert, row, |row| row.get(0))?[0];
        let (mut bytes, mut latest) = (0, None);
        for message in messages {
            if !self.forgotten.has(tx, *vendor, message)? && insert(tx, writer.head.last + 1, id, message)? {
                writer.head.last += 1;
                writer.index(writer.head.last, id, message.time, message.role, message.text())?;
                (bytes, latest) = (bytes + message.text().len() as i64, Some(message.time));
                self.report.messages += 1;
            }
        }
        let Some(latest) = latest else { return Ok(()) };
        let grow = "UPDATE conversations SET bytes = bytes + ?, last = ?, latest = ? WHERE id = ?";
        tx.execute(grow, params![bytes, writer.head.last, latest, id]).map(drop)
    }
}

/// False if the archive has the message already. A rewritten transcript may have changed its text.
fn insert(tx: &Tx, id: i64, conversation: u32, message: &Message) -> Result<bool> {
    let Message { identity, uuid, time, role, .. } = message;
    let (bytes, text) = (message.text().len() as i64, archive::compress(message.text()));
    let row = params![id, identity, conversation, uuid, time, *role as u8, bytes, text];
    let attempt =
        || Ok(tx.execute("INSERT OR IGNORE INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)? == 1);
    if attempt()? {
        return Ok(true);
    }
    let known = archive::messages(tx, "identity = ? AND conversation = ?", params![identity, conversation])?;
    match known.iter().find(|known| known.text != message.text()) {
        Some(old) => writer::delete(tx, conversation, &format!("id = {}", old.id)).and_then(|_| attempt()),
        None => Ok(false),
    }
}

impl Scanned {
    fn add_damage(&mut self, damage: Vec<String>) {
        const MOST_NAMED: usize = 10;
        self.damaged += damage.len() as u64;
        self.damage.extend(damage.into_iter().take(MOST_NAMED - self.damage.len()));
    }
}
