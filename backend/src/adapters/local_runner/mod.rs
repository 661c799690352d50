//! Runs units in this process.

mod units;

use std::sync::Arc;

use async_trait::async_trait;
use wirebay_library::Key;
use wirebay_runner::{Cancel, Engine, Environment, Host, Job, Mode, Providers, Report};

use self::units::Units;
use super::postgres::login_probe::LoginProbe;
use crate::{
    Error,
    ports::runner::{Admission, RunnerBackend},
};

pub struct LocalRunner {
    engine: Arc<Engine>,
    pub(super) units: Units,
}

impl LocalRunner {
    pub fn new(environment: Environment, providers: Providers, parallelism: usize) -> LocalRunner {
        let providers = providers.with_probe("postgres", LoginProbe);
        LocalRunner { engine: Arc::new(Engine::new(environment, providers)), units: Units::new(parallelism) }
    }
}

#[async_trait]
impl RunnerBackend for LocalRunner {
    async fn admit(&self, _key: &Key, mode: Mode) -> Admission {
        self.units.admit(None, mode).await
    }

    async fn run(&self, job: Job, host: Arc<dyn Host>, cancel: Cancel) -> Result<Report, Error> {
        let engine = self.engine.clone();
        self.units.run(job, |job| async move { Ok(engine.run(job, host, &cancel).await) }).await
    }
}
