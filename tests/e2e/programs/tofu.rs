//! OpenTofu modules as units.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use serde_json::{Value, json};

use crate::support::{Process, Ran, Workspace, assert_has};

pub(super) const SECRET: &str = "Zq7secret \"${x}\" Xk2end";

/// Its `tofu` notes each command line in `calls`, and its CLI configuration lets no provider be downloaded.
pub(super) fn workspace(instances: &[&str]) -> Workspace {
    let workspace = Workspace::copy_of("tests/workspaces/tofu").with_plugins();
    let path = |name: &str| workspace.path(name).to_str().unwrap().to_owned();
    let [tofu, config, world, calls, mirror] = ["tofu", "tofurc", "world", "calls", "mirror"].map(path);
    workspace.write("tofu", format!("#!/bin/sh\necho \"$*\" >> '{calls}'\nexec tofu \"$@\"\n"));
    fs::set_permissions(&tofu, fs::Permissions::from_mode(0o755)).unwrap();
    workspace.write("tofurc", format!("provider_installation {{\n filesystem_mirror {{ path = {mirror:?} }}\n}}\n"));
    [&world, &mirror].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
    workspace.blueprint("p", instances);
    workspace
        .with_env("WIREBAY_TOFU_BIN", &tofu)
        .with_env("TF_CLI_CONFIG_FILE", &config)
        .with_env("TF_VAR_world", &world)
}

/// The commands since the last look, as in `["plan", "show"]`.
fn calls(workspace: &Workspace) -> Vec<String> {
    let calls = workspace.read("calls");
    workspace.write("calls", "");
    calls.lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

/// The resources of the first unit in a plan.
#[track_caller]
pub(super) fn planned(workspace: &Workspace, rest: &str) -> Vec<Value> {
    let plan = workspace.run(&format!("plan p {rest} --json")).ok().json();
    assert_eq!(plan["steps"][0]["error"], Value::Null);
    plan["steps"][0]["resources"].as_array().cloned().unwrap_or_default()
}

pub(super) fn actions(steps: &[Value]) -> Vec<String> {
    steps
        .iter()
        .map(|step| format!("{} {}", step["action"].as_str().unwrap(), step["name"].as_str().unwrap()))
        .collect()
}

#[track_caller]
pub(super) fn update_fails(workspace: &Workspace, parts: &[&str]) {
    assert_fails(workspace, "update p --yes", parts);
}

#[track_caller]
pub(super) fn assert_fails(workspace: &Workspace, line: &str, parts: &[&str]) {
    let Ran { code, stdout, stderr } = workspace.run(line);
    assert_ne!(code, Some(0), "{stdout}{stderr}");
    assert_has(&(stdout + &stderr), parts);
}

#[track_caller]
pub(super) fn assert_in_no_file(folder: &Path, secrets: &[&str]) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let kind = entry.file_type().unwrap();
        if kind.is_dir() {
            assert_in_no_file(&entry.path(), secrets);
        } else if kind.is_file() {
            let content = String::from_utf8_lossy(&fs::read(entry.path()).unwrap()).into_owned();
            assert!(!secrets.iter().any(|secret| content.contains(secret)), "a secret is in {:?}", entry.path());
        }
    }
}

fn outputs(workspace: &Workspace, rest: &str) -> Value {
    workspace.run(&format!("outputs p {rest} --json")).ok().json()["all"].take()
}

fn listing(workspace: &Workspace, folder: &str) -> Vec<String> {
    let names = fs::read_dir(workspace.path(folder)).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.collect();
    names.sort();
    names
}

#[test]
fn a_module_lives_its_life_with_structured_and_secret_vars() {
    let layout = json!({"ports": [80, 443], "a key": {"on": true, "text": "%{ if } $HOME \\ \"ü\"\n"}});
    let site = |text: &str| format!("a: {}", json!({"type": "m.site", "args": {"text": text, "layout": layout}}));
    let workspace = workspace(&[&site("first")]);
    workspace.run_with_input("secret set p a token", SECRET).ok();
    let steps = planned(&workspace, "");
    assert_eq!(
        actions(&steps),
        ["create local_file.page", "create random_password.admin", "create terraform_data.login"]
    );
    let changes = |at: usize| steps[at]["changes"].as_array().unwrap();
    assert!(changes(0).contains(&json!({"path": "id", "before": null, "after": {"$unknown": true}})));
    assert!(changes(2).contains(&json!({"path": "input", "before": null, "after": {"$secret": true}})));
    assert!(!workspace.exists("world/a.txt"));

    let update = workspace.run("update p --yes").ok();
    assert_eq!(workspace.read("world/a.txt"), "first");
    let secret = json!({"$secret": true});
    let masked = json!({"layout": layout, "header": secret, "loud": secret, "password": secret, "nothing": null});
    assert_eq!(outputs(&workspace, "a"), masked);
    let clear = outputs(&workspace, "a --show-secrets");
    assert_eq!(clear["header"], format!("Bearer {SECRET}"));
    let logs = workspace.run("logs p").ok().stdout;
    assert_has(&logs, &["local_file.page", "Creation complete"]);
    let resources = workspace.serve().get("/projects/p/instances/a/resources").json(200).to_string();
    assert_has(&resources, &["random_password.admin", r#""result":{"$secret":true}"#, r#""content":"first""#]);
    workspace.write("seen", [update.stdout, update.stderr, logs, resources].concat());
    assert_in_no_file(&workspace.path(".."), &["Zq7secret", "ZQ7SECRET", clear["password"].as_str().unwrap()]);

    calls(&workspace);
    workspace.run("update p --yes").ok();
    assert_eq!(calls(&workspace), [""; 0]);

    workspace.blueprint("p", &[&site("second")]);
    workspace.run("update p --yes").ok();
    assert!(!calls(&workspace).contains(&"init".to_owned()));
    assert_eq!((workspace.read("world/a.txt").as_str(), outputs(&workspace, "a --show-secrets")), ("second", clear));

    let main = "library/m/site/main.tf";
    let moved = "moved {\n from = terraform_data.login\n to = terraform_data.entry\n}\n";
    workspace.write(main, workspace.read(main).replace("login", "entry") + moved);
    assert_ne!(workspace.run("status p --json").ok().json()["instances"]["a"]["outdated"], json!([]));
    assert_eq!(actions(&planned(&workspace, "")), ["move terraform_data.entry"]);

    fs::remove_dir_all(workspace.path("library/m/site")).unwrap();
    workspace.write("library/m/site/main.tf", "");
    workspace.run("destroy p --all --yes").ok();
    assert_eq!([listing(&workspace, "world"), listing(&workspace, ".wirebay/programs")], [[""; 0]; 2]);
}

#[test]
fn several_instances_run_at_once_and_leave_the_modules_folder_untouched() {
    let workspace = workspace(&["a: {type: m.site}", "b: {type: m.site}", "c: {type: m.site}"]);
    workspace.run("update p --yes").ok();
    assert_eq!(listing(&workspace, "world"), ["a.txt", "b.txt", "c.txt"]);
    assert_eq!(listing(&workspace, "library/m/site"), ["main.tf"]);
    let [a, b] = ["a", "b"].map(|key| outputs(&workspace, &format!("{key} --show-secrets"))["password"].take());
    assert_ne!(a, b);
}

#[test]
fn protection_and_a_reviewed_plan_hold_for_a_modules_resources() {
    let workspace = workspace(&[]);
    let module = "variable \"n\" {}\nresource \"terraform_data\" \"one\" { triggers_replace = var.n }\n";
    workspace.write("library/m/bare/main.tf", module);
    let set = |n: u32, protect: bool| {
        workspace.blueprint("p", &[&format!("a: {{type: m.bare, protect: {protect}, args: {{vars: {{n: {n}}}}}}}")]);
    };
    set(1, true);
    workspace.run("update p --yes").ok();
    calls(&workspace);
    set(2, true);
    update_fails(&workspace, &["terraform_data.one", "protect"]);
    assert_eq!(workspace.run("destroy p --all --yes --json").exits(2).json()["code"], "protected");
    set(2, false);
    assert_has(&workspace.run("update p --yes --no-delete --json").exits(2).stdout, &["terraform_data.one"]);

    let plan = workspace.run("plan p --json").ok().json();
    let step = &plan["steps"][0]["resources"][0];
    assert_eq!([&step["action"], &step["order"]], ["replace", "delete-first"]);
    assert_eq!(step["notes"], json!(["`triggers_replace` cannot change in place"]));
    let reviewed = format!("update p --yes --json --plan-id {}", plan["id"].as_str().unwrap());
    set(3, false);
    assert_eq!(workspace.run(&reviewed).exits(2).json()["code"], "stale_plan");
    assert!(!calls(&workspace).contains(&"apply".to_owned()));
    set(2, false);
    workspace.run(&reviewed).ok();
    assert!(calls(&workspace).contains(&"apply".to_owned()));
}

#[test]
fn a_refresh_finds_drift_and_an_update_repairs_it() {
    let workspace = workspace(&["a: {type: m.site}"]);
    let outdated = || workspace.run("status p --json").ok().json()["instances"]["a"]["outdated"].take();
    workspace.run("update p --yes").ok();
    workspace.run("refresh p").ok();
    assert_eq!(outdated(), json!([]));
    workspace.remove("world/a.txt");
    assert_has(&workspace.run("refresh p").ok().stdout, &["local_file.page", "gone"]);
    assert_eq!(outdated()[0]["kind"], "drifted");
    assert!(!workspace.exists("world/a.txt"));
    workspace.run("update p --yes").ok();
    assert_eq!((workspace.read("world/a.txt").as_str(), outdated()), ("hello", json!([])));
}

#[test]
fn a_state_made_with_plain_tofu_is_taken_over_with_an_empty_plan() {
    let workspace = workspace(&["a: {type: m.site}"]);
    let plugins = format!("-plugin-dir={}", std::env::var("TEST_PLUGINS").unwrap());
    let by_hand = |args: &[&str]| {
        let mut tofu = Command::new("tofu");
        tofu.args(args).current_dir(workspace.path("library/m/site"));
        tofu.env("TF_VAR_world", workspace.path("world")).env("TF_CLI_CONFIG_FILE", workspace.path("tofurc"));
        Process::start(tofu, "").wait().ok();
    };
    by_hand(&["init", &plugins]);
    by_hand(&["apply", "-auto-approve", "-var=name=a", "-var=text=hello"]);
    let state = || serde_json::from_str::<Value>(&workspace.read("library/m/site/terraform.tfstate")).unwrap();
    let before = state();
    update_fails(&workspace, &["terraform.tfstate", "`state: own`", "`state: wirebay`"]);
    workspace.blueprint("p", &["a: {type: m.site, args: {state: own, workspace: prod}}"]);
    update_fails(&workspace, &["no workspace prod, only default"]);
    assert!(!workspace.exists("library/m/site/terraform.tfstate.d"));

    let own = "a: {type: m.site, args: {state: own}}";
    workspace.blueprint("p", &[own]);
    assert_eq!(planned(&workspace, ""), [Value::Null; 0]);
    workspace.run("update p --yes").ok();
    assert_eq!(state()["resources"], before["resources"]);
    assert_eq!(outputs(&workspace, "a --show-secrets")["password"], before["outputs"]["password"]["value"]);

    let file = "library/m/site/terraform.tfstate";
    let lost = ["3 resources", "site/terraform.tfstate.backup", "`wirebay forget`"];
    let saved = workspace.read(file);
    workspace.remove(file);
    assert_fails(&workspace, "destroy p a --yes", &lost);
    workspace.write(file, "");
    assert_fails(&workspace, "refresh p", &lost);
    workspace.blueprint("p", &["a: {type: m.site, args: {state: own, text: other}}"]);
    update_fails(&workspace, &lost);
    workspace.write(file, saved);
    workspace.blueprint("p", &[own]);
    workspace.run("update p --yes").ok();

    for (command, found) in [("apply", r#""hello" → "by hand""#), ("destroy", "is gone")] {
        by_hand(&[command, "-auto-approve", "-var=name=a", "-var=text=by hand"]);
        assert_has(&workspace.run("refresh p").ok().stdout, &["local_file.page", found]);
        workspace.run("update p --yes").ok();
        assert_eq!(workspace.read("world/a.txt"), "hello");
    }

    workspace.blueprint("p", &[own, "b: {type: m.site, args: {state: own}}"]);
    update_fails(&workspace, &["site/terraform.tfstate is declared twice"]);
    workspace.run("destroy p a --yes").ok();
    assert_eq!((&state()["resources"], workspace.exists("world/a.txt")), (&json!([]), false));
}

#[test]
fn terraform_runs_a_module_with_providers_that_are_filed_under_opentofus_registry() {
    let workspace = workspace(&["a: {type: m.site}"]);
    let host = Path::new(&std::env::var("TEST_PLUGINS").unwrap()).join("registry.opentofu.org");
    fs::create_dir(workspace.path("plugins")).unwrap();
    std::os::unix::fs::symlink(host, workspace.path("plugins/registry.opentofu.org")).unwrap();
    let workspace = workspace.with_env("WIREBAY_TOFU_BIN", "terraform").with_env("WIREBAY_PLUGIN_DIRS", "plugins");
    workspace.run_with_input("secret set p a token", SECRET).ok();
    workspace.run("update p --yes").ok();
    assert_eq!(outputs(&workspace, "a --show-secrets")["header"], format!("Bearer {SECRET}"));
    assert_in_no_file(&workspace.path(".."), &["Zq7secret"]);
    workspace.run("refresh p").ok();
    assert!(workspace.exists("world/a.txt"));
    workspace.run("destroy p --all --yes").ok();
    assert!(!workspace.exists("world/a.txt"));
}

#[test]
fn providers_come_from_the_plugin_folders_and_the_users_own_sources_together() {
    // With no service, the registry is never asked.
    let implied = "host \"registry.opentofu.org\" {\n services = {}\n}\n";
    for (config, theirs) in [(None, "mirror"), (Some(implied), "home/.terraform.d/plugins")] {
        let workspace = workspace(&["a: {type: m.site}"]);
        config.into_iter().for_each(|config| workspace.write("tofurc", config));
        for (folder, provider) in [("plugins", "local"), (theirs, "random")] {
            let from = format!("{}/registry.opentofu.org/hashicorp/{provider}", std::env::var("TEST_PLUGINS").unwrap());
            let to = workspace.path(folder).join("registry.opentofu.org/hashicorp");
            fs::create_dir_all(&to).unwrap();
            assert!(Command::new("cp").args(["-Rs", &from]).arg(to).status().unwrap().success());
        }
        let home = workspace.path("home");
        let workspace = workspace.with_env("WIREBAY_PLUGIN_DIRS", "plugins").with_env("HOME", home.to_str().unwrap());
        assert_eq!(planned(&workspace, "").len(), 3);
    }
}

#[test]
fn a_missing_tool_or_provider_is_named_with_what_to_install() {
    let workspace = workspace(&["a: {type: m.bare}"]);
    workspace.write("library/m/bare/main.tf", "resource \"absent_thing\" \"one\" {}\n");
    update_fails(&workspace, &["the provider hashicorp/absent", "WIREBAY_PLUGIN_DIRS"]);
    update_fails(&workspace.with_env("WIREBAY_TOFU_BIN", "no-such-tofu"), &["no-such-tofu", "install OpenTofu"]);
}

#[test]
fn a_module_that_fails_says_where_and_keeps_what_it_made() {
    let workspace = workspace(&["a: {type: m.bare, args: {vars: {nme: x}}}"]);
    let main = "library/m/bare/main.tf";
    workspace.write(main, "variable \"name\" { default = 1 }\noutput \"x\" { value = var.other }\n");
    update_fails(&workspace, &["`vars.nme`", "did you mean `name`"]);
    workspace.blueprint("p", &["a: {type: m.bare}"]);
    update_fails(&workspace, &["library/m/bare/main.tf:2: Reference to undeclared input variable"]);

    let module = r#"resource "terraform_data" "good" {}
        resource "terraform_data" "bad" {
          input = terraform_data.good.id
          provisioner "local-exec" { command = "echo no room; exit 3" }
        }
        resource "terraform_data" "never" { input = terraform_data.bad.id }"#;
    workspace.write(main, module);
    update_fails(&workspace, &["main.tf:4: terraform_data.bad", "no room"]);
    workspace.write(main, module.replace("exit 3", "exit 0"));
    let steps = planned(&workspace, "");
    assert_eq!(actions(&steps), ["replace terraform_data.bad", "create terraform_data.never"]);
    assert!(!json!(steps).to_string().contains("may exist"));
    workspace.run("update p --yes").ok();
}

#[test]
fn an_edit_to_a_program_may_replace_its_resources_and_its_tool_is_not_asked() {
    let workspace = workspace(&["a: {type: m.site}", "b: {type: m.site}"]);
    workspace.run("update p --yes").ok();
    workspace.blueprint("p", &["a: {type: m.site, args: {text: new}}", "b: {type: m.site, protect: true}"]);
    let server = workspace.serve();
    calls(&workspace);
    crate::impact::impact(&server);
    assert_eq!(calls(&workspace), [""; 0]);
    assert_eq!(crate::impact::marks(&server), ["a may_be_replaced", "b runs"]);
}
