//! th-notify and th-bridge against the mock Slack, which needs Python with aiohttp. `.ci/run` runs
//! `tests/isolated cargo test --test slack -- --ignored`.

mod conversation;
mod delivery;
mod network;
mod notify;
mod outages;
mod outbox;
mod scenarios;
mod tasks;
mod transport;

use serde_json::{Value, json};
use th_testkit::World;
use th_testkit::slack::Slack;

/// Answers with the last line of its prompt.
const ECHO: &str = r#"printf 'Re: %s\n' "$(printf '%s\n' "$prompt" | tail -n 1)""#;

fn workspace(agent: &str) -> (World, Slack) {
    let world = World::with_agent(agent);
    let slack = world.slack_for("tigers");
    (world, slack)
}

fn in_general() -> Value {
    json!({"channel": "C0GENERAL", "mention": true})
}

/// Shows that nothing else was answered: a later message is, and these are then all the posts.
#[track_caller]
fn assert_only(slack: &Slack, expected: &[&str]) {
    slack.answers(&slack.write("tasks", json!({})), 1);
    let mut texts = slack.texts();
    texts.pop();
    texts.sort();
    let mut expected = expected.to_vec();
    expected.sort();
    assert_eq!(texts, expected);
}
