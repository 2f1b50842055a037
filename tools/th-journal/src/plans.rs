//! `th-journal import` and `export`.

use std::path::{Path, PathBuf};

use serde::Serialize;
use th_cli::{Answer, Args, Flag, Out, Page, Record, Tone, Value, Verb, input};
use th_error::{Error, Result};
use th_git::Git;
use th_journal::Plan;
use th_plan::{Outline, export};
use th_team::{Land, dirs};

use crate::desk;
use crate::new::{
    self, AFTER, ALLOW_REMOVING, AT, AUTONOMY, CHECK, ITERS, PERSONA, PRIORITY, PROJECT, WORKFLOW,
};

const NAME: Flag = Flag::with(
    "name",
    Value::Text("NAME"),
    "The plan's name (default: the file's project_name or title, else its own name).",
);
const TO: Flag = Flag::with(
    "to",
    Value::File,
    "Write the feature list here (default: where it came from, else feature_list.json).",
);

pub const IMPORT: Verb = Verb {
    name: "import",
    operands: "FILE",
    about: "Turn a feature list or a Markdown brief into ordered tasks. The flags apply to each.",
    flags: &[NAME, PERSONA, CHECK, ALLOW_REMOVING, AFTER, PRIORITY, ITERS, PROJECT, WORKFLOW, AT, AUTONOMY],
    examples: &["th-journal import feature_list.json", "th-journal import brief.md --workflow build-review"],
    run: import,
};

fn import(args: &Args, out: &Out) -> Result<Answer> {
    let ((team, journal), file) = (desk::direct(args)?, Path::new(&args.operands()[0]));
    let Outline { name, items, context } =
        Outline::read(&input::file(file)?, file).map_err(|error| error.at(file.display()))?;
    let source = dirs::resolve(file).ok().filter(|file| file.is_file());
    let known = || {
        Ok(journal
            .plans()?
            .into_iter()
            .find(|plan| source.is_some() && plan.source == source)
            .map(|plan| plan.name))
    };
    let stem = || Some(source.as_ref()?.file_stem()?.to_str()?.to_owned());
    let name =
        args.string(&NAME)?.map_or_else(known, |name| Ok::<_, Error>(Some(name)))?.or(name).or_else(stem);
    let name =
        name.filter(|name| !name.trim().is_empty()).ok_or_else(|| args.usage("the plan needs a --name"))?;
    let plan = Plan { name: th_journal::title_of(name.trim()), source };
    let tasks = journal.import(&team, &plan, &items, &new::described(args)?)?;
    for (item, task) in items.iter().zip(&tasks) {
        if task.brief != item.brief.trim() || !item.checks.iter().all(|check| task.checks.contains(check)) {
            th_cli::warn(format_args!(
                "`{}` differs from its task, which is left as it is; change {} with `th-journal amend`, after `continue` if it is done",
                item.id, task.id
            ));
        }
    }
    if !context.is_empty() {
        th_cli::warn(format_args!(
            "the tasks are the `Step N` headings; these are only context: {}",
            context.join(", ")
        ));
    }
    out.emit_as(&tasks, |page| th_journal::table(page, &tasks));
    Ok(Answer::Yes)
}

pub const EXPORT: Verb = Verb {
    name: "export",
    operands: "[PLAN]",
    about: "Write a plan's feature list back with what the gate says, and th-progress.txt beside it.",
    flags: &[TO],
    examples: &["th-journal export", "th-journal export shop --to /tmp/feature_list.json"],
    run: export,
};

#[derive(Serialize)]
#[serde(tag = "type", rename = "export")]
struct Exported {
    plan: String,
    passing: usize,
    total: usize,
    features: PathBuf,
    progress: PathBuf,
}

impl Record for Exported {
    fn show(&self, page: &mut Page) {
        page.line(Tone::Strong, format_args!("{}: {} of {} pass", self.plan, self.passing, self.total));
        page.line(
            Tone::Plain,
            format_args!("Wrote {} and {}", self.features.display(), self.progress.display()),
        );
    }
}

fn export(args: &Args, out: &Out) -> Result<Answer> {
    let (team, journal) = desk::direct(args)?;
    let plan = pick(journal.plans()?, args.operands().first())?;
    let tasks = journal.in_plan(&plan.name)?;
    // As it is on disk, byte-order mark and line ends included.
    let read = th_team::read_exactly;
    let original =
        plan.source.as_deref().map(|file| Ok(read(file)?.map(|text| (file, text)))).transpose()?.flatten();
    let original = original.filter(|(file, text)| th_plan::is_feature_list(text, file));
    let features = args
        .path(&TO)
        .or(original.as_ref().map(|(file, _)| *file))
        .unwrap_or(Path::new("feature_list.json"))
        .to_owned();
    let list = match &original {
        Some((file, text)) => {
            export::updated(text, &plan, &tasks).map_err(|error| error.at(file.display()))?
        }
        None => export::fresh(&plan, &tasks),
    };
    let is_another_plans = |text: String| {
        !Outline::read(&text, &features).is_ok_and(|outline| outline.name.as_ref() == Some(&plan.name))
    };
    if original.is_none() && !args.has(&TO) && read(&features)?.is_some_and(is_another_plans) {
        return Err(Error::new("file-exists", format!("{} is not this plan's", features.display()))
            .hint("name a file with --to"));
    }
    let progress = features.with_file_name("th-progress.txt");
    dirs::replace(&features, list.as_bytes())?;
    dirs::replace(&progress, export::progress_log(&plan, &tasks).as_bytes())?;
    let written = dirs::resolve(&features)?;
    let is_tracked = || {
        Git::at(&written.with_file_name(""))
            .run(&["ls-files", "--error-unmatch", &written.to_string_lossy()])
            .is_ok()
    };
    if team.settings.land == Land::Merge && tasks.iter().any(|task| task.state.is_open()) && is_tracked() {
        th_cli::warn(format_args!(
            "commit {}: nothing lands on a checkout that has uncommitted changes",
            features.display()
        ));
    }
    let passing = tasks.iter().filter(|task| task.passes()).count();
    out.emit(&Exported { plan: plan.name, passing, total: tasks.len(), features, progress });
    Ok(Answer::Yes)
}

/// By its name or its file. The only plan needs neither.
fn pick(all: Vec<Plan>, wanted: Option<&String>) -> Result<Plan> {
    let is_it = |plan: &&Plan| {
        wanted.is_none_or(|word| {
            plan.name.to_lowercase() == word.to_lowercase()
                || plan.source.is_some() && plan.source == dirs::resolve(word.as_ref()).ok()
        })
    };
    match (&all.iter().filter(is_it).collect::<Vec<_>>()[..], wanted) {
        ([one], _) => Ok((*one).clone()),
        _ if all.is_empty() => {
            Err(Error::new("unknown-plan", "there is no plan").hint("make one with `th-journal import FILE`"))
        }
        (_, word) => {
            let message =
                word.map_or("there are several plans".into(), |word| format!("there is no plan `{word}`"));
            Err(Error::new("unknown-plan", message)
                .suggest(word.map_or("", String::as_str), all.iter().map(|plan| plan.name.as_str())))
        }
    }
}
