//! Benchmarks of whole processes, each beside its peer in the same run. Start them with
//! `tests/bench/run`; docs/performance.md has the method and the latest figures.

#![allow(clippy::print_stdout)]

mod fleet;
mod gate;
mod journal;
mod memory;
mod notes;
mod report;
mod runner;
mod slack;
mod teams;
mod verbs;

use std::process::ExitCode;

use report::Report;

type Benchmark = fn(&mut Report);

fn main() -> ExitCode {
    let all: [(&str, Benchmark); 11] = [
        ("journal", journal::verbs),
        ("waiting", journal::mostly_waiting),
        ("fleet", fleet::cycles),
        ("loop", runner::between_turns),
        ("reaction", runner::reaction),
        ("follow-up", runner::follow_up),
        ("gate", gate::overhead),
        ("notes", notes::briefing_and_hooks),
        ("slack", slack::beside_tigerharness),
        ("rate-limits", slack::rate_limited),
        ("verbs", verbs::every_verb),
    ];
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let mut report = Report::begin();
    match wanted.split_first() {
        Some((first, rest)) if first == "memory" => memory::measure(rest, &mut report),
        _ => {
            for (_, benchmark) in
                all.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
            {
                benchmark(&mut report);
            }
        }
    }
    ExitCode::from(u8::from(report.missed))
}
