//! How a tool declares its verbs and flags, and the flags that all tools have.

use th_error::Result;

use crate::{Answer, Args, Out};

pub struct Tool {
    pub name: &'static str,
    pub about: &'static str,
    /// The man page's description, in paragraphs.
    pub manual: &'static str,
    pub verbs: &'static [Verb],
}

pub struct Verb {
    /// Empty for what the tool does when no verb is named.
    pub name: &'static str,
    /// As in a usage line: `ID [TEXT]`. A word in brackets is optional; `...` takes any number.
    pub operands: &'static str,
    pub about: &'static str,
    pub flags: &'static [Flag],
    pub examples: &'static [&'static str],
    pub run: fn(&Args, &Out) -> Result<Answer>,
}

pub struct Flag {
    pub long: &'static str,
    pub short: Option<char>,
    pub value: Option<Value>,
    pub repeats: bool,
    pub help: &'static str,
}

/// What a flag takes, which gives both its placeholder and its completion.
#[derive(Clone, Copy)]
pub enum Value {
    Text(&'static str),
    File,
    Dir,
    OneOf(&'static [&'static str]),
}

impl Flag {
    pub const fn switch(long: &'static str, help: &'static str) -> Flag {
        Flag { long, short: None, value: None, repeats: false, help }
    }

    pub const fn with(long: &'static str, value: Value, help: &'static str) -> Flag {
        Flag { value: Some(value), ..Flag::switch(long, help) }
    }

    pub const fn short(self, short: char) -> Flag {
        Flag { short: Some(short), ..self }
    }

    pub const fn repeating(self) -> Flag {
        Flag { repeats: true, ..self }
    }

    pub(crate) fn spellings(&self) -> Vec<String> {
        self.short.map(|short| format!("-{short}")).into_iter().chain([format!("--{}", self.long)]).collect()
    }
}

impl Value {
    pub(crate) fn placeholder(self) -> String {
        match self {
            Value::Text(name) => name.into(),
            Value::File => "FILE".into(),
            Value::Dir => "DIR".into(),
            Value::OneOf(words) => words.join("|"),
        }
    }
}

impl Tool {
    pub(crate) fn verb(&self, name: &str) -> Option<&'static Verb> {
        self.verbs.iter().find(|verb| verb.name == name)
    }

    pub(crate) fn named_verbs(&self) -> impl Iterator<Item = &'static Verb> {
        self.verbs.iter().filter(|verb| !verb.name.is_empty())
    }
}

pub const TEAM: Flag =
    Flag::with("team", Value::Dir, "The team's folder (default: $TH_TEAM, else the nearest one above).");
pub(crate) const JSON: Flag = Flag::switch("json", "Print JSON lines (the default on a pipe).");
pub(crate) const TEXT: Flag = Flag::switch("text", "Print text for people (the default on a terminal).");
pub(crate) const HELP: Flag = Flag::switch("help", "Print help.").short('h');
pub(crate) const VERSION: Flag = Flag::switch("version", "Print the version.").short('V');
pub(crate) const MAN: Flag = Flag::switch("man", "Print the man page.");
pub(crate) const COMPLETIONS: Flag =
    Flag::with("completions", Value::OneOf(&["bash", "fish", "zsh"]), "Print shell completions.");
pub(crate) const COMMON: &[Flag] = &[TEAM, JSON, TEXT, HELP, VERSION, MAN, COMPLETIONS];

/// The flags that `verb` accepts, its own first.
pub(crate) fn flags_of(verb: Option<&'static Verb>) -> impl Iterator<Item = &'static Flag> {
    verb.map_or(&[][..], |verb| verb.flags).iter().chain(COMMON)
}
