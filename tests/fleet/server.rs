//! Reaching the server, losing it, and moving a journal to and from it.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::json;
use th_pg::{Address, Database, Mode, Tx};
use th_testkit::postgres::{Postgres, psql};
use th_testkit::{Signal, World, assert_has, pick, wait_until};

use crate::{server, team};

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_is_as_the_url_asks() {
    let world = World::with_agent("");
    ["ours", "other"].iter().for_each(|name| world.make_authority(name));
    ["localhost", "th"].iter().for_each(|name| world.certify(name, Some("ours")));
    let server = Postgres::start("");
    let list = |host: &str, query: &str| {
        world.sh(&format!("TH_JOURNAL=\"{}?{query}\" th-journal list", server.url(host)))
    };
    list("localhost", "").ok();
    list("localhost", "sslmode=require").fails(2, "does not support TLS");

    let restart = |rule: &str| {
        world.sh(&format!(
            "cd {:?}/data; for pair in localhost.pem:server.crt localhost.key:server.key ours.pem:root.crt; do
                 install -m 600 -o $(stat -c %U .) $W/${{pair%:*}} ${{pair#*:}}; done
             printf \"ssl = on\\nssl_ca_file = 'root.crt'\\n\" >> postgresql.conf; echo 'hostssl all th all {rule}' > pg_hba.conf",
            server.dir()
        )).ok();
        ["crash", "start"].iter().for_each(|verb| server.control(&[verb]));
    };
    restart("scram-sha-256");
    for query in ["", "sslmode=require", "sslmode=verify-ca&sslrootcert=$W/ours.pem"] {
        list("127.0.0.1", query).ok();
    }
    list("localhost", "sslmode=verify-full&sslrootcert=$W/ours.pem&channel_binding=require").ok();
    list("127.0.0.1", "sslmode=verify-full&sslrootcert=$W/ours.pem").fails(2, "not valid for name");
    for query in ["sslmode=verify-full", "sslmode=verify-ca", "sslmode=require&sslrootcert=$W/other.pem"] {
        list("localhost", query).fails(2, "UnknownIssuer");
    }
    list("localhost", "sslmode=disable").fails(2, "no encryption");
    list("localhost", "sslmode=verify_full").fails(2, "did you mean `verify-full`?");
    list("localhost", "sslmode=prefer&sslrootcert=system").fails(2, "too weak");
    restart("cert");
    list("localhost", "sslcert=$W/th.pem&sslkey=$W/th.key").ok();
    list("localhost", "").fails(2, "client certificate");

    world.certify("localhost", None);
    restart("scram-sha-256");
    list("localhost", "sslmode=verify-full&sslrootcert=$W/localhost.pem").ok();
    list("127.0.0.1", "sslmode=verify-full&sslrootcert=$W/localhost.pem").fails(2, "not valid for name");
    list("localhost", "sslmode=verify-ca&sslrootcert=$W/ours.pem").fails(2, "invalid peer certificate");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_wrong_address_is_explained_and_the_password_stays_secret() {
    let (_server, url) = server();
    let world = World::with_agent("env; cat $TH_TEAM/configs/.env; echo 'TH: done'");
    for (wrong, cause) in [
        (url.replace("CANARY-pg", "CANARY-wrong"), "password authentication failed"),
        (url.replace(":CANARY-pg", ""), "with its password"),
        (url.replace("CANARY-pg", "a@CANARY"), "more than one @"),
        (format!("{url}x"), "create that database"),
        (format!("{url}?colour=CANARY"), "cannot be read"),
        (url.replace("postgres:", "mysql:"), "neither `local` nor"),
    ] {
        let ran = world.sh(&format!("TH_JOURNAL='{wrong}' th-journal list")).fails(2, cause);
        assert!(!ran.stderr.contains("CANARY"), "{}", ran.stderr);
    }
    world.settings(&format!("journal: {url}"));
    world.sh("th-journal list").fails(2, "holds a password");

    world.settings("");
    world.write("tigers/configs/.env", &format!("TH_JOURNAL={url}\n"));
    let id = world.new_task("x");
    assert_has!(world.drive().exits(1).one("task")["reason"], "no git remote `origin`");
    world.settings("remote: none");
    let ran = world.sh(&format!("th-journal retry {id}; th-run drive --until-idle")).ok();
    assert!(ran.stdout.contains("TH_PERSONA") && !ran.stdout.contains("CANARY"), "{}", ran.stdout);
    world.write("tigers/configs/.env", "");
    world.sh("th-journal new lost").fails(2, "TH_JOURNAL is not set");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_journal_moves_there_and_back_whole() {
    let (_server, url) = server();
    let world = World::with_agent("echo 42 > answer; echo 'TH: done'");
    let first = world.new_task("'Ünï 小虎' --workflow build-review --check 'grep -qx 42 answer'");
    world.drive().ok();
    world.sh(r#"seq 1500 | sed 's/.*/{"title":"nul \\u0000 &","key":"k&","at":"2100-01-01T00:00:00Z"}/' | th-journal new - > /dev/null"#).ok();
    let held = world.new_task("Held");
    let waiting = world.new_task(&format!("Waits --after {held} --after {first}"));
    let lease = world
        .sh("th-journal schedule add 9:00 x; th-journal defer y; th-journal claim")
        .ok()
        .one("task")["lease"]
        .clone();
    let dump = world.sh("th-journal dump").ok().stdout;

    world
        .sh(&format!("th-journal dump | head -n 900 | th-journal load --journal {url}"))
        .fails(2, "not whole");
    assert_eq!(
        world.sh(&format!("th-journal dump | th-journal load --journal {url}")).ok().one("loaded")["tasks"],
        1503
    );
    world.sh(&format!("th-journal dump | th-journal load --journal {url}")).fails(2, "not empty");
    assert!(world.sh(&format!("th-journal dump --journal {url}")).ok().stdout == dump);

    world.sh(&format!("TH_JOURNAL={url} th-journal done {held} --lease {lease}")).ok();
    world.settings("journal: local");
    world.sh(&format!("th-journal dump --journal {url} | th-journal load --replace")).ok();
    assert_eq!(world.sh("th-journal claim").ok().one("task")["id"], waiting);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_crash_of_the_server_loses_nothing_acknowledged_and_no_turn() {
    let server = Postgres::start("synchronous_commit = off\nwal_writer_delay = 10s");
    let url = server.url("127.0.0.1");
    let world = team(&url, "touch waiting; until [ -e $W/go ]; do sleep 0.01; done; echo 'TH: done'", "");
    let id = world.new_task("x --check true");
    let mut drive = world.start("exec th-run drive --until-idle");
    drive.next("turn.started");
    let line = "while th-journal new later --at 'in 9h'; do :; done";
    let mut writers: Vec<_> = (0..4).map(|_| world.start(line)).collect();
    (0..5).for_each(|_| writers.iter_mut().for_each(|writer| drop(writer.next("task"))));
    server.control(&["crash"]);
    let acknowledged: HashSet<String> = writers
        .into_iter()
        .flat_map(|writer| writer.finish().all("task"))
        .map(|task| task["id"].to_string())
        .collect();

    world.write("go", "");
    wait_until("the drive has noticed", || drive.stderr().contains("waiting for it"));
    server.control(&["start"]);
    assert_eq!(pick(&drive.finish().ok().one("task"), "id verified turns"), json!([id, true, 1]));
    let stored =
        world.sh("th-journal list").ok().all("task").iter().map(|task| task["id"].to_string()).collect();
    assert!(acknowledged.is_subset(&stored));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_reader_of_events_misses_none_that_commit_out_of_order() {
    let (_server, url) = server();
    let world = team(&url, "", "");
    world.sh(r#"yes '{"title":"t"}' | head -n 200 | th-journal new - > /dev/null"#).ok();
    let mut watch = world.start("exec th-journal watch");
    wait_until("it listens", || {
        psql(&url, "SELECT count(*) FROM pg_stat_activity WHERE query = 'LISTEN th'") == "1"
    });
    wait_until("it has found its place", || {
        psql(&url, "SELECT count(*) FROM pg_stat_activity WHERE query = 'COMMIT'") == "1"
    });
    let claims = world.sh("for i in 1 2 3 4 5 6 7 8; do while th-journal claim; do :; done & done; wait");
    let claimed: HashSet<String> = claims.all("task").iter().map(|task| task["id"].to_string()).collect();
    assert_eq!((claims.all("task").len(), claimed.len()), (200, 200));
    assert_eq!((0..200).map(|_| watch.next("event")["task"].to_string()).collect::<HashSet<_>>(), claimed);
    watch.end(Signal::SIGTERM);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_url_reaches_a_server_that_can_hold_the_journal() {
    let ((server, url), world) = (server(), World::with_agent(""));
    let new = |url: &str| world.sh(&format!("TH_JOURNAL='{url}' th-journal new 小虎"));
    let socket = server.url(&server.dir().display().to_string().replace('/', "%2F"));
    new(&format!("{socket}?sslmode=require")).ok();

    psql(&url, "CREATE DATABASE thx ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0");
    new(&format!("{url}x")).fails(2, "has the encoding LATIN1");

    let standby = Postgres::start("default_transaction_read_only = on");
    let both =
        format!("{},{}", standby.url("127.0.0.1").trim_end_matches("/th"), url.split_once('@').unwrap().1);
    new(&both).ok();

    let frozen = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    new(&format!("postgres://th@{}/th?connect_timeout=1", frozen.local_addr().unwrap()))
        .fails(2, "does not answer");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_transaction_that_the_server_gave_up_is_not_acknowledged() {
    let (_server, url) = server();
    let database = Database::at(Address::parse(&url).unwrap(), &["CREATE TABLE t (n INT PRIMARY KEY)"]);
    let insert = |tx: &Tx| tx.batch("INSERT INTO t VALUES (1)");
    let write = |work: &dyn Fn(&Tx)| {
        database.transact(Mode::Alone, Duration::ZERO, |tx| Some(insert(tx).map(|()| work(tx)))).is_ok()
    };
    assert_eq!((write(&|tx| drop(insert(tx))), psql(&url, "TABLE t")), (false, "".into()));
    assert_eq!((write(&|tx| drop(tx.attempt(|| insert(tx)))), psql(&url, "TABLE t")), (true, "1".into()));
}
