//! The value that a blueprint's file should have: as it is written, but for the fields that an edit changes.

use std::hash::BuildHasher;

use indexmap::IndexMap;
use serde_json::json;
use wirebay_library::{
    Annotation, Annotations, Blueprint, Instance, Instances, Map, MovedFrom, Number, OutputRef, Position, SecretRef,
    Value, ValueRef, Wires, is_id,
};

use super::rename_source;

/// Where a new key goes among the others of the file, of an instance, or of a frame or a note.
const ORDER: &[&str] = &[
    "version",
    "extends",
    "abstract",
    "instances",
    "frames",
    "notes",
    "type",
    "name",
    "text",
    "position",
    "size",
    "color",
    "protect",
    "retain",
    "ignoreChanges",
    "replace",
    "mark",
    "parallelism",
    "runner",
    "args",
    "inputs",
    "argsFrom",
    "secretsFrom",
    "dependsOn",
    "schedule",
    "share",
    "movedFrom",
];

/// `renamed` is an id of `old`, and the one that it has among `after`.
pub(crate) fn wanted(
    written: Option<&Value>,
    old: &Blueprint,
    after: &Instances,
    annotations: &Annotations,
    renamed: Option<&(String, String)>,
) -> Value {
    let mut root =
        written.and_then(Value::as_map).cloned().unwrap_or_else(|| Map::from_iter([("version".into(), 1.into())]));
    let members = root.get("instances").and_then(Value::as_map);
    let instances = after.iter().map(|(id, after)| {
        let was = renamed.filter(|(_, to)| to == id).map_or(id, |(from, _)| from);
        let value = match old.instances.get(was).zip(members.and_then(|members| members.get(was))) {
            Some((before, written)) if before == after => written.clone(),
            Some((before, written)) => {
                let (mut written, mut before) = (written.as_map().cloned().unwrap_or_default(), before.clone());
                if let Some((from, to)) = renamed {
                    follow(&mut written, from, to);
                    rename_source(&mut before, from, to);
                }
                instance(written, &before, after)
            }
            None => instance(Map::default(), &Instance { name: id.clone(), ..Instance::default() }, after),
        };
        (id.clone(), value)
    });
    if *after != old.instances {
        root.insert("instances".to_owned(), instances.collect());
    }
    let mut root = Fields(root);
    for ((section, before), (_, after)) in old.annotations.sections().into_iter().zip(annotations.sections()) {
        root.set_members(section, before, after, annotation);
    }
    root.0.into()
}

/// Gives the wires of a written instance another source, and leaves each in the form that it has.
pub(crate) fn follow(instance: &mut Map, from: &str, to: &str) {
    fn followed(wire: &Value, from: &str, to: &str) -> Value {
        let member = |(name, it): (&String, &Value)| {
            (name.clone(), if name == "instanceId" { followed(it, from, to) } else { it.clone() })
        };
        let text = wire.as_text().unwrap_or_default();
        match (wire, text.strip_prefix(from)) {
            (Value::List(wires), _) => wires.iter().map(|wire| followed(wire, from, to)).collect(),
            (Value::Map(long), _) if long.get("project").is_some_and(|project| !project.is_null()) => wire.clone(),
            (Value::Map(long), _) => long.iter().map(member).collect(),
            (_, Some(rest)) if rest.is_empty() || rest.starts_with('.') => format!("{to}{rest}").into(),
            _ => wire.clone(),
        }
    }
    for (name, value) in instance {
        match (name.as_str(), value.as_map()) {
            ("dependsOn", _) => *value = followed(value, from, to),
            ("inputs" | "argsFrom" | "secretsFrom", Some(wires)) => {
                *value = wires.iter().map(|(name, wire)| (name.clone(), followed(wire, from, to))).collect();
            }
            _ => {}
        }
    }
}

fn annotation(written: &Value, before: Option<&Annotation>, after: &Annotation) -> Value {
    let (mut fields, before) =
        (Fields(written.as_map().cloned().unwrap_or_default()), before.cloned().unwrap_or_default());
    fields.set("text", &before.text, &after.text, |_| Some(after.text.as_str().into()));
    fields.set_position(before.position, after.position);
    let [old, new] = [before.size, after.size].map(|size| size.map(|it| [it.width, it.height]));
    fields.set("size", &old, &new, |written| Some(pair(written, ["width", "height"], old, new?)));
    fields.set("color", &before.color, &after.color, |_| after.color.as_deref().map(Value::from));
    fields.0.into()
}

fn instance(written: Map, before: &Instance, after: &Instance) -> Value {
    let mut fields = Fields(written);
    fields.set("type", &before.component, &after.component, |_| Some(after.component.as_str().into()));
    fields.set("name", &before.name, &after.name, |_| (after.name != after.id).then(|| after.name.as_str().into()));
    fields.set_position(before.position, after.position);
    fields.set("protect", &before.protect, &after.protect, |_| after.protect.then_some(true.into()));
    fields.set("retain", &before.retain, &after.retain, |_| after.retain.then_some(true.into()));
    fields.set("ignoreChanges", &before.ignore_changes, &after.ignore_changes, |_| {
        (!after.ignore_changes.is_empty()).then(|| json!(after.ignore_changes).into())
    });
    fields.set("replace", &before.replace, &after.replace, |_| after.replace.map(|it| json!(it).into()));
    fields.set("mark", &before.mark, &after.mark, |_| after.mark.as_ref().map(|it| json!(it).into()));
    fields
        .set("parallelism", &before.parallelism, &after.parallelism, |_| after.parallelism.map(|it| json!(it).into()));
    fields.set("runner", &before.runner, &after.runner, |_| after.runner.as_deref().map(Value::from));
    fields.set_members("args", &before.args, &after.args, |_, _, arg| arg.clone());
    fields.set_members("inputs", &before.inputs, &after.inputs, wires);
    fields.set_members("argsFrom", &before.args_from, &after.args_from, |_, _, wire| long_wire(wire));
    fields.set_members("secretsFrom", &before.secrets_from, &after.secrets_from, |_, _, secret| match secret {
        SecretRef::Output(wire) => long_wire(wire),
        SecretRef::Env { env } => texts([("env", env.as_str())]),
    });
    fields.set("dependsOn", &before.depends_on, &after.depends_on, |written| {
        let ids =
            after.depends_on.iter().map(|id| spelled(written, &before.depends_on, id).unwrap_or(id.as_str().into()));
        (!after.depends_on.is_empty()).then(|| ids.collect())
    });
    fields.set_members("schedule", &before.schedule, &after.schedule, |_, _, line| line.as_str().into());
    fields.set_members("share", &before.share, &after.share, |_, _, with| json!(with).into());
    fields.set("movedFrom", &before.moved_from, &after.moved_from, |_| {
        after.moved_from.as_ref().map(|moved| match moved {
            MovedFrom::Key(key) => key.as_str().into(),
            MovedFrom::Children(keys) => texts(keys.iter().map(|(child, key)| (child.as_str(), key.as_str()))),
        })
    });
    fields.0.into()
}

struct Fields(Map);

impl Fields {
    /// `write` is given the field as it is written, and gives `None` to leave it out.
    fn set<T: PartialEq>(&mut self, name: &str, before: &T, after: &T, write: impl FnOnce(&Value) -> Option<Value>) {
        if before == after {
            return;
        }
        match (write(self.0.get(name).unwrap_or(&Value::Null)), self.0.get_mut(name)) {
            (None, _) => drop(self.0.shift_remove(name)),
            (Some(new), Some(old)) => *old = new,
            (Some(new), None) => {
                let earlier = ORDER.iter().take_while(|other| **other != name);
                let place = earlier.filter_map(|other| self.0.get_index_of(*other)).max().map_or(0, |last| last + 1);
                self.0.shift_insert(place, name.to_owned(), new);
            }
        }
    }

    fn set_position(&mut self, before: Option<Position>, after: Option<Position>) {
        let [old, new] = [before, after].map(|position| position.map(|it| [it.x, it.y]));
        self.set("position", &old, &new, |written| Some(pair(written, ["x", "y"], old, new?)));
    }

    fn set_members<T: PartialEq, S: BuildHasher>(
        &mut self,
        name: &str,
        before: &IndexMap<String, T, S>,
        after: &IndexMap<String, T, S>,
        write: impl Fn(&Value, Option<&T>, &T) -> Value,
    ) {
        self.set(name, before, after, |written| {
            let mut members = written.as_map().cloned().unwrap_or_default();
            members.retain(|name, _| after.contains_key(name) || !before.contains_key(name));
            for (name, new) in after.iter().filter(|(name, new)| before.get(*name) != Some(new)) {
                let member = members.entry(name.clone()).or_default();
                *member = write(member, before.get(name), new);
            }
            (!members.is_empty()).then(|| members.into())
        });
    }
}

fn pair(written: &Value, axes: [&str; 2], before: Option<[f64; 2]>, after: [f64; 2]) -> Value {
    let axes = [0, 1].map(|at| (axes[at], before.map(|old| old[at]), after[at]));
    let mut members = written.as_map().cloned().unwrap_or_default();
    for (axis, _, new) in axes.into_iter().filter(|(_, old, new)| *old != Some(*new)) {
        let whole = (new.fract() == 0.0 && new.abs() < 1e15).then(|| Number::from(new as i64));
        members.insert(axis.to_owned(), whole.or(Number::from_f64(new)).map_or(Value::Null, Value::Number));
    }
    members.into()
}

/// How `item` is written in the list, or the lone value, that was read as `items`.
fn spelled<T: PartialEq>(written: &Value, items: &[T], item: &T) -> Option<Value> {
    let written = written.as_list().unwrap_or(std::slice::from_ref(written));
    written.get(items.iter().position(|other| other == item)?).cloned()
}

fn wires(written: &Value, before: Option<&Wires>, after: &Wires) -> Value {
    let before = before.map_or(&[][..], Wires::as_slice);
    let wire = |wire: &OutputRef| {
        spelled(written, before, wire).unwrap_or_else(|| {
            if is_id(&wire.instance_id) && is_id(&wire.output) { wire.to_string().into() } else { json!(wire).into() }
        })
    };
    match after {
        Wires::One(only) => wire(only),
        Wires::Many(all) => all.iter().map(wire).collect(),
    }
}

fn long_wire(wire: &ValueRef) -> Value {
    let path = wire.path.to_string();
    let fields = [("instanceId", wire.instance_id.as_str()), ("output", &wire.output)];
    let project = wire.project.as_deref().map(|project| ("project", project));
    texts(project.into_iter().chain(fields).chain((!wire.path.is_empty()).then_some(("path", path.as_str()))))
}

fn texts<'a>(members: impl IntoIterator<Item = (&'a str, &'a str)>) -> Value {
    members.into_iter().map(|(name, text)| (name.to_owned(), text.into())).collect()
}
