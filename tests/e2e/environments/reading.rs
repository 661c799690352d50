//! What an environment has, and what is said of its mistakes.

use serde_json::json;

use super::{PROD, SHOP, instances, shop};
use crate::support::{assert_has, each, wait_until};

#[test]
fn an_environment_is_a_merge_patch_over_its_chain_of_bases() {
    let workspace = shop();
    workspace.write("projects/eu.yaml", "extends: prod\ninstances: {app: {args: {env: {TZ: null}, replicas: 3}}}\n");
    let server = workspace.serve();
    assert_eq!(each(&instances(&server, "staging"), "type"), ["app t.app", "debug t.app"]);
    assert_eq!(each(&instances(&server, "eu"), "type"), ["app t.app"]);
    assert_eq!(instances(&server, "prod")["app"]["args"]["env"], json!({"MODE": "live", "TZ": "UTC"}));
    assert_eq!(
        instances(&server, "eu")["app"]["args"],
        json!({"version": "1.0", "env": {"MODE": "live"}, "replicas": 3})
    );
    assert_eq!(server.get("/projects/eu/annotations").json(200)["notes"]["hello"]["text"], "Hello");
    let projects = server.get("/projects").json(200);
    assert_eq!(
        [&projects[0], &projects[2]],
        [&json!({"name": "eu", "extends": "prod"}), &json!({"name": "shop", "abstract": true})]
    );

    workspace.run("update prod --yes").ok();
    assert_eq!(each(&server.state("prod")["instances"], "status"), ["app created"]);
    assert_eq!(each(&server.state("eu")["instances"], "status"), ["app not_created"]);
    assert_has(&server.delete("/projects/shop").problem(422, "refused"), &["prod", "staging", "eu"]);
}

#[test]
fn a_problem_names_the_file_and_line_of_its_value() {
    let workspace = shop();
    workspace.write("projects/shop.yaml", SHOP.replace("version: '1.0'", "version: '1.0', replicas: many"));
    assert_has(&workspace.run("validate prod").exits(2).stdout, &["projects/shop.yaml:6:28", "replicas"]);
    assert_has(&workspace.run("validate").exits(2).stdout, &["1 error"]);
    workspace.write("projects/prod.yaml", PROD.replace("      env:", "      replicas: few\n      env:"));
    assert_has(&workspace.run("validate prod").exits(2).stdout, &["projects/prod.yaml:7:7", "replicas"]);
}

#[test]
fn a_circle_a_missing_base_and_a_stray_patch_name_their_place_and_change_nothing() {
    let workspace = shop();
    workspace.run("update prod --yes").ok();
    let server = workspace.serve();
    for (project, text, words) in [
        ("shop", "extends: prod\n", ["projects/shop.yaml:1:1", "shop → prod → shop"]),
        ("prod", "\nextends: prod\n", ["projects/prod.yaml:2:1", "prod → prod"]),
        ("prod", "extends: shpo\n", ["projects/prod.yaml:1:1", "no project `shpo`"]),
        ("prod", "extends: shop\ninstances:\n  apps: {name: A}\n", ["projects/prod.yaml:3:3", "did you mean `app`"]),
        ("prod", "extends: shop\ninstances:\n  debgu: null\n", ["projects/prod.yaml:3:3", "to remove"]),
        ("prod", "extends: shop\ninstances:\n  app: {argz: 1}\n", ["projects/prod.yaml:3:9", "unknown key"]),
    ] {
        let (route, file) = (format!("/projects/{project}/blueprint"), format!("projects/{project}.yaml"));
        let old = server.get(&route).json(200);
        let refusal = server.put(&route, json!({"text": text, "revision": old["revision"]}));
        assert_has(&refusal.problem(422, "broken_blueprint"), &words);
        assert_eq!(workspace.read(&file), old["text"]);

        workspace.write(&file, text);
        assert_has(&workspace.run("validate").exits(2).stdout, &words);
        workspace.run("update prod --yes --prune").exits(2);
        workspace.write(&file, old["text"].as_str().unwrap());
    }
    workspace.run("plan prod --exit-code").ok();
}

#[test]
fn an_abstract_project_may_lack_values_and_runs_nothing() {
    let workspace = shop();
    workspace.write("projects/shop.yaml", "abstract: true\ninstances: {app: {type: t.app}, debug: {type: t.locked}}\n");
    workspace.run("validate shop").ok();
    assert_has(&workspace.run("validate staging").exits(2).stdout, &["args.version", "password"]);
    for line in ["plan shop", "update shop --yes", "refresh shop --yes", "destroy shop --all --yes"] {
        assert_has(&workspace.run(line).exits(2).stderr, &["shop is abstract"]);
    }
    workspace.run_with_input("secret set shop debug password", "of-the-base").ok();
    assert_has(&workspace.run("validate staging").exits(2).stdout, &["password"]);
}

#[test]
fn a_watcher_follows_every_base_and_a_change_of_base() {
    let workspace = shop();
    workspace.write("projects/eu.yaml", "extends: prod\n");
    workspace.write("projects/other.yaml", "instances: {first: {type: t.app}}\n");
    let server = workspace.serve();
    let mut watcher = server.watch("eu");
    let started = std::time::Instant::now();
    for (file, text, id) in [
        ("shop", SHOP.replace("  debug:", "  extra: {type: t.app}\n  debug:"), "extra"),
        ("eu", "extends: other\n".to_owned(), "first"),
        ("other", "instances: {second: {type: t.app}}\n".to_owned(), "second"),
    ] {
        workspace.write(&format!("projects/{file}.yaml"), text);
        watcher.until(id, |it| it.events("instance").any(|event| event["state"]["key"] == id));
    }
    assert!(started.elapsed().as_secs() < 25, "the changes were found by polling");
    wait_until("the base to be free", || server.delete("/projects/prod").status == 204);
}
