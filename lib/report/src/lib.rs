//! A stretch of the journal as one HTML page.
//!
//! The page has no script and loads nothing, and its policy tells the browser so. Every text from the
//! journal is redacted, then escaped by the template.

mod charts;
mod trail;

use maud::{DOCTYPE, Html, html};
use th_cli::counted;
use th_journal::{Ended, Period, Spend, State, spent};

/// `secrets` are taken out wherever they stand, since redaction knows only what looks like one.
pub fn page<'a>(team: &str, period: &Period, secrets: impl Iterator<Item = &'a str>) -> String {
    const SHORTEST_SECRET: usize = 12;
    let (mut ended, mut cost) = (Ended::default(), Spend::default());
    for day in &period.days {
        ended += day.ended;
        cost += day.costs.total;
    }
    let count = |state: State| period.counts[state.name()];
    let (done, stuck) = (ended.verified + ended.unverified, count(State::NeedsInput) + count(State::Blocked));
    // Rounded down, so that 100% means all.
    let rate = (100 * ended.verified).checked_div(done).map_or("-".into(), |rate| format!("{rate}%"));
    let all = done + ended.cancelled + stuck + count(State::InProgress);
    let now = period.now.to_zoned_datetime(period.zone.clone());
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (team) ": th report" }
                style { (Html::from_already_escaped_const(include_str!("style.css"))) }
            }
            body {
                header {
                    h1 { (team) }
                    p.quiet { "The last " (counted(period.days.len(), "day")) ", up to " (now.strftime("%a %-d %b %Y, %H:%M %Z")) }
                }
                dl.figures {
                    (figure("Done", &done.to_string(), &format!("{} pending, {} running", count(State::Pending), count(State::InProgress))))
                    (figure("Verified", &rate, &format!("{} of {done} done", ended.verified)))
                    (figure("Cost", &spent(Spend { unpriced_tokens: 0, ..cost }), &cost_note(cost)))
                    (figure("Needs you", &stuck.to_string(), &format!("{}, {} blocked", counted(count(State::NeedsInput), "question"), count(State::Blocked))))
                }
                div.charts {
                    section { h2 { "Tasks ended" } (charts::tasks(&period.days)) }
                    section { h2 { "Cost" } (charts::cost(&period.days)) }
                }
                (charts::table(&period.days))
                section {
                    h2 { "Trails" }
                    @if period.trails.is_empty() {
                        p.quiet { "No task has ended in this time, and none is running or stuck." }
                    } @else if (period.trails.len() as u64) < all {
                        p.quiet { (period.trails.len()) " of " (all) ". " code { "--tasks" } " shows more." }
                    }
                    @for (task, events) in &period.trails { (trail::of(task, events, &period.zone)) }
                }
            }
        }
    };
    let secrets = secrets.filter(|secret| secret.len() >= SHORTEST_SECRET);
    secrets.fold(page.into_string() + "\n", |page, secret| {
        page.replace(&html! { (secret) }.into_string(), "[redacted]")
    })
}

fn figure(name: &str, value: &str, note: &str) -> Html {
    html! { div { dt { (name) } dd.value { (value) } dd.quiet { (note) } } }
}

fn cost_note(cost: Spend) -> String {
    match cost.unpriced_tokens {
        0 => "as the vendors report it".into(),
        _ => format!("and {} with no price", spent(Spend { usd: None, ..cost })),
    }
}
