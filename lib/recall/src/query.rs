//! What a query asks for. Any text is one: nothing in it is syntax but a pair of quote marks.

use std::ops::Range;

use jiff::ZonedDateTime;
use th_memory::words::{Cutter, is_unspaced};

use crate::dates::{self, Period};
use crate::english;

/// The weight of what only supports the query's own words.
const WEAK: f32 = 0.3;
/// A set of parts fits in a word. The rest of a longer query is left out.
const MOST_PARTS: usize = Parts::BITS as usize;

/// A set of a query's parts, one bit for each.
pub type Parts = u64;

/// A term, or terms that follow one another.
#[derive(Debug, PartialEq)]
pub struct Part {
    pub terms: Vec<String>,
    pub weight: f32,
}

#[derive(Default)]
pub struct Query {
    pub parts: Vec<Part>,
    /// A hit has all of these parts.
    pub required: Parts,
    /// A hit has all the parts of one of these sets, unless it is found by its meaning.
    pub enough: Vec<Parts>,
    /// These only help to order the hits, and may be passed over if they are slow to find.
    pub optional: Parts,
    pub periods: Vec<Period>,
    pub is_question: bool,
    pub asks_when: bool,
    /// It has a date and no subject, as "what did we do yesterday" has.
    pub is_only_a_date: bool,
}

struct Word {
    term: String,
    span: Range<usize>,
    is_compound: bool,
}

impl Query {
    pub fn parse(text: &str, now: &ZonedDateTime) -> Query {
        const LONGEST: usize = 4000;
        let text = &text[..text.floor_char_boundary(LONGEST)];
        let is_question = english::is_question(text);
        let mut query = Query { is_question, asks_when: english::asks_when(text), ..Query::default() };
        let pieces: Vec<&str> = text.split(['"', '“', '”', '「', '」']).collect();
        let is_quoted = |at: &usize| at % 2 == 1 && at + 1 < pieces.len();
        (0..pieces.len()).filter(is_quoted).for_each(|at| query.add_phrase(pieces[at]));

        let loose = (0..pieces.len()).filter(|at| !is_quoted(at)).map(|at| pieces[at]);
        let mut loose = loose.collect::<Vec<_>>().join(" ");
        let mut date_words = Vec::new();
        for mention in dates::mentions(&loose, now) {
            date_words.push(loose[mention.span.clone()].to_owned());
            loose.replace_range(mention.span.clone(), &" ".repeat(mention.span.len()));
            query.periods.extend(mention.periods);
        }
        query.add_words(&loose, english::is_stop_word);
        query.is_only_a_date = query.parts.is_empty() && !query.periods.is_empty();
        if query.parts.is_empty() && date_words.is_empty() {
            query.add_words(&loose, |_| false);
        }
        // A date may also be written in the message, as in a release's name.
        for words in date_words {
            let part = query.add(plain_terms(&words), WEAK);
            query.enough.extend(query.is_only_a_date.then_some(part));
        }
        let needed = query.parts.len();
        // It may have been pasted, as an error message is, and then its small words count too.
        if let whole @ [_, _, _, ..] = &plain_terms(&loose)[..]
            && !is_question
            && !query.is_only_a_date
        {
            query.add(whole.into(), 1.0);
        }
        query.add_pairs(&loose);
        query.optional = Parts::MAX.unbounded_shl(needed as u32);
        query.enough.retain(|parts| *parts != 0);
        query
    }

    pub fn is_met_by(&self, present: Parts) -> bool {
        self.has_required(present) && self.enough.iter().any(|parts| present & parts == *parts)
    }

    pub fn has_required(&self, present: Parts) -> bool {
        present & self.required == self.required
    }

    /// In a question, quotes mark a title, and the answer may well lie beside it.
    fn add_phrase(&mut self, text: &str) {
        let phrase = self.add(plain_terms(text), 1.0);
        self.enough.push(phrase);
        self.required |= if self.is_question { 0 } else { phrase };
        self.add_words(text, english::is_stop_word);
    }

    fn add_words(&mut self, text: &str, is_stop_word: fn(&str) -> bool) {
        for chunk in text.split_whitespace() {
            let words = cut(chunk);
            let has_pairs = words.iter().any(|word| word.is_compound && word.term.starts_with(is_unspaced));
            let mut all = 0;
            for word in words.iter().filter(|word| !is_stop_word(&chunk[word.span.clone()])) {
                let is_character = has_pairs && !word.is_compound && word.term.starts_with(is_unspaced);
                let is_weak =
                    is_character || (self.is_question && english::is_framing(&chunk[word.span.clone()]));
                let part = self.add(vec![word.term.clone()], if is_weak { WEAK } else { 1.0 });
                if word.is_compound || ((self.is_question || has_pairs) && !is_character) {
                    self.enough.push(part);
                }
                all |= if word.is_compound || is_character { 0 } else { part };
            }
            // Of an identifier or a path, one common part is not enough.
            self.enough.push(all);
            if all.count_ones() > 2 && !has_pairs {
                self.add(plain_terms(chunk), 1.0);
            }
        }
    }

    /// Words that are next to each other in the query count for more where they are so in a message.
    fn add_pairs(&mut self, text: &str) {
        const MOST_PAIRS: usize = 8;
        let mut words = cut(text);
        words.retain(|word| {
            !word.is_compound
                && !word.term.starts_with(is_unspaced)
                && !english::is_stop_word(&text[word.span.clone()])
        });
        for pair in words.windows(2).take(MOST_PAIRS) {
            self.add(pair.iter().map(|word| word.term.clone()).collect(), WEAK);
        }
    }

    /// Returns the set of that one part, or the empty set.
    fn add(&mut self, terms: Vec<String>, weight: f32) -> Parts {
        let at = self.parts.iter().position(|part| part.terms == terms).unwrap_or(self.parts.len());
        if terms.is_empty() || at == MOST_PARTS {
            return 0;
        }
        match self.parts.get_mut(at) {
            Some(part) => part.weight = part.weight.max(weight),
            None => self.parts.push(Part { terms, weight }),
        }
        1 << at
    }
}

pub fn plain_terms(text: &str) -> Vec<String> {
    cut(text).into_iter().filter(|word| !word.is_compound).map(|word| word.term).collect()
}

fn cut(text: &str) -> Vec<Word> {
    let mut words = Vec::new();
    Cutter::default().cut(text, &mut |word| {
        words.push(Word { term: word.term.into(), span: word.span, is_compound: word.is_compound });
    });
    words
}
