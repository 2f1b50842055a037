//! A team's memory: its own conversations, its journal and its pages.

use serde_json::json;
use th_testkit::history::{STORE, assistant, lines, user, with};
use th_testkit::{World, assert_has, can_confine, pick};

use crate::{NOTHING, assert_sound};

/// Each process of it is a new session, whose transcript names the folder that it ran in.
fn with_claude() -> World {
    let world = World::with_agent("");
    world.personas(&["name: chief, access: full", "name: scout, access: full"]);
    let record = |record, uuid| with(record, json!({"cwd": "$PWD", "uuid": uuid}));
    let records =
        [record(user("walrus of $TH_PERSONA"), "a"), record(assistant("Moved the otter.\nTH: done"), "b")];
    let transcript = lines("s$$", &records);
    let init = json!({"type": "system", "subtype": "init", "session_id": "s$$"});
    let result = json!({"type": "result", "subtype": "success", "result": "Moved the otter.\nTH: done"});
    world.write(
        "bin/claude",
        &format!(
            "#!/bin/sh\nmkdir -p ~/.claude/projects/p\nwhile read -r line; do\n\
             case $line in *'\"type\":\"user\"'*) ;; *) continue ;; esac\n\
             cat >> ~/.claude/projects/p/s$$.jsonl <<END\n{transcript}END\ncat <<END\n{init}\n{result}\nEND\ndone\n"
        ),
    );
    world
}

#[test]
fn a_team_takes_only_its_own_conversations_and_knows_whose_they_are() {
    let world = with_claude();
    let task = world.new_task("'Move it' --persona scout");
    world.drive().ok();
    world.sh("th-run ask hello").ok();
    world.sh("cd $W; th-init --team lions --project shop --persona lion --access full --vendor claude --yes; cd lions; th-run ask hello").ok();
    world.converse("private", &[with(user("walrus of the operator"), json!({"cwd": world.path("shop")}))]);
    world.converse("by-hand", &[with(user("walrus by hand"), json!({"cwd": world.path("tigers")}))]);
    world.ingest();

    let mut found = world.found("walrus");
    found.sort();
    assert_eq!(found, ["walrus by hand", "walrus of chief", "walrus of scout"]);
    let owner = |args: &str| {
        pick(&world.sh(&format!("th-mem-search {args}")).ok().one("hit"), "persona task project")
    };
    assert_eq!(owner("walrus --persona scout"), json!(["scout", task, world.path("shop")]));
    assert_eq!(owner("walrus --persona Chief"), json!(["chief", null, world.path("shop")]));
    assert_eq!(
        world.found("otter --persona scout").len(),
        1,
        "the reply is in the transcript and in the journal"
    );
    assert_eq!(world.ingest()["bytes_read"], 0);

    world.sh("cd $W; th-mem-ingest").ok();
    assert_eq!(world.sh("cd $W; th-mem-search walrus").ok().all("hit").len(), 5);
    world.sh("th-mem-ingest scan ~/.claude/projects/shop").ok();
    assert_eq!(world.found("operator"), ["walrus of the operator"]);
}

#[test]
fn a_transcript_whose_owner_cannot_be_read_is_damage_and_is_taken_later() {
    let world = with_claude();
    world.sh("th-run ask hello").ok();
    let set = |value: &str| world.sql(&format!("UPDATE facts SET value = {value} WHERE kind = 'session'"));
    set("'?' || value");
    assert_eq!(pick(&world.sh("th-mem-ingest").one("scan"), "messages damaged"), json!([0, 1]));
    set("substr(value, 2)");
    world.ingest();
    assert_eq!(world.found("walrus --persona chief"), ["walrus of chief"]);
}

#[test]
fn the_journal_and_the_pages_are_remembered() {
    let world = World::with_agent("echo 'Redis lost writes.'; echo 'TH: done'");
    let task = world.new_task("'Replace the cache'");
    world.drive().ok();
    world.write("tigers/knowledge/deep/queue.md", "# Queue\nWe use Kafka.\n\n# Mail\nWe use Postmark.\n");
    world.write("tigers/memories/chief/habits.md", "Prefers tabs.\n");
    world.ingest();
    assert_eq!(
        pick(&world.sh("th-mem-search redis").ok().one("hit"), "role task persona"),
        json!(["note", task, "chief"])
    );
    assert_eq!(world.found("cache --role user"), ["Replace the cache"]);
    assert_eq!(world.found("kafka"), ["# Queue\nWe use Kafka."]);
    assert_eq!(world.found("tabs --persona chief"), ["Prefers tabs."]);

    world.sh("th-mem-search postmark | th-mem-ingest forget -; sed -i s/Kafka/NATS/ knowledge/deep/queue.md; rm memories/chief/habits.md").ok();
    world.new_task("'Add a heron'");
    assert_eq!(world.ingest()["messages"], 2);
    assert_eq!(world.found("kafka tabs postmark"), NOTHING);
    assert_eq!(world.found("nats heron").len(), 2);

    world.sh("mv $W/tigers $W/moved; cd $W/moved; th-mem-ingest; mv $W/moved $W/tigers").ok();
    world.ingest();
    let source =
        world.sh("th-mem-search nats | th-mem-search --show -").ok().one("conversation")["source"].clone();
    assert_eq!(source, json!(world.path("tigers/knowledge/deep/queue.md")));
    assert_sound(&world, 4);
}

#[test]
fn a_team_without_memory_says_so() {
    let world = World::with_agent("");
    world.settings("memory: false");
    for line in ["th-mem-ingest", "th-mem-search walrus"] {
        world.sh(line).fails(1, "this team keeps no memory");
    }
}

#[test]
fn an_agent_searches_through_its_runner_and_cannot_read_the_stores() {
    let world = World::with_agent(&format!(
        "th-mem-search kafka | th-mem-search --show - --text; th-mem-search walrus; echo status $?
         th-mem-ingest forget x 2>&1
         cat $TH_TEAM/.th/memory/archive.db $W/{STORE}/archive.db 2>/dev/null | wc -c"
    ));
    world.write("tigers/knowledge/queue.md", "We use Kafka.");
    world.converse("private", &[user("walrus")]);
    world.sh("th-mem-ingest; cd $W; th-mem-ingest").ok();
    let reply = world.sh("th-run ask hello").ok().one("turn.done")["text"].clone();
    for part in ["> We use Kafka.", "status 1", "cannot write memory"] {
        assert_has!(reply, part);
    }
    assert!(!can_confine() || reply.as_str().unwrap().trim_end().ends_with("\n0"), "{reply}");
}

#[test]
fn a_forgotten_section_stays_out_when_its_page_is_renamed_or_respaced() {
    let world = World::with_agent("");
    world.write("tigers/knowledge/a.md", "# Queue\nWe use Kafka.\n\n# Mail\nWe use Postmark.\n");
    world.sh("th-mem-ingest; th-mem-search postmark | th-mem-ingest forget -; rm knowledge/a.md").ok();
    world.write(
        "tigers/knowledge/b.md",
        "# Queue\r\nWe use Kafka.\r\n\r\n# Mail\r\nWe use\r\n  Postmark.\r\n",
    );
    world.ingest();
    assert_eq!(world.found("kafka postmark"), ["# Queue\nWe use Kafka."]);
}

#[test]
fn a_dangling_link_spares_only_the_pages_under_it() {
    let world = World::with_agent("");
    world.write("tigers/knowledge/q.md", "We use Kafka.");
    world.write("mounted/mail.md", "We use Postmark.");
    world.sh("ln -s $W/mounted knowledge/shared; th-mem-ingest").ok();
    world.sh("ln -s nowhere 'knowledge/.#q.md'; rm -r knowledge/q.md $W/mounted; th-mem-ingest").ok();
    assert_eq!(world.found("kafka postmark"), ["We use Postmark."]);
}

#[test]
fn a_team_inside_another_keeps_its_conversations() {
    let world = World::with_agent("");
    world.sh("mkdir cubs; cp -r configs cubs").ok();
    for (session, cwd) in [("outer", "tigers/notes"), ("inner", "tigers/cubs"), ("deep", "tigers/cubs/a")] {
        world.converse(session, &[with(user(&format!("walrus {session}")), json!({"cwd": world.path(cwd)}))]);
    }
    world.ingest();
    assert_eq!(world.found("walrus"), ["walrus outer"]);
}
