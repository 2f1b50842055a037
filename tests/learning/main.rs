//! Notes, briefings, rules and learned skills, through the real binaries.

mod answers;
mod briefing;
mod notes;
mod rules;
mod skills;
mod standing;

use serde_json::{Value, json};
use th_testkit::history::{self, assistant, user, with};
use th_testkit::{Ran, World};

const NOTES: &str = "th-mem-ingest";
const SKILLS: &str = "th-learn";
const SAID: &str = "We keep sessions in Postgres";
const REPLIED: &str = "The schema must be reset first";

/// A conversation in the folder `dir` of the world, with one tool call.
fn talk_in(world: &World, dir: &str, session: &str, time: &str, command: &str) {
    let [call, output] = history::ran(command, "ok");
    let records =
        [user(&format!("{SAID}, says {session}.")), call, output, assistant(&format!("{REPLIED}."))];
    world.converse(
        session,
        &records.map(|record| with(record, json!({"cwd": world.path(dir), "timestamp": time}))),
    );
}

/// A conversation of the team's that ended so many days ago.
fn talk(world: &World, session: &str, days_ago: i64) {
    talk_in(world, "tigers/personas/chief", session, &ago(days_ago), "make db");
}

fn ago(days: i64) -> String {
    (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days + 1)).to_string()
}

/// Gives `answer` to the one request that `PROGRAM plan` makes. `program` may have flags for `plan` after it.
#[track_caller]
fn answer(world: &World, program: &str, answer: impl ToString) -> Ran {
    let (tool, flags) = program
        .split_once(" --")
        .map_or((program, String::new()), |(tool, flags)| (tool, format!("--{flags}")));
    let id = world.sh(&format!("{tool} plan {flags}")).ok().one("turn")["id"].take();
    world.write("answer", &answer.to_string());
    let global = if flags.contains("--global") { "--global" } else { "" };
    world.sh(&format!("{tool} apply {id} {global} < $W/answer"))
}

fn item(kind: &str, text: &str) -> Value {
    json!({"kind": kind, "text": text, "evidence": SAID})
}

fn create(name: &str) -> Value {
    json!({"action": "create", "name": name, "reason": "It took three tries", "evidence": REPLIED,
        "description": "When tests fail: on a \"stale\" schema", "group": "testing", "body": "1. Run `make db`.\n2. Test."})
}

fn changes(changes: &[Value]) -> Value {
    json!({"changes": changes})
}

#[track_caller]
fn briefing(world: &World, flags: &str) -> String {
    let ran = world.sh(&format!("th-mem-search --brief {flags}"));
    assert_eq!(ran.stderr, "");
    ran.all("briefing").first().map_or("", |briefing| briefing["text"].as_str().unwrap()).into()
}

/// Every file of notes or skills in the team, with its text.
fn written(world: &World) -> String {
    world
        .sh("find $W/tigers/memories $W/tigers/.claude/skills -type f | sort | xargs -r tail -v -n +1")
        .ok()
        .stdout
}

/// A team with no skill of its own.
fn team() -> World {
    let world = World::with_agent("echo 'TH: done'");
    world.sh("rm -rf .claude/skills/*").ok();
    world
}
