//! Which recorded resource depends on which, within units and across them, by the expressions that each was made from.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use wirebay_library::{Definition, Digest, Key, ResourceDef, Segment, Source, Template, Wiring};
use wirebay_runner::{ResolvedInputs, Slot, UnitRecord};

use crate::ledger::Ledger;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Vertex {
    Record(Key, Slot),
    /// All copies of a declared resource.
    Resource(Key, String),
    Output(Key, String),
    /// A unit and everything upstream of it, as the target of `dependsOn` or of an output that names no resource.
    Unit(Key),
    /// Like `Unit`, for a dependent that is only assumed to be one because a wire joins the two units.
    Wired(Key),
}

/// Each edge leads from what is used to its user.
#[derive(Debug, Default)]
pub(super) struct Dependencies {
    index: HashMap<Vertex, usize>,
    vertices: Vec<Vertex>,
    users: Vec<Vec<usize>>,
}

/// The variables that expressions read, each with the name that is selected from it, if that is constant.
type Reads = BTreeSet<(String, Option<String>)>;

/// What each of a definition's resources and outputs reads.
struct Usage {
    resources: HashMap<String, Reads>,
    outputs: HashMap<String, Reads>,
}

fn reads<'a>(templates: impl IntoIterator<Item = &'a Template>) -> Reads {
    let paths = templates.into_iter().flat_map(|template| template.reads().paths);
    paths.filter_map(|path| Some((path.first()?.clone(), path.get(1).cloned()))).collect()
}

impl Usage {
    fn of(definition: &Definition) -> Usage {
        let of_resource = |it: &ResourceDef| {
            let provider = it.provider.as_ref().and_then(|name| definition.providers.get(name)).map(|it| &it.with);
            let options = [&it.import, &it.condition, &it.for_each, &it.replace_on].into_iter().flatten();
            reads(options.chain([&it.with]).chain(it.find.as_ref().map(|find| &find.with)).chain(provider))
        };
        Usage {
            resources: definition.resources().map(|(name, it)| (name.clone(), of_resource(it))).collect(),
            outputs: definition.outputs.iter().map(|(name, it)| (name.clone(), reads([&it.value]))).collect(),
        }
    }
}

/// A wire as expressions read it: the variable (`inputs`), the name within it, and the outputs that feed it.
struct WireInput<'a>(&'static str, &'a str, Vec<Vertex>);

impl WireInput<'_> {
    fn all(wiring: &Wiring) -> Vec<WireInput<'_>> {
        fn outputs(source: &Source) -> Vec<Vertex> {
            match source {
                Source::Absent | Source::Shared { .. } => Vec::new(),
                Source::Output { key, output, .. } => vec![Vertex::Output(key.clone(), output.clone())],
                Source::List(sources) => sources.iter().flat_map(outputs).collect(),
            }
        }
        let args = wiring.args.iter().filter_map(|(path, source)| match path.segments().first()? {
            Segment::Field(name) => Some(WireInput("args", name, outputs(source))),
            Segment::Index(_) => None,
        });
        let inputs = wiring.inputs.iter().map(|(name, source)| WireInput("inputs", name, outputs(source)));
        let secrets = wiring.secrets.iter().map(|(name, source)| WireInput("secrets", name, outputs(source)));
        args.chain(inputs).chain(secrets).collect()
    }

    fn is(&self, (variable, name): &(String, Option<String>)) -> bool {
        variable == self.0 && name.as_ref().is_none_or(|name| name == self.1)
    }

    fn is_among(&self, reads: &Reads) -> bool {
        reads.iter().any(|read| self.is(read))
    }
}

impl Dependencies {
    /// `is_replaced` picks the records that depend on every unit upstream of theirs, whatever their expressions read.
    pub(super) fn of(ledger: &Ledger, is_replaced: impl Fn(&Key, &Slot) -> bool) -> Dependencies {
        let (mut graph, mut usages) = (Dependencies::default(), HashMap::<&Digest, Usage>::new());
        for (key, record) in ledger.deployed() {
            let upstream = record.upstream();
            for used in &upstream {
                graph.link(Vertex::Unit((*used).clone()), Vertex::Unit(key.clone()));
                graph.link(Vertex::Wired((*used).clone()), Vertex::Wired(key.clone()));
            }
            for (slot, resource) in &record.resources {
                let own = Vertex::Record(key.clone(), slot.clone());
                let declared = Vertex::Resource(key.clone(), slot.declared_name().to_owned());
                for whole in [declared, Vertex::Unit(key.clone()), Vertex::Wired(key.clone())] {
                    graph.link(own.clone(), whole);
                }
                let needs = resource.spec.needs.iter().map(|need| Vertex::Resource(key.clone(), need.clone()));
                let wired = upstream.iter().filter(|_| is_replaced(key, slot)).map(|it| Vertex::Wired((*it).clone()));
                // The definition that a retired record was made from is no longer kept.
                let stood_on = resource.spec.retirement.iter().flat_map(|it| &it.stood_on).cloned().map(Vertex::Unit);
                // Another unit has adopted what it needs.
                let is_gone = |need: &String| record.resources.keys().all(|it| it.declared_name() != need);
                let lacks_need = !record.head.formerly.is_empty() && resource.spec.needs.iter().any(is_gone);
                let takers = record.head.formerly.iter().filter(|_| lacks_need).cloned().map(Vertex::Unit);
                needs.chain(wired).chain(stood_on).chain(takers).for_each(|used| graph.link(used, own.clone()));
            }
            for resolved in record.head.applied.iter().chain(&record.head.attempted) {
                let Some(definition) = ledger.definition(&resolved.definition) else { continue };
                let usage = usages.entry(&resolved.definition).or_insert_with(|| Usage::of(definition));
                graph.link_wires(key, record, resolved, usage);
            }
        }
        graph
    }

    fn link_wires(&mut self, key: &Key, record: &UnitRecord, resolved: &ResolvedInputs, usage: &Usage) {
        let wires = WireInput::all(&resolved.wiring);
        let brought = |reads: Option<&Reads>| {
            let read = wires.iter().filter(|wire| reads.is_none_or(|reads| wire.is_among(reads)));
            read.flat_map(|wire| wire.2.clone()).collect::<Vec<_>>()
        };
        // A wire that nothing reads is there for the order, as `dependsOn` is.
        let is_read =
            |wire: &&WireInput<'_>| usage.resources.values().chain(usage.outputs.values()).any(|it| wire.is_among(it));
        let unread = wires.iter().filter(|wire| !is_read(wire)).flat_map(|wire| wire.2.clone());
        let after: Vec<_> = resolved.wiring.after.iter().cloned().map(Vertex::Unit).chain(unread).collect();
        for (slot, _) in record.current() {
            for used in brought(usage.resources.get(slot.declared_name())).iter().chain(&after) {
                self.link(used.clone(), Vertex::Record(key.clone(), slot.clone()));
            }
        }
        for (name, reads) in &usage.outputs {
            // An output that is put together from args may name any of the unit's objects.
            let part = |read: &(String, Option<String>)| match read {
                (variable, Some(name)) if variable == "resources" => Some(Vertex::Resource(key.clone(), name.clone())),
                read if wires.iter().any(|wire| wire.is(read)) => None,
                _ => Some(Vertex::Unit(key.clone())),
            };
            let parts = reads.iter().filter_map(part).chain(reads.is_empty().then(|| Vertex::Unit(key.clone())));
            for used in parts.chain(brought(Some(reads))).chain(after.iter().cloned()) {
                self.link(used, Vertex::Output(key.clone(), name.clone()));
            }
        }
    }

    fn link(&mut self, used: Vertex, user: Vertex) {
        let [used, user] = [used, user].map(|vertex| {
            *self.index.entry(vertex).or_insert_with_key(|vertex| {
                self.vertices.push(vertex.clone());
                self.users.push(Vec::new());
                self.vertices.len() - 1
            })
        });
        self.users[used].push(user);
    }

    /// The transitive dependents of `roots`, each with the index of one root that it depends on.
    pub(super) fn dependents(&self, roots: &[Vertex]) -> Vec<(&Vertex, usize)> {
        self.reach(roots, &self.users)
    }

    /// The transitive dependencies of `users`.
    pub(super) fn used_by(&self, users: &[Vertex]) -> Vec<(&Vertex, usize)> {
        let mut used = vec![Vec::new(); self.vertices.len()];
        for (at, users) in self.users.iter().enumerate() {
            users.iter().for_each(|user| used[*user].push(at));
        }
        self.reach(users, &used)
    }

    fn reach(&self, starts: &[Vertex], edges: &[Vec<usize>]) -> Vec<(&Vertex, usize)> {
        let starts = starts.iter().enumerate().filter_map(|(start, vertex)| Some((*self.index.get(vertex)?, start)));
        let (mut queue, mut reached) = (VecDeque::from_iter(starts), BTreeMap::new());
        while let Some((at, start)) = queue.pop_front() {
            for &next in &edges[at] {
                reached.entry(next).or_insert_with(|| {
                    queue.push_back((next, start));
                    start
                });
            }
        }
        reached.into_iter().map(|(at, start)| (&self.vertices[at], start)).collect()
    }
}

impl Vertex {
    pub(super) fn key(&self) -> &Key {
        use Vertex::*;
        let (Record(key, _) | Resource(key, _) | Output(key, _) | Unit(key) | Wired(key)) = self;
        key
    }
}
