//! th-run beside ralph-cli, and beside Claude Code alone.

use std::time::{Duration, SystemTime};

use serde_json::json;
use th_testkit::{Signal, World, wait_until};

use crate::report::{Report, Target, median, resident_mib, run, timed};

const TURNS: usize = 31;
/// Notes when it starts and ends, which is also a change to commit.
const CLOCKING_AGENT: &str = "#!/bin/bash\nstart=$EPOCHREALTIME\nIFS= read -r -d '' prompt\n\
    echo \"Turn at $start\"\necho \"$start $EPOCHREALTIME ${#prompt}\" >> turns\n";

/// The median milliseconds from one turn's end to the next one's start, and the largest prompt in KB.
fn gap_and_prompt(log: &str) -> (f64, f64) {
    let turns: Vec<Vec<f64>> =
        log.lines().map(|line| line.split(' ').map(|number| number.parse().unwrap()).collect()).collect();
    assert!(turns.len() > 2, "{log}");
    let prompt = turns.iter().map(|turn| turn[2]).fold(0.0, f64::max);
    (median(turns.windows(2).map(|pair| (pair[1][0] - pair[0][1]) * 1000.0)), prompt / 1000.0)
}

pub fn between_turns(report: &mut Report) {
    for files in [1, 10_000] {
        let world = World::with_agent("");
        world.write("bin/agent", CLOCKING_AGENT);
        world.personas(&["name: chief, vendor: command, command: [agent]"]);
        (1..files).for_each(|n| world.write(&format!("shop/src/{}/{n}.txt", n % 100), &n.to_string()));
        let ralph = format!(
            "cli: {{backend: custom, command: agent, prompt_mode: stdin}}\nevent_loop: {{max_iterations: {TURNS}}}"
        );
        world.commit(&[("ralph.yml", &ralph)]);
        world.sh("sync").ok();

        let id = world.new_task(&format!("Improve it --iters {TURNS} --check true"));
        world.drive().ok();
        let (ours, our_prompt) = gap_and_prompt(&world.on_branch(&id, "turns"));
        world.sh("cd $W/shop; ralph run --no-tui -p 'Improve it' < /dev/null");
        let (theirs, their_prompt) = gap_and_prompt(&world.read("shop/turns"));
        if files == 1 {
            report.row(
                "Between two turns, with our commit",
                ours,
                "ms",
                Target::Times(10.0, "ralph-cli", theirs),
            );
            report.row(
                "The largest whole prompt",
                our_prompt,
                "KB",
                Target::Beside("ralph-cli", their_prompt),
            );
            report.row("The same, against its limit", our_prompt, "KB", Target::Under(4.0));
        } else {
            report.row(
                "Between two turns, in a project of 10,000 files",
                ours,
                "ms",
                Target::Beside("ralph-cli", theirs),
            );
        }
    }
}

/// How soon `drive` acts on a new task, a cancel, its own death and SIGTERM.
pub fn reaction(report: &mut Report) {
    let world = World::with_agent(
        "has QUICK && exec printf '%s\\nTH: done\\n' \"$(date +%s.%N)\"; trap '' TERM; touch started-$$; sleep 600",
    );
    let agents = || world.processes().iter().filter(|(_, line)| line == "sleep 600").count();
    let mut drive = world.start("exec th-run drive --jobs 4");
    let starts = (0..TURNS).map(|_| {
        std::thread::sleep(Duration::from_millis(fastrand::u64(100..300)));
        let queued = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
        world.new_task("QUICK");
        let started: f64 =
            drive.next("task")["result"].as_str().unwrap().lines().next().unwrap().parse().unwrap();
        (started - queued) * 1000.0
    });
    report.row(
        "From `new` to the agent running, under an idle `drive`",
        median(starts),
        "ms",
        Target::Under(100.0),
    );
    report.row(
        "That `drive`'s resident memory, idle after 31 tasks",
        resident_mib(drive.pid()),
        "MiB",
        Target::Under(8.0),
    );

    let ids = [(); 5].map(|()| world.new_task("Hang"));
    wait_until("four agents run", || agents() == 4);
    let (cancel, _) =
        timed(|| (world.sh(&format!("th-journal cancel {}", ids[0])), drive.next("turn.failed")));
    report.row("`cancel` of an agent that ignores SIGTERM", cancel, "ms", Target::Under(2000.0));

    wait_until("four agents run again", || agents() == 4);
    drive.end(Signal::SIGKILL);
    let mut drive = world.start("exec th-run drive --jobs 4");
    let (restart, ()) = timed(|| (0..4).for_each(|_| drop(drive.next("turn.started"))));
    report.row(
        "After `kill -9`, a new `drive` has its four tasks running",
        restart,
        "ms",
        Target::Under(5000.0),
    );

    wait_until("the new agents run", || agents() == 4);
    let (drain, _) = timed(|| drive.end(Signal::SIGTERM).ok());
    report.row("SIGTERM with four such turns in flight", drain, "ms", Target::Under(15_000.0));
}

pub fn follow_up(report: &mut Report) {
    let mut world = World::with_cli("claude", "");
    let _model = world.model(&[]);
    let mut runner = world.start("exec th-run");
    let mut turn = |n: usize| {
        runner.send(json!({"type": "turn", "id": n.to_string(), "thread": "t", "prompt": "Again"}));
        runner.next("turn.done")
    };
    turn(0);
    let (_, first) = run(world.command("claude").args(["-p", "--output-format", "json", "Hello"]));
    let session = serde_json::from_slice::<serde_json::Value>(&first).unwrap()["session_id"].clone();
    let fresh =
        || run(world.command("claude").args(["-p", "--resume", session.as_str().unwrap(), "Again"])).0;
    let samples: Vec<(f64, f64)> = (1..=15).map(|n| (timed(|| turn(n)).0, fresh())).collect();
    let target = Target::Times(5.0, "`claude -p --resume`", median(samples.iter().map(|sample| sample.1)));
    report.row(
        "A follow-up turn through Claude Code",
        median(samples.iter().map(|sample| sample.0)),
        "ms",
        target,
    );
}
