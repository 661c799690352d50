//! Checks a graph's wires from other projects against what those share, and leads them to the units behind.

use std::collections::{BTreeMap, BTreeSet};

use super::{Graph, NodeKind, SharedUnit, Source};
use crate::{
    Blueprint, Instance, Library, OutputRef, Problem, ProblemKind,
    blueprint::{Slot, Wire},
    module::{FieldError, Port, WireSources},
};

/// All that a project knows of others: the outputs that they share with it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Offers {
    /// The project that they are shared with.
    pub consumer: String,
    pub outputs: BTreeMap<OutputRef, Offer>,
    /// By each project from which a wire would close a circle: that circle, spelled out.
    pub circles: BTreeMap<String, String>,
    /// The `parallelism` of each output that carries the settings of a provider's card.
    pub limits: BTreeMap<OutputRef, u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offer {
    /// `None` if the instance's type is unknown.
    pub entity: Option<String>,
    pub multiple: bool,
    /// The units behind it, with `None` for each that is not deployed.
    pub units: Vec<Option<SharedUnit>>,
    /// It is a composite's output that hands on a third project's value.
    pub is_handed_on: bool,
}

impl Blueprint {
    /// The other projects that its wires name.
    pub fn providers(&self) -> BTreeSet<String> {
        self.instances.values().flat_map(Instance::wires).filter_map(|wire| wire.project.map(Into::into)).collect()
    }

    /// Whether the output at which a wire starts is shared with `consumer`.
    pub fn shares(&self, wire: &OutputRef, consumer: &str) -> bool {
        let with = self.instances.get(&wire.instance_id).and_then(|instance| instance.share.get(&wire.output));
        !self.is_abstract && with.is_some_and(|with| with.includes(consumer))
    }
}

impl Offers {
    /// Adds what the blueprint of `provider` shares with the consumer, as if none of it were deployed.
    pub fn add(&mut self, provider: &str, blueprint: &Blueprint, library: &Library) {
        for instance in blueprint.instances.values().filter(|_| !blueprint.is_abstract) {
            for (output, _) in instance.share.iter().filter(|(_, with)| with.includes(&self.consumer)) {
                let (entity, multiple) = match library.get(&instance.component).map(|it| it.outputs.get(output)) {
                    Some(Some(spec)) => (Some(spec.entity.clone()), spec.multiple),
                    Some(None) => continue,
                    None => (None, false),
                };
                let wire = OutputRef {
                    project: Some(provider.to_owned()),
                    instance_id: instance.id.clone(),
                    output: output.clone(),
                };
                self.outputs.insert(wire, Offer { entity, multiple, units: vec![None], is_handed_on: false });
            }
        }
    }

    /// What is wrong with the wires from other projects into one of a blueprint's instances.
    pub fn problems(&self, instance: &Instance, blueprint: &Blueprint, library: &Library) -> Vec<Problem> {
        // They are checked in each environment, since it is with those that outputs are shared.
        if blueprint.is_abstract {
            return Vec::new();
        }
        let (component, mut faults) = (library.get(&instance.component), Vec::new());
        for wire in instance.wires() {
            let Some(project) = wire.project else { continue };
            let wanted = component.and_then(|component| component.wanted_port(wire));
            if let Err(cause) = self.port(wire).and_then(|port| library.check_wire_type(wire, port, wanted)) {
                faults.push(FieldError::new(ProblemKind::BadWire, wire.field(), cause));
            } else if let Some(circle) = self.circles.get(project) {
                let cause = format!("`{}` closes a circle of wires between projects: {circle}", wire.start());
                faults.push(FieldError::new(ProblemKind::Cycle, wire.field(), cause));
            }
        }
        library.check_paths(instance, self, &mut faults);
        faults.into_iter().map(|fault| located(fault, &instance.id, blueprint)).collect()
    }

    /// One source for each unit behind a shared output.
    fn linked(&self, source: &Source) -> Source {
        if let Source::List(sources) = source {
            return Source::List(sources.iter().flat_map(|source| self.linked(source).wires().to_vec()).collect());
        }
        let offer = source.shared_wire().and_then(|wire| self.outputs.get(&wire));
        let (Source::Shared { project, instance, output, path, .. }, Some(offer)) = (source, offer) else {
            return source.clone();
        };
        let mut sources = offer.units.iter().map(|unit| Source::Shared {
            project: project.clone(),
            instance: instance.clone(),
            output: output.clone(),
            path: path.clone(),
            unit: unit.clone(),
        });
        if offer.multiple { Source::List(sources.collect()) } else { sources.next().unwrap_or(Source::Absent) }
    }
}

fn located(fault: FieldError, key: &str, blueprint: &Blueprint) -> Problem {
    let place = blueprint.place(key.split('.').next().unwrap_or(key), &fault.field.to_string());
    fault.into_problem(&key.into(), place)
}

impl WireSources for Offers {
    fn missing(&self, _: &str) -> Option<String> {
        None
    }

    /// What does not exist and what is not shared get one message, so that it tells nothing of the other project.
    fn port(&self, wire: Wire) -> Result<Option<Port<'_>>, String> {
        let Some(project) = wire.project else { return Ok(None) };
        let (start, consumer) = (wire.start(), &self.consumer);
        match self.outputs.get(&start) {
            _ if project == consumer => {
                Err(format!("`{start}` names this project itself, a circle; write `{}.{}`", wire.from, wire.output))
            }
            None => Err(format!(
                "`{start}` is not shared with {consumer}; check the names, and `share` in that project's blueprint"
            )),
            Some(offer) if offer.is_handed_on => {
                Err(format!("`{start}` only hands on a value of a third project, which has to share it itself"))
            }
            Some(offer) => Ok(offer.entity.as_deref().map(|entity| Port { entity, multiple: offer.multiple })),
        }
    }

    fn has_copies(&self) -> bool {
        false
    }
}

impl Graph {
    /// Call it once on a graph that was expanded from `blueprint`.
    pub fn link(&mut self, blueprint: &Blueprint, library: &Library, offers: &Offers) {
        self.shared_limits.clone_from(&offers.limits);
        for node in self.nodes.values_mut() {
            if let Some(instance) = blueprint.instances.get(&node.key) {
                node.problems.extend(offers.problems(instance, blueprint, library));
            }
            match &mut node.kind {
                NodeKind::Composite { outputs } => outputs.values_mut().for_each(|it| *it = offers.linked(it)),
                NodeKind::Unit(unit) if unit.wiring.shared().next().is_some() => {
                    let wiring = &mut unit.wiring;
                    for (name, source) in &mut wiring.inputs {
                        let was = source.shared_wire();
                        *source = offers.linked(source);
                        let is_required = unit.component.inputs.get(name).is_some_and(|input| !input.optional);
                        if let Some(wire) = was.filter(|_| is_required && *source == Source::Absent) {
                            let cause = format!("this is required, but `{wire}` carries nothing");
                            let fault = FieldError::new(ProblemKind::MissingInput, Slot::Input(name).field(), cause);
                            node.problems.push(located(fault, &node.key, blueprint));
                        }
                    }
                    wiring.args.values_mut().chain(wiring.secrets.values_mut()).for_each(|it| *it = offers.linked(it));
                }
                NodeKind::Unit(_) | NodeKind::Unexpanded => {}
            }
        }
    }
}
