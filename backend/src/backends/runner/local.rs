//! Runs units in this process.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use wirebay_library::Key;
use wirebay_runner::{Cancel, Engine, Environment, Host, Job, Mode, Providers, Report, RunKind};

use super::{Admission, RunnerBackend};
use crate::{Error, ErrorCode};

type Running = Shared<BoxFuture<'static, Result<Report, Error>>>;
type Busy = Arc<Mutex<HashMap<(String, Key), (RunKind, Running)>>>;

pub struct LocalRunner {
    engine: Arc<Engine>,
    places: Arc<Semaphore>,
    preview_places: Arc<Semaphore>,
    busy: Busy,
}

/// Frees a unit when its job ends, even by a panic.
struct Occupancy(Busy, (String, Key));

impl Drop for Occupancy {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}

impl LocalRunner {
    pub fn new(environment: Environment, providers: Providers, parallelism: usize) -> LocalRunner {
        let places = || Arc::new(Semaphore::new(parallelism.clamp(1, Semaphore::MAX_PERMITS)));
        LocalRunner {
            engine: Arc::new(Engine::new(environment, providers)),
            places: places(),
            preview_places: places(),
            busy: Busy::default(),
        }
    }

    fn start(&self, job: Job, host: Arc<dyn Host>, cancel: Cancel, occupancy: Option<Occupancy>) -> Running {
        let engine = self.engine.clone();
        let task = tokio::spawn(async move {
            let _occupancy = occupancy;
            engine.run(job, host, &cancel).await
        });
        let crashed = |_| Error::new(ErrorCode::Unavailable, "the runner crashed; this is a fault in Wirebay");
        task.map(move |ended| ended.map_err(crashed)).boxed().shared()
    }
}

#[async_trait]
impl RunnerBackend for LocalRunner {
    async fn admit(&self, _key: &Key, mode: Mode) -> Admission {
        let places = if mode == Mode::Apply { &self.places } else { &self.preview_places };
        Box::new(places.clone().acquire_owned().await)
    }

    async fn run(&self, job: Job, host: Arc<dyn Host>, cancel: Cancel) -> Result<Report, Error> {
        let kind = job.task.kind();
        let unit = (job.realm.project.clone(), job.key.clone());
        let running = {
            let mut busy = self.busy.lock();
            match busy.get(&unit).filter(|_| job.mode == Mode::Apply) {
                Some((other, running)) if *other == kind => running.clone(),
                Some(_) => return Err(Error::new(ErrorCode::Busy, format!("{} is busy with another task", job.key))),
                None if kind != RunKind::Update && !job.record.is_deployed() => return Ok(Report::default()),
                None if job.mode != Mode::Apply => self.start(job, host, cancel, None),
                None => {
                    let running = self.start(job, host, cancel, Some(Occupancy(self.busy.clone(), unit.clone())));
                    busy.insert(unit, (kind, running.clone()));
                    running
                }
            }
        };
        running.await
    }
}
