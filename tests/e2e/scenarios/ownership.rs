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
