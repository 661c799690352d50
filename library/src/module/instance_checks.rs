//! Checks an instance against its component. The same rules apply to a blueprint's instances and a composite's
//! children.

use super::{Component, Library};
use crate::{
    Instance, Key, Map, MovedFrom, Place, Problem, ProblemKind, SecretRef, Segment, Value, ValuePath,
    blueprint::{Slot, Wire, field},
    nearest,
};

/// An error in one field of an instance.
#[derive(Debug)]
pub(crate) struct FieldError {
    pub(crate) kind: ProblemKind,
    pub(crate) field: ValuePath,
    pub(crate) cause: String,
}

impl FieldError {
    pub(crate) fn new(kind: ProblemKind, field: ValuePath, cause: impl Into<String>) -> FieldError {
        FieldError { kind, field, cause: cause.into() }
    }

    pub(crate) fn into_problem(self, key: &Key, place: Place) -> Problem {
        let message = format!("instance `{key}`, `{}`: {}", self.field, self.cause);
        Problem::error(self.kind, message).at(place).of(key.clone()).in_field(self.field.to_string())
    }
}

/// The type of one end of a wire.
#[derive(Clone, Copy)]
pub(crate) struct Port<'a> {
    pub(crate) entity: &'a str,
    pub(crate) multiple: bool,
}

/// What an instance can be wired to.
pub(crate) trait WireSources {
    /// The error message if there is no instance `id`.
    fn missing(&self, id: &str) -> Option<String>;

    /// The port at which the wire starts. `None` if an error in the source instance makes that unknown.
    fn port(&self, wire: Wire) -> Result<Option<Port<'_>>, String>;

    /// Whether the instance has several copies, which may be wired to one another.
    fn has_copies(&self) -> bool;
}

/// "`subject` has no `what` `name`", with the nearest name or the valid ones.
pub(crate) fn no_such_name<'a>(
    subject: &str,
    what: &str,
    name: &str,
    valid: impl Iterator<Item = &'a String> + Clone,
) -> String {
    let valid = valid.map(String::as_str);
    let mut hint = nearest(name, valid.clone());
    let few: Vec<_> = valid.take(13).collect();
    if hint.is_empty() && (1..=12).contains(&few.len()) {
        hint = format!("; it has {}", few.join(", "));
    }
    format!("`{subject}` has no {what} `{name}`{hint}")
}

impl Component {
    pub(crate) fn output_port(&self, wire: Wire) -> Result<Port<'_>, String> {
        let output = self.outputs.get(wire.output);
        let output = output.ok_or_else(|| no_such_name(wire.from, "output", wire.output, self.outputs.keys()))?;
        Ok(Port { entity: &output.entity, multiple: output.multiple })
    }

    /// The port at which the wire ends. `None` if it takes anything.
    pub(crate) fn wanted_port(&self, wire: Wire) -> Option<Port<'_>> {
        match wire.slot {
            Slot::Input(name) => {
                self.inputs.get(name).map(|input| Port { entity: &input.entity, multiple: input.multiple })
            }
            Slot::Secret(_) => Some(Port { entity: Library::ANY, multiple: false }),
            Slot::Arg(_) | Slot::Output(_) => None,
        }
    }

    fn no_arg_to_wire(&self, name: &str) -> String {
        match self.secrets.contains_key(name) {
            true => format!("`{name}` is a secret, not an arg; wire it with `secretsFrom`"),
            false => no_such_name(&self.name, "arg", name, self.args.keys()),
        }
    }

    fn no_secret_to_wire(&self, name: &str) -> String {
        match self.args.contains_key(name) {
            true => format!("`{name}` is an arg, not a secret; wire it with `argsFrom`"),
            false => no_such_name(&self.name, "secret", name, self.secrets.keys()),
        }
    }

    /// Every arg, converted and checked by its schema. A wired or missing arg is null.
    pub(crate) fn read_args(&self, given: &Map, instance: &Instance, faults: &mut Vec<FieldError>) -> Map {
        for name in given.keys().filter(|name| !self.args.contains_key(*name)) {
            let cause = if self.secrets.contains_key(name) {
                format!("`{name}` is a secret, not an arg; set it with `wirebay secret set`, or use `secretsFrom`")
            } else {
                no_such_name(&self.name, "arg", name, self.args.keys())
            };
            faults.push(FieldError::new(ProblemKind::BadArg, field(&["args", name]), cause));
        }
        let mut wired: Vec<(ValuePath, &String)> =
            instance.args_from.keys().filter_map(|text| Some((text.parse().ok()?, text))).collect();
        wired.sort();
        let mut args = Map::with_capacity_and_hasher(self.args.len(), Default::default());
        for (name, spec) in &self.args {
            let given = given.get(name).filter(|value| !value.is_null() || spec.schema.allows_null());
            let start = given.or(spec.default.as_ref());
            let mut value = start.cloned().unwrap_or_default();
            let inside = wired.iter().filter_map(|(path, text)| match path.segments() {
                [Segment::Field(first), rest @ ..] if first == name => {
                    Some((ValuePath::default().then(rest.to_vec()), *text))
                }
                _ => None,
            });
            let holes = mark_wired_paths(&mut value, given, inside, faults);
            if holes.is_empty() && given.is_none() {
                if spec.required && !self.definition.as_ref().is_some_and(|it| it.passes_null(instance, name)) {
                    let cause = "this arg is required, and has no value";
                    faults.push(FieldError::new(ProblemKind::MissingArg, field(&["args", name]), cause));
                }
            } else {
                match spec.schema.read(&value) {
                    Ok(read) => value = read,
                    Err(errors) => faults.extend(errors.into_iter().map(|error| {
                        let field = field(&["args", name]).then(error.path.segments().to_vec());
                        FieldError::new(ProblemKind::BadArg, field, error.message)
                    })),
                }
            }
            for hole in holes {
                hole.set(&mut value, Value::Null);
            }
            let booleans =
                self.definition.as_ref().filter(|_| value.has_bare_word()).and_then(|it| it.booleans_of(name));
            args.insert(name.clone(), booleans.map(|it| value.with_booleans(it)).unwrap_or(value));
        }
        args
    }
}

/// Puts an unknown at each wired path, and returns those paths. They arrive sorted, so overlapping paths are adjacent.
fn mark_wired_paths<'a>(
    value: &mut Value,
    given: Option<&Value>,
    wired: impl Iterator<Item = (ValuePath, &'a String)>,
    faults: &mut Vec<FieldError>,
) -> Vec<ValuePath> {
    let mut holes: Vec<ValuePath> = Vec::new();
    for (path, text) in wired {
        let mut fault = |cause| faults.push(FieldError::new(ProblemKind::BadArg, Slot::Arg(text).field(), cause));
        if holes.last().is_some_and(|hole| path.segments().starts_with(hole.segments())) {
            fault(format!("`{text}` overlaps another path in `argsFrom`; keep one"));
        } else if given.and_then(|given| path.get(given)).is_some_and(|given| !given.is_null() && !given.is_unknown()) {
            fault(format!("`{text}` has both a value in `args` and a wire in `argsFrom`; keep one"));
        } else if value.is_unknown() || path.set(value, Value::Unknown) {
            holes.push(path);
        } else {
            fault(format!("the arg's value has no place for `{text}`"));
        }
    }
    holes
}

impl Library {
    /// Checks everything about an instance except its args' values. `component` is `None` if its type is unknown.
    pub(crate) fn check_wires(
        &self,
        instance: &Instance,
        component: Option<&Component>,
        wire_sources: &impl WireSources,
        faults: &mut Vec<FieldError>,
    ) {
        let is_itself = |id: &str| id == instance.id && !wire_sources.has_copies();
        for (index, id) in instance.depends_on.iter().enumerate() {
            let field = field(&["dependsOn"]).then([Segment::Index(index)]);
            if let Some(cause) = wire_sources.missing(id) {
                faults.push(FieldError::new(ProblemKind::BadWire, field, cause));
            } else if is_itself(id) {
                faults.push(FieldError::new(
                    ProblemKind::Cycle,
                    field,
                    format!("it depends on itself, a cycle: {id} → {id}"),
                ));
            }
        }
        for wire in instance.wires() {
            let wanted = component.and_then(|component| component.wanted_port(wire));
            if wire.project.is_none() && is_itself(wire.from) {
                let cause = format!("it is wired to itself, a cycle: {0} → {0}", wire.from);
                faults.push(FieldError::new(ProblemKind::Cycle, wire.field(), cause));
            } else if let Err(cause) = wire_sources.port(wire).and_then(|port| self.check_wire_type(wire, port, wanted))
            {
                faults.push(FieldError::new(ProblemKind::BadWire, wire.field(), cause));
            }
        }
        self.check_paths(instance, wire_sources, faults);
        if let Some(component) = component {
            self.check_slots(instance, component, faults);
            component.check_options(instance, faults);
            component.check_schedule(instance, faults);
        }
    }

    pub(crate) fn check_paths(
        &self,
        instance: &Instance,
        wire_sources: &impl WireSources,
        faults: &mut Vec<FieldError>,
    ) {
        let args = instance.args_from.iter().map(|(text, source)| (Slot::Arg(text), source));
        let secrets = instance.secrets_from.iter().filter_map(|(name, secret)| match secret {
            SecretRef::Output(source) => Some((Slot::Secret(name), source)),
            SecretRef::Env { .. } => None,
        });
        for (slot, source) in args.chain(secrets).filter(|(_, source)| !source.path.is_empty()) {
            let wire = source.ending_in(slot);
            let Ok(Some(Port { entity, .. })) = wire_sources.port(wire) else { continue };
            let schema = self.entities.get(entity).and_then(|entity| entity.schema.as_ref());
            if let Some(Err(cause)) = schema.map(|schema| schema.check_path(&source.path)) {
                let cause =
                    format!("`{}` is `{entity}`, which has nothing at `{}`: {cause}", wire.start(), source.path);
                faults.push(FieldError::new(ProblemKind::BadWire, wire.field(), cause));
            }
        }
    }

    pub(crate) fn check_wire_type(
        &self,
        wire: Wire,
        carried: Option<Port>,
        wanted: Option<Port>,
    ) -> Result<(), String> {
        let (Some(carried), Some(wanted)) = (carried, wanted) else { return Ok(()) };
        if !self.fits(carried.entity, wanted.entity) {
            Err(format!("takes `{}`, but `{}` is `{}`", wanted.entity, wire.start(), carried.entity))
        } else if carried.multiple && !wanted.multiple {
            Err(format!("takes one value, but `{}` carries several", wire.start()))
        } else {
            Ok(())
        }
    }

    fn check_slots(&self, instance: &Instance, component: &Component, faults: &mut Vec<FieldError>) {
        let mut bad = |slot: Slot, cause| faults.push(FieldError::new(ProblemKind::BadWire, slot.field(), cause));
        for (name, wires) in &instance.inputs {
            match (component.inputs.get(name), wires.as_slice().len()) {
                (None, _) => {
                    bad(Slot::Input(name), no_such_name(&component.name, "input", name, component.inputs.keys()))
                }
                (Some(input), count @ 2..) if !input.multiple => {
                    bad(Slot::Input(name), format!("takes one wire, not a list of {count}"));
                }
                _ => {}
            }
        }
        let composite = self.composite(&component.name);
        for text in instance.args_from.keys() {
            let path: ValuePath = text.parse().unwrap_or_default();
            let name = if let Some(Segment::Field(name)) = path.segments().first() { name } else { text };
            if !component.args.contains_key(name) {
                bad(Slot::Arg(text), component.no_arg_to_wire(name));
            } else if composite.is_some() {
                let cause = "a composite's args decide its children before anything runs, so they cannot take a wire";
                bad(Slot::Arg(text), cause.to_owned());
            }
        }
        for name in instance.secrets_from.keys().filter(|name| !component.secrets.contains_key(*name)) {
            bad(Slot::Secret(name), component.no_secret_to_wire(name));
        }
        for name in instance.share.keys().filter(|name| !component.outputs.contains_key(*name)) {
            let cause = no_such_name(&component.name, "output", name, component.outputs.keys());
            faults.push(FieldError::new(ProblemKind::BadWire, field(&["share", name]), cause));
        }
        for (name, input) in component.inputs.iter().filter(|(_, input)| !input.optional) {
            if instance.inputs.get(name).is_none_or(|wires| wires.as_slice().is_empty()) {
                let cause = format!("this input is required, and has no wire; it takes `{}`", input.entity);
                faults.push(FieldError::new(ProblemKind::MissingInput, Slot::Input(name).field(), cause));
            }
        }
        let Some(MovedFrom::Children(moves)) = &instance.moved_from else { return };
        let Some(composite) = composite else {
            let cause = "only a composite takes a map of children here; give the old key alone";
            return faults.push(FieldError::new(ProblemKind::Conflict, field(&["movedFrom"]), cause));
        };
        for key in moves.keys() {
            let child = key.split('.').next().unwrap_or_default();
            if !composite.children.contains_key(child) {
                let cause = no_such_name(&component.name, "child", child, composite.children.keys());
                faults.push(FieldError::new(ProblemKind::Conflict, field(&["movedFrom", key]), cause));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_wire_under_the_wrong_key_is_pointed_to_the_right_one() {
        let library = crate::testing::library("components:\n  a: {args: {size: {}}, secrets: {db-url: {}}}");
        let component = &library.components["a"];
        assert!(component.no_arg_to_wire("db-url").ends_with("wire it with `secretsFrom`"));
        assert!(component.no_secret_to_wire("size").ends_with("wire it with `argsFrom`"));
        assert!(component.no_arg_to_wire("sise").contains("has no arg `sise`"));
    }
}
