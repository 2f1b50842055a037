//! A team's Slack settings, which are among its secrets.

use th_error::{Error, Result};
use th_team::Secrets;

use crate::Client;

/// The bot's scopes: exactly what is used, and what for.
pub const SCOPES: [&str; 11] = [
    // Hearing mentions, and answering.
    "app_mentions:read",
    "chat:write",
    // Hearing DMs and replies in threads, catching up, and looking for a post whose answer was lost.
    "im:history",
    "channels:history",
    "groups:history",
    // Finding the conversations to catch up on, and a channel by its name.
    "im:read",
    "channels:read",
    "groups:read",
    // Opening the operator's DM.
    "im:write",
    // Attachments, in and out.
    "files:read",
    "files:write",
];

#[derive(Clone)]
pub struct Config {
    pub api_url: String,
    pub bot_token: Option<String>,
    pub app_token: Option<String>,
    /// The first is the operator.
    pub allowed_users: Vec<String>,
    pub notify_channel: Option<String>,
}

impl Config {
    pub const TOKENS: [&str; 2] = ["SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"];

    pub fn from(secrets: &Secrets) -> Result<Config> {
        let listed = secrets.get("SLACK_ALLOWED_USER_IDS").unwrap_or_default().to_uppercase();
        let allowed_users: Vec<String> =
            listed.split([',', ';', ' ', '\t']).filter(|id| !id.is_empty()).map(String::from).collect();
        let is_member_id =
            |id: &&String| id.starts_with(['U', 'W']) && id.chars().all(|c| c.is_ascii_alphanumeric());
        if let Some(odd) = allowed_users.iter().find(|id| !is_member_id(id)) {
            return Err(Error::new(
                "bad-config",
                format!("SLACK_ALLOWED_USER_IDS holds `{odd}`, which is not a member id"),
            )
            .hint("use ids such as U012AB3CD: in Slack, open a profile and choose Copy member ID"));
        }
        let token = |name: &str, prefix: &str| match secrets.get(name) {
            Some(token) if !(token.starts_with(prefix) && token.chars().all(|c| c.is_ascii_graphic())) => {
                Err(Error::new("bad-config", format!("{name} is not a token that starts with {prefix}"))
                    .hint(TOKEN_HINT))
            }
            token => Ok(token),
        };
        let api_url = secrets.get("SLACK_API_URL").unwrap_or("https://slack.com/api/".into());
        Ok(Config {
            api_url: format!("{}/", api_url.trim_end_matches('/')),
            bot_token: token(Config::TOKENS[0], "xoxb-")?,
            app_token: token(Config::TOKENS[1], "xapp-")?,
            allowed_users,
            notify_channel: secrets.get("SLACK_NOTIFY_CHANNEL"),
        })
    }

    pub fn bot(&self) -> Option<Client> {
        self.bot_token.as_deref().map(|token| Client::new(&self.api_url, token))
    }

    /// Where a notice goes when nothing says otherwise: a channel, or the operator's DM.
    pub fn default_destination(&self) -> Option<&str> {
        self.notify_channel.as_deref().or(self.allowed_users.first().map(String::as_str))
    }
}

pub const TOKEN_HINT: &str =
    "copy the token from the app's page at https://api.slack.com/apps into configs/.env";
