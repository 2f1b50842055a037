//! The one shape that all vendors' records have: content that is a text or a list of blocks.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// Read as bytes, because the CLIs cut long output in the middle of a character.
#[derive(Default)]
pub struct Content<'a> {
    text: String,
    pub blocks: Vec<Block<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Block<'a> {
    #[serde(rename = "type")]
    pub kind: &'a str,
    pub text: Option<Content<'a>>,
    #[serde(alias = "tool_use_id")]
    pub id: &'a str,
    pub name: &'a str,
    pub input: Option<&'a RawValue>,
    pub content: Option<&'a RawValue>,
    pub is_error: Option<bool>,
}

impl Content<'_> {
    /// All of its text, without images and the like.
    pub fn text(&self) -> Cow<'_, str> {
        let texts = self.blocks.iter().filter_map(|block| block.text.as_ref());
        match self.blocks.is_empty() {
            true => Cow::Borrowed(&self.text),
            false => texts.map(Content::text).collect::<Vec<_>>().join("\n").into(),
        }
    }
}

/// The text of a value that is usually [`Content`], but that a tool may fill with any JSON.
pub fn text_of(value: Option<&RawValue>) -> String {
    let json = value.map_or("\"\"", RawValue::get);
    serde_json::from_str::<Content>(json).map_or_else(|_| json.into(), |content| content.text().into_owned())
}

impl<'de: 'a, 'a> Deserialize<'de> for Content<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(TextOrBlocks)
    }
}

struct TextOrBlocks;

impl<'de> Visitor<'de> for TextOrBlocks {
    type Value = Content<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a text or a list of blocks")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        Ok(Content { text: String::from_utf8_lossy(bytes).into_owned(), blocks: Vec::new() })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        // A block in memory is many times the size of the shortest one in a file.
        const MOST_BLOCKS: usize = 10_000;
        let blocks = std::iter::from_fn(|| list.next_element().transpose()).take(MOST_BLOCKS);
        Ok(Content { text: String::new(), blocks: blocks.collect::<Result<_, _>>()? })
    }
}
