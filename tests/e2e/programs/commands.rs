//! A command in a working copy finds what it finds under plain `tofu`.

use std::{
    fs::{self, File},
    os::unix::fs::{PermissionsExt, symlink},
    process::Command,
    time::{Duration, UNIX_EPOCH},
};

use super::{
    seeing::deploy_by_hand,
    tofu::{update_fails, workspace},
};
use crate::support::{Process, Workspace, assert_has};

const MAIN: &str = r#"variable "out" {}
resource "terraform_data" "t" {
  provisioner "local-exec" {
    command     = "sh script"
    environment = { UP = dirname("../x"), OUT = var.out }
  }
}"#;

const PRELUDE: &str = r#"set -e
mkdir -p "$OUT"
note() { echo "== $*" | sed "s|$OUT||g" >>"$OUT/found"; "$@" >"$OUT.part"; sort "$OUT.part" >>"$OUT/found"; }
packed() { tar czf "$OUT.tgz" "$@"; tar -tzvf "$OUT.tgz" | awk '{print substr($1, 1, 1), $6}' | grep -v terraform; }
WALK='import os, sys
for top, _, names in os.walk(sys.argv[1], followlinks=len(sys.argv) > 2):
    for name in names: name.endswith(".js") and print("walked", os.path.join(top, name))'
zipped() { rm -f "$OUT.zip"; zip -qry "$OUT.zip" "$@"; zip -sf "$OUT.zip" | grep html; }
"#;

fn site(script: &str, files: &[&str]) -> Workspace {
    let workspace = workspace(&[]);
    workspace.write("code/site/main.tf", MAIN);
    workspace.write("code/site/script", format!("{PRELUDE}{script}"));
    files.iter().for_each(|path| workspace.write(&format!("code/{path}"), format!("text of {path}\n")));
    workspace
}

fn wrap(workspace: &Workspace) {
    workspace.run("wrap code/site").ok();
    let out = workspace.path("world/ours");
    workspace.blueprint("p", &[&format!("a: {{type: site, args: {{out: '{}'}}}}", out.display())]);
}

/// Runs the script as a unit and under plain `tofu`, and returns what both have found.
fn agreed(workspace: &Workspace) -> String {
    wrap(workspace);
    workspace.run("update p --yes").ok();
    deploy_by_hand(workspace, &[&format!("-var=out={}", workspace.path("world/theirs").display())]);
    assert_eq!(workspace.read("world/ours/found"), workspace.read("world/theirs/found"));
    workspace.read("world/ours/found")
}

fn git(workspace: &Workspace, line: &str) -> String {
    let mut git = Command::new("git");
    git.args(line.split(' ')).current_dir(workspace.path("code"));
    Process::start(git, "").wait().ok().stdout
}

pub(super) fn commit_all(workspace: &Workspace) {
    for line in ["init -q", "config user.name A", "config user.email a@example.com", "add -A", "commit -qm first"] {
        git(workspace, line);
    }
}

#[test]
fn git_sees_the_real_work_tree() {
    let script = r#"note git describe --always --dirty; note git status --short -uno; note git -C "$UP" ls-files -m
        note git rev-parse --show-toplevel; note git -c core.quotePath=false ls-files
        git archive -o made.tgz HEAD; note tar tzf made.tgz; note git describe --always --dirty"#;
    let workspace = site(script, &["pages/a.html", "README.md"]);
    commit_all(&workspace);
    let head = git(&workspace, "describe --always");
    assert_has(&agreed(&workspace), &[&format!("--dirty\n{head}== git status --short -uno\n==")]);
}

#[test]
fn a_commit_of_all_changes_loses_no_file_and_a_new_repository_stays_in_the_copy() {
    let script = r#"echo more >>"$UP/README.md"; git commit -qam second
        git init -q own; echo new >own/new; git -C own add new; cd own; note git ls-files"#;
    let workspace = site(script, &["pages/a.html", "README.md"]);
    commit_all(&workspace);
    wrap(&workspace);
    workspace.run("update p --yes").ok();
    assert_eq!(git(&workspace, "show --name-status --format=%s").trim(), "second\n\nM\tREADME.md");
    assert_eq!(workspace.read("world/ours/found"), "== git ls-files\nnew\n");
    assert!(!workspace.exists("code/site/own"));
}

#[test]
fn git_fails_the_unit_where_it_would_miss_a_write_or_change_the_real_files() {
    for (script, named) in [
        ("echo new >app.yaml; git add -A . | cat", "`git add`"),
        ("echo new >app.yaml; git diff --quiet || true", "`git diff`"),
        ("echo 1 >VERSION; git -C . status --short | cat", "`git status`"),
        ("rm app.yaml; git commit -qam gone", "`git commit`"),
        ("git clean -fd", "`git clean`"),
    ] {
        let workspace = site(script, &["site/app.yaml"]);
        commit_all(&workspace);
        workspace.write("code/site/untracked", "");
        wrap(&workspace);
        update_fails(&workspace, &[named, "`self.workspace`"]);
        assert_eq!(git(&workspace, "status --short"), "?? site/untracked\n");
    }
}

#[test]
fn a_find_that_deletes_never_follows_a_link_of_the_users() {
    let workspace = site(r#"find "$UP" -name kept -delete"#, &["pages/a.html", "../shared/kept"]);
    symlink("../../shared", workspace.path("code/pages/shared")).unwrap();
    wrap(&workspace);
    update_fails(&workspace, &["`find ..`"]);
    assert!(workspace.exists("shared/kept"));
}

#[test]
fn options_in_any_spelling_reach_a_linked_folder() {
    let script = r#"note find -P . -name '*.js'; note find -H "$UP" -name '*.html'
        mkdir "$OUT/to"; cp -rt "$OUT/to" "$UP/pages"; cp -a -t "$OUT/to" node_modules; note find "$OUT/to" -printf '%y %P\n'
        tar -cf"$OUT.hh" node_modules; note tar tf "$OUT.hh"
        chmod -R 750 .; note stat -c %a node_modules/a.js; chmod -R 755 ."#;
    let workspace = site(script, &["site/node_modules/a.js", "pages/a.html"]);
    assert_has(&agreed(&workspace), &["./node_modules/a.js", "f pages/a.html", "\nnode_modules/a.js", "750"]);
}

#[test]
fn a_walk_of_the_folder_above_finds_the_folders_beside_and_what_the_program_made() {
    let script = r#"echo text >made.html
        note find "$UP" -name '*.html'; note find "$UP" -maxdepth 1 -type d; note grep -rl --include='*.html' text "$UP"
        note find ../assets -type f -exec cat {} +; note packed ../assets; note zipped "$UP"
        cp -a ../assets "$OUT/copied"; note find "$OUT/copied" -printf '%y %P\n'
        cd "$UP"; note grep -r 'text of pages'; note find -name a.html"#;
    let workspace = site(script, &["pages/a.html", "pages/deep/b.html", "assets/c.html"]);
    fs::create_dir(workspace.path("code/assets/empty")).unwrap();
    assert_has(&agreed(&workspace), &["../pages/deep/b.html", "../site/made.html", "d empty"]);
}

#[test]
fn installed_packages_are_packed_and_copied_with_their_own_links() {
    let script = r#"note packed .; touch function/built.js; note packed -C function .; note find function
        note grep -rl text function; note python3 -c "$WALK" function
        cp -a function "$OUT/copied"; note find "$OUT/copied" -printf '%y %P\n'; rm function/built.js"#;
    let workspace = site(script, &["site/function/index.js", "site/function/node_modules/left/pad.js"]);
    symlink("left/pad.js", workspace.path("code/site/function/node_modules/pad")).unwrap();
    let found = ["- ./node_modules/left/pad.js", "l node_modules/pad", "walked function/node_modules/left/pad.js"];
    assert_has(&agreed(&workspace), &found);
}

#[test]
fn what_a_program_installs_reaches_the_real_packages_and_what_the_user_installs_reaches_the_program() {
    let script = "rm -r node_modules/old; mkdir node_modules/new; echo new >node_modules/new/a.js";
    let workspace = site(script, &["site/node_modules/old/a.js", "site/node_modules/kept/a.js"]);
    wrap(&workspace);
    workspace.run("update p --yes").ok();
    assert_eq!(workspace.read("code/site/node_modules/new/a.js"), "new\n");
    assert!(!workspace.exists("code/site/node_modules/old") && workspace.exists("code/site/node_modules/kept/a.js"));

    workspace.remove("code/site/node_modules/kept/a.js");
    workspace.write("code/site/node_modules/later/a.js", "");
    workspace.write("code/site/script", format!("{PRELUDE}note find node_modules -type f"));
    workspace.write("code/site/main.tf", MAIN.replace("\"t\"", "\"u\""));
    workspace.run("update p --yes").ok();
    assert!(workspace.read("world/ours/found").ends_with("f\nnode_modules/later/a.js\nnode_modules/new/a.js\n"));
    assert_eq!(workspace.run("destroy p a --yes --json").ok().json()["notes"].as_array().map_or(0, Vec::len), 0);
}

#[test]
fn a_programs_own_walk_fails_by_name_on_a_folder_that_it_misses_and_finds_it_once_that_is_included() {
    let workspace = site(r#"note python3 -c "$WALK" "$UP""#, &["pages/deep/a.js"]);
    wrap(&workspace);
    update_fails(&workspace, &["misses `../pages`", "`include`", "recreate the unit"]);

    let module = workspace.read("library/site/module.yaml");
    workspace.write("library/site/module.yaml", module.replace("    tofu:\n", "    tofu:\n      include: ../pages\n"));
    workspace.run("recreate p a --yes").ok();
    assert_has(&workspace.read("world/ours/found"), &["walked ../pages/deep/a.js"]);
}

#[test]
fn a_walk_that_skips_hidden_folders_fails_by_name_too() {
    let script = r#"python3 -c "import os
for top, folders, _ in os.walk('$UP'): folders[:] = [it for it in folders if it[0] != '.']""#;
    let workspace = site(script, &["pages/deep/a.js"]);
    wrap(&workspace);
    update_fails(&workspace, &["misses `../pages`", "`include`"]);
}

#[test]
fn an_excluded_folder_that_a_walk_leaves_out_is_named() {
    let workspace = site(r#"note python3 -c "$WALK" ."#, &["site/data/a.js"]);
    wrap(&workspace);
    let module = workspace.read("library/site/module.yaml");
    workspace.write("library/site/module.yaml", module.replace("    tofu:\n", "    tofu:\n      exclude: data\n"));
    assert_has(&workspace.run("update p --yes").ok().stdout, &["leaves out `data`", "out of `exclude`"]);
}

#[test]
fn an_import_from_above_beside_a_glob_is_no_walk() {
    let script = r#"note python3 -B -c "import sys; sys.path.insert(0, '$UP'); import glob, helper; print(glob.glob('*/*.js'))""#;
    let workspace = site(script, &["pages/a.js", "site/deep/b.js"]);
    workspace.write("code/helper.py", "");
    assert_has(&agreed(&workspace), &["deep/b.js"]);
}

#[test]
fn a_listing_an_import_and_a_walk_that_follows_links_are_no_walk_that_misses() {
    let script = r#"note ls -a "$UP"; note python3 -B -c "import sys; sys.path.insert(0, '$UP'); import json, helper"
        note python3 -c "$WALK" .; note python3 -c "$WALK" "$UP" follow; note find -L "$UP" -maxdepth 3 -name '*.js'"#;
    let workspace = site(script, &["pages/a.js", "site/b.js"]);
    workspace.write("code/helper.py", "print('imported')");
    assert_has(&agreed(&workspace), &["imported", "walked ./b.js", "walked ../pages/a.js"]);
}

#[test]
fn an_archive_keeps_a_users_file_that_is_named_like_one_of_the_tools() {
    let workspace = site(r#"note packed "$UP/other""#, &["other/errored.tfstate"]);
    assert_has(&agreed(&workspace), &["- other/errored.tfstate"]);
}

#[test]
fn a_recorded_file_has_its_mode_and_time_and_a_link_stays_a_link() {
    let workspace = site("note stat -c '%n %a %Y' key; note readlink current; note cat current", &["site/key"]);
    let key = File::open(workspace.path("code/site/key")).unwrap();
    key.set_permissions(fs::Permissions::from_mode(0o600)).unwrap();
    key.set_modified(UNIX_EPOCH + Duration::from_secs(1_000_000_000)).unwrap();
    symlink("key", workspace.path("code/site/current")).unwrap();
    assert_has(&agreed(&workspace), &["key 600 1000000000", "== readlink current\nkey\n"]);
}
