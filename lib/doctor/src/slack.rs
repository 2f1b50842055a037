//! The tokens, the scopes and the channel, as Slack sees them. Nothing is posted, and no socket is opened.

use th_error::{Error, Result};
use th_slack::{Client, Config, Failure, Outcome, SCOPES};
use th_team::{SECRETS_FILE, Secrets, Team};

use crate::Check;

pub fn examine(check: &mut Check, team: &Team, secrets: &Secrets) -> Result<String> {
    if !team.settings.slack {
        return Ok("switched off".into());
    }
    let config = Config::from(secrets)?;
    let put_it = format!("put it in {SECRETS_FILE}");
    let Some(bot) = config.bot() else {
        if config.app_token.is_some() {
            check.problem("there is a SLACK_APP_TOKEN, and no SLACK_BOT_TOKEN", put_it);
        }
        return Ok("not set up; `th-init manifest --text` starts you off".into());
    };
    if config.allowed_users.is_empty() {
        let message = "SLACK_ALLOWED_USER_IDS is empty, so nobody is heard";
        let fix = format!("put your member id in {SECRETS_FILE}");
        match config.app_token.is_some() || config.notify_channel.is_none() {
            true => check.problem(message, fix),
            false => check.warn(message, fix),
        }
    }
    let granted = bot.scopes().map_err(|failure| explained("SLACK_BOT_TOKEN", failure))?;
    let lacks =
        |scope: &&str| granted.as_ref().is_some_and(|granted| granted.iter().all(|other| other != scope));
    let missing: Vec<&str> = SCOPES.into_iter().filter(lacks).collect();
    if !missing.is_empty() {
        let fix = "update the app from `th-init manifest --text`, and install it again";
        check.problem(format!("the app lacks the scopes {}", missing.join(", ")), fix);
    }
    match &config.app_token {
        None => check.warn("there is no SLACK_APP_TOKEN, so the team can notify but not listen", put_it),
        Some(token) => {
            let refusal = bot.with_token(token).call("apps.connections.open", &[]).err();
            refusal.into_iter().for_each(|failure| check.fail(explained("SLACK_APP_TOKEN", failure)));
        }
    }
    // Looking up a person's DM would open it.
    let is_a_person = |place: &&str| place.starts_with(['U', 'W']) && !place.contains(char::is_lowercase);
    if let Some(place) = config.notify_channel.as_deref().filter(|place| !is_a_person(place))
        && !is_member(&bot, place).map_err(|failure| explained("SLACK_NOTIFY_CHANNEL", failure))?
    {
        check.problem(
            format!("the bot is not in {place}, or that is archived"),
            "invite it there with /invite",
        );
    }
    Ok(format!(
        "the tokens and scopes are right; notices go to {}",
        config.default_destination().unwrap_or_default()
    ))
}

fn is_member(bot: &Client, place: &str) -> Outcome<bool> {
    let channel = &bot.call("conversations.info", &[("channel", &bot.channel_id(place)?)])?["channel"];
    Ok((channel["is_member"] == true || channel["is_im"] == true) && channel["is_archived"] != true)
}

fn explained(setting: &str, failure: Failure) -> Error {
    match failure {
        Failure::Unauthorized(error) | Failure::Refused(error) => error.at(setting),
        other => Error::new("slack", format!("cannot ask Slack: {other}"))
            .hint("check the network, and SLACK_API_URL if it is set"),
    }
}
