//! Every verb of every tool, piped and on a terminal, on teams of three sizes. `verbs.txt` lists them.

use std::fs::File;
use std::io::Read;
use std::process::Stdio;

use th_testkit::{Signal, World, repository};

use crate::report::{Report, Target, median, timed};
use crate::teams::{Size, team};

const SIZES: [Size; 3] = [
    Size { tasks: 100, history_mb: 20, threads: 10, skills: 5 },
    Size { tasks: 10_000, history_mb: 200, threads: 1_000, skills: 50 },
    Size { tasks: 100_000, history_mb: 2000, threads: 10_000, skills: 500 },
];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Someone waits for it.
    Quick,
    /// It goes through all of something.
    Bulk,
    /// It runs on, so its time is that of its first output.
    Stream,
}

struct Case {
    kind: Kind,
    /// Shell that runs before each round, untimed. It may leave the standard input in `$W/in`.
    before: &'static str,
    command: &'static str,
}

pub fn every_verb(report: &mut Report) {
    let script: &'static str =
        std::fs::read_to_string(repository().join("tests/bench/verbs.txt")).unwrap().leak();
    let (functions, lines) = script.split_once("\n---\n").unwrap();
    let only = std::env::var("TH_VERBS").unwrap_or_default();
    let all: Vec<Case> =
        lines.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(case).collect();
    assert_complete(&all, script);
    let cases: Vec<&Case> = all.iter().filter(|case| case.command.contains(&only)).collect();
    let times = SIZES.map(|size| {
        let (world, _slack) = team(size);
        world.sh("sync").ok();
        let both = |case: &&Case| {
            let rounds = if case.kind == Kind::Bulk { 3 } else { 9 };
            let times = [false, true]
                .map(|on_terminal| median((0..rounds).map(|_| once(&world, functions, case, on_terminal))));
            eprintln!("{} tasks: {times:.1?} {}", size.tasks, case.command);
            times
        };
        cases.iter().map(both).collect::<Vec<[f64; 2]>>()
    });
    for (index, case) in cases.iter().enumerate() {
        let [small, heavy, large] = [0, 1, 2].map(|size| times[size][index]);
        let slower = |[piped, shown]: [f64; 2]| piped.max(shown);
        // Ten times the input, with some room for noise.
        let limit = if case.kind == Kind::Bulk { 50.0_f64.max(13.0 * slower(heavy)) } else { 50.0 };
        let each = [small, heavy, large].map(|[piped, shown]| format!("{piped:.1} / {shown:.1}")).join(", ");
        report.row(&format!("`{}`: {each}", case.command), slower(large), "ms", Target::Under(limit));
    }
}

fn case(line: &'static str) -> Case {
    let (kind, rest) = line.split_once(' ').unwrap();
    let (command, before) = rest.split_once(" <- ").unwrap_or((rest, ":"));
    let kinds = [("quick", Kind::Quick), ("bulk", Kind::Bulk), ("stream", Kind::Stream)];
    Case {
        kind: kinds.into_iter().find(|(name, _)| *name == kind).unwrap().1,
        before,
        command: command.trim(),
    }
}

fn assert_complete(cases: &[Case], script: &str) {
    let world = World::bare();
    for tool in std::fs::read_dir(repository().join("tools"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
    {
        let help = world.sh(&format!("{tool} --help")).ok().stdout;
        for usage in help.split("Usage:\n").nth(1).unwrap().lines().take_while(|line| !line.is_empty()) {
            let verb = usage
                .trim()
                .split(' ')
                .nth(1)
                .filter(|word| word.starts_with(char::is_lowercase))
                .unwrap_or_default();
            let name = format!("{tool} {verb}");
            let is_named = |text: &str| text.contains(name.trim());
            assert!(
                cases.iter().any(|case| is_named(case.command))
                    || script.lines().any(|line| line.starts_with('#') && is_named(line)),
                "{name} is not timed"
            );
        }
    }
}

fn once(world: &World, functions: &str, case: &Case, on_terminal: bool) -> f64 {
    let line = format!(
        "set -e; {functions}\n: > $W/in; {{ {}; }} > /dev/null; printf '%s\\0' {}",
        case.before, case.command
    );
    let prepared = world.sh(&line);
    if prepared.status != Some(0) {
        return failed(case, &prepared.stderr);
    }
    let words = prepared.stdout;
    let words: Vec<&str> = words.trim_end_matches('\n').split_terminator('\0').collect();
    let (mut screen, stdout): (File, Stdio) = if on_terminal {
        let pty = nix::pty::openpty(None, None).unwrap();
        // The originals would be inherited by what a hook leaves running, and keep the terminal open.
        (pty.master.try_clone().unwrap().into(), pty.slave.try_clone().unwrap().into())
    } else {
        let (reader, writer) = std::io::pipe().unwrap();
        (std::os::fd::OwnedFd::from(reader).into(), writer.into())
    };
    let mut has_spoken = false;
    let (time, mut child) = timed(|| {
        let (input, errors) =
            (File::open(world.path("in")).unwrap(), File::create(world.path("errors")).unwrap());
        let mut child = world
            .command(words[0])
            .args(&words[1..])
            .stdin(input)
            .stdout(stdout)
            .stderr(errors)
            .spawn()
            .unwrap();
        if case.kind == Kind::Stream {
            has_spoken = screen.read_exact(&mut [0]).is_ok();
        } else {
            // A terminal's end shows as an error.
            let _ = std::io::copy(&mut screen, &mut std::io::sink());
            child.wait().unwrap();
        }
        child
    });
    if case.kind == Kind::Stream {
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(child.id().cast_signed()), Signal::SIGTERM)
            .unwrap();
    }
    let status = child.wait().unwrap();
    let has_worked =
        has_spoken || status.success() || (status.code() == Some(1) && case.before.contains("may_say_no"));
    if has_worked { time } else { failed(case, &world.read("errors")) }
}

/// One verb that fails misses its target, and does not waste the long run of all the others.
fn failed(case: &Case, errors: &str) -> f64 {
    eprintln!("{} failed: {errors}", case.command);
    f64::INFINITY
}
