//! OpenCode has no sandbox, so it gets two of ours.
//!
//! Its commands run through a shell of our making, in the ordinary box. The server itself needs its
//! login and the network, so it gets a wider one, and its file tools are kept from what that adds.

use std::fs;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use serde_json::{Value, json};
use th_error::{Cannot, Error, Result};
use th_proc::Spec;
use th_proc::confine::{Confinement, Fence, ShellPrefix};
use th_team::dirs;

use super::Link;
use crate::{Launch, strings};

const AGENT: &str = "th";
const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";
const PASSWORD: &str = "OPENCODE_SERVER_PASSWORD";
/// Folders in which no agent can have planted a link to a secret.
const SYSTEM_FOLDERS: [&str; 4] = ["/usr", "/etc", "/opt", "/nix/store"];
/// OpenCode loads plugins from these even when told to ignore the project's settings.
const PROJECT_SETTINGS: [&str; 3] = [".opencode", "opencode.json", "opencode.jsonc"];

pub fn launch(launch: &Launch, link: &Link) -> Result<Spec> {
    let mut spec = launch.cli(strings(["opencode", "serve", "--hostname", "127.0.0.1", "--port", "0"]));
    let inherited = spec
        .env
        .get(std::ffi::OsStr::new(CONFIG))
        .map(|text| serde_json::from_slice(text.as_encoded_bytes()));
    let config: serde_json::Map<String, Value> = inherited
        .transpose()
        .map_err(|cause| {
            Error::new("bad-config", format!("${CONFIG} is not a JSON object: {cause}"))
                .hint("correct it, or unset it")
        })?
        .unwrap_or_default();
    let mut config = Value::Object(config);
    (config["autoupdate"], config["share"], config["snapshot"]) =
        (false.into(), "disabled".into(), false.into());
    config["skills"] = json!({"paths": Vec::from_iter(&launch.skills)});
    // Nobody would answer its questions, and an agent that repeats itself meets our own limits.
    config["permission"] = json!({"question": "deny", "doom_loop": "allow", "external_directory": "allow"});

    if let Some(fence) = &launch.sandbox.fence {
        let reachable: Vec<PathBuf> =
            fence.writable.iter().chain([&launch.sandbox.area.project]).cloned().collect();
        let system: Vec<PathBuf> =
            SYSTEM_FOLDERS.map(PathBuf::from).into_iter().chain([dirs::attachments()?]).collect();
        let allowed = reachable
            .iter()
            .chain(&launch.skills)
            .chain(&system)
            .map(|dir| (format!("{}/*", dir.display()), "allow".into()));
        // The last rule that matches wins.
        config["permission"]["external_directory"] =
            Value::Object([("*".into(), "ask".into())].into_iter().chain(allowed).collect());
        for tool in ["webfetch", "websearch", "codesearch"].iter().filter(|_| !fence.network) {
            config["permission"][tool] = "deny".into();
        }
        // A subagent goes by its own rules, which the operator's settings may have widened.
        config["permission"]["task"] = "deny".into();
        // Both would run the project's own programs inside the server.
        (config["lsp"], config["formatter"]) = (false.into(), false.into());
        config["shell"] = json!(confined_shell(launch, fence)?);
        spec.confinement = Some(Confinement::of_host(server_fence(launch, fence)?, reachable)?);
    }
    for (tool, pattern) in launch.persona.rights.disallowed_tools.iter().filter_map(|tool| denial(tool)) {
        match (&mut config["permission"][tool], pattern) {
            (rules, None) => *rules = "deny".into(),
            (Value::String(_), Some(_)) => {}
            (rules, Some(pattern)) => rules[pattern] = "deny".into(),
        }
    }
    if !launch.has_tools {
        config["permission"] = json!({"*": "deny"});
    }
    // An agent's rules beat the global ones, so ours are those of an agent that the operator's settings lack.
    config["agent"] = json!({AGENT: {"mode": "primary", "permission": config["permission"]}});
    config["default_agent"] = AGENT.into();
    let variables = [
        (CONFIG, config.to_string()),
        (PASSWORD, link.password().into()),
        ("OPENCODE_SERVER_USERNAME", super::link::USER.into()),
        ("OPENCODE_DISABLE_PROJECT_CONFIG", "1".into()),
    ];
    spec.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
    Ok(spec)
}

/// The permission, and the pattern within it, that an entry of `disallowed_tools` denies.
pub fn denial(entry: &str) -> Option<(&'static str, Option<String>)> {
    const TOOLS: &[&str] =
        &["bash", "read", "edit", "glob", "grep", "task", "skill", "webfetch", "websearch", "todowrite"];
    match entry.strip_suffix(')').and_then(|entry| entry.split_once('(')) {
        Some((tool, pattern)) => {
            tool.eq_ignore_ascii_case("bash").then(|| ("bash", Some(pattern.replace(":*", " *"))))
        }
        None if entry.eq_ignore_ascii_case("write") => Some(("edit", None)),
        None => TOOLS.iter().find(|tool| entry.eq_ignore_ascii_case(tool)).map(|tool| (*tool, None)),
    }
}

fn server_fence(launch: &Launch, commands: &Fence) -> Result<Fence> {
    let mut fence = commands.clone();
    let bases = [
        ("XDG_DATA_HOME", ".local/share"),
        ("XDG_STATE_HOME", ".local/state"),
        ("XDG_CACHE_HOME", ".cache"),
        ("XDG_CONFIG_HOME", ".config"),
    ];
    for (variable, default) in bases {
        let own = dirs::resolve(&dirs::private(dirs::xdg(variable, default)?.join("opencode"))?)?;
        fence.hidden.retain(|secret| !secret.starts_with(&own));
        fence.writable.push(own);
    }
    let area = &launch.sandbox.area;
    let top = area.writable.as_ref().unwrap_or(&area.dir);
    let searched = area.dir.ancestors().take_while(|dir| dir.starts_with(top));
    fence.hidden.extend(searched.flat_map(|dir| PROJECT_SETTINGS.map(|name| dir.join(name))));
    Ok(fence)
}

/// Writes a `bash` that enters the box first.
fn confined_shell(launch: &Launch, fence: &Fence) -> Result<PathBuf> {
    let bash = which::which("bash")
        .map_err(|_| Error::new("missing-program", "OpenCode needs `bash`").hint("install it"))?;
    let hidden_names = launch.withheld_names().into_iter().chain([CONFIG, PASSWORD]);
    let mut words: Vec<String> = strings(["env"]);
    words.extend(hidden_names.flat_map(|name| strings(["-u", name])).chain([bash.display().to_string()]));
    let command = shlex::try_join(words.iter().map(String::as_str)).expect("paths and names hold no NUL");
    let ShellPrefix { command: prefix, orders } = Confinement::of(fence.clone())?.shell_prefix()?;
    let orders = shlex::try_quote(&orders).expect("JSON holds no NUL");
    let script =
        format!("#!/bin/sh\nexport {}={orders}\nexec {prefix} {command} \"$@\"\n", ShellPrefix::VARIABLE);
    let path = launch.sandbox.scratch().join("bash");
    let file = fs::File::options().write(true).create_new(true).mode(0o700).open(&path);
    file.and_then(|mut file| file.write_all(script.as_bytes())).cannot("write", path.display())?;
    Ok(path)
}
