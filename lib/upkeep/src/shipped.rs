//! The texts that th puts in a team and keeps up to date.
//!
//! Each ends with a seal of its own content, so that the file alone says whether anyone has edited it. That
//! holds through a clone, a move and an upgrade, with no list of past versions.

use uuid::Uuid;

pub const SKILLS_DIR: &str = ".claude/skills";
/// Codex looks here, and Claude Code in [`SKILLS_DIR`]. OpenCode looks in both.
pub const SKILLS_LINK: (&str, &str) = (".agents/skills", "../.claude/skills");
pub const CLAUDE_FILE: (&str, &str) = ("CLAUDE.md", "@AGENTS.md\n");
pub const HOOKS_FILE: (&str, &str) =
    (".claude/settings.json", include_str!("../../../tools/th-init/templates/settings.json"));
pub const IGNORED: [&str; 4] = ["/.th/", "/configs/.env", "/th-report.html", "/work/"];

macro_rules! skills {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../../skills/", $name, "/SKILL.md")))),*]
    };
}

const SKILLS: &[(&str, &str)] =
    skills!["th-basics", "queue-work", "drive-journal", "drive-unattended", "append-steps", "notify"];
const MEMORY_SKILLS: &[(&str, &str)] = skills!["search-memory", "sweep-memory", "learn"];
const SEAL: &str = "<!-- `th-init refresh` updates this file until you edit it. ";

/// Each file's path in the team's folder, and its sealed text.
pub fn files(has_memory: bool) -> Vec<(String, String)> {
    let skills = SKILLS.iter().chain(MEMORY_SKILLS.iter().filter(|_| has_memory));
    let skills = skills.map(|(name, text)| (format!("{SKILLS_DIR}/{name}/SKILL.md"), *text));
    let all = [("AGENTS.md".into(), include_str!("AGENTS.md.in"))].into_iter().chain(skills);
    all.map(|(path, text)| (path, sealed(text))).collect()
}

fn sealed(text: &str) -> String {
    let hash = Uuid::new_v5(&Uuid::NAMESPACE_URL, text.as_bytes()).simple().to_string();
    format!("{text}\n{SEAL}{hash:.12} -->\n")
}

/// The text without its seal, and without the line ends that a checkout on Windows gives it.
pub(crate) fn content(text: &str) -> String {
    let text = text.replace("\r\n", "\n");
    let lines = text.lines().filter(|line| !line.starts_with(SEAL));
    lines.collect::<Vec<_>>().join("\n").trim_end().to_owned() + "\n"
}

/// Whether some version of th wrote this, edited since or not.
pub fn has_seal(text: &str) -> bool {
    text.lines().any(|line| line.starts_with(SEAL))
}

pub(crate) fn is_unedited(text: &str) -> bool {
    sealed(&content(text)).trim_end() == text.replace("\r\n", "\n").trim_end()
}
