//! A program's record always leads to the state that it was deployed in.

use serde_json::Value;

use crate::support::{Workspace, assert_has};

const CODE: &str = "resource \"terraform_data\" \"thing\" {}\n";

/// The types `m.a` and `m.b` are alike but for their folder, and each keeps its state there.
fn twins() -> Workspace {
    let workspace = Workspace::empty();
    let body = |name| format!("  m.{name}: {{tofu: {{dir: ../../{name}, state: own}}}}\n");
    workspace.write("library/m/module.yaml", format!("version: 1\ncomponents:\n{}{}", body("a"), body("b")));
    workspace.write("a/main.tf", CODE);
    workspace.write("b/main.tf", CODE);
    workspace
}

pub(super) fn deployed(workspace: &Workspace, folder: &str) -> Vec<Value> {
    let state: Value = serde_json::from_str(&workspace.read(&format!("{folder}/terraform.tfstate"))).unwrap();
    state["resources"].as_array().unwrap().clone()
}

#[test]
fn of_two_folders_that_are_alike_a_destroy_reaches_only_its_own() {
    let workspace = twins();
    workspace.blueprint("p", &["a: {type: m.a}", "b: {type: m.b}"]);
    workspace.run("update p --yes").ok();
    workspace.run("destroy p a --yes").ok();
    assert_eq!(["a", "b"].map(|folder| deployed(&workspace, folder).len()), [0, 1]);
    workspace.run("destroy p b --yes").ok();
    assert_eq!(deployed(&workspace, "b").len(), 0);
}

#[test]
fn a_deployed_program_outlives_a_reverted_change_of_body_and_a_recreate_that_would_fail() {
    let workspace = twins();
    workspace.blueprint("p", &["a: {type: m.a}"]);
    workspace.run("update p --yes").ok();
    let before = deployed(&workspace, "a");

    let failing = "{resources: {r: {type: command.local, with: {create: exit 1}}}}";
    let module = workspace.read("library/m/module.yaml");
    workspace.write("library/m/module.yaml", format!("version: 1\ncomponents:\n  m.a: {failing}\n"));
    let failed = workspace.run("update p --yes");
    assert_has(&(failed.stdout + &failed.stderr), &["a failed"]);
    workspace.write("library/m/module.yaml", module);
    workspace.run("update p --yes").ok();
    assert_eq!(deployed(&workspace, "a"), before);

    workspace.write("a/main.tf", format!("{CODE}output \"x\" {{ value = var.undeclared }}\n"));
    let refused = workspace.run("recreate p a --yes");
    assert_has(&refused.stderr, &["cannot recreate", "undeclared"]);
    assert_eq!(deployed(&workspace, "a"), before);
}

#[test]
fn a_destroy_refuses_a_stack_of_the_same_name_in_another_backend() {
    let workspace = Workspace::empty();
    let [home, one, other] = ["home", "one", "other"].map(|name| workspace.path(name).display().to_string());
    workspace.write("code/Pulumi.yaml", "name: code\nruntime: python\n");
    workspace.write("code/__main__.py", "");
    workspace.write("one/.keep", "");
    let variables = [("PULUMI_HOME", &*home), ("PULUMI_CONFIG_PASSPHRASE", "x"), ("PULUMI_SKIP_UPDATE_CHECK", "true")];
    let mut init = std::process::Command::new("pulumi");
    init.args(["stack", "init", "prod"]).envs(variables).env("PULUMI_BACKEND_URL", format!("file://{one}"));
    assert!(init.current_dir(workspace.path("code")).output().unwrap().status.success());
    let workspace = variables.into_iter().fold(workspace, |workspace, (name, value)| workspace.with_env(name, value));
    workspace.run("wrap code --stack prod").ok();
    workspace.blueprint("p", &["a: {type: code}"]);
    workspace.write(".env", format!("PULUMI_BACKEND_URL=file://{one}\n"));
    assert_has(&workspace.run("update p --yes").ok().stdout, &["a takes over the stack prod", "changes no resource"]);

    workspace.write(".env", format!("PULUMI_BACKEND_URL=file://{other}\n"));
    let refused = workspace.run("destroy p a --yes");
    assert_ne!(refused.code, Some(0));
    assert_has(&(refused.stdout + &refused.stderr), &["it is deployed in", "file://./one", "file://./other"]);
}
