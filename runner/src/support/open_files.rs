//! The process's limit on open files, and how it is shared out.
//!
//! Half goes to the work of providers, and a quarter to a server's clients. The rest is for what stays open, such as plugins
//! and databases, and would stall the work if it took from the same share.

use std::sync::{LazyLock, OnceLock};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::{Semaphore, SemaphorePermit};

/// The hard limit may be infinite, which no system accepts as a soft one.
const MAX_LIMIT: u64 = 1 << 20;
/// How many files an idle process has open, for its threads' queues, its state and its watchers.
const IDLE_FILES: u64 = 48;

/// The soft limit that the process was started with, once it has been raised.
static ORIGINAL_LIMIT: OnceLock<u64> = OnceLock::new();
static PROVIDER_BUDGET: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new((available() / 2).max(Use::Tool as usize)));

/// A kind of work. Its value is the most files that the work has open at once.
#[derive(Clone, Copy)]
pub(crate) enum Use {
    /// A write to the disk, or an HTTP request.
    Single = 2,
    SshConnection = 3,
    Script = 6,
    /// A tool that runs a playbook or a program, with its pipes and in-memory files.
    Tool = 16,
}

/// Raises the soft limit to the hard one. Call it at startup, since the shares are computed only once.
pub fn raise_open_file_limit() {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(MAX_LIMIT).min(MAX_LIMIT);
    if let Some(original) = limit.current.filter(|current| *current < wanted)
        && setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit }).is_ok()
    {
        ORIGINAL_LIMIT.get_or_init(|| original);
    }
}

/// How many connections a server may have open at once.
pub fn max_client_connections() -> usize {
    (available() / 4).max(4)
}

fn available() -> usize {
    getrlimit(Resource::Nofile).current.unwrap_or(MAX_LIMIT).min(MAX_LIMIT).saturating_sub(IDLE_FILES) as usize
}

/// Waits until enough files are free. To avoid a deadlock, never wait for a reservation while holding one.
pub(crate) async fn reserve(files: Use) -> SemaphorePermit<'static> {
    PROVIDER_BUDGET.acquire_many(files as u32).await.expect("the semaphore is never closed")
}

/// Gives a child the limit that we were started with: `select` fails past 1,024, and some programs close every possible file.
#[cfg(target_os = "linux")]
pub(crate) fn restore_limit(child: rustix::process::Pid) {
    if let Some(original) = ORIGINAL_LIMIT.get() {
        let limit = Rlimit { current: Some(*original), ..getrlimit(Resource::Nofile) };
        rustix::process::prlimit(Some(child), Resource::Nofile, limit).ok();
    }
}
