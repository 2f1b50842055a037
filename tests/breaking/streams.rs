//! JSON lines, transcripts, dumps and queries, at random.

use std::io::read_to_string;
use std::ops::ControlFlow;
use std::path::Path;

use serde_json::{Value, json};
use th_journal::Journal;
use th_team::Team;
use th_testkit::fuzz::{self, Rng, cases, one};
use th_testkit::{World, history};
use th_transcript::{Batch, Conversation, Reader};

#[test]
fn lines_are_the_same_however_they_arrive() {
    cases(1000, |random| {
        let text = fuzz::text(random, &["\n", "word"], 20) + "\n";
        let mut lines = th_proc::Lines::default();
        let found = text.as_bytes().chunks(random.usize(1..9)).flat_map(|chunk| lines.feed(chunk));
        assert_eq!(
            found.flat_map(|line| [line, b"\n".into()]).flatten().collect::<Vec<u8>>(),
            text.as_bytes()
        );
    });
}

#[test]
fn a_bad_line_costs_only_itself() {
    cases(1000, |random| {
        let (mut input, mut expected) = (Vec::new(), Vec::new());
        for number in 1..10 {
            let record = json!({"type": "task", "title": fuzz::text(random, &["x"], 4)});
            if random.bool() {
                input.extend(record.to_string().bytes());
                expected.push((number, Ok(record)));
            } else {
                input.extend(fuzz::garbled(random, &record.to_string()).replace('\n', "").bytes());
                input.extend(random.bool().then_some(0xff));
            }
            input.push(b'\n');
        }
        let read: Vec<_> = th_cli::input::records::<Value>(&input[..], &["task"]).collect();
        assert!(expected.iter().all(|line| read.contains(line)), "{read:?}");
    });
}

#[derive(Default)]
struct Heard {
    messages: Vec<(i64, String)>,
    cursor: String,
}

impl Reader for Heard {
    fn wants(&self, _: &Conversation) -> bool {
        true
    }

    fn take(&mut self, batch: Batch) -> ControlFlow<()> {
        assert!(batch.damage.iter().all(|why| !why.contains(SECRET)) && !batch.cursor.contains(SECRET));
        for message in batch.passages.iter().flat_map(|(_, messages)| messages) {
            assert!(!message.text().trim().is_empty() && !message.text().contains(SECRET));
            // A last line with no end is read again.
            if self.messages.iter().all(|(identity, _)| *identity != message.identity) {
                self.messages.push((message.identity, message.text().into()));
            }
        }
        self.cursor = batch.cursor;
        ControlFlow::Continue(())
    }
}

impl Heard {
    fn read(mut self, file: &Path) -> Heard {
        th_transcript::read(file, &self.cursor.clone(), &mut self).unwrap();
        self
    }
}

const SECRET: &str = "a1B2c3D4e5a1B2c3D4e5a1B2c3D4e5a1B2c3D4e5";

#[test]
fn a_damaged_transcript_reads_the_same_in_parts_and_hides_nothing_after_it() {
    let names =
        "claude/compaction claude/subagent claude/tool-call codex/compaction codex/subagent codex/tool-call";
    let all: Vec<_> =
        names.split(' ').map(|name| fuzz::capture(&format!("histories/{name}.jsonl"))).collect();
    let world = World::bare();
    let file = world.path("session.jsonl");
    cases(200, |random| {
        let original = one(random, &all);
        let mut damage = |line: &str| match random.u8(..6) {
            0 => fuzz::garbled(random, line),
            1 | 2 => {
                let mut record = serde_json::from_str(line).unwrap();
                fuzz::mutate(random, &mut record);
                record.to_string()
            }
            _ => line.into(),
        };
        let said = format!("the last word ghp_{SECRET}");
        let last = match original.contains("\"payload\"") {
            true => json!({"type": "event_msg", "payload": {"type": "item_completed", "item":
                {"type": "UserMessage", "id": "last", "content": [{"type": "text", "text": said}]}}}),
            false => history::assistant(&said),
        };
        let text =
            original.lines().map(|line| damage(line) + "\n").collect::<String>() + &format!("{last}\n");

        let (early, late) = text.as_bytes().split_at(random.usize(..text.len()));
        std::fs::write(&file, early).unwrap();
        let so_far = Heard::default().read(&file);
        world.append("session.jsonl", late);
        let whole = Heard::default().read(&file).messages;
        assert_eq!(so_far.read(&file).messages, whole);
        assert_eq!(whole.last().unwrap().1, "the last word [redacted]");
    });
}

#[test]
fn any_query_gets_hits_or_a_plain_no() {
    let world = World::bare();
    world
        .converse("s", &[history::user("İstanbul 虎虎 walrus_tusk in march"), history::assistant("ß a.b-c")]);
    world.ingest();
    let pieces = [
        "\"",
        "“",
        " ",
        " ",
        "İstanbul",
        "虎",
        "walrus",
        "_tusk",
        "in march",
        "last ",
        "9999 years ago",
        "ß",
    ];
    cases(60, |random| {
        world.write("query", &format!("walrus {}", fuzz::text(random, &pieces, 8)));
        assert!(world.found("- < query").iter().all(|text| text.contains("walrus") || text.contains('ß')));
    });
}

fn tampered(random: &mut Rng, dump: &str) -> String {
    let mut lines = fuzz::json_lines(dump);
    let (at, other) = (random.usize(..lines.len()), random.usize(..lines.len()));
    match random.u8(..10) {
        0 => drop(lines.remove(at)),
        1 => lines[at] = lines[other].clone(),
        _ => fuzz::mutate(random, &mut lines[at]),
    }
    lines.iter().map(|line| format!("{line}\n")).collect()
}

#[test]
fn a_dump_is_refused_whole_or_makes_a_journal_that_works() {
    let world = World::with_agent("echo 42 > answer; echo 'TH: done'");
    world.write("list.json", r#"[{"description": "Cart"}, {"description": "Pay"}]"#);
    world.new_task("First --check true");
    world.drive().ok();
    world.sh("th-journal import $W/list.json && th-journal new Second --workflow build-review").ok();
    world.sh("th-journal claim && th-journal defer Later && th-journal schedule add hourly Tidy && th-run ask --thread t hi").ok();
    let team = Team::open(&world.path("tigers")).unwrap();
    let journal = Journal::at(&team, "local").unwrap();
    let dump = || read_to_string(journal.dump(&team).unwrap()).unwrap();
    let original = dump();
    let mut held = original.clone();
    cases(150, |random| {
        let text = tampered(random, &original);
        if journal.load(&team, text.as_bytes(), true).is_err() {
            return assert_eq!(dump(), held);
        }
        held = dump();
        assert_eq!(held.lines().count(), text.lines().count());
        journal.load(&team, held.as_bytes(), true).unwrap();
        assert_eq!(dump(), held);
        let verbs = "th-journal status --text && th-journal list --all | th-journal show - --text && th-journal deferred \
            && th-journal schedule list && th-journal sweep && th-journal new Next && th-journal claim";
        let ran = world.sh(verbs);
        let changed: Vec<_> = text
            .lines()
            .filter(|line| !fuzz::json_lines(&original).contains(&fuzz::json_lines(line)[0]))
            .collect();
        assert_eq!(ran.status, Some(0), "{}{changed:?}", ran.stderr);
        held = dump();
    });
}
