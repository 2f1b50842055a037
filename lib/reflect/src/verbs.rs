//! `plan`, `apply` and `run`, as both tools offer them.

use std::io::{self, BufRead, BufReader, Write};
use std::num::NonZeroUsize;
use std::process::{Command, Stdio};
use std::thread;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use th_cli::{Answer, Args, Flag, Out, Tone, Value, input, warn};
use th_error::{Cannot, Result};
use th_ingest::Scan;
use th_recall::Period;

use crate::apply::{self, Outcome};
use crate::plan::{self, Plan, Wishes};
use crate::{Learned, Learner};

const RECENT: SignedDuration = SignedDuration::from_hours(14 * 24);

pub const NOW: Flag =
    Flag::switch("now", "Take all that is new, even of conversations that are still going on.");
pub const SESSION: Flag = Flag::with("session", Value::Text("ID"), "Only this conversation or task.");
pub const ENDED: Flag = Flag::switch("ended", "Take the conversations to have ended.");
pub const SINCE: Flag = Flag::with(
    "since",
    Value::Text("TIME"),
    "Only what was said from TIME on, and that again if it has been read.",
);
pub const LIMIT: Flag = Flag::with(
    "limit",
    Value::Text("N"),
    "Ask for at most N turns, the latest first (default: 10; with --since, all).",
)
.short('n');
pub const PERSONA: Flag =
    Flag::with("persona", Value::Text("NAME"), "Who answers. With no team: claude, codex or opencode.");
pub const DRY_RUN: Flag = Flag::switch("dry-run", "Ask nothing, and estimate what all of it would cost.");
pub const PRICE: Flag = Flag::with(
    "price",
    Value::Text("USD"),
    "With --dry-run, the price of a million input tokens (default: 3).",
);

#[derive(Serialize)]
#[serde(tag = "type", rename = "estimate")]
struct Estimate {
    turns: usize,
    input_tokens: usize,
    output_tokens: usize,
    cost_usd: f64,
}

pub fn plan(learner: &impl Learner, args: &Args, out: &Out) -> Result<Answer> {
    let price = args.parsed::<f64>(&PRICE, "an amount such as 2.50")?.unwrap_or(3.0);
    if !(price.is_finite() && price >= 0.0) {
        return Err(args.usage("--price takes an amount such as 2.50"));
    }
    let plan = scan_and_plan(learner, args, i64::MIN)?;
    if plan.waiting > 0 {
        warn(format_args!("conversations that are still going on: {}; --now takes them too", plan.waiting));
    }
    if args.has(&DRY_RUN) {
        let estimate = Estimate::of(&plan, price);
        out.emit_as([&estimate], |page| {
            let Estimate { turns, input_tokens, cost_usd, .. } = estimate;
            page.line(
                Tone::Plain,
                format_args!("{turns} turns, about {input_tokens} input tokens and ${cost_usd:.2}"),
            );
        });
        return Ok(Answer::Yes);
    }
    out.emit_as(&plan.requests, |page| {
        for request in &plan.requests {
            page.line(Tone::Strong, &request.id).block("  ", &request.prompt);
        }
        if plan.requests.is_empty() {
            warn("nothing is due");
        }
    });
    Ok(Answer::from(plan.turns > 0))
}

/// Reads th-run's events, or with an operand the answer to that one request.
pub fn apply(learner: &impl Learner, args: &Args, out: &Out) -> Result<Answer> {
    match args.operands().first() {
        Some(id) => {
            let done =
                input::text("-".into()).map(|text| Outcome::Done { id: id.clone(), text, cost_usd: None });
            apply_all(learner, [(1, done)].into_iter(), out)
        }
        None => apply_all(learner, outcomes(io::stdin().lock()), out),
    }
}

/// `plan | th-run | apply`. Runs take turns, so that no question is paid for twice.
pub fn run(learner: &impl Learner, args: &Args, out: &Out) -> Result<Answer> {
    let _alone = learner.desk().lock("run")?;
    // A timer must not start on a backfill that nobody has priced.
    let horizon = if args.has(&SINCE) { i64::MIN } else { (Timestamp::now() - RECENT).as_millisecond() };
    let plan = scan_and_plan(learner, args, horizon)?;
    if plan.requests.is_empty() {
        return apply_all(learner, std::iter::empty(), out);
    }
    let mut command = Command::new(th_proc::sister("th-run"));
    match learner.desk().home.real_team() {
        Some(team) => command.arg("--team").arg(&team.root),
        // What is the user's own is not asked of whichever team is near.
        None => command.current_dir("/").env_remove("TH_TEAM"),
    };
    let mut runner =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().cannot("start", "th-run")?;
    let (mut requests, events) = runner.stdin.take().zip(runner.stdout.take()).expect("both are piped");
    // If th-run stops reading, its status says why.
    thread::spawn(move || {
        plan.requests.iter().try_for_each(|request| writeln!(requests, "{}", th_db::json(request)))
    });
    let answer = apply_all(learner, outcomes(BufReader::new(events)), out);
    let status = runner.wait().cannot("wait for", "th-run")?;
    Ok(answer?.max(if matches!(status.code(), Some(0 | 1)) { Answer::Yes } else { Answer::Trouble }))
}

fn outcomes(source: impl BufRead) -> impl Iterator<Item = input::Line<Outcome>> {
    input::records(source, &["turn.done", "turn.failed", "error"])
}

fn apply_all<L: Learner>(
    learner: &L,
    outcomes: impl Iterator<Item = input::Line<Outcome>>,
    out: &Out,
) -> Result<Answer> {
    let answer = input::each(outcomes, out, |outcome| {
        out.emit(&apply::apply(learner, outcome)?);
        Ok(Answer::Yes)
    });
    let changes = learner.desk().turn().and_then(|_turn| learner.tend())?;
    if !changes.is_empty() {
        out.emit(&Learned { what: L::NAME, id: None, subject: None, changes, cost_usd: None });
    }
    Ok(answer)
}

fn scan_and_plan(learner: &impl Learner, args: &Args, horizon: i64) -> Result<Plan> {
    const USUAL_LIMIT: usize = 10;
    let desk = learner.desk();
    let (team, since) = (&desk.home.team, args.text(&SINCE)?.map(Period::of_flag).transpose()?);
    let usual_limit = if since.is_some() || args.has(&DRY_RUN) { usize::MAX } else { USUAL_LIMIT };
    let persona = args.text(&PERSONA)?.or(team.settings.learning.persona.as_deref());
    let wishes = Wishes {
        now: args.has(&NOW),
        session: args.string(&SESSION)?,
        has_ended: args.has(&ENDED),
        since: since.map(|period| period.start),
        horizon,
        limit: args.parsed(&LIMIT, "a number above zero")?.map_or(usual_limit, NonZeroUsize::get),
        persona: persona
            .map(|name| team.roster.pick(Some(name)))
            .transpose()?
            .map(|persona| persona.name.clone()),
        is_dry_run: args.has(&DRY_RUN),
    };
    Scan::usual(&desk.home).run(&desk.store)?;
    let plan = plan::plan(learner, &wishes)?;
    if plan.has_more {
        warn("more is due; run this again, or raise --limit");
    }
    if plan.resting > 0 {
        warn(format_args!(
            "conversations that wait after failing repeatedly: {}; --now tries them again",
            plan.resting
        ));
    }
    Ok(plan)
}

impl Estimate {
    fn of(plan: &Plan, price: f64) -> Estimate {
        const BYTES_A_TOKEN: usize = 4;
        /// The vendor's own prompt, and a usual answer, whose tokens cost five times as much.
        const TOKENS_A_TURN: (usize, usize) = (4000, 500);
        let input_tokens = plan.bytes / BYTES_A_TOKEN + plan.turns * TOKENS_A_TURN.0;
        let output_tokens = plan.turns * TOKENS_A_TURN.1;
        let cents = ((input_tokens + 5 * output_tokens) as f64 * price / 1e4).ceil();
        Estimate { turns: plan.turns, input_tokens, output_tokens, cost_usd: cents / 100.0 }
    }
}
