//! Summarizes one standard module for the index. `build.rs` compiles this file, so it cannot use the rest of the crate.

use std::collections::HashMap;

use granit_parser::{Event, Options, Parser};

pub(super) struct Summary {
    /// A YAML module that has only this module's entities.
    pub(super) entities: String,
    pub(super) components: Vec<String>,
    /// The types of its composites' children.
    pub(super) child_types: Vec<String>,
}

pub(super) fn summarize(text: &str) -> Result<Summary, String> {
    let root = parse(text)?;
    let components = root.get("components").map(Yaml::members).unwrap_or_default();
    let children = components.iter().filter_map(|(_, component)| component.get("instances")).flat_map(Yaml::members);
    Ok(Summary {
        entities: format!("entities: {}", root.get("entities").map_or_else(String::new, Yaml::to_flow)),
        components: components.iter().map(|(name, _)| (*name).to_owned()).collect(),
        child_types: children.filter_map(|(_, child)| child.get("type")?.text()).map(str::to_owned).collect(),
    })
}

/// A YAML value with its aliases expanded. Scalars stay untyped, since the library's reader decides their types.
#[derive(Clone)]
enum Yaml {
    Plain(String),
    Quoted(String),
    List(Vec<Yaml>),
    /// Keys and values in turn.
    Map(Vec<Yaml>),
}

fn parse(text: &str) -> Result<Yaml, String> {
    let (mut open, mut anchors) = (Vec::new(), HashMap::<usize, Yaml>::new());
    for event in Parser::new_from_str_with_options(text, Options::default()) {
        let (value, anchor) = match event.map_err(|error| error.to_string())?.0 {
            Event::SequenceStart { anchor_id, .. } => {
                open.push((Yaml::List(Vec::new()), anchor_id));
                continue;
            }
            Event::MappingStart { anchor_id, .. } => {
                open.push((Yaml::Map(Vec::new()), anchor_id));
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => open.pop().ok_or("an end has no start")?,
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_text = tag.as_deref().map_or(!style.is_plain(), |tag| tag.is_yaml_core_schema_tag("str"));
                let text = String::from(&*value);
                (if is_text { Yaml::Quoted(text) } else { Yaml::Plain(text) }, anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                (anchors.get(&anchor_id).ok_or("an alias stands inside its own anchor")?.clone(), 0)
            }
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, value.clone());
        }
        match open.last_mut() {
            Some((Yaml::List(items) | Yaml::Map(items), _)) => items.push(value),
            _ => return Ok(value),
        }
    }
    Err("the file is empty".to_owned())
}

impl Yaml {
    fn text(&self) -> Option<&str> {
        if let Yaml::Plain(text) | Yaml::Quoted(text) = self { Some(text) } else { None }
    }

    /// A map's own members, and then those that `<<` merges in. For a list of maps, the members of each.
    fn members(&self) -> Vec<(&str, &Yaml)> {
        match self {
            Yaml::Map(items) => {
                let pairs = items.chunks(2).filter_map(|pair| Some((pair[0].text()?, pair.get(1)?)));
                let (merged, mut members): (Vec<_>, Vec<_>) = pairs.partition(|(key, _)| *key == "<<");
                members.extend(merged.into_iter().flat_map(|(_, source)| source.members()));
                members
            }
            Yaml::List(maps) => maps.iter().flat_map(Yaml::members).collect(),
            Yaml::Plain(_) | Yaml::Quoted(_) => Vec::new(),
        }
    }

    fn get(&self, name: &str) -> Option<&Yaml> {
        self.members().into_iter().find(|(key, _)| *key == name).map(|(_, value)| value)
    }

    /// One line of YAML that reads as the same value.
    fn to_flow(&self) -> String {
        match self {
            Yaml::Plain(text) if text.is_empty() || text == "~" => "null".to_owned(),
            Yaml::Plain(text) if may_be_typed(text) => text.clone(),
            Yaml::Plain(text) | Yaml::Quoted(text) => format!("\"{}\"", text.chars().map(escape).collect::<String>()),
            Yaml::List(items) => format!("[{}]", items.iter().map(Yaml::to_flow).collect::<Vec<_>>().join(", ")),
            Yaml::Map(items) => {
                let pairs = items.chunks(2).map(|pair| format!("{}: {}", pair[0].to_flow(), pair[1].to_flow()));
                format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
            }
        }
    }
}

/// Whether a plain scalar could be a number, a boolean or null. Any other is text, so quotes do not change it.
fn may_be_typed(text: &str) -> bool {
    text != "-" && text.chars().all(|it| it.is_ascii_alphanumeric() || "+-.".contains(it))
}

fn escape(character: char) -> String {
    match character {
        '"' | '\\' => format!("\\{character}"),
        _ if character.is_control() => format!("\\u{:04x}", u32::from(character)),
        _ => character.to_string(),
    }
}
