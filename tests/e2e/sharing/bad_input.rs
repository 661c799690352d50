//! Wires to what is not shared, circles, and shares that make no sense.

use super::{APP, BASE, lab, refusal};
use crate::support::assert_has;

#[test]
fn what_does_not_exist_and_what_is_not_shared_get_the_same_error() {
    let hidden = "hidden: {type: lab.step, share: {token: staging}}";
    let lab = lab(&[BASE, hidden, "made: {type: rig.generated, share: {login: prod}}"], &[]);
    lab.write("projects/broken.yaml", "instances: [");
    let error = |wire: &str| {
        lab.blueprint("prod", &[&APP.replace("shared/base.token", wire)]);
        refusal(&lab, "update prod --yes").replace(wire, "WIRE")
    };
    let first = error("shared/hidden.token");
    assert_has(&first, &["projects/prod.yaml:3:", "`inputs.after`", "`WIRE` is not shared with prod"]);
    for wire in ["shared/hiden.token", "shared/made.password", "shared/base.tokn", "share/base.token", "broken/a.b"] {
        assert_eq!(error(wire), first, "{wire}");
    }
    assert_has(&error("shared/made.login"), &["takes `lab.token`, but `WIRE` is `rig.login`"]);
    assert_has(&error("prod/app.token"), &["names this project itself"]);
    lab.blueprint("prod", &["app: {type: lab.step, argsFrom: {text: shared/made.login.host.port}}"]);
    assert_has(&refusal(&lab, "update prod --yes"), &["`argsFrom.text`", "has nothing at `host.port`"]);
}

#[test]
fn a_circle_of_wires_between_projects_is_an_error_at_each_of_its_wires() {
    let back = "back: {type: lab.step, inputs: {after: prod/open.token}}";
    let lab = lab(&[BASE, back], &[APP, "open: {type: lab.step}"]);
    lab.run("validate prod").ok();
    lab.blueprint("prod", &[APP, "open: {type: lab.step, share: {token: shared}}"]);
    assert_has(&refusal(&lab, "update prod --yes"), &["projects/prod.yaml:3:", "circle", "prod → shared → prod"]);
    assert_has(&refusal(&lab, "update shared --yes"), &["projects/shared.yaml:4:", "shared → prod → shared"]);
}

#[test]
fn a_bad_share_and_a_project_in_a_module_name_their_place() {
    let lab = lab(&["base: {type: lab.step, share: {tokn: prod}}"], &["a: {type: lab.step, share: {token: [a b]}}"]);
    let module = "components:\n  m:\n    instances:\n      a: {type: lab.step, inputs: {after: shared/base.token}}\n";
    lab.write("library/m/module.yaml", module);
    assert_has(
        &refusal(&lab, "validate"),
        &[
            "shared.yaml:3:",
            "no output `tokn`",
            "prod.yaml:3:",
            "`a b` cannot name a project",
            "a module cannot name a project",
        ],
    );
}
