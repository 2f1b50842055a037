//! `th-init units`: the team's systemd user units.

mod environment;
mod render;

use std::fs;
use std::path::{Path, PathBuf};

use render::{Description, Feature, File, Site};
use serde::Serialize;
use th_cli::{Answer, Args, Flag, Out, Page, Record, TEAM, Tone, Value, Verb};
use th_error::{Cannot, Error, Result};
use th_team::{Secrets, Team, dirs, read_optional};
use th_upkeep::units::{reach_manager, systemctl, user_dir};
use uuid::Uuid;

use crate::writer::Writer;

const OUT: Flag = Flag::with("out", Value::Dir, "Write the unit files into DIR.");
const INSTALL: Flag = Flag::switch("install", "Write them for this user, enable them, and start them anew.");

pub const UNITS: Verb = Verb {
    name: "units",
    operands: "",
    about: "Write the systemd user units that keep the team running.",
    flags: &[OUT, INSTALL],
    examples: &["th-init units --install", "th-init units --out units"],
    run,
};

#[derive(Serialize)]
#[serde(tag = "type", rename = "units")]
struct Written {
    dir: PathBuf,
    written: Vec<String>,
    started: Vec<String>,
    notes: Vec<&'static str>,
}

fn run(args: &Args, out: &Out) -> Result<Answer> {
    let installs = args.has(&INSTALL);
    let dir = match args.path(&OUT) {
        Some(dir) if !installs => std::path::absolute(dir).cannot("find", dir.display())?,
        None if installs => user_dir()?,
        _ => return Err(args.usage("give either --out DIR or --install")),
    };
    let team = Team::find(args.path(&TEAM))?;
    // The caller's environment does not reach a unit, so only the file counts.
    let has_token =
        Secrets::in_file_of(&team)?.all().any(|(name, value)| name == "SLACK_APP_TOKEN" && !value.is_empty());
    let (wanted, unwanted) = plan(&team, has_token)?;
    let mut stale = Vec::new();
    for file in unwanted {
        if holds_our_file(&dir, &file, &team)? {
            stale.push(file);
        }
    }
    wanted.iter().try_for_each(|file| holds_our_file(&dir, file, &team).map(drop))?;

    if installs {
        reach_manager()?;
        if !stale.is_empty() {
            systemctl(&["disable", "--now"], &enabled(&stale))?;
        }
    }
    let mut writer = Writer::new(&dir);
    for file in &wanted {
        writer.replace(&file.name, &sealed(&file.text, &team))?;
    }
    writer.keep();
    stale.iter().try_for_each(|file| fs::remove_file(dir.join(&file.name)).cannot("remove", &file.name))?;

    let (mut started, mut notes) = (Vec::new(), Vec::new());
    if team.settings.slack && !has_token {
        notes.push(
            "There is no bridge, since configs/.env has no SLACK_APP_TOKEN. Run this again when it has.",
        );
    }
    if installs {
        started = enabled(&wanted);
        systemctl(&["enable"], &started)?;
        systemctl(&["restart"], &started)?;
        notes.push("To start at boot and go on after you log out, turn on lingering: loginctl enable-linger");
    }
    out.emit(&Written { dir, written: wanted.into_iter().map(|file| file.name).collect(), started, notes });
    Ok(Answer::Yes)
}

/// The files that the team needs, and those that it does not.
fn plan(team: &Team, has_token: bool) -> Result<(Vec<File>, Vec<File>)> {
    let fleet = dirs::resolve(&std::env::current_exe().cannot("find", "this program")?)?.with_file_name("");
    let fleet = fleet.components().as_path();
    let environment = environment::of(team, fleet)?;
    let site =
        Site { team: team.name(), fleet, environment: &environment, drain: team.settings.limits.drain };
    let (description, mut wanted, mut unwanted) = (Description::built_in(), Vec::new(), Vec::new());
    for (name, unit) in &description.units {
        let is_wanted = unit.needs.is_none_or(|feature| match feature {
            Feature::Slack => team.settings.slack && has_token,
            Feature::Memory => team.settings.memory,
        });
        if is_wanted && !fleet.join(&unit.command[0]).is_file() {
            let message = format!("`{}` is not beside th-init in {}", unit.command[0], fleet.display());
            return Err(Error::new("missing-program", message).hint("install all the tools in one folder"));
        }
        if is_wanted { &mut wanted } else { &mut unwanted }.extend(description.files(name, unit, &site)?);
    }
    Ok((wanted, unwanted))
}

/// The seal shows later that the file is this team's, and as it was written.
fn sealed(text: &str, team: &Team) -> String {
    let seal = Uuid::new_v5(&Uuid::NAMESPACE_URL, format!("{}\n{text}", team.root.display()).as_bytes());
    format!("# Written by th-init units ({seal}). Change it with `systemctl --user edit`.\n{text}")
}

/// False if there is no such file yet.
fn holds_our_file(dir: &Path, file: &File, team: &Team) -> Result<bool> {
    let path = dir.join(&file.name);
    let Some(found) = read_optional(&path)? else { return Ok(false) };
    if found.split_once('\n').is_some_and(|(_, text)| sealed(text, team) == found) {
        return Ok(true);
    }
    Err(Error::new("exists", format!("{} was edited, or is another team's of the same name", path.display()))
        .hint("remove it, and keep your changes in a drop-in; or rename one team's folder"))
}

fn enabled(files: &[File]) -> Vec<String> {
    files.iter().filter(|file| file.is_enabled).map(|file| file.name.clone()).collect()
}

impl Record for Written {
    fn show(&self, page: &mut Page) {
        for name in &self.written {
            page.line(Tone::Quiet, format_args!("wrote {}", self.dir.join(name).display()));
        }
        for name in &self.started {
            page.put(Tone::Good, "started ").line(Tone::Plain, name);
        }
        for note in &self.notes {
            page.line(Tone::Attention, note);
        }
    }
}
