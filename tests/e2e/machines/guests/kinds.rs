//! Images, blank VMs, containers and data disks.

use serde_json::json;

use super::{KEY, NOTHING, OS, Simulator, Site};
use crate::support::assert_has;

#[test]
fn vms_are_made_from_a_downloaded_image_from_an_iso_and_from_nothing() {
    let mut site = Site::new();
    let url = "https://images.example.test/noble.img";
    site.add("image", "image", json!({"url": url, "checksum": "AB".repeat(32), "storage": "local"}));
    site.add("iso", "image", json!({"url": "https://images.example.test/setup.iso"}));
    site.workspace.write("id.pub", format!("\u{feff}# mine\r\n{KEY}\r\n\r\n"));
    site.add("cloud", "vm", json!({"diskSize": 10, "sshKeyFiles": ["id.pub"], "machine": "q35", "node": "pve3"}));
    site.edit("cloud", json!({"agent": true}));
    site.wire("cloud", "image", json!("image.image"));
    site.add("fixed", "vm", json!({"address": "127.9.9.9/8"}));
    site.wire("fixed", "image", json!("image.image"));
    site.add("setup", "vm", json!({}));
    site.wire("setup", "image", json!("iso.image"));
    site.add("blank", "vm", json!({"disks": {"scsi1": {"size": 2, "storage": "local-lvm"}}, "timeout": "1s"}));
    assert!(!site.plan("").to_string().contains("\"error\""));
    assert_eq!(site.update("").iter().filter(|write| *write == "download-url").count(), 4);
    assert_has(&site.config("cloud", "scsi0"), &["shared:", "size=10G"]);
    assert_has(&site.config("cloud", "scsi30"), &["cloudinit"]);
    assert_eq!([site.config("cloud", "agent"), site.config("fixed", "agent")], ["1", ""]);
    assert_has(&site.config("cloud", "sshkeys"), &["ssh-ed25519%20AAAA", "%20a%2Bb%40c"]);
    assert_has(&site.config("setup", "ide2"), &["shared:iso/setup-wirebay-"]);
    assert_has(&site.config("blank", "scsi1"), &["local-lvm:", "size=2G"]);
    assert_eq!(site.server("cloud")["address"], site.pve.guest("cloud")["address"]);
    assert_eq!(site.update("--refresh"), NOTHING);

    site.edit("image", json!({"url": url.replace("noble", "resolute")}));
    assert_eq!(site.update(""), [["download-url"; 3], ["delete"; 3]].concat());

    site.by_hand("habits", "blank", json!({"ignores_shutdown": true}));
    site.run("destroy --all").ok();
    assert_eq!(site.names(), NOTHING);
    assert!(site.pve.list("volumes", json!({})).iter().all(|it| !it["volid"].to_string().contains("wirebay")));
}

#[test]
fn containers_are_made_cloned_changed_and_moved() {
    let mut site = Site::new();
    let disks = json!({"mp0": {"size": 2, "path": "/srv"}});
    site.add("ct", "container", json!({"osTemplate": OS, "sshKeys": [KEY], "disks": disks, "node": "pve2", "swap": 0}));
    site.add("a", "container", json!({"template": "debian-12-ct", "address": "127.9.9.9/8", "diskSize": 6}));
    site.add("b", "container", json!({"template": "9100"}));
    site.update("");
    assert_eq!(site.server("ct")["address"], site.pve.guest("ct")["address"]);
    assert_has(&site.config("ct", "mp0"), &["mp=/srv", "size=2G"]);
    assert_has(&site.config("a", "net0"), &["ip=127.9.9.9/8", "hwaddr="]);
    assert_eq!(site.update("--refresh"), NOTHING);

    site.edit("ct", json!({"cores": 2, "memory": 1024, "name": "renamed"}));
    assert_eq!(site.impacts("ct"), json!({"cores": "live", "memory": "live", "name": "live"}));
    assert_eq!(site.update(""), ["config"]);
    site.edit("ct", json!({"node": "pve33"}));
    assert_has(&site.step("ct")["error"].to_string(), &["has no node pve33"]);
    site.edit("ct", json!({"nesting": false, "node": "pve3"}));
    site.pve.control("end_task", json!({"type": "vzmigrate", "exit": "no space left"}));
    assert_has(&site.run("update").exits(1).stdout, &["no space left; it was started again on pve2"]);
    assert_eq!(site.impacts("ct"), json!({"nesting": "reboot", "node": "reboot"}));
    assert_eq!(site.update(""), ["shutdown", "migrate", "config", "start"]);
    site.pve.control("token", json!({"also": ["Sys.Modify"]}));
    site.edit("ct", json!({"unprivileged": false}));
    assert_eq!(site.impacts("ct"), json!({"unprivileged": "replace"}));
    site.run("destroy --all").ok();
    assert_eq!(site.names(), NOTHING);
}

#[test]
fn a_data_disk_decides_its_vms_node_grows_and_outlives_it() {
    let mut site = Site::new();
    site.add("data", "disk", json!({"size": 5, "storage": "local-lvm", "node": "pve3", "retain": true}));
    site.add_clone("db", json!({"replaceOn": ["template"], "replace": "create-first"}));
    site.wire("db", "dataDisks", json!(["data.disk"]));
    site.update("");
    let volume = site.config("disk-data", "scsi0").split(',').next().unwrap().to_owned();
    let size = |site: &Site| {
        let volumes = site.pve.list("volumes", json!({}));
        volumes.iter().find(|it| it["volid"] == volume).unwrap()["size"].as_u64().unwrap() >> 30
    };
    assert_eq!(site.pve.guest("db")["node"], "pve3");

    site.edit("db", json!({"template": "9001"}));
    assert_eq!(site.update("")[..3], ["shutdown", "delete", "clone"]);
    assert_has(&site.config("db", "scsi10"), &[&volume]);
    site.edit("data", json!({"size": 7}));
    assert_eq!(site.update(""), ["resize"]);
    assert_eq!((size(&site), site.update("--refresh")), (7, vec![]));

    site.edit("data", json!({"size": 6}));
    assert_has(&site.step("data")["error"].to_string(), &["cannot shrink"]);
    site.edit("data", json!({"size": 7}));
    site.edit("db", json!({"node": "pve1"}));
    assert_has(&site.step("db")["error"].to_string(), &["cannot be on pve1"]);
    site.edit("db", json!({"node": null}));
    site.wire("db", "dataDisks", json!([]));
    assert_eq!((site.update(""), site.config("db", "scsi10")), (vec!["config".to_owned()], String::new()));
    site.run("destroy --all").ok();
    assert_eq!((size(&site), &site.pve.guest("disk-data")["boots"], site.names().len()), (7, &json!(0), 1));
}

#[test]
fn a_data_disk_is_attached_and_deleted_only_when_it_is_surely_ours_and_no_other_vm_has_it() {
    let mut site = Site::new();
    site.add("data", "disk", json!({"size": 1, "node": "pve1"}));
    site.add("image", "image", json!({"url": "https://images.example.test/debian.qcow2"}));
    for id in ["a", "b"] {
        site.add_clone(id, json!({"node": "pve1"}));
        site.wire(id, "dataDisks", json!(["data.disk"]));
    }
    let said = site.run("update").exits(1).stdout;
    let (has, lacks) = if site.config("a", "scsi10").is_empty() { ("b", "a") } else { ("a", "b") };
    assert_has(&said, &[&format!("({has}) as scsi10; detach it there first")]);
    assert_has(&site.config("disk-data", "scsi0"), &["backup=0"]);
    assert_eq!([site.config("disk-data", "protection"), site.config(lacks, "scsi10")], ["1", ""]);

    site.by_hand("edit", has, json!({"config": {"hotplug": "0"}}));
    site.by_hand("edit", has, json!({"config": {"scsi10": null}}));
    assert_has(&site.run(&format!("update {lacks}")).exits(1).stdout, &["is still attached"]);
    site.by_hand("power", has, json!({"running": false}));
    let notes = site.config("disk-data", "description");
    site.by_hand("edit", "disk-data", json!({"config": {"description": format!("{notes}0")}}));
    assert_has(&site.run(&format!("update {lacks}")).exits(1).stdout, &["may be someone else's"]);
    site.by_hand("edit", "disk-data", json!({"config": {"description": notes}}));

    let other = Simulator::start();
    other.control("token", json!({"secret": site.pve.fact("token")}));
    site.edit("pve", json!({"url": other.fact("url"), "fingerprint": other.fact("fingerprint")}));
    for id in ["data", "image"] {
        assert_has(&site.step(id).to_string(), &["replaced because cluster changes"]);
    }
    site.edit("pve", json!({"url": site.pve.fact("url"), "fingerprint": null}));

    let volume = site.config("disk-data", "scsi0").split(',').next().unwrap().to_owned();
    site.pve.control("delete_volume", json!({"volid": volume}));
    assert_has(&format!("{:?}", site.run("update data --refresh").exits(1)), &["is missing from its storage"]);
    site.pve.control("create", json!({"vmid": 500, "node": "pve3", "config": {"name": "far"}}));
    site.pve.control("node", json!({"name": "pve3", "online": false}));
    assert_has(&site.run("destroy --all").exits(1).stdout, &["VM 500 may have the data disk"]);
    site.pve.control("node", json!({"name": "pve3", "online": true}));
    site.run("destroy --all").ok();
    assert_eq!(site.names(), ["far"]);
}
