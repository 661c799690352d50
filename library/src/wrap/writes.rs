//! Finds the files that an OpenTofu module writes beside itself, which under Wirebay is in a working copy.

use std::{collections::BTreeSet, path::Path};

use hcl::{Expression, Template, TraversalOperator, template::Element};

use crate::program::{Declarations, Resource, Snapshot, joined, relative};

/// Locals may refer to one another in a cycle.
const MAX_STEPS: usize = 200;

/// One for each such resource, of the module and of its local children.
pub(super) fn warnings(dir: &Path, snapshot: &Snapshot, keep_state: bool) -> Vec<String> {
    let takeover = match keep_state {
        true => " If that changes its path, the first update replaces the resource and deletes the file you have now.",
        false => "",
    };
    let (mut pending, mut seen, mut warnings) = (vec![dir.to_owned()], BTreeSet::new(), Vec::new());
    while let Some(folder) = pending.pop() {
        if !seen.insert(folder.clone()) {
            continue;
        }
        let declared = Declarations::read(snapshot.files_in(&folder));
        pending.extend(declared.local_modules().map(|(_, source)| joined(&folder, &source)));
        for (address, resource) in &declared.resources {
            let mut origin = Origin { declared: &declared, steps: 0 };
            let Some(key) = target(address, resource).filter(|key| origin.is_local(&resource.attributes[*key])) else {
                continue;
            };
            warnings.push(format!(
                "{}: `{address}` writes its `{key}` beside the module, so the file will land in a working copy under \
                 .wirebay/programs, not in your folder.{takeover} To choose the place, start the path with a \
                 variable, and feed that `${{{{ self.workspace }}}}` under `vars`",
                relative(dir, &folder.join(&resource.file)).display(),
            ));
        }
    }
    warnings
}

/// The attribute that names the file it writes. Other types' `filename`, such as a function's archive, is read.
fn target(address: &str, resource: &Resource) -> Option<&'static str> {
    let is_file = matches!(address.split_once('.'), Some(("local_file" | "local_sensitive_file", _)));
    Some(if is_file { "filename" } else { "output_path" }).filter(|key| resource.attributes.contains_key(*key))
}

struct Origin<'a> {
    declared: &'a Declarations,
    steps: usize,
}

impl Origin<'_> {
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
