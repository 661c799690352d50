//! A module sees the disk as it does under plain `tofu`, and a takeover changes nothing unasked.

use std::{fs, os::unix::fs::symlink, process::Command};

use serde_json::{Value, json};

use super::tofu::{actions, update_fails, workspace};
use crate::support::{Process, Workspace, assert_has, files};

pub(crate) const PAGES: &str = r#"variable "folder" { default = "pages" }
resource "terraform_data" "page" {
  for_each = fileset("../${var.folder}", "*.html")
  input    = file("../${var.folder}/${each.key}")
}
output "pages" { value = [for page in terraform_data.page : page.input] }
"#;

/// Deploys `code/site` with plain `tofu`.
pub(super) fn deploy_by_hand(workspace: &Workspace, vars: &[&str]) {
    let plugins = format!("-plugin-dir={}", std::env::var("TEST_PLUGINS").unwrap());
    for args in [vec!["init", &plugins], [&["apply", "-auto-approve"], vars].concat()] {
        let mut tofu = Command::new("tofu");
        tofu.args(args).current_dir(workspace.path("code/site")).env("TF_CLI_CONFIG_FILE", workspace.path("tofurc"));
        Process::start(tofu, "").wait().ok();
    }
}

pub(super) fn outputs(workspace: &Workspace) -> Value {
    workspace.run("outputs p a --json --show-secrets").ok().json()
}

#[test]
fn a_computed_path_reads_a_folder_beside_the_module_and_an_excluded_file_is_still_there() {
    let workspace = workspace(&["a: {type: site}"]);
    workspace.write("code/site/main.tf", format!("{PAGES}output \"big\" {{ value = file(\"big\") }}"));
    [("code/pages/a.html", "one"), ("code/site/big", "large")].iter().for_each(|it| workspace.write(it.0, it.1));
    workspace.run("wrap code/site").ok();
    let module = workspace.read("library/site/module.yaml");
    workspace.write("library/site/module.yaml", module.replace("    tofu:\n", "    tofu:\n      exclude: big\n"));
    workspace.run("update p --yes").ok();
    assert_eq!(outputs(&workspace), json!({"pages": ["one"], "big": "large"}));
}

#[test]
fn a_child_module_behind_a_link_finds_its_own_sibling_also_once_all_is_gone() {
    let workspace = workspace(&["a: {type: site}"]);
    workspace.write("modules/base/main.tf", "resource \"terraform_data\" \"a\" {}\noutput \"o\" { value = 7 }");
    for (folder, source) in [("modules/app", "../base"), ("code/site", "./app")] {
        let text = format!("module \"m\" {{ source = \"{source}\" }}\noutput \"o\" {{ value = module.m.o }}");
        workspace.write(&format!("{folder}/main.tf"), text);
    }
    symlink("../../modules/app", workspace.path("code/site/app")).unwrap();
    workspace.run("wrap code/site").ok();
    workspace.run("update p --yes").ok();
    assert_eq!(outputs(&workspace), json!({"o": 7}));
    ["code", "modules", "library/site"].iter().for_each(|it| fs::remove_dir_all(workspace.path(it)).unwrap());
    workspace.blueprint("p", &[]);
    workspace.run("destroy p a --yes").ok();
}

#[test]
fn a_takeover_runs_in_the_modules_folder_and_leaves_nothing_of_its_own_there() {
    let more = r#"resource "local_file" "out" {
      filename = "${path.module}/out.txt"
      content  = abspath(path.module)
    }"#;
    for has_lock_file in [true, false] {
        let workspace = workspace(&["a: {type: site}"]);
        workspace.write("code/site/main.tf", format!("{PAGES}{more}"));
        workspace.write("code/pages/a.html", "one");
        deploy_by_hand(&workspace, &[]);
        fs::remove_dir_all(workspace.path("code/site/.terraform")).unwrap();
        if !has_lock_file {
            workspace.remove("code/site/.terraform.lock.hcl");
        }
        let before = files(&workspace.path("code"));
        workspace.run("wrap code/site --keep-state").ok();
        let plan = workspace.run("plan p --json").ok().json();
        assert_eq!((&plan["steps"][0]["resources"], files(&workspace.path("code"))), (&json!([]), before));
        workspace.run("update p --yes").ok();
        workspace.run("plan p --refresh --exit-code").ok();
        assert_eq!(outputs(&workspace), json!({"pages": ["one"]}));
        workspace.run("destroy p a --yes").ok();
        assert!(!workspace.exists("code/site/out.txt"));
    }
}

#[test]
fn a_takeover_whose_first_plan_changes_something_stops_until_someone_says_yes() {
    let workspace = workspace(&["a: {type: site}"]);
    let main =
        "variable \"stage\" { default = \"dev\" }\nresource \"terraform_data\" \"db\" { triggers_replace = var.stage }";
    workspace.write("code/site/main.tf", main);
    deploy_by_hand(&workspace, &["-var=stage=prod"]);
    let state = workspace.read("code/site/terraform.tfstate");
    workspace.run("wrap code/site --keep-state").ok();
    let plan = workspace.run("plan p --json").exits(1).json();
    assert_eq!(actions(plan["steps"][0]["resources"].as_array().unwrap()), ["replace terraform_data.db"]);
    update_fails(&workspace, &["terraform_data.db would be replaced", "--adopt"]);
    assert_eq!(workspace.read("code/site/terraform.tfstate"), state);
    workspace.write("yes.json", json!({"a": {"adopt.program": true}}).to_string());
    workspace.run("update p --yes --answers yes.json").ok();
    assert_has(&workspace.read("code/site/terraform.tfstate"), &["dev"]);
}

#[test]
fn a_plan_leaves_a_state_in_the_modules_folder_whole_however_its_backend_names_it() {
    for path in ["", "path = \"terraform.tfstate\"", "path = \"./terraform.tfstate\""] {
        let workspace = workspace(&["a: {type: site}"]);
        let main = format!("terraform {{\n backend \"local\" {{ {path} }}\n}}\nresource \"terraform_data\" \"a\" {{}}");
        workspace.write("code/site/main.tf", main);
        deploy_by_hand(&workspace, &[]);
        let before = files(&workspace.path("code"));
        workspace.run("wrap code/site --keep-state").ok();
        assert_eq!(workspace.run("plan p --json").ok().json()["steps"][0]["resources"], json!([]), "{path}");
        assert_eq!(files(&workspace.path("code")), before, "{path}");
    }
}

#[test]
fn a_file_beside_the_module_follows_each_write_and_a_command_finds_the_files_of_a_folder() {
    let workspace = workspace(&[]);
    let main = r#"variable "text" {}
    resource "local_file" "out" {
      filename = "../${lower("OUT")}.ini"
      content  = var.text
      provisioner "local-exec" { command = "find ../pages -type f >${var.world}/found" }
    }
    variable "world" {}"#;
    [("code/site/main.tf", main), ("code/out.ini", ""), ("code/pages/a", "")]
        .iter()
        .for_each(|it| workspace.write(it.0, it.1));
    workspace.run("wrap code/site").ok();
    for text in ["one", "two"] {
        workspace.blueprint("p", &[&format!("a: {{type: site, args: {{text: {text}}}}}")]);
        workspace.run("update p --yes").ok();
        assert_eq!([workspace.read("code/out.ini"), workspace.read("world/found")], [text, "../pages/a\n"]);
    }
}

#[test]
fn commands_that_walk_a_computed_folder_find_what_they_find_under_plain_tofu() {
    let script = r#"set -e
        mkdir -p "$OUT"
        walk() { "$@" >"$OUT.part"; sort "$OUT.part" >>"$OUT/found"; }
        walk find "$DIR"; walk find "$DIR/" -type f; walk find "$DIR" -type l; walk find -L "$UP" -name '*.html'
        walk du --apparent-size -b "$DIR/deep/b.html"; walk du --inodes "$DIR"
        packed() { tar czf "$OUT.tgz" "$@"; tar -tzvf "$OUT.tgz" | awk '{print substr($1, 1, 1), $6}'; }
        walk packed "$DIR" main.tf; walk packed "$DIR/"; walk packed -C "$UP" "${DIR#*/}" -C site main.tf
        walk packed --directory="$UP" "${DIR#*/}"; walk packed -C "$DIR" .
        cp -r "$DIR" "$OUT/copied"; cp -a "$DIR" "$OUT"; cp -rL "$UP/current" "$OUT"; cp -a "$UP/current" "$OUT/link"
        walk env odd-name=kept find "$DIR/a.html" -exec printenv odd-name ';'
        walk find "$OUT" -printf '%y %P\n'
        "#;
    let main = r#"variable "folder" { default = "my pages" }
    variable "out" {}
    resource "terraform_data" "t" {
      provisioner "local-exec" {
        command     = "sh walk"
        environment = { DIR = "../${var.folder}", UP = dirname("../x"), OUT = var.out }
      }
    }"#;
    let workspace = workspace(&[]);
    for (path, text) in
        [("site/main.tf", main), ("site/walk", script), ("my pages/a.html", "a"), ("my pages/deep/b.html", "b")]
    {
        workspace.write(&format!("code/{path}"), text);
    }
    symlink("a.html", workspace.path("code/my pages/index")).unwrap();
    symlink("my pages/deep", workspace.path("code/current")).unwrap();
    workspace.run("wrap code/site").ok();
    let [ours, theirs] = ["ours", "theirs"].map(|name| workspace.path("world").join(name).display().to_string());
    workspace.blueprint("p", &[&format!("a: {{type: site, args: {{out: '{ours}'}}}}")]);
    workspace.run("update p --yes").ok();
    deploy_by_hand(&workspace, &[&format!("-var=out={theirs}")]);
    assert_has(&workspace.read("world/theirs/found"), &["../my pages/deep/b.html", "l copied/index"]);
    assert_eq!(workspace.read("world/ours/found"), workspace.read("world/theirs/found"));

    // Only the copy has what the program makes, and only the real folder has all the rest.
    workspace.write("code/site/walk", "touch made; find \"$UP\" | sort");
    workspace.write("code/site/main.tf", main.replace("\"t\"", "\"u\""));
    workspace.remove("code/site/terraform.tfstate");
    update_fails(&workspace, &["it runs `find ..`", "`self.workspace`"]);
}

#[test]
fn an_orphan_whose_folder_is_gone_fails_by_name_on_a_file_that_it_lacks_and_deletes_nothing() {
    let workspace = workspace(&["a: {type: site}"]);
    workspace
        .write("code/site/main.tf", format!("{PAGES}output \"key\" {{ value = file(\"../${{var.folder}}/key\") }}"));
    ["code/pages/a.html", "code/pages/key"].iter().for_each(|path| workspace.write(path, "one"));
    workspace.run("wrap code/site").ok();
    workspace.run("update p --yes").ok();
    ["code", "library/site"].iter().for_each(|it| fs::remove_dir_all(workspace.path(it)).unwrap());
    workspace.blueprint("p", &[]);
    for line in ["refresh p", "destroy p a --yes"] {
        assert_has(&workspace.run(line).exits(1).stdout, &["../pages/key"]);
    }
    workspace.write("code/pages/key", "one");
    assert_has(&workspace.run("destroy p a --yes").ok().stdout, &["terraform_data.page[\"a.html\"]"]);
}

#[test]
fn a_module_that_was_taken_over_gets_a_new_provider_and_its_files_go_also_after_an_edit() {
    let workspace = workspace(&["a: {type: site}"]);
    let main = "resource \"local_file\" \"key\" {\n filename = \"${path.module}/key.pem\"\n content = \"k\"\n \
                provisioner \"local-exec\" {\n when = destroy\n command = \"echo dump >last.sql\"\n }\n}\n";
    workspace.write("code/site/main.tf", main);
    deploy_by_hand(&workspace, &[]);
    workspace.run("wrap code/site --keep-state").ok();
    workspace.run("update p --yes").ok();
    workspace.write("code/site/more.tf", "resource \"time_static\" \"now\" {}");
    let pins = || workspace.read("code/site/.terraform.lock.hcl").contains("hashicorp/time");
    assert_eq!(
        [["plan p", ""], ["update p", "--yes"]].map(|line| (workspace.run(&line.join(" ")).ok(), pins()).1),
        [false, true]
    );
    workspace.write("code/site/main.tf", format!("# edited\n{main}"));
    workspace.run("destroy p a --yes").ok();
    assert!(!workspace.exists("code/site/key.pem") && workspace.exists("code/site/last.sql"));
}

#[test]
fn a_command_that_moves_or_copies_the_files_around_the_module_loses_none() {
    let workspace = workspace(&["a: {type: site}"]);
    ["one", "two", "backups/old"].iter().for_each(|name| workspace.write(name, name));
    fs::create_dir_all(workspace.path("code/site/out")).unwrap();
    let provisioning = |command: &str| {
        let step = format!("provisioner \"local-exec\" {{ command = \"up=../..; {command}\" }}");
        let main = format!("resource \"terraform_data\" \"t\" {{\n triggers_replace = {}\n {step}\n}}", command.len());
        workspace.write("code/site/main.tf", main);
    };
    provisioning("mv $up/one $up/one.bak; cp -a $up/two $up/backups/two; echo new >$up/two; echo made >out/key");
    workspace.run("wrap code/site").ok();
    workspace.run("update p --yes").ok();
    assert_eq!(["one.bak", "backups/two", "two"].map(|name| workspace.read(name)), ["one", "two", "new\n"]);
    assert!(!workspace.exists("one") && !workspace.exists("code/site/out/key"));

    provisioning("mv $up/backups $up/rotated");
    update_fails(&workspace, &["backups`", "`self.workspace`"]);
    assert_eq!(workspace.read("backups/old"), "backups/old");
    let destroyed = workspace.run("destroy p a --yes --json").ok().json();
    let kept = destroyed["notes"][0].as_str().unwrap().split(" stay in ").nth(1).unwrap().trim_end_matches('.');
    assert_eq!(fs::read_to_string(format!("{kept}/out/key")).unwrap(), "made\n");
}
