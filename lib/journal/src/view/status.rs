//! The team on one screen: what needs the operator, what is running, what has ended, and what it cost.

use std::collections::BTreeMap;

use th_cli::{Page, Record, Tone};

use super::{MARGIN, clock, money, spent, standing};
use crate::{Ended, Spend, State, Status, Sweep, Task};

const LABEL: usize = 5;

impl Record for Status {
    fn show(&self, page: &mut Page) {
        self.show_summary(page);
        let (running, stuck): (Vec<&Task>, Vec<&Task>) =
            self.attention.iter().partition(|task| task.state == State::InProgress);
        let count = |state: State| self.counts[state.name()] as usize;
        let Ended { verified, unverified, cancelled } = self.recent.ended;
        let sections = [
            Section {
                title: "Needs you",
                tasks: stuck,
                total: count(State::NeedsInput) + count(State::Blocked),
                rows_each: 2,
            },
            Section { title: "Running", tasks: running, total: count(State::InProgress), rows_each: 1 },
            Section {
                title: "Ended in the last 24 hours",
                tasks: self.recent.tasks.iter().collect(),
                total: (verified + unverified + cancelled) as usize,
                rows_each: 1,
            },
        ];
        let mut sections: Vec<Section> =
            sections.into_iter().filter(|section| !section.tasks.is_empty()).collect();
        let rows = |sections: &[Section]| {
            sections.iter().map(|section| 2 + section.tasks.len() * section.rows_each).sum::<usize>()
        };
        while rows(&sections) > page.room()
            && let Some(longest) = sections
                .iter_mut()
                .map(|section| &mut section.tasks)
                .filter(|tasks| tasks.len() > 1)
                .max_by_key(|tasks| tasks.len())
        {
            longest.pop();
        }
        let shown = || sections.iter().flat_map(|section| &section.tasks);
        let costs: Vec<String> = shown().map(|task| money(task.cost_usd, task.tokens)).collect();
        let widths = [
            Page::widest(shown().map(|task| standing(task).1)),
            Page::widest(costs.iter().map(String::as_str)),
        ];
        sections.iter().for_each(|section| section.show(page, widths));
    }
}

struct Section<'a> {
    title: &'static str,
    tasks: Vec<&'a Task>,
    total: usize,
    rows_each: usize,
}

impl Section<'_> {
    fn show(&self, page: &mut Page, [state_width, cost_width]: [usize; 2]) {
        let has = |state| self.tasks.iter().any(|task| task.state == state);
        let notes = [
            (self.total > self.tasks.len()).then(|| format!("{} of {}", self.tasks.len(), self.total)),
            has(State::NeedsInput).then(|| "th-journal answer ID TEXT".into()),
            has(State::Blocked).then(|| "th-journal retry ID".into()),
        ];
        page.end()
            .cell(Tone::Strong, self.title, 0)
            .fit(Tone::Quiet, &notes.into_iter().flatten().collect::<Vec<String>>().join("; "));
        for task in &self.tasks {
            let (tone, state) = standing(task);
            page.cell(Tone::Strong, &task.id, 0).cell(tone, state, state_width).cell(
                Tone::Quiet,
                &money(task.cost_usd, task.tokens),
                cost_width,
            );
            match task.state {
                State::InProgress => {
                    let step = task.step.as_ref().map_or(String::new(), |step| format!("{step}, "));
                    page.fit(
                        Tone::Plain,
                        &format!("{} ({}, {step}turn {})", task.title, task.persona, task.turns),
                    )
                }
                _ => page.fit(Tone::Plain, &task.title),
            };
            if self.rows_each > 1 {
                page.put(Tone::Plain, MARGIN).fit(
                    Tone::Plain,
                    task.question.as_ref().or(task.reason.as_ref()).map_or("", String::as_str),
                );
            }
        }
    }
}

impl Status {
    fn show_summary(&self, page: &mut Page) {
        show_counts(page, &self.counts, self.deferred);
        let Ended { verified, unverified, cancelled } = self.recent.ended;
        let cost =
            (self.recent.spent != Spend::default()).then(|| format!("{} spent", spent(self.recent.spent)));
        let night =
            listed([(verified, "verified"), (unverified, "done but not verified"), (cancelled, "cancelled")])
                .chain(cost);
        labelled(page, "24 h", night, ", ", "nothing has ended");
        let dollars = self.today.usd.map(|usd| format!("{} of ${}", money(Some(usd), 0), self.day_usd));
        let tokens = (self.today.unpriced_tokens > 0).then(|| {
            format!("{} of {} tokens that have no price", self.today.unpriced_tokens, self.day_tokens)
        });
        labelled(page, "Today", dollars.into_iter().chain(tokens), ", and ", "no spending reported");
        self.show_workers(page);
        for plan in &self.plans {
            let (next, state) = (&plan.next, standing(&plan.next).1);
            let line = format!(
                "{}: {} of {} done; next is {} {} ({state})",
                plan.name, plan.done, plan.total, next.id, next.title
            );
            page.cell(Tone::Strong, "Plan", LABEL).fit(Tone::Plain, &line);
        }
        for schedule in &self.schedules {
            let skipped =
                schedule.skipped.as_ref().map_or(String::new(), |why| format!("skipped a slot: {why}; "));
            page.cell(Tone::Strong, "Timer", LABEL)
                .fit(Tone::Plain, &format!("{skipped}next {}: {}", clock(schedule.next), schedule.title));
        }
        self.paused.iter().for_each(|pause| pause.show(page));
    }

    fn show_workers(&self, page: &mut Page) {
        const MOST_NAMED: usize = 3;
        let (lost, alive): (Vec<_>, Vec<_>) = self.workers.iter().partition(|worker| worker.lost);
        for worker in lost.iter().take(MOST_NAMED) {
            page.cell(Tone::Strong, "Drive", LABEL).cell(Tone::Plain, &worker.host, 0);
            page.fit(Tone::Bad, &format!("not heard from since {}", clock(worker.seen)));
        }
        if alive.len() > MOST_NAMED {
            let (busy, jobs) = alive
                .iter()
                .fold((0, 0), |(busy, jobs), worker| (busy + worker.tasks.len(), jobs + worker.jobs));
            let hosts: Vec<&str> = alive.iter().map(|worker| worker.host.as_str()).collect();
            page.cell(Tone::Strong, "Drive", LABEL).fit(
                Tone::Plain,
                &format!("{busy} of {jobs} jobs on {} workers: {}", alive.len(), hosts.join(", ")),
            );
            return;
        }
        for worker in &alive {
            page.cell(Tone::Strong, "Drive", LABEL).cell(Tone::Plain, &worker.host, 0);
            page.fit(
                Tone::Quiet,
                &format!(
                    "{} of {} jobs, for {}",
                    worker.tasks.len(),
                    worker.jobs,
                    worker.personas.join(", ")
                ),
            );
        }
        if alive.is_empty() && self.counts[State::Pending.name()] > 0 {
            page.cell(Tone::Strong, "Drive", LABEL)
                .fit(Tone::Attention, "none is running; start one with `th-run drive`");
        }
    }
}

impl Record for Sweep {
    fn show(&self, page: &mut Page) {
        show_counts(page, &self.counts, self.deferred);
        let at_least = |count| {
            format!("{count}{}", if count >= u64::from(crate::sweep::MOST_COUNTED) { "+" } else { "" })
        };
        let swept = format!("leases freed: {}, scheduled runs queued: {}", self.freed, self.scheduled);
        page.cell(Tone::Strong, "Swept", LABEL).line(Tone::Plain, swept);
        page.cell(Tone::Strong, "Ready", LABEL).line(
            Tone::Plain,
            format_args!("{} for you, {} in other lanes", at_least(self.ready), at_least(self.other_lanes)),
        );
        if let Some((id, title)) = self.next.as_ref().zip(self.title.as_ref()) {
            page.cell(Tone::Strong, "Next", LABEL).line(Tone::Plain, format_args!("{id} {title}"));
        }
    }
}

fn show_counts(page: &mut Page, counts: &BTreeMap<String, u64>, deferred: u64) {
    let counts = State::NAMES.iter().map(|name| (counts[*name], *name)).chain([(deferred, "deferred")]);
    labelled(page, "Tasks", listed(counts), ", ", "none");
}

fn listed<'a>(counts: impl IntoIterator<Item = (u64, &'a str)>) -> impl Iterator<Item = String> {
    counts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, name)| format!("{count} {}", name.replace('_', " ")))
}

fn labelled(page: &mut Page, label: &str, parts: impl Iterator<Item = String>, joint: &str, if_none: &str) {
    let text = parts.collect::<Vec<String>>().join(joint);
    page.cell(Tone::Strong, label, LABEL).fit(Tone::Plain, if text.is_empty() { if_none } else { &text });
}
