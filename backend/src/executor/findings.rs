//! What a preview finds unit by unit, and what follows from all of it together.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use wirebay_library::{Key, ReplaceOrder};
use wirebay_runner::{Loss, LossKind, Objection, Rename};

use super::{Section, plan::Deletes};
use crate::{
    ledger::Ledger,
    model::{Action, Step},
    planner::{RecordId, Replacements, Selection},
    util::text::listed,
};

/// What a preview has found so far.
#[derive(Default)]
pub(super) struct Findings {
    pub steps: HashMap<(Section, Key), Step>,
    pub objections: Vec<Objection>,
    /// By each unit that has had an update.
    pub losses: HashMap<Key, Vec<Loss>>,
    pub renames: HashMap<Key, Vec<Rename>>,
    /// The units whose sweep would go through, and the order of all sweeps.
    pub swept: HashSet<Key>,
    pub sweep_order: Vec<Key>,
    /// Units that would write, or that follow one that would.
    pub pending: HashSet<Key>,
    /// Units that would fail, and those that follow such a one.
    pub failing: HashSet<Key>,
    pub blocked: HashSet<Key>,
    pub adoptions: BTreeMap<(Key, String), String>,
    pub generated: BTreeSet<(Key, String)>,
}

impl Findings {
    pub(super) fn deletes(&self) -> Deletes {
        let mut deletes = Deletes::new();
        for step in self.steps.values() {
            for resource in &step.resources {
                let lost = Some(resource.action).filter(|it| matches!(it, Action::Destroy | Action::Replace));
                for action in lost.into_iter().chain(resource.reboots().then_some(Action::Update)) {
                    deletes.entry(step.key.clone()).or_default().insert((resource.name.clone(), action));
                }
            }
        }
        deletes
    }

    /// What the updates would delete, and what the sweeps that nothing holds back would.
    pub(super) fn losses(&mut self, ledger: &Ledger, selection: &Selection) -> BTreeMap<RecordId, Loss> {
        for key in &self.swept {
            let Some(unit) = ledger.record(key) else { continue };
            let gone = unit.resources.iter().filter(|(slot, _)| slot.is_retired() || selection.remove.contains(key));
            let losses = gone.filter_map(|(slot, it)| Loss::of_sweep(unit, (slot, it), slot.clone(), it.spec.guard));
            self.losses.entry(key.clone()).or_insert_with(|| losses.collect());
        }
        let losses = self.losses.drain().flat_map(|(key, losses)| losses.into_iter().map(move |it| (key.clone(), it)));
        let goes =
            |(key, loss): &(Key, Loss)| loss.kind == LossKind::DeleteFirst || !loss.certain || self.swept.contains(key);
        // A unit that would not get its turn could not make again what is deleted early.
        let can_follow = |(key, loss): &(Key, Loss)| !self.blocked.contains(key) || loss.refusal.is_some();
        losses.filter(goes).filter(can_follow).map(|(key, loss)| ((key, loss.slot.clone()), loss)).collect()
    }

    /// A record that another resource takes over is lost only if that one replaces it.
    pub(super) fn follow_handover(
        &self,
        losses: &mut BTreeMap<RecordId, Loss>,
        ledger: &Ledger,
        (holder, identity): &(Key, String),
        (taker, name): &(Key, String),
    ) {
        let mut records = ledger.record(holder).into_iter().flat_map(|record| &record.resources);
        let Some((slot, _)) = records.find(|(_, it)| it.identity() == Some(identity)) else { return };
        let id = (holder.clone(), slot.clone());
        losses.remove(&id);
        let mut steps = self.steps.get(&(Section::Update, taker.clone())).into_iter().flat_map(|step| &step.resources);
        if let Some(step) = steps.find(|it| it.name == *name && it.action == Action::Replace && !it.retained) {
            let kind =
                if step.order == Some(ReplaceOrder::DeleteFirst) { LossKind::DeleteFirst } else { LossKind::Retired };
            let (slot, resource) = (slot.clone(), slot.name.clone());
            losses.insert(
                id,
                Loss { slot, resource, kind, certain: !step.possible, refusal: None, is_move: false, successor: None },
            );
        }
    }

    /// The steps, in the order that a plan lists them.
    pub(super) fn listed(&mut self, selection: &Selection) -> Vec<Step> {
        let sections = [
            (Section::Refresh, &selection.refresh.keys),
            (Section::Destroy, &selection.destroy.keys),
            (Section::Update, &selection.update.keys),
            (Section::Sweep, &self.sweep_order),
        ];
        let mut steps = Vec::new();
        for (section, key) in
            sections.into_iter().flat_map(|(section, keys)| keys.iter().map(move |key| (section, key)))
        {
            let Some(mut step) = self.steps.remove(&(section, key.clone())) else { continue };
            if matches!(section, Section::Update | Section::Destroy) {
                step.merge_sweep(self.steps.remove(&(Section::Sweep, key.clone())));
            }
            steps.push(step);
        }
        steps
    }
}

/// A new resource that has the id of a doomed object among its settings will find its name taken, and may take that object over.
pub(super) fn show_takeovers(steps: &mut [Step], replacements: &Replacements, ledger: &Ledger) {
    let left =
        replacements.losses().iter().filter(|(_, loss)| loss.kind == LossKind::Retired && loss.successor.is_none());
    let records = left.filter_map(|((key, slot), _)| Some((key, slot, ledger.record(key)?.resources.get(slot)?)));
    let holders: HashMap<_, _> =
        records.filter_map(|(key, slot, it)| Some(((it.spec.resource_type.as_str(), it.id()?), (key, slot)))).collect();
    for resource in steps.iter_mut().flat_map(|step| &mut step.resources).filter(|it| it.action == Action::Create) {
        let mut given = resource.changes.iter().filter_map(|change| change.after.as_str());
        if let Some((key, slot)) = given.find_map(|text| holders.get(&(resource.resource_type.as_str(), text))) {
            resource.notes.push(format!(
                "{} of {key} may have its name: if so, and that fits, it is taken over and not deleted",
                slot.name
            ));
        }
    }
}

/// Says which dependents go before a delete-first replacement, and who is left using it. A replacement that was only possible
/// is certain then, so this returns the objections to those.
pub(super) fn show_early_deletes(steps: &mut [Step], replacements: &Replacements, ledger: &Ledger) -> Vec<Objection> {
    let early = replacements.early();
    let roots: HashMap<_, _> = early.iter().map(|[(id, loss), root]| ((&id.0, &loss.resource), *root)).collect();
    let (goes_early, mut users): (HashSet<_>, _) = (roots.keys().map(|(key, _)| *key).collect(), None);
    for Step { key, resources, .. } in steps {
        for resource in resources.iter_mut().filter(|it| matches!(it.action, Action::Replace | Action::Destroy)) {
            if let Some(((unit, _), root)) = roots.get(&(&*key, &resource.name)) {
                if resource.action == Action::Replace {
                    (resource.possible, resource.order) = (false, Some(ReplaceOrder::DeleteFirst));
                    resource.notes.iter_mut().for_each(|note| *note = note.replacen("may be replaced", "replaced", 1));
                }
                resource.notes.push(format!("it is deleted before {} of {unit}, which it depends on", root.resource));
            }
            if resource.order == Some(ReplaceOrder::DeleteFirst) {
                let users = users.get_or_insert_with(|| ledger.users()).get(key).into_iter().flatten();
                let users: Vec<_> = users.filter(|user| !goes_early.contains(user)).collect();
                if !users.is_empty() {
                    resource.notes.push(format!("it is deleted first, while still used by {}", listed(&users)));
                }
            }
        }
    }
    early.into_iter().filter_map(|[(_, loss), _]| loss.refusal.clone()).map(Objection::Protected).collect()
}
