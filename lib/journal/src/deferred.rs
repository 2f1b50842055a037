//! Raw requests that are parked until someone shapes them into tasks.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use th_error::{Error, Result};

use crate::create::{count_queued, random_word};
use crate::machine::check_length;
use crate::store::Tx;
use crate::{Journal, NewTask, Origin, Requester};

pub const KIND: &str = "deferred";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename = "deferred")]
pub struct Deferred {
    pub id: String,
    pub text: String,
    pub origin: Option<Origin>,
    pub created: Timestamp,
}

impl Journal {
    pub fn defer(
        &self,
        text: String,
        origin: Option<Origin>,
        requester: Option<&Requester>,
    ) -> Result<Deferred> {
        check_length(&text)?;
        self.write(|tx, now| {
            requester.map_or(Ok(()), |agent| {
                count_queued(tx, agent.lineage.as_ref().map_or(&agent.id, |(root, _)| root))
            })?;
            let origin = requester.map_or(origin, |requester| requester.origin.clone());
            let request = Deferred { id: random_word(8), text, origin, created: now };
            tx.set_fact(KIND, &request.id, &request).map(|()| request)
        })
    }

    /// Oldest first.
    pub fn deferred(&self) -> Result<Vec<Deferred>> {
        let mut all: Vec<Deferred> = self.store.read(|tx| tx.facts(KIND))?;
        all.sort_by_key(|request| request.created);
        Ok(all)
    }

    pub fn drop_deferred(&self, id: &str) -> Result<Deferred> {
        self.write(|tx, _| take(tx, id))
    }

    /// Fills in a task from the request that it names. Its key is the request's, so a second shaping finds the first.
    pub(crate) fn with_its_request(&self, new: NewTask) -> Result<NewTask> {
        let Some(id) = &new.from else { return Ok(new) };
        let key_of = |id: &str| format!("{KIND}:{id}");
        let (id, text, origin) = self.store.read(|tx| match find(tx, id) {
            Ok(request) => Ok((request.id, request.text, request.origin)),
            Err(error) => {
                let shaped = tx.with_key_starting(&key_of(id))?.ok_or(error)?;
                Ok((shaped.key.unwrap_or_default().replace(&key_of(""), ""), shaped.brief, shaped.origin))
            }
        })?;
        let brief = match new.brief {
            Some(brief) => format!("{brief}\n\n## The request, as it was made\n{text}"),
            None => text,
        };
        Ok(NewTask { brief: Some(brief), key: Some(key_of(&id)), from: Some(id), origin, ..new })
    }
}

pub fn count(tx: &Tx) -> Result<u64> {
    tx.count_facts(KIND)
}

pub fn take(tx: &Tx, id: &str) -> Result<Deferred> {
    let request = find(tx, id)?;
    tx.drop_fact(KIND, &request.id).map(|()| request)
}

fn find(tx: &Tx, id: &str) -> Result<Deferred> {
    crate::only(id, tx.facts_starting(KIND, &id.trim().to_lowercase())?, |request: &Deferred| &request.id)?
        .ok_or_else(|| {
            Error::new("unknown-request", format!("there is no deferred request `{id}`"))
                .hint("see `th-journal deferred`")
        })
}
