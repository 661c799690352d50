//! What a plugin's record stands for after an adoption, a failed create, or a read under the wrong account.

use serde_json::json;

use crate::support::{Lab, Workspace, each, world::Object};

#[test]
fn the_adoption_of_a_password_that_does_not_fit_its_settings_ends() {
    let workspace = Workspace::empty().with_plugins();
    workspace
        .blueprint("p", &["pw: {type: random.random_password, args: {length: 8, special: false, importId: abcd1234}}"]);
    workspace.run("plugin add hashicorp/random").ok();
    let ran = workspace.run("update p --adopt --yes");
    let statuses = each(&workspace.run("status p --json").ok().json()["instances"], "status");
    assert!(matches!(ran.code, Some(0..=2)), "{ran:?}");
    assert_eq!(statuses == ["pw created"], ran.code == Some(0), "{statuses:?} after {ran:?}");
}

#[test]
fn an_adopted_password_can_be_replaced_later_though_its_import_id_always_finds_one() {
    let workspace = Workspace::empty().with_plugins();
    workspace.run("plugin add hashicorp/random").ok();
    for (length, flags) in [(8, "--adopt"), (12, "")] {
        let card = format!("pw: {{type: random.random_password, args: {{length: {length}, importId: abcd1234}}}}");
        workspace.blueprint("p", &[&card]);
        workspace.run(&format!("update p --yes {flags}")).ok();
        let outputs = workspace.run("outputs p pw --show-secrets --json").ok().json();
        assert_eq!(outputs["result"].as_str().unwrap().len(), length);
    }
}

#[test]
fn an_adopted_object_that_cannot_change_in_place_is_replaced_once() {
    let mut lab = Lab::with_test_provider();
    let [account, type_name, id, name] = ["main", "world_named", "a", "a"].map(str::to_owned);
    lab.world().edit(|store| store.objects.push(Object { account, type_name, id, name, ..Object::default() }));
    for (edition, line) in [("1", "update --adopt"), ("2", "update")] {
        lab.set_object("a", "world_named", json!({"edition": edition, "importId": "a"}));
        lab.operate(line).ok();
        assert_eq!(lab.world().take_writes(), ["delete a", "create a"]);
        assert_eq!(lab.world().object("a").edition.as_deref(), Some(edition));
    }
}

#[test]
fn what_a_failed_create_left_is_replaced_and_its_dependents_wait_for_that() {
    let mut lab = Lab::with_test_provider();
    lab.set_object("a", "world_numbered", json!({}));
    lab.set_object("b", "world_numbered", json!({}));
    lab.set("b", json!({"argsFrom": {"link": "a.id"}}));
    let world = lab.world();
    world.fault("after-id-a");
    for _ in 0..2 {
        lab.operate("update").exits(1);
        assert_eq!(lab.statuses(), ["a error", "b not_created", "provider created"]);
        assert_eq!(world.names(), ["a"]);
    }

    world.mend("after-id-a");
    world.take_writes();
    lab.operate("update").ok();
    assert_eq!(world.take_writes(), ["delete a", "create a", "create b"]);
    assert!(!world.object("a").half_made);
}

#[test]
fn an_object_that_another_account_read_as_gone_is_taken_back_and_not_created_again() {
    let mut lab = Lab::with_test_provider();
    lab.set_object("a", "world_numbered", json!({}));
    lab.run_with_input("secret set p provider token", "ours:first").ok();
    lab.deploy();
    let world = lab.world();
    assert_eq!(world.take_writes(), ["create a"]);

    // While the recorded token works, it would correct what the other account says.
    world.fault("revoked-ours:first");
    lab.run_with_input("secret set p provider token", "theirs:first").ok();
    lab.operate("refresh");
    lab.run_with_input("secret set p provider token", "ours:second").ok();
    lab.operate("refresh").ok();
    assert_eq!(lab.states()["a"]["resources"], 1);

    lab.operate("update").ok();
    assert_eq!(world.take_writes(), [""; 0]);
    lab.operate("destroy --all").ok();
    assert_eq!(world.take_writes(), ["delete a"]);
}

#[test]
fn a_create_that_the_wrong_account_refused_does_not_cost_the_real_object() {
    for args in [json!({}), json!({"importId": "a"})] {
        let mut lab = Lab::with_test_provider();
        lab.set_object("a", "world_named", args);
        lab.deploy();
        let (world, before) = (lab.world(), lab.world().object("a"));
        let move_to = |account: &str| world.edit(|store| store.objects[0].account = account.to_owned());
        move_to("elsewhere");
        world.fault("create");
        lab.operate("update --refresh").exits(1);
        world.mend("create");
        move_to("main");
        lab.operate("update").ok();
        assert_eq!((world.names().len(), world.object("a").incarnation), (1, before.incarnation));
    }
}
