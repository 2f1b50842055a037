//! Chat turns, waiting and running, and the agent processes that wait for a thread's next turn.

use std::collections::{HashMap, HashSet, VecDeque};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, unbounded};
use th_error::{Error, Result};
use th_journal::Origin;
use th_proc::Stop;

use super::Message;
use crate::chat::{Chat, Ended, Idle};
use crate::{Context, TurnRequest};

const LONGEST_IDLE: Duration = Duration::from_mins(15);

#[derive(Default)]
pub struct Chats {
    /// Every turn that has not ended, by id.
    open: HashMap<String, Open>,
    waiting: VecDeque<(TurnRequest, Option<Receiver<bool>>)>,
    /// Least recently used first.
    idle: VecDeque<(String, Instant, Idle)>,
    /// For each heavy thread, when it went quiet and the turn that would compact it.
    heavy: HashMap<String, (Instant, TurnRequest)>,
    dismissals: Vec<thread::JoinHandle<()>>,
}

struct Open {
    thread: Option<String>,
    origin: Option<Origin>,
    is_running: bool,
    stop: Stop,
    permits: Option<Sender<bool>>,
}

impl Chats {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn enqueue(&mut self, request: TurnRequest, context: &Context, attended: bool) -> Result<()> {
        context.team.roster.pick(request.persona.as_deref())?;
        if request.prompt.trim().is_empty() {
            return Err(Error::new("bad-record", "the prompt is empty").hint("say something"));
        } else if self.open.contains_key(&request.id) {
            return Err(Error::new("bad-record", format!("the turn `{}` has not ended yet", request.id))
                .hint("give each turn its own id"));
        }
        self.admit(request, attended);
        Ok(())
    }

    fn admit(&mut self, request: TurnRequest, attended: bool) {
        let TurnRequest { id, thread, origin, .. } = request.clone();
        thread.as_ref().map(|key| self.heavy.remove(key));
        let (permits, answers) = attended.then(unbounded).unzip();
        self.open.insert(id, Open { thread, origin, is_running: false, stop: Stop::default(), permits });
        self.waiting.push_back((request, answers));
    }

    /// Compacts the heavy threads that have been quiet for `pause`, while the vendor's cache is still
    /// warm and nobody waits.
    pub fn compact_quiet(&mut self, pause: Duration) {
        let due: Vec<_> = self.heavy.extract_if(|_, (since, _)| since.elapsed() >= pause).collect();
        due.into_iter().for_each(|(_, (_, request))| self.admit(request, false));
    }

    /// Starts each turn whose thread is free, while there is room.
    pub fn start(&mut self, context: &Context, sender: &Sender<Message>) {
        let running: Vec<&Open> = self.open.values().filter(|open| open.is_running).collect();
        let mut free = context.team.settings.limits.chats.saturating_sub(running.len());
        let mut busy: HashSet<String> = running.iter().filter_map(|open| open.thread.clone()).collect();
        for (request, answers) in std::mem::take(&mut self.waiting) {
            let open = self.open.get_mut(&request.id).expect("a waiting turn is open");
            // One that was told to stop starts only to say so.
            let is_stopped = open.stop.check_wind_down().is_err();
            if !is_stopped
                && (free == 0 || request.thread.as_ref().is_some_and(|key| !busy.insert(key.clone())))
            {
                self.waiting.push_back((request, answers));
                continue;
            }
            (free, open.is_running) = (free.saturating_sub(1), true);
            let kept = self.idle.iter().position(|(key, ..)| Some(key) == request.thread.as_ref());
            let mut idle = kept.and_then(|index| self.idle.remove(index)).map(|(_, _, idle)| idle);
            let (context, sender, stop) = (context.patient(), sender.clone(), open.stop.clone());
            thread::spawn(move || {
                let ended =
                    Chat { context: &context, request: &request, stop: &stop, permits: answers.as_ref() }
                        .run(&mut idle);
                sender.send(Message::ChatEnded { id: request.id, ended, idle: idle.map(Box::new) }).ok()
            });
        }
        while self.idle.len() > context.team.settings.limits.idle_agents
            || self.idle.front().is_some_and(|(_, since, _)| since.elapsed() > LONGEST_IDLE)
        {
            self.dismiss_oldest();
        }
    }

    pub fn ended(&mut self, id: &str, ended: &Ended, idle: Option<Idle>) {
        let Some(Open { thread: Some(key), origin, .. }) = self.open.remove(id) else { return };
        let next = self.waiting.iter().position(|(request, _)| request.thread.as_ref() == Some(&key));
        if let Some(next) = next.filter(|_| idle.is_some()).and_then(|index| self.waiting.remove(index)) {
            // Its process is there now, and might not be after a wait behind other threads.
            self.waiting.push_front(next);
        } else if ended.is_heavy && next.is_none() {
            let id = format!("compact-{:.8}", uuid::Uuid::new_v4().to_string());
            let request = TurnRequest {
                id,
                thread: Some(key.clone()),
                origin,
                only_compact: true,
                ..TurnRequest::default()
            };
            self.heavy.insert(key.clone(), (Instant::now(), request));
        }
        self.idle.extend(idle.map(|idle| (key, Instant::now(), idle)));
    }

    /// A turn that has just ended is no longer here, which is not the sender's mistake.
    pub fn cancel(&self, id: &str) {
        if let Some(open) = self.open.get(id) {
            open.stop.request("the turn was cancelled");
        }
    }

    pub fn permit(&self, id: &str, allow: bool) {
        if let Some(permits) = self.open.get(id).and_then(|open| open.permits.as_ref()) {
            let _ = permits.send(allow);
        }
    }

    /// No answer can come any more.
    pub fn deny_permits(&mut self) {
        self.open.values_mut().for_each(|open| open.permits = None);
    }

    pub fn wind_down(&self, at_once: bool) {
        self.open.values().for_each(|open| open.stop.wind_down("th-run was told to stop", at_once));
    }

    /// Ends every idle process, and waits for that.
    pub fn dismiss_idle(&mut self) {
        while !self.idle.is_empty() {
            self.dismiss_oldest();
        }
        self.dismissals.drain(..).for_each(|dismissal| drop(dismissal.join()));
    }

    /// On a thread of its own, since a process may take a second to end.
    fn dismiss_oldest(&mut self) {
        let oldest = self.idle.pop_front();
        self.dismissals.retain(|dismissal| !dismissal.is_finished());
        self.dismissals.push(thread::spawn(move || drop(oldest)));
    }
}
