//! The tests of the base commit: running them once, and finding those that the work has lost.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use globset::GlobSet;
use th_error::{Cannot, Result};
use th_proc::logs::Log;
use th_sandbox::{Area, Plan};

use crate::junit::{Outcome, Outcomes};
use crate::run::Run;
use crate::{Blocker, Check, Gate, Revision, store};

impl Gate<'_> {
    /// Runs the base's tests now, before an agent can touch the dependencies that they use.
    pub fn take_baselines(&self) -> Result<()> {
        self.policy.checks.iter().try_for_each(|check| self.baseline(check).map(drop))
    }

    /// `None` where there is no base, or the check writes no report there.
    pub(crate) fn baseline(&self, check: &Check) -> Result<Option<Outcomes>> {
        let Some(revision @ Revision { snapshot, base: Some(base), prefix }) =
            self.revision.filter(|_| check.binds_tests())
        else {
            return Ok(None);
        };
        let key = format!("{} {prefix} {}", snapshot.tree_of(base)?, self.policy.definition(check));
        if let Some(known) = store::load("baselines", &key) {
            return Ok(Some(known));
        }
        let scratch = store::scratch()?;
        let top = scratch.path().canonicalize().cannot("find", scratch.path().display())?;
        snapshot.export(base, &top)?;
        lend_dependencies(revision, &top)?;
        let dir = top.join(prefix).components().collect();
        fs::create_dir_all(&dir).cannot("create a folder in", top.display())?;
        let area = Area { dir, writable: Some(top), ..self.sandbox.area.clone() };
        let log = Log::append_to(&self.log_stem.with_added_extension("base.log"));
        let run = Run::of(check, &Plan { area, ..self.sandbox.clone() }, self.stop, log)?;
        let _ = th_proc::remove_any(scratch.path());
        let outcomes = run.tests.filter(|_| run.finished.end.is_ok()).map(|tests| tests.outcomes);
        // A run in which tests could not even start may be this machine's fault, and is not kept.
        if let Some(sound) =
            outcomes.as_ref().filter(|all| all.values().any(|outcome| *outcome != Outcome::Error))
        {
            let _ = store::save("baselines", &key, sound);
        }
        Ok(outcomes)
    }
}

/// Links in the ignored files and the submodules, but not builds, which would be the work's.
fn lend_dependencies(revision: &Revision, to: &Path) -> Result<()> {
    const BUILDS: &[&str] = &["target", "build", ".gradle", "__pycache__"];
    let (from, borrowed) = revision.snapshot.outside_the_tree()?;
    for path in borrowed {
        let path: std::path::PathBuf = path.components().collect();
        let (source, target) = (from.join(&path), to.join(&path));
        let is_build = BUILDS.iter().any(|name| path.ends_with(name))
            || (source.join("CACHEDIR.TAG").exists() && !source.join("pyvenv.cfg").exists());
        let is_report = path.extension().is_some_and(|end| end == "xml" || end == "sarif")
            || path.file_name().is_some_and(|name| {
                ["report", "results", "coverage"].iter().any(|word| name.to_string_lossy().contains(word))
            });
        if is_build || is_report || target.ancestors().any(Path::is_symlink) {
            continue;
        }
        let _ = fs::remove_dir(&target);
        if path.ends_with("node_modules") && fs::create_dir(&target).is_ok() {
            // Tools keep caches in there, so the folder itself must be writable.
            let is_cache = |name: &str| name.starts_with(".vite") || name == ".cache";
            for entry in fs::read_dir(&source).into_iter().flatten().flatten() {
                if !is_cache(&entry.file_name().to_string_lossy()) {
                    let _ = symlink(entry.path(), target.join(entry.file_name()));
                }
            }
        } else {
            // It fails where the base has no such folder, or a file of its own.
            let _ = symlink(source, target);
        }
    }
    Ok(())
}

pub fn lost_tests(at_base: &Outcomes, now: &Outcomes, may_go: &GlobSet) -> Vec<Blocker> {
    // What failed to load is reported as that, and not also as removed.
    let fails_to_load =
        now.iter().any(|(id, outcome)| *outcome == Outcome::Error && !at_base.contains_key(id));
    let became = |outcome: Option<&Outcome>| -> Vec<&String> {
        // A file that did not load at the base stands there as one error, which rightly goes away.
        let ran = at_base.iter().filter(|(id, before)| match before {
            Outcome::Passed | Outcome::Failed => true,
            Outcome::Error => !id.starts_with('#') && !id.ends_with('#'),
            Outcome::Skipped => false,
        });
        ran.map(|(id, _)| id).filter(|id| now.get(*id) == outcome && !may_go.is_match(id)).collect()
    };
    let removed = if fails_to_load { Vec::new() } else { became(None) };
    let skipped = became(Some(&Outcome::Skipped));
    let removed = Blocker::about_tests(
        "test-removed",
        &removed,
        "of the base commit no longer ran",
        "bring them back under their names",
    );
    let skipped = Blocker::about_tests(
        "test-skipped",
        &skipped,
        "of the base commit became skipped",
        "make them run again",
    );
    removed.into_iter().chain(skipped).collect()
}
