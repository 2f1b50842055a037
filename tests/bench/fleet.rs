//! How much one PostgreSQL server carries, with the server and its clients on this one machine.

use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;
use th_journal::{By, Change, Claimant, Journal, LEASE_TERM, Wanted};
use th_team::Team;
use th_testkit::postgres::{Postgres, psql};
use th_testkit::{World, wait_until};

use crate::report::{Report, Target, median, run, timed};

const CLIENTS: usize = 32;
const RUN: Duration = Duration::from_secs(10);

pub fn cycles(report: &mut Report) {
    let server = Postgres::start("max_connections = 300");
    let (url, mut world) = (server.url("127.0.0.1"), World::with_agent(""));
    let task = |n| {
        format!(
            "{}\n",
            json!({"title": format!("Task {n}"), "brief": "word ".repeat(fastrand::usize(5..90)), "priority": fastrand::u8(..5)})
        )
    };
    world.write("tasks", &(0..100_000).map(task).collect::<String>());
    world.sh("th-journal new - < $W/tasks > /dev/null").ok();
    let (loading, _) = timed(|| world.sh(&format!("th-journal dump | th-journal load --journal {url}")).ok());
    report.row("`dump | load` of 100,000 tasks", loading / 1000.0, "s", Target::None);
    let team = Team::open(&world.path("tigers")).unwrap();

    for (store, place, clients) in
        [("PostgreSQL", url.as_str(), CLIENTS), ("PostgreSQL", url.as_str(), 1), ("SQLite", "local", CLIENTS)]
    {
        let began = Instant::now();
        let client = || {
            let journal = Journal::at(&team, place).unwrap();
            (0..).take_while(|_| began.elapsed() < RUN).map(|_| cycle(&team, &journal)).count()
        };
        let cycles: usize = thread::scope(|scope| {
            Vec::from_iter((0..clients).map(|_| scope.spawn(client)))
                .into_iter()
                .map(|client| client.join().unwrap())
                .sum()
        });
        let target =
            if store == "PostgreSQL" && clients == CLIENTS { Target::AtLeast(500.0) } else { Target::None };
        report.row(
            &format!("Claim and finish, {clients} clients, {store}"),
            cycles as f64 / began.elapsed().as_secs_f64(),
            "a second",
            target,
        );
    }

    world.use_database(&url);
    let time = median((0..31).map(|_| run(world.command("/bin/sh").args(["-c", "exec th-journal claim"])).0));
    report.row("`claim` as a whole process, with its login", time, "ms", Target::None);

    // Idle, since no task is for its persona.
    world.personas(&["name: other, $AGENT"]);
    let drives: Vec<_> = (0..CLIENTS).map(|_| world.start("exec th-run drive")).collect();
    wait_until("all have signed on", || {
        psql(&url, "SELECT count(*) FROM facts WHERE kind = 'worker'") == CLIENTS.to_string()
    });
    let journal = Journal::at(&team, &url).unwrap();
    for (state, is_busy) in [("a quiet", false), ("a busy", true)] {
        let (before, began) = (server_cpu(&server), Instant::now());
        while began.elapsed() < RUN {
            is_busy.then(|| cycle(&team, &journal));
            thread::sleep(Duration::from_millis(100));
        }
        let share = (server_cpu(&server) - before) / began.elapsed().as_secs_f64() / drives.len() as f64;
        report.row(
            &format!("The server's CPU for 100 workers watching {state} journal"),
            share * 100.0 * 100.0,
            "% of a core",
            Target::None,
        );
    }
}

/// Claims as a drive does, which also reads the pauses and the day's spending.
fn cycle(team: &Team, journal: &Journal) {
    let claimant = Claimant::Runner { holder: "bench", term: LEASE_TERM };
    let task = journal
        .claim(Wanted::NextGivenPauses(&team.settings.limits, &|_, _, _| true), claimant)
        .unwrap()
        .unwrap();
    let done = Change::Done { verified: false, text: None, commit: None, checks: Vec::new() };
    journal.change(&task.id, By::Holder { lease: &task.lease.unwrap() }, [done]).unwrap();
}

/// Seconds, of the processes that it has now.
fn server_cpu(server: &Postgres) -> f64 {
    let all = procfs::process::all_processes().unwrap().flatten();
    let its = all.filter(|process| process.cwd().is_ok_and(|dir| dir.starts_with(server.dir())));
    its.filter_map(|process| process.schedstat().ok()).map(|stat| stat.sum_exec_runtime as f64 / 1e9).sum()
}
