//! Plugins keep some memory for each call, so a small one's process is replaced after many.
//!
//! A plugin may guard a shared object with a lock of its own, so calls are never in flight on both processes at once.

use tokio_util::sync::CancellationToken;

use super::{
    pool::{Start, running},
    process::Process,
};

#[derive(Default)]
pub(super) struct Renewal {
    /// The count of calls when it was last put off.
    since: usize,
    successor: Option<Start>,
    drained: Option<CancellationToken>,
}

pub(super) enum Step {
    GoOn,
    /// Hold the next call back until this is cancelled.
    Wait(CancellationToken),
    Replace(Start),
}

impl Renewal {
    /// What to do before another call. The old process serves until its successor is configured.
    pub(super) fn step(&mut self, old: &Process, wear: usize, is_busy: bool, start: impl FnOnce() -> Start) -> Step {
        if !old.is_small || old.calls() < self.since.saturating_add(wear) {
            return Step::GoOn;
        }
        let successor = self.successor.get_or_insert_with(|| {
            let start = start();
            tokio::spawn(start.clone());
            start
        });
        if successor.peek().is_none() {
            Step::GoOn
        } else if running(successor).is_none() {
            self.postpone(old);
            Step::GoOn
        } else if is_busy {
            Step::Wait(self.drained.get_or_insert_default().clone())
        } else {
            std::mem::take(self).successor.map_or(Step::GoOn, Step::Replace)
        }
    }

    /// Keeps the old process for as many calls again.
    pub(super) fn postpone(&mut self, old: &Process) {
        self.release();
        (self.since, self.successor) = (old.calls(), None);
    }

    /// Wakes the calls that were held back.
    pub(super) fn release(&mut self) {
        self.drained.take().inspect(|it| it.cancel());
    }
}
