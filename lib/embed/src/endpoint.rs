//! An OpenAI-compatible embeddings endpoint.

use std::time::Duration;

use serde::Deserialize;
use th_error::{Error, Result};

use crate::Purpose;

/// A variable of our own, so that a vendor's key is never sent to somebody else's server.
pub const KEY_VARIABLE: &str = "TH_EMBED_API_KEY";

pub struct Endpoint {
    url: String,
    model: String,
    client: ureq::Agent,
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Embedding>,
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Endpoint {
    pub fn new(url: &str, model: &str) -> Endpoint {
        let url = format!("{}/embeddings", url.trim_end_matches('/').trim_end_matches("/embeddings"));
        Endpoint { url, model: model.into(), client: crate::http::client(Duration::from_mins(5)) }
    }

    pub fn embed(&self, texts: &[&str], purpose: Purpose) -> Result<Vec<Vec<f32>>> {
        let prefix = if self.model.contains("e5-") { purpose.prefix() } else { "" };
        let input: Vec<String> = texts.iter().map(|text| format!("{prefix}{text}")).collect();
        let mut request = self.client.post(&self.url).content_type("application/json");
        if let Some(key) = std::env::var(KEY_VARIABLE).ok().filter(|key| !key.is_empty()) {
            request = request.header("Authorization", format!("Bearer {key}"));
        }
        if let Purpose::Query = purpose {
            // Someone is waiting, and can be answered without it.
            request = request.config().timeout_global(Some(Duration::from_secs(3))).build();
        }
        let body = serde_json::json!({"model": self.model, "input": input}).to_string();
        let reply = request
            .send(body)
            .and_then(|reply| reply.into_body().with_config().limit(64 << 20).read_to_vec());
        let Reply { mut data } = serde_json::from_slice(&reply.map_err(|cause| self.failed(cause))?)
            .map_err(|_| self.failed("its reply is not a list of embeddings"))?;
        if data.len() != texts.len() || data.iter().any(|one| one.embedding.is_empty()) {
            return Err(self.failed(format!("it did not give a vector for each of {} texts", texts.len())));
        }
        data.sort_by_key(|one| one.index);
        Ok(data.into_iter().map(|one| one.embedding).collect())
    }

    fn failed(&self, cause: impl std::fmt::Display) -> Error {
        Error::new("endpoint-failed", format!("cannot get embeddings from {}: {cause}", self.url))
            .hint(format!("check the address, the model's name and ${KEY_VARIABLE}, then try again"))
    }
}
