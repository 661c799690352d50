//! `history --diff`, and who launched an operation.

use serde_json::json;

use super::*;
use crate::support::{assert_has, files};

#[test]
fn history_shows_what_each_operation_changed_and_no_secret() {
    let lab = lab();
    let login = "login: {type: rig.connection, args: {host: db}}".to_owned();
    declare(&lab, &[step("app", "v1"), step("other", "same"), login.clone()]);
    lab.run_with_input("secret set p login password", "first-password").ok();
    lab.operate("update").ok();
    lab.run_with_input("secret set p login password", "second-password").ok();
    let second = release(&lab, &[step_after("app", "v2", "other"), step("other", "same"), login]);

    let units = &operations(&lab)[0]["units"];
    let expected = json!([
        {"path": "args.text", "before": "v1", "after": "v2"},
        {"path": "inputs.after", "before": null, "after": ["other.token"]},
    ]);
    assert_eq!(units["app"]["changes"], expected);
    let masked = json!([{"path": "secrets.password", "before": {"$secret": true}, "after": {"$secret": true}}]);
    assert_eq!((&units["login"]["changes"], &units["other"]), (&masked, &json!({"outcome": "unchanged"})));

    let all = lab.run("history p --diff").ok().stdout;
    assert_has(&all, &[&second, "app: changed", r#"args.text: "v1" → "v2""#, "secrets.password: (secret) → (secret)"]);
    let other = lab.run("history p other --diff").ok().stdout;
    assert!(other.contains("same") && !other.contains(&second) && !other.contains("app"), "{other}");
    let export = lab.run("state export").ok().stdout;
    for text in files(&lab.path(".wirebay")).into_values().chain([export.into(), all.into()]) {
        let text = String::from_utf8_lossy(&text);
        assert!(!text.contains("first-password") && !text.contains("second-password"));
    }
}

#[test]
fn a_failed_unit_has_the_changes_that_it_tried() {
    let lab = lab();
    release(&lab, &[step("app", "v1")]);
    declare(&lab, &[step("app", "v2")]);
    lab.fault("update-app");
    lab.operate("update").exits(1);
    assert_has(
        &lab.run("history p app --diff --limit 1").ok().stdout,
        &["app: failed", r#""v1" → "v2""#, "told to fail"],
    );
}
