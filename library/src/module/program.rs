//! Reads a `pulumi` or a `tofu` body.

use std::path::Path;

use super::{
    expressions::{EachVariable, Expressions, Site},
    program_checks,
};
use crate::{
    Map, ProgramDef, Sources, Template, Tool, Value,
    blueprint::field,
    program::{Rules, Snapshot, settled},
    value::Booleans,
    yaml::{Node, Reader},
};

/// The keys that select the program's files. Every other key is a setting.
const SOURCE_KEYS: [&str; 3] = ["dir", "include", "exclude"];

#[derive(Clone, Copy)]
enum Setting {
    Map,
    Text,
    State,
}

fn settings_of(tool: Tool) -> &'static [(&'static str, Setting)] {
    use Setting::{Map, State, Text};
    match tool {
        Tool::Pulumi => &[("config", Map), ("env", Map), ("stack", Text), ("backend", Text)],
        Tool::Tofu => &[("vars", Map), ("env", Map), ("state", State), ("backend", Map), ("workspace", Text)],
    }
}

/// The tool that a component's body is for, and that body, even if it is empty.
pub(super) fn body(component: &Node) -> Option<(Tool, &Node)> {
    let of = |tool: Tool| component.members().find(|(name, _)| *name == tool.name()).map(|(_, node)| (tool, node));
    of(Tool::Pulumi).or_else(|| of(Tool::Tofu))
}

pub(super) fn read(
    reader: &mut Reader,
    expressions: &mut Expressions,
    tool: Tool,
    body: &Node,
    module: &Path,
) -> Option<ProgramDef> {
    let keys: Vec<_> = SOURCE_KEYS.into_iter().chain(settings_of(tool).iter().map(|(name, _)| *name)).collect();
    reader.keys(body, &keys);
    let settings = settings(reader, expressions, tool, body);
    let sources = sources(reader, expressions, tool, body, module);
    Some(ProgramDef { tool, settings: settings?, sources: sources? })
}

fn settings(reader: &mut Reader, expressions: &mut Expressions, tool: Tool, body: &Node) -> Option<Template> {
    let mut settings = Map::default();
    for (name, setting) in settings_of(tool) {
        let (Some(node), at) = (body.get(name), field(&[tool.name(), name])) else { continue };
        let source = match setting {
            Setting::Map => {
                let source = expressions
                    .parse_map(reader, &at, Site::Program, EachVariable::OutOfScope)
                    .map(|it| it.source().clone());
                source.map(|it| if *name == tool.values_key() { it.with_booleans(Booleans::Yaml12) } else { it })
            }
            Setting::Text | Setting::State => reader.text(Some(node)).and_then(|text| {
                let is_literal = expressions.parse(reader, &at, Site::Program, EachVariable::OutOfScope)?.is_literal();
                if matches!(setting, Setting::State) && is_literal && text != "wirebay" && text != "own" {
                    reader.fail(node, format_args!("must be `wirebay` or `own`, not `{text}`"));
                }
                Some(Value::from(text))
            }),
        };
        settings.extend(source.map(|source| ((*name).to_owned(), source)));
    }
    Template::parse(settings.into()).map_err(|error| reader.fail(body.closest(&error.path), &error.message)).ok()
}

fn sources(
    reader: &mut Reader,
    expressions: &mut Expressions,
    tool: Tool,
    body: &Node,
    module: &Path,
) -> Option<Sources> {
    let loader = &mut *expressions.loader;
    let at = reader.require(body, "dir")?;
    let dir = (reader.text(Some(at))?, at);
    let [include, exclude] = ["include", "exclude"].map(|key| reader.texts(body.get(key)));
    if let Some((_, node)) = [&dir].into_iter().chain(&include).chain(&exclude).find(|(text, _)| text.contains("${{")) {
        reader.fail(node, "cannot hold an expression, since a program's files are read when its module is loaded");
        return None;
    }
    let written = module.with_file_name("").join(&dir.0);
    let real = settled(&written);
    if !real.is_dir() {
        reader.fail(at, format_args!("there is no folder `{}`; `dir` starts at the folder of this file", dir.0));
        loader.revision.bytes("no folder");
        loader.sources.push(written);
        return None;
    }
    loader.programs.push(real);
    let patterns: Vec<_> = exclude.iter().map(|(pattern, _)| pattern.as_str()).collect();
    let rules = Rules::new(&written, module, &patterns);
    let rules = rules.map_err(|(index, cause)| reader.fail(exclude.get(index).map_or(body, |it| it.1), cause));
    let mut snapshot = Snapshot::new(rules.ok()?);
    snapshot.confinement.clone_from(&loader.confinement);
    let taken = snapshot.take_program(tool).map_err(|cause| (at, cause)).and_then(|()| {
        include.iter().try_for_each(|(path, node)| snapshot.include(path).map_err(|cause| (*node, cause)))
    });
    loader.sources.append(&mut snapshot.read);
    loader.listings.append(&mut snapshot.listings);
    if let Err((node, cause)) = taken {
        loader.revision.bytes(&cause);
        reader.fail(node, cause);
        return None;
    }
    expressions.exports = program_checks::check(reader, expressions.component, tool, &snapshot);
    let mut sources = snapshot.finish(&loader.workspace);
    if let Some(confinement) = &loader.confinement {
        confinement.restore_root(&mut sources);
    }
    loader.revision.bytes(sources.id().as_str());
    Some(sources)
}
