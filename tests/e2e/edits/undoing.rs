//! An edit touches few lines, and its undo brings back the bytes.

use serde_json::{Value, json};

use super::{FILE, Project, wire};
use crate::support::{Workspace, assert_has};

const COMMENTED: &str = "# The head.
instances:
  # About the first.
  first: &defaults   # beside it
    type: t.part
    args:
      k0: &org Example  # the owner
      port: '8080'

  second:
    <<: *defaults
    # Inside.
    inputs: {after: [&near first.word], one: {output: word, instanceId: first}}
  third:
    type: t.part
    args: {k0: *org, k1: null}
    inputs:
      after:
        - *near   # the same
        - \"second.word\"
    secretsFrom: {token: 'first.token'}
    dependsOn: first
";

#[test]
fn a_rename_touches_only_the_id_and_its_wires() {
    let project = Project::new(COMMENTED);
    let renamed = project.rename("first", "root");
    assert_eq!(
        project.text(),
        COMMENTED.replace(" first", " root").replace("'first", "'root").replace("the root", "the first")
    );
    project.undo(&renamed);
    assert_eq!(project.text(), COMMENTED);
}

#[test]
fn a_value_keeps_its_anchor_and_a_removed_card_comes_back_to_the_byte_after_a_restart() {
    let project = Project::new(COMMENTED);
    let changed =
        project.change("first", json!({"args": {"k0": "Example"}}), json!({"args": {"k0": "Other"}})).json(200);
    assert_has(&project.text(), &["k0: &org Other  # the owner", "port: '8080'"]);
    assert_eq!(project.instances()["third"]["args"]["k0"], "Example");
    let removed = project.remove("first");
    let project = project.restarted();
    project.undo(&removed);
    project.undo(&changed);
    assert_eq!(project.text(), COMMENTED);
}

#[test]
fn an_undo_keeps_what_an_editor_has_written_since_and_overwrites_none_of_it() {
    let project = Project::new(COMMENTED);
    let removed = project.remove("second");
    let editor = |text: &str| format!("# New.\n{}  last: {{type: t.part}}\n", text.replace("port: '8080'", "port: 81"));
    project.workspace.write(FILE, editor(&project.text()));
    project.undo(&removed);
    assert_eq!(project.instances()["second"]["args"]["port"], 8080);
    assert_eq!(project.text().replace("    args:\n      k0: Example\n      port: \"8080\"\n", ""), editor(COMMENTED));

    let added = project.add("new");
    project.workspace.write(FILE, project.text().replace("last: {", "last: {dependsOn: new, "));
    let before = project.text();
    assert_has(
        &project.send(json!({"undo": added["undo"]})).problem(412, "stale_edit"),
        &["last has since been wired to new"],
    );
    assert_eq!(project.text(), before);
    project.send(json!({"undo": "{}x"})).problem(422, "invalid");
}

#[test]
fn a_file_keeps_its_encoding_through_an_undo() {
    let project = Project::new("");
    let bytes: Vec<_> =
        format!("\u{feff}{}", COMMENTED.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    project.workspace.write(FILE, &bytes);
    project.undo(&project.remove("second"));
    assert_eq!(std::fs::read(project.workspace.path(FILE)).unwrap(), bytes);
}

#[test]
fn a_blueprint_in_postgresql_is_undone_to_the_byte_too() {
    let database = crate::servers::Postgres::shared().database();
    let workspace = Workspace::empty().with_env("WIREBAY_DATABASE_URL", &database);
    let project = Project::within(workspace.with_env("WIREBAY_PROJECT_TYPE", "postgres"), "");
    project.server.put("/projects/p", json!({})).json(201);
    let revision = project.server.get("/projects/p/blueprint").json(200)["revision"].take();
    project.server.put("/projects/p/blueprint", json!({"text": COMMENTED, "revision": revision})).json(200);
    let edits = [project.rename("first", "root"), project.remove("second")];
    edits.iter().rev().for_each(|edit| _ = project.undo(edit));
    assert_eq!(project.server.get("/projects/p/blueprint").json(200)["text"], COMMENTED);
}

#[test]
fn frames_and_notes_are_kept_in_the_blueprint_and_change_no_plan() {
    let project = Project::new("instances:\n  a: {type: t.part}\n");
    project.workspace.run("update p --yes").ok();
    let frame =
        json!({"text": "Edge", "position": {"x": 1, "y": 2}, "size": {"width": 300, "height": 200}, "color": "blue"});
    let change = |frame: &Value| json!({"change": {"frames": {"f": {"after": frame}}, "notes": {"n": {"after": {"text": "one\n<b>two"}}}}});
    project.send(change(&frame)).json(200);
    let written = "frames:\n  f:\n    text: Edge\n    position: {x: 1, y: 2}\n    size: {width: 300, height: 200}\n    color: blue\n\
        notes:\n  n:\n    text: |-\n      one\n      <b>two\n";
    assert_eq!(project.text(), format!("instances:\n  a: {{type: t.part}}\n{written}"));
    project.change("a", json!({}), json!({"position": {"x": 5, "y": 5}})).json(200);
    project.add("b");
    project.remove("b");
    assert_eq!(project.server.get("/projects/p/annotations").json(200)["notes"], json!({"n": {"text": "one\n<b>two"}}));
    project.workspace.run("plan p --exit-code").ok();

    assert_has(&project.send(change(&json!({"color": "teal"}))).problem(412, "stale_edit"), &["has since been taken"]);
    project.workspace.write(FILE, project.text().replace("blue", "teal"));
    assert_has(&project.workspace.run("validate p").exits(2).stdout, &["projects/p.yaml:8:", "`teal` is not one of"]);
}

#[test]
fn a_pasted_card_loses_a_wire_from_an_unrelated_card_of_the_same_id() {
    let project = Project::new("instances:\n  fits: {type: t.part}\n  unrelated: {type: t.other}\n");
    let pasted = json!({
        "type": "t.part", "inputs": {"after": [wire("unrelated"), wire("fits")], "one": wire("unrelated")},
        "argsFrom": {"k0": {"instanceId": "unrelated", "output": "token"}}, "dependsOn": ["absent"],
    });
    let result =
        project.send(json!({"change": {"instances": {"new": {"after": pasted}}, "added": "pasted"}})).json(200);
    assert_eq!(
        result["instances"]["new"],
        json!({"id": "new", "type": "t.part", "name": "new", "args": {}, "inputs": {"after": [wire("fits")]}})
    );
    project.change("drawn", Value::Null, pasted).problem(422, "invalid");
}

#[test]
fn a_removed_card_takes_its_heading_along_and_an_undo_or_a_paste_brings_it_back() {
    let (nas, router) = ("  # The NAS\n  nas: {type: t.part}\n", "  # The router\n  router: {type: t.part}\n");
    let (both, one) = (format!("instances:\n{nas}{router}"), format!("instances:\n{router}"));
    let project = Project::new(&both);
    let removed = project.remove("nas");
    assert_eq!(project.text(), one);
    project.undo(&removed);
    assert_eq!(project.text(), both);

    project.remove("nas");
    let restore = json!({"instances": {"nas": {"after": {"type": "t.part"}}}, "added": "restored"});
    project.send(json!({"change": restore})).json(200);
    assert_eq!(project.text(), both);
}
