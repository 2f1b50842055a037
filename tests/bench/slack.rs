//! th-bridge and th-notify beside tigerharness, through the scenarios of `tests/slack/driver`.

use std::time::Duration;

use serde_json::json;
use th_testkit::World;
use th_testkit::slack::{OURS, TIGERHARNESS, drive};

use crate::report::{Report, Target, resident_mib};

pub fn beside_tigerharness(report: &mut Report) {
    let [startup, latency, burst, notify] = ["startup", "latency", "burst", "notify"]
        .map(|name| [OURS, TIGERHARNESS].map(|bridge| drive(bridge, name)));
    let rows = [
        ("From start to an open socket", &startup, "/connected_ms/p50", 1.0, Some(10.0)),
        ("From a message to its acknowledgement", &latency, "/ack_ms/p50", 1.0, None),
        ("From a thread's first message to its reply", &latency, "/reply_ms/p50", 1.0, None),
        ("200 messages in 20 threads, all answered", &burst, "/last_reply_s", 1000.0, Some(2.0)),
        ("One `th-notify`", &notify, "/process_ms/p50", 1.0, Some(15.0)),
    ];
    for (measure, results, field, to_ms, factor) in rows {
        let [ours, theirs] = results.each_ref().map(|result| {
            result.pointer(field).and_then(|value| value.as_f64()).unwrap_or_else(|| panic!("{result}"))
                * to_ms
        });
        report.row(
            measure,
            ours,
            "ms",
            factor.map_or(Target::Beside("tigerharness", theirs), |factor| {
                Target::Times(factor, "tigerharness", theirs)
            }),
        );
    }
    let slowest = burst[0]["ack_ms"]["max"].as_f64().unwrap();
    report.row("The slowest acknowledgement in the burst", slowest, "ms", Target::Under(3000.0));

    // The driver finds a bridge's children only on some kernels, so ours are counted here.
    let world = World::with_agent("echo ok");
    let slack = world.slack_for("tigers");
    let _bridge = world.bridge(&slack, "");
    let idle = || {
        std::thread::sleep(Duration::from_secs(5));
        let ours: Vec<i32> = world
            .processes()
            .into_iter()
            .filter(|(_, line)| line == "th-bridge" || line.ends_with("/th-run"))
            .map(|(pid, _)| pid)
            .collect();
        assert_eq!(ours.len(), 2);
        ours.into_iter().map(|pid| resident_mib(pid.cast_unsigned())).sum()
    };
    let theirs = latency[1]["idle_rss_mib"].as_f64().unwrap();
    report.row(
        "Idle memory, bridge and runner together",
        idle(),
        "MiB",
        Target::Times(4.0, "tigerharness", theirs),
    );
    (0..200).for_each(|_| drop(slack.answers(&slack.write("hi", json!({})), 1)));
    report.row(
        "The same after 200 messages",
        idle(),
        "MiB",
        Target::Beside("tigerharness", latency[1]["rss_after_mib"].as_f64().unwrap()),
    );
}

/// Slack allows a channel about one post a second, so this takes over three minutes.
pub fn rate_limited(report: &mut Report) {
    let [ours, theirs] =
        [OURS, TIGERHARNESS].map(|bridge| drive(bridge, "burst_limited")["lost"].as_f64().unwrap());
    report.row(
        &format!("Replies lost of 200 under rate limits (tigerharness: {theirs})"),
        ours,
        "",
        Target::Under(1.0),
    );
}
