//! Wiring an instance to another server.

use serde_json::json;

use super::{Site, Sshd};
use crate::support::assert_has;

fn deploy_and_rewire(site: &mut Site, other: &Sshd, ids: [&str; 2]) {
    site.operate("update").ok();
    site.instances.insert("other".into(), site.instances["web"].clone());
    site.set("other", "port", other.port);
    site.run_with_input("secret set p other privateKey", &other.private_key()).ok();
    for id in ids {
        site.instances[id]["inputs"]["server"] = "other.server".into();
    }
    site.save();
}

/// A file and a command are deployed on `web`, and wired to `other`, which is the second sshd.
fn moving() -> (Site, Sshd) {
    let (mut site, other) = (Site::new("ssh.server"), Sshd::start());
    site.add("motd", "ssh.file", json!({"path": "motd", "content": "ours"}));
    site.add("setup", "ssh.run", json!({"script": "touch made", "undo": "rm made"}));
    deploy_and_rewire(&mut site, &other, ["motd", "setup"]);
    (site, other)
}

fn holds(sshd: &Sshd) -> [bool; 2] {
    ["motd", "made"].map(|name| sshd.path(name).exists())
}

#[test]
fn the_objects_are_made_on_the_new_server_and_deleted_on_the_old_one() {
    let (site, other) = moving();
    site.operate("update --no-delete").exits(2);
    let id = site.run("plan p --json").ok().json()["id"].take();
    site.operate(&format!("update --plan-id {}", id.as_str().unwrap())).ok();
    assert_eq!([holds(&site.sshd), holds(&other)], [[false; 2], [true; 2]]);
    site.run("plan p --refresh --exit-code").ok();
}

#[test]
fn what_is_on_an_old_server_that_is_away_waits_there_until_it_is_back() {
    let (mut site, other) = moving();
    site.sshd.stop();
    let ran = site.operate("update --refresh").ok();
    assert_has(&ran.stdout, &["The old file of motd waits", "of setup waits", "wirebay release p motd"]);
    assert_eq!([holds(&site.sshd), holds(&other)], [[true; 2]; 2]);
    let motd = site.run("status p --json").ok().json()["instances"]["motd"].take();
    assert_eq!([&motd["status"], &motd["outdated"][0]["kind"]], ["created", "pending_delete"]);
    site.operate("refresh").ok();

    site.run("release p setup --yes").ok();
    site.sshd.restart(&["host"]);
    site.instances.shift_remove("web");
    site.save();
    site.operate("update --prune").ok();
    assert_eq!([holds(&site.sshd), holds(&other)], [[false, true], [true; 2]]);
    site.run("plan p --exit-code").ok();
}

#[test]
fn wiring_it_back_takes_the_objects_that_waited() {
    let (mut site, other) = moving();
    site.sshd.stop();
    site.operate("update").ok();
    site.sshd.restart(&["host"]);
    site.instances["motd"]["inputs"]["server"] = "web.server".into();
    site.save();
    site.operate("update").ok();
    assert_eq!([holds(&site.sshd), holds(&other)], [[true, false], [false, true]]);
}

/// `item` lives in `folder`, and both move to a server that is new to the project and has the host key of `web`.
fn moving_under_one_host_key() -> (Site, Sshd) {
    let (mut site, mut other) = (Site::new("ssh.server"), Sshd::start());
    std::fs::copy(site.sshd.own("host"), other.own("host")).unwrap();
    std::fs::copy(site.sshd.own("host.pub"), other.own("host.pub")).unwrap();
    other.stop();
    other.restart(&["host"]);
    site.add("folder", "ssh.run", json!({"script": "mkdir made", "undo": "rmdir made"}));
    site.add("item", "ssh.run", json!({"script": "touch made/item", "undo": "rm made/item"}));
    site.instances["item"]["dependsOn"] = json!(["folder"]);
    site.save();
    deploy_and_rewire(&mut site, &other, ["folder", "item"]);
    (site, other)
}

#[test]
fn under_one_host_key_the_old_objects_go_first_and_last_user_first() {
    let (site, other) = moving_under_one_host_key();
    assert_has(&site.run("plan p").ok().stdout, &["the same host key, the old object is deleted first"]);
    let ran = site.operate("update").ok();
    assert!(!ran.stdout.contains("waits to be deleted"), "{}", ran.stdout);
    assert_eq!([site.sshd.path("made").exists(), other.path("made/item").exists()], [false, true]);
    site.run("plan p --exit-code").ok();
}

#[test]
fn under_one_host_key_an_old_server_that_is_away_fails_nothing() {
    let (mut site, other) = moving_under_one_host_key();
    site.sshd.stop();
    assert_has(&site.operate("update").ok().stdout, &["of folder waits", "of item waits"]);
    assert!(other.path("made/item").exists());
}
