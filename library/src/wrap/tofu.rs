//! The interface of an OpenTofu module.

use std::{fs, path::Path, sync::LazyLock};

use hcl::{
    Expression, ObjectKey,
    eval::{Context, Evaluate},
};
use regex::Regex;
use serde_json::{Value as Json, json};

use super::{Interface, Parameter, Requirement, Wrap, written_files};
use crate::program::{Attributes, Declarations, Snapshot, assigned, is_auto_vars, is_configuration};

/// A file above the module, as in `file("${path.module}/../key.pub")`.
static OUTSIDE: LazyLock<Regex> = LazyLock::new(|| {
    super::scan::pattern(r#"(?:\$\{path\.(?:module|root|cwd)\}/|file\w*\(\s*")(\.\./[^"$]*[^"$./])""#)
});

/// A variable that a function reads files by, as in `fileset(var.pages, "*")`.
static READ_BY: LazyLock<Regex> =
    LazyLock::new(|| super::scan::pattern(r#"(?:\bfile\w*|templatefile)\(\s*(?:"\$\{)?var\.([\w-]+)"#));

/// The longest default that a description quotes.
const MAX_QUOTED: usize = 60;

pub(super) fn read(dir: &Path, snapshot: &Snapshot, wrap: &Wrap) -> Result<Interface, String> {
    let declared = Declarations::read(snapshot.files_in(dir));
    let unreadable = |name: &str, cause: &str| format!("cannot read {}: {cause}", dir.join(name).display());
    if let Some((name, cause)) = declared.faults.first() {
        return Err(unreadable(name, cause));
    }
    let (mut interface, mut set) = (Interface::default(), Vec::new());
    for (name, content) in snapshot.files_in(dir) {
        let plain = name.strip_suffix(".json").unwrap_or(name);
        if is_auto_vars(name) {
            set.extend(assigned(name, content).map_err(|cause| unreadable(name, &cause))?);
        } else if plain.ends_with(".tfvars") {
            interface.warnings.push(format!("{name} is read only with `-var-file`, so give its values as args"));
        } else if is_configuration(name) {
            let text = String::from_utf8_lossy(content);
            OUTSIDE.captures_iter(&text).for_each(|found| interface.reads(dir, &found[1]));
            for found in READ_BY.captures_iter(&text) {
                let default = declared.variables.get(&found[1]).and_then(|it| constant(it.get("default")?));
                default.as_ref().and_then(Json::as_str).into_iter().for_each(|path| interface.reads(dir, path));
            }
        }
    }
    for (name, attributes) in &declared.variables {
        // A default here would be passed, and so win over the tool's files and environment.
        let is_optional = attributes.contains_key("default")
            || set.contains(name)
            || wrap.variables.iter().any(|it| it.strip_prefix("TF_VAR_") == Some(name));
        let requirement = if is_optional { Requirement::Optional } else { Requirement::Required };
        let schema = attributes.get("type").map_or(json!({}), schema);
        let secret = is_sensitive(attributes);
        let default = attributes.get("default").and_then(constant).filter(|it| !secret && !it.is_null());
        let default = default.map(|it| it.to_string()).filter(|it| it.len() <= MAX_QUOTED);
        let sentences = [description(attributes), default.map(|it| format!("(Default in the code: {it})"))];
        let description = sentences.into_iter().flatten().reduce(|all, next| format!("{all} {next}"));
        let parameter = Parameter { schema, description, secret, requirement };
        interface.parameters.insert(name.clone(), parameter);
    }
    interface.outputs = declared.outputs.iter().map(|(name, it)| (name.clone(), description(it))).collect();
    note_state(&mut interface, dir, declared.backend.as_deref(), wrap.keep_state);
    written_files::note(&mut interface, dir, snapshot, wrap.keep_state);
    Ok(interface)
}

fn note_state(interface: &mut Interface, dir: &Path, backend: Option<&str>, keep_state: bool) {
    let file = ["terraform.tfstate", "terraform.tfstate.d"].into_iter().find(|name| dir.join(name).exists());
    let sign = backend.map(|kind| format!("a `{kind}` backend")).or(file.map(str::to_owned));
    if !keep_state {
        return interface.warnings.extend(sign.map(|sign| {
            format!(
                "the folder has {sign}, so it looks deployed. To take that state over, wrap it with `--keep-state`; \
                 for new resources beside it, write `state: wirebay` under `tofu`"
            )
        }));
    }
    interface.settings.insert("state", "own".to_owned());
    let selected = fs::read_to_string(dir.join(".terraform/environment")).unwrap_or_default();
    if !matches!(selected.trim(), "" | "default") {
        interface.settings.insert("workspace", selected.trim().to_owned());
    }
    if sign.is_none() {
        interface.warnings.push("the folder has no state file and no backend, so its state starts empty".to_owned());
    }
}

fn description(attributes: &Attributes) -> Option<String> {
    Some(constant(attributes.get("description")?)?.as_str()?.trim().to_owned())
}

pub(crate) fn is_sensitive(variable: &Attributes) -> bool {
    let flag = |key: &str| variable.get(key).and_then(constant).is_some_and(|it| it == true || it == "true");
    flag("sensitive") || flag("ephemeral")
}

pub(crate) fn constant(expression: &Expression) -> Option<Json> {
    fn convert(value: hcl::Value) -> Option<Json> {
        Some(match value {
            hcl::Value::Null => Json::Null,
            hcl::Value::Bool(flag) => flag.into(),
            hcl::Value::Number(number) => Json::Number(number.to_string().parse().ok()?),
            hcl::Value::String(text) => text.into(),
            hcl::Value::Array(items) => items.into_iter().map(convert).collect::<Option<_>>()?,
            hcl::Value::Object(map) => {
                map.into_iter().map(|(name, value)| Some((name, convert(value)?))).collect::<Option<_>>()?
            }
        })
    }
    convert(expression.evaluate(&Context::new()).ok()?)
}

/// The JSON Schema for a type constraint. One that is not understood accepts any value, and OpenTofu checks it.
pub(crate) fn schema(constraint: &Expression) -> Json {
    match constraint {
        Expression::Parenthesis(inner) => schema(inner),
        // The JSON syntax spells a type as text.
        Expression::String(text) => text.trim().parse().map_or(json!({}), |parsed| schema(&parsed)),
        Expression::Variable(name) => match name.as_str() {
            "string" | "number" => json!({"type": name.as_str()}),
            "bool" => json!({"type": "boolean"}),
            "list" | "set" => json!({"type": "array"}),
            "map" => json!({"type": "object"}),
            _ => json!({}),
        },
        Expression::FuncCall(call) => match (call.name.name.as_str(), &call.args[..]) {
            ("list" | "set", [item]) => json!({"type": "array", "items": part(item)}),
            ("map", [item]) => json!({"type": "object", "additionalProperties": part(item)}),
            ("tuple", [Expression::Array(items)]) if items.is_empty() => json!({"type": "array", "maxItems": 0}),
            ("tuple", [Expression::Array(items)]) => {
                let items: Vec<_> = items.iter().map(part).collect();
                json!({"type": "array", "prefixItems": items, "minItems": items.len(), "maxItems": items.len()})
            }
            ("object", [Expression::Object(attributes)]) => object(attributes.iter()),
            _ => json!({}),
        },
        _ => json!({}),
    }
}

/// Any part of a value may be null.
fn part(constraint: &Expression) -> Json {
    let mut part = schema(constraint);
    if let Some(kind) = part.get_mut("type") {
        *kind = json!([kind, "null"]);
    }
    part
}

/// The schema of an object type. Like OpenTofu, it allows extra attributes, so a wire may carry more than is needed.
fn object<'a>(attributes: impl Iterator<Item = (&'a ObjectKey, &'a Expression)>) -> Json {
    let (mut properties, mut required) = (serde_json::Map::new(), Vec::new());
    for (key, constraint) in attributes {
        let name = match key {
            ObjectKey::Expression(Expression::String(text)) => text.clone(),
            other => other.to_string(),
        };
        let property = match constraint {
            Expression::FuncCall(call) if call.name.name.as_str() == "optional" => {
                call.args.first().map_or(json!({}), part)
            }
            _ => {
                required.push(name.clone());
                part(constraint)
            }
        };
        properties.insert(name, property);
    }
    let mut object = json!({"type": "object", "properties": properties});
    if !required.is_empty() {
        object["required"] = required.into();
    }
    object
}
