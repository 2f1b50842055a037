//! The mock Slack. `tests/slack/driver/mock-slack --help` describes its workspace and its controls.

use serde_json::{Value, json};

use crate::{Running, World, repository, wait_until};

pub struct Slack {
    pub url: String,
    _server: Running,
}

impl World {
    /// Starts a Slack, and gives `team` its tokens, with Alice and Bob as the listed users.
    pub fn slack_for(&self, team: &str) -> Slack {
        let mut server =
            self.start(&format!("exec python3 '{}/tests/slack/driver/mock-slack'", repository().display()));
        let url =
            server.next_line().unwrap_or_else(|| panic!("the mock Slack needs aiohttp: {}", server.stderr()));
        let secrets = format!(
            "SLACK_API_URL={url}/api\nSLACK_BOT_TOKEN=xoxb-mock\nSLACK_APP_TOKEN=xapp-mock\nSLACK_ALLOWED_USER_IDS=U0ALICE, U0BOB\n"
        );
        self.write(&format!("{team}/configs/.env"), &secrets);
        let slack = Slack { url, _server: server };
        // Everything is tested with no more than the manifest asks for.
        let manifest = &self.sh("th-init manifest").ok().one("manifest")["manifest"];
        let events = &manifest["settings"]["event_subscriptions"]["bot_events"];
        slack.act("settings", json!({"scopes": manifest["oauth_config"]["scopes"]["bot"], "events": events}));
        slack
    }

    /// Starts `th-bridge` with these arguments, and waits until it is connected.
    pub fn bridge(&self, slack: &Slack, args: &str) -> Running {
        let known = slack.list("connections").len();
        let bridge = self.start(&format!("exec th-bridge {args}"));
        wait_until("the bridge connects", || slack.list("connections").len() > known);
        bridge
    }
}

impl Slack {
    pub fn act(&self, name: &str, fields: Value) -> Value {
        let mut answer = ureq::post(format!("{}/_test/{name}", self.url)).send(fields.to_string()).unwrap();
        serde_json::from_reader(answer.body_mut().as_reader()).unwrap()
    }

    pub fn list(&self, name: &str) -> Vec<Value> {
        let mut answer = ureq::get(format!("{}/_test/{name}", self.url)).call().unwrap();
        serde_json::from_slice(&answer.body_mut().with_config().limit(u64::MAX).read_to_vec().unwrap())
            .unwrap()
    }

    pub fn fail(&self, method: &str, mode: &str, count: u32) {
        self.act("fail", json!({"method": method, "mode": mode, "count": count}));
    }

    pub fn remove_scope(&self, scope: &str) {
        let mut scopes: Vec<Value> =
            serde_json::from_value(self.act("settings", json!({}))["scopes"].take()).unwrap();
        scopes.retain(|other| other != scope);
        self.act("settings", json!({"scopes": scopes}));
    }

    /// Alice writes in her DM, unless `fields` says otherwise. Returns her message.
    pub fn write(&self, text: &str, mut fields: Value) -> Value {
        fields["text"] = text.into();
        self.act("message", fields)
    }

    /// Alice replies in the thread of `to`.
    pub fn reply(&self, to: &Value, text: &str) -> Value {
        self.write(text, json!({"channel": to["channel"], "thread_ts": thread_of(to)}))
    }

    /// The bot's messages that have not been deleted.
    pub fn posts(&self) -> Vec<Value> {
        self.list("messages")
            .into_iter()
            .filter(|message| message["user"] == "U0BOT" && message["deleted"] != true)
            .collect()
    }

    pub fn texts(&self) -> Vec<String> {
        self.posts().iter().map(text_of).collect()
    }

    /// Waits for the bot's `count`th post in the thread of `to`, and returns the texts of all so far.
    #[track_caller]
    pub fn answers(&self, to: &Value, count: usize) -> Vec<String> {
        let in_thread = || {
            self.posts()
                .iter()
                .filter(|post| post["thread_ts"] == *thread_of(to))
                .map(text_of)
                .collect::<Vec<_>>()
        };
        wait_until(&format!("{to} has {count} answers"), || in_thread().len() >= count);
        in_thread()
    }

    /// Waits for a post that holds `text`.
    #[track_caller]
    pub fn post_with(&self, text: &str) -> Value {
        let find = || self.posts().into_iter().find(|post| text_of(post).contains(text));
        wait_until(&format!("a post says {text}"), || find().is_some());
        find().unwrap()
    }

    /// The outcome of each call of a method.
    pub fn outcomes(&self, method: &str) -> Value {
        self.list("calls")
            .iter()
            .filter(|call| call["method"] == method)
            .map(|call| call["outcome"].clone())
            .collect()
    }
}

fn thread_of(message: &Value) -> &Value {
    message.get("thread_ts").unwrap_or(&message["ts"])
}

/// What a reader sees of a message.
pub fn text_of(message: &Value) -> String {
    let block = &message["blocks"][0];
    [&block["text"], &block["elements"][0]["text"], &message["text"]]
        .iter()
        .find_map(|text| text.as_str())
        .unwrap_or_default()
        .into()
}

/// The driver's arguments for th, with its defaults throughout, and for tigerharness.
pub const OURS: &str =
    "--setup 'th-init --team team --yes' --bridge 'th-bridge --team team' --notify th-notify";
pub const TIGERHARNESS: &str = "--setup $D/tigerharness/setup --bridge 'python3 -m tigerharness.slack_bridge' \
    --notify 'tigerharness slack-bridge text' --env PYTHONPATH=$D/tigerharness --env TIGERHARNESS_BRIDGES_CONFIG=slack-bridge.yaml";

/// Runs one of the driver's scenarios, and returns its result.
pub fn drive(bridge: &str, scenario: &str) -> Value {
    let (world, driver) = (World::bare(), repository().join("tests/slack/driver"));
    // Not through `World::sh`, since the longest of them says nothing for minutes.
    let line = format!("python3 \"$D/measure.py\" {bridge} {scenario}");
    let output = world.command("/bin/sh").env("D", driver).args(["-c", &line]).output().unwrap();
    serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{scenario}: {}", String::from_utf8_lossy(&output.stderr)))
}
