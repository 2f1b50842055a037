//! Slack into JSON lines and back. A transport only: it starts no agent and calls no model.
//!
//! A message is in the inbox before it is acknowledged, and leaves it only once its answer is in the
//! outbox. Each team has its own threads: one listens, one catches up, one decides (the desk), one
//! delivers, and one shows progress.

mod agents;
mod attachments;
mod catch_up;
mod commands;
mod desk;
#[cfg(test)]
mod formats;
mod inbox;
mod listen;
mod progress;
mod prompt;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

pub use agents::Agents;
use crossbeam_channel::{Sender, unbounded};
use desk::{Desk, Note};
use inbox::Inbox;
pub use inbox::{take_over_thread, thread_key};
use th_cli::Out;
use th_error::{Error, Result};
use th_journal::Journal;
use th_outbox::{Courier, Destinations, Outbox, Route};
use th_proc::{Lock, Stop};
use th_slack::{Client, Config, Failure, Outcome};
use th_team::{Secrets, Team};

/// One team's bridge, checked and ready to run.
pub struct Bridge {
    team: Team,
    destinations: Destinations,
    config: Config,
    bot: Client,
    app: Client,
    settings_for_child: Vec<(&'static str, String)>,
}

/// What all of one team's threads share.
struct Shared {
    team: Team,
    destinations: Destinations,
    allowed_users: Vec<String>,
    /// So that an agent's notices go where this team's do, whatever the environment says.
    settings_for_child: Vec<(&'static str, String)>,
    slack: Client,
    /// The bot's own user id.
    bot: String,
    inbox: Inbox,
    outbox: Outbox,
    journal: Journal,
    desk: Sender<Note>,
    warned: Mutex<HashSet<String>>,
}

impl Bridge {
    pub fn new(team: Team, secrets: &Secrets) -> Result<Bridge> {
        let destinations = Destinations::of(&team, secrets)?;
        let config = destinations.config.clone().ok_or_else(|| {
            Error::new("bad-config", "this team does not use Slack")
                .hint("remove `slack: false` from configs/team.yaml")
        })?;
        let missing = |name: &str| {
            Error::new("bad-config", format!("{name} is not set"))
                .hint("put it in configs/.env; `th-init manifest --text` starts you off")
        };
        let bot = config.bot().ok_or_else(|| missing("SLACK_BOT_TOKEN"))?;
        let app = bot.with_token(config.app_token.as_deref().ok_or_else(|| missing("SLACK_APP_TOKEN"))?);
        if config.allowed_users.is_empty() {
            return Err(Error::new(
                "bad-config",
                "SLACK_ALLOWED_USER_IDS is empty, so nobody would be heard",
            )
            .hint(
                "put your member id in configs/.env: in Slack, open your profile and choose Copy member ID",
            ));
        }
        let settings_for_child =
            ["SLACK_API_URL", "SLACK_ALLOWED_USER_IDS", "SLACK_NOTIFY_CHANNEL", "TH_NOTIFY_WEBHOOK"]
                .into_iter()
                .filter_map(|name| Some((name, secrets.get(name)?)))
                .collect();
        Ok(Bridge { team, destinations, config, bot, app, settings_for_child })
    }

    /// Slack deals an app's events out among its connections, so two teams cannot share one.
    pub fn shares_an_app_with(&self, other: &Bridge) -> bool {
        (&self.config.api_url, &self.config.app_token) == (&other.config.api_url, &other.config.app_token)
    }

    /// Runs until `stop`, or until Slack refuses the team's tokens.
    pub fn run(self, agents: &Agents, out: &Out, stop: &Stop) -> Result<()> {
        let _only_one = only_bridge(&self.team)?;
        let (inbox, outbox, journal) =
            (Inbox::open(&self.team)?, Outbox::open(&self.team)?, Journal::open(&self.team)?);
        let (desk, notes) = unbounded();
        let name = self.team.name().to_owned();
        let identify = || {
            let outcome = self.bot.call("auth.test", &[]);
            // A machine may boot before its network. Only a refused token is a failure to start.
            if !matches!(outcome, Err(Failure::Unauthorized(_) | Failure::Refused(_))) {
                th_proc::service::alive();
            }
            outcome
        };
        let identity = persist(identify, stop, |why| th_cli::warn(format_args!("{name}: {why}")));
        let Some(identity) = identity.map_err(|error| error.at("SLACK_BOT_TOKEN"))? else { return Ok(()) };
        let Bridge { team, destinations, config, bot: slack, app, settings_for_child } = self;
        let bot = identity["user_id"].as_str().unwrap_or_default().into();
        let shared = Arc::new(Shared {
            team,
            destinations,
            allowed_users: config.allowed_users,
            settings_for_child,
            slack,
            bot,
            inbox,
            outbox,
            journal,
            desk,
            warned: Mutex::default(),
        });
        // Read before the listener starts adding to it.
        let desk = Desk::new(&shared)?;
        // Ends this team's threads, which `stop` alone would not do if only this team fails.
        let over = Stop::default();
        let (announcing, listening) = ((!agents.uses_stdout()).then(|| out.clone()), over.clone());
        shared.spawn(move |shared| {
            if let Err(error) = listen::run(shared, &app, announcing, &listening) {
                shared.tell(Note::Stop(Err(error.at("SLACK_APP_TOKEN"))));
            }
        });
        let stop = stop.clone();
        shared.spawn(move |shared| {
            while !stop.wait(Duration::from_hours(1)) {}
            shared.tell(Note::Stop(Ok(())));
        });
        let others = shared.destinations.besides_slack().next().map(|_| Route::Others);
        let courier = |route| {
            let over = over.clone();
            shared.spawn(move |shared| deliver(shared, route, &over))
        };
        let couriers: Vec<_> = [Route::Slack].into_iter().chain(others).map(courier).collect();
        agents.connect(&shared, out, &over);
        let result = desk.run(&notes, &over);
        shared.outbox.ring();
        couriers.into_iter().for_each(|courier| drop(courier.join()));
        result
    }
}

impl Shared {
    fn spawn(self: &Arc<Shared>, work: impl FnOnce(&Arc<Shared>) + Send + 'static) -> thread::JoinHandle<()> {
        let shared = self.clone();
        thread::spawn(move || work(&shared))
    }

    /// A desk that has gone has no use for it.
    fn tell(&self, note: Note) {
        let _ = self.desk.send(note);
    }

    fn warn(&self, message: impl std::fmt::Display) {
        th_cli::warn(format_args!("{}: {message}", self.team.name()));
    }

    /// For trouble that will be met again and again.
    fn warn_once(&self, message: impl std::fmt::Display) {
        if self.warned.lock().expect("nothing panics under this lock").insert(message.to_string()) {
            self.warn(message);
        }
    }

    fn allows(&self, user: &str) -> bool {
        self.allowed_users.iter().any(|allowed| allowed == user)
    }
}

/// A bridge that has just been killed may take a moment to let go.
fn only_bridge(team: &Team) -> Result<Lock> {
    let dir = team.state_dir()?.join("bridge");
    for _ in 0..200 {
        match Lock::attempt(&dir)? {
            Some(lock) => return Ok(lock),
            None => thread::sleep(Duration::from_millis(5)),
        }
    }
    Err(Error::new("already-running", "another th-bridge serves this team").hint("stop that one first"))
}

/// Repeats a call that is safe to repeat until it works, fails for good, or `stop` is asked (`None`).
fn persist<T>(
    mut call: impl FnMut() -> Outcome<T>,
    stop: &Stop,
    mut complain: impl FnMut(String),
) -> Result<Option<T>> {
    for failures in 0.. {
        let wait = match call() {
            Ok(answer) => return Ok(Some(answer)),
            Err(Failure::Unauthorized(error) | Failure::Refused(error)) => return Err(error),
            Err(Failure::Limited(wait)) => wait,
            Err(Failure::Unreachable(why) | Failure::Uncertain(why)) => {
                if failures == 0 {
                    complain(format!("cannot reach Slack, and will keep trying: {why}"));
                }
                back_off(failures)
            }
        };
        if stop.wait(wait) {
            break;
        }
    }
    Ok(None)
}

/// From a quarter of a second up to sixteen.
fn back_off(failures: u32) -> Duration {
    Duration::from_millis(250 << failures.min(6))
}

/// Delivers the outbox, for every process of the team, with one last round after `over`.
fn deliver(shared: &Shared, route: Route, over: &Stop) {
    let (bell, mut courier) = (shared.outbox.bell(), Courier::new(&shared.outbox, &shared.destinations));
    loop {
        let is_last = over.reason().is_some();
        let round =
            courier.deliver(&[route]).inspect_err(|error| shared.warn_once(error)).unwrap_or_default();
        round.failed.iter().for_each(|(_, error)| shared.warn(error));
        match round.delay {
            None | Some(Failure::Limited(_)) => {}
            Some(Failure::Unauthorized(error)) => {
                return shared.tell(Note::Stop(Err(error.at("SLACK_BOT_TOKEN"))));
            }
            Some(delay) => shared.warn_once(format_args!("messages are queued: {delay}")),
        }
        if is_last {
            return;
        }
        bell.wait_at_most(round.retry_in.unwrap_or(Duration::MAX));
    }
}
