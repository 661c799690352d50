//! The right world, worked out from a configuration alone, and the rule that holds Wirebay to tofu's result.

use serde::{Deserialize, Serialize};

use super::{
    config::{Resource, Slot},
    history::Step,
};
use crate::support::world::{Object, Store};

/// What one tool did in one step.
#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct Outcome {
    pub code: Option<i32>,
    pub output: String,
    pub world: Store,
}

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Violation {
    SucceededWithWrongWorld,
    Refused,
    Failed,
    DeletedWhatTofuKept,
    LeftUnitsUnsettled,
}

/// An object in the form that is the same in every world: with names in place of ids.
fn portable(object: &Object, store: &Store) -> Object {
    let name_of = |id: &String| match store.position(&object.account, id) {
        Some(at) => store.objects[at].name.clone(),
        None => format!("the missing {id}"),
    };
    let (parent, link) = (object.parent.as_ref().map(name_of), object.link.as_ref().map(name_of));
    Object { id: String::new(), incarnation: 0, revision: 0, parent, link, ..object.clone() }
}

fn expected(step: &Step) -> Vec<Object> {
    let object = |resource: &Resource| {
        let target = |slot| resource.references.get(&slot).map(|it| &step.config.resources[&it.target]);
        Object {
            account: "main".to_owned(),
            type_name: resource.type_name.to_owned(),
            name: resource.name.clone(),
            parent: target(Slot::Parent).map(|parent| parent.name.clone()),
            link: target(Slot::Link).map(|linked| linked.name.clone()),
            edition: Some(target(Slot::Edition).map_or(&resource.edition, |source| &source.value).clone()),
            value: Some(resource.value.clone()),
            must_be_empty: Some(resource.must_be_empty),
            password: resource.password.clone(),
            key: resource.key.clone(),
            ..Object::default()
        }
    };
    step.config.resources.values().filter(|_| !step.destroys).map(object).collect()
}

/// How a world differs from the right one.
pub(super) fn differences(step: &Step, store: &Store) -> Vec<String> {
    let mut found: Vec<_> = store.objects.iter().map(|object| portable(object, store)).collect();
    let mut missing = expected(step);
    missing.retain(|wanted| found.iter().position(|object| object == wanted).map(|at| found.remove(at)).is_none());

    let mut differences = Vec::new();
    for wanted in missing {
        let Some(at) = found.iter().position(|object| object.name == wanted.name) else {
            differences.push(format!("{} is missing", wanted.name));
            continue;
        };
        let [is, should] = [&found.remove(at), &wanted].map(|object| serde_json::to_value(object).unwrap());
        let wrong = is.as_object().unwrap().iter().filter(|(field, value)| should[field] != **value);
        differences.extend(wrong.map(|(field, is)| format!("{} has {field} {is}, not {}", wanted.name, should[field])));
    }
    differences.extend(found.iter().map(|object| format!("{} is left over", object.name)));
    differences
}

/// Follows one history, and knows which object of tofu's world is which of Wirebay's.
#[derive(Default)]
pub(super) struct Judge {
    /// A name, with its incarnation in tofu's world and in Wirebay's.
    pairs: Vec<(String, u32, u32)>,
}

impl Judge {
    /// `unsettled` lists the units whose status is not the one that a successful step leaves.
    pub(super) fn check(
        &mut self,
        step: &Step,
        tofu: &Outcome,
        wirebay: &Outcome,
        unsettled: impl FnOnce() -> Vec<String>,
    ) -> Result<(), (Violation, Vec<String>)> {
        let wrong = differences(step, &wirebay.world);
        if wirebay.code == Some(0) && !wrong.is_empty() {
            return Err((Violation::SucceededWithWrongWorld, wrong));
        }
        if differences(step, &tofu.world).is_empty() {
            match wirebay.code {
                Some(0) => {}
                Some(2) => return Err((Violation::Refused, wrong)),
                _ => return Err((Violation::Failed, wrong)),
            }
            let has = |outcome: &Outcome, wanted| outcome.world.objects.iter().any(|it| it.incarnation == wanted);
            let lost = self.pairs.iter().filter(|(_, theirs, ours)| has(tofu, *theirs) && !has(wirebay, *ours));
            require_none(Violation::DeletedWhatTofuKept, lost.map(|(name, ..)| name.clone()).collect())?;
            require_none(Violation::LeftUnitsUnsettled, unsettled())?;
            self.pairs.clear();
            self.pair(&tofu.world, &wirebay.world, |_, _| true);
        } else {
            // The tools stop at different points, so one name may mean the old object here and the new one there.
            self.pair(&tofu.world, &wirebay.world, |store, object| {
                let is_new = store.log.iter().any(|it| it.action == "create" && it.incarnation == object.incarnation);
                is_new && !object.half_made
            });
        }
        Ok(())
    }

    fn pair(&mut self, tofu: &Store, wirebay: &Store, counts: impl Fn(&Store, &Object) -> bool) {
        for theirs in tofu.objects.iter().filter(|object| counts(tofu, object)) {
            let ours = wirebay.objects.iter().find(|object| object.name == theirs.name && counts(wirebay, object));
            self.pairs.extend(ours.map(|ours| (theirs.name.clone(), theirs.incarnation, ours.incarnation)));
        }
    }
}

fn require_none(violation: Violation, found: Vec<String>) -> Result<(), (Violation, Vec<String>)> {
    if found.is_empty() { Ok(()) } else { Err((violation, found)) }
}

#[test]
fn the_judge_finds_each_kind_of_violation() {
    let step = super::history::generate(0, super::history::Scope::Additions).remove(0);
    let mut right = Outcome { code: Some(0), ..Outcome::default() };
    for (object, incarnation) in expected(&step).into_iter().zip(1..) {
        right.world.objects.push(Object { id: object.name.clone(), incarnation, ..object });
    }
    let verdict = |tofu: &Outcome, change: fn(&mut Outcome), unsettled: &[&str]| {
        let (mut judge, mut ours) = (Judge::default(), right.clone());
        judge.check(&step, &right, &right, Vec::new).unwrap();
        change(&mut ours);
        judge.check(&step, tofu, &ours, || unsettled.iter().map(|&key| key.to_owned()).collect()).err().map(|it| it.0)
    };
    let half_made: fn(&mut Outcome) = |it| it.world.objects[0].half_made = true;
    assert_eq!(verdict(&right, |_| (), &[]), None);
    assert_eq!(verdict(&right, half_made, &[]), Some(Violation::SucceededWithWrongWorld));
    assert_eq!(verdict(&right, |it| it.code = Some(1), &[]), Some(Violation::Failed));
    assert_eq!(verdict(&right, |it| it.world.objects[0].incarnation = 99, &[]), Some(Violation::DeletedWhatTofuKept));
    assert_eq!(verdict(&right, |_| (), &["a"]), Some(Violation::LeftUnitsUnsettled));

    let wrong = Outcome::default();
    assert_eq!(verdict(&wrong, |it| it.code = Some(1), &[]), None);
    assert_eq!(verdict(&wrong, half_made, &[]), Some(Violation::SucceededWithWrongWorld));
}
