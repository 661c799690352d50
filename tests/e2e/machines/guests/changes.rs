//! A plan says what each change takes, and the update does just that.

use serde_json::json;

use super::{KEY, NOTHING, Site};
use crate::support::assert_has;

#[test]
fn a_tag_edit_reboots_nothing_and_a_cores_edit_reboots_once() {
    let mut site = Site::new();
    site.add_clone("web", json!({"tags": ["b", "A"], "vlan": 7, "diskSize": 6, "cores": 1}));
    site.update("");
    let mac = site.config("web", "net0")[..24].to_owned();
    site.by_hand("edit", "web", json!({"config": {"memory": 4096}}));

    site.edit("web", json!({"tags": ["c"], "vlan": null, "bridge": "vmbr1", "sshKeys": [KEY], "template": "9001"}));
    let step = site.step("web")["resources"][0].take();
    let live = json!({"tags": "live", "vlan": "live", "bridge": "live", "sshKeys": "live", "template": "recorded"});
    assert_eq!(step["impacts"], live);
    assert_has(&step["notes"].to_string(), &["`sshKeys` counts from the guest's next boot"]);
    assert_eq!(site.update(""), ["config"]);
    assert_eq!(site.config("web", "net0"), format!("{mac},bridge=vmbr1"));
    assert_eq!(site.pve.guest("web")["pending"], json!({"memory": "4096"}));

    site.edit("web", json!({"cores": 4, "diskSize": 8, "address": "127.9.9.9/8", "gateway": "127.0.0.1"}));
    assert_eq!(
        site.impacts("web"),
        json!({"cores": "reboot", "diskSize": "live", "address": "reboot", "gateway": "reboot"})
    );
    assert_eq!(site.update(""), ["config", "resize", "reboot"]);
    let guest = site.pve.guest("web");
    assert_eq!([&guest["boots"], &guest["pending"], &guest["address"]], [&json!(2), &json!({}), &json!("127.9.9.9")]);
    assert_eq!(site.server("web")["address"], "127.9.9.9");

    site.by_hand("edit", "web", json!({"config": {"cores": 8, "tags": "theirs"}}));
    assert_eq!(site.update("--refresh"), ["config"]);
    assert_eq!([site.config("web", "cores"), site.config("web", "tags")], ["4", "c"]);

    site.edit("web", json!({"diskSize": 7}));
    assert_has(&site.step("web")["error"].to_string(), &["has 8 and cannot shrink"]);
}

#[test]
fn no_reboot_happens_that_the_plan_did_not_show_and_none_that_is_owed_is_forgotten() {
    let mut site = Site::new();
    site.add_clone("web", json!({"started": false}));
    assert_eq!(site.update(""), ["clone", "config"]);
    site.edit("web", json!({"cores": 2, "started": true}));
    assert_eq!(site.impacts("web"), json!({"cores": "live", "started": "live"}));
    let id = site.plan("")["id"].take();
    // Someone starts it just after the launch has found the plan to hold.
    let start = json!({"vmid": 100, "running": true});
    site.pve.control("when", json!({"moment": "after GET .*/status/current", "action": "power", "arguments": start}));
    let refused = site.run(&format!("update --plan-id {}", id.as_str().unwrap())).exits(1);
    assert_has(&refused.stdout, &["rebooted, which the reviewed plan did not show"]);
    assert_eq!(site.update(""), ["config", "reboot"]);

    site.edit("web", json!({"address": "127.9.9.9/8"}));
    site.pve.control("fail", json!({"request": "POST .*/reboot", "status": 595}));
    site.run("update").exits(1);
    assert_eq!(site.impacts("web"), json!({"address": "reboot"}));
    assert_eq!(site.update(""), ["reboot"]);

    site.edit("web", json!({"bridge": "vmbr1"}));
    let lose = json!({"name": site.pve.guest("web")["node"], "bridges": ["vmbr0"]});
    site.pve.control("when", json!({"moment": "before PUT .*/config", "action": "node", "arguments": lose}));
    assert_has(&site.run("update").exits(1).stdout, &["bridge 'vmbr1' does not exist"]);
    assert_eq!(site.pve.guest("web")["pending"], json!({}));
    site.edit("web", json!({"bridge": null}));
    assert_has(&site.plan("--type destroy --all").to_string(), &["VM 100 on pve", "with all the data"]);

    site.by_hand("edit", "web", json!({"config": {"hotplug": "0"}}));
    site.edit("web", json!({"disks": {"scsi1": {"size": 2}}}));
    assert_eq!(site.impacts("web"), json!({"disks.scsi1": "live"}));
    assert_has(&site.run("update").exits(1).stdout, &["has not put `disks.scsi1` into effect"]);
    assert_eq!(site.pve.guest("web")["boots"], 3);
    assert_eq!(site.impacts("web"), json!({"disks.scsi1": "reboot"}));
    assert_eq!(site.update(""), ["reboot"]);
}

#[test]
fn a_vm_that_was_migrated_by_hand_is_followed_and_only_its_own_node_arg_moves_it() {
    let mut site = Site::new();
    site.add_clone("web", json!({"node": "pve1"}));
    site.update("");
    site.by_hand("migrate", "web", json!({"node": "pve2"}));
    assert_eq!(site.update("--refresh"), NOTHING);
    assert_eq!(site.placement("web"), json!({"kind": "on_node", "node": "pve2", "vmid": 100}));

    site.by_hand("migrate", "web", json!({"node": "pve1"}));
    site.edit("web", json!({"node": "pve3"}));
    assert_eq!(site.impacts("web"), json!({"node": "live"}));
    assert_eq!(site.update(""), ["migrate"]);
    let guest = site.pve.guest("web");
    assert_eq!([&guest["node"], &guest["boots"]], [&json!("pve3"), &json!(1)]);
}

#[test]
fn a_snapshot_comes_before_a_risky_change_and_the_last_three_stay() {
    let mut site = Site::new();
    site.add_clone("web", json!({"snapshot": true, "storage": "local-lvm", "node": "pve1"}));
    site.update("");
    site.edit("web", json!({"tags": ["a"]}));
    assert_eq!(site.update(""), ["config"]);
    site.edit("web", json!({"diskSize": 5, "node": "pve2"}));
    assert_eq!(site.update(""), ["migrate", "snapshot", "resize"]);
    site.edit("web", json!({"node": "pve3"}));
    assert_has(&site.step("web").to_string(), &["snapshots on the local storage local-lvm block a move"]);
    site.edit("web", json!({"node": "pve2"}));
    for size in 6..8 {
        site.edit("web", json!({"diskSize": size}));
        assert_eq!(site.update(""), ["snapshot", "resize"]);
    }
    let before = site.pve.guest("web")["snapshots"].take();
    site.edit("web", json!({"memory": 2048}));
    assert_eq!(site.update(""), ["snapshot", "delete", "config", "reboot"]);
    let after = site.pve.guest("web")["snapshots"].take();
    assert_eq!((after.as_array().unwrap().len(), &after[0]), (3, &before[1]));
}

#[test]
fn a_replacement_can_bring_the_new_machine_up_first_unless_both_cannot_exist() {
    let mut site = Site::new();
    site.add_clone("web", json!({"replaceOn": ["template"], "replace": "create-first"}));
    site.update("");
    let old = site.server("web");
    site.edit("web", json!({"template": "9000", "address": "127.9.9.9/8"}));
    let step = site.step("web")["resources"][0].take();
    assert_eq!((&step["order"], &step["impacts"]), (&json!("create-first"), &json!({"template": "replace"})));
    assert_eq!(site.update(""), ["clone", "config", "start", "shutdown", "delete"]);
    assert_ne!(site.server("web")["machine"], old["machine"]);
    assert_eq!(site.pve.guest("web")["vmid"], 101);

    site.edit("web", json!({"template": "debian-12"}));
    assert_has(&site.step("web").to_string(), &["both would have the same address"]);
    assert_eq!(site.update(""), ["shutdown", "delete", "clone", "config", "start"]);

    site.pve.control("storage", json!({"name": "far", "nodes": ["pve2"]}));
    for (args, words) in [
        (json!({"template": "missing"}), "no VM template missing; it has debian-12"),
        (json!({"template": "9000", "storage": "far"}), "pve1, which has no storage far for `images`, only "),
        (json!({"storage": null, "sshKeys": ["-----BEGIN OPENSSH PRIVATE KEY-----"]}), "holds a private key"),
    ] {
        site.edit("web", args);
        assert_has(&format!("{:?}", site.run("update").exits(1)), &[words]);
        assert_eq!((site.pve.writes(), site.names()), (vec![], vec!["web".to_owned()]));
    }
}

#[test]
fn the_plan_says_that_another_storage_moves_no_disk() {
    let mut site = Site::new();
    site.add_clone("web", json!({"disks": {"scsi1": {"size": 1, "storage": "local-lvm"}}}));
    site.update("");
    site.edit("web", json!({"disks": {"scsi1": {"size": 1, "storage": "shared"}}}));
    assert_eq!(site.impacts("web"), json!({"disks.scsi1.storage": "recorded"}));
}
