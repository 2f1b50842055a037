//! Memory, over the histories that the real CLIs write.

use serde_json::json;
use th_testkit::model::{say, shell};
use th_testkit::{World, assert_has, pick};

crate::for_each_vendor!(a_task_is_remembered_and_an_agent_can_search_for_it, a_fork_adds_only_what_is_new);

fn a_task_is_remembered_and_an_agent_can_search_for_it(vendor: &str) {
    let mut world = World::with_cli(vendor, "");
    let recall = shell("th-mem-search failover");
    let model = world.model(&[
        shell("echo wal''rus"),
        say("It lost writes in a failover.\nTH: done"),
        recall,
        say("Known."),
    ]);
    let task = world.new_task("'Drop Redis'");
    world.drive().ok();
    assert_eq!(world.ingest()["damaged"], 0);

    let hit = world.sh("th-mem-search walrus").ok().one("hit");
    assert_eq!(
        pick(&hit, "role text persona task project"),
        json!(["tool", "walrus", "chief", task, world.path("shop")])
    );
    let shown = world.sh(&format!("th-mem-search --show {}", hit["session"])).ok();
    assert_eq!(shown.column("message", "role"), json!(["user", "call", "tool", "assistant"]));
    assert_has!(shown.one("conversation")["resume"], format!("{vendor} "));

    world.sh("th-run ask 'Why was that?'").ok();
    assert_has!(model.heard(), "It lost writes in a failover.");
    assert_eq!(world.ingest()["messages"], 2, "the question and the reply, and not what was recalled");
    assert_eq!(world.found("failover").len(), 1);
}

fn a_fork_adds_only_what_is_new(vendor: &str) {
    let mut world = World::with_cli(vendor, "");
    let _model = world.model(&[say("The first heron."), say("The second heron.")]);
    let (start, fork) = match vendor {
        "claude" => ("claude -p", "claude -p --fork-session --resume $S"),
        "codex" => ("codex exec -", "codex exec fork $S -"),
        _ => ("opencode run --title t", "opencode run --title t --fork --session $S"),
    };
    let alone = |line: &str| world.sh(&format!("cd $W/shop; {line}")).ok();
    alone(&format!("echo walrus | {start}; th-mem-ingest"));
    let session = alone("th-mem-search walrus").one("hit")["session"].clone();
    alone(&format!("S={session}; echo otter | {fork}"));

    assert_eq!(pick(&alone("th-mem-ingest").one("scan"), "messages damaged"), json!([2, 0]));
    assert_eq!(alone("th-mem-ingest --store afresh").one("scan")["messages"], 4);
    assert_eq!(alone("th-mem-search --store afresh walrus").one("hit")["session"], session);
    assert_ne!(alone("th-mem-search otter").one("hit")["session"], session);
}
