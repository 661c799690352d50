//! Finds the files that an OpenTofu module writes beside itself.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use hcl::{Expression, Template, TraversalOperator, template::Element};

use super::{Interface, pattern};
use crate::{
    plugin::known,
    program::{Declarations, Resource, Snapshot, joined, relative},
};

/// Locals may refer to one another in a cycle.
const MAX_STEPS: usize = 200;

/// Excludes, or warns of, the files that the module and its local children write. With its own state it runs in its
/// folder, where such a file would count as source.
pub(super) fn note(interface: &mut Interface, dir: &Path, snapshot: &Snapshot, keep_state: bool) {
    let (mut pending, mut seen) = (vec![dir.to_owned()], BTreeSet::new());
    while let Some(folder) = pending.pop() {
        if !seen.insert(folder.clone()) {
            continue;
        }
        let declared = Declarations::read(snapshot.files_in(&folder));
        pending.extend(declared.local_modules().map(|(_, source)| joined(&folder, &source)));
        for (address, resource) in &declared.resources {
            let mut analyzer = PathAnalyzer { declared: &declared, steps: 0 };
            let Some(key) = target(address, resource).filter(|key| analyzer.is_local(&resource.attributes[*key]))
            else {
                continue;
            };
            let written = fixed_path(&resource.attributes[key], dir, &folder);
            interface.include.retain(|path| Some(joined(dir, path)) != written);
            let outcome = match written {
                Some(file) if keep_state => {
                    interface.exclude.extend(file.strip_prefix(dir).ok().map(pattern));
                    continue;
                }
                None if keep_state => {
                    "so list those files under `exclude`, or each change to them makes the unit outdated"
                }
                _ => {
                    "so a file in its folder will land in a working copy under .wirebay/programs. To choose \
                     the place, start the path with a variable, and feed that `${{ self.workspace }}` under `vars`"
                }
            };
            let file = relative(dir, &folder.join(&resource.file));
            interface
                .warnings
                .push(format!("{}: `{address}` writes its `{key}` beside the module, {outcome}", file.display()));
        }
    }
}

/// The file that a path names, if it is plain text after at most one of `path.*`. `folder` is its module's.
fn fixed_path(path: &Expression, dir: &Path, folder: &Path) -> Option<PathBuf> {
    let template: Template = match path {
        Expression::String(text) => text.parse().ok()?,
        Expression::TemplateExpr(text) => Template::from_expr(text).ok()?,
        _ => return None,
    };
    match template.elements() {
        [Element::Literal(text)] => Some(joined(dir, text)),
        [Element::Interpolation(start), Element::Literal(text)] => match start.expr.to_string().as_str() {
            "path.module" => Some(joined(folder, text.strip_prefix('/')?)),
            "path.root" | "path.cwd" => Some(joined(dir, text.strip_prefix('/')?)),
            _ => None,
        },
        _ => None,
    }
}

/// The attribute that names the file which the resource writes.
fn target(address: &str, resource: &Resource) -> Option<&'static str> {
    let (resource_type, _) = address.split_once('.')?;
    Some(known::written_file_attribute(resource_type)).filter(|key| resource.attributes.contains_key(*key))
}

struct PathAnalyzer<'a> {
    declared: &'a Declarations,
    steps: usize,
}

impl PathAnalyzer<'_> {
    /// Whether a path starts at the module or at the current folder, as far as its text tells.
    fn is_local(&mut self, path: &Expression) -> bool {
        self.steps += 1;
        match path {
            _ if self.steps > MAX_STEPS => false,
            // The JSON syntax spells a template as text.
            Expression::String(text) => text.parse().is_ok_and(|it| self.starts_local(&it)),
            Expression::TemplateExpr(text) => Template::from_expr(text).is_ok_and(|it| self.starts_local(&it)),
            Expression::Parenthesis(inner) => self.is_local(inner),
            Expression::Conditional(it) => self.is_local(&it.true_expr) || self.is_local(&it.false_expr),
            Expression::FuncCall(call) => match (call.name.name.as_str(), &call.args[..]) {
                ("format", [Expression::String(form), first, ..]) if form.starts_with('%') => self.is_local(first),
                ("abspath" | "dirname" | "pathexpand" | "format", [first, ..]) => self.is_local(first),
                ("join", [_, Expression::Array(parts)]) => parts.first().is_some_and(|first| self.is_local(first)),
                ("coalesce", choices) => choices.iter().any(|choice| self.is_local(choice)),
                _ => false,
            },
            Expression::Traversal(it) => {
                let (Expression::Variable(root), [TraversalOperator::GetAttr(name)]) = (&it.expr, &it.operators[..])
                else {
                    return false;
                };
                let value = match root.as_str() {
                    "path" => return true,
                    "local" => self.declared.locals.get(name.as_str()),
                    "var" => self.declared.variables.get(name.as_str()).and_then(|it| it.get("default")),
                    _ => None,
                };
                value.is_some_and(|value| self.is_local(value))
            }
            _ => false,
        }
    }

    fn starts_local(&mut self, template: &Template) -> bool {
        match template.elements().first() {
            Some(Element::Literal(text)) => !text.starts_with(['/', '~']),
            Some(Element::Interpolation(first)) => self.is_local(&first.expr),
            _ => false,
        }
    }
}
