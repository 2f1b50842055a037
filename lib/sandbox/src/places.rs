//! The places on a machine that a box treats specially.

use std::path::PathBuf;

use th_error::Result;
use th_team::{SECRETS_FILE, STATE_DIR, Team, dirs};

const SECRETS_IN_HOME: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker/config.json",
    ".git-credentials",
    ".netrc",
    ".pgpass",
    ".pg_service.conf",
    ".postgresql",
    ".password-store",
    ".claude.json",
];
const SECRETS_IN_CONFIG: &[&str] = &[
    "gh",
    "gcloud",
    "glab-cli",
    "git/credentials",
    "opencode/opencode.json",
    "opencode/opencode.jsonc",
    "opencode/config.json",
];
const SECRETS_IN_DATA: &[&str] = &["keyrings", "opencode/auth.json", "opencode/mcp-auth.json"];
const REGISTRY_LOGINS: &[&str] = &[
    ".npmrc",
    ".pypirc",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".gradle/gradle.properties",
];

/// The secrets of the team, the operator and the vendors that exist now.
pub fn secrets(team: &Team, allow_registry_logins: bool) -> Result<Vec<PathBuf>> {
    let home = dirs::home()?;
    let relocatable =
        |variable, default| [dirs::from_env(variable), Some(home.join(default))].into_iter().flatten();
    let mut groups: Vec<(PathBuf, &[&str])> = vec![
        (team.root.clone(), &[SECRETS_FILE, STATE_DIR]),
        (home.clone(), SECRETS_IN_HOME),
        (home.clone(), if allow_registry_logins { &[] } else { REGISTRY_LOGINS }),
        (dirs::xdg("XDG_CONFIG_HOME", ".config")?, SECRETS_IN_CONFIG),
        (dirs::xdg("XDG_DATA_HOME", ".local/share")?, SECRETS_IN_DATA),
    ];
    let claude: &[&str] = &[".credentials.json", ".claude.json", "settings.json", "backups"];
    groups.extend(relocatable("CLAUDE_CONFIG_DIR", ".claude").map(|dir| (dir, claude)));
    let codex: &[&str] = &["auth.json", ".credentials.json", "config.toml", ".env"];
    groups.extend(relocatable("CODEX_HOME", ".codex").map(|dir| (dir, codex)));
    let paths = groups.into_iter().flat_map(|(dir, names)| names.iter().map(move |name| dir.join(name)));
    // The memory of all the user's conversations is there. It is made now, as a box hides only what exists.
    let solo = dirs::private(dirs::solo()?.join(STATE_DIR)).ok();
    let backups = dirs::private(dirs::backups()?).ok();
    // Each unit of a user can read the credentials of its others, and the bridge's are the Slack tokens.
    let of_units = dirs::from_env("XDG_RUNTIME_DIR").into_iter().chain(["/run".into()]);
    let credentials =
        of_units.map(|dir| dir.join("credentials")).chain(dirs::from_env("CREDENTIALS_DIRECTORY"));
    Ok(existing(paths.chain(solo).chain(backups).chain(credentials)))
}

/// What steers the team, for when its folder lies inside the project.
pub fn team_files(team: &Team) -> Vec<PathBuf> {
    let names = [
        "AGENTS.md",
        "CLAUDE.md",
        "configs",
        "personas",
        "charter",
        "workflow",
        "memories",
        ".claude",
        ".agents",
    ];
    existing(names.iter().map(|name| team.root.join(name)))
}

/// `$TMPDIR`, unless the vendors' sandboxes, which put sockets and shell commands there, would trip on it.
pub fn temporary() -> Result<PathBuf> {
    let is_tame = |dir: &PathBuf| {
        dir.to_str().is_some_and(|dir| {
            dir.len() <= 40 && dir.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c))
        })
    };
    dirs::resolve(&std::env::temp_dir())
        .ok()
        .filter(is_tame)
        .map_or_else(|| dirs::resolve("/tmp".as_ref()), Ok)
}

pub struct Caches {
    pub writable: Vec<PathBuf>,
    pub variables: Vec<(&'static str, PathBuf)>,
}

/// The operator's own builds run what is in their caches. So tools that can be pointed elsewhere
/// get caches of the team's, and the others' stay read-only unless there is a network to fill them.
pub fn caches(team: &Team, network: bool) -> Result<Caches> {
    const MOVED: &[(&str, &str)] = &[
        ("npm_config_cache", "npm"),
        ("npm_config_store_dir", "pnpm"),
        ("YARN_CACHE_FOLDER", "yarn"),
        ("PIP_CACHE_DIR", "pip"),
        ("UV_CACHE_DIR", "uv"),
        ("GOCACHE", "go-build"),
        ("GRADLE_USER_HOME", "gradle"),
    ];
    /// A tool's home, and its downloads there. A check with no network relies on finding those.
    const SHARED: &[(&str, &str, &[&str])] = &[
        ("CARGO_HOME", ".cargo", &["registry", "git"]),
        ("GOPATH", "go", &["pkg"]),
        ("MAVEN_USER_HOME", ".m2", &["repository", "wrapper"]),
    ];
    let own =
        dirs::resolve(&dirs::private(dirs::xdg("XDG_CACHE_HOME", ".cache")?.join("th").join(team.name()))?)?;
    let mut variables: Vec<_> =
        MOVED.iter().map(|(variable, folder)| (*variable, own.join(folder))).collect();
    let mut writable = vec![own.clone()];
    for (variable, default, downloads) in SHARED {
        let tool_home = dirs::from_env(variable).unwrap_or(dirs::home()?.join(default));
        if !tool_home.is_dir() {
            variables.push((variable, own.join(default)));
        } else if network {
            writable
                .extend(existing(downloads.iter().filter_map(|dir| dirs::private(tool_home.join(dir)).ok())));
        }
    }
    Ok(Caches { writable, variables })
}

fn existing(paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut found: Vec<PathBuf> = paths.filter_map(|path| dirs::resolve(&path).ok()).collect();
    found.sort();
    found.dedup_by(|inner, outer| inner.starts_with(outer));
    found
}
