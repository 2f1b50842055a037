//! The protocols against captures that have been tampered with.

use serde_json::{Value, json};
use th_testkit::fuzz::{self, Rng, cases, one};

use crate::claude::Claude;
use crate::codex::Codex;
use crate::opencode::OpenCode;
use crate::{Ask, Cause, Happening, Protocol, Step, items, reset};

type Capture = (&'static str, Vec<Value>);

fn captures() -> Vec<Capture> {
    let read = |vendor, name| (vendor, fuzz::json_lines(&fuzz::capture(&format!("{vendor}/{name}.jsonl"))));
    let mut all = Vec::from(["compaction", "subagent"].map(|name| read("claude", name)));
    all.extend(read("claude", "runs").1.iter().map(|run| ("claude", items(&run["stdout"]).to_vec())));
    for vendor in ["claude", "codex", "opencode"] {
        all.extend(["tool-call", "resume"].map(|name| read(vendor, name)));
    }
    all.extend([
        read("codex", "error-usage-limit"),
        read("codex", "error-401"),
        read("opencode", "error-401"),
    ]);
    all.retain(|(_, messages)| !messages.is_empty());
    all
}

fn steps(vendor: &str, messages: &[Value]) -> Vec<Step> {
    let mut protocol: Box<dyn Protocol> = match vendor {
        "claude" => Box::new(Claude::default()),
        "codex" => Box::new(Codex::default()),
        _ => Box::new(OpenCode::default()),
    };
    protocol.begin(Ask::Prompt("go"));
    messages.iter().flat_map(|message| protocol.read(message)).collect()
}

fn holds(value: &Value, wanted: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| holds(item, wanted)),
        Value::Object(fields) => fields.values().any(|field| holds(field, wanted)),
        _ => value == wanted,
    }
}

#[test]
fn a_damaged_stream_invents_no_reply_and_no_unbounded_text() {
    let all = captures();
    cases(2000, |random| {
        let (vendor, mut messages) = one(random, &all);
        for _ in 0..random.usize(1..12) {
            let (at, other) = (random.usize(..messages.len()), random.usize(..messages.len()));
            match random.u8(..8) {
                0 => messages.swap(at, other),
                1 => messages.insert(at, messages[other].clone()),
                _ => fuzz::mutate(random, &mut messages[at]),
            }
        }
        for step in steps(vendor, &messages) {
            match step {
                Step::Finish(Ok(text)) | Step::Report(Happening::Text(text)) => {
                    assert!(text.is_empty() || messages.iter().any(|message| holds(message, &text)));
                }
                Step::Finish(Err(failure)) => {
                    assert!(failure.message.len() < 2100);
                    assert!(failure.resets_at.is_none() || failure.cause == Cause::Limit);
                }
                Step::Report(Happening::Tool { detail, .. }) => assert!(detail.len() < 500),
                Step::Report(Happening::Spent(usage)) => assert!(usage.cost_usd().is_none_or(f64::is_finite)),
                Step::Permit { allow, deny, .. } => assert_ne!(allow, deny),
                Step::Send(_) | Step::Report(_) => {}
            }
        }
    });
}

#[test]
fn what_a_later_version_may_add_changes_nothing() {
    let all = captures();
    cases(300, |random| {
        let (vendor, mut messages) = one(random, &all);
        let expected = steps(vendor, &messages);
        for _ in 0..4 {
            let at = random.usize(..messages.len());
            let mut novel = messages[at].clone();
            messages[at]["novel"] = novel.clone();
            novel.as_object_mut().unwrap().retain(|key, _| !["id", "reply"].contains(&key.as_str()));
            (novel["type"], novel["method"]) = (json!("novel"), json!("novel/thing"));
            messages.insert(at, novel);
        }
        assert_eq!(steps(vendor, &messages), expected);
    });
}

#[test]
fn a_repeated_count_is_not_charged_twice() {
    let all = captures();
    let spent = |vendor, messages: &[Value]| {
        let turn = steps(vendor, messages).into_iter().take_while(|step| !matches!(step, Step::Finish(_)));
        turn.filter(|step| matches!(step, Step::Report(Happening::Spent(_)))).collect::<Vec<_>>()
    };
    cases(300, |random| {
        let (vendor, messages) = one(random, &all);
        let repeated: Vec<Value> =
            messages.iter().flat_map(|message| vec![message.clone(); random.usize(1..3)]).collect();
        assert_eq!(spent(vendor, &repeated), spent(vendor, &messages));
    });
}

#[test]
fn a_reset_by_the_clock_lies_in_the_next_weeks() {
    let word = |random: &mut Rng, words: &str| one(random, &words.split('|').collect::<Vec<_>>()).to_owned();
    cases(300, |random| {
        let now = jiff::Timestamp::from_second(random.i64(1_700_000_000..1_900_000_000)).unwrap();
        let zone = jiff::tz::TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap();
        let parts = [
            "resets |try again at |resets at ",
            "||Mon |Jan 15, |Feb 30th, 2027 |Mar 99 |Xyz ",
            "0|1|2|12|13|99",
            "||:00|:30|:99",
            "am|pm| PM",
            "|| (UTC)| (../x)| (虎)",
        ];
        let text: String = parts.map(|words| word(random, words)).concat();
        let text = if random.bool() { fuzz::garbled(random, &text) } else { text };
        if let Some(time) = reset::parse(&text, &now.to_zoned_datetime(zone)) {
            assert!(time > now && time.duration_since(now).as_hours() < 41 * 24, "{text} at {now}: {time}");
        }
    });
}
