//! A whole team in one `.tar.gz`, taken while its daemons run.
//!
//! Each database is copied as of one moment. Whatever refers to something else is copied before that other
//! thing, so that a restored team is in a state that a crash could have left, and every tool recovers from those.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tar::{Builder, EntryType, Header};
use th_cli::{Page, Record, Tone};
use th_error::{Cannot, Error, Result};
use th_journal::Journal;
use th_memory::Store;
use th_team::{SECRETS_FILE, STATE_DIR, Team, dirs};
use walkdir::WalkDir;

use crate::stage::Stage;

/// The first entry. The team's folder follows, under its own name.
pub(crate) const LABEL: &str = "th-backup.json";
pub(crate) const FORMAT: u32 = 1;
/// In the state folder, for a journal that is in PostgreSQL.
pub(crate) const DUMP: &str = "journal.dump";
/// A message goes from the first to the last of these, so one that moves during a backup is never in none.
const STORE_ORDER: [&str; 4] = ["inbox.db", "journal.db", DUMP, "outbox.db"];

#[derive(Serialize, Deserialize)]
pub(crate) struct Label {
    pub format: u32,
    pub team: String,
    pub made: Timestamp,
    pub secrets_left_out: Vec<PathBuf>,
}

#[derive(Default, Serialize)]
#[serde(tag = "type", rename = "backup")]
pub struct Backup {
    pub file: PathBuf,
    pub bytes: u64,
    pub files: u64,
    pub secrets_left_out: Vec<PathBuf>,
    /// Projects, and the targets of links, that lie outside the team's folder and so are not in the backup.
    pub outside: Vec<PathBuf>,
}

/// Writes a new file, or one with a name of its own in the folder `to`. Only its owner can read it.
pub fn back_up(team: &Team, to: Option<&Path>, with_secrets: bool) -> Result<Backup> {
    const ATTEMPTS: usize = 3;
    let file = destination(team, to)?;
    let mut attempts = (0..ATTEMPTS).map(|_| write(team, &file, with_secrets));
    attempts.find(|outcome| !outcome.as_ref().is_err_and(|error| error.code == "changed")).unwrap_or_else(
        || {
            Err(Error::new("changed", "the team's files kept being rewritten while they were read")
                .hint("try again"))
        },
    )
}

pub fn destination(team: &Team, to: Option<&Path>) -> Result<PathBuf> {
    let named = to.map_or_else(|| dirs::private(dirs::backups()?), |to| Ok(to.to_owned()))?;
    let file = if named.is_dir() {
        named.join(format!("{}-{}.tar.gz", team.name(), Timestamp::now().strftime("%Y%m%d-%H%M%S%.3f")))
    } else {
        std::path::absolute(&named).cannot("find", named.display())?
    };
    let file = dirs::resolve(&file.with_file_name("."))?.join(file.file_name().unwrap_or_default());
    if file.symlink_metadata().is_ok() {
        return Err(
            Error::new("exists", format!("{} exists already", file.display())).hint("name a new file")
        );
    }
    Ok(file)
}

fn write(team: &Team, file: &Path, with_secrets: bool) -> Result<Backup> {
    let scratch = Stage::beside(file)?;
    let draft = tempfile::NamedTempFile::new_in(scratch.path()).cannot("write", file.display())?;
    let secrets_file = team.root.join(SECRETS_FILE).canonicalize().ok();
    let is_skipped = |path: &Path| path == scratch.path();
    // For a team whose folder is a home: the operator's keys and the vendors' logins are never copied.
    let mut logins = th_sandbox::secrets(team, false)?;
    let state = team.root.join(STATE_DIR);
    logins.retain(|path| {
        Some(path) != secrets_file.as_ref() && Some(path) != state.canonicalize().ok().as_ref()
    });
    let is_secret = |path: &Path| {
        logins.iter().any(|login| login == path)
            || (!with_secrets && (holds_secrets(path) || secrets_file.as_deref() == Some(path)))
    };
    let sink = draft.reopen().cannot("write", file.display())?;
    let mut packer = Packer {
        team,
        tar: Builder::new(GzEncoder::new(BufWriter::new(sink), Compression::fast())),
        copies: dirs::private(scratch.path().join("copies"))?,
        backup: Backup { file: file.into(), ..Backup::default() },
    };
    let secrets = listing(dirs::walk(&team.root), &is_skipped)?.into_iter().filter(|path| is_secret(path));
    packer.backup.secrets_left_out = secrets.map(|path| packer.inside(&path).into()).collect();
    packer.add_label()?;
    packer.add_state(&is_skipped)?;
    // Listed anew, because the journal may name commits that were made a moment ago.
    packer.add_files(&|path| is_skipped(path) || path == state || is_secret(path))?;
    if let Some(real) = secrets_file.filter(|real| with_secrets && !real.starts_with(&team.root)) {
        packer.backup.outside.retain(|path| *path != real);
        packer.add(&real, Path::new(SECRETS_FILE))?;
    }

    let Packer { tar, mut backup, .. } = packer;
    let finish = || tar.into_inner()?.finish()?.flush().and_then(|()| draft.as_file().sync_all());
    finish().cannot("write", file.display())?;
    backup.bytes = draft.as_file().metadata().cannot("write", file.display())?.len();
    backup.outside.extend(team.projects().into_iter().filter(|dir| !dir.starts_with(&team.root)));
    backup.outside.sort();
    backup.outside.dedup();
    draft.persist_noclobber(file).cannot("write", file.display())?;
    File::open(file.with_file_name("")).and_then(|dir| dir.sync_all()).cannot("write", file.display())?;
    Ok(backup)
}

/// `.env`, its copies such as `.env.bak`, and the likes of `slack.env`.
fn holds_secrets(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_a_sample = [".example", ".sample", ".template"].iter().any(|ending| name.ends_with(ending));
    (name.starts_with(".env") || name.ends_with(".env")) && !is_a_sample && !path.is_dir()
}

/// Folders come before their contents.
fn listing(walk: WalkDir, is_skipped: &dyn Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let walk = walk.sort_by_file_name().into_iter().filter_entry(|entry| !is_skipped(entry.path()));
    let has_gone = |error: &walkdir::Error| error.io_error().is_some_and(is_gone);
    walk.filter(|entry| !entry.as_ref().is_err_and(has_gone))
        .map(|entry| entry.map(walkdir::DirEntry::into_path).cannot("read", "the team's folder"))
        .collect()
}

fn is_gone(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound
}

fn changed() -> Error {
    Error::new("changed", "a file was rewritten while it was read")
}

struct Packer<'a, W: Write> {
    team: &'a Team,
    tar: Builder<W>,
    copies: PathBuf,
    backup: Backup,
}

impl<W: Write> Packer<'_, W> {
    fn add_label(&mut self) -> Result<()> {
        let label = Label {
            format: FORMAT,
            team: self.team.name().into(),
            made: Timestamp::now(),
            secrets_left_out: self.backup.secrets_left_out.clone(),
        };
        let text = serde_json::to_vec(&label).map_err(io::Error::other).cannot("write", LABEL)?;
        let mut header = Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o600);
        header.set_mtime(label.made.as_second().cast_unsigned());
        self.tar.append_data(&mut header, LABEL, &text[..]).cannot("write", self.backup.file.display())
    }

    fn add_state(&mut self, is_skipped: &dyn Fn(&Path) -> bool) -> Result<()> {
        let state = self.team.root.join(STATE_DIR);
        let shared = Journal::existing(self.team)?.filter(Journal::is_shared);
        // The index and the vectors then agree with the archive.
        let memory = Store::open(&state.join("memory")).ok();
        let _turn = memory.as_ref().map(|store| store.lock(th_memory::WRITE_LOCK)).transpose()?;
        let ends_with =
            |path: &Path, endings: &[&str]| endings.iter().any(|end| path.to_string_lossy().ends_with(end));
        // State is the team's even where a link has put it on another disk.
        let walk = dirs::walk(&state).follow_links(true);
        let all = listing(walk, &|path| is_skipped(path) || ends_with(path, &[".db-wal", ".db-shm", DUMP]))?;
        let (mut stores, others): (Vec<PathBuf>, Vec<PathBuf>) =
            all.into_iter().partition(|path| ends_with(path, &[".db"]));
        stores.extend(shared.is_some().then(|| state.join(DUMP)));
        stores.sort_by_key(|path| STORE_ORDER.iter().position(|name| path.ends_with(name)));
        // Together, and before the slower work of packing.
        let copies: Vec<PathBuf> = (0..stores.len()).map(|n| self.copies.join(n.to_string())).collect();
        for (store, copy) in stores.iter().zip(&copies) {
            match shared.as_ref().filter(|_| store.ends_with(DUMP)) {
                Some(journal) => {
                    let mut dump = journal.dump(self.team)?;
                    File::create(copy)
                        .and_then(|mut file| io::copy(&mut dump, &mut file))
                        .cannot("copy", DUMP)?;
                }
                None => th_db::snapshot(store, copy)?,
            }
        }
        for path in &others {
            self.add(&path.canonicalize().unwrap_or(path.clone()), self.inside(path))?;
        }
        stores.iter().zip(&copies).try_for_each(|(path, copy)| self.add(copy, self.inside(path)).map(drop))
    }

    /// Git's objects come last, and are listed last, so that every branch in the backup has its commits.
    fn add_files(&mut self, is_skipped: &dyn Fn(&Path) -> bool) -> Result<()> {
        let is_in_git = |path: &Path| path.iter().any(|part| part == ".git");
        let is_a_lock = |path: &Path| is_in_git(path) && path.extension().is_some_and(|end| end == "lock");
        let is_an_object = |path: &Path| path.parent().is_some_and(|dir| dir.ends_with(".git/objects"));
        let paths = listing(dirs::walk(&self.team.root), &|path| {
            is_skipped(path) || is_a_lock(path) || is_an_object(path)
        })?;
        for path in &paths {
            // Git may have packed it into a file that has been passed already.
            if !self.add(path, self.inside(path))?
                && is_in_git(path)
                && path.iter().any(|part| part == "refs")
            {
                return Err(changed());
            }
        }
        for objects in paths.iter().filter(|path| path.ends_with(".git/objects") && !path.is_symlink()) {
            let is_unfinished = |path: &Path| {
                is_a_lock(path)
                    || path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"tmp_"))
            };
            for path in listing(dirs::walk(objects), &is_unfinished)?.iter().skip(1) {
                self.add(path, self.inside(path))?.then_some(()).ok_or_else(changed)?;
            }
        }
        Ok(())
    }

    fn inside<'p>(&self, path: &'p Path) -> &'p Path {
        path.trim_prefix(&self.team.root)
    }

    /// False if it has gone since it was listed. Sockets and the like are passed over.
    fn add(&mut self, path: &Path, name: &Path) -> Result<bool> {
        match self.append(path, &Path::new(self.team.name()).join(name)) {
            Err(error) if is_gone(&error) => Ok(false),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(changed()),
            outcome => outcome.map(|()| true).cannot("back up", path.display()),
        }
    }

    fn append(&mut self, path: &Path, name: &Path) -> io::Result<()> {
        let (found, mut header) = (path.symlink_metadata()?, Header::new_gnu());
        header.set_metadata(&found);
        if found.is_symlink() {
            self.backup
                .outside
                .extend(path.canonicalize().ok().filter(|real| !real.starts_with(&self.team.root)));
            self.tar.append_link(&mut header, name, fs::read_link(path)?)
        } else if found.is_dir() {
            // Or nothing could be restored into it.
            header.set_mode(found.mode() & 0o777 | 0o700);
            self.tar.append_data(&mut header, name, io::empty())
        } else if found.is_file() {
            // A log may grow meanwhile, and the entry must be as long as its header says.
            let file = File::open(path)?;
            let size = file.metadata()?.len();
            let mut content = file.take(size);
            header.set_entry_type(EntryType::Regular);
            header.set_size(size);
            self.tar.append_data(&mut header, name, &mut content)?;
            self.backup.files += 1;
            if content.limit() == 0 { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
        } else {
            Ok(())
        }
    }
}

impl Record for Backup {
    fn show(&self, page: &mut Page) {
        let (file, size) = (self.file.display(), crate::size(self.bytes));
        page.put(Tone::Good, "Backed up ")
            .line(Tone::Plain, format_args!("{} files to {file} ({size})", self.files));
        for path in &self.secrets_left_out {
            page.line(Tone::Attention, format_args!("Not in it, being secret: {}", path.display()));
        }
        for path in &self.outside {
            page.line(Tone::Attention, format_args!("Not in it, being outside the team: {}", path.display()));
        }
    }
}
