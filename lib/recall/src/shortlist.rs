//! A search's first step: one pass over the clues, which scores each conversation roughly.

use th_memory::index::Entry;

use crate::clues::rarity;
use crate::query::Parts;
use crate::rank::{DATE, Ranking, SESSION, saturated};

/// Messages are taken so many at a time, so that their scores stay in the processor's cache.
const WINDOW: usize = 4096;
const LEFT_OUT: u32 = u32::MAX;

pub struct Shortlist {
    /// The conversations that have a hit, the likeliest first.
    pub conversations: Vec<u32>,
    /// By conversation id: how well it matches as a whole, from 0 to 1.
    pub wholes: Vec<f32>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    present: Parts,
    score: f32,
    length: f32,
    conversation: u32,
}

#[derive(Clone, Copy, Default)]
struct Best {
    score: f32,
    nearness: f32,
}

/// How often one clue occurs in each conversation that has it. Most have not, so this is no table of them all.
#[derive(Clone, Default)]
struct Counts(Vec<(u32, f32)>);

impl Counts {
    #[inline]
    fn add(&mut self, conversation: u32, count: f32) {
        match self.0.last_mut() {
            Some((last, sum)) if *last == conversation => *sum += count,
            _ => self.0.push((conversation, count)),
        }
    }

    /// A conversation that was scanned in several goes has been met several times.
    fn totals(mut self) -> Vec<(u32, f32)> {
        self.0.sort_by_key(|(conversation, _)| *conversation);
        let mut totals = Counts(Vec::with_capacity(self.0.len()));
        self.0.into_iter().for_each(|(conversation, count)| totals.add(conversation, count));
        totals.0
    }
}

impl Ranking<'_> {
    pub fn shortlist(&self) -> Shortlist {
        let ids = self.within.ids();
        let mut counts = vec![Counts::default(); self.clues.len()];
        let mut best = vec![Best::default(); ids];
        let mut lists: Vec<_> = self.clues.iter().map(|clue| &clue.postings[..]).collect();
        let (mut slots, mut touched) = (vec![Slot::default(); WINDOW], Vec::<(usize, Entry, _)>::new());
        let mut nearness = self.nearness();
        while let Some(first) =
            lists.iter().filter_map(|list| list.first()).map(|posting| posting.number).min()
        {
            for (part, list) in lists.iter_mut().enumerate() {
                let here;
                (here, *list) =
                    list.split_at(list.partition_point(|posting| posting.number < first + WINDOW as u32));
                for posting in here {
                    let at = (posting.number - first) as usize;
                    let slot = &mut slots[at];
                    if slot.present == 0 {
                        let entry = self.index.entry(posting.number);
                        let (conversation, role) = entry.place();
                        slot.conversation = self.within.size(conversation).map_or(LEFT_OUT, |_| conversation);
                        slot.length = entry.length() / self.mean_length;
                        touched.push((at, entry, role));
                    }
                    slot.present |= 1 << part;
                    slot.score += self.clues[part].worth * saturated(posting.count, slot.length);
                    if slot.conversation != LEFT_OUT {
                        counts[part].add(slot.conversation, posting.count);
                    }
                }
            }
            for (at, entry, role) in touched.drain(..) {
                let slot = std::mem::take(&mut slots[at]);
                let score = slot.score * self.weight_of(role);
                if let Some(best) = best.get_mut(slot.conversation as usize)
                    && (score > best.score || !self.query.periods.is_empty())
                    && self.query.is_met_by(slot.present)
                    && self.within.admits(entry, role)
                {
                    *best =
                        Best { score: score.max(best.score), nearness: nearness(entry).max(best.nearness) };
                }
            }
        }
        let wholes = self.wholes(counts);
        let top = best.iter().map(|best| best.score).fold(0.0, f32::max);
        let score = |(best, whole): (&Best, &f32)| match best.score > 0.0 {
            true => best.score / top + SESSION * whole + DATE * best.nearness,
            false => 0.0,
        };
        Shortlist { conversations: best_first(best.iter().zip(&wholes).map(score)), wholes }
    }

    /// BM25 with each conversation as one document.
    fn wholes(&self, counts: Vec<Counts>) -> Vec<f32> {
        let mut scores = vec![0.0; self.within.ids()];
        for (clue, counts) in self.clues.iter().zip(counts.into_iter().map(Counts::totals)) {
            let holders = counts.iter().map(|(_, count)| count.min(1.0)).sum();
            let worth = clue.weight * rarity(holders, self.within.conversations);
            for (id, count) in counts {
                let size = self.within.size(id).unwrap_or(1.0);
                scores[id as usize] += worth * saturated(count, size / self.within.mean_size);
            }
        }
        let top = scores.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        scores.iter().map(|score| score / top).collect()
    }
}

/// The places of the scores that are above zero. Among equals, the later comes first.
pub fn best_first(scores: impl Iterator<Item = f32>) -> Vec<u32> {
    let mut scored: Vec<(u32, u32)> =
        scores.zip(0..).filter(|(score, _)| *score > 0.0).map(|(score, id)| (score.to_bits(), id)).collect();
    scored.sort_unstable();
    scored.into_iter().rev().map(|(_, id)| id).collect()
}
