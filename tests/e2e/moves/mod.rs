//! `move` and `rename`.

mod refusals;
mod team;

use std::{collections::BTreeMap, path::PathBuf};

use serde_json::json;

use crate::support::{Workspace, assert_has, files};

const SHOP: &str = "# The shop.
version: 1
instances:
  # The database.
  db:
    type: my.db
    args:
      size: 2 # gigabytes
    share: {token: [watch]}
  fan: {type: lab.fan, args: {names: [a, b]}}
  # The application.
  app: {type: lab.step, inputs: {after: [db.token, fan.token]}}
";

/// With the projects `shop`, and `watch`, which is wired to its database. Nothing is deployed.
fn workspace() -> Workspace {
    let workspace = Workspace::lab();
    workspace.remove("projects/diamond.yaml");
    workspace.write("library/my/module.yaml", include_str!("../../workspaces/movable.yaml"));
    workspace.write("projects/shop.yaml", SHOP);
    workspace.blueprint("watch", &["probe: {type: lab.step, inputs: {after: [shop/db.token]}}"]);
    workspace
}

fn deploy(workspace: Workspace) -> Workspace {
    workspace.run_with_input("secret set shop db licence", "L1c3nc3").ok();
    workspace.run("update shop --yes").ok();
    workspace.run("update watch --yes").ok();
    workspace
}

/// All objects, and all writes of `lab.step`.
fn world(workspace: &Workspace) -> (BTreeMap<PathBuf, Vec<u8>>, Vec<String>) {
    (["out", "world"].into_iter().flat_map(|folder| files(&workspace.path(folder))).collect(), workspace.trace())
}

/// Each unit that is not simply created and current, with its status and its reasons, as in `db created moved`.
#[track_caller]
fn unsettled(workspace: &Workspace, project: &str) -> Vec<String> {
    let state = workspace.run(&format!("status {project} --json")).ok().json();
    assert_eq!(state["problems"], json!([]));
    let mut all = Vec::new();
    for (key, it) in state["instances"].as_object().unwrap().iter().filter(|(key, _)| *key != "fan") {
        assert_eq!((&it["problems"], it["orphaned"].as_bool().unwrap_or(false)), (&json!([]), false), "{it}");
        let reasons = it["outdated"].as_array().unwrap().iter().map(|reason| &reason["kind"]);
        let words: Vec<_> = [&it["status"]].into_iter().chain(reasons).map(|it| it.as_str().unwrap()).collect();
        all.extend((words != ["created"]).then(|| format!("{key} {}", words.join(" "))));
    }
    all.sort();
    all
}

#[track_caller]
fn assert_settled(workspace: &Workspace, projects: &[&str]) {
    for project in projects {
        assert_eq!(unsettled(workspace, project), [""; 0], "in {project}");
    }
    assert_eq!(workspace.run("state check --json").ok().json(), json!([]));
}

#[test]
fn instances_go_with_all_that_is_theirs_and_come_back_and_no_object_changes() {
    let workspace = deploy(workspace());
    let before = world(&workspace);
    let asked = workspace.run("move shop db fan --to data").exits(2);
    assert_has(&asked.stdout, &["data/db.token is shared with shop", "watch follows", "data is created"]);
    assert_eq!((workspace.read("projects/shop.yaml").as_str(), workspace.exists("projects/data.yaml")), (SHOP, false));

    let moved = workspace.run("move shop db fan --to data --yes --json").ok().json();
    assert_eq!((&moved["instanceIds"], &moved["followers"]), (&json!(["db", "fan"]), &json!(["watch"])));
    let [shop, data, watch] = ["shop", "data", "watch"].map(|it| workspace.read(&format!("projects/{it}.yaml")));
    assert_has(&data, &["  # The database.\n  db:\n", "size: 2 # gigabytes", "[watch, shop]", "fan: {type: lab.fan"]);
    assert_has(&shop, &["# The shop.", "# The application.", "[data/db.token, data/fan.token]"]);
    assert!(!shop.contains("database") && watch.contains("data/db.token"), "{shop}{watch}");
    assert_settled(&workspace, &["shop", "watch"]);
    let marks = ["db", "fan.blade.a", "fan.blade.b", "fan.hub"].map(|key| format!("{key} created moved"));
    assert_eq!(unsettled(&workspace, "data"), marks);
    assert_eq!(workspace.run("secret list data db --json").ok().json(), json!(["licence"]));

    workspace.run("refresh data --yes").ok();
    workspace.run("update data --yes --no-delete").ok();
    assert_settled(&workspace, &["data", "shop", "watch"]);
    assert_eq!(world(&workspace), before);

    workspace.run("move data db fan --to shop --yes").ok();
    let shop = workspace.read("projects/shop.yaml");
    assert_has(&shop, &["# The database.", "[db.token, fan.token]", "share: {token: [watch]}"]);
    assert_eq!(shop.matches("share").count(), 1, "{shop}");
    assert_eq!(unsettled(&workspace, "shop"), marks);
    assert_settled(&workspace, &["data", "watch"]);
    workspace.run("destroy watch --all --yes").ok();
    workspace.run("destroy shop --all --yes").ok();
    assert_eq!(world(&workspace).0, BTreeMap::new());
}

#[test]
fn a_consumer_that_moves_takes_its_grant_along() {
    let workspace = deploy(workspace());
    let moved = workspace.run("move watch probe --to ops --yes --json").ok().json();
    assert_eq!(moved["shared"], json!([{"project": "shop", "instanceId": "db", "output": "token", "with": "ops"}]));
    assert_eq!(unsettled(&workspace, "ops"), ["probe created moved"]);
    assert_has(&workspace.run("destroy shop --all --yes").exits(2).stderr, &["ops"]);

    workspace.run("move ops probe --to shop --yes").ok();
    assert_has(&workspace.read("projects/shop.yaml"), &["probe: {type: lab.step, inputs: {after: [db.token]}}"]);
    assert_eq!(unsettled(&workspace, "shop"), ["probe created moved"]);
}

#[test]
fn past_values_go_along_so_that_a_rollback_works_in_the_new_project() {
    let workspace = deploy(workspace());
    let before = workspace.read("out/shop-db");
    workspace.write("projects/shop.yaml", SHOP.replace("size: 2", "size: 3"));
    workspace.run("update shop --yes").ok();
    workspace.run("move shop db --to data --yes").ok();
    workspace.run("update data --yes").ok();
    workspace.run("rollback data db --yes").ok();
    assert_eq!(workspace.read("out/shop-db"), before);
    assert_has(&workspace.read("projects/data.yaml"), &["size: 2 # gigabytes"]);
    assert_settled(&workspace, &["data", "shop", "watch"]);
}

#[test]
fn a_name_that_is_made_from_the_project_or_the_mark_stays_until_a_recreate() {
    let workspace = workspace();
    workspace.blueprint("old", &["db: {type: my.db}", "hashed: {type: my.hashed}"]);
    workspace.run("update old --yes").ok();
    let before = world(&workspace);
    workspace.run("rename old new").ok();
    workspace.run("move new db hashed --to newer --yes").ok();
    workspace.run("update newer --force --refresh --yes").ok();
    assert_eq!(world(&workspace), before);
    assert_settled(&workspace, &["newer"]);

    workspace.run("recreate newer db --yes").ok();
    assert_eq!((workspace.exists("out/old-db"), workspace.exists("out/newer-db")), (false, true));
}

#[test]
fn a_renamed_project_keeps_its_history_and_secrets_and_all_that_names_it_follows() {
    let workspace = deploy(workspace());
    workspace.write("projects/copy.yaml", "extends: shop # the base\ninstances:\n  app: null\n");
    let (before, history) = (world(&workspace), workspace.run("history shop --json").ok().json());
    let logs = workspace.run("logs shop").ok().stdout;

    workspace.run("rename shop store").ok();
    assert_eq!(workspace.read("projects/store.yaml"), SHOP);
    assert!(!workspace.exists("projects/shop.yaml") && !workspace.exists("secrets/shop.age"));
    workspace.run("status shop").exits(2);
    assert_eq!(workspace.run("history store --json").ok().json(), history);
    assert_eq!(workspace.run("logs store").ok().stdout, logs);
    assert_eq!(workspace.read("projects/copy.yaml"), "extends: store # the base\ninstances:\n  app: null\n");
    assert_has(&workspace.read("projects/watch.yaml"), &["[store/db.token]"]);
    assert_settled(&workspace, &["watch"]);

    workspace.run("rename watch eye").ok();
    assert_eq!(workspace.read("projects/store.yaml"), SHOP.replace("[watch]", "[eye]"));
    for project in ["store", "eye"] {
        workspace.run(&format!("update {project} --yes --no-delete")).ok();
    }
    assert_settled(&workspace, &["store", "eye"]);
    assert_eq!(world(&workspace), before);
}

#[test]
fn anchors_flow_style_and_other_indentation_survive_a_move() {
    let workspace = workspace();
    let text = "instances:\n    a: {type: lab.step, args: &args {text: one}}\n    # Second.\n    b:\n        \
                type: lab.step # kind\n        args: *args\n        position: {x: 0, y: 0}\n        # Last word.\n";
    workspace.write("projects/p.yaml", text);
    workspace.write("projects/q.yaml", "instances:\r\n  c: {type: lab.step, position: {x: 10, y: 10}}\r\n");
    workspace.write("projects/r.yaml", r#"{"instances": {"d": {"type": "lab.step"}}}"#);
    workspace.run("move p b --to q --yes").ok();
    assert_eq!(workspace.read("projects/p.yaml"), "instances:\n    a: {type: lab.step, args: &args {text: one}}\n");
    let lines = ["\r\n  # Second.\r\n  b:\r\n", "type: lab.step # kind\r\n", "text: one", "y: 310", "# Last word."];
    assert_has(&workspace.read("projects/q.yaml"), &lines);
    workspace.run("move q b --to r --yes").ok();
    assert_has(&workspace.read("projects/r.yaml"), &["one"]);
    workspace.run("validate").ok();
}
