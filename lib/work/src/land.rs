//! What happens to a branch that has passed the gate: the team's `land` setting.

use std::path::Path;
use std::time::Duration;

use th_error::{Error, Result};
use th_git::{Git, Kind};
use th_proc::logs::Log;
use th_proc::{Deadlines, Spec, Watch};
use th_team::Land;

use crate::Job;
use crate::worktree::Worktree;

/// The commit that the work must be merged with before its gate, under `land: merge`.
pub fn target_tip(job: &Job, worktree: &Worktree) -> Result<Option<String>> {
    if job.team.settings.land != Land::Merge {
        return Ok(None);
    }
    let gone = || not_landed("the branch that this task started from is gone", "restore it");
    worktree.git.commit(&target(worktree)?)?.ok_or_else(gone).map(Some)
}

/// True once the landing is confirmed; false if the target has moved and the gate must run again.
pub fn land(job: &Job, worktree: &Worktree) -> Result<bool> {
    match &job.team.settings.land {
        Land::Branch => Ok(true),
        Land::Merge => fast_forward(worktree),
        // A task that changed nothing has nothing to push or propose.
        Land::Run(_) if worktree.head == worktree.start.base => Ok(true),
        Land::Run(command) => run(job, worktree, command).map(|()| true),
    }
}

fn target(worktree: &Worktree) -> Result<String> {
    let detached = || not_landed("the project was on no branch when this task started", "use `land: branch`");
    Ok(format!("refs/heads/{}", worktree.start.target.as_ref().ok_or_else(detached)?))
}

fn fast_forward(worktree: &Worktree) -> Result<bool> {
    let (git, head, target) = (&worktree.git, &worktree.head, target(worktree)?);
    if git.contains(&target, head)? {
        return Ok(true);
    } else if !git.contains(head, &target)? {
        return Ok(false);
    }
    let checkout = git.run(&["for-each-ref", "--format=%(worktreepath)", &target])?;
    let moved = if checkout.is_empty() {
        // Unlike update-ref, this refuses a branch that is in the middle of a rebase.
        git.run(&[
            "fetch",
            "--quiet",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            ".",
            &format!("{head}:{target}"),
        ])
    } else {
        let operators = worktree.confining_drivers(Git::at(Path::new(&checkout)));
        let is_tracked = |kind| {
            !matches!(kind, Kind::Untracked | Kind::NestedRepository | Kind::Submodule { edits: false })
        };
        if operators.status()?.iter().any(|entry| is_tracked(entry.kind)) {
            return Err(not_landed(&format!("{checkout} has uncommitted changes"), "commit or stash them"));
        }
        operators.run(&["merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", head])
    };
    match moved {
        Err(error) if git.contains(head, &target)? => Err(not_landed(&error.message, "clear that up")),
        _ => git.contains(&target, head),
    }
}

/// The operator's own command, so it runs with the operator's rights and logins.
fn run(job: &Job, worktree: &Worktree, command: &str) -> Result<()> {
    const TIME_LIMIT: Duration = Duration::from_mins(10);
    let changes = worktree.git.paths(&[
        "diff-tree",
        "-r",
        "-z",
        "--name-only",
        &worktree.start.base,
        &worktree.head,
    ])?;
    let is_rewritten =
        |word: &&str| changes.contains(&Path::new(&worktree.repo.prefix).join(word.trim_start_matches("./")));
    if let Some(script) = scripts_in(command).iter().map(String::as_str).find(is_rewritten) {
        let problem = format!("the task changed {script}, which the landing command would run unconfined");
        return Err(not_landed(&problem, "name a copy outside the project in `land`"));
    }
    let mut env = th_git::environment();
    let without_hooks =
        th_git::NO_HOOKS.iter().map(|setting| format!("'{setting}'")).collect::<Vec<_>>().join(" ");
    let variables = [
        ("GIT_CONFIG_PARAMETERS", without_hooks),
        ("TH_TASK", job.task.id.clone()),
        ("TH_TITLE", job.task.title.replace('\0', "")),
        ("TH_BRANCH", worktree.start.branch.clone()),
        ("TH_COMMIT", worktree.head.clone()),
        ("TH_BASE", worktree.start.base.clone()),
    ];
    env.extend(variables.map(|(name, value)| (name.into(), value.into())));
    let argv = ["/bin/sh", "-c", command].map(String::from).into();
    let spec =
        Spec { argv, dir: worktree.area.dir.clone(), env, owner: job.task.id.clone(), ..Spec::default() };
    let log = Log::append_to(&job.log("land.log")?);
    let finished = th_proc::run(spec, &mut Watch::new(Deadlines::only_total(TIME_LIMIT), job.stop, log))?;
    match finished.succeeded() {
        true => Ok(()),
        false => Err(not_landed(
            &format!("`{command}` {}: {}", finished.ending(), finished.output),
            "correct that",
        )),
    }
}

/// The words of a shell command that stand where a program or an interpreter's script would.
fn scripts_in(command: &str) -> Vec<String> {
    const INTERPRETERS: &[&str] =
        &["sh", "bash", "zsh", "python", "python3", "node", "ruby", "perl", "source", ".", "exec", "env"];
    let mut scripts = Vec::new();
    for words in command.split([';', '&', '|', '\n', '(', '`']).filter_map(shlex::split) {
        for word in words.into_iter().filter(|word| !word.starts_with('-') && !word.contains('=')) {
            let runs_the_next = INTERPRETERS.contains(&word.rsplit('/').next().unwrap_or_default());
            scripts.push(word);
            if !runs_the_next {
                break;
            }
        }
    }
    scripts
}

fn not_landed(problem: &str, fix: &str) -> Error {
    Error::new("not-landed", format!("the work passed its gate but has not landed: {problem}")).hint(fix)
}
