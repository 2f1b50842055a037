//! Cuts a stream that arrives in chunks into lines, in bounded memory.

/// A longer line is dropped and counted, so that it cannot hide the lines after it.
const LONGEST: usize = 8 << 20;

#[derive(Default)]
pub struct Lines {
    partial: Vec<u8>,
    overflowed: bool,
    pub dropped: u64,
}

impl Lines {
    /// The lines that `chunk` completes.
    pub fn feed(&mut self, mut chunk: &[u8]) -> Vec<Vec<u8>> {
        let mut lines = Vec::new();
        while let Some(end) = memchr::memchr(b'\n', chunk) {
            self.extend(&chunk[..end]);
            chunk = &chunk[end + 1..];
            match std::mem::take(&mut self.overflowed) {
                true => self.dropped += 1,
                false => lines.push(std::mem::take(&mut self.partial)),
            }
        }
        self.extend(chunk);
        lines
    }

    fn extend(&mut self, bytes: &[u8]) {
        self.overflowed |= self.partial.len() + bytes.len() > LONGEST;
        match self.overflowed {
            true => self.partial = Vec::new(),
            false => self.partial.extend(bytes),
        }
    }
}
