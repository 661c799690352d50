use std::collections::{BTreeMap, BTreeSet};

use wirebay_library::Key;
use wirebay_runner::{Entry, Event, Loss, LossKind, Object, Slot};

use super::{declared, deployed, edges};
use crate::planner::{RecordId, Replacements};

fn record(key: &str) -> RecordId {
    (Key::from(key), Slot::current("id"))
}

fn loss(key: &str, kind: LossKind, refusal: Option<&str>) -> (RecordId, Loss) {
    let (slot, resource, refusal) = (Slot::current("id"), "id".to_owned(), refusal.map(str::to_owned));
    (record(key), Loss { slot, resource, kind, certain: true, refusal, is_move: false, successor: None })
}

/// Each unit of `graph` has one object.
fn replacements<const N: usize>(graph: &str, losses: [(RecordId, Loss); N]) -> Replacements {
    let today = declared(graph);
    let mut ledger = deployed(&today);
    for key in today.graph.nodes.keys() {
        let recorded = Event::Recorded(Box::default(), Object::default());
        ledger.apply(key, Entry::Resource(Slot::current("id"), recorded)).unwrap();
    }
    Replacements::new(&ledger, BTreeMap::from(losses))
}

#[test]
fn the_replaced_dependents_of_a_delete_first_replacement_are_deleted_last_user_first() {
    let all = replacements("a -> b -> c, d", ["a", "b", "c", "d"].map(|key| loss(key, LossKind::DeleteFirst, None)));
    assert_eq!(all.with_dependents(), BTreeSet::from([record("a"), record("b")]));
    let cascade = all.cascade(&[record("a")], &[]);
    assert_eq!(edges(&cascade.steps), ["delete b < pass a", "delete c < delete b"]);
    assert_eq!(cascade.refusal, None);
}

#[test]
fn a_dependent_that_is_not_replaced_is_kept_and_passes_the_order_on() {
    let ends = replacements("a -> b -> c", ["a", "c"].map(|key| loss(key, LossKind::DeleteFirst, None)));
    assert_eq!(edges(&ends.cascade(&[record("a")], &[]).steps), ["delete c < pass b", "pass b < pass a"]);
}

#[test]
fn a_create_first_replacement_deletes_nothing_early() {
    let both = replacements("a -> b", [loss("a", LossKind::Retired, None), loss("b", LossKind::DeleteFirst, None)]);
    assert_eq!(both.with_dependents(), BTreeSet::new());
    assert_eq!(both.early().len(), 0);
}

#[test]
fn a_dependent_that_may_not_be_deleted_refuses_the_cascade() {
    let losses = [loss("a", LossKind::DeleteFirst, None), loss("b", LossKind::Retired, Some("b is protected"))];
    assert_eq!(replacements("a -> b", losses).cascade(&[record("a")], &[]).refusal.as_deref(), Some("b is protected"));
}
