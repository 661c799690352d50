//! Works out which instances there are, level by level, and what their args are.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
    sync::Arc,
};

use super::{Graph, Rollout};
use crate::{
    Blueprint, Component, Instance, Key, Library, Map, Place, Problem, ProblemKind, Scope, Template, Value, ValuePath,
    blueprint::field,
    is_id,
    module::{Child, Composite, FieldError, batch_size},
};

/// Copies whose `if` is false do not count as instances, so the work of evaluating them has its own limit.
const MAX_CANDIDATES: usize = 10 * Graph::MAX_INSTANCES;

pub(super) struct Tree<'a> {
    pub(super) blueprint: &'a Blueprint,
    pub(super) library: &'a Library,
    project: &'a str,
    /// The blueprint's own instances come first, in its order. A parent comes before its children.
    pub(super) items: Vec<Item<'a>>,
    candidates: usize,
}

pub(super) struct Item<'a> {
    pub(super) key: Key,
    pub(super) instance: &'a Instance,
    pub(super) parent_link: Option<ParentLink<'a>>,
    pub(super) component: Option<&'a Arc<Component>>,
    pub(super) name: String,
    pub(super) protect: bool,
    pub(super) retain: bool,
    pub(super) runner: Option<&'a str>,
    pub(super) rollout: Option<Rollout>,
    pub(super) args: Map,
    pub(super) expansion: Option<Box<Expansion<'a>>>,
    pub(super) problems: Vec<Problem>,
}

/// Links a child to its composite: the parent's index, the child's definition, and the scope of its expressions.
pub(super) struct ParentLink<'a> {
    pub(super) parent: usize,
    pub(super) child: &'a Child,
    pub(super) scope: Scope,
}

/// An expanded composite's children.
pub(super) struct Expansion<'a> {
    pub(super) composite: &'a Composite,
    pub(super) scope: Scope,
    pub(super) members: Range<usize>,
    pub(super) by_id: HashMap<&'a str, Copies>,
}

/// By key; a child without `forEach` has the empty key. `None` is a copy whose `if` is false.
pub(super) type Copies = BTreeMap<String, Option<usize>>;

enum ExpandError {
    Limit(Problem),
    FieldError(FieldError),
}

impl Item<'_> {
    pub(super) fn parent(&self) -> Option<usize> {
        self.parent_link.as_ref().map(|parent_link| parent_link.parent)
    }

    pub(super) fn is_unit(&self) -> bool {
        self.component.is_some_and(|component| component.definition.is_some())
    }
}

impl<'a> Tree<'a> {
    pub(super) fn new(project: &'a str, blueprint: &'a Blueprint, library: &'a Library) -> Tree<'a> {
        let items = blueprint.instances.iter().map(|(id, instance)| item(library, id.as_str().into(), instance, None));
        Tree { blueprint, library, project, items: items.collect(), candidates: 0 }
    }

    /// Expands every composite, or none if that would pass a limit.
    pub(super) fn expand_all(&mut self) -> Result<(), Problem> {
        let grown = self.expand_composites();
        if grown.is_err() {
            self.collapse();
        }
        // Units are evaluated only after the count is checked, so that an oversized project fails quickly.
        for index in 0..self.items.len() {
            if self.items[index].is_unit() {
                self.evaluate_item(index);
            }
        }
        grown
    }

    /// Removes every child, leaving only the blueprint's own instances.
    pub(super) fn collapse(&mut self) {
        self.items.truncate(self.blueprint.instances.len());
        self.items.iter_mut().for_each(|item| item.expansion = None);
    }

    fn expand_composites(&mut self) -> Result<(), Problem> {
        let mut index = 0;
        while let Some(item) = self.items.get(index) {
            if self.items.len() > Graph::MAX_INSTANCES {
                return Err(Graph::too_many_instances().at(self.blueprint.place("", "")));
            }
            if let Some(composite) = self.library.composite(&item.instance.component)
                && self.evaluate_item(index)
            {
                let first = self.items.len();
                match self.expand(index, composite) {
                    Ok(expansion) => self.items[index].expansion = Some(Box::new(expansion)),
                    Err(ExpandError::Limit(problem)) => return Err(problem.at(self.place_in_blueprint(index))),
                    Err(ExpandError::FieldError(fault)) => {
                        self.items.truncate(first);
                        self.report_inside(index, fault);
                    }
                }
            }
            index += 1;
        }
        Ok(())
    }

    /// Evaluates an item's args, name and protection. Returns whether they are valid.
    fn evaluate_item(&mut self, index: usize) -> bool {
        let inherited = self.items[index].parent().and_then(|parent| self.items[parent].runner);
        self.items[index].runner = self.items[index].runner.or(inherited);
        let item = &self.items[index];
        let Some(component) = item.component else { return false };
        let evaluated = match item.parent_link.as_ref().map(|parent_link| (parent_link.parent, evaluate(parent_link))) {
            Some((parent, Err(fault))) => {
                if self.items[parent].expansion.take().is_some() {
                    self.report_inside(parent, fault);
                }
                return false;
            }
            Some((parent, Ok(own))) => Some(Evaluated { protect: own.protect || self.items[parent].protect, ..own }),
            None => None,
        };
        let (item, mut faults) = (&mut self.items[index], Vec::new());
        let given = evaluated.as_ref().and_then(|own| own.args.as_map()).unwrap_or(&item.instance.args);
        item.args = component.read_args(given, item.instance, &mut faults);
        if let Some(Evaluated { name, protect, retain, .. }) = evaluated {
            (item.protect, item.retain) = (protect, retain);
            item.name = name.unwrap_or(std::mem::take(&mut item.name));
        }
        let is_sound = faults.is_empty();
        faults.into_iter().for_each(|fault| self.report(index, fault));
        is_sound
    }

    fn expand(&mut self, parent: usize, composite: &'a Composite) -> Result<Expansion<'a>, ExpandError> {
        let (key, first) = (self.items[parent].key.clone(), self.items.len());
        let own = Map::from_iter([("key".into(), key.as_str().into()), ("project".into(), self.project.into())]);
        let scope = Scope::new(composite.files.clone()).with("args", self.items[parent].args.clone()).with("self", own);
        let mut by_id = HashMap::new();
        for (id, child) in &composite.children {
            let mut copies = Copies::new();
            let batch = batch(child, &scope).map_err(ExpandError::FieldError)?;
            for (copy, value) in candidates(child, &scope).map_err(ExpandError::FieldError)? {
                self.candidates += 1;
                if self.candidates > MAX_CANDIDATES {
                    let message = "the composites try more children than the limit of 1,000,000";
                    return Err(ExpandError::Limit(Problem::error(ProblemKind::Limit, message)));
                }
                let (mut scope, mut name) = (scope.clone(), id.clone());
                if child.for_each.is_some() {
                    scope = scope
                        .with("each", Map::from_iter([("key".into(), copy.as_str().into()), ("value".into(), value)]));
                    name = format!("{id}.{copy}");
                }
                let exists =
                    !child.condition_reads_each || condition_holds(child, &scope).map_err(ExpandError::FieldError)?;
                copies.insert(copy, exists.then_some(self.items.len()));
                if exists {
                    let parent_link = Some(ParentLink { parent, child, scope });
                    self.items.push(Item {
                        name: name.clone(),
                        rollout: batch.map(|batch| Rollout { child: key.child(id), batch }),
                        ..item(self.library, key.child(&name), &child.instance, parent_link)
                    });
                }
                if self.items.len() > Graph::MAX_INSTANCES {
                    return Err(ExpandError::Limit(Graph::too_many_instances()));
                }
            }
            by_id.insert(id.as_str(), copies);
        }
        Ok(Expansion { composite, scope, members: first..self.items.len(), by_id })
    }

    /// An item and each composite above it, nearest first.
    pub(super) fn lineage(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(index), |index| self.items[*index].parent())
    }

    /// These items and all below them, each parent before its children. A composite that failed has no children.
    pub(super) fn walk(&self, roots: Range<usize>) -> Vec<usize> {
        let (mut found, mut pending) = (Vec::new(), Vec::from_iter(roots.rev()));
        while let Some(index) = pending.pop() {
            found.push(index);
            pending.extend(self.items[index].expansion.iter().flat_map(|expansion| expansion.members.clone().rev()));
        }
        found
    }

    pub(super) fn place_in_blueprint(&self, index: usize) -> Place {
        self.blueprint.place(&self.items[self.lineage(index).last().unwrap_or(index)].key, "")
    }

    /// Where a field of a composite's definition is written. Users cannot open a standard module, so for one it is the
    /// instance's place.
    fn place_inside(&self, index: usize, field: &ValuePath) -> Place {
        let own = self.items[index].component.filter(|component| !component.standard);
        let composite = own.and_then(|component| self.library.composite(&component.name));
        composite.map_or_else(|| self.place_in_blueprint(index), |composite| composite.place(field))
    }

    /// Notes a fault in a field of the instance.
    pub(super) fn report(&mut self, index: usize, fault: FieldError) {
        let (item, path) = (&self.items[index], fault.field.to_string());
        let place = match item.parent() {
            Some(parent) => self
                .place_inside(parent, &field(&["instances", &item.instance.id]).then(fault.field.segments().to_vec())),
            None => self.blueprint.place(&item.key, &path),
        };
        let problem = fault.into_problem(&item.key, place);
        self.items[index].problems.push(problem);
    }

    /// Notes a fault in a field of the composite's definition.
    pub(super) fn report_inside(&mut self, index: usize, fault: FieldError) {
        let Item { key, instance, .. } = &self.items[index];
        let message = format!("instance `{key}`, `{}` of `{}`: {}", fault.field, instance.component, fault.cause);
        let problem = Problem::error(fault.kind, message).at(self.place_inside(index, &fault.field)).of(key.clone());
        self.items[index].problems.push(problem);
    }
}

fn item<'a>(library: &'a Library, key: Key, instance: &'a Instance, parent_link: Option<ParentLink<'a>>) -> Item<'a> {
    let (name, protect, component) = (instance.name.clone(), instance.protect, library.get(&instance.component));
    let runner = instance.runner.as_deref();
    Item {
        key,
        instance,
        parent_link,
        component,
        name,
        protect,
        retain: instance.retain,
        runner,
        rollout: None,
        args: Map::default(),
        expansion: None,
        problems: Vec::new(),
    }
}

fn fault(child: &Child, part: &str, cause: impl Into<String>) -> FieldError {
    FieldError::new(ProblemKind::Expansion, field(&["instances", &child.instance.id, part]), cause)
}

fn eval(child: &Child, part: &str, template: Option<&Template>, scope: &Scope) -> Result<Value, FieldError> {
    template.map_or(Ok(Value::Null), |template| template.eval(scope)).map_err(|error| {
        let fault = fault(child, part, error.message);
        FieldError { field: fault.field.then(error.path.segments().to_vec()), ..fault }
    })
}

fn flag(child: &Child, part: &str, template: Option<&Template>, scope: &Scope) -> Result<bool, FieldError> {
    let value = eval(child, part, template, scope)?;
    let flag = value.as_bool().or(value.is_null().then_some(false));
    flag.ok_or_else(|| fault(child, part, format!("must be true or false, not {}", value.kind())))
}

fn condition_holds(child: &Child, scope: &Scope) -> Result<bool, FieldError> {
    Ok(child.condition.is_none() || flag(child, "if", child.condition.as_ref(), scope)?)
}

/// `None` if the child has no rollout, or its `batch` is null.
fn batch(child: &Child, scope: &Scope) -> Result<Option<usize>, FieldError> {
    let size = eval(child, "rollout", child.batch.as_ref(), scope)?;
    let refuse = |cause| fault(child, "rollout", format!("its `batch` {cause}"));
    (!size.is_null()).then(|| batch_size(&size).map_err(refuse)).transpose()
}

/// What a child's expressions give.
struct Evaluated {
    args: Value,
    name: Option<String>,
    protect: bool,
    retain: bool,
}

fn evaluate(ParentLink { child, scope, .. }: &ParentLink) -> Result<Evaluated, FieldError> {
    let args = eval(child, "args", Some(&child.args), scope)?;
    let Some(map) = args.as_map() else {
        return Err(fault(child, "args", format!("must be a map, not {}", args.kind())));
    };
    let args = map.iter().map(|(name, value)| (name.clone(), value.clone().secret_if(args.is_secret()))).collect();
    let name = eval(child, "name", child.name.as_ref(), scope)?;
    let name = name.as_text().filter(|_| !name.is_secret()).map(String::from);
    let protect = flag(child, "protect", child.protect.as_ref(), scope)?;
    Ok(Evaluated { args, name, protect, retain: flag(child, "retain", child.retain.as_ref(), scope)? })
}

/// The key and the value of each copy that a child may have.
fn candidates(child: &Child, scope: &Scope) -> Result<BTreeMap<String, Value>, FieldError> {
    if !child.condition_reads_each && !condition_holds(child, scope)? {
        return Ok(BTreeMap::new());
    }
    if child.for_each.is_none() {
        return Ok([(String::new(), Value::Null)].into());
    }
    let refuse = |cause: String| Err(fault(child, "forEach", cause));
    let over = eval(child, "forEach", child.for_each.as_ref(), scope)?;
    let entries: Vec<(Value, &Value)> = match &over {
        Value::Null => Vec::new(),
        Value::List(items) => items.iter().map(|item| (item.clone(), item)).collect(),
        Value::Map(map) => map.iter().map(|(key, value)| (key.as_str().into(), value)).collect(),
        Value::Secret(_) => vec![(over.clone(), &over)],
        other => return refuse(format!("must be a map or a list of strings, not {}", other.kind())),
    };
    let mut copies = BTreeMap::new();
    for (key, value) in entries {
        match key.as_text() {
            _ if key.is_secret() => return refuse("keys are shown everywhere, so they cannot be secret".to_owned()),
            None => {
                return refuse(format!(
                    "a list must hold strings, not {}; use a map to give copies their keys",
                    key.kind()
                ));
            }
            Some(key) if !is_id(&key) => return refuse(format!("the key `{key}` must be 1 to 64 of A-Z a-z 0-9 _ -")),
            Some(key) if copies.contains_key(&*key) => return refuse(format!("the key `{key}` comes twice")),
            Some(key) => copies.insert(key.into_owned(), value.clone()),
        };
    }
    Ok(copies)
}
