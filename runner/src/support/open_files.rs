//! The process's limit on open files, and how it is shared out.
//!
//! Half goes to the work of providers, and a quarter to a server's clients. The rest is for what stays open, such as plugins
//! and databases, and would stall the work if it took from the same share.

use std::sync::{LazyLock, OnceLock};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::{Semaphore, SemaphorePermit};

/// The hard limit may be infinite, which no system accepts as a soft one.
const HIGHEST: u64 = 1 << 20;
/// What an idle process has open: its threads' queues, state and its watchers.
const BASE: u64 = 48;

/// The soft limit that the process was started with, once it has been raised.
static ORIGINAL: OnceLock<u64> = OnceLock::new();
static WORK: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new((spare() / 2).max(Use::Tool as usize)));

/// What holds files open for a while, with the most that it holds.
#[derive(Clone, Copy)]
pub(crate) enum Use {
    /// A write to the disk, or an HTTP request.
    Single = 2,
    SshConnection = 3,
    Script = 6,
    /// Ansible, Pulumi or OpenTofu, with what is handed to it.
    Tool = 16,
}

/// Raises the soft limit to the hard one. Call it first, since the shares are worked out once.
pub fn raise_open_file_limit() {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(HIGHEST).min(HIGHEST);
    if let Some(original) = limit.current.filter(|current| *current < wanted)
        && setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit }).is_ok()
    {
        ORIGINAL.get_or_init(|| original);
    }
}

/// How many connections a server may have open at once.
pub fn max_client_connections() -> usize {
    (spare() / 4).max(4)
}

fn spare() -> usize {
    getrlimit(Resource::Nofile).current.unwrap_or(HIGHEST).min(HIGHEST).saturating_sub(BASE) as usize
}

/// Waits until there is room. Whoever holds a reservation must not wait for another.
pub(crate) async fn reserve(files: Use) -> SemaphorePermit<'static> {
    WORK.acquire_many(files as u32).await.expect("the semaphore is never closed")
}

/// Gives a child the limit that we were started with: `select` fails past 1,024, and some programs close every possible file.
#[cfg(target_os = "linux")]
pub(crate) fn restore_limit(child: rustix::process::Pid) {
    if let Some(original) = ORIGINAL.get() {
        let limit = Rlimit { current: Some(*original), ..getrlimit(Resource::Nofile) };
        rustix::process::prlimit(Some(child), Resource::Nofile, limit).ok();
    }
}
