//! The module and the blueprint edits for a new composite. Args and wires that cross its border become its own.

use std::collections::{BTreeMap, HashSet};

use indexmap::IndexMap;
use serde_json::{Value as Json, json};
use wirebay_library::{
    Blueprint, Component, Instance, Library, Map, MovedFrom, Offers, OutputRef, Position, Value, Wires,
};

use crate::{
    model::{Composition, InstancePatches},
    ports::project::{sources, wire_starts},
    project::{
        canvas::wiring_patch,
        edits::{Step, delta},
    },
};

pub(super) struct Draft {
    pub module: Json,
    pub step: Step,
    pub redo: InstancePatches,
    pub undo: InstancePatches,
}

#[derive(Default)]
struct Border {
    args: IndexMap<String, Json>,
    inputs: IndexMap<String, Json>,
    outputs: IndexMap<String, Json>,
    /// The input that each outside output comes in by, and the output that each inside one leaves by.
    ports: BTreeMap<OutputRef, String>,
    /// The composite's instance.
    outer: Instance,
}

/// `name` if it is free, else one made with the instance's id. It can stand after a dot in an expression.
fn free_name(taken: &IndexMap<String, Json>, id: &str, name: &str) -> String {
    let word = |text: &str| text.replace('-', "_").trim_start_matches(|it: char| !it.is_ascii_alphabetic()).to_owned();
    let long = word(&format!("{id}_{name}")).chars().take(60).collect::<String>();
    let names = [word(name), long.clone()].into_iter().chain((2..).map(|number| format!("v{number}_{long}")));
    names.into_iter().find(|name| !name.is_empty() && !taken.contains_key(name)).unwrap_or_default()
}

/// An instance's args are plain data, and a module's are templates.
fn escaped(value: &Value) -> Value {
    match value {
        Value::String(text) => text.replace("${{", "$${{").into(),
        Value::List(items) => items.iter().map(escaped).collect(),
        Value::Map(map) => map.iter().map(|(name, value)| (name.clone(), escaped(value))).collect(),
        other => other.clone(),
    }
}

/// As a blueprint has it, with nothing that goes without saying.
fn written(instance: &Instance) -> Json {
    let mut json = json!(instance);
    let short = |wire: &OutputRef| wire.to_string();
    for (name, wires) in &instance.inputs {
        json["inputs"][name] = match wires {
            Wires::One(wire) => short(wire).into(),
            Wires::Many(wires) => wires.iter().map(short).collect(),
        };
    }
    let is_needless =
        |name: &str, value: &Json| name == "id" || *value == json!({}) || (name == "name" && *value == instance.id);
    json.as_object_mut().into_iter().for_each(|fields| fields.retain(|name, value| !is_needless(name, value)));
    json
}

struct Drafter<'a> {
    blueprint: &'a Blueprint,
    library: &'a Library,
    offers: &'a Offers,
    chosen: HashSet<&'a str>,
    border: Border,
}

impl<'a> Drafter<'a> {
    fn component(&self, id: &str) -> Result<&'a Component, String> {
        let instance =
            self.blueprint.instances.get(id).ok_or_else(|| format!("a wire comes from the unknown `{id}`"))?;
        let component = self.library.get(&instance.component);
        component.map(|it| &**it).ok_or_else(|| format!("the type of {id} is unknown or broken"))
    }

    /// The composite's port for an output, made on first use: an input if the output is outside, else an output.
    fn port(&mut self, project: Option<String>, id: &str, output: &str) -> Result<String, String> {
        let end = OutputRef { project, instance_id: id.to_owned(), output: output.to_owned() };
        if let Some(name) = self.border.ports.get(&end) {
            return Ok(name.clone());
        }
        let (entity, multiple) = if end.project.is_some() {
            let offer = self.offers.outputs.get(&end).and_then(|it| Some((it.entity.as_ref()?, it.multiple)));
            offer.ok_or_else(|| format!("`{end}` is not shared with {}", self.offers.consumer))?
        } else {
            let spec = self.component(id)?.outputs.get(output);
            spec.map(|it| (&it.entity, it.multiple)).ok_or_else(|| format!("{id} has no output `{output}`"))?
        };
        let border = &mut self.border;
        let name = if end.project.is_none() && self.chosen.contains(id) {
            let name = free_name(&border.outputs, id, output);
            border.outputs.insert(name.clone(), json!({"entity": entity, "from": end.to_string()}));
            name
        } else {
            let name = free_name(&border.inputs, id, output);
            let input = if multiple { json!({"entity": entity, "multiple": true}) } else { json!({"entity": entity}) };
            border.inputs.insert(name.clone(), input);
            border.outer.inputs.insert(name.clone(), Wires::One(end.clone()));
            name
        };
        border.ports.insert(end, name.clone());
        Ok(name)
    }

    fn child(&mut self, instance: &Instance) -> Result<Instance, String> {
        if !instance.share.is_empty() {
            return Err(format!(
                "other projects know {} by its id; leave it out, or take its `share` away",
                instance.id
            ));
        }
        let component = self.component(&instance.id)?;
        let name = instance.name.replace("${{", "$${{");
        let mut child = Instance { name, position: None, moved_from: None, ..self.library.typed(instance) };
        self.lift_args(&mut child, component, &instance.name);
        for (project, id, output) in wire_starts(&mut child) {
            if project.is_some() || !self.chosen.contains(id.as_str()) {
                (*id, *output) = ("inputs".to_owned(), self.port(project.take(), id, output)?);
            }
        }
        for (input, spec) in component.inputs.iter().filter(|(_, spec)| !spec.optional) {
            if child.inputs.get(input).is_none_or(|wires| wires.as_slice().is_empty()) {
                let name = free_name(&self.border.inputs, &child.id, input);
                self.border.inputs.insert(name.clone(), json!({"entity": spec.entity, "multiple": spec.multiple}));
                child.inputs.insert(
                    input.clone(),
                    Wires::One(OutputRef { project: None, instance_id: "inputs".to_owned(), output: name }),
                );
            }
        }
        let outside = child.depends_on.extract_if(.., |id| !self.chosen.contains(id.as_str()));
        self.border.outer.depends_on.extend(outside);
        Ok(child)
    }

    /// The values stay in the blueprint, where the canvas can edit them. An arg that a wire feeds in part stays inside.
    fn lift_args(&mut self, child: &mut Instance, component: &Component, label: &str) {
        let mut given = std::mem::take(&mut child.args);
        for (arg, spec) in &component.args {
            let value = given.shift_remove(arg);
            if child.args_from.keys().any(|path| path.split(['.', '[']).next() == Some(arg)) {
                child.args.extend(value.map(|value| (arg.clone(), escaped(&value))));
            } else if value.is_some() || spec.required {
                let name = free_name(&self.border.args, &child.id, arg);
                let mut schema = spec.schema.source().as_object().cloned().unwrap_or_default();
                let title = schema.get("title").and_then(Json::as_str).unwrap_or(arg);
                schema.insert("title".to_owned(), format!("{label}: {title}").into());
                if !spec.required && spec.default.is_none() {
                    schema.insert("optional".to_owned(), true.into());
                }
                self.border.args.insert(name.clone(), schema.into());
                child.args.insert(arg.clone(), format!("${{{{ args.{name} }}}}").into());
                self.border.outer.args.extend(value.map(|value| (name, value)));
            }
        }
        // Those that the component does not know are kept, so that the check of the module names them.
        child.args.extend(given.iter().map(|(arg, value)| (arg.clone(), escaped(value))));
    }

    /// An instance outside, with its wires from inside led through the composite. `None` if it has no such wire.
    fn user(&mut self, instance: &Instance) -> Result<Option<Instance>, String> {
        let mut user = instance.clone();
        for (id, output) in sources(&mut user) {
            if self.chosen.contains(id.as_str()) {
                (*id, *output) = (self.border.outer.id.clone(), self.port(None, id, output)?);
            }
        }
        if user.depends_on.extract_if(.., |id| self.chosen.contains(id.as_str())).count() > 0 {
            user.depends_on.push(self.border.outer.id.clone());
        }
        Ok((user != *instance).then_some(user))
    }
}

pub(super) fn draft(
    request: &Composition,
    blueprint: &Blueprint,
    library: &Library,
    offers: &Offers,
) -> Result<Draft, String> {
    let Composition { instance_ids, component, title, id } = request;
    let title = title.clone().filter(|title| !title.is_empty()).unwrap_or_else(|| id.clone());
    let chosen: HashSet<_> = instance_ids.iter().map(String::as_str).collect();
    let (inside, outside): (Vec<_>, Vec<_>) =
        blueprint.instances.values().partition(|it| chosen.contains(it.id.as_str()));
    let positions = inside.iter().filter_map(|instance| instance.position);
    let outer = Instance {
        id: id.clone(),
        component: component.clone(),
        name: title.clone(),
        position: positions.reduce(|one, other| Position { x: one.x.min(other.x), y: one.y.min(other.y) }),
        moved_from: Some(MovedFrom::Children(inside.iter().map(|it| (it.id.clone(), it.id.clone())).collect())),
        ..Instance::default()
    };
    let mut drafter = Drafter { blueprint, library, offers, chosen, border: Border { outer, ..Border::default() } };
    let (mut redo, mut undo, mut children) = (InstancePatches::new(), InstancePatches::new(), Map::default());
    let (mut consumed, mut step) = (HashSet::new(), Step::default());
    let mut change = |id: &str, before: Option<&Instance>, after: Option<&Instance>| {
        let [before, after] = [before, after].map(|it| it.map(|it| library.typed(it)));
        step.changes.instances.extend(delta(before.as_ref(), after.as_ref()).map(|it| (id.to_owned(), it)));
    };
    for instance in &inside {
        let mut child = drafter.child(instance)?;
        consumed.extend(sources(&mut child).into_iter().map(|(id, output)| (id.clone(), output.clone())));
        children.insert(instance.id.clone(), written(&child).into());
        // If an update has moved the records by the time of an undo, they come back.
        let moved_from = Some(MovedFrom::Key(format!("{id}.{}", instance.id)));
        undo.insert(instance.id.clone(), Some(json!(Instance { moved_from, ..(*instance).clone() })));
        redo.insert(instance.id.clone(), None);
        change(&instance.id, Some(instance), None);
    }
    for instance in outside {
        if let Some(user) = drafter.user(instance)? {
            redo.insert(user.id.clone(), Some(wiring_patch(&user)));
            change(&user.id, Some(instance), Some(&user));
            undo.insert(user.id, Some(wiring_patch(instance)));
        }
    }
    for instance in inside {
        for (output, _) in drafter.component(&instance.id)?.outputs.iter().filter(|(_, spec)| !spec.folded) {
            if !consumed.contains(&(instance.id.clone(), output.clone())) {
                drafter.port(None, &instance.id, output)?;
            }
        }
    }
    let Border { args, inputs, outputs, mut outer, .. } = drafter.border;
    outer.depends_on.sort_unstable();
    outer.depends_on.dedup();
    redo.insert(id.clone(), Some(json!(outer)));
    undo.insert(id.clone(), None);
    change(id, None, Some(&Instance { moved_from: None, ..outer }));
    step.moves = instance_ids.iter().map(|child| (child.as_str().into(), format!("{id}.{child}").into())).collect();
    let mut definition =
        json!({"title": title, "args": args, "inputs": inputs, "instances": children, "outputs": outputs});
    definition.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| *value != json!({})));
    Ok(Draft { module: json!({"version": 1, "components": {component: definition}}), step, redo, undo })
}
