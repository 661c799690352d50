//! The standard actions of guests, and the actions of what is lost with one.

use serde_json::json;

use super::{NOTHING, OS, Site};
use crate::support::assert_has;

/// Runs an action, and returns the last word of each write.
#[track_caller]
fn writes(site: &Site, line: &str, status: i32) -> Vec<String> {
    site.pve.requests();
    site.run(&format!("run {line}")).exits(status);
    site.pve.writes().iter().map(|write| write.rsplit('/').next().unwrap().to_owned()).collect()
}

#[test]
fn a_guest_is_stopped_started_rebooted_and_snapshotted() {
    let mut site = Site::new();
    site.add_clone("vm", json!({}));
    site.add("ct", "container", json!({"osTemplate": OS, "storage": "local-lvm"}));
    site.update("");
    for guest in ["vm", "ct"] {
        assert_eq!(writes(&site, &format!("{guest} stop"), 0), ["shutdown"]);
        assert_eq!(site.pve.guest(guest)["status"], "stopped");
        assert_eq!(writes(&site, &format!("{guest} reboot"), 1), NOTHING);
        assert_eq!(writes(&site, &format!("{guest} start"), 0), ["start"]);
        assert_eq!(writes(&site, &format!("{guest} reboot"), 0), ["reboot"]);
        assert_eq!(site.pve.guest(guest)["status"], "running");
        assert_eq!(writes(&site, &format!("{guest} snapshot name=first description=why"), 0), ["snapshot"]);
        assert_eq!(site.config(guest, "parent"), "first");
    }
    assert_has(&site.run("run vm snapshot name=first").exits(1).stderr, &["already used"]);
    site.run("run vm snapshot memory=true").ok();
    assert!(site.config("vm", "parent").starts_with("snapshot-2"));
    assert_eq!(site.update("--refresh"), NOTHING);
}

#[test]
fn what_stands_on_a_guest_runs_its_action_before_that_guest_is_replaced() {
    let mut site = Site::new();
    site.add_clone("vm", json!({"replaceOn": ["nameserver"], "nameserver": "127.0.0.53"}));
    let backup = json!({"before": "replace", "script": "test ! -e full && echo backup >>trace.log"});
    let app = json!({"inputs": {"server": {"entity": "server"}}, "actions": {"backup": backup}});
    site.workspace.write("library/t/module.yaml", json!({"version": 1, "components": {"t.app": app}}).to_string());
    site.instances.insert("app".into(), json!({"type": "t.app", "inputs": {"server": "vm.server"}}));
    site.save();
    site.update("");

    site.edit("vm", json!({"nameserver": "127.0.0.54"}));
    assert_has(&site.plan("vm")["notes"].to_string(), &["`backup` of app runs before guest of vm is replaced"]);
    site.workspace.write("full", "");
    site.pve.requests();
    site.run("update vm").exits(1);
    assert_eq!(site.pve.writes(), NOTHING);
    site.workspace.remove("full");
    assert!(site.update("").contains(&"delete".to_owned()));
    assert_eq!(site.workspace.trace(), ["backup"]);
}
