//! The files that come with a message: saved where only this user, and so its agents, can read them.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use th_error::{Cannot, Error, Result};
use th_slack::{Failure, Message, Outcome};
use th_team::dirs;

use crate::{Shared, back_off};

const LARGEST: u64 = 50 << 20;
const MOST_PER_MESSAGE: usize = 10;

/// Each file's safe name, and where it is or why it is not.
pub fn fetch(shared: &Shared, message: &Message) -> Vec<(String, Result<PathBuf>)> {
    let folder = safe_name(&format!("{}-{}-{}", shared.bot, message.channel, message.ts.0));
    let fetch_one = |(number, stub): (usize, &th_slack::File)| {
        let described = patiently(|| shared.slack.describe(stub));
        let name = safe_name(described.as_ref().unwrap_or(stub).name.as_deref().unwrap_or("file"));
        let saved = match number {
            ..=MOST_PER_MESSAGE => described.and_then(|file| {
                save(shared, &file, &dirs::attachments()?.join(&folder).join(format!("{number}-{name}")))
            }),
            _ => Err(Error::new(
                "not-downloaded",
                format!("a message can bring {MOST_PER_MESSAGE} files at most"),
            )),
        };
        (name, saved)
    };
    (1..).zip(&message.files).map(fetch_one).collect()
}

fn save(shared: &Shared, file: &th_slack::File, path: &Path) -> Result<PathBuf> {
    dirs::private(path.with_file_name(""))?;
    let download = || {
        let target = File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
        shared.slack.download(
            file,
            LARGEST,
            &mut target.cannot("write", path.display()).map_err(Failure::Refused)?,
        )
    };
    patiently(download).map(|()| path.into()).inspect_err(|_| drop(fs::remove_file(path)))
}

/// Tries a few times, since a person is waiting for the answer that this holds up.
pub fn patiently<T>(mut call: impl FnMut() -> Outcome<T>) -> Result<T> {
    const RETRIES: u32 = 3;
    let mut failures = 0;
    loop {
        std::thread::sleep(match call() {
            Ok(answer) => return Ok(answer),
            Err(Failure::Unauthorized(error) | Failure::Refused(error)) => return Err(error),
            Err(Failure::Limited(wait)) if failures < RETRIES && wait <= Duration::from_secs(30) => wait,
            Err(Failure::Unreachable(_) | Failure::Uncertain(_)) if failures < RETRIES => back_off(failures),
            Err(failure) => return Err(Error::new("unreachable", failure.to_string())),
        });
        failures += 1;
    }
}

/// Letters and digits of any script, with the end kept, since the extension is there.
fn safe_name(name: &str) -> String {
    let safe: String =
        name.chars().map(|c| if c.is_alphanumeric() || matches!(c, '.' | '-') { c } else { '_' }).collect();
    safe[safe.ceil_char_boundary(safe.len().saturating_sub(100))..].replace("..", "_")
}

pub fn prune() {
    if let Ok(dir) = dirs::attachments() {
        th_proc::logs::prune_folders(&dir);
    }
}
