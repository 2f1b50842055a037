//! Every change to the library, and every one that was turned down. Entries are only ever added, and lose
//! nothing but a quote that the operator has had forgotten.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use th_db::{Tx, json, params, parsed};
use th_error::{Error, Result};

use crate::skill::{self, Skill};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(tag = "type", rename = "change")]
pub struct Entry {
    pub id: i64,
    pub time: Timestamp,
    pub status: Status,
    /// create, patch, merge, retire, mature, archive or restore; or answer, for one that failed its checks.
    pub action: String,
    pub reason: String,
    pub evidence: Option<String>,
    /// The message that holds the evidence.
    pub source: Option<String>,
    /// The task or the conversation that it was learned from.
    pub subject: Option<String>,
    /// The earlier entry that this one settles or undoes.
    pub of: Option<i64>,
    pub needs: Vec<Need>,
    pub edits: Vec<Edit>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Applied,
    Proposed,
    Rejected,
}

/// Why a change is only proposed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    /// Its task has not passed the gate.
    Verdict,
    Script,
    Global,
    /// It was rejected once.
    Operator,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Edit {
    pub name: String,
    pub before: Option<Skill>,
    pub after: Option<Skill>,
}

impl Entry {
    pub fn touches(&self, name: &str) -> bool {
        self.edits.iter().any(|edit| edit.name == name)
    }

    pub fn summary(&self) -> String {
        let names: Vec<&str> = self.edits.iter().map(|edit| edit.name.as_str()).collect();
        let needs: Vec<&str> = self.needs.iter().map(|need| need.explained()).collect();
        let status = match self.status {
            Status::Applied => String::new(),
            Status::Proposed => format!(", proposed ({})", needs.join("; ")),
            Status::Rejected => ", rejected".into(),
        };
        format!(
            "{} {}{status}: {}",
            self.id,
            format!("{} {}", self.action, names.join(" ")).trim_end(),
            self.reason
        )
    }

    /// Each file as it would be after the change, by its path.
    pub fn files(&self) -> Vec<(String, String)> {
        let of = |edit: &Edit| {
            Vec::from_iter(
                skill::on_disk(edit.after.as_ref())
                    .into_iter()
                    .map(|(path, text)| (format!("{}/{path}", edit.name), text)),
            )
        };
        self.edits.iter().flat_map(of).collect()
    }
}

impl Need {
    fn explained(self) -> &'static str {
        match self {
            Need::Verdict => "its task is not verified",
            Need::Script => "a script needs approval",
            Need::Global => "a global skill needs approval",
            Need::Operator => "it needs approval",
        }
    }
}

pub fn all(tx: &Tx) -> Result<Vec<Entry>> {
    tx.rows("SELECT entry FROM ledger ORDER BY id", [], |row| parsed(row, 0))
}

pub fn open(tx: &Tx) -> Result<Vec<Entry>> {
    tx.rows("SELECT entry FROM proposals JOIN ledger USING (id) ORDER BY id", [], |row| parsed(row, 0))
}

pub fn last_id(tx: &Tx) -> Result<i64> {
    Ok(tx.rows("SELECT coalesce(max(id), 0) FROM ledger", [], |row| row.get(0))?[0])
}

/// How many entries after `id` created a skill.
pub fn creations_after(tx: &Tx, id: i64) -> Result<usize> {
    let later: Vec<Entry> = tx.rows("SELECT entry FROM ledger WHERE id > ?", [id], |row| parsed(row, 0))?;
    Ok(later.iter().filter(|entry| entry.status == Status::Applied && entry.action == "create").count())
}

pub fn append(tx: &Tx, entry: &Entry) -> Result<()> {
    tx.execute("INSERT INTO ledger VALUES (?, ?)", params![entry.id, json(entry)])?;
    tx.execute("DELETE FROM proposals WHERE id = ?", [entry.of])?;
    tx.execute("INSERT INTO proposals SELECT ? WHERE ?", params![entry.id, entry.status == Status::Proposed])
        .map(drop)
}

pub fn drop_evidence(tx: &Tx, id: i64) -> Result<()> {
    tx.execute("UPDATE ledger SET entry = json_set(entry, '$.evidence', NULL) WHERE id = ?", [id]).map(drop)
}

/// The entry with this id, or the latest for the skill of this name.
pub fn named(entries: Vec<Entry>, which: &str) -> Result<Entry> {
    let is_it =
        |entry: &Entry| which.parse() == Ok(entry.id) || (entry.touches(which) && entry.action != "mature");
    entries.into_iter().rfind(is_it).ok_or_else(|| {
        Error::refused("unknown-id", format!("`{which}` names no such change"))
            .hint("see `th-learn list` and `th-learn ledger`")
    })
}
