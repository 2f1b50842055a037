//! How near messages are to a query in meaning.

use std::thread;

use th_embed::Purpose;
use th_error::{Error, Result};
use th_memory::vectors::{Probe, Record, Vectors};

use crate::rank::{Candidate, NEIGHBOURS};
use crate::shortlist::best_first;

pub struct Meaning {
    vectors: Vectors,
    probe: Probe,
    /// By their nearest message, the nearest first.
    pub conversations: Vec<u32>,
}

impl Meaning {
    /// `ids` is one more than the greatest conversation id that is of interest.
    pub fn of(query: &str, vectors: Vectors, ids: usize) -> Result<Meaning> {
        let model = &vectors.heading.model;
        let vector = model.open()?.embed(&[&th_redact::redact(query)], Purpose::Query)?.remove(0);
        if vector.len() != vectors.heading.dimensions {
            return Err(Error::new("model-changed", format!("{model} now gives vectors of another size")));
        }
        let probe = Probe::new(&vector);
        let nearest = |records: &mut dyn Iterator<Item = Record>| {
            let mut nearest = vec![0.0_f32; ids];
            for record in records {
                if let Some(nearest) = nearest.get_mut(record.conversation() as usize) {
                    // Moved up, since zero stands for a conversation with no vector.
                    *nearest = nearest.max(record.cosine(&probe) + 2.0);
                }
            }
            nearest
        };
        let half = vectors.records().len() / 2;
        let (early, late) = thread::scope(|threads| {
            let early = threads.spawn(|| nearest(&mut vectors.records().take(half)));
            let late = nearest(&mut vectors.records().skip(half));
            (early.join().expect("comparing does not panic"), late)
        });
        let conversations = best_first(early.into_iter().zip(late).map(|(early, late)| early.max(late)));
        Ok(Meaning { vectors, probe, conversations })
    }

    /// Sets the cosines of a conversation's prose. A long message is as near as its nearest piece.
    pub fn compare(&self, prose: &mut [Candidate]) {
        let nearest_piece = |one: &Candidate| {
            let pieces = self.vectors.of(one.id).map(|piece| (piece, piece.cosine(&self.probe)));
            pieces.max_by(|a, b| a.1.total_cmp(&b.1))
        };
        let pieces: Vec<Option<(Record, f32)>> = prose.iter().map(nearest_piece).collect();
        let mut sum = vec![0.0; self.vectors.heading.dimensions];
        for (at, one) in prose.iter_mut().enumerate() {
            let Some((_, alone)) = pieces[at] else { continue };
            let mut product = 0.0;
            sum.fill(0.0);
            for (distance, weight) in NEIGHBOURS {
                if let Some(Some((piece, cosine))) =
                    at.checked_add_signed(distance).and_then(|at| pieces.get(at))
                {
                    piece.add_to(&mut sum, weight);
                    product += weight * cosine;
                }
            }
            let length = sum.iter().map(|x| x * x).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
            one.cosines = Some([product / length, alone]);
        }
    }
}
