//! A guest's own check.

use rustix::process::Signal;
use serde_json::json;

use super::Site;
use crate::support::{assert_has, each};

#[test]
fn a_guest_is_healthy_while_it_runs_unless_it_is_declared_stopped() {
    let mut site = Site::new();
    site.add_clone("web", json!({"vmid": 300, "node": "pve2"}));
    site.add_clone("spare", json!({"started": false}));
    site.update("");
    let health = |code| site.workspace.run("health p --json").exits(code).json()["units"].take();
    site.pve.requests();
    assert_eq!(each(&health(0), "status"), ["web healthy"]);
    assert_eq!(site.pve.writes(), [""; 0]);

    site.pve.control("node", json!({"name": "pve2", "online": false}));
    assert_has(health(1)["web"]["message"].as_str().unwrap(), &["pve2"]);
    site.pve.control("node", json!({"name": "pve2", "online": true}));
    site.pve.control("power", json!({"vmid": 300, "running": false}));
    assert_has(health(1)["web"]["message"].as_str().unwrap(), &["300 is not running"]);
    site.pve.control("power", json!({"vmid": 300, "running": true}));
    site.pve.signal(Signal::STOP);
    let stalled = site.workspace.run("health p --json");
    site.pve.signal(Signal::CONT);
    assert_has(&stalled.stdout, &["unknown", "its cluster does not answer in time"]);
    site.pve.control("power", json!({"vmid": 300, "running": false}));
    site.pve.control("token", json!({"secret": "another-token"}));
    assert_eq!(each(&health(0), "status"), ["web unknown"]);
}
