//! Which conversations a scan takes, and whose each is.

use std::path::Path;

use th_error::Result;
use th_journal::Journal;
use th_memory::archive::{Owner, project_path};
use th_team::{PERSONAS_FILE, Team};
use th_transcript::Conversation;

pub struct Scope<'a> {
    pub team: Option<(&'a Team, &'a Journal)>,
    /// Whether conversations that are not the team's are taken too.
    pub takes_all: bool,
}

impl Scope<'_> {
    /// A team's are those that its runner started, with their subagents, and those held in its folder.
    pub fn owner(&self, conversation: &Conversation) -> Result<Option<Owner>> {
        for id in [&conversation.session].into_iter().chain(&conversation.parent) {
            if let Some(session) = self.team.map_or(Ok(None), |(_, journal)| journal.session(id))? {
                let project = project_path(&session.project);
                return Ok(Some(Owner { project, persona: Some(session.persona), task: session.task }));
            }
        }
        let in_team = self.team.and_then(|(team, _)| place_in(team, Path::new(&conversation.cwd)));
        Ok((self.takes_all || in_team.is_some()).then(|| Owner {
            project: conversation.cwd.clone(),
            persona: in_team.and_then(|path| persona_of(path, "personas")),
            task: None,
        }))
    }
}

/// Where `cwd` is in the team's folder, unless another team is nearer to it.
fn place_in<'a>(team: &Team, cwd: &'a Path) -> Option<&'a Path> {
    let place = cwd.strip_prefix(&team.root).ok()?;
    let mut between = cwd.ancestors().take_while(|dir| *dir != team.root);
    (!between.any(|dir| dir.join(PERSONAS_FILE).is_file())).then_some(place)
}

/// The `name` in `folder/name/…`.
pub fn persona_of(path: &Path, folder: &str) -> Option<String> {
    Some(path.strip_prefix(folder).ok()?.iter().next()?.to_string_lossy().into())
}
