//! Cuts text into the terms that are indexed and searched for.
//!
//! Letter case, accents and English endings are folded away. An identifier gives its parts and
//! itself, so `parse_config`, `parseConfig` and "parse config" meet. Chinese, Japanese and Korean
//! have no spaces to go by, so they give each character and each pair.

use std::ops::Range;

use frostem::{Algorithm, Stemmer};
use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Enough for a SHA-256 in hexadecimal.
const LONGEST_TERM: usize = 64;

pub struct Word<'a> {
    pub term: &'a str,
    /// Where it is in the text.
    pub span: Range<usize>,
    /// Counts the words that are not compounds. A compound has the position of its last part.
    pub position: usize,
    /// A whole identifier or a pair of characters, given after its parts.
    pub is_compound: bool,
}

#[derive(Clone, Default)]
pub struct Cutter {
    /// Stemming is most of the work, and most words have been seen before.
    terms: FxHashMap<u128, Box<str>>,
    position: usize,
}

impl Cutter {
    pub fn cut(&mut self, text: &str, each: &mut impl FnMut(Word)) {
        self.position = 0;
        let (bytes, mut at) = (text.as_bytes(), 0);
        while let Some(gap) =
            bytes[at..].iter().position(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii())
        {
            let start = at + gap;
            // Most words are a few small letters, perhaps after a capital.
            at = start + 1 + bytes[start + 1..].iter().take_while(|byte| byte.is_ascii_lowercase()).count();
            let ends_here = |byte: &u8| byte.is_ascii() && !byte.is_ascii_alphanumeric() && *byte != b'_';
            if bytes[start].is_ascii() && bytes.get(at).is_none_or(ends_here) {
                self.give(text, start..at, false, each);
                continue;
            }
            let first = text[start..].chars().next().expect("a byte was found here");
            at = if is_unspaced(first) {
                self.characters(text, start, each)
            } else if first.is_alphanumeric() {
                self.identifier(text, start, each)
            } else {
                start + first.len_utf8()
            };
        }
    }

    /// Returns where it ends.
    fn identifier(&mut self, text: &str, start: usize, each: &mut impl FnMut(Word)) -> usize {
        let belongs = |c: char| match c.is_ascii() {
            true => c.is_ascii_alphanumeric() || c == '_',
            false => (c.is_alphanumeric() || is_combining_mark(c)) && !is_unspaced(c),
        };
        let end = text[start..].find(|c| !belongs(c)).map_or(text.len(), |length| start + length);
        let (first_position, mut part, mut before) = (self.position, start, '_');
        for (at, c) in text[start..end].char_indices().map(|(at, c)| (start + at, c)).chain([(end, '_')]) {
            // The last capital of `HTTPServer` starts a part, but that of `URLs` does not.
            let starts_word =
                || text[at..end].chars().skip(1).take_while(|c| c.is_lowercase()).nth(1).is_some();
            if c == '_' || (c.is_uppercase() && (before.is_lowercase() || starts_word())) {
                if part < at {
                    self.give(text, part..at, false, each);
                }
                part = at + usize::from(c == '_');
            }
            before = c;
        }
        if self.position > first_position + 1 {
            self.give(text, start..end, true, each);
        }
        end
    }

    /// Returns where the run of them ends.
    fn characters(&mut self, text: &str, mut at: usize, each: &mut impl FnMut(Word)) -> usize {
        let is_mark = |c: char| is_combining_mark(c) || matches!(c, '\u{ff9e}' | '\u{ff9f}');
        let mut previous = None;
        while let Some(rest) = text[at..].strip_prefix(is_unspaced) {
            let end = text.len() - rest.trim_start_matches(is_mark).len();
            self.give(text, at..end, false, each);
            if let Some(start) = previous.replace(at) {
                self.give(text, start..end, true, each);
            }
            at = end;
        }
        at
    }

    fn give(&mut self, text: &str, span: Range<usize>, is_compound: bool, each: &mut impl FnMut(Word)) {
        const MOST_REMEMBERED: usize = 100_000;
        self.position += usize::from(!is_compound);
        let (position, written) = (self.position - 1, &text[span.clone()]);
        let Some(key) = as_number(text, &span) else {
            let term = term(&written[..written.floor_char_boundary(2 * LONGEST_TERM)]);
            return each(Word { term: &term, span, position, is_compound });
        };
        if self.terms.len() == MOST_REMEMBERED {
            self.terms.clear();
        }
        let term = self.terms.entry(key).or_insert_with(|| term(written).into());
        each(Word { term, span, position, is_compound });
    }
}

/// A short word's bytes as one number, which compares faster than a string.
#[inline]
fn as_number(text: &str, word: &Range<usize>) -> Option<u128> {
    let (unused, rest) = (16_usize.checked_sub(word.len())?, &text.as_bytes()[word.start..]);
    let padded = || std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
    Some(u128::from_le_bytes(rest.first_chunk().copied().unwrap_or_else(padded)) & u128::MAX >> (8 * unused))
}

/// Chinese, Japanese, Korean and Thai.
pub fn is_unspaced(c: char) -> bool {
    matches!(c as u32,
        0x0e01..=0x0e3a | 0x0e40..=0x0e4e | 0x3005..=0x3007 | 0x3041..=0x3096 | 0x30a1..=0x30fa | 0x30fc
        | 0x3400..=0x4dbf | 0x4e00..=0x9fff | 0xac00..=0xd7a3 | 0xf900..=0xfaff | 0xff66..=0xff9d
        | 0x20000..=0x323af)
}

fn term(written: &str) -> String {
    let mut folded = String::with_capacity(written.len());
    for c in written.nfkd().flat_map(char::to_lowercase) {
        match c {
            '_' | '\u{300}'..='\u{36f}' => {}
            'ß' => folded.push_str("ss"),
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            'ø' => folded.push('o'),
            'ł' => folded.push('l'),
            'đ' => folded.push('d'),
            'ı' => folded.push('i'),
            'ς' => folded.push('σ'),
            _ => folded.push(c),
        }
    }
    folded.truncate(folded.floor_char_boundary(LONGEST_TERM));
    match folded.bytes().all(|byte| byte.is_ascii_lowercase()) {
        true => Stemmer::new(Algorithm::English).stem(crate::irregular::base_form(&folded)).into_owned(),
        false => folded,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_becomes_terms() {
        for (text, expected) in [
            ("We dropped the caches, and wrote it down.", "we drop the cach and write it down"),
            ("parse_config parseConfig", "pars config +parseconfig pars config +parseconfig"),
            ("HTTPServer URLs __init__ utf8 E0599", "http server +httpserver url init utf8 e0599"),
            ("src/main.rs", "src main rs"),
            ("Café cafe\u{301} STRASSE Straße ｒｅｄｉｓ", "cafe cafe strass strass redi"),
            ("用Redis缓存。好", "用 redi 缓 存 +缓存 好"),
            ("ﾊﾞｸﾞ", "ハ\u{3099} ク\u{3099} +ハ\u{3099}ク\u{3099}"),
            ("— 🐯 _ \u{301}", ""),
        ] {
            let mut terms = Vec::new();
            let mark = |word: &Word| if word.is_compound { "+" } else { "" };
            Cutter::default().cut(text, &mut |word| terms.push(format!("{}{}", mark(&word), word.term)));
            assert_eq!(terms.join(" "), expected);
        }
    }
}
