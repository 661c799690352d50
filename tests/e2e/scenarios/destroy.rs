use serde_json::json;

use crate::support::{Lab, assert_has};

#[test]
fn a_destroy_takes_what_stands_on_top_first() {
    let mut lab = Lab::deployed("base -> a -> b -> c");
    lab.operate("destroy a").ok();
    assert_eq!(lab.writes(), ["delete c", "delete b", "delete a"]);
    assert_eq!(lab.statuses(), ["a not_created", "b not_created", "base created", "c not_created"]);
}

#[test]
fn a_destroy_goes_by_the_wiring_that_was_applied() {
    let mut lab = Lab::deployed("a -> b");
    lab.set("b", json!({"inputs": {}}));
    lab.operate("destroy a").ok();
    assert_eq!(lab.writes(), ["delete b", "delete a"]);
}

#[test]
fn a_destroy_goes_by_wiring_that_was_only_attempted_too() {
    let mut lab = Lab::deployed("a, b");
    lab.set("b", json!({"inputs": {"after": "a.token"}}));
    lab.fault("update-b");
    lab.operate("update").exits(1);
    lab.operate("destroy a").ok();
    assert_eq!(lab.writes(), ["update b", "delete b", "delete a"]);
}

#[test]
fn depends_on_orders_without_a_wire() {
    let mut lab = Lab::new("z");
    lab.set("a", json!({"dependsOn": ["z"]}));
    lab.operate("update a").ok();
    lab.operate("destroy z").ok();
    assert_eq!(lab.writes(), ["create z", "create a", "delete a", "delete z"]);
}

#[test]
fn a_delete_that_fails_keeps_what_it_stands_on() {
    let lab = Lab::deployed("a -> b -> c, d");
    lab.fault("delete-c");
    assert_eq!(lab.operate("destroy --all").exits(1).outcomes(), ["a blocked", "b blocked", "c failed", "d changed"]);
    assert_eq!(lab.statuses(), ["a created", "b created", "c error", "d not_created"]);
}

#[test]
fn naming_nothing_or_the_unknown_is_refused() {
    let mut lab = Lab::deployed("alpha");
    for (line, cause) in [("destroy", "all"), ("recreate", "all"), ("destroy alpah", "did you mean `alpha`")] {
        assert_has(&lab.operate(line).exits(2).stdout, &[cause]);
    }
    assert_eq!(lab.writes(), [""; 0]);
}

#[test]
fn a_destroy_needs_neither_the_blueprint_nor_the_library() {
    let mut lab = Lab::deployed("a -> b, c");
    lab.remove("library/lab/module.yaml");
    lab.write("projects/p.yaml", "instances: [");
    lab.operate("update").exits(2);
    lab.operate("refresh").ok();
    lab.operate("destroy a").ok();
    lab.remove("projects/p.yaml");
    lab.operate("destroy --all").ok();
    assert_eq!(lab.writes(), ["delete b", "delete a", "delete c"]);
}

#[test]
fn a_recreate_checks_its_second_half_first() {
    let mut lab = Lab::deployed("a -> b");
    lab.set("b", json!({"args": {"text": ["not", "text"]}}));
    lab.operate("recreate a").exits(2);
    assert_eq!(lab.writes(), [""; 0]);
}

#[test]
fn repeating_an_unfinished_recreate_resumes_it() {
    let mut lab = Lab::deployed("a -> b -> c");
    lab.fault("create-b");
    lab.operate("recreate a").exits(1);
    assert_eq!(lab.writes(), ["delete c", "delete b", "delete a", "create a", "create b"]);
    assert_eq!(lab.statuses(), ["a created", "b error", "c not_created"]);

    lab.mend("create-b");
    lab.operate("recreate a").ok();
    assert_eq!(lab.writes(), ["create b", "create c"]);

    lab.operate("recreate a").ok();
    assert_eq!(lab.writes().len(), 6);
}

#[test]
fn a_recreate_that_failed_in_its_first_half_brings_back_what_it_had_destroyed() {
    let mut lab = Lab::deployed("a -> b -> c");
    lab.fault("delete-b");
    assert_eq!(lab.operate("recreate a").exits(1).outcomes(), ["a blocked", "b failed", "c blocked"]);
    assert_eq!(lab.statuses(), ["a created", "b error", "c not_created"]);
    lab.mend("delete-b");
    lab.writes();
    lab.operate("recreate a").ok();
    assert_eq!(lab.writes(), ["delete b", "delete a", "create a", "create b", "create c"]);
}
