//! The one process that may change the store, and the order in which it does so.

use std::collections::HashSet;
use std::fs::File;

use th_db::Tx;
use th_error::Result;
use th_memory::archive::{self, Head, Stored};
use th_memory::vectors::Vectors;
use th_memory::{Store, index, rolls};

/// How much text goes into one commit. It bounds the log, the index's queue and what a kill loses.
const COMMIT_BYTES: usize = 40 << 20;
/// The fact that says that the archive's file may still hold forgotten text.
pub const SCRUB: (&str, &str) = ("owed", "scrub");

pub struct Writer<'a> {
    pub store: &'a Store,
    pub head: Head,
    /// Opened on first use, because most scans find nothing new.
    index: Option<index::Writer>,
    uncommitted: usize,
    _turn: File,
}

impl<'a> Writer<'a> {
    /// Waits for its turn, and brings the index level with the archive.
    pub fn open(store: &'a Store) -> Result<Writer<'a>> {
        let mut writer = Writer::open_as_it_is(store)?;
        writer.catch_up()?;
        Ok(writer)
    }

    pub fn open_as_it_is(store: &'a Store) -> Result<Writer<'a>> {
        let turn = store.lock(th_memory::WRITE_LOCK)?;
        let head = store.archive.read(|tx| {
            // Identities are random, so their index is written all over.
            tx.execute("PRAGMA cache_size = -16000", [])?;
            archive::head(tx)
        })?;
        Ok(Writer { store, head, index: None, uncommitted: 0, _turn: turn })
    }

    pub fn catch_up(&mut self) -> Result<()> {
        match index::reach(self.store) {
            Some(reach) if reach.archive == self.head.archive && reach.last <= self.head.last => {
                self.index_after(reach.last)
            }
            _ => self.rebuild(),
        }
    }

    pub fn rebuild(&mut self) -> Result<()> {
        self.index = None;
        self.index = Some(index::Writer::create(self.store, self.head.archive)?);
        self.index_after(0)
    }

    /// Runs `work` in one transaction of the archive, then commits what it added to the index.
    pub fn write<T>(&mut self, work: impl FnOnce(&mut Writer, &Tx) -> Result<T>) -> Result<T> {
        let (store, before) = (self.store, self.head);
        let result = store.archive.write(|tx| {
            let result = work(self, tx)?;
            rolls::refresh(tx)?;
            tx.execute("UPDATE head SET last = ?", [self.head.last])?;
            Ok(result)
        })?;
        if self.head != before {
            self.commit_index(self.head.last)?;
        }
        Ok(result)
    }

    pub fn is_due(&self) -> bool {
        self.uncommitted >= COMMIT_BYTES
    }

    pub fn index(
        &mut self,
        id: i64,
        conversation: u32,
        time: i64,
        role: th_transcript::Role,
        text: &str,
    ) -> Result<()> {
        const BESIDES_TEXT: usize = 100;
        self.uncommitted += text.len() + BESIDES_TEXT;
        self.index_writer()?.add(id, conversation, time, role, text)
    }

    /// Takes what the archive has lost out of everything else, and tidies up.
    pub fn finish(mut self) -> Result<()> {
        let archive = &self.store.archive;
        let (stale, must_scrub): (Vec<u32>, _) = archive.read(|tx| {
            let stale = tx.rows("SELECT conversation FROM stale", [], |row| row.get(0))?;
            Ok((stale, tx.fact::<bool>(SCRUB.0, SCRUB.1)?.is_some()))
        })?;
        for conversation in &stale {
            self.index_writer()?.remove(*conversation);
            let clauses = format!("conversation = {conversation} AND");
            self.each_after(0, &clauses, |writer, _| writer.commit_if_due(writer.head.last))?;
        }
        if !stale.is_empty() {
            self.commit_index(self.head.last)?;
            // Damaged vectors are for `check`, unless they may hold something forgotten.
            match self.drop_lost_vectors() {
                Err(error) if error.code == "vectors-damaged" && must_scrub => Vectors::remove(self.store)?,
                Err(error) if error.code != "vectors-damaged" => return Err(error),
                _ => {}
            }
        }
        let has_written = self.index.take().map(index::Writer::tidy).transpose()?.is_some();
        if must_scrub {
            archive.scrub()?;
        }
        if must_scrub || !stale.is_empty() {
            archive.write(|tx| {
                tx.execute("DELETE FROM stale", []).and_then(|_| tx.drop_fact(SCRUB.0, SCRUB.1))
            })?;
        }
        // Every search would read a long log from end to end.
        if has_written { archive.empty_log() } else { Ok(()) }
    }

    /// Removes the vectors of messages that the archive does not have, and says how many they were.
    pub fn drop_lost_vectors(&self) -> Result<usize> {
        let Some(vectors) = Vectors::open(self.store, self.head.archive)? else { return Ok(0) };
        let ids: HashSet<i64> = message_ids(self.store)?.into_iter().collect();
        let kept = || vectors.records().filter(|record| ids.contains(&record.message()));
        let lost = vectors.records().len() - kept().count();
        if lost > 0 {
            Vectors::replace(self.store, &vectors.heading, kept())?;
        }
        Ok(lost)
    }

    fn index_after(&mut self, last: i64) -> Result<()> {
        if last == self.head.last {
            return Ok(());
        }
        self.each_after(last, "", Writer::commit_if_due)?;
        self.commit_index(self.head.last)
    }

    /// Indexes the messages after `last` that `clauses` select, and calls `after` with each one's id.
    fn each_after(
        &mut self,
        mut last: i64,
        clauses: &str,
        after: impl Fn(&mut Self, i64) -> Result<()>,
    ) -> Result<()> {
        let clauses = format!("{clauses} id > ? ORDER BY id LIMIT 100");
        loop {
            let page = self.store.archive.read(|tx| archive::messages(tx, &clauses, [last]))?;
            if page.is_empty() {
                return Ok(());
            }
            for Stored { id, conversation, time, role, text, .. } in page {
                self.index(id, conversation, time, role, &text)?;
                after(self, id)?;
                last = id;
            }
        }
    }

    fn commit_if_due(&mut self, last: i64) -> Result<()> {
        if self.is_due() { self.commit_index(last) } else { Ok(()) }
    }

    fn commit_index(&mut self, last: i64) -> Result<()> {
        let reach = Head { last, ..self.head };
        self.uncommitted = 0;
        self.index_writer()?.commit(reach)
    }

    fn index_writer(&mut self) -> Result<&mut index::Writer> {
        match &mut self.index {
            Some(writer) => Ok(writer),
            none => Ok(none.insert(index::Writer::open(self.store)?)),
        }
    }
}

pub fn message_ids(store: &Store) -> Result<Vec<i64>> {
    store.archive.read(|tx| {
        tx.rows("SELECT id FROM messages INDEXED BY messages_by_conversation", [], |row| row.get(0))
    })
}

/// Deletes the messages of `conversation` that `clauses` select, and says how many they were.
pub fn delete(tx: &Tx, conversation: u32, clauses: &str) -> Result<usize> {
    let deleted =
        tx.execute(&format!("DELETE FROM messages WHERE conversation = ? AND {clauses}"), [conversation])?;
    if deleted > 0 {
        // Beside `max`, SQLite takes `time` from the same row.
        let recount = "UPDATE conversations SET (bytes, last, latest) = (
            SELECT coalesce(sum(bytes), 0), coalesce(max(id), 0), coalesce(time, 0) FROM messages WHERE conversation = ?1)
            WHERE id = ?1";
        tx.execute(recount, [conversation])?;
        tx.execute("INSERT OR IGNORE INTO stale VALUES (?)", [conversation])?;
    }
    Ok(deleted)
}

pub fn delete_conversation(tx: &Tx, conversation: u32) -> Result<usize> {
    let deleted = delete(tx, conversation, "true")?;
    tx.execute("DELETE FROM conversations WHERE id = ?", [conversation])?;
    Ok(deleted)
}
