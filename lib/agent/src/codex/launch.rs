//! The settings that hold Codex inside the fence.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;
use th_proc::Spec;
use th_team::Billing;

use crate::{Launch, strings};

/// The one entry of `disallowed_tools` that Codex can enforce.
pub const WEB_SEARCH: &str = "WebSearch";
const TOOL_FEATURES: [&str; 13] = [
    "code_mode_host",
    "shell_tool",
    "unified_exec",
    "view_image",
    "multi_agent",
    "apps",
    "plugins",
    "goals",
    "sleep_tool",
    "tool_suggest",
    "image_generation",
    "browser_use",
    "computer_use",
];

/// Values are TOML, whose strings and lists are written as JSON's are.
pub fn launch(launch: &Launch) -> Spec {
    let Launch { persona, sandbox, .. } = launch;
    let untrusted = [&sandbox.area.dir, &sandbox.area.project].into_iter().chain(&sandbox.area.writable);
    let mut settings = vec![
        // A trusted folder's own config could widen the box. Codex also records trust unless told.
        format!("projects={}", table(untrusted.map(|dir| (dir.as_path(), r#"{trust_level="untrusted"}"#)))),
        // A login shell would drop the fleet from the PATH.
        "allow_login_shell=false".into(),
        "features.omit_skill_descriptions=false".into(),
    ];
    if persona.billing == Billing::Api {
        // So that the key we hand over never replaces the operator's stored login.
        settings.push(r#"cli_auth_credentials_store="ephemeral""#.into());
    }
    let is_offline = sandbox.fence.as_ref().is_some_and(|fence| !fence.network);
    if !launch.has_tools {
        settings.extend(TOOL_FEATURES.map(|feature| format!("features.{feature}=false")));
        settings.push("agents.enabled=false".into());
    }
    if is_offline
        || !launch.has_tools
        || persona.rights.disallowed_tools.iter().any(|tool| tool == WEB_SEARCH)
    {
        settings.push(r#"web_search="disabled""#.into());
    }
    match &sandbox.fence {
        _ if !launch.has_tools => settings.push(r#"default_permissions=":read-only""#.into()),
        None => settings.push(r#"default_permissions=":danger-full-access""#.into()),
        Some(fence) => {
            // What lies outside the writable folders is read-only without being named.
            let read_only: Vec<_> =
                fence.read_only.iter().filter(|path| fence.exposes(path)).cloned().collect();
            let rights =
                [(&fence.writable, r#""write""#), (&read_only, r#""read""#), (&fence.hidden, r#""deny""#)];
            let paths = rights
                .into_iter()
                .flat_map(|(paths, right)| paths.iter().map(move |path| (path.as_path(), right)));
            let filesystem = table([(Path::new(":root"), r#""read""#)].into_iter().chain(paths));
            let reach = if is_offline { "" } else { r#",allow_local_binding=true,domains={"*"="allow"}"# };
            settings.extend([
                r#"default_permissions="th""#.into(),
                // Always through its proxy. Without that, "off" forbids even a test's own loopback server,
                // and "on" opens every daemon's unix socket.
                format!("permissions.th={{filesystem={filesystem},network={{enabled=true{reach}}}}}"),
                "features.network_proxy=true".into(),
                format!("shell_environment_policy.exclude={}", json!(launch.withheld_names())),
                // The snapshot is a file of the whole environment, key included.
                "features.shell_snapshot=false".into(),
            ]);
        }
    }
    let options = settings.into_iter().flat_map(|setting| ["-c".into(), setting]);
    launch.cli(strings(["codex", "app-server"]).into_iter().chain(options).collect())
}

/// An inline table. Of two entries for one path, the later wins.
fn table<'a>(entries: impl Iterator<Item = (&'a Path, &'a str)>) -> String {
    let distinct: BTreeMap<&Path, &str> = entries.collect();
    let entries: Vec<String> =
        distinct.into_iter().map(|(path, value)| format!("{}={value}", json!(path))).collect();
    format!("{{{}}}", entries.join(","))
}
