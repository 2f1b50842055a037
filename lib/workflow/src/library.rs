//! Finding a workflow by name: the team's graph, else its playbook, else one that ships with th.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use th_error::{Error, Result};
use th_team::{Team, read_optional};

use crate::{Graph, Product};

const SHIPPED: [(&str, &str); 2] = [
    ("build-review", include_str!("shipped/build-review.yaml")),
    ("research-critique", include_str!("shipped/research-critique.yaml")),
];
const ENDINGS: [&str; 3] = ["yaml", "yml", "md"];

pub enum Source {
    Graph(Graph),
    /// Prose, which has to be compiled.
    Playbook(String),
}

/// The workflow's own name, and its source. A file's ending may be given with the name.
pub fn find(team: &Team, name: &str) -> Result<(String, Source)> {
    let is_it = |known: &str| {
        [Some(name), stem(name.as_ref())].iter().flatten().any(|name| name.eq_ignore_ascii_case(known))
    };
    let graph = |text: &str, file: &dyn std::fmt::Display| {
        Graph::parse(text, file)?.checked(&team.roster).map(Source::Graph).map_err(|error| error.at(file))
    };
    if let Some((name, file)) = files(team).into_iter().find(|(name, _)| is_it(name)) {
        let text = read_optional(&file)?.unwrap_or_default().replace("\r\n", "\n");
        let is_prose = file.extension().is_some_and(|end| end.eq_ignore_ascii_case("md"));
        if is_prose && text.trim().is_empty() {
            return Err(Error::new("bad-workflow", format!("{} is empty", file.display()))
                .hint("describe the steps in it"));
        }
        return Ok((
            name,
            if is_prose { Source::Playbook(text.trim().into()) } else { graph(&text, &file.display())? },
        ));
    }
    let Some((name, text)) = SHIPPED.iter().find(|(name, _)| is_it(name)) else {
        let unknown = Error::new("unknown-workflow", format!("there is no workflow `{name}`"));
        return Err(unknown.suggest(name, names(team).iter().map(String::as_str)));
    };
    Ok((name.to_string(), graph(text, name)?))
}

pub fn names(team: &Team) -> BTreeSet<String> {
    files(team).into_iter().map(|(name, _)| name).chain(SHIPPED.map(|(name, _)| name.into())).collect()
}

/// The workflow with which a persona proposes a `product`, and its name.
pub fn built_in(product: Product) -> (&'static str, Graph) {
    let (name, text) = match product {
        Product::Plan => ("plan", include_str!("shipped/plan.yaml")),
        Product::Workflow => ("compile", include_str!("shipped/compile.yaml")),
    };
    (name, Graph::parse(text, name).expect("built-in workflows are tested"))
}

/// Graphs come before playbooks.
fn files(team: &Team) -> Vec<(String, PathBuf)> {
    let entries = std::fs::read_dir(team.root.join("workflow")).into_iter().flatten().flatten();
    let ranked = entries.map(|entry| entry.path()).filter_map(|file| {
        let rank = ENDINGS
            .iter()
            .position(|end| file.extension().is_some_and(|own| own.eq_ignore_ascii_case(end)))?;
        let name =
            stem(&file).filter(|name| !name.eq_ignore_ascii_case("readme") && !name.starts_with('.'))?;
        Some((rank, name.to_owned(), file))
    });
    BTreeSet::from_iter(ranked).into_iter().map(|(_, name, file)| (name, file)).collect()
}

fn stem(file: &Path) -> Option<&str> {
    file.file_stem()?.to_str()
}
