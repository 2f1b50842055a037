//! A linter's findings, from SARIF.

use std::collections::HashSet;
use std::path::Path;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

const MOST_VALUES: usize = 5_000_000;

pub struct Finding {
    pub is_error: bool,
    /// `FILE:LINE: RULE: MESSAGE`
    pub line: String,
}

#[derive(Deserialize)]
struct Log<'a> {
    #[serde(borrow)]
    runs: Vec<Run<'a>>,
}

/// Left as text until its turn, since a whole log as values is many times its size.
#[derive(Deserialize)]
struct Run<'a> {
    #[serde(borrow)]
    tool: Option<&'a RawValue>,
    results: Option<Vec<&'a RawValue>>,
}

type Fault = Box<dyn std::error::Error>;

pub fn read(json: &str, project: &Path) -> Result<Vec<Finding>, Fault> {
    th_cli::input::check_density(json, MOST_VALUES).map_err(|error| error.message)?;
    let log: Log = serde_json::from_str(json.trim_start_matches('\u{feff}'))
        .map_err(|error| format!("it is not a SARIF log: {error}"))?;
    let mut findings = Vec::new();
    for run in log.runs {
        let tool = run.tool.map(value).transpose()?.unwrap_or_default();
        let rules = tool["driver"]["rules"].as_array().into_iter().flatten();
        let strict = rules.filter(|rule| rule["defaultConfiguration"]["level"] == "error");
        let strict: HashSet<&Value> = strict.map(|rule| &rule["id"]).collect();
        for result in run.results.into_iter().flatten().map(value) {
            let result = result?;
            if result["suppressions"].as_array().is_none_or(Vec::is_empty) {
                findings.push(finding(&result, &strict, project));
            }
        }
    }
    Ok(findings)
}

fn value(part: &RawValue) -> Result<Value, Fault> {
    th_cli::input::check_density(part.get(), th_cli::input::MOST_VALUES).map_err(|error| error.message)?;
    Ok(serde_json::from_str(part.get())?)
}

/// `strict` holds the ids of the rules whose findings are errors unless they say otherwise.
fn finding(result: &Value, strict: &HashSet<&Value>, project: &Path) -> Finding {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let place = &result["locations"][0]["physicalLocation"];
    let uri = text(&place["artifactLocation"]["uri"]);
    let file = percent_decode_str(uri.trim_start_matches("file://")).decode_utf8_lossy();
    let file = Path::new(&*file);
    let line = format!(
        "{}:{}: {}: {}",
        file.trim_prefix(project).display(),
        place["region"]["startLine"].as_u64().unwrap_or(1),
        text(&result["ruleId"]),
        text(&result["message"]["text"]).lines().next().unwrap_or_default()
    );
    let is_error =
        result["level"].as_str().map_or(strict.contains(&result["ruleId"]), |level| level == "error");
    Finding { is_error, line: line.replace(['\n', '\r'], " ") }
}
