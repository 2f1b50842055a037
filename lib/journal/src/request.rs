//! All that an agent may ask of the journal from inside its box: to read it, and to queue work.

use serde::{Deserialize, Serialize};
use th_error::Result;
use th_team::Team;
use th_workflow::Drawing;

use crate::{Deferred, Event, Journal, NewTask, Origin, Requester, State, Status, Task};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    New(Vec<NewTask>),
    List(Vec<State>),
    Show(String),
    Status,
    Defer(String, Option<Origin>),
    Deferred,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Created(Vec<Result<Task>>),
    Tasks(Vec<Task>),
    History(Box<Task>, Option<Drawing>, Vec<Event>),
    Status(Box<Status>),
    Deferred(Vec<Deferred>),
}

impl Journal {
    /// Answers the operator, or with a `requester` an agent.
    pub fn answer(&self, team: &Team, request: Request, requester: Option<&Requester>) -> Result<Reply> {
        match request {
            Request::New(new) => self.create(team, new, requester).map(Reply::Created),
            Request::List(states) => self.list(&states).map(Reply::Tasks),
            Request::Show(id) => {
                let (task, events) = self.history(&id)?;
                let drawing = task
                    .work
                    .walk
                    .as_ref()
                    .zip(task.workflow.as_ref())
                    .map(|(walk, name)| walk.drawing(name));
                Ok(Reply::History(task.into(), drawing, events))
            }
            Request::Defer(text, origin) => {
                self.defer(text, origin, requester).map(|one| Reply::Deferred(vec![one]))
            }
            Request::Deferred => self.deferred().map(Reply::Deferred),
            Request::Status => self.status(&team.settings.limits).map(|status| Reply::Status(status.into())),
        }
    }
}
