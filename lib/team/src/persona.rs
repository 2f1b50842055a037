//! A member of the team, and what it may do.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::de::{self, Deserialize, Deserializer};
use th_error::{Error, Result};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Persona {
    pub name: String,
    pub aliases: Vec<String>,
    pub vendor: Vendor,
    pub model: Option<String>,
    pub billing: Billing,
    pub rights: Rights,
    /// The program of a `command` persona, and its arguments.
    pub command: Vec<String>,
    pub project: Option<PathBuf>,
    pub prompt_file: PathBuf,
}

impl Persona {
    /// Personas with one vendor and one way of paying share their usage limits and their login.
    pub fn account(&self) -> String {
        format!("{}:{}", self.vendor, self.billing)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rights {
    pub access: Access,
    pub network: bool,
    /// Variables that reach its commands although they look like secrets.
    pub env: Vec<String>,
    pub disallowed_tools: Vec<String>,
}

impl Rights {
    /// Whether whoever has these rights gains nothing by acting through `other`.
    pub fn cover(&self, other: &Rights) -> bool {
        let confined_as_tightly = other.access <= self.access
            && (self.network || !other.network)
            && other.env.iter().all(|name| self.env.contains(name));
        (self.access == Access::Full || confined_as_tightly)
            && self.disallowed_tools.iter().all(|tool| other.disallowed_tools.contains(tool))
    }
}

/// Declares an enum that people spell as words, in any letter case. The first spelling is its name.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$mark:meta])* $case:ident = $word:literal $(| $alias:literal)*,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name { $($(#[$mark])* $case,)* }

        impl $name {
            pub const NAMES: &[&str] = &[$($word),*];
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(word: &str) -> Result<$name> {
                match word.to_lowercase().as_str() {
                    $($word $(| $alias)* => Ok($name::$case),)*
                    _ => {
                        let message = format!("unknown {} `{word}`", stringify!($name).to_lowercase());
                        Err(Error::new("bad-config", message).suggest(word, $name::NAMES.iter().copied()))
                    }
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str($name::NAMES[*self as usize])
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(source: D) -> Result<$name, D::Error> {
                let word = String::deserialize(source)?;
                word.parse().map_err(|_| de::Error::unknown_variant(&word, $name::NAMES))
            }
        }
    };
}

words! {
    Vendor {
        #[default]
        Claude = "claude" | "anthropic" | "claude-code" | "claude_code" | "claude_p",
        Codex = "codex" | "chatgpt" | "openai" | "codex-exec" | "codex_exec",
        OpenCode = "opencode",
        Command = "command",
    }
}

words! {
    Billing {
        #[default]
        Login = "login",
        Api = "api",
    }
}

words! {
    /// From narrowest to widest.
    Access {
        Read = "read",
        #[default]
        Sandbox = "sandbox",
        Full = "full",
    }
}

/// Refuses a name that is not safe as one folder's name.
pub fn check_name(name: &str) -> Result<()> {
    const LONGEST: usize = 120;
    let invisible = |c| matches!(c, '\u{200b}' | '\u{200e}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}');
    // Any script, with its combining marks; of ASCII only what no shell or path gives a meaning.
    let allowed = |c: char| match c.is_ascii() {
        true => c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'),
        false => !(c.is_control() || c.is_whitespace() || invisible(c)),
    };
    let words_are_sound = name.split(' ').all(|word| !word.is_empty() && word.chars().all(allowed));
    if words_are_sound && !name.starts_with(['.', '-']) && name.len() <= LONGEST {
        return Ok(());
    }
    Err(Error::new("bad-name", format!("`{name}` cannot be a name")).hint(format!(
        "start with a letter or digit, then use letters, digits, - _ . and single spaces, in {LONGEST} bytes at most"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_hold_any_script_and_never_leave_their_folder() {
        for name in ["chief", "Chuan Ying", "小虎", "राष्ट्र", "Zoe\u{308}", "qa-2_b", "v1.2"]
        {
            assert_eq!(check_name(name), Ok(()), "{name}");
        }
        for name in
            ["", " a", "a ", "a  b", "..", "../x", "a/b", "a\\b", ".th", "-x", "a\nb", "$(x)", "a\u{202e}"]
        {
            assert_eq!(check_name(name).unwrap_err().code, "bad-name", "{name:?}");
        }
    }

    #[test]
    fn rights_cover_only_what_is_no_wider() {
        let rights = |access, network| Rights { access, network, ..Rights::default() };
        let sandbox = rights(Access::Sandbox, false);
        assert!(sandbox.cover(&sandbox) && sandbox.cover(&rights(Access::Read, false)));
        assert!(rights(Access::Full, false).cover(&rights(Access::Sandbox, true)));
        assert!(!sandbox.cover(&rights(Access::Full, false)));
        assert!(!sandbox.cover(&rights(Access::Read, true)));
        assert!(!sandbox.cover(&Rights { env: vec!["GH_TOKEN".into()], ..Rights::default() }));
        assert!(!Rights { disallowed_tools: vec!["Write".into()], ..Rights::default() }.cover(&sandbox));
    }
}
