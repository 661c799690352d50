//! Parses a component's expressions, checks that they read only what exists, and gathers the files that they name.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use super::{loader::FileLoader, program, program_checks::ProgramOutputs};
use crate::{
    Files, Reads, Template, Value, ValuePath,
    expr::check_template,
    nearest,
    yaml::{Node, Reader, Shape},
};

/// Where an expression is written, which decides the variables in its scope.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Site {
    /// In a resource or a provider. Its references to resources decide their order.
    Resource,
    /// In the settings of a `pulumi` or a `tofu` body.
    Program,
    /// In an output, in `show` or in an action.
    Output,
    /// In `find.id`.
    FindId,
    /// In `protect` or `retain`.
    Protection,
    Composite,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EachVariable {
    InScope,
    OutOfScope,
}

impl EachVariable {
    pub(super) fn within(node: &Node) -> EachVariable {
        if node.get("forEach").is_some() { EachVariable::InScope } else { EachVariable::OutOfScope }
    }
}

/// A read of `resources.NAME…`, which linking checks against that resource's type.
pub(super) struct ResourceRead {
    /// What follows `resources`.
    pub(super) path: Vec<String>,
    /// Where it is written, within the component.
    pub(super) field: ValuePath,
}

pub(super) struct Expressions<'a> {
    pub(super) component: &'a Node,
    pub(super) loader: &'a mut FileLoader,
    folder: &'a Path,
    files: BTreeMap<String, Arc<str>>,
    has_all_files: bool,
    pub(super) resource_reads: Vec<ResourceRead>,
    pub(super) exports: Option<ProgramOutputs>,
    /// The args of the action that is being read, which its expressions see as `params`.
    pub(super) params: Option<Vec<String>>,
}

impl<'a> Expressions<'a> {
    pub(super) fn new(component: &'a Node, loader: &'a mut FileLoader, folder: &'a Path) -> Expressions<'a> {
        Expressions {
            component,
            loader,
            folder,
            files: BTreeMap::new(),
            has_all_files: false,
            resource_reads: Vec::new(),
            exports: None,
            params: None,
        }
    }

    pub(super) fn files(&self) -> Files {
        Files::new(self.files.clone())
    }

    /// Parses what lies at `field` of the component, if anything does.
    pub(super) fn parse(
        &mut self,
        reader: &mut Reader,
        field: &ValuePath,
        site: Site,
        each: EachVariable,
    ) -> Option<Template> {
        let node = self.component.at(field)?;
        let source = reader.value(node);
        self.check_strings(reader, node, field, site, each).then(|| parse_whole(reader, node, source))?
    }

    /// Parses a field that must evaluate to a map. An absent field is the empty map.
    pub(super) fn parse_map(
        &mut self,
        reader: &mut Reader,
        field: &ValuePath,
        site: Site,
        each: EachVariable,
    ) -> Option<Template> {
        let Some(node) = self.component.at(field) else {
            return parse_whole(reader, self.component, crate::Map::default().into());
        };
        let template = self.parse(reader, field, site, each)?;
        if !node.is_map() && (template.is_literal() || template.source().as_str().is_none()) {
            reader.fail(node, format_args!("must be a map, not {}", template.source().kind()));
        }
        Some(template)
    }

    /// Parses a field that must evaluate to a boolean.
    pub(super) fn parse_flag(
        &mut self,
        reader: &mut Reader,
        field: &ValuePath,
        site: Site,
        each: EachVariable,
    ) -> Option<Template> {
        let (node, template) = (self.component.at(field)?, self.parse(reader, field, site, each)?);
        if !template.is_literal() {
            return Some(template);
        }
        let flag = template.source().as_text().and_then(|text| crate::yaml::boolean(&text));
        if flag.is_none() {
            reader.fail(node, "must be true, false, or an expression inside `${{ }}`");
        }
        parse_whole(reader, node, flag?.into())
    }

    /// Parses a `forEach`.
    pub(super) fn parse_for_each(&mut self, reader: &mut Reader, field: &ValuePath, site: Site) -> Option<Template> {
        let (node, template) = (self.component.at(field)?, self.parse(reader, field, site, EachVariable::OutOfScope)?);
        if template.is_literal() && matches!(node.shape, Shape::Scalar(_)) {
            reader.fail(node, "must be a map, a list of strings, or an expression inside `${{ }}`");
        }
        Some(template)
    }

    /// Parses each string separately, so that a problem has that string's place. Returns whether they all parse.
    fn check_strings(
        &mut self,
        reader: &mut Reader,
        node: &Node,
        field: &ValuePath,
        site: Site,
        each: EachVariable,
    ) -> bool {
        let below: Vec<_> = match &node.shape {
            Shape::Scalar(value) if value.as_str().is_some_and(|text| text.contains("${{")) => {
                let Some(template) = parse_whole(reader, node, value.clone()) else { return false };
                self.check_reads(reader, node, field, &template.reads(), site, each);
                return true;
            }
            Shape::Scalar(_) => return true,
            Shape::List(items) => items
                .iter()
                .enumerate()
                .map(|(index, item)| (field.then([crate::Segment::Index(index)]), item))
                .collect(),
            Shape::Map(map) => map.iter().map(|(name, member)| (field.field(name), member)).collect(),
        };
        below.iter().filter(|(field, node)| !self.check_strings(reader, node, field, site, each)).count() == 0
    }

    fn check_reads(
        &mut self,
        reader: &mut Reader,
        node: &Node,
        field: &ValuePath,
        reads: &Reads,
        site: Site,
        each: EachVariable,
    ) {
        for path in &reads.paths {
            match (self.check_path(path, site, each), path.split_first()) {
                (Err(cause), _) => reader.fail(node, cause),
                (Ok(()), Some((variable, rest))) if variable == "resources" && !rest.is_empty() => {
                    self.resource_reads.push(ResourceRead { path: rest.to_vec(), field: field.clone() });
                }
                (Ok(()), Some((variable, [name, ..]))) if variable == "program" => {
                    self.exports.iter().for_each(|exports| exports.check(reader, node, name));
                }
                _ => {}
            }
        }
        for path in &reads.files {
            match self.loader.text(self.folder, path) {
                Ok(text) => {
                    if reads.templates.contains(path)
                        && let Err((line, cause)) = check_template(path, &text)
                    {
                        reader.fail_in_file(node, path, line, cause);
                    }
                    self.files.insert(Files::key(path), text);
                }
                Err(cause) => reader.fail(node, cause),
            }
        }
        if reads.computed_files && !std::mem::replace(&mut self.has_all_files, true) {
            match self.loader.all_texts(self.folder) {
                Ok(texts) => self.files.extend(texts),
                Err(cause) => reader.fail_as(crate::ProblemKind::Limit, node, cause),
            }
        }
    }

    fn check_path(&self, path: &[String], site: Site, each: EachVariable) -> Result<(), String> {
        let is_program = program::body(self.component).is_some();
        let variables = ["args", "secrets", "inputs", if is_program { "program" } else { "resources" }, "each", "self"];
        let Some((variable, rest)) = path.split_first() else { return Ok(()) };
        let fixed: &[&str] = match (variable.as_str(), site) {
            ("found", Site::FindId) => return Ok(()),
            (_, Site::FindId) => {
                return Err(format!(
                    "cannot read `{variable}`: `find.id` sees only `found`, which has what `find.with` gave too"
                ));
            }
            ("each" | "secrets" | "inputs" | "resources", Site::Protection) => {
                return Err(format!("cannot read `{variable}`: `protect` and `retain` see only `args` and `self`"));
            }
            ("secrets" | "inputs" | "resources", Site::Composite) => {
                return Err(format!(
                    "cannot read `{variable}`: a composite is expanded before anything runs, so it sees only `args`, \
                     `each` and `self`; hand a value on with `inputs`, `argsFrom` or `secretsFrom`"
                ));
            }
            ("program", Site::Output) if is_program => return Ok(()),
            ("program", _) if is_program => {
                return Err("`program` is what the program gives, so only `outputs` and `show` can read it".to_owned());
            }
            ("program", _) => return Err("`program` exists only with a `pulumi` or a `tofu` body".to_owned()),
            ("resources", _) if is_program => {
                return Err("a program has no `resources` here; read its outputs as `program.NAME`".to_owned());
            }
            ("params", _) => return self.check_param(rest.first()),
            ("each", _) if each == EachVariable::OutOfScope => {
                return Err("`each` exists only under a `forEach`".to_owned());
            }
            ("resources", Site::Resource) if rest.is_empty() => {
                return Err(
                    "name the resource, as in `resources.NAME`: references give resources their order".to_owned()
                );
            }
            ("each", _) => &["key", "value"],
            ("self", Site::Composite) => &["key", "project"],
            ("self", Site::Program) => &["key", "project", "mark", "workspace"],
            ("self", _) => &["key", "project", "mark"],
            (known, _) if variables.contains(&known) => &[],
            _ => return Err(format!("unknown variable `{variable}`{}", nearest(variable, variables))),
        };
        let Some(name) = rest.first() else { return Ok(()) };
        let declared = self.component.get(variable).filter(|_| fixed.is_empty());
        if fixed.contains(&name.as_str()) || declared.is_some_and(|declared| declared.has(name)) {
            return Ok(());
        }
        let valid = declared.into_iter().flat_map(Node::members).map(|(name, _)| name.as_str());
        Err(format!("there is no `{variable}.{name}`{}", nearest(name, valid.chain(fixed.iter().copied()))))
    }

    fn check_param(&self, name: Option<&String>) -> Result<(), String> {
        let params = self.params.as_ref().ok_or("`params` exists only in an action")?;
        match name.filter(|name| !params.contains(name)) {
            Some(name) => {
                Err(format!("there is no `params.{name}`{}", nearest(name, params.iter().map(String::as_str))))
            }
            None => Ok(()),
        }
    }
}

fn parse_whole(reader: &mut Reader, node: &Node, source: Value) -> Option<Template> {
    Template::parse(source).map_err(|error| reader.fail(node.closest(&error.path), &error.message)).ok()
}
