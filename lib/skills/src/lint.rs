//! What every learned skill must satisfy, whether it was created, patched or merged.

use th_error::Result;
use th_notes::text::{clipped, is_invisible};
use th_reflect::{at_most, bad_answer, within};

use crate::skill::{MAIN_FILE, Skill};

const LONGEST_TEXT: usize = 8000;

pub fn skill(skill: &Skill, is_global: bool) -> Result<()> {
    let Skill { description, group, body, files, .. } = skill;
    name("name", &skill.name).and(name("group", group))?;
    within("description", description, 300).and(within("body", body, LONGEST_TEXT))?;
    if description.contains(['\n', '\r', '<', '>']) || description.contains("---") {
        return Err(bad_answer(
            "`description` is front matter: one line, with no angle bracket and no `---`",
        ));
    } else if body.trim_start().starts_with("---") {
        return Err(bad_answer("`body` has front matter of its own"));
    }
    at_most("files", files.len(), 8)?;
    for (file, text) in files {
        path(file).and(within(file, text, LONGEST_TEXT))?;
        if files.keys().any(|other| other.starts_with(&format!("{file}/"))) {
            return Err(bad_answer(format!("`{file}` is both a file and a folder")));
        } else if !body.contains(file) {
            return Err(bad_answer(format!("`body` never mentions the file `{file}`")));
        }
    }
    for text in [&skill.name, description, body].into_iter().chain(files.values()) {
        if th_redact::redact(text) != *text {
            return Err(bad_answer("the skill holds something that looks like a secret"));
        } else if text.contains(is_invisible) {
            return Err(bad_answer("the skill holds characters that a reader cannot see"));
        } else if is_global && ["/home/", "/Users/", "/root/"].iter().any(|home| text.contains(home)) {
            return Err(bad_answer("a global skill names a path in a home folder"));
        }
    }
    Ok(())
}

/// As the agent CLIs want a skill's name, which is also its folder's.
pub fn name(field: &str, name: &str) -> Result<()> {
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    };
    // A number names an entry of the ledger.
    if name.len() <= 64 && name.split('-').all(is_word) && name.parse::<i64>().is_err() {
        return Ok(());
    }
    Err(bad_answer(format!(
        "`{field}` is `{}`, and not lower-case words joined by hyphens",
        clipped(name, 80)
    )))
}

fn path(path: &str) -> Result<()> {
    let is_plain = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric()) && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
            // Each of these would be loaded as instructions.
            && ![MAIN_FILE, "AGENTS.md", "CLAUDE.md"].iter().any(|special| part.eq_ignore_ascii_case(special))
    };
    if path.len() <= 100 && path.split('/').count() <= 3 && path.split('/').all(is_plain) {
        return Ok(());
    }
    Err(bad_answer(format!("`{}` is not a plain path inside the skill's folder", clipped(path, 80))))
}
