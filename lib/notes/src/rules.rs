//! Short conventions scoped by path, and the choice among them for one file.
//!
//! A page of rules has path patterns as its headings, and `topic: convention` as its entries.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use serde::{Deserialize, Serialize};
use th_error::{Error, Result};

use crate::page::Page;
use crate::{Notes, page_name, read_page, text};

pub const PROJECT_FILE: &str = "th-rules.md";
pub const MOST_RULES: usize = 8;
pub const MOST_CHARACTERS: usize = 1600;
const FILE: &str = "rules.md";

/// The earlier wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layer {
    Task,
    Project,
    Team,
    Personal,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Rule {
    pub topic: String,
    pub text: String,
    pub layer: Layer,
    pub scope: String,
    /// Its file and line.
    pub source: String,
    pub chosen: bool,
    pub why: String,
}

/// Where the rules for a file come from.
pub struct Sources<'a> {
    /// A task's id and its brief.
    pub task: Option<(&'a str, &'a str)>,
    pub project: &'a Path,
    pub notes: &'a Notes,
}

impl Sources<'_> {
    /// Every rule, the chosen ones first, each with the reason. `path` is relative to the project.
    pub fn rules_for(&self, path: &Path) -> Result<Vec<Rule>> {
        let mut rules = Vec::new();
        if let Some((id, brief)) = self.task {
            let source = format!("task {id}");
            rules.extend(read(&Page::parse(brief), Layer::Task, |_| source.clone()));
        }
        let in_project = self.project.join(PROJECT_FILE);
        if in_project
            .canonicalize()
            .is_ok_and(|real| self.project.canonicalize().is_ok_and(|top| !real.starts_with(top)))
        {
            // Whoever can write the project could have an agent told any file of the operator's.
            return Err(Error::new("odd-path", format!("{} leads out of the project", in_project.display()))
                .hint("make it a plain file"));
        }
        let files = [
            (Layer::Project, in_project),
            (Layer::Team, self.notes.root.join(page_name(None, FILE))),
            (Layer::Personal, personal_file()?),
        ];
        for (layer, file) in files {
            rules.extend(read(&read_page(&file)?, layer, |line| format!("{}:{line}", file.display())));
        }
        choose(rules, path)
    }
}

fn personal_file() -> Result<PathBuf> {
    Ok(th_team::dirs::xdg("XDG_CONFIG_HOME", ".config")?.join("th").join(FILE))
}

fn read(page: &Page, layer: Layer, source: impl Fn(usize) -> String) -> Vec<Rule> {
    let rules = page.entries().filter(|(_, entry)| entry.is_bullet()).filter_map(|(heading, entry)| {
        // A brief has other headings too.
        let scope = match heading.split_once(':').unwrap_or((heading, "")) {
            (word, scope) if word.trim().eq_ignore_ascii_case("rules") => scope,
            _ if layer == Layer::Task => return None,
            _ => heading,
        };
        let said = text::plain(&entry.text).replacen(":** ", ": ", 1);
        let (topic, text) = said.split_once(": ").or_else(|| said.split_once('：')).unwrap_or((&said, &said));
        Some(Rule {
            topic: topic.trim_matches(['*', '`', ' ']).to_lowercase(),
            text: text.trim().into(),
            layer,
            scope: scope.replace('`', "").trim().into(),
            source: source(entry.line),
            chosen: false,
            why: String::new(),
        })
    });
    rules.collect()
}

/// Within a layer the narrower pattern wins, and then the earlier line.
pub(crate) fn choose(rules: Vec<Rule>, path: &Path) -> Result<Vec<Rule>> {
    let mut narrowness: HashMap<String, Option<usize>> = HashMap::new();
    for rule in &rules {
        if !narrowness.contains_key(&rule.scope) {
            narrowness.insert(
                rule.scope.clone(),
                matches(&rule.scope, path).map_err(|error| error.at(&rule.source))?,
            );
        }
    }
    let mut rules = rules;
    rules.sort_by_key(|rule| (rule.layer, Reverse(narrowness[&rule.scope])));
    let (mut winners, mut count, mut room) = (HashMap::new(), 0, MOST_CHARACTERS);
    for rule in &mut rules {
        let size = rule.line().chars().count();
        rule.why = if narrowness[&rule.scope].is_none() {
            format!("`{}` does not match {}", rule.scope, path.display())
        } else if let Some(winner) = winners.get(&rule.topic) {
            format!("its topic is won by {winner}")
        } else {
            winners.insert(rule.topic.clone(), rule.source.clone());
            if count == MOST_RULES {
                format!("there is room for only {MOST_RULES} rules")
            } else if size > room {
                format!("there is room for only {MOST_CHARACTERS} characters")
            } else {
                (rule.chosen, count, room) = (true, count + 1, room - size);
                "it is the first for its topic".into()
            }
        };
    }
    rules.sort_by_key(|rule| !rule.chosen);
    Ok(rules)
}

/// How narrow the narrowest of the scope's patterns is that `path` matches. They read as in `.gitignore`.
fn matches(scope: &str, path: &Path) -> Result<Option<usize>> {
    if scope.is_empty() {
        return Ok(Some(0));
    }
    let mut best = None;
    for pattern in
        scope.split(", ").map(|pattern| pattern.trim().trim_start_matches("./").trim_end_matches('/'))
    {
        let anchored = if pattern.contains('/') {
            pattern.trim_start_matches('/').into()
        } else {
            format!("**/{pattern}")
        };
        let glob = GlobBuilder::new(&anchored).literal_separator(true).build().map_err(|cause| {
            Error::new("bad-rule", format!("the heading `{scope}` is not a path pattern: {}", cause.kind()))
                .hint("write it like src/api/** or *.sql")
        })?;
        let matcher = glob.compile_matcher();
        if path.ancestors().any(|part| matcher.is_match(part)) {
            best = best.max(Some(pattern.chars().filter(|c| !"*?".contains(*c)).count()));
        }
    }
    Ok(best)
}

impl Rule {
    /// As an agent is told it.
    pub fn line(&self) -> String {
        match self.topic == self.text.to_lowercase() {
            true => format!("- {}\n", self.text),
            false => format!("- {}: {}\n", self.topic, self.text),
        }
    }
}
