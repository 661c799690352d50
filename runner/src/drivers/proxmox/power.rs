//! Starts, stops and reboots a guest.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value as Json, json};

use super::{
    api::ApiResult,
    config::{Kind, scalar_text},
    find::Guest,
    session::Session,
};

/// The longest that a guest gets to shut down.
const MAX_SHUTDOWN_TIMEOUT: Duration = Duration::from_mins(2);
/// The longest that Proxmox takes to clean up after a VM, before it starts it again.
const MAX_CLEANUP_TIME: Duration = Duration::from_secs(90);

impl Session<'_> {
    pub(super) async fn is_running(&self, guest: &Guest) -> ApiResult<bool> {
        Ok(self.get(&guest.path("/status/current")).await?["status"] == "running")
    }

    pub(super) fn shutdown_timeout(&self) -> u64 {
        self.timeout.min(MAX_SHUTDOWN_TIMEOUT).as_secs().max(1)
    }

    /// Starts, shuts down or reboots a guest. For one under HA the task only files a request, so its state is awaited too.
    pub(super) async fn power(&self, guest: &Guest, verb: &str, body: Json) -> ApiResult<()> {
        let (what, runs) = (format!("the {verb} of {guest}"), verb != "shutdown");
        self.cx.log.line(&format!("{verb} of {guest}"));
        let restarts = verb == "reboot" && guest.kind == Kind::Qemu;
        let earlier = if restarts { self.last_start(guest).await? } else { None };
        match self.run_task(&what, Method::POST, &guest.path(&format!("/status/{verb}")), &body).await {
            Err(error) if verb != "reboot" && error.mentions(&["already running", "not running"]) => {}
            Err(error) if verb != "reboot" && error.is_in_doubt() => {
                self.await_earlier_tasks(&guest.node, Some(guest.vmid), None).await?;
                if self.is_running(guest).await? != runs {
                    return Err(error);
                }
            }
            done => done?,
        }
        if restarts {
            self.await_restart(guest, earlier).await?;
        }
        let mut wait = self.wait();
        while self.is_running(guest).await? != runs {
            wait.pause(&what).await?;
        }
        Ok(())
    }

    async fn last_start(&self, guest: &Guest) -> ApiResult<Option<String>> {
        let query = format!("source=all&typefilter=qmstart&vmid={}&limit=1", guest.vmid);
        Ok(scalar_text(&self.get(&format!("/nodes/{}/tasks?{query}", guest.node)).await?[0]["upid"]))
    }

    /// A VM's reboot task only stops it. Proxmox starts it in a second task, as root, which only a token with Sys.Audit
    /// sees.
    async fn await_restart(&self, guest: &Guest, earlier: Option<String>) -> ApiResult<()> {
        let (what, mut wait) = (format!("the start of {guest} after its reboot"), self.wait());
        loop {
            // Read the state before the tasks, since a VM whose start is about to fail can read as running.
            let runs = self.is_running(guest).await?;
            match self.last_start(guest).await?.filter(|task| Some(task) != earlier.as_ref()) {
                Some(task) => return self.await_success(&what, &task).await,
                None if runs => return Ok(()),
                // No start was seen, so send one: it either works or says why not.
                None if wait.elapsed() >= MAX_CLEANUP_TIME.min(self.timeout / 2) => {
                    return Box::pin(self.power(guest, "start", json!({}))).await;
                }
                None => wait.pause(&what).await?,
            }
        }
    }
}
