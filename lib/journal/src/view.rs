//! The journal's records as text for people.

use jiff::Timestamp;
use th_cli::{Page, Record, Tone};

use crate::accounts::local;
use crate::{Change, Event, Pause, State, Status, Task};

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
        page.line(Tone::Plain, &task.title);
        hold_up(page, task);
    }
}

fn standing(task: &Task) -> (Tone, &'static str) {
    match task.state {
        State::NeedsInput => (Tone::Attention, "NEEDS INPUT"),
        State::Blocked => (Tone::Bad, "blocked"),
        State::InProgress => (Tone::Strong, "in progress"),
        State::Pending => (Tone::Plain, "pending"),
        State::Done if task.verified => (Tone::Good, "done, verified"),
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
    } else if !task.waiting_for.is_empty() {
        page.block(MARGIN, &format!("waits for {}", task.waiting_for.join(", ")));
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
    pub fn show_within_task(&self, page: &mut Page) {
        let kind = serde_json::to_value(&self.change).ok();
        let kind =
            kind.as_ref().and_then(|change| change["kind"].as_str()).unwrap_or_default().replace('_', " ");
        page.cell(Tone::Quiet, &clock(self.time), 0).put(Tone::Strong, kind);
        match &self.change {
            Change::Started(start) => {
                page.line(Tone::Plain, format_args!(" {} from {:.12}", start.branch, start.base))
            }
            Change::TurnStarted { turn } => page.line(Tone::Plain, format_args!(" ({turn})")),
            Change::Waived { code, .. } => page.line(Tone::Attention, format_args!(" ({code})")),
            Change::TurnFailed { cause, .. } => page.line(Tone::Bad, format_args!(" ({cause})")),
            Change::Done { verified: true, .. } => page.line(Tone::Good, ", verified"),
            Change::Done { verified: false, .. } => page.line(Tone::Attention, ", not verified"),
            _ => page.end(),
        };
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

impl Record for Status {
    fn show(&self, page: &mut Page) {
        let counts = State::NAMES.iter().map(|name| (name.replace('_', " "), self.counts[*name]));
        let counts: Vec<String> =
            counts.filter(|(_, n)| *n > 0).map(|(name, n)| format!("{n} {name}")).collect();
        page.cell(Tone::Strong, "Tasks", 0)
            .line(Tone::Plain, if counts.is_empty() { "none".into() } else { counts.join(", ") });
        let mut spent =
            Vec::from_iter(self.today.usd.map(|usd| format!("{} of ${}", money(Some(usd), 0), self.day_usd)));
        if self.today.unpriced_tokens > 0 {
            spent.push(format!(
                "{} of {} tokens that have no price",
                self.today.unpriced_tokens, self.day_tokens
            ));
        }
        page.cell(Tone::Strong, "Today", 0).line(
            Tone::Plain,
            if spent.is_empty() { "no spending reported".into() } else { spent.join(", and ") },
        );
        self.paused.iter().for_each(|pause| pause.show(page));
        if !self.attention.is_empty() {
            table(page.end(), &self.attention);
        }
    }
}

fn clock(time: Timestamp) -> String {
    local(time).strftime("%b %e %H:%M:%S").to_string()
}
