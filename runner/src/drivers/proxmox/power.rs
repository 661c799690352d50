//! Starting, stopping and rebooting a guest.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value as Json, json};

use super::{
    api::Outcome,
    config::{Kind, plain},
    find::Guest,
    session::Session,
};

/// The longest that a guest gets to shut down.
const GRACE: Duration = Duration::from_mins(2);
/// The longest that Proxmox takes to clean up after a VM, before it starts it again.
const CLEANUP: Duration = Duration::from_secs(90);

impl Session<'_> {
    pub(super) async fn is_running(&self, guest: &Guest) -> Outcome<bool> {
        Ok(self.get(&guest.path("/status/current")).await?["status"] == "running")
    }

    pub(super) fn grace(&self) -> u64 {
        self.timeout.min(GRACE).as_secs().max(1)
    }

    /// Starts, shuts down or reboots a guest. For one under HA the task only files a request, so its state is awaited too.
    pub(super) async fn power(&self, guest: &Guest, verb: &str, body: Json) -> Outcome<()> {
        let (what, runs) = (format!("the {verb} of {guest}"), verb != "shutdown");
        self.cx.log.line(&format!("{verb} of {guest}"));
        let restarts = verb == "reboot" && guest.kind == Kind::Qemu;
        let earlier = if restarts { self.last_start(guest).await? } else { None };
        match self.perform(&what, Method::POST, &guest.path(&format!("/status/{verb}")), &body).await {
            Err(fault) if verb != "reboot" && fault.says(&["already running", "not running"]) => {}
            Err(fault) if verb != "reboot" && fault.is_in_doubt() => {
                self.settle(&guest.node, Some(guest.vmid), None).await?;
                if self.is_running(guest).await? != runs {
                    return Err(fault);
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

    async fn last_start(&self, guest: &Guest) -> Outcome<Option<String>> {
        let query = format!("source=all&typefilter=qmstart&vmid={}&limit=1", guest.vmid);
        Ok(plain(&self.get(&format!("/nodes/{}/tasks?{query}", guest.node)).await?[0]["upid"]))
    }

    /// A VM's reboot task only stops it. Proxmox starts it in another, as root, which takes Sys.Audit to see.
    async fn await_restart(&self, guest: &Guest, earlier: Option<String>) -> Outcome<()> {
        let (what, mut wait) = (format!("the start of {guest} after its reboot"), self.wait());
        loop {
            // In this order, since a VM whose start is about to fail can read as running.
            let runs = self.is_running(guest).await?;
            match self.last_start(guest).await?.filter(|task| Some(task) != earlier.as_ref()) {
                Some(task) => return self.finish(&what, &task).await,
                None if runs => return Ok(()),
                // A start of our own works, or says why not.
                None if wait.elapsed() >= CLEANUP.min(self.timeout / 2) => {
                    return Box::pin(self.power(guest, "start", json!({}))).await;
                }
                None => wait.pause(&what).await?,
            }
        }
    }
}
