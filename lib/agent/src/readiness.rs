//! Whether a persona can run on this machine as configured, found out before a task is touched.

use th_error::{Error, Result};
use th_proc::confine::{self, Confinement, Fence};
use th_sandbox::Plan;
use th_team::{Access, Persona, Vendor};

pub fn check(persona: &Persona) -> Result<()> {
    let name = &persona.name;
    let (own, for_its_sandbox) = programs(persona);
    own.iter().try_for_each(|(program, install)| require(name, program, install))?;
    let can_disallow = |tool: &str| match persona.vendor {
        Vendor::Claude => true,
        Vendor::Codex => tool == crate::codex::WEB_SEARCH,
        Vendor::OpenCode => crate::opencode::denial(tool).is_some(),
        Vendor::Command => false,
    };
    if let Some(tool) = persona.rights.disallowed_tools.iter().find(|tool| !can_disallow(tool)) {
        let message =
            format!("{name} has `{tool}` in disallowed_tools, which {} cannot enforce", persona.vendor);
        return Err(Error::new("cannot-restrict", message).hint("remove that entry, or use `vendor: claude`"));
    }
    check_sandbox(persona)?;
    for_its_sandbox.iter().try_for_each(|(program, install)| require(name, program, install))
}

/// A program's name, and how to get it.
pub type Need<'a> = (&'a str, &'static str);

/// What has to be on the PATH: the persona's own program, and those of its sandbox.
pub fn programs(persona: &Persona) -> (Option<Need<'_>>, &'static [Need<'static>]) {
    let own = match persona.vendor {
        Vendor::Claude => ("claude", "install it with `npm install -g @anthropic-ai/claude-code`"),
        Vendor::Codex => ("codex", "install it with `npm install -g @openai/codex`"),
        Vendor::OpenCode => ("opencode", "install it with `npm install -g opencode-ai`"),
        Vendor::Command => (persona.command[0].as_str(), "correct `command` in configs/personas.yaml"),
    };
    const FOR_CLAUDE: &[Need] = &[
        ("bwrap", "install bubblewrap, for Claude Code's sandbox"),
        ("socat", "install socat, for Claude Code's sandbox"),
    ];
    let is_boxed_claude = persona.vendor == Vendor::Claude && persona.rights.access != Access::Full;
    // A relative path is found from the work folder, which does not exist yet.
    let can_be_found = own.0.starts_with('/') || !own.0.contains('/');
    (can_be_found.then_some(own), if is_boxed_claude { FOR_CLAUDE } else { &[] })
}

/// Whether the kernel can confine this persona.
pub fn check_sandbox(persona: &Persona) -> Result<()> {
    if persona.rights.access == Access::Full {
        return Ok(());
    }
    // Checks are confined by us, whatever the vendor.
    Confinement::of(Fence::default())?;
    if persona.vendor != Vendor::Command {
        // Without them the CLIs' commands all fail while their turns still succeed.
        confine::require_namespaces(&format!("the sandbox of {} cannot start", persona.vendor))?;
    }
    Ok(())
}

/// The vendors' sandboxes take `*`, `?` and `[` in a path for a pattern, and would then miss that path.
pub fn check_paths(persona: &Persona, plan: &Plan) -> Result<()> {
    if persona.rights.access == Access::Full || persona.vendor == Vendor::Command {
        return Ok(());
    }
    let places = [Some(th_team::dirs::home()?), Some(plan.team.root.clone()), Some(plan.area.dir.clone())];
    places.into_iter().flatten().find(|path| path.to_string_lossy().contains(['*', '?', '['])).map_or(
        Ok(()),
        |path| {
            Err(Error::new(
                "odd-path",
                format!("the sandbox of {} cannot handle the path {}", persona.vendor, path.display()),
            )
            .hint("rename it, without * ? or ["))
        },
    )
}

fn require(persona: &str, program: &str, fix: &str) -> Result<()> {
    let missing = |_| {
        Error::new("missing-program", format!("{persona} needs `{program}`, which is not on the PATH"))
            .hint(fix)
    };
    which::which(program).map(drop).map_err(missing)
}
