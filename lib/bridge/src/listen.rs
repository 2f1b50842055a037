//! Keeps a socket open, and stores what is meant for the bot before acknowledging it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Sender, bounded};
use serde::Serialize;
use serde_json::Value;
use th_cli::{Out, Page, Record, Tone};
use th_error::Result;
use th_proc::Stop;
use th_slack::{Client, Failure, Frame, Message, Socket, Ts};

use crate::desk::{Click, Note};
use crate::{Shared, back_off, catch_up, persist};

#[derive(Serialize)]
#[serde(tag = "type", rename = "connected")]
struct Connected<'a> {
    team: &'a str,
}

impl Record for Connected<'_> {
    fn show(&self, page: &mut Page) {
        page.line(Tone::Good, format_args!("{} is connected to Slack", self.team));
    }
}

/// Returns only on `over`, or when Slack refuses the app's token.
pub fn run(shared: &Arc<Shared>, app: &Client, out: Option<Out>, over: &Stop) -> Result<()> {
    let (connected, connections) = bounded(1);
    let catching_up = over.clone();
    shared.spawn(move |shared| catch_up::run(shared, &connections, &catching_up));
    let (mut is_first, mut short_lives) = (true, 0);
    // What has worked once is not given up for anything but a refused token.
    let open = |is_first: bool| match Socket::open(app) {
        Err(Failure::Refused(error)) if !is_first => Err(Failure::Unreachable(error.message)),
        outcome => outcome,
    };
    while let Some(socket) = persist(|| open(is_first), over, |why| shared.warn(why))? {
        let opened = Instant::now();
        shared.tell(Note::CatchingUp);
        let _ = connected.try_send(());
        out.iter().for_each(|out| out.emit(&Connected { team: shared.team.name() }));
        // The old connection is read until it ends, beside the new one, so a refresh leaves no gap.
        let (replace, needs_replacing) = bounded(1);
        let (is_alone, over_too) = (std::mem::take(&mut is_first), over.clone());
        shared.spawn(move |shared| read(shared, socket, is_alone, &replace, &over_too));
        let _ = needs_replacing.recv();
        short_lives = if opened.elapsed() < Duration::from_secs(1) { short_lives + 1 } else { 0 };
        if over.wait(if short_lives > 1 { back_off(short_lives - 2) } else { Duration::ZERO }) {
            break;
        }
    }
    Ok(())
}

fn read(shared: &Shared, mut socket: Socket, should_be_alone: bool, replace: &Sender<()>, over: &Stop) {
    let mut is_expected = false;
    let mut serve = || -> Result<(), String> {
        while over.reason().is_none() {
            let mut frames = socket.read();
            // What is not stored is not acknowledged. Slack sends it again, and failing that it is in history.
            let is_stored = offer(shared, frames.iter_mut().filter_map(message_in))
                .inspect_err(|error| shared.warn_once(error))
                .is_ok();
            let mut heard = Vec::new();
            for frame in frames {
                match frame {
                    Frame::Hello { connections: 2.. } if should_be_alone => {
                        shared.warn("another program is connected as this Slack app, and takes a share of its events; stop it, or give it an app of its own");
                    }
                    Frame::Envelope { id, payload, .. } => match click_in(shared, &payload) {
                        Some(click) => {
                            shared.tell(Note::Click(click));
                            heard.push(id);
                        }
                        None => heard.extend(is_stored.then_some(id)),
                    },
                    Frame::Disconnect { reason } => {
                        if reason == "link_disabled" {
                            shared.warn_once(
                                "Socket Mode was switched off; switch it on in the app's settings",
                            );
                        }
                        is_expected = true;
                        let _ = replace.try_send(());
                    }
                    Frame::End { why } => return Err(why),
                    Frame::Hello { .. } | Frame::Pulse => {}
                }
            }
            heard.iter().try_for_each(|id| socket.acknowledge(id))?;
        }
        Ok(())
    };
    if let Some(why) = serve().err().filter(|_| !is_expected) {
        shared.warn(format_args!("reconnecting, since the socket is over: {why}"));
    }
}

fn click_in(shared: &Shared, payload: &Value) -> Option<Click> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let action = &payload["actions"][0];
    (payload["type"] == "block_actions" && shared.allows(&text(&payload["user"]["id"]))).then(|| Click {
        channel: text(&payload["channel"]["id"]),
        message: Ts(text(&payload["container"]["message_ts"])),
        question: text(&action["value"]),
        allow: action["action_id"] == "allow",
    })
}

/// With whether it comes late.
fn message_in(frame: &mut Frame) -> Option<(Message, bool)> {
    let Frame::Envelope { payload, is_retry, .. } = frame else { return None };
    let is_message = |event: &&mut Value| matches!(event["type"].as_str(), Some("message" | "app_mention"));
    let message = Message::of(payload.get_mut("event").filter(is_message)?.take())?;
    let is_late = *is_retry || message.edited.is_some();
    Some((message, is_late))
}

/// The one door into the inbox, for events and history alike. Each message says whether it comes late.
pub fn offer(shared: &Shared, messages: impl IntoIterator<Item = (Message, bool)>) -> Result<()> {
    let mut candidates = Vec::new();
    for (message, is_late) in messages {
        if !(message.is_a_persons() && shared.allows(&message.user))
            || message.ts.0.is_empty()
            || (is_late && !shared.inbox.is_recent(&message.ts)?)
        {
            continue;
        }
        let is_addressed = message.is_direct()
            || message.mentions(&shared.bot)
            || message.parent_user_id.as_ref() == Some(&shared.bot)
            || shared.outbox.has_spoken_in(&message.channel, message.thread())?;
        candidates.push((message, is_addressed));
    }
    for entry in shared.inbox.admit(candidates)? {
        shared.tell(Note::Heard(entry.into()));
    }
    Ok(())
}
