//! `th-init manifest`: the Slack app that th-bridge and th-notify need.

use serde_json::json;
use th_cli::{Answer, Args, Out, TEAM, Verb};
use th_error::Result;
use th_slack::SCOPES;
use th_team::Team;

pub const MANIFEST: Verb = Verb {
    name: "manifest",
    operands: "",
    about: "Print the manifest from which to create the team's Slack app.",
    flags: &[],
    examples: &["th-init manifest --text > slack-app.json"],
    run,
};

fn run(args: &Args, out: &Out) -> Result<Answer> {
    let team = Team::find_or_solo(args.path(&TEAM))?;
    let name: String = if team.solo { "th" } else { team.name() }.chars().take(35).collect();
    // A bot's handle takes fewer kinds of character than an app's name.
    let handle: String = name
        .to_lowercase()
        .replace(' ', "-")
        .chars()
        .filter(|c| c.is_ascii_alphanumeric() || "-_.".contains(*c))
        .collect();
    let manifest = json!({
        "display_information": {"name": name, "description": "A team of coding agents, run by th"},
        "features": {
            "bot_user": {"display_name": if handle.contains(char::is_alphanumeric) { &handle } else { "th" }},
            "app_home": {"messages_tab_enabled": true, "messages_tab_read_only_enabled": false},
        },
        "oauth_config": {"scopes": {"bot": SCOPES}},
        "settings": {
            "socket_mode_enabled": true,
            "interactivity": {"is_enabled": true},
            "event_subscriptions": {"bot_events": ["app_mention", "message.im", "message.channels", "message.groups"]},
        },
    });
    out.emit_as([json!({"type": "manifest", "manifest": manifest})], |page| {
        page.block("", &format!("{manifest:#}"));
    });
    Ok(Answer::Yes)
}
