//! Where one memory is: its store, and the pages that people edit.

use std::path::{Path, PathBuf};

use th_error::{Cannot, Error, Result};
use th_team::{SETTINGS_FILE, STATE_DIR, Team};

pub struct Home {
    /// A stand-in, if there is none.
    pub team: Team,
    pub store: PathBuf,
}

impl Home {
    /// The store is the folder that was `named`, else the team's, else the one for the whole machine.
    pub fn find(named: Option<&Path>, team: Option<&Path>) -> Result<Home> {
        Home::of(Team::find_or_solo(team)?, named)
    }

    pub fn of(team: Team, named: Option<&Path>) -> Result<Home> {
        let store = match named {
            Some(dir) => std::path::absolute(dir).cannot("find", dir.display())?,
            None if team.settings.memory => team.root.join(STATE_DIR).join("memory"),
            None => {
                return Err(Error::refused("memory-off", "this team keeps no memory")
                    .hint(format!("set `memory: true` in {}", team.root.join(SETTINGS_FILE).display())));
            }
        };
        Ok(Home { team, store })
    }

    pub fn real_team(&self) -> Option<&Team> {
        Some(&self.team).filter(|team| !team.solo)
    }

    /// The folder that holds `memories/`. With no team that is the store, which sandboxes hide.
    pub fn pages(&self) -> &Path {
        self.real_team().map_or(&self.store, |team| &team.root)
    }
}
