//! The impact of edits, with real plans as the oracle.

mod seeded;

use serde_json::{Value, json};

use crate::support::{Lab, Server, assert_has, each};

const CONSEQUENCES: [&str; 7] =
    ["may_run", "runs", "may_be_replaced", "replaced", "deleted", "may_lose_data", "loses_data"];

fn gravity(consequence: &str) -> Option<usize> {
    CONSEQUENCES.iter().position(|it| *it == consequence)
}

pub(crate) fn impact(server: &Server) -> Value {
    server.get("/projects/p/impact").json(200)
}

/// The least that a plan's step calls for.
fn called_for(step: &Value) -> Option<usize> {
    let of_resource = |it: &Value| match it["action"].as_str().unwrap() {
        "replace" | "deferred" => gravity("may_be_replaced"),
        "destroy" if it["retained"] != true => gravity("may_be_replaced"),
        _ => gravity("may_run"),
    };
    step["resources"].as_array().unwrap().iter().map(of_resource).chain([gravity("may_run")]).max().flatten()
}

fn plan(server: &Server) -> Value {
    server.post("/projects/p/plans", json!({"type": "update", "options": {"prune": true}})).json(200)
}

/// Checks that no step of the real plan is graver than its unit's mark. Gives each mark, as in `a runs`.
#[track_caller]
pub(crate) fn marks(server: &Server) -> Vec<String> {
    let (impact, state, plan) = (impact(server), server.state("p"), plan(server));
    for step in plan["steps"].as_array().unwrap() {
        let key = step["key"].as_str().unwrap();
        let unit = &state["instances"][key];
        if unit["status"] != "not_created" && (unit["orphaned"] != true || step["resources"] != json!([])) {
            let marked = impact[key]["consequence"].as_str().and_then(gravity);
            assert!(marked >= called_for(step), "{key} is marked {}, and its step is {step:#}", impact[key]);
        }
    }
    each(&impact, "consequence")
}

#[test]
fn an_edit_marks_what_it_reaches_until_the_update_and_nothing_is_read() {
    let mut lab = Lab::deployed("a -> b -> c, d");
    lab.set("name", json!({"type": "rig.named", "args": {"name": "x"}, "inputs": {"after": ["c.token"]}}));
    lab.deploy();
    let server = lab.serve();
    assert_eq!(impact(&server), json!({}));

    lab.set("b", json!({"args": {"text": "new"}}));
    lab.set("name", json!({"args": {"name": "y"}}));
    ["read-b", "read-c"].iter().for_each(|fault| lab.fault(fault));
    let found = impact(&server);
    assert_eq!((&found["b"]["error"], &found["c"]["error"]), (&Value::Null, &Value::Null));
    assert_eq!(
        found["name"]["notes"],
        json!(["`object` is replaced because env changes; the old one is deleted first"])
    );
    ["read-b", "read-c"].iter().for_each(|fault| lab.mend(fault));
    assert_eq!(marks(&server), ["b runs", "c may_run", "name replaced"]);
    assert_eq!(lab.writes(), [""; 0]);

    server.operate("p", json!({"type": "update"}));
    assert_eq!(impact(&server), json!({}));
}

#[test]
fn only_a_setting_that_forces_a_replacement_is_an_alarm() {
    let mut lab = Lab::new("");
    lab.set("dir", json!({"type": "fs.directory", "args": {"path": "one"}}));
    lab.set("file", json!({"type": "fs.file", "args": {"path": "f"}, "inputs": {"folder": "dir.folder"}}));
    lab.deploy();
    let server = lab.serve();
    lab.set("dir", json!({"args": {"path": "./one", "mode": "0700"}}));
    assert_eq!(marks(&server), ["dir runs"]);
    lab.set("dir", json!({"args": {"path": "two"}}));
    assert_eq!(marks(&server), ["dir replaced", "file replaced"]);

    lab.set("file", json!({"protect": true}));
    assert_has(impact(&server)["file"]["error"].as_str().unwrap(), &["file is protected"]);
}

#[test]
fn what_is_no_longer_declared_is_deleted_unless_it_is_retained() {
    let mut lab = Lab::new("gone, retyped");
    lab.set("fan", json!({"type": "lab.fan", "args": {"names": ["x", "y"]}}));
    lab.set("copies", json!({"type": "rig.copies", "args": {"names": ["x", "y"]}}));
    lab.set("kept", json!({"type": "rig.file", "args": {"path": "k", "retain": true}}));
    lab.deploy();
    let server = lab.serve();
    ["fan", "copies"].iter().for_each(|id| lab.set(id, json!({"args": {"names": ["x"]}})));
    ["gone", "kept"].iter().for_each(|id| drop(lab.drop_instance(id)));
    assert_eq!(marks(&server), ["copies deleted", "fan.blade.y deleted", "fan.hub runs", "gone deleted", "kept runs"]);

    lab.set("retyped", json!({"type": "lab.note"}));
    let found = impact(&server);
    assert_eq!(["gone", "fan.blade.y"].map(|key| found[key]["ifPruned"] == true), [true, false]);
    assert_eq!(found["copies"]["notes"], json!(["`file[y]` is deleted"]));
    assert_eq!(found["retyped"]["consequence"], "deleted");
}

#[test]
fn a_plugins_object_may_be_replaced_only_if_its_settings_may_change() {
    let mut lab = Lab::with_test_provider();
    lab.set_object("a", "world_named", json!({"value": "1", "must_be_empty": false}));
    lab.set_object("b", "world_numbered", json!({}));
    lab.set("b", json!({"argsFrom": {"parent": "a.id"}}));
    lab.set_object("c", "world_numbered", json!({}));
    lab.deploy();
    let server = lab.serve();
    lab.set("c", json!({"dependsOn": ["provider"], "retain": true}));
    assert_eq!(marks(&server), ["c runs"]);
    lab.set_object("a", "world_named", json!({"edition": "2"}));
    assert_eq!(marks(&server), ["a may_be_replaced", "b may_be_replaced", "c runs"]);
    lab.set_object("a", "world_named", json!({"value": "1", "must_be_empty": false}));
    lab.set("provider", json!({"args": {"folder": "world", "label": "new"}}));
    assert_eq!(marks(&server), ["a may_be_replaced", "b may_be_replaced", "c may_be_replaced", "provider runs"]);
}

#[test]
fn the_impact_of_an_arg_can_be_asked_before_its_value_is_known() {
    let mut lab = Lab::new("");
    lab.set("dir", json!({"type": "fs.directory", "args": {"path": "one"}}));
    lab.set("file", json!({"type": "fs.file", "args": {"path": "f"}, "inputs": {"folder": "dir.folder"}}));
    lab.deploy();
    let server = lab.serve();
    let ask = |query: &str| server.get(&format!("/projects/p/impact?{query}"));
    assert_eq!(each(&ask("key=dir&arg=mode").json(200), "consequence"), ["dir runs"]);
    let expected = ["dir may_be_replaced", "file may_be_replaced"];
    assert_eq!(each(&ask("key=dir&arg=path").json(200), "consequence"), expected);
    assert_eq!(impact(&server), json!({}));
    assert_has(&ask("key=dir&arg=size").problem(404, "not_found"), &["`dir`", "`size`"]);
    assert_has(&ask("key=dir").problem(422, "invalid"), &["`key` and `arg`"]);
}

#[test]
fn a_new_secret_and_a_new_id_are_edits_too() {
    let mut lab = Lab::new("");
    lab.set("password", json!({"type": "random.password"}));
    lab.set(
        "run",
        json!({"type": "command.run", "args": {"script": "true"}, "inputs": {"after": ["password.password"]}}),
    );
    lab.set("old", json!({"type": "lab.note"}));
    lab.deploy();
    let server = lab.serve();
    lab.run_with_input("secret set p password value", "hunter2hunter2").ok();
    lab.drop_instance("old");
    lab.set("new", json!({"type": "lab.note", "movedFrom": "old"}));
    assert_eq!(marks(&server), ["new replaced", "password runs", "run replaced"]);
    assert!(!impact(&server).to_string().contains("hunter2"));
}

#[test]
fn a_command_whose_first_create_failed_and_that_cannot_be_read_only_runs_again() {
    let mut lab = Lab::new("");
    lab.set("motd", json!({"type": "fs.file", "args": {"path": "motd", "content": "hello"}}));
    lab.set("reload", json!({"type": "command.run", "args": {"script": "exit 1"}, "inputs": {"after": ["motd.file"]}}));
    lab.operate("update").exits(1);
    let server = lab.serve();
    assert_eq!(plan(&server)["steps"][0]["resources"][0]["action"], "create");
    assert_eq!(marks(&server), ["reload runs"]);

    lab.set("motd", json!({"args": {"path": "moved", "content": "hello"}}));
    assert_eq!(marks(&server), ["motd replaced", "reload runs"]);
}

#[test]
fn the_impact_after_a_patch_is_that_of_the_edit_and_nothing_is_written() {
    let lab = Lab::deployed("a -> b -> c, d");
    let server = lab.serve();
    let wire = json!({"d": {"inputs": {"after": ["c.token"]}}});
    for patch in [wire, json!({"b": {"args": {"text": "new"}}}), json!({"a": null})] {
        let before = impact(&server);
        let foreseen = server.post("/projects/p/impact/after", patch.clone()).json(200);
        assert_eq!(impact(&server), before);
        server.patch("/projects/p/instances", patch).json(200);
        assert_ne!(foreseen, before);
        assert_eq!(foreseen, impact(&server));
    }
}
