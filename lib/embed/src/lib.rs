//! Turns text into vectors of length one, with a model on this machine or through an endpoint.
//!
//! Only [`download`] fetches a model. Opening one maps its weights, so it takes milliseconds.

mod bert;
mod download;
mod endpoint;
mod http;
mod local;
mod matrix;

use std::fmt;
use std::path::PathBuf;

pub use download::{DEFAULT_MODEL, default_folder, download};
pub use endpoint::KEY_VARIABLE;
use serde::{Deserialize, Serialize};
use th_error::Result;

/// Vectors can be compared only if the same one of these made them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Model {
    Folder(PathBuf),
    Endpoint { url: String, name: String },
}

pub enum Embedder {
    Local(Box<local::Local>),
    Remote(endpoint::Endpoint),
}

#[derive(Clone, Copy)]
pub enum Purpose {
    Query,
    Passage,
}

impl Model {
    pub fn open(&self) -> Result<Embedder> {
        Ok(match self {
            Model::Folder(dir) => Embedder::Local(Box::new(local::Local::open(dir)?)),
            Model::Endpoint { url, name } => Embedder::Remote(endpoint::Endpoint::new(url, name)),
        })
    }
}

impl Embedder {
    /// One vector for each of `texts`.
    pub fn embed(&self, texts: &[&str], purpose: Purpose) -> Result<Vec<Vec<f32>>> {
        let mut vectors = match self {
            Embedder::Local(model) => model.embed(texts, purpose)?,
            Embedder::Remote(endpoint) => {
                /// Some servers take no more in one request.
                const AT_ONCE: usize = 32;
                let replies = texts.chunks(AT_ONCE).map(|some| endpoint.embed(some, purpose));
                replies.collect::<Result<Vec<_>>>()?.concat()
            }
        };
        for vector in &mut vectors {
            let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
            vector.iter_mut().for_each(|x| *x /= length);
        }
        Ok(vectors)
    }
}

impl Purpose {
    /// The e5 models were trained to expect this before a text.
    fn prefix(self) -> &'static str {
        match self {
            Purpose::Query => "query: ",
            Purpose::Passage => "passage: ",
        }
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Model::Folder(dir) => write!(f, "{}", dir.display()),
            Model::Endpoint { url, name } => write!(f, "{name} at {url}"),
        }
    }
}
