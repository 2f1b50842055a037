//! What to make: from the flags, then from questions, then from the defaults.

use std::io::{self, IsTerminal};
use std::path::{Component, Path, PathBuf};

use th_cli::{Args, Flag, TEAM, Value};
use th_error::{Error, Result};
use th_team::{Access, Billing, PERSONAS_FILE, Team, Vendor, check_name, dirs};

use crate::question::ask;

const PERSONA: Flag = Flag::with("persona", Value::Text("NAME"), "The persona to add (default: chief).");
const VENDOR: Flag =
    Flag::with("vendor", Value::Text("VENDOR"), "claude, codex, opencode or command (default: claude).");
const COMMAND: Flag =
    Flag::with("command", Value::Text("COMMAND"), "The program of a `command` persona, with its arguments.");
const MODEL: Flag =
    Flag::with("model", Value::Text("MODEL"), "The model (default: the vendor's own choice).");
const BILLING: Flag =
    Flag::with("billing", Value::OneOf(Billing::NAMES), "Who pays: your login (default), or an API key.");
const ACCESS: Flag =
    Flag::with("access", Value::OneOf(Access::NAMES), "What the persona may change (default: sandbox).");
const GOAL: Flag = Flag::with("goal", Value::Text("TEXT"), "What a new team is for, to put in its charter.");
const TRAITS: Flag =
    Flag::with("traits", Value::Text("TEXT"), "How the persona works, to put in its prompt.");
const PROJECT: Flag =
    Flag::with("project", Value::Dir, "The project to work on (default: a new one in work/).");
const NO_SLACK: Flag = Flag::switch("no-slack", "Make a team that does not use Slack.");
const NO_MEMORY: Flag = Flag::switch("no-memory", "Make a team that keeps no memory.");
const YES: Flag = Flag::switch("yes", "Ask nothing, and take the defaults.").short('y');
pub const FLAGS: &[Flag] =
    &[PERSONA, VENDOR, COMMAND, MODEL, BILLING, ACCESS, GOAL, TRAITS, PROJECT, NO_SLACK, NO_MEMORY, YES];

pub struct Choices {
    pub root: PathBuf,
    /// The team as it is, if there is one.
    pub existing: Option<Team>,
    pub persona: String,
    pub vendor: Option<Vendor>,
    pub command: Vec<String>,
    pub model: Option<String>,
    pub billing: Option<Billing>,
    pub access: Option<Access>,
    pub goal: Option<String>,
    pub traits: Option<String>,
    pub project: Option<PathBuf>,
    pub slack: bool,
    pub memory: bool,
}

impl Choices {
    pub fn gather(args: &Args) -> Result<Choices> {
        let mut form = Form { args, asks: io::stdin().is_terminal() && !args.has(&YES) };
        let root = match Team::locate(args.path(&TEAM))? {
            Some(named) => team_folder(&named)?,
            None => form
                .get(&TEAM, "Team name", "team", |name| team_folder(Path::new(name)))?
                .unwrap_or("team".into()),
        };
        let existing = root.join(PERSONAS_FILE).exists().then(|| Team::open(&root)).transpose()?;
        let default = existing.as_ref().map(|team| team.roster.pick(None)).transpose()?;
        let usual_name = default.map_or("chief", |persona| &persona.name);
        let persona = form
            .get(&PERSONA, "Persona name", usual_name, |name| check_name(name).map(|()| name.to_owned()))?;
        let persona = persona.unwrap_or(usual_name.into());
        let is_known = existing.as_ref().is_some_and(|team| team.roster.pick(Some(&persona)).is_ok());
        form.asks &= !is_known;

        let usual_vendor = existing.as_ref().map_or(Vendor::Claude, |team| team.roster.default_vendor);
        let vendor = match args.has(&COMMAND) && !args.has(&VENDOR) {
            true => Some(Vendor::Command),
            false => form.get(
                &VENDOR,
                &format!("Vendor ({})", Vendor::NAMES.join(", ")),
                &usual_vendor.to_string(),
                str::parse,
            )?,
        };
        let is_command = vendor.unwrap_or(usual_vendor) == Vendor::Command;
        let text = |text: &str| Ok(text.to_owned());
        let command =
            form.only_if(is_command).get(&COMMAND, "Its command", "none", command)?.unwrap_or_default();
        if is_command == command.is_empty() && !is_known {
            return Err(args.usage("--vendor command and --command go together"));
        }
        let is_new = existing.is_none();
        Ok(Choices {
            model: form.only_if(!is_command).get(&MODEL, "Model", "the vendor's choice", text)?,
            billing: form.only_if(!is_command).get(&BILLING, "Billing (login, api)", "login", str::parse)?,
            access: args.text(&ACCESS)?.map(str::parse).transpose()?,
            traits: form.get(&TRAITS, "How should this persona work?", "skip", text)?,
            goal: form.only_if(is_new).get(&GOAL, "What is the team for?", "skip", text)?,
            project: form.only_if(is_new).get(&PROJECT, "Project folder", "a new one in work/", project)?,
            slack: !args.has(&NO_SLACK) && existing.as_ref().is_none_or(|team| team.settings.slack),
            memory: !args.has(&NO_MEMORY) && existing.as_ref().is_none_or(|team| team.settings.memory),
            root,
            existing,
            persona,
            vendor,
            command,
        })
    }
}

struct Form<'a> {
    args: &'a Args,
    asks: bool,
}

impl Form<'_> {
    fn only_if(&self, is_relevant: bool) -> Form<'_> {
        Form { asks: self.asks && is_relevant, ..*self }
    }

    /// The flag's value, else the answer to `question`, asked until it is sound. `None` is the default.
    fn get<T>(
        &self,
        flag: &Flag,
        question: &str,
        default: &str,
        parse: impl Fn(&str) -> Result<T>,
    ) -> Result<Option<T>> {
        let given = self.args.text(flag)?;
        if given.is_some() || !self.asks {
            return given.map(parse).transpose();
        }
        loop {
            let answer = ask(&format!("{question} [{default}]"))?;
            match Some(answer.as_str()).filter(|answer| !answer.is_empty()).map(&parse).transpose() {
                Err(error) => th_cli::report(&error),
                answer => return answer,
            }
        }
    }
}

/// An existing team may be anywhere. A new one has a sound name, and does not climb out of this folder.
fn team_folder(path: &Path) -> Result<PathBuf> {
    if !path.join(PERSONAS_FILE).exists() && path != Path::new(".") {
        let climbs = path.components().any(|part| part == Component::ParentDir);
        check_name(&path.file_name().filter(|_| !climbs).unwrap_or(path.as_os_str()).to_string_lossy())?;
    }
    Ok(path.into())
}

fn project(dir: &str) -> Result<PathBuf> {
    dirs::resolve(&dirs::expand_home(Path::new(dir)).join(".")).map_err(|_| {
        Error::new("no-project", format!("the project {dir} is not a folder"))
            .hint("check the path, or create it first")
    })
}

/// The agent runs in a worktree, so words that name files here are made absolute.
fn command(line: &str) -> Result<Vec<String>> {
    let words = shlex::split(line)
        .ok_or_else(|| Error::new("usage", "the command has an unclosed quote").hint("close it"))?;
    let anchored = |word: String| {
        let file =
            std::path::absolute(dirs::expand_home(Path::new(&word))).ok().filter(|file| file.is_file());
        file.map_or(word, |file| file.display().to_string())
    };
    Ok(words.into_iter().map(anchored).collect())
}
