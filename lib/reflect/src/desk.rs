//! A learner's own database, and changing files together with it.
//!
//! New files are first synced under other names. The transaction lists the renames that are owed, and
//! whoever takes the next turn finishes them, so a kill leaves all of a change or none.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use th_db::{Database, Tx};
use th_error::{Cannot, Result};
use th_journal::Journal;
use th_memory::{Home, Store};
use th_team::dirs;

const OWED: (&str, &str) = ("owed", "files");

pub struct Desk {
    pub home: Home,
    pub store: Store,
    pub state: Database,
    path: PathBuf,
}

pub struct Write {
    pub path: PathBuf,
    /// `None` removes the file, and the folders that this empties.
    pub text: Option<String>,
    pub is_program: bool,
    /// A folder above it, which is to stay, and where a stray draft would do no harm.
    pub within: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Owed {
    path: PathBuf,
    draft: Option<PathBuf>,
    within: PathBuf,
    /// What the file held. If a person has changed it since, their version stays.
    held: Option<i64>,
}

impl Desk {
    pub fn open(home: Home, path: PathBuf, migrations: &[&str]) -> Result<Desk> {
        let store = Store::open_or_create(&home.store)?;
        dirs::private(path.with_file_name(""))?;
        Ok(Desk { state: Database::open(&path, migrations)?, home, store, path })
    }

    pub fn journal(&self) -> Result<Option<Journal>> {
        self.home.real_team().map(Journal::open).transpose()
    }

    /// Waits for other writers, and finishes what a killed one left. The turn lasts as long as the file.
    pub fn turn(&self) -> Result<File> {
        let turn = self.lock("turn")?;
        self.pay()?;
        Ok(turn)
    }

    pub(crate) fn lock(&self, name: &str) -> Result<File> {
        let path = self.path.with_extension(name);
        File::create(&path).and_then(|file| file.lock().map(|()| file)).cannot("lock", path.display())
    }

    /// Makes all of `writes` and `work` happen, or none.
    pub fn commit(&self, writes: Vec<Write>, work: impl FnOnce(&Tx) -> Result<()>) -> Result<()> {
        let (mut drafts, mut owed) = (Vec::new(), Vec::new());
        for Write { path, text, is_program, within } in writes {
            let usual = if is_program { 0o777 } else { 0o666 };
            let mode = path.metadata().map_or(usual, |file| file.permissions().mode());
            let draft =
                text.map(|text| dirs::draft(&within.join("draft"), text.as_bytes(), mode)).transpose()?;
            owed.push(Owed {
                held: content(&path),
                draft: draft.as_ref().map(|draft| draft.path().into()),
                path,
                within,
            });
            drafts.extend(draft);
        }
        self.state.write(|tx| work(tx).and_then(|()| tx.set_fact(OWED.0, OWED.1, &owed)))?;
        drafts.iter_mut().for_each(|draft| draft.disable_cleanup(true));
        self.pay()
    }

    fn pay(&self) -> Result<()> {
        let Some(owed) = self.state.read(|tx| tx.fact::<Vec<Owed>>(OWED.0, OWED.1))? else { return Ok(()) };
        owed.iter().try_for_each(|file| file.pay().cannot("write", file.path.display()))?;
        self.state.write(|tx| tx.drop_fact(OWED.0, OWED.1))
    }
}

impl Owed {
    fn pay(&self) -> std::io::Result<()> {
        let is_as_it_was = content(&self.path) == self.held;
        match &self.draft {
            Some(draft) if !draft.exists() => Ok(()),
            Some(draft) if !is_as_it_was => fs::remove_file(draft),
            Some(draft) => {
                fs::create_dir_all(self.path.with_file_name("")).and_then(|()| fs::rename(draft, &self.path))
            }
            None => {
                if is_as_it_was && self.held.is_some() {
                    fs::remove_file(&self.path)?;
                }
                let folders = self.path.ancestors().skip(1).take_while(|dir| *dir != self.within);
                // It stops at the first that holds something.
                let _ = { folders }.try_for_each(fs::remove_dir);
                Ok(())
            }
        }
    }
}

fn content(path: &Path) -> Option<i64> {
    fs::read(path).ok().map(|bytes| th_transcript::fingerprint([bytes]))
}
