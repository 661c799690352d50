//! The checks of a blueprint's own instances, and of the order of all units.

use std::cell::Cell;

use super::{NodeKind, connect::Connected, tree::Tree};
use crate::{
    Blueprint, Library, ProblemKind, ValuePath,
    blueprint::{Slot, Wire, field},
    module::{FieldError, Port, WireSources},
    nearest,
    toposort::{self, Group},
};

/// Each hint compares a name with every id, so only the first few mistakes get one.
const MAX_HINTS: usize = 20;
/// In a strongly connected group of more units than this, all report one shared cycle, to bound the work.
const MAX_OWN_CYCLES: usize = 32;

struct BlueprintScope<'a> {
    blueprint: &'a Blueprint,
    library: &'a Library,
    hints: Cell<usize>,
}

impl WireSources for BlueprintScope<'_> {
    fn missing(&self, id: &str) -> Option<String> {
        let instances = &self.blueprint.instances;
        if instances.contains_key(id) {
            return None;
        }
        let may_hint = self.hints.replace(self.hints.get() + 1) < MAX_HINTS;
        let hint = if may_hint { nearest(id, instances.keys().map(String::as_str)) } else { String::new() };
        Some(format!("there is no instance `{id}`{hint}"))
    }

    fn port(&self, wire: Wire) -> Result<Option<Port<'_>>, String> {
        // `Graph::link` checks a wire from another project.
        if wire.project.is_some() {
            return Ok(None);
        }
        let source =
            self.blueprint.instances.get(wire.from).ok_or_else(|| self.missing(wire.from).unwrap_or_default())?;
        self.library.get(&source.component).map(|component| component.output_port(wire)).transpose()
    }

    fn has_copies(&self) -> bool {
        false
    }
}

/// A composite's children were checked when its module was loaded.
pub(super) fn check_instances(tree: &mut Tree) {
    let Tree { blueprint, library, .. } = *tree;
    let wire_sources = BlueprintScope { blueprint, library, hints: Cell::new(0) };
    for (index, instance) in blueprint.instances.values().enumerate() {
        let mut faults = Vec::new();
        let component = library.component(&instance.component).map_err(|fault| faults.push(fault)).ok();
        library.check_wires(instance, component.map(AsRef::as_ref), &wire_sources, &mut faults);
        faults.into_iter().for_each(|fault| tree.report(index, fault));
    }
}

pub(super) fn report_cycle(tree: &mut Tree, connected: &Connected, group: &Group) {
    let spell = |tree: &Tree, start| {
        // Reversed, so that the message follows the direction in which values flow.
        let mut cycle = group.cycle(&connected.needs, start);
        cycle[1..].reverse();
        toposort::format_cycle(&cycle, |index| &tree.items[index].key)
    };
    let shared = (group.members.len() > MAX_OWN_CYCLES).then(|| spell(tree, group.members[0]));
    let keys: std::collections::HashSet<_> =
        group.members.iter().map(|member| tree.items[*member].key.clone()).collect();
    for &member in &group.members {
        let cycle = shared.clone().unwrap_or_else(|| spell(tree, member));
        let field =
            field_in_cycle(&connected.kinds[member], |source| source.keys().iter().any(|key| keys.contains(*key)));
        tree.report(member, FieldError::new(ProblemKind::Cycle, field, format!("is in a cycle: {cycle}")));
    }
}

/// The field by which a cycle reaches a node.
fn field_in_cycle(kind: &NodeKind, is_in_cycle: impl Fn(&super::Source) -> bool) -> ValuePath {
    let NodeKind::Unit(super::Unit { wiring, .. }) = kind else { return field(&["inputs"]) };
    let inputs = wiring.inputs.iter().map(|(name, source)| (Slot::Input(name).field(), source));
    let args = wiring.args.iter().map(|(path, source)| (Slot::Arg(&path.to_string()).field(), source));
    let secrets = wiring.secrets.iter().map(|(name, source)| (Slot::Secret(name).field(), source));
    let found = inputs.chain(args).chain(secrets).find(|(_, source)| is_in_cycle(source));
    found.map_or_else(|| field(&["dependsOn"]), |(field, _)| field)
}
