//! Joins modules into one library. A broken definition breaks only the definitions that use it.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use indexmap::{IndexMap, IndexSet};

use super::{
    Component, Entity, Library, ResourceType,
    draft::{BodyDraft, ComponentDraft, Draft, Module},
    resource_types,
};
use crate::{
    Definition, Problem, ProblemKind, Severity,
    blueprint::field,
    nearest, toposort,
    yaml::{LineColumn, Node, Reader},
};

const MAX_NESTING: usize = 16;

#[cfg(test)]
pub(super) fn link(standard: &[Module], own: &[Module], types: &[ResourceType]) -> Library {
    link_into(Library::default(), &standard.iter().collect::<Vec<_>>(), own, types)
}

pub(super) fn link_into(mut library: Library, standard: &[&Module], own: &[Module], types: &[ResourceType]) -> Library {
    library.problems.extend(standard.iter().copied().chain(own).flat_map(|module| module.problems.iter().cloned()));
    library.guarded.extend(own.iter().flat_map(Module::guarded_types).cloned());
    let (entities, broken) = resolve_names(&mut library.problems, "entity", standard, own, |module| &module.entities);
    let mut linker = Linker { library, broken_entities: RootCauses::new(), depths: HashMap::new(), types };
    linker.library.broken = broken;
    linker.link_all("entity", &entities, |entity| entity.extends.iter().collect(), Linker::entity);
    let problems = &mut linker.library.problems;
    let (components, broken) = resolve_names(problems, "component", standard, own, |module| &module.components);
    linker.broken_entities = std::mem::replace(&mut linker.library.broken, broken);
    linker.link_all("component", &components, child_types, Linker::component);
    let mut library = linker.library;
    library.problems.sort_by_key(|problem| problem.place.clone().map(|place| (place.file, place.line, place.column)));
    library
}

/// Gives each output the schema of its entity.
pub(super) fn with_schemas(definition: &Definition, library: &Library) -> Arc<Definition> {
    let mut definition = definition.clone();
    for output in definition.outputs.values_mut() {
        output.schema = library.entities.get(&output.entity).and_then(|entity| entity.schema.clone());
    }
    Arc::new(definition)
}

/// The root cause of each broken definition, by its name.
pub(super) type RootCauses = HashMap<String, Problem>;

type Definitions<'a, T> = IndexMap<&'a str, (&'a Draft<T>, &'a T)>;

/// Picks the definition for each name, where the workspace's hide the standard ones. Also returns why each other name
/// has none.
fn resolve_names<'a, T>(
    problems: &mut Vec<Problem>,
    what: &str,
    standard: &[&'a Module],
    own: &'a [Module],
    drafts: fn(&Module) -> &Vec<Draft<T>>,
) -> (Definitions<'a, T>, RootCauses) {
    let (mut places, mut causes) = (HashMap::new(), RootCauses::new());
    let mut chosen: IndexMap<&str, Option<&Draft<T>>> = IndexMap::new();
    for draft in standard.iter().copied().flat_map(drafts) {
        places.insert(draft.name.clone(), draft.node.location.in_file(&draft.file));
        chosen.insert(&draft.name, Some(draft));
    }
    // While a workspace module fails to parse, a standard type must not silently replace the one that it hides.
    for (name, module) in own.iter().flat_map(|module| module.guessed_types.iter().map(move |name| (name, module))) {
        let place = module.problems.first().and_then(|problem| problem.place.clone());
        places.insert(name.clone(), place.unwrap_or_else(|| LineColumn::default().in_file(&module.file)));
        causes.extend(module.problems.first().map(|problem| (name.clone(), problem.clone())));
        chosen.entry(name).and_modify(|draft| *draft = None);
    }
    let mut seen = HashSet::new();
    for draft in own.iter().flat_map(drafts) {
        let (name, place) = (draft.name.as_str(), draft.node.location.in_file(&draft.file));
        let is_first = seen.insert(name);
        let was_chosen = chosen.insert(name, is_first.then_some(draft)).is_some();
        match places.insert(name.to_owned(), place.clone()) {
            Some(other) if !is_first => {
                let message = format!("{what} `{name}` is defined twice; the other is at {other}");
                let problem = Problem::error(ProblemKind::Module, message).at(place);
                causes.insert(name.to_owned(), problem.clone());
                problems.push(problem);
            }
            _ if was_chosen => {
                let problem = Problem::error(ProblemKind::Hidden, format!("{what} `{name}` hides the standard one"));
                problems.push(Problem { severity: Severity::Warning, ..problem.at(place) });
            }
            _ => {}
        }
    }
    for draft in chosen.values().flatten() {
        causes.remove(&draft.name);
        causes.extend(draft.cause.clone().map(|cause| (draft.name.clone(), cause)));
    }
    let sound = chosen.into_iter().filter_map(|(name, draft)| Some((name, (draft?, draft?.content.as_ref()?))));
    (sound.collect(), causes)
}

pub(super) fn child_types(draft: &ComponentDraft) -> Vec<&String> {
    let BodyDraft::Composite(composite) = &draft.body else { return Vec::new() };
    composite.children.values().map(|child| &child.instance.component).collect()
}

struct Linker<'a> {
    library: Library,
    /// Filled once the entities are linked. Until then, `library.broken` holds theirs.
    broken_entities: RootCauses,
    /// How many levels of composites each composite has.
    depths: HashMap<String, usize>,
    types: &'a [ResourceType],
}

impl Linker<'_> {
    /// Links the definitions in dependency order.
    fn link_all<T>(
        &mut self,
        what: &str,
        chosen: &Definitions<T>,
        dependencies: fn(&T) -> Vec<&String>,
        link: fn(&mut Self, &mut Reader, &Node, &T),
    ) {
        let positions =
            |content| dependencies(content).iter().filter_map(|name| chosen.get_index_of(name.as_str())).collect();
        let needs: Vec<Vec<usize>> = chosen.values().map(|(_, content)| positions(*content)).collect();
        for group in toposort::sorted_groups(&needs, 0..needs.len()) {
            let (draft, content) = chosen[group.members[0]];
            let mut reader = draft.reader(what);
            if group.is_cycle {
                let cycle =
                    toposort::format_cycle(&group.cycle(&needs, group.members[0]), |position| &chosen[position].0.name);
                let cause = match what {
                    "entity" => format!("it extends itself, in a cycle: {cycle}"),
                    _ => format!(
                        "it contains itself ({cycle}), a cycle that nests past the limit of {MAX_NESTING} levels"
                    ),
                };
                reader.fail(&draft.node, cause);
            } else {
                link(self, &mut reader, &draft.node, content);
            }
            let broken = &mut self.library.broken;
            if let Some(own) = reader.problems.iter().find(|problem| problem.is_error()) {
                let root = dependencies(content).into_iter().find_map(|name| broken.get(name)).unwrap_or(own).clone();
                broken.extend(group.members.iter().map(|member| (chosen[*member].0.name.clone(), root.clone())));
            }
            self.library.problems.extend(reader.problems);
        }
    }

    fn check_entity(&self, broken: &RootCauses, reader: &mut Reader, name: &str, node: &Node) {
        let entities = &self.library.entities;
        if name == Library::ANY || entities.contains_key(name) {
        } else if let Some(cause) = broken.get(name) {
            reader.fail(node, format_args!("the entity `{name}` is broken: {cause}"));
        } else {
            reader.fail(
                node,
                format_args!("unknown entity `{name}`{}", nearest(name, entities.keys().map(String::as_str))),
            );
        }
    }

    fn entity(&mut self, reader: &mut Reader, node: &Node, entity: &Entity) {
        let mut extends = IndexSet::new();
        for name in entity.extends.iter().filter(|name| *name != Library::ANY) {
            self.check_entity(&self.library.broken, reader, name, node.closest(&field(&["extends"])));
            extends.insert(name.clone());
            extends.extend(self.library.entities.get(name).into_iter().flat_map(|above| above.extends.clone()));
        }
        if !reader.has_failed() {
            let entity = Entity { extends: extends.into_iter().collect(), ..entity.clone() };
            self.library.entities.insert(entity.name.clone(), entity);
        }
    }

    fn component(&mut self, reader: &mut Reader, node: &Node, draft: &ComponentDraft) {
        let mut component: Component = draft.component.clone();
        let inputs = component.inputs.iter().map(|(name, input)| ("inputs", name, &input.entity));
        let outputs = component.outputs.iter().map(|(name, output)| ("outputs", name, &output.entity));
        for (side, name, entity) in inputs.chain(outputs) {
            self.check_entity(&self.broken_entities, reader, entity, node.closest(&field(&[side, name, "entity"])));
        }
        match &draft.body {
            BodyDraft::Unit(unit) => {
                resource_types::check(reader, unit, node, self.types);
                for (name, action) in &component.actions {
                    let written = node.closest(&field(&["actions", name]));
                    action.script.check_call(reader, written, &unit.definition, self.types);
                }
                component.definition = Some(with_schemas(&unit.definition, &self.library));
            }
            BodyDraft::Composite(composite) => {
                composite.link(reader, node, &self.library, &mut component);
                let below = child_types(draft).into_iter().filter_map(|name| self.depths.get(name)).max();
                let depth = 1 + below.unwrap_or(&0);
                if depth > MAX_NESTING {
                    let cause = format!("composites nest deeper than the limit of {MAX_NESTING} levels");
                    reader.fail_as(ProblemKind::Limit, node, cause);
                }
                if !reader.has_failed() {
                    self.depths.insert(component.name.clone(), depth);
                    self.library.composites.insert(component.name.clone(), composite.clone());
                }
            }
        }
        if !reader.has_failed() {
            self.library.components.insert(component.name.clone(), Arc::new(component));
        }
    }
}
