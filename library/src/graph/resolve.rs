//! Follows wires through composites' inputs and outputs to the units at their far ends.

use std::{collections::HashMap, rc::Rc};

use super::tree::Tree;
use crate::{
    Problem, ProblemKind,
    blueprint::{Slot, Wire},
    module::{FieldError, INPUTS},
    toposort,
};

/// A limit is needed because lists that pass through composites, and `dependsOn` between composites, multiply wires.
const MAX_WIRES: usize = 2_000_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Endpoint<'a> {
    Output(usize, &'a str),
    /// An input of a composite, as its children see it.
    Input(usize, &'a str),
    /// A project, one of its instances, and an output of that.
    Shared(&'a str, &'a str, &'a str),
    /// A dangling wire, with the item that has the error.
    Broken(usize),
}

pub(super) struct WireResolver<'t, 'a> {
    pub(super) tree: &'t mut Tree<'a>,
    /// The endpoints that each port of an expanded composite resolves to.
    ports: HashMap<Endpoint<'a>, Rc<[Endpoint<'a>]>>,
    wires: usize,
}

impl<'t, 'a> WireResolver<'t, 'a> {
    pub(super) fn new(tree: &'t mut Tree<'a>, live: &[usize]) -> Result<WireResolver<'t, 'a>, Problem> {
        let mut resolver = WireResolver { tree, ports: HashMap::new(), wires: 0 };
        let mut links = indexmap::IndexMap::new();
        for &index in live {
            let item = &resolver.tree.items[index];
            let (Some(expansion), Some(component)) = (&item.expansion, item.component) else { continue };
            let composite = expansion.composite;
            for name in component.inputs.keys() {
                links.insert(Endpoint::Input(index, name), resolver.direct_input(index, name)?);
            }
            for (name, wires) in &composite.outputs {
                links.insert(
                    Endpoint::Output(index, name),
                    resolver.direct(index, wires.ending_in(Slot::Output(name)))?,
                );
            }
        }
        let positions = |ends: &Vec<Endpoint>| ends.iter().filter_map(|end| links.get_index_of(end)).collect();
        let needs: Vec<Vec<usize>> = links.values().map(positions).collect();
        let ports: Vec<Endpoint> = links.keys().copied().collect();
        let owner = |position: usize| match ports[position] {
            Endpoint::Output(index, _) | Endpoint::Input(index, _) | Endpoint::Broken(index) => index,
            Endpoint::Shared(..) => unreachable!("only the ports of composites are linked"),
        };
        for group in toposort::sorted_groups(&needs, 0..needs.len()) {
            let first = group.members[0];
            if !group.is_cycle {
                let ends = resolver.resolve(&links[first])?;
                resolver.ports.insert(ports[first], ends.into());
                continue;
            }
            let mut cycle: Vec<_> = group.cycle(&needs, first).into_iter().map(owner).rev().collect();
            cycle.dedup();
            let cause =
                format!("is in a cycle: {}", toposort::format_cycle(&cycle, |index| &resolver.tree.items[index].key));
            for &member in &group.members {
                resolver.ports.insert(ports[member], [Endpoint::Broken(owner(member))].into());
                if let Endpoint::Input(index, name) = ports[member] {
                    resolver.tree.report(index, FieldError::new(ProblemKind::Cycle, Slot::Input(name).field(), &cause));
                }
            }
        }
        Ok(resolver)
    }

    pub(super) fn spend(&mut self, wires: usize) -> Result<(), Problem> {
        self.wires += wires;
        if self.wires <= MAX_WIRES {
            return Ok(());
        }
        let problem = Problem::error(ProblemKind::Limit, "the project has more wires than the limit of 2,000,000");
        Err(problem.at(self.tree.blueprint.place("", "")))
    }

    /// Where the wires of an item's input start, at that item's own level.
    pub(super) fn direct_input(&mut self, index: usize, name: &'a str) -> Result<Vec<Endpoint<'a>>, Problem> {
        let item = &self.tree.items[index];
        let is_required =
            item.component.and_then(|component| component.inputs.get(name)).is_some_and(|input| !input.optional);
        match item.instance.inputs.get(name).filter(|wires| !wires.as_slice().is_empty()) {
            Some(wires) => self.direct(index, wires.ending_in(Slot::Input(name))),
            None => Ok(is_required.then_some(Endpoint::Broken(index)).into_iter().collect()),
        }
    }

    pub(super) fn direct(
        &mut self,
        index: usize,
        wires: impl IntoIterator<Item = Wire<'a>>,
    ) -> Result<Vec<Endpoint<'a>>, Problem> {
        let mut ends = Vec::new();
        for wire in wires {
            let found = self.start(index, wire).unwrap_or_else(|cause| {
                let fault = FieldError::new(ProblemKind::Expansion, wire.field(), cause);
                match wire.slot {
                    Slot::Output(_) => self.tree.report_inside(index, fault),
                    _ => self.tree.report(index, fault),
                }
                vec![Endpoint::Broken(index)]
            });
            self.spend(found.len())?;
            ends.extend(found);
        }
        Ok(ends)
    }

    fn start(&self, index: usize, wire: Wire<'a>) -> Result<Vec<Endpoint<'a>>, String> {
        if let Some(project) = wire.project {
            return Ok(vec![Endpoint::Shared(project, wire.from, wire.output)]);
        }
        let items = &self.tree.items;
        let (home, keys, scope) = match (wire.slot, &items[index].expansion, &items[index].parent_link) {
            (Slot::Output(_), Some(expansion), _) => (index, &expansion.composite.keys, &expansion.scope),
            (_, _, Some(parent_link)) => (parent_link.parent, &parent_link.child.keys, &parent_link.scope),
            _ => {
                let has_output =
                    |source: &usize| items[*source].component.is_none_or(|it| it.outputs.contains_key(wire.output));
                let source = self.tree.blueprint.instances.get_index_of(wire.from).filter(|source| *source != index);
                return Ok(vec![
                    source
                        .filter(has_output)
                        .map_or(Endpoint::Broken(index), |source| Endpoint::Output(source, wire.output)),
                ]);
            }
        };
        if wire.from == INPUTS {
            return Ok(vec![Endpoint::Input(home, wire.output)]);
        }
        let Some(copies) = items[home].expansion.as_ref().and_then(|expansion| expansion.by_id.get(wire.from)) else {
            return Ok(Vec::new());
        };
        let output = |source: &usize| Endpoint::Output(*source, wire.output);
        let Some(key) = keys.get(&wire.field()) else { return Ok(copies.values().flatten().map(output).collect()) };
        let key = key.eval(scope).map_err(|error| error.message)?;
        match key.as_text().and_then(|key| copies.get(&*key)) {
            Some(copy) => Ok(copy.iter().map(output).collect()),
            None if key.is_null() || copies.is_empty() => Ok(Vec::new()),
            None => Err(format!("`{}` has no copy with the key {key}", wire.from)),
        }
    }

    /// Follows endpoints through every composite in between, to the units behind them.
    pub(super) fn resolve(&mut self, direct: &[Endpoint<'a>]) -> Result<Vec<Endpoint<'a>>, Problem> {
        let mut ends = Vec::new();
        for end in direct {
            match self.ports.get(end).cloned() {
                Some(behind) => {
                    self.spend(behind.len().saturating_sub(1))?;
                    ends.extend(behind.iter());
                }
                None => ends.push(*end),
            }
        }
        Ok(ends)
    }

    /// The units, and what could not be expanded, that an item's own `dependsOn` stands for.
    pub(super) fn depends_on(&mut self, index: usize) -> Result<Vec<usize>, Problem> {
        let (item, mut leaves) = (&self.tree.items[index], Vec::new());
        let parent = item.parent();
        for id in &item.instance.depends_on {
            let tree = &*self.tree;
            let targets: Vec<usize> = match parent.and_then(|parent| tree.items[parent].expansion.as_ref()) {
                Some(expansion) => expansion
                    .by_id
                    .get(id.as_str())
                    .into_iter()
                    .flat_map(|copies| copies.values().flatten().copied())
                    .collect(),
                None => {
                    tree.blueprint.instances.get_index_of(id).filter(|target| *target != index).into_iter().collect()
                }
            };
            let below: Vec<_> = targets.into_iter().flat_map(|target| tree.walk(target..target + 1)).collect();
            leaves.extend(below.iter().filter(|below| tree.items[**below].expansion.is_none()));
            self.spend(below.len())?;
        }
        Ok(leaves)
    }
}
