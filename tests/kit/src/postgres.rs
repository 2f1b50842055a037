//! A private PostgreSQL server, and the switch that puts a whole suite's journals on one.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::repository;

/// A server of its own, run by `tests/postgres`.
pub struct Postgres {
    dir: TempDir,
    port: u16,
}

impl Postgres {
    /// `settings` are added to its postgresql.conf.
    pub fn start(settings: &str) -> Postgres {
        let dir = tempfile::Builder::new().prefix("pg").tempdir().unwrap();
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = Postgres { dir, port };
        server.control(&["init", &format!("port = {port}\n{settings}")]);
        server.control(&["start"]);
        server
    }

    /// Its user is no superuser, and logs in with a password.
    pub fn url(&self, host: &str) -> String {
        format!("postgres://th:CANARY-pg@{host}:{}/th", self.port)
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// `start`, or `crash`.
    pub fn control(&self, args: &[&str]) {
        output(Command::new(repository().join("tests/postgres")).arg(self.dir()).args(args));
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = Command::new(repository().join("tests/postgres")).arg(self.dir()).arg("crash").output();
    }
}

/// A new database, if `$TH_TEST_POSTGRES` names a server for every test's journal.
pub fn fresh_database() -> Option<String> {
    let (server, name) = (std::env::var("TH_TEST_POSTGRES").ok()?, format!("t{:x}", fastrand::u64(..)));
    psql(&server, &format!("CREATE DATABASE {name}"));
    Some(format!("{}/{name}", server.rsplit_once('/').unwrap().0))
}

pub fn psql(url: &str, statement: &str) -> String {
    let mut psql = Command::new("psql");
    psql.env_clear().env("PATH", "/usr/bin").env("PGOPTIONS", "-c search_path=th");
    output(psql.args(["--no-psqlrc", "--no-align", "--tuples-only", url, "--command", statement]))
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}
