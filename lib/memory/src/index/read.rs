//! Reads the index as plain lists, and leaves scoring to the caller.
//!
//! Messages are numbered from 0 across all segments. These numbers hold only for one [`Index`].

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tantivy::columnar::ColumnValues;
use tantivy::fieldnorm::FieldNormReader;
use tantivy::query::{EnableScoring, PhraseQuery, Query};
use tantivy::schema::IndexRecordOption;
use tantivy::{DocSet, SegmentReader, TERMINATED, Term};
use th_error::Result;
use th_transcript::Role;

use super::{COLUMNS, CONVERSATION, ROLE_BITS, TEXT, folder, reach_of, schema, unusable};
use crate::Store;
use crate::archive::Head;

pub struct Index {
    segments: Vec<Segment>,
    dir: PathBuf,
}

struct Segment {
    reader: SegmentReader,
    first: u32,
    lengths: FieldNormReader,
    columns: Vec<Arc<dyn ColumnValues>>,
}

#[derive(Clone, Copy)]
pub struct Posting {
    pub number: u32,
    pub count: f32,
}

/// What the index knows of one message.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    segment: &'a Segment,
    local: u32,
}

impl Index {
    /// It takes no lock. If a scan replaces a file meanwhile, it starts again.
    pub fn open(store: &Store, head: Head) -> Result<Index> {
        const ATTEMPTS: usize = 5;
        let dir = folder(store);
        let attempt = || if head.last == 0 { Ok(Vec::new()) } else { segments(&dir, head) };
        let opened = (1..ATTEMPTS).fold(attempt(), |opened, _| opened.or_else(|_| attempt()));
        Ok(Index { segments: opened.map_err(|cause| unusable(&dir, cause))?, dir })
    }

    /// One more than the last message's number.
    pub fn size(&self) -> u32 {
        self.segments.last().map_or(0, |last| last.first + last.reader.max_doc())
    }

    pub fn mean_length(&self) -> Result<f32> {
        let mut words = 0;
        self.each_segment(|segment| {
            words += segment.reader.inverted_index(TEXT)?.total_num_tokens();
            Ok(())
        })?;
        Ok(words.max(1) as f32 / self.size().max(1) as f32)
    }

    #[inline]
    pub fn entry(&self, number: u32) -> Entry<'_> {
        let segment = &self.segments[self.segments.partition_point(|segment| segment.first <= number) - 1];
        Entry { segment, local: number - segment.first }
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let all = self
            .segments
            .iter()
            .flat_map(|segment| (0..segment.reader.max_doc()).map(move |local| Entry { segment, local }));
        all.filter(|entry| !entry.is_removed())
    }

    /// How many messages hold `term`.
    pub fn frequency(&self, term: &str) -> Result<u32> {
        let (term, mut count) = (Term::from_field_text(TEXT, term), 0);
        self.each_segment(|segment| {
            count += segment.reader.inverted_index(TEXT)?.doc_freq(&term)?;
            Ok(())
        })?;
        Ok(count)
    }

    /// The messages that hold `terms` one after another, in order of number.
    pub fn postings(&self, terms: &[String]) -> Result<Vec<Posting>> {
        let terms: Vec<Term> = terms.iter().map(|term| Term::from_field_text(TEXT, term)).collect();
        if let [term] = &terms[..] {
            return self.postings_of(term);
        }
        let phrase = PhraseQuery::new(terms).weight(EnableScoring::disabled_from_schema(&schema()));
        let phrase = phrase.map_err(|cause| unusable(&self.dir, cause))?;
        let mut postings = Vec::new();
        self.each_segment(|segment| {
            let mut matches = phrase.scorer(&segment.reader, 1.0)?;
            while matches.doc() != TERMINATED {
                postings.push(segment.posting(matches.doc(), 1));
                matches.advance();
            }
            Ok(())
        })?;
        Ok(self.without_removed(postings))
    }

    pub fn conversation(&self, id: u32) -> Result<Vec<Posting>> {
        self.postings_of(&Term::from_field_u64(CONVERSATION, id.into()))
    }

    /// Calls `each` with the terms that start with `prefix`, and in how many messages of one segment each is.
    pub fn terms_from(&self, prefix: &str, mut each: impl FnMut(&str, u32)) -> Result<()> {
        self.each_segment(|segment| {
            let words = segment.reader.inverted_index(TEXT)?;
            let mut terms =
                words.terms().range().ge(prefix).lt([prefix.as_bytes(), &[0xff]].concat()).into_stream()?;
            while let Some((term, info)) = terms.next() {
                each(&String::from_utf8_lossy(term), info.doc_freq);
            }
            Ok(())
        })
    }

    /// Reads every file of the index, and compares it with its checksum.
    pub fn is_intact(store: &Store) -> bool {
        let damaged = tantivy::Index::open_in_dir(folder(store)).and_then(|index| index.validate_checksum());
        damaged.is_ok_and(|files| files.is_empty())
    }

    fn postings_of(&self, term: &Term) -> Result<Vec<Posting>> {
        let mut postings = Vec::new();
        self.each_segment(|segment| {
            let words = segment.reader.inverted_index(term.field())?;
            let Some(mut blocks) = words.read_block_postings(term, IndexRecordOption::WithFreqs)? else {
                return Ok(());
            };
            postings.reserve(blocks.doc_freq() as usize);
            while !blocks.docs().is_empty() {
                let block = blocks.docs().iter().enumerate();
                postings.extend(block.map(|(at, local)| segment.posting(*local, blocks.freq(at))));
                blocks.advance();
            }
            Ok(())
        })?;
        Ok(self.without_removed(postings))
    }

    /// Removed messages stay in their segment for the moment until it is rewritten.
    fn without_removed(&self, mut postings: Vec<Posting>) -> Vec<Posting> {
        if self.segments.iter().any(|segment| segment.reader.has_deletes()) {
            postings.retain(|posting| !self.entry(posting.number).is_removed());
        }
        postings
    }

    fn each_segment(&self, each: impl FnMut(&Segment) -> tantivy::Result<()>) -> Result<()> {
        self.segments.iter().try_for_each(each).map_err(|cause| unusable(&self.dir, cause))
    }
}

fn segments(dir: &Path, head: Head) -> tantivy::Result<Vec<Segment>> {
    let index = tantivy::Index::open_in_dir(dir)?;
    let meta = index.load_metas()?;
    if reach_of(&meta).is_none_or(|reach| reach.archive != head.archive) {
        return Err(io::Error::other("it is of another archive or another version").into());
    }
    let mut first = 0;
    let open = |meta| {
        let reader = SegmentReader::open(&index.segment(meta))?;
        // Every message has one value in each, so a value's row is its message's number.
        let column = |name| reader.fast_fields().u64(name).map(|column| column.values);
        let columns = COLUMNS.into_iter().map(column).collect::<Result<_, _>>()?;
        let segment = Segment { first, lengths: reader.get_fieldnorms_reader(TEXT)?, columns, reader };
        first += segment.reader.max_doc();
        Ok(segment)
    };
    meta.segments.into_iter().map(open).collect()
}

impl Segment {
    #[inline]
    fn posting(&self, local: u32, count: u32) -> Posting {
        Posting { number: self.first + local, count: count as f32 }
    }
}

impl Entry<'_> {
    pub fn number(self) -> u32 {
        self.segment.first + self.local
    }

    /// Its conversation and its role.
    #[inline]
    pub fn place(self) -> (u32, Role) {
        let place = self.column(0);
        ((place >> ROLE_BITS) as u32, Role::ALL[(place as usize % (1 << ROLE_BITS)).min(Role::ALL.len() - 1)])
    }

    /// Its id in the archive.
    pub fn id(self) -> i64 {
        self.column(1).cast_signed()
    }

    #[inline]
    pub fn time(self) -> i64 {
        self.column(2).cast_signed()
    }

    /// Whether it ends in a question.
    pub fn asks(self) -> bool {
        self.column(3) == 1
    }

    /// In terms.
    #[inline]
    pub fn length(self) -> f32 {
        self.segment.lengths.fieldnorm(self.local) as f32
    }

    fn is_removed(self) -> bool {
        self.segment.reader.is_deleted(self.local)
    }

    #[inline]
    fn column(self, which: usize) -> u64 {
        self.segment.columns[which].get_val(self.local)
    }
}
