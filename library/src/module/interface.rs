//! Reads what a module shows to blueprints: entities, and components' args, secrets, inputs and outputs.

use super::{
    ArgSpec, Component, ComponentKind, Entity, Generate, InputSpec, Library, OutputSpec, SecretSpec, loader::Origin,
};
use crate::{
    Schema, Value,
    attach::Reading,
    is_id,
    yaml::{Node, Reader},
};

const DEFAULT_SECRET_LENGTH: usize = 32;
const MAX_SECRET_LENGTH: usize = 4096;

/// `extends` lists only the direct parents here. Linking adds their ancestors.
pub(super) fn entity(reader: &mut Reader, name: &str, node: &Node) -> Entity {
    reader.keys(node, &["title", "description", "color", "extends", "schema"]);
    if name == Library::ANY {
        reader.fail(node, "`any` is built in, and takes every wire; choose another name");
    }
    Entity {
        name: name.to_owned(),
        title: reader.text(node.get("title")).unwrap_or_else(|| name.to_owned()),
        description: reader.text(node.get("description")),
        color: reader.text(node.get("color")),
        extends: reader.texts(node.get("extends")).into_iter().map(|(name, _)| name).collect(),
        schema: node.get("schema").and_then(|node| schema(reader, node, &[])),
    }
}

pub(super) fn component(
    reader: &mut Reader,
    name: &str,
    node: &Node,
    kind: ComponentKind,
    origin: Origin,
) -> Component {
    let [args, secrets, inputs, outputs] =
        ["args", "secrets", "inputs", "outputs"].map(|name| reader.named(node.get(name)));
    Component {
        name: name.to_owned(),
        kind,
        title: reader.text(node.get("title")).unwrap_or_else(|| name.to_owned()),
        description: reader.text(node.get("description")),
        category: reader.text(node.get("category")),
        icon: reader.text(node.get("icon")),
        formerly: former_types(reader, name, node),
        standard: matches!(origin, Origin::Standard(_)),
        plugin: None,
        stub: false,
        args: args.into_iter().filter_map(|(name, node)| Some((name.clone(), arg(reader, node, kind)?))).collect(),
        secrets: secrets.into_iter().map(|(name, node)| (name.clone(), secret(reader, node))).collect(),
        inputs: inputs.into_iter().map(|(name, node)| (name.clone(), input(reader, node))).collect(),
        outputs: outputs.into_iter().map(|(name, node)| (name.clone(), output(reader, node))).collect(),
        actions: Default::default(),
        health: None,
        definition: None,
        plugin_kind: None,
    }
}

fn former_types(reader: &mut Reader, name: &str, node: &Node) -> Vec<String> {
    let types = reader.texts(node.get("formerly"));
    for (former, node) in &types {
        if former == name {
            reader.fail(node, "this is the component's own type; list the types that it had before");
        } else if !former.split('.').all(is_id) {
            reader.fail(node, "must be a type's name, such as `demo.note`");
        }
    }
    types.into_iter().map(|(former, _)| former).collect()
}

/// `ours` are Wirebay's own keys, which are left out of the JSON Schema.
fn schema(reader: &mut Reader, node: &Node, ours: &[&str]) -> Option<Schema> {
    if !node.is_map() && !node.is_null() {
        reader.fail(node, "must be a JSON Schema, such as {type: string}");
        return None;
    }
    let value = reader.value(node);
    let keywords = value.as_map().into_iter().flatten().filter(|(name, _)| !ours.contains(&name.as_str()));
    let source = keywords.map(|(name, value)| (name.as_str(), value.shown())).collect();
    Schema::new(source).map_err(|cause| reader.fail(node, cause)).ok()
}

fn arg(reader: &mut Reader, node: &Node, kind: ComponentKind) -> Option<ArgSpec> {
    let spec = plain_arg(reader, node, &["optional", "reads"])?;
    let reads = node.get("reads").and_then(|node| reading(reader, node, &spec.schema, kind));
    Some(ArgSpec { reads, ..spec })
}

/// An arg that names no file. `ours` are as for [`schema`].
pub(super) fn plain_arg(reader: &mut Reader, node: &Node, ours: &[&str]) -> Option<ArgSpec> {
    let optional = reader.flag(node.get("optional"));
    let schema = schema(reader, node, ours)?;
    let default = schema.source().get("default").cloned().map(Value::from).map(|default| {
        let Some(written) = node.get("default") else { return default };
        schema.read(&default).unwrap_or_else(|errors| {
            errors.iter().for_each(|error| reader.fail(written.closest(&error.path), &error.message));
            default
        })
    });
    Some(ArgSpec { required: !optional && default.is_none(), schema, default, reads: None })
}

fn reading(reader: &mut Reader, node: &Node, schema: &Schema, kind: ComponentKind) -> Option<Reading> {
    let (name, source) = (reader.text(Some(node))?, schema.source());
    let path = if source["type"] == "array" { &source["items"] } else { source };
    let cause = match Reading::parse(&name) {
        Err(cause) => cause,
        Ok(_) if kind == ComponentKind::Composite => {
            "a composite reads no files; hand the path on to a child whose arg has `reads`".to_owned()
        }
        Ok(_) if path["type"] != "string" => {
            "an arg that names files must have `type: string`, or be an array whose `items` have it".to_owned()
        }
        Ok(reading) => return Some(reading),
    };
    reader.fail(node, cause);
    None
}

fn secret(reader: &mut Reader, node: &Node) -> SecretSpec {
    reader.keys(node, &["title", "description", "optional", "generate"]);
    let written = node.members().find(|(name, _)| *name == "generate");
    SecretSpec {
        title: reader.text(node.get("title")),
        description: reader.text(node.get("description")),
        optional: reader.flag(node.get("optional")),
        generate: written.and_then(|(_, node)| generate(reader, node)),
    }
}

fn generate(reader: &mut Reader, node: &Node) -> Option<Generate> {
    if !node.is_map() && !node.is_null() {
        return reader.flag(Some(node)).then_some(Generate { length: DEFAULT_SECRET_LENGTH });
    }
    reader.keys(node, &["length"]);
    let Some(written) = node.get("length") else { return Some(Generate { length: DEFAULT_SECRET_LENGTH }) };
    let length = reader.text(Some(written))?.parse().ok().filter(|length| (1..=MAX_SECRET_LENGTH).contains(length));
    if length.is_none() {
        reader.fail(written, format_args!("must be a whole number from 1 to {MAX_SECRET_LENGTH}"));
    }
    length.map(|length| Generate { length })
}

fn input(reader: &mut Reader, node: &Node) -> InputSpec {
    reader.keys(node, &["entity", "multiple", "optional", "title", "description"]);
    InputSpec {
        entity: reader.required_text(node, "entity").unwrap_or_default(),
        multiple: reader.flag(node.get("multiple")),
        optional: reader.flag(node.get("optional")),
        title: reader.text(node.get("title")),
        description: reader.text(node.get("description")),
    }
}

fn output(reader: &mut Reader, node: &Node) -> OutputSpec {
    reader.keys(node, &["entity", "value", "from", "optional", "title", "description"]);
    OutputSpec {
        entity: reader.required_text(node, "entity").unwrap_or_default(),
        multiple: false,
        folded: false,
        title: reader.text(node.get("title")),
        description: reader.text(node.get("description")),
    }
}
