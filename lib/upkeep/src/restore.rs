//! Makes a new team folder from a backup: all of it or nothing, and nothing anywhere else.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Component, Path, PathBuf};

use flate2::bufread::GzDecoder;
use jiff::Timestamp;
use serde::Serialize;
use tar::{Archive, EntryType};
use th_cli::{Page, Record, Tone};
use th_error::{Cannot, Error, Result};
use th_journal::Journal;
use th_team::{PERSONAS_FILE, STATE_DIR, Team, dirs};

use crate::backup::{DUMP, FORMAT, LABEL, Label};
use crate::stage::Stage;

#[derive(Serialize)]
#[serde(tag = "type", rename = "restored")]
pub struct Restored {
    pub dir: PathBuf,
    /// When the backup was made.
    pub made: Timestamp,
    /// What the operator has yet to do.
    pub notes: Vec<String>,
}

/// The label and each entry's name are held in memory, and a small file can unpack to any size.
const MOST_HELD: usize = 1 << 20;

struct Rationed<'a, R> {
    source: R,
    allowance: &'a Cell<usize>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        let left = self.allowance.get().checked_sub(count);
        self.allowance.set(left.ok_or_else(|| io::Error::other("its label or a name is over 1 MiB"))?);
        Ok(count)
    }
}

/// Restores into `to`, or else into a folder here with the team's own name. Starts nothing.
pub fn restore(file: &Path, to: Option<&Path>) -> Result<Restored> {
    let damaged = |cause| damaged(file, cause);
    let source = GzDecoder::new(BufReader::new(File::open(file).cannot("read", file.display())?));
    let allowance = Cell::new(MOST_HELD);
    let mut archive = Archive::new(Rationed { source, allowance: &allowance });
    let mut entries = archive.entries().map_err(damaged)?;
    let label = read_label(entries.next()).map_err(damaged)?;
    if label.format > FORMAT {
        let message = format!(
            "{} has format version {}, and this th reads up to {FORMAT}",
            file.display(),
            label.format
        );
        return Err(Error::new("newer-format", message).hint("upgrade th"));
    }
    let dir = vacant(to.unwrap_or(Path::new(&label.team)))?;
    let stage = Stage::beside(&dir)?;
    let inner = dirs::private(stage.path().join("unpacked"))?;
    for entry in entries {
        allowance.set(usize::MAX);
        unpack(entry.map_err(damaged)?, &inner, &label.team).map_err(damaged)?;
        allowance.set(MOST_HELD);
    }
    // The checksum is at the very end.
    io::copy(&mut archive.into_inner().source, &mut io::sink()).map_err(damaged)?;

    let staged = inner.join(&label.team);
    if staged.is_symlink() || staged.join(PERSONAS_FILE).symlink_metadata().is_err() {
        return Err(damaged(io::Error::other("it holds no team")));
    }
    databases(&staged).try_for_each(|database| th_db::check(&database))?;
    let keep = || {
        nix::unistd::syncfs(File::open(&staged)?)?;
        fs::rename(&staged, &dir)
    };
    keep().cannot("create", dir.display())?;
    let secrets = label
        .secrets_left_out
        .iter()
        .map(|path| format!("{} was not in the backup: copy it back yourself.", path.display()));
    let notes =
        secrets.chain(Team::open(&dir).map_or_else(|error| vec![error.to_string()], |team| settle(&team)));
    Ok(Restored { notes: notes.collect(), dir, made: label.made })
}

/// The database files of the team at `root`.
pub fn databases(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let files = dirs::walk(root.join(STATE_DIR)).sort_by_file_name().into_iter().flatten();
    let files = files.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path);
    files.filter(|file| file.extension().is_some_and(|end| end == "db"))
}

fn read_label(first: Option<io::Result<tar::Entry<impl Read>>>) -> io::Result<Label> {
    let unlabelled = || io::Error::other(format!("it does not begin with {LABEL}"));
    let entry = first.ok_or_else(unlabelled)??;
    if entry.path()? != Path::new(LABEL) {
        return Err(unlabelled());
    }
    let label: Label = serde_json::from_reader(entry)?;
    match Path::new(&label.team).components().collect::<Vec<_>>()[..] {
        [Component::Normal(_)] => Ok(label),
        _ => Err(io::Error::other(format!("`{}` cannot be a team's name", label.team))),
    }
}

fn vacant(dir: &Path) -> Result<PathBuf> {
    let is_empty = fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_none());
    if is_empty {
        return dirs::resolve(dir);
    } else if dir.symlink_metadata().is_ok() {
        return Err(Error::new("exists", format!("{} exists already", dir.display()))
            .hint("name a new folder: a restore replaces nothing"));
    }
    let dir: PathBuf = std::path::absolute(dir).cannot("find", dir.display())?.components().collect();
    fs::create_dir_all(dir.with_file_name("")).cannot("create", dir.display()).map(|()| dir)
}

fn unpack(mut entry: tar::Entry<impl Read>, stage: &Path, team: &str) -> io::Result<()> {
    let path = entry.path()?.into_owned();
    let stays_inside = path.starts_with(team)
        && path.components().all(|part| matches!(part, Component::Normal(_)))
        && !path.ancestors().skip(1).any(|dir| stage.join(dir).is_symlink());
    let is_ordinary = match entry.header().entry_type() {
        // What follows a restore writes there.
        EntryType::Symlink => !path.starts_with(Path::new(team).join(STATE_DIR)),
        kind => kind.is_file() || kind.is_dir(),
    };
    if stays_inside && is_ordinary && entry.unpack_in(stage)? {
        return Ok(());
    }
    Err(io::Error::other(format!("{} does not belong in the team's folder", path.display())))
}

fn damaged(file: &Path, cause: io::Error) -> Error {
    match Error::io(format_args!("restore {}", file.display()), cause) {
        error if ["disk-full", "not-permitted"].contains(&error.code.as_str()) => error,
        error => Error::new("bad-backup", error.message).hint("use a whole file that `th-init backup` wrote"),
    }
}

/// Fits the team to this machine, and says what only the operator can do.
fn settle(team: &Team) -> Vec<String> {
    let mut notes = Vec::from_iter(load_dump(team).unwrap_or_else(|error| Some(error.to_string())));
    let registers = team.projects().into_iter().flat_map(|dir| dir.join(".git/worktrees").canonicalize());
    for entry in
        registers.filter(|dir| dir.starts_with(&team.root)).flat_map(fs::read_dir).flatten().flatten()
    {
        // A worktree on the old machine would keep its branch from being checked out here.
        if fs::read_to_string(entry.path().join("gitdir"))
            .is_ok_and(|tree| !Path::new(tree.trim_end()).exists())
        {
            let removed = th_proc::remove_any(&entry.path()).cannot("remove", entry.path().display());
            notes.extend(removed.err().map(|error| error.to_string()));
        }
    }
    let projects = team.roster.all().iter().map(|persona| team.project(persona, None));
    notes.extend(projects.filter(|dir| !dir.is_dir()).map(|dir| {
        format!("Bring the project {} here with its th/ branches, or correct `project`.", dir.display())
    }));
    notes.dedup();
    notes
}

/// Into the team's own file, because the server may hold newer work.
fn load_dump(team: &Team) -> Result<Option<String>> {
    let file = team.root.join(STATE_DIR).join(DUMP);
    let Ok(dump) = File::open(&file) else { return Ok(None) };
    Journal::at(team, "local")?.load(team, dump, true).map_err(|error| error.at(file.display()))?;
    fs::remove_file(&file).cannot("remove", file.display())?;
    Ok(Some(
        "The journal was in PostgreSQL, which is untouched. To use the backup's, set `journal: local`; to fill a new \
         server, run `th-journal dump --journal local | th-journal load`."
            .into(),
    ))
}

impl Record for Restored {
    fn show(&self, page: &mut Page) {
        let (dir, made) = (self.dir.display(), self.made);
        page.put(Tone::Good, "Restored ").line(Tone::Plain, format_args!("{dir} as it was at {made:.0}."));
        for note in &self.notes {
            page.line(Tone::Attention, note);
        }
        page.line(Tone::Plain, "Nothing is running yet. Check it there with `th-init doctor`.");
    }
}
