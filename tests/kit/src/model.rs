//! The real agent CLIs, pointed at a scripted model on loopback. `tests/mock-model --help` explains
//! the steps of a script.

use serde_json::{Value, json};

use crate::{Running, World, repository};

pub struct Model {
    log: std::path::PathBuf,
    _server: Running,
}

impl World {
    /// With the team `tigers`, whose persona `chief` is this vendor's real CLI, and `fields` besides.
    pub fn with_cli(vendor: &str, fields: &str) -> World {
        let interfaces = std::fs::read_to_string("/proc/net/route").unwrap();
        assert!(interfaces.lines().count() <= 1, "agent CLIs are run with no network: use tests/isolated");
        let world = World::bare();
        world
            .sh(&format!("th-init --team tigers --persona chief --vendor {vendor} --project shop --yes"))
            .ok();
        if !fields.is_empty() {
            world.personas(&[&format!("name: chief, vendor: {vendor}, {fields}")]);
        }
        world
    }

    /// Starts a model with this script, and logs every CLI in to it with a dummy. `$W` in the script
    /// becomes the world's folder.
    pub fn model(&mut self, steps: &[Value]) -> Model {
        let root = self.dir.path().display().to_string();
        self.write(
            "script.jsonl",
            &steps.iter().map(|step| format!("{step}\n").replace("$W", &root)).collect::<String>(),
        );
        self.write("requests.jsonl", "");
        let program = repository().join("tests/mock-model");
        let mut server = self.start(&format!(
            "exec python3 '{}' --script $W/script.jsonl --log $W/requests.jsonl",
            program.display()
        ));
        let url = server.next_line().expect("the mock model starts");

        let provider = json!({"options": {"baseURL": format!("{url}/v1")}});
        let opencode = json!({"enabled_providers": ["anthropic"], "model": "anthropic/claude-sonnet-4-6", "provider": {"anthropic": provider}});
        self.write("home/.config/opencode/opencode.json", &opencode.to_string());
        self.write(
            "home/.local/share/opencode/auth.json",
            r#"{"anthropic": {"type": "api", "key": "CANARY-opencode-login"}}"#,
        );
        self.write("home/.codex/auth.json", r#"{"OPENAI_API_KEY": "CANARY-codex-login"}"#);
        self.write("home/.codex/config.toml", &include_str!("codex.toml").replace("$URL", &url));
        let login = json!({"accessToken": "CANARY-claude-login", "expiresAt": 9e12, "scopes": ["user:inference"], "subscriptionType": "max"});
        self.write("home/.claude/.credentials.json", &json!({"claudeAiOauth": login}).to_string());
        for (name, value) in [
            ("ANTHROPIC_BASE_URL", url.as_str()),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("CLAUDE_CODE_MAX_RETRIES", "1"),
            ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
            ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
            ("npm_config_offline", "true"),
        ] {
            self.set_env(name, value);
        }
        Model { log: self.path("requests.jsonl"), _server: server }
    }
}

impl Model {
    /// The requests for a completion so far, each with its `headers` and `body`.
    pub fn requests(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(&self.log).unwrap();
        let all = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        all.filter(|request| request["step"].is_object()).collect()
    }

    /// Everything in the latest request's body, which holds its whole conversation.
    pub fn heard(&self) -> String {
        self.requests().last().expect("the model was asked something")["body"].to_string()
    }
}

pub fn say(text: &str) -> Value {
    json!({"say": text})
}

pub fn shell(command: &str) -> Value {
    json!({"shell": command})
}
