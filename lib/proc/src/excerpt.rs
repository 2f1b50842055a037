//! The head and the tail of a stream of any length, in bounded memory.

pub struct Excerpt {
    half: usize,
    head: Vec<u8>,
    tail: Vec<u8>,
    total: usize,
}

impl Excerpt {
    pub fn new(bytes: usize) -> Excerpt {
        Excerpt { half: bytes / 2, head: Vec::new(), tail: Vec::new(), total: 0 }
    }

    /// `text` cut to about `bytes`, by leaving out its middle.
    pub fn of(text: &str, bytes: usize) -> String {
        let mut excerpt = Excerpt::new(bytes);
        excerpt.push(text.as_bytes());
        excerpt.text()
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len();
        let (head, tail) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        if self.tail.len() > 2 * self.half {
            self.tail.drain(..self.tail.len() - self.half);
        }
    }

    pub fn text(&self) -> String {
        let tail = &self.tail[self.tail.len().saturating_sub(self.half)..];
        let gap = match self.total - self.head.len() - tail.len() {
            0 => String::new(),
            count => format!("\n[{count} bytes left out]\n"),
        };
        String::from_utf8_lossy(&[&self.head, gap.as_bytes(), tail].concat()).trim_end().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_middle_is_left_out() {
        assert_eq!(Excerpt::of("añbñc", 8), "añbñc");
        let mut excerpt = Excerpt::new(4);
        "0123456789".bytes().for_each(|digit| excerpt.push(&[digit]));
        assert_eq!(excerpt.text(), "01\n[6 bytes left out]\n89");
    }
}
