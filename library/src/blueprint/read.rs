//! Reads an instance, as blueprints, requests and composites write it.

use super::{Instance, MovedFrom, OutputRef, Position, SecretRef, ValueRef, Wires, options, share};
use crate::{
    Map, ValuePath, is_id,
    yaml::{Node, Reader, Shape},
};

pub(crate) const KEYS: [&str; 18] = [
    "type",
    "name",
    "position",
    "protect",
    "retain",
    "ignoreChanges",
    "replace",
    "mark",
    "parallelism",
    "runner",
    "args",
    "inputs",
    "dependsOn",
    "argsFrom",
    "secretsFrom",
    "schedule",
    "share",
    "movedFrom",
];

/// Where wires are written. Only in a module can one pick a copy by `key`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Blueprint,
    Module,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SubPath {
    Forbidden,
    Allowed,
}

/// An instance of a blueprint. `keys` are those that it may have.
pub(super) fn instance(reader: &mut Reader, id: &str, node: &Node, keys: &[&str]) -> Instance {
    if !is_id(id) {
        reader.fail(node, "an id must be 1 to 64 of A-Z a-z 0-9 _ -");
    }
    reader.keys(node, keys);
    let args = reader.members(node.get("args"));
    let args: Map = args.into_iter().map(|(name, arg)| (name.clone(), reader.value(arg))).collect();
    Instance {
        args,
        name: reader.text(node.get("name")).unwrap_or_else(|| id.to_owned()),
        protect: reader.flag(node.get("protect")),
        retain: reader.flag(node.get("retain")),
        share: share::read(reader, node),
        ..static_fields(reader, id, node, Dialect::Blueprint)
    }
}

/// Reads the fields that never hold expressions: all but the args, the name, `protect` and `retain`.
pub(crate) fn static_fields(reader: &mut Reader, id: &str, node: &Node, dialect: Dialect) -> Instance {
    let mut instance = Instance {
        id: id.to_owned(),
        component: reader.required_text(node, "type").unwrap_or_default(),
        position: node.get("position").and_then(|node| position(reader, node)),
        ignore_changes: options::ignore_changes(reader, node),
        replace: options::replace(reader, node),
        mark: options::mark(reader, node),
        parallelism: options::parallelism(reader, node),
        runner: node.get("runner").and_then(|node| runner(reader, node)),
        moved_from: node.get("movedFrom").and_then(|node| moved_from(reader, node)),
        depends_on: reader.texts(node.get("dependsOn")).into_iter().map(|(id, _)| id).collect(),
        ..Instance::default()
    };
    let mut written = |name| reader.members(node.get(name)).into_iter().filter(|(_, node)| !node.is_null());
    let [inputs, args, secrets, schedule] = ["inputs", "argsFrom", "secretsFrom", "schedule"].map(&mut written);
    for (action, node) in schedule {
        instance.schedule.extend(reader.text(Some(node)).map(|line| (action.clone(), line)));
    }
    for (name, node) in inputs {
        instance.inputs.extend(wires(reader, node, dialect).map(|wires| (name.clone(), wires)));
    }
    for (path, node) in args {
        reader.path(path, node);
        instance.args_from.extend(wire(reader, node, dialect, SubPath::Allowed).map(|wire| (path.clone(), wire)));
    }
    for (name, node) in secrets {
        instance.secrets_from.extend(secret(reader, node, dialect).map(|secret| (name.clone(), secret)));
    }
    instance
}

pub(crate) fn wires(reader: &mut Reader, node: &Node, dialect: Dialect) -> Option<Wires> {
    let mut read = |node| {
        let ValueRef { project, instance_id, output, .. } = wire(reader, node, dialect, SubPath::Forbidden)?;
        Some(OutputRef { project, instance_id, output })
    };
    match &node.shape {
        Shape::List(items) => Some(Wires::Many(items.iter().filter_map(read).collect())),
        _ => read(node).map(Wires::One),
    }
}

fn wire(reader: &mut Reader, node: &Node, dialect: Dialect, sub_path: SubPath) -> Option<ValueRef> {
    let wire = wire_in_either_spelling(reader, node, dialect, sub_path)?;
    let cause = match &wire.project {
        Some(_) if dialect == Dialect::Module => {
            "a module cannot name a project; give the composite an input, and wire that in the blueprint"
        }
        Some(project) if !is_id(project) => "a project's name must be 1 to 64 of A-Z a-z 0-9 _ -",
        _ => return Some(wire),
    };
    reader.fail(node, cause);
    None
}

fn wire_in_either_spelling(reader: &mut Reader, node: &Node, dialect: Dialect, sub_path: SubPath) -> Option<ValueRef> {
    if !node.is_map() {
        let value = node.value();
        let wire = value.as_text().and_then(|text| short_wire(&text));
        let wire = wire.filter(|wire| sub_path == SubPath::Allowed || wire.path.is_empty());
        if wire.is_none() {
            let found = value.as_text().map_or(value.kind().to_owned(), |text| format!("`{text}`"));
            reader.fail(
                node,
                format_args!("{found} is not a wire; write ID.OUTPUT or {{instanceId: ID, output: OUTPUT}}"),
            );
        }
        return wire;
    }
    let mut keys = vec!["instanceId", "output"];
    keys.extend((sub_path == SubPath::Allowed).then_some("path"));
    keys.push(if dialect == Dialect::Module { "key" } else { "project" });
    reader.keys(node, &keys);
    let [instance_id, output] = ["instanceId", "output"].map(|name| reader.required_text(node, name));
    let path = node.get("path").and_then(|path| reader.text(Some(path)).map(|text| reader.path(&text, path)));
    let project = reader.text(node.get("project").filter(|node| !node.is_null()));
    Some(ValueRef { project, instance_id: instance_id?, output: output?, path: path.unwrap_or_default() })
}

/// `ID.OUTPUT` or `PROJECT/ID.OUTPUT`, and then perhaps a path into the output.
fn short_wire(text: &str) -> Option<ValueRef> {
    let (source, rest) = text.split_once('.')?;
    let (project, instance_id) = source.split_once('/').map_or((None, source), |(project, id)| (Some(project), id));
    let (output, path) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
    let path: ValuePath = path.strip_prefix('.').filter(|path| !path.is_empty()).unwrap_or(path).parse().ok()?;
    (project.is_none_or(is_id) && is_id(instance_id) && is_id(output)).then(|| ValueRef {
        project: project.map(Into::into),
        instance_id: instance_id.into(),
        output: output.into(),
        path,
    })
}

fn secret(reader: &mut Reader, node: &Node, dialect: Dialect) -> Option<SecretRef> {
    if node.get("env").is_some() {
        reader.keys(node, &["env"]);
        return reader.text(node.get("env")).map(|env| SecretRef::Env { env });
    }
    // A value that is not a wire may be the secret itself, so the message does not quote it.
    if !node.is_map() && node.value().as_text().and_then(|text| short_wire(&text)).is_none() {
        reader.fail(node, "must be a wire (ID.OUTPUT) or {env: NAME}; set a value with `wirebay secret set`");
        return None;
    }
    wire(reader, node, dialect, SubPath::Allowed).map(SecretRef::Output)
}

fn runner(reader: &mut Reader, node: &Node) -> Option<String> {
    let name = reader.text(Some(node).filter(|node| !node.is_null()))?;
    if !is_id(&name) {
        reader.fail(node, "a runner's name must be 1 to 64 of A-Z a-z 0-9 _ -");
    }
    Some(name)
}

pub(super) fn position(reader: &mut Reader, node: &Node) -> Option<Position> {
    pair(reader, node, ["x", "y"]).map(|[x, y]| Position { x, y })
}

/// A map of two numbers.
pub(super) fn pair(reader: &mut Reader, node: &Node, axes: [&str; 2]) -> Option<[f64; 2]> {
    reader.keys(node, &axes);
    let [x, y] = axes.map(|axis| {
        let node = reader.require(node, axis)?;
        let number =
            node.value().as_text().and_then(|text| text.parse::<f64>().ok()).filter(|number| number.is_finite());
        if number.is_none() {
            reader.fail(node, "must be a number");
        }
        number
    });
    Some([x?, y?])
}

fn moved_from(reader: &mut Reader, node: &Node) -> Option<MovedFrom> {
    let mut key = |node| {
        let key = reader.text(Some(node))?;
        if !key.split('.').all(is_id) {
            reader.fail(node, format_args!("`{key}` is not a key; write an id, or PARENT.CHILD"));
        }
        Some(key)
    };
    if node.is_map() {
        Some(MovedFrom::Children(node.members().filter_map(|(child, old)| Some((child.clone(), key(old)?))).collect()))
    } else {
        key(node).map(MovedFrom::Key)
    }
}
