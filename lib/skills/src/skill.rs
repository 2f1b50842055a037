//! A learned skill, and the files that it is written as.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub const MAIN_FILE: &str = "SKILL.md";

/// Texts by their paths in a skill's folder.
pub type Files = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub group: String,
    pub body: String,
    pub files: Files,
    pub stage: Stage,
    /// Its opportunities are counted from then.
    pub since: Timestamp,
    /// The ledger's latest entry that changed its text.
    pub changed: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[default]
    Probation,
    Mature,
    Archived,
}

impl Skill {
    pub fn is_live(&self) -> bool {
        self.stage != Stage::Archived
    }

    /// Code writes the front matter, so no answer can grant itself tools or hooks there.
    pub fn on_disk(&self) -> Files {
        if !self.is_live() {
            return Files::new();
        }
        let Skill { name, description, group, body, .. } = self;
        let head = format!(
            "name: {}\ndescription: {}\nmetadata:\n  author: th-learn\n  group: {}",
            json!(name),
            json!(description),
            json!(group)
        );
        self.files
            .clone()
            .into_iter()
            .chain([(MAIN_FILE.into(), format!("---\n{head}\n---\n\n{}\n", body.trim()))])
            .collect()
    }

    /// The texts in it that something might run.
    pub fn scripts(&self) -> impl Iterator<Item = &String> {
        let files = self.files.iter().filter(|(path, text)| is_script(path, text)).map(|(_, text)| text);
        // Claude Code runs these as it loads the skill.
        let runs_commands =
            |body: &&String| ["!`", "```!", "~~~!"].iter().any(|opening| body.contains(opening));
        files.chain(Some(&self.body).filter(runs_commands))
    }
}

pub fn is_script(path: &str, text: &str) -> bool {
    !(path.ends_with(".md") || path.ends_with(".txt"))
        || path.starts_with("scripts/")
        || text.starts_with("#!")
}

/// What is on disk for a skill that may not exist.
pub fn on_disk(skill: Option<&Skill>) -> Files {
    skill.map(Skill::on_disk).unwrap_or_default()
}
