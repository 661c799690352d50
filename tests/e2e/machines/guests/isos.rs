//! An ISO that changes or goes while a VM has it as its CD.

use serde_json::json;

use super::Site;
use crate::support::assert_has;

fn installing() -> Site {
    let mut site = Site::new();
    site.add("iso", "image", json!({"url": "https://images.example.test/one.iso"}));
    site.add("setup", "vm", json!({}));
    site.wire("setup", "image", json!("iso.image"));
    site.update("");
    assert_has(&site.config("setup", "ide2"), &["iso/one-wirebay-"]);
    site
}

fn has_iso(site: &Site, name: &str) -> bool {
    site.pve.list("volumes", json!({})).iter().any(|it| it["volid"].to_string().contains(&format!("{name}-wirebay-")))
}

#[test]
fn a_vm_still_starts_after_its_iso_has_changed_or_gone() {
    let change = |site: &mut Site| site.edit("iso", json!({"url": "https://images.example.test/two.iso"}));
    let remove = |site: &mut Site| {
        site.instances.remove("iso");
        site.instances.get_mut("setup").unwrap()["inputs"] = json!({"cluster": "pve.cluster"});
        site.save();
    };
    for edit in [change, remove] {
        let mut site = installing();
        let machine = site.config("setup", "smbios1");
        edit(&mut site);
        site.update("--prune");
        assert!(!has_iso(&site, "one"));
        assert_eq!([site.config("setup", "ide2"), site.config("setup", "smbios1")], ["none,media=cdrom", &machine]);
        site.by_hand("power", "setup", json!({"running": true}));
    }
}

#[test]
fn an_iso_stays_while_a_vm_that_is_not_ours_has_it() {
    let site = installing();
    let cd = site.config("setup", "ide2");
    site.pve.control("create", json!({"config": {"name": "theirs", "ide2": cd}}));
    assert_has(&site.run("destroy --all").exits(1).stdout, &["is not ours", "eject it there"]);
    assert!(has_iso(&site, "one"));
    site.by_hand("power", "theirs", json!({"running": true}));

    site.by_hand("edit", "theirs", json!({"config": {"ide2": "none,media=cdrom"}}));
    site.run("destroy --all").ok();
    assert!(!has_iso(&site, "one"));
}

#[test]
fn a_vm_still_starts_and_reboots_after_someone_has_deleted_its_iso() {
    for edit in [json!({"started": true}), json!({"cores": 2})] {
        let mut site = installing();
        site.edit("setup", json!({"started": edit["started"].is_null()}));
        site.update("");
        site.pve.control("delete_volume", json!({"volid": site.config("setup", "ide2").split(',').next()}));
        site.edit("setup", edit);
        site.update("setup");
        let vm = site.pve.guest("setup");
        assert_eq!(json!([vm["config"]["ide2"], vm["status"], vm["boots"]]), json!(["none,media=cdrom", "running", 2]));
    }
}
