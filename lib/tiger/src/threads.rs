//! Slack threads, each with the conversation that its vendor can resume.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use th_journal::{Conversation, Origin, Session, Thread};
use th_team::{Vendor, dirs};

use crate::files::{self, given};
use crate::report::Told;
use crate::settings::Bridge;
use crate::{Import, Outcome, unfit};

#[derive(Default, Deserialize)]
struct Record {
    session_id: String,
    persona: Option<String>,
    channel: Option<String>,
    backend: Option<String>,
}

/// A channel's latest messages.
#[derive(Deserialize)]
struct Seen {
    #[serde(default)]
    seen: Vec<String>,
}

impl Import<'_> {
    pub(crate) fn threads(&mut self, bridge: &Bridge) {
        let Some(dir) = bridge.state_dir.as_ref().map(|dir| self.team.root.join(dirs::expand_home(dir)))
        else {
            return;
        };
        let file = dir.join("threads.json");
        let records: BTreeMap<String, Value> = match files::json(&file) {
            Ok(records) => records,
            Err(_) if !file.exists() => return,
            Err(error) => return self.report("thread", "threads.json", Err(error)),
        };
        let seen: BTreeMap<String, Seen> = files::json(&dir.join("threads.seen.json")).unwrap_or_default();
        for (ts, value) in records {
            let heard_in = seen
                .iter()
                .find(|(_, channel)| channel.seen.contains(&ts))
                .map(|(channel, _)| channel.as_str());
            self.report("thread", &ts, self.thread(&ts, value, heard_in, bridge));
        }
    }

    fn thread(&self, ts: &str, value: Value, heard_in: Option<&str>, bridge: &Bridge) -> Told {
        let record = match value {
            Value::String(session_id) => Record { session_id, ..Record::default() },
            value => serde_json::from_value(value).map_err(|cause| unfit(cause.to_string()))?,
        };
        let persona = self.team.roster.pick(given(&record.persona).or(given(&bridge.default_persona)))?;
        let vendor: Vendor = given(&record.backend).unwrap_or("claude").parse()?;
        // It becomes an argument of the vendor's CLI.
        let is_an_id = record.session_id.starts_with(char::is_alphanumeric)
            && record.session_id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        if !is_an_id {
            return Err(unfit("its session id is not one"));
        }
        let channel = given(&record.channel).or(heard_in).ok_or_else(|| {
            unfit("its channel was not recorded")
                .hint("mention the bot there, and it reads the thread afresh")
        })?;
        let origin = Origin { channel: channel.into(), thread: ts.into() };
        let key = th_bridge::thread_key(&origin);
        if self.journal.as_ref().map_or(Ok(None), |journal| journal.thread(&key))?.is_some() {
            return Ok((Outcome::Here, None));
        }
        let (name, id) = (persona.name.clone(), record.session_id);
        let add = || {
            let project = self.team.root.clone();
            self.journal().add_session(&Session {
                id: id.clone(),
                persona: name.clone(),
                task: None,
                project,
            })?;
            th_bridge::take_over_thread(self.team, &origin, &name)?;
            let conversation = Conversation {
                vendor: vendor.to_string(),
                session: id,
                established: true,
                ..Conversation::default()
            };
            self.journal().set_thread(
                &key,
                &Thread { persona: name, conversation: Some(conversation), recent: Vec::new() },
            )
        };
        Ok((self.take(add)?, Some(format!("with {} in {channel}", persona.name))))
    }
}
