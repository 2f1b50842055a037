//! The journal's records as text for people.

mod status;

use jiff::Timestamp;
use th_cli::{Page, Record, Tone};

use crate::accounts::local;
use crate::{Change, Deferred, Event, Pause, Proposal, Schedule, Spend, State, Task};

/// A cost that is not known is never shown as zero.
pub fn money(usd: Option<f64>, tokens: u64) -> String {
    match usd {
        Some(usd) if usd > 0.0 && usd < 0.005 => "<$0.01".into(),
        Some(usd) => format!("${usd:.2}"),
        None if tokens >= 10_000 => format!("{}k tokens", tokens / 1000),
        None if tokens > 0 => format!("{tokens} tokens"),
        None => "-".into(),
    }
}

/// Dollars, tokens that have no price, or both.
pub fn spent(spend: Spend) -> String {
    match spend {
        Spend { usd: Some(usd), unpriced_tokens: tokens @ 1.. } => {
            format!("{} and {}", money(Some(usd), 0), money(None, tokens))
        }
        Spend { usd, unpriced_tokens } => money(usd, unpriced_tokens),
    }
}

/// Tasks a line each, with what holds each one up below it.
pub fn table(page: &mut Page, tasks: &[Task]) {
    let costs: Vec<String> = tasks.iter().map(|task| money(task.cost_usd, task.tokens)).collect();
    let state_width = Page::widest(tasks.iter().map(|task| standing(task).1));
    let persona_width = Page::widest(tasks.iter().map(|task| task.persona.as_str()));
    let cost_width = Page::widest(costs.iter().map(String::as_str));
    for (task, cost) in tasks.iter().zip(&costs) {
        let (tone, state) = standing(task);
        page.cell(Tone::Strong, &task.id, 0).cell(tone, state, state_width);
        page.cell(Tone::Plain, &task.persona, persona_width).cell(Tone::Quiet, cost, cost_width);
        page.put(Tone::Plain, &task.title);
        match task.step.as_ref().filter(|step| !step.is_empty() && task.part_of.is_none()) {
            Some(step) => page.line(Tone::Quiet, format_args!("  [{step}]")),
            None => page.end(),
        };
        hold_up(page, task);
    }
}

pub fn standing(task: &Task) -> (Tone, &'static str) {
    match task.state {
        State::NeedsInput => (Tone::Attention, "NEEDS INPUT"),
        State::Blocked => (Tone::Bad, "blocked"),
        State::InProgress => (Tone::Strong, "in progress"),
        State::Pending => (Tone::Plain, "pending"),
        State::Done if task.verified => (Tone::Good, "done, verified"),
        State::Done if task.reason.is_none() => (Tone::Plain, "done"),
        State::Done => (Tone::Attention, "done, not verified"),
        State::Cancelled => (Tone::Quiet, "cancelled"),
    }
}

const MARGIN: &str = "          ";

fn hold_up(page: &mut Page, task: &Task) {
    if let Some(question) = &task.question {
        page.block(MARGIN, question)
            .line(Tone::Attention, format_args!("{MARGIN}th-journal answer {} TEXT", task.id));
    } else if let Some(reason) = task.reason.as_ref().filter(|_| task.state.is_open()) {
        page.block(MARGIN, reason);
    } else if let Some(others) = [&task.parts, &task.waiting_for].into_iter().find(|ids| !ids.is_empty()) {
        page.block(MARGIN, &format!("waits for {}", others.join(", ")));
    } else if let Some(at) = task.at.filter(|_| task.state.is_open()) {
        page.block(MARGIN, &format!("waits until {}", clock(at)));
    }
}

impl Record for Task {
    fn show(&self, page: &mut Page) {
        table(page, std::slice::from_ref(self));
        let worktree = self.worktree.as_ref().map(|dir| dir.display().to_string());
        for (label, value) in [("branch", &self.branch), ("worktree", &worktree), ("lease", &self.lease)] {
            if let Some(value) = value {
                page.put(Tone::Quiet, format_args!("{MARGIN}{label} ")).line(Tone::Plain, value);
            }
        }
    }
}

impl Task {
    /// The task with its brief and its checks.
    pub fn show_whole(&self, page: &mut Page) {
        self.show(page);
        for check in &self.checks {
            page.put(Tone::Quiet, format_args!("{MARGIN}check ")).line(Tone::Plain, check);
        }
        for decision in &self.decisions {
            page.put(Tone::Quiet, format_args!("{MARGIN}decided ")).line(Tone::Plain, decision);
        }
        if self.brief != self.title {
            page.end().block("  ", &self.brief);
        }
        page.end();
    }
}

impl Record for Event {
    fn show(&self, page: &mut Page) {
        self.show_within_task(page.cell(Tone::Strong, &self.task, 0));
    }
}

impl Event {
    pub fn kind(&self) -> String {
        let change = serde_json::to_value(&self.change).unwrap_or_default();
        change["kind"].as_str().unwrap_or_default().replace('_', " ")
    }

    /// What follows its kind on one line.
    pub fn detail(&self) -> (Tone, String) {
        let plain = |text| (Tone::Plain, text);
        match &self.change {
            Change::Started(start) => {
                plain(format!(" {} from {:.12}, on {}", start.branch, start.base, start.host))
            }
            Change::TurnStarted { turn } => plain(format!(" ({turn})")),
            Change::Reply { commit: Some(commit), .. } => plain(format!(", commit {commit:.12}")),
            Change::Stepped { step, persona, verdict, .. } => {
                plain(format!(" ({step}, {persona}): {}", format!("{verdict:?}").to_lowercase()))
            }
            Change::Split { parts } => plain(format!(" into {}", parts.join(", "))),
            Change::Extended { start, .. } => plain(format!(" with {}", start.join(", "))),
            Change::Proposed { proposal } => plain(match &**proposal {
                Proposal::Plan(items) => format!(" {} tasks", items.len()),
                Proposal::Workflow(graph) => format!(" {} steps", graph.steps.len()),
            }),
            Change::Waived { code, .. } => (Tone::Attention, format!(" ({code})")),
            Change::TurnFailed { cause, .. } => (Tone::Bad, format!(" ({cause})")),
            Change::Done { verified: true, .. } => (Tone::Good, ", verified".into()),
            Change::Done { verified: false, .. } => (Tone::Attention, ", not verified".into()),
            _ => plain(String::new()),
        }
    }

    pub fn show_within_task(&self, page: &mut Page) {
        let (kind, (tone, detail)) = (self.kind(), self.detail());
        page.cell(Tone::Quiet, &clock(self.time), 0).put(Tone::Strong, kind).line(tone, detail);
        page.block("  | ", self.change.text().unwrap_or_default());
        if let Change::Gated { receipts, blockers } = &self.change {
            receipts.iter().for_each(|receipt| receipt.show(page.put(Tone::Plain, "  ")));
            blockers.iter().for_each(|blocker| blocker.show(page.put(Tone::Plain, "  ")));
        }
    }
}

impl Record for Pause {
    fn show(&self, page: &mut Page) {
        let who = self.account.as_deref().unwrap_or("the team");
        page.put(Tone::Attention, format_args!("{who} is paused until {}", clock(self.until)));
        page.line(Tone::Plain, format_args!(" ({}): {}", self.cause, self.message));
    }
}

impl Record for Schedule {
    fn show(&self, page: &mut Page) {
        let zone = jiff::tz::TimeZone::get(&self.when.zone).unwrap_or(jiff::tz::TimeZone::UTC);
        page.cell(Tone::Strong, &self.id, 0).cell(
            Tone::Plain,
            &format!("next {}", self.next.to_zoned_datetime(zone).strftime("%b %e %H:%M %Z")),
            0,
        );
        page.cell(Tone::Plain, &self.title, 0)
            .line(Tone::Quiet, format_args!("({}, {})", self.when.cron, self.when.zone));
        if let Some(why) = &self.skipped {
            page.block(MARGIN, &format!("its last slot was skipped: {why}"));
        }
    }
}

impl Record for Deferred {
    fn show(&self, page: &mut Page) {
        page.cell(Tone::Strong, &self.id, 0).cell(Tone::Quiet, &clock(self.created), 0);
        let origin = self.origin.as_ref().map(|origin| format!("from Slack, {}", origin.channel));
        page.line(Tone::Quiet, origin.unwrap_or_default()).block("  | ", &self.text);
    }
}

fn clock(time: Timestamp) -> String {
    local(time).strftime("%b %e %H:%M:%S").to_string()
}
