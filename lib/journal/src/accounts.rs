//! Money spent, and the pauses that stop more being spent. Both outlive any one runner.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::time::Duration;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};
use th_error::Result;
use th_team::Limits;

use crate::store::Tx;
use crate::{Journal, find};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spend {
    /// `None` until some vendor has reported a price.
    pub usd: Option<f64>,
    /// Uncached input plus output of the vendors that report no price.
    pub unpriced_tokens: u64,
}

/// One day's spending.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Costs {
    #[serde(flatten)]
    pub total: Spend,
    pub personas: BTreeMap<String, Spend>,
    /// By the hour of the clock, in two digits.
    pub hours: BTreeMap<String, Spend>,
}

impl AddAssign for Spend {
    fn add_assign(&mut self, more: Spend) {
        self.usd = add_dollars(self.usd, more.usd);
        self.unpriced_tokens = self.unpriced_tokens.saturating_add(more.unpriced_tokens);
    }
}

/// Rounded to a billionth, so that sums read as people expect and reach a limit when they should.
fn add_dollars(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    a.into_iter().chain(b).reduce(|a, b| a + b).map(|sum| (sum * 1e9).round() / 1e9)
}

impl Spend {
    pub fn of(usd: Option<f64>, tokens: u64) -> Spend {
        Spend { usd, unpriced_tokens: if usd.is_none() { tokens } else { 0 } }
    }

    /// Names the `limits.SCOPE_…` setting that this much has reached, if any.
    pub fn reaches(&self, scope: &str, usd: f64, tokens: u64) -> Option<String> {
        match self.usd {
            Some(spent) if spent >= usd => Some(format!("limit {scope}_usd reached: ${spent:.2} of ${usd}")),
            _ if self.unpriced_tokens >= tokens => {
                Some(format!("limit {scope}_tokens reached: {} of {tokens} tokens", self.unpriced_tokens))
            }
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "pause")]
pub struct Pause {
    /// `VENDOR:BILLING`, or `None` for the whole team.
    pub account: Option<String>,
    pub cause: String,
    pub message: String,
    pub until: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub struct Trouble {
    pause: Pause,
    /// Pauses since the account last worked. Each doubles the wait when no reset time is known.
    strikes: u32,
}

impl Journal {
    /// Adds to today's total, to the task's, and to that of a task that it is part of. It needs no lease: money spent is spent.
    pub fn spend(&self, persona: &str, task: Option<&str>, usd: Option<f64>, tokens: u64) -> Result<()> {
        let spend = Spend::of(usd, tokens);
        self.write_rows(|tx, _| {
            let now = today(tx);
            let day = now.date().to_string();
            let mut costs: Costs = tx.fact("day", &day)?.unwrap_or_default();
            costs.total += spend;
            *costs.personas.entry(persona.into()).or_default() += spend;
            *costs.hours.entry(format!("{:02}", now.hour())).or_default() += spend;
            tx.set_fact("day", &day, &costs)?;
            let mut payer = task.map(String::from);
            while let Some(mut task) = payer.map(|id| find(tx, &id)).transpose()? {
                task.work.used.spend += spend;
                task.cost_usd = add_dollars(task.cost_usd, usd);
                task.tokens = task.tokens.saturating_add(tokens);
                tx.put(&task)?;
                payer = task.part_of;
            }
            Ok(())
        })
    }

    /// The pauses in force. The day's is derived, so raising the limit lifts it.
    pub fn pauses(&self, limits: &Limits) -> Result<Vec<Pause>> {
        self.store.read(|tx| pauses(tx, limits))
    }

    /// Pauses an account until `resets_at`, or if that is unknown or doubtful, for `first_wait`
    /// doubled on each repeat. Returns the pause unless one that long was in force already.
    pub fn pause(
        &self,
        mut pause: Pause,
        resets_at: Option<Timestamp>,
        first_wait: Duration,
    ) -> Result<Option<Pause>> {
        const MOST_DOUBLINGS: u32 = 6;
        const LONGEST_GUESS: Duration = Duration::from_hours(1);
        const LONGEST_CREDIBLE: Duration = Duration::from_hours(24 * 32);
        let account = pause.account.clone().unwrap_or_default();
        self.write(|tx, now| {
            let earlier: Option<Trouble> = tx.fact("pause", &account)?;
            let reset = resets_at.filter(|time| *time > now && *time < now + LONGEST_CREDIBLE);
            if earlier.as_ref().is_some_and(|earlier| earlier.pause.until >= reset.unwrap_or(now)) {
                return Ok(None);
            }
            let strikes = earlier.map_or(0, |earlier| earlier.strikes + 1);
            pause.until =
                reset.unwrap_or(now + (first_wait * (1 << strikes.min(MOST_DOUBLINGS))).min(LONGEST_GUESS));
            tx.set_fact("pause", &account, &Trouble { pause: pause.clone(), strikes })?;
            Ok(Some(pause))
        })
    }

    /// Notes that an account works again, so that its next pause is a short one.
    pub fn recovered(&self, account: &str) -> Result<()> {
        let is_over =
            |tx: &Tx| Ok(tx.fact::<Trouble>("pause", account)?.is_some_and(|t| t.pause.until <= tx.now()));
        if self.store.read(is_over)? {
            self.write(|tx, _| if is_over(tx)? { tx.drop_fact("pause", account) } else { Ok(()) })?;
        }
        Ok(())
    }

    /// Ends every account's pause now, and returns those that were in force.
    pub fn resume(&self) -> Result<Vec<Pause>> {
        self.write(|tx, _| {
            let lifted = account_pauses(tx)?;
            lifted
                .iter()
                .flat_map(|pause| &pause.account)
                .try_for_each(|account| tx.drop_fact("pause", account))?;
            Ok(lifted)
        })
    }
}

pub fn pauses(tx: &Tx, limits: &Limits) -> Result<Vec<Pause>> {
    let day = spent_today(tx)?.reaches("day", limits.day_usd, limits.day_tokens).map(|message| {
        let midnight = today(tx).tomorrow().and_then(|tomorrow| tomorrow.start_of_day());
        let until = midnight.map_or(Timestamp::MAX, |midnight| midnight.timestamp());
        Pause { account: None, cause: "budget".into(), message, until }
    });
    Ok(day.into_iter().chain(account_pauses(tx)?).collect())
}

fn account_pauses(tx: &Tx) -> Result<Vec<Pause>> {
    let all = tx.facts::<Trouble>("pause")?.into_iter().map(|trouble| trouble.pause);
    Ok(all.filter(|pause| pause.until > tx.now()).collect())
}

pub fn spent_today(tx: &Tx) -> Result<Spend> {
    Ok(costs_on(tx, today(tx).date())?.total)
}

pub fn costs_on(tx: &Tx, day: Date) -> Result<Costs> {
    Ok(tx.shared_fact("day", &day.to_string())?.unwrap_or_default())
}

pub fn today(tx: &Tx) -> ZonedDateTime {
    tx.now().to_zoned_datetime(tx.zone())
}

pub fn local(time: Timestamp) -> ZonedDateTime {
    time.to_zoned_datetime(TimeZone::system())
}

impl Pause {
    pub fn holds(&self, account: &str) -> bool {
        self.account.as_deref().is_none_or(|paused| paused == account)
    }
}
