//! All that an agent may ask of the journal from inside its box: to read it, and to queue work.

use serde::{Deserialize, Serialize};
use th_error::Result;
use th_team::Team;

use crate::{Event, Journal, NewTask, Requester, State, Status, Task};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    New(Vec<NewTask>),
    List(Vec<State>),
    Show(String),
    Status,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Created(Vec<Result<Task>>),
    Tasks(Vec<Task>),
    History(Box<Task>, Vec<Event>),
    Status(Status),
}

impl Journal {
    /// Answers the operator, or with a `requester` an agent.
    pub fn answer(&self, team: &Team, request: Request, requester: Option<&Requester>) -> Result<Reply> {
        match request {
            Request::New(new) => self.create(team, new, requester).map(Reply::Created),
            Request::List(states) => self.list(&states).map(Reply::Tasks),
            Request::Show(id) => self.history(&id).map(|(task, events)| Reply::History(task.into(), events)),
            Request::Status => self.status(&team.settings.limits).map(Reply::Status),
        }
    }
}
