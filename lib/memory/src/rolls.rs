//! The size of every conversation, packed into few rows.
//!
//! Each search needs all of them, and reading a row for each would take longer than the search.

use th_db::{Params, Tx};
use th_error::Result;

/// Conversations of one project and persona that hold some text.
pub struct Roll {
    pub project: String,
    members: Vec<u8>,
}

impl Roll {
    /// Each conversation's id, and its bytes of text.
    pub fn members(&self) -> impl ExactSizeIterator<Item = (u32, u32)> {
        let pairs = self.members.as_chunks().0.iter().map(|pair| u64::from_be_bytes(*pair));
        pairs.map(|pair| ((pair >> 32) as u32, pair as u32))
    }
}

/// `clauses` follow `WHERE`, and may name `project` and `persona`.
pub fn read(tx: &Tx, clauses: &str, params: impl Params) -> Result<Vec<Roll>> {
    tx.rows(&format!("SELECT project, members FROM rolls WHERE {clauses}"), params, |row| {
        Ok(Roll { project: row.get(0)?, members: row.get(1)? })
    })
}

/// For the end of each transaction that may have changed a conversation's size.
pub fn refresh(tx: &Tx) -> Result<()> {
    let pack = "INSERT INTO rolls
        SELECT first, project, persona, unhex(group_concat(printf('%08x%08x', id, min(bytes, 0xffffffff)), ''))
        FROM resized CROSS JOIN conversations WHERE id BETWEEN first AND last_id AND bytes > 0
        GROUP BY first, project, persona";
    ["DELETE FROM rolls WHERE first IN (SELECT first FROM resized)", pack, "DELETE FROM resized WHERE true"]
        .iter()
        .try_for_each(|statement| tx.execute(statement, []).map(drop))
}
