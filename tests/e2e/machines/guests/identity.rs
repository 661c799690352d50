//! A guest is ours by its mark, whatever its name and its vmid.

use serde_json::json;

use super::{NOTHING, Site};
use crate::support::assert_has;

#[test]
fn a_recycled_vmid_a_namesake_and_a_clone_of_ours_are_left_alone() {
    let mut site = Site::new();
    site.pve.control("create", json!({"config": {"name": "web"}, "vmid": 500}));
    site.add_clone("web", json!({}));
    site.update("");
    site.pve.control("clone", json!({"vmid": 100, "newid": 501, "name": "web"}));
    site.pve.control("delete", json!({"vmid": 100}));
    site.pve.control("clone", json!({"vmid": 9000, "newid": 100, "name": "web"}));
    let strangers = site.pve.guests();
    assert_has(&strangers[2]["config"]["description"].to_string(), &["Managed by Wirebay"]);

    site.edit("web", json!({"tags": ["ours"]}));
    assert_eq!(site.update(""), ["clone", "config", "start"]);
    assert_eq!(site.placement("web")["vmid"], 101);
    site.pve.control("delete", json!({"vmid": 101}));
    site.pve.control("clone", json!({"vmid": 501, "newid": 101, "name": "web"}));
    site.run("destroy --all").ok();
    assert_eq!(site.pve.writes(), NOTHING);
    site.pve.control("delete", json!({"vmid": 101}));
    assert_eq!(site.pve.guests(), strangers);
}

#[test]
fn recover_finds_everything_after_a_lost_state_and_adopt_takes_a_named_vmid() {
    let mut site = Site::new();
    site.add_clone("web", json!({}));
    site.add("ct", "container", json!({"template": "debian-12-ct"}));
    site.add("data", "disk", json!({"size": 1}));
    site.add("image", "image", json!({"url": "https://images.example.test/debian.qcow2"}));
    site.wire("web", "dataDisks", json!(["data.disk"]));
    site.update("");
    let before = site.server("web");
    site.lose_state();
    assert_has(&site.run("update").exits(1).stdout, &["bears our mark"]);
    assert_eq!(site.update("--recover"), NOTHING);
    assert_eq!(site.server("web"), before);

    site.pve.control("create", json!({"vmid": 500, "config": {"name": "old", "description": "Mine."}}));
    site.add("old", "vm", json!({"vmid": 500, "started": false, "cores": 2}));
    assert_has(&site.run("update --recover").exits(1).stdout, &["is not ours"]);
    assert_eq!(site.update("--adopt"), ["config"]);
    assert!(site.config("old", "description").starts_with("Mine.\n\nManaged by Wirebay: "));

    site.pve.control("create", json!({"vmid": 501, "kind": "lxc"}));
    site.add("theirs", "container", json!({"vmid": 501, "unprivileged": true}));
    site.add("copy", "container", json!({"template": "9100", "unprivileged": false}));
    assert_has(&site.plan("--adopt").to_string(), &["only a new one could differ", "a clone keeps its template's"]);
}

#[test]
fn the_text_in_a_guests_notes_is_kept_through_a_stale_digest_a_note_and_a_move() {
    let mut site = Site::new();
    let inherited = "From the template: 100% & more\nManaged by Wirebay: other vmid=9000 machine=ab";
    site.pve.control("edit", json!({"vmid": 9000, "config": {"description": inherited, "protection": 1}}));
    site.add_note();
    site.add_clone("web", json!({}));
    site.edit("note", json!({"text": "first"}));
    site.update("");

    site.edit("note", json!({"text": "second"}));
    site.pve.control("stale_digest", json!({"line": "Typed meanwhile."}));
    assert_eq!(site.update(""), ["config", "config"]);
    let notes = site.config("web", "description");
    assert!(notes.starts_with("Typed meanwhile.\nFrom the template: 100% & more\n\nManaged by Wirebay: "), "{notes}");
    assert!(notes.contains("site.yml, second") && !notes.contains("first") && !notes.contains("other"), "{notes}");

    let mut moved = site.instances.remove("web").unwrap();
    moved["movedFrom"] = "web".into();
    site.instances.insert("www".into(), moved);
    site.wire("note", "server", json!("www.server"));
    assert_eq!(site.update(""), ["config"]);
    assert_eq!(site.config("web", "description"), notes.replace("/web/", "/www/"));
    site.run("destroy note").ok();
    assert!(!site.config("web", "description").contains("site.yml"));

    site.by_hand("edit", "web", json!({"config": {"description": "All new."}}));
    assert_eq!(site.update("www --refresh"), ["config"]);
    assert!(site.config("web", "description").starts_with("All new.\n\nManaged by Wirebay: "));
    site.run("destroy --all").ok();
    assert_eq!(site.names(), NOTHING);
}

#[test]
fn a_recreate_gives_a_new_machine_disk_and_image_but_is_refused_for_a_disk_that_is_retained() {
    let mut site = Site::new();
    site.add_clone("web", json!({}));
    site.add("data", "disk", json!({"size": 1}));
    site.add("image", "image", json!({"url": "https://images.example.test/debian.qcow2"}));
    site.update("");
    let notes = |site: &Site| ["web", "disk-data"].map(|name| site.config(name, "description"));
    let before = notes(&site);
    site.run("recreate web data image").ok();
    assert!(notes(&site).iter().all(|notes| !before.contains(notes)));

    site.edit("data", json!({"retain": true}));
    site.update("");
    assert_has(&site.run("recreate data").exits(2).stderr, &["bears our mark"]);
}
