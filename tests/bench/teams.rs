//! Teams of a given size, as months of use would leave them.

use std::fmt::Write;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use th_testkit::World;
use th_testkit::slack::Slack;

use crate::memory::transcripts;
use crate::report::prose;

#[derive(Clone, Copy)]
pub struct Size {
    pub tasks: usize,
    pub history_mb: u32,
    pub threads: usize,
    pub skills: usize,
}

const DAYS: i64 = 90;

pub fn team(size: Size) -> (World, Slack) {
    let world = World::with_agent(include_str!("agent.sh"));
    world.personas(&["name: chief, $AGENT", "name: scout, $AGENT"]);
    world.sh("th-init refresh").ok();
    journal(&world, size);
    for n in 0..size.skills {
        let text =
            format!("---\nname: skill-{n}\ndescription: Use when {}\n---\n{}\n", prose(12), prose(300));
        world.write(&format!("tigers/.claude/skills/skill-{n}/SKILL.md"), &text);
    }
    let history = transcripts(&world, size.history_mb);
    world.sh(&format!("mkdir -p ~/.claude; ln -s {history:?} ~/.claude/projects; th-mem-ingest scan ~/.claude/projects/; th-mem-ingest")).ok();
    world.write("queries", &std::fs::read_to_string(history.with_file_name("queries.txt")).unwrap());

    let slack = world.slack_for("tigers");
    world.bridge(&slack, "").end(th_testkit::Signal::SIGTERM);
    let rows = format!(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {}) INSERT INTO threads SELECT 'D0ALICE', printf('%d.000100', 1700000000 + i), 'chief', NULL FROM n;
         INSERT INTO messages SELECT channel, ts, NULL FROM threads",
        size.threads
    );
    rusqlite::Connection::open(world.path("tigers/.th/inbox.db")).unwrap().execute_batch(&rows).unwrap();
    (world, slack)
}

/// One task is really worked, through a refusal of the gate. Nine in ten are copies of it, with their own words
/// and times, and the rest are pending or blocked.
fn journal(world: &World, size: Size) {
    let id = world.new_task("BRIEF --title TITLE --check 'grep -qx 42 answer'");
    let pending = world.sh("th-journal dump").ok();
    world.drive().ok();
    let done = world.sh("th-journal dump").ok();
    let [pending, done] =
        [pending, done].map(|dump| [dump.all("dump.task"), dump.all("dump.event")].concat());
    let (mut text, mut events, mut facts) =
        (format!("{}\n", json!({"type": "dump", "format": 1})), 0, Vec::new());
    for n in 0..size.tasks {
        let (own, is_done) =
            (format!("{:08x}", fastrand::u32(..) >> 20 << 20 | n as u32), n < size.tasks * 9 / 10);
        let time = json!(
            Timestamp::now()
                - SignedDuration::from_secs(
                    DAYS * 86_400 * (size.tasks * 9 / 10).saturating_sub(n) as i64 / size.tasks as i64
                )
        );
        for mut line in if is_done { done.clone() } else { pending.clone() } {
            if line["event"].is_object() {
                events += 1;
                (line["event"]["seq"], line["event"]["time"]) = (events.into(), time.clone());
            } else {
                let task = &mut line["task"];
                (task["since"], task["title"], task["brief"]) =
                    (time.clone(), prose(6).into(), prose(fastrand::usize(5..90)).into());
                if !is_done && n % 10 == 0 {
                    (task["state"], task["reason"]) = ("blocked".into(), prose(20).into());
                }
            }
            writeln!(text, "{}", line.to_string().replace(&id, &own)).unwrap();
        }
        facts.push((
            "session",
            format!("s-{own}"),
            json!({"id": format!("s-{own}"), "persona": "chief", "task": own, "project": world.path("shop")}),
        ));
    }
    let thread = |_| json!({"persona": "chief", "recent": vec![(prose(30), prose(100)); 3]});
    facts.extend((0..size.threads).map(|n| ("thread", format!("t{n}"), thread(n))));
    let day = |ago: i64| (Timestamp::now() - SignedDuration::from_hours(24 * ago)).strftime("%F").to_string();
    facts.extend(
        (0..DAYS).map(|ago| ("day", day(ago), json!({"usd": 9.0, "personas": {"chief": {"usd": 9.0}}}))),
    );
    let end: Value = json!({"type": "dump.end", "tasks": size.tasks, "events": events, "facts": facts.len()});
    let facts = facts
        .into_iter()
        .map(|(kind, key, value)| json!({"type": "dump.fact", "kind": kind, "key": key, "value": value}));
    text.extend(facts.chain([end]).map(|line| format!("{line}\n")));
    world.write("dump", &text);
    world.sh("th-journal load --replace < $W/dump; rm $W/dump").ok();
}
