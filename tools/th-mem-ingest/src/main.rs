//! th-mem-ingest: writes memory.

mod notes;
mod progress;
mod reports;

use std::path::Path;
use std::process::ExitCode;

use progress::Bar;
use rustix::fs::Mode;
use th_cli::{Answer, Args, Flag, Out, TEAM, Tool, Value, Verb, input};
use th_embed::Model;
use th_error::Result;
use th_ingest::{Scan, Target};
use th_memory::{Home, Store, archive};
use th_team::dirs;

const STORE: Flag =
    Flag::with("store", Value::Dir, "Keep memory in DIR (default: the team's, else this user's).");
const FROM_START: Flag = Flag::switch("from-start", "Read every source again, from its start.");
const MAX_MB: Flag = Flag::with(
    "max-mb",
    Value::Text("N"),
    "Keep no more tool output once the store has N MB (default: 10000).",
);
const MODEL: Flag = Flag::with("model", Value::Dir, "A model's folder; with --url, the model's name.");
const URL: Flag =
    Flag::with("url", Value::Text("URL"), "Use this OpenAI-compatible endpoint, with $TH_EMBED_API_KEY.");
const PROJECT: Flag = Flag::with("project", Value::Dir, "Forget all that was done in DIR or under it.");

const SCAN: Verb = Verb {
    name: "scan",
    operands: "[PATH...]",
    about: "take in what is new in the agents' histories, or in these files and folders",
    flags: &[STORE, FROM_START, MAX_MB],
    examples: &["th-mem-ingest --store /tmp/old scan ~/backup/.claude/projects"],
    run: scan,
};

const TOOL: Tool = Tool {
    name: "th-mem-ingest",
    about: "write memory",
    manual: "With no team, a scan takes all that Claude Code, Codex and OpenCode have done for this user. In a \
team it takes that team's conversations, its journal's notes, and the Markdown under knowledge/ and memories/. \
Secrets are redacted before anything is stored, and conversations stay after their transcripts are deleted.

pin, and the answers that apply takes, write the notes under memories/, from which briefings are made. An \
answer is taken wholly or not at all, and only if its evidence is in the archive.

Damage is counted and reported, and does not change the exit status. Any verb can be killed and run again. \
Writers take turns, and searches never wait for them.",
    verbs: &[
        Verb {
            name: "",
            operands: "",
            about: "scan",
            examples: &["th-mem-ingest && th-mem-search \"why did we drop redis\""],
            ..SCAN
        },
        SCAN,
        notes::PIN,
        notes::PLAN,
        notes::APPLY,
        notes::RUN,
        Verb {
            name: "embed",
            operands: "",
            about: "add vectors, so that searches also go by meaning; downloads a model if none is named",
            flags: &[STORE, MODEL, URL],
            examples: &["th-mem-ingest embed &", "th-mem-ingest embed --url http://localhost:11434/v1 --model all-minilm"],
            run: embed,
        },
        Verb {
            name: "forget",
            operands: "[ID...]",
            about: "remove notes, messages, conversations or a project for good",
            flags: &[STORE, PROJECT],
            examples: &["th-mem-search '\"salary review\"' | th-mem-ingest forget -", "th-mem-ingest forget --project ~/src/client"],
            run: forget,
        },
        Verb {
            name: "check",
            operands: "",
            about: "find and repair any difference between the archive and the index",
            flags: &[STORE],
            examples: &["th-mem-ingest check"],
            run: check,
        },
        Verb {
            name: "status",
            operands: "",
            about: "say what the store holds, and its size",
            flags: &[STORE],
            examples: &["th-mem-ingest status"],
            run: status,
        },
    ],
};

fn main() -> ExitCode {
    rustix::process::umask(Mode::RWXG | Mode::RWXO);
    th_spool::serve_if_for_agent(notes::pin_for);
    th_cli::main(&TOOL)
}

fn scan(args: &Args, out: &Out) -> Result<Answer> {
    let megabytes: Option<u64> = args.parsed(&MAX_MB, "a number of megabytes")?;
    let paths = args.operands().iter().map(|path| dirs::resolve(Path::new(path))).collect::<Result<_>>()?;
    let home = home(args)?;
    let (store, usual) = (Store::open_or_create(&home.store)?, Scan::usual(&home));
    let bar = Bar::of_bytes("reading");
    let scan = Scan {
        paths,
        from_start: args.has(&FROM_START),
        most_bytes: megabytes.map_or(usual.most_bytes, |megabytes| megabytes.saturating_mul(1_000_000)),
        progress: &|done, total| bar.show(done, total),
        ..usual
    };
    let scanned = scan.run(&store)?;
    drop(bar);
    reports::scanned(out, &scanned, args.operands().is_empty());
    Ok(Answer::Yes)
}

fn embed(args: &Args, out: &Out) -> Result<Answer> {
    let store = Store::open(&home(args)?.store)?;
    let model = match (args.string(&URL)?, args.string(&MODEL)?) {
        (Some(url), Some(name)) => Model::Endpoint { url, name },
        (Some(_), None) => return Err(args.usage("--url needs --model, with the model's name")),
        (None, Some(dir)) => Model::Folder(dirs::resolve(Path::new(&dir))?),
        (None, None) => match th_ingest::current_model(&store)? {
            Some(model) if model != Model::Folder(th_embed::default_folder()?) => model,
            _ => Model::Folder(th_embed::download(|size, body| {
                Bar::of_bytes(th_embed::DEFAULT_MODEL).follow(size, body)
            })?),
        },
    };
    // It can run for hours, and must not be felt. Failing to step back is no reason to stop.
    let _ = rustix::process::nice(10);
    let bar = Bar::of_items("embedding");
    let embedded = th_ingest::embed(&store, &model, &|done, total| bar.show(done, total))?;
    drop(bar);
    reports::embedded(out, &embedded);
    Ok(Answer::Yes)
}

fn forget(args: &Args, out: &Out) -> Result<Answer> {
    if args.path(&PROJECT).is_some_and(|dir| dir.as_os_str().is_empty()) {
        return Err(args.usage("--project is empty; name a folder"));
    }
    let project = |dir: &Path| Target::Project(archive::project_path(dir));
    let mut targets = Vec::from_iter(args.path(&PROJECT).map(project));
    if targets.is_empty() && args.operands().is_empty() {
        return Err(args.usage("name a message, a conversation or a --project"));
    }
    let mut answer = Answer::Yes;
    for word in args.operands() {
        answer = answer.max(input::each_id(word, &["hit", "conversation", "note", "pinned"], out, |id| {
            let is_folder = id.starts_with('/') && !id.ends_with(".md");
            targets.push(if is_folder { project(Path::new(id)) } else { Target::Id(id.into()) });
            Ok(Answer::Yes)
        })?);
    }
    let home = home(args)?;
    let results = th_ingest::forget(&home, &targets)?;
    th_skills::forget_evidence(home)?;
    for result in results {
        match result {
            Ok(forgotten) => reports::forgotten(out, &forgotten),
            Err(error) => {
                th_cli::report(&error);
                answer = answer.max(Answer::from(&error));
            }
        }
    }
    Ok(answer)
}

fn check(args: &Args, out: &Out) -> Result<Answer> {
    reports::checked(out, &th_ingest::check(&Store::open(&home(args)?.store)?)?);
    Ok(Answer::Yes)
}

fn status(args: &Args, out: &Out) -> Result<Answer> {
    reports::status(out, &th_ingest::status(&Store::open(&home(args)?.store)?)?);
    Ok(Answer::Yes)
}

fn home(args: &Args) -> Result<Home> {
    if !args.has(&STORE) && th_spool::of_this_box(args.path(&TEAM)).is_some() {
        return Err(th_error::Error::refused("beyond-rights", "an agent of th-run cannot write memory")
            .hint("`th-mem-ingest pin TEXT` keeps a note for you"));
    }
    Home::find(args.path(&STORE), args.path(&TEAM))
}
