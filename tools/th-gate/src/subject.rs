//! The project that a verb is about, with its policy and its sandbox.

use std::path::{Path, PathBuf};
use std::thread;

use th_cli::{Args, Flag, TEAM, Value};
use th_error::{Error, Result};
use th_gate::{Gate, Policy, Revision};
use th_git::Repo;
use th_proc::Stop;
use th_sandbox::{Area, Plan};
use th_team::{Access, Rights, Team, dirs};

pub const DIR: Flag = Flag::with("dir", Value::Dir, "The project is in DIR (default: here).").short('C');
pub const BASE: Flag =
    Flag::with("base", Value::Text("REV"), "The commit or branch that the work began from (default: HEAD).");
pub const CHECK: Flag = Flag::with("check", Value::Text("COMMAND"), "Run this check too.").repeating();
pub const ALLOW_REMOVING: Flag =
    Flag::with("allow-removing", Value::Text("GLOB"), "Let tests with such ids be removed or skipped.")
        .repeating();
pub const NETWORK: Flag = Flag::switch("network", "Let the commands use the network.");
pub const ACCESS: Flag =
    Flag::with("access", Value::OneOf(&["sandbox", "full"]), "With full, run the commands unconfined.");

pub struct Subject {
    team: Team,
    area: Area,
    pub policy: Policy,
    /// `None` outside git.
    pub revision: Option<Revision>,
}

pub fn folder(args: &Args) -> Result<PathBuf> {
    dirs::resolve(&args.path(&DIR).unwrap_or(Path::new(".")).join("."))
}

pub fn rights(args: &Args) -> Result<Rights> {
    // An agent's command is in its box already, and no box can be built inside one.
    let is_boxed = dirs::from_env(th_spool::VARIABLE).is_some();
    let access = if is_boxed { Access::Full } else { args.parsed(&ACCESS, "an access")?.unwrap_or_default() };
    Ok(Rights { access, network: args.has(&NETWORK), ..Rights::default() })
}

pub fn log_stem(team: &Team) -> PathBuf {
    let logs =
        team.logs_dir().inspect(|logs| th_proc::logs::prune(logs)).unwrap_or_else(|_| std::env::temp_dir());
    logs.join(format!("gate-{}", std::process::id()))
}

impl Subject {
    pub fn named_by(args: &Args) -> Result<Subject> {
        Subject::open(args, &folder(args)?, args.text(&BASE)?)
    }

    pub fn open(args: &Args, dir: &Path, base: Option<&str>) -> Result<Subject> {
        let team = Team::find_or_solo(args.path(&TEAM))?;
        let repo = Repo::holding(dir)?;
        let find_policy = || -> Result<_> {
            let base = commit(base, repo.as_ref())?;
            let committed = repo
                .as_ref()
                .zip(base.as_deref())
                .map(|(repo, base)| Policy::at(&repo.git(), base, &repo.prefix));
            Ok((committed.transpose()?.flatten().map_or_else(|| Policy::in_folder(dir), Ok)?, base))
        };
        // Each is a few runs of git, which need not wait for each other.
        let (found, revision) = thread::scope(|scope| {
            let found = scope.spawn(find_policy);
            let revision = repo.as_ref().map(|repo| Revision::of_working_copy(repo, None));
            (found.join().expect("reading a policy does not panic"), revision)
        });
        let (policy, base) = found?;
        let revision = revision.transpose()?.map(|revision| Revision { base, ..revision });
        Ok(Subject { team, area: Area::in_place(dir, repo.as_ref()), policy, revision })
    }

    pub fn with_gate<T>(&self, args: &Args, work: impl FnOnce(&Gate) -> Result<T>) -> Result<T> {
        let own_checks = args.strings(&CHECK)?;
        if own_checks.iter().any(|command| command.trim().is_empty()) {
            return Err(args.usage("--check is empty, so it could never fail"));
        }
        work(&Gate {
            policy: &self.policy,
            own_checks: &own_checks,
            allow_removing: &args.strings(&ALLOW_REMOVING)?,
            waived: &[],
            revision: self.revision.as_ref(),
            began: self.revision.as_ref().and_then(|revision| revision.base.as_deref()),
            sandbox: &Plan::new(&self.team, &rights(args)?, self.area.clone(), "gate"),
            stop: &Stop::default(),
            log_stem: log_stem(&self.team),
        })
    }
}

/// `None` outside git, and before the first commit.
pub fn commit(named: Option<&str>, repo: Option<&Repo>) -> Result<Option<String>> {
    let commit = repo.map_or(Ok(None), |repo| repo.git().commit(named.unwrap_or("HEAD")))?;
    match (named, commit) {
        (Some(named), None) => {
            Err(Error::new("unknown-base", format!("`{named}` is not a commit here")).hint("see `git log`"))
        }
        // What that branch has gained since is not this work's loss.
        (Some(_), Some(commit)) => {
            let shared =
                repo.and_then(|repo| repo.git().ask(&["merge-base", "HEAD", &commit]).ok().flatten());
            Ok(shared.or(Some(commit)))
        }
        (None, commit) => Ok(commit),
    }
}
