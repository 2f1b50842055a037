//! Random operations on a real journal, with every invariant checked after each. `$TH_SEEDS` sets how many runs.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use fastrand::Rng;
use th_error::Result;
use th_team::Team;
use th_workflow::{Graph, Verdict};

use crate::*;

const PANEL: &str = "steps:\n- {id: build, instructions: x, done: [a, b], visits: 2}\n\
    - {id: a, instructions: x, read_only: true, revise: build, persona: scout}\n\
    - {id: b, instructions: x, read_only: true, blocked: build}";
const FAN: &str = "start: [a, b]\nsteps: [{id: a, instructions: x, read_only: true}, {id: b, instructions: x, read_only: true}]";

struct Run {
    team: Team,
    journal: Journal,
    random: Rng,
    tasks: Vec<Task>,
    _dir: tempfile::TempDir,
}

impl Run {
    fn new(seed: u64) -> Run {
        let dir = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("configs/personas.yaml", "personas: [{name: chief}, {name: scout, vendor: codex}]"),
            ("workflow/panel.yaml", PANEL),
            ("workflow/fan.yaml", FAN),
            ("workflow/prose.md", "Build, then review twice."),
        ] {
            th_team::dirs::replace(&dir.path().join(file), text.as_bytes()).unwrap();
        }
        let team = Team::open(dir.path()).unwrap();
        let place = th_testkit::postgres::fresh_database().unwrap_or("local".into());
        Run {
            journal: Journal::at(&team, &place).unwrap(),
            team,
            random: Rng::with_seed(seed),
            tasks: Vec::new(),
            _dir: dir,
        }
    }

    fn any(&mut self, is_wanted: impl Fn(&Task) -> bool) -> Option<Task> {
        self.random.choice(self.tasks.iter().filter(|task| is_wanted(task)).collect::<Vec<_>>()).cloned()
    }

    fn create(&mut self) -> Result<()> {
        let new = NewTask {
            title: Some("t".into()),
            after: self.any(|_| true).filter(|_| self.random.bool()).map(|task| vec![task.id]),
            workflow: self
                .random
                .choice([None, Some("build-review"), Some("panel"), Some("fan"), Some("prose")])
                .unwrap()
                .map(String::from),
            at: (self.random.u8(..8) == 0).then_some(Timestamp::MAX - Duration::from_hours(99)),
            propose: Some(self.random.u8(..4) == 0),
            review: Some(self.random.u8(..4) > 0),
            ..NewTask::default()
        };
        self.journal.create(&self.team, vec![new], None)?.remove(0).map(drop)
    }

    fn claim(&mut self) -> Result<()> {
        let term = if self.random.u8(..6) == 0 { Duration::ZERO } else { LEASE_TERM };
        let claimed =
            self.journal.claim(Wanted::Next(&|_, _| true), Claimant::Runner { holder: "h", term })?;
        assert!(claimed.is_some() || !self.tasks.iter().any(Task::is_ready), "a ready task was not found");
        Ok(())
    }

    /// What a worker could do next, in the order in which a worker does it.
    fn work(&mut self) -> Result<()> {
        let Some(task) = self.any(|task| task.work.lease.is_some()) else { return Ok(()) };
        let (by, text) = (By::Holder { lease: &task.work.lease.as_ref().unwrap().token }, || "x".to_owned());
        let done = Change::Done { verified: false, text: None, commit: None, checks: task.checks.clone() };
        let changes = match (self.random.u8(..10), task.current_step()) {
            (0, _) => vec![Change::Released { reason: None }],
            (1, _) => vec![
                self.random
                    .choice([Change::Asked { text: text() }, Change::Blocked { reason: text() }])
                    .unwrap(),
            ],
            (2, _) => vec![Change::Gated {
                receipts: Vec::new(),
                blockers: vec![th_gate::Blocker::new("no", "", text(), "")],
            }],
            (_, Some(step)) if !task.work.walk.as_ref().unwrap().has_ended => {
                let verdict = self
                    .random
                    .choice([Verdict::Done, Verdict::Done, Verdict::Revise, Verdict::Blocked])
                    .unwrap();
                let block = match step.yields {
                    Some(th_workflow::Product::Plan) => {
                        r#"[{"title":"a","brief":"a","checks":["a"]},{"title":"b","brief":"b","checks":["b"]}]"#
                    }
                    _ => PANEL,
                };
                let proposal = step.yields.map(|product| {
                    Proposal::read(product, &format!("```\n{block}\n```"), &self.team).unwrap().into()
                });
                let stepped = Change::Stepped {
                    step: step.id.clone(),
                    persona: text(),
                    verdict,
                    text: text(),
                    commit: None,
                };
                let proposed = proposal.map(|proposal| Change::Proposed { proposal });
                proposed.into_iter().chain([stepped]).chain(task.part_of.as_ref().map(|_| done)).collect()
            }
            _ if task.work.needs_approval => vec![Change::Asked { text: text() }],
            _ => return self.journal.conclude(&self.team, &task.id, by, done).map(drop),
        };
        self.journal.change(&task.id, by, changes).map(drop)
    }

    fn steer(&mut self) -> Result<()> {
        let is_open = self.random.u8(..4) > 0;
        let Some(Task { id, .. }) = self.any(|task| task.state.is_open() == is_open) else { return Ok(()) };
        let amended = |amendment| Change::Amended(amendment);
        let change = match self.random.u8(..11) {
            0 => Change::Cancelled { reason: None },
            1..=3 => return self.journal.retry(&self.team, &id).map(drop),
            4 => Change::Continued { text: "x".into() },
            5 => amended(Amendment {
                after: Some(self.any(|_| true).into_iter().map(|task| task.id).collect()),
                ..Amendment::default()
            }),
            6 => amended(Amendment { at: Some(Timestamp::UNIX_EPOCH), ..Amendment::default() }),
            7 => {
                let steps = format!("steps: [{{id: s{}, instructions: x}}]", self.random.u8(..4));
                return self.journal.append(&self.team, &id, &Graph::parse(&steps, "")?).map(drop);
            }
            _ => {
                let id = self.any(|task| task.question.is_some()).map_or(id, |task| task.id);
                return self
                    .journal
                    .reply(&self.team, &id, self.random.choice(["yes", "no"]).unwrap().into())
                    .map(drop);
            }
        };
        self.journal.change(&id, By::Operator, [change]).map(drop)
    }

    fn listen(&mut self) -> Result<()> {
        let task = self.any(|task| task.work.lease.is_some() && !task.work.inbox.is_empty());
        task.map_or(Ok(()), |task| {
            self.journal.change(&task.id, By::Operator, [Change::Briefed { heard: 99 }]).map(drop)
        })
    }

    fn check(&self) {
        let by_id: HashMap<&str, &Task> = self.tasks.iter().map(|task| (task.id.as_str(), task)).collect();
        for task in &self.tasks {
            let holds = |rule: &str, holds: bool| assert!(holds, "{rule}: {}", serde_json::json!(task));
            let (state, walk) = (task.state, task.work.walk.as_deref());
            holds(
                "a lease goes with being in progress",
                task.work.lease.is_some() == (state == State::InProgress),
            );
            holds(
                "a question goes with needing input",
                task.question.is_some() == (state == State::NeedsInput),
            );
            holds("a blocked task says why", state != State::Blocked || task.reason.is_some());
            holds(
                "its last event led to its state",
                self.journal.history(&task.id).unwrap().1.last().unwrap().state == state,
            );
            let unfinished: BTreeSet<_> =
                task.after.iter().filter(|id| by_id[id.as_str()].state != State::Done).collect();
            holds(
                "it waits for just its unfinished leaders",
                !state.is_open() || unfinished == task.waiting_for.iter().collect(),
            );
            holds("its parts are open", task.parts.iter().all(|id| by_id[id.as_str()].state.is_open()));
            holds(
                "it is not worked while its parts are",
                task.parts.is_empty() || matches!(state, State::Pending | State::Blocked),
            );
            let whole = task.part_of.as_ref().map(|id| by_id[id.as_str()]);
            holds(
                "an open part is awaited",
                !state.is_open() || whole.is_none_or(|whole| whole.parts.contains(&task.id)),
            );
            let has_a_cause = !task.waiting_for.is_empty() || !task.parts.is_empty() || task.at.is_some();
            holds(
                "a pending task is ready or waits for something",
                state != State::Pending || task.is_ready() || has_a_cause,
            );
            let is_stranded = task.waiting_for.iter().any(|id| by_id[id.as_str()].state == State::Cancelled);
            holds("nothing waits in silence for a cancelled task", state != State::Pending || !is_stranded);
            let mut ahead: Vec<&String> =
                task.waiting_for.iter().chain(&task.parts).filter(|_| state.is_open()).collect();
            while let Some(next) = ahead.pop().map(|id| by_id[id.as_str()]) {
                holds("nothing waits for itself", next.id != task.id);
                ahead.extend(next.waiting_for.iter().chain(&next.parts).filter(|_| next.state.is_open()));
            }
            if let Some(walk) = walk.filter(|_| whole.is_none()) {
                holds("a task in progress is at a step", state != State::InProgress || walk.step().is_some());
                holds("no task moves beyond a cap", !state.is_moving() || walk.over_cap().is_none());
                holds("done comes after the end", state != State::Done || walk.has_ended);
                holds(
                    "its persona is its step's",
                    walk.step().is_none_or(|step| walk.persona_of(step) == task.persona),
                );
            }
        }
    }
}

#[test]
fn no_order_of_operations_gives_an_invalid_state() {
    let (mut kinds, seeds) =
        (BTreeSet::new(), std::env::var("TH_SEEDS").map_or(8, |count| count.parse().unwrap()));
    for seed in 0..seeds {
        eprintln!("seed {seed}");
        let mut run = Run::new(seed);
        for _ in 0..300 {
            let before = format!("{:?}", run.tasks);
            let outcome = match run.random.u8(..40) {
                0..2 => run.create(),
                2..10 => run.claim(),
                10..26 => run.work(),
                26..29 => run.listen(),
                29 => run.journal.sweep(Lane { team: &run.team, vendor: None }, |_| {}).map(drop),
                _ => run.steer(),
            };
            run.tasks = run.journal.list(State::ALL).unwrap();
            assert!(outcome.is_ok() || before == format!("{:?}", run.tasks), "{outcome:?} changed something");
            run.check();
        }
        let events = run.journal.events_after(0).unwrap();
        kinds.extend(events.iter().map(|event| serde_json::to_value(event).unwrap()["kind"].to_string()));
    }
    for kind in ["split", "routed", "extended", "approved", "done", "continued"] {
        assert!(kinds.contains(&format!("{kind:?}")), "no run came to `{kind}`");
    }
}
