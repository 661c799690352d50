//! Generates `docs/reference/standard-library.md` from the library that the binary serves.

use std::{collections::BTreeMap, fs};

use serde_json::Value;

use super::page::repository;
use crate::support::Workspace;

const HEAD: &str = "\
# The standard library

<!-- Generated from library/std. To write it again: UPDATE_MANUAL=1 cargo test --test e2e manual::library -->

These components are built in. Names in **bold** are required, and a *list* is a port that carries several values.
[Using the library](using-the-library.md) has examples and caveats, as do the pages on [Proxmox](proxmox.md),
[servers](servers.md), [Ansible](ansible.md) and [AWS](aws.md). The sources are in [`library/std`](../../library/std).
";

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn code(value: &Value) -> String {
    format!("`{}`", value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

fn joined(parts: impl Iterator<Item = String>, between: &str) -> String {
    parts.collect::<Vec<_>>().join(between)
}

fn row(cells: &[&str]) -> String {
    format!("| {} |\n", joined(cells.iter().map(|cell| cell.trim().replace('\n', " ").replace('|', r"\|")), " | "))
}

fn name(name: &str, required: bool) -> String {
    if required { format!("**`{name}`**") } else { format!("`{name}`") }
}

/// The description, after the title if that says more than the name does.
fn meaning(name: &str, of: &Value) -> String {
    let title = text(&of["title"]);
    let is_name = title.is_empty() || title.replace(' ', "").eq_ignore_ascii_case(name.rsplit('.').next().unwrap());
    let description = text(&of["description"]);
    if is_name { description.to_owned() } else { format!("{title}. {description}") }
}

fn kind(schema: &Value) -> String {
    match &schema["type"] {
        _ if schema["enum"].is_array() => joined(items(&schema["enum"]).map(code), ", "),
        Value::Array(types) => joined(types.iter().map(|it| text(it).to_owned()), " or "),
        Value::Null => "any".to_owned(),
        one => match text(one) {
            "array" => format!("list of {}", kind(&schema["items"])),
            "object" if schema["additionalProperties"].is_object() => {
                format!("map of {}", kind(&schema["additionalProperties"]))
            }
            other => other.to_owned(),
        },
    }
}

/// An arg's row, and those of the fields inside it.
fn arg(path: &str, schema: &Value, required: bool) -> String {
    let default = Some(code(&schema["default"])).filter(|it| !["`null`", "``", "`[]`", "`{}`"].contains(&it.as_str()));
    let kind = kind(schema) + &default.map(|it| format!("; default {it}")).unwrap_or_default();
    let mut rows = row(&["arg", &name(path, required), &kind, &meaning(path, schema)]);
    for (step, holder) in [("", schema), ("[]", &schema["items"]), (".*", &schema["additionalProperties"])] {
        for (field, inner) in members(&holder["properties"]) {
            rows += &arg(&format!("{path}{step}.{field}"), inner, items(&holder["required"]).any(|it| it == field));
        }
    }
    rows
}

fn component(component: &Value) -> String {
    let composite = if component["kind"] == "composite" { "A composite. " } else { "" };
    let mut page = format!("\n### {}\n\n{composite}{}\n", code(&component["type"]), text(&component["description"]));
    page += "\n| | Name | Type | Meaning |\n|---|---|---|---|\n";
    for (key, it) in members(&component["args"]) {
        page += &arg(key, &it["schema"], it["required"] == true);
    }
    for (key, it) in members(&component["secrets"]) {
        let required = it["optional"] != true && it["generate"].is_null();
        page += &row(&["secret", &name(key, required), "string", &meaning(key, it)]);
    }
    for side in ["input", "output"] {
        for (key, it) in members(&component[format!("{side}s")]) {
            let entity = format!("{}{}", if it["multiple"] == true { "list of " } else { "" }, code(&it["entity"]));
            page += &row(&[side, &name(key, side == "input" && it["optional"] != true), &entity, &meaning(key, it)]);
        }
    }
    for (key, it) in members(&component["actions"]) {
        let args = joined(members(&it["args"]).map(|(key, it)| name(key, it["required"] == true)), ", ");
        page += &row(&["action", &name(key, false), &args, &meaning(key, it)]);
    }
    page
}

fn page(library: &Value) -> String {
    let mut categories: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
    for (_, it) in members(&library["components"]) {
        categories.entry(text(&it["category"])).or_default().push(it);
    }
    let mut page = format!("{HEAD}\n| Category | Components |\n|---|---|\n");
    for (category, components) in &categories {
        let types = components.iter().map(|it| text(&it["type"]));
        let links = types.map(|it| format!("[`{it}`](#{})", it.replace('.', "").to_lowercase()));
        page += &row(&[category, &joined(links, ", ")]);
    }
    for (category, components) in &categories {
        page += &format!("\n## {category}\n{}", joined(components.iter().map(|it| component(it)), ""));
    }
    page += "\n## Entities\n\n| Entity | Is | Value | May stand in for |\n|---|---|---|---|\n";
    for (_, it) in members(&library["entities"]) {
        let fields = joined(members(&it["schema"]["properties"]).map(|(field, _)| format!("`{field}`")), ", ");
        let value = if fields.is_empty() { kind(&it["schema"]) } else { fields };
        let extends = joined(items(&it["extends"]).map(code), ", ");
        page += &row(&[&code(&it["type"]), text(&it["description"]), &value, &extends]);
    }
    page
}

#[test]
fn the_page_of_the_standard_library_is_current() {
    let workspace = Workspace::empty();
    let page = page(&workspace.serve().get("/library").json(200));
    let path = repository().join("docs/reference/standard-library.md");
    if std::env::var_os("UPDATE_MANUAL").is_some() {
        fs::write(&path, &page).unwrap();
    }
    let committed = fs::read_to_string(path).unwrap();
    assert!(committed == page, "docs/reference/standard-library.md is behind; run this test with UPDATE_MANUAL=1");
}
