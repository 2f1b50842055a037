//! Standard input: JSON lines, or the text or ids that a `-` stands for.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::iter;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;
use th_error::{Cannot, Error, Result};

use crate::{Answer, Out};

pub(crate) const LONGEST_LINE: u64 = 64 << 20;

pub const MOST_VALUES: usize = 500_000;

/// A line's number, counted from 1, and what it held.
pub type Line<T> = (u64, Result<T>);

/// `word` itself, or all of standard input if it is `-`.
pub fn text(word: String) -> Result<String> {
    if word == "-" { read_text(io::stdin().lock(), "standard input") } else { Ok(word) }
}

/// The text of a file, or of standard input if it is `-`.
pub fn file(path: &Path) -> Result<String> {
    match path.to_str() {
        Some("-") => text("-".into()),
        _ => read_text(File::open(path).cannot("read", path.display())?, &path.to_string_lossy()),
    }
}

/// All of `source`, without a byte-order mark, and with Unix line ends.
pub fn read_text(source: impl Read, name: &str) -> Result<String> {
    let mut source = source.take(LONGEST_LINE);
    let text = io::read_to_string(&mut source);
    if source.limit() == 0 {
        return Err(too_long().at(name));
    }
    Ok(text.cannot("read", name)?.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// The records whose `type` is one of `types`. A record with no `type` counts as the first of them.
pub fn records<T: DeserializeOwned>(
    source: impl BufRead,
    types: &'static [&str],
) -> impl Iterator<Item = Line<T>> {
    lines(source)
        .filter_map(|(number, line)| Some((number, line.and_then(|l| record(&l, types)).transpose()?)))
}

/// Handles each line, reporting a bad one and going on. Returns the worst answer.
pub fn each<T>(
    lines: impl Iterator<Item = Line<T>>,
    out: &Out,
    mut handle: impl FnMut(T) -> Result<Answer>,
) -> Answer {
    let answers = lines.map(|(number, line)| {
        line.and_then(&mut handle).unwrap_or_else(|error| {
            out.bad_line(number, &error);
            Answer::from(&error)
        })
    });
    answers.max().unwrap_or(Answer::Yes)
}

/// Handles the id `word`, or with `-` each id on standard input: bare, or in a record of `types`.
pub fn each_id(
    word: &str,
    types: &'static [&str],
    out: &Out,
    mut handle: impl FnMut(&str) -> Result<Answer>,
) -> Result<Answer> {
    #[derive(serde::Deserialize)]
    struct Identified {
        id: String,
    }
    if word != "-" {
        return handle(word);
    }
    let id = |line: String| match line.starts_with('{') {
        true => Ok(record::<Identified>(&line, types)?.map(|record| record.id)),
        false => Ok(Some(line)),
    };
    let ids =
        lines(io::stdin().lock()).filter_map(|(number, line)| Some((number, line.and_then(id).transpose()?)));
    Ok(each(ids, out, |id: String| handle(&id)))
}

/// Refuses JSON of more than `most` keys and values, since one in memory can be a hundred times its text.
pub fn check_density(json: &str, most: usize) -> Result<()> {
    let (mut in_text, mut is_escaped) = (false, false);
    let leads_a_value = |byte: &u8| {
        in_text ^= *byte == b'"' && !is_escaped;
        is_escaped = *byte == b'\\' && !is_escaped;
        !in_text && matches!(byte, b'[' | b'{' | b',' | b':')
    };
    if json.len() > most && json.bytes().filter(leads_a_value).nth(most).is_some() {
        return Err(Error::new("too-long", format!("it holds over {most} values")).hint("split it up"));
    }
    Ok(())
}

fn record<T: DeserializeOwned>(line: &str, types: &[&str]) -> Result<Option<T>> {
    let bad = |message: String| Error::new("bad-record", message).hint("write one JSON object a line");
    check_density(line, MOST_VALUES)?;
    let mut object = match serde_json::from_str(line) {
        Ok(Value::Object(object)) => object,
        Ok(_) => return Err(bad("not a JSON object".into())),
        Err(error) => return Err(bad(format!("not JSON: {error}").replace(" at line 1 ", " at "))),
    };
    let kind = object.entry("type").or_insert_with(|| types[0].into());
    if !types.iter().any(|wanted| kind == wanted) {
        return Ok(None);
    }
    serde_json::from_value(Value::Object(object)).map(Some).map_err(|error| {
        let said = error.to_string();
        let of_a_number = said.strip_suffix("expected i32").or(said.strip_suffix("expected u32"));
        Error::new(
            "bad-record",
            of_a_number.map_or(said.clone(), |found| format!("{found}expected a whole number")),
        )
    })
}

/// The lines that are not blank, trimmed. The rest of a line past the limit is skipped unread.
fn lines(mut source: impl BufRead) -> impl Iterator<Item = Line<String>> {
    let mut broken = false;
    let raw = iter::from_fn(move || {
        let mut bytes = Vec::new();
        match source.by_ref().take(LONGEST_LINE + 1).read_until(b'\n', &mut bytes) {
            _ if broken => None,
            Ok(0) => None,
            Ok(count) if count as u64 > LONGEST_LINE && !bytes.ends_with(b"\n") => {
                drop(bytes);
                Some(source.skip_until(b'\n').cannot("read", "the input").and(Err(too_long())))
            }
            Ok(_) => Some(io::read_to_string(bytes.as_slice()).cannot("read", "this line")),
            Err(error) => {
                broken = true;
                Some(Err(Error::io("read the input", error)))
            }
        }
    });
    let trimmed = raw.map(|line| line.map(|text| text.trim_start_matches('\u{feff}').trim().to_owned()));
    (1..).zip(trimmed).filter(|(_, line)| !line.as_ref().is_ok_and(String::is_empty))
}

fn too_long() -> Error {
    Error::new("too-long", "longer than 64 MiB").hint("put the material in a file and name that file")
}
