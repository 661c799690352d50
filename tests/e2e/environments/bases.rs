//! Edits of a base, and what they do to its environments.

use serde_json::{Value, json};

use super::{PROD, SHOP, STAGING, change, edit, instances, shop, text, texts, undo};
use crate::support::{Server, assert_has, each};

#[track_caller]
fn rename(server: &Server, from: &str, to: &str) -> Value {
    edit(server, "shop", json!({"rename": {"from": from, "to": to}})).json(200)
}

#[test]
fn a_renamed_instance_keeps_its_records_overrides_and_secrets_in_every_environment() {
    let workspace = shop();
    workspace.write(
        "projects/eu.yaml",
        "extends: prod\ninstances:\n  own: {type: t.app, args: {version: '1'}, inputs: {after: app.word}}\n",
    );
    let server = workspace.serve();
    for project in ["staging", "prod", "eu"] {
        server
            .put(&format!("/projects/{project}/instances/app/secrets"), json!({"token": format!("of-{project}")}))
            .json(200);
    }
    workspace.run("update staging --yes").ok();
    workspace.run("update prod --yes").ok();

    rename(&server, "app", "web");
    assert_eq!(
        text(&server, "prod"),
        PROD.replace("  app:", "  web:").replace("  debug", "    movedFrom: app\n  debug")
    );
    assert_has(&text(&server, "eu"), &["after: web.word"]);
    // Staging is then deployed under one former id, and production under another.
    workspace.run("update staging --yes --prune --no-delete").ok();
    rename(&server, "web", "site");
    rename(&server, "debug", "tools");
    assert_eq!(each(&server.state("prod")["instances"], "status"), ["site created"]);
    assert_eq!(each(&server.state("staging")["instances"], "status"), ["site created", "tools created"]);
    for project in ["staging", "prod", "eu"] {
        workspace.run(&format!("update {project} --yes --prune --no-delete")).ok();
        let outputs = server.get(&format!("/projects/{project}/instances/site/outputs?showSecrets=true")).json(200);
        assert_eq!(outputs["token"], format!("of-{project}"));
    }
    assert_eq!(instances(&server, "prod")["site"]["args"]["env"]["MODE"], "live");
}

#[test]
fn a_rename_is_undone_in_every_file_and_refused_where_the_id_is_taken() {
    let workspace = shop();
    let server = workspace.serve();
    workspace.run("update prod --yes").ok();
    workspace.run("update staging --yes").ok();
    undo(&server, "shop", &rename(&server, "app", "web"));
    assert_eq!(texts(&server), [SHOP, STAGING, PROD]);

    server.put("/projects/prod/instances/web", json!({"type": "t.app"})).json(200);
    let before = texts(&server);
    let refusal = edit(&server, "shop", json!({"rename": {"from": "app", "to": "web"}}));
    assert_has(&refusal.problem(422, "invalid"), &["projects/prod.yaml", "taken"]);
    assert_has(
        &server.put("/projects/shop/instances/web", json!({"type": "t.locked"})).problem(422, "invalid"),
        &["taken"],
    );
    assert_eq!(texts(&server), before);
}

#[test]
fn a_removed_instance_takes_its_patches_and_wires_along_and_an_undo_brings_them_back() {
    let workspace = shop();
    workspace.write(
        "projects/staging.yaml",
        "extends: shop\ninstances:\n  own: {type: t.app, args: {version: '1'}, dependsOn: [app, debug]}\n",
    );
    let server = workspace.serve();
    let before = texts(&server);
    for id in ["app", "debug"] {
        let result = change(&server, "shop", id, instances(&server, "shop")[id].take(), Value::Null).json(200);
        workspace.run("validate").ok();
        assert!(texts(&server).iter().all(|text| !text.contains(&format!(" {id}:"))));
        undo(&server, "shop", &result);
        assert_eq!(texts(&server), before);
    }

    let deltas = json!({"app": {"before": instances(&server, "shop")["app"], "after": null}});
    let cut = edit(&server, "shop", json!({"change": {"instances": deltas, "cut": "c", "onClash": "mine"}}));
    assert_has(&cut.problem(422, "invalid"), &["prod overrides `app`"]);
    let by_hand = json!({"app": null, "web": {"type": "t.app", "movedFrom": "app"}});
    assert_has(&server.patch("/projects/shop/instances", by_hand).problem(422, "invalid"), &["prod overrides `app`"]);
    server.delete("/projects/shop/instances/debug").json(204);
    assert_eq!(text(&server, "prod"), PROD.replace("  debug: null\n", ""));
}

#[test]
fn instances_that_become_a_component_keep_what_each_environment_has_deployed() {
    let workspace = shop();
    let server = workspace.serve();
    workspace.run("update staging --yes").ok();
    let compose = || {
        server.post("/projects/shop/components", json!({"instanceIds": ["debug"], "type": "my.tools", "id": "tools"}))
    };
    assert_has(&compose().problem(422, "invalid"), &["prod overrides `debug`"]);
    server.post("/projects/prod/instances/debug/reset", json!({})).json(200);
    compose().json(201);
    let statuses = each(&server.state("staging")["instances"], "status");
    assert_eq!(statuses, ["app created", "tools created", "tools.debug created"]);
    workspace.run("update staging --yes --prune --no-delete").ok();
}

#[test]
fn a_rename_in_a_deployed_base_reaches_an_environment_that_lags_behind() {
    let workspace = shop();
    workspace.write("projects/shop.yaml", SHOP.replace("abstract: true\n", ""));
    let server = workspace.serve();
    workspace.run("update shop --yes").ok();
    workspace.run("update staging --yes").ok();
    for (from, to) in [("app", "web"), ("web", "site"), ("site", "app")] {
        rename(&server, from, to);
        workspace.run("update shop --yes --prune --no-delete").ok();
        let statuses = each(&server.state("staging")["instances"], "status");
        assert!(statuses.len() == 2 && statuses.contains(&format!("{to} created")), "{statuses:?}");
    }
    workspace.run("plan staging --exit-code").ok();
}
