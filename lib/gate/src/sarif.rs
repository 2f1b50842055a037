//! A linter's findings, from SARIF.

use std::path::Path;

use percent_encoding::percent_decode_str;
use serde_json::Value;

pub struct Finding {
    pub is_error: bool,
    /// `FILE:LINE: RULE: MESSAGE`
    pub line: String,
}

pub fn read(json: &str, project: &Path) -> Result<Vec<Finding>, Box<dyn std::error::Error>> {
    let log: Value = serde_json::from_str(json.trim_start_matches('\u{feff}'))?;
    let runs = log["runs"].as_array().ok_or("it is not a SARIF log")?;
    let stands = |result: &&Value| result["suppressions"].as_array().is_none_or(Vec::is_empty);
    let of_run = |run: &Value| -> Vec<Finding> {
        let results = run["results"].as_array().into_iter().flatten().filter(stands);
        results.map(|result| finding(result, &run["tool"]["driver"]["rules"], project)).collect()
    };
    Ok(runs.iter().flat_map(of_run).collect())
}

fn finding(result: &Value, rules: &Value, project: &Path) -> Finding {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let place = &result["locations"][0]["physicalLocation"];
    let uri = text(&place["artifactLocation"]["uri"]);
    let file = percent_decode_str(uri.trim_start_matches("file://")).decode_utf8_lossy();
    let file = Path::new(&*file);
    let line = format!(
        "{}:{}: {}: {}",
        file.strip_prefix(project).unwrap_or(file).display(),
        place["region"]["startLine"].as_u64().unwrap_or(1),
        text(&result["ruleId"]),
        text(&result["message"]["text"]).lines().next().unwrap_or_default()
    );
    let of_its_rule = || {
        rules.as_array()?.iter().find(|rule| rule["id"] == result["ruleId"])?["defaultConfiguration"]["level"]
            .as_str()
    };
    Finding { is_error: result["level"].as_str().or_else(of_its_rule) == Some("error"), line }
}
