//! Random reports, whole and damaged.

use serde_json::{Value, json};
use th_testkit::fuzz::{self, Rng, cases, one};

use crate::junit::{Outcome, Outcomes, Tests};
use crate::sarif;
use crate::stand_ins::unloaded;

const NAMES: &[&str] = &["a", "b", "<failure/>", "</testcase>", "&amp;", "]]>", "\"", "'", "虎", "[1]", " "];

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&#62;").replace('"', "&quot;")
}

/// Appends a suite, and notes what it says.
fn suite(random: &mut Rng, xml: &mut String, expected: &mut Outcomes, depth: u8) {
    let suite_name = fuzz::joined(random, NAMES, 2);
    *xml += &format!("<testsuite name=\"{}\" failures=\"0\">", escaped(&suite_name));
    for _ in 0..random.u8(..6) {
        let (name, noise) = (fuzz::joined(random, NAMES, 2), escaped(&fuzz::joined(random, NAMES, 4)));
        match random.u8(..8) {
            0 if depth < 3 => suite(random, xml, expected, depth + 1),
            1 => *xml += "<!-- <testcase name=\"x\"/> --><system-out><![CDATA[<testcase/>]]></system-out>",
            2 => *xml += "<testsuite-info/><properties><property name=\"x\"/></properties>",
            _ => {
                let (outcome, tag) = one(
                    random,
                    &[
                        (Outcome::Passed, "system-err"),
                        (Outcome::Passed, "flakyFailure"),
                        (Outcome::Skipped, "skipped"),
                        (Outcome::Failed, "failure"),
                        (Outcome::Error, "error"),
                    ],
                );
                let (class, attribute) =
                    one(random, &[(suite_name.as_str(), ""), ("Class", " classname='Class'")]);
                *xml += &format!(
                    "<testcase name=\"{}\"{attribute}><{tag} message=\"{noise}\">{noise}</{tag}></testcase>",
                    escaped(&name)
                );
                let first = format!("{class}#{name}");
                let mut ids = [first.clone()].into_iter().chain((2..).map(|n| format!("{first}#{n}")));
                let id = ids.find(|id| !expected.contains_key(id) || unloaded(id, &outcome).is_some());
                let worst = expected.entry(id.unwrap()).or_insert(outcome);
                *worst = outcome.max(*worst);
            }
        }
    }
    *xml += "</testsuite>";
}

#[test]
fn a_report_is_read_exactly_and_never_when_cut_off() {
    cases(1000, |random| {
        let (mut xml, mut expected, mut tests) = (String::new(), Outcomes::new(), Tests::default());
        suite(random, &mut xml, &mut expected, 0);
        tests.read(&xml).unwrap();
        assert_eq!(tests.outcomes, expected, "{xml}");
        let cut = &xml[..xml.floor_char_boundary(random.usize(..xml.len()))];
        assert!(Tests::default().read(cut).is_err(), "{cut}");
    });
}

#[test]
fn a_damaged_report_that_is_accepted_explains_each_failure_briefly() {
    let names = [
        "nextest.xml",
        "pytest.xml",
        "vitest.xml",
        "maven/TEST-shop.CartTest.xml",
        "gradle/TEST-shop.TaxTest.xml",
    ];
    let reports = names.map(|name| fuzz::capture(&format!("reports/{name}")));
    cases(1000, |random| {
        let (report, mut tests) = (one(random, &reports), Tests::default());
        if tests.read(&fuzz::garbled(random, &report)).is_ok() {
            let failed = tests.outcomes.iter().filter(|(_, outcome)| **outcome >= Outcome::Failed);
            assert!(failed.map(|(id, _)| id).eq(tests.complaints.keys()));
            assert!(tests.complaints.values().all(|said| said.len() < 900));
        }
    });
}

#[test]
fn each_finding_that_stands_is_one_line_with_its_level() {
    let captured: Value = serde_json::from_str(&fuzz::capture("reports/ast-grep.sarif")).unwrap();
    cases(1000, |random| {
        let (mut results, mut expected) = (Vec::new(), Vec::new());
        for _ in 0..random.u8(..5) {
            let level = one(random, &[None, Some("error"), Some("note")]);
            let (rule, is_suppressed) = (one(random, &["strict", "mild", "un\nknown"]), random.u8(..4) == 0);
            let uri = fuzz::text(random, &["file://", "/p/", "a.rs", "%0A", "%ff", "%"], 4);
            results.push(json!({
                "ruleId": rule, "level": level, "message": {"text": fuzz::text(random, NAMES, 5)},
                "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}}}],
                "suppressions": vec![json!({"kind": "inSource"}); usize::from(is_suppressed)],
            }));
            expected
                .extend((!is_suppressed).then_some(level.map_or(rule == "strict", |level| level == "error")));
        }
        let rules = json!([{"id": "mild"}, {"id": "strict", "defaultConfiguration": {"level": "error"}}]);
        let log = json!({"runs": [{"tool": {"driver": {"rules": rules}}, "results": results}]});
        let findings = sarif::read(&log.to_string(), "/p".as_ref()).unwrap();
        assert_eq!(findings.iter().map(|finding| finding.is_error).collect::<Vec<_>>(), expected);

        let mut damaged = captured.clone();
        fuzz::mutate(random, &mut damaged);
        let others = sarif::read(&damaged.to_string(), "/p".as_ref()).unwrap_or_default();
        for finding in findings.iter().chain(&others) {
            assert!(!finding.line.contains(['\n', '\r']), "{:?}", finding.line);
        }
    });
}
