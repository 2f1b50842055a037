//! A scratch world in which tests and benchmarks run the real binaries.
//!
//! Commands are shell lines, as a user would type them. They get a cleared environment and a scratch
//! home, and `$W` names the world's folder.

mod certificates;
pub mod embeddings;
pub mod faults;
pub mod formats;
pub mod fuzz;
pub mod history;
mod machine;
pub mod model;
pub mod postgres;
pub mod probes;
mod ran;
mod running;
pub mod slack;

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub use machine::{Lacking, can_confine, has_namespaces};
pub use nix::sys::signal::Signal;
pub use ran::{Ran, pick};
pub use running::Running;
use serde_json::Value;
use tempfile::TempDir;

/// Far longer than anything should take. It only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct World {
    dir: TempDir,
    env: Vec<(String, String)>,
    lacking: Option<Lacking>,
    /// The URL of its journal, if that is in PostgreSQL.
    database: Option<String>,
}

impl World {
    /// A home, and the git project `shop` whose file `answer` says 41.
    pub fn bare() -> World {
        let dir = tempfile::Builder::new()
            .prefix("w")
            .tempdir_in(std::env::temp_dir().canonicalize().unwrap())
            .unwrap();
        let root = dir.path().display().to_string();
        let own = std::env::current_exe().unwrap();
        let programs =
            own.ancestors().find(|dir| dir.join("th-init").is_file()).expect("the programs are built");
        let env = [
            ("W", root.clone()),
            ("HOME", format!("{root}/home")),
            ("TMPDIR", format!("{root}/tmp")),
            ("PATH", format!("{root}/bin:{}:{}", programs.display(), std::env::var("PATH").unwrap())),
            ("LANG", "C.UTF-8".into()),
            ("TZ", "UTC0".into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
        ];
        let world = World {
            dir,
            env: env.map(|(name, value)| (name.into(), value)).into(),
            lacking: None,
            database: None,
        };
        world.write(
            "home/.gitconfig",
            "[user]\nname = operator\nemail = operator@localhost\n[init]\ndefaultBranch = main\n",
        );
        world.write("shop/answer", "41\n");
        world.sh("mkdir tmp bin; cd shop; git init -q; git add .; git commit -qm Start").ok();
        world
    }

    /// With the team `tigers`, whose persona `chief` is this shell script. It finds its prompt in
    /// `$prompt`, and is in the sandbox wherever the machine has one.
    pub fn with_agent(script: &str) -> World {
        let mut world = World::bare();
        world.agent(script);
        let access = if can_confine() { "sandbox" } else { "full" };
        world
            .sh(&format!(
                "th-init --team tigers --project shop --command 'sh agent.sh' --access {access} --yes"
            ))
            .ok();
        if let Some(url) = postgres::fresh_database() {
            world.use_database(&url);
            world.settings("");
        }
        world
    }

    /// Puts the journal in PostgreSQL. The project has no remote, unless the settings name one.
    pub fn use_database(&mut self, url: &str) {
        self.set_env("TH_JOURNAL", url);
        self.database = Some(url.into());
    }

    pub fn is_on_postgres(&self) -> bool {
        self.database.is_some()
    }

    pub fn agent(&self, script: &str) {
        self.write(
            "agent.sh",
            &format!("prompt=$(cat)\nhas() {{ case $prompt in *\"$1\"*) ;; *) false ;; esac; }}\n{script}\n"),
        );
    }

    /// Replaces the roster. `$AGENT` stands for the fields of a persona that runs the script.
    pub fn personas(&self, entries: &[&str]) {
        let agent = format!("vendor: command, command: [sh, {}]", self.path("agent.sh").display());
        let lines: String =
            entries.iter().map(|entry| format!("  - {{{}}}\n", entry.replace("$AGENT", &agent))).collect();
        self.write("tigers/configs/personas.yaml", &format!("personas:\n{lines}"));
    }

    /// Replaces the team's settings, apart from its project.
    pub fn settings(&self, yaml: &str) {
        let remote = if self.is_on_postgres() && !yaml.contains("remote:") { "remote: none\n" } else { "" };
        self.write("tigers/configs/team.yaml", &format!("project: ../shop\n{yaml}\n{remote}"));
    }

    pub fn set_env(&mut self, name: &str, value: &str) {
        self.env.push((name.into(), value.into()));
    }

    /// From now on, commands run as on a machine without this.
    pub fn lack(&mut self, lacking: Lacking) {
        self.lacking = Some(lacking);
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.dir.path().join(path)
    }

    /// A script is made executable.
    pub fn write(&self, path: &str, text: &str) {
        let file = self.path(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, text).unwrap();
        if text.starts_with("#!") {
            fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
        }
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// Commits these files to the project.
    pub fn commit(&self, files: &[(&str, &str)]) {
        files.iter().for_each(|(path, text)| self.write(&format!("shop/{path}"), text));
        self.git("add -A && git commit -qm Change");
    }

    /// Runs git in the project, and returns what it printed.
    pub fn git(&self, args: &str) -> String {
        self.sh(&format!("cd \"$W/shop\" && git {args}")).ok().stdout.trim_end().into()
    }

    /// A program in this world, started in the team's folder if there is one.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        // Given only a name, `Command` would fork, and a benchmark would time the copying of its own memory.
        let path = self.env.iter().rev().find(|(name, _)| name == "PATH").map(|(_, path)| path);
        let found = which::which_in(program.as_ref(), path, self.path(""));
        let mut command = Command::new(found.as_deref().unwrap_or(program.as_ref()));
        let dir = Some(self.path("tigers")).filter(|team| team.is_dir()).unwrap_or(self.path(""));
        command.current_dir(dir).env_clear().envs(self.env.iter().cloned()).stdin(Stdio::null());
        self.lacking.inspect(|lacking| lacking.apply(&mut command));
        command
    }

    pub fn sh(&self, line: &str) -> Ran {
        self.start(line).finish()
    }

    /// Begin the line with `exec` for signals to reach the program.
    pub fn start(&self, line: &str) -> Running {
        Running::start(self.command("/bin/sh").args(["-c", line]), line)
    }

    /// Runs a line that must succeed on a terminal, types `keys`, and returns all that was shown.
    pub fn on_terminal(&self, line: &str, keys: &str) -> String {
        let pty = nix::pty::openpty(None, None).unwrap();
        let side = || pty.slave.try_clone().unwrap();
        let mut child = self
            .command("/bin/sh")
            .args(["-c", line])
            .stdin(side())
            .stdout(side())
            .stderr(side())
            .spawn()
            .unwrap();
        let (mut terminal, mut shown) = (fs::File::from(pty.master), Vec::new());
        terminal.write_all(keys.as_bytes()).unwrap();
        assert!(child.wait().unwrap().success(), "{line}");
        nix::fcntl::fcntl(&terminal, nix::fcntl::F_SETFL(nix::fcntl::OFlag::O_NONBLOCK)).unwrap();
        // It ends with "would block".
        let _ = terminal.read_to_end(&mut shown);
        String::from_utf8(shown).unwrap()
    }

    /// Runs `th-journal new` with these arguments, and returns the id.
    pub fn new_task(&self, args: &str) -> String {
        self.sh(&format!("th-journal new {args}")).ok().one("task")["id"].as_str().unwrap().into()
    }

    pub fn task(&self, id: &str) -> Value {
        self.sh(&format!("th-journal show {id}")).ok().one("task")
    }

    /// Edits the journal behind th's back, to stand for time that has passed.
    pub fn sql(&self, statement: &str) {
        if let Some(url) = &self.database {
            return drop(postgres::psql(url, statement));
        }
        self.sql_in("journal.db", statement);
    }

    pub fn sql_in(&self, database: &str, statement: &str) {
        rusqlite::Connection::open(self.path("tigers/.th").join(database))
            .unwrap()
            .execute_batch(statement)
            .unwrap();
    }

    pub fn expire_leases(&self) {
        self.sql(r#"UPDATE tasks SET expires = 0, work = replace(work, '"expires":"2', '"expires":"1') WHERE expires IS NOT NULL"#);
    }

    pub fn drive(&self) -> Ran {
        self.sh("th-run drive --until-idle")
    }

    /// A file on a task's branch.
    pub fn on_branch(&self, id: &str, path: &str) -> String {
        self.git(&format!("show th/{id}:{path}"))
    }

    pub fn worktree(&self, id: &str) -> PathBuf {
        self.path(&format!("home/.local/state/th/tasks/{id}/shop"))
    }

    /// The pid and command line of every process that was started in this world.
    pub fn processes(&self) -> Vec<(i32, String)> {
        let is_ours = |process: &procfs::process::Process| {
            process
                .environ()
                .is_ok_and(|env| env.get(std::ffi::OsStr::new("W")).is_some_and(|dir| dir == self.dir.path()))
        };
        let ours = procfs::process::all_processes().unwrap().flatten().filter(is_ours);
        ours.filter_map(|process| Some((process.pid, process.cmdline().ok()?.join(" ")))).collect()
    }

    pub fn is_running(&self, command: &str) -> bool {
        self.processes().iter().any(|(_, line)| line == command)
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.dir.disable_cleanup(true);
            eprintln!("the world is kept in {}", self.dir.path().display());
        }
        for (pid, _) in self.processes() {
            let _ = nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid), Signal::SIGKILL);
        }
    }
}

/// Waits for something that announces itself through no event.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// For a test that counts by the day: lets a midnight pass that would otherwise fall within it.
pub fn clear_of_midnight() {
    const DAY: i64 = 24 * 60 * 60;
    wait_until("midnight has passed", || jiff::Timestamp::now().as_second() % DAY < DAY - 90);
}

/// The root of th's own repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// Asserts that a text, or a JSON string, holds another.
#[macro_export]
macro_rules! assert_has {
    ($text:expr, $part:expr) => {{
        let value = serde_json::json!($text);
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        assert!(text.contains(&*$part), "expected {:?} in:\n{text}", $part);
    }};
}
