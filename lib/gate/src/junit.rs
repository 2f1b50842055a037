//! JUnit XML, as Gradle, Maven, pytest, cargo-nextest, Vitest and gotestsum write it.

use std::collections::{BTreeMap, HashMap};

use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use serde::{Deserialize, Serialize};
use th_proc::Excerpt;

use crate::stand_ins::{self, unloaded};

/// Of each failure's text. Only the first few are ever shown.
const EXCERPT_BYTES: usize = 800;

const DEEPEST: usize = 100;
const MOST_TESTS: usize = 1_000_000;
/// A suite's name is repeated in each of its tests' ids, so the size of a report does not bound theirs.
const MOST_ID_BYTES: usize = 64 << 20;

/// Ordered so that the worst of a test's runs is their `max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Skipped,
    Failed,
    /// It could not be run to a verdict.
    Error,
}

/// By `classname#name`, with `#2` and so on added where tests share that.
pub type Outcomes = BTreeMap<String, Outcome>;

#[derive(Default)]
pub struct Tests {
    pub outcomes: Outcomes,
    /// What each test that did not pass said.
    pub complaints: BTreeMap<String, String>,
    /// How many tests have each id that several share.
    namesakes: HashMap<String, u32>,
    id_bytes: usize,
}

struct Case {
    id: String,
    outcome: Outcome,
    said: Excerpt,
    depth: usize,
}

type Fault = Box<dyn std::error::Error>;

impl Tests {
    /// Adds one report's cases. The error says what is wrong with it.
    pub fn read(&mut self, xml: &str) -> Result<(), Fault> {
        let mut reader = Reader::from_str(xml.trim_start_matches('\u{feff}'));
        reader.config_mut().expand_empty_elements = true;
        let (mut suites, mut case): (Vec<String>, Option<Case>) = (Vec::new(), None);
        let (mut depth, mut has_root) = (0, false);
        loop {
            let complaining = case.as_mut().filter(|case| case.outcome >= Outcome::Failed);
            match reader
                .read_event()
                .map_err(|error| format!("{error} at byte {}", reader.error_position()))?
            {
                Event::Start(_) if depth == DEEPEST => return Err("it is nested over 100 deep".into()),
                Event::Start(tag) => {
                    depth += 1;
                    let suite = suites.last().map_or("", String::as_str);
                    match (tag.local_name().as_ref(), &mut case) {
                        ("testsuites" | "testsuite", None) => {
                            has_root = true;
                            suites.push(attribute(&tag, "name")?);
                        }
                        _ if depth == 1 => return Err("it is not a JUnit report".into()),
                        ("testcase", None) => case = Some(Case::begin(&tag, suite, depth)?),
                        ("testcase", Some(_)) => return Err("a test case lies inside another".into()),
                        ("failure" | "error", None) => {
                            let (id, said) = (format!("{suite}#"), Excerpt::new(EXCERPT_BYTES));
                            case.insert(Case { id, outcome: Outcome::Error, said, depth }).note(&tag)?;
                        }
                        (_, Some(case)) => case.note(&tag)?,
                        _ => {}
                    }
                }
                Event::End(tag) => {
                    if let Some(ended) = case.take_if(|case| case.depth == depth) {
                        self.add(ended, suites.last().map_or("", String::as_str))?;
                    } else if case.is_none()
                        && matches!(tag.local_name().as_ref(), "testsuites" | "testsuite")
                    {
                        suites.pop();
                    }
                    depth -= 1;
                }
                Event::Text(text) => complaining.into_iter().for_each(|case| case.said.push(text.as_bytes())),
                Event::CData(text) => {
                    complaining.into_iter().for_each(|case| case.said.push(text.as_bytes()))
                }
                Event::GeneralRef(name) => {
                    let text = match name.resolve_char_ref() {
                        Ok(None) => resolve_xml_entity(&name).ok_or("it uses an unknown entity")?.into(),
                        character => character.ok().flatten().map(String::from).unwrap_or_default(),
                    };
                    complaining.into_iter().for_each(|case| case.said.push(text.as_bytes()));
                }
                Event::DocType(_) => return Err("it has a DOCTYPE, which no test runner writes".into()),
                Event::Eof if depth == 0 && has_root => return Ok(()),
                Event::Eof => return Err("it is empty or cut off".into()),
                _ => {}
            }
        }
    }

    fn add(&mut self, Case { mut id, mut outcome, said, .. }: Case, suite: &str) -> Result<(), Fault> {
        if let Some(whole) = stand_ins::renamed(&id, outcome, suite) {
            (id, outcome) = (whole, Outcome::Error);
        }
        // pytest repeats an id only for a rerun or a failed tear-down. Gradle and Vitest give one name to
        // different tests, of which none may go unnoticed.
        if suite != "pytest" && self.outcomes.contains_key(&id) && unloaded(&id, &outcome).is_none() {
            let count = self.namesakes.entry(id.clone()).and_modify(|count| *count += 1).or_insert(2);
            id = format!("{id}#{count}");
        }
        self.id_bytes += id.len();
        if self.id_bytes > MOST_ID_BYTES || self.outcomes.len() == MOST_TESTS {
            return Err("it has over a million tests, or over 64 MiB of their names".into());
        }
        if outcome >= Outcome::Failed {
            self.complaints.insert(id.clone(), said.text());
        }
        self.outcomes.entry(id).and_modify(|earlier| *earlier = outcome.max(*earlier)).or_insert(outcome);
        Ok(())
    }
}

impl Case {
    fn begin(tag: &BytesStart, suite: &str, depth: usize) -> Result<Case, Fault> {
        let (mut class, mut name, mut outcome) = (suite.into(), "".into(), Outcome::Passed);
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute?;
            match attribute.key.as_ref() {
                "classname" => class = attribute.normalized_value(XmlVersion::Implicit1_0)?,
                "name" => name = attribute.normalized_value(XmlVersion::Implicit1_0)?,
                "status" if matches!(&*attribute.value, "notrun" | "disabled") => outcome = Outcome::Skipped,
                _ => {}
            }
        }
        Ok(Case { id: [&*class, "#", &*name].concat(), outcome, said: Excerpt::new(EXCERPT_BYTES), depth })
    }

    /// A `flakyFailure` is a run before the one that passed, and a `rerunFailure` follows a `failure`.
    fn note(&mut self, tag: &BytesStart) -> Result<(), Fault> {
        let outcome = match tag.local_name().as_ref() {
            "skipped" => Outcome::Skipped,
            "failure" => Outcome::Failed,
            "error" => Outcome::Error,
            _ => return Ok(()),
        };
        self.outcome = self.outcome.max(outcome);
        self.said.push((attribute(tag, "message")? + "\n").trim_start().as_bytes());
        Ok(())
    }
}

fn attribute(tag: &BytesStart, name: &str) -> Result<String, Fault> {
    let value = tag.try_get_attribute(name)?.map(|found| found.normalized_value(XmlVersion::Implicit1_0));
    Ok(value.transpose()?.unwrap_or_default().into())
}
