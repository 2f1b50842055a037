//! From a hit to its conversation, and from months to conversations.

use serde_json::json;
use th_testkit::history::{assistant, transcript, user, with};
use th_testkit::{World, assert_has, pick};

use crate::at;

#[test]
fn show_gives_a_hit_with_its_surroundings_or_its_whole_conversation() {
    let world = World::bare();
    world.converse("s1", &["a", "b", "c", "d", "walrus", "e", "f", "g", "h"].map(user));
    world.ingest();
    let shown = world.sh("th-mem-search walrus --limit 1 | th-mem-search --show -").ok();
    assert_eq!(shown.column("message", "text"), json!(["b", "c", "d", "walrus", "e", "f", "g"]));
    assert_eq!(shown.column("message", "hit"), json!([false, false, false, true, false, false, false]));
    assert_eq!(
        pick(&shown.one("conversation"), "session messages source resume"),
        json!(["s1", 9, world.path(&transcript("s1")), "claude --resume s1"])
    );
    let hit = world.sh("th-mem-search walrus").ok().one("hit");
    let id = &hit["id"].as_str().unwrap()[..8];
    for (args, count) in [
        (format!("{id} -C 0"), 1),
        (format!("{id} --all"), 9),
        (hit["message"].to_string(), 7),
        ("s1".into(), 9),
    ] {
        assert_eq!(
            world.sh(&format!("th-mem-search --show {args}")).ok().all("message").len(),
            count,
            "{args}"
        );
    }
    assert_has!(
        world.sh(&format!("th-mem-search --show {id} --text")).ok().stdout,
        "resume   claude --resume s1\n"
    );
    world.sh("th-mem-search --show nothing").fails(1, "no message or conversation");
    world.sh("th-mem-search --show s1 --role user").fails(2, "does not go with --show");
    world.sh("th-mem-search otter | th-mem-search --show -").exits(1);
}

#[test]
fn the_resume_command_is_safe_to_paste() {
    let world = World::bare();
    let dir = "it's $(touch harmed); a folder";
    world.write(&format!("{dir}/file"), "");
    world.write("bin/claude", "#!/bin/sh\necho \"$PWD $*\"\n");
    world.converse("plain", &[with(user("walrus"), json!({"cwd": world.path(dir)}))]);
    world.converse("x; touch harmed", &[user("otter")]);
    world.converse("--some-flag", &[user("heron")]);
    world.ingest();
    let resume = |word| {
        world.sh(&format!("th-mem-search {word} | th-mem-search --show -")).ok().one("conversation")["resume"]
            .clone()
    };
    let ran = world.sh(resume("walrus").as_str().unwrap()).ok();
    assert_eq!(ran.stdout, format!("{} --resume plain\n", world.path(dir).display()));
    assert_eq!([resume("otter"), resume("heron")], [json!(null), json!(null)]);
}

#[test]
fn the_timeline_goes_from_months_to_days_to_conversations() {
    let world = World::bare();
    world.converse(
        "a",
        &[at("2026-02-27T09:00:00Z", user("Plan it")), at("2026-03-02T23:30:00Z", user("Ship\nit"))],
    );
    world.converse(
        "b",
        &[at("2026-03-02T08:00:00Z", user("Fix it")), at("2026-03-02T08:01:00Z", assistant("Fixed"))],
    );
    world.converse("c", &[with(at("2026-03-20T08:00:00Z", user("Other")), json!({"cwd": "/src/blog"}))]);
    world.ingest();
    let periods = |line: &str| {
        let all = world.sh(line).ok().all("period");
        json!(all.iter().map(|period| pick(period, "period conversations messages")).collect::<Vec<_>>())
    };
    assert_eq!(periods("th-mem-search --timeline"), json!([["2026-02", 1, 1], ["2026-03", 3, 4]]));
    assert_eq!(periods("th-mem-search --timeline 2026 --project blog"), json!([["2026-03", 1, 1]]));
    assert_eq!(
        periods("th-mem-search --timeline March 2026"),
        json!([["2026-03-02", 2, 3], ["2026-03-20", 1, 1]])
    );
    assert_eq!(periods("TZ=CET-1 th-mem-search --timeline 2026-03")[1], json!(["2026-03-03", 1, 1]));
    let day = world.sh("th-mem-search --timeline 2026-03-02").ok();
    assert_eq!(day.column("conversation", "title"), json!(["Fix it", "Ship it"]));
    assert_eq!(
        world.sh("th-mem-search --timeline 2026-03-02 | th-mem-search --show -").ok().all("message").len(),
        4
    );
    world.sh("th-mem-search --timeline 2025").exits(1);
    world.sh("th-mem-search --timeline whenever").fails(2, "is not a time");
}

#[test]
fn hundreds_of_conversations_are_each_counted_once_as_they_grow_and_go() {
    let world = World::bare();
    let say = |n: usize, text: &str| {
        let said =
            with(user(text), json!({"cwd": if n.is_multiple_of(2) { "/src/even" } else { "/src/odd" }}));
        world.converse(&format!("s{n}"), &[at("2026-03-02T08:00:00Z", said)]);
    };
    (0..1100).for_each(|n| say(n, &format!("Talk {n}")));
    world.ingest();
    [0, 700, 1098].into_iter().for_each(|n| say(n, &format!("Walrus {n}")));
    world.ingest();
    world.sh("th-mem-ingest forget s700").ok();
    let month = |flags: &str| {
        pick(
            &world.sh(&format!("th-mem-search --timeline {flags}")).ok().one("period"),
            "conversations messages projects",
        )
    };
    assert_eq!(month(""), json!([1099, 1101, ["/src/even", "/src/odd"]]));
    assert_eq!(month("--project odd"), json!([550, 550, ["/src/odd"]]));
    assert_eq!(world.sh("th-mem-ingest status").ok().one("memory")["conversations"], 1099);
    let mut found = world.found("walrus --project even");
    found.sort();
    assert_eq!(found, ["Walrus 0", "Walrus 1098"]);
}
