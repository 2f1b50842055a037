//! The deferred requests.

use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;
use th_journal::Origin;

use crate::files::{self, given};
use crate::report::Told;
use crate::{Import, Outcome, unfit};

#[derive(Deserialize)]
pub struct Request {
    title: Option<String>,
    kind: Option<String>,
    playbook: Option<String>,
    persona: Option<String>,
    channel: Option<String>,
    thread_ts: Option<String>,
    created_at: Option<Timestamp>,
}

impl Request {
    pub fn origin(&self) -> Option<Origin> {
        Some(Origin { channel: given(&self.channel)?.into(), thread: given(&self.thread_ts)?.into() })
    }
}

impl Import<'_> {
    pub(crate) fn inbox(&mut self) {
        for (name, dir) in
            files::entries(&self.source.join("deferred")).into_iter().filter(|(_, dir)| dir.is_dir())
        {
            self.report_keyed("deferred", &name, |import, key, earlier| match earlier {
                Some(_) => Ok((Outcome::Here, None)),
                None => import.request(key, &dir),
            });
        }
    }

    fn request(&self, key: &str, dir: &Path) -> Told {
        let request: Request = files::json(&dir.join("deferred.json"))?;
        let payload = files::text(&dir.join("payload.md"))?;
        if payload.trim().is_empty() {
            return Err(unfit(format!("{} has no text in payload.md", dir.display())));
        }
        let playbook = given(&request.playbook).filter(|_| request.kind.as_deref() != Some("task"));
        let parts = [
            given(&request.title).map(|title| format!("# {title}")),
            Some(payload.trim().into()),
            given(&request.persona).map(|name| format!("Meant for {name}.")),
            playbook.map(|name| format!("Meant for the workflow {name}.")),
        ];
        let text = parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n");
        let created = request.created_at.unwrap_or_else(Timestamp::now);
        Ok((
            self.take(|| self.journal().adopt_deferred(key, text, request.origin(), created).map(drop))?,
            None,
        ))
    }
}
