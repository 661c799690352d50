//! What a watcher is told.

use serde_json::json;

use crate::support::{Workspace, each};

#[test]
fn a_watcher_sees_each_status_in_order_and_ends_on_the_true_state() {
    let lab = Workspace::lab();
    let server = lab.serve();
    let mut watcher = server.watch("diamond");
    let update = watcher.until_ended(&server.launch("diamond", json!({"type": "update"})));
    assert_eq!(watcher.state["instances"], server.state("diamond")["instances"]);
    assert_eq!(watcher.events("unit").count(), 7);
    assert_eq!(update["units"].as_object().unwrap().len(), 7);

    watcher.until_ended(&server.launch("diamond", json!({"type": "destroy", "options": {"all": true}})));
    for key in ["top", "right.blade.red", "note"] {
        assert_eq!(watcher.statuses_of(key), ["not_created", "updating", "created", "destroying", "not_created"]);
    }
    assert_eq!(watcher.events("operation").count(), 4);
}

#[test]
fn a_watcher_that_was_cut_off_gets_the_final_states_when_it_reconnects() {
    let lab = Workspace::lab();
    lab.blueprint("pair", &["a: {type: lab.step}", "b: {type: lab.step, inputs: {after: a.token}}"]);
    lab.write("faults/hold-a", "");
    let server = lab.serve();
    let mut watcher = server.watch("pair");
    let id = server.launch("pair", json!({"type": "update"}));
    watcher.until("a to start", |watcher| watcher.state["instances"]["a"]["status"] == "updating");
    drop(watcher);
    lab.remove("faults/hold-a");
    assert_eq!(server.finished("pair", &id)["status"], "succeeded");
    assert_eq!(each(&server.watch("pair").state["instances"], "status"), ["a created", "b created"]);
}

#[test]
fn edits_to_the_file_reach_a_watcher() {
    let lab = Workspace::lab();
    lab.blueprint("pair", &["a: {type: lab.step}"]);
    let server = lab.serve();
    let mut watcher = server.watch("pair");
    lab.blueprint("pair", &["b: {type: lab.step}"]);
    watcher.until("b in place of a", |watcher| each(&watcher.state["instances"], "status") == ["b not_created"]);
    lab.blueprint("pair", &["b: {type: ["]);
    watcher.until("the problem", |watcher| watcher.state["problems"][0]["place"]["file"] == "projects/pair.yaml");
    lab.blueprint("pair", &["b: {type: lab.step}"]);
    watcher.until("the problem to go", |watcher| watcher.state["problems"] == json!([]));
}

#[test]
fn edits_to_the_library_reach_a_watcher() {
    let lab = Workspace::lab();
    let server = lab.serve();
    server.operate("diamond", json!({"type": "update"}));
    let mut watcher = server.watch("diamond");
    lab.write("library/lab/module.yaml", lab.read("library/lab/module.yaml").replace("bytes: 8", "bytes: 9"));
    watcher.until("the library event", |watcher| watcher.events("library").count() > 0);
    watcher.until("the reason", |watcher| {
        watcher.state["instances"]["note"]["outdated"][0]["kind"] == "definition_changed"
    });
}

#[test]
fn the_socket_closes_when_its_project_is_deleted() {
    let lab = Workspace::lab();
    let server = lab.serve();
    let mut watcher = server.watch("diamond");
    server.delete("/projects/diamond").json(204);
    assert_eq!(watcher.until_closed(), "the project was deleted");
}
