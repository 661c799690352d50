//! The `Host` through which one unit's job journals, claims, asks and logs.

use std::sync::{Arc, OnceLock, Weak};

use async_trait::async_trait;
use parking_lot::Mutex;
use wirebay_library::{Key, Value};
use wirebay_runner::{
    Ask, Claim, Entry, Holder, Host, Identity, JournalError, Line, Progress, Prompt, ProviderError, RemoteJob,
    Reservation, Slot, Spec, Twin,
};

use super::Run;
use crate::ports::runner::Admission;

#[cfg(test)]
type EntryHook = Box<dyn Fn(&crate::ledger::Ledger)>;

#[cfg(test)]
thread_local! {
    /// Lets a test see the ledger after each journal entry of a real run on its thread.
    pub(crate) static AFTER_ENTRY: std::cell::RefCell<Option<EntryHook>> = const { std::cell::RefCell::new(None) };
}

pub(super) struct UnitHost {
    /// Weak, so that a job that outlives its run can write nothing more and does not keep the lease.
    run: Weak<Run>,
    key: Key,
    runner: Option<String>,
    /// Why an entry was rejected. All later entries are dropped.
    refused: OnceLock<String>,
    admission: Mutex<Option<Admission>>,
    /// Set for a remote job that writes. Its count of entries is committed with each entry.
    remote_job: Mutex<Option<RemoteJob>>,
}

impl UnitHost {
    pub(super) fn new(
        run: &Arc<Run>,
        key: &Key,
        runner: Option<String>,
        admission: Admission,
        remote_job: Option<RemoteJob>,
    ) -> UnitHost {
        let admission = Mutex::new(Some(admission));
        UnitHost {
            run: Arc::downgrade(run),
            key: key.clone(),
            runner,
            refused: OnceLock::new(),
            admission,
            remote_job: remote_job.into(),
        }
    }

    /// Releases the job's concurrency slot. True if it held one.
    pub(super) fn leave(&self) -> bool {
        self.admission.lock().take().is_some()
    }
}

#[async_trait]
impl Ask for UnitHost {
    async fn ask(&self, prompt: Prompt) -> Result<Option<Value>, ProviderError> {
        let run = self.run.upgrade().ok_or(ProviderError::Cancelled)?;
        // A person may take long, and other branches are to go on meanwhile.
        let left = run.observer.is_some() && run.request.options.ask && self.leave();
        let answer = run.ask(&self.key, prompt).await;
        if left && answer.is_ok() {
            *self.admission.lock() = run.admit(&self.key, self.runner.as_deref()).await;
        }
        answer
    }
}

#[async_trait]
impl Host for UnitHost {
    fn append(&self, entry: Entry) {
        let Some(run) = self.run.upgrade().filter(|_| self.refused.get().is_none()) else { return };
        let mut pending = run.writer.pending();
        if let Err(error) = pending.apply(&self.key, entry) {
            self.refused.get_or_init(|| error.to_string());
        }
        if let Some(remote_job) = &mut *self.remote_job.lock() {
            remote_job.entries += 1;
            pending.ledger.set_remote_job(&self.key, Some(remote_job.clone()));
        }
        #[cfg(test)]
        if run.observer.is_some() {
            AFTER_ENTRY.with_borrow(|hook| hook.iter().for_each(|hook| hook(&pending.ledger)));
        }
    }

    async fn sync(&self) -> Result<(), JournalError> {
        let run = self.run.upgrade().ok_or_else(|| JournalError("the operation has ended".to_owned()))?;
        run.writer.sync().await?;
        self.refused.get().map_or(Ok(()), |cause| Err(JournalError(cause.clone())))
    }

    async fn claim(&self, resource: &str, identity: &Identity) -> Claim {
        match self.run.upgrade() {
            Some(run) => run.claim(&self.key, resource, identity).await,
            None => Claim::InUse("an operation that has ended".to_owned()),
        }
    }

    async fn require_unshared(&self, names: &[Value]) -> Result<(), String> {
        let run = self.run.upgrade().ok_or("cannot be checked: the operation has ended")?;
        run.require_unshared(&self.key, names).await
    }

    async fn is_leaving(&self, wanted: &Spec, id: &str) -> bool {
        self.run.upgrade().is_some_and(|run| run.is_leaving(wanted, id))
    }

    async fn holder(&self, mark: &str) -> Holder {
        self.run.upgrade().map_or(Holder::Stays, |run| run.holder(&self.key, mark))
    }

    async fn reserve(&self, reservation: Reservation) -> Vec<Twin> {
        let Some(run) = self.run.upgrade() else { return Vec::new() };
        run.reserve(&self.key, self.runner.as_deref(), reservation).await
    }

    fn unreserve(&self, slot: Slot, lost: Vec<Key>) {
        self.run.upgrade().inspect(|run| run.unreserve(&self.key, Some(&slot), &lost));
    }

    fn progress(&self, progress: Progress) {
        if let Some(observer) = self.run.upgrade().as_ref().and_then(|run| run.observer.as_ref()) {
            observer.progress(&self.key, progress);
        }
    }

    fn log(&self, line: Line) {
        if let Some(run) = self.run.upgrade() {
            run.writer.log(&self.key, line);
        }
    }
}
