//! Checks a unit's resources against the built-in types.

use super::{ResourceType, unit::UnitDraft};
use crate::{
    Body, ResourceDef, Segment, Template, Verb,
    blueprint::field,
    nearest,
    yaml::{Node, Reader},
};

pub(super) const EXPRESSION_IN_SCRIPT: &str = "a script cannot hold an expression, which would turn a value into code; \
                                               put the value under `env` and read that variable";

pub(super) fn check(reader: &mut Reader, draft: &UnitDraft, component: &Node, types: &[ResourceType]) {
    let Body::Resources(resources) = &draft.definition.body else { return };
    let is_built_in = |resource: &&ResourceDef| resource.provider.is_none() && resource.verb == Verb::Manage;
    let type_of = |resource: &ResourceDef| types.iter().find(|known| known.name == resource.resource_type);
    for (name, resource) in resources.iter().filter(|(_, resource)| is_built_in(resource)) {
        let node = component.closest(&field(&["resources", name]));
        match type_of(resource) {
            Some(known) => check_attributes(reader, resource, node, known),
            None => {
                let hint = Some(nearest(&resource.resource_type, types.iter().map(|known| known.name)));
                let hint =
                    hint.filter(|hint| !hint.is_empty()).unwrap_or("; a plugin's type needs a `provider`".into());
                let cause = format!("unknown resource type `{}`{hint}", resource.resource_type);
                reader.fail(node.closest(&field(&["type"])), cause);
            }
        }
    }
    for read in &draft.resource_reads {
        let Some(resource) = read.path.first().and_then(|name| resources.get(name)).filter(is_built_in) else {
            continue;
        };
        let result = read.path.get(if resource.for_each.is_some() { 2 } else { 1 });
        if let (Some(known), Some(result)) = (type_of(resource), result)
            && !known.results.contains(&result.as_str())
        {
            reader.fail(component.closest(&read.field), unknown(known, "result", result, known.results));
        }
    }
}

pub(super) fn unknown(known: &ResourceType, what: &str, name: &str, valid: &[&str]) -> String {
    let hint = Some(nearest(name, valid.iter().copied())).filter(|hint| !hint.is_empty());
    let hint = hint.unwrap_or_else(|| format!("; it has {}", valid.join(", ")));
    format!("`{}` has no {what} `{name}`{hint}", known.name)
}

fn check_attributes(reader: &mut Reader, resource: &ResourceDef, node: &Node, known: &ResourceType) {
    let valid: Vec<_> = known.attributes.iter().map(|attribute| attribute.name).collect();
    for (index, path) in resource.ignore_changes.iter().enumerate() {
        let name = if let Some(Segment::Field(name)) = path.segments().first() { name } else { &path.to_string() };
        if !valid.contains(&name.as_str()) {
            let at = node.closest(&field(&["ignoreChanges"]).then([Segment::Index(index)]));
            reader.fail(at, unknown(known, "attribute", name, &valid));
        }
    }
    let with = node.closest(&field(&["with"]));
    let Some(given) = resource.with.source().as_map() else {
        if known.attributes.iter().any(|attribute| attribute.literal) {
            reader.fail(with, format_args!("`{}` runs scripts, so its `with` must be written as a map", known.name));
        }
        return;
    };
    for name in given.keys().filter(|name| !valid.contains(&name.as_str())) {
        reader.fail_key(with, with.closest(&field(&[name])), unknown(known, "attribute", name, &valid));
    }
    for attribute in known.attributes {
        match given.get(attribute.name).filter(|value| !value.is_null()) {
            None if attribute.required => {
                reader.fail(with, format_args!("`{}` needs the attribute `{}`", known.name, attribute.name));
            }
            Some(value)
                if attribute.literal && !Template::parse(value.clone()).is_ok_and(|value| value.is_literal()) =>
            {
                reader.fail(with.closest(&field(&[attribute.name])), EXPRESSION_IN_SCRIPT);
            }
            _ => {}
        }
    }
}
