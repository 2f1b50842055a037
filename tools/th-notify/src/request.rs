//! A notice as it is asked for, and where it should go.

use std::fs;
use std::io::Read;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use th_error::{Cannot, Error, Result};
use th_outbox::{Attachment, LARGEST_FILE, Notice};

/// It can pass through an agent's spool, so it holds files' content and never their paths.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Request {
    pub address: Address,
    pub text: String,
    pub files: Vec<EncodedFile>,
    pub key: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Address {
    pub channel: Option<String>,
    pub thread: Option<String>,
    pub task: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct EncodedFile {
    name: String,
    base64: String,
}

pub fn read_file(path: &Path) -> Result<EncodedFile> {
    let mut content = Vec::new();
    fs::File::open(path)
        .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut content))
        .cannot("read", path.display())?;
    let refuse = |why: &str, hint: &str| {
        Err(Error::new("bad-file", format!("{} is {why}", path.display())).hint(hint))
    };
    match content.len() as u64 {
        0 => refuse("empty, and Slack takes no empty file", "send text instead"),
        1..=LARGEST_FILE => Ok(EncodedFile {
            name: path.file_name().unwrap_or_default().to_string_lossy().into(),
            base64: BASE64_STANDARD.encode(content),
        }),
        _ => refuse("over 20 MiB", "compress it, or say where it is"),
    }
}

impl Request {
    pub fn into_notice(self) -> Result<Notice> {
        if self.text.len() as u64 > LARGEST_FILE {
            return Err(Error::new("too-long", "the text is over 20 MiB").hint("send its head or its tail"));
        }
        let decode = |EncodedFile { name, base64 }| {
            Ok(Attachment {
                name,
                content: BASE64_STANDARD.decode(base64).map_err(|_| th_spool::unreadable())?,
            })
        };
        let files = self.files.into_iter().map(decode).collect::<Result<_>>()?;
        // The prefix keeps a caller's key from standing in for one of the fleet's own.
        Ok(Notice { files, key: self.key.map(|key| format!("key {key}")), ..Notice::of(self.text) })
    }
}
