//! Two edits both stand where they can, and otherwise the clash is told.

use serde_json::{Value, json};

use super::{FILE, Project, wire};
use crate::support::assert_has;

const THREE: &str = "instances:\n  a: {type: t.part}\n  b: {type: t.part}\n  c: {type: t.part, args: {k0: 1.10}}\n";

#[test]
fn two_wires_into_one_input_both_stand_or_clash() {
    let project = Project::new(THREE);
    let draw =
        |input: &str, wires: Value| project.change("c", json!({"inputs": {}}), json!({"inputs": {input: wires}}));
    for id in ["a", "b"] {
        draw("after", json!([wire(id)])).json(200);
    }
    draw("one", wire("a")).json(200);
    assert_has(
        &draw("one", wire("b")).problem(412, "stale_edit"),
        &["`inputs.one` of c is now wired to a.word", "b.word"],
    );
    assert_eq!(project.instances()["c"]["inputs"], json!({"after": [wire("a"), wire("b")], "one": wire("a")}));
}

#[test]
fn a_clash_is_settled_for_either_side_and_the_rest_of_the_edit_is_made() {
    for (side, expected) in [("mine", 3), ("theirs", 2)] {
        let project = Project::new(THREE);
        project.change("c", json!({"args": {"k0": 1.1}}), json!({"args": {"k0": 2}})).json(200);
        let deltas = json!({"c": {"before": {"args": {"k0": 1.1}}, "after": {"args": {"k0": 3, "k1": "more"}}}});
        let clash = project.send(json!({"change": {"instances": deltas}})).json(412);
        assert_eq!(
            (&clash["problems"][0]["field"], &project.instances()["c"]["args"]),
            (&json!("args.k0"), &json!({"k0": 2}))
        );
        project.send(json!({"change": {"instances": deltas, "onClash": side}})).json(200);
        assert_eq!(project.instances()["c"]["args"], json!({"k0": expected, "k1": "more"}));
    }
}

#[test]
fn a_late_rename_keeps_an_editors_changes_and_a_late_edit_follows_a_rename() {
    let project = Project::new(THREE);
    project.workspace.write(FILE, THREE.replace("a: {type: t.part}", "a: {type: t.part, protect: true} # typed"));
    project.rename("a", "z");
    assert_has(&project.text(), &["z: {type: t.part, protect: true} # typed"]);
    assert_eq!(project.change("a", json!({}), json!({"args": {"k0": 1}})).json(200)["ids"], json!({"a": "z"}));
    project.change("b", json!({}), json!({"inputs": {"one": wire("a")}})).json(200);
    assert_eq!(project.instances()["b"]["inputs"]["one"], wire("z"));
    assert_has(
        &project.send(json!({"rename": {"from": "a", "to": "y"}})).problem(412, "stale_edit"),
        &["renamed to z"],
    );
}

#[test]
fn two_cards_that_are_added_under_one_id_are_two_and_one_that_is_sent_twice_is_one() {
    let project = Project::new(THREE);
    let card = json!({"type": "t.part", "name": "Part", "position": {"x": 0, "y": 0}});
    let add = |id: &str, user: &str| {
        let deltas = json!({"part": {"after": card}, user: {"before": {}, "after": {"inputs": {"one": wire("part")}}}});
        project.server.post("/projects/p/edits", json!({"id": id, "edit": {"change": {"instances": deltas}}})).json(200)
    };
    let (_, second, again) = (add("one", "a"), add("two", "b"), add("two", "b"));
    assert_eq!((&second["ids"], &second), (&json!({"part": "part-2"}), &again));
    let instances = project.instances();
    assert_eq!([&instances["a"]["inputs"]["one"], &instances["b"]["inputs"]["one"]], [&wire("part"), &wire("part-2")]);
    assert_eq!((instances.as_object().unwrap().len(), &instances["part-2"]["name"]), (5, &json!("Part 2")));
    assert_ne!(instances["part"]["position"], instances["part-2"]["position"]);
}

#[test]
fn a_removal_clashes_with_a_change_that_it_has_not_seen_and_so_does_a_change_with_a_removal() {
    let project = Project::new(THREE);
    let seen = project.instances();
    project.change("a", json!({}), json!({"protect": true})).json(200);
    project.change("a", json!({}), json!({"dependsOn": ["b"]})).json(200);
    project.change("c", json!({}), json!({"position": {"x": 1, "y": 1}})).json(200);
    for (id, cause) in [("a", "a has since been changed"), ("b", "a has since been wired to b")] {
        assert_has(&project.change(id, seen[id].clone(), Value::Null).problem(412, "stale_edit"), &[cause]);
    }
    project.change("c", seen["c"].clone(), Value::Null).json(200);
    assert_has(
        &project.change("c", json!({}), json!({"protect": true})).problem(412, "stale_edit"),
        &["c has since been removed"],
    );
}
