//! Which units an operation takes, and in what order.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use wirebay_library::{Digest, Hasher, Key, MovedFrom, Problem, ProblemKind, SecretOrigin, nearest};
use wirebay_runner::{BUILT_IN, UnitRecord};

use super::{
    DeclarationStatus, Declared, Order, SelectedAction, action, renewal,
    rollout::{self, Batches},
};
use crate::{
    Error, ErrorCode,
    ledger::{Ledger, Stage},
    model::{OperationRequest, OperationType, Reason, ReasonKind},
    util::text::listed,
};

#[derive(Clone, Debug, Default)]
pub(crate) struct Selection {
    /// Dependents first.
    pub destroy: Order,
    /// Dependencies first.
    pub update: Order,
    pub refresh: Order,
    /// Composites whose missing args are to be asked for. They have no children until then.
    pub unexpanded: Vec<Key>,
    /// The units downstream of an unexpanded composite. They are left out of `update`.
    pub deferred: Vec<Key>,
    /// Dropped children and pruned orphans. They are deleted after the updates, once nothing uses them.
    pub remove: BTreeSet<Key>,
    /// Why a unit is destroyed or removed, or is updated though it is not outdated.
    pub reasons: HashMap<Key, Reason>,
    /// For a recreate: a digest of the keys named, and its units.
    pub recreation: Option<(Digest, BTreeSet<Key>)>,
    /// The units whose certificates are renewed, whether or not they are due.
    pub renew: BTreeSet<Key>,
    /// The rollouts among the updates.
    pub rollouts: Vec<Batches>,
    /// Set for an action, which takes nothing else.
    pub action: Option<SelectedAction>,
    pub notes: Vec<String>,
}

impl Selection {
    pub(crate) fn keys(&self) -> BTreeSet<&Key> {
        [&self.destroy, &self.update, &self.refresh]
            .into_iter()
            .flat_map(|it| &it.keys)
            .chain(&self.deferred)
            .chain(&self.remove)
            .chain(self.action.as_ref().map(|action| &action.key))
            .collect()
    }
}

fn refused(message: String) -> Error {
    Error::new(ErrorCode::Refused, message)
}

pub(crate) fn select(declared: &Declared, ledger: &Ledger, request: &OperationRequest) -> Result<Selection, Error> {
    let kind = request.kind;
    if request.options.due {
        return Selector { declared, ledger, request, selection: Selection::default() }.renew_due();
    }
    if request.action.is_some() {
        return action::select(declared, ledger, request);
    }
    if let Some(fault) = &declared.fault
        && matches!(kind, OperationType::Update | OperationType::Recreate)
    {
        let code = if fault.code == ErrorCode::NotFound { ErrorCode::Refused } else { fault.code };
        return Err(Error { code, ..fault.clone() });
    }
    let whole = request.instance_ids.is_empty();
    if whole && !request.options.all && matches!(kind, OperationType::Destroy | OperationType::Recreate) {
        return Err(refused(format!(
            "name the instances to {kind}, or set `all` (`--all`) to {kind} the whole project"
        )));
    }
    let mut selector = Selector { declared, ledger, request, selection: Selection::default() };
    let named = selector.named()?;
    match kind {
        OperationType::Update if request.options.renew => selector.renew()?,
        _ if request.options.renew => {
            return Err(refused(format!("`renew` is an option of an update, not of a {kind}")));
        }
        OperationType::Refresh => selector.selection.refresh = Order::new(&selector.units_among(&named), []),
        OperationType::Destroy => {
            let destroyed = selector.with_dependents(&named);
            selector.destroy(&destroyed)?;
        }
        OperationType::Update => selector.update(&named)?,
        OperationType::Recreate => selector.recreate(&named)?,
        OperationType::Action => return action::select(declared, ledger, request),
    }
    // An update that only comes across a blocked unit fails that unit, and goes on with the other branches.
    let Selection { destroy, update, .. } = &selector.selection;
    let asked_for = update.keys.iter().filter(|key| !whole && named.contains(*key));
    destroy.keys.iter().chain(asked_for).try_for_each(|key| ledger.require_unblocked(key))?;
    Ok(selector.selection)
}

struct Selector<'a> {
    declared: &'a Declared,
    ledger: &'a Ledger,
    request: &'a OperationRequest,
    selection: Selection,
}

/// Adds to `keys` all that is reachable through `next`. `found` gets each new key and the key that led to it.
pub(crate) fn add_reachable<'a, I: IntoIterator<Item = &'a Key>>(
    keys: &mut BTreeSet<Key>,
    next: impl Fn(&Key) -> I,
    mut found: impl FnMut(&Key, &Key),
) {
    let mut stack: Vec<_> = keys.iter().cloned().collect();
    while let Some(key) = stack.pop() {
        for reached in next(&key) {
            if keys.insert(reached.clone()) {
                found(reached, &key);
                stack.push(reached.clone());
            }
        }
    }
}

impl Selector<'_> {
    /// The declared and the recorded keys that the request names, or that lie below one that it names.
    fn named(&self) -> Result<BTreeSet<Key>, Error> {
        let nodes = &self.declared.graph.nodes;
        let recorded = self.ledger.records().filter(|(key, it)| it.is_deployed() || nodes.contains_key(*key));
        let known = || nodes.keys().chain(recorded.clone().map(|(key, _)| key));
        let mut wanted: BTreeMap<_, _> = self.request.instance_ids.iter().map(|key| (key.as_str(), false)).collect();
        let mut named = BTreeSet::new();
        for key in known() {
            let hits = key.lineage().filter_map(|above| wanted.get_mut(above).map(|seen| *seen = true)).count();
            if hits > 0 || wanted.is_empty() {
                named.insert(key.clone());
            }
        }
        match wanted.into_iter().find(|(_, seen)| !seen) {
            Some((key, _)) => {
                Err(refused(format!("the project has no instance `{key}`{}", nearest(key, known().map(Key::as_str)))))
            }
            None => Ok(named),
        }
    }

    fn units_among(&self, keys: &BTreeSet<Key>) -> Vec<Key> {
        let is_unit = |key: &&Key| self.declared.graph.unit(key).is_some() || self.ledger.record(key).is_some();
        keys.iter().filter(is_unit).cloned().collect()
    }

    fn declaration_status(&self, key: &Key) -> Option<DeclarationStatus> {
        self.ledger
            .record(key)
            .filter(|it| it.is_deployed())
            .map(|record| self.declared.declaration_status(key, record))
    }

    /// The named keys, and their transitive dependents by the applied wiring.
    fn with_dependents(&mut self, named: &BTreeSet<Key>) -> BTreeSet<Key> {
        let users = self.ledger.users();
        let reasons = &mut self.selection.reasons;
        let requested = Reason::new(ReasonKind::Requested, format!("the {} names it", self.request.kind));
        reasons.extend(named.iter().map(|key| (key.clone(), requested.clone())));
        let mut destroyed = named.clone();
        add_reachable(
            &mut destroyed,
            |key| users.get(key).into_iter().flatten(),
            |user, key| {
                let reason = Reason::new(ReasonKind::Dependent, format!("it is deployed on top of {key}"));
                reasons.insert(user.clone(), reason.involving(key));
            },
        );
        destroyed
    }

    fn destroy(&mut self, destroyed: &BTreeSet<Key>) -> Result<(), Error> {
        let keys = self.units_among(destroyed);
        self.check_protection(&keys)?;
        let records = keys.iter().filter_map(|key| Some((key, self.ledger.record(key)?)));
        let edges =
            records.flat_map(|(key, record)| record.upstream().into_iter().map(move |upstream| (key, upstream)));
        self.selection.destroy = Order::new(&keys, edges);
        Ok(())
    }

    fn check_protection<'k>(&self, destroyed: impl IntoIterator<Item = &'k Key>) -> Result<(), Error> {
        let deployed = destroyed.into_iter().filter_map(|key| Some((key, self.ledger.record(key)?)));
        let protected = deployed.filter(|(key, it)| it.is_deployed() && self.declared.is_protected(key, Some(it)));
        let has_objects = |it: &UnitRecord| {
            it.resources.is_empty() || it.resources.values().any(|it| BUILT_IN.stands_for_object(&it.spec))
        };
        let keys: Vec<_> = protected.filter(|(_, it)| has_objects(it)).map(|(key, _)| key).collect();
        let remedy = match keys.iter().all(|key| self.declared.graph.nodes.contains_key(*key)) {
            true => "turn protection off first",
            false => "what is no longer declared must be put back and updated with its protection off, or forgotten",
        };
        let verb = if keys.len() == 1 { "is" } else { "are" };
        match keys.is_empty() {
            true => Ok(()),
            false => Err(Error::new(
                ErrorCode::Protected,
                format!("{} {verb} protected, and would be destroyed; {remedy}", listed(&keys)),
            )),
        }
    }

    fn update(&mut self, named: &BTreeSet<Key>) -> Result<(), Error> {
        let options = self.request.options;
        let is_orphan = |key: &&Key| self.declaration_status(key) == Some(DeclarationStatus::Orphan);
        let orphans: Vec<_> = self.ledger.deployed().map(|(key, _)| key).filter(is_orphan).cloned().collect();
        let named_orphans: Vec<_> = orphans.iter().filter(|key| named.contains(*key)).cloned().collect();
        let mut remove: BTreeSet<_> = named
            .iter()
            .filter(|key| self.declaration_status(key) == Some(DeclarationStatus::Dropped))
            .cloned()
            .collect();
        if options.prune {
            remove.extend(if named_orphans.is_empty() { &orphans } else { &named_orphans }.iter().cloned());
        } else if !self.request.instance_ids.is_empty() && !named_orphans.is_empty() {
            let keys = listed(&named_orphans);
            return Err(refused(format!(
                "{keys} is no longer in the blueprint; destroy it, or update with `prune` (`--prune`)"
            )));
        }
        let standing: Vec<_> = orphans.iter().filter(|key| !remove.contains(*key)).collect();
        if !standing.is_empty() {
            let keys = listed(&standing);
            self.selection
                .notes
                .push(format!("Orphans are left standing: {keys}. Update with `prune` (`--prune`), or destroy them."));
        }
        self.check_protection(&remove)?;
        let removed = Reason::new(ReasonKind::Removed, "it is no longer declared");
        self.selection.reasons.extend(remove.iter().map(|key| (key.clone(), removed.clone())));
        self.selection.remove = remove;
        if options.force {
            let forced = Reason::new(ReasonKind::Forced, "it is forced");
            let units = named.iter().filter(|key| self.declared.graph.unit(key).is_some());
            self.selection.reasons.extend(units.map(|key| (key.clone(), forced.clone())));
        }
        self.take_for_update(named.clone(), &BTreeSet::new())
    }

    /// Takes the certificates, and what is deployed on top of them. It removes no unit.
    fn renew(&mut self) -> Result<(), Error> {
        if self.request.options.force || self.request.options.prune {
            return Err(refused("`renew` does not go with `force` or `prune`".to_owned()));
        }
        self.selection.renew = renewal::units_to_renew(self.declared, self.ledger, &self.request.instance_ids)?;
        let (mut keys, users) = (self.selection.renew.clone(), self.ledger.users());
        add_reachable(&mut keys, |key| users.get(key).into_iter().flatten(), |_, _| {});
        keys.retain(|key| self.declared.graph.unit(key).is_some());
        self.take_for_update(keys, &BTreeSet::new())
    }

    /// Takes the units that need a renewal and their users. Only those get a reason, and no other unit runs.
    fn renew_due(mut self) -> Result<Selection, Error> {
        let keys = self.declared.due_units(self.ledger, &self.request.instance_ids);
        if keys.is_empty() {
            return Err(Error::new(ErrorCode::Busy, "no renewal is due, or another operation has just run it"));
        }
        let reason = Reason::new(ReasonKind::RenewalDue, "a renewal is due");
        self.selection.reasons.extend(keys.iter().map(|key| (key.clone(), reason.clone())));
        self.take_for_update(keys, &BTreeSet::new())?;
        Ok(self.selection)
    }

    /// Takes the declared units among `keys` and all that they depend on. Those in `destroyed` will have no record by then.
    fn take_for_update(&mut self, mut keys: BTreeSet<Key>, destroyed: &BTreeSet<Key>) -> Result<(), Error> {
        let graph = &*self.declared.graph;
        let upstream = |key: &Key| graph.unit(key).map(|unit| unit.wiring.upstream()).unwrap_or_default();
        let add_downstream = |keys: &mut BTreeSet<Key>| {
            let mut downstream = HashMap::<_, Vec<_>>::new();
            for key in graph.nodes.keys() {
                upstream(key).into_iter().for_each(|upstream| downstream.entry(upstream).or_default().push(key));
            }
            add_reachable(keys, |key| downstream.get(key).into_iter().flatten().copied(), |_, _| {});
        };
        if self.request.options.dependents {
            add_downstream(&mut keys);
        }
        add_reachable(&mut keys, upstream, |_, _| {});
        self.check_problems(&keys, destroyed)?;
        let taken = || graph.nodes.values().filter(|node| keys.contains(&node.key));
        if !graph.providers.is_empty() {
            self.declared.shared.require_values(taken(), self.request.kind)?;
        }
        let unexpanded = taken().filter(|node| node.is_unexpanded());
        self.selection.unexpanded = unexpanded.map(|node| node.key.clone()).collect();
        let mut behind = BTreeSet::from_iter(self.selection.unexpanded.iter().cloned());
        if !behind.is_empty() {
            add_downstream(&mut behind);
        }
        let units = taken().filter(|node| node.unit().is_some()).map(|node| node.key.clone());
        let (deferred, units): (Vec<_>, Vec<_>) = units.partition(|key| behind.contains(key));
        self.selection.deferred = deferred;
        let edges = units.iter().flat_map(|key| upstream(key).into_iter().map(move |upstream| (upstream, key)));
        self.selection.update = Order::new(&units, edges);
        self.selection.rollouts = rollout::batches(graph, &self.selection.update, |_| true)?;
        Ok(())
    }

    fn check_problems(&self, keys: &BTreeSet<Key>, destroyed: &BTreeSet<Key>) -> Result<(), Error> {
        let graph = &*self.declared.graph;
        let involved: BTreeSet<_> = keys.iter().flat_map(Key::lineage).collect();
        let mut problems = graph.problems.clone();
        for node in graph.nodes.values().filter(|node| involved.contains(node.key.as_str())) {
            let from_env = || self.declared.missing_secrets(node).any(|(_, it)| matches!(it, SecretOrigin::Env { .. }));
            let instance = self.declared.blueprint.instances.get(node.key.as_str());
            let moves_children = || instance.is_some_and(|it| matches!(it.moved_from, Some(MovedFrom::Children(_))));
            let can_ask = |problem: &Problem| match problem.kind {
                // A recreate is checked, and records are moved, before anything runs. Both need the children.
                ProblemKind::MissingArg => {
                    node.parent.is_none() && (node.unit().is_some() || (destroyed.is_empty() && !moves_children()))
                }
                ProblemKind::MissingSecret => !from_env(),
                _ => false,
            };
            let own = self.declared.problems(node).into_iter();
            problems.extend(own.filter(|problem| !(self.request.options.ask && can_ask(problem))));
        }
        let deployed = self.ledger.deployed().filter(|(key, _)| !destroyed.contains(*key));
        let retyped = self.declared.retyped(deployed).filter(|(key, _)| involved.contains(key.as_str()));
        problems.extend(retyped.map(|(_, problem)| problem));
        problems.retain(Problem::is_error);
        // Children that share a composite's secret each find it missing.
        let mut seen = BTreeSet::new();
        problems.retain(|problem| seen.insert(problem.to_string()));
        let cause = match problems.as_slice() {
            [] => return Ok(()),
            [problem] => problem.to_string(),
            [first, more @ ..] => format!("{first} (and {} more)", more.len()),
        };
        Err(refused(format!("cannot {}: {cause}", self.request.kind)).with_problems(problems))
    }

    fn recreate(&mut self, named: &BTreeSet<Key>) -> Result<(), Error> {
        let ids: BTreeSet<_> = self.request.instance_ids.iter().collect();
        let of = ids.into_iter().fold(&mut Hasher::default(), |hasher, key| hasher.bytes(key.as_str())).finish();
        let mut earlier: BTreeMap<_, _> =
            self.ledger.recreations().iter().filter(|(_, it)| it.of == of).map(|(key, it)| (key, it.stage)).collect();
        if earlier.values().all(|stage| *stage == Stage::Done) {
            earlier.clear();
        } else {
            self.selection.notes.push("This resumes a recreate that did not finish.".to_owned());
        }
        let is_past = |key: &Key| earlier.get(key).is_some_and(|stage| *stage != Stage::ToDestroy);
        let to_destroy = named.iter().chain(earlier.keys().copied()).filter(|key| !is_past(key)).cloned().collect();
        let destroyed = self.with_dependents(&to_destroy);
        let members: BTreeSet<_> = destroyed.iter().chain(named).chain(earlier.keys().copied()).cloned().collect();
        self.take_for_update(members.clone(), &destroyed)?;
        self.destroy(&destroyed)?;
        let lost: Vec<_> =
            destroyed.iter().filter(|key| self.declaration_status(key) == Some(DeclarationStatus::Orphan)).collect();
        if !lost.is_empty() {
            self.selection.notes.push(format!("Orphans are destroyed, and not created again: {}.", listed(&lost)));
        }
        self.selection.recreation = Some((of, self.selection.destroy.keys.iter().cloned().collect()));
        Ok(())
    }
}
