//! A client that was written for an earlier version's API still works.

use serde_json::{Value, json};

use super::{Fixture, breaks::breaks};
use crate::support::{Lab, Workspace, assert_has};

/// Each with its route. They mean nothing any more, and a request that has one still works.
const IGNORED_PARAMETERS: [(&str, &str); 2] = [("plans", "brief"), ("operations", "after")];

#[test]
fn a_request_with_a_parameter_that_means_nothing_still_works() {
    let lab = Lab::new("a");
    let server = lab.serve();
    for ((route, name), status) in IGNORED_PARAMETERS.into_iter().zip([200, 202]) {
        let answer = server.post(&format!("/projects/p/{route}?{name}=true"), json!({"type": "update"})).json(status);
        assert_eq!(answer.get("plan").unwrap_or(&answer)["steps"][0]["action"], "create");
    }
}

#[test]
fn the_api_is_compatible_with_each_version_s() {
    let today = Workspace::empty().run("openapi").ok().json();
    for fixture in Fixture::all() {
        let mut found = breaks(&fixture.json("openapi.json"), &today);
        found.retain(|found| !IGNORED_PARAMETERS.iter().any(|(_, name)| found.ends_with(&format!("{name:?} is gone"))));
        assert!(found.is_empty(), "clients of {} would break:\n{}", fixture.version, found.join("\n"));
    }
}

const OPERATIONS: &str = "/paths/~1api~1v1~1projects~1{project}~1operations";

/// What breaks if `value` is put at `place` in 0.1.0's document. Null removes, and the index `-` appends. A place with no
/// leading slash starts at the schemas.
fn after_edit(place: &str, value: Value) -> String {
    let mut old = Fixture::all().iter().find(|fixture| fixture.version == "0.1.0").unwrap().json("openapi.json");
    // These routes are enough, and quicker to compare.
    old["paths"].as_object_mut().unwrap().retain(|path, _| path.ends_with("/operations") || path.ends_with("/tokens"));
    let mut new = old.clone();
    let place = if place.starts_with('/') { place.to_owned() } else { format!("/components/schemas/{place}") };
    let (parent, name) = place.rsplit_once('/').unwrap();
    let name = &name.replace("~1", "/");
    match (new.pointer_mut(parent).expect(parent), value) {
        (Value::Array(items), Value::Null) => _ = items.remove(name.parse().unwrap()),
        (Value::Array(items), value) => items.push(value),
        (Value::Object(members), Value::Null) => _ = members.remove(name).expect(name),
        (parent, value) => parent[name] = value,
    }
    breaks(&old, &new).join("\n")
}

#[test]
fn each_kind_of_break_is_found() {
    let (gone, route) = (|| Value::Null, |below: &str| format!("{OPERATIONS}{below}"));
    let needed = json!({"name": "why", "in": "query", "required": true});
    for (place, value, expected) in [
        (&*route(""), gone(), "get /api/v1/projects/{project}/operations is gone"),
        (&*route("/post"), gone(), "post /api/v1/projects/{project}/operations is gone"),
        (&*route("/post/responses/202"), gone(), "response 202 is gone"),
        (&*route("/get/parameters/1"), gone(), r#"parameter "limit" is gone"#),
        (&*route("/get/parameters/1/required"), json!(true), r#"parameter "limit" is now required"#),
        (&*route("/get/parameters/1/schema/type"), json!("string"), r#"is no longer of type "integer""#),
        (&*route("/get/parameters/1/schema/maximum"), json!(100), "has a tighter maximum"),
        (&*route("/get/parameters/-"), needed, r#"parameter "why" is now required"#),
        (&*route("/get/requestBody"), json!({"required": true}), "body is now required"),
        ("OperationRequest/required/-", json!("planId"), "body.planId is now required"),
        ("OperationRequest/properties/planId", gone(), "body.planId is gone"),
        ("Operation/properties/finishedAt", gone(), "response 200.operations[].finishedAt is gone"),
        ("Operation/properties/id/type", json!("integer"), r#"202.id is no longer of type "string""#),
        ("Operation/properties/id/type", json!(["string", "null"]), r#"202.id may now be of type "null""#),
        ("Operation/required/0", gone(), "202.id may now be missing"),
        ("OperationType/enum/0", gone(), r#"body.type has lost the value "update""#),
        ("CreatedToken/allOf/1/properties/secret", gone(), ".secret is gone"),
        ("Event/oneOf/1", gone(), r#"Frame.events[].kind has lost the value "removed""#),
        ("Event/oneOf/1/properties/key", gone(), "Frame.events[].key is gone"),
    ] {
        assert_has(&after_edit(place, value), &[expected]);
    }
}

#[test]
fn additions_are_no_break() {
    for (place, value) in [
        ("/paths/~1new", json!({"get": {}})),
        (&*format!("{OPERATIONS}/get/parameters/-"), json!({"name": "why", "in": "query"})),
        (&*format!("{OPERATIONS}/get/parameters/1/schema/maximum"), json!(500)),
        ("OperationRequest/properties/why", json!({"type": "string"})),
        ("OperationRequest/required/0", Value::Null),
        ("Operation/properties/why", json!({"type": "string"})),
        ("Operation/required/-", json!("finishedAt")),
        ("OperationType/enum/-", json!("inspect")),
        ("Event/oneOf/-", json!({"type": "object", "properties": {"kind": {"type": "string", "enum": ["new"]}}})),
    ] {
        assert_eq!(after_edit(place, value), "", "{place}");
    }
}
