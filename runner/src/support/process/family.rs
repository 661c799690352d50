//! A process and its descendants, and the watchdog that kills them if we die.
//!
//! A process group is not enough, since a descendant may leave it and lose its parent too. So on Linux each family is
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

/// Keeps a list of `GROUP:TAG`. Its input ends only when we do, and then it kills what is still listed.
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

/// One for the whole process, started on first use: a command costs it two lines.
static WATCH: Mutex<Watch> = Mutex::new(Watch { watchdog: None, families: BTreeSet::new() });

struct Watch {
    watchdog: Option<Child>,
    families: BTreeSet<String>,
}

impl Watch {
    /// Passes on a change that has been made to `families`.
    fn tell(&mut self, verb: char, family: &str) -> io::Result<()> {
        if self.send(verb, family).is_ok() {
            return Ok(());
        }
        if let Some(mut dead) = self.watchdog.take() {
            dead.kill().and_then(|()| dead.wait()).ok();
        }
        let mut command = Command::new(SHELL);
        command.args(["-c", WATCHDOG, "watchdog"]).env_clear().current_dir("/").process_group(0);
        self.watchdog = Some(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
        self.families.iter().try_for_each(|family| self.send('+', family))
    }

    fn send(&self, verb: char, family: &str) -> io::Result<()> {
        let lifeline = self.watchdog.as_ref().and_then(|watchdog| watchdog.stdin.as_ref());
        lifeline.ok_or(io::ErrorKind::NotConnected)?.write_all(format!("{verb} {family}\n").as_bytes())
    }
}

/// Dropping it kills every member, unless it was released.
pub(crate) struct Family {
    /// `None` once released.
    leader: Option<Pid>,
    tag: u64,
    name: String,
}

impl Family {
    /// `id` leads a process group, and has not started anything yet.
    pub(super) fn watch(id: u32) -> io::Result<Family> {
        let leader = i32::try_from(id).ok().and_then(Pid::from_raw).ok_or(io::ErrorKind::InvalidInput)?;
        // Large enough never to be a real limit, and short enough for its column.
        let tag = (getrandom::u64().map_err(io::Error::other)? >> 4) | (1 << 60);
        #[cfg(target_os = "linux")]
        {
            use rustix::process::{Resource, Rlimit, prlimit};
            // Where the system refuses, the process group is all that there is.
            prlimit(Some(leader), Resource::Locks, Rlimit { current: Some(tag), maximum: None }).ok();
            crate::support::open_files::restore_limit(leader);
        }
        let family = Family { leader: Some(leader), tag, name: format!("{id}:{tag}") };
        let told = {
            let mut watch = WATCH.lock();
            watch.families.insert(family.name.clone());
            watch.tell('+', &family.name)
        };
        told.map(|()| family)
    }

    /// Sends SIGINT to the first process alone.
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
            // A member may fork while the list is read, so read it until nobody new is on it.
            let mut seen = HashSet::new();
            let mut kill_new = |id: &Pid| seen.insert(*id) && kill_process(*id, Signal::KILL).is_ok();
            while self.members().filter(&mut kill_new).count() > 0 {}
        }
        let mut watch = WATCH.lock();
        watch.families.remove(&self.name);
        watch.tell('-', &self.name).ok();
    }
}
