use serde_json::json;

use crate::support::{Lab, each};

fn rename(lab: &mut Lab, old: &str, new: &str) {
    let instance = lab.drop_instance(old);
    lab.set(new, instance);
    lab.set(new, json!({"movedFrom": old}));
}

#[test]
fn a_moved_instance_keeps_its_objects_its_secrets_and_its_users() {
    let mut lab = Lab::new("");
    lab.set("a", json!({"type": "rig.generated"}));
    lab.set("set", json!({"type": "rig.connection", "args": {"host": "h"}}));
    lab.set("user", json!({"inputs": {"after": "a.password"}}));
    lab.run_with_input("secret set p set password", "by hand").ok();
    lab.deploy();
    let password = lab.read("world/password");

    rename(&mut lab, "a", "b");
    rename(&mut lab, "set", "kept");
    lab.set("user", json!({"inputs": {"after": "b.password"}}));
    let steps = lab.plan("")["steps"].as_array().unwrap().clone();
    assert_eq!(steps.iter().map(|step| step["action"].as_str().unwrap()).collect::<Vec<_>>(), ["move", "move"]);
    lab.operate("update --prune --no-delete").ok();
    assert_eq!((lab.writes().len(), lab.read("world/password")), (0, password));

    for id in ["b", "kept"] {
        lab.set(id, json!({"movedFrom": null}));
    }
    lab.run("plan p --refresh --exit-code").ok();
    assert_eq!(lab.run("outputs p kept --show-secrets --json").ok().json()["login"]["password"], "by hand");

    // The mark has followed too.
    std::fs::remove_dir_all(lab.path(".wirebay")).unwrap();
    lab.operate("update b --recover").ok();
}

#[test]
fn a_composite_moves_with_its_children_and_units_move_into_one() {
    let mut lab = Lab::new("");
    let module = "version: 1\ncomponents:\n  my.pair:\n    instances:\n      \
                  left: {type: rig.named, args: {name: l}}\n      right: {type: rig.named, args: {name: r}}\n";
    lab.write("library/my/module.yaml", module);
    lab.set("l", json!({"type": "rig.named", "args": {"name": "l"}}));
    lab.set("r", json!({"type": "rig.named", "args": {"name": "r"}}));
    lab.deploy();

    ["l", "r"].into_iter().for_each(|id| drop(lab.drop_instance(id)));
    lab.set("pair", json!({"type": "my.pair", "movedFrom": {"left": "l", "right": "r"}}));
    lab.operate("update --prune").ok();
    rename(&mut lab, "pair", "both");
    lab.operate("update --prune").ok();
    assert_eq!(lab.writes(), [""; 0]);
    assert_eq!(lab.statuses(), ["both created", "both.left created", "both.right created"]);
}

#[test]
fn a_move_can_be_taken_back_until_an_update_has_made_it() {
    let mut lab = Lab::deployed("a");
    rename(&mut lab, "a", "b");
    lab.operate("refresh").ok();
    assert_eq!(lab.outdated("b"), ["moved"]);
    lab.drop_instance("b");
    lab.set("a", json!({}));
    assert_eq!(each(&lab.states(), "status"), ["a created"]);
    assert_eq!(lab.operate("update --prune").ok().outcomes(), ["a unchanged"]);
}

#[test]
fn a_resource_moves_within_its_unit() {
    let mut lab = Lab::new("");
    let module = "version: 1\ncomponents:\n  my.id:\n    resources:\n      old: {type: random.id}\n    \
                  outputs:\n      token:\n        entity: lab.token\n        value: ${{ resources.old.hex }}\n";
    lab.write("library/my/module.yaml", module);
    lab.set("a", json!({"type": "my.id"}));
    lab.deploy();
    let before = lab.run("outputs p a --json").ok().json();
    lab.write("library/my/module.yaml", module.replace("old", "new").replace("random.id", "random.id, movedFrom: old"));
    assert_eq!(lab.plan("")["steps"][0]["resources"][0]["action"], "move");
    lab.deploy();
    assert_eq!(lab.run("outputs p a --json").ok().json(), before);
}

#[test]
fn a_second_rename_before_any_update_still_finds_the_records() {
    let mut lab = Lab::deployed("a");
    rename(&mut lab, "a", "b");
    lab.operate("refresh").ok();
    rename(&mut lab, "b", "c");
    lab.set("c", json!({"movedFrom": "a"}));
    assert_eq!(lab.statuses(), ["c created"]);
}

#[test]
fn a_marked_command_that_cannot_be_updated_moves_without_being_replaced() {
    let mut lab = Lab::new("");
    lab.set("a", json!({"type": "rig.marked", "args": {"name": "x"}}));
    lab.deploy();
    rename(&mut lab, "a", "b");
    lab.operate("update").ok();
    lab.operate("update --refresh --force").ok();
    lab.operate("destroy b").ok();
    assert_eq!(lab.writes(), ["delete x"]);
}
