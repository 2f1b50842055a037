//! th-init: creates, checks, upgrades and removes a team folder.

mod choices;
mod dismiss;
mod import;
mod layout;
mod manifest;
mod question;
mod roster;
mod units;
mod upkeep;
mod writer;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use choices::Choices;
use serde::Serialize;
use th_cli::{Answer, Args, Out, Page, Record, Tone, Tool, Verb};
use th_error::Result;
use th_team::{PERSONAS_FILE, Team};
use writer::Writer;

const TOOL: Tool = Tool {
    name: "th-init",
    about: "create, check, upgrade and remove a team folder",
    manual: "Makes the folder that --team names into a team, or adds a persona if it is one already. On a terminal \
it asks about whatever the flags leave open; with --yes, or with no terminal, it takes the defaults.

It writes only files that are missing, apart from adding the persona's entry to configs/personas.yaml, so it \
is safe to run again. If it fails, it takes back what it wrote.

The verbs look after a team that exists. doctor exits with 1 if it finds a problem, and import if there is \
something that it cannot take. A backup leaves out configs/.env, and any project outside the team's folder.",
    verbs: &[Verb {
        name: "",
        operands: "",
        about: "Create a team, or add a persona to one.",
        flags: choices::FLAGS,
        examples: &[
            "th-init --team tigers --persona chief --project ~/src/shop --yes",
            "th-init --persona scout --vendor codex --access read --yes",
        ],
        run,
    }, upkeep::DOCTOR, upkeep::REFRESH, upkeep::BACKUP, upkeep::RESTORE, dismiss::DISMISS, import::IMPORT,
    manifest::MANIFEST, units::UNITS],
};

fn main() -> ExitCode {
    th_proc::serve_as_helper();
    th_cli::main(&TOOL)
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "team")]
struct Made {
    dir: PathBuf,
    persona: String,
    project: PathBuf,
    /// The files written, from the team's folder.
    written: Vec<PathBuf>,
    next: Vec<String>,
}

fn run(args: &Args, out: &Out) -> Result<Answer> {
    let choices = Choices::gather(args)?;
    let roster = roster::with_persona(&choices)?;
    let mut writer = Writer::new(&choices.root);
    layout::write(&mut writer, &choices)?;
    // Last, because this file is what makes the folder a team.
    roster.map_or(Ok(()), |text| writer.replace(PERSONAS_FILE, &text))?;
    let written = writer.keep();

    let team = Team::open(&choices.root)?;
    let persona = team.roster.pick(Some(&choices.persona))?;
    let (project, next) = (team.project(persona, None), next_steps(&team, &persona.name));
    out.emit(&Made { dir: team.root.clone(), persona: persona.name.clone(), project, written, next });
    Ok(Answer::Yes)
}

fn next_steps(team: &Team, persona: &str) -> Vec<String> {
    let quote = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
    let here = std::env::current_dir().unwrap_or_default();
    let way_there = team.root.trim_prefix(&here);
    let is_default = team.roster.pick(None).is_ok_and(|default| default.name == persona);
    let who = if is_default { String::new() } else { format!(" --persona {}", quote(persona)) };
    let change_folder =
        (way_there != Path::new("")).then(|| format!("cd {}", quote(&way_there.to_string_lossy())));
    let work = [
        format!("th-journal new \"What to do\" --check 'the command that proves it'{who}"),
        "th-run drive --until-idle".into(),
    ];
    change_folder.into_iter().chain(work).collect()
}

impl Record for Made {
    fn show(&self, page: &mut Page) {
        for file in &self.written {
            page.line(Tone::Quiet, format_args!("wrote {}", file.display()));
        }
        page.put(Tone::Good, &self.persona)
            .line(Tone::Plain, format_args!(" is on the team in {}", self.dir.display()));
        page.line(Tone::Plain, format_args!("and works on {}.", self.project.display()));
        page.end().line(Tone::Strong, "Next:").block("  ", &self.next.join("\n"));
    }
}
