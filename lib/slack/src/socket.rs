//! One Socket Mode connection. It never waits for the end of the stream: Slack leaves TCP open after
//! closing, and a dead link sends nothing at all.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tungstenite::client::client_with_config;
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{Message, WebSocket};

use crate::link::{self, Link};
use crate::{Client, Failure, Outcome};

const PING_AFTER: Duration = Duration::from_secs(5);
/// Two pings with no answer.
const DEAD_AFTER: Duration = Duration::from_secs(14);
/// A frame that comes this soon was already waiting, and may not be alone.
const MOMENT: Duration = Duration::from_millis(1);
const MOST_AT_ONCE: usize = 100;

pub struct Socket {
    stream: WebSocket<Link>,
    heard: Instant,
}

pub enum Frame {
    Hello {
        connections: u64,
    },
    /// To be acknowledged within three seconds.
    Envelope {
        id: String,
        payload: Value,
        is_retry: bool,
    },
    /// Slack will soon close this connection, or is doing so.
    Disconnect {
        reason: String,
    },
    /// A sign of life and nothing more.
    Pulse,
    /// The connection is over.
    End {
        why: String,
    },
}

impl Socket {
    /// `app` holds the app-level token.
    pub fn open(app: &Client) -> Outcome<Socket> {
        let answer = app.call("apps.connections.open", &[])?;
        let connect = || -> Result<_, Box<dyn std::error::Error>> {
            let url = answer["url"].as_str().unwrap_or_default();
            let link = link::open(app.http.config(), &url.replacen("ws", "http", 1).parse()?, PING_AFTER)?;
            let config =
                WebSocketConfig::default().read_buffer_size(16 << 10).max_message_size(Some(8 << 20));
            Ok(client_with_config(url, link, Some(config)).map_err(|error| error.to_string())?.0)
        };
        let stream =
            connect().map_err(|cause| Failure::Unreachable(format!("the socket did not open: {cause}")))?;
        Ok(Socket { stream, heard: Instant::now() })
    }

    /// The next frame, and those that have piled up behind it, so that a burst can be stored at once.
    pub fn read(&mut self) -> Vec<Frame> {
        let mut frames = Vec::new();
        loop {
            let asked = Instant::now();
            let frame =
                if frames.is_empty() { Some(self.wait_for_frame()) } else { self.frame_within(MOMENT) };
            let is_last = matches!(frame, None | Some(Frame::End { .. })) || asked.elapsed() > MOMENT;
            frames.extend(frame);
            if is_last || frames.len() == MOST_AT_ONCE {
                return frames;
            }
        }
    }

    fn wait_for_frame(&mut self) -> Frame {
        loop {
            if let Some(frame) = self.frame_within(PING_AFTER) {
                return frame;
            } else if self.heard.elapsed() >= DEAD_AFTER {
                return Frame::End { why: "it fell silent".into() };
            } else if let Err(why) = self.send(Message::Ping(Default::default())) {
                return Frame::End { why };
            }
        }
    }

    fn frame_within(&mut self, patience: Duration) -> Option<Frame> {
        link::set_patience(self.stream.get_mut(), patience, PING_AFTER);
        let frame = match self.stream.read() {
            Ok(Message::Text(text)) => frame(serde_json::from_str(&text).unwrap_or_default()),
            Ok(Message::Close(_)) => Frame::End { why: "Slack closed it".into() },
            Ok(_) => Frame::Pulse,
            Err(tungstenite::Error::Io(error)) => match ureq::Error::from(error) {
                ureq::Error::Timeout(_) => return None,
                other => Frame::End { why: other.to_string() },
            },
            Err(error) => Frame::End { why: error.to_string() },
        };
        self.heard = Instant::now();
        Some(frame)
    }

    pub fn acknowledge(&mut self, envelope: &str) -> Result<(), String> {
        self.send(Message::text(json!({"envelope_id": envelope}).to_string()))
    }

    fn send(&mut self, message: Message) -> Result<(), String> {
        self.stream.send(message).map_err(|error| error.to_string())
    }
}

impl Drop for Socket {
    /// A connection that is only abandoned goes on being sent a share of the events.
    fn drop(&mut self) {
        let _ = self.stream.close(None);
    }
}

fn frame(mut value: Value) -> Frame {
    match (value["envelope_id"].as_str().map(String::from), value["type"].as_str()) {
        (Some(id), _) => Frame::Envelope {
            id,
            is_retry: value["retry_attempt"].as_u64() > Some(0),
            payload: value["payload"].take(),
        },
        (_, Some("hello")) => Frame::Hello { connections: value["num_connections"].as_u64().unwrap_or(1) },
        (_, Some("disconnect")) => {
            Frame::Disconnect { reason: value["reason"].as_str().unwrap_or_default().into() }
        }
        _ => Frame::Pulse,
    }
}
