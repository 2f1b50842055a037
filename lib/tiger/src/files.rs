//! Reading tigerharness's files, which agents and people have edited by hand.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use th_error::Result;
use th_team::{read_optional, yaml};

use crate::unfit;

/// With Unix line ends, and empty if there is no such file.
pub fn text(file: &Path) -> Result<String> {
    Ok(read_optional(file)?.unwrap_or_default().replace("\r\n", "\n"))
}

pub fn json<T: DeserializeOwned>(file: &Path) -> Result<T> {
    let text = read_optional(file)?.ok_or_else(|| unfit(format!("{} is missing", file.display())))?;
    serde_json::from_str(&text).map_err(|cause| unfit(format!("{}: {cause}", file.display())))
}

pub fn yaml<T: DeserializeOwned + Default>(file: &Path) -> Result<T> {
    yaml::parse(&text(file)?, file.display())
}

/// The YAML between two lines of dashes, and the text after it.
pub fn with_front_matter<T: DeserializeOwned + Default>(text: &str, file: &Path) -> Result<(T, String)> {
    let closed = format!("{}\n", text.trim());
    let (head, body) =
        closed.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n")).unwrap_or(("", text));
    Ok((yaml::parse(head, file.display())?, body.trim().into()))
}

/// By name, and without hidden and temporary files. A folder that is missing has none.
pub fn entries(dir: &Path) -> Vec<(String, PathBuf)> {
    let all = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let named = all.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()));
    let mut all: Vec<_> =
        named.filter(|(name, _)| !name.starts_with('.') && !name.ends_with(".tmp")).collect();
    all.sort();
    all
}

pub fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}
