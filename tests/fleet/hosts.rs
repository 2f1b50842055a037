//! Three workers, each with its own network, processes, host name and clone, through every kind of failure.

use jiff::Timestamp;
use serde_json::json;
use th_testkit::postgres::{Postgres, psql};
use th_testkit::{Signal, assert_has, wait_until};

use crate::{host, on_remote, team};

const TASKS: usize = 200;

#[test]
#[ignore = "needs PostgreSQL and root, and takes minutes"]
fn two_hundred_tasks_land_once_through_a_kill_a_cut_and_a_restart() {
    let routes = std::fs::read_to_string("/proc/net/route").unwrap();
    assert!(routes.lines().count() <= 1, "this test makes networks of its own: use tests/isolated");
    let server = Postgres::start("listen_addresses = '*'");
    let url = server.url("127.0.0.1");
    let script = r#"echo $HOST > "by-$TH_TASK"
        if [ -e $W/hold-$HOST ]; then echo draft > "draft-$TH_TASK"; exec sleep 60$(echo $HOST | tr abc 123); fi; echo 'TH: done'"#;
    let world = team(&url, script, "land: merge\nlimits: {turns: 100}");
    let task = |n: usize| {
        let after = Vec::from_iter((n % 7 == 6).then(|| (n - 3).to_string()));
        format!(
            "{}\n",
            json!({"title": "Spread", "key": n.to_string(), "after": after, "checks": ["test -f by-$TH_TASK"]})
        )
    };
    world.write("tasks", &(0..TASKS).map(task).collect::<String>());
    world.sh("th-journal new - < $W/tasks > /dev/null").ok();

    let start = |(n, name): (u8, &str)| {
        let (there, own_url) = (host(&world, name), server.url(&format!("10.77.{n}.1")));
        let inside = format!(
            "hostname {name}; until ip link set in{n} up 2> /dev/null; do sleep 0.01; done
             ip addr add 10.77.{n}.2/24 dev in{n}; TH_JOURNAL={own_url} exec th-run drive > $W/{name}.out"
        );
        let drive = world.start(&format!(
            "{there} exec unshare --net --uts --pid --mount-proc --kill-child sh -c '{inside}'"
        ));
        let pid = drive.pid();
        let net = |process: &str| std::fs::read_link(format!("/proc/{process}/ns/net")).unwrap();
        wait_until("it has a network of its own", || net(&pid.to_string()) != net("self"));
        world.sh(&format!("ip link add out{n} type veth peer name in{n} netns {pid}; ip addr add 10.77.{n}.1/24 dev out{n}; ip link set out{n} up")).ok();
        drive
    };
    let [a, b, c] = [(1, "a"), (2, "b"), (3, "c")].map(start);
    let until_done = |count: usize| {
        let done = || psql(&url, "SELECT count(*) FROM tasks WHERE state = 'done'").parse::<usize>().unwrap();
        while done() < count {
            let before = done();
            wait_until("another task is done", || {
                std::thread::sleep(std::time::Duration::from_millis(300));
                done() > before || before >= count
            });
        }
    };

    until_done(20);
    world.sh("touch $W/hold-a $W/hold-b").ok();
    wait_until("both are in a turn", || world.is_running("sleep 601") && world.is_running("sleep 602"));
    a.end(Signal::SIGKILL);
    world.sh("ip link set out2 down").ok();
    let leases_end: i64 =
        psql(&url, "SELECT max(expires) FROM tasks WHERE holder LIKE 'b/%'").parse().unwrap();
    // Watched on its own: if a or b had the turn to land, c finishes nothing until that lease has ended.
    let stopped = std::thread::scope(|threads| {
        let watcher = threads.spawn(|| {
            wait_until("b has stopped its agents", || !world.is_running("sleep 602"));
            Timestamp::now().as_millisecond()
        });
        until_done(40);
        ["crash", "start"].iter().for_each(|verb| server.control(&[verb]));
        watcher.join().unwrap()
    });
    assert!(stopped < leases_end, "b's agents ran {} ms past its leases", stopped - leases_end);
    wait_until("its tasks have passed on", || {
        psql(&url, "SELECT count(*) FROM tasks WHERE holder LIKE 'b/%'") == "0"
    });
    // Its last heartbeat may be later than b's last renewal.
    wait_until("a counts as lost", || {
        world.sh("th-journal status --text").ok().stdout.contains("a  not heard from since")
    });
    world.sh("rm $W/hold-b; ip link set out2 up").ok();
    wait_until("b has rejoined", || b.stderr().contains("answers again"));
    until_done(TASKS);

    let history = world.sh("th-journal list --all | th-journal show -").ok();
    assert_eq!(history.all("task").iter().filter(|task| task["verified"] == true).count(), TASKS);
    assert_eq!(history.all("event").iter().filter(|event| event["kind"] == "done").count(), TASKS);
    // Each file was added by one commit, so no two hosts' work on one task was landed.
    let added = on_remote(
        &world,
        "log --full-history --no-merges --diff-filter=A --name-only --format= main -- 'by-*'",
    );
    assert_eq!(added.lines().filter(|line| !line.is_empty()).count(), TASKS);
    assert_eq!(on_remote(&world, "ls-tree --name-only main").matches("by-").count(), TASKS);
    assert_has!(world.sh("git -C $W/b/shop log --all --name-only --format=").ok().stdout, "draft-");

    c.end(Signal::SIGKILL);
    world.sh("th-journal new Last --check 'grep -x b by-$TH_TASK' | th-journal watch -").ok();
    b.end(Signal::SIGKILL);
}
