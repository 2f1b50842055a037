//! A library of skills learned from real work.
//!
//! The library's database says which skills are ours, and what was written for each. A folder that differs
//! from that, or that it does not know, is a person's and is never touched. Every change is an entry in the
//! ledger, with what it replaced.

mod answer;
mod forget;
mod learner;
mod ledger;
mod lifecycle;
mod lint;
mod listing;
mod revision;
mod shelf;
mod skill;
mod usage;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use forget::forget_evidence;
pub use ledger::{Entry, Need, Status};
pub use listing::{Listed, Outcomes};
use revision::Revision;
use shelf::Shelf;
use skill::Skill;
use th_error::{Cannot, Result};
use th_git::Repo;
use th_memory::Home;
use th_reflect::Desk;
use th_team::dirs;

const SKILLS: &str = "skill";
const MIGRATIONS: &[&str] = &[include_str!("v1.sql")];

pub struct Library {
    desk: Desk,
    shelf: Shelf,
    scope: Scope,
}

enum Scope {
    Team,
    /// The checkouts whose conversations it learns from.
    Project(Vec<PathBuf>),
    Global,
}

impl Library {
    /// The team's library; with no team, that of the project here; or the user's own, for every project.
    pub fn open(home: Home, is_global: bool) -> Result<Library> {
        let (scope, shelf) = match home.real_team() {
            _ if is_global => (Scope::Global, Shelf::global()?),
            Some(team) => (Scope::Team, Shelf::under(&team.root)),
            None => {
                let checkouts = checkouts(&std::env::current_dir().cannot("find", "the current folder")?)?;
                let shelf = Shelf::under(&checkouts[0]);
                // In the home folder, a project's skills would be everyone's.
                if checkouts[0] == dirs::resolve(&dirs::home()?)? {
                    (Scope::Global, Shelf::global()?)
                } else {
                    shelf.stay_within(&checkouts[0])?;
                    (Scope::Project(checkouts), shelf)
                }
            }
        };
        let name = match &scope {
            Scope::Team => "team".into(),
            Scope::Global => "global".into(),
            Scope::Project(checkouts) => {
                format!("{:016x}", th_transcript::fingerprint([checkouts[0].as_os_str().as_encoded_bytes()]))
            }
        };
        let state = ledgers_of(&home).join(name).with_extension("db");
        Ok(Library { desk: Desk::open(home, state, MIGRATIONS)?, shelf, scope })
    }

    /// Oldest first.
    pub fn ledger(&self) -> Result<Vec<Entry>> {
        self.desk.state.read(ledger::all)
    }

    /// The changes that wait for the operator or for a task.
    pub fn proposals(&self) -> Result<Vec<Entry>> {
        self.desk.state.read(ledger::open)
    }

    pub fn approve(&self, which: &str) -> Result<Vec<Entry>> {
        self.revise(|revision| revision.adopt(&revision.proposal(which)?, "the operator approved it"))
    }

    pub fn reject(&self, which: &str) -> Result<Vec<Entry>> {
        self.revise(|revision| {
            revision.proposal(which).map(|proposal| revision.decline(&proposal, "the operator rejected it"))
        })
    }

    /// Undoes an entry of the ledger, or the latest that changed the skill of this name.
    pub fn restore(&self, which: &str) -> Result<Vec<Entry>> {
        self.revise(|revision| revision.undo(&ledger::named(self.ledger()?, which)?))
    }

    fn revise(&self, work: impl FnOnce(&mut Revision) -> Result<()>) -> Result<Vec<Entry>> {
        let _turn = self.desk.turn()?;
        let mut revision = Revision::begin(self)?;
        work(&mut revision)?;
        revision.commit(None)
    }

    fn skills(&self) -> Result<BTreeMap<String, Skill>> {
        let skills: Vec<Skill> = self.desk.state.read(|tx| tx.facts(SKILLS))?;
        Ok(skills.into_iter().map(|skill| (skill.name.clone(), skill)).collect())
    }
}

fn ledgers_of(home: &Home) -> PathBuf {
    home.store.with_file_name("skills")
}

/// The main checkout of the project at `dir`, whose library they share, and then its other worktrees.
fn checkouts(dir: &Path) -> Result<Vec<PathBuf>> {
    let Some(repo) = Repo::holding(dir)? else { return Ok(vec![dirs::resolve(dir)?]) };
    let listed = repo.git().run(&["worktree", "list", "--porcelain"])?;
    let listed = listed.lines().filter_map(|line| line.strip_prefix("worktree ")).map(PathBuf::from);
    Ok(listed.filter(|checkout| checkout.join(".git").exists()).chain([repo.top]).collect())
}
