//! The briefing and the hooks, with 10,000 notes on the pages that a briefing reads.

use std::fs::File;

use serde_json::json;
use th_testkit::{World, wait_until};

use crate::report::{Report, Target, median, run};

const NOTES: usize = 10_000;
const RUNS: usize = 51;

pub fn briefing_and_hooks(report: &mut Report) {
    let world = World::with_agent("");
    world.write(
        "shop/th-rules.md",
        &String::from_iter(
            (0..50).map(|n| format!("## src/part{}/**\n- topic{n}: Do it in way {n}.\n", n % 10)),
        ),
    );
    // Code keeps its own notes far below this number, so only the operator's can reach it.
    let pins = (0..NOTES).map(|n| format!("- Keep the queue of service {n} short, and tell its owner before changing it. <!-- th 2026-03-05T{:02}:{:02}:00Z pin:operator -->\n", n * 7 % 24, n % 60));
    world.write("tigers/memories/team/notes.md", &format!("## Directives\n{}", String::from_iter(pins)));
    world.ingest();
    let event = |name: &str, number: usize| {
        let input = json!({"file_path": "src/part3/a.rs"});
        let event = json!({"hook_event_name": name, "session_id": format!("s{number}"), "cwd": world.path("shop"), "tool_input": input});
        world.write("event", &event.to_string());
        File::open(world.path("event")).unwrap()
    };
    for (measure, line, name, expected, target) in [
        ("--brief", "th-mem-search --brief", "", "Left out", Target::Under(10.0)),
        (
            "--brief, searching for a task",
            "th-mem-search --brief shorten the queue",
            "",
            "Left out",
            Target::None,
        ),
        ("SessionStart hook", "th-mem-search --hook", "SessionStart", "Left out", Target::Under(10.0)),
        ("PostToolUse hook", "th-mem-search --hook", "PostToolUse", "way 43", Target::Under(10.0)),
        ("Stop hook", "th-learn hook", "Stop", "{}", Target::Under(10.0)),
        ("SessionEnd hook", "th-learn hook", "SessionEnd", "{}", Target::Under(10.0)),
    ] {
        let words: Vec<&str> = line.split(' ').collect();
        let once = |number| {
            let (time, output) = run(world.command(words[0]).args(&words[1..]).stdin(event(name, number)));
            assert!(String::from_utf8_lossy(&output).contains(expected), "{line}");
            wait_until("what it started has ended", || world.processes().is_empty());
            time
        };
        report.row(&format!("10,000 notes: {measure}"), median((0..RUNS).map(once)), "ms", target);
    }
}
