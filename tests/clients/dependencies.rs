//! Real cargo, pip and npm projects: `setup` fetches a dependency, and then the agent and the check
//! use it with no network. The registries are folders served on loopback.

use serde_json::json;
use th_testkit::{Running, World, pick};

/// Serves `$W/registry`, and returns its address.
fn registry(world: &World) -> (Running, String) {
    let mut server = world.start(
        "mkdir -p $W/registry; exec python3 -u -m http.server --bind 127.0.0.1 --directory $W/registry 0",
    );
    let banner = server.next_line().unwrap();
    let url = banner.split(['(', ')']).nth(1).unwrap().to_owned();
    (server, url)
}

/// The project's check passes once the answer is 42, and the agent runs it too.
fn verify(world: &World, setup: &str, check: &str) {
    world.commit(&[("th-gate.yaml", &json!({"setup": setup, "checks": [{"run": check}]}).to_string())]);
    world.agent(&format!(
        "has 'Not done yet' && echo 42 > answer && {{ {check} >&2 || exit 1; }}; echo 'TH: done'"
    ));
    let id = world.new_task("x");
    let ran = world.drive().ok();
    assert_eq!(pick(&ran.one("task"), "verified turns"), json!([true, 2]));
    assert_eq!(world.git(&format!("diff --name-only main th/{id}")), "answer");
    assert!(!world.worktree(&id).exists());
}

#[test]
#[ignore = "needs Python"]
fn cargo() {
    for has_cargo_home in [true, false] {
        let mut world = World::with_agent("");
        let (_server, url) = registry(&world);
        world.write("truth-1.0.0/Cargo.toml", "[package]\nname = 'truth'\nversion = '1.0.0'");
        world.write("truth-1.0.0/src/lib.rs", r#"pub const ANSWER: &str = "42\n";"#);
        let sum = world
            .sh("cd $W; tar czf registry/truth.crate truth-1.0.0; sha256sum registry/truth.crate")
            .ok()
            .stdout;
        world.write("registry/config.json", &json!({"dl": format!("{url}{{crate}}.crate")}).to_string());
        world.write(
            "registry/tr/ut/truth",
            &json!({"name": "truth", "vers": "1.0.0", "deps": [], "cksum": sum[..64], "features": {}})
                .to_string(),
        );
        world.commit(&[
            (".cargo/config.toml", &format!("registries.local.index = 'sparse+{url}'")),
            ("Cargo.toml", "[package]\nname = 'shop'\nedition = '2021'\n[dependencies]\ntruth = { version = '1', registry = 'local' }"),
            ("src/lib.rs", r#"#[test] fn answer() { assert_eq!(include_str!("../answer"), truth::ANSWER); }"#),
            (".gitignore", "target"),
        ]);
        // The toolchain itself, since rustup would look for it in the scratch home.
        world.sh(&format!("ln -s \"$(dirname {})\"/* $W/bin", env!("CARGO"))).ok();
        if has_cargo_home {
            world.write("cargo-home/config.toml", "");
            world.set_env("CARGO_HOME", &world.path("cargo-home").to_string_lossy());
        }
        verify(&world, "cargo fetch", "cargo test");
    }
}

#[test]
#[ignore = "needs Python, and in $TH_TEST_WHEELS the wheels of pytest and six"]
fn pytest() {
    let world = World::with_agent("");
    world.sh(&format!("cp -r '{}' $W/registry", std::env::var("TH_TEST_WHEELS").unwrap())).ok();
    let (_server, url) = registry(&world);
    world.commit(&[
        (
            "test_answer.py",
            "import six\ndef test_answer(): assert six.ensure_str(open('answer', 'rb').read()) == '42\\n'",
        ),
        (".gitignore", "__pycache__"),
    ]);
    verify(
        &world,
        &format!("python3 -m venv .venv && .venv/bin/pip install --no-index --find-links {url} pytest six"),
        ".venv/bin/pytest",
    );
}

#[test]
#[ignore = "needs Python and Node"]
fn npm() {
    let world = World::with_agent("");
    let (_server, url) = registry(&world);
    world.write("package/package.json", r#"{"name": "truth", "version": "1.0.0"}"#);
    world.write("package/index.js", r"module.exports = '42\n'");
    world.sh("cd $W; tar czf registry/truth.tgz package").ok();
    world.commit(&[
        ("package.json", &json!({"scripts": {"test": "node test.js"}, "dependencies": {"truth": format!("{url}truth.tgz")}}).to_string()),
        ("test.js", "require('assert').equal(require('fs').readFileSync('answer', 'utf8'), require('truth'))"),
        (".gitignore", "node_modules"),
    ]);
    verify(&world, "npm install --no-audit --no-update-notifier", "npm test");
}
