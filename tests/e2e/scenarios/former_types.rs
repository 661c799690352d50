//! `formerly` on a component.

use serde_json::json;

use crate::support::{Workspace, assert_has};

/// `NAME.unit` and `NAME.stack`, each of which was formerly that of `former`.
fn module(name: &str, former: Option<&str>) -> String {
    let formerly = |kind: &str| Vec::from_iter(former.map(|former| format!("{former}.{kind}")));
    let with = json!({"create": "echo create >> trace.log", "delete": "echo delete >> trace.log"});
    let unit = json!({
        "formerly": formerly("unit"),
        "secrets": {"word": {"generate": true}},
        "resources": {"it": {"type": "command.local", "with": with}},
        "outputs": {"word": {"entity": "any", "value": "${{ secrets.word }}"}},
    });
    let children = json!({"own": {"type": format!("{name}.unit")}, "step": {"type": "lab.step"}});
    let stack = json!({"formerly": formerly("stack"), "instances": children});
    json!({"components": {format!("{name}.unit"): unit, format!("{name}.stack"): stack}}).to_string()
}

fn declare(workspace: &Workspace, name: &str) {
    let lines =
        [("a", "unit"), ("s", "stack")].map(|(id, kind)| format!("{id}: {{type: {name}.{kind}, protect: true}}"));
    workspace.blueprint("p", &[&lines[0], &lines[1]]);
}

fn deployed() -> Workspace {
    let workspace = Workspace::lab();
    workspace.write("library/old/module.yaml", module("old", None));
    declare(&workspace, "old");
    workspace.run("update p --yes").ok();
    workspace.remove("trace.log");
    workspace
}

#[test]
fn units_composites_and_children_become_the_new_type_with_no_write() {
    let workspace = deployed();
    let words =
        || ["a", "s.own"].map(|key| workspace.run(&format!("outputs p {key} --show-secrets --json")).ok().json());
    let before = words();
    workspace.remove("library/old/module.yaml");
    workspace.write("library/new/module.yaml", module("new", Some("old")));
    assert_has(&workspace.run("update p --yes").exits(2).stderr, &["unknown type `old.unit`; change it to `new.unit`"]);

    declare(&workspace, "new");
    let plan = workspace.run("plan p").ok().stdout;
    assert_has(&plan, &["it becomes new.unit, which was formerly old.unit", "s becomes new.stack", "s.step"]);
    workspace.run("update p --yes --no-delete").ok();
    assert_eq!((workspace.trace(), words()), (Vec::new(), before));

    workspace.write("library/new/module.yaml", module("new", None));
    workspace.run("plan p --exit-code").ok();
}

#[test]
fn only_the_blueprint_decides_which_claimant_takes_an_instance_over() {
    let workspace = deployed();
    for name in ["one", "two"] {
        workspace.write(&format!("library/{name}/module.yaml"), module(name, Some("old")));
    }
    workspace.run("plan p --exit-code").ok();
    declare(&workspace, "two");
    workspace.run("update p --yes").ok();
    for name in ["one", "old"] {
        declare(&workspace, name);
        assert_has(&workspace.run("update p --yes").exits(2).stderr, &["deployed as two.unit", "recreate it"]);
    }
    assert!(workspace.trace().is_empty());
}

#[test]
fn a_claim_on_its_own_type_is_an_error_and_a_unit_does_not_become_a_composite() {
    let workspace = deployed();
    workspace.write("library/new/module.yaml", module("new", Some("new")));
    let ran = workspace.run("validate").exits(2);
    assert_has(&(ran.stdout + &ran.stderr), &["library/new/module.yaml:1", "`formerly[0]`", "own type"]);

    workspace.write("library/new/module.yaml", module("new", Some("old")).replace("old.stack", "old.unit"));
    workspace.blueprint("p", &["a: {type: new.stack}"]);
    assert_has(&workspace.run("update p --yes").exits(2).stderr, &["a is deployed as a unit"]);
}
