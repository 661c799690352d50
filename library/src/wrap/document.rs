//! Turns a program's interface into a module.

use std::{collections::HashSet, path::PathBuf};

use serde_json::{Map as Object, Value as Json, json};

use super::{Interface, Parameter, Requirement, Wrapped};
use crate::{Library, Tool, is_id};

pub(super) fn write(tool: Tool, name: String, path: PathBuf, dir: &str, interface: Interface) -> Wrapped {
    let Interface { title, description, parameters, outputs, include, exclude, settings, warnings } = interface;
    let (mut args, mut secrets, mut values) = (Object::new(), Object::new(), Object::new());
    let (mut required_args, mut required_secrets) = (crate::Map::default(), Vec::new());
    for (id, (own, parameter)) in ids(parameters.keys()).into_iter().zip(&parameters) {
        values.insert(own.clone(), format!("${{{{ {} }}}}", parameter.expression(&id)).into());
        match (parameter.secret, &parameter.requirement) {
            (true, Requirement::Required) => required_secrets.push(id.clone()),
            (false, Requirement::Required) => {
                drop(required_args.insert(id.clone(), placeholder(&parameter.schema).into()))
            }
            _ => {}
        }
        let spec = parameter.spec((id != *own).then_some(own));
        if parameter.secret { &mut secrets } else { &mut args }.insert(id, spec);
    }

    // Scanning can miss an export, so a Pulumi program also gets an output that holds them all.
    let all = (tool == Tool::Pulumi).then(|| "all".to_owned());
    let port_ids = ids(outputs.keys().chain(&all));
    let mut ports = Object::new();
    for (id, (own, description)) in port_ids.iter().zip(&outputs) {
        // The tools leave out an output that is null.
        let value = format!("${{{{ {}.orValue(null) }}}}", select("program", "?", own));
        let title = (id != own).then_some(own);
        let port = json!({"entity": Library::ANY, "title": title, "description": description, "value": value});
        ports.insert(id.clone(), without_empty(port));
    }
    if let Some(id) = port_ids.get(outputs.len()) {
        let port = json!({"entity": Library::ANY, "description": "Every output, by name.", "value": "${{ program }}"});
        ports.insert(id.clone(), port);
    }

    let mut body = json!({"dir": dir, "include": include, "exclude": exclude});
    for (key, text) in settings {
        body[key] = text.replace("${{", "$${{").into();
    }
    let (key, category) = if tool == Tool::Pulumi { ("config", "Pulumi") } else { ("vars", "OpenTofu") };
    body[key] = values.into();
    let component = json!({
        "title": title, "description": description, "category": category,
        "args": args, "secrets": secrets, tool.name(): without_empty(body), "outputs": ports,
    });
    let module = json!({"version": 1, "components": {&name: without_empty(component)}}).into();
    Wrapped { tool, name, path, module, required_args, required_secrets, outputs: port_ids, warnings }
}

/// The map without its null and empty members.
fn without_empty(mut map: Json) -> Json {
    if let Json::Object(members) = &mut map {
        members.retain(|_, member| ![json!(null), json!([]), json!({})].contains(member));
    }
    map
}

impl Parameter {
    /// A secret is text, so one with a structure is given as JSON.
    fn is_json(&self) -> bool {
        self.secret && (self.schema["type"] == "object" || self.schema["type"] == "array")
    }

    fn expression(&self, id: &str) -> String {
        let value = select(if self.secret { "secrets" } else { "args" }, "", id);
        match self.requirement {
            _ if !self.is_json() => value,
            Requirement::Required => format!("fromJson({value})"),
            _ => format!("{value} == null ? null : fromJson({value})"),
        }
    }

    fn spec(&self, title: Option<&String>) -> Json {
        let mut description = self.description.as_deref().map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned);
        if self.is_json() {
            description = Some(description.map_or("As JSON.".to_owned(), |text| format!("{text} (As JSON.)")));
        }
        let mut spec = without_empty(json!({"title": title, "description": description}));
        for (keyword, value) in self.schema.as_object().into_iter().flatten().filter(|_| !self.secret) {
            spec[keyword] = value.clone();
        }
        if self.requirement == Requirement::Optional {
            spec["optional"] = true.into();
        }
        spec
    }
}

fn placeholder(schema: &Json) -> Json {
    match schema["type"].get(0).unwrap_or(&schema["type"]).as_str() {
        Some("number" | "integer") => json!(0),
        Some("boolean") => json!(false),
        Some("array") => schema["prefixItems"].as_array().into_iter().flatten().map(placeholder).collect(),
        Some("object") => {
            let required = schema["required"].as_array().into_iter().flatten().filter_map(Json::as_str);
            required.map(|name| (name, placeholder(&schema["properties"][name]))).collect()
        }
        _ => json!(""),
    }
}

/// The expression for a member. `mark` is `?` for one that may be absent.
fn select(holder: &str, mark: &str, name: &str) -> String {
    let is_word = is_id(name) && !name.contains('-') && !name.starts_with(|first: char| first.is_ascii_digit());
    if is_word && !["true", "false", "null", "in"].contains(&name) {
        return format!("{holder}.{mark}{name}");
    }
    let escape = |letter: char| match letter {
        '\'' | '\\' => format!("\\{letter}"),
        _ if letter.is_control() => format!("\\u{:04x}", u32::from(letter)),
        _ => letter.to_string(),
    };
    format!("{holder}[{mark}'{}']", name.chars().map(escape).collect::<String>())
}

/// A valid id for `name`, short enough to take a numeric suffix.
pub(super) fn as_id(name: &str) -> String {
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric() && !"_-".contains(letter));
    let id: String = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_").chars().take(58).collect();
    if id.is_empty() { "unnamed".to_owned() } else { id }
}

/// A different id for each name. A name that is an id already stays as it is.
fn ids<'a>(names: impl Iterator<Item = &'a String> + Clone) -> Vec<String> {
    let (valid, mut taken): (HashSet<_>, _) = (names.clone().filter(|name| is_id(name)).collect(), HashSet::new());
    let id = |name: &String| {
        let (stem, mut count) = (as_id(name), 1);
        let mut id = if is_id(name) { name.clone() } else { stem.clone() };
        while (id != *name && valid.contains(&id)) || !taken.insert(id.clone()) {
            count += 1;
            id = format!("{stem}_{count}");
        }
        id
    };
    names.map(id).collect()
}
