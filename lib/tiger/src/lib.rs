//! Adopts a tigerharness team where it stands.
//!
//! tigerharness's own data is only read. Everything comes under a key of its own, so a repeat adds only what is
//! new, and one thing that cannot be read holds up no other. Nothing here starts an agent.

mod files;
mod guidance;
mod inbox;
mod memory;
mod report;
mod schedules;
mod secrets;
mod settings;
mod task;
mod threads;
mod trays;
mod workflow;

use std::path::{Path, PathBuf};

use report::Told;
pub use report::{Item, Outcome};
use th_error::{Error, Result};
use th_journal::{Adopted, Journal};
use th_team::Team;

struct Import<'a> {
    team: &'a Team,
    /// tigerharness's journal.
    source: PathBuf,
    /// `None` in a preview of a team that has none yet.
    journal: Option<Journal>,
    acts: bool,
    items: Vec<Item>,
}

/// Says what there is to take, and if it `acts` takes it. `source` is a journal that lies outside the team.
pub fn import(team: &Team, source: Option<&Path>, acts: bool) -> Result<Vec<Item>> {
    if let Some(dir) = source.filter(|dir| !trays::is_a_journal(dir)) {
        return Err(Error::new("not-found", format!("{} is not a tigerharness journal", dir.display()))
            .hint("name the folder that holds active/ and done/"));
    }
    let source = source.map_or(team.root.join("journal"), PathBuf::from);
    if !is_from_tigerharness(team) && !trays::is_a_journal(&source) {
        return Err(Error::refused(
            "nothing-to-import",
            format!("{} was not made by tigerharness", team.root.display()),
        )
        .hint("run this in the folder of the tigerharness team"));
    }
    if acts {
        refuse_workers(team, &source)?;
    }
    let journal = if acts { Some(Journal::open(team)?) } else { Journal::existing(team)? };
    let mut import = Import { team, source, journal, acts, items: Vec::new() };
    let bridge = import.bridge_settings();
    import.personas(&bridge);
    import.secrets(&bridge);
    import.settings();
    import.guidance();
    import.tasks();
    import.inbox();
    import.schedules();
    import.threads(&bridge);
    import.memory();
    Ok(import.items)
}

/// Whether tigerharness's skills still steer this team's agents.
pub fn awaits_import(team: &Team) -> bool {
    !guidance::old_skills(team).is_empty()
}

fn is_from_tigerharness(team: &Team) -> bool {
    let signs = ["configs/repos.yaml", "configs/slack-bridge.yaml", "configs/tiger-memory.defaults.yaml"];
    signs.iter().any(|file| team.root.join(file).exists()) || awaits_import(team)
}

/// A runner of ours would start on each task as it came, and one of theirs would do the same work again.
fn refuse_workers(team: &Team, source: &Path) -> Result<()> {
    if let Some(daemon) = th_upkeep::daemons(team).first() {
        let message = format!("{} is running, and would start on the tasks as they came", daemon.program);
        return Err(Error::refused("running-work", message)
            .hint(format!("stop it for the import; it is process {}", daemon.pid)));
    }
    let state: Option<serde_json::Value> = files::json(&source.join(".autodrive.json")).ok();
    let command_of = |pid| std::fs::read_to_string(format!("/proc/{pid}/cmdline")).ok();
    if state
        .and_then(|state| command_of(state["pid"].as_u64()?))
        .is_some_and(|line| line.contains("autodrive"))
    {
        return Err(Error::refused("running-work", "tigerharness's autodrive is working on this journal")
            .hint("run `tigerharness autodrive stop` first"));
    }
    Ok(())
}

impl Import<'_> {
    fn report(&mut self, kind: &'static str, name: &str, told: Told) {
        self.items.push(Item::new(kind, name, told));
    }

    fn note(&mut self, kind: &'static str, name: &str, detail: impl Into<String>) {
        self.report(kind, name, Ok((Outcome::Noted, Some(detail.into()))));
    }

    /// Does `work`, unless this is a preview.
    fn take(&self, work: impl FnOnce() -> Result<()>) -> Result<Outcome> {
        if self.acts { work().map(|()| Outcome::Taken) } else { Ok(Outcome::New) }
    }

    /// Reports a thing that goes into the journal. `adopt` gets its key, and what an earlier import made of it.
    fn report_keyed(
        &mut self,
        kind: &'static str,
        name: &str,
        adopt: impl FnOnce(&Self, &str, Option<Adopted>) -> Told,
    ) {
        let key = format!("tigerharness:{kind}:{name}");
        let adopted = || self.journal.as_ref().map_or(Ok(None), |journal| journal.adopted(&key));
        let item = Item::new(kind, name, adopted().and_then(|earlier| adopt(self, &key, earlier)));
        let id = adopted().ok().flatten().map(|adopted| adopted.id).filter(|id| !id.is_empty());
        self.items.push(Item { id, ..item });
    }

    fn journal(&self) -> &Journal {
        self.journal.as_ref().expect("an import that acts has opened it")
    }
}

fn unfit(message: impl Into<String>) -> Error {
    Error::new("cannot-import", message)
}
