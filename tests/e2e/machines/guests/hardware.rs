//! A VM's CPU, firmware, cards, disks and devices, and a guest's pool.

use serde_json::json;

use super::{NOTHING, OS, Site};
use crate::support::assert_has;

#[test]
fn a_system_that_needs_a_newer_cpu_type_and_uefi_boots_with_them() {
    let mut site = Site::new();
    site.pve.control("habits", json!({"needs_v3": true}));
    site.pve.control("edit", json!({"vmid": 9000, "config": {"cpu": "kvm64,flags=+aes"}}));
    site.add_clone("web", json!({"address": "127.9.9.9/8"}));
    site.add("new", "vm", json!({"cpu": "host", "uefi": true, "storage": "local-lvm"}));
    site.update("");
    assert_eq!(["web", "new"].map(|name| site.inside(name)["booted"].take()), [false, true]);
    assert_has(&site.config("new", "efidisk0"), &["local-lvm:", "efitype=4m"]);

    site.edit("web", json!({"cpu": "x86-64-v3", "uefi": true}));
    assert_eq!(site.impacts("web"), json!({"cpu": "reboot", "uefi": "reboot", "uefi.disk": "reboot"}));
    assert_eq!(site.update(""), ["config", "reboot"]);
    assert_eq!([site.config("web", "cpu"), site.config("web", "bios")], ["x86-64-v3,flags=+aes", "ovmf"]);
    assert_has(&site.config("web", "efidisk0"), &["shared:", ".qcow2"]);
    assert_eq!((site.inside("web")["booted"].take(), site.update("--refresh")), (json!(true), vec![]));
}

#[test]
fn more_network_cards_are_added_changed_and_taken_out() {
    let mut site = Site::new();
    let card = |address: &str| json!({"net1": {"bridge": "vmbr1", "vlan": 9, "address": address}});
    site.add_clone("vm", json!({"networks": card("10.0.9.1/24")}));
    site.add("ct", "container", json!({"osTemplate": OS, "networks": card("10.0.9.2/24")}));
    site.update("");
    assert_has(&site.config("vm", "net1"), &["virtio=", "bridge=vmbr1", "tag=9"]);
    assert_eq!(site.config("vm", "ipconfig1"), "ip=10.0.9.1/24");
    assert_has(&site.config("ct", "net1"), &["name=eth1", "ip=10.0.9.2/24", "tag=9"]);
    assert_eq!(site.update("--refresh"), NOTHING);

    let mac = site.config("vm", "net1")[..24].to_owned();
    site.edit("vm", json!({"networks": {"net1": {"bridge": "vmbr1"}, "net2": {"bridge": "vmbr0"}}}));
    let impacts =
        json!({"networks.net1.vlan": "live", "networks.net1.address": "reboot", "networks.net2.bridge": "live"});
    assert_eq!(site.impacts("vm"), impacts);
    assert_eq!(site.update(""), ["config", "reboot"]);
    assert_eq!(
        [site.config("vm", "net1"), site.config("vm", "ipconfig1")],
        [format!("{mac},bridge=vmbr1"), String::new()]
    );

    site.by_hand("edit", "vm", json!({"config": {"net2": null, "net5": "virtio,bridge=vmbr0"}}));
    assert_eq!(site.update("--refresh"), ["config"]);
    assert_has(&site.config("vm", "net2"), &["bridge=vmbr0"]);
    for guest in ["vm", "ct"] {
        site.edit(guest, json!({"networks": null}));
        assert_eq!((site.update(""), site.config(guest, "net1")), (vec!["config".to_owned()], String::new()));
    }
    assert_has(&site.config("vm", "net5"), &["bridge=vmbr0"]);
}

#[test]
fn disks_get_their_options_and_none_that_is_added_keeps_the_vm_from_snapshots() {
    let mut site = Site::new();
    site.add("data", "disk", json!({"size": 1}));
    let disks =
        json!({"scsi1": {"size": 1, "ssd": true}, "virtio1": {"size": 1, "storage": "local-lvm", "iothread": true}});
    site.add_clone("web", json!({"template": "9001", "discard": true, "disks": disks, "snapshot": true}));
    site.wire("web", "dataDisks", json!(["data.disk"]));
    site.add("blank", "vm", json!({}));
    site.add("plain", "vm", json!({"format": "raw", "disks": {"scsi1": {"size": 1, "format": "vmdk"}}}));
    site.update("");
    for (name, slot, words) in [
        ("web", "scsi0", &[".qcow2", "discard=on"][..]),
        ("web", "scsi1", &[".qcow2", "ssd=1"]),
        ("web", "virtio1", &["local-lvm:", "iothread=1"]),
        ("blank", "scsi0", &[".qcow2"]),
        ("plain", "scsi0", &[".raw"]),
        ("plain", "scsi1", &[".vmdk"]),
    ] {
        assert_has(&site.config(name, slot), words);
    }
    assert_eq!(site.update("--refresh"), NOTHING);

    site.edit("web", json!({"discard": false, "iothread": true, "diskSize": 9}));
    assert_eq!(site.impacts("web"), json!({"discard": "reboot", "iothread": "reboot", "diskSize": "live"}));
    assert_eq!(site.update(""), ["snapshot", "resize", "config", "reboot"]);
    assert_has(&site.config("web", "scsi0"), &["discard=ignore", "iothread=1", "size=9G"]);

    site.edit("plain", json!({"disks": {"virtio2": {"size": 1, "ssd": true}}}));
    site.assert_refused("plain", &["virtio2 cannot have `ssd`"]);
    site.edit("plain", json!({"disks": {"scsi2": {"size": 1, "storage": "local-lvm", "format": "qcow2"}}}));
    site.assert_refused("plain", &["local-lvm holds no qcow2 disks"]);
    site.pve.control("edit", json!({"vmid": 9000, "config": {"scsihw": "virtio-scsi-pci"}}));
    site.add_clone("shared", json!({"iothread": true}));
    site.assert_refused("shared", &["scsi0 cannot have `iothread`"]);
}

#[test]
fn a_data_disk_is_in_its_vm_at_the_path_that_its_card_shows() {
    let mut site = Site::new();
    site.add("data", "disk", json!({"size": 1}));
    site.add_clone("web", json!({}));
    site.wire("web", "dataDisks", json!(["data.disk"]));
    site.update("");
    let status = site.workspace.run("status p --json").ok().json()["instances"]["data"].to_string();
    let names: Vec<String> = serde_json::from_value(site.inside("web")["disks"].take()).unwrap();
    assert!(names.iter().any(|name| status.contains(&format!("\"/dev/disk/by-id/{name}\""))), "{names:?} {status}");
}

#[test]
fn a_mapped_device_decides_the_node_and_keeps_a_running_vm_there() {
    let mut site = Site::new();
    site.add_clone("nas", json!({"pci": {"hostpci0": {"mapping": "0000:01:00"}}}));
    site.assert_refused("nas", &["Resource Mappings, since only root"]);
    site.edit("nas", json!({"pci": {"hostpci0": {"mapping": "hba", "pcie": true}}}));
    site.assert_refused("nas", &["`pci.hostpci0.pcie` takes `machine: q35`"]);
    site.edit("nas", json!({"machine": "q35"}));
    site.assert_refused("nas", &["no PCI mapping hba"]);
    site.pve.control("mapping", json!({"bus": "pci", "name": "hba", "nodes": ["pve2", "pve3"]}));
    site.pve.control("mapping", json!({"bus": "usb", "name": "zigbee", "nodes": ["pve2"]}));
    site.update("");
    assert_eq!(site.pve.guest("nas")["node"], "pve2");
    assert_eq!(site.config("nas", "hostpci0"), "mapping=hba,pcie=1");

    site.edit("nas", json!({"usb": {"usb0": {"mapping": "zigbee"}}}));
    assert_eq!((site.update(""), site.config("nas", "usb0")), (vec!["config".to_owned()], "mapping=zigbee".to_owned()));
    site.edit("nas", json!({"node": "pve3"}));
    site.assert_refused("nas", &["it runs with the PCI mapping hba", "`started: false`"]);
    site.edit("nas", json!({"started": false}));
    site.assert_refused("nas", &["the USB mapping zigbee has no device there"]);
    site.edit("nas", json!({"node": null, "started": true, "usb": null, "pci": null}));
    assert_eq!(site.impacts("nas"), json!({"pci.hostpci0": "reboot", "usb.usb0": "live"}));
    assert_eq!(site.update(""), ["config", "reboot"]);
    assert_eq!([site.config("nas", "hostpci0"), site.config("nas", "usb0")], ["", ""]);
}

#[test]
fn a_guest_is_made_in_its_pool_and_moves_to_another() {
    let mut site = Site::new();
    site.pve.control("pool", json!({"name": "lab"}));
    site.add_clone("vm", json!({"pool": "lab"}));
    site.add("ct", "container", json!({"osTemplate": OS, "pool": "lab"}));
    assert!(!site.update("").contains(&"pools".to_owned()));
    assert_eq!(["vm", "ct"].map(|name| site.pve.guest(name)["pool"].take()), ["lab", "lab"]);
    site.edit("vm", json!({"pool": "lab/web"}));
    site.assert_refused("vm", &["has no pool lab/web", "only lab"]);
    site.pve.control("pool", json!({"name": "lab/web"}));
    assert_eq!(site.update(""), ["pools"]);
    assert_eq!((site.pve.guest("vm")["pool"].take(), site.update("--refresh")), (json!("lab/web"), vec![]));
}
