//! The routes that an editor needs beside plain edits.

use serde_json::{Value, json};

use crate::support::{Server, Workspace, assert_has};

fn starter() -> (Workspace, Server) {
    let workspace = Workspace::empty();
    workspace.run("init").ok();
    workspace.run_with_input("secret set starter password value", "by hand").ok();
    workspace.run("update starter --yes").ok();
    let server = workspace.serve();
    (workspace, server)
}

fn without_moves(mut instances: Value) -> Value {
    instances
        .as_object_mut()
        .unwrap()
        .values_mut()
        .for_each(|it| drop(it.as_object_mut().unwrap().remove("movedFrom")));
    instances
}

#[test]
fn saving_a_selection_as_a_component_loses_nothing_and_neither_does_undoing_it() {
    let (workspace, server) = starter();
    let files = || {
        ["tls/site.key", "tls/site.crt", "vpn/phone.conf", "admin-password.txt"]
            .map(|it| workspace.read(&format!("out/{it}")))
    };
    let (made, drawn) = (files(), server.get("/projects/starter/instances").json(200));
    let request = json!({"instanceIds": ["site", "site-files", "vpn", "password"], "type": "my.edge", "id": "edge", "title": "Edge"});
    let composed = server.post("/projects/starter/components", request).json(201);
    assert_eq!(composed["file"], "library/my.edge/module.yaml");

    let instances = server.get("/projects/starter/instances").json(200);
    assert_eq!(instances["edge"]["args"]["names"], drawn["site"]["args"]["names"]);
    assert_eq!(instances["edge"]["inputs"]["authority"]["instanceId"], "ca");
    assert_eq!(instances["password-file"]["argsFrom"]["content"]["instanceId"], "edge");
    workspace.run("validate").ok();
    let plan = workspace.run("plan starter --json").ok().json();
    assert!(plan["steps"].as_array().unwrap().iter().all(|step| step["action"] == "move"), "{plan}");
    workspace.run("update starter --prune --no-delete --yes").ok();
    assert_eq!(files(), made);

    let children = server.get("/projects/starter/instances/edge/children").json(200);
    assert_eq!(
        children["edge.site-files"]["inputs"]["certificate"],
        json!([{"instanceId": "edge.site", "output": "certificate"}])
    );

    server.patch("/projects/starter/instances", composed["undo"].clone()).json(200);
    assert_eq!(without_moves(server.get("/projects/starter/instances").json(200)), drawn);
    workspace.run("update starter --prune --no-delete --yes").ok();
    assert_eq!(files(), made);
    server.patch("/projects/starter/instances", composed["redo"].clone()).json(200);
    workspace.run("update starter --prune --no-delete --yes").ok();
    assert_eq!(files(), made);
}

#[test]
fn a_component_that_cannot_be_saved_changes_nothing() {
    let workspace = Workspace::lab();
    workspace.blueprint("p", &["a: {type: lab.step, args: {txet: x}}", "b: {type: lab.step}"]);
    let (server, before) = (workspace.serve(), workspace.read("projects/p.yaml"));
    for (ids, component, id, cause) in [
        (["a"], "my.new", "c", "txet"),
        (["b"], "lab.fan", "c", "already"),
        (["b"], "lab", "c", "library/lab/module.yaml is there already"),
        (["b"], "../up", "c", "cannot name a type"),
        (["b"], "my.new", "a", "taken"),
        (["z"], "my.new", "c", "no instance `z`"),
    ] {
        let reply = server.post("/projects/p/components", json!({"instanceIds": ids, "type": component, "id": id}));
        assert_has(&reply.problem(422, "invalid"), &[cause]);
    }
    assert_eq!((workspace.read("projects/p.yaml"), workspace.exists("library/my.new")), (before, false));
}

#[test]
fn an_orphan_is_restored_with_the_wires_to_and_from_it() {
    let (workspace, server) = starter();
    let drawn = server.get("/projects/starter/instances").json(200);
    for id in ["site-files", "password"] {
        server.delete(&format!("/projects/starter/instances/{id}")).json(204);
        let orphans = server.get("/projects/starter/orphans").json(200);
        assert_eq!(orphans[id]["instance"], drawn[id]);
        server.patch("/projects/starter/instances", orphans[id]["restore"].clone()).json(200);
        assert_eq!(server.get("/projects/starter/instances").json(200), drawn);
    }
    workspace.run("plan starter --exit-code").ok();
}

#[test]
fn pasted_text_may_be_a_blueprint_or_a_piece_of_one() {
    let workspace = Workspace::lab();
    let server = workspace.serve();
    let parse = |text: &str| server.post("/blueprints/parse", json!({"text": text}));
    let piece = "  a:\r\n    type: lab.step\r\n    args: {text: 1.10}\r\n";
    for text in [piece.to_owned(), format!("instances:\n{piece}"), format!("\u{feff}version: 1\ninstances:\n{piece}")] {
        assert_eq!(parse(&text).json(200)["a"]["args"], json!({"text": "1.10"}));
    }
    assert_has(&parse("a:\n  tpye: lab.step").problem(422, "invalid"), &["pasted text:", "type"]);

    let notes = |text: &str| server.post("/blueprints/annotations", json!({"text": text})).json(200)["notes"].take();
    let (card, note) = ("notes: {type: lab.step, args: {text: x}}", "notes:\n  n: {text: 1.10}");
    assert_eq!((&parse(card).json(200)["notes"]["type"], notes(card)), (&json!("lab.step"), json!({})));
    assert_eq!((parse(note).json(200), notes(note)), (json!({}), json!({"n": {"text": "1.10"}})));
}
