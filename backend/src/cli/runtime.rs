//! The threads that a command runs on.

use std::{
    cell::Cell,
    io,
    time::{Duration, Instant},
};

use tokio::runtime::{Builder, Runtime};

const RELEASE_INTERVAL: Duration = Duration::from_secs(5);

pub(super) fn new() -> io::Result<Runtime> {
    Builder::new_multi_thread().enable_all().on_thread_park(release_free_memory).build()
}

/// By itself, the allocator returns freed memory to the system only while it is busy.
fn release_free_memory() {
    thread_local!(static LAST: Cell<Instant> = Cell::new(Instant::now()));
    if LAST.get().elapsed() > RELEASE_INTERVAL {
        mimalloc::collect(true);
        LAST.set(Instant::now());
    }
}
