//! The folders of tasks in tigerharness's journal.

use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use th_journal::{Adopted, Standing};

use crate::report::Told;
use crate::task::{self, Status};
use crate::{Import, Outcome, files, unfit};

const TRAYS: [&str; 3] = ["done", "needs_input", "active"];

pub fn is_a_journal(dir: &Path) -> bool {
    TRAYS.iter().chain(&["deferred", "schedule"]).any(|tray| dir.join(tray).is_dir())
}

impl Import<'_> {
    pub(crate) fn tasks(&mut self) {
        let in_tray = |tray: &'static str| {
            files::entries(&self.source.join(tray)).into_iter().map(move |entry| (entry, tray))
        };
        let mut all: Vec<_> =
            TRAYS.into_iter().flat_map(in_tray).filter(|((_, dir), _)| dir.is_dir()).collect();
        // An id starts with its time, and tigerharness works in that order.
        all.sort_by(|((a, _), _), ((b, _), _)| a.cmp(b));
        for ((name, dir), tray) in all {
            self.report_keyed("task", &name, |import, key, earlier| import.task(key, earlier, &dir, tray));
        }
    }

    fn task(&self, key: &str, earlier: Option<Adopted>, dir: &Path, tray: &str) -> Told {
        let status: Status = files::json(&dir.join("status.json"))?;
        if let Some(Adopted { id, updated }) = earlier {
            if updated == status.updated_at || !self.journal().get(&id)?.state.is_open() && status.is_done() {
                return Ok((Outcome::Here, None));
            }
            return Err(unfit("tigerharness has worked on it since it was imported, and that is not taken")
                .hint(format!(
                    "compare {} with `th-journal show {id}`, then amend or cancel it",
                    dir.display()
                )));
        }
        if status.session_ref.is_some()
            && Timestamp::now().duration_since(status.updated_at) < SignedDuration::from_mins(30)
        {
            return Err(unfit("an agent is working on it").hint("import again once it has been released"));
        }
        let (foreign, remarks) = task::read(self.team, key, dir, tray, &status)?;
        foreign.check(self.team)?;
        let state = match &foreign.standing {
            Standing::Pending => "pending".into(),
            Standing::Asked(_) => "needs input".into(),
            Standing::Blocked(reason) => format!("blocked: {}", th_journal::title_of(reason)),
            Standing::Done(_) => "done".into(),
        };
        let outcome = self.take(|| self.journal().adopt(self.team, key, foreign).map(drop))?;
        Ok((outcome, Some([state].into_iter().chain(remarks).collect::<Vec<_>>().join("; "))))
    }
}
