//! Stacked bars by day, made of plain boxes so that they fit any width, and the same numbers as a table.

use std::collections::BTreeMap;

use maud::{Html, html};
use th_journal::{Day, Spend, spent};

/// One colour of a chart: its name, its class, and its value on each day.
type Series = (String, String, Vec<f64>);

const COLOURS: usize = 6;

pub fn tasks(days: &[Day]) -> Html {
    let series = |name: &str, class: &str, count: fn(&Day) -> u64| {
        (name.into(), class.into(), days.iter().map(|day| count(day) as f64).collect())
    };
    let all = [
        series("verified", "good", |day| day.ended.verified),
        series("not verified", "attention", |day| day.ended.unverified),
        series("cancelled", "quiet", |day| day.ended.cancelled),
    ];
    bars(days, &all, |count| count.to_string())
}

/// In dollars, or in tokens for a team whose vendors give no price.
pub fn cost(days: &[Day]) -> Html {
    let is_priced = days.iter().any(|day| day.costs.total.usd.is_some());
    let amount =
        |spend: &Spend| if is_priced { spend.usd.unwrap_or(0.0) } else { spend.unpriced_tokens as f64 };
    let spenders = personas(days).into_iter().filter(|(_, total)| amount(total) > 0.0);
    let series = spenders.enumerate().map(|(index, (name, _))| {
        let values = days.iter().map(|day| day.costs.personas.get(name).map_or(0.0, amount)).collect();
        (name.to_owned(), format!("hue{}", index % COLOURS), values)
    });
    let spell = |value: f64| spent(Spend::of(is_priced.then_some(value), value as u64));
    bars(days, &series.collect::<Vec<Series>>(), spell)
}

fn personas(days: &[Day]) -> BTreeMap<&str, Spend> {
    let mut totals: BTreeMap<&str, Spend> = BTreeMap::new();
    days.iter()
        .flat_map(|day| &day.costs.personas)
        .for_each(|(name, spend)| *totals.entry(name).or_default() += *spend);
    totals
}

fn bars(days: &[Day], series: &[Series], spell: impl Fn(f64) -> String) -> Html {
    let total = |index: usize| series.iter().map(|(_, _, values)| values[index]).sum::<f64>();
    let top = (0..days.len()).map(total).fold(0.0, f64::max);
    let date = |index: usize| days[index].date.strftime("%-d %b");
    html! {
        @if top == 0.0 {
            p.quiet { "None in this time." }
        } @else {
            p.axis { "up to " (spell(top)) " a day" }
            div.bars role="img" aria-label="A bar for each day; the table below has the numbers" {
                @for index in 0..days.len() {
                    div.day {
                        @for (name, class, values) in series.iter().filter(|(_, _, values)| values[index] > 0.0) {
                            div.fill.(class) style=(format!("height:{:.2}%", 100.0 * values[index] / top))
                                title=(format!("{}, {name}: {}", date(index), spell(values[index]))) {}
                        }
                    }
                }
            }
            p.axis { span { (date(0)) } span { (date(days.len() - 1)) } }
            ul.legend {
                @for (name, class, values) in series {
                    li { i.fill.(class) {} bdi { (name) } " " b { (spell(values.iter().sum())) } }
                }
            }
        }
    }
}

pub fn table(days: &[Day]) -> Html {
    let personas = personas(days);
    html! {
        details.numbers {
            summary { "The numbers, by day and persona" }
            div.scroll {
                table {
                    tr { th { "Day" } th { "Verified" } th { "Not verified" } th { "Cancelled" } th { "Cost" } @for name in personas.keys() { th { (name) } } }
                    @for Day { date, ended, costs } in days.iter().rev() {
                        tr {
                            th { (date) } td { (ended.verified) } td { (ended.unverified) } td { (ended.cancelled) } td { (spent(costs.total)) }
                            @for name in personas.keys() { td { (spent(costs.personas.get(*name).copied().unwrap_or_default())) } }
                        }
                    }
                }
            }
        }
    }
}
