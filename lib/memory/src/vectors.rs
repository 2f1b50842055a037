//! The vectors of messages, in one file that a search maps and reads from end to end.
//!
//! The file is a count, a heading that names the model, and records of one size in order of message
//! id. The count is written after the records that it covers, so a torn append is never read. The
//! file never shrinks in place, since a search may have it mapped.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use memmap2::Mmap;
use serde::{Deserialize, Serialize};
use th_embed::Model;
use th_error::{Cannot, Error, Result};

use crate::Store;

const COUNT_BYTES: usize = 8;
const RECORDS_START: usize = 8192;
/// A record has the message, the conversation and a scale, and then a signed byte for each dimension.
const BEFORE_NUMBERS: usize = 16;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Heading {
    pub archive: i64,
    pub model: Model,
    pub dimensions: usize,
}

pub struct Vectors {
    pub heading: Heading,
    map: Mmap,
    count: usize,
    path: PathBuf,
}

#[derive(Clone, Copy)]
pub struct Record<'a>(&'a [u8]);

/// A query's vector, in the form that is quickest to compare.
pub struct Probe {
    numbers: Vec<i16>,
    scale: f32,
}

impl Vectors {
    /// `None` if `archive` has none.
    pub fn open(store: &Store, archive: i64) -> Result<Option<Vectors>> {
        let path = path(store);
        let file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file.cannot("read", path.display())?,
        };
        // Before the mapping, which then covers at least so many.
        let mut count = [0; COUNT_BYTES];
        let counted = file.read_exact_at(&mut count, 0).map(|()| u64::from_le_bytes(count) as usize);
        // SAFETY: the file only grows, and the records that are counted never change.
        let map = unsafe { Mmap::map(&file) }.cannot("read", path.display())?;
        let heading =
            map.get(COUNT_BYTES..RECORDS_START).and_then(|json| serde_json::from_slice::<Heading>(json).ok());
        match (heading, counted) {
            (Some(heading), _) if heading.archive != archive => Ok(None),
            (Some(heading), Ok(count)) if count <= (map.len() - RECORDS_START) / heading.record_bytes() => {
                Ok(Some(Vectors { heading, map, count, path }))
            }
            _ => Err(Error::new("vectors-damaged", format!("{} is damaged", path.display()))
                .hint("run `th-mem-ingest check`, then `th-mem-ingest embed`")),
        }
    }

    /// Replaces the file with one that holds `records`.
    pub fn replace<'a>(
        store: &Store,
        heading: &Heading,
        records: impl Iterator<Item = Record<'a>>,
    ) -> Result<()> {
        let (path, draft) = (path(store), path(store).with_added_extension("draft"));
        let write = || {
            let mut file = BufWriter::new(File::create(&draft)?);
            let mut start = [&[0; COUNT_BYTES][..], &serde_json::to_vec(heading)?].concat();
            start.resize(RECORDS_START, b' ');
            file.write_all(&start)?;
            let count = records
                .into_iter()
                .try_fold(0_u64, |count, record| file.write_all(record.0).map(|()| count + 1))?;
            let file = file.into_inner()?;
            file.write_all_at(&count.to_le_bytes(), 0)?;
            file.sync_data()?;
            fs::rename(&draft, &path)
        };
        write().cannot("write", path.display())
    }

    pub fn remove(store: &Store) -> Result<()> {
        fs::remove_file(path(store)).cannot("remove", path(store).display())
    }

    /// Each is a message's id, its conversation, and a vector of the heading's size.
    pub fn append<'a>(self, vectors: impl Iterator<Item = (i64, u32, &'a [f32])>) -> Result<()> {
        let mut bytes = Vec::new();
        for (message, conversation, vector) in vectors {
            let (scale, numbers) = quantize(vector, i8::MAX.into());
            bytes.extend(
                [&message.to_le_bytes()[..], &conversation.to_le_bytes(), &scale.to_le_bytes()].concat(),
            );
            bytes.extend(numbers.map(|number| number as u8));
        }
        let size = self.heading.record_bytes();
        let append = || {
            let file = File::options().write(true).open(&self.path)?;
            file.write_all_at(&bytes, (RECORDS_START + self.count * size) as u64)?;
            file.sync_data()?;
            file.write_all_at(&((self.count + bytes.len() / size) as u64).to_le_bytes(), 0)
        };
        append().cannot("write", self.path.display())
    }

    pub fn records(&self) -> impl DoubleEndedIterator<Item = Record<'_>> + ExactSizeIterator {
        (0..self.count).map(|at| self.record(at))
    }

    /// The vectors of one message's pieces.
    pub fn of(&self, message: i64) -> impl Iterator<Item = Record<'_>> {
        let (mut low, mut high) = (0, self.count);
        while low < high {
            let middle = low.midpoint(high);
            if self.record(middle).message() < message { low = middle + 1 } else { high = middle }
        }
        (low..self.count).map(|at| self.record(at)).take_while(move |record| record.message() == message)
    }

    #[inline]
    fn record(&self, at: usize) -> Record<'_> {
        let size = self.heading.record_bytes();
        Record(&self.map[RECORDS_START + at * size..][..size])
    }

    /// The id of the last message that has a vector.
    pub fn reach(&self) -> i64 {
        self.records().next_back().map_or(0, Record::message)
    }
}

impl Heading {
    fn record_bytes(&self) -> usize {
        BEFORE_NUMBERS.saturating_add(self.dimensions)
    }
}

impl Record<'_> {
    #[inline]
    pub fn message(self) -> i64 {
        i64::from_le_bytes(self.field(0))
    }

    #[inline]
    pub fn conversation(self) -> u32 {
        u32::from_le_bytes(self.field(8))
    }

    #[inline]
    pub fn cosine(self, probe: &Probe) -> f32 {
        let pairs = self.0[BEFORE_NUMBERS..].iter().zip(&probe.numbers);
        let product: i32 = pairs.map(|(a, b)| i32::from(a.cast_signed()) * i32::from(*b)).sum();
        product as f32 * self.scale() * probe.scale
    }

    pub fn add_to(self, sum: &mut [f32], weight: f32) {
        let weight = weight * self.scale();
        sum.iter_mut()
            .zip(&self.0[BEFORE_NUMBERS..])
            .for_each(|(sum, x)| *sum += weight * f32::from(x.cast_signed()));
    }

    #[inline]
    fn scale(self) -> f32 {
        f32::from_le_bytes(self.field(12))
    }

    #[inline]
    fn field<const N: usize>(self, at: usize) -> [u8; N] {
        *self.0[at..].first_chunk().expect("a record is longer than its fields")
    }
}

impl Probe {
    pub fn new(vector: &[f32]) -> Probe {
        // Small enough that a sum over 16,000 dimensions cannot overflow.
        let (scale, numbers) = quantize(vector, 1000.0);
        Probe { numbers: numbers.collect(), scale }
    }
}

fn quantize(vector: &[f32], greatest: f32) -> (f32, impl Iterator<Item = i16>) {
    let scale = vector.iter().fold(f32::MIN_POSITIVE, |most, x| most.max(x.abs())) / greatest;
    (scale, vector.iter().map(move |x| (x / scale).round() as i16))
}

fn path(store: &Store) -> PathBuf {
    store.dir.join("meaning.vectors")
}
