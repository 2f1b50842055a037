//! The filters and merge drivers that the operator has configured, put in a box.
//!
//! Git runs them from the worktree, where `./tools/clean` or `python -m nbstripout` is whatever the
//! agent has put there. Switching them off is no answer: a filter may be what encrypts a file.

use std::collections::BTreeMap;

use th_error::Result;
use th_git::Git;
use th_proc::confine::{Confinement, ShellPrefix};
use th_sandbox::Plan;

/// They load nothing from the worktree, and need to write to the repository.
const TRUSTED: &[&str] = &["git-lfs", "git-crypt"];

#[derive(Default)]
pub struct Drivers {
    settings: Vec<String>,
    orders: String,
}

impl Drivers {
    pub fn confined(git: &Git, plan: &Plan) -> Result<Drivers> {
        let pattern = r"^(filter\..*\.(clean|smudge|process)|merge\..*\.driver|hook\..*\.command)$";
        let listed = git.ask(&["config", "-z", "--get-regexp", pattern])?.unwrap_or_default();
        let all: BTreeMap<&str, &str> =
            listed.split('\0').filter_map(|entry| entry.split_once('\n')).collect();
        let (hooks, all): (BTreeMap<_, _>, _) =
            all.into_iter().partition(|(key, _)| key.starts_with("hook."));
        // Git 2.54 can switch off a hook in the config only by its name.
        let hooks = hooks.keys().filter_map(|key| key.strip_suffix(".command"));
        let mut settings: Vec<String> = hooks.map(|hook| format!("{hook}.enabled=false")).collect();
        let untrusted: Vec<(&&str, &&str)> =
            all.iter().filter(|(_, command)| !command.is_empty() && !is_trusted(command)).collect();
        let fence = if untrusted.is_empty() { None } else { plan.build()?.fence };
        let Some(fence) = fence else { return Ok(Drivers { settings, orders: String::new() }) };
        let ShellPrefix { command: prefix, orders } = Confinement::of(fence)?.shell_prefix()?;
        for (key, command) in untrusted {
            settings.push(format!("{key}={} {}", prefix.replace('%', "%%"), as_script(command)));
            // Git would pass over a filter that fails in the box, and commit what it should have hidden.
            if let Some((filter, _)) = key.rsplit_once('.').filter(|_| key.starts_with("filter.")) {
                let missing = ["clean", "smudge"]
                    .map(|way| format!("{filter}.{way}"))
                    .into_iter()
                    .filter(|way| !all.contains_key(way.as_str()));
                settings.extend(
                    missing.map(|way| format!("{way}=cat")).chain([format!("{filter}.required=true")]),
                );
            }
        }
        Ok(Drivers { settings, orders })
    }

    pub fn apply(&self, git: Git) -> Git {
        self.settings.iter().cloned().fold(git.env(ShellPrefix::VARIABLE, &self.orders), Git::setting)
    }
}

fn is_trusted(command: &str) -> bool {
    let program = shlex::split(command).and_then(|words| words.into_iter().next()).unwrap_or_default();
    !command.contains([';', '&', '|', '`', '$', '<', '>', '\n'])
        && !program.starts_with('.')
        && TRUSTED.contains(&program.rsplit('/').next().unwrap_or_default())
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
