//! Reading what real test runners and linters write.

use serde_json::{Value, json};
use th_testkit::{Ran, World, assert_has, pick, repository};

use crate::gate;

fn judge(run: &str, keys: &str) -> (World, Ran) {
    let mut world = World::bare();
    world.set_env("R", &repository().join("tests/captures/reports").to_string_lossy());
    world.commit(&[("th-gate.yaml", &format!("checks: [{{run: {}, {keys}}}, {{run: exit 0}}]", json!(run)))]);
    let ran = gate(&world, "");
    (world, ran)
}

#[test]
fn each_runners_outcomes_are_read() {
    for (run, junit, expected) in [
        (
            "cp $R/pytest.xml r",
            "r",
            json!({
                "test_cart#test_total": "passed", "test_cart#test_each[a&b]": "passed", "test_cart#test_each[\\xe9]": "passed",
                "test_cart.TestTax#test_rate": "failed", "test_cart#test_later": "skipped", "test_cart#test_saved": "error",
            }),
        ),
        (
            "cp $R/nextest.xml r",
            "r",
            json!({"shop#total": "passed", "shop#flaky": "passed", "shop#rate": "failed"}),
        ),
        (
            "cp $R/vitest.xml r",
            "r",
            json!({
                "cart.test.js#total": "passed", "cart.test.js#tax > rate": "failed", "cart.test.js#tax > later": "skipped",
            }),
        ),
        (
            "mkdir -p a/b; cp -r $R/maven a/b",
            "'**/maven/TEST-*.xml'",
            json!({
                "shop.CartTest#total": "passed", "shop.CartTest#flaky": "passed", "shop.CartTest#saved": "error",
                "shop.TaxTest#rate": "failed", "shop.TaxTest#later": "skipped",
            }),
        ),
        (
            "cp -r $R/gradle .",
            "gradle",
            json!({
                "shop.CartTest#total()": "passed", "shop.CartTest#[1] a&b": "passed", "shop.CartTest#[1] a&b#2": "passed",
                "shop.CartTest$Taxes#rate()": "failed", "shop.CartTest$Taxes#later()": "skipped", "shop.TaxTest#": "error",
            }),
        ),
        (
            r#"echo '<testsuite name="pytest"><testcase name="r"><failure message="rate &lt;is> off"/></testcase>
            <testcase name="r"><error message="rate &lt;is> off in tear-down"/></testcase></testsuite>' > r"#,
            "r",
            json!({"pytest#r": "error"}),
        ),
        // With nested suites.
        (
            r#"mkdir d; echo '<testsuites><testsuite name="a"><testsuite name="b"><testcase name="x"/><testcase name="r">
            <failure message="rate &lt;is&#62; off"/></testcase><testcase name="r"/></testsuite><testcase name="y"/>
            <system-out><![CDATA[<testcase name="z"/>]]></system-out></testsuite></testsuites>' > d/1.xml; echo > d/x.bin"#,
            "d",
            json!({"b#x": "passed", "b#r": "failed", "b#r#2": "passed", "a#y": "passed"}),
        ),
    ] {
        let (world, ran) = judge(run, &format!("junit: {junit}"));
        let outcomes = world.read(ran.all("receipt")[0]["outcomes"].as_str().unwrap());
        assert_eq!(serde_json::from_str::<Value>(&outcomes).unwrap(), expected);
        assert_has!(ran.one("blocker")["output"], "rate <is> off");
    }
}

#[test]
fn a_go_package_that_does_not_build_is_named() {
    let blocker = judge("cp $R/gotestsum.xml r", "junit: r").1.one("blocker");
    assert_eq!(pick(&blocker, "code subject"), json!(["test-failed", "shop/tax#"]));
    assert_has!(blocker["output"], "[build failed]");
}

#[test]
fn a_test_is_missed_though_it_has_a_namesake_and_a_mended_set_up_is_no_removal() {
    let world = World::bare();
    world.sh(&format!("cp -r {} shop", repository().join("tests/captures/reports/gradle").display())).ok();
    world.sh("rm shop/gradle/*Taxes.xml").ok();
    world.commit(&[("th-gate.yaml", "checks: [{run: cp -r gradle out, junit: out}]"), (".gitignore", "out")]);
    let mended = r#"<testsuite><testcase classname="shop.TaxTest" name="rate()"/></testsuite>"#;
    world.write("shop/gradle/TEST-shop.TaxTest.xml", mended);
    gate(&world, "").ok();

    world.sh("cd shop; rm -r out; sed -i '0,/a&amp;b/{//d}' gradle/*CartTest.xml").ok();
    let blocker = gate(&world, "").exits(1).one("blocker");
    assert_eq!(pick(&blocker, "code subject"), json!(["test-removed", "shop.CartTest#[1] a&b#2"]));
    world.sh("rm -r shop/out").ok();
    gate(&world, "--allow-removing '*a&b'").ok();
}

#[test]
fn a_file_or_block_that_vitest_could_not_start_is_no_test() {
    let world = World::bare();
    let broken = th_testkit::fuzz::capture("reports/vitest-hooks.xml");
    let report = |names: &[&str]| {
        let case = |id: &&str| format!("<testcase classname='{}'/>", id.replace('#', ".test.js' name='"));
        world.write(
            "shop/said",
            &format!("<testsuite>{}</testsuite>", String::from_iter(names.iter().map(case))),
        );
    };
    report(&["c#x"]);
    world.commit(&[("th-gate.yaml", "checks: [{run: cp said r, junit: r}]"), (".gitignore", "r")]);
    world.write("shop/said", &broken);
    // Nothing tells a failed `afterAll` from a test of that name.
    assert_eq!(crate::verb(&world, "red", "").ok().one("red")["tests"], json!(["a.test.js#after"]));

    world.commit(&[]);
    report(&["a#before > x", "a#after > x", "a#twin", "a#twin", "b#x", "c#x"]);
    let blocker = gate(&world, "--allow-removing '*#after'").exits(1).one("blocker");
    assert_eq!(
        pick(&blocker, "code subject"),
        json!(["test-removed", "a.test.js#deep"]),
        "its tests are gone"
    );
}

#[test]
fn tricks_and_oversized_reports_are_refused() {
    for (run, why) in [
        (r#"echo '<!DOCTYPE a [<!ENTITY x SYSTEM "answer">]><testsuite>&x;</testsuite>' > r"#, "DOCTYPE"),
        ("echo '<testsuite><testcase name=\"a\"/>&x;</testsuite>' > r", "unknown entity"),
        ("echo '<html/>' > r", "not a JUnit report"),
        (": > r", "empty or cut off"),
        ("truncate -s 129M r", "over 128 MiB"),
    ] {
        let blocker = judge(run, "junit: r").1.one("blocker");
        assert_eq!(blocker["code"], "report-malformed");
        assert_has!(blocker["message"], why);
    }
    assert_eq!(judge("mkfifo r", "junit: r").1.one("blocker")["code"], "report-missing");
}

#[test]
fn a_blocker_keeps_to_its_budget() {
    let run = "{ echo '<testsuite>'; seq 5000 | sed 's|.*|<testcase name=\"&\"><failure>no</failure></testcase>|'; echo '</testsuite>'; } > r";
    let blocker = judge(run, "junit: r").1.one("blocker");
    assert_has!(blocker["message"], "5000 failing tests");
    let output = blocker["output"].as_str().unwrap();
    assert!(output.len() < 4100 && output.ends_with(" more"), "{output}");
}

#[test]
fn findings_block_by_file_and_line_unless_they_are_advisory() {
    let finding = "src/CartController.java:2: controller-uses-repository: A controller uses";
    let blocker = judge("cp $R/ast-grep.sarif s", "sarif: s").1.exits(1).one("blocker");
    assert_eq!(blocker["code"], "lint-failed");
    assert_has!(blocker["output"], finding);
    let by_its_rule = json!({"runs": [{"tool": {"driver": {"rules": [{"id": "r", "defaultConfiguration": {"level": "error"}}]}}, "results": [{"ruleId": "r"}]}]});
    judge(&format!("echo '{by_its_rule}' > s"), "sarif: s").1.exits(1);
    let receipt =
        judge("cp $R/ast-grep.sarif s; exit 1", "sarif: s, advisory: true").1.ok().all("receipt").remove(0);
    assert_eq!(pick(&receipt, "passed advisory"), json!([false, true]));
    assert_has!(receipt["notes"], finding);
}
