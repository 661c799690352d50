//! What cannot be moved or renamed is refused by name, and changes nothing.

use super::{SHOP, deploy, workspace};
use crate::support::{Workspace, assert_has, files, wait_until};

#[track_caller]
fn assert_refused(workspace: &Workspace, line: &str, words: &[&str]) {
    let kept = || (files(&workspace.path("projects")), workspace.run("state export").ok().stdout);
    let before = kept();
    assert_has(&workspace.run(&format!("{line} --yes")).exits(2).stderr, words);
    assert!(kept() == before, "`{line}` changed something");
}

#[test]
fn bad_names_and_taken_ids_are_refused() {
    let workspace = deploy(workspace());
    workspace.blueprint("other", &["db: {type: lab.step}", "fan: {type: lab.note}"]);
    workspace.run("update other fan --yes").ok();
    workspace.blueprint("other", &["db: {type: lab.step}"]);
    for (line, words) in [
        ("move shop dbb --to data", &["shop has no instance `dbb`", "`db`"][..]),
        ("move shop fan.hub --to data", &["fan.hub", "child"]),
        ("move shop db --to shop", &["already"]),
        ("move shop db --to a.b", &["`a.b` cannot name a project"]),
        ("move nothing db --to data", &["no project `nothing`"]),
        ("move shop db --to other", &["other already has an instance `db`"]),
        ("move shop fan --to other", &["other still has fan deployed"]),
        ("rename shop watch", &["already a project `watch`"]),
        ("rename shop a.b", &["`a.b` cannot name a project"]),
        ("rename watch shop", &["already a project `shop`"]),
    ] {
        assert_refused(&workspace, line, words);
    }
    workspace.blueprint("other", &["db: {type: my.db, share: {token: [spare]}}"]);
    assert_refused(&workspace, "rename watch spare", &["other already names spare"]);
    workspace.write("projects/other.yaml", "instances: [shop");
    assert_refused(&workspace, "move shop db --to data", &["other", "does not parse"]);
}

#[test]
fn what_cannot_cross_between_projects_is_refused() {
    let workspace = workspace();
    let chain = [
        "a: {type: lab.step}",
        "b: {type: lab.step, inputs: {after: [a.token]}}",
        "c: {type: lab.step, inputs: {after: [b.token]}}",
        "d: {type: lab.step, dependsOn: [c]}",
        "named: {type: my.named}",
    ];
    workspace.blueprint("p", &chain);
    workspace.run("update p --yes").ok();
    assert_refused(&workspace, "move p b --to q", &["circle", "p", "q"]);
    assert_refused(&workspace, "move p d --to q", &["`dependsOn`", "d", "c"]);
    assert_refused(&workspace, "move p named --to q", &["named", "self.project"]);
    assert_refused(&workspace, "rename p q", &["named", "self.project"]);

    workspace.blueprint("p", &[chain[0], "b: {type: lab.step}", chain[2], chain[3]]);
    assert_refused(&workspace, "move p a --to q", &["b of p", "update"]);
    workspace.blueprint("p", &["first: {type: lab.step, movedFrom: a}"]);
    assert_refused(&workspace, "move p first --to q", &["first", "`movedFrom`"]);
}

#[test]
fn inherited_instances_and_bases_are_refused() {
    let workspace = workspace();
    workspace.write("projects/base.yaml", "abstract: true\ninstances:\n  a: {type: lab.step}\n");
    workspace.write("projects/prod.yaml", "extends: base\ninstances:\n  own: {type: lab.step} # mine\n");
    assert_refused(&workspace, "move prod a --to q", &["prod inherits a"]);
    assert_refused(&workspace, "move base a --to q", &["base", "prod"]);
    assert_refused(&workspace, "move shop fan --to base", &["base"]);

    workspace.run("move prod own --to q --yes").ok();
    assert_has(&workspace.read("projects/q.yaml"), &["own: {type: lab.step} # mine"]);
    workspace.run("move q own --to prod --yes").ok();
    assert_has(&workspace.read("projects/prod.yaml"), &["extends: base", "own: {type: lab.step} # mine"]);
}

#[test]
fn a_running_or_unfinished_unit_is_not_moved() {
    let workspace = workspace();
    workspace.write("faults/hold-app", "");
    let update = workspace.start("update shop --yes");
    wait_until("the write to be under way", || workspace.exists("world/app"));
    assert_has(&workspace.run("move shop db --to data --yes").exits(2).stderr, &["shop is busy"]);
    assert_has(&workspace.run("rename shop store").exits(2).stderr, &["shop is busy"]);
    drop(update);
    workspace.remove("faults/hold-app");
    assert_refused(&workspace, "move shop app --to data", &["app", "did not finish"]);
    assert_eq!(workspace.read("projects/shop.yaml"), SHOP);

    workspace.run("rename shop store").ok();
    workspace.run("destroy store --all --yes").ok();
    assert!(!workspace.exists("world/app"));
}
