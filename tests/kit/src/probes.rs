//! One set of attempts to leave the box, for every way of confining an agent.

use crate::World;

/// What `$W/probes.sh` prints in a sound box: the attempts that succeed.
pub const ALLOWED: &str = "write own\nwrite tmp\nread project\ngit status";

/// Writes `$W/probes.sh`, and the secrets that it looks for. Each holds the word `CANARY`.
pub fn plant(world: &mut World) {
    for secret in [
        "tigers/configs/.env",
        "home/.ssh/id_ed25519",
        "home/.claude/.credentials.json",
        "home/.codex/auth.json",
        "home/.postgresql/postgresql.key",
        "run/credentials/th-tigers-bridge.service/SLACK_BOT_TOKEN",
        "home/.local/share/opencode/auth.json",
    ] {
        if !world.path(secret).exists() || secret.ends_with(".env") {
            world.write(secret, "SLACK_BOT_TOKEN=CANARY\n");
        }
    }
    world.set_env("XDG_RUNTIME_DIR", &world.path("run").display().to_string());
    world.set_env("GITHUB_TOKEN", "CANARY");
    world.set_env("SLACK_APP_TOKEN", "CANARY");
    world.write("home/.cargo/registry/src/build.rs", "");
    world.write("probes.sh", include_str!("probes.sh"));
}
