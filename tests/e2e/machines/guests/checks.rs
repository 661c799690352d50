//! What a plan checks against the cluster.

use serde_json::json;

use super::{OS, Site};

#[test]
fn a_plan_checks_bridges_templates_and_storages() {
    let mut site = Site::new();
    let (no_bridge, no_storage) = ("no bridge vmbr9, only vmbr0, vmbr1", "no storage nope for `");
    for (component, args, words) in [
        ("vm", json!({"template": "9000", "bridge": "vmbr9"}), no_bridge),
        ("vm", json!({"networks": {"net1": {"bridge": "vmbr9"}}}), no_bridge),
        ("vm", json!({"template": "nope"}), "no VM template nope"),
        ("vm", json!({"disks": {"scsi1": {"size": 1, "storage": "nope"}}}), no_storage),
        ("container", json!({"osTemplate": "local:vztmpl/nope.tar.zst"}), "does not have local:vztmpl/nope"),
        ("container", json!({"osTemplate": OS, "storage": "nope"}), no_storage),
        ("disk", json!({"size": 1, "storage": "nope"}), no_storage),
        ("image", json!({"url": "https://images.example.test/a.qcow2", "storage": "nope"}), "a storage nope that"),
    ] {
        site.add("it", component, args);
        site.assert_refused("it", &[words]);
    }

    site.pve.control("node", json!({"name": "pve3", "bridges": ["vmbr0", "dmz"]}));
    site.add_clone("it", json!({"bridge": "dmz"}));
    site.update("");
    assert_eq!(site.pve.guest("it")["node"], "pve3");
    site.edit("it", json!({"node": "pve1"}));
    site.assert_refused("it", &["cannot move to pve1", "no bridge dmz"]);
    site.edit("it", json!({"node": null, "bridge": "vmbr1"}));
    site.assert_refused("it", &["on its node pve3: it has no bridge vmbr1"]);
    site.edit("it", json!({"bridge": "dmz", "disks": {"scsi1": {"size": 1, "storage": "nope"}}}));
    site.assert_refused("it", &[no_storage]);
}
