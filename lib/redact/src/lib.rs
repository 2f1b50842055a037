//! Takes secrets out of text, before it is stored or posted.
//!
//! A secret is known by its shape or by what stands before it, never by randomness alone, so commit
//! ids, hashes and ordinary code pass unchanged. Nothing is built at start-up, and redacting twice
//! changes nothing more.

mod blocks;
mod labelled;
mod tokens;

use std::borrow::Cow;
use std::ops::Range;

/// What stands where a secret was.
pub const MARK: &str = "[redacted]";

/// Each starts and ends beside an ASCII byte, so it is made of whole characters.
type Spans = Vec<Range<usize>>;

pub fn redact(text: &str) -> Cow<'_, str> {
    // A mark can change how its neighbours are read. The bound keeps a contrived text from costing more.
    const MOST_PASSES: usize = 8;
    let Cow::Owned(mut clean) = pass(text) else { return Cow::Borrowed(text) };
    for _ in 1..MOST_PASSES {
        match pass(&clean) {
            Cow::Owned(cleaner) if cleaner != clean => clean = cleaner,
            _ => break,
        }
    }
    Cow::Owned(clean)
}

fn pass(text: &str) -> Cow<'_, str> {
    let mut secrets = Spans::new();
    blocks::find(text, &mut secrets);
    tokens::find(text.as_bytes(), &mut secrets);
    labelled::find(text.as_bytes(), &mut secrets);
    if secrets.is_empty() {
        return Cow::Borrowed(text);
    }
    secrets.sort_by_key(|secret| secret.start);
    let mut clean = String::with_capacity(text.len());
    let mut done = 0;
    for secret in secrets {
        if secret.start >= done {
            clean.push_str(&text[done..secret.start]);
            clean.push_str(MARK);
        }
        done = done.max(secret.end);
    }
    clean.push_str(&text[done..]);
    Cow::Owned(clean)
}

/// Where the run of `belongs` bytes that starts at `from` ends.
fn run_end(text: &[u8], from: usize, belongs: impl Fn(u8) -> bool) -> usize {
    from + text[from..].iter().take_while(|byte| belongs(**byte)).count()
}

/// Where the run of `belongs` bytes that ends at `to` starts.
fn run_start(text: &[u8], to: usize, belongs: impl Fn(u8) -> bool) -> usize {
    to - text[..to].iter().rev().take_while(|byte| belongs(**byte)).count()
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

fn ends_with_any_case(text: &[u8], end: &str) -> bool {
    text.len().checked_sub(end.len()).is_some_and(|at| text[at..].eq_ignore_ascii_case(end.as_bytes()))
}

#[cfg(test)]
mod tests;
