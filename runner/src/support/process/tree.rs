//! A process tree, and the watchdog that kills it if Wirebay dies.
//!
//! A process group is not enough, since a descendant may leave it and lose its parent too. So on Linux each tree is
//! tagged with a random number in its limit on file locks. The kernel ignores that limit, hands it down through every
//! fork and exec, and shows it in `/proc/PID/limits`.

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    io::{self, Write},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::SHELL;

/// Keeps a list of `GROUP:TAG` entries. Its stdin closes only when Wirebay exits, and then it kills what is still
/// listed.
const WATCHDOG: &str = r#"trap '' HUP INT TERM
live=' '
while read -r verb family; do
  case $verb in
    +) live="$live$family " ;;
    -) live="${live%% $family *} ${live#* $family }" ;;
  esac
done
tags=
for family in $live; do
  kill -s KILL -- "-${family%:*}"
  tags="$tags|${family#*:}"
done
killed=
while [ -n "$tags" ]; do
  found=$(command -p grep -lsE "^Max file locks +(${tags#|}) " /proc/[0-9]*/limits)
  [ "$found" = "$killed" ] && break
  for file in $found; do
    file=${file#/proc/}
    kill -s KILL "${file%/limits}"
  done
  killed=$found
done"#;

/// One watchdog serves the whole process, and starts on first use, so a command costs only two writes to its stdin.
static WATCHLIST: Mutex<Watchlist> = Mutex::new(Watchlist { watchdog: None, trees: BTreeSet::new() });

struct Watchlist {
    watchdog: Option<Child>,
    trees: BTreeSet<String>,
}

impl Watchlist {
    /// Tells the watchdog of a change to `trees`, and starts a new watchdog if none is running.
    fn notify(&mut self, verb: char, family: &str) -> io::Result<()> {
        if self.send(verb, family).is_ok() {
            return Ok(());
        }
        if let Some(mut dead) = self.watchdog.take() {
            dead.kill().and_then(|()| dead.wait()).ok();
        }
        let mut command = Command::new(SHELL);
        command.args(["-c", WATCHDOG, "watchdog"]).env_clear().current_dir("/").process_group(0);
        self.watchdog = Some(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
        self.trees.iter().try_for_each(|family| self.send('+', family))
    }

    fn send(&self, verb: char, family: &str) -> io::Result<()> {
        let stdin = self.watchdog.as_ref().and_then(|watchdog| watchdog.stdin.as_ref());
        stdin.ok_or(io::ErrorKind::NotConnected)?.write_all(format!("{verb} {family}\n").as_bytes())
    }
}

/// A process and its descendants. Dropping it kills them all, unless it was released.
pub(crate) struct Family {
    /// `None` once released.
    leader: Option<Pid>,
    tag: u64,
    name: String,
}

impl Family {
    /// Registers the tree with the watchdog. The process `id` must lead a group, and have no children yet.
    pub(super) fn watch(id: u32) -> io::Result<Family> {
        let leader = i32::try_from(id).ok().and_then(Pid::from_raw).ok_or(io::ErrorKind::InvalidInput)?;
        // The tag is too large to be a real limit, and short enough for its column in `/proc/PID/limits`.
        let tag = (getrandom::u64().map_err(io::Error::other)? >> 4) | (1 << 60);
        #[cfg(target_os = "linux")]
        {
            use rustix::process::{Resource, Rlimit, prlimit};
            // If the system refuses the tag, only the process group can be killed.
            prlimit(Some(leader), Resource::Locks, Rlimit { current: Some(tag), maximum: None }).ok();
            crate::support::open_files::restore_limit(leader);
        }
        let family = Family { leader: Some(leader), tag, name: format!("{id}:{tag}") };
        let notified = {
            let mut watch = WATCHLIST.lock();
            watch.trees.insert(family.name.clone());
            watch.notify('+', &family.name)
        };
        notified.map(|()| family)
    }

    /// Sends SIGINT to the root process alone.
    pub(crate) fn interrupt(&self) {
        self.leader.map(|leader| kill_process(leader, Signal::INT));
    }

    pub(crate) fn release(mut self) {
        self.leader = None;
    }

    fn members(&self) -> impl Iterator<Item = Pid> {
        let tag = format!(" {} ", self.tag);
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
            let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            fs::read_to_string(entry.path().join("limits")).ok()?.contains(&tag).then_some(id)
        })
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        if let Some(leader) = self.leader {
            kill_process_group(leader, Signal::KILL).ok();
            // A member may fork while `/proc` is read, so repeat until no new one is found.
            let mut seen = HashSet::new();
            let mut kill_new = |id: &Pid| seen.insert(*id) && kill_process(*id, Signal::KILL).is_ok();
            while self.members().filter(&mut kill_new).count() > 0 {}
        }
        let mut watch = WATCHLIST.lock();
        watch.trees.remove(&self.name);
        watch.notify('-', &self.name).ok();
    }
}
