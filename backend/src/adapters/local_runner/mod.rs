//! Runs units in this process.

mod units;

use std::sync::Arc;

use async_trait::async_trait;
use wirebay_library::Key;
use wirebay_runner::{Cancel, Engine, Environment, Host, Job, Mode, Providers, Report, Terminal, TerminalSpec};

use self::units::Units;
use super::postgres::login_probe::LoginProbe;
use crate::{
    Error,
    ports::runner::{Admission, RunnerBackend, TerminalJob},
};

pub struct LocalRunner {
    engine: Arc<Engine>,
    environment: Environment,
    pub(super) units: Units,
}

impl LocalRunner {
    pub fn new(environment: Environment, providers: Providers, parallelism: usize) -> LocalRunner {
        let providers = providers.with_probe("postgres", LoginProbe);
        let engine = Arc::new(Engine::new(environment.clone(), providers));
        LocalRunner { engine, environment, units: Units::new(parallelism) }
    }

    pub(super) fn open(&self, spec: TerminalSpec) -> Terminal {
        spec.open(self.environment.clone())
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

    fn terminal(&self, job: TerminalJob) -> Result<Terminal, Error> {
        Ok(self.open(job.spec))
    }
}
