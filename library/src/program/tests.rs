use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::{
    Definition,
    testing::{load, only, workspace},
};

/// A workspace whose `t.it` has this text, with files from the workspace's `code/`.
fn with(component: &str, files: &[(&str, &str)]) -> TempDir {
    let workspace = workspace(&[("m/module.yaml", &format!("components:\n  t.it: {component}\n"))]);
    for (name, text) in files {
        put(workspace.path(), &format!("code/{name}"), text);
    }
    workspace
}

fn put(workspace: &Path, name: &str, text: &str) {
    fs::create_dir_all(workspace.join(name).parent().unwrap()).unwrap();
    fs::write(workspace.join(name), text).unwrap();
}

fn definition(workspace: &TempDir) -> Definition {
    let library = load(workspace);
    assert_eq!(library.problems, []);
    library.components["t.it"].definition.as_deref().cloned().unwrap()
}

fn sources(workspace: &TempDir) -> Sources {
    definition(workspace).program().unwrap().sources.clone()
}

fn paths(sources: &Sources) -> Vec<String> {
    sources.files().unwrap().into_iter().map(|file| file.path).collect()
}

#[test]
fn settings_are_all_that_a_body_says_less_where_its_files_are() {
    let component = "{args: {a: {}}, show: {Id: '${{ program.id }}'},
        tofu: {dir: ../../code, exclude: x, vars: {a: '${{ self.workspace }}/${{ args.a }}'}, state: own, workspace: 7}}";
    let definition = definition(&with(component, &[("main.tf", "output \"id\" { value = 1 }")]));
    let ProgramDef { tool, settings, sources } = definition.program().unwrap();
    let wanted = json!({"vars": {"a": "${{ self.workspace }}/${{ args.a }}"}, "state": "own", "workspace": "7"});
    assert_eq!((*tool, json!(settings)), (Tool::Tofu, wanted));
    assert_eq!((sources.root.as_str(), sources.dir.as_str()), ("code", ""));
}

#[test]
fn each_mistake_in_a_body_is_named() {
    let files = [("main.tf", ""), ("p/Pulumi.yaml", ""), ("lost/a.tf", "module \"m\" { source = \"../gone\" }")];
    for (component, words) in [
        ("{tofu: {dir: ../../code, var: {}}}", "unknown key `var`; did you mean `vars`?"),
        ("{tofu: {dir: ../../code, vars: 1}}", "`tofu.vars`: must be a map"),
        ("{tofu: {dir: ../../code, state: mine}}", "must be `wirebay` or `own`, not `mine`"),
        ("{pulumi: {dir: ../../code/p, backend: {a: 1}}}", "`pulumi.backend`: must be text"),
        ("{tofu: {dir: ../../code, vars: {a: '${{ args.a }}'}}}", "`tofu.vars.a`: there is no `args.a`"),
        ("{tofu: {dir: ../../code, vars: {a: '${{ program.a }}'}}}", "only `outputs` and `show` can read it"),
        ("{tofu: {dir: ../../code}, show: {a: '${{ resources.a }}'}}", "as `program.NAME`"),
        ("{tofu: {dir: ../../code}, show: {a: '${{ self.workspace }}'}}", "there is no `self.workspace`"),
        ("{show: {a: '${{ program.a }}'}}", "only with a `pulumi` or a `tofu` body"),
        ("{tofu: {dir: '${{ args.a }}'}}", "`tofu.dir`: cannot hold an expression"),
        ("{tofu: {dir: ../../code, include: [p, no]}}", "`tofu.include[1]`: there is no file or folder"),
        ("{tofu: {dir: ../../code, exclude: [a, '{b']}}", "`tofu.exclude[1]`"),
        ("{tofu: {dir: ../../code/p}}", "it holds a program for `pulumi`"),
        ("{pulumi: {dir: .}}", "has no Pulumi.yaml; `dir` must name"),
        ("{tofu: {dir: ../../code/lost}}", "has the source `../gone`, but there is no folder"),
        ("{tofu: {dir: ../../code}, providers: {a: {plugin: a/b}}}", "in its own code"),
    ] {
        only(&load(with(component, &files)).problems, words);
    }
}

#[test]
fn states_caches_and_what_is_excluded_are_left_out_and_packages_stay_where_they_lie() {
    let names = "Pulumi.yaml .env run.sh .terraform.lock.hcl kept.tfstate sub/out/a \
        .git/a .terraform/a terraform.tfstate.backup terraform.tfstate.d/a/b .pulumi/a sub/__pycache__/a a~ .a.swp #a# \
        out/a sub/a.log node_modules/a/b env/pyvenv.cfg env/bin/python";
    let files: Vec<_> = names.split_whitespace().map(|name| (name, "")).collect();
    let workspace = with("{pulumi: {dir: ../../code, exclude: [./out, '*.log', '!kept.tfstate']}}", &files);
    fs::set_permissions(workspace.path().join("code/run.sh"), fs::Permissions::from_mode(0o755)).unwrap();
    let sources = sources(&workspace);
    assert_eq!(paths(&sources), [".env", ".terraform.lock.hcl", "Pulumi.yaml", "kept.tfstate", "run.sh", "sub/out/a"]);
    assert_eq!(sources.packages, ["env", "node_modules"]);
    assert!(sources.files().unwrap().iter().all(|file| file.executable == (file.path == "run.sh")));
}

#[test]
fn child_modules_and_includes_widen_the_root() {
    let workspace = with(
        "{tofu: {dir: ../../code/envs/prod, include: ../common.json, exclude: ../../b/big}}",
        &[
            ("envs/prod/main.tf", "\u{feff}module \"a\" {\r\n  source = \"../../a\"\r\n}\r\n"),
            ("envs/prod/far.tf", "module \"far\" { source = \"x/y/z\" }\n# module \"c\" { source = \"../../c\" }"),
            ("envs/common.json", ""),
            ("a/main.tf.json", r#"{"module": {"b": {"source": "../c"}}}"#),
            ("a/override.tf", "module \"b\" { source = \"../b\" }"),
            ("b/main.tofu", "module \"a\" { source = \"../a\" }"),
            ("b/main.tf", "module \"c\" { source = \"../c\" }"),
            ("b/big", ""),
            ("c/main.tf", ""),
        ],
    );
    let sources = sources(&workspace);
    assert_eq!((sources.root.as_str(), sources.dir.as_str()), ("code", "envs/prod"));
    let wanted =
        "a/main.tf.json a/override.tf b/main.tf b/main.tofu envs/common.json envs/prod/far.tf envs/prod/main.tf";
    assert_eq!(paths(&sources).join(" "), wanted);
}

#[test]
fn links_are_followed_but_not_in_a_circle() {
    let workspace = with("{tofu: {dir: ../../code/app}}", &[("app/main.tf", ""), ("shared/a", "text")]);
    let links = [("../shared", "app/lib"), ("../app", "shared/back"), (".", "app/me"), ("no", "app/broken")];
    for (target, link) in links {
        symlink(target, workspace.path().join("code").join(link)).unwrap();
    }
    assert_eq!(paths(&sources(&workspace)), ["lib/a", "main.tf"]);
}

#[test]
fn a_program_past_a_limit_is_told_what_to_exclude() {
    let workspace = with("{tofu: {dir: ../../code}}", &[("main.tf", "")]);
    let large = workspace.path().join("code/disk.img");
    fs::File::create(&large).unwrap().set_len(65 << 20).unwrap();
    only(&load(&workspace).problems, "limit of 64 MiB; list what it does not need under `exclude`, such as `disk.img`");
    fs::remove_file(large).unwrap();
    (0..10_000).for_each(|index| put(workspace.path(), &format!("code/data/{index}"), ""));
    only(&load(&workspace).problems, "10,000 files; list what it does not need under `exclude`, such as `data`");
}

#[test]
fn a_program_beside_its_module_has_no_file_read_as_a_module() {
    let files = [
        ("m/module.yaml", "components: {t.it: {pulumi: {dir: .}}}"),
        ("m/Pulumi.yaml", "name: a\ncomponents: {}"),
        ("m/chart/module.yaml", "replicas: 3"),
    ];
    assert_eq!(paths(&sources(&workspace(&files))), ["Pulumi.yaml", "chart/module.yaml"]);
}

#[test]
fn a_changed_source_changes_the_id_and_a_changed_setting_the_digest() {
    let component = "{tofu: {dir: ../../code, vars: {a: 1}}}";
    let workspace = with(component, &[("main.tf", "")]);
    let (before, library) = (definition(&workspace), load(&workspace));
    put(workspace.path(), "code/terraform.tfstate", "{}");
    assert!(library.listings.iter().all(Listing::is_current));
    assert_eq!(load(&workspace).revision, library.revision);

    put(workspace.path(), "code/more.tf", "");
    assert!(!library.listings.iter().all(Listing::is_current));
    assert_ne!(load(&workspace).revision, library.revision);
    let after = definition(&workspace);
    assert_eq!((before.digest == after.digest, before.id == after.id), (true, false));
    assert_ne!(definition(&with(&component.replace('1', "2"), &[("main.tf", "")])).digest, before.digest);
}
