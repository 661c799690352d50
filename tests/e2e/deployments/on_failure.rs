//! `update --rollback-on-failure`.

use serde_json::json;

use super::*;
use crate::support::{assert_has, each, wait_until};

/// A step that fails unless its text is a version, and hangs while its text is `slow`.
const PICKY: &str = r#"
version: 1
components:
  picky:
    args: {text: {type: string}}
    inputs: {after: {entity: lab.token, multiple: true, optional: true}}
    resources:
      object:
        type: command.local
        with:
          env: {TEXT: "${{ args.text }}"}
          create: &write |
            echo "picky:$TEXT" > world/picky
            while [ "$TEXT" = slow ] && [ -e faults/hold-picky ]; do sleep 0.05; done
            case "$TEXT" in v*) ;; *) echo "not a version" >&2; exit 1;; esac
          update: *write
"#;

fn picky(text: &str) -> String {
    format!("picky: {{type: picky, args: {{text: {text}}}, inputs: {{after: [db.token]}}}}")
}

fn with_picky() -> Lab {
    let lab = lab();
    lab.write("library/picky/module.yaml", PICKY);
    lab
}

#[test]
fn the_units_that_were_touched_go_back_with_their_recorded_definitions_and_the_blueprint_stays() {
    let lab = with_picky();
    let good = release(&lab, &[step("db", "v1"), picky("v1"), step("idle", "v1"), step("dropped", "v1")]);
    lab.write("library/picky/module.yaml", PICKY.replace("picky:$TEXT", "picky:new-$TEXT"));
    declare(&lab, &[step("db", "v2"), picky("broken"), step("idle", "v1"), step("new", "v2")]);
    let before = blueprint(&lab);

    let said = lab.run("update p --prune --rollback-on-failure --yes").exits(1).stdout;
    assert_has(
        &said,
        &["not a version", "Rolled back to the last success: db, dropped and picky.", "left as they are: new"],
    );
    assert_eq!(["db", "picky", "dropped"].map(|key| deployed(&lab, key)), ["v1"; 3]);
    assert_eq!(blueprint(&lab), before);
    assert_eq!(lab.statuses(), ["db created", "dropped created", "idle created", "new created", "picky created"]);
    assert_eq!(lab.outdated("db"), ["arg_changed"]);

    let failed = &operations(&lab)[0];
    assert_eq!((&failed["status"], &failed["units"]["idle"]), (&json!("failed"), &json!({"outcome": "unchanged"})));
    assert_eq!(each(&failed["units"], "outcome")[4], "picky failed");
    assert_eq!(failed["units"]["picky"]["rollback"], json!({"outcome": "changed"}));
    assert_has(&lab.run("history p --diff").ok().stdout, &["picky: failed, rolled back", r#""v1" → "broken""#]);

    lab.write("library/picky/module.yaml", PICKY);
    let written = lab.trace();
    assert_eq!(lab.operate("rollback").ok().json()["rollback"]["to"], good);
    assert_eq!(lab.trace(), written);
    lab.run("plan p --exit-code").ok();
}

#[test]
fn a_server_goes_back_with_no_client_and_not_after_a_cancel() {
    let lab = with_picky();
    release(&lab, &[step("db", "v1"), picky("v1")]);
    declare(&lab, &[step("db", "v2"), picky("slow")]);
    let server = lab.serve();
    let request = json!({"type": "update", "options": {"rollbackOnFailure": true}});
    assert_eq!(server.operate("p", request.clone())["status"], "failed");
    assert_eq!(["db", "picky"].map(|key| deployed(&lab, key)), ["v1"; 2]);

    lab.fault("hold-picky");
    let launched = server.launch("p", request);
    wait_until("the write to be under way", || lab.read("world/picky").contains("slow"));
    server.post(&format!("/projects/p/operations/{launched}/cancel"), Value::Null).json(200);
    lab.mend("hold-picky");
    assert_eq!(server.finished("p", &launched)["status"], "cancelled");
    assert_eq!(["db", "picky"].map(|key| deployed(&lab, key)), ["v2", "slow"]);
}

#[test]
fn the_way_back_deletes_nothing_that_is_protected_and_nothing_under_no_delete() {
    let copies = |names: &str| format!("db: {{type: rig.copies, args: {{names: [{names}]}}}}");
    for (good, bad, flag) in [
        (copies("a"), copies("a, b"), "--no-delete"),
        (copies("a"), copies("a, b").replace("type:", "protect: true, type:"), ""),
    ] {
        let lab = with_picky();
        lab.write("world/.keep", "");
        release(&lab, &[good, picky("v1")]);
        declare(&lab, &[bad, picky("broken")]);
        let ran = lab.run(&format!("update p --rollback-on-failure --yes {flag}"));
        assert_has(&ran.exits(1).stdout, &["Nothing is rolled back: "]);
        assert_eq!(lab.trace(), ["create a", "create b"]);
    }
}

#[test]
fn a_way_back_that_fails_says_so() {
    let lab = lab();
    release(&lab, &[step("app", "v1")]);
    declare(&lab, &[step("app", "v2")]);
    lab.fault("update-app");
    let said = lab.run("update p --rollback-on-failure --yes").exits(1).stdout;
    assert_has(
        &said,
        &["app failed on its way back", "The way back did not finish for app.", "1 failed, 1 rollback failed"],
    );
    assert_eq!(lab.statuses(), ["app error"]);
}
