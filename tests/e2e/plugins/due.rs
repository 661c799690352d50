//! Changes that only the plugin's plan can tell of.

use serde_json::json;

use super::cards::{draw, reasons, update, workspace};
use crate::support::{Workspace, assert_has};

const NOTHING: [&str; 0] = [];

#[test]
fn a_refreshing_update_renews_a_certificate_that_is_due_and_leaves_one_that_is_not() {
    let workspace = Workspace::empty().with_plugins();
    workspace.run("plugin add hashicorp/tls").ok();
    let certificate = |id: &str, hours: u32| {
        let args = json!({"validity_period_hours": hours, "early_renewal_hours": 2, "allowed_uses": ["server_auth"]});
        format!(
            "{id}: {{type: tls.tls_self_signed_cert, args: {args}, secretsFrom: {{private_key_pem: key.private_key_pem}}}}"
        )
    };
    let key = "key: {type: tls.tls_private_key, args: {algorithm: ED25519}}";
    workspace.blueprint("p", &[key, &certificate("due", 1), &certificate("fresh", 100)]);
    let ids = || ["due", "fresh"].map(|id| workspace.run(&format!("outputs p {id} --json")).ok().json()["id"].take());
    workspace.run("update p --yes").ok();
    let first = ids();

    for _ in 0..2 {
        workspace.run("refresh p --yes").ok();
        assert_eq!(["due", "fresh"].map(|id| reasons(&workspace, id).len()), [1, 0]);
    }
    workspace.run("update p --yes").ok();
    let second = ids();
    workspace.run("update p --yes --refresh").ok();
    let third = ids();
    assert!(first[0] != second[0] && second[0] != third[0] && first[1] == third[1], "{first:?} {second:?} {third:?}");
}

#[test]
fn a_refresh_finds_no_drift_in_what_is_ignored_and_still_finds_it_elsewhere() {
    let workspace = workspace();
    draw(&workspace, "", &[("a", "args: {name: a, value: 1, edition: 1}, ignoreChanges: [edition]")]);
    update(&workspace, "");
    workspace.world().edit(|store| store.objects[0].edition = Some("by hand".to_owned()));
    for _ in 0..2 {
        workspace.run("refresh p --yes").ok();
        assert_eq!(reasons(&workspace, "a"), NOTHING);
    }
    workspace.world().edit(|store| store.objects[0].value = Some("by hand".to_owned()));
    assert_eq!(update(&workspace, "--refresh"), ["update a"]);
    let object = workspace.world().object("a");
    assert_eq!((object.value.unwrap(), object.edition.unwrap()), ("1".to_owned(), "by hand".to_owned()));
}

#[test]
fn a_rotated_write_only_value_is_written_or_replaces_as_the_plugin_says_and_is_no_drift() {
    let workspace = workspace();
    draw(&workspace, "", &[("a", "args: {name: a}")]);
    let set = |name: &str, value: &str| workspace.run_with_input(&format!("secret set p a {name}"), value).ok();
    set("password_wo", "first-password");
    set("key_wo", "first-key");
    assert_eq!(update(&workspace, ""), ["create a"]);
    assert_eq!(update(&workspace, "--refresh --force"), NOTHING);

    set("password_wo", "second-password");
    assert_eq!(update(&workspace, ""), ["update a"]);

    set("key_wo", "second-key");
    workspace.run("refresh p --yes").ok();
    assert_eq!(reasons(&workspace, "a"), ["the secret `key_wo` changed"]);
    let plan = workspace.run("plan p").ok().stdout;
    assert_has(&plan, &["`key_wo` cannot change in place"]);
    assert!(!plan.contains("-key"), "{plan}");
    assert_eq!(update(&workspace, ""), ["delete a", "create a"]);
    let object = workspace.world().object("a");
    assert_eq!([object.password.unwrap(), object.key.unwrap()], ["second-password", "second-key"]);

    draw(&workspace, "", &[("a", "args: {name: a}, ignoreChanges: [key_wo]")]);
    set("key_wo", "third-key");
    assert_eq!(update(&workspace, ""), NOTHING);
    assert_eq!(update(&workspace, "--refresh"), NOTHING);
}

#[test]
fn a_write_only_value_that_was_changed_outside_is_drift_where_the_plugin_can_tell() {
    let workspace = workspace();
    draw(&workspace, "", &[("a", "args: {name: a}"), ("b", "args: {name: b}")]);
    update(&workspace, "");
    workspace.world().edit(|store| {
        for object in &mut store.objects {
            *(if object.name == "a" { &mut object.password } else { &mut object.key }) = Some("by hand".to_owned());
        }
    });
    workspace.run("refresh p --yes").ok();
    assert_eq!(reasons(&workspace, "b"), ["world_numbered changed outside: key_wo"]);
    let mut writes = update(&workspace, "");
    writes.sort();
    assert_eq!(writes, ["create b", "delete b", "update a"]);
}
