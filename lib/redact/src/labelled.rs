//! Secrets known by their place: after a telling name, in an `Authorization` header, or in a URL.

use std::ops::Range;

use memchr::{memchr2_iter, memmem};

use crate::{Spans, ends_with_any_case, is_word, run_end, run_start};

/// How names of secrets end, in any letter case.
#[rustfmt::skip]
const NAMES: &[&str] = &[
    "password", "passwd", "passphrase", "_pass", "_pwd", "secret", "token", "credentials", "apikey",
    "api_key", "api-key", "secretkey", "secret_key", "secret-key", "accesskey", "access_key", "access-key",
    "privatekey", "private_key", "accountkey", "signing_key", "encryption_key", "master_key", "license_key",
    "auth_key", "secret_key_base", "_auth",
];
const HEADER: &str = "authorization";

pub fn find(text: &[u8], secrets: &mut Spans) {
    let mut done = 0;
    for at in memchr2_iter(b':', b'=', text) {
        if at < done {
            continue;
        }
        let secret =
            if text[at..].starts_with(b"://") { url_password(text, at + 3) } else { assigned(text, at) };
        done = secret.as_ref().map_or(done, |secret| secret.end);
        secrets.extend(secret);
    }
    secrets.extend(memmem::find_iter(text, " --").filter_map(|at| flag_value(text, at + 3)));
}

fn url_password(text: &[u8], start: usize) -> Option<Range<usize>> {
    let end = run_end(text, start, |byte| !byte.is_ascii_whitespace() && !b"/\"'<>`".contains(&byte));
    let authority = &text[start..end];
    let host = authority.iter().rposition(|byte| *byte == b'@')?;
    let password = authority[..host].iter().position(|byte| *byte == b':')? + 1;
    (password < host && !is_placeholder(&authority[password..host])).then(|| start + password..start + host)
}

/// The value in `NAME=value`, `name: value`, `"name": "value"` and their like, whose sign is `at`.
fn assigned(text: &[u8], at: usize) -> Option<Range<usize>> {
    let name_end = run_start(text, at, |byte| matches!(byte, b' ' | b'"' | b'\'' | b'\\' | b']' | b'*'));
    let before = &text[..name_end];
    let is_header = ends_with_any_case(before, HEADER);
    if !is_header && !names_a_secret(before) {
        return None;
    }
    let sign_end = match text[at..] {
        [b'=', b'=', ..] | [b':', b':', ..] => return None,
        [b':', b'=', ..] | [b'=', b'>', ..] => at + 2,
        _ => at + 1,
    };
    let start = run_end(text, sign_end, |byte| matches!(byte, b' ' | b'\t'));
    if is_header {
        return credentials(text, start);
    }
    let name = &text[run_start(text, name_end, is_word)..name_end];
    let is_variable =
        text[at] == b'=' && (name_end, start) == (at, at + 1) && !name.iter().any(u8::is_ascii_lowercase);
    let (value, quoted) = value(text, start);
    // `NAME= next` in a shell assigns nothing.
    let is_empty = !quoted && text[at] == b'=' && name_end == at && start > sign_end;
    (!is_empty && is_secret(name, &text[value.clone()], quoted || is_variable)).then_some(value)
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

fn names_a_secret(before: &[u8]) -> bool {
    let Some(last) = before.last().map(u8::to_ascii_lowercase) else { return false };
    NAMES.iter().any(|name| name.as_bytes()[name.len() - 1] == last && ends_with_any_case(before, name))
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
        b':' | b'=' => names_a_secret(&text[start..*at]) || ends_with_any_case(&text[start..*at], HEADER),
        byte => !byte.is_ascii_graphic() || b"\"'`,;&\\".contains(&byte),
    };
    (start..text.len()).find(ends_here).unwrap_or(text.len())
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
        || WORDS.iter().any(|word| value.eq_ignore_ascii_case(word.as_bytes()))
}
