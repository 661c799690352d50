//! Rollouts: the copies of a `forEach` child in batches. They order steps only, and make no copy depend on another.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use wirebay_library::{Graph, Key, Rollout};

use super::{Order, Replacements};
use crate::{Error, ErrorCode, model::Step, util::text::listed};

/// One rollout within an operation.
#[derive(Clone, Debug)]
pub(crate) struct Batches {
    pub rollout: Rollout,
    /// The units of each batch, in the order in which the batches run. There are at least two.
    pub units: Vec<Vec<Key>>,
}

/// The copies that `key` is or lies in, each with its rollout.
pub(crate) fn copies_above<'a>(graph: &'a Graph, key: &'a Key) -> impl Iterator<Item = (&'a Key, &'a Rollout)> {
    let nodes = key.lineage().filter_map(|above| graph.nodes.get(above));
    nodes.filter_map(|node| Some((&node.key, node.rollout.as_ref()?)))
}

/// Cuts the units of `order` that `takes` accepts into batches. A copy comes after those that it depends on.
pub(crate) fn batches(graph: &Graph, order: &Order, takes: impl Fn(&Key) -> bool) -> Result<Vec<Batches>, Error> {
    let mut rollouts = BTreeMap::<&Rollout, BTreeMap<&Key, Vec<&Key>>>::new();
    for key in order.keys.iter().filter(|key| takes(key)) {
        for (copy, rollout) in copies_above(graph, key) {
            rollouts.entry(rollout).or_default().entry(copy).or_default().push(key);
        }
    }
    rollouts.retain(|rollout, copies| copies.len() > rollout.batch);
    if rollouts.is_empty() {
        return Ok(Vec::new());
    }
    let mut followers = HashMap::<Key, Vec<Key>>::new();
    for (key, later) in order.keys.iter().zip(&order.followers) {
        followers.insert(key.clone(), later.iter().map(|at| order.keys[*at].clone()).collect());
    }
    let mut all = Vec::new();
    for (rollout, copies) in rollouts {
        let sorted = sorted_copies(rollout, &copies, &followers)?;
        let units_of = |batch: &[Key]| batch.iter().flat_map(|copy| &copies[copy]).map(|key| (*key).clone()).collect();
        let units: Vec<Vec<Key>> = sorted.chunks(rollout.batch).map(units_of).collect();
        // The order of the next rollouts must agree with this one's gates.
        for (number, pair) in units.windows(2).enumerate() {
            let gate = Key::from(format!("{} {number}", rollout.child));
            pair[0].iter().for_each(|key| followers.entry(key.clone()).or_default().push(gate.clone()));
            followers.insert(gate, pair[1].clone());
        }
        all.push(Batches { rollout: rollout.clone(), units });
    }
    Ok(all)
}

/// The copies by key, but each after those that one of its units waits for.
fn sorted_copies(
    rollout: &Rollout,
    copies: &BTreeMap<&Key, Vec<&Key>>,
    followers: &HashMap<Key, Vec<Key>>,
) -> Result<Vec<Key>, Error> {
    let copy_of: HashMap<&Key, &Key> =
        copies.iter().flat_map(|(copy, units)| units.iter().map(move |unit| (*unit, *copy))).collect();
    let mut edges = BTreeSet::new();
    // The units outside the copies from which no copy is reached. They are searched only once.
    let mut dead_ends = HashSet::<&Key>::new();
    for (copy, units) in copies {
        let (mut stack, mut seen, mut leads_back) = (units.clone(), HashSet::new(), false);
        while let Some(key) = stack.pop() {
            for later in followers.get(key).into_iter().flatten().filter(|later| !dead_ends.contains(later)) {
                match copy_of.get(later) {
                    Some(other) => {
                        leads_back |= other != copy || !copy_of.contains_key(key);
                        edges.extend((other != copy).then_some((*copy, *other)));
                    }
                    None if seen.insert(later) => stack.push(later),
                    None => {}
                }
            }
        }
        dead_ends.extend(seen.into_iter().filter(|_| !leads_back));
    }
    let keys: Vec<_> = copies.keys().map(|copy| (*copy).clone()).collect();
    let order = Order::new(&keys, edges.iter().copied());
    if order.followers.iter().map(Vec::len).sum::<usize>() < edges.len() {
        let message = format!(
            "the copies of {} wait for one another in a circle, so no batch could finish before the next starts; \
             change their wires, or take out the `rollout`",
            rollout.child
        );
        return Err(Error::new(ErrorCode::Refused, message));
    }
    Ok(order.keys)
}

impl Batches {
    /// For a plan that changes more than one batch: the units of each.
    pub(crate) fn note(&self, steps: &[Step]) -> Option<String> {
        let planned: HashSet<_> = steps.iter().map(|step| &step.key).collect();
        let changed = self.units.iter().map(|units| Vec::from_iter(units.iter().filter(|key| planned.contains(key))));
        let changed: Vec<_> = changed.filter(|units| !units.is_empty()).collect();
        let Rollout { child, batch } = &self.rollout;
        let (count, first) = (changed.len(), changed.first()?);
        (count > 1).then(|| {
            format!("{child} is rolled out {batch} at a time, in {count} batches. The first is {}.", listed(first))
        })
    }

    /// Why `cause` cannot be replaced.
    pub(crate) fn refusal(&self, cause: &Key) -> String {
        let Rollout { child, batch } = &self.rollout;
        format!(
            "{cause} is deleted before it is made again, and copies of {child} would be deleted with it ahead of their \
             batch, though its rollout changes {batch} at a time; recreate {cause}, or raise the `batch`"
        )
    }
}

/// Refuses a delete-first replacement that is sure to take down more than one batch of a rollout.
pub(crate) fn refuse_wide_deletes(rollouts: &[Batches], replacements: &Replacements) -> Result<(), Error> {
    if rollouts.is_empty() {
        return Ok(());
    }
    let mut deleted = BTreeMap::<&Key, HashSet<&Key>>::new();
    for [((dependent, _), _), ((cause, _), _)] in replacements.early() {
        deleted.entry(cause).or_default().extend([cause, dependent]);
    }
    for (cause, units) in deleted.iter().filter(|(_, units)| units.len() > 1) {
        let is_hit = |batch: &&Vec<Key>| batch.iter().any(|key| units.contains(key));
        if let Some(batches) = rollouts.iter().find(|batches| batches.units.iter().filter(is_hit).count() > 1) {
            return Err(Error::new(ErrorCode::Refused, batches.refusal(cause)));
        }
    }
    Ok(())
}
