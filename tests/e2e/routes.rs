//! The API's routes.

use serde_json::json;

use crate::{
    support::{Workspace, assert_has, each, wait_for, wait_until},
    vault::{self, PASSWORD},
};

#[test]
fn the_library_and_the_document_describe_what_there_is() {
    let lab = Workspace::lab();
    let server = lab.serve();
    let library = server.get("/library").json(200);
    assert_eq!(library["components"]["lab.fan"]["kind"], "composite");
    assert_eq!(library["entities"]["lab.token"]["color"], "#4f9cf9");
    assert_eq!(server.get("/problems?project=diamond").json(200), json!([]));
    assert_eq!(server.get("/openapi.json").json(200), lab.run("openapi").ok().json());
}

#[test]
fn a_project_is_created_once_and_deleted_only_when_nothing_is_deployed() {
    let lab = Workspace::lab();
    let server = lab.serve();
    server.put("/projects/new", json!({})).json(201);
    server.put("/projects/new/instances/a", json!({"type": "lab.step"})).json(200);
    server.put("/projects/new", json!({})).json(200);
    assert_eq!(server.get("/projects").json(200), json!([{"name": "diamond"}, {"name": "new"}]));

    server.operate("new", json!({"type": "update", "instanceIds": []}));
    server.delete("/projects/new").problem(409, "deployed");
    server.operate("new", json!({"type": "destroy", "instanceIds": ["a"]}));
    server.delete("/projects/new").json(204);
    assert_has(&server.get("/projects/new/state").problem(404, "not_found"), &["new"]);
    assert!(!lab.exists("projects/new.yaml"));
}

#[test]
fn an_edit_on_a_stale_version_is_refused() {
    let lab = Workspace::lab();
    let server = lab.serve();
    let path = "/projects/diamond/instances/top";
    let first = server.get(path);
    let edit = |method, version| server.request(method, path).header("if-match", version);

    let second = server.send(edit("PATCH", first.header("etag")).json(&json!({"name": "Top"})));
    assert_eq!(second.json(200)["args"], json!({"text": "hello"}));
    let saved = lab.read("projects/diamond.yaml");
    for method in ["PATCH", "PUT", "DELETE"] {
        server.send(edit(method, first.header("etag")).json(&json!({"type": "lab.note"}))).problem(412, "stale_edit");
    }
    assert_eq!(lab.read("projects/diamond.yaml"), saved);

    server.send(edit("DELETE", second.header("etag"))).json(204);
    server.get(path).problem(404, "not_found");
    assert_eq!(server.get("/projects/diamond/instances").json(200)["left"]["inputs"], json!({}));
}

#[test]
fn two_clients_patch_different_fields_and_both_edits_stand() {
    let lab = Workspace::lab();
    let server = lab.serve();
    let path = "/projects/diamond/instances/top";
    std::thread::scope(|scope| {
        for arg in ["text", "note"] {
            let server = &server;
            scope.spawn(move || {
                for round in 0..10 {
                    server.patch(path, json!({"args": {arg: format!("{arg} {round}")}})).json(200);
                }
            });
        }
    });
    assert_eq!(server.get(path).json(200)["args"], json!({"text": "text 9", "note": "note 9"}));
    assert!(lab.read("projects/diamond.yaml").starts_with("# A diamond"));
}

#[test]
fn several_instances_change_in_one_write_or_not_at_all() {
    let lab = Workspace::lab();
    let server = lab.serve();
    let (path, before) = ("/projects/diamond/instances", lab.read("projects/diamond.yaml"));
    let wired_to = |id| json!({"type": "lab.step", "inputs": {"after": {"instanceId": id, "output": "token"}}});
    server.patch(path, json!({"note": null, "extra": wired_to("nowhere")})).problem(422, "invalid");
    assert_eq!(lab.read("projects/diamond.yaml"), before);

    let after = server.patch(path, json!({"note": null, "top": {"name": "Top"}, "extra": wired_to("top")})).json(200);
    assert_eq!(each(&after, "name"), ["extra extra", "top Top"]);
    let all = each(&server.get(path).json(200), "name");
    assert_eq!(all, ["bottom bottom", "extra extra", "left left", "right right", "top Top"]);
}

#[test]
fn secrets_go_in_and_come_out_only_when_asked_for() {
    let lab = vault::workspace();
    let server = lab.serve();
    let db = |rest: &str| format!("/projects/vault/instances/db/{rest}");
    assert_eq!(server.put(&db("secrets"), json!({"password": PASSWORD})).json(200), json!(["password"]));
    assert_eq!(server.get(&db("secrets")).json(200), json!(["password"]));
    let update = server.operate("vault", json!({"type": "update"}));

    let masked = json!({"port": 5432, "password": {"$secret": true}, "pin": {"$secret": true}});
    assert_eq!(server.get(&db("outputs")).json(200), json!({"login": masked}));
    let login = || server.get(&db("outputs?showSecrets=true")).json(200)["login"].take();
    let first = login();
    assert_eq!(first["password"], PASSWORD);
    assert_eq!(server.get(&db("resources")).json(200)[0]["settings"]["env"]["PASSWORD"], json!({"$secret": true}));
    let log = server.get(&format!("/projects/vault/operations/{}/logs", update["id"].as_str().unwrap())).text;
    assert!(log.contains("hello") && !log.contains(PASSWORD), "{log}");

    server.post(&db("secrets/pin/rotate"), json!({})).json(204);
    server.operate("vault", json!({"type": "update"}));
    assert_ne!(login()["pin"], first["pin"]);
    assert_eq!(server.put(&db("secrets"), json!({"password": null})).json(200), json!([]));
}

#[test]
fn a_project_runs_one_operation_at_a_time_until_it_is_cancelled() {
    let lab = Workspace::lab();
    lab.write("faults/hold-top", "");
    let server = lab.serve();
    let id = server.launch("diamond", json!({"type": "update"}));
    wait_until("the create to start", || lab.exists("world/top"));
    assert_eq!(server.state("diamond")["currentOperation"]["id"], id);
    server.post("/projects/diamond/operations", json!({"type": "refresh"})).problem(409, "busy");

    let cancel = || server.send(server.request("POST", &format!("/projects/diamond/operations/{id}/cancel"))).json(200);
    cancel();
    lab.remove("faults/hold-top");
    let ended = server.finished("diamond", &id);
    assert_eq!(ended["status"], "cancelled");
    assert_eq!(cancel(), ended);

    server.send(server.request("POST", "/projects/diamond/instances/top/forget")).json(204);
    assert_eq!(server.state("diamond")["instances"]["top"]["status"], "not_created");
    assert!(lab.exists("world/top"));
}

#[test]
fn a_launch_is_refused_if_its_plan_is_stale_or_its_request_unsafe() {
    let lab = Workspace::lab();
    let server = lab.serve();
    let plan = server.post("/projects/diamond/plans", json!({"type": "update", "instanceIds": ["top"]})).json(200);
    assert_eq!(plan["steps"][0]["action"], "create");
    server.patch("/projects/diamond/instances/top", json!({"args": {"text": "other"}})).json(200);
    let launch = |request| server.post("/projects/diamond/operations", request);
    launch(json!({"type": "update", "instanceIds": ["top"], "planId": plan["id"]})).problem(409, "stale_plan");
    assert_has(&launch(json!({"type": "destroy"})).problem(422, "refused"), &["all"]);
    assert_eq!(lab.trace(), [""; 0]);
}

#[test]
fn history_is_paged_and_a_log_is_read_from_an_offset() {
    let lab = Workspace::lab();
    let server = lab.serve();
    let ids =
        ["update", "refresh", "refresh"].map(|kind| server.operate("diamond", json!({"type": kind}))["id"].take());
    let newest = server.get("/projects/diamond/operations?limit=2").json(200);
    assert_eq!([&newest["operations"][0]["id"], &newest["operations"][1]["id"]], [&ids[2], &ids[1]]);
    let rest =
        server.get(&format!("/projects/diamond/operations?before={}", newest["next"].as_str().unwrap())).json(200);
    assert_eq!((&rest["operations"][0]["id"], rest.get("next")), (&ids[0], None));

    let logs = |query: &str| {
        server.get(&format!("/projects/diamond/operations/{}/logs?{query}", ids[0].as_str().unwrap())).json(200)
    };
    let (whole, first) = (logs(""), logs("limit=1"));
    assert_eq!((&whole["done"], &first["done"]), (&json!(true), &json!(false)));
    let rest = logs(&format!("offset={}&follow=true", first["next"]));
    assert_eq!(rest["lines"].as_array().unwrap()[..], whole["lines"].as_array().unwrap()[1..]);
}

#[test]
fn a_question_takes_the_first_valid_answer_or_is_dismissed() {
    let lab = vault::workspace();
    lab.blueprint("vault", &["db: {type: vault.account}"]);
    let server = lab.serve();
    let _watcher = server.watch("vault");
    let id = server.launch("vault", json!({"type": "update", "options": {"ask": true}}));
    let question = |name: &str| {
        wait_for(name, || {
            let state = server.state("vault");
            let open = state["questions"].as_array().unwrap().iter().find(|question| question["name"] == name)?;
            Some(format!("/projects/vault/questions/{}", open["id"].as_str().unwrap()))
        })
    };
    let port = question("args.port");
    server.post(&port, json!({"value": "many"})).problem(422, "invalid");
    server.post(&port, json!({"value": 80})).json(204);
    server.post(&port, json!({"value": 81})).problem(404, "not_found");
    server.delete(&question("secrets.password")).json(204);
    assert_eq!(each(&server.finished("vault", &id)["units"], "outcome"), ["db failed"]);
}
