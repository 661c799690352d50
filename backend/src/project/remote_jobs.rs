//! Jobs that a remote runner has not reported the end of: their late results, and releasing their units.

use wirebay_library::Key;
use wirebay_runner::{Entry, Event};

use super::ProjectOperator;
use crate::{Error, ErrorCode, ledger::Ledger};

/// The units that wait for a job of `runner`, each with that job's id.
fn remote_jobs_of<'a>(ledger: &'a Ledger, runner: &'a str) -> impl Iterator<Item = (&'a Key, &'a str, usize)> {
    let remote_jobs = ledger.records().filter_map(|(key, record)| Some((key, record.head.remote_job.as_ref()?)));
    remote_jobs.filter(move |(_, it)| it.runner == runner).map(|(key, it)| (key, it.id.as_str(), it.entries))
}

fn give_up_old_halves(ledger: &mut Ledger, instance: &str) -> Result<(), Error> {
    let records = ledger.records().filter(|(key, _)| key.is_within(instance));
    let retired = records.flat_map(|(key, record)| record.retired().map(move |(slot, old)| (key, slot, old)));
    let left: Vec<_> = retired.filter(|it| it.2.left_on().is_some()).map(|it| (it.0.clone(), it.1.clone())).collect();
    if left.is_empty() {
        let message =
            format!("{instance} is not blocked by a runner, and has left nothing on another server or runner");
        return Err(Error::new(ErrorCode::Refused, message));
    }
    let entries = left
        .into_iter()
        .flat_map(|(key, slot)| [(key.clone(), Entry::Resource(slot, Event::Released)), (key, Entry::Swept)]);
    entries
        .into_iter()
        .try_for_each(|(key, entry)| ledger.apply(&key, entry))
        .map_err(|error| Error::new(ErrorCode::Unavailable, error.to_string()))
}

impl ProjectOperator {
    /// Stops waiting for the runners of an instance and of all below it. Their open writes are then in doubt.
    /// If none is blocked, it gives up the old halves that wait on former servers and runners, and leaves them standing.
    pub async fn release(&self, key: &str) -> Result<(), Error> {
        self.change_instance_records(key, |_, ledger| {
            let blocked = ledger.records().filter(|(it, record)| it.is_within(key) && record.blocked_by().is_some());
            let blocked: Vec<Key> = blocked.map(|(it, _)| it.clone()).collect();
            if blocked.is_empty() {
                return give_up_old_halves(ledger, key);
            }
            blocked.iter().for_each(|key| ledger.set_remote_job(key, None));
            Ok(())
        })
        .await
    }

    async fn remote_job_ids(&self, runner: &str) -> Result<Vec<String>, Error> {
        self.sync().await?;
        Ok(remote_jobs_of(&self.live.lock().view.ledger, runner).map(|(_, id, _)| id.to_owned()).collect())
    }

    pub(crate) async fn record_late(&self, runner: &str, id: &str, entries: &[Entry]) -> Result<(), Error> {
        // A running operation's jobs are not in the view yet, so only an empty journal may be dropped without taking the lease.
        if entries.is_empty() && !self.remote_job_ids(runner).await?.iter().any(|it| it == id) {
            return Ok(());
        }
        self.change_ledger(|_, ledger| {
            let found = remote_jobs_of(ledger, runner).find(|(_, it, _)| *it == id);
            let Some((key, recorded)) = found.map(|(key, _, recorded)| (key.clone(), recorded)) else {
                return Ok(());
            };
            if let Err(error) = entries.iter().skip(recorded).try_for_each(|it| ledger.apply(&key, it.clone())) {
                tracing::warn!("late results for {key} of {} are recorded only in part: {error}", self.name);
            }
            ledger.set_remote_job(&key, None);
            Ok(())
        })
        .await
    }

    pub(crate) async fn abandoned(&self, runner: &str) -> Result<Vec<String>, Error> {
        if self.remote_job_ids(runner).await?.is_empty() {
            return Ok(Vec::new());
        }
        if let Some(coordinator) = self.coordinator() {
            let records = coordinator.ledger.records();
            let left = remote_jobs_of(&records, runner).filter(|(key, ..)| !coordinator.ledger.is_held(key));
            return Ok(left.map(|(_, id, _)| id.to_owned()).collect());
        }
        // Holding the lease proves that no operation, on any server, waits for these jobs.
        let _lease = self.lease().await?;
        self.remote_job_ids(runner).await
    }
}
