//! Private keys in PEM, OpenSSH and PGP armour, also when one end of the block was cut off.

use std::ops::Range;

use memchr::memmem;

use crate::{Spans, run_end, run_start};

const DASHES: &str = "-----";
/// Armour is wrapped at 64 to 76 columns; this leaves room for a line that was itself cut.
const SHORTEST_LINE: usize = 20;

enum Edge {
    Begin,
    End,
}

pub fn find(text: &str, secrets: &mut Spans) {
    let (mut open, mut last_end) = (None, 0);
    for at in memmem::find_iter(text.as_bytes(), "PRIVATE KEY") {
        let Some((edge, start, end)) = edge(text, at) else { continue };
        match (edge, open.take()) {
            (Edge::Begin, earlier) => {
                secrets.extend(earlier.and_then(|header| unterminated(&text[..start.max(last_end)], header)));
                open = Some(start..end);
            }
            (Edge::End, Some(header)) => secrets.push(header.start..end),
            (Edge::End, None) => {
                let body = body_length(text[last_end.min(start)..start].rsplit(is_break));
                secrets.extend((body > 0).then(|| start - body..end));
            }
        }
        last_end = end;
    }
    secrets.extend(open.and_then(|header| unterminated(text, header)));
}

/// The `-----BEGIN … PRIVATE KEY-----` or its `END` around `at`.
fn edge(text: &str, at: usize) -> Option<(Edge, usize, usize)> {
    const LONGEST_LABEL: usize = 40;
    let in_label = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b' ';
    let from = at.saturating_sub(LONGEST_LABEL);
    let near = &text.as_bytes()[from..text.len().min(at + LONGEST_LABEL)];
    let (start, end) =
        (from + run_start(near, at - from, in_label), from + run_end(near, at - from, in_label));
    let edge = match text[start..end].split(' ').next()? {
        "BEGIN" => Edge::Begin,
        "END" => Edge::End,
        _ => return None,
    };
    (text[..start].ends_with(DASHES) && text[end..].starts_with(DASHES))
        .then(|| (edge, start - DASHES.len(), end + DASHES.len()))
}

/// A header that is only mentioned, with no key after it, is no secret.
fn unterminated(text: &str, header: Range<usize>) -> Option<Range<usize>> {
    let body = body_length(text[header.end..].split(is_break));
    (body > 0).then(|| header.start..header.end + body)
}

/// A backslash counts, because a key inside JSON has `\n` for its line breaks.
fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\\' | ' ')
}

/// How many bytes of `pieces` are key material, with the line numbers, quote marks and armour
/// headers that may stand between its lines.
fn body_length<'a>(pieces: impl Iterator<Item = &'a str>) -> usize {
    const MOST_BETWEEN_LINES: usize = 8;
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '/' | '=');
    let (mut seen, mut body, mut between) = (0, 0, 0);
    for piece in pieces {
        seen += piece.len() + 1;
        let is_last_line = body > 0 && between == 0 && piece.trim_end().ends_with('=');
        if is_last_line || piece.split(|c| !is_base64(c)).any(|run| run.len() >= SHORTEST_LINE) {
            (body, between) = (seen - 1, 0);
        } else if piece.starts_with(DASHES) || between == MOST_BETWEEN_LINES {
            break;
        } else if !piece.is_empty() {
            between += 1;
        }
    }
    body
}
