//! One task, from its request through its turns and receipts to its commit.

use jiff::tz::TimeZone;
use maud::{Html, html};
use th_cli::{Page, Tone, counted, harmless};
use th_journal::{Change, Event, Task, money, standing};
use th_proc::Excerpt;

/// Of a longer history, the first and the last so many are shown.
const EVENTS_AT_EACH_END: usize = 50;

pub fn of(task: &Task, events: &[Event], zone: &TimeZone) -> Html {
    let (tone, state) = standing(task);
    let is_news = |event: &&Event| !matches!(event.change, Change::Created | Change::Claimed { .. });
    let events: Vec<&Event> = events.iter().filter(is_news).collect();
    let left_out = EVENTS_AT_EACH_END..events.len().saturating_sub(EVENTS_AT_EACH_END);
    let clock =
        |time: jiff::Timestamp| time.to_zoned_datetime(zone.clone()).strftime("%-d %b %H:%M").to_string();
    html! {
        details.trail id=(task.id) {
            summary {
                span.state.(class(tone)) { (state.to_lowercase()) }
                bdi.title { (text(&task.title, 400)) }
                span.quiet { code { (task.id) } " · " bdi { (task.persona) } " · " (counted(task.turns, "turn")) @if task.tokens > 0 || task.cost_usd.is_some() { " · " (money(task.cost_usd, task.tokens)) } }
                @if let Some(why) = task.question.as_ref().or(task.reason.as_ref()).filter(|_| !task.state.is_moving() && task.state.is_open()) {
                    bdi.why { (text(why, 400)) }
                }
            }
            ol {
                li {
                    time { (clock(task.created)) } b { "request" }
                    pre { (text(&task.brief, 4000)) }
                    @for check in task.checks.iter().take(20) { p { "check " code { (text(check, 400)) } } }
                }
                @for (index, event) in events.iter().enumerate() {
                    @if !left_out.contains(&index) {
                        li { time { (clock(event.time)) } (happening(event, &events[..index])) }
                    } @else if index == left_out.start {
                        li.quiet { (counted(left_out.len(), "more event")) ": " code { "th-journal show " (task.id) } }
                    }
                }
                @if let Some((commit, branch)) = task.commit.as_ref().zip(task.branch.as_ref()) {
                    li { b { "commit " } code { (commit) } " on " code { (branch) } }
                }
            }
        }
    }
}

fn happening(event: &Event, earlier: &[&Event]) -> Html {
    let (tone, detail) = event.detail();
    // A step's note or a question often repeats the reply before it.
    let last_said = earlier.iter().rev().find_map(|event| event.change.text());
    let is_echo = |said: &&str| Some(*said) == last_said && !matches!(event.change, Change::Reply { .. });
    let said = event.change.text().filter(|said| !said.is_empty() && !is_echo(said));
    html! {
        b { (event.kind()) } span.(class(tone)) { (text(&detail, 400)) }
        @if let Some(said) = said { pre { (text(said, 2000)) } }
        @if let Change::Gated { receipts, blockers } = &event.change {
            @for receipt in receipts.iter().take(20) {
                pre.receipt.(if receipt.passed { "good" } else { "bad" }) { (text(Page::plain(receipt).trim_end(), 1000)) }
            }
            @for blocker in blockers.iter().take(10) { pre.receipt.bad { (text(Page::plain(blocker).trim_end(), 2000)) } }
        }
    }
}

/// Redacted before it is cut, since half a secret is not recognised.
fn text(raw: &str, bytes: usize) -> String {
    let cut = Excerpt::of(&th_redact::redact(raw), bytes);
    cut.chars().filter(|c| *c != '\r').map(|c| if c == '\n' { c } else { harmless(c) }).collect()
}

fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Good => "good",
        Tone::Attention => "attention",
        Tone::Bad => "bad",
        Tone::Plain | Tone::Strong => "plain",
        Tone::Quiet => "quiet",
    }
}
