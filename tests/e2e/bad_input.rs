//! Mistakes in files and settings: each is named with its place and cause, and nothing is changed.

use serde_json::json;

use crate::{
    support::{Workspace, assert_has},
    vault,
};

/// `validate` and `update` both refuse these instances, which come after a sound one on line 3.
#[track_caller]
fn assert_refused(instances: &[&str], expected: &[&str]) {
    let lab = vault::workspace();
    lab.blueprint("bad", &[&["fine: {type: lab.step}"], instances].concat());
    let before = lab.read("projects/bad.yaml");
    assert_has(&lab.run("validate bad").exits(2).stdout, expected);
    assert_eq!(lab.run("validate bad --json").exits(2).json()[0]["place"]["file"], "projects/bad.yaml");
    assert_has(&lab.run("update bad --yes").exits(2).stderr, expected);
    assert_eq!((lab.read("projects/bad.yaml"), lab.trace()), (before, Vec::new()));
}

#[test]
fn broken_yaml_is_refused() {
    assert_refused(&["a: {type: lab.step}}"], &["projects/bad.yaml:4:"]);
}

#[test]
fn an_unknown_key_is_refused_with_the_nearest_name() {
    assert_refused(&["a: {type: lab.step, arg: {}}"], &["projects/bad.yaml:4:23: ", "`arg`", "`args`"]);
}

#[test]
fn an_unknown_type_is_refused_with_the_nearest_name() {
    assert_refused(&["a: {type: lab.stpe}"], &["projects/bad.yaml:4:", "lab.stpe", "`lab.step`"]);
}

#[test]
fn a_wire_of_the_wrong_type_is_refused() {
    let db = "db: {type: vault.account, args: {port: 1}, secretsFrom: {password: {env: PATH}}}";
    let expected = ["projects/bad.yaml:5:", "vault.login", "lab.token"];
    assert_refused(&[db, "a: {type: lab.step, inputs: {after: db.login}}"], &expected);
}

#[test]
fn a_cycle_is_refused() {
    let pair = ["a: {type: lab.step, inputs: {after: b.token}}", "b: {type: lab.step, inputs: {after: a.token}}"];
    assert_refused(&pair, &["projects/bad.yaml:", "cycle"]);
}

#[test]
fn a_missing_arg_is_refused() {
    assert_refused(&["a: {type: lab.fan}"], &["projects/bad.yaml:4:", "names"]);
}

#[test]
fn a_wrong_setting_is_named_with_its_valid_values() {
    let lab = Workspace::lab();
    lab.write(".env", "WIREBAY_STATE_TYPE=paper\n");
    for command in ["update diamond --yes", "serve --listen 127.0.0.1:0"] {
        assert_has(&lab.run(command).exits(2).stderr, &["WIREBAY_STATE_TYPE", "local"]);
    }
    assert!(!lab.exists(".wirebay") && !lab.exists("trace.log"));
}

#[test]
fn the_api_saves_what_is_incomplete_and_refuses_what_is_miswired() {
    let lab = vault::workspace();
    let server = lab.serve();
    server.put("/projects/diamond/instances/db", json!({"type": "vault.account"})).json(200);
    assert_has(&server.state("diamond")["instances"]["db"]["problems"].to_string(), &["missing_arg", "port"]);
    let before = lab.read("projects/diamond.yaml");
    for (from, output, cause) in
        [("db", "login", "vault.login"), ("nobody", "token", "nobody"), ("note", "token", "cycle")]
    {
        let patch = json!({"inputs": {"after": {"instanceId": from, "output": output}}});
        assert_has(&server.patch("/projects/diamond/instances/top", patch).problem(422, "invalid"), &[cause]);
    }
    assert_eq!(lab.read("projects/diamond.yaml"), before);
}

#[test]
fn the_api_never_overwrites_a_file_that_does_not_parse() {
    let lab = Workspace::lab();
    lab.blueprint("bad", &["a: {type: lab.step}}"]);
    let (server, before) = (lab.serve(), lab.read("projects/bad.yaml"));
    let reply = server.put("/projects/bad/instances/b", json!({"type": "lab.step"}));
    reply.problem(422, "broken_blueprint");
    assert_eq!(reply.json(422)["problems"][0]["place"]["line"], 3);
    assert_eq!(lab.read("projects/bad.yaml"), before);
}
