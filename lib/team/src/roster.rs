//! `configs/personas.yaml`: who is on the team. tigerharness's own file is read as it is.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_saphyr::Spanned;
use th_error::{Error, Result};
use unicode_normalization::UnicodeNormalization;

use crate::persona::{Access, Billing, Persona, Rights, Vendor, check_name};
use crate::{PERSONAS_FILE, yaml};

/// One persona or more, with distinct names.
#[derive(Debug, Default)]
pub struct Roster {
    personas: Vec<Persona>,
    default: usize,
    pub default_vendor: Vendor,
    /// The folder that holds the personas' prompts.
    pub prompts: PathBuf,
}

impl Roster {
    pub fn all(&self) -> &[Persona] {
        &self.personas
    }

    /// The persona with this name or alias, or the default one.
    pub fn pick(&self, name: Option<&str>) -> Result<&Persona> {
        Ok(&self.personas[name.map_or(Ok(self.default), |name| self.position(name))?])
    }

    pub fn named(&self, name: &str) -> Option<&Persona> {
        self.find(name).map(|index| &self.personas[index])
    }

    /// Names beat aliases, and the later of two aliases wins, as in tigerharness.
    fn find(&self, name: &str) -> Option<usize> {
        let wanted = fold(name);
        let aliased = |persona: &Persona| persona.aliases.iter().any(|alias| fold(alias) == wanted);
        let named = self.personas.iter().position(|persona| fold(&persona.name) == wanted);
        named.or_else(|| self.personas.iter().rposition(aliased))
    }

    fn position(&self, name: &str) -> Result<usize> {
        self.find(name).ok_or_else(|| {
            Error::new("unknown-persona", format!("there is no persona `{name}` on this team"))
                .suggest(name, self.personas.iter().map(|persona| persona.name.as_str()))
        })
    }

    /// With no team, each vendor's CLI is a persona of its own name.
    pub(crate) fn solo() -> Roster {
        let persona = |vendor: Vendor| Persona { name: vendor.to_string(), vendor, ..Persona::default() };
        Roster {
            personas: [Vendor::Claude, Vendor::Codex, Vendor::OpenCode].map(persona).into(),
            ..Roster::default()
        }
    }

    /// Parses the text of the personas file of the team at `root`.
    pub fn parse(text: &str, root: &Path) -> Result<Roster> {
        let path = root.join(PERSONAS_FILE);
        let mut file: File = yaml::parse(text, path.display())?;
        let at = |line: u64| format!("{}:{line}", path.display());
        let vendor = parse_vendor(&file.default_vendor, at)?.unwrap_or_default();
        let prompts =
            file.personas_dir.take().map_or(root.join("personas"), |dir| root.join("configs").join(dir));

        let mut roster = Roster { default_vendor: vendor, prompts, ..Roster::default() };
        for entry in file.personas {
            let place = at(entry.name.referenced.line());
            let own_vendor = parse_vendor(&entry.vendor, at)?.unwrap_or(vendor);
            // A model's name means nothing to another vendor.
            let model = set(&file.default_model).filter(|_| own_vendor == vendor);
            let persona =
                entry.into_persona(own_vendor, model, &roster.prompts).map_err(|error| error.at(&place))?;
            if roster.personas.iter().any(|other| fold(&other.name) == fold(&persona.name)) {
                return Err(yaml::bad(format!("`{}` is listed twice", persona.name))
                    .hint("rename one")
                    .at(place));
            }
            roster.personas.push(persona);
        }
        if roster.personas.is_empty() {
            let error = yaml::bad("no persona is listed")
                .hint("add `personas:` with an entry such as `- name: chief`");
            return Err(error.at(path.display()));
        }
        if let Some(Spanned { value: name, referenced, .. }) = file.default_persona {
            roster.default = roster.position(&name).map_err(|error| error.at(at(referenced.line())))?;
        }
        Ok(roster)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    personas_dir: Option<PathBuf>,
    default_persona: Option<Spanned<String>>,
    default_vendor: Option<Spanned<String>>,
    default_model: Option<String>,
    #[serde(deserialize_with = "yaml::short_list")]
    personas: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: Spanned<String>,
    vendor: Option<Spanned<String>>,
    model: Option<String>,
    project: Option<PathBuf>,
    prompt_file: Option<String>,
    #[serde(default, deserialize_with = "yaml::or_empty")]
    aliases: Vec<String>,
    #[serde(default)]
    billing: Billing,
    #[serde(default)]
    access: Access,
    #[serde(default)]
    network: bool,
    #[serde(default, deserialize_with = "yaml::or_empty")]
    env: Vec<String>,
    #[serde(default, deserialize_with = "yaml::or_empty")]
    disallowed_tools: Vec<String>,
    #[serde(default, deserialize_with = "yaml::or_empty")]
    command: Vec<String>,
    // For people, and for tigerharness.
    #[serde(rename = "description")]
    _description: Option<IgnoredAny>,
    #[serde(rename = "cwd")]
    _cwd: Option<IgnoredAny>,
    #[serde(rename = "extra")]
    _extra: Option<Extra>,
}

/// Strict, so that a restriction put here by mistake is not silently dropped.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Extra {
    #[serde(rename = "add_dirs")]
    _add_dirs: Option<IgnoredAny>,
}

impl Entry {
    fn into_persona(self, vendor: Vendor, team_model: Option<&str>, prompts: &Path) -> Result<Persona> {
        let name = self.name.value;
        check_name(&name)?;
        if (vendor == Vendor::Command) == self.command.is_empty() {
            return Err(yaml::bad(format!(
                "`{name}` needs both `vendor: command` and `command`, or neither"
            ))
            .hint("write, for example, `vendor: command` and `command: [sh, /path/to/agent.sh]`"));
        }
        Ok(Persona {
            prompt_file: prompts.join(self.prompt_file.unwrap_or(format!("{name}/prompt")) + ".md"),
            name,
            aliases: self.aliases,
            vendor,
            model: set(&self.model).or(team_model).map(String::from),
            billing: self.billing,
            rights: Rights {
                access: self.access,
                network: self.network,
                env: self.env,
                disallowed_tools: self.disallowed_tools,
            },
            command: self.command,
            project: self.project,
        })
    }
}

fn parse_vendor(word: &Option<Spanned<String>>, at: impl Fn(u64) -> String) -> Result<Option<Vendor>> {
    let Some(word) = word.as_ref().filter(|word| !inherits(&word.value)) else { return Ok(None) };
    word.value.parse().map(Some).map_err(|error: Error| error.at(at(word.referenced.line())))
}

fn set(word: &Option<String>) -> Option<&str> {
    word.as_deref().filter(|word| !inherits(word))
}

fn inherits(word: &str) -> bool {
    ["", "default", "inherit", "team"].iter().any(|known| word.trim().eq_ignore_ascii_case(known))
}

fn fold(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', '-'], " ").nfd().collect()
}
