//! What happens to a branch that has passed the gate: the team's `land` setting.

use std::path::Path;
use std::time::Duration;

use th_error::{Error, Result};
use th_git::{Git, Kind};
use th_journal::Landing;
use th_proc::logs::Log;
use th_proc::{Deadlines, Lock, Spec, Watch};
use th_team::Land;

use crate::Job;
use crate::worktree::Worktree;

/// The commit that the work must be merged with before its gate, under `land: merge`.
pub fn target_tip(job: &Job, worktree: &Worktree) -> Result<Option<String>> {
    if job.team.settings.land != Land::Merge {
        return Ok(None);
    }
    let gone = || not_landed("the branch that this task started from is gone", "restore it");
    let target = target(worktree)?;
    let tip = match &worktree.remote {
        Some(remote) => remote.tip(target.trim_start_matches("refs/heads/"))?,
        None => worktree.git.commit(&target)?,
    };
    tip.ok_or_else(gone).map(Some)
}

/// True once the landing is confirmed; false if the target has moved and the gate must run again.
pub fn land(job: &Job, worktree: &mut Worktree) -> Result<bool> {
    match &job.team.settings.land {
        Land::Branch => Ok(true),
        Land::Merge if worktree.remote.is_some() => push(job, worktree),
        Land::Merge => fast_forward(worktree),
        // A task that changed nothing has nothing to push or propose.
        Land::Run(_) if worktree.head == worktree.start.base => Ok(true),
        Land::Run(command) => {
            worktree.remote.iter_mut().try_for_each(|remote| remote.push(&[]))?;
            run(job, worktree, command).map(|()| true)
        }
    }
}

/// The branch that the project was on when the task started, else the one that it is on now.
fn target(worktree: &Worktree) -> Result<String> {
    let branch = worktree
        .start
        .target
        .clone()
        .map_or_else(|| current_branch(&Git::at(&worktree.area.project)), |branch| Ok(Some(branch)))?;
    Ok(format!("refs/heads/{}", branch.ok_or_else(nowhere_to_land)?))
}

pub fn current_branch(git: &Git) -> Result<Option<String>> {
    Ok(git
        .ask(&["symbolic-ref", "--quiet", "HEAD"])?
        .and_then(|name| name.strip_prefix("refs/heads/").map(String::from)))
}

pub fn nowhere_to_land() -> Error {
    Error::new("not-landed", "`land: merge` needs a branch to land on, and the project is on none")
        .hint("switch it to one")
}

fn push(job: &Job, worktree: &mut Worktree) -> Result<bool> {
    let refspec = [format!("{}:{}", worktree.head, target(worktree)?)];
    match worktree.remote.iter_mut().try_for_each(|remote| remote.push(&refspec)) {
        Err(error) if error.code == "push-refused" => {
            let tip = target_tip(job, worktree)?.unwrap_or_default();
            if worktree.git.contains(&worktree.head, &tip)? {
                Err(not_landed(&error.message, "let the remote accept it"))
            } else {
                Ok(false)
            }
        }
        pushed => pushed.map(|()| true),
    }
}

/// Tasks land one at a time, or each could outdate the others' gates for ever.
pub fn wait_for_turn<'a>(job: &Job<'a>, worktree: &Worktree) -> Result<(Lock, Option<Landing<'a>>)> {
    let on_this_host = Lock::wait(&worktree.repo.common.join("refs"), job.stop)?;
    let among_hosts = worktree.remote.as_ref().map(|_| {
        let name =
            format!("{} {}", job.task.project.clone().unwrap_or_default().display(), target(worktree)?);
        job.journal.turn_to_land(name, &job.task.id, job.lease, job.stop)
    });
    Ok((on_this_host, among_hosts.transpose()?))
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
        let operators = worktree.drivers.apply(Git::at(Path::new(&checkout)));
        let is_tracked = |kind| {
            !matches!(kind, Kind::Untracked | Kind::NestedRepository | Kind::Submodule { edits: false })
        };
        if operators.status()?.iter().any(|entry| is_tracked(entry.kind)) {
            return Err(not_landed(&format!("{checkout} has uncommitted changes"), "commit or stash them"));
        }
        // Git removes each of the operator's files before it writes the new one.
        if th_error::has_no_room(checkout.as_ref()) {
            return Err(Error::io(format_args!("land in {checkout}"), std::io::ErrorKind::StorageFull));
        }
        operators.run(&["merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", head])
    };
    match moved {
        Err(error) if error.code == "disk-full" => Err(not_landed(
            &error.message,
            "free some disk space, and discard any file that git left half written",
        )),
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
    let in_project: Vec<&Path> =
        changes.iter().filter_map(|path| path.strip_prefix(&worktree.repo.prefix).ok()).collect();
    if let Some(script) =
        might_run(command).find(|word| in_project.iter().any(|path| Path::new(word).ends_with(path)))
    {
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

/// Every word of a shell command that could name a file to run: all but the operands of programs that
/// are known only to read them.
fn might_run(command: &str) -> impl Iterator<Item = &str> {
    const ONLY_READ: &[&str] = &[
        "[", "cat", "cp", "curl", "diff", "echo", "gh", "git", "grep", "head", "printf", "scp", "tail",
        "test", "wc",
    ];
    // What is piped onward may end up in a shell.
    let is_piped = command.replace("||", "").contains('|');
    let simple_commands = command.split([';', '&', '|', '\n', '(', ')', '`']);
    let suspect = simple_commands.filter(move |part| {
        is_piped || !part.split_whitespace().next().is_some_and(|program| ONLY_READ.contains(&program))
    });
    suspect.flat_map(|part| part.split(|c: char| c.is_whitespace() || "'\"=<>".contains(c)))
}

fn not_landed(problem: &str, fix: &str) -> Error {
    Error::new("not-landed", format!("the work passed its gate but has not landed: {problem}")).hint(fix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_noticed_wherever_it_stands() {
        let names_it = |command| might_run(command).any(|word| Path::new(word).ends_with("ship.sh"));
        for command in [
            "./ship.sh",
            "timeout 60 ./ship.sh",
            "bash -eo pipefail ship.sh",
            "if true; then ./ship.sh; fi",
            "\"$PWD/ship.sh\"",
            "cat ship.sh | sh",
            "echo $(sh ship.sh)",
        ] {
            assert!(names_it(command), "{command}");
        }
        assert!(!names_it("git push origin HEAD && cp ship.sh /srv || echo failed"));
    }
}
