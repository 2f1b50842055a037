//! Where in the index each part of a query occurs, with its near spellings.

use rustc_hash::FxHashMap;
use th_error::Result;
use th_memory::index::{Index, Posting};
use th_transcript::Role;

use crate::query::{Part, Query};

/// What a longer or shorter form counts for, such as "authentication" for "auth".
const RELATIVE: f32 = 0.2;

pub struct Clue {
    /// In order of number.
    pub postings: Vec<Posting>,
    pub weight: f32,
    /// BM25's inverse document frequency, times the weight.
    pub worth: f32,
}

/// One clue for each of the query's parts, whose terms it may correct.
pub fn gather(index: &Index, query: &mut Query) -> Result<Vec<Clue>> {
    let mut lists = query.parts.iter().map(|part| index.postings(&part.terms)).collect::<Result<Vec<_>>>()?;
    // Alone, an unknown word is taken to be meant: the answer is that it is not there.
    let has_company = query.is_question || lists.iter().any(|list| !list.is_empty());
    for (at, (Part { terms, .. }, list)) in query.parts.iter_mut().zip(&mut lists).enumerate() {
        let [term] = &mut terms[..] else { continue };
        let is_word = term.len() >= 4 && term.bytes().all(|byte| byte.is_ascii_lowercase());
        if query.required & 1 << at != 0 {
            continue;
        }
        if list.is_empty()
            && let Some(meant) = correction(index, term, is_word && has_company)?
        {
            *term = meant;
            *list = index.postings(std::slice::from_ref(term))?;
        }
        if is_word && query.is_question {
            *list = merged(index, std::mem::take(list), relatives(index, term)?, RELATIVE)?;
        }
    }
    if query.is_only_a_date
        && let (Some(list), Some(part)) = (lists.first_mut(), query.parts.first_mut())
    {
        let is_then = |time| query.periods.iter().any(|period| period.holds(time));
        let asked = index.entries().filter(|entry| is_then(entry.time()) && entry.place().1 == Role::User);
        list.extend(asked.map(|entry| Posting { number: entry.number(), count: entry.length().sqrt() }));
        tidy(list);
        part.weight = 1.0;
    }
    let clue = |(postings, part): (Vec<Posting>, &Part)| {
        let holders = postings.iter().map(|posting| posting.count.min(1.0)).sum();
        Clue { worth: part.weight * rarity(holders, index.size() as f32), weight: part.weight, postings }
    };
    Ok(lists.into_iter().zip(&query.parts).map(clue).collect())
}

/// `list` with the messages that hold any of `terms`, which count for `share` each.
pub fn merged(index: &Index, mut list: Vec<Posting>, terms: Vec<String>, share: f32) -> Result<Vec<Posting>> {
    for term in terms {
        let more = index.postings(&[term])?.into_iter();
        list.extend(more.map(|posting| Posting { count: posting.count * share, ..posting }));
    }
    tidy(&mut list);
    Ok(list)
}

pub fn rarity(holders: f32, all: f32) -> f32 {
    ((all - holders + 0.5) / (holders + 0.5)).ln_1p()
}

fn tidy(list: &mut Vec<Posting>) {
    list.sort_by_key(|posting| posting.number);
    list.dedup_by(|later, kept| {
        kept.count += if later.number == kept.number { later.count } else { 0.0 };
        later.number == kept.number
    });
}

/// The whole of a shortened commit id, or the commonest word that is one slip away.
fn correction(index: &Index, term: &str, may_be_mistyped: bool) -> Result<Option<String>> {
    let is_hash = term.len() >= 7 && term.bytes().all(|byte| byte.is_ascii_hexdigit());
    let found = match (is_hash, may_be_mistyped && term.len() > 4) {
        (true, _) => commonest(index, term, |_| true)?,
        (_, true) => commonest(index, &term[..2], |other| {
            other.len().abs_diff(term.len()) <= 1 && strsim::osa_distance(term, other) == 1
        })?,
        _ => Vec::new(),
    };
    Ok(found.into_iter().next())
}

fn relatives(index: &Index, term: &str) -> Result<Vec<String>> {
    const MOST: usize = 3;
    const SHORTEST: usize = 4;
    let mut found = commonest(index, term, |other| other != term)?;
    found.truncate(MOST);
    found.extend((SHORTEST..term.len()).rev().take(MOST).map(|length| term[..length].into()));
    Ok(found)
}

fn commonest(index: &Index, prefix: &str, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<String>> {
    let mut counts = FxHashMap::<String, u32>::default();
    index.terms_from(prefix, |term, count| {
        if is_wanted(term) {
            *counts.entry(term.into()).or_default() += count;
        }
    })?;
    let mut counts = Vec::from_iter(counts);
    counts.sort_by(|a, b| (b.1, &a.0).cmp(&(a.1, &b.0)));
    Ok(counts.into_iter().map(|(term, _)| term).collect())
}
