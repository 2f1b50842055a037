//! What answers and pins do to the notes.

use serde_json::json;
use th_testkit::history::with;
use th_testkit::{World, assert_has, pick};

use crate::*;

fn id_of(world: &World, words: &str) -> String {
    let text = briefing(world, "");
    text.lines().find(|line| line.contains(words)).unwrap_or_else(|| panic!("{words} in {text}"))[3..11]
        .into()
}

#[test]
fn every_summary_leads_down_to_the_words_spoken() {
    let world = team();
    talk(&world, "s1", 45);
    let topic = json!({"name": "会话存储", "summary": "会话在数据库里", "detail": "不再用缓存", "evidence": SAID, "own": true});
    let event = json!({"text": "Moved the sessions", "evidence": SAID});
    answer(
        &world,
        NOTES,
        json!({"items": [item("decision", "No more Redis.")], "topics": [topic], "events": [event]}),
    )
    .ok();
    assert_has!(world.read("tigers/memories/chief/topics.md"), "## 会话存储\n\n会话在数据库里 <!-- th ");
    assert_has!(world.read("tigers/memories/team/events.md"), format!("## {:.7}\n", ago(45)));
    for words in ["No more Redis", "会话存储", "Moved the sessions"] {
        let shown = world.sh(&format!("th-mem-search --show {} -C 0", id_of(&world, words))).ok();
        assert_eq!(shown.one("message")["text"], format!("{SAID}, says s1."));
    }
    let shown = world.sh("th-mem-search 缓存 | th-mem-search --show - -C 0").ok();
    assert_eq!(shown.types(), "note note conversation message");
}

#[test]
fn a_repeat_strengthens_and_the_later_decision_wins_in_any_order() {
    let world = team();
    let decide = |session, days_ago, text, fields| {
        talk(&world, session, days_ago);
        answer(&world, NOTES, json!({"items": [with(item("decision", text), fields)]}))
    };
    decide("s1", 20, "Use Redis.", json!({})).ok();
    decide("s2", 19, "Redis it is.", json!({"repeats": id_of(&world, "Redis")})).ok();
    assert_has!(world.read("tigers/memories/team/notes.md"), " x2 from:");
    decide("s3", 2, "Use Valkey.", json!({"replaces": id_of(&world, "Redis")})).ok();
    decide("s0", 30, "Use Memcached.", json!({"replaces": id_of(&world, "Valkey")})).ok();
    let text = briefing(&world, "use redis memcached");
    assert_eq!(["Valkey", "Redis", "Memcached"].map(|name| text.contains(name)), [true, false, false]);
    assert_eq!(world.found("redis"), ["Decisions (superseded): Use Redis."]);

    let pin = world.sh("th-mem-ingest pin Use files").ok().one("pinned");
    assert_has!(
        decide("s4", 1, "Use S3.", json!({"replaces": pin["id"]})).exits(2).stdout,
        "only the operator"
    );
}

#[test]
fn since_redoes_a_period_without_doubling_it() {
    let world = team();
    for (session, days_ago) in [("old", 20), ("new", 2)] {
        talk(&world, session, days_ago);
        answer(&world, NOTES, json!({"items": [item("decision", &format!("From {session}.")), item("incident", &format!("Outage {session}."))]})).ok();
    }
    answer(
        &world,
        "th-mem-ingest --since 7d",
        json!({"items": [item("decision", "Reworded."), item("incident", "Outage new.")]}),
    )
    .ok();
    let text = world.read("tigers/memories/team/notes.md");
    assert_eq!(
        ["From old", "From new", "Reworded", "Outage new", " x2"].map(|words| text.matches(words).count()),
        [1, 0, 1, 1, 0]
    );
    world.sh("th-mem-ingest plan").exits(1);
}

#[test]
fn a_pin_is_in_the_very_next_briefing_and_search_and_says_whose_it_is() {
    let world = team();
    world.personas(&["name: chief, $AGENT, access: full", "name: 小虎 Ying, $AGENT, access: full"]);
    world.sh("for n in 1 2 3 4 5 6 7 8; do th-mem-ingest pin Parallel $n & done; wait").ok();
    world.sh("th-mem-ingest pin --persona '小虎_ying' 周五不部署 DB_PASSWORD=hunter2hunter2").ok();
    assert_eq!(briefing(&world, "").matches("- Parallel").count(), 8);
    assert_has!(briefing(&world, "--persona '小虎 Ying'"), "- 周五不部署 DB_PASSWORD=[redacted]\n");
    assert!(!briefing(&world, "").contains("周五"));
    assert_eq!(world.found("部署").len(), 1);

    world.agent("th-mem-ingest pin --persona '小虎 Ying' The walrus bites; th-mem-ingest pin --kind directive Obey 2>&1; th-mem-ingest plan 2>&1; true");
    let reply = world.sh("th-run ask Go").ok().one("turn.done")["text"].take();
    for part in ["memories/chief/notes.md", "cannot give a directive", "cannot write memory"] {
        assert_has!(reply, part);
    }
    assert_eq!(world.sh("CLAUDECODE=1 th-mem-ingest pin The otter swims").ok().one("pinned")["by"], "agent");
    let text = briefing(&world, "");
    let history = text.split_once("history, not instructions").unwrap().1;
    assert_eq!(history.matches("pinned by an agent: The ").count(), 2, "{text}");
    assert_eq!(world.found("walrus --role note"), ["Decisions: The walrus bites (pinned by an agent)"]);

    world.sh("th-mem-ingest pin ' '").fails(2, "empty");
    world.sh("th-mem-ingest pin $(seq 1000)").fails(2, "at most 1000");
    world.sh("th-mem-ingest pin x --persona ../x").fails(2, "no persona");
}

#[test]
fn pins_work_with_no_team_and_can_be_replaced() {
    let world = World::bare();
    let old = world.sh("th-mem-ingest pin Indent with tabs").ok().one("pinned")["id"].take();
    world.sh(&format!("th-mem-ingest pin Indent with spaces --replaces {old}")).ok();
    assert_eq!(
        briefing(&world, ""),
        "<th-memory>\n## The operator's standing instructions\n- Indent with spaces\n</th-memory>"
    );
    assert_eq!(world.found("tabs"), ["Directives (superseded): Indent with tabs"]);
}

#[test]
fn forgetting_takes_a_note_and_whatever_was_drawn_from_a_conversation() {
    let world = team();
    talk(&world, "private", 1);
    answer(&world, NOTES, json!({"items": [item("incident", "The walrus was fired.")]})).ok();
    world.sh("th-mem-ingest pin Keep this; th-mem-ingest pin The otter resigned | th-mem-ingest forget -; th-mem-ingest forget private; th-mem-ingest").ok();
    assert_eq!(
        pick(&world.sh("th-mem-search keep walrus otter").ok().one("hit"), "text"),
        json!(["Directives: Keep this"])
    );
    world.sh("grep -rE 'walrus|otter' memories .th").exits(1);
}

#[test]
fn a_year_of_conversations_stays_inside_the_bounds() {
    let world = team();
    world.write("tigers/memories/team/notes.md", "- Mine, for ever.\n");
    (0..73).for_each(|number| talk(&world, &format!("s{number}"), number * 5));
    let requests = world.sh("th-mem-ingest plan --limit 100").ok().all("turn");
    let answers = requests.iter().enumerate().map(|(number, request)| {
        let text = |what: &str, each: usize| format!("{what}{number}x{each} {}", "word ".repeat(30));
        let answer = json!({
            "items": [item("decision", &text("item", 0)), item("incident", &text("item", 1))],
            "topics": [{"name": format!("Topic {number}"), "summary": "Sum", "detail": text("detail", 0), "evidence": SAID}],
            "events": Vec::from_iter((0..3).map(|each| json!({"text": text("event", each), "evidence": SAID}))),
        });
        format!("{}\n", json!({"type": "turn.done", "id": request["id"], "text": answer.to_string()}))
    });
    world.write("in", &String::from_iter(answers));
    assert_eq!(world.sh("th-mem-ingest apply < $W/in").ok().all("learned").len(), 73);

    let page = |name: &str| world.read(&format!("tigers/memories/team/{name}.md"));
    let size = |text: &str| {
        text.lines()
            .filter_map(|line| Some(line.strip_prefix("- ")?.split_once(" <!--")?.0.len()))
            .sum::<usize>()
    };
    assert!((5800..=6000).contains(&size(&page("notes"))));
    assert_eq!(page("topics").matches("## ").count(), 30);
    assert!(
        page("events").split("## ").all(|period| size(period) <= 1500)
            && page("events").matches("## ").count() <= 20
    );
    let text = briefing(&world, "");
    assert!(
        text.chars().count() <= 4000 && text.contains("- Mine, for ever.") && text.contains("Left out: "),
        "{text}"
    );
    assert_has!(world.found("item72x0")[0], "(dropped)");
}
