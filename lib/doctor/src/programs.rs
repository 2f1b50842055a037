//! The programs that the team needs, as the shell finds them and as its service does, and the sandbox.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

use th_error::Result;
use th_proc::logs::Log;
use th_proc::{Deadlines, Spec, Stop, Watch};
use th_team::{Access, Team, Vendor};
use th_upkeep::units::Unit;

use crate::Check;

/// The versions that the tests run.
const TESTED: [(&str, &str); 3] = [("claude", "2.1.361"), ("codex", "0.183.0"), ("opencode", "1.19.6")];
const REINSTALL: &str = "run `th-init units --install` from a shell where it works";

pub fn in_shell(check: &mut Check, team: &Team) -> Result<String> {
    let refusals = team.roster.all().iter().filter_map(|persona| th_agent::check(persona).err());
    refusals.filter(|error| error.code == "cannot-restrict").for_each(|error| check.fail(error));
    Ok(on_path(check, team, &env::var_os("PATH").unwrap_or_default(), "the PATH", None))
}

pub fn in_service(check: &mut Check, team: &Team, units: &[Unit]) -> Result<String> {
    for program in units.iter().filter_map(Unit::program).filter(|program| !program.is_file()) {
        check.problem(format!("a unit starts {}, which is gone", program.display()), REINSTALL);
    }
    let Some(unit) = units.iter().find(|unit| unit.name.ends_with("-drive.service")) else {
        return Ok("none is installed; `th-init units --install` would keep the team running".into());
    };
    let path = unit.variable("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin".into());
    for program in needs(team).into_keys() {
        let real = |found: which::Result<std::path::PathBuf>| found.ok()?.canonicalize().ok();
        if let Some((shell, service)) =
            real(which::which(program)).zip(real(which::which_in(program, Some(&path), "/")))
            && shell != service
            && !unit.is_managed_elsewhere()
        {
            check.warn(
                format!("the service runs {}, and this shell {}", service.display(), shell.display()),
                REINSTALL,
            );
        }
    }
    Ok(on_path(check, team, path.as_ref(), &format!("the PATH of {}", unit.name), Some(REINSTALL)))
}

pub fn sandbox(check: &mut Check, team: &Team) -> Result<String> {
    let personas = team.roster.all();
    personas
        .iter()
        .filter_map(|persona| th_agent::check_sandbox(persona).err())
        .for_each(|error| check.fail(error));
    for persona in personas.iter().filter(|persona| persona.rights.access == Access::Full) {
        check.warn(
            format!("{} has `access: full`, so nothing confines it", persona.name),
            "remove that line, unless it needs it",
        );
    }
    Ok("this machine can confine every persona".into())
}

/// Each program, and how to get it.
fn needs(team: &Team) -> BTreeMap<&str, &'static str> {
    let of_personas = team.roster.all().iter().map(th_agent::programs);
    let all = of_personas.flat_map(|(own, for_sandbox)| own.into_iter().chain(for_sandbox.iter().copied()));
    all.chain([("git", "install git")]).collect()
}

/// Returns what was found, with its versions.
fn on_path(check: &mut Check, team: &Team, path: &OsStr, place: &str, fix: Option<&str>) -> String {
    let mut found = Vec::new();
    for (program, install) in needs(team) {
        let fix = fix.unwrap_or(install);
        let Ok(file) = which::which_in(program, Some(path), "/") else {
            check.problem(format!("`{program}` is not on {place}"), fix);
            continue;
        };
        // A persona's own command might take any argument for a prompt.
        let is_a_vendors = team
            .roster
            .all()
            .iter()
            .any(|one| one.vendor != Vendor::Command && one.vendor.to_string() == program);
        let Some((_, tested)) = TESTED.iter().find(|(name, _)| is_a_vendors && *name == program) else {
            found.push(program.to_owned());
            continue;
        };
        match version(&file, path) {
            Err(why) => check.problem(format!("with {place}, `{} --version` {why}", file.display()), fix),
            Ok(version) if numbers(&version) < numbers(tested) => {
                check.warn(
                    format!("{program} on {place} is {version}, and th is tested with {tested}"),
                    install,
                );
            }
            Ok(version) => found.push(format!("{program} {version}")),
        }
    }
    format!("{} on {place}", found.join(", "))
}

/// The error completes "the command …".
fn version(program: &Path, path: &OsStr) -> Result<String, String> {
    let mut env: th_proc::Env = env::vars_os().collect();
    env.insert("PATH".into(), path.into());
    let argv = vec![program.display().to_string(), "--version".into()];
    let mut watch =
        Watch::new(Deadlines::only_total(Duration::from_secs(30)), &Stop::default(), Log::default());
    let spec = Spec { argv, dir: "/".into(), env, ..Spec::default() };
    let ran = th_proc::run(spec, &mut watch).map_err(|error| format!("cannot start: {}", error.message))?;
    if !ran.succeeded() {
        return Err(format!("{}: {}", ran.ending(), ran.output.trim()));
    }
    let version = ran.output.split_whitespace().find(|word| numbers(word).len() >= 3);
    version.map(String::from).ok_or_else(|| "prints no version".into())
}

fn numbers(version: &str) -> Vec<u64> {
    version.trim_start_matches('v').split(['.', '-', '+']).map_while(|part| part.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_tested_versions_are_those_that_ci_installs() {
        let script = include_str!("../../../tests/install-clients");
        assert!(super::TESTED.iter().all(|(_, version)| script.contains(&format!("@{version} "))));
    }
}
