//! What is kept of each CLI's history, from captures of the real ones.

use rusqlite::Connection;
use serde_json::{Value, json};
use th_testkit::history::{assistant, ran, user, with};
use th_testkit::{World, pick, repository};

use crate::{NOTHING, shown};

fn capture(name: &str) -> String {
    std::fs::read_to_string(repository().join("tests/captures/histories").join(name)).unwrap()
}

fn with_captures(vendor: &str, folder: &str) -> World {
    let world = World::bare();
    let captures = repository().join("tests/captures/histories").join(vendor);
    world.sh(&format!("mkdir -p {folder}; cp '{}'/* {folder}", captures.display())).ok();
    world
}

fn opencode(world: &World, folder: &str) -> Connection {
    std::fs::create_dir_all(world.path(folder)).unwrap();
    let database = Connection::open(world.path(folder).join("opencode.db")).unwrap();
    let schema = "PRAGMA journal_mode = WAL;
        CREATE TABLE session (id PRIMARY KEY, parent_id, directory, time_created);
        CREATE TABLE message (id PRIMARY KEY, session_id, data);
        CREATE TABLE part (id PRIMARY KEY, message_id, session_id, time_created, time_updated, data)";
    database.execute_batch(schema).unwrap();
    capture("opencode/rows.ndjson")
        .lines()
        .for_each(|row| put(&database, &serde_json::from_str(row).unwrap()));
    database
}

fn put(database: &Connection, row: &Value) {
    let table = row["table"].as_str().unwrap();
    let all = database.prepare(&format!("SELECT * FROM {table}")).unwrap();
    let values: Vec<String> = all.column_names().map(|column| format!("?1 ->> '{column}'")).collect();
    database
        .execute(&format!("REPLACE INTO {table} VALUES ({})", values.join(", ")), [row.to_string()])
        .unwrap();
}

#[test]
fn claude_code_gives_what_was_said_and_done_once() {
    let world = with_captures("claude", "home/.claude/projects/p");
    assert_eq!(pick(&world.ingest(), "files messages damaged"), json!([5, 17, 0]));
    assert_eq!(shown(&world, "6056c80c"), ["user: hello", "assistant: echo: hello"]);
    assert_eq!(
        shown(&world, "ff1dbc45"),
        ["user: run it", "assistant: Running.", "call: Bash: echo hi", "tool: hi", "assistant: done"]
    );
    let compacted = shown(&world, "11111111");
    assert_eq!(compacted[..2], ["user: one", "assistant: echo: one"]);
    assert!(compacted.len() == 3 && compacted[2].starts_with("user: /compact"), "{compacted:?}");
    assert_eq!(world.found("SUBTASK"), ["SUBTASK"]);
    assert_eq!(world.found("'\"sub done\"'"), ["sub done"]);
    let hit = world.sh("th-mem-search SUBTASK").ok().one("hit");
    assert_eq!(
        pick(&hit, "session message time project"),
        json!([
            "120f0079-6b6e-4ea9-bd2b-372c6ed885f5",
            "0b08c4ec-8339-4b0c-9e01-233885f6c914",
            "2027-01-02T14:44:06.871Z",
            "/home/user/project"
        ])
    );
}

#[test]
fn codex_gives_what_was_said_and_done_once() {
    let world = with_captures("codex", "home/.codex/sessions/2027/01/02");
    assert_eq!(pick(&world.ingest(), "files damaged"), json!([4, 0]));
    assert_eq!(
        shown(&world, "01a2d6df"),
        [
            "user: run it",
            "assistant: Running.",
            "call: shell: echo hi",
            "tool: hi",
            "call: apply_patch: /home/user/project/a.txt",
            "assistant: done"
        ]
    );
    assert_eq!(
        shown(&world, "01a2d6e0-2b4c"),
        ["user: work", "call: shell: echo hi", "tool: hi", "assistant: done"]
    );
    assert_eq!(shown(&world, "01a2d6e0-347f"), ["assistant: sub done"]);
    assert_eq!((world.found("SUBTASK").len(), world.found("vendor").len()), (1, 0));
}

#[test]
fn opencode_gives_what_was_said_and_done_once() {
    let world = World::bare();
    let _database = opencode(&world, "home/.local/share/opencode");
    assert_eq!(pick(&world.ingest(), "files damaged"), json!([1, 0]));
    assert_eq!(
        shown(&world, "ses_d291946c"),
        ["user: work", "call: bash: echo hi", "tool: hi", "assistant: done"]
    );
    assert_eq!(shown(&world, "ses_d291c0fa")[4], "call: write: a.txt\ncontent: \"x\"");
    assert_eq!((world.found("SUBTASK").len(), world.found("'\"sub done\"'").len()), (1, 1));
}

#[test]
fn an_opencode_part_waits_until_it_is_finished_and_a_bad_row_costs_only_itself() {
    let world = World::bare();
    let database = opencode(&world, "home/.local/share/opencode");
    world.ingest();
    let session = "ses_d291946c4ffeKAPcoQZ7IHdjIz";
    let part = |id: &str, updated: i64, data: Value| {
        let times =
            json!({"time_created": 1_800_000_000_000_i64, "time_updated": 1_800_000_000_000 + updated});
        put(
            &database,
            &with(
                json!({"table": "part", "id": id, "message_id": "m", "session_id": session, "data": data}),
                times,
            ),
        );
    };
    put(
        &database,
        &json!({"table": "message", "id": "m", "data": {"role": "assistant", "time": {"created": 5}}}),
    );
    part("bad", 0, json!("{cut"));
    part("p", 1, json!({"type": "text", "text": "the walrus", "time": {"start": 1}}));
    assert_eq!(pick(&world.ingest(), "messages damaged"), json!([0, 1]));
    part("p", 2, json!({"type": "text", "text": "the walrus is done", "time": {"start": 1, "end": 2}}));
    assert_eq!(pick(&world.ingest(), "messages damaged"), json!([1, 0]));
    assert_eq!(world.found("walrus"), ["the walrus is done"]);
    assert_eq!(world.ingest()["bytes_read"], 0);
}

#[test]
fn the_relocation_variables_are_honoured() {
    let mut world = with_captures("claude", "claude/projects/p");
    world.write("codex/archived_sessions/a.jsonl", &capture("codex/tool-call.jsonl"));
    drop(opencode(&world, "data/opencode"));
    world.converse("usual", &[user("in the usual place")]);
    for (variable, folder) in
        [("CLAUDE_CONFIG_DIR", "claude"), ("CODEX_HOME", "codex"), ("XDG_DATA_HOME", "data")]
    {
        world.set_env(variable, world.path(folder).to_str().unwrap());
    }
    world.ingest();
    let shown = world.sh("th-mem-search '\"run it\"' | th-mem-search --show -").ok();
    let mut vendors: Vec<String> = serde_json::from_value(shown.column("conversation", "vendor")).unwrap();
    vendors.sort();
    assert_eq!(vendors, ["claude", "codex", "opencode"]);
    assert_eq!(world.found("usual"), NOTHING);
}

#[test]
fn copied_history_is_counted_once() {
    let world = World::bare();
    let history = [user("why is the otter slow"), assistant("it has no index")];
    world.converse("original", &history);
    world.converse("the-fork", &[&history[..], &[user("and the beaver")]].concat());
    let rollout = capture("codex/tool-call.jsonl");
    world.write("home/.codex/sessions/a.jsonl", &rollout);
    let turn = json!({"type": "event_msg", "payload": {"type": "item_completed", "item": {"type": "UserMessage", "id": "1", "content": [{"text": "and the heron"}]}}});
    let copy = rollout.replace("2027-01-02T14", "2027-01-03T09").replace("01a2d6df-d6c1", "01a2d6df-ffff");
    world.write("home/.codex/sessions/b.jsonl", &format!("{copy}{turn}\n"));
    let database = opencode(&world, "home/.local/share/opencode");
    let fork = "INSERT INTO session SELECT id || '2', parent_id, directory, time_created + 1 FROM session;
        INSERT INTO message SELECT id || '2', session_id || '2', data FROM message;
        INSERT INTO part SELECT id || '2', message_id || '2', session_id || '2', time_created + 9, time_updated + 9, data FROM part";
    database.execute_batch(fork).unwrap();

    world.ingest();
    assert_eq!(world.sh("th-mem-search otter").ok().one("hit")["session"], "original");
    assert_eq!(world.sh("th-mem-search beaver").ok().one("hit")["session"], "the-fork");
    assert_eq!(world.found("heron").len(), 1);
    assert_eq!(world.found("'\"run it\"'").len(), 2, "once for Codex and once for OpenCode");
}

#[test]
fn an_older_codex_rollout_is_known_by_its_lineage() {
    let world = World::bare();
    let line = |kind: &str, payload: Value| format!("{}\n", json!({"type": kind, "payload": payload}));
    let said = |kind: &str, text: &str| line("event_msg", json!({"type": kind, "message": text}));
    let meta = |id: &str| line("session_meta", json!({"id": id, "cwd": "/src/shop"}));
    let history = [
        line("response_item", json!({"type": "message", "role": "user", "content": [{"text": "injected"}]})),
        said("user_message", "go on"),
        line("response_item", json!({"type": "function_call", "name": "shell", "call_id": "c", "arguments": r#"{"command":["bash","-lc","make"]}"#})),
        line("response_item", json!({"type": "function_call_output", "call_id": "c", "output": "no rule"})),
        said("agent_message", "it fails"),
        said("user_message", "go on"),
    ]
    .concat();
    world.write("home/.codex/sessions/a.jsonl", &[meta("first"), history.clone()].concat());
    world.write(
        "home/.codex/sessions/b.jsonl",
        &[meta("fork"), meta("first"), history, said("user_message", "more")].concat(),
    );
    world.ingest();
    assert_eq!(
        shown(&world, "first"),
        ["user: go on", "call: shell: make", "tool: no rule", "assistant: it fails", "user: go on"]
    );
    assert_eq!(shown(&world, "fork"), ["user: more"]);
}

#[test]
fn memory_does_not_feed_on_itself_or_on_limit_messages() {
    let world = World::bare();
    let mut limit = assistant("You've hit your limit");
    limit["message"]["model"] = json!("<synthetic>");
    let typed = json!({"type": "attachment", "uuid": "q", "attachment": {"type": "queued_command", "prompt": "and hurry"}});
    world.converse(
        "real",
        &[user("<th-memory>old news</th-memory>\nfix it<system-reminder>be good</system-reminder>"), limit],
    );
    world.converse("real", &[with(user("a skill's text"), json!({"isMeta": true})), typed]);
    world.converse("own", &[user("<th-background>\nSum up these conversations"), assistant("a summary")]);
    let [search, hits] = ran("cd x && th-mem-search redis | head", "an old hit");
    world.converse("real", &[search]);
    assert_eq!(world.ingest()["messages"], 2);

    world.converse("real", &[hits]);
    world.converse("own", &[user("and another"), assistant("a second summary")]);
    assert_eq!(world.ingest()["messages"], 0);
    assert_eq!(shown(&world, "real"), ["user: fix it", "user: and hurry"]);
}

#[test]
fn a_summary_is_kept_only_in_place_of_what_it_sums_up() {
    let world = World::bare();
    world.converse(
        "s",
        &[with(user("Earlier we chose Kafka"), json!({"isCompactSummary": true})), user("go on")],
    );
    world.ingest();
    assert_eq!(shown(&world, "s"), ["note: Earlier we chose Kafka", "user: go on"]);
}

#[test]
fn tool_output_keeps_its_head_and_tail_and_the_store_has_a_cap() {
    let world = World::bare();
    let output = format!(
        "starting walrus\n{}buried\n{}\x1b[31merror\x1b[0m: E0599",
        "ok\n".repeat(1500),
        "ok\n".repeat(1500)
    );
    let many = || (0..1000).flat_map(|_| ran("make", &output)).collect::<Vec<_>>();
    world.converse("s", &many());
    world.ingest();
    assert_eq!(["walrus", "'\"error E0599\"'", "buried"].map(|query| world.found(query).len()), [10, 10, 0]);
    let bytes = world.sh("th-mem-ingest status").ok().one("memory")["bytes"].as_u64().unwrap();
    assert!(bytes < 1_000_000, "{bytes} bytes for 9 MB of output");

    world.converse("t", &ran("make again", "a new output"));
    let full = world.sh("th-mem-ingest --max-mb 0").ok();
    assert_eq!(pick(&full.one("scan"), "messages dropped"), json!([1, 1]));
    th_testkit::assert_has!(full.stderr, "the store is full");
}
