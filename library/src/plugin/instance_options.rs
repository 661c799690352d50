//! The options of a plugin component's instance, such as `ignoreChanges`: checks them, and applies them to its
//! definition.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use serde_json::{Value as Json, json};

use crate::{
    Block, Body, Component, Definition, Digest, Hasher, Instance, MarkDef, ProblemKind, Segment, Template, TypeSchema,
    ValuePath, blueprint::field, module::FieldError,
};

pub(super) const PARALLELISM: &str = "parallelism";

/// Whether a generated component is a plugin's provider or one of its resource types.
#[derive(Clone, Debug)]
pub(crate) enum PluginComponentKind {
    Provider,
    Resource(Arc<TypeSchema>),
}

type Options = BTreeMap<String, Json>;

/// The options that the instance sets. `retain` is separate, since a composite evaluates it for each copy of a child.
fn options(instance: &Instance, retain: bool) -> Options {
    let all = [
        ("ignoreChanges", (!instance.ignore_changes.is_empty()).then(|| json!(instance.ignore_changes))),
        ("replace", instance.replace.map(|order| json!(order))),
        ("retain", retain.then_some(Json::Bool(true))),
        ("mark", instance.mark.as_ref().map(|mark| json!(mark))),
        (PARALLELISM, instance.parallelism.map(Json::from)),
    ];
    all.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

impl Component {
    pub(crate) fn check_options(&self, instance: &Instance, faults: &mut Vec<FieldError>) {
        let mut fault = |at: ValuePath, cause| faults.push(FieldError::new(ProblemKind::BadArg, at, cause));
        for name in options(instance, instance.retain).keys() {
            let (card, owner) = match (&self.plugin_kind, name == PARALLELISM) {
                (Some(PluginComponentKind::Provider), true) | (Some(PluginComponentKind::Resource(_)), false) => {
                    continue;
                }
                (_, true) => ("provider", "providers"),
                (_, false) => ("resource", "resources"),
            };
            let cause = format!(
                "only the card of a plugin's {card} takes this, and `{}` is none; a module sets it under `{owner}`",
                self.name
            );
            fault(field(&[name]), cause);
        }
        let Some(PluginComponentKind::Resource(schema)) = &self.plugin_kind else { return };
        let check = |block: &Block, path| block.check_path(&format!("`{}`", self.name), path).err();
        for (index, path) in instance.ignore_changes.iter().enumerate() {
            if let Some(cause) = check(&schema.block, path) {
                fault(field(&["ignoreChanges"]).then([Segment::Index(index)]), cause);
            }
        }
        if let Some(MarkDef::At { write, read }) = &instance.mark.clone().map(MarkDef::from)
            && let Some(cause) = check(&schema.block, write).or_else(|| check(&schema.block, read))
        {
            fault(field(&["mark"]), cause);
        }
    }
}

/// The definitions with options applied, for one expansion. Instances of one type with equal options share one.
#[derive(Default)]
pub(crate) struct DefinitionCache(HashMap<Digest, Arc<Definition>>);

impl DefinitionCache {
    /// `None` if the component's own definition serves.
    pub(crate) fn get(&mut self, component: &Component, instance: &Instance, retain: bool) -> Option<Arc<Definition>> {
        let shared = component.plugin_kind.as_ref().and(component.definition.as_ref())?;
        let options = Some(options(instance, retain)).filter(|options| !options.is_empty())?;
        let id = Hasher::default().bytes(shared.id.as_str()).bytes(json!(options).to_string()).finish();
        let own = |id: &Digest| {
            let mut own = Definition { id: id.clone(), options, ..(**shared).clone() };
            apply(&mut own, instance, retain);
            Arc::new(own)
        };
        Some(self.0.entry(id).or_insert_with_key(own).clone())
    }
}

fn apply(definition: &mut Definition, instance: &Instance, retain: bool) {
    if let Body::Resources(resources) = &mut definition.body {
        for resource in resources.values_mut() {
            resource.ignore_changes.clone_from(&instance.ignore_changes);
            resource.replace = instance.replace;
            resource.retain = retain.then(|| Template::parse(true.into()).expect("a flag holds no expression"));
            resource.mark = instance.mark.clone().map(MarkDef::from);
        }
    }
}
