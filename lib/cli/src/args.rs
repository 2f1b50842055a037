//! A command line, parsed against a tool's table.
//!
//! Flags may stand anywhere, so a limit written after a prompt is never swallowed into it.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::str::FromStr;

use lexopt::Arg;
use th_error::{Error, Result};

use crate::table::{self, Flag, Tool, Value, Verb, flags_of};

pub struct Args {
    tool: &'static Tool,
    pub(crate) verb: Option<&'static Verb>,
    flags: Vec<(&'static str, OsString)>,
    operands: Vec<String>,
}

impl Args {
    pub fn has(&self, flag: &Flag) -> bool {
        self.values(flag).next().is_some()
    }

    pub fn path(&self, flag: &Flag) -> Option<&Path> {
        self.values(flag).next().map(Path::new)
    }

    pub fn text(&self, flag: &Flag) -> Result<Option<&str>> {
        self.values(flag).next().map(utf8).transpose()
    }

    pub fn string(&self, flag: &Flag) -> Result<Option<String>> {
        Ok(self.text(flag)?.map(String::from))
    }

    /// Every value of a repeating flag.
    pub fn strings(&self, flag: &Flag) -> Result<Vec<String>> {
        self.values(flag).map(|value| utf8(value).map(String::from)).collect()
    }

    /// The flag's value as a `T`. `expected` completes "takes …".
    pub fn parsed<T: FromStr>(&self, flag: &Flag, expected: &str) -> Result<Option<T>> {
        let refuse = |text| self.usage(format!("--{} takes {expected}, not `{text}`", flag.long));
        self.text(flag)?.map(|text| text.parse().map_err(|_| refuse(text))).transpose()
    }

    /// The operands, as many as the verb's usage line allows.
    pub fn operands(&self) -> &[String] {
        &self.operands
    }

    /// The operands from `first` on as one text, so that a sentence needs no quotes.
    pub fn words_from(&self, first: usize) -> Option<String> {
        self.operands.get(first..).filter(|words| !words.is_empty()).map(|words| words.join(" "))
    }

    pub fn usage(&self, message: impl Into<String>) -> Error {
        let command = format!("{} {}", self.tool.name, self.verb.map_or("", |verb| verb.name));
        Error::new("usage", message).hint(format!("see `{} --help`", command.trim_end()))
    }

    fn values(&self, flag: &Flag) -> impl Iterator<Item = &OsStr> {
        let long = flag.long;
        self.flags.iter().filter(move |(name, _)| *name == long).map(|(_, value)| value.as_os_str())
    }

    pub(crate) fn parse(tool: &'static Tool, mut parser: lexopt::Parser) -> Result<Args> {
        let mut args = Args { tool, verb: tool.verb(""), flags: Vec::new(), operands: Vec::new() };
        loop {
            if let Some(prose) = parser.try_raw_args().and_then(|mut raw| raw.next_if(is_prose)) {
                args.add_word(utf8(&prose)?)?;
                continue;
            }
            let spelling = match parser.next().map_err(|error| args.usage(error.to_string()))? {
                None => break,
                Some(Arg::Value(word)) => {
                    args.add_word(utf8(&word)?)?;
                    continue;
                }
                Some(Arg::Long(long)) => format!("--{long}"),
                Some(Arg::Short(short)) => format!("-{short}"),
            };
            args.add_flag(&spelling, &mut parser)?;
        }
        args.count_operands()?;
        Ok(args)
    }

    fn add_word(&mut self, word: &str) -> Result<()> {
        let common =
            |long| self.tool.named_verbs().all(|verb| flags_of(Some(verb)).any(|flag| flag.long == long));
        let names_the_verb = self.verb.is_none_or(|verb| verb.name.is_empty() && verb.operands.is_empty())
            && self.tool.named_verbs().next().is_some()
            && self.flags.iter().all(|(long, _)| common(*long));
        if !names_the_verb {
            self.operands.push(word.into());
            return Ok(());
        }
        let unknown = || {
            let verbs = self.tool.named_verbs().map(|verb| verb.name);
            Error::new("usage", format!("unknown verb `{word}`")).suggest(word, verbs)
        };
        self.verb = Some(self.tool.verb(word).ok_or_else(unknown)?);
        Ok(())
    }

    fn add_flag(&mut self, spelling: &str, parser: &mut lexopt::Parser) -> Result<()> {
        let Some(flag) = flags_of(self.verb).find(|flag| flag.spellings().iter().any(|s| s == spelling))
        else {
            let known: Vec<String> = flags_of(self.verb).map(|flag| format!("--{}", flag.long)).collect();
            let error = Error::new("usage", format!("unknown flag `{spelling}`"));
            return Err(error.suggest(spelling, known.iter().map(String::as_str)));
        };
        if flag.value.is_some() && !flag.repeats && self.has(flag) {
            return Err(self.usage(format!("{spelling} is given twice")));
        }
        let value = match flag.value {
            Some(_) => parser.value().map_err(|error| self.usage(error.to_string()))?,
            None => OsString::new(),
        };
        if let Some(Value::OneOf(words)) = flag.value
            && let word = utf8(&value)?
            && !words.contains(&word)
        {
            let error = Error::new("usage", format!("{spelling} cannot be `{word}`"));
            return Err(error.suggest(word, words.iter().copied()));
        }
        self.flags.push((flag.long, value));
        Ok(())
    }

    fn count_operands(&self) -> Result<()> {
        let only_documentation =
            [table::HELP, table::VERSION, table::MAN, table::COMPLETIONS].iter().any(|flag| self.has(flag));
        let Some(verb) = self.verb.filter(|_| !only_documentation) else { return Ok(()) };
        let declared: Vec<&str> = verb.operands.split_whitespace().collect();
        if let Some(missing) = declared.get(self.operands.len()).filter(|name| !name.starts_with('[')) {
            return Err(self.usage(format!("{} is missing", missing.trim_end_matches('.'))));
        }
        match self.operands.get(declared.len()) {
            Some(extra) if !verb.operands.contains("...") => Err(self.usage(format!("unexpected `{extra}`"))),
            _ => Ok(()),
        }
    }
}

/// Text such as a Markdown list, which starts with a dash but cannot be a flag.
fn is_prose(word: &OsStr) -> bool {
    let word = word.as_encoded_bytes();
    word.starts_with(b"-") && word.iter().find(|byte| **byte != b'-').is_some_and(u8::is_ascii_whitespace)
}

fn utf8(word: &OsStr) -> Result<&str> {
    word.to_str().ok_or_else(|| {
        Error::new("not-utf8", format!("the argument `{}` is not UTF-8", word.display()))
            .hint("convert it to UTF-8, for example with iconv")
    })
}
