//! Compares the index and the vectors with the archive, and repairs any difference.

use serde::Serialize;
use th_error::{Error, Result};
use th_memory::Store;
use th_memory::archive::{self, DAMAGED};
use th_memory::index::{self, Index};
use th_memory::vectors::Vectors;

use crate::writer::{self, Writer, message_ids};

#[derive(Serialize)]
#[serde(tag = "type", rename = "check")]
pub struct Checked {
    pub messages: usize,
    /// What was wrong, and is no longer.
    pub repaired: Vec<String>,
}

pub fn check(store: &Store) -> Result<Checked> {
    let mut writer = Writer::open_as_it_is(store)?;
    let mut repaired = Vec::from_iter(check_archive(&mut writer)?);
    let mut ids = message_ids(store)?;
    ids.sort_unstable();
    if let Some(difference) = index_difference(&writer, &ids) {
        writer.rebuild()?;
        repaired.push(difference);
    }
    match writer.drop_lost_vectors() {
        Ok(0) => {}
        Ok(lost) => repaired.push(format!("{lost} vectors were of messages that the archive does not have")),
        Err(error) if error.code == "vectors-damaged" => {
            Vectors::remove(store)?;
            repaired.push("the vectors were damaged, and `th-mem-ingest embed` must make them again".into());
        }
        Err(error) => return Err(error),
    }
    writer.finish()?;
    Ok(Checked { messages: ids.len(), repaired })
}

/// Nothing stands behind the archive but the transcripts, so a lost text is left for the next scan.
fn check_archive(writer: &mut Writer) -> Result<Option<String>> {
    writer.write(|writer, tx| {
        let verdict: Vec<String> = tx.rows("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
        if verdict != ["ok"] {
            let dir = writer.store.dir.display();
            return Err(Error::new(
                "database-damaged",
                format!("the archive in {dir} is damaged: {}", verdict.concat()),
            )
            .hint("restore its folder from a backup, or move it away and scan again"));
        }
        let (mut last, mut lost) = (0, 0);
        while let page @ [.., end] = &archive::messages(tx, "id > ? ORDER BY id LIMIT 100", [last])?[..] {
            for message in page.iter().filter(|message| message.text == DAMAGED) {
                lost += writer::delete(tx, message.conversation, &format!("id = {}", message.id))?;
            }
            last = end.id;
        }
        if lost == 0 {
            return Ok(None);
        }
        tx.execute("DELETE FROM sources", [])?;
        Ok(Some(format!("{lost} messages were unreadable, and the next scan takes them again")))
    })
}

fn index_difference(writer: &Writer, archived: &[i64]) -> Option<String> {
    let intact =
        Index::is_intact(writer.store).then(|| Index::open(writer.store, writer.head).ok()).flatten();
    let Some(index) = intact else { return Some("the index was missing or damaged".into()) };
    let mut indexed: Vec<i64> = index.entries().map(|entry| entry.id()).collect();
    indexed.sort_unstable();
    (indexed != archived || index::reach(writer.store) != Some(writer.head)).then(|| {
        format!("the index and the archive differed, with {} and {} messages", indexed.len(), archived.len())
    })
}
