//! `th-gate init`: a first policy, from the kind of project.

use std::path::Path;

use serde_json::json;
use th_cli::{Answer, Args, Flag, Out, Tone, Verb};
use th_error::{Cannot, Error, Result};
use th_gate::POLICY_FILE;
use th_team::{dirs, read_optional};

use crate::subject::{self, DIR};

const YES: Flag = Flag::switch("yes", "Write it.").short('y');

pub const INIT: Verb = Verb {
    name: "init",
    operands: "",
    about: "Propose a th-gate.yaml for a Cargo, Gradle, Maven, npm, pytest or Go project.",
    flags: &[DIR, YES],
    examples: &["th-gate init", "th-gate init --yes"],
    run,
};

struct Recipe {
    name: &'static str,
    /// Fetches what the check needs, since the check has no network.
    setup: Option<String>,
    run: String,
    junit: Option<&'static str>,
}

fn run(args: &Args, out: &Out) -> Result<Answer> {
    let dir = subject::folder(args)?;
    let file = dir.join(POLICY_FILE);
    if file.symlink_metadata().is_ok() {
        return Err(Error::refused("exists", format!("{} exists already", file.display())).hint("edit it"));
    }
    let recipes = recipes(&dir);
    if recipes.is_empty() {
        return Err(Error::refused(
            "unknown-project",
            format!("{} is no kind of project that th-gate knows", dir.display()),
        )
        .hint(format!("write `checks: [{{run: COMMAND}}]` into {POLICY_FILE}")));
    }
    let (text, writes) = (policy(&recipes), args.has(&YES));
    if writes {
        dirs::draft(&file, text.as_bytes(), 0o666)?
            .persist_noclobber(&file)
            .cannot("write", file.display())?;
    }
    out.emit_as([json!({"type": "policy", "file": file, "text": text, "written": writes})], |page| {
        let next = if writes {
            "Written. Commit it, since tasks read it from their base commit."
        } else {
            "Write it with --yes."
        };
        page.block("", &text).end().line(Tone::Strong, next);
    });
    Ok(Answer::Yes)
}

fn recipes(dir: &Path) -> Vec<Recipe> {
    let has = |names: &[&str]| names.iter().any(|name| dir.join(name).exists());
    let mentions = |name: &str, word: &str| matches!(read_optional(&dir.join(name)), Ok(Some(text)) if text.contains(word));
    let wrapped =
        |wrapper: &str, plain: &str| if has(&[wrapper]) { format!("./{wrapper}") } else { plain.into() };
    let mut all = Vec::new();
    let mut add = |name, setup: Option<&str>, run: &str, junit| {
        all.push(Recipe { name, setup: setup.map(Into::into), run: run.into(), junit })
    };
    if has(&["Cargo.toml"]) && which::which("cargo-nextest").is_ok() {
        let run = "echo 'profile.default.junit.path = \"junit.xml\"' > \"$TMPDIR/nextest.toml\" && \
                   cargo nextest run --no-fail-fast --tool-config-file \"th:$TMPDIR/nextest.toml\"";
        add("cargo", Some("cargo fetch"), run, Some("target/nextest/default/junit.xml"));
    } else if has(&["Cargo.toml"]) {
        add("cargo", Some("cargo fetch"), "cargo test", None);
    }
    if has(&["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"]) {
        let test = format!(
            "{} --no-daemon --no-build-cache --continue cleanTest test",
            wrapped("gradlew", "gradle")
        );
        add(
            "gradle",
            Some(&format!("({test} || true)")),
            &format!("{test} --offline"),
            Some("**/build/test-results/**/*.xml"),
        );
    } else if has(&["pom.xml"]) {
        let test = format!("{} --batch-mode -Dmaven.test.failure.ignore test", wrapped("mvnw", "mvn"));
        add(
            "maven",
            Some(&format!("({test} || true)")),
            &format!("{test} --offline"),
            Some("**/target/surefire-reports/TEST-*.xml"),
        );
    }
    let install = Some(if has(&["package-lock.json"]) { "npm ci" } else { "npm install" });
    if mentions("package.json", "\"vitest\"") {
        add(
            "vitest",
            install,
            "npx vitest run --reporter=default --reporter=junit --outputFile.junit=vitest.xml",
            Some("vitest.xml"),
        );
    } else if has(&["package.json"]) {
        add("npm", install, "npm test", None);
    }
    if has(&["pytest.ini", "conftest.py", "pyproject.toml", "setup.py", "tox.ini"])
        || mentions("requirements.txt", "pytest")
    {
        let (setup, pytest) =
            if has(&["uv.lock"]) { (Some("uv sync"), "uv run --offline pytest") } else { (None, "pytest") };
        add("pytest", setup, &format!("{pytest} --junitxml=pytest.xml"), Some("pytest.xml"));
    }
    if has(&["go.mod"]) && which::which("gotestsum").is_ok() {
        add("go", Some("go mod download"), "gotestsum --junitfile go.xml -- -count=1 ./...", Some("go.xml"));
    } else if has(&["go.mod"]) {
        add("go", Some("go mod download"), "go test ./...", None);
    }
    all
}

fn policy(recipes: &[Recipe]) -> String {
    let setups: Vec<&str> = recipes.iter().filter_map(|recipe| recipe.setup.as_deref()).collect();
    let setup = if setups.is_empty() { String::new() } else { format!("setup: {}\n", setups.join(" && ")) };
    let check = |Recipe { name, run, junit, .. }: &Recipe| {
        let report = junit
            .map_or("# With no `junit` report, a removed test goes unnoticed.".into(), |path| {
                format!("junit: '{path}'")
            });
        format!("  - name: {name}\n    run: >-\n      {run}\n    {report}\n")
    };
    format!("{setup}checks:\n{}", recipes.iter().map(check).collect::<String>())
}
