//! Adds a persona to the text of `personas.yaml`, keeping its comments and its layout.

use serde_json::json;
use th_error::{Cannot, Error, Result};
use th_team::yaml::quote;
use th_team::{PERSONAS_FILE, Roster, Team};

use crate::choices::Choices;

/// The file's new text, or `None` if the persona is there already.
pub fn with_persona(choices: &Choices) -> Result<Option<String>> {
    let Some(team) = &choices.existing else {
        let template =
            include_str!("../templates/personas.yaml").replace("{persona}", &quote(&choices.persona));
        let text = template + &indented(&entry(choices), "  ", "\n");
        return Roster::parse(&text, &choices.root).map(|_| Some(text));
    };
    if team.roster.pick(Some(&choices.persona)).is_ok() {
        return refuse_changes(team, choices).map(|()| None);
    }
    let file = team.root.join(PERSONAS_FILE);
    let text = append(&std::fs::read_to_string(&file).cannot("read", file.display())?, &entry(choices));
    match Roster::parse(&text, &team.root) {
        Ok(roster) if roster.all().split_last().is_some_and(|(_, others)| others == team.roster.all()) => {
            Ok(Some(text))
        }
        _ => Err(Error::new(
            "bad-config",
            format!("{} is laid out in a way that th-init cannot add to", file.display()),
        )
        .hint(format!("add this to its personas by hand: {{{}}}", entry(choices).join(", ")))),
    }
}

/// Succeeding would say that the flags had taken effect.
fn refuse_changes(team: &Team, choices: &Choices) -> Result<()> {
    let persona = team.roster.pick(Some(&choices.persona))?;
    let is_as_asked = choices.vendor.is_none_or(|vendor| vendor == persona.vendor)
        && choices.billing.is_none_or(|billing| billing == persona.billing)
        && choices.access.is_none_or(|access| access == persona.rights.access)
        && (choices.model.is_none() || choices.model == persona.model)
        && (choices.command.is_empty() || choices.command == persona.command)
        && choices
            .project
            .as_ref()
            .is_none_or(|dir| team.project(persona, None).canonicalize().is_ok_and(|own| own == *dir));
    is_as_asked.then_some(()).ok_or_else(|| {
        Error::refused(
            "persona-exists",
            format!("{} is on the team already, with other settings", persona.name),
        )
        .hint(format!("edit {PERSONAS_FILE} to change them"))
    })
}

/// The persona's `key: value` lines. A new team's project goes in its own settings instead.
fn entry(choices: &Choices) -> Vec<String> {
    let own_project = choices.project.as_ref().filter(|_| choices.existing.is_some());
    let fields = [
        ("name", Some(quote(&choices.persona))),
        ("vendor", choices.vendor.map(|vendor| vendor.to_string())),
        ("command", (!choices.command.is_empty()).then(|| json!(choices.command).to_string())),
        ("model", choices.model.as_deref().map(quote)),
        ("billing", choices.billing.map(|billing| billing.to_string())),
        ("access", choices.access.map(|access| access.to_string())),
        ("project", own_project.map(|dir| quote(&dir.to_string_lossy()))),
    ];
    fields.into_iter().filter_map(|(key, value)| Some(format!("{key}: {}", value?))).collect()
}

/// Inserts an entry after the last line of the `personas:` list.
fn append(text: &str, entry: &[String]) -> String {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let first = lines
        .iter()
        .position(|line| line.trim_start_matches('\u{feff}').starts_with("personas:"))
        .map_or(lines.len(), |key| key + 1);
    let is_in_list = |line: &&&str| line.starts_with([' ', '#', '\r', '\n']) || line.starts_with("- ");
    let list: Vec<&&str> = lines[first..].iter().take_while(is_in_list).collect();
    let end = first
        + list
            .iter()
            .rposition(|line| !line.trim().is_empty() && !line.starts_with('#'))
            .map_or(0, |last| last + 1);
    let indent = list.iter().find_map(|line| {
        line.split_once("- ").map(|(indent, _)| indent).filter(|indent| indent.trim().is_empty())
    });
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let before = lines[..end].concat();
    let gap = if before.ends_with('\n') { "" } else { line_end };
    [&before, gap, &indented(entry, indent.unwrap_or("  "), line_end), &lines[end..].concat()].concat()
}

fn indented(entry: &[String], indent: &str, line_end: &str) -> String {
    let bullets = ["- "].into_iter().chain(std::iter::repeat("  "));
    bullets.zip(entry).map(|(bullet, line)| format!("{indent}{bullet}{line}{line_end}")).collect()
}
