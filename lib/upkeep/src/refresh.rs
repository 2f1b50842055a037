//! Brings the shipped files of a team up to this version of th.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde::Serialize;
use similar::TextDiff;
use th_cli::{Page, Record, Tone};
use th_error::{Cannot, Error, Result};
use th_team::{Team, dirs, read_optional};

use crate::settings;
use crate::shipped::{self, CLAUDE_FILE, HOOKS_FILE, IGNORED, SKILLS_DIR, SKILLS_LINK};

#[derive(Serialize)]
#[serde(tag = "type", rename = "file")]
pub struct File {
    pub path: String,
    #[serde(flatten)]
    pub state: State,
}

#[derive(PartialEq, Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum State {
    Current,
    Added,
    Updated,
    /// Unedited, and no longer shipped to this team.
    Removed,
    /// Left as it is. The difference leads from it to the shipped text.
    Edited {
        diff: String,
    },
    Failed {
        error: Error,
    },
}

/// Says what each file needs, and if it `acts` does that. One that fails does not hold up the rest.
pub fn refresh(team: &Team, acts: bool) -> Vec<File> {
    let folder = Folder { root: &team.root, acts };
    let mut files = Vec::new();
    let mut note = |path: &str, state: Result<State>| {
        files.push(File { path: path.into(), state: state.unwrap_or_else(|error| State::Failed { error }) });
    };
    let wanted = shipped::files(team.settings.memory);
    for (path, text) in &wanted {
        note(path, folder.update(path, text));
    }
    for path in unedited_skills(&team.root).iter().filter(|path| wanted.iter().all(|(own, _)| own != *path)) {
        note(path, folder.remove_skill(path));
    }
    note(SKILLS_LINK.0, folder.link());
    note(CLAUDE_FILE.0, folder.edit(CLAUDE_FILE.0, |text| Ok(text.unwrap_or(CLAUDE_FILE.1).into())));
    let with_hooks = |text: Option<&str>| settings::topped_up(text.unwrap_or_default(), HOOKS_FILE.1);
    note(HOOKS_FILE.0, folder.edit(HOOKS_FILE.0, with_hooks));
    note(".gitignore", folder.edit(".gitignore", |text| Ok(ignoring(team, text.unwrap_or_default()))));
    files
}

/// The skills that are as some version of th wrote them, by their paths in the team's folder.
pub(crate) fn unedited_skills(root: &Path) -> Vec<String> {
    let entries = fs::read_dir(root.join(SKILLS_DIR)).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let paths = folders.map(|entry| format!("{SKILLS_DIR}/{}/SKILL.md", entry.file_name().display()));
    paths.filter(|path| is_unedited(&root.join(path))).collect()
}

pub(crate) fn is_unedited(file: &Path) -> bool {
    read_optional(file).ok().flatten().is_some_and(|text| shipped::is_unedited(&text))
}

struct Folder<'a> {
    root: &'a Path,
    acts: bool,
}

impl Folder<'_> {
    fn update(&self, path: &str, ours: &str) -> Result<State> {
        let found = read_optional(&self.root.join(path))?;
        let (theirs, new) = (found.as_deref().map(shipped::content), shipped::content(ours));
        match theirs.zip(found) {
            Some((theirs, _)) if theirs == new => Ok(State::Current),
            Some((theirs, found)) if !shipped::is_unedited(&found) => {
                let diff = TextDiff::from_lines(&theirs, &new);
                Ok(State::Edited { diff: diff.unified_diff().header("yours", "shipped").to_string() })
            }
            _ => self.edit(path, |_| Ok(ours.into())),
        }
    }

    fn edit(&self, path: &str, change: impl Fn(Option<&str>) -> Result<String>) -> Result<State> {
        let file = self.root.join(path);
        let old = read_optional(&file)?;
        let new = change(old.as_deref())?;
        if old.as_ref() == Some(&new) {
            return Ok(State::Current);
        } else if self.acts {
            dirs::replace(&file, new.as_bytes())?;
        }
        Ok(if old.is_some() { State::Updated } else { State::Added })
    }

    fn remove_skill(&self, path: &str) -> Result<State> {
        let file = self.root.join(path);
        if self.acts {
            fs::remove_file(&file).cannot("remove", file.display())?;
            // It stays if someone has put more in it.
            let _ = fs::remove_dir(file.with_file_name(""));
        }
        Ok(State::Removed)
    }

    fn link(&self) -> Result<State> {
        let (link, target) = (self.root.join(SKILLS_LINK.0), SKILLS_LINK.1);
        let leads_there = |real| self.root.join(SKILLS_DIR).canonicalize().is_ok_and(|skills| skills == real);
        if link.read_link().is_ok_and(|found| found == Path::new(target))
            || link.canonicalize().is_ok_and(leads_there)
        {
            return Ok(State::Current);
        }
        // A link that leads nowhere, an empty folder, and the file that git makes where it has no links.
        let is_worthless = !link.exists()
            || fs::read_dir(&link).is_ok_and(|mut entries| entries.next().is_none())
            || fs::read_to_string(&link).is_ok_and(|text| text.trim() == target);
        if !is_worthless {
            let message =
                format!("it is not a link to {SKILLS_DIR}, so Codex does not find the team's skills");
            return Err(Error::new("exists", message).hint(format!(
                "move what it holds into {SKILLS_DIR}, remove it, and run `th-init refresh`"
            )));
        }
        let was_there = link.symlink_metadata().is_ok();
        if self.acts {
            th_proc::remove_any(&link)
                .and_then(|()| fs::create_dir_all(link.with_file_name("")))
                .and_then(|()| symlink(target, &link))
                .cannot("create", link.display())?;
        }
        Ok(if was_there { State::Updated } else { State::Added })
    }
}

fn ignoring(team: &Team, text: &str) -> String {
    let bare = |line: &str| line.trim().trim_matches('/').to_owned();
    // A folder of that name is the user's own unless it is the project.
    let applies = |line: &&str| bare(line) != "work" || team.settings.project == Path::new("work");
    let is_missing = |line: &&str| text.lines().all(|other| bare(other) != bare(line));
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let more: String =
        IGNORED.into_iter().filter(applies).filter(is_missing).flat_map(|line| [line, line_end]).collect();
    let gap = if more.is_empty() || text.is_empty() || text.ends_with('\n') { "" } else { line_end };
    [text, gap, &more].concat()
}

impl Record for File {
    fn show(&self, page: &mut Page) {
        let (tone, word) = match &self.state {
            State::Current => (Tone::Quiet, "current"),
            State::Added => (Tone::Good, "added"),
            State::Updated => (Tone::Good, "updated"),
            State::Removed => (Tone::Good, "removed"),
            State::Edited { .. } => (Tone::Attention, "edited"),
            State::Failed { .. } => (Tone::Bad, "failed"),
        };
        page.put(tone, format_args!("{word:9}")).put(Tone::Plain, &self.path);
        match &self.state {
            State::Edited { diff } => page
                .line(Tone::Quiet, " is left as it is. To take the shipped one, remove it and refresh.")
                .block("  ", diff),
            State::Failed { error } => page.line(Tone::Plain, format_args!(": {error}")),
            _ => page.end(),
        };
    }
}
