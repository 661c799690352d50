//! A provider deletes nothing that a consumer stands on.

use serde_json::json;

use super::{APP, BASE, deployed, lab, reasons, refusal, state};
use crate::support::{assert_has, wait_until};

#[test]
fn a_unit_in_use_is_not_destroyed_recreated_forgotten_or_pruned_whatever_becomes_of_its_card() {
    let mut lab = deployed(&[BASE], &[APP]);
    for line in ["destroy shared --all --yes", "recreate shared base --yes", "forget shared base --yes"] {
        assert_has(&refusal(&lab, line), &["base", "still used by prod/app"]);
    }
    lab.blueprint("shared", &["base: {type: lab.step, args: {text: one}}"]);
    assert_has(&refusal(&lab, "destroy shared base --yes"), &["prod/app"]);

    lab.blueprint("shared", &["renamed: {type: lab.step, movedFrom: base}"]);
    lab.run("update shared --yes").ok();
    lab.blueprint("shared", &["renamed: {type: lab.step}", "base: {type: lab.note}"]);
    lab.run("update shared --yes").ok();
    assert_has(&refusal(&lab, "destroy shared renamed --yes"), &["prod/app"]);
    lab.run("destroy shared base --yes").ok();

    lab.blueprint("shared", &[]);
    lab.blueprint("prod", &[]);
    assert_has(&refusal(&lab, "update shared --prune --yes"), &["renamed would be pruned", "prod/app"]);
    lab.remove("projects/shared.yaml");
    lab.writes();
    lab.run("destroy prod --all --yes").ok();
    lab.run("destroy shared --all --yes").ok();
    assert_eq!(lab.writes(), ["delete app", "delete renamed"]);
}

#[test]
fn a_delete_first_replacement_is_refused_also_behind_a_unit_that_only_hands_its_value_on() {
    let relay = "base: {type: rig.relay, inputs: {after: named.token}, share: {token: prod}}";
    let lab = deployed(&["named: {type: rig.named, args: {name: a}}", relay], &[APP]);
    lab.blueprint("shared", &["named: {type: rig.named, args: {name: b}}", relay, "new: {type: lab.step}"]);
    assert_has(&refusal(&lab, "update shared --yes"), &["object of named", "prod/app"]);
    lab.blueprint("prod", &["app: {type: lab.step}"]);
    assert_has(&refusal(&lab, "update shared --yes"), &["prod/app"]);
    lab.run("update prod --yes").ok();
    lab.run("update shared --yes").ok();
}

#[test]
fn the_old_half_of_a_create_first_replacement_waits_until_its_consumers_have_moved_off() {
    let file = |path| format!("base: {{type: rig.file, args: {{path: {path}}}, share: {{token: prod}}}}");
    let relay = "relay: {type: rig.relay, inputs: {after: shared/base.token}}";
    let lab = deployed(&[&file("old")], &[relay, "app: {type: lab.step, inputs: {after: relay.token}}"]);
    lab.blueprint("shared", &[&file("new")]);
    let notes = lab.run("update shared --yes --json").ok().json()["notes"].to_string();
    assert_has(&notes, &["not deleted until prod/relay has moved off"]);
    lab.run("update prod relay --yes").ok();
    lab.run("update shared --yes").ok();
    assert!(lab.exists("old") && lab.exists("new"), "app still has the old value");
    lab.run("update prod --yes").ok();
    lab.run("update shared --yes").ok();
    assert!(!lab.exists("old") && lab.exists("new"));
    lab.run("update prod --yes").ok();
    assert_eq!(reasons(&lab, "app"), [""; 0]);
}

#[test]
fn a_create_that_is_about_to_start_holds_its_provider_and_a_kill_lets_go_of_it() {
    let lab = lab(
        &[BASE],
        &["slow: {type: lab.step}", "app: {type: lab.step, inputs: {after: [slow.token, shared/base.token]}}"],
    );
    lab.run("update shared --yes").ok();
    lab.fault("hold-slow");
    let update = lab.start("update prod --yes");
    wait_until("the first create", || lab.exists("world/slow"));
    assert_has(&refusal(&lab, "destroy shared --all --yes"), &["prod/app"]);
    drop(update);
    wait_until("the update to end", || state(&lab, "prod", "slow")["status"] == "error");
    lab.run("destroy shared --all --yes").ok();
}

#[test]
fn nothing_is_built_on_a_unit_whose_destroy_has_been_launched() {
    let module = "components:\n  slow:\n    inputs: {after: {entity: lab.token}}\n    resources:\n      it:\n        \
                  type: command.local\n        with: {create: 'true', delete: 'touch deleting; while [ -e faults/hold ]; do sleep 0.05; done'}\n";
    let lab = lab(&[BASE, "slow: {type: slow, inputs: {after: base.token}}"], &[APP]);
    lab.write("library/slow/module.yaml", module);
    lab.run("update shared --yes").ok();
    lab.fault("hold");
    let server = lab.serve();
    let destroy = server.launch("shared", json!({"type": "destroy", "instanceIds": ["base"]}));
    wait_until("the first delete", || lab.exists("deleting"));
    assert_has(&refusal(&lab, "update prod --yes"), &["is about to be deleted"]);
    lab.mend("hold");
    assert_eq!(server.finished("shared", &destroy)["status"], "succeeded");
    assert_eq!(state(&lab, "prod", "app")["status"], "not_created");
}
