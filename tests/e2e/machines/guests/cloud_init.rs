//! What cloud-init makes of a VM's settings.

use serde_json::json;

use super::{KEY, NOTHING, Site};
use crate::support::assert_has;

#[test]
fn a_new_name_or_address_upgrades_no_packages_unless_that_is_asked_for() {
    let mut site = Site::new();
    site.add_clone("web", json!({}));
    site.add_clone("eager", json!({"upgrade": true}));
    site.update("");
    site.edit("web", json!({"address": "127.9.9.9/8"}));
    assert!(!site.step("web").to_string().contains("upgrades all"));
    site.edit("eager", json!({"address": "127.9.9.8/8"}));
    assert_has(&site.step("eager").to_string(), &["upgrades all its packages, unless you set `upgrade: false`"]);
    site.update("");
    assert_eq!(["web", "eager"].map(|name| site.inside(name)["upgrades"].take()), [0, 2]);

    // A VM that stands already keeps what it has.
    site.by_hand("edit", "web", json!({"config": {"ciupgrade": null}}));
    assert_eq!(site.update("--refresh"), NOTHING);
    site.edit("web", json!({"upgrade": false}));
    assert_eq!(site.update(""), ["config"]);
}

#[test]
fn an_image_that_sees_no_ide_drive_gets_its_keys_and_its_address_under_q35_and_uefi() {
    let mut site = Site::new();
    site.pve.control("habits", json!({"sees_ide": false}));
    site.add("image", "image", json!({"url": "https://images.example.test/debian.qcow2"}));
    site.add("fresh", "vm", json!({"machine": "q35", "address": "127.9.9.1/8", "sshKeys": [KEY]}));
    site.wire("fresh", "image", json!("image.image"));
    site.add_clone("copy", json!({"uefi": true, "address": "127.9.9.2/8", "sshKeys": [KEY]}));
    let config = json!({"name": "lsi", "scsi0": "shared:4"});
    site.pve.control("create", json!({"vmid": 9002, "config": config, "template": true}));
    site.add_clone("old", json!({"template": "lsi", "address": "127.9.9.3/8", "sshKeys": [KEY]}));
    site.update("");
    for (name, address) in [("fresh", "127.9.9.1"), ("copy", "127.9.9.2"), ("old", "127.9.9.3")] {
        assert_eq!(json!([site.pve.guest(name)["address"], site.inside(name)["keys"]]), json!([address, [KEY]]));
    }
    assert_has(&site.config("old", "ide2"), &["cloudinit"]);
}

#[test]
fn a_key_whose_comment_has_a_colon_reaches_the_vm_and_is_no_drift() {
    let mut site = Site::new();
    site.add_clone("web", json!({"sshKeys": [format!("{KEY} work: laptop:")], "replaceOn": ["sshKeys"]}));
    site.update("");
    assert_eq!(site.inside("web")["keys"], json!([format!("{KEY} work laptop")]));
    assert_eq!(site.update("--refresh"), NOTHING);
    site.edit("web", json!({"sshKeys": [format!("command=\"echo a: b\" {KEY}")]}));
    site.assert_refused("web", &["in its options"]);
}

#[test]
fn a_setting_that_a_templates_snippet_would_override_is_refused() {
    let mut site = Site::new();
    let snippets = |cicustom: &str| json!({"vmid": 9000, "config": {"cicustom": cicustom}});
    site.pve.control("edit", snippets("user=shared:snippets/u.yaml,network=shared:snippets/n.yaml"));
    site.add_clone("web", json!({"sshKeys": [KEY]}));
    site.assert_refused("web", &["`sshKeys` would have no effect", "user=shared:snippets/u.yaml"]);
    site.edit("web", json!({"sshKeys": null, "address": "127.9.9.9/8"}));
    site.assert_refused("web", &["`address` would have no effect", "network=shared:snippets/n.yaml"]);
    site.edit("web", json!({"address": null}));
    site.update("");
    assert_eq!(site.server("web")["address"], site.pve.guest("web")["address"]);
    site.edit("web", json!({"user": "me"}));
    site.assert_refused("web", &["`user` would have no effect"]);

    site.pve.control("edit", snippets("vendor=shared:snippets/v.yaml"));
    site.add_clone("other", json!({"sshKeys": [KEY]}));
    site.update("other");
    assert_eq!(site.inside("other")["keys"], json!([KEY]));
}

#[test]
fn a_vm_whose_lease_nothing_would_tell_is_refused_with_what_to_do() {
    let mut site = Site::new();
    site.pve.control("habits", json!({"agent": false}));
    site.pve.control("edit", json!({"vmid": 9000, "config": {"agent": null}}));
    site.add_clone("copy", json!({}));
    site.assert_refused("copy", &["its template has the guest agent turned off", "static `address`"]);
    site.remove("copy");

    site.add("image", "image", json!({"url": "https://images.example.test/debian.qcow2"}));
    site.add("web", "vm", json!({}));
    site.wire("web", "image", json!("image.image"));
    assert_has(&site.step("web")["error"].to_string(), &["has no guest agent", "static `address`", "`agent: true`"]);
    site.edit("web", json!({"address": "127.9.9.9/8"}));
    site.update("");
    assert_eq!(site.server("web")["address"], "127.9.9.9");
}
