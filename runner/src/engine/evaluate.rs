//! Working out a definition's expressions for one unit.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
};

use wirebay_library::{Definition, Map, ProgramDef, ResourceDef, Scope, Template, Value};

use super::{PROGRAM, program::program_outputs};
use crate::{
    Guard, OwnerScope, Providers, Recipe, ResolvedInputs, UnitRecord, contract::tool::NULLS, support::expression::eval,
};

/// Each declared resource as expressions see it: its results, a map of them by key, or null.
pub(super) type Results = HashMap<String, Value>;

pub(super) struct Evaluator<'a> {
    /// What `self.project` gives.
    project: &'a str,
    /// The scope of its ownership marks.
    marks: OwnerScope,
    key: &'a str,
    definition: &'a Definition,
    scope: Scope,
}

/// The objects that one declared resource stands for.
pub(super) enum Copies {
    /// Its `if` is false.
    None,
    One(ResourceCopy),
    Keyed(Vec<(String, ResourceCopy)>),
    /// Which option is not known yet.
    Unknown(&'static str),
}

pub(super) struct ResourceCopy {
    pub name: String,
    pub scope: Scope,
}

/// `None` if it is not known yet.
fn flag(template: Option<&Template>, scope: &Scope, place: &str, default: bool) -> Result<Option<bool>, String> {
    let Some(template) = template else { return Ok(Some(default)) };
    let value = eval(template, scope, place)?;
    match value.exposed() {
        Value::Bool(flag) => Ok(Some(*flag)),
        Value::Unknown => Ok(None),
        other => Err(format!("`{place}` must be true or false, not {}", other.kind())),
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(owner_scope: &'a OwnerScope, recipe: &'a Recipe) -> Evaluator<'a> {
        let Recipe { definition, resolved } = recipe;
        let Evaluator { scope, .. } = Evaluator::of_args(owner_scope, &resolved.key, definition, &resolved.args);
        let scope = scope.with("secrets", resolved.secrets.clone()).with("inputs", resolved.inputs.clone());
        let project = resolved.origin.project.as_deref().unwrap_or(&owner_scope.project);
        let marks = owner_scope.or_in(resolved.origin.marks.as_deref());
        Evaluator { project, marks, key: &resolved.key, definition, scope }
    }

    fn of_args(owner_scope: &'a OwnerScope, key: &'a str, definition: &'a Definition, args: &Map) -> Evaluator<'a> {
        let scope = Scope::of(definition).with("args", args.clone());
        Evaluator { project: &owner_scope.project, marks: owner_scope.clone(), key, definition, scope }
    }

    pub(super) fn mark(&self, resource: &str) -> String {
        self.marks.mark(self.key, resource)
    }

    pub(super) fn files_read(&self) -> impl Iterator<Item = String> {
        self.scope.files_read().into_iter()
    }

    /// What expressions see as `self`.
    fn own(&self, name: &str) -> Map {
        let fields = [("key", self.key), ("project", self.project), ("mark", &self.mark(name))];
        fields.into_iter().map(|(name, text)| (name.to_owned(), text.into())).collect()
    }

    fn as_resource(&self, scope: Scope, name: &str) -> Scope {
        scope.with("self", self.own(name))
    }

    /// A guard that depends on an unknown neither protects nor retains until it is known.
    pub(super) fn guard(&self, name: &str, resource: &ResourceDef) -> Result<Guard, String> {
        if resource.protect.is_none() && resource.retain.is_none() {
            return Ok(Guard::default());
        }
        let scope = self.as_resource(self.scope.clone(), name);
        Ok(Guard {
            protect: flag(resource.protect.as_ref(), &scope, "protect", false)?.unwrap_or(false),
            retain: flag(resource.retain.as_ref(), &scope, "retain", false)?.unwrap_or(false),
        })
    }

    pub(super) fn copies(&self, name: &str, resource: &ResourceDef, results: &Results) -> Result<Copies, String> {
        let needed = resource.needs.iter().map(|name| (name.clone(), results.get(name).cloned().unwrap_or_default()));
        let scope = self.as_resource(self.scope.clone().with("resources", needed.collect::<Map>()), name);
        let condition = resource.condition.as_ref();
        // An `if` that reads `each` picks among the copies. Any other decides on the resource as a whole.
        let per_copy = condition.is_some_and(|condition| condition.reads().paths.iter().any(|path| path[0] == "each"));
        match flag(condition.filter(|_| !per_copy), &scope, "if", true)? {
            None => return Ok(Copies::Unknown("if")),
            Some(false) => return Ok(Copies::None),
            Some(true) => {}
        }
        let Some(for_each) = &resource.for_each else {
            return Ok(Copies::One(ResourceCopy { name: name.to_owned(), scope }));
        };
        let Some(items) = keyed(&eval(for_each, &scope, "forEach")?)? else { return Ok(Copies::Unknown("forEach")) };
        let mut copies = Vec::with_capacity(items.len());
        for (key, value) in items {
            let name = format!("{name}[{key}]");
            let each = Map::from_iter([("key".to_owned(), key.as_str().into()), ("value".to_owned(), value)]);
            let scope = self.as_resource(scope.clone().with("each", each), &name);
            match flag(condition.filter(|_| per_copy), &scope, "if", true)? {
                None => return Ok(Copies::Unknown("if")),
                Some(false) => {}
                Some(true) => copies.push((key, ResourceCopy { name, scope })),
            }
        }
        Ok(Copies::Keyed(copies))
    }

    pub(super) fn program_settings(
        &self,
        program: &ProgramDef,
        resolved: &ResolvedInputs,
        workspace: &Path,
    ) -> Result<Map, String> {
        let mut own = self.own(PROGRAM);
        own.insert("workspace".to_owned(), workspace.display().to_string().into());
        let settings = eval(&program.settings, &self.scope.clone().with("self", own), program.tool.name())?;
        let mut settings = settings.as_map().cloned().unwrap_or_default();
        let values = settings.get(program.tool.values_key()).and_then(Value::as_map);
        let nulls = values.map(|values| program.nulls(values, &resolved.null_args)).unwrap_or_default();
        settings.extend((!nulls.is_empty()).then(|| (NULLS.to_owned(), nulls.into_iter().map(Value::from).collect())));
        Ok(settings)
    }

    /// What outputs and actions see.
    pub(super) fn scope_over(&self, results: &Results) -> Scope {
        let resources: Map = results.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
        let program = resources.get(PROGRAM).cloned().unwrap_or_default();
        self.as_resource(self.scope.clone().with("resources", resources).with(PROGRAM, program), "")
    }

    /// The outputs, checked against their entities, and the facts to show.
    pub(super) fn outputs(&self, providers: &Providers, results: &Results) -> Result<(Map, Map), String> {
        let scope = self.scope_over(results);
        let mut outputs = Map::default();
        for (name, output) in &self.definition.outputs {
            let value = eval(&output.value, &scope, &format!("outputs.{name}"))?;
            if let Some(schema) = output.schema.as_ref().filter(|_| !(output.optional && value.is_null()))
                && let Err(errors) = schema.check(&value)
            {
                let causes: Vec<_> = errors.iter().map(ToString::to_string).collect();
                return Err(format!("the output `{name}` is not a valid {}: {}", output.entity, causes.join("; ")));
            }
            outputs.insert(name.clone(), value);
        }
        providers.upgrade_outputs(self.definition, &mut outputs);
        let show = self.definition.show.iter().map(|(label, template)| {
            eval(template, &scope, &format!("show.{label}")).map(|value| (label.clone(), value))
        });
        Ok((outputs, show.collect::<Result<_, _>>()?))
    }

    /// The results that a record holds, in the shapes that expressions expect.
    pub(super) fn recorded_results(&self, record: &UnitRecord) -> Results {
        let mut keyed: HashMap<&str, Map> = HashMap::new();
        let mut results = Results::new();
        for (slot, resource) in record.current() {
            let Some(object) = resource.object() else { continue };
            let is_program = resource.spec.binding.program().is_some();
            let value = if is_program { program_outputs(&object.results) } else { object.results.clone().into() };
            match slot.name.strip_suffix(']').and_then(|name| name.split_once('[')) {
                Some((name, key)) => drop(keyed.entry(name).or_default().insert(key.to_owned(), value)),
                None => drop(results.insert(slot.name.clone(), value)),
            }
        }
        for (name, resource) in self.definition.resources() {
            if resource.for_each.is_some() && matches!(self.copies(name, resource, &results), Ok(Copies::Keyed(_))) {
                results.insert(name.clone(), keyed.remove(name.as_str()).unwrap_or_default().into());
            }
            results.entry(name.clone()).or_default();
        }
        results
    }
}

/// A `forEach` by its keys, sorted. `None` if they are not known yet.
fn keyed(value: &Value) -> Result<Option<BTreeMap<String, Value>>, String> {
    const SECRET: &str = "`forEach` cannot have secret keys, since they name the copies";
    match value {
        value if value.is_unknown() => Ok(None),
        Value::Null => Ok(Some(BTreeMap::new())),
        Value::Map(map) => Ok(Some(map.iter().map(|(key, value)| (key.clone(), value.clone())).collect())),
        Value::List(items) if items.iter().any(Value::is_unknown) => Ok(None),
        Value::List(items) => {
            let mut copies = BTreeMap::new();
            for item in items.iter() {
                if item.is_secret() {
                    return Err(SECRET.to_owned());
                }
                let key = item.as_text().ok_or_else(|| format!("`forEach` lists strings, not {}", item.kind()))?;
                if copies.insert(key.to_string(), item.clone()).is_some() {
                    return Err(format!("`forEach` lists `{key}` twice"));
                }
            }
            Ok(Some(copies))
        }
        Value::Secret(_) => Err(SECRET.to_owned()),
        other => Err(format!("`forEach` must be a map or a list of strings, not {}", other.kind())),
    }
}

impl OwnerScope {
    /// Each declared resource's `protect` and `retain`. One that cannot be worked out is left to the record.
    pub fn guards(&self, key: &str, definition: &Definition, args: &Map) -> BTreeMap<String, Guard> {
        let evaluator = Evaluator::of_args(self, key, definition, args);
        let known = |resource: &ResourceDef| {
            let scope = || evaluator.as_resource(evaluator.scope.clone(), "");
            let mut flags = resource.protect.iter().chain(&resource.retain);
            flags.all(|template| template.eval(&scope()).is_ok_and(|value| !value.is_unknown()))
        };
        let resources = definition.resources().filter(|(_, resource)| known(resource));
        resources.filter_map(|(name, resource)| Some((name.clone(), evaluator.guard(name, resource).ok()?))).collect()
    }

    /// The outputs that a recipe gives over the objects in a record. It runs nothing.
    pub fn outputs(&self, providers: &Providers, recipe: &Recipe, record: &UnitRecord) -> Option<Map> {
        let evaluator = Evaluator::new(self, recipe);
        evaluator.outputs(providers, &evaluator.recorded_results(record)).ok().map(|(outputs, _)| outputs)
    }
}
