//! Passes nulls and bare booleans to another tool with the meaning that they would have in its own files.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;

use super::ProgramDef;
use crate::{Definition, Instance, Map, Template, Value, ValuePath, attach::yaml_1_1_attribute, value::Booleans};

static ARG_PATH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^\$\{\{\s*args(?:\.(\w+)|\[['"]([\w-]+)['"]\])?((?:\.\w+)*)\s*\}\}$"#).expect("a valid pattern")
});

/// For a value that is an arg, a part of one, or all args: the arg's name, and whether it goes on into a part.
pub(crate) fn arg_path(source: &Value) -> Option<(Option<&str>, bool)> {
    let found = ARG_PATH.captures(source.as_str()?)?;
    Some((found.get(1).or(found.get(2)).map(|it| it.as_str()), !found[3].is_empty()))
}

/// A resource's `with`, with the bare booleans converted in the attribute that its tool reads as YAML 1.1.
pub(crate) fn convert_bare_booleans(resource_type: &str, with: Template) -> Template {
    let Some(attribute) = yaml_1_1_attribute(resource_type) else { return with };
    let path = ValuePath::default().field(attribute);
    let Some(vars) = path.get(with.source()).filter(|it| it.has_bare_word()) else {
        return with;
    };
    let mut source = with.source().clone();
    path.set(&mut source, vars.with_booleans(Booleans::Yaml11));
    Template::parse(source).unwrap_or(with)
}

impl ProgramDef {
    fn values(&self) -> Option<&Value> {
        self.settings.source().as_map()?.get(self.tool.values_key())
    }

    /// The names among `values` that the program gets as null. Any other null stands for a value that is not set.
    /// `null_args` are the args that the instance writes as null.
    pub fn nulls(&self, values: &Map, null_args: &BTreeSet<String>) -> Vec<String> {
        let Some(source) = self.values() else { return Vec::new() };
        let is_set = |name: &String, value: &Value| match source.as_map().map(|entries| entries.get(name)) {
            Some(None) => false,
            Some(Some(entry)) => match arg_path(entry) {
                Some((Some(arg), false)) => null_args.contains(arg),
                Some(_) => value.is_null(),
                None => entry.is_null(),
            },
            None => arg_path(source).is_some_and(|(arg, _)| arg.map_or(null_args.contains(name), |_| value.is_null())),
        };
        values.iter().filter(|(name, value)| is_set(name, value)).map(|(name, _)| name.clone()).collect()
    }
}

impl Definition {
    /// Whether the instance writes null for an arg that is one of a program's values, and nothing more.
    pub(crate) fn passes_null(&self, instance: &Instance, arg: &str) -> bool {
        let Some(values) = self.program().and_then(ProgramDef::values) else { return false };
        instance.args.get(arg).is_some_and(Value::is_null)
            && !instance.args_from.keys().any(|path| path.split(['.', '[']).next() == Some(arg))
            && (arg_path(values) == Some((None, false))
                || values.children().any(|entry| arg_path(entry) == Some((Some(arg), false))))
    }

    /// How the tool that an arg goes to spells booleans.
    pub(crate) fn booleans_of(&self, arg: &str) -> Option<Booleans> {
        let resources = self.resources().filter_map(|(_, resource)| {
            let attribute = yaml_1_1_attribute(&resource.resource_type)?;
            Some((resource.with.source().as_map()?.get(attribute)?, Booleans::Yaml11))
        });
        let reads = |source: &Value| {
            let paths = Template::parse(source.clone()).map(|it| it.reads().paths).unwrap_or_default();
            paths.iter().any(|path| path[0] == "args" && path.get(1).is_none_or(|name| name == arg))
        };
        let program = self.program().and_then(ProgramDef::values).map(|values| (values, Booleans::Yaml12));
        resources.chain(program).find(|(source, _)| reads(source)).map(|(_, booleans)| booleans)
    }
}
