//! Runs units on other machines, which dial in. `hub`, `job` and `relay` are the server's side, `agent` and `task` the
//! runner's.

mod agent;
mod hub;
mod job;
mod protocol;
mod receipts;
mod relay;
mod task;
mod terminals;

use crate::{
    model::{Runner, RunnerGrant},
    ports::remote::{Pipe, RemoteJobLedger, RunnerGateway},
};
use std::sync::Arc;

pub(crate) use self::hub::Hub;
pub(crate) use agent::Agent;
use async_trait::async_trait;
pub(crate) use relay::Relay;
use wirebay_library::Key;
use wirebay_runner::{Cancel, Host, Job, Mode, Report, Terminal};

use super::local_runner::LocalRunner;
use crate::{
    Error,
    ports::runner::{Admission, RunnerBackend, TerminalJob},
};

/// Sends each remote job to its runner, and runs the others in this process.
pub(crate) struct RemoteRunners {
    pub local: LocalRunner,
    pub hub: Arc<Hub>,
    /// Present where servers share a database.
    pub relay: Option<Arc<Relay>>,
    /// Whether units that name no runner go to the one called `default`.
    pub everything: bool,
}

#[async_trait]
impl RunnerBackend for RemoteRunners {
    fn place<'a>(&self, named: Option<&'a str>) -> Option<&'a str> {
        named.or(self.everything.then_some("default"))
    }

    async fn admit(&self, key: &Key, mode: Mode) -> Admission {
        self.local.admit(key, mode).await
    }

    async fn admit_remote(&self, runner: &str, _key: &Key, mode: Mode) -> Admission {
        self.local.units.admit(Some(runner), mode).await
    }

    async fn run(&self, job: Job, host: Arc<dyn Host>, cancel: Cancel) -> Result<Report, Error> {
        let Some(remote_job) = job.remote_job.clone() else { return self.local.run(job, host, cancel).await };
        self.local.units.run(job, |job| job::run(self.hub.clone(), remote_job, job, host, cancel)).await
    }

    fn terminal(&self, job: TerminalJob) -> Result<Terminal, Error> {
        match job.runner.clone() {
            Some(runner) => self.hub.terminal(&runner, job),
            None => self.local.terminal(job),
        }
    }
}

#[async_trait]
impl RunnerGateway for RemoteRunners {
    fn list(&self) -> Vec<Runner> {
        self.hub.list()
    }

    async fn serve(&self, grant: &RunnerGrant, server: Option<&str>, pipe: Pipe, job_ledger: Arc<dyn RemoteJobLedger>) {
        match (&self.relay, server) {
            (Some(relay), server) => relay.serve(grant, server, pipe, job_ledger).await,
            (None, None) => self.hub.serve(grant, pipe, job_ledger).await,
            (None, Some(_)) => {}
        }
    }

    async fn serve_forwarded(&self, job_ledger: Arc<dyn RemoteJobLedger>) {
        if let Some(relay) = &self.relay {
            relay.clone().run(job_ledger).await;
        }
    }
}
