//! Timing, and the table of results.

use std::process::{Command, Stdio};
use std::time::Instant;

pub struct Report {
    pub missed: bool,
}

pub enum Target<'a> {
    None,
    Under(f64),
    AtLeast(f64),
    /// At least so many times as good as a peer's figure.
    Times(f64, &'a str, f64),
    /// A peer's figure, with nothing promised.
    Beside(&'a str, f64),
}

impl Report {
    pub fn begin() -> Report {
        println!("| Measure | th | Beside | Target | |\n|---|--:|---|---|---|");
        Report { missed: false }
    }

    pub fn row(&mut self, measure: &str, ours: f64, unit: &str, target: Target) {
        let beside = |peer: &str, theirs: f64| format!("{peer} {theirs:.1} {unit} ({:.1}x)", theirs / ours);
        let (beside, target, met) = match target {
            Target::None => (String::new(), String::new(), None),
            Target::Under(limit) => {
                (String::new(), format!("under {} {unit}", (limit * 10.0).round() / 10.0), Some(ours < limit))
            }
            Target::AtLeast(least) => (String::new(), format!("{least} {unit}"), Some(ours >= least)),
            Target::Times(factor, peer, theirs) => {
                (beside(peer, theirs), format!("{factor}x"), Some(theirs >= ours * factor))
            }
            Target::Beside(peer, theirs) => (beside(peer, theirs), String::new(), None),
        };
        self.missed |= met == Some(false);
        println!(
            "| {measure} | {ours:.1} {unit} | {beside} | {target} | {} |",
            met.map_or("", |met| if met { "met" } else { "MISSED" })
        );
    }
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples: Vec<f64> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Milliseconds.
pub fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let started = Instant::now();
    let result = work();
    (started.elapsed().as_secs_f64() * 1000.0, result)
}

/// The milliseconds that a whole process takes, and its output.
pub fn run(command: &mut Command) -> (f64, Vec<u8>) {
    let (time, output) = timed(|| command.stdout(Stdio::piped()).stderr(Stdio::piped()).output().unwrap());
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    (time, output.stdout)
}

/// Shared pages count in full.
pub fn resident_mib(pid: u32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let kib = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB")?.parse::<f64>().ok());
    kib.unwrap() / 1024.0
}

/// So many random words.
pub fn prose(words: usize) -> String {
    let word = |_| (0..fastrand::usize(2..10)).map(|_| fastrand::lowercase()).collect::<String>();
    (0..words).map(word).collect::<Vec<String>>().join(" ")
}
