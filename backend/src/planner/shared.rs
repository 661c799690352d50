//! What other projects share with this one, and what follows from it for its units.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use wirebay_library::{
    Blueprint, Graph, Key, Library, Node, Offers, Problem, ProblemKind, SharedUnit, Source, Value, Wiring,
};
use wirebay_runner::{BUILT_IN, Credential, ResolvedInputs, SharedUse};

use super::{received, resolve};
use crate::{Error, ErrorCode, ledger::Ledger, model::OperationType, util::text::listed};

/// It holds nothing that is not shared with the project today.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Shared {
    pub offers: Offers,
    pub values: BTreeMap<SharedUnit, SharedValue>,
}

/// An output of another project's unit, as its record has it.
#[derive(Debug, PartialEq)]
pub(crate) struct SharedValue {
    /// `None` if the unit has not been created, or is part of the way through a delete.
    pub value: Option<Value>,
    /// When the unit, or one that it stands on, last deleted an object or made one anew.
    pub remade: Option<Timestamp>,
    /// The declared secrets inside the value, each with what it is set to today.
    pub credentials: Vec<(Credential, Value)>,
    /// The value names a guest that is known to be gone.
    pub has_lost_guest: bool,
    /// The machines of the servers that the unit handed on before it was wired to another.
    pub former_machines: Vec<String>,
}

fn shared_use(source: &Source, value: &Value) -> Option<SharedUse> {
    let Source::Shared { project, path, unit, .. } = source else { return None };
    Some(SharedUse { project: project.clone(), unit: unit.clone()?, path: path.clone(), value: value.clone() })
}

/// What a unit's wires brought from other projects.
pub(crate) fn shared_uses(resolved: &ResolvedInputs) -> Vec<SharedUse> {
    let wires = resolved.wiring.shared().next().map(|_| received(resolved)).unwrap_or_default();
    wires.into_iter().filter_map(|(_, source, value)| shared_use(source, value)).collect()
}

impl Shared {
    pub(crate) fn link(&self, mut graph: Arc<Graph>, blueprint: &Blueprint, library: &Library) -> Arc<Graph> {
        if !graph.providers.is_empty() {
            Arc::make_mut(&mut graph).link(blueprint, library, &self.offers);
        }
        graph
    }

    /// What is behind a single wire from another project.
    pub(crate) fn behind(&self, source: &Source) -> Option<&SharedValue> {
        let Source::Shared { unit, .. } = source else { return None };
        self.values.get(unit.as_ref()?)
    }

    /// The value on a wire, from this project's records or from another's.
    pub(crate) fn resolve(&self, source: &Source, ledger: &Ledger) -> Result<Value, String> {
        match source {
            Source::List(sources) => sources.iter().map(|source| self.resolve(source, ledger)).collect(),
            Source::Shared { project, instance, output, path, .. } => {
                let value = self.behind(source).and_then(|it| it.value.as_ref()).unwrap_or(&Value::Unknown);
                path.get(value)
                    .ok_or_else(|| format!("the output `{output}` of {project}/{instance} has nothing at `{path}`"))
            }
            Source::Absent | Source::Output { .. } => resolve(source, &|key, name| ledger.output(key, name)),
        }
    }

    /// What a unit with this wiring would take from other projects now.
    pub(crate) fn uses(&self, wiring: &Wiring, ledger: &Ledger) -> Vec<SharedUse> {
        wiring.shared().filter_map(|source| shared_use(source, &self.resolve(source, ledger).ok()?)).collect()
    }

    /// An operation runs no unit of another project, so it is refused unless all shared values are there.
    pub(super) fn require_values<'a>(
        &self,
        taken: impl Iterator<Item = &'a Node>,
        kind: OperationType,
    ) -> Result<(), Error> {
        let (mut problems, mut first) = (Vec::new(), BTreeMap::<_, BTreeSet<_>>::new());
        for (node, unit) in taken.filter_map(|node| Some((node, node.unit()?))) {
            for source in unit.wiring.shared() {
                let Source::Shared { project, instance, output, .. } = source else { continue };
                let lack = match self.behind(source).and_then(|it| it.value.as_ref()) {
                    None => "has no value yet",
                    Some(value) if value.has_unknown() => "has a secret that cannot be opened",
                    Some(_) => continue,
                };
                let message = format!("{} takes `{project}/{instance}.{output}`, which {lack}", node.key);
                problems.push(Problem::error(ProblemKind::MissingInput, message).of(node.key.clone()));
                first.entry(project).or_default().insert(instance.as_str());
            }
        }
        let Some(cause) = problems.first() else { return Ok(()) };
        let command = |(project, ids): (&String, BTreeSet<&str>)| {
            format!("`wirebay update {project} {}`", Vec::from_iter(ids).join(" "))
        };
        let commands: Vec<_> = first.into_iter().map(command).collect();
        let message = format!("cannot {kind}: {cause}; run {} first", listed(&commands));
        Err(Error::new(ErrorCode::Refused, message).with_problems(problems))
    }

    /// By the id of each unit of another project behind this wiring: when something was last made anew there.
    pub(crate) fn remakes(&self, wiring: &Wiring) -> BTreeMap<String, Timestamp> {
        wiring.shared().filter_map(|source| self.remake(source)).collect()
    }

    fn remake(&self, source: &Source) -> Option<(String, Timestamp)> {
        let Source::Shared { unit: Some(unit), .. } = source else { return None };
        Some((unit.id.clone(), self.values.get(unit)?.remade?))
    }

    /// The ledger with a recheck on all that stands on what another project has made anew since.
    pub(crate) fn with_rechecks(&self, mut ledger: Arc<Ledger>) -> Arc<Ledger> {
        if self.values.is_empty() {
            return ledger;
        }
        let mut due = Vec::new();
        for (key, record) in ledger.deployed() {
            for source in record.head.applied.iter().flat_map(|applied| applied.wiring.shared()) {
                let is_new = |(id, at): &(String, Timestamp)| record.head.sharing.seen.get(id) < Some(at);
                due.extend(self.remake(source).filter(is_new).zip(source.origin()).map(|it| (key.clone(), it)));
            }
        }
        if due.is_empty() {
            return ledger;
        }
        let (users, mut noted) = (ledger.users(), BTreeSet::<Key>::new());
        let changed = Arc::make_mut(&mut ledger);
        for (key, (remake, cause)) in due {
            changed.change_sharing(&key, |sharing| sharing.seen.extend([remake]));
            let mut stack = vec![&key];
            while let Some(key) = stack.pop() {
                if !noted.insert(key.clone()) {
                    continue;
                }
                stack.extend(users.get(key).into_iter().flatten());
                if changed.record(key).is_some_and(|it| it.current().any(|(_, it)| BUILT_IN.is_outside(&it.spec))) {
                    changed.set_recheck(key, Some(&cause));
                }
            }
        }
        ledger
    }
}
