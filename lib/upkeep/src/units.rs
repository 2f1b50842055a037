//! The systemd units that are installed for a team, as their files tell.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use th_error::{Cannot, Error, Result};
use th_team::{Team, dirs};

pub struct Unit {
    pub name: String,
    pub file: PathBuf,
    /// With its drop-ins.
    text: String,
}

pub fn user_dir() -> Result<PathBuf> {
    Ok(dirs::xdg("XDG_CONFIG_HOME", ".config")?.join("systemd/user"))
}

/// The services whose `TH_TEAM` is this team, whatever they are called now, and their timers.
pub fn installed(team: &Team) -> Vec<Unit> {
    let is_for_the_team = |unit: &Unit| {
        unit.variable("TH_TEAM")
            .is_some_and(|dir| Path::new(&dir).canonicalize().is_ok_and(|dir| dir == team.root))
    };
    let folders = user_dir().into_iter().chain(["/etc/systemd/system".into()]);
    let services =
        folders.flat_map(|dir| files_in(&dir, "service")).filter_map(Unit::read).filter(is_for_the_team);
    services
        .flat_map(|service| [Unit::read(service.file.with_extension("timer")), Some(service)])
        .flatten()
        .collect()
}

fn files_in(dir: &Path, ending: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<PathBuf> =
        entries.filter(|file| file.extension().is_some_and(|end| end == ending)).collect();
    files.sort();
    files
}

impl Unit {
    fn read(file: PathBuf) -> Option<Unit> {
        let name = file.file_name()?.to_str().filter(|name| name.starts_with("th-"))?.to_owned();
        let mut unit = Unit { name, text: fs::read_to_string(&file).ok()?, file };
        let drop_ins = files_in(&unit.drop_ins(), "conf").into_iter().flat_map(fs::read_to_string);
        unit.text.extend(drop_ins.map(|text| format!("\n{text}")));
        Some(unit)
    }

    pub fn drop_ins(&self) -> PathBuf {
        self.file.with_added_extension("d")
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        let prefix = format!("{name}=");
        self.words_of("Environment=").filter_map(|word| word.strip_prefix(&prefix).map(String::from)).last()
    }

    /// What it starts.
    pub fn program(&self) -> Option<PathBuf> {
        self.words_of("ExecStart=").next().map(|word| word.trim_start_matches(':').into())
    }

    /// Whether something other than `th-init units` put it there, such as Nix or an administrator.
    pub fn is_managed_elsewhere(&self) -> bool {
        self.file.is_symlink() || user_dir().is_ok_and(|dir| !self.file.starts_with(dir))
    }

    fn words_of(&self, key: &str) -> impl Iterator<Item = String> {
        let values = self.text.lines().filter_map(move |line| line.trim().strip_prefix(key));
        values.filter_map(shlex::split).flatten().map(|word| word.replace("%%", "%"))
    }
}

/// Fails if there is no user manager to talk to.
pub fn reach_manager() -> Result<()> {
    systemctl(&["show", "--property=Version"], &[])
}

pub fn systemctl(verb: &[&str], units: &[String]) -> Result<()> {
    let ran =
        Command::new("systemctl").arg("--user").args(verb).args(units).output().cannot("run", "systemctl")?;
    if ran.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&ran.stderr);
    Err(Error::new("systemd", format!("systemctl --user {} failed: {}", verb[0], said.trim())).hint(
        match units {
            [] => "run this in a login session of your own, or write the files with --out",
            _ => "see why with: journalctl --user -e -u 'th-*'",
        },
    ))
}
