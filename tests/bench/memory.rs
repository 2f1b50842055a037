//! Benchmarks of the two memory tools, beside grep in the same run.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use th_testkit::embeddings::Endpoint;
use th_testkit::{World, repository};

use crate::report::{Report, Target, median, run};

type Benchmark = fn(&World, &mut Report);

pub fn measure(wanted: &[String], report: &mut Report) {
    let all: [(&str, Benchmark); 4] = [
        ("recall", |world, report| recall(world, report, "", [66.0, 88.0, 93.0, 77.0], [71.3, 91.5, 95.4])),
        ("recall-vectors", |world, report| {
            recall(world, report, "--embed", [72.0, 91.0, 95.0, 83.0], [73.3, 91.6, 96.1])
        }),
        ("speed", speed),
        ("scale", scale),
    ];
    let mut world = World::bare();
    // The model is downloaded once, and needs the system's settings for that.
    world.set_env("XDG_DATA_HOME", kept("data").to_str().unwrap());
    for (name, value) in
        std::env::vars().filter(|(name, _)| name.starts_with("SSL_CERT_") || name.starts_with("HF_"))
    {
        world.set_env(&name, &value);
    }
    for (_, benchmark) in
        all.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        benchmark(&world, report);
    }
}

fn recall(world: &World, report: &mut Report, flags: &str, locomo: [f64; 4], devmem: [f64; 3]) {
    for (name, sets, targets) in [("LoCoMo", "locomo-*", &locomo[..]), ("DevMemBench", "devmem", &devmem)] {
        let shared = shared();
        let line = format!("'{0}/tools/recall' {flags} '{0}'/data/recall/{sets}", shared.display());
        let scores: serde_json::Value =
            serde_json::from_slice(&run(world.command("sh").args(["-c", &line])).1).unwrap();
        for (measure, target) in
            ["session@1", "session@5", "session@10", "message@10"].into_iter().zip(targets)
        {
            let with = if flags.is_empty() { "no model" } else { "vectors" };
            report.row(
                &format!("{name}, {with}: {measure}"),
                scores[measure].as_f64().unwrap(),
                "%",
                Target::AtLeast(*target),
            );
        }
    }
}

fn speed(world: &World, report: &mut Report) {
    let history = History::of(world, 200);
    let grep =
        median((0..11).map(|_| run(world.command("grep").args(["-rc", "socket"]).arg(&history.files)).0));
    report.row("200 MB: grep -rc", grep, "ms", Target::None);
    let (time, memory) = history.first_ingest(5);
    report.row("200 MB: first ingest", time, "ms", Target::Under(35.0 * grep));
    report.row("200 MB: its peak memory", memory, "MiB", Target::Under(150.0));
    report.row(
        "200 MB: unchanged rescan",
        median((0..11).map(|_| history.ingest().0)),
        "ms",
        Target::Under(grep / 2.0),
    );
    history.searches(report, "search", grep / 5.0);
    let bytes = world.sh("th-mem-ingest --store store status").ok().one("memory")["bytes"].as_f64().unwrap();
    report.row("200 MB: store", bytes / 1e6, "MB", Target::Under(200.0 / 3.0));
}

fn scale(world: &World, report: &mut Report) {
    let (small_time, small_memory) = History::of(world, 200).first_ingest(3);
    let history = History::of(world, 2000);
    let (time, memory) = history.first_ingest(1);
    report.row("2000 MB: first ingest", time / 1000.0, "s", Target::None);
    report.row("2000 MB: time, against 200 MB", time / small_time, "x", Target::Under(12.0));
    report.row("2000 MB: peak memory", memory, "MiB", Target::Under((1.5 * small_memory).min(150.0)));
    report.row("2000 MB: unchanged rescan", median((0..5).map(|_| history.ingest().0)), "ms", Target::None);
    history.searches(report, "search", 25.0);
    add_random_vectors(world);
    history.searches(report, "search with vectors", 100.0);
}

/// The real model would take hours over so much text, and a search's time does not depend on what
/// the vectors say. So they are random, under the real model's name: it embeds each query.
fn add_random_vectors(world: &World) {
    let endpoint = Endpoint::start(|_| Some((0..384).map(|_| fastrand::i8(..)).collect()));
    run(world.command("th-mem-ingest").args([
        "embed",
        "--store",
        "store",
        "--model",
        "random",
        "--url",
        &endpoint.url,
    ]));
    world.write("one.md", "One note.");
    let real = world
        .sh("th-mem-ingest --store one scan one.md && th-mem-ingest --store one embed")
        .ok()
        .one("embedded");
    let file = File::options().read(true).write(true).open(world.path("store/meaning.vectors")).unwrap();
    let mut bytes = vec![0; 4096];
    file.read_exact_at(&mut bytes, 8).unwrap();
    let mut heading: serde_json::Value = serde_json::from_slice(&bytes).unwrap();
    heading["model"] = serde_json::json!({"folder": real["model"]});
    file.write_all_at(format!("{:4096}", heading.to_string()).as_bytes(), 8).unwrap();
    assert_eq!(world.sh("th-mem-search --store store socket").ok().stderr, "");
}

struct History<'a> {
    world: &'a World,
    megabytes: u32,
    files: PathBuf,
}

impl History<'_> {
    fn of(world: &World, megabytes: u32) -> History<'_> {
        let history = History { world, megabytes, files: transcripts(world, megabytes) };
        // Into the page cache, as they are for grep.
        run(world.command("grep").args(["-rc", "socket"]).arg(&history.files));
        history
    }

    /// The medians of the time and of the peak memory.
    fn first_ingest(&self, runs: usize) -> (f64, f64) {
        let afresh = |_| {
            self.world.sh("rm -rf store; sync").ok();
            self.ingest()
        };
        let (times, peaks): (Vec<f64>, Vec<f64>) = (0..runs).map(afresh).unzip();
        (median(times), median(peaks))
    }

    fn ingest(&self) -> (f64, f64) {
        let words = ["-f", "%M", "-o", "peak", "th-mem-ingest", "--store", "store", "scan"];
        let (time, _) = run(self.world.command("time").args(words).arg(&self.files));
        (time, self.world.read("peak").trim().parse::<f64>().unwrap() / 1024.0)
    }

    fn searches(&self, report: &mut Report, name: &str, target: f64) {
        let queries = std::fs::read_to_string(self.files.with_file_name("queries.txt")).unwrap();
        let search =
            |query| run(self.world.command("th-mem-search").args(["--store", "store", "--", query])).0;
        let mut times: Vec<f64> = queries.lines().map(search).collect();
        times.sort_by(f64::total_cmp);
        for (percentile, target) in [(50, Target::Under(target)), (95, Target::None), (100, Target::None)] {
            let measure = format!("{} MB: {name}, percentile {percentile}", self.megabytes);
            report.row(&measure, times[(times.len() - 1) * percentile / 100], "ms", target);
        }
    }
}

/// A folder of generated transcripts, with `queries.txt` beside it.
pub fn transcripts(world: &World, megabytes: u32) -> PathBuf {
    let dir = kept(&megabytes.to_string());
    if !dir.join("queries.txt").exists() {
        run(world
            .command(shared().join("tools/make-transcripts"))
            .arg(&dir)
            .args(["--mb", &megabytes.to_string()]));
    }
    dir.join("projects")
}

/// The folder with the recall sets and the tools that score them and make histories.
fn shared() -> PathBuf {
    std::env::var_os("TH_BENCH_DATA").map_or(repository().join("../shared"), PathBuf::from)
}

/// What is slow to make stays from one run to the next.
fn kept(name: &str) -> PathBuf {
    repository().join("target/bench-memory").join(name)
}
