//! A whole journal as JSON lines, which either store can take.
//!
//! Both directions go through a scratch file, so that a slow pipe never holds a transaction open.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Seek, Write};

use serde::{Deserialize, Serialize};
use th_cli::input;
use th_error::{Cannot, Error, Result};
use th_team::Team;

use crate::accounts::{Costs, Trouble};
use crate::store::{Fact, Tx};
use crate::task::Work;
use crate::{Deferred, Event, Journal, Plan, Schedule, Session, Task, Thread};

const FORMAT: u32 = 1;
/// Facts about running processes, which mean nothing in another store.
const FLEETING: [&str; 2] = ["worker", "landing"];

#[derive(Serialize, Deserialize)]
#[serde(tag = "type")]
enum Line {
    #[serde(rename = "dump")]
    Head { format: u32 },
    #[serde(rename = "dump.task")]
    Task { task: Box<Task>, work: Box<Work> },
    #[serde(rename = "dump.event")]
    Event { event: Box<Event> },
    #[serde(rename = "dump.fact")]
    Fact(Fact),
    #[serde(rename = "dump.end")]
    End(Counts),
}

const TYPES: &[&str] = &["dump", "dump.task", "dump.event", "dump.fact", "dump.end"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub tasks: u64,
    pub events: u64,
    pub facts: u64,
}

impl Counts {
    fn add(&mut self, line: &Line) {
        match line {
            Line::Task { .. } => self.tasks += 1,
            Line::Event { .. } => self.events += 1,
            Line::Fact(_) => self.facts += 1,
            Line::Head { .. } | Line::End(_) => {}
        }
    }
}

impl Journal {
    /// The journal as it was at one moment, in a file that has no name.
    pub fn dump(&self, team: &Team) -> Result<File> {
        self.store.read(|tx| {
            let mut file = BufWriter::new(scratch(team)?);
            write_all(tx, &mut file)?;
            rewound(file.into_inner().map_err(|error| error.into_error()))
        })
    }

    /// Takes all of a dump or none of it. A journal that has tasks is refused, unless it is to be replaced.
    pub fn load(&self, team: &Team, mut dump: impl Read, replace: bool) -> Result<Counts> {
        let mut file = scratch(team)?;
        let file = rewound(std::io::copy(&mut dump, &mut file).map(|_| file))?;
        self.write(|tx, _| {
            let holds_more =
                tx.facts_after("", "")?.iter().any(|fact| !FLEETING.contains(&fact.kind.as_str()));
            if !replace && (tx.last_event()? > 0 || holds_more) {
                return Err(Error::new("not-empty", "the journal to load into is not empty")
                    .hint("name another with --journal, or discard what it holds with --replace"));
            }
            tx.clear()?;
            read_all(tx, file)
        })
    }
}

fn write_all(tx: &Tx, file: &mut impl Write) -> Result<()> {
    let mut counts = Counts::default();
    let mut write = |line: Line| {
        counts.add(&line);
        let line = if let Line::End(_) = line { Line::End(counts) } else { line };
        writeln!(file, "{}", th_db::json(&line)).cannot("write", "the dump")
    };
    write(Line::Head { format: FORMAT })?;
    let mut page = tx.tasks_after(0)?;
    while let Some(&(last, _)) = page.last() {
        for (_, mut task) in std::mem::replace(&mut page, tx.tasks_after(last)?) {
            write(Line::Task { work: std::mem::take(&mut task.work).into(), task: task.into() })?;
        }
    }
    let mut page = tx.events_after(0)?;
    while let Some(last) = page.last().map(|event| event.seq) {
        std::mem::replace(&mut page, tx.events_after(last)?)
            .into_iter()
            .try_for_each(|event| write(Line::Event { event: event.into() }))?;
    }
    let mut page = tx.facts_after("", "")?;
    while let Some(next) = page.last().map(|last| tx.facts_after(&last.kind, &last.key)).transpose()? {
        let facts = std::mem::replace(&mut page, next).into_iter();
        facts
            .filter(|fact| !FLEETING.contains(&fact.kind.as_str()))
            .try_for_each(|fact| write(Line::Fact(fact)))?;
    }
    write(Line::End(Counts::default()))
}

fn read_all(tx: &Tx, file: File) -> Result<Counts> {
    let (mut counts, mut promised, mut ledger) = (Counts::default(), None, Ledger::default());
    for (number, line) in input::records::<Line>(BufReader::new(file), TYPES) {
        let store = |line: Line| {
            counts.add(&line);
            ledger.note(&line)?;
            match line {
                Line::Head { format: FORMAT } => Ok(()),
                Line::Head { format } => Err(Error::new(
                    "newer-format",
                    format!("the dump has format version {format}, and this th reads up to {FORMAT}"),
                )
                .hint("upgrade th")),
                Line::Task { task, work } => {
                    let task = Task { work: *work, ..*task };
                    // The id becomes a folder and a branch.
                    if task.id.is_empty()
                        || !task.id.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'))
                    {
                        return Err(Error::new("bad-record", "a task's id is not small letters and digits"));
                    }
                    tx.put(&task)?;
                    if task.after.is_empty() { Ok(()) } else { tx.set_leaders(&task.id, &task.after) }
                }
                Line::Event { event } => tx.append(&event),
                Line::Fact(fact) => {
                    check_fact(&fact).map_err(|why| bad(format!("it is not a {}: {why}", fact.kind)))?;
                    tx.set_fact(&fact.kind, &fact.key, &fact.value)
                }
                Line::End(all) => {
                    promised = Some(all);
                    Ok(())
                }
            }
        };
        line.and_then(store).map_err(|error| error.at(format_args!("line {number}")))?;
    }
    if promised != Some(counts) || !ledger.has_head || !ledger.named.is_subset(&ledger.tasks) {
        return Err(Error::new("bad-record", "the dump is not whole, so nothing was loaded")
            .hint("run `th-journal dump` again"));
    }
    tx.resume_numbering().map(|()| counts)
}

/// What a dump has held so far. The counts alone miss a line that stands in for another.
#[derive(Default)]
struct Ledger {
    has_head: bool,
    tasks: HashSet<String>,
    /// The tasks that other lines refer to.
    named: HashSet<String>,
    facts: HashSet<(String, String)>,
    last_event: i64,
}

impl Ledger {
    fn note(&mut self, line: &Line) -> Result<()> {
        let is_new = match line {
            Line::Head { .. } => !std::mem::replace(&mut self.has_head, true),
            Line::Task { task, .. } => {
                let others =
                    task.after.iter().chain(&task.waiting_for).chain(&task.parts).chain(&task.part_of);
                self.named.extend(others.cloned());
                self.tasks.insert(task.id.clone())
            }
            Line::Event { event } => {
                self.named.insert(event.task.clone());
                // There must be numbers left for later events.
                let last = std::mem::replace(&mut self.last_event, event.seq);
                last < event.seq && event.seq < i64::MAX / 2
            }
            Line::Fact(fact) => self.facts.insert((fact.kind.clone(), fact.key.clone())),
            Line::End(_) => true,
        };
        if is_new { Ok(()) } else { Err(bad("it is a repeat, or out of order".into())) }
    }
}

/// One fact that cannot be read would make every listing of its kind fail.
fn check_fact(Fact { kind, value, .. }: &Fact) -> serde_json::Result<()> {
    match kind.as_str() {
        "day" => Costs::deserialize(value).map(drop),
        "deferred" => Deferred::deserialize(value).map(drop),
        "pause" => Trouble::deserialize(value).map(drop),
        "plan" => Plan::deserialize(value).map(drop),
        "queued" => u32::deserialize(value).map(drop),
        "schedule" => Schedule::deserialize(value).map(drop),
        "session" => Session::deserialize(value).map(drop),
        "thread" => Thread::deserialize(value).map(drop),
        _ => Ok(()),
    }
}

fn bad(message: String) -> Error {
    Error::new("bad-record", message).hint("run `th-journal dump` again")
}

fn scratch(team: &Team) -> Result<File> {
    let dir = team.state_dir()?;
    tempfile::tempfile_in(&dir).cannot("write in", dir.display())
}

fn rewound(file: std::io::Result<File>) -> Result<File> {
    file.and_then(|mut file| file.rewind().map(|()| file)).cannot("copy", "the dump")
}
