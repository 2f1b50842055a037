//! The personas, which th reads as they are, and the settings that go to `configs/team.yaml`.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use th_team::{Access, PERSONAS_FILE, SETTINGS_FILE, Secrets, Settings, dirs, read_optional, yaml};

use crate::report::Told;
use crate::{Import, Outcome, files, unfit};

const BRIDGE_FILE: &str = "configs/slack-bridge.yaml";
pub const BUDGET: &str = "TIGERHARNESS_AUTODRIVE_MAX_BUDGET";

/// Paths are relative to the team's folder.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Bridge {
    #[serde(alias = "persona")]
    pub default_persona: Option<String>,
    #[serde(deserialize_with = "yaml::one_or_many")]
    pub allowed_user_ids: Vec<String>,
    pub state_dir: Option<PathBuf>,
    pub env: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
struct Repos {
    project: Option<String>,
}

impl Import<'_> {
    pub(crate) fn bridge_settings(&mut self) -> Bridge {
        files::yaml(&self.team.root.join(BRIDGE_FILE)).unwrap_or_else(|error| {
            self.report("setting", BRIDGE_FILE, Err(error));
            Bridge::default()
        })
    }

    pub(crate) fn personas(&mut self, bridge: &Bridge) {
        let roster = &self.team.roster;
        for persona in roster.all() {
            let boxed = (persona.rights.access == Access::Sandbox && !persona.rights.network)
                .then(|| "works in the sandbox now, with no network".into());
            self.report("persona", &persona.name, Ok((Outcome::Here, boxed)));
        }
        if let Some(name) = files::given(&bridge.default_persona)
            && roster.named(name) != roster.pick(None).ok()
        {
            let error =
                unfit(format!("{name} was the default in Slack only, and th has one default persona"))
                    .hint(format!("set `default_persona` in {PERSONAS_FILE}, or address {name} by name"));
            self.report("setting", "default_persona", Err(error));
        }
    }

    pub(crate) fn settings(&mut self) {
        match files::yaml::<Repos>(&self.team.root.join("configs/repos.yaml")) {
            Err(error) => self.report("setting", "project", Err(error)),
            Ok(repos) => match files::given(&repos.project) {
                Some(project) => self.report("setting", "project", self.project(project)),
                None if self.team.settings.project == Path::new("work") => self.note(
                    "setting",
                    "project",
                    format!("none is named, so tasks work in work/; to change that, set `project` in {SETTINGS_FILE}"),
                ),
                None => {}
            },
        }
        if let Some(budget) =
            Secrets::in_file_of(self.team).ok().as_ref().and_then(|secrets| secrets.own(BUDGET))
        {
            let limit = format!("{{task_usd: {}}}", budget.trim_start_matches('$'));
            self.report("setting", BUDGET, self.set("limits", &limit));
        }
    }

    fn project(&self, project: &str) -> Told {
        // Even one that is missing, or tasks would quietly work in another place.
        let told = self.set("project", &yaml::quote(project))?;
        if told.0 != Outcome::Here && !self.team.root.join(dirs::expand_home(project.as_ref())).is_dir() {
            return Ok((
                told.0,
                Some(format!("{project} is not a folder; correct `project` in {SETTINGS_FILE}")),
            ));
        }
        Ok(told)
    }

    /// What the operator has set for th stands.
    fn set(&self, key: &str, value: &str) -> Told {
        let (file, line) = (self.team.root.join(SETTINGS_FILE), format!("{key}: {value}"));
        let old = read_optional(&file)?.unwrap_or_default();
        if old.lines().any(|other| other == line) {
            return Ok((Outcome::Here, None));
        } else if old.lines().any(|other| other.starts_with(&format!("{key}:"))) {
            return Ok((
                Outcome::Noted,
                Some(format!("{SETTINGS_FILE} has its own `{key}`, in place of {value}")),
            ));
        }
        let new = format!("{old}{}{line}\n", if old.is_empty() || old.ends_with('\n') { "" } else { "\n" });
        yaml::parse::<Settings>(&new, format_args!("`{line}` in {SETTINGS_FILE}"))?;
        Ok((self.take(|| dirs::replace(&file, new.as_bytes()))?, Some(line)))
    }
}
