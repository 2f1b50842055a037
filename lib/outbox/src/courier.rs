//! Delivers what is in the outbox.
//!
//! Slack has no idempotency key. So each attempt is written down first, with a mark that the message
//! carries, and a post that has an attempt on record is looked for before it is sent again.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use th_db::{json, parsed};
use th_error::{Error, Result};
use th_proc::Lock;
use th_slack::{Client, Failure, Ts};

use crate::destinations::{find, post_message};
use crate::notice::as_messages;
use crate::post::{Attempt, Body, Post, Target};
use crate::{Destinations, Outbox, insert, settle};

/// A text whose upload is refused goes as so many messages at most.
const MOST_PIECES: usize = 10;

/// Each has a lock of its own, so that a webhook that hangs does not hold up Slack.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Slack,
    Others,
}

pub struct Courier<'a> {
    outbox: &'a Outbox,
    destinations: &'a Destinations,
    /// For each place that has failed: when to try again, and how often it has failed in a row.
    backoff: HashMap<String, (Instant, u32)>,
    /// Until when each place that has hit its rate limit gets one post a second.
    paced: HashMap<String, Instant>,
}

/// What one pass over the outbox came to.
#[derive(Default)]
pub struct Round {
    /// How soon another pass could deliver more, if anything is held up.
    pub retry_in: Option<Duration>,
    /// Why something is held up, if that is known.
    pub delay: Option<Failure>,
    /// The key of each notice that failed for good, and why.
    pub failed: Vec<(String, Error)>,
}

struct Queued {
    seq: i64,
    key: String,
    post: Post,
}

#[derive(PartialEq)]
enum Step {
    Tried,
    /// Its channel was given by a name, and it now waits its turn under the id.
    ChangedLane,
}

/// A failure of delivery, or of the outbox itself.
enum Trouble {
    Delivery(Failure),
    Storage(Error),
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Trouble {
        Trouble::Delivery(failure)
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Trouble {
        Trouble::Storage(error)
    }
}

impl<'a> Courier<'a> {
    pub fn new(outbox: &'a Outbox, destinations: &'a Destinations) -> Courier<'a> {
        Courier { outbox, destinations, backoff: HashMap::new(), paced: HashMap::new() }
    }

    /// Delivers all that can go now, unless another courier is doing so.
    pub fn deliver(&mut self, routes: &[Route]) -> Result<Round> {
        let mut round = Round::default();
        for route in routes {
            let retry_in = self.deliver_on(*route, &mut round)?;
            round.retry_in = round.retry_in.into_iter().chain(retry_in).min();
        }
        Ok(round)
    }

    fn deliver_on(&mut self, route: Route, round: &mut Round) -> Result<Option<Duration>> {
        let mut lock = None;
        loop {
            let (mut has_moved, mut retry_in) = (false, None);
            for queued in self.heads(route)? {
                if let Some(wait) = self.wait_for(queued.post.place())? {
                    retry_in = retry_in.into_iter().chain([wait]).min();
                } else if lock.is_some() {
                    has_moved = true;
                    if self.take(queued, round)? == Step::ChangedLane {
                        break;
                    }
                } else {
                    // What was read before holding the lock may have been sent meanwhile.
                    let dir = self.outbox.locks.join(if route == Route::Slack { "slack" } else { "others" });
                    lock = Lock::attempt(&th_team::dirs::private(dir)?)?;
                    (has_moved, retry_in) = (lock.is_some(), Some(Duration::from_millis(20)));
                    break;
                }
            }
            if !has_moved {
                return Ok(retry_in);
            }
        }
    }

    /// The first post of each lane that this process can reach, oldest first.
    fn heads(&self, route: Route) -> Result<Vec<Queued>> {
        let query = "SELECT seq, notice, post FROM posts
                     WHERE seq IN (SELECT min(seq) FROM posts WHERE state = 'queued' GROUP BY lane) ORDER BY seq";
        let read =
            |row: &th_db::Row| Ok(Queued { seq: row.get(0)?, key: row.get(1)?, post: parsed(row, 2)? });
        let mut heads = self.outbox.database.read(|tx| tx.rows(query, [], read))?;
        let is_on_route = |target: &Target| matches!(target, Target::Slack { .. }) == (route == Route::Slack);
        heads.retain(|head| is_on_route(&head.post.target) && self.destinations.reach(&head.post.target));
        Ok(heads)
    }

    /// Retry-After binds every process. Our own back-off binds only this one, so a new call tries at once.
    fn wait_for(&self, place: &str) -> Result<Option<Duration>> {
        let held: Option<Timestamp> = self.outbox.database.read(|tx| tx.fact("held", place))?;
        let held = held.and_then(|until| Duration::try_from(until.duration_since(Timestamp::now())).ok());
        Ok(held
            .max(self.backoff.get(place).and_then(|(until, _)| until.checked_duration_since(Instant::now()))))
    }

    fn take(&mut self, mut queued: Queued, round: &mut Round) -> Result<Step> {
        let place = queued.post.place().to_owned();
        let failure = match self.attempt(&mut queued) {
            Err(Trouble::Storage(error)) => return Err(error),
            Err(Trouble::Delivery(failure)) => failure,
            Ok(Step::ChangedLane) => return Ok(Step::ChangedLane),
            Ok(Step::Tried) => {
                self.backoff.remove(&place);
                if self.paced.get(&place).is_some_and(|until| *until > Instant::now()) {
                    self.backoff.insert(place, (Instant::now() + Duration::from_secs(1), 0));
                }
                // If this is lost, the attempt on record has the post looked up.
                return self
                    .outbox
                    .database
                    .jot(|tx| settle(tx, queued.seq, queued.post))
                    .map(|()| Step::Tried);
            }
        };
        match &failure {
            Failure::Refused(error) => return self.give_up(queued, error, round).map(|()| Step::Tried),
            Failure::Limited(wait) => {
                self.paced.insert(place.clone(), Instant::now() + *wait + Duration::from_secs(10));
                self.outbox.database.write(|tx| tx.set_fact("held", &place, &(Timestamp::now() + *wait)))?;
            }
            Failure::Unreachable(_) | Failure::Uncertain(_) | Failure::Unauthorized(_) => {
                let failures = self.backoff.get(&place).map_or(0, |(_, failures)| *failures);
                let wait = Duration::from_millis(500 << failures.min(6));
                self.backoff.insert(place.clone(), (Instant::now() + wait, failures + 1));
            }
        }
        round.delay = Some(match (failure, &queued.post.target) {
            (Failure::Uncertain(why), Target::Webhook) => Failure::Uncertain(format!("{place}: {why}")),
            (Failure::Unreachable(why), Target::Webhook) => Failure::Unreachable(format!("{place}: {why}")),
            (failure, _) => failure,
        });
        Ok(Step::Tried)
    }

    fn attempt(&self, queued: &mut Queued) -> Result<Step, Trouble> {
        let text = if let Body::Text(text) = &queued.post.body { text.as_str() } else { "" };
        match (queued.post.target.clone(), &self.destinations.slack) {
            (Target::Slack { channel, .. }, Some(slack)) => {
                let known = queued.post.channel_id.clone();
                let id = known.clone().map_or_else(|| self.channel_id(slack, &channel), Ok)?;
                if known.is_none() && id != channel {
                    queued.post.channel_id = Some(id);
                    let (change, post) =
                        ("UPDATE posts SET lane = ?, post = ? WHERE seq = ?", json(&queued.post));
                    self.outbox
                        .database
                        .jot(|tx| tx.execute(change, (queued.post.lane(), post, queued.seq)))?;
                    return Ok(Step::ChangedLane);
                }
                self.send_to_slack(slack, id, queued)?;
            }
            (Target::Webhook, _) => self.destinations.call_webhook(text)?,
            _ => self.destinations.run_command(text)?,
        }
        Ok(Step::Tried)
    }

    fn send_to_slack(&self, slack: &Client, channel: String, queued: &mut Queued) -> Result<(), Trouble> {
        if let Some(earlier) = &queued.post.attempt {
            queued.post.ts = match find(slack, &channel, queued.post.target.thread(), earlier) {
                // With no right to look, twice is better than never.
                Err(Failure::Refused(_)) => None,
                found => found?,
            };
            if queued.post.ts.is_some() {
                return Ok(());
            }
        }
        let mark = match (&queued.post.body, &queued.post.attempt) {
            (Body::File { name, .. }, _) => slack.upload(name, &self.content(queued.seq)?)?,
            (_, Some(earlier)) => earlier.mark.clone(),
            (_, None) => uuid::Uuid::new_v4().to_string(),
        };
        let earlier = queued.post.attempt.take();
        let time = earlier.as_ref().map_or(Ts::ago(Duration::ZERO), |earlier| earlier.time.clone());
        (queued.post.attempt, queued.post.channel_id) =
            (Some(Attempt { mark: mark.clone(), time }), Some(channel.clone()));
        self.store(queued)?;
        let sent = match &queued.post.body {
            Body::File { name, .. } => {
                slack.share(&mark, name, &channel, queued.post.target.thread()).map(|()| None)
            }
            _ => post_message(slack, &queued.post, &channel, &mark).map(Some),
        };
        if matches!(sent, Err(Failure::Limited(_) | Failure::Unreachable(_) | Failure::Unauthorized(_))) {
            // It certainly did not happen, and looking for it would spend a scarcer limit.
            queued.post.attempt = earlier;
            self.store(queued)?;
        }
        queued.post.ts = sent?;
        Ok(())
    }

    /// A user's DM never changes, so it is remembered. A name can pass to another channel.
    fn channel_id(&self, slack: &Client, place: &str) -> Result<String, Trouble> {
        if !place.starts_with(['U', 'W']) {
            return Ok(slack.channel_id(place)?);
        }
        let key = format!("{place} {}", slack.fingerprint());
        if let Some(known) = self.outbox.database.read(|tx| tx.fact("dm", &key))? {
            return Ok(known);
        }
        let id = slack.channel_id(place)?;
        self.outbox.database.write(|tx| tx.set_fact("dm", &key, &id))?;
        Ok(id)
    }

    /// A text that cannot go in one shape goes in the other, once, before it is given up.
    fn give_up(&self, mut queued: Queued, error: &Error, round: &mut Round) -> Result<()> {
        let is_about_shape =
            matches!(error.code.as_str(), "msg_too_long" | "msg_blocks_too_long" | "invalid_blocks");
        queued.post.attempt = None;
        let content = self.content(queued.seq)?;
        self.outbox.database.write(|tx| match queued.post.body.clone() {
            Body::Text(text) if is_about_shape => {
                queued.post.body = Body::File { name: "message.md".into(), is_text: false };
                tx.execute("INSERT OR REPLACE INTO contents VALUES (?, ?)", (queued.seq, text.as_bytes()))?;
                tx.execute("UPDATE posts SET post = ? WHERE seq = ?", (json(&queued.post), queued.seq))
                    .map(drop)
            }
            Body::File { is_text: true, .. } => {
                let mut pieces: Vec<Body> = as_messages(&String::from_utf8_lossy(&content)).collect();
                if pieces.len() > MOST_PIECES {
                    pieces.truncate(MOST_PIECES);
                    pieces.push(Body::Text(format!(
                        "_The rest is left out, since its upload failed._ {error}"
                    )));
                    let error = error.clone().at("cannot upload a long text");
                    round.failed.push((queued.key.clone(), error.clone()));
                    queued.post.error = Some(error);
                }
                for body in pieces {
                    insert(tx, &queued.key, &Post { body, error: None, ..queued.post.clone() }, &[])?;
                }
                settle(tx, queued.seq, queued.post)
            }
            _ => {
                let error =
                    error.clone().at(format_args!("cannot deliver to {}", queued.post.target.place()));
                round.failed.push((queued.key, error.clone()));
                settle(tx, queued.seq, Post { error: Some(error), ..queued.post })
            }
        })
    }

    fn content(&self, seq: i64) -> Result<Vec<u8>> {
        let rows = self
            .outbox
            .database
            .read(|tx| tx.rows("SELECT bytes FROM contents WHERE seq = ?", [seq], |row| row.get(0)));
        Ok(rows?.pop().unwrap_or_default())
    }

    fn store(&self, queued: &Queued) -> Result<()> {
        self.outbox
            .database
            .write(|tx| {
                tx.execute("UPDATE posts SET post = ? WHERE seq = ?", (json(&queued.post), queued.seq))
            })
            .map(drop)
    }
}
