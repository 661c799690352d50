//! Reads `find`, and checks the resource options that only plugins support, such as `import` and `mark`.

use super::expressions::{EachVariable, Expressions, Site};
use crate::{
    FindDef, Template, ValuePath,
    yaml::{Node, Reader},
};

/// Refuses plugin options on a built-in resource, and lifecycle options on a data source.
pub(super) fn check_options(reader: &mut Reader, resource: &Node) {
    let (keys, cause): (&[&str], _) = match (resource.get("provider"), resource.get("data")) {
        (None, _) => (&["data", "import", "find", "mark"], "is for plugins, so it needs a `provider`"),
        (_, Some(_)) => (
            &["import", "find", "mark", "protect", "retain", "ignoreChanges", "replaceOn", "replace"],
            "does not fit a data source, which is only read",
        ),
        _ => return,
    };
    for (key, node) in keys.iter().filter_map(|key| Some((key, resource.get(key)?))) {
        reader.fail_key(resource, node, format_args!("`{key}` {cause}"));
    }
}

/// `at` leads to the resource's `find` from its component.
pub(super) fn read(
    reader: &mut Reader,
    expressions: &mut Expressions,
    at: &ValuePath,
    resource: &Node,
) -> Option<FindDef> {
    let node = resource.get("find")?;
    reader.keys(node, &["data", "with", "id", "absent", "confirm"]);
    let data = reader.text(node.get("data"));
    match (&data, resource.get("import")) {
        (Some(_), Some(import)) => reader.fail(import, "a resource is found by `import` or by `find.data`, not both"),
        (None, Some(_)) if ["with", "id", "confirm"].iter().all(|key| node.get(key).is_none()) => {}
        (None, _) => reader.fail(node, "needs `data`; beside `import` it takes only `absent`"),
        (Some(_), None) => {}
    }
    let absent = reader.texts(node.get("absent"));
    for (_, node) in absent.iter().filter(|(text, _)| text.trim().is_empty()) {
        reader.fail(node, "cannot be empty, or every error would mean that there is no object");
    }
    let id = match node.get("id") {
        Some(_) => expressions.parse(reader, &at.field("id"), Site::FindId, EachVariable::OutOfScope),
        None => Template::parse("${{ found.id }}".into()).ok(),
    };
    let with = expressions.parse_map(reader, &at.field("with"), Site::Resource, EachVariable::within(resource));
    let confirm = reader.flag(node.get("confirm"));
    Some(FindDef { data, confirm, with: with?, id: id?, absent: absent.into_iter().map(|(text, _)| text).collect() })
}
