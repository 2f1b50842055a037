//! The flags and settings that hold Claude Code inside the fence.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use th_error::{Cannot, Result};
use th_proc::Spec;
use th_proc::confine::{Confinement, Fence};

use crate::{Launch, strings};

/// Tools that stay inside the box. Subagents are not among them: they can make git worktrees.
const BOXED_TOOLS: &str = "Bash,Read,Edit,Write,Grep,Glob,Skill";
const WEB_TOOLS: [&str; 2] = ["WebFetch", "WebSearch"];

pub fn launch(launch: &Launch) -> Result<Spec> {
    let Launch { persona, sandbox, .. } = launch;
    let mut argv = strings([
        "claude",
        "-p",
        "--verbose",
        "--input-format",
        "stream-json",
        "--output-format",
        "stream-json",
    ]);
    // No settings, hooks or MCP servers from the worktree, where an agent could have planted them.
    argv.extend(strings(["--setting-sources", "", "--strict-mcp-config"]));
    // Requests for permission come to us. `bypassPermissions` would be refused under root.
    argv.extend(strings(["--permission-mode", "default", "--permission-prompt-tool", "stdio"]));
    // Otherwise a resumed conversation keeps the instructions that it began with.
    argv.extend(strings(["--system-prompt-snapshot", "off"]));
    let mut option = |flag: &str, value: Option<&str>| {
        argv.extend(value.into_iter().flat_map(|value| strings([flag, value])))
    };

    let file = sandbox.scratch().join("instructions.md");
    fs::write(&file, launch.instructions).cannot("write", file.display())?;
    option("--append-system-prompt-file", file.to_str());
    if let Some(skills) = &launch.skills {
        // As a plugin, because `--add-dir` would make the team's folder writable.
        let plugin = sandbox.scratch().join("team");
        fs::create_dir(&plugin)
            .and_then(|()| symlink(skills, plugin.join("skills")))
            .cannot("create", plugin.display())?;
        option("--plugin-dir", plugin.to_str());
    }
    option("--model", persona.model.as_deref());
    option("--resume", launch.resume);

    let mut settings =
        json!({"permissions": {"allow": ["Bash", "Read", "Edit"], "deny": persona.rights.disallowed_tools}});
    if !launch.has_tools {
        option("--tools", Some(""));
    } else if let Some(fence) = &sandbox.fence {
        let web = if fence.network { format!(",{}", WEB_TOOLS.join(",")) } else { String::new() };
        option("--tools", Some(&format!("{BOXED_TOOLS}{web}")));
        settings = confining(launch, fence);
    }
    if let Some((program, flag)) = &launch.file_hook {
        let command = shlex::try_join([&*program.to_string_lossy(), flag]).expect("paths hold no NUL");
        let hooks = json!([{"type": "command", "command": command}]);
        settings["hooks"] = json!({"PostToolUse": [{"matcher": "Read|Edit|Write", "hooks": hooks}]});
    }
    option("--settings", Some(&settings.to_string()));

    let mut spec = launch.cli(argv);
    spec.confinement = sandbox.fence.as_ref().map(|fence| out_of_the_checkout(launch, fence)).transpose()?;
    // A background task would outlive its turn, and automatic memory is written outside the box.
    let switches =
        ["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "CLAUDE_CODE_DISABLE_AUTO_MEMORY", "DISABLE_AUTOUPDATER"];
    spec.env.extend(switches.map(|name| (name.into(), "1".into())));
    Ok(spec)
}

/// Claude Code follows a worktree back to the operator's checkout, and makes folders there and in `.git`.
fn out_of_the_checkout(launch: &Launch, fence: &Fence) -> Result<Confinement> {
    let home = th_team::dirs::home()?;
    let is_needed =
        |dir: &&PathBuf| home.starts_with(dir) || fence.writable.iter().any(|own| own.starts_with(dir));
    let folders = [&launch.sandbox.area.project].into_iter().chain(&fence.read_only);
    Ok(Confinement::keeping_out_of(folders.filter(|dir| dir.is_dir() && !is_needed(dir)).cloned().collect()))
}

/// Commands are held by the `sandbox` half, and the file tools by the `permissions` half.
fn confining(launch: &Launch, fence: &Fence) -> Value {
    let area = &launch.sandbox.area;
    // Claude Code would otherwise let commands write to the folder that it runs in.
    let read_only: Vec<PathBuf> =
        fence.read_only.iter().chain(area.writable.is_none().then_some(&area.dir)).cloned().collect();
    let mut allow = strings(["Bash", "Read", "Grep", "Glob", "Skill"]);
    allow.extend(WEB_TOOLS.into_iter().filter(|_| fence.network).map(String::from));
    allow.extend(rules("Edit", &fence.writable));
    let mut deny = launch.persona.rights.disallowed_tools.clone();
    deny.extend(rules("Edit", &read_only).chain(rules("Read", &fence.hidden)));
    let withheld: Vec<Value> =
        launch.withheld_names().into_iter().map(|name| json!({"name": name, "mode": "deny"})).collect();
    json!({
        "sandbox": {
            "enabled": true,
            "failIfUnavailable": true,
            "allowUnsandboxedCommands": false,
            "filesystem": {"allowWrite": fence.writable, "denyWrite": read_only, "denyRead": fence.hidden},
            "network": {"allowedDomains": if fence.network { &["*"][..] } else { &[] }},
            "credentials": {"envVars": withheld},
        },
        "permissions": {"allow": allow, "deny": deny},
    })
}

/// Rules are `.gitignore` patterns, in which an absolute path starts with two slashes.
fn rules<'a>(tool: &'a str, paths: &'a [PathBuf]) -> impl Iterator<Item = String> + 'a {
    let literal = |path: &Path| {
        let escape = |c| ["*?[]\\".contains(c).then_some('\\'), Some(c)];
        path.to_string_lossy().chars().flat_map(escape).flatten().collect::<String>()
    };
    paths
        .iter()
        .map(move |path| format!("{tool}(/{}{})", literal(path), if path.is_dir() { "/**" } else { "" }))
}

/// Whether `file` is in the box by a path with no link in it, and is not one of Claude Code's own settings.
pub fn is_ordinary_work(fence: &Fence, file: &Path) -> bool {
    let is_plain = file.is_absolute() && !file.ancestors().any(Path::is_symlink);
    let is_special =
        |part: &std::ffi::OsStr| ["..", ".git", ".claude", ".mcp.json"].iter().any(|name| part == *name);
    let inner = fence.writable.iter().find_map(|dir| file.strip_prefix(dir).ok());
    is_plain
        && inner.is_some_and(|inner| !inner.iter().any(is_special))
        && !fence.read_only.iter().chain(&fence.hidden).any(|kept| file.starts_with(kept))
}
