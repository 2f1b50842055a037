//! The fleet's records as notices: what a person wants to know, and none of the chatter.
//!
//! Each has a key made from what it reports, so that two tools which both see it tell it once.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;
use th_journal::{Pause, State, Task, money};
use th_proc::Excerpt;
use th_slack::markdown::literal;

use crate::Notice;

/// `None` while the task goes on by itself.
pub fn task(task: &Task) -> Option<Notice> {
    let (id, quoted) = (&task.id, |text: &Option<String>| {
        text.as_deref().map(|text| Excerpt::of(&th_redact::redact(text), 2500))
    });
    let (heading, detail, next_step) = match task.state {
        State::Pending | State::InProgress => return None,
        // A step of another task, or the compiling of a playbook.
        State::Done | State::Cancelled if task.part_of.is_some() => return None,
        State::Done
            if task.workflow.as_deref() == Some("compile") && task.reason.is_none() && !task.verified =>
        {
            return None;
        }
        State::Done if task.reason.is_none() && !task.verified => ("Planned", quoted(&task.result), None),
        State::Done if task.verified => {
            ("Done and verified", quoted(&task.result).map(without_directive), None)
        }
        State::Done => ("Done, but not verified", quoted(&task.result).map(without_directive), None),
        State::Blocked => {
            ("Blocked", quoted(&task.reason), Some(format!("`th-journal retry {id}` reopens it.")))
        }
        State::Cancelled => ("Cancelled", quoted(&task.reason), None),
        State::NeedsInput => (
            "A question",
            quoted(&task.question),
            Some(format!("Reply in this thread, or run `th-journal answer {id} TEXT`.")),
        ),
    };
    let facts = [
        Some(format!("`{id}`")),
        Some(literal(&task.persona)),
        (task.turns > 0).then(|| th_cli::counted(task.turns, "turn")),
        (task.cost_usd.is_some() || task.tokens > 0).then(|| money(task.cost_usd, task.tokens)),
        task.branch.as_ref().map(|branch| format!("branch `{branch}`")),
    ];
    let title = Excerpt::of(&th_redact::redact(&task.title), 300);
    let heading = format!(
        "**{heading}:** {}\n{}",
        literal(&title),
        facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    );
    let decided = task.decisions.iter().map(|decision| format!("Decided: {decision}\n")).collect();
    let parts: Vec<String> = [Some(heading), detail, quoted(&Some(decided)), next_step]
        .into_iter()
        .flatten()
        .filter(|part| !part.is_empty())
        .collect();
    let question_of = (task.state == State::NeedsInput).then(|| id.clone());
    Some(Notice {
        question_of,
        ..Notice::of(parts.join("\n\n")).keyed(format!("task {id} {} {}", task.state.name(), task.since))
    })
}

/// `None` for a back-off, which is over before anyone could read of it.
pub fn pause(pause: &Pause) -> Option<Notice> {
    let who = pause.account.as_deref().unwrap_or("The team");
    let text = format!("**{who} is paused** until {}: {}", clock(pause.until), pause.message);
    (pause.cause != "overloaded").then(|| Notice::of(text).keyed(format!("pause {who} {}", pause.until)))
}

/// The text for a `turn.done` or a `turn.failed` event.
pub fn turn_end(event: &Value) -> String {
    let field = |name: &str| event[name].as_str().unwrap_or_default().trim();
    if event["type"] == "turn.done" {
        return Some(field("text"))
            .filter(|text| !text.is_empty())
            .unwrap_or("_The turn ended with no reply._")
            .into();
    }
    let what = match field("cause") {
        "auth" => "the agent is not logged in",
        "limit" => "the account has reached its usage limit",
        "overloaded" => "the vendor is overloaded",
        "context" => "the conversation is too long, and your next message starts it anew",
        "denied" => "it was not allowed",
        "timeout" => "it ran out of time",
        "cancelled" => "it was stopped",
        "budget" => "the budget is used up",
        _ => "the agent crashed",
    };
    let reset = field("resets_at")
        .parse()
        .map_or(String::new(), |time| format!(" The limit resets {}.", clock(time)));
    format!("**That turn failed:** {what} (`{}`).{reset}\n\n{}", field("cause"), field("message"))
        .trim_end()
        .into()
}

fn without_directive(reply: String) -> String {
    let (before, last) = reply.rsplit_once('\n').unwrap_or(("", &reply));
    let is_directive = last
        .trim_matches(['*', '`', '_', ' '])
        .get(..3)
        .is_some_and(|start| start.eq_ignore_ascii_case("th:"));
    if is_directive { before.trim_end().into() } else { reply }
}

fn clock(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%a %b %-d, %H:%M %Z").to_string()
}
