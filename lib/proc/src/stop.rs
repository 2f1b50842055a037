//! A request to stop, which any thread can make and any wait can be woken by.

use std::sync::{Arc, Mutex, OnceLock};

use crossbeam_channel::{Receiver, Sender, bounded};
use th_error::{Error, Result};

#[derive(Clone)]
pub struct Stop {
    why: Arc<OnceLock<String>>,
    winding_down: Arc<OnceLock<String>>,
    /// Never sent on: dropping it wakes every receiver, now and later.
    holder: Arc<Mutex<Option<Sender<()>>>>,
    pub(crate) wake: Receiver<()>,
}

impl Default for Stop {
    fn default() -> Stop {
        let (holder, wake) = bounded(0);
        Stop {
            why: Arc::default(),
            winding_down: Arc::default(),
            holder: Arc::new(Mutex::new(Some(holder))),
            wake,
        }
    }
}

impl Stop {
    /// The first reason given is the one kept.
    pub fn request(&self, why: &str) {
        self.why.get_or_init(|| why.into());
        self.holder.lock().expect("nothing panics under this lock").take();
    }

    /// Asks that nothing new be begun. What is running may finish, unless this is `at_once`.
    pub fn wind_down(&self, why: &str, at_once: bool) {
        self.winding_down.get_or_init(|| why.into());
        if at_once {
            self.request(why);
        }
    }

    /// As [`Stop::check`], for the moment before something new begins.
    pub fn check_wind_down(&self) -> Result<()> {
        self.check().and(self.winding_down.get().map_or(Ok(()), |why| Err(stopped(why))))
    }

    /// Whether it is the program that is stopping, and not this piece of work that was called off.
    pub fn is_winding_down(&self) -> bool {
        self.winding_down.get().is_some_and(|why| self.reason().is_none_or(|reason| reason == why))
    }

    pub fn reason(&self) -> Option<&str> {
        self.why.get().map(String::as_str)
    }

    /// An error with the code `stopped`, once a request has come.
    pub fn check(&self) -> Result<()> {
        self.reason().map_or(Ok(()), |why| Err(stopped(why)))
    }

    /// Waits for `time` to pass, or for a request. True if one came.
    pub fn wait(&self, time: std::time::Duration) -> bool {
        let _ = self.wake.recv_timeout(time);
        self.reason().is_some()
    }
}

pub fn stopped(why: &str) -> Error {
    Error::refused("stopped", why)
}
