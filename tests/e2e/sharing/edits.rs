//! Edits through the API, which must not take `shared/base` for the project's own `base`.

use serde_json::json;

use super::{APP, BASE, deployed, lab};
use crate::support::assert_has;

#[test]
fn removing_a_local_card_of_the_same_id_leaves_a_shared_wire_alone() {
    let long = "long: {type: lab.step, argsFrom: {text: {project: shared, instanceId: base, output: token}}}";
    let lab = lab(&[BASE], &[APP, long, "base: {type: lab.step}"]);
    let server = lab.serve();
    assert_eq!(server.delete("/projects/prod/instances/base").status, 204);
    assert_eq!(lab.read("projects/prod.yaml"), format!("version: 1\ninstances:\n  {APP}\n  {long}\n"));
}

#[test]
fn an_edit_that_wires_to_what_is_not_shared_or_closes_a_circle_changes_nothing() {
    let lab = lab(&[BASE, "hidden: {type: lab.step}"], &["app: {type: lab.step, share: {token: shared}}"]);
    let (server, before) = (lab.serve(), lab.read("projects/prod.yaml"));
    let wire = |project: &str, id: &str, from: &str| {
        server.patch(&format!("/projects/{project}/instances/{id}"), json!({"inputs": {"after": from}}))
    };
    assert_has(&wire("prod", "app", "shared/hidden.token").problem(422, "invalid"), &["is not shared with prod"]);
    assert_eq!(lab.read("projects/prod.yaml"), before);
    let saved = wire("prod", "app", "shared/base.token").json(200);
    assert_eq!(saved["inputs"]["after"], json!({"project": "shared", "instanceId": "base", "output": "token"}));
    assert_has(&lab.read("projects/prod.yaml"), &["after: shared/base.token"]);
    assert_has(&wire("shared", "hidden", "prod/app.token").problem(422, "invalid"), &["circle"]);
}

#[test]
fn a_shared_wire_becomes_an_input_of_a_saved_component() {
    let mut lab = deployed(&[BASE], &[APP, "base: {type: lab.note}"]);
    let server = lab.serve();
    let request = json!({"instanceIds": ["app", "base"], "type": "my.site", "id": "site"});
    assert!(server.post("/projects/prod/components", request).status < 300);
    let site = server.get("/projects/prod/instances/site").json(200);
    assert_eq!(site["inputs"], json!({"token": {"project": "shared", "instanceId": "base", "output": "token"}}));
    lab.run("update prod --yes").ok();
    assert!(lab.writes().iter().all(|write| write.starts_with("update")));
}
