//! What a plan checks against the cluster.

use serde_json::json;

use super::{OS, Site};
use crate::support::assert_has;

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

#[test]
fn a_plan_refuses_an_address_that_another_guest_has_or_is_to_get_on_the_same_network() {
    let mut site = Site::new();
    let theirs =
        json!({"name": "printer", "net3": "virtio,bridge=vmbr0", "ipconfig3": "ip=127.9.9.1/24,ip6=fd00:0::1/64"});
    site.pve.control("create", json!({"vmid": 500, "config": theirs}));
    for address in ["127.9.9.1/8", "fd00::1/64"] {
        site.add_clone("web", json!({"address": address}));
        site.assert_refused("web", &["on vmbr0 belongs to VM 500 (printer)"]);
    }

    site.edit("web", json!({"address": "127.9.9.2/8"}));
    site.add("ct", "container", json!({"osTemplate": OS, "address": "127.9.9.2/8"}));
    assert_has(&site.plan("").to_string(), &["the address 127.9.9.2 on vmbr0 is given to ", " too; change one"]);
    site.edit("ct", json!({"vlan": 7}));
    site.update("");
    site.edit("ct", json!({"vlan": null}));
    site.assert_refused("ct", &["belongs to VM", "(web)"]);
    site.edit("ct", json!({"vlan": 7}));

    // A machine that is replaced, under another id too, is not in its successor's way.
    let mut moved = site.instances.remove("web").unwrap();
    moved["movedFrom"] = "web".into();
    site.instances.insert("www".into(), moved);
    site.edit("www", json!({"template": "9000", "replaceOn": ["template"]}));
    assert_eq!(site.update(""), ["shutdown", "delete", "clone", "config", "start"]);
    site.run("recreate www").ok();
}
