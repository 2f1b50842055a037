//! An OpenAI-compatible embeddings endpoint on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub struct Endpoint {
    pub url: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Endpoint {
    /// A request is refused if `embed` gives nothing for one of its texts.
    pub fn start(mut embed: impl FnMut(&str) -> Option<Vec<i8>> + Send + 'static) -> Endpoint {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint =
            Endpoint { url: format!("http://{}/v1", listener.local_addr().unwrap()), heads: Arc::default() };
        let heads = endpoint.heads.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (head, request) = read_request(&stream);
                heads.lock().unwrap().push(head);
                let texts = request["input"].as_array().unwrap().iter().enumerate();
                let data = texts
                    .map(|(index, text)| Some(json!({"index": index, "embedding": embed(text.as_str()?)?})));
                // Backwards, since only `index` says which text a vector is for.
                let data: Option<Vec<Value>> = data.rev().collect();
                let (status, body) =
                    (if data.is_some() { 200 } else { 500 }, json!({"data": data}).to_string());
                let reply = format!(
                    "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                    body.len()
                );
                let _ = stream.write_all(reply.as_bytes());
            }
        });
        endpoint
    }

    /// The first line and the headers of the latest request, in small letters.
    pub fn last_head(&self) -> String {
        self.heads.lock().unwrap().last().unwrap().clone()
    }
}

fn read_request(stream: &TcpStream) -> (String, Value) {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader
        .by_ref()
        .lines()
        .map(|line| line.unwrap().to_lowercase())
        .take_while(|line| !line.is_empty())
        .collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let request = serde_json::from_reader(reader.take(length.parse().unwrap())).unwrap();
    (head.join("\n"), request)
}
