//! Follows wires through composites' inputs and outputs to the units at their far ends.

use std::{collections::HashMap, rc::Rc};

use super::tree::Tree;
use crate::{
    Problem, ProblemKind,
    blueprint::{Slot, Wire},
    module::{Fault, INPUTS},
    order,
};

/// Lists that pass through composites, and `dependsOn` between composites, can multiply.
const MAX_WIRES: usize = 2_000_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum End<'a> {
    Output(usize, &'a str),
    /// A composite's, as its children see it.
    Input(usize, &'a str),
    /// A wire to nowhere, which is a problem of this item.
    Broken(usize),
}

pub(super) struct Tracer<'t, 'a> {
    pub(super) tree: &'t mut Tree<'a>,
    /// What each port of an expanded composite comes to.
    ports: HashMap<End<'a>, Rc<[End<'a>]>>,
    wires: usize,
}

impl<'t, 'a> Tracer<'t, 'a> {
    pub(super) fn new(tree: &'t mut Tree<'a>, live: &[usize]) -> Result<Tracer<'t, 'a>, Problem> {
        let mut tracer = Tracer { tree, ports: HashMap::new(), wires: 0 };
        let mut links = indexmap::IndexMap::new();
        for &index in live {
            let item = &tracer.tree.items[index];
            let (Some(family), Some(component)) = (&item.family, item.component) else { continue };
            let composite = family.composite;
            for name in component.inputs.keys() {
                links.insert(End::Input(index, name), tracer.near_input(index, name)?);
            }
            for (name, wires) in &composite.outputs {
                links.insert(End::Output(index, name), tracer.near(index, wires.ending_in(Slot::Output(name)))?);
            }
        }
        let positions = |ends: &Vec<End>| ends.iter().filter_map(|end| links.get_index_of(end)).collect();
        let needs: Vec<Vec<usize>> = links.values().map(positions).collect();
        let ports: Vec<End> = links.keys().copied().collect();
        let owner = |position: usize| match ports[position] {
            End::Output(index, _) | End::Input(index, _) | End::Broken(index) => index,
        };
        for group in order::groups(&needs, 0..needs.len()) {
            let first = group.members[0];
            if !group.is_cycle {
                let ends = tracer.far(&links[first])?;
                tracer.ports.insert(ports[first], ends.into());
                continue;
            }
            let mut cycle: Vec<_> = group.cycle(&needs, first).into_iter().map(owner).rev().collect();
            cycle.dedup();
            let cause = format!("is in a cycle: {}", order::spell(&cycle, |index| &tracer.tree.items[index].key));
            for &member in &group.members {
                tracer.ports.insert(ports[member], [End::Broken(owner(member))].into());
                if let End::Input(index, name) = ports[member] {
                    tracer.tree.report(index, Fault::new(ProblemKind::Cycle, Slot::Input(name).field(), &cause));
                }
            }
        }
        Ok(tracer)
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
    pub(super) fn near_input(&mut self, index: usize, name: &'a str) -> Result<Vec<End<'a>>, Problem> {
        let item = &self.tree.items[index];
        let is_required =
            item.component.and_then(|component| component.inputs.get(name)).is_some_and(|input| !input.optional);
        match item.instance.inputs.get(name).filter(|wires| !wires.as_slice().is_empty()) {
            Some(wires) => self.near(index, wires.ending_in(Slot::Input(name))),
            None => Ok(is_required.then_some(End::Broken(index)).into_iter().collect()),
        }
    }

    pub(super) fn near(
        &mut self,
        index: usize,
        wires: impl IntoIterator<Item = Wire<'a>>,
    ) -> Result<Vec<End<'a>>, Problem> {
        let mut ends = Vec::new();
        for wire in wires {
            let found = self.start(index, wire).unwrap_or_else(|cause| {
                let fault = Fault::new(ProblemKind::Expansion, wire.field(), cause);
                match wire.slot {
                    Slot::Output(_) => self.tree.report_inside(index, fault),
                    _ => self.tree.report(index, fault),
                }
                vec![End::Broken(index)]
            });
            self.spend(found.len())?;
            ends.extend(found);
        }
        Ok(ends)
    }

    fn start(&self, index: usize, wire: Wire<'a>) -> Result<Vec<End<'a>>, String> {
        let items = &self.tree.items;
        let (home, keys, scope) = match (wire.slot, &items[index].family, &items[index].birth) {
            (Slot::Output(_), Some(family), _) => (index, &family.composite.keys, &family.scope),
            (_, _, Some(birth)) => (birth.parent, &birth.child.keys, &birth.scope),
            _ => {
                let has_output =
                    |source: &usize| items[*source].component.is_none_or(|it| it.outputs.contains_key(wire.output));
                let source = self.tree.blueprint.instances.get_index_of(wire.from).filter(|source| *source != index);
                return Ok(vec![
                    source.filter(has_output).map_or(End::Broken(index), |source| End::Output(source, wire.output)),
                ]);
            }
        };
        if wire.from == INPUTS {
            return Ok(vec![End::Input(home, wire.output)]);
        }
        let Some(copies) = items[home].family.as_ref().and_then(|family| family.by_id.get(wire.from)) else {
            return Ok(Vec::new());
        };
        let output = |source: &usize| End::Output(*source, wire.output);
        let Some(key) = keys.get(&wire.field()) else { return Ok(copies.values().flatten().map(output).collect()) };
        let key = key.eval(scope).map_err(|error| error.message)?;
        match key.as_text().and_then(|key| copies.get(&*key)) {
            Some(copy) => Ok(copy.iter().map(output).collect()),
            None if key.is_null() || copies.is_empty() => Ok(Vec::new()),
            None => Err(format!("`{}` has no copy with the key {key}", wire.from)),
        }
    }

    /// The same ends with every composite in between resolved away.
    pub(super) fn far(&mut self, near: &[End<'a>]) -> Result<Vec<End<'a>>, Problem> {
        let mut ends = Vec::new();
        for end in near {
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
            let targets: Vec<usize> = match parent.and_then(|parent| tree.items[parent].family.as_ref()) {
                Some(family) => family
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
            leaves.extend(below.iter().filter(|below| tree.items[**below].family.is_none()));
            self.spend(below.len())?;
        }
        Ok(leaves)
    }
}
