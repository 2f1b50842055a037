//! Decides what an agent's commands, and the checks that run its code, may touch and see.
//!
//! This is policy only. The vendors' sandboxes or [`th_proc::confine`] enforce the resulting fence.

mod environment;
mod places;

use std::fs;
use std::path::{Path, PathBuf};

pub use environment::is_api_key;
pub use places::{secrets, team_files};
use tempfile::TempDir;
use th_error::{Cannot, Result};
use th_proc::confine::{Confinement, Fence};
use th_proc::{Env, Spec};
use th_team::{Access, Persona, Rights, Secrets, Team};

/// Where work happens.
#[derive(Clone, Debug, Default)]
pub struct Area {
    /// The working folder.
    pub dir: PathBuf,
    /// The folder, `dir` or one above it, that may be changed.
    pub writable: Option<PathBuf>,
    pub read_only: Vec<PathBuf>,
    /// The operator's own copy of the project.
    pub project: PathBuf,
}

impl Area {
    /// Work done right in `dir`. The repository that holds it, if any, is not to be changed.
    pub fn in_place(dir: &Path, repo: Option<&th_git::Repo>) -> Area {
        let read_only = repo.map_or(Vec::new(), |repo| vec![repo.top.join(".git"), repo.common.clone()]);
        let root = repo.map_or(dir, |repo| &repo.top);
        Area { dir: dir.into(), writable: Some(root.into()), read_only, project: dir.into() }
    }
}

/// Empty files that Claude Code's sandbox puts in the work folder, and leaves there if it is killed.
pub const PLACEHOLDERS: &[&str] = &[
    ".bash_profile",
    ".bashrc",
    ".claude",
    ".gitconfig",
    ".gitmodules",
    ".idea",
    ".mcp.json",
    ".profile",
    ".ripgreprc",
    ".vscode",
    ".zprofile",
    ".zshrc",
];

/// Everything needed to set up a box, as many times as there are processes to start.
#[derive(Clone)]
pub struct Plan<'a> {
    pub team: &'a Team,
    pub rights: Rights,
    pub area: Area,
    /// See [`Spec::owner`].
    pub owner: String,
    pub variables: Vec<(&'static str, String)>,
    /// Lets it read the files that hold the operator's settings and tokens for package registries.
    pub registry_logins: bool,
}

/// The box of one process.
pub struct Sandbox {
    pub area: Area,
    /// `None` under `access: full`.
    pub fence: Option<Fence>,
    /// The environment of commands.
    pub env: Env,
    /// Variables that an agent CLI may need and its commands must not see.
    pub withheld: Env,
    owner: String,
    scratch: TempDir,
}

impl<'a> Plan<'a> {
    pub fn new(team: &'a Team, rights: &Rights, area: Area, owner: &str) -> Plan<'a> {
        Plan {
            team,
            rights: rights.clone(),
            area,
            owner: owner.into(),
            variables: Vec::new(),
            registry_logins: false,
        }
    }

    pub fn for_persona(team: &'a Team, persona: &Persona, area: Area, owner: &str) -> Plan<'a> {
        let mut plan = Plan::new(team, &persona.rights, area, owner);
        if !team.solo {
            plan.variables =
                vec![("TH_TEAM", team.root.display().to_string()), ("TH_PERSONA", persona.name.clone())];
        }
        plan
    }

    pub fn build(&self) -> Result<Sandbox> {
        let temporary = places::temporary()?;
        let scratch = tempfile::Builder::new()
            .prefix("th-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir_in(&temporary)
            .cannot("create a folder in", temporary.display())?;
        let (env, withheld) = environment::split(&Secrets::of(self.team)?, &self.rights);
        let mut sandbox = Sandbox {
            area: self.area.clone(),
            fence: None,
            env,
            withheld,
            owner: self.owner.clone(),
            scratch,
        };
        for dir in [sandbox.tmp(), sandbox.spool()] {
            fs::create_dir(&dir).cannot("create", dir.display())?;
        }
        let mut variables = vec![("PWD", self.area.dir.clone()), ("TMPDIR", sandbox.tmp())];
        variables.extend(self.variables.iter().map(|(name, value)| (*name, value.into())));
        if self.rights.access != Access::Full {
            let caches = places::caches(self.team, self.rights.network)?;
            let own = self.area.writable.iter().cloned().chain([sandbox.tmp(), sandbox.spool()]);
            let mut writable: Vec<PathBuf> = own.chain(caches.writable).collect();
            let mut read_only = places::team_files(self.team);
            read_only.retain(|path| writable.iter().any(|dir| path.starts_with(dir)));
            // A mount cannot be renamed, so the team cannot be swapped for another either.
            if let Some(top) =
                self.area.writable.as_ref().filter(|top| {
                    self.team.root.starts_with(top) && !self.area.dir.starts_with(&self.team.root)
                })
            {
                let above: Vec<&Path> =
                    self.team.root.ancestors().skip(1).take_while(|dir| dir != top).collect();
                writable.extend(above.into_iter().rev().map(PathBuf::from));
                read_only = vec![self.team.root.clone()];
            }
            read_only.extend(self.area.read_only.iter().cloned());
            let hidden = places::secrets(self.team, self.registry_logins)?;
            sandbox.fence = Some(Fence { writable, read_only, hidden, network: self.rights.network });
            variables.extend(caches.variables);
        }
        sandbox.env.extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        Ok(sandbox)
    }

    /// Runs a shell command in a box of its own.
    pub fn run(&self, command: &str, watch: &mut th_proc::Watch) -> Result<th_proc::Finished> {
        let sandbox = self.build()?;
        th_proc::run(sandbox.confined(["/bin/sh", "-c", command].map(String::from).into())?, watch)
    }
}

impl Sandbox {
    /// A private folder that ends with the process. Commands can read it, and write only to
    /// [`Sandbox::tmp`] and [`Sandbox::spool`] in it.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub fn tmp(&self) -> PathBuf {
        self.scratch().join("tmp")
    }

    pub fn spool(&self) -> PathBuf {
        self.scratch().join("spool")
    }

    /// A program that we confine.
    pub fn confined(&self, argv: Vec<String>) -> Result<Spec> {
        Ok(Spec { confinement: self.confinement()?, ..self.self_confining(argv) })
    }

    /// A program that enforces the fence itself.
    pub fn self_confining(&self, argv: Vec<String>) -> Spec {
        Spec {
            argv,
            dir: self.area.dir.clone(),
            env: self.env.clone(),
            confinement: None,
            owner: self.owner.clone(),
            scratch: Some(self.scratch().into()),
        }
    }

    pub fn confinement(&self) -> Result<Option<Confinement>> {
        self.fence.clone().map(Confinement::of).transpose()
    }
}
