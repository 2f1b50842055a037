//! The schedules.

use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;
use th_journal::{NewTask, Recurrence};
use th_team::dirs;

use crate::files::{self, given};
use crate::report::Told;
use crate::task::Effort;
use crate::{Import, Outcome, unfit};

#[derive(Deserialize)]
struct Definition {
    title: String,
    enabled: Option<bool>,
    period: String,
    at: String,
    next_due: Timestamp,
    payload: Payload,
}

#[derive(Deserialize)]
struct Payload {
    prd_text: Option<String>,
    brief_text: Option<String>,
    persona: Option<String>,
    captain: Option<String>,
    playbook: Option<String>,
    playbook_text: Option<String>,
    #[serde(flatten)]
    effort: Effort,
}

impl Import<'_> {
    pub(crate) fn schedules(&mut self) {
        for (name, file) in files::entries(&self.source.join("schedule")) {
            let Some(name) = name.strip_suffix(".json") else { continue };
            self.report_keyed("schedule", name, |import, key, earlier| match earlier {
                Some(_) => Ok((Outcome::Here, None)),
                None => import.schedule(key, &file),
            });
        }
    }

    fn schedule(&self, key: &str, file: &Path) -> Told {
        let Definition { title, enabled, period, at, next_due, payload } = files::json(file)?;
        if enabled == Some(false) {
            return Err(unfit("it is disabled, and every schedule of th's runs")
                .hint("enable it and import again, if you want it"));
        }
        let days = match period.as_str() {
            "daily" => "daily".into(),
            // Only its next run tells the day.
            "weekly" => next_due.to_zoned_datetime(TimeZone::system()).strftime("%A").to_string(),
            other => return Err(unfit(format!("its period is `{other}`"))),
        };
        let when = Recurrence::parse(&format!("{days} {at}"), None)?;
        let persona = self.team.roster.pick(given(&payload.persona).or(given(&payload.captain)))?;
        let workflow = payload.effort.is_workflow().then(|| given(&payload.playbook).unwrap_or("default"));
        // The schedule has its own copy of a playbook that may be gone.
        let lost = workflow.filter(|name| !th_workflow::names(self.team).contains(*name));
        lost.map_or(Ok(()), th_team::check_name)?;
        let task = NewTask {
            title: Some(title),
            brief: payload.prd_text.or(payload.brief_text),
            persona: Some(persona.name.clone()),
            workflow: workflow.map(String::from),
            iters: payload.effort.iters(0),
            autonomy: payload.effort.autonomy,
            ..NewTask::default()
        };
        let detail = format!("{days} at {at}, first at {}", when.after(Timestamp::now())?);
        let add = || {
            if let Some((name, text)) = lost.zip(given(&payload.playbook_text)) {
                dirs::replace(&self.team.root.join(format!("workflow/{name}.md")), text.as_bytes())?;
            }
            self.journal().adopt_schedule(self.team, key, when, task).map(drop)
        };
        Ok((self.take(add)?, Some(detail)))
    }
}
