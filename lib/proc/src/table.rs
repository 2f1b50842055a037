//! Finds and ends processes through `/proc`.

use std::collections::HashMap;
use std::time::{Duration, Instant};
use std::{fs, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, gethostname, getsid};
use procfs::process::{FDInfo, FDTarget, Process, Stat, all_processes};

/// The variable that marks a child's descendants, as `OWNER/ID`.
pub const MARK: &str = "TH_CHILD";

/// Waits for what an earlier run started for `owner` to end, and ends it if it does not.
pub fn evict(owner: &str) {
    // Longer than a keeper's grace: a keeper also ends descendants that dropped the mark.
    let deadline = Instant::now() + Duration::from_millis(1500);
    let prefix = format!("{owner}/");
    while !marked(&prefix).is_empty() {
        if Instant::now() > deadline {
            return kill_marked(&prefix);
        }
        thread::sleep(Duration::from_millis(10));
    }
}

pub(crate) fn kill_marked(prefix: &str) {
    kill_until_gone(|| kill_all(marked(prefix)));
}

/// Kills each descendant of `root` that `doomed` picks, with its own descendants. Returns how many.
pub(crate) fn kill_descendants(root: Pid, doomed: impl Fn(&Stat) -> bool) -> usize {
    let mut children: HashMap<i32, Vec<Stat>> = HashMap::new();
    for stat in processes().filter_map(|process| process.stat().ok()) {
        children.entry(stat.ppid).or_default().push(stat);
    }
    let mut victims = Vec::new();
    let mut parents = vec![(root.as_raw(), false)];
    while let Some((parent, parent_doomed)) = parents.pop() {
        for stat in children.remove(&parent).unwrap_or_default() {
            let is_doomed = parent_doomed || doomed(&stat);
            parents.push((stat.pid, is_doomed));
            victims.extend((is_doomed && is_running(&stat)).then_some(stat.pid));
        }
    }
    kill_all(victims)
}

/// Repeats a round of kills until it finds nobody, since a victim may fork between list and kill.
pub(crate) fn kill_until_gone(mut round: impl FnMut() -> usize) {
    let deadline = Instant::now() + Duration::from_secs(1);
    while round() > 0 && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(1));
    }
}

fn kill_all(pids: Vec<i32>) -> usize {
    pids.into_iter().filter(|pid| kill(Pid::from_raw(*pid), Signal::SIGKILL).is_ok()).count()
}

fn marked(prefix: &str) -> Vec<i32> {
    let has_mark = |process: &Process| {
        let mark = process.environ().ok().and_then(|mut env| env.remove(std::ffi::OsStr::new(MARK)));
        mark.is_some_and(|mark| mark.as_encoded_bytes().starts_with(prefix.as_bytes()))
    };
    processes().filter(has_mark).map(|process| process.pid).collect()
}

/// Those that th may have started, which are all in some session. The kernel's many threads are in none, and
/// asking that is far cheaper than reading their files.
fn processes() -> impl Iterator<Item = Process> {
    let names = fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.file_name());
    let pids = names.filter_map(|name| name.to_str()?.parse().ok());
    pids.filter(|pid| getsid(Some(Pid::from_raw(*pid))) != Ok(Pid::from_raw(0))).flat_map(Process::new)
}

/// A process whose first thread has exited looks like a zombie while its others still run.
fn is_running(stat: &Stat) -> bool {
    stat.state != 'Z' || stat.num_threads > 1
}

/// Another process that has a file open.
pub struct User {
    pub pid: i32,
    pub program: String,
    /// Its control group, which names its systemd unit if it has one.
    pub group: String,
}

/// The other processes that have a file open under `dir`.
pub fn users_of(dir: &std::path::Path) -> Vec<User> {
    let is_inside = |fd: FDInfo| matches!(fd.target, FDTarget::Path(file) if file.starts_with(dir));
    let others = all_processes().into_iter().flatten().flatten();
    others
        .filter(|process| process.pid != std::process::id().cast_signed())
        .filter(|process| process.fd().into_iter().flatten().flatten().any(is_inside))
        .map(|process| User {
            pid: process.pid,
            program: process.stat().map(|stat| stat.comm).unwrap_or_default(),
            group: fs::read_to_string(format!("/proc/{}/cgroup", process.pid)).unwrap_or_default(),
        })
        .collect()
}

/// A name for this process that no other has had or will have, on any host:
/// `HOST/BOOT/PID-NAMESPACE/PID/START`.
pub fn own_name() -> String {
    let pid = std::process::id().cast_signed();
    format!("{}/{pid}/{}", pid_space(), start_time(pid).unwrap_or_default())
}

pub fn host() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into()
}

/// Whether the process of this [`own_name`] has certainly ended. Of one elsewhere nothing is known.
pub fn has_ended(name: &str) -> bool {
    let Some((pid, start)) =
        name.strip_prefix(&format!("{}/", pid_space())).and_then(|rest| rest.split_once('/'))
    else {
        return false;
    };
    pid.parse().ok().and_then(start_time) != start.parse().ok()
}

/// Whether this process was started with `signal` ignored.
pub fn ignores(signal: i32) -> bool {
    Process::myself().and_then(|me| me.status()).is_ok_and(|status| status.sigign & (1 << (signal - 1)) != 0)
}

fn pid_space() -> String {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    format!("{}/{}/{}", gethostname().unwrap_or_default().display(), boot.trim(), namespace.display())
}

fn start_time(pid: i32) -> Option<u64> {
    Process::new(pid).and_then(|process| process.stat()).ok().filter(is_running).map(|stat| stat.starttime)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_process_on_this_host_is_known_to_have_ended() {
        let me = own_name();
        let same_pid_earlier = format!("{}/1", me.rsplit_once('/').unwrap().0);
        assert!(!has_ended(&me));
        assert!(has_ended(&same_pid_earlier));
        assert!(!has_ended(&format!("elsewhere-{same_pid_earlier}")));
    }
}
