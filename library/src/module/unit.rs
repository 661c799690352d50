//! Reads a unit's definition: its providers, resources, outputs and `show`.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::Path,
};

use indexmap::IndexMap;

use super::find;
use super::{
    expressions::{EachVariable, Expressions, ResourceRead, Site},
    program,
};
use crate::{
    Body, Definition, Digest, FactFormat, Files, Hasher, MarkDef, OutputDef, ProgramDef, ProviderDef, ResourceDef,
    Value, Verb,
    blueprint::{field, options},
    is_id, nearest,
    program::convert_bare_booleans,
    toposort,
    yaml::{Node, Reader},
};

const RESOURCE_KEYS: [&str; 16] = [
    "type",
    "with",
    "provider",
    "data",
    "import",
    "find",
    "mark",
    "movedFrom",
    "if",
    "forEach",
    "dependsOn",
    "protect",
    "retain",
    "ignoreChanges",
    "replaceOn",
    "replace",
];

pub(super) struct UnitDraft {
    /// Linking adds the schemas of its outputs.
    pub(super) definition: Definition,
    pub(super) resource_reads: Vec<ResourceRead>,
}

/// Each provider, with the resources that it refers to.
type Providers = IndexMap<String, (ProviderDef, Vec<String>)>;

pub(super) fn read(reader: &mut Reader, mut expressions: Expressions, node: &Node, module: &Path) -> UnitDraft {
    let program = program::body(node).and_then(|(tool, body)| {
        if let Some(providers) = node.get("providers") {
            reader.fail(providers, format_args!("a `{}` program names its providers in its own code", tool.name()));
        }
        program::read(reader, &mut expressions, tool, body, module)
    });
    let mut providers = Providers::new();
    for (name, node) in reader.named(node.get("providers")) {
        providers.extend(provider(reader, &mut expressions, name, node).map(|provider| (name.clone(), provider)));
    }
    let mut resources = IndexMap::new();
    for (name, _) in reader.named(node.get("resources")) {
        resources.extend(
            resource(reader, &mut expressions, &providers, name, node).map(|resource| (name.clone(), resource)),
        );
    }
    check_moves(reader, &resources, node);
    let mut outputs = IndexMap::new();
    for (name, node) in node.get("outputs").into_iter().flat_map(Node::members) {
        outputs.extend(output(reader, &mut expressions, name, node).map(|output| (name.clone(), output)));
    }
    let (mut show, mut show_as) = (IndexMap::new(), IndexMap::new());
    for (label, node) in reader.members(node.get("show")) {
        let mut place = field(&["show", label]);
        if let Some((_, format)) = formatted(node) {
            place = field(&["show", label, "value"]);
            show_as.extend(fact_format(reader, format).map(|format| (label.clone(), format)));
        }
        let fact = expressions.parse(reader, &place, Site::Output, EachVariable::OutOfScope);
        show.extend(fact.map(|fact| (label.clone(), fact)));
    }
    let (digest, files) = (digest(node, &outputs, program.as_ref()), expressions.files());
    let definition = Definition {
        id: id(&digest, &files, program.as_ref()),
        digest,
        providers: providers.into_iter().map(|(name, (provider, _))| (name, provider)).collect(),
        body: match program {
            Some(program) => Body::Program(Box::new(program)),
            None if node.get("resources").is_some() => Body::Resources(in_order(reader, resources, node)),
            None => Body::None,
        },
        outputs,
        show,
        show_as,
        files,
        attached: Default::default(),
        options: Default::default(),
    };
    UnitDraft { definition, resource_reads: expressions.resource_reads }
}

/// The `value` and the `as` of a fact that has these keys and no other. Any other map is a value itself.
fn formatted(fact: &Node) -> Option<(&Node, &Node)> {
    fact.get("value").zip(fact.get("as")).filter(|_| fact.members().count() == 2)
}

fn fact_format(reader: &mut Reader, node: &Node) -> Option<FactFormat> {
    match reader.text(Some(node))?.as_str() {
        "link" => Some(FactFormat::Link),
        "qr" => Some(FactFormat::Qr),
        "code" => Some(FactFormat::Code),
        _ => {
            reader.fail(node, "must be `link`, `qr` or `code`");
            None
        }
    }
}

/// `show` as it would be written with no `as`.
fn fact_values(show: &Node) -> Value {
    if !show.is_map() {
        return show.value();
    }
    let value = |fact: &Node| formatted(fact).map_or(fact, |(value, _)| value).value();
    show.members().map(|(label, fact)| (label.clone(), value(fact))).collect::<crate::Map>().into()
}

/// Hashes the YAML and not the [`Definition`], so that a new field there does not make deployed units outdated.
fn digest(node: &Node, outputs: &IndexMap<String, OutputDef>, program: Option<&ProgramDef>) -> Digest {
    let mut hasher = Hasher::default();
    for part in ["providers", "resources"] {
        hasher.value(&node.get(part).map(Node::value).unwrap_or_default());
    }
    hasher.value(&node.get("show").map(fact_values).unwrap_or_default());
    for (name, output) in outputs.iter().collect::<BTreeMap<_, _>>() {
        hasher.bytes(name).bytes(&output.entity).value(output.value.source()).value(&Value::from(output.optional));
    }
    if let Some(program) = program {
        hasher.bytes(program.tool.name()).value(program.settings.source());
    }
    hasher.finish()
}

fn id(digest: &Digest, files: &Files, program: Option<&ProgramDef>) -> Digest {
    let mut hasher = Hasher::default();
    if let Some(program) = program {
        hasher.bytes(program.sources.id().as_str());
    }
    files.iter().fold(hasher.bytes(digest.as_str()), |hasher, (path, text)| hasher.bytes(path).bytes(&**text)).finish()
}

fn names(reads: &[ResourceRead]) -> impl Iterator<Item = String> {
    reads.iter().filter_map(|read| read.path.first().cloned())
}

fn provider(
    reader: &mut Reader,
    expressions: &mut Expressions,
    name: &str,
    node: &Node,
) -> Option<(ProviderDef, Vec<String>)> {
    reader.keys(node, &["plugin", "version", "with", "parallelism", "locatedBy"]);
    let located_by = reader.texts(node.get("locatedBy")).into_iter().map(|(name, _)| name).collect();
    let parallelism = options::parallelism(reader, node);
    let (plugin, version) = (reader.required_text(node, "plugin"), reader.text(node.get("version")));
    let at = node.closest(&field(&["plugin"]));
    let plugin = plugin.and_then(|text| text.parse().map_err(|cause: String| reader.fail(at, cause)).ok());
    let earlier = expressions.resource_reads.len();
    let with = expressions.parse_map(
        reader,
        &field(&["providers", name, "with"]),
        Site::Resource,
        EachVariable::OutOfScope,
    )?;
    Some((
        ProviderDef { plugin: plugin?, version, with, parallelism, located_by },
        names(&expressions.resource_reads[earlier..]).collect(),
    ))
}

fn resource(
    reader: &mut Reader,
    expressions: &mut Expressions,
    providers: &Providers,
    name: &str,
    component: &Node,
) -> Option<ResourceDef> {
    let node = component.closest(&field(&["resources", name]));
    reader.keys(node, &RESOURCE_KEYS);
    let (verb, resource_type) = match (node.get("data"), node.get("type")) {
        (Some(data), Some(_)) => {
            reader.fail(data, "a resource has `type` or `data`, not both");
            return None;
        }
        (Some(data), None) => (Verb::Read, reader.text(Some(data))),
        (None, _) => (Verb::Manage, reader.required_text(node, "type")),
    };
    let provider = reader.text(node.get("provider"));
    let mut needs = BTreeSet::new();
    for (others, key) in [("providers", "provider"), ("resources", "dependsOn")] {
        let declared = component.get(others);
        for (other, at) in reader.texts(node.get(key)) {
            if !declared.is_some_and(|declared| declared.has(&other)) {
                let valid = declared.into_iter().flat_map(Node::members).map(|(name, _)| name.as_str());
                reader.fail(at, format_args!("there is no `{other}` under `{others}`{}", nearest(&other, valid)));
            } else if key == "dependsOn" {
                needs.insert(other);
            }
        }
    }
    needs.extend(provider.iter().filter_map(|name| providers.get(name)).flat_map(|(_, needs)| needs.clone()));
    let (at, each) = (|key| field(&["resources", name, key]), EachVariable::within(node));
    let earlier = expressions.resource_reads.len();
    let with = expressions.parse_map(reader, &at("with"), Site::Resource, each);
    let kind = node.get("type").map(Node::value).unwrap_or_default();
    let with = with.map(|with| convert_bare_booleans(kind.as_str().unwrap_or_default(), with));
    let [import, replace_on] =
        ["import", "replaceOn"].map(|key| expressions.parse(reader, &at(key), Site::Resource, each));
    let [protect, retain] =
        ["protect", "retain"].map(|key| expressions.parse_flag(reader, &at(key), Site::Protection, each));
    let condition = expressions.parse_flag(reader, &at("if"), Site::Resource, each);
    let for_each = expressions.parse_for_each(reader, &at("forEach"), Site::Resource);
    find::check_options(reader, node);
    let find = find::read(reader, expressions, &at("find"), node);
    needs.extend(names(&expressions.resource_reads[earlier..]));
    Some(ResourceDef {
        ignore_changes: options::ignore_changes(reader, node),
        moved_from: reader.text(node.get("movedFrom")),
        replace: options::replace(reader, node),
        needs: needs.into_iter().collect(),
        resource_type: resource_type?,
        with: with?,
        verb,
        provider,
        import,
        find,
        mark: options::mark(reader, node).map(MarkDef::from),
        condition,
        for_each,
        protect,
        retain,
        replace_on,
    })
}

fn check_moves(reader: &mut Reader, resources: &IndexMap<String, ResourceDef>, component: &Node) {
    let mut claimed = HashSet::new();
    for (name, old) in resources.iter().filter_map(|(name, resource)| Some((name, resource.moved_from.as_ref()?))) {
        let node = component.closest(&field(&["resources", name, "movedFrom"]));
        if !is_id(old) {
            reader.fail(node, format_args!("`{old}` is not the name of a resource"));
        } else if resources.contains_key(old) {
            reader.fail(node, format_args!("the resource `{old}` is still declared"));
        } else if !claimed.insert(old) {
            reader.fail(node, format_args!("another resource is moved from `{old}` too"));
        }
    }
}

fn in_order(
    reader: &mut Reader,
    resources: IndexMap<String, ResourceDef>,
    component: &Node,
) -> IndexMap<String, ResourceDef> {
    let positions =
        |resource: &ResourceDef| resource.needs.iter().filter_map(|name| resources.get_index_of(name)).collect();
    let needs: Vec<Vec<usize>> = resources.values().map(positions).collect();
    let names: Vec<_> = resources.keys().collect();
    let mut ordered = IndexMap::new();
    for group in toposort::sorted_groups(&needs, 0..needs.len()) {
        let first = group.members[0];
        if group.is_cycle {
            let cycle = toposort::format_cycle(&group.cycle(&needs, first), |position| names[position]);
            let node = component.closest(&field(&["resources", names[first]]));
            reader.fail(node, format_args!("resources need one another in a cycle: {cycle}"));
        }
        ordered.insert(names[first].clone(), resources[first].clone());
    }
    ordered
}

fn output(reader: &mut Reader, expressions: &mut Expressions, name: &str, node: &Node) -> Option<OutputDef> {
    if let Some(from) = node.get("from") {
        reader.fail(from, "only a composite's output has `from`; a unit's has `value`");
        return None;
    }
    reader.require(node, "value")?;
    Some(OutputDef {
        value: expressions.parse(
            reader,
            &field(&["outputs", name, "value"]),
            Site::Output,
            EachVariable::OutOfScope,
        )?,
        entity: node.get("entity")?.value().as_text()?.into_owned(),
        schema: None,
        optional: reader.flag(node.get("optional")),
    })
}
