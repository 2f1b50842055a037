//! The behaviour that every tool shares: flags, help, JSON lines, text for people, exit status.
//!
//! A tool is one [`Tool`] table. The parser, `--help`, the man page and the completions all walk
//! it, so adding a verb is adding a row and its function.

mod args;
mod backlog;
mod completions;
mod help;
pub mod hook;
pub mod input;
mod out;
mod page;
mod table;

use std::process::ExitCode;

pub use args::Args;
pub use backlog::{backlog, never_block};
pub use out::{Out, Record, report, warn};
pub use page::{Page, Tone, counted, harmless};
pub use table::{Flag, TEAM, Tool, Value, Verb};
use th_error::{Error, Result};

/// What a verb that ran to its end says. Ordered so that the worst of several is their `max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    Yes,
    No,
    /// Something went wrong and has been reported already.
    Trouble,
}

impl From<bool> for Answer {
    fn from(yes: bool) -> Answer {
        if yes { Answer::Yes } else { Answer::No }
    }
}

impl From<&Error> for Answer {
    fn from(error: &Error) -> Answer {
        if error.refused { Answer::No } else { Answer::Trouble }
    }
}

/// Runs a tool. Nothing else turns a result into an exit status.
pub fn main(tool: &'static Tool) -> ExitCode {
    out::set_program(tool.name);
    let answer = run(tool).unwrap_or_else(|error| {
        out::report(&error);
        while backlog() > 0 {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        Answer::from(&error)
    });
    ExitCode::from(answer as u8)
}

fn run(tool: &'static Tool) -> Result<Answer> {
    let args = Args::parse(tool, lexopt::Parser::from_env())?;
    let out = Out::new(args.has(&table::JSON), args.has(&table::TEXT));
    let answer = match (documentation(tool, &args)?, args.verb) {
        (Some(text), _) => {
            out.write(text.as_bytes());
            Answer::Yes
        }
        (None, Some(verb)) => (verb.run)(&args, &out)?,
        (None, None) => {
            let verbs: Vec<&str> = tool.verbs.iter().map(|verb| verb.name).collect();
            return Err(args.usage(format!("name a verb: {}", verbs.join(", "))));
        }
    };
    out.finish()?;
    Ok(answer)
}

fn documentation(tool: &Tool, args: &Args) -> Result<Option<String>> {
    Ok(if args.has(&table::HELP) {
        Some(help::help(tool, args.verb.filter(|verb| !verb.name.is_empty())))
    } else if args.has(&table::VERSION) {
        Some(format!("{} {}\n", tool.name, env!("CARGO_PKG_VERSION")))
    } else if args.has(&table::MAN) {
        Some(help::man(tool))
    } else {
        args.text(&table::COMPLETIONS)?.map(|shell| completions::script(tool, shell))
    })
}
