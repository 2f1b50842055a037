//! Adds th's entries to Claude Code's settings, and keeps every byte that is there.

use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::{Map, Value};
use th_error::{Error, Result};

/// `text` with whatever it lacks of `ours`.
pub fn topped_up(text: &str, ours: &str) -> Result<String> {
    let bad = |why: &dyn std::fmt::Display| {
        Error::new("bad-config", format!("it cannot be added to: {why}")).hint("correct it, or remove it")
    };
    if text.trim().is_empty() {
        return Ok(ours.into());
    }
    // Strictly first, because Claude Code ignores a file that is not plain JSON.
    let theirs: Map<String, Value> = serde_json::from_str(text).map_err(|why| bad(&why))?;
    let root = CstRootNode::parse(text, &Default::default()).map_err(|why| bad(&why))?;
    let ours = serde_json::from_str(ours).expect("the template is an object");
    merge(&root.object_value_or_set(), &theirs, &ours)
        .map_err(|key| bad(&format_args!("`{key}` is not of the usual kind")))?;
    Ok(root.to_string())
}

/// The error is a key whose value has another shape than ours.
fn merge(object: &CstObject, theirs: &Map<String, Value>, ours: &Map<String, Value>) -> Result<(), String> {
    for (key, value) in ours {
        match (theirs.get(key), value) {
            (None, _) => drop(object.append(key, input(value))),
            (Some(Value::Object(theirs)), Value::Object(ours)) => {
                merge(&object.object_value_or_set(key), theirs, ours)?;
            }
            (Some(Value::Array(theirs)), Value::Array(ours)) => {
                let array = object.array_value_or_set(key);
                for entry in ours.iter().filter_map(|entry| missing_part(entry, theirs)) {
                    array.append(input(&entry));
                }
            }
            (Some(_), Value::Object(_) | Value::Array(_)) => return Err(key.clone()),
            (Some(_), _) => {}
        }
    }
    Ok(())
}

/// A hook is known by its command, so one that was given a timeout or moved to another group is not added again.
fn missing_part(entry: &Value, theirs: &[Value]) -> Option<Value> {
    let Some(hooks) = entry["hooks"].as_array() else {
        return (!theirs.contains(entry)).then(|| entry.clone());
    };
    let present = || theirs.iter().filter_map(|group| group["hooks"].as_array()).flatten();
    let is_missing = |hook: &&Value| present().all(|other| other["command"] != hook["command"]);
    let mut group = entry.clone();
    group["hooks"] = hooks.iter().filter(is_missing).cloned().collect();
    group["hooks"].get(0).is_some().then_some(group)
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
