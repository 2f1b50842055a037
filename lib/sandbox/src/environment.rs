//! Sorts variables into those for commands, those for the agent CLI alone, and those for nobody.

use std::env;

use th_proc::Env;
use th_team::{Access, Rights, Secrets};

/// They tie a process to the session, service or task that started th.
const OF_THE_CALLER: &[&str] = &[
    "AGENT",
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_MESSAGING_SOCKET",
    "CLAUDE_CODE_MESSAGING_TOKEN",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_EFFORT",
    "CLAUDE_PID",
    "CODEX_CI",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "CODEX_SESSION_ID",
    "CODEX_THREAD_ID",
    "CODEX_TOOL_CALL_ID",
    "CREDENTIALS_DIRECTORY",
    "INVOCATION_ID",
    "JOURNAL_STREAM",
    "NOTIFY_SOCKET",
    "OPENCODE",
    "OPENCODE_PID",
    "TH_JOURNAL",
    "TH_NOTIFY_WEBHOOK",
    "TH_PERSONA",
    "TH_SLACK_CHANNEL",
    "TH_SLACK_THREAD",
    "TH_SPOOL",
    "TH_TASK",
    "TH_TEAM",
    "WATCHDOG_PID",
    "WATCHDOG_USEC",
];
const VENDOR_PREFIXES: &[&str] = &["ANTHROPIC_", "CLAUDE_", "OPENAI_", "CODEX_", "OPENCODE_"];

/// A variable that would make a vendor bill an API account in place of the login.
pub fn is_api_key(name: &str) -> bool {
    name.ends_with("_API_KEY") || name == "ANTHROPIC_AUTH_TOKEN"
}

/// The environment of commands, and what is withheld from them.
pub fn split(secrets: &Secrets, rights: &Rights) -> (Env, Env) {
    let (mut shared, mut withheld) = (Env::new(), Env::new());
    let mut all: Env = env::vars_os().collect();
    all.extend(secrets.all().map(|(name, value)| (name.into(), value.into())));
    for (name, value) in all {
        let text = name.to_string_lossy();
        match audience(&text, secrets.holds(&text), rights) {
            Audience::Commands => shared.insert(name, value),
            // Claude Code refuses to start when told to withhold a name such as `npm_config_//host/:_authToken`.
            Audience::AgentCli if is_identifier(&text) => withheld.insert(name, value),
            Audience::AgentCli | Audience::Nobody => None,
        };
    }
    // So that an agent finds the fleet, however th itself was found.
    if let Some(fleet) = env::current_exe().ok().as_deref().and_then(|program| program.parent()) {
        let path = shared.entry("PATH".into()).or_insert_with(|| "/usr/bin:/bin".into());
        path.extend([":".as_ref(), fleet.as_os_str()]);
    }
    (shared, withheld)
}

#[derive(Debug, PartialEq)]
enum Audience {
    Commands,
    AgentCli,
    Nobody,
}

fn audience(name: &str, is_team_secret: bool, rights: &Rights) -> Audience {
    if name.starts_with("SLACK_")
        || OF_THE_CALLER.contains(&name)
        || th_git::REDIRECTING_VARIABLES.contains(&name)
    {
        Audience::Nobody
    } else if rights.env.iter().any(|granted| granted == name) {
        Audience::Commands
    } else if is_api_key(name) {
        Audience::AgentCli
    } else if is_team_secret {
        let for_a_vendor = VENDOR_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        if for_a_vendor { Audience::AgentCli } else { Audience::Nobody }
    } else if rights.access != Access::Full && looks_secret(name) {
        Audience::AgentCli
    } else {
        Audience::Commands
    }
}

fn is_identifier(name: &str) -> bool {
    !name.starts_with(|c: char| c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn looks_secret(name: &str) -> bool {
    const ENDINGS: &[&str] = &[
        "KEY",
        "TOKEN",
        "PASSWORD",
        "PASSWD",
        "CREDENTIALS",
        "_PASS",
        "_PAT",
        "_PWD",
        "_AUTH",
        "_AUTH_SOCK",
    ];
    let name = name.to_uppercase();
    name.contains("SECRET")
        || name == "OPENCODE_CONFIG_CONTENT"
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::Audience::*;
    use super::*;

    #[test]
    fn each_variable_reaches_only_those_who_need_it() {
        let boxed = Rights { env: vec!["NPM_TOKEN".into(), "SLACK_BOT_TOKEN".into()], ..Rights::default() };
        let full = Rights { access: Access::Full, ..Rights::default() };
        for (name, is_team_secret, in_box, with_full_access) in [
            ("LANG", false, Commands, Commands),
            ("GIT_CONFIG_KEY_0", false, Commands, Commands),
            ("GITHUB_TOKEN", false, AgentCli, Commands),
            ("SSH_AUTH_SOCK", false, AgentCli, Commands),
            ("ANTHROPIC_API_KEY", false, AgentCli, AgentCli),
            ("CLAUDE_CODE_OAUTH_TOKEN", true, AgentCli, AgentCli),
            ("DATABASE_URL", true, Nobody, Nobody),
            ("NPM_TOKEN", true, Commands, Nobody),
            ("SLACK_BOT_TOKEN", false, Nobody, Nobody),
            ("CLAUDECODE", false, Nobody, Nobody),
        ] {
            assert_eq!(audience(name, is_team_secret, &boxed), in_box, "{name}");
            assert_eq!(audience(name, is_team_secret, &full), with_full_access, "{name}");
        }
    }
}
