//! th-gate: decides whether a working tree has earned "done".

use std::path::Path;
use std::process::ExitCode;

use th_cli::{Answer, Args, Flag, Out, TEAM, Tool, Value, Verb};
use th_error::{Error, Result};
use th_gate::{Blocker, Gate, POLICY_FILE, Policy, Revision};
use th_git::Repo;
use th_proc::Stop;
use th_sandbox::{Area, Plan};
use th_team::{Access, Rights, Team, dirs};

const DIR: Flag = Flag::with("dir", Value::Dir, "Judge the project in DIR (default: here).").short('C');
const BASE: Flag =
    Flag::with("base", Value::Text("REV"), "The commit that the work began from (default: HEAD).");
const CHECK: Flag = Flag::with("check", Value::Text("COMMAND"), "Run this check too.").repeating();
const NETWORK: Flag = Flag::switch("network", "Let the checks use the network.");
const ACCESS: Flag =
    Flag::with("access", Value::OneOf(&["sandbox", "full"]), "With full, run the checks unconfined.");

const TOOL: Tool = Tool {
    name: "th-gate",
    about: "decide whether a working tree has earned done",
    manual: "Runs the checks of th-gate.yaml and those given with --check. Prints a receipt for each, bound to the \
git tree that it ran on, and a blocker for each reason to refuse. The policy is read from the base commit; \
only if that has none is the working copy's used. No team is needed.

Checks run code that an agent may have written, so they run in the same sandbox as agents do: they can \
write to the project and $TMPDIR, and have a loopback network of their own. A check is judged by its exit \
status.",
    verbs: &[Verb {
        name: "check",
        operands: "",
        about: "Run the checks, and say what blocks the work.",
        flags: &[DIR, BASE, CHECK, NETWORK, ACCESS],
        examples: &["th-gate check --check 'cargo test'", "th-gate check -C ../shop --base main"],
        run: check,
    }],
};

fn main() -> ExitCode {
    th_proc::serve_as_helper();
    th_cli::main(&TOOL)
}

fn check(args: &Args, out: &Out) -> Result<Answer> {
    let team = Team::find_or_solo(args.path(&TEAM))?;
    let dir = dirs::resolve(&args.path(&DIR).unwrap_or(Path::new(".")).join("."))?;
    let repo = Repo::holding(&dir)?;
    let base = base(args, repo.as_ref())?;
    let committed =
        repo.as_ref().zip(base.as_deref()).map(|(repo, base)| Policy::at(&repo.git(), base, &repo.prefix));
    let policy = committed.transpose()?.flatten().map_or_else(|| Policy::in_folder(&dir), Ok)?;
    let revision = repo.as_ref().map(|repo| Revision::of_working_copy(repo, base)).transpose()?;
    let own_checks = args.strings(&CHECK)?;
    if own_checks.iter().any(|command| command.trim().is_empty()) {
        return Err(args.usage("--check is empty, so it could never fail"));
    }

    // An agent's command is in its box already, and no box can be built inside one.
    let is_boxed = dirs::from_env(th_spool::VARIABLE).is_some();
    let access = if is_boxed { Access::Full } else { args.parsed(&ACCESS, "an access")?.unwrap_or_default() };
    let rights = Rights { access, network: args.has(&NETWORK), ..Rights::default() };
    let logs =
        team.logs_dir().inspect(|logs| th_proc::logs::prune(logs)).unwrap_or_else(|_| std::env::temp_dir());
    let gate = Gate {
        policy: &policy,
        own_checks: &own_checks,
        revision: revision.as_ref(),
        sandbox: &Plan::new(&team, &rights, Area::in_place(&dir, repo.as_ref()), "gate"),
        stop: &Stop::default(),
        log_stem: logs.join(format!("gate-{}", std::process::id())),
    };
    let mut verdict = gate.judge(|receipt| out.emit(receipt))?;
    if verdict.receipts.is_empty() {
        let fix = format!("pass --check COMMAND, or list `checks` in {POLICY_FILE}");
        verdict.blockers.push(Blocker::new("no-checks", "", "there is no check to run".into(), fix));
    }
    verdict.blockers.iter().for_each(|blocker| out.emit(blocker));
    Ok(verdict.blockers.is_empty().into())
}

/// `None` outside git, and before the first commit.
fn base(args: &Args, repo: Option<&Repo>) -> Result<Option<String>> {
    let named = args.text(&BASE)?;
    let commit = repo.map_or(Ok(None), |repo| repo.git().commit(named.unwrap_or("HEAD")))?;
    match (named, commit) {
        (Some(named), None) => {
            Err(Error::new("unknown-base", format!("`{named}` is not a commit here")).hint("see `git log`"))
        }
        (_, commit) => Ok(commit),
    }
}
