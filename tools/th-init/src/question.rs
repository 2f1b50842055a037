//! Asking the person at the terminal.

use std::io::{self, Write};

use th_error::{Cannot, Error, Result};

pub fn ask(question: &str) -> Result<String> {
    // In one piece, so that what is typed ahead cannot land inside it.
    io::stderr().write_all(format!("{question}: ").as_bytes()).cannot("write", "the question")?;
    let mut answer = String::new();
    match io::stdin().read_line(&mut answer).cannot("read", "the answer")? {
        0 => Err(Error::refused("abandoned", "nothing was changed")),
        _ => Ok(answer.trim().into()),
    }
}
