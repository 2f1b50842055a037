//! The fleet's one error type.
//!
//! The reader is often an agent, so an error carries a stable code, the thing that failed and,
//! where one is known, a next step.

use std::{fmt, io};

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Error {
    pub code: String,
    pub message: String,
    pub hint: Option<String>,
    /// The request was understood and the answer is no: exit status 1, where trouble is 2.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refused: bool,
}

impl Error {
    pub fn new(code: &str, message: impl Into<String>) -> Error {
        Error { code: code.into(), message: shortened(message.into()), hint: None, refused: false }
    }

    pub fn refused(code: &str, message: impl Into<String>) -> Error {
        Error { refused: true, ..Error::new(code, message) }
    }

    pub fn hint(self, hint: impl Into<String>) -> Error {
        Error { hint: Some(shortened(hint.into())), ..self }
    }

    /// Prefixes the message with where the cause is, such as a file and line.
    pub fn at(self, place: impl fmt::Display) -> Error {
        Error { message: format!("{place}: {}", self.message), ..self }
    }

    /// Hints at the nearest of `known` to a mistyped `word`, or lists them if none is near.
    pub fn suggest<'a>(self, word: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
        let known: Vec<&str> = known.into_iter().collect();
        // Comparing is quadratic.
        let word = word[..word.floor_char_boundary(200)].to_lowercase();
        let nearest = known
            .iter()
            .map(|name| {
                (
                    strsim::jaro_winkler(
                        word.trim_start_matches('-'),
                        name.to_lowercase().trim_start_matches('-'),
                    ),
                    name,
                )
            })
            .filter(|(likeness, _)| *likeness > 0.8)
            .max_by(|a, b| a.0.total_cmp(&b.0));
        match nearest {
            Some((_, name)) => self.hint(format!("did you mean `{name}`?")),
            None => self.hint(format!("use one of: {}", known.join(", "))),
        }
    }

    /// A failed system call. `action` completes "cannot …".
    pub fn io(action: impl fmt::Display, cause: impl Into<io::Error>) -> Error {
        use io::ErrorKind::*;
        let cause = cause.into();
        let (code, hint) = match cause.kind() {
            StorageFull | QuotaExceeded | FileTooLarge => ("disk-full", FREE_SPACE),
            PermissionDenied | ReadOnlyFilesystem => ("not-permitted", "check its owner and permissions"),
            NotFound | NotADirectory | IsADirectory => ("not-found", "check the path"),
            InvalidData => ("not-utf8", "save it as UTF-8"),
            _ => return Error::new("io", format!("cannot {action}: {cause}")),
        };
        Error::new(code, format!("cannot {action}: {cause}")).hint(hint)
    }
}

/// An error may quote its input, which may be of any size.
fn shortened(text: String) -> String {
    const KEPT: usize = 8000;
    if text.len() <= 2 * KEPT {
        return text;
    }
    let is_short = |word: &&str| word.len() <= 200;
    let words = text.split_inclusive(' ').map(|word| Some(word).filter(is_short).unwrap_or("[…] "));
    let text: String = words.collect();
    if text.len() <= 2 * KEPT {
        return text;
    }
    let (head, tail) = (text.floor_char_boundary(KEPT), text.ceil_char_boundary(text.len() - KEPT));
    [&text[..head], &text[tail..]].join("[…]")
}

/// Tries a write, for a failure that does not give its cause. It is large, since what failed has cleared up.
pub fn has_no_room(dir: &std::path::Path) -> bool {
    let trial = || io::Write::write_all(&mut tempfile::tempfile_in(dir)?, &vec![0; 256 << 10]);
    trial()
        .is_err_and(|error| matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded))
}

pub const FREE_SPACE: &str = "free some disk space, then try again";

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.hint {
            Some(hint) => write!(f, "{}; {hint}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}

/// Says what a failed system call was for.
pub trait Cannot<T> {
    /// `fs::read(path).cannot("read", path.display())`
    fn cannot(self, verb: &str, object: impl fmt::Display) -> Result<T>;
}

impl<T, E: Into<io::Error>> Cannot<T> for Result<T, E> {
    fn cannot(self, verb: &str, object: impl fmt::Display) -> Result<T> {
        self.map_err(|cause| Error::io(format_args!("{verb} {object}"), cause))
    }
}
