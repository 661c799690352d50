//! The options of a plugin's card, and mistakes in `ignoreChanges`.

use serde_json::json;

use super::cards::{draw, reasons, refusal, update, workspace};
use crate::support::{Workspace, assert_has};

const NOTHING: [&str; 0] = [];

#[test]
fn a_card_leaves_alone_what_it_ignores_and_is_replaced_in_its_order() {
    let workspace = workspace();
    draw(&workspace, "", &[("a", "args: {name: a, edition: 1}")]);
    assert_eq!(update(&workspace, ""), ["create a"]);

    draw(&workspace, "", &[("a", "args: {name: a, edition: 1}, ignoreChanges: [edition]")]);
    assert_eq!(reasons(&workspace, "a"), ["its `ignoreChanges` changed"]);
    draw(&workspace, "", &[("a", "args: {name: a, edition: 2}, ignoreChanges: [edition]")]);
    assert_eq!(update(&workspace, ""), NOTHING);
    assert_eq!(reasons(&workspace, "a"), NOTHING);

    draw(&workspace, "", &[("a", "args: {name: a, edition: 2}")]);
    assert_eq!(update(&workspace, ""), ["delete a", "create a"]);
    draw(&workspace, "", &[("a", "args: {name: a, edition: 3}, replace: create-first")]);
    assert_eq!(update(&workspace, ""), ["create a", "delete a"]);
}

#[test]
fn retain_counts_from_todays_file_and_for_an_orphan_from_its_record() {
    let workspace = workspace();
    let [a, b] = [("a", "args: {name: a}, retain: true"), ("b", "args: {name: b}, retain: true")];
    draw(&workspace, "", &[a, ("b", "args: {name: b}"), ("c", "args: {name: c}")]);
    update(&workspace, "");
    draw(&workspace, "", &[b, ("c", "args: {name: c}")]);
    assert_eq!(workspace.serve().get("/projects/p/orphans").json(200)["a"]["restore"]["a"]["retain"], true);
    workspace.run("destroy p --all --yes").ok();
    assert_eq!(workspace.world().names(), ["a", "b"]);
}

#[test]
fn the_api_writes_the_options_into_the_file_and_a_changed_one_spoils_a_plan() {
    let workspace = workspace();
    draw(&workspace, "", &[("a", "args: {name: a}")]);
    let (before, server) = (workspace.read("projects/p.yaml"), workspace.serve());
    let plan = workspace.run("plan p --json").ok().json();

    let options = json!({"retain": true, "ignoreChanges": ["value"], "replace": "create-first", "mark": false});
    let edited = server.patch("/projects/p/instances/a", options.clone()).json(200);
    options.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(edited[key], *value));
    assert_has(&workspace.read("projects/p.yaml"), &["retain: true", "[value]", "create-first", "mark: false"]);
    server.post("/projects/p/operations", json!({"type": "update", "planId": plan["id"]})).problem(409, "stale_plan");

    let refused = server.patch("/projects/p/instances/main", json!({"parallelism": 0})).problem(422, "invalid");
    assert_has(&refused, &["`parallelism`", "at least 1"]);
    let unset = json!({"retain": null, "ignoreChanges": null, "replace": null, "mark": null});
    server.patch("/projects/p/instances/a", unset).json(200);
    assert_eq!(workspace.read("projects/p.yaml"), before);
}

#[test]
fn an_option_on_a_component_that_cannot_take_it_is_an_error() {
    let workspace = workspace();
    workspace.blueprint(
        "p",
        &[
            "a: {type: random.password, retain: true}",
            "b: {type: world.provider, ignoreChanges: [folder]}",
            "c: {type: world.world_named, args: {name: c}, parallelism: 2, mark: labels}",
        ],
    );
    assert_has(
        &refusal(&workspace, "validate"),
        &[
            "instance `a`, `retain`: only the card of a plugin's resource takes this, and `random.password` is none",
            "instance `b`, `ignoreChanges`: only the card of a plugin's resource",
            "instance `c`, `parallelism`: only the card of a plugin's provider",
            "instance `c`, `mark`: `world.world_named` has no attribute `labels`",
        ],
    );
}

#[test]
fn a_cards_misspelt_ignore_changes_stops_its_update_and_not_its_destroy() {
    let workspace = workspace();
    draw(&workspace, "", &[("a", "args: {name: a, edition: 1}"), ("b", "args: {name: b}")]);
    update(&workspace, "");
    let retained = "args: {name: b}, retain: true, ignoreChanges: [nothing]";
    draw(&workspace, "", &[("a", "args: {name: a, edition: 2}, ignoreChanges: [editon]"), ("b", retained)]);
    for line in ["validate", "update p --yes"] {
        assert_has(&refusal(&workspace, line), &["`ignoreChanges[0]`", "`editon`; did you mean `edition`?"]);
    }
    workspace.run("destroy p --all --yes").ok();
    assert_eq!(workspace.world().take_writes(), ["delete a"]);
}

#[test]
fn a_resources_misspelt_ignore_changes_stops_its_update_and_not_its_destroy() {
    let plugin = |ignored: &str, text: &str| json!({"provider": "local", "type": "local_file", "ignoreChanges": [ignored], "with": {"filename": "a", "content": text}});
    let built_in = |ignored: &str, text: &str| json!({"type": "fs.file", "ignoreChanges": [ignored], "with": {"path": "a", "content": text}});
    for resource in [&plugin as &dyn Fn(&str, &str) -> _, &built_in] {
        let workspace = Workspace::empty().with_plugins();
        workspace.blueprint("p", &["a: {type: t.it}"]);
        let define = |ignored, text| {
            let providers = json!({"local": {"plugin": "hashicorp/local"}});
            let component = json!({"providers": providers, "resources": {"file": resource(ignored, text)}});
            workspace.write("library/m/module.yaml", json!({"components": {"t.it": component}}).to_string());
        };
        let refused = || {
            let said = refusal(&workspace, "update p --yes");
            assert_has(&said, &["ignoreChanges", "no attribute `contnet`; did you mean `content`?"]);
        };
        define("contnet", "one");
        refused();
        assert!(!workspace.exists("a"));

        define("content", "one");
        workspace.run("update p --yes").ok();
        define("contnet", "two");
        refused();
        assert_eq!(workspace.read("a"), "one");
        workspace.run("destroy p --all --yes").ok();
        assert!(!workspace.exists("a"));
    }
}

#[test]
fn a_setting_that_a_providers_schema_requires_is_left_to_the_plugin() {
    // With no `folder`, the plugin keeps its objects in the workspace itself.
    let workspace = workspace();
    let resource = json!({"provider": "w", "type": "world_named", "with": {"name": "c"}});
    let component = json!({"providers": {"w": {"plugin": "test/world"}}, "resources": {"it": resource}});
    workspace.write("library/m/module.yaml", json!({"components": {"t.it": component}}).to_string());
    workspace.blueprint(
        "p",
        &[
            "main: {type: world.provider}",
            "a: {type: world.world_named, args: {name: a}, inputs: {provider: main.provider}}",
            "b: {type: world.world_named, args: {name: b}}",
            "c: {type: t.it}",
        ],
    );
    workspace.run("update p --yes").ok();
    assert_has(&workspace.read("world.json"), &[r#""id":"a""#, r#""id":"b""#, r#""id":"c""#]);
}
