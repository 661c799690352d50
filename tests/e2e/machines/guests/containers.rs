//! What is particular to containers: their network, their features, and what only root may give them.

use serde_json::json;

use super::{NOTHING, OS, Site};

#[test]
fn a_container_reboots_for_a_network_change_only_if_dhcp_is_on_either_side() {
    let mut site = Site::new();
    site.add("ct", "container", json!({"osTemplate": OS, "address": "127.9.9.1/8"}));
    site.update("");
    let changes = [
        ("address", json!("127.9.9.2/8"), "live", "127.9.9.2"),
        ("vlan", json!(5), "live", "127.9.9.2"),
        ("address", json!(null), "reboot", "127.8.8.1"),
        ("bridge", json!("vmbr1"), "reboot", "127.8.8.2"),
        ("vlan", json!(6), "reboot", "127.8.8.3"),
        ("mac", json!("02:00:00:00:00:01"), "reboot", "127.8.8.4"),
        ("address", json!("127.9.9.3/8"), "reboot", "127.9.9.3"),
    ];
    for (name, value, impact, address) in changes {
        site.by_hand("lease", "ct", json!({"address": address}));
        site.edit("ct", json!({name: value}));
        assert_eq!(site.impacts("ct"), json!({name: impact}));
        assert_eq!(site.update("").contains(&"reboot".to_owned()), impact == "reboot");
        assert_eq!([&site.pve.guest("ct")["address"], &site.server("ct")["address"]], [address; 2]);
    }

    site.edit("ct", json!({"address": "dhcp"}));
    site.pve.control("fail", json!({"request": "POST .*/reboot", "status": 595}));
    site.run("update").exits(1);
    assert_eq!(site.update(""), ["reboot"]);
}

#[test]
fn a_new_unprivileged_container_has_nesting_and_a_privileged_one_takes_what_a_token_may_lack() {
    let mut site = Site::new();
    site.add("fresh", "container", json!({"osTemplate": OS}));
    site.add("copy", "container", json!({"template": "9100"}));
    site.add("bare", "container", json!({"osTemplate": OS, "features": {"nesting": false}}));
    site.update("");
    assert_eq!(["fresh", "copy", "bare"].map(|name| site.inside(name)["logins_hang"].take()), [false, false, true]);
    site.by_hand("edit", "fresh", json!({"config": {"features": null}}));
    assert_eq!(site.update("--refresh"), NOTHING);

    site.add("root", "container", json!({"osTemplate": OS, "unprivileged": false}));
    site.assert_refused("root", &["takes Sys.Modify on /"]);
    site.pve.control("token", json!({"also": ["Sys.Modify"]}));
    site.edit("root", json!({"nesting": true}));
    site.assert_refused("root", &["only root@pam", "make it unprivileged", "pct set VMID --features 'nesting=1'"]);
    site.edit("root", json!({"nesting": null}));
    site.update("");

    site.pve.control("token", json!({}));
    site.pve.control("set", json!({"version": "8.4.1"}));
    site.add("eight", "container", json!({"osTemplate": OS, "unprivileged": false}));
    site.update("");
    assert_eq!(site.config("eight", "unprivileged"), "0");
}

#[test]
fn features_and_bind_mounts_are_refused_with_roots_command_and_watched_once_root_has_set_them() {
    let mut site = Site::new();
    let mounts = json!({"mp1": {"source": "/tank/my media", "path": "/media", "readOnly": true}});
    site.add("ct", "container", json!({"osTemplate": OS, "bindMounts": mounts}));
    site.assert_refused("ct", &["make it without `bindMounts` first"]);
    site.edit("ct", json!({"bindMounts": null}));
    site.update("");

    site.edit("ct", json!({"features": {"keyctl": true}, "bindMounts": mounts}));
    site.assert_refused("ct", &["`pct set 100 --features 'nesting=1,keyctl=1'`"]);
    site.by_hand("edit", "ct", json!({"config": {"features": "nesting=1,keyctl=1"}}));
    site.assert_refused("ct", &["`pct set 100 --mp1 'volume=/tank/my media,mp=/media,ro=1'`"]);
    site.by_hand("edit", "ct", json!({"config": {"mp1": "/tank/my media,mp=/media,ro=1"}}));
    assert_eq!(site.update(""), ["reboot"]);
    assert_eq!(site.update("--refresh"), NOTHING);
    site.edit("ct", json!({"nesting": false}));
    site.update("");
    assert_eq!(site.config("ct", "features"), "nesting=0,keyctl=1");

    site.add("copy", "container", json!({"template": "100"}));
    site.assert_refused("copy", &["clones no container with a bind mount"]);
}
