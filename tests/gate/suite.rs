//! A project with a tiny test runner, which writes JUnit and exits 0 whatever happens.

use th_testkit::World;

/// Each file in `tests/` is a script: status 0 passes, 1 fails, 77 is skipped, and any other is an error.
const RUNNER: &str = r#"echo '<testsuite>' > report.xml
for test in tests/*; do
    [ -f "$test" ] || continue
    said=$(sh "$test" 2>&1)
    case $? in 0) how= ;; 1) how="<failure>$said</failure>" ;; 77) how='<skipped/>' ;; *) how='<error/>' ;; esac
    echo "<testcase classname='shop' name='${test#tests/}'>$how</testcase>"
done >> report.xml
echo '</testsuite>' >> report.xml"#;

pub const WANTS_42: &str = "grep -qx 42 answer || { echo the answer is off; exit 1; }";

pub fn add_to(world: &World, more_policy: &str) {
    let policy = format!("checks: [{{name: tests, run: sh run-tests, junit: report.xml}}]\n{more_policy}");
    world.commit(&[
        ("run-tests", RUNNER),
        ("th-gate.yaml", &policy),
        (".gitignore", "report.xml\n"),
        ("tests/one", ""),
        ("tests/two", ""),
    ]);
}
