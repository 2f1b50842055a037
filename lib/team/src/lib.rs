//! A team folder: where it is, who is on it, its settings and its secrets.
//!
//! Opening a team reads its configuration whole, so a mistake in it stops a tool before that tool
//! changes anything. Nothing here writes configuration; th-init does.

pub mod dirs;
mod persona;
mod roster;
mod secrets;
mod settings;
pub mod yaml;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

pub use persona::{Access, Billing, Persona, Rights, Vendor, check_name};
pub use roster::Roster;
pub use secrets::Secrets;
pub use settings::{Land, Learning, Limits, Notify, Settings};
use th_error::{Cannot, Error, Result};

pub const PERSONAS_FILE: &str = "configs/personas.yaml";
pub const SETTINGS_FILE: &str = "configs/team.yaml";
pub const SECRETS_FILE: &str = "configs/.env";
pub const STATE_DIR: &str = ".th";

#[derive(Debug)]
pub struct Team {
    /// Absolute, with links resolved.
    pub root: PathBuf,
    pub roster: Roster,
    pub settings: Settings,
    /// True for the stand-in that tools use when there is no team folder.
    pub solo: bool,
}

impl Team {
    /// The team that `flag` names, else `$TH_TEAM`, else the nearest one above.
    pub fn find(flag: Option<&Path>) -> Result<Team> {
        let Some(root) = Team::locate(flag)? else {
            return Err(Error::new("no-team", "there is no team in this folder or above it")
                .hint("change to the team's folder, pass --team DIR, or make a team with th-init"));
        };
        Team::open(&root)
    }

    /// As [`Team::find`], but with no team gives a stand-in of one persona and default settings.
    pub fn find_or_solo(flag: Option<&Path>) -> Result<Team> {
        match Team::locate(flag)? {
            Some(root) => Team::open(&root),
            None => Team::solo(),
        }
    }

    pub fn solo() -> Result<Team> {
        Ok(Team { root: dirs::solo()?, roster: Roster::solo(), settings: Settings::default(), solo: true })
    }

    pub fn locate(flag: Option<&Path>) -> Result<Option<PathBuf>> {
        if let Some(named) = flag.map(PathBuf::from).or_else(|| dirs::from_env("TH_TEAM")) {
            return Ok(Some(named));
        }
        let here = env::current_dir().cannot("find", "the current folder")?;
        Ok(here.ancestors().find(|dir| dir.join(PERSONAS_FILE).is_file()).map(PathBuf::from))
    }

    pub fn open(root: &Path) -> Result<Team> {
        let Some(personas) = read_optional(&root.join(PERSONAS_FILE))? else {
            return Err(Error::new("no-team", format!("{} has no {PERSONAS_FILE}", root.display()))
                .hint("check --team and $TH_TEAM, or make a team with th-init"));
        };
        let root = dirs::resolve(root)?;
        let roster = Roster::parse(&personas, &root)?;
        let file = root.join(SETTINGS_FILE);
        let settings = yaml::parse(&read_optional(&file)?.unwrap_or_default(), file.display())?;
        Ok(Team { root, roster, settings, solo: false })
    }

    pub fn name(&self) -> &str {
        self.root.file_name().and_then(|name| name.to_str()).unwrap_or("team")
    }

    /// The folder of databases and logs, made private on first use.
    pub fn state_dir(&self) -> Result<PathBuf> {
        dirs::private(self.root.join(STATE_DIR))
    }

    pub fn logs_dir(&self) -> Result<PathBuf> {
        dirs::private(self.root.join(STATE_DIR).join("logs"))
    }

    /// Where work happens: the task's own project, else its persona's, else the team's.
    pub fn project(&self, persona: &Persona, of_task: Option<&Path>) -> PathBuf {
        let named = of_task.or(persona.project.as_deref()).unwrap_or(&self.settings.project);
        self.root.join(dirs::expand_home(named))
    }

    /// The projects of the team and of its personas that exist, each once and with links resolved.
    pub fn projects(&self) -> BTreeSet<PathBuf> {
        let personas = self.roster.all().iter().cloned().chain([Persona::default()]);
        personas.filter_map(|persona| self.project(&persona, None).canonicalize().ok()).collect()
    }

    pub fn skills_dir(&self) -> Option<PathBuf> {
        Some(self.root.join(".claude/skills")).filter(|dir| dir.is_dir())
    }
}

/// A text file without its byte-order mark, or `None` if there is no such file.
pub fn read_optional(path: &Path) -> Result<Option<String>> {
    Ok(read_exactly(path)?.map(|text| text.trim_start_matches('\u{feff}').to_owned()))
}

/// As [`read_optional`], with the mark, for a file that is to be written back.
pub fn read_exactly(path: &Path) -> Result<Option<String>> {
    const LARGEST: u64 = 16 << 20;
    let mut source = match fs::File::open(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        file => std::io::Read::take(file.cannot("read", path.display())?, LARGEST + 1),
    };
    let text = std::io::read_to_string(&mut source);
    if source.limit() == 0 {
        return Err(Error::new("too-long", format!("{} is over 16 MiB", path.display())).hint("shorten it"));
    }
    text.map(Some).cannot("read", path.display())
}
