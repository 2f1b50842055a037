//! The environment of the units: enough of the caller's for a cold boot to find what a shell finds.

use std::collections::HashSet;
use std::env;
use std::path::{Path, PathBuf};

use th_error::{Cannot, Error, Result};
use th_team::{Team, dirs};

/// They say where logins, worktrees and toolchains are. None holds a secret.
const CARRIED: [&str; 11] = [
    "CARGO_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GOPATH",
    "LANG",
    "RUSTUP_HOME",
    "SSL_CERT_FILE",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
];

/// Fails now, with someone to read it, on what would otherwise fail at night.
pub fn of(team: &Team, fleet: &Path) -> Result<Vec<(&'static str, String)>> {
    team.roster.all().iter().try_for_each(th_agent::check)?;
    which::which("git")
        .map_err(|_| Error::new("missing-program", "`git` is not on the PATH").hint("install it"))?;
    let own = [("TH_TEAM", team.root.display().to_string()), ("PATH", path(fleet)?)];
    let carried = CARRIED.into_iter().filter_map(|name| Some((name, env::var(name).ok()?)));
    Ok(own.into_iter().chain(carried).collect())
}

/// All of the caller's folders stay, because checks need the project's tools as well as ours.
fn path(fleet: &Path) -> Result<String> {
    let inherited = env::var_os("PATH").unwrap_or_default();
    let mut seen = HashSet::new();
    let folders = [fleet.into()].into_iter().chain(env::split_paths(&inherited).filter_map(lasting));
    let joined = env::join_paths(folders.filter(|folder| seen.insert(folder.clone())));
    Ok(joined.map_err(std::io::Error::other).cannot("put on a PATH", fleet.display())?.display().to_string())
}

/// Version managers put links of one shell's on the PATH. Other links stay, since upgrades move them.
fn lasting(folder: PathBuf) -> Option<PathBuf> {
    let is_fleeting = dirs::from_env("XDG_RUNTIME_DIR").is_some_and(|runtime| folder.starts_with(runtime))
        || folder.iter().any(|part| part == "fnm_multishells");
    let folder = if is_fleeting { folder.canonicalize().ok()? } else { folder };
    (folder.is_absolute() && folder.is_dir()).then_some(folder)
}
