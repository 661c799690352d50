use serde_json::json;

use crate::support::{Lab, assert_has};

#[test]
fn a_mended_delete_script_counts_while_the_delete_is_in_doubt() {
    let mut lab = Lab::new("");
    let module = "version: 1\ncomponents:\n  my.thing:\n    resources:\n      \
                  it: {type: command.local, with: {create: touch thing, delete: mr thing}}\n";
    lab.write("library/my/module.yaml", module);
    lab.set("a", json!({"type": "my.thing"}));
    lab.deploy();
    lab.operate("destroy a").exits(1);
    lab.write("library/my/module.yaml", module.replace("mr thing", "rm thing"));
    assert_has(&lab.plan("").to_string(), &["may still exist"]);
    lab.operate("update").ok();
    lab.operate("destroy a").ok();
    assert!(!lab.exists("thing"));
}

#[test]
fn a_plan_sees_that_a_path_is_another_projects_even_while_its_content_is_unknown() {
    let mut lab = Lab::new("");
    lab.set("a", json!({"type": "lab.note"}));
    lab.deploy();
    lab.write("projects/copy.yaml", lab.read("projects/p.yaml"));
    let plan = lab.run("plan copy --json").exits(1).json();
    assert_has(plan["steps"][0]["error"].as_str().unwrap(), &["out/a.txt", "another project"]);
}

#[test]
fn two_commands_for_one_object_make_it_once_and_protection_keeps_it() {
    let mut lab = Lab::new("");
    for id in ["a", "b"] {
        lab.set(id, json!({"type": "rig.named", "args": {"name": "x"}, "protect": true}));
    }
    lab.operate("update").exits(1);
    assert_has(&lab.operate("update --adopt").exits(1).stdout, &["protected"]);
    assert_eq!(lab.writes(), ["create x"]);
}

#[test]
fn a_marked_command_that_cannot_be_updated_moves_without_being_replaced() {
    let mut lab = Lab::new("");
    lab.set("a", json!({"type": "rig.marked", "args": {"name": "x"}}));
    lab.deploy();
    let instance = lab.drop_instance("a");
    lab.set("b", instance);
    lab.set("b", json!({"movedFrom": "a"}));
    lab.operate("update").ok();
    lab.operate("update --refresh --force").ok();
    lab.operate("destroy b").ok();
    assert_eq!(lab.writes(), ["delete x"]);
}
