//! Reads from history what the socket may have missed: after each connection, and every ten minutes in
//! case it is deaf without knowing.

use std::cell::Cell;
use std::time::Duration;

use crossbeam_channel::Receiver;
use serde_json::Value;
use th_error::{Error, Result};
use th_proc::Stop;
use th_slack::{Message, Outcome, Ts};

use crate::desk::Note;
use crate::inbox::MEMORY;
use crate::listen::offer;
use crate::{Shared, persist};

/// Allows for a clock that is ahead of Slack's. What is read twice is answered once.
const MARGIN: Duration = Duration::from_mins(2);

pub fn run(shared: &Shared, connections: &Receiver<()>, over: &Stop) {
    let mut next = connections.recv().is_ok();
    while next && over.reason().is_none() {
        if let Err(error) = (Reader { shared, over, has_gaps: false.into() }).catch_up() {
            shared.warn_once(format_args!("cannot catch up on missed messages: {error}"));
        }
        shared.tell(Note::CaughtUp);
        let _ = shared.outbox.prune();
        crate::attachments::prune();
        next = !connections.recv_timeout(Duration::from_mins(10)).is_err_and(|end| end.is_disconnected());
    }
}

struct Reader<'a> {
    shared: &'a Shared,
    over: &'a Stop,
    has_gaps: Cell<bool>,
}

impl Reader<'_> {
    fn catch_up(&self) -> Result<()> {
        let Shared { inbox, slack, .. } = self.shared;
        let (began, since) =
            (Ts::ago(Duration::ZERO), inbox.heard_until()?.earlier_by(MARGIN).max(inbox.first_start.clone()));
        // Each kind needs a scope of its own, and one that is missing should cost only that kind.
        for kind in ["im", "public_channel", "private_channel"] {
            for channel in self.read(|| slack.list("users.conversations", &[("types", kind)], "channels"))? {
                if channel["user"].as_str().is_none_or(|user| self.shared.allows(user)) {
                    self.catch_up_on(channel["id"].as_str().unwrap_or_default(), &since)?;
                }
            }
        }
        if self.has_gaps.get() { Ok(()) } else { inbox.set_heard_until(&began) }
    }

    /// History leaves out replies, but each parent says when its latest was. So one page from before
    /// `since` finds new replies in most threads, and known threads older than that are asked one by one.
    fn catch_up_on(&self, channel: &str, since: &Ts) -> Result<()> {
        let Shared { outbox, slack, .. } = self.shared;
        let (mut messages, mut cursor): (Vec<Message>, _) = (Vec::new(), Some(String::new()));
        while let Some(current) =
            cursor.as_deref().filter(|_| messages.last().is_none_or(|oldest| oldest.ts > *since))
        {
            let (page, next) = self
                .read(|| slack.page("conversations.history", &[("channel", channel)], "messages", current))?;
            messages.extend(parse(page, channel));
            cursor = next;
        }
        let mut threads: Vec<Ts> = messages
            .iter()
            .filter(|parent| parent.latest_reply.as_ref() > Some(since))
            .map(|parent| parent.ts.clone())
            .collect();
        if let Some(oldest) = messages.last().filter(|_| cursor.is_some()) {
            threads.extend(outbox.older_threads(channel, &oldest.ts, &since.earlier_by(MEMORY))?);
        }
        for thread in threads {
            let args = [("channel", channel), ("ts", &thread.0), ("oldest", &since.0)];
            messages.extend(parse(
                self.read(|| slack.list("conversations.replies", &args, "messages"))?,
                channel,
            ));
        }
        messages.retain(|message| message.ts > *since);
        messages.sort_by(|a, b| a.ts.cmp(&b.ts));
        offer(self.shared, messages.into_iter().map(|message| (message, true)))
    }

    /// What Slack refuses is told once and passed over. Unless it is out of our reach, the next round reads it.
    fn read<T: Default>(&self, call: impl FnMut() -> Outcome<T>) -> Result<T> {
        match persist(call, self.over, drop) {
            Ok(answer) => answer.ok_or_else(|| Error::new("stopped", "the bridge is stopping")),
            Err(error) => {
                let out_of_reach =
                    ["thread_not_found", "channel_not_found", "not_in_channel", "missing_scope"];
                self.has_gaps.set(self.has_gaps.get() || !out_of_reach.contains(&error.code.as_str()));
                if error.code != "thread_not_found" {
                    self.shared.warn_once(format_args!("cannot catch up everywhere: {error}"));
                }
                Ok(T::default())
            }
        }
    }
}

pub fn parse(values: Vec<Value>, channel: &str) -> impl Iterator<Item = Message> {
    values
        .into_iter()
        .filter_map(Message::of)
        .map(move |message| Message { channel: channel.into(), ..message })
}
