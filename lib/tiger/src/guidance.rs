//! The texts that would steer agents to tigerharness's commands.

use std::fs;
use std::path::PathBuf;

use th_error::Cannot;
use th_team::Team;
use th_upkeep::shipped::{SKILLS_DIR, has_seal};

use crate::report::Told;
use crate::{Import, files};

pub const ASIDE: &str = ".tigerharness";
const BUNDLED: [&str; 7] = [
    "drive-journal",
    "journal-autodrive",
    "journal-new",
    "slack-notify",
    "sweep-memory",
    "tigerharness-basics",
    "workflow-append-steps",
];

/// The paths, in the team's folder, of the skills that tigerharness installed.
pub fn old_skills(team: &Team) -> Vec<String> {
    let paths = BUNDLED.iter().map(|name| format!("{SKILLS_DIR}/{name}"));
    paths
        .filter(|path| says(team.root.join(path).join("SKILL.md"), &["tigerharness", "tiger-memory"]))
        .collect()
}

fn says(file: PathBuf, words: &[&str]) -> bool {
    files::text(&file).is_ok_and(|text| !has_seal(&text) && words.iter().any(|word| text.contains(word)))
}

impl Import<'_> {
    pub(crate) fn guidance(&mut self) {
        const OLD_WAYS: &[&str] =
            &["tigerharness journal", "tigerharness autodrive", "tiger-memory ", "/briefing/"];
        let (root, bundled) = (&self.team.root, old_skills(self.team));
        let own_skills = files::entries(&root.join(SKILLS_DIR)).into_iter().map(|(_, dir)| dir);
        let own_skills = own_skills.filter(|dir| !bundled.iter().any(|path| dir.ends_with(path)));
        let prompts = self.team.roster.all().iter().map(|persona| persona.prompt_file.clone());
        let charter = files::entries(&root.join("charter")).into_iter().map(|(_, page)| page);
        let written = own_skills.map(|dir| dir.join("SKILL.md")).chain(prompts).chain(charter);
        for file in written.filter(|file| says(file.clone(), OLD_WAYS)).flat_map(fs::canonicalize) {
            let name = file.trim_prefix(root).display().to_string();
            self.note(
                "guidance",
                &name,
                "take out what it says of tigerharness's commands and briefing files",
            );
        }
        for path in bundled {
            self.report("guidance", &path, self.set_aside(&path, ""));
        }
        if says(root.join("AGENTS.md"), &["tigerharness journal"]) {
            self.report(
                "guidance",
                "AGENTS.md",
                self.set_aside("AGENTS.md", "; copy back what you had added"),
            );
        }
    }

    fn set_aside(&self, path: &str, advice: &str) -> Told {
        let (root, name) = (&self.team.root, path.trim_start_matches(".claude/"));
        let places =
            [format!("{ASIDE}/{name}")].into_iter().chain((2..).map(|n| format!("{ASIDE}/{name}.{n}")));
        let place = places
            .into_iter()
            .find(|place| root.join(place).symlink_metadata().is_err())
            .expect("numbers go on");
        let moved = || {
            let to = root.join(&place);
            fs::create_dir_all(to.with_file_name(""))
                .and_then(|()| fs::rename(root.join(path), to))
                .cannot("move", path)
        };
        Ok((self.take(moved)?, Some(format!("set aside as {place}{advice}"))))
    }
}
