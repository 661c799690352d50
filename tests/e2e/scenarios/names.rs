//! A name that one resource gives up and another wants, and two records that come to stand for one object.

use serde_json::json;

use crate::support::{Lab, Workspace, assert_has};

fn name(lab: &mut Lab, id: &str, type_name: &str, name: &str) {
    let inputs = json!({"provider": "provider.provider"});
    lab.set(id, json!({"type": format!("world.{type_name}"), "args": {"name": name, "value": id}, "inputs": inputs}));
}

fn values(lab: &Lab) -> Vec<String> {
    let mut names = lab.world().names();
    names.sort();
    names.iter().map(|name| format!("{name}={}", lab.world().object(name).value.unwrap())).collect()
}

#[test]
fn two_units_trade_their_names_in_one_update() {
    for type_name in ["world_named", "world_overwriting"] {
        for depends_on in [json!([]), json!(["a"])] {
            let mut lab = Lab::with_test_provider();
            name(&mut lab, "a", type_name, "one");
            name(&mut lab, "b", type_name, "two");
            lab.set("b", json!({"dependsOn": depends_on}));
            lab.deploy();
            name(&mut lab, "a", type_name, "two");
            name(&mut lab, "b", type_name, "one");
            lab.operate("update").ok();
            assert_eq!(values(&lab), ["one=b", "two=a"], "{type_name}");
            lab.run("plan p --refresh --exit-code").ok();
        }
    }
}

/// `a` wants the name that `b` gives up in place, and `b` waits for `a`.
fn a_name_that_is_given_up_downstream() -> Lab {
    let mut lab = Lab::with_test_provider();
    name(&mut lab, "a", "world_renamable", "one");
    name(&mut lab, "b", "world_renamable", "two");
    lab.set("b", json!({"dependsOn": ["a"]}));
    lab.deploy();
    name(&mut lab, "a", "world_renamable", "two");
    lab.set("b", json!({"args": {"name": "three", "value": "new"}}));
    lab.world().take_writes();
    lab
}

#[test]
fn an_object_downstream_gets_its_new_name_early_and_its_other_changes_at_its_turn() {
    let lab = a_name_that_is_given_up_downstream();
    lab.operate("update").ok();
    assert_eq!(values(&lab), ["three=new", "two=a"]);
    assert_eq!(lab.world().take_writes(), ["refuse two", "update three", "update two", "update three"]);
    lab.run("plan p --refresh --exit-code").ok();
}

#[test]
fn a_new_name_that_is_taken_in_turn_is_freed_first() {
    for (last, end) in [(Some("four"), &["four=c", "three=new", "two=a"][..]), (None, &["three=new", "two=a"])] {
        let mut lab = a_name_that_is_given_up_downstream();
        name(&mut lab, "c", "world_renamable", "three");
        lab.operate("update c").ok();
        match last {
            Some(last) => lab.set("c", json!({"args": {"name": last, "value": "c"}, "dependsOn": ["b"]})),
            None => drop(lab.drop_instance("c")),
        }
        lab.operate("update --prune").ok();
        assert_eq!(values(&lab), end);
    }
}

#[test]
fn an_early_rename_is_undone_when_its_edit_is_taken_back() {
    let mut lab = a_name_that_is_given_up_downstream();
    name(&mut lab, "failing", "world_named", "broken");
    lab.world().fault("after-id-broken");
    lab.set("failing", json!({"dependsOn": ["a"]}));
    lab.set("b", json!({"dependsOn": ["a", "failing"]}));
    lab.operate("update").exits(1);
    assert_eq!(values(&lab), ["broken=failing", "three=b", "two=a"]);

    lab.drop_instance("failing");
    name(&mut lab, "a", "world_renamable", "one");
    name(&mut lab, "b", "world_renamable", "two");
    lab.set("b", json!({"dependsOn": ["a"]}));
    lab.operate("update --prune").ok();
    assert_eq!(values(&lab), ["one=a", "two=b"]);
}

#[test]
fn two_objects_that_trade_names_in_place_fail_and_are_both_kept() {
    let mut lab = a_name_that_is_given_up_downstream();
    name(&mut lab, "b", "world_renamable", "one");
    assert_has(&lab.operate("update").exits(1).stdout, &["already exists"]);
    assert_eq!(values(&lab), ["one=a", "two=b"]);

    name(&mut lab, "b", "world_renamable", "three");
    lab.operate("update").ok();
    assert_eq!(values(&lab), ["three=b", "two=a"]);
}

#[test]
fn a_rename_with_no_moved_from_keeps_the_object() {
    for type_name in ["world_named", "world_unique", "world_overwriting"] {
        let mut lab = Lab::with_test_provider();
        name(&mut lab, "old", type_name, "kept");
        lab.deploy();
        lab.drop_instance("old");
        name(&mut lab, "new", type_name, "kept");
        lab.operate("update --prune").ok();
        assert!(!lab.world().take_writes().contains(&"delete kept".to_owned()), "{type_name}");
        assert_eq!(values(&lab), ["kept=new"]);
        lab.operate("destroy --all").ok();
        assert_eq!(values(&lab), [""; 0]);
    }
}

#[test]
fn a_name_that_its_holder_keeps_fails_the_other_and_deletes_nothing() {
    let mut lab = Lab::with_test_provider();
    name(&mut lab, "a", "world_named", "one");
    lab.deploy();
    name(&mut lab, "b", "world_named", "one");
    lab.set("a", json!({"dependsOn": ["b"]}));
    assert_has(&lab.operate("update").exits(1).stdout, &["already exists"]);
    assert_eq!(values(&lab), ["one=a"]);
}

#[test]
fn objects_of_one_name_in_two_accounts_are_two_objects() {
    let mut lab = Lab::with_test_provider();
    lab.set("second", json!({"type": "world.provider", "args": {"folder": "world", "account": "second"}}));
    for (id, provider) in [("a", "provider.provider"), ("b", "second.provider")] {
        lab.set(id, json!({"type": "world.world_named", "args": {"name": "same"}, "inputs": {"provider": provider}}));
    }
    lab.deploy();
    lab.operate("destroy b").ok();
    assert_eq!(lab.world().read().objects.iter().map(|it| &it.account).collect::<Vec<_>>(), ["main"]);
}

#[test]
fn an_old_object_that_a_failed_create_wrote_over_is_not_taken_back() {
    let mut lab = Lab::with_test_provider();
    lab.set_object("a", "world_overwriting", json!({"edition": "1"}));
    lab.set("a", json!({"replace": "create-first"}));
    lab.deploy();
    lab.set("a", json!({"args": {"name": "a", "edition": "2"}}));
    lab.world().fault("after-id-a");
    lab.operate("update").exits(1);
    assert!(lab.world().object("a").half_made);

    lab.world().mend("after-id-a");
    lab.operate("update --refresh").ok();
    assert!(!lab.world().object("a").half_made);
    lab.run("plan p --refresh --exit-code").ok();
}

#[test]
fn a_twin_is_known_though_a_harmless_provider_setting_has_changed() {
    let mut lab = Lab::with_test_provider();
    let card =
        json!({"type": "world.world_overwriting", "args": {"name": "x"}, "inputs": {"provider": "provider.provider"}});
    lab.set("old", card.clone());
    lab.deploy();
    lab.drop_instance("old");
    lab.set("new", card);
    lab.set("provider", json!({"args": {"folder": "world", "label": "renamed"}}));
    lab.deploy();
    lab.operate("destroy old").ok();
    assert_eq!(lab.world().names(), ["x"]);
}

#[test]
fn a_retained_object_is_not_taken_for_its_name() {
    let mut lab = Lab::with_test_provider();
    name(&mut lab, "old", "world_named", "kept");
    lab.set("old", json!({"retain": true}));
    lab.deploy();
    lab.drop_instance("old");
    name(&mut lab, "new", "world_named", "kept");
    lab.operate("update --prune").exits(1);
    assert_eq!(values(&lab), ["kept=old"]);
}

#[test]
fn create_first_units_that_trade_names_do_not_get_each_others_objects() {
    let mut lab = Lab::with_test_provider();
    for names in [["one", "two"], ["two", "one"]] {
        for (id, own) in ["a", "b"].into_iter().zip(names) {
            name(&mut lab, id, "world_named", own);
            lab.set(id, json!({"replace": "create-first"}));
        }
        lab.operate("update").ok();
    }
    assert!(lab.world().take_writes().iter().all(|write| !write.starts_with("update")));
    assert_eq!(values(&lab), ["one=b", "two=a"]);
}

#[test]
fn a_file_that_was_adopted_under_another_type_is_not_left_missing_by_the_prune() {
    for runs in [&["--adopt --prune"][..], &["--adopt", "--prune"]] {
        let workspace = Workspace::empty().with_plugins();
        workspace.run("plugin add hashicorp/local").ok();
        workspace.blueprint("p", &["old: {type: local.local_file, args: {filename: x.txt, content: kept}}"]);
        workspace.run("update p --yes").ok();
        workspace.blueprint("p", &["new: {type: fs.file, args: {path: x.txt, content: kept}}"]);
        runs.iter().for_each(|flags| _ = workspace.run(&format!("update p --yes {flags}")).ok());
        assert_eq!(workspace.read("x.txt"), "kept");
    }
}

#[test]
fn a_plugins_file_is_not_written_over_one_that_is_not_ours() {
    let workspace = Workspace::empty().with_plugins();
    workspace.run("plugin add hashicorp/local").ok();
    let card = |id, content| format!("{id}: {{type: local.local_file, args: {{filename: x.txt, content: {content}}}}}");
    workspace.blueprint("p", &[&card("old", "ours")]);
    workspace.write("x.txt", "theirs");
    assert_has(&workspace.run("plan p").exits(1).stdout, &["the path x.txt already exists", "--adopt"]);
    workspace.run("update p --yes").exits(1);
    assert_eq!(workspace.read("x.txt"), "theirs");
    workspace.run("update p --yes --adopt").ok();

    workspace.write("x.txt", "edited by hand");
    workspace.run("update p --yes --refresh").ok();
    assert_eq!(workspace.read("x.txt"), "ours");
    for (id, content, command) in
        [("old", "two", "update p"), ("new", "three", "update p --prune"), ("new", "four", "recreate p new")]
    {
        workspace.blueprint("p", &[&card(id, content)]);
        workspace.run(&format!("{command} --yes")).ok();
        assert_eq!(workspace.read("x.txt"), content);
        workspace.write("x.txt", "edited by hand");
    }
    workspace.write("copy.txt", "four");
    workspace.blueprint("p", &[&card("new", "five").replace("x.txt", "copy.txt")]);
    workspace.run("update p --yes").exits(1);
    assert_eq!(workspace.read("copy.txt"), "four");
}
