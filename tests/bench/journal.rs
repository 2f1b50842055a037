//! th-journal beside rusty-beads.

use std::path::PathBuf;

use serde_json::{Value, json};
use th_testkit::World;

use crate::report::{Report, Target, median, prose, run, timed};

const ROUNDS: usize = 61;
const PEER_TASKS: usize = 10_000;

struct Tracker {
    world: World,
    program: PathBuf,
    ids: Vec<String>,
}

impl Tracker {
    fn new(name: &str) -> Tracker {
        let world = World::with_agent("");
        let program = world.sh(&format!("command -v {name}")).ok().stdout.trim().into();
        Tracker { world, program, ids: Vec::new() }
    }

    fn run(&self, args: &[&str]) -> (f64, Vec<u8>) {
        run(self.world.command(&self.program).args(args))
    }

    fn any_id(&self) -> &str {
        fastrand::choice(&self.ids).unwrap()
    }
}

/// A title, a brief of up to 600 bytes and a priority.
fn any_task() -> (String, String, u8) {
    (prose(6), prose(fastrand::usize(5..90)), fastrand::u8(..5))
}

fn journal(tasks: usize) -> Tracker {
    let mut journal = Tracker::new("th-journal");
    let record = |(title, brief, priority)| {
        json!({"title": title, "brief": brief, "priority": priority}).to_string() + "\n"
    };
    journal.world.write("tasks", &(0..tasks).map(|_| record(any_task())).collect::<String>());
    journal.ids =
        serde_json::from_value(journal.world.sh("th-journal new - < $W/tasks").ok().column("task", "id"))
            .unwrap();
    journal
}

/// Its ids are short and sometimes collide, so only an attempt that succeeds is timed.
fn beads_create(beads: &Tracker) -> (f64, Vec<u8>) {
    let attempt = |_| {
        let (title, brief, priority) = any_task();
        let args = ["create", "--json", "-t", &title, "-d", &brief, "-p", &priority.to_string()];
        let (time, output) = timed(|| beads.world.command(&beads.program).args(args).output().unwrap());
        output.status.success().then_some((time, output.stdout))
    };
    (0..50).find_map(attempt).expect("rusty-beads creates an issue")
}

fn first_id(output: &[u8]) -> String {
    let value: Value = serde_json::from_slice(output).unwrap();
    value.get(0).unwrap_or(&value)["id"].as_str().unwrap().into()
}

pub fn verbs(report: &mut Report) {
    let journals = [100, PEER_TASKS, 100_000].map(journal);
    let mut beads = Tracker::new("bd");
    beads.run(&["init"]);
    beads.ids = (0..PEER_TASKS).map(|_| first_id(&beads_create(&beads).1)).collect();

    type Timing<'a> = &'a dyn Fn(&Tracker) -> f64;
    let new: Timing = &|journal| {
        let (title, brief, priority) = any_task();
        journal.run(&["new", &brief, "--title", &title, "--priority", &priority.to_string()]).0
    };
    let beads_claim: Timing = &|beads| {
        let (finding, ready) = beads.run(&["ready", "--json", "-n", "1"]);
        finding + beads.run(&["update", &first_id(&ready), "--json", "-s", "in_progress"]).0
    };
    let verbs: [(&str, Timing, Timing); 6] = [
        ("new", new, &|beads| beads_create(beads).0),
        ("show", &|journal| journal.run(&["show", journal.any_id()]).0, &|beads| {
            beads.run(&["show", beads.any_id(), "--json"]).0
        }),
        ("claim", &|journal| journal.run(&["claim"]).0, beads_claim),
        ("list", &|journal| journal.run(&["list"]).0, &|beads| beads.run(&["list", "--json"]).0),
        ("list --text", &|journal| journal.run(&["list", "--text"]).0, &|beads| beads.run(&["list"]).0),
        ("status", &|journal| journal.run(&["status"]).0, &|beads| beads.run(&["stats", "--json"]).0),
    ];
    for (verb, ours, theirs) in verbs {
        // Taken in turn, so that the machine's moods fall on all alike.
        let rounds = if verb.starts_with("list") { 11 } else { ROUNDS };
        let samples: Vec<[f64; 4]> = (0..rounds)
            .map(|_| [ours(&journals[0]), ours(&journals[1]), ours(&journals[2]), theirs(&beads)])
            .collect();
        let [small, usual, large, peer] =
            [0, 1, 2, 3].map(|column| median(samples.iter().map(|round| round[column])));
        let is_flat = matches!(verb, "new" | "show" | "claim");
        let target = if is_flat || verb == "list" {
            Target::Times(2.0, "rusty-beads", peer)
        } else {
            Target::Beside("rusty-beads", peer)
        };
        report.row(&format!("`{verb}`, 100 tasks"), small, "ms", Target::None);
        report.row(&format!("`{verb}`, 10,000 tasks"), usual, "ms", target);
        report.row(
            &format!("`{verb}`, 100,000 tasks"),
            large,
            "ms",
            if is_flat { Target::Under(usual * 1.2) } else { Target::None },
        );
    }
}

/// 100,000 tasks in chains of 100, and the same number all ready in a lane that is not the claimer's.
pub fn mostly_waiting(report: &mut Report) {
    let chained = |n: usize| {
        let after = Vec::from_iter((!n.is_multiple_of(100)).then(|| format!("k{}", n - 1)));
        json!({"key": format!("k{n}"), "after": after})
    };
    let foreign = |n: usize| json!({"persona": if n.is_multiple_of(1000) { "chief" } else { "scout" }});
    let shapes: [(&str, &dyn Fn(usize) -> Value); 2] =
        [("99% waiting", &chained), ("ready in another lane", &foreign)];
    for (shape, fields) in shapes {
        let journal = Tracker::new("th-journal");
        journal.world.personas(&["name: chief", "name: scout, vendor: codex"]);
        let record = |n| {
            let (mut record, (title, brief, _)) = (fields(n), any_task());
            (record["title"], record["brief"]) = (title.into(), brief.into());
            format!("{record}\n")
        };
        journal.world.write("tasks", &(0..100_000).map(record).collect::<String>());
        journal.world.sh("th-journal new - < $W/tasks > /dev/null").ok();
        for verb in ["claim", "sweep"] {
            let time = median((0..ROUNDS).map(|_| journal.run(&[verb, "--lane", "claude"]).0));
            report.row(&format!("`{verb}`, 100,000 tasks, {shape}"), time, "ms", Target::Under(10.0));
        }
    }
}
