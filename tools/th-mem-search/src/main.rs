//! th-mem-search: reads memory.

mod hook;

use std::num::NonZeroUsize;
use std::path::Path;
use std::process::ExitCode;

use th_cli::{Answer, Args, Flag, Out, TEAM, Tool, Value, Verb, input};
use th_error::Result;
use th_memory::{Home, archive};
use th_recall::{Brief, Filter, Period, Reply, Request, Rules, Search};
use th_spool::Caller;
use th_transcript::Role;

const STORE: Flag =
    Flag::with("store", Value::Dir, "Read the memory in DIR (default: the team's, else this user's).");
const LIMIT: Flag = Flag::with("limit", Value::Text("N"), "Give at most N hits (default: 10).").short('n');
const BY: Flag =
    Flag::with("by", Value::OneOf(&["message", "session"]), "With session, give each one's best hit only.");
const PERSONA: Flag = Flag::with("persona", Value::Text("NAME"), "Only this persona's conversations.");
const PROJECT: Flag =
    Flag::with("project", Value::Dir, "Only work in DIR or under it; a bare name is any folder so named.");
const ROLE: Flag = Flag::with("role", Value::OneOf(Role::NAMES), "Only messages of this role.").repeating();
const SINCE: Flag =
    Flag::with("since", Value::Text("TIME"), "Only from TIME on: 2026-03-05, march, 'last week', 3d.");
const UNTIL: Flag = Flag::with("until", Value::Text("TIME"), "Only up to the end of TIME.");
const WORDS: Flag = Flag::switch("words", "Go by words alone, even if there are vectors.");
const SHOW: Flag =
    Flag::with("show", Value::Text("ID"), "Show a hit with its surroundings, or a session; - reads them.");
const CONTEXT: Flag =
    Flag::with("context", Value::Text("N"), "With --show, N messages on each side (default: 3).").short('C');
const ALL: Flag = Flag::switch("all", "With --show, the hit's whole conversation.");
const TIMELINE: Flag = Flag::switch("timeline", "List the months, a month's days or a day's conversations.");
const BRIEF: Flag =
    Flag::switch("brief", "Print the briefing, with past words that match QUERY if there is one.");
const BUDGET: Flag =
    Flag::with("budget", Value::Text("N"), "A briefing's size in characters (default: 4000).");
const RULES: Flag =
    Flag::with("rules", Value::File, "Say which rules apply to FILE, and why the others do not.");
const TASK: Flag =
    Flag::with("task", Value::Text("ID"), "With --brief or --rules, the task in hand (default: $TH_TASK).");
const HOOK: Flag = Flag::switch(
    "hook",
    "As an agent CLI's hook, give the briefing at SessionStart and rules at PostToolUse.",
);

const TOOL: Tool = Tool {
    name: "th-mem-search",
    about: "read memory",
    manual: "A query is a question or some words, in any script. Letter case, accents and English endings do not \
matter, and an identifier is found by its parts. A date in it, such as \"in March\" or \"last week\", favours \
what was said then. Words in double quotes must occur as they stand, except in a question, where they only \
count for more. No query is a syntax error.

With --timeline, the operand is a period: a year or nothing lists months, a month or a week lists days, and a \
day lists conversations. The exit status is 1 if nothing is found. th-mem-ingest writes what this reads.",
    verbs: &[Verb {
        name: "",
        operands: "[QUERY...]",
        about: "search what agents have said and done",
        flags: &[STORE, LIMIT, BY, PERSONA, PROJECT, ROLE, SINCE, UNTIL, WORDS, SHOW, CONTEXT, ALL, TIMELINE, BRIEF, BUDGET, RULES, TASK, HOOK],
        examples: &[
            "th-mem-search \"why did we drop redis\"",
            "th-mem-search '\"connection refused\"' --role tool --since 2w",
            "th-mem-search retry_budget --limit 1 | th-mem-search --show -",
            "th-mem-search --timeline 2026-03",
            "th-mem-search --brief --persona chief",
            "th-mem-search --rules src/api/orders.rs",
        ],
        run,
    }],
};

fn main() -> ExitCode {
    th_spool::serve_if_for_agent(|caller: Caller<Request>| {
        th_recall::answer(
            &Home::find(None, Some(&caller.team))?,
            &caller.request.confined(caller.persona, caller.task),
        )
    });
    th_cli::main(&TOOL)
}

fn run(args: &Args, out: &Out) -> Result<Answer> {
    let only_with = |flags: &[Flag], mode: &str| match flags.iter().find(|flag| args.has(flag)) {
        Some(flag) => Err(args.usage(format!("--{} does not go with {mode}", flag.long))),
        None => Ok(()),
    };
    let words = args.words_from(0);
    let of_searches = [LIMIT, BY, PROJECT, ROLE, SINCE, UNTIL, WORDS, SHOW, CONTEXT, ALL, TIMELINE];
    if args.has(&HOOK) {
        only_with(&of_searches, "--hook").and(only_with(&[BRIEF, RULES], "--hook"))?;
        return hook::run(args, out);
    }
    if args.has(&BRIEF) {
        only_with(&of_searches, "--brief").and(only_with(&[RULES], "--brief"))?;
        return ask(args, out, Request::Brief(brief(args, input::text(words.unwrap_or_default())?)?));
    }
    if let Some(file) = args.path(&RULES) {
        only_with(&of_searches, "--rules").and(only_with(&[PERSONA, BUDGET], "--rules"))?;
        if let Some(words) = words {
            return Err(args.usage(format!("unexpected `{words}`")));
        }
        return ask(args, out, Request::Rules(Rules::of_file(file, task(args)?)?));
    }
    only_with(&[BUDGET, TASK], "a search")?;
    if let Some(id) = args.text(&SHOW)? {
        only_with(&[LIMIT, BY, PERSONA, PROJECT, ROLE, SINCE, UNTIL, WORDS, TIMELINE], "--show")?;
        if let Some(words) = words {
            return Err(args.usage(format!("unexpected `{words}`")));
        }
        let context =
            (!args.has(&ALL)).then_some(args.parsed(&CONTEXT, "a number of messages")?.unwrap_or(3));
        let mut any = false;
        let answer = input::each_id(id, &["hit", "conversation", "note", "pinned"], out, |id| {
            any = true;
            ask(args, out, Request::Show { id: id.into(), context })
        })?;
        return Ok(answer.max(any.into()));
    }
    if args.has(&TIMELINE) {
        only_with(&[LIMIT, BY, WORDS, CONTEXT, ALL], "--timeline")?;
        let period = words.map(|words| Period::of_flag(&words)).transpose()?.map(|period| {
            match period.start == period.end {
                true => Period { end: jiff::Timestamp::now().as_millisecond(), ..period },
                false => period,
            }
        });
        return ask(args, out, Request::Timeline { period, filter: filter(args)? });
    }
    only_with(&[CONTEXT, ALL], "a search")?;
    let search = Search {
        query: input::text(words.ok_or_else(|| args.usage("say what to search for"))?)?,
        limit: args.parsed(&LIMIT, "a number above zero")?.map_or(10, NonZeroUsize::get),
        by_session: args.text(&BY)? == Some("session"),
        only_words: args.has(&WORDS),
        filter: filter(args)?,
    };
    ask(args, out, Request::Search(search))
}

/// An agent's box hides the team's store, so its runner has this program answer outside it.
fn answer(args: &Args, request: Request) -> Result<Reply> {
    match th_spool::of_this_box(args.path(&TEAM)).filter(|_| !args.has(&STORE)) {
        Some(spool) => th_spool::ask(&spool, TOOL.name, &request),
        None => th_recall::answer(&Home::find(args.path(&STORE), args.path(&TEAM))?, &request),
    }
}

fn ask(args: &Args, out: &Out, request: Request) -> Result<Answer> {
    let Reply { found, warning } = answer(args, request)?;
    warning.inspect(|warning| th_cli::warn(warning));
    out.emit_as(&found, |page| {
        th_recall::view(&found, page);
        if found.is_empty() {
            th_cli::warn("found nothing");
        }
    });
    Ok(Answer::from(!found.is_empty()))
}

fn filter(args: &Args) -> Result<Filter> {
    let names = args.strings(&ROLE)?;
    let is_bare_name = |dir: &str| !dir.contains('/') && !matches!(dir, "." | "..");
    let project =
        |dir: &str| if is_bare_name(dir) { dir.into() } else { archive::project_path(Path::new(dir)) };
    Ok(Filter {
        persona: args.string(&PERSONA)?,
        project: args.text(&PROJECT)?.map(project),
        roles: Role::ALL.into_iter().filter(|role| names.iter().any(|name| name == role.name())).collect(),
        since: args.text(&SINCE)?.map(Period::of_flag).transpose()?.map(|period| period.start),
        until: args.text(&UNTIL)?.map(Period::of_flag).transpose()?.map(|period| period.end),
    })
}

fn brief(args: &Args, query: String) -> Result<Brief> {
    let persona = args.string(&PERSONA)?.or_else(|| variable("TH_PERSONA"));
    Ok(Brief { query, budget: args.parsed(&BUDGET, "a number of characters")?, persona, task: task(args)? })
}

fn task(args: &Args) -> Result<Option<String>> {
    Ok(args.string(&TASK)?.or_else(|| variable("TH_TASK")))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
