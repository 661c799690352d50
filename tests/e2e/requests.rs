//! Requests that cannot be read, or are past a limit.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use serde_json::{Value, json};

use crate::support::{DEADLINE, Workspace, assert_has};

const OPERATIONS: &str = "/projects/diamond/operations";
const TOP: &str = "/projects/diamond/instances/top";

#[test]
fn a_body_that_cannot_be_used_is_refused_with_its_field_and_cause() {
    let lab = Workspace::lab();
    let server = lab.serve();
    let raw = |kind, body| server.send(server.request("POST", OPERATIONS).header("content-type", kind).body(body));
    assert_has(&raw("application/json", "{\n  \"type\": }").problem(400, "bad_request"), &["not JSON", "line 2"]);
    assert_has(&raw("text/plain", "{}").problem(415, "unsupported_media_type"), &["application/json"]);
    for (body, expected) in [
        (json!(["update"]), &["object"][..]),
        (json!({}), &["missing field `type`"]),
        (json!({"type": "upgrade"}), &["`type`", "upgrade", "`update`"]),
        (json!({"type": "update", "options": {"prune": "yes"}}), &["`options.prune`", "boolean"]),
        (json!({"type": "update", "options": {"dryRun": true}}), &["unknown field `dryRun`"]),
        (json!({"type": "update", "planId": ""}), &["`planId`", "length"]),
    ] {
        assert_has(&server.post(OPERATIONS, body).problem(422, "invalid"), expected);
    }
    assert_eq!(server.get(OPERATIONS).json(200)["operations"], json!([]));
}

#[test]
fn a_wrong_path_query_or_method_gets_a_problem_document() {
    let lab = Workspace::lab();
    let server = lab.serve();
    assert_has(&server.get("/nothing").problem(404, "not_found"), &["/api/v1/nothing"]);
    server.send(server.anonymous("GET", "/api/v2/projects")).problem(404, "not_found");
    assert_has(&server.get("/projects/%FF/state").problem(400, "bad_request"), &["project", "UTF-8"]);
    assert_has(&server.get(&format!("{OPERATIONS}?limit=x")).problem(400, "bad_request"), &["limit"]);
    assert_has(&server.get(&format!("{OPERATIONS}?limit=201")).problem(422, "invalid"), &["limit", "200"]);
    assert_has(&server.get("/projects/diamond/watch").problem(400, "bad_request"), &["WebSocket"]);
    for path in ["/library", "/openapi.json"] {
        let reply = server.delete(path);
        assert_has(&reply.problem(405, "method_not_allowed"), &["DELETE", path]);
        assert_has(reply.header("allow"), &["GET"]);
    }
}

#[test]
fn a_project_name_cannot_lead_out_of_its_folder() {
    let lab = Workspace::lab();
    let server = lab.serve();
    server.put("/projects/..%2Fescaped", json!({})).problem(422, "invalid");
    assert!(!lab.exists("escaped.yaml"));
}

#[test]
fn a_body_past_its_limit_is_refused_by_name() {
    let lab = Workspace::lab();
    let server = lab.serve();
    let before = lab.read("projects/diamond.yaml");
    let large = json!({"args": {"text": "x".repeat(8 << 20)}});
    assert_has(&server.patch(TOP, large.clone()).problem(413, "too_large"), &["8 MiB"]);

    // In chunks, its length is not known ahead.
    let (mut stream, body) = (TcpStream::connect(server.address()).unwrap(), large.to_string());
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    let head = format!("PATCH /api/v1{TOP} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}", server.token);
    let request = format!("{head}\r\nTransfer-Encoding: chunked\r\n\r\n{:x}\r\n{body}\r\n0\r\n\r\n", body.len());
    stream.write_all(request.as_bytes()).unwrap();
    let mut status = [0; 12];
    stream.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");
    assert_eq!(lab.read("projects/diamond.yaml"), before);
}

#[test]
fn a_value_may_nest_64_levels_and_no_more() {
    let lab = Workspace::lab();
    lab.write("library/any/module.yaml", "version: 1\ncomponents:\n  any.data:\n    args:\n      data: {}\n");
    let server = lab.serve();
    let nested = |levels| (0..levels).fold(json!(1), |inner, _| Value::Array(vec![inner]));
    let put = |levels| server.put(&format!("{TOP}2"), json!({"type": "any.data", "args": {"data": nested(levels)}}));
    assert_eq!(put(64).json(200)["args"]["data"], nested(64));
    assert_has(&put(65).problem(422, "invalid"), &["64 levels"]);
    let endless = server.request("PUT", TOP).header("content-type", "application/json").body("[".repeat(1 << 20));
    assert_has(&server.send(endless).problem(422, "invalid"), &["64 levels"]);
}
