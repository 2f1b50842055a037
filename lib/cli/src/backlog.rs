//! Output that is written behind the program's back, for a tool that must never wait for its reader.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::thread;

static QUEUES: OnceLock<[Sender<Vec<u8>>; 2]> = OnceLock::new();
static UNWRITTEN: AtomicUsize = AtomicUsize::new(0);
static STDOUT_FAILURE: OnceLock<io::ErrorKind> = OnceLock::new();

#[derive(Clone, Copy)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// From now on no write blocks. The caller must see [`backlog`] reach zero before it exits.
pub fn never_block() {
    QUEUES.get_or_init(|| {
        [Stream::Stdout, Stream::Stderr].map(|stream| {
            let (queue, queued) = channel::<Vec<u8>>();
            thread::spawn(move || {
                for bytes in queued {
                    write_now(stream, &bytes);
                    UNWRITTEN.fetch_sub(bytes.len(), Ordering::Release);
                }
            });
            queue
        })
    });
}

/// The bytes that wait for a slow reader.
pub fn backlog() -> usize {
    UNWRITTEN.load(Ordering::Acquire)
}

pub(crate) fn write(stream: Stream, bytes: &[u8]) {
    let Some(queues) = QUEUES.get() else { return write_now(stream, bytes) };
    UNWRITTEN.fetch_add(bytes.len(), Ordering::Release);
    queues[stream as usize].send(bytes.into()).expect("the writer lasts as long as the program");
}

pub(crate) fn stdout_failure() -> Option<io::ErrorKind> {
    STDOUT_FAILURE.get().copied()
}

fn write_now(stream: Stream, bytes: &[u8]) {
    match stream {
        Stream::Stdout => {
            let mut stdout = io::stdout().lock();
            if let Err(error) = stdout.write_all(bytes).and_then(|()| stdout.flush()) {
                STDOUT_FAILURE.get_or_init(|| error.kind());
            }
        }
        // With standard error gone there is nowhere left to complain.
        Stream::Stderr => drop(io::stderr().write_all(bytes)),
    }
}
