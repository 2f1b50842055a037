//! What a daemon tells systemd. Outside a unit there is nobody to tell, and these do nothing.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use sd_notify::NotifyState;

/// Ready, and not hung. To be called from the loop whose standstill would mean a hang.
pub fn alive() {
    static TOLD: Mutex<Option<Instant>> = Mutex::new(None);
    let mut told = TOLD.lock().expect("nothing panics under this lock");
    if told.is_none_or(|told| told.elapsed() >= Duration::from_millis(500)) {
        *told = Some(Instant::now());
        let _ = sd_notify::notify(&[NotifyState::Ready, NotifyState::Watchdog]);
    }
}

/// Asks for time to drain, since the budget may have grown after the unit was written.
pub fn stopping(drain: Duration) {
    const TO_HAND_BACK: Duration = Duration::from_secs(10);
    // The library's own variant holds no more than 71 minutes.
    let extension = format!("EXTEND_TIMEOUT_USEC={}", (drain + TO_HAND_BACK).as_micros());
    let _ = sd_notify::notify(&[NotifyState::Custom(&extension)]);
}
