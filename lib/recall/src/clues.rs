//! Where in the index each part of a query occurs, with its near spellings.

use rustc_hash::FxHashMap;
use th_error::Result;
use th_memory::index::{Index, Posting};
use th_transcript::Role;

use crate::query::{Part, Query};

/// What a longer or shorter form counts for, such as "authentication" for "auth".
const RELATIVE: f32 = 0.2;
/// In messages whose positions are read. Pairs of very common words cost the most and say the least.
const MOST_OPTIONAL_EFFORT: u32 = 20_000;

pub struct Clue {
    /// In order of number.
    pub postings: Vec<Posting>,
    pub weight: f32,
    /// BM25's inverse document frequency, times the weight.
    pub worth: f32,
}

/// One clue for each of the query's parts, whose terms it may correct.
pub fn gather(index: &Index, query: &mut Query) -> Result<Vec<Clue>> {
    let mut effort = 0;
    let look_up = |(at, part): (usize, &Part)| {
        if query.optional & 1 << at != 0 {
            let holders = part.terms.iter().map(|term| index.frequency(term)).collect::<Result<Vec<_>>>()?;
            let more = holders.into_iter().min().unwrap_or(0);
            if effort + more > MOST_OPTIONAL_EFFORT {
                return Ok(Vec::new());
            }
            effort += more;
        }
        index.postings(&part.terms)
    };
    let mut lists = query.parts.iter().enumerate().map(look_up).collect::<Result<Vec<_>>>()?;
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
        let asked = asked.map(|entry| Posting { number: entry.number(), count: entry.length().sqrt() });
        *list = union(asked.collect(), list, 1.0);
        part.weight = 1.0;
    }
    let clue = |(postings, part): (Vec<Posting>, &Part)| {
        let holders = postings.iter().map(|posting| posting.count.min(1.0)).sum();
        Clue { worth: part.weight * rarity(holders, index.size() as f32), weight: part.weight, postings }
    };
    Ok(lists.into_iter().zip(&query.parts).map(clue).collect())
}

/// `list` with the messages that hold any of `terms`, which count for `share` each.
pub fn merged(index: &Index, list: Vec<Posting>, terms: Vec<String>, share: f32) -> Result<Vec<Posting>> {
    let more = terms
        .into_iter()
        .try_fold(Vec::new(), |more, term| Ok(union(more, &index.postings(&[term])?, 1.0)))?;
    Ok(union(list, &more, share))
}

pub fn rarity(holders: f32, all: f32) -> f32 {
    ((all - holders + 0.5) / (holders + 0.5)).ln_1p()
}

fn union(list: Vec<Posting>, more: &[Posting], share: f32) -> Vec<Posting> {
    if more.is_empty() {
        return list;
    }
    let (mut all, mut list) = (Vec::with_capacity(list.len() + more.len()), list.into_iter().peekable());
    for &Posting { number, count } in more {
        all.extend(std::iter::from_fn(|| list.next_if(|posting| posting.number < number)));
        let own = list.next_if(|posting| posting.number == number).map_or(0.0, |posting| posting.count);
        all.push(Posting { number, count: own + share * count });
    }
    all.extend(list);
    all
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
