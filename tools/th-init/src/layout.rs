//! The files and folders of a team.

use std::path::Path;

use th_error::Result;
use th_git::Git;
use th_team::{SECRETS_FILE, SETTINGS_FILE, yaml};
use th_upkeep::shipped::{self, CLAUDE_FILE, HOOKS_FILE, IGNORED, SKILLS_LINK};

use crate::choices::Choices;
use crate::writer::Writer;

const SHARED: u32 = 0o666;
const PRIVATE: u32 = 0o600;

/// Writes whatever is missing, except the personas file.
pub fn write(writer: &mut Writer, choices: &Choices) -> Result<()> {
    let is_new = choices.existing.is_none();
    let known = choices.existing.as_ref().and_then(|team| team.roster.pick(Some(&choices.persona)).ok());
    let name = known.map_or(choices.persona.as_str(), |persona| &persona.name);
    let traits = choices
        .traits
        .as_deref()
        .unwrap_or("You make small, well-tested changes, and say plainly what is left to do.");
    // Where an existing team keeps its prompts is its own choice.
    let prompts = choices.existing.as_ref().map_or(Path::new("personas"), |team| &team.roster.prompts);
    let prompt_file =
        known.map_or(prompts.join(name).join("prompt.md"), |persona| persona.prompt_file.clone());
    writer.file(
        prompt_file,
        &format!("You are {name}, a software engineer on this team.\n\n{traits}\n"),
        SHARED,
    )?;
    if choices.memory {
        writer.folder(Path::new("memories").join(name))?;
    }
    if let Some(goal) = &choices.goal {
        writer.file("charter/goal.md", &format!("# The team's goal\n\n{goal}\n"), SHARED)?;
    }
    for folder in ["charter", "knowledge", "workflow"] {
        writer.folder(folder)?;
    }
    for (path, text) in shipped::files(choices.memory) {
        writer.file(path, &text, SHARED)?;
    }
    writer.link(SKILLS_LINK.0, SKILLS_LINK.1)?;
    for (path, text) in [CLAUDE_FILE, HOOKS_FILE, (".gitignore", &(IGNORED.join("\n") + "\n"))] {
        writer.file(path, text, SHARED)?;
    }
    let slack = if choices.slack { include_str!("../templates/slack.env") } else { "" };
    writer.file(SECRETS_FILE, &[include_str!("../templates/env"), slack].concat(), PRIVATE)?;
    if is_new {
        writer.file(SETTINGS_FILE, &settings(choices), SHARED)?;
    }
    let project = choices.existing.as_ref().map_or(Path::new("work"), |team| &team.settings.project);
    if choices.project.is_none() && project == Path::new("work") {
        own_project(writer)?;
    }
    Ok(())
}

/// Makes `work/`, the project of a team that names none, unless it is there.
pub fn own_project(writer: &mut Writer) -> Result<()> {
    writer.whole_folder("work", |dir| {
        let git = Git::at(dir).committing_as("th");
        git.run(&["init", "--quiet", "--initial-branch=main"])?;
        git.run(&["commit", "--quiet", "--allow-empty", "-m", "Start the project"]).map(drop)
    })
}

fn settings(choices: &Choices) -> String {
    let project = choices.project.as_ref().map_or("work".into(), |dir| yaml::quote(&dir.to_string_lossy()));
    let switched_off = [("slack: false\n", choices.slack), ("memory: false\n", choices.memory)];
    let switches: String = switched_off.iter().filter(|(_, is_on)| !is_on).map(|(line, _)| *line).collect();
    format!("project: {project}\n{switches}{}", include_str!("../templates/team.yaml"))
}
