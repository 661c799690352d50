//! Gives each unit its wiring and the origins of its secrets.

use std::collections::BTreeMap;

use super::{
    NodeKind, SecretOrigin, Source, Unit, Wiring,
    resolve::{Endpoint, WireResolver},
    tree::Tree,
};
use crate::{
    Component, Problem, ProblemKind, SecretRef, SecretSpec, Segment, ValuePath, ValueRef,
    blueprint::Slot,
    module::{CompositeScope, FieldError, Port, SECRETS, WireSources},
};

/// What each item is, and the items that must come before it. Both are by the item's index.
pub(super) struct Connected {
    pub(super) kinds: Vec<NodeKind>,
    pub(super) needs: Vec<Vec<usize>>,
}

impl Connected {
    pub(super) fn nothing(count: usize) -> Connected {
        Connected { kinds: vec![NodeKind::Unexpanded; count], needs: vec![Vec::new(); count] }
    }
}

pub(super) fn connect(tree: &mut Tree, live: &[usize]) -> Result<Connected, Problem> {
    let count = tree.items.len();
    let mut connected = Connected::nothing(count);
    let mut resolver = WireResolver::new(tree, live)?;
    // For each expanded composite, the `dependsOn` targets that its descendants inherit.
    let mut inherited = vec![Vec::new(); count];
    for &index in live {
        let mut after = resolver.depends_on(index)?;
        let parent = resolver.tree.items[index].parent();
        if let Some(parent) = parent {
            resolver.spend(inherited[parent].len())?;
            after.extend(&inherited[parent]);
        }
        let mut connector = Connector { resolver: &mut resolver, index, needs: Vec::from_iter(parent) };
        connected.kinds[index] = connector.kind(&after)?;
        connected.needs[index] = connector.needs;
        match connected.kinds[index] {
            NodeKind::Composite { .. } => inherited[index] = after,
            _ => connected.needs[index].extend(after),
        }
    }
    Ok(connected)
}

struct Connector<'c, 't, 'a> {
    resolver: &'c mut WireResolver<'t, 'a>,
    index: usize,
    needs: Vec<usize>,
}

impl<'a> Connector<'_, '_, 'a> {
    fn kind(&mut self, after: &[usize]) -> Result<NodeKind, Problem> {
        let (index, item) = (self.index, &self.resolver.tree.items[self.index]);
        let (component, instance) = (item.component, item.instance);
        if let Some(component) = component.filter(|_| item.expansion.is_some()) {
            let mut outputs = indexmap::IndexMap::new();
            for (name, output) in &component.outputs {
                let ends = self.resolver.resolve(&[Endpoint::Output(index, name)])?;
                outputs.insert(name.clone(), self.source(&ends, output.multiple, &ValuePath::default()));
            }
            return Ok(NodeKind::Composite { outputs });
        }
        let Some((component, definition)) = component.and_then(|it| Some((it, it.definition.clone()?))) else {
            // Its wires still count for the order, so that a cycle through it is seen while it is being drawn.
            for wire in instance.wires() {
                let direct = self.resolver.direct(index, [wire])?;
                let ends = self.resolver.resolve(&direct)?;
                self.needs.extend(ends.iter().filter_map(source_item));
            }
            return Ok(NodeKind::Unexpanded);
        };
        let after = after.iter().map(|other| self.resolver.tree.items[*other].key.clone()).collect();
        let mut wiring =
            Wiring { after, inputs: self.inputs(component)?, args: self.args(component)?, ..Wiring::default() };
        let mut secrets = BTreeMap::new();
        for (name, spec) in &component.secrets {
            match self.secret(name, spec)? {
                SecretSource::Wire(source) => drop(wiring.secrets.insert(name.clone(), source)),
                SecretSource::Origin(origin) => drop(secrets.insert(name.clone(), origin)),
            }
        }
        let args = std::mem::take(&mut self.resolver.tree.items[index].args);
        let instance = self.resolver.tree.items[index].instance;
        let null_args = instance.args.keys().filter(|arg| definition.passes_null(instance, arg)).cloned().collect();
        Ok(NodeKind::Unit(Unit { component: component.clone(), definition, args, null_args, wiring, secrets }))
    }

    fn source(&self, ends: &[Endpoint], multiple: bool, path: &ValuePath) -> Source {
        let mut sources = ends.iter().filter_map(|end| match *end {
            Endpoint::Output(index, output) => Some(Source::Output {
                key: self.resolver.tree.items[index].key.clone(),
                output: output.to_owned(),
                path: path.clone(),
            }),
            Endpoint::Shared(project, instance, output) => Some(Source::Shared {
                project: project.to_owned(),
                instance: instance.to_owned(),
                output: output.to_owned(),
                path: path.clone(),
                unit: None,
            }),
            Endpoint::Input(..) | Endpoint::Broken(_) => None,
        });
        if multiple { Source::List(sources.collect()) } else { sources.next().unwrap_or(Source::Absent) }
    }

    /// Follows wires into one of the unit's slots, and notes what the unit needs for them.
    fn follow(&mut self, slot: Slot, direct: &[Endpoint<'a>]) -> Result<Vec<Endpoint<'a>>, Problem> {
        let ends = self.resolver.resolve(direct)?;
        self.needs.extend(ends.iter().filter_map(source_item));
        let tree = &mut *self.resolver.tree;
        // An error in an ancestor already blocks this unit. A broken wire anywhere else would let it run with a null.
        let culprit = ends.iter().find_map(|end| match end {
            Endpoint::Broken(culprit) if tree.lineage(self.index).all(|above| above != *culprit) => Some(*culprit),
            _ => None,
        });
        if let Some(culprit) = culprit {
            let cause = format!("its value passes through `{}`, which has a problem", tree.items[culprit].key);
            tree.report(self.index, FieldError::new(ProblemKind::MissingInput, slot.field(), cause));
        }
        Ok(ends)
    }

    fn report_absent(&mut self, kind: ProblemKind, field: ValuePath) {
        let cause =
            "this is required, but its wire comes from a child that does not exist or an input that is not wired";
        self.resolver.tree.report(self.index, FieldError::new(kind, field, cause));
    }

    fn inputs(&mut self, component: &'a Component) -> Result<BTreeMap<String, Source>, Problem> {
        let mut inputs = BTreeMap::new();
        for (name, input) in &component.inputs {
            let direct = self.resolver.direct_input(self.index, name)?;
            let ends = self.follow(Slot::Input(name), &direct)?;
            if ends.is_empty() && !input.optional && !input.multiple {
                self.report_absent(ProblemKind::MissingInput, Slot::Input(name).field());
            }
            inputs.insert(name.clone(), self.source(&ends, input.multiple, &ValuePath::default()));
        }
        Ok(inputs)
    }

    fn args(&mut self, component: &Component) -> Result<BTreeMap<ValuePath, Source>, Problem> {
        let mut args = BTreeMap::new();
        let instance = self.resolver.tree.items[self.index].instance;
        for (text, wire) in &instance.args_from {
            let path: ValuePath = text.parse().unwrap_or_default();
            let Some((Segment::Field(name), inside)) = path.segments().split_first() else { continue };
            let Some(spec) = component.args.get(name) else { continue };
            let direct = self.resolver.direct(self.index, [wire.ending_in(Slot::Arg(text))])?;
            let ends = self.follow(Slot::Arg(text), &direct)?;
            let multiple = self.is_multiple(wire, Slot::Arg(text));
            if !ends.is_empty() || multiple || !inside.is_empty() {
                args.insert(path.clone(), self.source(&ends, multiple, &wire.path));
            } else if spec.required {
                self.report_absent(ProblemKind::MissingArg, crate::blueprint::field(&["args", name]));
            } else {
                self.resolver.tree.items[self.index]
                    .args
                    .insert(name.clone(), spec.default.clone().unwrap_or_default());
            }
        }
        Ok(args)
    }

    fn is_multiple(&self, wire: &ValueRef, slot: Slot) -> bool {
        let Tree { items, library, blueprint, .. } = &*self.resolver.tree;
        let wire = wire.ending_in(slot);
        // `Graph::link` makes a list of it if the other project's output carries several values.
        if wire.project.is_some() {
            return false;
        }
        let Some(parent_link) = &items[self.index].parent_link else {
            let source = blueprint.instances.get_index_of(wire.from).and_then(|source| items[source].component);
            return source.is_some_and(|source| source.output_port(wire).is_ok_and(|port| port.multiple));
        };
        let parent = &items[parent_link.parent];
        let (Some(owner), Some(expansion)) = (parent.component, &parent.expansion) else { return false };
        let siblings =
            CompositeScope { library, owner, composite: expansion.composite, child: Some(parent_link.child) };
        matches!(siblings.port(wire), Ok(Some(Port { multiple: true, .. })))
    }

    /// Follows a secret up through the composites that pass it on, to its source.
    fn secret(&mut self, own: &'a str, spec: &SecretSpec) -> Result<SecretSource, Problem> {
        let (mut index, mut name, mut spec) = (self.index, own, spec.clone());
        loop {
            let item = &self.resolver.tree.items[index];
            let (key, parent, instance) = (item.key.clone(), item.parent(), item.instance);
            match (instance.secrets_from.get(name), parent) {
                (Some(SecretRef::Env { env }), _) => {
                    return Ok(SecretSource::Origin(SecretOrigin::Env { name: env.clone(), optional: spec.optional }));
                }
                (Some(SecretRef::Output(wire)), Some(parent)) if wire.instance_id == SECRETS => {
                    let outer = self.resolver.tree.items[parent].component.and_then(|it| it.secrets.get(&wire.output));
                    (index, name) = (parent, &wire.output);
                    spec = outer.map_or(spec.clone(), |outer| SecretSpec {
                        optional: outer.optional && spec.optional,
                        generate: outer.generate.or(spec.generate.filter(|_| outer.optional)),
                        ..outer.clone()
                    });
                    continue;
                }
                (Some(SecretRef::Output(wire)), _) => {
                    let direct = self.resolver.direct(index, [wire.ending_in(Slot::Secret(name))])?;
                    let ends = self.follow(Slot::Secret(own), &direct)?;
                    if !ends.is_empty() {
                        return Ok(SecretSource::Wire(self.source(&ends, false, &wire.path)));
                    }
                }
                (None, _) => {}
            }
            return Ok(SecretSource::Origin(SecretOrigin::Instance { key, name: name.to_owned(), spec }));
        }
    }
}

enum SecretSource {
    Wire(Source),
    Origin(SecretOrigin),
}

fn source_item(end: &Endpoint) -> Option<usize> {
    if let Endpoint::Output(index, _) = end { Some(*index) } else { None }
}
