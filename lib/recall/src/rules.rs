//! Finds the rules that bear on a file.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use th_error::{Cannot, Result};
use th_journal::Journal;
use th_memory::Home;
use th_notes::Notes;
use th_notes::rules::{PROJECT_FILE, Sources};

use crate::Reply;
use crate::records::Found;

#[derive(Serialize, Deserialize)]
pub struct Rules {
    /// Relative to the project.
    pub path: PathBuf,
    /// `None` is the operator's own checkout, in which an agent of `persona` cannot have changed the rules.
    pub project: Option<PathBuf>,
    pub persona: Option<String>,
    pub task: Option<String>,
}

impl Rules {
    /// The project is the nearest folder above `file` with rules, or else with a repository.
    pub fn of_file(file: &Path, task: Option<String>) -> Result<Rules> {
        let here = std::env::current_dir().cannot("find", "the current folder")?;
        let mut plain = PathBuf::new();
        for part in here.join(file).components() {
            if part == Component::ParentDir {
                plain.pop();
            } else {
                plain.push(part);
            }
        }
        let holding = |name| plain.ancestors().find(|dir| dir.join(name).exists());
        let project = holding(PROJECT_FILE).or_else(|| holding(".git")).unwrap_or(&here);
        Ok(Rules {
            path: plain.trim_prefix(project).into(),
            project: Some(project.into()),
            persona: None,
            task,
        })
    }

    pub(crate) fn run(&self, home: &Home) -> Result<Reply> {
        let team = &home.team;
        let task = self.task.as_ref().map(|id| Journal::open(team)?.get(id)).transpose()?;
        // A path given in the team's folder means one in the project that the team works on.
        let project = match self.project.as_ref().filter(|dir| **dir != team.root) {
            Some(project) => project.clone(),
            None => team.project(
                team.roster.pick(self.persona.as_deref())?,
                task.as_ref().and_then(|task| task.project.as_deref()),
            ),
        };
        let task = task.as_ref().map(|task| (task.id.as_str(), task.brief.as_str()));
        let rules =
            Sources { task, project: &project, notes: &Notes::at(home.pages()) }.rules_for(&self.path)?;
        Ok(Reply { found: rules.into_iter().map(Found::Rule).collect(), warning: None })
    }
}
