//! Putting a notice in the outbox and seeing it off: directly, or from an agent's box through its runner.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use th_cli::{Answer, Out, Page, Record, Tone};
use th_error::{Error, Result};
use th_journal::{Journal, Origin};
use th_outbox::{Courier, Destinations, Failure, Notice, Outbox, Route, Standing, Target};
use th_spool::Caller;
use th_team::{Secrets, Team};

use crate::request::{Address, Request};

/// How long a call waits out a rate limit or a hiccup before it leaves its notice queued.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename = "notice")]
pub struct Receipt {
    state: State,
    /// Where it is in Slack.
    channel: Option<String>,
    ts: Option<String>,
    /// Why it is queued.
    reason: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Sent,
    Queued,
}

impl Record for Receipt {
    fn show(&self, page: &mut Page) {
        match self.state {
            State::Sent => page.line(Tone::Good, "sent"),
            State::Queued => page.line(Tone::Attention, "queued"),
        };
    }
}

/// A notice's own result, and the failures of older ones that were met on the way.
#[derive(Default, Serialize, Deserialize)]
pub struct Sending {
    is_token_refused: bool,
    own: Option<Result<Receipt>>,
    others: Vec<Error>,
}

impl Sending {
    fn report(self, out: &Out) -> Result<Answer> {
        self.others.iter().for_each(|error| th_cli::report(&error.clone().at("an earlier notice failed")));
        if let Some(receipt) = self.own.transpose()? {
            if let Some(reason) = &receipt.reason {
                th_cli::warn(format_args!(
                    "queued ({reason}); the next call, --flush or th-bridge will send it"
                ));
            }
            out.emit(&receipt);
        }
        Ok(if self.others.is_empty() { Answer::Yes } else { Answer::Trouble })
    }
}

pub enum Desk {
    Direct(Box<Direct>),
    Runner(PathBuf),
}

impl Desk {
    /// Refuses at once if there is nowhere to send to, and not hours into a pipeline.
    pub fn open(team: Option<&Path>, address: &Address) -> Result<Desk> {
        if let Some(spool) = th_spool::of_this_box(team) {
            return Ok(Desk::Runner(spool));
        }
        let direct = Direct::open(team)?;
        direct.targets(address, Origin::from_env(), false)?;
        Ok(Desk::Direct(direct.into()))
    }

    pub fn send(&self, request: Request, out: &Out) -> Result<Answer> {
        match self {
            Desk::Runner(spool) => th_spool::ask::<Sending>(spool, "th-notify", &request)?.report(out),
            Desk::Direct(direct) => {
                let targets = direct.targets(&request.address, Origin::from_env(), false)?;
                direct.post_or_withdraw(&request.into_notice()?, &targets)?.report(out)
            }
        }
    }

    /// `origin` is where the notice's subject came from, and so its default place.
    pub fn send_notice(
        &self,
        address: &Address,
        origin: Option<Origin>,
        notice: Notice,
        out: &Out,
    ) -> Result<Answer> {
        match self {
            Desk::Runner(_) => self.send(
                Request { address: address.clone(), text: notice.text, key: notice.key, files: Vec::new() },
                out,
            ),
            // Nobody will send a record again, so it stays queued whatever is wrong with the token.
            Desk::Direct(direct) => {
                let targets = direct.targets(address, origin.or_else(Origin::from_env), false)?;
                if address.channel.is_none() && direct.is_told_by_another_host(&notice) {
                    return Ok(Answer::Yes);
                }
                direct.see_off(Some(&direct.add(&notice, &targets)?))?.report(out)
            }
        }
    }

    /// Gives what is queued another try.
    pub fn retry(&self, out: &Out) -> Answer {
        let Desk::Direct(direct) = self else { return Answer::Yes };
        direct.see_off(None).and_then(|sending| sending.report(out)).unwrap_or_else(|error| {
            th_cli::report(&error);
            Answer::Trouble
        })
    }
}

/// An agent may speak where its work came from, and where the team's notices go. Any other channel
/// might be read by outsiders.
pub fn serve_agent(caller: Caller<Request>) -> Result<Sending> {
    let (direct, address) = (Direct::open(Some(&caller.team))?, &caller.request.address);
    let own = caller.origin.as_ref().map(|origin| origin.channel.as_str());
    let default = direct.destinations.config.as_ref().and_then(|config| config.default_destination());
    let is_allowed = |channel: &String| {
        own.into_iter()
            .chain(default)
            .any(|place| place.trim_start_matches('#') == channel.trim_start_matches('#'))
    };
    if !address.channel.iter().all(is_allowed) {
        return Err(Error::refused(
            "beyond-rights",
            "an agent can post only in its own thread and the team's own channel",
        )
        .hint("leave out --channel"));
    }
    let targets = direct.targets(address, caller.origin.clone(), true)?;
    // Another conversation's agent may well think of the same key.
    let scope = serde_json::json!([caller.origin, caller.task]);
    let key = caller.request.key.as_ref().map(|key| format!("{scope} {key}"));
    direct.post_or_withdraw(&Request { key, ..caller.request }.into_notice()?, &targets)
}

pub struct Direct {
    team: Team,
    destinations: Destinations,
    outbox: Outbox,
    journal: OnceLock<Result<Journal>>,
}

impl Direct {
    pub fn open(team: Option<&Path>) -> Result<Direct> {
        let team = Team::find_or_solo(team)?;
        Ok(Direct {
            destinations: Destinations::of(&team, &Secrets::of(&team)?)?,
            outbox: Outbox::open(&team)?,
            journal: OnceLock::new(),
            team,
        })
    }

    fn journal(&self) -> Result<&Journal> {
        self.journal.get_or_init(|| Journal::open(&self.team)).as_ref().map_err(Error::clone)
    }

    /// If the journal stays away, a notice twice is better than none.
    fn is_told_by_another_host(&self, notice: &Notice) -> bool {
        let is_ours = |key: &String| self.journal()?.patient().is_ours_to_tell(&self.team, key);
        !self.team.solo && notice.key.as_ref().is_some_and(|key| is_ours(key) == Ok(false))
    }

    /// A notice with an address of its own goes to Slack alone. For an agent the bridge may hold the token.
    fn targets(&self, address: &Address, origin: Option<Origin>, is_for_agent: bool) -> Result<Vec<Target>> {
        let of_task = address.task.as_ref().map(|id| self.journal()?.get(id)).transpose()?;
        let origin = of_task.and_then(|task| task.origin).or(origin);
        let config = self
            .destinations
            .config
            .as_ref()
            .filter(|config| config.bot_token.is_some() || (is_for_agent && origin.is_some()));
        let default = config.and_then(|config| config.default_destination());
        let channel =
            address.channel.as_deref().or(origin.as_ref().map(|origin| origin.channel.as_str())).or(default);
        let inherited = origin
            .as_ref()
            .filter(|origin| channel == Some(&origin.channel))
            .map(|origin| origin.thread.as_str());
        let slack = config
            .and(channel)
            .map(|channel| Target::slack(channel, address.thread.as_deref().or(inherited)));
        let is_addressed = address.channel.is_some() || address.thread.is_some();
        let targets: Vec<Target> =
            slack.into_iter().chain(self.destinations.besides_slack().filter(|_| !is_addressed)).collect();
        match (config, channel) {
            (Some(_), None) => Err(Error::new("no-destination", "there is no channel to post in")
                .hint("pass --channel, or set SLACK_NOTIFY_CHANNEL or SLACK_ALLOWED_USER_IDS")),
            _ if targets.is_empty() => Err(Error::new(
                "no-destination",
                "there is nowhere to send this: Slack is off, or SLACK_BOT_TOKEN is not set",
            )
            .hint("set that token in the environment or configs/.env, or set `notify` in configs/team.yaml")),
            _ => Ok(targets),
        }
    }

    fn add(&self, notice: &Notice, targets: &[Target]) -> Result<String> {
        self.outbox.prune()?;
        self.outbox.add(notice, targets)
    }

    /// A caller who is told of a failure will send the notice again.
    fn post_or_withdraw(&self, notice: &Notice, targets: &[Target]) -> Result<Sending> {
        let key = self.add(notice, targets)?;
        let sending = self.see_off(Some(&key))?;
        if let Some(Err(error)) = sending.own.as_ref().filter(|_| sending.is_token_refused) {
            self.outbox.withdraw(&key, error)?;
        }
        Ok(sending)
    }

    /// Delivers what can go, and waits a little for the notice `key`, or with none for all.
    fn see_off(&self, key: Option<&str>) -> Result<Sending> {
        let (mut courier, deadline) =
            (Courier::new(&self.outbox, &self.destinations), Instant::now() + PATIENCE);
        let (mut others, mut delay) = (Vec::new(), None);
        loop {
            let round = courier.deliver(&[Route::Slack, Route::Others])?;
            others.extend(
                round
                    .failed
                    .into_iter()
                    .filter(|(failed, _)| Some(failed.as_str()) != key)
                    .map(|(_, error)| error),
            );
            delay = round.delay.or(delay);
            if let Some(Failure::Unauthorized(error)) = delay {
                let own = Some(Err(error.at("SLACK_BOT_TOKEN")));
                return Ok(Sending { own, others, is_token_refused: true });
            }
            let standing = key.map_or(Ok(None), |key| self.outbox.standing(key))?;
            // With nothing for this courier to retry, another process is the one to wait for.
            let wait = round.retry_in.or(key.map(|_| Duration::from_millis(5)));
            let is_hopeful = !matches!(delay, Some(Failure::Unreachable(_)))
                && standing.as_ref().is_none_or(|standing| *standing == Standing::Queued);
            match wait.filter(|wait| is_hopeful && Instant::now() + *wait < deadline) {
                Some(wait) => std::thread::sleep(wait),
                None => {
                    let own = standing.map(|standing| receipt(standing, delay));
                    return Ok(Sending { own, others, ..Sending::default() });
                }
            }
        }
    }

    pub fn flush(&self, out: &Out) -> Result<Answer> {
        let keys = self.outbox.queued()?;
        let mut answer = self.see_off(None)?.report(out)?;
        for key in keys {
            if let Some(Ok(receipt)) = self.outbox.standing(&key)?.map(|standing| receipt(standing, None)) {
                answer = answer.max((receipt.state == State::Sent).into());
                Sending { own: Some(Ok(receipt)), ..Sending::default() }.report(out)?;
            }
        }
        Ok(answer)
    }
}

fn receipt(standing: Standing, delay: Option<Failure>) -> Result<Receipt> {
    match standing {
        Standing::Sent(place) => {
            let (channel, ts) = place.map(|(channel, ts)| (channel, ts.0)).unzip();
            Ok(Receipt { state: State::Sent, channel, ts, reason: None })
        }
        Standing::Queued => {
            let reason = delay.map_or("it cannot go yet".into(), |delay| delay.to_string());
            Ok(Receipt { state: State::Queued, channel: None, ts: None, reason: Some(reason) })
        }
        Standing::Failed(error) => Err(error),
    }
}
