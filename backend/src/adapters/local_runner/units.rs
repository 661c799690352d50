//! Limits how many units run at once, and tracks which are busy.

use std::{collections::HashMap, sync::Arc};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use wirebay_library::Key;
use wirebay_runner::{Job, Mode, Report, RunKind};

use crate::{Error, ErrorCode, ports::runner::Admission};

type Running = Shared<BoxFuture<'static, Result<Report, Error>>>;
type Busy = Arc<Mutex<HashMap<(String, Key), (RunKind, Running)>>>;

/// Jobs queue for slots by their remote runner, and by whether they write.
type QueueKey = (Option<String>, bool);

pub(crate) struct Units {
    parallelism: usize,
    places: Mutex<HashMap<QueueKey, Arc<Semaphore>>>,
    busy: Busy,
}

/// Frees a unit when its job ends, even by a panic.
struct BusyGuard(Busy, (String, Key));

impl Drop for BusyGuard {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}

fn start(work: impl Future<Output = Result<Report, Error>> + Send + 'static, occupancy: Option<BusyGuard>) -> Running {
    let task = tokio::spawn(async move {
        let _occupancy = occupancy;
        work.await
    });
    let crashed = |_| Error::new(ErrorCode::Unavailable, "the runner crashed; this is a fault in Wirebay");
    task.map(move |ended| ended.map_err(crashed)?).boxed().shared()
}

impl Units {
    pub(super) fn new(parallelism: usize) -> Units {
        Units {
            parallelism: parallelism.clamp(1, Semaphore::MAX_PERMITS),
            places: Mutex::default(),
            busy: Busy::default(),
        }
    }

    pub(crate) async fn admit(&self, runner: Option<&str>, mode: Mode) -> Admission {
        let line = (runner.map(str::to_owned), mode == Mode::Apply);
        let places = self.places.lock().entry(line).or_insert_with(|| Semaphore::new(self.parallelism).into()).clone();
        Box::new(places.acquire_owned().await)
    }

    /// Does `work` in a task of its own, by the rules of [`super::RunnerBackend::run`].
    pub(crate) async fn run<W>(&self, job: Job, work: impl FnOnce(Job) -> W) -> Result<Report, Error>
    where
        W: Future<Output = Result<Report, Error>> + Send + 'static,
    {
        if job.task.runs_beside() {
            return start(work(job), None).await;
        }
        let kind = job.task.kind();
        let unit = (job.owner_scope.project.clone(), job.key.clone());
        let running = {
            let mut busy = self.busy.lock();
            match busy.get(&unit).filter(|_| job.mode == Mode::Apply) {
                Some((other, running)) if *other == kind => running.clone(),
                Some(_) => return Err(Error::new(ErrorCode::Busy, format!("{} is busy with another task", job.key))),
                None if kind != RunKind::Update && !job.record.is_deployed() => return Ok(Report::default()),
                None if job.mode != Mode::Apply => start(work(job), None),
                None => {
                    let running = start(work(job), Some(BusyGuard(self.busy.clone(), unit.clone())));
                    busy.insert(unit, (kind, running.clone()));
                    running
                }
            }
        };
        running.await
    }
}
