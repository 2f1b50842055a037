//! The stretch of a message that best shows why it was found.

use std::ops::Range;

use th_memory::words::Cutter;

const BYTES: usize = 400;
const BEFORE_FIRST_MARK: usize = 80;

pub struct Marker<'a> {
    /// The query's terms and phrases, and what each is worth.
    parts: Vec<(&'a [String], f32)>,
    cutter: Cutter,
}

impl<'a> Marker<'a> {
    pub fn new(parts: impl Iterator<Item = (&'a [String], f32)>) -> Marker<'a> {
        Marker { parts: parts.collect(), cutter: Cutter::default() }
    }

    /// The snippet, and where in it the query's words are, in order and apart.
    pub fn snippet(&mut self, text: &str) -> (String, Vec<Range<usize>>) {
        let marks = self.marks(text);
        let shown = if text.len() <= BYTES { 0..text.len() } else { around(text, self.best_start(&marks)) };
        let (before, after) =
            (if shown.start > 0 { "…" } else { "" }, if shown.end < text.len() { "…" } else { "" });
        let mut spans: Vec<Range<usize>> = Vec::new();
        for (span, _) in marks.iter().filter(|(span, _)| shown.start <= span.start && span.end <= shown.end) {
            let [start, end] = [span.start, span.end].map(|at| at - shown.start + before.len());
            match spans.last_mut() {
                Some(last) if start <= last.end => last.end = last.end.max(end),
                _ => spans.push(start..end),
            }
        }
        ([before, &text[shown], after].concat(), spans)
    }

    /// Each place where a part occurs, and which part.
    fn marks(&mut self, text: &str) -> Vec<(Range<usize>, usize)> {
        const MOST: usize = 1000;
        let (mut marks, mut words) = (Vec::new(), Vec::<(String, usize)>::new());
        self.cutter.cut(text, &mut |word| {
            if !word.is_compound {
                words.push((word.term.into(), word.span.start));
            }
            for (part, (terms, _)) in self.parts.iter().enumerate() {
                if marks.len() == MOST || terms.last().is_none_or(|last| last != word.term) {
                    continue;
                }
                let phrase = &words[words.len().saturating_sub(terms.len())..];
                if terms.len() == 1 {
                    marks.push((word.span.clone(), part));
                } else if phrase.iter().map(|(term, _)| term).eq(terms.iter()) {
                    marks.push((phrase[0].1..word.span.end, part));
                }
            }
        });
        marks.sort_by_key(|(span, _)| span.start);
        marks
    }

    /// The mark after which the most of the query can be seen.
    fn best_start(&self, marks: &[(Range<usize>, usize)]) -> usize {
        let seen_from = |first: usize| {
            let end = marks[first].0.start + BYTES - BEFORE_FIRST_MARK;
            let seen = marks[first..].iter().take_while(|(span, _)| span.end <= end);
            let seen = seen.fold(0_u64, |parts, (_, part)| parts | 1 << part);
            self.parts
                .iter()
                .enumerate()
                .filter(|(part, _)| seen & 1 << part != 0)
                .map(|(_, (_, worth))| worth)
                .sum()
        };
        let scored = (0..marks.len()).rev().map(|first| (marks[first].0.start, seen_from(first)));
        scored.max_by(|a: &(_, f32), b| a.1.total_cmp(&b.1)).map_or(0, |(start, _)| start)
    }
}

/// Cut at spaces, where some are near.
fn around(text: &str, mark: usize) -> Range<usize> {
    let start = text.ceil_char_boundary(mark.saturating_sub(BEFORE_FIRST_MARK).min(text.len() - BYTES));
    let end = text.floor_char_boundary(start + BYTES);
    let head = if start > 0 { past_a_space(text[start..mark].bytes()) } else { 0 };
    let tail = if end < text.len() { past_a_space(text[..end].bytes().rev()) } else { 0 };
    start + head..end - tail
}

fn past_a_space(bytes: impl Iterator<Item = u8>) -> usize {
    const LONGEST_WORD: usize = 30;
    bytes.take(LONGEST_WORD).position(|byte| byte.is_ascii_whitespace()).map_or(0, |at| at + 1)
}
