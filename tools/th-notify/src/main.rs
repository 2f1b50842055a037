//! th-notify: delivers a message.

mod desk;
mod records;
mod request;

use std::io::{self, BufRead, IsTerminal, Read};
use std::process::ExitCode;

use desk::{Desk, Direct};
use request::{Address, Request};
use th_cli::{Answer, Args, Flag, Out, TEAM, Tool, Value, Verb, input};
use th_error::{Cannot, Result};

const FILE: Flag = Flag::with("file", Value::File, "Attach this file.").repeating();
const CHANNEL: Flag =
    Flag::with("channel", Value::Text("CHANNEL"), "Post in this channel, given by name or id.");
const THREAD: Flag = Flag::with("thread", Value::Text("TS"), "Post in this thread.");
const TASK: Flag = Flag::with("task", Value::Text("ID"), "Post in the thread where this task began.");
const KEY: Flag =
    Flag::with("key", Value::Text("KEY"), "Send nothing if a notice with this key has been sent or queued.");
const FLUSH: Flag = Flag::switch("flush", "Only send what is queued.");

const TOOL: Tool = Tool {
    name: "th-notify",
    about: "deliver a message",
    manual: "Sends Markdown or files to Slack: by default to SLACK_NOTIFY_CHANNEL, else to the first of \
SLACK_ALLOWED_USER_IDS, and from an agent in a Slack turn to that thread. A team's webhook and notify command \
get a copy. It needs SLACK_BOT_TOKEN, and no team.

With - or no text it reads standard input. Plain text is one message. Of the fleet's records it posts what a \
person wants to know: a task's end or question, a pause, a chat's reply.

Secrets are redacted, and nothing pings or unfurls. What cannot go now is queued, with status 0, and is sent by \
the next call, by --flush or by th-bridge. A failure that waiting will not mend exits 2. --flush exits 1 if \
anything is still queued.",
    verbs: &[Verb {
        name: "",
        operands: "[TEXT...]",
        about: "Send a message.",
        flags: &[FILE, CHANNEL, THREAD, TASK, KEY, FLUSH],
        examples: &["th-notify The deploy is **done**", "th-run drive | th-notify", "th-notify --channel ops --file report.pdf Last night"],
        run,
    }],
};

fn main() -> ExitCode {
    th_proc::serve_as_helper();
    th_spool::serve_if_for_agent(desk::serve_agent);
    th_cli::main(&TOOL)
}

fn run(args: &Args, out: &Out) -> Result<Answer> {
    let text = args.words_from(0);
    let address =
        Address { channel: args.string(&CHANNEL)?, thread: args.string(&THREAD)?, task: args.string(&TASK)? };
    if address.task.is_some() && (address.channel.is_some() || address.thread.is_some()) {
        return Err(args.usage("--task names the thread by itself, without --channel or --thread"));
    }
    if let Some(empty) =
        [CHANNEL, THREAD, TASK, KEY].iter().find(|flag| args.text(flag).is_ok_and(|text| text == Some("")))
    {
        return Err(args.usage(format!("--{} is empty", empty.long)));
    }
    if address.channel.as_ref().is_some_and(|channel| channel.starts_with('@')) {
        return Err(args.usage("for a DM, give --channel a member id such as U012AB3CD"));
    }
    if address.thread.as_ref().is_some_and(|ts| !ts.contains('.') || ts.parse::<f64>().is_err()) {
        return Err(args.usage("--thread takes a message's ts, such as 1712345678.123456"));
    }
    if args.has(&FLUSH) {
        if text.is_some() || args.has(&FILE) {
            return Err(args.usage("--flush sends nothing new"));
        }
        return Direct::open(args.path(&TEAM))?.flush(out);
    }
    let files = args
        .strings(&FILE)?
        .iter()
        .map(|path| request::read_file(path.as_ref()))
        .collect::<Result<Vec<_>>>()?;
    let desk = Desk::open(args.path(&TEAM), &address)?;
    let mut request = Request { address, key: args.string(&KEY)?, files, ..Request::default() };
    match text {
        Some(text) if text != "-" => request.text = text,
        None if !request.files.is_empty() => {}
        None if io::stdin().is_terminal() => return Err(args.usage("there is nothing to send")),
        _ => {
            let mut first = Vec::new();
            while first.trim_ascii().is_empty()
                && io::stdin()
                    .lock()
                    .take(1 << 26)
                    .read_until(b'\n', &mut first)
                    .cannot("read", "the input")?
                    > 0
            {}
            let (is_empty, are_records) =
                (first.trim_ascii().is_empty(), request.files.is_empty() && records::is_record(&first));
            let whole = io::BufReader::new(io::Cursor::new(first).chain(io::stdin()));
            if are_records {
                return Ok(records::post_all(whole, &desk, &request, out));
            } else if is_empty && request.files.is_empty() {
                // As at the end of a pipeline that had nothing to do.
                return Ok(desk.retry(out));
            }
            request.text = input::read_text(whole, "standard input")?;
        }
    }
    if request.text.trim().is_empty() && request.files.is_empty() {
        return Err(args.usage("the text is empty"));
    }
    desk.send(request, out)
}
