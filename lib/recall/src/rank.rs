//! A search's second step: scores every message of a few conversations, with its neighbours.
//!
//! An answer seldom repeats the question, so a message also counts the words of those around it.
//! Prose is next to prose, however many tool calls lie between. Each kind of evidence is scaled so
//! that its best is 1, and the weights here say how they add up.

use th_error::Result;
use th_memory::index::{Entry, Index, Posting};
use th_transcript::Role;

use crate::clues::{self, Clue};
use crate::english;
use crate::filter::Within;
use crate::meaning::Meaning;
use crate::query::{Parts, Query, plain_terms};

/// A message and its neighbours, by distance.
pub const NEIGHBOURS: [(isize, f32); 5] = [(0, 1.0), (-1, 0.5), (1, 0.25), (-2, 0.25), (2, 0.125)];
/// A neighbour with more terms than this counts for less, or it would drown the message.
const LONGEST_NEIGHBOUR: f32 = 40.0;
pub const SESSION: f32 = 0.3;
pub const DATE: f32 = 1.5;
const MEANING_IN_CONTEXT: f32 = 1.0;
const MEANING_ALONE: f32 = 0.3;
/// For a message with a time in it, when the question is "when".
const TELLS_A_TIME: f32 = 0.2;
/// Against a message that only asks, when an answer is wanted.
const ALSO_ASKS: f32 = 0.1;

pub struct Ranking<'a> {
    pub index: &'a Index,
    pub query: &'a Query,
    pub clues: &'a [Clue],
    pub within: &'a Within<'a>,
    pub mean_length: f32,
}

pub struct Candidate<'a> {
    pub entry: Entry<'a>,
    pub id: i64,
    pub conversation: u32,
    pub role: Role,
    pub score: f32,
    time: i64,
    present: Parts,
    words: f32,
    /// Its cosine with the query: with its neighbours, and alone.
    pub cosines: Option<[f32; 2]>,
}

/// BM25's term weight. `length` is as a share of the mean.
#[inline]
pub fn saturated(count: f32, length: f32) -> f32 {
    const K1: f32 = 2.0;
    const B: f32 = 0.6;
    count * (K1 + 1.0) / (count + K1 * (1.0 - B + B * length))
}

impl<'a> Ranking<'a> {
    /// The hits in `conversations`, the best first.
    pub fn rank(
        &self,
        conversations: &[u32],
        wholes: &[f32],
        meaning: Option<&Meaning>,
    ) -> Result<Vec<Candidate<'a>>> {
        let mut all = Vec::new();
        for conversation in conversations {
            let mut messages = self.conversation(*conversation)?;
            let prose = messages.partition_point(|one| one.role.is_prose());
            meaning.inspect(|meaning| meaning.compare(&mut messages[..prose]));
            all.append(&mut messages);
        }
        let user = weight_of_user(&all);
        for candidate in &mut all {
            candidate.words *=
                if candidate.role == Role::User { user } else { self.weight_of(candidate.role) };
        }
        let scales = [0, 1].map(|which| {
            above_the_mean(all.iter().filter_map(move |one| Some(one.cosines?[which])).collect())
        });
        all.retain(|one| {
            let is_near = one.cosines.is_some_and(|[_, alone]| scales[1](alone) > 0.0);
            let is_hit =
                self.query.is_met_by(one.present) || (is_near && self.query.has_required(one.present));
            is_hit && self.within.admits(one.entry, one.role)
        });

        let top = all.iter().map(|one| one.words).fold(f32::MIN_POSITIVE, f32::max);
        let time_words = if self.query.asks_when { plain_terms(english::OF_TIME) } else { Vec::new() };
        let (timed, mut nearness) =
            (clues::merged(self.index, Vec::new(), time_words, 1.0)?, self.nearness());
        for one in &mut all {
            let words = one.words / top;
            // Tool output has no vector, nor has what is newer than the last `embed`. Neither must lose by it.
            let [in_context, alone] = match one.cosines {
                Some([in_context, alone]) => [scales[0](in_context), scales[1](alone)],
                None => [if meaning.is_some() { words } else { 0.0 }; 2],
            };
            let has_time = timed.binary_search_by_key(&one.entry.number(), |posting| posting.number).is_ok();
            let asks = self.query.is_question && one.entry.asks();
            one.score = words
                + SESSION * wholes[one.conversation as usize]
                + DATE * nearness(one.entry)
                + MEANING_IN_CONTEXT * in_context
                + MEANING_ALONE * alone
                + TELLS_A_TIME * f32::from(has_time)
                - ALSO_ASKS * f32::from(asks);
        }
        all.sort_unstable_by(|a, b| b.score.total_cmp(&a.score).then((b.time, b.id).cmp(&(a.time, a.id))));
        Ok(all)
    }

    /// A question is more likely to be about what was said than about what a tool printed.
    #[inline]
    pub fn weight_of(&self, role: Role) -> f32 {
        match (role.is_prose(), self.query.is_question) {
            (true, _) => 1.0,
            (false, true) => 0.6,
            (false, false) => 0.85,
        }
    }

    /// How near a message is to a date in the query. Messages come in runs of about the same time.
    pub fn nearness(&self) -> impl FnMut(Entry) -> f32 {
        const QUARTER_HOUR: i64 = 900_000;
        let (periods, mut latest) = (&self.query.periods, (i64::MIN, 0.0));
        move |entry| {
            if !periods.is_empty() && entry.time() / QUARTER_HOUR != latest.0 {
                let quarter = entry.time() / QUARTER_HOUR;
                let middle = quarter * QUARTER_HOUR + QUARTER_HOUR / 2;
                latest = (quarter, periods.iter().map(|period| period.nearness(middle)).fold(0.0, f32::max));
            }
            latest.1
        }
    }

    /// Its prose in order, then its tool calls in order, each scored by its words.
    fn conversation(&self, conversation: u32) -> Result<Vec<Candidate<'a>>> {
        let members = self.index.conversation(conversation)?;
        let candidate = |member: &Posting| {
            let entry = self.index.entry(member.number);
            let (id, role, time) = (entry.id(), entry.place().1, entry.time());
            Candidate {
                entry,
                id,
                conversation,
                role,
                time,
                score: 0.0,
                present: 0,
                words: 0.0,
                cosines: None,
            }
        };
        let mut numbered: Vec<(usize, Candidate)> = members.iter().map(candidate).enumerate().collect();
        numbered.sort_by_key(|(_, one)| (!one.role.is_prose(), one.time, one.id));
        let (members_at, mut messages): (Vec<usize>, Vec<Candidate>) = numbered.into_iter().unzip();
        let mut places = vec![0; members.len()];
        members_at.into_iter().enumerate().for_each(|(place, member)| places[member] = place);

        let lengths: Vec<f32> = messages.iter().map(|one| one.entry.length()).collect();
        let lanes: Vec<bool> = messages.iter().map(|one| one.role.is_prose()).collect();
        let spread = |sums: &mut [f32], from: usize, amount: f32| {
            let share = (LONGEST_NEIGHBOUR / lengths[from]).min(1.0);
            for (distance, weight) in NEIGHBOURS {
                if let Some(to) =
                    from.checked_add_signed(-distance).filter(|to| lanes.get(*to) == Some(&lanes[from]))
                {
                    sums[to] += amount * weight * if distance == 0 { 1.0 } else { share };
                }
            }
        };
        let usual = self.mean_length * NEIGHBOURS.iter().map(|(_, weight)| weight).sum::<f32>();
        let (mut widths, mut counts) = (vec![0.0; messages.len()], vec![0.0; messages.len()]);
        lengths.iter().enumerate().for_each(|(place, length)| spread(&mut widths, place, length / usual));
        for (part, clue) in self.clues.iter().enumerate() {
            counts.fill(0.0);
            for (member, count) in shared(&members, &clue.postings) {
                messages[places[member]].present |= 1 << part;
                spread(&mut counts, places[member], count);
            }
            for ((one, count), width) in messages.iter_mut().zip(&counts).zip(&widths) {
                one.words += clue.worth * saturated(*count, *width);
            }
        }
        Ok(messages)
    }
}

/// The places in `members` that are also in `postings`, with their counts there.
fn shared<'a>(
    members: &'a [Posting],
    mut postings: &'a [Posting],
) -> impl Iterator<Item = (usize, f32)> + 'a {
    members.iter().enumerate().filter_map(move |(at, member)| {
        if postings.first()?.number < member.number {
            postings = &postings[postings.partition_point(|posting| posting.number < member.number)..];
        }
        postings.split_first().filter(|(first, _)| first.number == member.number).map(|(first, rest)| {
            postings = rest;
            (at, first.count)
        })
    })
}

/// The more an agent writes for each word of the user's, the more the user's own words stand out.
fn weight_of_user(all: &[Candidate]) -> f32 {
    let mean = |role| {
        let lengths = all.iter().filter(|one| one.role == role).map(|one| one.entry.length());
        (lengths.clone().sum::<f32>() + 1.0) / lengths.count().max(1) as f32
    };
    (mean(Role::Assistant) / mean(Role::User)).powf(0.25).clamp(1.0, 1.5)
}

/// Scales a value so that the mean of `values` is 0 and the greatest is 1. Cosines lie close together.
fn above_the_mean(values: Vec<f32>) -> impl Fn(f32) -> f32 {
    let mean = (values.iter().copied().map(f64::from).sum::<f64>() / values.len() as f64) as f32;
    let top = values.into_iter().fold(f32::MIN, f32::max);
    move |value| if top > mean { (value - mean) / (top - mean) } else { 1.0 }
}
