//! Where units run.

use std::{any::Any, sync::Arc};

use async_trait::async_trait;
use wirebay_library::Key;
use wirebay_runner::{Cancel, Host, Job, Mode, Report, Terminal, TerminalSpec};

use crate::{Error, ErrorCode};

/// A permit to run one unit. Dropping it frees the slot.
pub type Admission = Box<dyn Any + Send + Sync>;

/// A terminal to open for a unit.
#[non_exhaustive]
pub struct TerminalJob {
    pub project: String,
    pub key: Key,
    /// The remote runner, as [`RunnerBackend::place`] gives it.
    pub runner: Option<String>,
    pub spec: TerminalSpec,
}

#[async_trait]
pub trait RunnerBackend: Send + Sync {
    /// The remote runner for a unit, given the one that its instance names. `None` runs the unit in this process.
    fn place<'a>(&self, _named: Option<&'a str>) -> Option<&'a str> {
        None
    }

    /// Waits until one more unit may run. The operator makes the job only then, from the newest record. Previews have
    /// slots of their own, so that no plan waits for another project's writes.
    async fn admit(&self, key: &Key, mode: Mode) -> Admission;

    /// Like `admit`, for a remote job. A disconnected runner must not use up the slots of units that do not need it.
    async fn admit_remote(&self, _runner: &str, key: &Key, mode: Mode) -> Admission {
        self.admit(key, mode).await
    }

    /// Previews, updates, sweeps, destroys or refreshes a unit, and tells `host` how it goes until the end.
    ///
    /// The job goes on if the caller goes away. The same task on a busy unit joins it, and another fails with `Busy`;
    /// previews and actions are never busy. A destroy or a refresh of what is not deployed returns at once.
    async fn run(&self, job: Job, host: Arc<dyn Host>, cancel: Cancel) -> Result<Report, Error>;

    /// Starts a terminal. It takes no slot, and does not make its unit busy.
    fn terminal(&self, job: TerminalJob) -> Result<Terminal, Error> {
        Err(Error::new(ErrorCode::Refused, format!("the runner backend opens no terminal for {}", job.key)))
    }
}
