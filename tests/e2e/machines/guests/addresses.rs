//! A static address that another guest has.

use serde_json::json;

use super::{NOTHING, OS, Site};
use crate::support::assert_has;

const A: &str = "127.9.8.1/8";
const B: &str = "127.9.8.2/8";
const C: &str = "127.9.8.3/8";

fn site_with(guests: &[(&str, &str)]) -> Site {
    let mut site = Site::new();
    guests.iter().for_each(|(id, address)| site.add_clone(id, json!({"address": address})));
    site.update("");
    site
}

#[track_caller]
fn assert_runs_at(site: &Site, name: &str, address: &str) {
    assert_has(&site.config(name, "ipconfig0"), &[address]);
    assert_eq!(site.pve.guest(name)["address"].as_str(), address.split('/').next());
}

#[track_caller]
fn assert_duplicate(site: &Site, words: &str) {
    site.pve.requests();
    for line in ["plan p", "update p --yes"] {
        let ran = site.workspace.run(line);
        assert_has(&format!("{}{}", ran.stdout, ran.stderr), &[words]);
    }
    assert_eq!(site.pve.writes(), NOTHING);
}

#[test]
fn a_plan_refuses_an_address_that_another_guest_has_or_is_to_get_on_the_same_network() {
    let mut site = Site::new();
    let theirs =
        json!({"name": "printer", "net3": "virtio,bridge=vmbr0", "ipconfig3": "ip=127.9.9.1/24,ip6=fd00:0::1/64"});
    site.pve.control("create", json!({"vmid": 500, "running": true, "config": theirs}));
    for address in ["127.9.9.1/8", "fd00::1/64"] {
        site.add_clone("web", json!({"address": address}));
        site.assert_refused("web", &["on vmbr0 belongs to VM 500 (printer)"]);
    }

    site.edit("web", json!({"address": "127.9.9.2/8"}));
    site.add("ct", "container", json!({"osTemplate": OS, "address": "127.9.9.2/8"}));
    assert_duplicate(&site, "127.9.9.2 on vmbr0 is given to both ct and web");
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

#[test]
fn a_pruned_guest_gives_its_address_up_only_once_its_successor_is_made() {
    let mut site = site_with(&[("web", A)]);
    site.remove("web");
    site.add_clone("other", json!({"address": A}));
    site.assert_refused("other", &["belongs to VM 100 (web)"]);

    site.edit("other", json!({"template": "nope"}));
    site.run("update --prune").exits(1);
    assert_runs_at(&site, "web", A);
    site.edit("other", json!({"template": "debian-12"}));
    site.pve.control("fail", json!({"request": "POST .*/clone", "status": 403}));
    site.run("update --prune").exits(1);
    site.assert_every_fault_struck();
    assert_runs_at(&site, "web", A);

    let plan = site.workspace.run("plan p --prune --json").ok().stdout;
    assert_has(&plan, &["belongs to VM 100 (web), and is taken once"]);
    assert_eq!(site.update("--prune"), ["clone", "shutdown", "delete", "config", "start"]);
    assert_runs_at(&site, "other", A);
    assert_eq!(site.update("--prune --refresh"), NOTHING);
}

#[test]
fn guests_trade_addresses_and_hand_them_on_in_one_update() {
    let mut site = site_with(&[("a", A), ("b", B)]);
    site.edit("a", json!({"address": B}));
    site.edit("b", json!({"cores": 3}));
    assert_duplicate(&site, "is given to both a and b");

    site.edit("b", json!({"address": A}));
    site.workspace.run("plan p").ok();
    site.update("");
    assert_runs_at(&site, "a", B);
    assert_runs_at(&site, "b", A);

    site.edit("b", json!({"address": C}));
    site.add_clone("again", json!({"address": A}));
    site.workspace.run("plan p").ok();
    site.update("");
    assert_runs_at(&site, "b", C);
    assert_runs_at(&site, "again", A);

    site.remove("b");
    site.edit("a", json!({"address": C}));
    assert_eq!(site.update("--prune")[..3], ["shutdown", "delete", "config"]);
    assert_runs_at(&site, "a", C);
}

#[test]
fn a_stopped_guest_with_the_address_is_a_note_unless_it_starts_with_its_node() {
    let site = site_with(&[("web", A)]);
    let theirs = json!({"name": "old", "net0": "virtio,bridge=vmbr0", "ipconfig0": format!("ip={A}")});
    site.pve.control("create", json!({"vmid": 500, "config": theirs}));
    site.run("recreate web").ok();
    site.run("destroy web").ok();
    assert_has(&site.step("web").to_string(), &["belongs to VM 500 (old) too, which is stopped"]);
    site.by_hand("edit", "old", json!({"config": {"onboot": 1}}));
    site.assert_refused("web", &["belongs to VM 500 (old); choose another"]);
}
