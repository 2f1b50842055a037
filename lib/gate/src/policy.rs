//! `th-gate.yaml`: a project's checks, and what a fresh worktree needs.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use globset::GlobSet;
use serde::de::{self, Deserializer};
use th_error::{Cannot, Error, Result};
use th_git::Git;
use th_proc::Deadlines;
use th_team::yaml::{self, some_duration};

use crate::digest;
use crate::reports::Reports;

pub const POLICY_FILE: &str = "th-gate.yaml";
const DEFAULT_TIMEOUT: Duration = Duration::from_mins(30);

#[derive(Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub setup: Option<String>,
    #[serde(deserialize_with = "yaml::or_empty")]
    pub copy: Vec<Inside>,
    #[serde(deserialize_with = "yaml::short_list")]
    pub checks: Vec<Check>,
    #[serde(deserialize_with = "yaml::short_list")]
    protect: Vec<Pattern>,
    pub tdd: bool,
    #[serde(deserialize_with = "yaml::or_empty")]
    pub(crate) signers: Vec<PublicKey>,
    /// Of the file's text.
    #[serde(skip)]
    pub(crate) digest: String,
    /// The policy came from the base commit, so a change to its file is an attempt to relax it.
    #[serde(skip)]
    committed: bool,
    /// Protected as well, from the top of the repository.
    #[serde(skip)]
    also_protected: Vec<PathBuf>,
}

#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    name: Option<String>,
    #[serde(deserialize_with = "command")]
    pub run: String,
    pub(crate) junit: Option<Reports>,
    pub(crate) sarif: Option<Reports>,
    /// It reports, and never blocks.
    #[serde(default)]
    pub(crate) advisory: bool,
    #[serde(default, deserialize_with = "some_duration")]
    timeout: Option<Duration>,
    #[serde(default, deserialize_with = "some_duration")]
    first_output: Option<Duration>,
    #[serde(default, deserialize_with = "some_duration")]
    silence: Option<Duration>,
}

impl Policy {
    /// The policy at `commit`, of the project at `prefix` in its repository.
    pub fn at(git: &Git, commit: &str, prefix: &str) -> Result<Option<Policy>> {
        let path = format!("{prefix}{POLICY_FILE}");
        let Some(bytes) = git.file_at(commit, &path)? else { return Ok(None) };
        let name = format!("{commit:.12}:{path}");
        let text = io::read_to_string(bytes.as_slice()).cannot("read", &name)?;
        Ok(Some(Policy { committed: true, ..Policy::parse(&text, &name)? }))
    }

    /// The policy that lies in `dir`, or the empty one.
    pub fn in_folder(dir: &Path) -> Result<Policy> {
        let file = dir.join(POLICY_FILE);
        Policy::parse(&th_team::read_optional(&file)?.unwrap_or_default(), &file.to_string_lossy())
    }

    fn parse(text: &str, name: &str) -> Result<Policy> {
        let policy: Policy = yaml::parse(text, name)?;
        if policy.tdd && !policy.reads_tests() {
            return Err(Error::new("bad-config", "`tdd: true` needs a check with a `junit` report")
                .at(name)
                .hint("add one"));
        }
        Ok(Policy { digest: digest(text), ..policy })
    }

    pub fn reads_tests(&self) -> bool {
        self.checks.iter().any(Check::binds_tests)
    }

    /// Names a check as this policy defines it.
    pub(crate) fn definition(&self, check: &Check) -> String {
        digest(&format!("{}\0{}\0{}", self.digest, check.name(), check.run))
    }

    /// The reports that the checks name. They are by-products, never part of the work.
    pub fn report_files(&self) -> impl Iterator<Item = &Path> {
        let reports = self.checks.iter().flat_map(|check| check.junit.iter().chain(&check.sarif));
        reports.filter(|reports| reports.is_literal()).map(|reports| reports.root.as_path())
    }

    /// For a base commit that has no policy, which the work may not supply either.
    pub fn none_committed() -> Policy {
        Policy { committed: true, ..Policy::default() }
    }

    /// For work that later steps will add to: nobody is asked for a signature yet, nor with `is_whole`
    /// false for red before green.
    pub fn for_a_step(self, is_whole: bool) -> Policy {
        Policy { tdd: self.tdd && is_whole, signers: Vec::new(), ..self }
    }

    pub fn also_protect<'a>(&mut self, paths: impl Iterator<Item = &'a Path>) {
        self.also_protected.extend(paths.map(PathBuf::from));
    }

    pub fn setup_deadlines(&self) -> Deadlines {
        Deadlines::only_total(DEFAULT_TIMEOUT)
    }

    /// As in `.gitignore`, a pattern with no slash matches at any depth, and a folder covers its content.
    /// `path` is from the top of the repository, in which the project is at `prefix`.
    pub(crate) fn protects(&self, path: &Path, prefix: &str) -> bool {
        let in_project = |path: &Path| {
            let matches = |Pattern(pattern): &Pattern| path.ancestors().any(|part| pattern.is_match(part));
            (self.committed && path == Path::new(POLICY_FILE)) || self.protect.iter().any(matches)
        };
        path.strip_prefix(prefix).is_ok_and(in_project)
            || self.also_protected.iter().any(|protected| path.starts_with(protected))
    }
}

impl Check {
    pub fn of(command: &str) -> Check {
        Check { run: command.into(), ..Check::default() }
    }

    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.run)
    }

    pub(crate) fn binds_tests(&self) -> bool {
        self.junit.is_some() && !self.advisory
    }

    pub(crate) fn deadlines(&self) -> Deadlines {
        let total = self.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let silence = self.silence.unwrap_or(total);
        Deadlines { first_output: self.first_output.unwrap_or(silence), silence, total }
    }
}

/// A path that stays inside the project.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(try_from = "PathBuf")]
pub struct Inside(pub PathBuf);

impl TryFrom<PathBuf> for Inside {
    type Error = String;

    fn try_from(path: PathBuf) -> Result<Inside, String> {
        let inner: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
        let is_plain = |part| matches!(part, Component::Normal(name) if name != ".git");
        match inner.components().all(is_plain) && inner.file_name().is_some() {
            true => Ok(Inside(inner)),
            false => Err(format!("`{}` is not a path inside the project", path.display())),
        }
    }
}

#[derive(Debug, serde::Deserialize)]
#[serde(try_from = "String")]
struct Pattern(GlobSet);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Pattern, String> {
        if text.starts_with('!') {
            return Err(format!("`{text}`: protect takes no exceptions"));
        }
        let text = text.trim_end_matches('/');
        let anywhere = if text.contains('/') { "" } else { "**/" };
        let glob = format!("{anywhere}{}", text.trim_start_matches("./").trim_start_matches('/'));
        crate::path_glob(&glob).map(Pattern)
    }
}

fn command<'de, D: Deserializer<'de>>(source: D) -> Result<String, D::Error> {
    let command = Some(yaml::scalar(source)?).filter(|command| !command.trim().is_empty());
    command.ok_or_else(|| de::Error::custom("`run` is empty, so this check could never fail"))
}

/// One line of an `authorized_keys` file, without options.
#[derive(Debug, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct PublicKey(pub String);

impl TryFrom<String> for PublicKey {
    type Error = &'static str;

    fn try_from(text: String) -> Result<PublicKey, Self::Error> {
        match text.split_whitespace().collect::<Vec<_>>()[..] {
            [kind, key, ..] if key.starts_with("AAAA") => Ok(PublicKey(format!("{kind} {key}"))),
            _ => Err("a signer is a public SSH key, such as `ssh-ed25519 AAAA…`"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_protect_as_they_would_ignore() {
        let policy: Policy =
            yaml::parse("protect: [conftest.py, ci/, /Makefile, 'docs/*.md']", "test").unwrap();
        for path in ["conftest.py", "a/b/conftest.py", "ci/run", "Makefile", "docs/a.md"] {
            assert!(policy.protects(Path::new(path), ""), "{path}");
        }
        for path in ["my_conftest.py", "sub/Makefile", "x/docs/a.md", "docs/x/a.md", POLICY_FILE] {
            assert!(!policy.protects(Path::new(path), ""), "{path}");
        }
    }
}
