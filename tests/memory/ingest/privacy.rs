//! Secrets, permissions and forgetting.

use serde_json::json;
use th_testkit::embeddings::Endpoint;
use th_testkit::history::{STORE, assistant, ran, user, with};
use th_testkit::{World, assert_has, pick};

use crate::{NOTHING, assert_sound, shown};

/// Texts are stored compressed, which leaves the first use of a word as it is.
fn is_on_disk(world: &World, word: &str) -> bool {
    world.sh(&format!("grep -rqai {word} {STORE}")).status == Some(0)
}

#[test]
fn secrets_are_gone_before_anything_is_stored() {
    let world = World::bare();
    let [github, slack, body] = [("ghp_", "q7"), ("xoxb-1-", "z8"), ("MIIE", "j9")]
        .map(|(start, pair)| start.to_owned() + &pair.repeat(20));
    // So long that the cut falls inside it.
    let key = format!(
        "-----BEGIN {0} KEY-----\n{1}-----END {0} KEY-----",
        "PRIVATE",
        format!("{body}\n").repeat(90)
    );
    world.converse(
        "s",
        &[user(&format!("use {github} please")), assistant(&format!("I posted with {slack}"))],
    );
    world.converse("s", &ran("DB_PASSWORD=kx4wvq2 cat id_rsa", &format!("{key}\ndone")));
    world.ingest();
    assert_eq!(
        shown(&world, "s"),
        [
            "user: use [redacted] please",
            "assistant: I posted with [redacted]",
            "call: Bash: DB_PASSWORD=[redacted] cat id_rsa",
            "tool: [redacted]\ndone"
        ]
    );
    assert_eq!(
        ["q7q7", "z8z8", "j9j9", "kx4wvq2", "posted"].map(|word| is_on_disk(&world, word)),
        [false, false, false, false, true]
    );
    assert_eq!(world.found(&github), NOTHING);
}

#[test]
fn the_store_is_private() {
    let world = World::bare();
    world.converse("s", &[user("walrus")]);
    let script =
        "umask 0; mkdir made; th-mem-ingest; th-mem-ingest --store made; th-mem-search --store made walrus";
    world.sh(script).ok();
    assert_eq!(world.sh("find made home/.local/state/th -perm /077").ok().stdout, "");
}

#[test]
fn what_is_forgotten_leaves_the_disk_and_never_comes_back() {
    let world = World::bare();
    let at = |cwd: &str, text: &str| with(user(text), json!({"cwd": cwd}));
    let (message, conversation) = (user("walrus qqmessage"), user("walrus qqconversation"));
    world.converse("kept", &[user("walrus one"), message.clone(), assistant("walrus two")]);
    world.converse("doomed", std::slice::from_ref(&conversation));
    world.converse("doomed", &[with(user("walrus qqsubagent"), json!({"agentId": "a1"}))]);
    world.converse("client", &[at("/src/client/api", "walrus qqproject")]);
    world.converse("client2", &[at("/src/client2", "walrus three")]);
    world.ingest();
    let endpoint = Endpoint::start(|_| Some(vec![1, 2]));
    world.sh(&format!("th-mem-ingest embed --url {} --model m", endpoint.url)).ok();
    assert!(is_on_disk(&world, "qqmessage"));

    for (line, forgot) in [
        ("th-mem-search --words qqmessage | th-mem-ingest forget -", json!(["message", 1])),
        ("th-mem-ingest forget doomed", json!(["conversation", 2])),
        ("th-mem-ingest forget --project /src/client/", json!(["project", 1])),
    ] {
        assert_eq!(pick(&world.sh(line).ok().one("forgotten"), "what messages"), forgot);
    }
    assert_eq!(
        ["qqmessage", "qqconvers", "qqsubag", "qqproject"].map(|word| is_on_disk(&world, word)),
        [false; 4]
    );
    assert_sound(&world, 3);

    world.converse("a-fork", &[message, conversation]);
    world.converse("doomed", &[user("walrus later")]);
    world.converse("client3", &[at("/src/client", "walrus later")]);
    world.sh(&format!("rm -r {STORE}/words.index")).ok();
    assert_eq!(world.sh("th-mem-ingest --from-start").ok().one("scan")["messages"], 0);
    assert_eq!(world.found("walrus").len(), 3);
}

#[test]
fn forget_takes_only_what_it_is_sure_of() {
    let world = World::bare();
    let record = user("walrus");
    world.converse("session-1", &[record.clone(), user("otter")]);
    world.converse("session-2", &[user("heron")]);
    world.ingest();
    world.sh("th-mem-ingest forget session-").fails(2, "could be session-1, session-2");
    world.sh("th-mem-ingest forget nothing").fails(1, "no message or conversation `nothing`");
    world.sh("th-mem-ingest forget ''").fails(1, "no message or conversation");
    world.sh("th-mem-ingest forget --project ''").fails(2, "--project is empty");
    world.sh("th-mem-ingest forget").fails(2, "name a message");
    world.sh("th-mem-ingest forget --project /src/other").fails(1, "nothing from /src/other");
    world.sh("th-mem-ingest forget /src/other").fails(1, "nothing from /src/other");
    world.converse("session-3", &[with(user("beaver"), json!({"cwd": "/src/other"}))]);
    assert_eq!(world.ingest()["messages"], 1);

    let ran = world.sh(&format!("th-mem-ingest forget nothing {}", record["uuid"])).exits(1);
    assert_has!(ran.stderr, "`nothing`");
    assert_eq!(
        (ran.one("forgotten")["messages"].clone(), shown(&world, "session-1")),
        (json!(1), vec!["user: otter".into()])
    );
}

#[test]
fn forget_needs_eight_characters_of_an_id() {
    let world = World::bare();
    world.converse("zebra-crossing", &[user("walrus")]);
    world.ingest();
    let hit = world.sh("th-mem-search walrus").ok().one("hit");
    for start in ["z", "zebra-c", &hit["id"].as_str().unwrap()[..7]] {
        world.sh(&format!("th-mem-ingest forget {start}")).fails(2, "too little of an id");
    }
    assert_eq!(world.sh("th-mem-ingest forget zebra-cr").ok().one("forgotten")["messages"], 1);
}

#[test]
fn what_a_forgotten_session_gains_stays_out_of_its_forks() {
    let world = World::bare();
    let (first, later) = (user("walrus first"), user("walrus later"));
    world.converse("doomed", std::slice::from_ref(&first));
    world.sh("th-mem-ingest && th-mem-ingest forget doomed").ok();
    world.converse("doomed", std::slice::from_ref(&later));
    world.converse("fork", &[first, later, user("walrus of the fork")]);
    world.ingest();
    assert_eq!(world.found("walrus"), ["walrus of the fork"]);
}
