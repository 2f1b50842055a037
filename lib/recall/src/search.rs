//! A search from its words to its hits.

use std::collections::HashSet;
use std::thread;

use jiff::ZonedDateTime;
use serde::{Deserialize, Serialize};
use th_db::Tx;
use th_error::Result;
use th_memory::index::Index;
use th_memory::vectors::Vectors;
use th_memory::{Store, archive};
use th_transcript::Vendor;

use crate::meaning::Meaning;
use crate::query::Query;
use crate::rank::{Candidate, Ranking};
use crate::records::{Found, Hit, Said};
use crate::{Filter, Reply, clues, snippet};

/// How many conversations are scored closely, besides one for each hit that is asked for.
const SPARE_CONVERSATIONS: usize = 40;

#[derive(Serialize, Deserialize)]
pub struct Search {
    pub query: String,
    pub limit: usize,
    /// Gives only the best hit of each session.
    pub by_session: bool,
    pub only_words: bool,
    pub filter: Filter,
}

impl Search {
    pub(crate) fn run(&self, store: &Store, tx: &Tx) -> Result<Reply> {
        let head = archive::head(tx)?;
        let within = self.filter.resolve(tx)?;
        let mut query = Query::parse(&self.query, &ZonedDateTime::now());
        let wants_meaning = !self.only_words && !query.is_only_a_date && !query.parts.is_empty();
        thread::scope(|threads| {
            let vectors = if wants_meaning { Vectors::open(store, head.archive).transpose() } else { None };
            let meaning =
                vectors.map(|vectors| threads.spawn(|| Meaning::of(&self.query, vectors?, within.ids())));

            let index = Index::open(store, head)?;
            let clues = clues::gather(&index, &mut query)?;
            let mean_length = index.mean_length()?;
            let ranking =
                Ranking { index: &index, query: &query, clues: &clues, within: &within, mean_length };
            let mut shortlist = ranking.shortlist();
            let most = self.limit.saturating_add(SPARE_CONVERSATIONS);
            shortlist.conversations.truncate(most);

            let meaning = meaning.map(|thread| thread.join().expect("embedding does not panic")).transpose();
            let warning = meaning.as_ref().err().map(|error| format!("searching by words alone: {error}"));
            let meaning = meaning.ok().flatten();
            if let Some(meaning) = meaning.as_ref().filter(|_| query.required == 0) {
                let admits_any = |id: &u32| {
                    let entries =
                        index.conversation(*id).into_iter().flatten().map(|one| index.entry(one.number));
                    { entries }.any(|entry| within.admits(entry, entry.place().1))
                };
                let nearest = meaning.conversations.iter().copied().filter(|id| within.size(*id).is_some());
                shortlist.conversations.extend(nearest.filter(admits_any).take(most));
                shortlist.conversations.sort_unstable();
                shortlist.conversations.dedup();
            }
            let ranked = ranking.rank(&shortlist.conversations, &shortlist.wholes, meaning.as_ref())?;
            let worth = query.parts.iter().zip(&clues).map(|(part, clue)| (&part.terms[..], clue.worth));
            Ok(Reply { found: self.hits(tx, &ranked, &mut snippet::Marker::new(worth))?, warning })
        })
    }

    fn hits(&self, tx: &Tx, ranked: &[Candidate], marker: &mut snippet::Marker) -> Result<Vec<Found>> {
        let mut hits = Vec::new();
        let (mut conversations, mut sessions, mut of_tasks) = (HashSet::new(), HashSet::new(), Vec::new());
        for candidate in ranked {
            if hits.len() >= self.limit {
                break;
            }
            if self.by_session && conversations.contains(&candidate.conversation) {
                continue;
            }
            // The index may be a moment behind the archive, or ahead of this reading of it.
            let message = archive::messages(tx, "id = ?", [candidate.id])?.pop();
            let filed = archive::conversations(tx, "id = ?", [candidate.conversation])?.pop();
            let (Some(message), Some(filed)) = (message, filed) else { continue };
            conversations.insert(filed.id);
            if let Some(task) = filed.owner.task.clone() {
                // A turn's reply is both in its transcript and in the journal.
                let is_journal = filed.conversation.vendor == Vendor::Journal;
                if of_tasks.contains(&(task.clone(), message.text.clone(), !is_journal)) {
                    continue;
                }
                of_tasks.push((task, message.text.clone(), is_journal));
            }
            if sessions.insert(filed.conversation.session.clone()) || !self.by_session {
                let (text, marks) = marker.snippet(&message.text);
                let said = Said { text, ..Said::of(message, &filed) };
                let archive::Owner { project, persona, task } = filed.owner;
                let score = (f64::from(candidate.score) * 1000.0).round() / 1000.0;
                hits.push(Found::Hit(Hit { said, project, persona, task, score, marks }));
            }
        }
        Ok(hits)
    }
}
