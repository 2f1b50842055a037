//! The filters and merge drivers that the operator has configured, put in a box.
//!
//! Git runs them from the worktree, where `./tools/clean` or `python -m nbstripout` is whatever the
//! agent has put there. Switching them off is no answer: a filter may be what encrypts a file.

use th_error::Result;
use th_git::Git;
use th_proc::confine::Confinement;
use th_sandbox::Plan;

/// They load nothing from the worktree, and need to write to the repository.
const TRUSTED: &[&str] = &["git-lfs", "git-crypt"];

/// Settings that replace each driver with itself, confined.
pub fn confined(git: &Git, plan: &Plan) -> Result<Vec<String>> {
    let pattern = r"^(filter\..*\.(clean|smudge|process)|merge\..*\.driver)$";
    let listed = git.ask(&["config", "-z", "--get-regexp", pattern])?.unwrap_or_default();
    let mut drivers: Vec<(&str, &str)> =
        listed.split('\0').filter_map(|entry| entry.split_once('\n')).collect();
    drivers.retain(|(_, command)| {
        let program = shlex::split(command).and_then(|words| words.into_iter().next()).unwrap_or_default();
        !program.is_empty() && !TRUSTED.contains(&program.rsplit('/').next().unwrap_or_default())
    });
    if drivers.is_empty() {
        return Ok(Vec::new());
    }
    let Some(fence) = plan.build()?.fence else { return Ok(Vec::new()) };
    let prefix = Confinement::of(fence)?.shell_prefix()?.replace('%', "%%");
    Ok(drivers.into_iter().map(|(key, command)| format!("{key}={prefix} {}", as_script(command))).collect())
}

/// `command` as an argument of `sh -c`. Git quotes file names as it fills in its `%` placeholders, so
/// those must stay outside our own quotes.
fn as_script(command: &str) -> String {
    let (mut script, mut arguments) = (command.to_owned(), Vec::new());
    for placeholder in ["%f", "%O", "%A", "%B", "%L", "%P", "%S", "%X", "%Y"] {
        if script.contains(placeholder) {
            arguments.push(placeholder);
            script = script.replace(placeholder, &format!("\"${}\"", arguments.len()));
        }
    }
    format!("/bin/sh -c {} sh {}", shlex::try_quote(&script).unwrap_or_default(), arguments.join(" "))
}
