//! The team's own files, and its projects.

use th_error::Result;
use th_git::{Git, Repo};
use th_team::{SECRETS_FILE, SETTINGS_FILE, Secrets, Team};
use th_upkeep::refresh::{State, refresh};

use crate::Check;

pub fn examine(check: &mut Check, team: &Team) -> Result<String> {
    let workflows =
        th_workflow::names(team).into_iter().filter_map(|name| th_workflow::find(team, &name).err());
    Secrets::of(team).err().into_iter().chain(workflows).for_each(|error| check.fail(error));
    for persona in team.roster.all() {
        if !persona.prompt_file.is_file() {
            let fix = format!("write it, or run `th-init --persona '{}' --yes`", persona.name);
            check.warn(format!("{} has no prompt in {}", persona.name, persona.prompt_file.display()), fix);
        }
        let project = team.project(persona, None);
        let place = project.display();
        if !project.is_dir() {
            check.problem(
                format!("the project {place} is not a folder"),
                format!("restore it, or correct `project` in {SETTINGS_FILE}"),
            );
            continue;
        }
        // Without git, the check of programs has the better message.
        match Repo::holding(&project) {
            Ok(Some(repo)) if repo.git().commit("HEAD")?.is_none() => {
                check.problem(
                    format!("the project {place} has no commit"),
                    "make one, for tasks to start from",
                );
            }
            Ok(None) => check.warn(
                format!("the project {place} is not in git, so agents edit it in place"),
                "run `git init` there, and commit",
            ),
            Err(error) if which::which("git").is_ok() => check.fail(error),
            _ => {}
        }
    }
    if Git::at(&team.root).run(&["ls-files", "--", SECRETS_FILE]).is_ok_and(|listed| !listed.is_empty()) {
        let fix =
            format!("run `git rm --cached {SECRETS_FILE}`, and replace every secret that was committed");
        check.problem(format!("{SECRETS_FILE} is tracked by git"), fix);
    }
    let names: Vec<&str> = team.roster.all().iter().map(|persona| persona.name.as_str()).collect();
    Ok(format!("{} has {}", team.name(), names.join(", ")))
}

pub fn shipped(check: &mut Check, team: &Team) -> Result<String> {
    let mut behind = Vec::new();
    for file in refresh(team, false) {
        match file.state {
            State::Added | State::Updated | State::Removed => behind.push(file.path),
            State::Failed { error } => check.fail(error.at(file.path)),
            State::Current | State::Edited { .. } => {}
        }
    }
    if !behind.is_empty() {
        check.warn(format!("missing or out of date: {}", behind.join(", ")), "run `th-init refresh`");
    }
    Ok("the skills, the hooks and .gitignore are in place".into())
}
