//! Edits of an environment go into its own file.

use serde_json::{Value, json};

use super::{PROD, SHOP, STAGING, change, edit, instances, shop, text, texts, undo};
use crate::support::assert_has;

#[test]
fn an_edit_writes_the_smallest_patch_and_its_undo_restores_the_bytes() {
    let workspace = shop();
    let server = workspace.serve();
    let args = |env: Value| json!({"args": {"version": "1.0", "env": env}});
    let live = || args(json!({"MODE": "live", "TZ": "UTC"}));
    let header = "# Production\nextends: shop\ninstances:\n";
    for (id, before, after, expected) in [
        ("app", live(), args(json!({"MODE": "live", "TZ": "CET"})), PROD.replace("live}", "live, TZ: CET}")),
        ("app", live(), args(json!({"MODE": "live"})), PROD.replace("live}", "live, TZ: null}")),
        (
            "app",
            live(),
            args(json!({"MODE": "test", "TZ": "UTC"})),
            format!("{header}  # The real thing\n  debug: null\n"),
        ),
        (
            "app",
            instances(&server, "prod")["app"].take(),
            Value::Null,
            format!("{header}  # The real thing\n  app: null\n  debug: null\n"),
        ),
        (
            "app",
            json!({"position": {"x": 0, "y": 0}}),
            json!({"position": {"x": 0, "y": 8}}),
            PROD.replace("  debug", "    position: {x: 0, y: 8}\n  debug"),
        ),
        ("new", Value::Null, json!({"type": "t.app"}), format!("{PROD}  new:\n    type: t.app\n")),
    ] {
        let result = change(&server, "prod", id, before, after).json(200);
        assert_eq!(text(&server, "prod"), expected);
        undo(&server, "prod", &result);
        assert_eq!(texts(&server), [SHOP, STAGING, PROD]);
    }

    let removal = json!({"change": {"notes": {"hello": {"before": {"text": "Hello"}, "after": null}}}});
    let result = edit(&server, "staging", removal).json(200);
    assert_eq!(text(&server, "staging"), "extends: shop\nnotes:\n  hello: null\n");
    undo(&server, "staging", &result);
    server.delete("/projects/staging/instances/app").json(204);
    assert_eq!(instances(&server, "staging")["debug"]["inputs"], json!({}));
    assert_has(&text(&server, "staging"), &["app: null", "after: null"]);
    assert_eq!(text(&server, "shop"), SHOP);
}

#[test]
fn an_override_is_listed_reset_and_moved_to_the_base() {
    let workspace = shop();
    let server = workspace.serve();
    let overrides = json!({"app": [{"path": "args.env.MODE", "base": "test"}]});
    assert_eq!(
        server.get("/projects/prod/inheritance").json(200),
        json!({"extends": "shop", "abstract": false, "own": [], "removed": ["debug"], "overrides": overrides})
    );
    let mode = || json!({"path": "args.env.MODE"});
    for (id, target) in [("app", mode()), ("debug", json!({}))] {
        let result = server.post(&format!("/projects/prod/instances/{id}/reset"), target).json(200);
        assert_eq!(instances(&server, "prod")[id], instances(&server, "shop")[id]);
        undo(&server, "prod", &result["edit"]);
        assert_eq!(text(&server, "prod"), PROD);
    }

    server.put("/projects/prod/instances/own", json!({"type": "t.app", "args": {"version": "2"}})).json(200);
    let before = instances(&server, "prod");
    server.post("/projects/prod/instances/app/move-to-base", mode()).json(200);
    server.post("/projects/prod/instances/own/move-to-base", json!({})).json(200);
    assert_eq!(instances(&server, "prod"), before);
    assert_eq!(text(&server, "prod"), "# Production\nextends: shop\ninstances:\n  # The real thing\n  debug: null\n");
    let staging = instances(&server, "staging");
    assert_eq!([&staging["app"], &staging["own"]], [&before["app"], &before["own"]]);
}

#[test]
fn an_inherited_instance_gets_a_new_id_in_one_environment() {
    let workspace = shop();
    let server = workspace.serve();
    workspace.run("update prod --yes").ok();
    let result = edit(&server, "prod", json!({"rename": {"from": "app", "to": "web"}})).json(200);
    let web = instances(&server, "prod")["web"].take();
    assert_eq!([&web["movedFrom"], &web["args"]["env"]], [&json!("app"), &json!({"MODE": "live", "TZ": "UTC"})]);
    assert_eq!(server.state("prod")["instances"]["web"]["status"], "created");
    undo(&server, "prod", &result);
    assert_eq!(texts(&server), [SHOP, STAGING, PROD]);
}

#[test]
fn a_new_project_comes_to_extend_another() {
    let workspace = shop();
    let server = workspace.serve();
    server.put("/projects/new", json!({})).json(201);
    server.put("/projects/new/inheritance", json!({"extends": "prod"})).json(200);
    assert_eq!(text(&server, "new"), "version: 1\nextends: prod\ninstances: {}\n");
    assert_eq!(instances(&server, "new"), instances(&server, "prod"));
    server.put("/projects/shop/inheritance", json!({"extends": "new"})).problem(422, "broken_blueprint");
    server.put("/projects/prod/inheritance", json!({})).problem(422, "broken_blueprint");
    assert_eq!(texts(&server), [SHOP, STAGING, PROD]);
}
