//! `feature_list.json`: an object with `features`, or the list alone.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;
use th_error::{Error, Result};
use th_journal::{Item, title_of};

use crate::{Outline, bad};

/// An object's values as they stand in the text, under their keys in lower case.
pub struct Object<'a> {
    pub raw: &'a RawValue,
    fields: BTreeMap<String, &'a RawValue>,
}

impl<'a> Object<'a> {
    fn of(raw: &'a RawValue) -> Result<Object<'a>> {
        let fields: BTreeMap<String, &RawValue> =
            serde_json::from_str(raw.get()).map_err(|_| wrong("it is not an object".into()))?;
        Ok(Object {
            raw,
            fields: fields.into_iter().map(|(key, value)| (key.trim().to_lowercase(), value)).collect(),
        })
    }

    pub fn raw_field(&self, key: &str) -> Option<&'a RawValue> {
        self.fields.get(key).copied()
    }

    fn field<T: DeserializeOwned>(&self, key: &str, expected: &str) -> Result<Option<T>> {
        let parse = |raw: &RawValue| {
            serde_json::from_str(raw.get()).map_err(|_| wrong(format!("`{key}` must be {expected}")))
        };
        self.raw_field(key).map_or(Ok(None), parse)
    }

    pub fn text(&self, key: &str) -> Result<String> {
        Ok(self.field::<String>(key, "a text")?.unwrap_or_default().trim().into())
    }

    fn texts(&self, key: &str) -> Result<Vec<String>> {
        let all = self
            .text(key)
            .map(|one| vec![one])
            .or_else(|_| self.field(key, "a list of texts").map(Option::unwrap_or_default))?;
        Ok(all.iter().map(|text: &String| text.trim().to_owned()).filter(|text| !text.is_empty()).collect())
    }

    pub fn checks(&self) -> Result<Vec<String>> {
        Ok([self.texts("check")?, self.texts("checks")?].concat())
    }

    /// Its own, else its description.
    pub fn id(&self) -> Result<String> {
        match self.field("id", "JSON")? {
            Some(Value::String(id)) if !id.trim().is_empty() => Ok(id.trim().into()),
            Some(Value::Number(id)) => Ok(id.to_string()),
            _ => Ok(self.text("description")?.chars().take(300).collect()),
        }
    }
}

/// The project's name, and the features in the order of the file.
pub fn objects(text: &str) -> Result<(Option<String>, Vec<Object<'_>>)> {
    th_cli::input::check_density(text, th_cli::input::MOST_VALUES)?;
    let top: &RawValue =
        serde_json::from_str(text).map_err(|error| wrong(format!("it is not JSON: {error}")))?;
    let (name, list) = match Object::of(top) {
        Ok(top) => {
            (Some(top.text("project_name")?).filter(|name| !name.is_empty()), top.raw_field("features"))
        }
        Err(_) => (None, Some(top)),
    };
    let list: Option<Vec<&RawValue>> = list.and_then(|list| serde_json::from_str(list.get()).ok());
    let list = list.ok_or_else(|| wrong("it has no list of `features`".into()))?;
    Ok((name, (1..).zip(list).map(|(n, raw)| Object::of(raw).map_err(in_feature(n))).collect::<Result<_>>()?))
}

pub fn read(text: &str) -> Result<Outline> {
    let (name, features) = objects(text)?;
    let ranked = (1..).zip(&features).map(|(n, feature)| ranked_item(feature).map_err(in_feature(n)));
    let mut ranked = ranked.collect::<Result<Vec<(u8, Item)>>>()?;
    ranked.sort_by_key(|(rank, _)| *rank);
    Ok(Outline { name, context: Vec::new(), items: ranked.into_iter().map(|(_, item)| item).collect() })
}

fn ranked_item(feature: &Object) -> Result<(u8, Item)> {
    let rank = match feature.text("category")?.to_lowercase().as_str() {
        "infrastructure" => 0,
        "core" => 1,
        "polish" => 3,
        _ => 2,
    };
    let (description, steps, notes) =
        (feature.text("description")?, feature.texts("steps")?, feature.texts("notes")?);
    if description.is_empty() {
        return Err(wrong("it has no `description`".into()));
    }
    let mut brief = description.clone();
    if !steps.is_empty() {
        brief += "\n\nSteps:";
        brief.extend((1..).zip(steps).map(|(number, step): (u32, _)| format!("\n{number}. {step}")));
    }
    brief.extend(notes.iter().map(|note| format!("\n\nNote: {note}")));
    let passes = feature.field("passes", "true or false").or_else(|error| {
        feature.text("passes").ok().and_then(|word| word.to_lowercase().parse().ok()).map(Some).ok_or(error)
    })?;
    let checks = feature.checks()?;
    Ok((
        rank,
        Item {
            id: feature.id()?,
            title: title_of(&description),
            brief,
            checks,
            passes: passes.unwrap_or(false),
        },
    ))
}

fn wrong(message: String) -> Error {
    bad(message).hint("correct that, then try again")
}

fn in_feature(number: usize) -> impl Fn(Error) -> Error {
    move |error| error.at(format_args!("feature {number}"))
}
