use serde_json::json;
use wirebay_library::{Key, ProblemKind};

use super::{declared, declared_with, deployed, names};
use crate::{
    Error, ErrorCode,
    ledger::{Ledger, Recreation, Stage},
    model::ReasonKind,
    planner::{Declared, Selection, select},
    scenarios::request,
};

#[track_caller]
fn selected(declared: &Declared, ledger: &Ledger, line: &str) -> Selection {
    select(declared, ledger, &request(line)).unwrap()
}

#[track_caller]
fn refused(declared: &Declared, ledger: &Ledger, line: &str) -> Error {
    select(declared, ledger, &request(line)).unwrap_err()
}

#[test]
fn an_update_takes_what_is_upstream_and_takes_what_is_downstream_only_with_dependents() {
    let (today, ledger) = (declared("a -> b -> c, other"), Ledger::default());
    assert_eq!(names(&selected(&today, &ledger, "update b").update.keys), ["a", "b"]);
    assert_eq!(names(&selected(&today, &ledger, "update b --dependents").update.keys), ["a", "b", "c"]);
    assert_eq!(names(selected(&today, &ledger, "update").keys()), ["a", "b", "c", "other"]);
}

#[test]
fn the_dependents_of_an_update_bring_their_own_dependencies() {
    let selection = selected(&declared("a -> c, b -> c"), &Ledger::default(), "update a --dependents");
    assert_eq!(names(selection.keys()), ["a", "b", "c"]);
}

#[test]
fn force_applies_to_the_named_units_and_not_to_their_dependencies() {
    let today = declared("a -> b");
    let reasons = selected(&today, &deployed(&today), "update b --force").reasons;
    assert_eq!(Vec::from_iter(reasons.iter().map(|(key, it)| (key.as_str(), it.kind))), [("b", ReasonKind::Forced)]);
}

#[test]
fn a_destroy_takes_the_dependents_first_by_the_wiring_that_was_applied() {
    let ledger = deployed(&declared("a -> b -> c, d"));
    let selection = selected(&declared("b, c, a -> d"), &ledger, "destroy a");
    assert_eq!(names(&selection.destroy.keys), ["c", "b", "a"]);
    assert_eq!(selection.reasons["a"].kind, ReasonKind::Requested);
    assert_eq!((selection.reasons["c"].kind, &selection.reasons["c"].from), (ReasonKind::Dependent, &Some("b".into())));
}

#[test]
fn a_refresh_takes_only_what_it_names() {
    let today = declared("a -> b -> c");
    assert_eq!(names(selected(&today, &deployed(&today), "refresh b").keys()), ["b"]);
}

#[test]
fn a_destroy_or_a_recreate_of_the_whole_project_needs_all() {
    let today = declared("a -> b");
    let ledger = deployed(&today);
    for kind in ["destroy", "recreate"] {
        assert!(refused(&today, &ledger, kind).message.contains("`--all`"));
        assert_eq!(names(&selected(&today, &ledger, &format!("{kind} --all")).destroy.keys), ["b", "a"]);
    }
}

#[test]
fn an_unknown_key_is_refused_with_the_nearest_one() {
    let error = refused(&declared("database"), &Ledger::default(), "update databse");
    assert_eq!(error.code, ErrorCode::Refused);
    assert!(error.message.contains("did you mean `database`"), "{error}");
}

#[test]
fn an_orphan_is_removed_only_with_prune() {
    let (today, ledger) = (declared("a"), deployed(&declared("a, b, c")));
    let plain = selected(&today, &ledger, "update");
    assert_eq!(names(plain.keys()), ["a"]);
    assert!(plain.notes[0].contains("Orphans are left standing: b and c"), "{:?}", plain.notes);
    assert!(refused(&today, &ledger, "update b").message.contains("b is no longer in the blueprint"));
    assert_eq!(names(&selected(&today, &ledger, "update --prune").remove), ["b", "c"]);
    assert_eq!(names(&selected(&today, &ledger, "update b --prune").remove), ["b"]);
}

#[test]
fn a_composite_stands_for_its_children_and_one_that_it_has_dropped_is_removed_without_prune() {
    let group = |names| declared_with("other", json!({"g": {"type": "t.group", "args": {"names": names}}}));
    let selection = selected(&group(json!(["x"])), &deployed(&group(json!(["x", "y"]))), "update g");
    assert_eq!(names(&selection.update.keys), ["g.member.x"]);
    assert_eq!(names(&selection.remove), ["g.member.y"]);
}

#[test]
fn protection_comes_from_the_blueprint_and_for_an_orphan_from_its_record() {
    let (protected, unprotected) = (declared_with("a -> b", json!({"b": {"protect": true}})), declared("a -> b"));
    for line in ["destroy a", "recreate a"] {
        assert_eq!(refused(&protected, &deployed(&unprotected), line).code, ErrorCode::Protected);
        assert_eq!(names(&selected(&unprotected, &deployed(&protected), line).destroy.keys), ["b", "a"]);
    }
    assert_eq!(refused(&declared("a"), &deployed(&protected), "update --prune").code, ErrorCode::Protected);
}

#[test]
fn a_problem_refuses_only_an_update_that_takes_its_instance_and_cannot_ask() {
    let (today, ledger) = (declared_with("a", json!({"b": {"type": "t.other"}})), Ledger::default());
    assert_eq!(refused(&today, &ledger, "update").problems[0].kind, ProblemKind::MissingArg);
    assert_eq!(names(selected(&today, &ledger, "update a").keys()), ["a"]);
    assert_eq!(names(selected(&today, &ledger, "update --ask").keys()), ["a", "b"]);
}

#[test]
fn what_depends_on_a_composite_with_missing_args_is_deferred() {
    let today = declared_with("a, b", json!({"g": {"type": "t.group"}, "b": {"dependsOn": ["g"]}}));
    let selection = selected(&today, &Ledger::default(), "update --ask");
    assert_eq!(names(&selection.update.keys), ["a"]);
    assert_eq!([names(&selection.unexpanded), names(&selection.deferred)], [["g"], ["b"]]);
}

#[test]
fn a_changed_type_refuses_an_update_and_allows_a_recreate() {
    let today = declared_with("", json!({"a": {"type": "t.other", "args": {"size": 4}}}));
    let ledger = deployed(&declared("a"));
    assert!(refused(&today, &ledger, "update").message.contains("its type has changed"));
    let selection = selected(&today, &ledger, "recreate a");
    assert_eq!([names(&selection.destroy.keys), names(&selection.update.keys)], [["a"], ["a"]]);
}

#[test]
fn a_broken_blueprint_refuses_an_update_and_allows_a_destroy() {
    let broken = Declared { fault: Some(Error::new(ErrorCode::BrokenBlueprint, "broken")), ..Declared::default() };
    let ledger = deployed(&declared("a -> b"));
    assert_eq!(refused(&broken, &ledger, "update").code, ErrorCode::BrokenBlueprint);
    assert_eq!(names(&selected(&broken, &ledger, "destroy a").destroy.keys), ["b", "a"]);
}

#[test]
fn a_recreate_that_is_resumed_does_not_destroy_again_what_it_has_created() {
    let today = declared("a -> b");
    let mut ledger = deployed(&today);
    let first = selected(&today, &ledger, "recreate a");
    assert_eq!([names(&first.destroy.keys), names(&first.update.keys)], [["b", "a"], ["a", "b"]]);

    let (of, _) = first.recreation.unwrap();
    ledger.replace(&Key::from("b"), None);
    for (key, stage) in [("a", Stage::Done), ("b", Stage::ToCreate)] {
        ledger.set_recreation(&key.into(), Some(Recreation { of: of.clone(), stage }));
    }
    let resumed = selected(&today, &ledger, "recreate a");
    assert_eq!(names(&resumed.destroy.keys), [""; 0]);
    assert_eq!(names(&resumed.update.keys), ["a", "b"]);
}
