//! Secrets known by their place: after a telling name, in a header, in a URL or in a command.

use std::ops::Range;

use memchr::{memchr3_iter, memmem};

use crate::{Spans, ends_with_any_case, is_word, run_end, run_start};

/// How names of secrets end, in any letter case.
#[rustfmt::skip]
const NAMES: &[&str] = &[
    "password", "passwd", "passphrase", "_pass", "_pwd", "secret", "token", "credentials", "apikey",
    "api_key", "api-key", "secretkey", "secret_key", "secret-key", "accesskey", "access_key", "access-key",
    "privatekey", "private_key", "accountkey", "signing_key", "encryption_key", "master_key", "license_key",
    "auth_key", "secret_key_base", "_auth",
];
/// What may follow such a name, as a number may. Most other words make it something else: `TOKEN_URL`.
const QUALIFIERS: &[&str] =
    &["prod", "production", "staging", "stage", "dev", "test", "qa", "ci", "live", "local", "old", "new"];
/// Names that are as often of something else, so the value must look random.
const VAGUE_NAMES: &[&str] = &["_key", "pwd", "auth"];
const OPEN_KEYS: &[&str] =
    &["public_key", "pub_key", "cache_key", "idempotency_key", "object_key", "partition_key", "primary_key"];
const HEADER: &str = "authorization";

pub fn find(text: &[u8], secrets: &mut Spans) {
    let mut done = 0;
    for at in memchr3_iter(b':', b'=', b',', text) {
        if at < done {
            continue;
        }
        let secret = match text[at..] {
            [b',', ..] => defined(text, at),
            [b':', b'/', b'/', ..] => url_password(text, at + 3),
            _ => assigned(text, at),
        };
        done = secret.as_ref().map_or(done, |secret| secret.end);
        secrets.extend(secret);
    }
    secrets.extend(memmem::find_iter(text, " -").filter_map(|at| option_value(text, at)));
    secrets.extend(memmem::find_iter(text, "</").filter_map(|at| element_text(text, at)));
    let aws = "configure set ";
    secrets.extend(memmem::find_iter(text, aws).filter_map(|at| flag_value(text, at + aws.len())));
}

fn url_password(text: &[u8], start: usize) -> Option<Range<usize>> {
    let in_url = |byte: u8| !byte.is_ascii_whitespace() && !b"\"'<>`".contains(&byte);
    let end = run_end(text, start, |byte| in_url(byte) && byte != b'/');
    let authority = &text[start..end];
    let password = start + authority.iter().position(|byte| *byte == b':')? + 1;
    if let Some(host) = authority.iter().rposition(|byte| *byte == b'@').map(|host| start + host) {
        return (password < host && !is_placeholder(&text[password..host])).then_some(password..host);
    }
    // What follows the colon is no port, so the slash may be part of a password.
    let host = run_end(text, password, |byte| in_url(byte) && !b"@:?".contains(&byte));
    let found = &text[password..host];
    let is_port = text[password..end].iter().all(u8::is_ascii_digit);
    let ends_well = text.get(host) == Some(&b'@') && !found.ends_with(b"/");
    (!is_port && ends_well && is_secret(b"pass", found, false)).then_some(password..host)
}

/// The value in `NAME=value`, `name: value`, `"name": "value"` and their like, whose sign is `at`.
fn assigned(text: &[u8], at: usize) -> Option<Range<usize>> {
    let name_end = name_end(text, at);
    let label = label(&text[..name_end])?;
    let sign_end = match text[at..] {
        [b'=', b'=', ..] | [b':', b':', ..] => return None,
        [b':', b'=', ..] | [b'=', b'>', ..] => at + 2,
        [b':', b'*', b'*', b' ', ..] => at + 3,
        _ => at + 1,
    };
    let start = run_end(text, sign_end, |byte| matches!(byte, b' ' | b'\t'));
    let name_start = run_start(text, name_end, is_word);
    let name = &text[name_start..name_end];
    match label {
        Label::Header => return credentials(text, start),
        Label::Value => return paired(text, name_start, start),
        Label::Secret | Label::Vague => {}
    }
    let (value, quoted) = value(text, start);
    // `NAME= next` in a shell assigns nothing.
    if !quoted && text[at] == b'=' && name_end == at && start > sign_end {
        return None;
    }
    if label == Label::Vague {
        return is_random(name, &text[value.clone()]).then_some(value);
    }
    let is_tight = text[at] == b'=' && (name_end, start) == (at, at + 1);
    let is_capitals = !name.iter().any(u8::is_ascii_lowercase);
    let whole = if quoted { value.clone() } else { value.start..tail_end(text, value.end) };
    let found = &text[value.clone()];
    let is_found = if quoted {
        is_quoted_secret(name, found)
    } else if is_tight && is_capitals {
        is_secret(name, &text[whole.clone()], true)
    } else {
        let is_setting = (is_capitals && text[at] == b':') || (is_tight && is_property(text, name_start));
        let ends_line = matches!(text[value.end..], [] | [b'\n' | b'\r', ..] | [b' ', b'#', ..]);
        is_secret(name, found, is_setting && ends_line && is_plain_word(found) && found != name)
            || (ends_line && is_scrambled(found) && found[0].is_ascii_alphanumeric() && text[at] == b':')
    };
    if is_found { Some(whole) } else { typed(text, name, at) }
}

/// Whether the name at `start` ends one such as `spring.datasource.password`, at the start of a line.
fn is_property(text: &[u8], start: usize) -> bool {
    let first = run_start(text, start, |byte| is_word(byte) || byte == b'.');
    let is_field = text[first..].starts_with(b"self.") || text[first..].starts_with(b"this.");
    first < start && !is_field && text[..first].last().is_none_or(u8::is_ascii_whitespace)
}

/// The value in `apiKey: string = "value"`, whose colon is `at`.
fn typed(text: &[u8], name: &[u8], at: usize) -> Option<Range<usize>> {
    let sign = run_end(text, at + 1, |byte| is_word(byte) || b" &'<>[]|?.".contains(&byte));
    if text[at] != b':' || text.get(sign) != Some(&b'=') {
        return None;
    }
    let (value, quoted) = value(text, run_end(text, sign + 1, |byte| byte == b' '));
    (quoted && is_quoted_secret(name, &text[value.clone()])).then_some(value)
}

/// The value at `start` in `name: DB_PASSWORD`, `value: …`, whose second key is at `key`.
fn paired(text: &[u8], key: usize, start: usize) -> Option<Range<usize>> {
    let is_gap = |byte: u8| byte.is_ascii_whitespace() || b"\"',:\\".contains(&byte);
    let end = run_start(text, key, is_gap);
    let name = &text[run_start(text, end, is_word)..end];
    if !names_a_secret(name)
        || !ends_with_any_case(&text[..run_start(text, end - name.len(), is_gap)], "name")
    {
        return None;
    }
    let (value, quoted) = value(text, start);
    let found = &text[value.clone()];
    let is_found =
        if quoted { is_quoted_secret(name, found) } else { is_secret(name, found, is_plain_word(found)) };
    is_found.then(|| value.start..if quoted { value.end } else { tail_end(text, value.end) })
}

/// The value in `define('DB_PASSWORD', 'value')`, whose comma is `at`.
fn defined(text: &[u8], at: usize) -> Option<Range<usize>> {
    let [before @ .., b'"' | b'\''] = &text[..at] else { return None };
    let is_capital = |byte: u8| is_word(byte) && !byte.is_ascii_lowercase();
    let (call, name) = before.split_at(run_start(before, before.len(), is_capital));
    let is_first = matches!(call, [.., b'(', b'"' | b'\''] | [.., b'(', b' ', b'"' | b'\'']);
    if !is_first || !names_a_secret(name) {
        return None;
    }
    let (value, quoted) = value(text, run_end(text, at + 1, |byte| byte == b' '));
    let found = &text[value.clone()];
    let is_another_name = found.iter().all(|byte| is_capital(*byte));
    (quoted && !is_another_name && is_quoted_secret(name, found)).then_some(value)
}

/// The value in `<password>value</password>`, whose closing tag is `at`.
fn element_text(text: &[u8], at: usize) -> Option<Range<usize>> {
    let name = &text[at + 2..run_end(text, at + 2, is_word)];
    if !names_a_secret(name) {
        return None;
    }
    let start = run_start(text, at, |byte| !b"<>\n".contains(&byte));
    let is_opened = text[..start].strip_suffix(b">")?.ends_with(name);
    (is_opened && is_quoted_secret(name, &text[start..at])).then_some(start..at)
}

/// The secret in the option that follows the space `at`.
fn option_value(text: &[u8], at: usize) -> Option<Range<usize>> {
    let option = &text[at + 1..];
    if let Some(user) = ["-u ", "--user "].iter().find(|user| option.starts_with(user.as_bytes())) {
        let (pair, _) = is_option_of(text, at, &["curl"]).then(|| value(text, at + 1 + user.len()))?;
        let start = pair.start + text[pair.clone()].iter().position(|byte| *byte == b':')? + 1;
        return is_secret(b"pass", &text[start..pair.end], true).then_some(start..pair.end);
    }
    if option.starts_with(b"-p") && is_option_of(text, at, &["mysql", "mysqldump", "mysqladmin", "mariadb"]) {
        let (value, _) = value(text, at + 3);
        let found = &text[value.clone()];
        // These follow a container or a folder of that name: `-p3306:3306`, `-print`.
        let is_other = found.iter().all(|byte| byte.is_ascii_digit() || b":.".contains(byte))
            || [b"rint", b"rune"].iter().any(|rest| found.starts_with(*rest));
        return (!is_other && is_secret(b"pass", found, true)).then_some(value);
    }
    option.starts_with(b"--").then(|| flag_value(text, at + 3))?
}

fn is_option_of(text: &[u8], at: usize, programs: &[&str]) -> bool {
    const FURTHEST: usize = 300;
    let near = &text[at.saturating_sub(FURTHEST)..at];
    let continues = |at: usize| near[at] == b'\n' && near[..at].ends_with(b"\\");
    let start = (0..near.len()).rfind(|at| b"\n|;".contains(&near[*at]) && !continues(*at));
    let mut words = near[start.unwrap_or(0)..].split(|byte| !is_word(*byte));
    words.any(|word| programs.iter().any(|program| word == program.as_bytes()))
}

/// The value in `--password value`.
fn flag_value(text: &[u8], start: usize) -> Option<Range<usize>> {
    let end = run_end(text, start, is_word);
    let name = &text[start..end];
    if text.get(end) != Some(&b' ') || !names_a_secret(name) {
        return None;
    }
    let (value, quoted) = value(text, end + 1);
    is_secret(name, &text[value.clone()], quoted).then_some(value)
}

/// What follows the scheme in `Authorization: Basic dXNlcjpwYXNz`.
fn credentials(text: &[u8], start: usize) -> Option<Range<usize>> {
    let scheme = run_end(text, start, |byte| matches!(byte, b'"' | b'\'' | b'\\'));
    let scheme_end = run_end(text, scheme, |byte| byte.is_ascii_alphabetic());
    let is_known = ["bearer", "basic", "token", "bot"].map(str::as_bytes);
    let has_scheme = is_known.iter().any(|known| text[scheme..scheme_end].eq_ignore_ascii_case(known))
        && text.get(scheme_end) == Some(&b' ');
    let (value, _) = value(text, if has_scheme { scheme_end + 1 } else { start });
    let found = &text[value.clone()];
    let is_word = found.iter().skip(1).all(u8::is_ascii_lowercase);
    (!is_word && is_secret(b"", found, has_scheme && found.len() >= 8)).then_some(value)
}

#[derive(PartialEq)]
enum Label {
    Secret,
    Vague,
    Header,
    /// The key `value`, whose name stands before it.
    Value,
}

fn name_end(text: &[u8], sign: usize) -> usize {
    run_start(text, sign, |byte| matches!(byte, b' ' | b'"' | b'\'' | b'\\' | b']' | b'*'))
}

fn label(before: &[u8]) -> Option<Label> {
    let name = unqualified(before);
    if ends_with_one_of(name, NAMES) {
        Some(Label::Secret)
    } else if ends_with_one_of(name, VAGUE_NAMES) {
        (!ends_with_one_of(name, OPEN_KEYS)).then_some(Label::Vague)
    } else if ends_with_one_of(before, &[HEADER]) {
        Some(Label::Header)
    } else {
        ends_with_one_of(before, &["value"]).then_some(Label::Value)
    }
}

fn names_a_secret(before: &[u8]) -> bool {
    ends_with_one_of(unqualified(before), NAMES)
}

/// Without the `_PROD` or the `_2` at its end.
fn unqualified(name: &[u8]) -> &[u8] {
    let (head, last) = name.split_at(run_start(name, name.len(), |byte| byte.is_ascii_alphanumeric()));
    let [head @ .., b'_'] = head else { return name };
    let is_number = !last.is_empty() && last.iter().all(u8::is_ascii_digit);
    if is_number || is_one_of(last, QUALIFIERS) { head } else { name }
}

fn ends_with_one_of(before: &[u8], names: &[&str]) -> bool {
    let Some(last) = before.last().map(u8::to_ascii_lowercase) else { return false };
    names.iter().any(|name| name.as_bytes()[name.len() - 1] == last && ends_with_any_case(before, name))
}

fn is_one_of(word: &[u8], words: &[&str]) -> bool {
    words.iter().any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
}

/// The value at `start` without its quote marks, and whether it had them.
fn value(text: &[u8], start: usize) -> (Range<usize>, bool) {
    let (start, quote) = match text[start..] {
        [b'\\', quote @ (b'"' | b'\''), ..] => (start + 2, Some([b'\\', quote])),
        [quote @ (b'"' | b'\'' | b'`'), ..] => (start + 1, Some([quote, quote])),
        _ => (start, None),
    };
    let end = match quote {
        Some(quote) => run_end(text, start, |byte| byte != b'\n' && !quote.contains(&byte)),
        None => bare_end(text, start),
    };
    (start..end, quote.is_some())
}

/// It also stops where the next secret's name ends, so that no stretch of text is read many times.
fn bare_end(text: &[u8], start: usize) -> usize {
    let ends_here = |at: &usize| match text[*at] {
        b':' | b'=' => {
            let read = &text[start..*at];
            label(&read[..name_end(read, read.len())]).is_some()
        }
        byte => !byte.is_ascii_graphic() || b"\"'`,;&\\".contains(&byte),
    };
    (start..text.len()).find(ends_here).unwrap_or(text.len())
}

/// A bare value goes on past `&`, `;` and `,`, unless a space or another name follows.
fn tail_end(text: &[u8], mut end: usize) -> usize {
    while let Some(b'&' | b';' | b',') = text.get(end) {
        let next = run_end(text, end + 1, |byte| byte.is_ascii_graphic() && !b"\"'`,;&\\=:".contains(&byte));
        if next == end + 1 || matches!(text.get(next), Some(b'=' | b':')) {
            break;
        }
        end = next;
    }
    end
}

/// In quotes, a password may start as a reference does: `'$uperS3cret'`.
fn is_quoted_secret(name: &[u8], value: &[u8]) -> bool {
    is_secret(name, value, true) || (is_scrambled(value) && !value.ends_with(b"..."))
}

/// It has both cases and a digit before a letter, and closes no bracket as a call or a template would.
fn is_scrambled(value: &[u8]) -> bool {
    value.len() >= 8
        && value.iter().any(u8::is_ascii_uppercase)
        && value.windows(2).any(|pair| pair[0].is_ascii_digit() && pair[1].is_ascii_lowercase())
        && value[1..].iter().all(|byte| byte.is_ascii_graphic() && !b")]}>%$:".contains(byte))
        && !b"([{<".contains(&value[value.len() - 1])
}

/// A word that is neither a type nor spelled as variables are.
fn is_plain_word(value: &[u8]) -> bool {
    const TYPES: &[&str] =
        &["string", "bytes", "bool", "boolean", "number", "undefined", "required", "optional"];
    value.iter().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')) && !is_one_of(value, TYPES)
}

/// Whether the value of one of the `VAGUE_NAMES` is a secret.
fn is_random(name: &[u8], value: &[u8]) -> bool {
    let name = unqualified(name);
    if ends_with_any_case(name, "pwd") {
        // The shell's `PWD` is a folder.
        return !value.contains(&b'/') && !value.contains(&b'\\') && is_secret(b"pass", value, false);
    }
    let is_encoded = value.iter().all(|byte| is_word(*byte) || b"+/=".contains(byte));
    let capitals = value.iter().filter(|byte| byte.is_ascii_uppercase()).count();
    if ends_with_any_case(name, "auth") {
        let is_base64 = value.len() >= 12 && value.len().is_multiple_of(4) && !value.contains(&b'_');
        return is_encoded && is_base64 && capitals * 4 > value.len() && capitals < value.len();
    }
    let mut parts = value.split(|byte| !byte.is_ascii_alphanumeric());
    // A type's name may hold a number or two: `X509KeyUsageFlags`.
    let numbers = |part: &[u8]| part.split(u8::is_ascii_alphabetic).filter(|run| !run.is_empty()).count();
    is_encoded && parts.any(|part| part.len() >= 20 && numbers(part) >= 3)
}

/// A `literal` cannot be code. Anything else may be a variable, a type or a call, and must prove itself.
fn is_secret(name: &[u8], value: &[u8], literal: bool) -> bool {
    let is_password = memmem::find(&name.to_ascii_lowercase(), b"pass").is_some();
    if value.len() < if is_password { 4 } else { 8 } || is_placeholder(value) {
        return false;
    }
    let has_digit = value.iter().any(u8::is_ascii_digit);
    if literal {
        // Parsers have tokens too: `token = "identifier"`.
        let is_plain = !has_digit && value.len() < 16 && name.iter().any(u8::is_ascii_lowercase);
        let is_prose = value.contains(&b' ') && (!is_password || value.ends_with(b" "));
        // The quote mark closed a text, as in `ask("Password: ", again)`.
        let is_code = b" ,);+".contains(&value[0]);
        return !is_prose && !is_code && (is_password || !is_plain);
    }
    let is_code = value.iter().any(|byte| b"([{<".contains(byte))
        || value.starts_with(b"self.")
        || memmem::find(value, b"::").is_some();
    let changes_case =
        value.windows(2).filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    let is_mixed = has_digit && value.iter().any(u8::is_ascii_alphabetic) && value.len() >= 6;
    !is_code && (is_mixed || (value.len() >= 20 && changes_case.count() * 5 > value.len()))
}

/// A reference to a secret, or the space for one. The mark itself is such.
fn is_placeholder(value: &[u8]) -> bool {
    const WORDS: &[&str] = &["true", "false", "null", "none", "include", "same-origin", "omit"];
    let is_variable = value[0] == b'$' && value.get(1).is_some_and(|next| !next.is_ascii_digit());
    is_variable
        || b"<{[%".contains(&value[0])
        || value.starts_with(b"--")
        || value.ends_with(b"...")
        || value.iter().all(|byte| matches!(byte, b'*' | b'x' | b'X'))
        || is_one_of(value, WORDS)
}
