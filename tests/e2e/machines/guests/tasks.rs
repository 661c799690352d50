//! Tasks that fail, time out, or go on in another task.

use serde_json::json;

use super::Site;
use crate::support::assert_has;

#[test]
fn a_failed_start_is_told_with_the_end_of_its_log_also_after_a_reboot() {
    let mut site = Site::new();
    let cause = ["QEMU exited with code 1", "Cannot allocate memory"];
    site.add_clone("web", json!({}));
    site.pve.control("habits", json!({"fails_to_start": true}));
    assert_has(&site.run("update").exits(1).stdout, &cause);

    // The second token may not see the task in which Proxmox starts the VM again.
    for (cores, without, timeout) in [(2, json!([]), "15m"), (3, json!(["Sys.Audit"]), "2s")] {
        site.pve.control("habits", json!({"fails_to_start": false}));
        site.update("");
        site.pve.control("token", json!({"without": without}));
        site.pve.control("habits", json!({"fails_to_start": true}));
        site.edit("web", json!({"cores": cores, "timeout": timeout}));
        assert_has(&site.run("update").exits(1).stdout, &cause);
    }
}

#[test]
fn a_storage_that_is_busy_fails_no_create_and_no_resize() {
    let mut site = Site::new();
    site.add("data", "disk", json!({"size": 1}));
    site.add_clone("web", json!({"diskSize": 6, "disks": {"scsi1": {"size": 1}}}));
    let locked = "cfs-lock 'storage-shared' error: got lock request timeout";
    let slow = "command '/usr/bin/qemu-img resize -f qcow2 /mnt/pve/shared/disk.qcow2 6442450944' failed: got timeout";
    let faults = [("qmclone", "claimed", locked), ("qmcreate", "claimed", locked), ("qmconfig", "locked", locked)];
    for (task, stage, exit) in faults.into_iter().chain([("resize", "locked", slow)]) {
        site.pve.control("end_task", json!({"type": task, "stage": stage, "exit": exit, "times": 2}));
    }
    site.update("");
    assert_eq!(site.names(), ["disk-data", "web"]);
    assert_has(&site.config("web", "scsi0"), &["size=6G"]);
    assert_eq!(site.config("web", "unused0"), "");

    site.pve.control("end_task", json!({"type": "resize", "stage": "locked", "exit": slow}));
    site.edit("data", json!({"size": 2}));
    assert_eq!(site.update(""), ["resize", "resize"]);
    site.assert_every_fault_struck();
}

#[test]
fn a_vm_whose_agent_is_on_and_does_not_run_reboots_and_shuts_down() {
    let mut site = Site::new();
    site.pve.control("habits", json!({"agent": false}));
    site.add_clone("web", json!({"address": "127.9.9.9/8", "agent": true}));
    site.update("");
    site.edit("web", json!({"cores": 2}));
    assert_eq!(site.update(""), ["config", "reboot"]);
    site.edit("web", json!({"started": false}));
    assert_eq!(site.update(""), ["shutdown"]);
}
