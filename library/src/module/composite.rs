//! Composites: their children, and the checks that need no args.

use std::{collections::HashMap, sync::Arc};

use indexmap::IndexMap;

use super::{
    Component, Library,
    expressions::{EachVariable, Expressions, Site},
    instance_checks::{FieldError, Port, WireSources, no_such_name},
};
use crate::{
    Files, Instance, Map, Place, ProblemKind, SecretRef, Severity, Template, Value, ValuePath, Wires,
    blueprint::{
        Slot, Wire, field,
        read::{self, Dialect},
    },
    yaml::{Node, Reader},
};

/// The pseudo-ids by which a wire refers to the composite's own inputs and secrets.
pub(crate) const INPUTS: &str = "inputs";
pub(crate) const SECRETS: &str = "secrets";

/// The `key` of each wire that has one, by the wire's field.
pub(crate) type WireKeys = HashMap<ValuePath, Template>;

#[derive(Debug)]
pub(crate) struct Composite {
    pub(crate) children: IndexMap<String, Child>,
    pub(crate) outputs: IndexMap<String, Wires>,
    pub(crate) keys: WireKeys,
    pub(crate) files: Files,
    file: Arc<str>,
    node: Node,
}

#[derive(Debug)]
pub(crate) struct Child {
    /// The child's type, wires and options. `instance.retain` says only that `retain` is written; the value is in
    /// `retain` below.
    pub(crate) instance: Instance,
    pub(crate) args: Template,
    pub(crate) name: Option<Template>,
    pub(crate) protect: Option<Template>,
    pub(crate) retain: Option<Template>,
    pub(crate) condition: Option<Template>,
    /// Whether `condition` is evaluated for each copy, rather than once before `for_each`.
    pub(crate) condition_reads_each: bool,
    pub(crate) for_each: Option<Template>,
    /// The `batch` of its `rollout`.
    pub(crate) batch: Option<Template>,
    pub(crate) keys: WireKeys,
}

pub(super) fn read(reader: &mut Reader, mut expressions: Expressions, file: &Arc<str>, node: &Node) -> Composite {
    if let Some(providers) = node.get("providers") {
        reader.fail(providers, "a composite has no resources, so it has no providers");
    }
    if let Some(show) = node.get("show") {
        reader.fail(show, "a composite has no facts of its own to show, so this is ignored");
        reader.problems.last_mut().into_iter().for_each(|problem| problem.severity = Severity::Warning);
    }
    let mut children = IndexMap::new();
    for (id, node) in reader.named(node.get("instances")) {
        children.extend(child(reader, &mut expressions, id, node).map(|child| (id.clone(), child)));
    }
    let mut outputs = IndexMap::new();
    for (name, node) in node.get("outputs").into_iter().flat_map(Node::members) {
        if let Some(value) = node.get("value") {
            reader.fail(value, "a composite's output has `from: CHILD.OUTPUT` in place of `value`");
        } else if let Some(from) = reader.require(node, "from") {
            outputs.extend(read::wires(reader, from, Dialect::Module).map(|wires| (name.clone(), wires)));
        }
    }
    let wires = outputs.iter().flat_map(|(name, wires)| wires.ending_in(Slot::Output(name)));
    let keys = wire_keys(reader, &mut expressions, &field(&[]), wires, EachVariable::OutOfScope);
    Composite { children, outputs, keys, files: expressions.files(), file: file.clone(), node: node.clone() }
}

fn child(reader: &mut Reader, expressions: &mut Expressions, id: &str, node: &Node) -> Option<Child> {
    // Other projects know only a blueprint's own instances.
    let keys = read::KEYS.into_iter().filter(|key| *key != "share").chain(["if", "forEach", "rollout"]);
    reader.keys(node, &keys.collect::<Vec<_>>());
    if [INPUTS, SECRETS].contains(&id) {
        reader.fail(node, format_args!("in a wire, `{id}` stands for the composite's own; choose another id"));
    }
    let mut instance = read::static_fields(reader, id, node, Dialect::Module);
    let (base, each) = (field(&["instances", id]), EachVariable::within(node));
    let args = expressions.parse_map(reader, &base.field("args"), Site::Composite, each);
    let [condition, protect, retain] =
        ["if", "protect", "retain"].map(|key| expressions.parse_flag(reader, &base.field(key), Site::Composite, each));
    instance.retain = retain.is_some();
    let reads = condition.as_ref().map(Template::reads).unwrap_or_default();
    Some(Child {
        name: expressions.parse(reader, &base.field("name"), Site::Composite, each),
        for_each: expressions.parse_for_each(reader, &base.field("forEach"), Site::Composite),
        batch: batch(reader, expressions, &base, node),
        keys: wire_keys(reader, expressions, &base, instance.wires(), each),
        condition_reads_each: reads.paths.iter().any(|path| path.first().is_some_and(|variable| variable == "each")),
        args: args?,
        instance,
        protect,
        retain,
        condition,
    })
}

fn batch(reader: &mut Reader, expressions: &mut Expressions, base: &ValuePath, child: &Node) -> Option<Template> {
    let rollout = child.get("rollout")?;
    if child.get("forEach").is_none() {
        reader.fail(rollout, "a rollout takes copies in batches, so it needs `forEach`");
    }
    reader.keys(rollout, &["batch"]);
    let written = reader.require(rollout, "batch")?;
    let at = base.field("rollout").field("batch");
    let template = expressions.parse(reader, &at, Site::Composite, EachVariable::OutOfScope)?;
    if template.is_literal()
        && let Err(cause) = batch_size(template.source())
    {
        reader.fail(written, cause);
    }
    Some(template)
}

pub(crate) fn batch_size(value: &Value) -> Result<usize, &'static str> {
    let size = value.as_text().and_then(|text| text.parse::<usize>().ok());
    size.filter(|size| *size > 0).ok_or("must be a whole number, 1 or more")
}

fn wire_keys<'a>(
    reader: &mut Reader,
    expressions: &mut Expressions,
    base: &ValuePath,
    wires: impl Iterator<Item = Wire<'a>>,
    each: EachVariable,
) -> WireKeys {
    let key = |wire: Wire| {
        let at = base.then(wire.field().segments().to_vec()).field("key");
        Some((wire.field(), expressions.parse(reader, &at, Site::Composite, each)?))
    };
    wires.filter_map(key).collect()
}

/// What one child, or the composite's outputs, can be wired to.
pub(crate) struct CompositeScope<'a> {
    pub(crate) library: &'a Library,
    pub(crate) owner: &'a Component,
    pub(crate) composite: &'a Composite,
    pub(crate) child: Option<&'a Child>,
}

impl WireSources for CompositeScope<'_> {
    fn missing(&self, id: &str) -> Option<String> {
        let children = &self.composite.children;
        (!children.contains_key(id)).then(|| no_such_name(&self.owner.name, "child", id, children.keys()))
    }

    fn port(&self, wire: Wire) -> Result<Option<Port<'_>>, String> {
        let CompositeScope { library, owner, composite, child } = self;
        let has_key = child.map_or(&composite.keys, |child| &child.keys).contains_key(&wire.field());
        let source = composite.children.get(wire.from);
        if let Some(cause) = self.missing(wire.from).filter(|_| ![INPUTS, SECRETS].contains(&wire.from)) {
            return Err(cause);
        }
        let has_copies = source.is_some_and(|source| source.for_each.is_some());
        if has_key && !has_copies {
            return Err(format!("`key` picks one copy of a `forEach` child, and `{}` is none", wire.from));
        }
        match (source, wire.from, wire.slot) {
            (Some(source), ..) => {
                let Some(component) = library.get(&source.instance.component) else { return Ok(None) };
                let port = component.output_port(wire)?;
                Ok(Some(Port { multiple: port.multiple || (has_copies && !has_key), ..port }))
            }
            (None, INPUTS, _) => match owner.inputs.get(wire.output) {
                Some(input) => Ok(Some(Port { entity: &input.entity, multiple: input.multiple })),
                None => Err(no_such_name(&owner.name, "input", wire.output, owner.inputs.keys())),
            },
            (None, _, Slot::Secret(_)) if owner.secrets.contains_key(wire.output) => Ok(None),
            (None, _, Slot::Secret(_)) => Err(no_such_name(&owner.name, "secret", wire.output, owner.secrets.keys())),
            (None, ..) => Err("a secret is handed on only under `secretsFrom`".to_owned()),
        }
    }

    fn has_copies(&self) -> bool {
        self.child.is_some_and(|child| child.for_each.is_some())
    }
}

impl Composite {
    /// Where a field of the component is written.
    pub(crate) fn place(&self, field: &ValuePath) -> Place {
        self.node.closest(field).location.in_file(&self.file)
    }

    /// Checks the children against `library`, and notes in `owner` which outputs carry several values.
    pub(super) fn link(&self, reader: &mut Reader, node: &Node, library: &Library, owner: &mut Component) {
        for (id, child) in &self.children {
            let written = node.closest(&field(&["instances", id]));
            for fault in child.faults(&CompositeScope { library, owner, composite: self, child: Some(child) }) {
                match written.at(&fault.field) {
                    Some(node) => reader.fail(node, fault.cause),
                    None => reader.fail(written, format_args!("`{}`: {}", fault.field, fault.cause)),
                }
            }
        }
        for (name, wires) in &self.outputs {
            let siblings = CompositeScope { library, owner, composite: self, child: None };
            let wanted = owner.outputs.get(name).map(|output| Port { entity: &output.entity, multiple: true });
            let mut multiple = matches!(wires, Wires::Many(_));
            for wire in wires.ending_in(Slot::Output(name)) {
                let port = siblings.port(wire);
                multiple |= matches!(port, Ok(Some(Port { multiple: true, .. })));
                if let Err(cause) = port.and_then(|port| library.check_wire_type(wire, port, wanted)) {
                    reader.fail(node.closest(&wire.field()), cause);
                }
            }
            owner.outputs.entry(name.clone()).and_modify(|output| output.multiple = multiple);
        }
    }
}

impl Child {
    fn faults(&self, siblings: &CompositeScope) -> Vec<FieldError> {
        let (instance, mut faults) = (&self.instance, Vec::new());
        let component = siblings.library.component(&instance.component).map_err(|fault| faults.push(fault)).ok();
        siblings.library.check_wires(instance, component.map(Arc::as_ref), siblings, &mut faults);
        for (name, secret) in &instance.secrets_from {
            if matches!(secret, SecretRef::Output(wire) if wire.instance_id == SECRETS && !wire.path.is_empty()) {
                faults.push(FieldError::new(
                    ProblemKind::BadWire,
                    Slot::Secret(name).field(),
                    "a secret is a string, and has no path inside it",
                ));
            }
        }
        if let (Some(component), Some(given)) = (component, self.args.source().as_map()) {
            let given: Map = given.iter().map(|(name, value)| (name.clone(), without_expressions(value))).collect();
            component.read_args(&given, instance, &mut faults);
        }
        faults
    }
}

/// The value with every expression replaced by an unknown.
fn without_expressions(value: &Value) -> Value {
    match value {
        Value::String(text) if text.contains("${{") => Value::Unknown,
        Value::List(items) => items.iter().map(without_expressions).collect(),
        Value::Map(map) => map.iter().map(|(name, value)| (name.clone(), without_expressions(value))).collect(),
        other => other.clone(),
    }
}
