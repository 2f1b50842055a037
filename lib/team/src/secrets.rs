//! A team's secrets: `$CREDENTIALS_DIRECTORY`, then the environment, then `configs/.env`.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use th_error::{Cannot, Result};

use crate::{SECRETS_FILE, Team, dirs, read_optional, yaml};

pub struct Secrets(BTreeMap<String, String>);

impl Secrets {
    /// Only what the team's own file says, for a process that serves several teams.
    pub fn in_file_of(team: &Team) -> Result<Secrets> {
        Secrets::in_file(&team.root.join(SECRETS_FILE))
    }

    pub fn in_file(file: &Path) -> Result<Secrets> {
        let values = parse(&read_optional(file)?.unwrap_or_default()).map_err(|line| {
            // The line itself may hold a secret, so it is not quoted.
            let error = yaml::bad("this line is not NAME=value").hint("correct it, or start it with #");
            error.at(format_args!("{}:{line}", file.display()))
        })?;
        Ok(Secrets(values))
    }

    pub fn of(team: &Team) -> Result<Secrets> {
        let Secrets(mut values) = Secrets::in_file_of(team)?;
        for (name, value) in &mut values {
            if let Some(inherited) = env::var(name).ok().filter(|inherited| !inherited.is_empty()) {
                *value = inherited;
            }
        }
        if let Some(dir) = dirs::from_env("CREDENTIALS_DIRECTORY") {
            for entry in fs::read_dir(&dir).cannot("read", dir.display())?.flatten() {
                let value = read_optional(&entry.path())?.unwrap_or_default();
                values.insert(entry.file_name().to_string_lossy().into(), value.trim_end().into());
            }
        }
        Ok(Secrets(values))
    }

    pub fn get(&self, name: &str) -> Option<String> {
        let is_set = |value: &String| !value.trim().is_empty();
        self.0
            .get(name)
            .cloned()
            .filter(is_set)
            .or_else(|| env::var(name).ok().filter(is_set))
            .map(|value| value.trim().into())
    }

    pub fn all(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// As [`Secrets::get`], but never from this process's environment.
    pub fn own(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// Whether the team keeps a secret under this name.
    pub fn holds(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }
}

/// tigerharness's dialect, which dotenv libraries do not speak: `$` is literal, and a bare value
/// may hold spaces. The error is the number of the bad line.
fn parse(text: &str) -> Result<BTreeMap<String, String>, usize> {
    // Otherwise a comment would swallow a whole file that ends its lines with carriage returns alone.
    let lines = (1..).zip(text.lines().flat_map(|line| line.split('\r')).map(str::trim));
    lines
        .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
        .map(|(n, line)| assignment(line).ok_or(n))
        .collect()
}

fn assignment(line: &str) -> Option<(String, String)> {
    let (name, raw) = line.trim_prefix("export ").split_once('=')?;
    let name = name.trim();
    let value = match raw.trim_start().split_at_checked(1) {
        Some((quote @ ("\"" | "'"), rest)) => rest.split_once(quote)?.0,
        _ => raw.split(" #").next()?.split("\t#").next()?.trim(),
    };
    let is_a_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    // The names that th itself reads mean the same in any letter case. Others are passed on as they are.
    let upper = name.to_uppercase();
    let is_ours = upper.starts_with("SLACK_") || upper.starts_with("TH_") || upper.ends_with("_API_KEY");
    is_a_name.then(|| (if is_ours { upper } else { name.into() }, value.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_people_type_them() {
        for (line, value) in [
            ("A=b", "b"),
            ("export A = b \r", "b"),
            ("A=\"b # c\" # note", "b # c"),
            ("A='p$x'", "p$x"),
            ("A=p$x#y # note", "p$x#y"),
            ("A=U1, U2", "U1, U2"),
            ("A= # none yet", ""),
        ] {
            assert_eq!(parse(&format!("# head\n\n{line}\n")).unwrap()["A"], value, "{line}");
        }
        assert!(parse("slack_bot_token=a\nnpm_token=b").unwrap().keys().eq(["SLACK_BOT_TOKEN", "npm_token"]));
        assert_eq!(parse("A=1\nxoxb-pasted-alone\n"), Err(2));
        assert_eq!(parse("A=\"open\n"), Err(1));
    }
}
