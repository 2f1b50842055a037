//! Carries OpenCode's HTTP as JSON lines, so that its protocol looks like the others'.
//!
//! `{"call": NAME, "path", "body"?}` goes out, and `{"reply": NAME, "status", "body"}` comes back on
//! the child's output, among the server's events. Each waits on a thread of its own, which ends at the
//! latest with the server, so the turn's deadlines always hold.

use std::io::{BufRead, BufReader, Read};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use th_proc::Child;
use ureq::http::{Request, Response};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::TcpConnector;

use crate::text;

pub const USER: &str = "th";
const LONGEST_MESSAGE: u64 = 8 << 20;

#[derive(Clone)]
pub struct Link {
    /// Any local user could otherwise drive the server.
    password: String,
    url: Option<String>,
    http: ureq::Agent,
}

impl Default for Link {
    fn default() -> Link {
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        // The server closes a connection that has been idle for a few seconds, and a call sent just then is lost.
        let config = config.max_idle_connections(0).build();
        // Plain TCP alone, so that th-run carries no TLS.
        let http = ureq::Agent::with_parts(config, TcpConnector::default(), DefaultResolver::default());
        Link { password: uuid::Uuid::new_v4().to_string(), url: None, http }
    }
}

impl Link {
    pub fn password(&self) -> &str {
        &self.password
    }

    /// Subscribes to the server's events, if this line of its output announces its address.
    pub fn connect_if_announced(&mut self, line: &[u8], child: &Child) {
        let line = String::from_utf8_lossy(line);
        let Some((_, url)) = line.split_once("listening on ").filter(|_| self.url.is_none()) else { return };
        self.url = Some(url.trim().into());
        let (link, deliver) = (self.clone(), child.side_channel());
        thread::spawn(move || {
            let ending =
                link.forward_events(&deliver).err().map_or("it ended".into(), |error| error.to_string());
            deliver(line_of(&json!({"reply": "events", "status": 0, "body": ending})))
        });
    }

    pub fn call(&self, call: Value, child: &Child) {
        let (link, deliver) = (self.clone(), child.side_channel());
        thread::spawn(move || {
            let answer = link.request(text(&call["path"]), call.get("body")).and_then(|mut response| {
                let body = response.body_mut().with_config().limit(LONGEST_MESSAGE).read_to_vec()?;
                Ok((response.status().as_u16(), serde_json::from_slice(&body).unwrap_or_default()))
            });
            let (status, body) = answer.unwrap_or_else(|error| (0, Value::from(error.to_string())));
            deliver(line_of(&json!({"reply": call["call"], "status": status, "body": body})))
        });
    }

    fn forward_events(&self, deliver: impl Fn(Vec<u8>) -> bool) -> Result<(), ureq::Error> {
        let mut events = BufReader::new(self.request("/event", None)?.into_body().into_reader());
        loop {
            let mut line = Vec::new();
            if events.by_ref().take(LONGEST_MESSAGE).read_until(b'\n', &mut line)? == 0 {
                return Ok(());
            }
            let event =
                line.strip_prefix(b"data: ").and_then(|data| serde_json::from_slice::<Value>(data).ok());
            // A heartbeat would make a hung turn look lively.
            if event.is_some_and(|event| event["type"] != "server.heartbeat" && !deliver(line_of(&event))) {
                return Ok(());
            }
        }
    }

    fn request(&self, path: &str, body: Option<&Value>) -> Result<Response<ureq::Body>, ureq::Error> {
        let credentials = BASE64_STANDARD.encode(format!("{USER}:{}", self.password));
        let request = Request::builder()
            .uri(format!("{}{path}", self.url.as_deref().unwrap_or_default()))
            .header("authorization", format!("Basic {credentials}"));
        match body {
            Some(body) => self.http.run(
                request.method("POST").header("content-type", "application/json").body(body.to_string())?,
            ),
            None => self.http.run(request.body(())?),
        }
    }
}

fn line_of(message: &Value) -> Vec<u8> {
    format!("{message}\n").into()
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn no_call_depends_on_an_earlier_connection() {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let link = Link { url: Some(format!("http://{}", server.local_addr().unwrap())), ..Link::default() };
        thread::spawn(move || {
            for mut stream in server.incoming().flatten() {
                let mut lines = BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok);
                lines.find(String::is_empty);
                stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
                // It stays open, and closes just as a second call arrives.
                lines.next();
            }
        });
        for _ in 0..2 {
            assert_eq!(link.request("/session", None).unwrap().status(), 204);
        }
    }
}
