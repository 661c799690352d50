//! What an action runs: a script, or a verb of one of its unit's resources.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    ResourceType,
    expressions::{EachVariable, Expressions, Site},
    resource_types::{EXPRESSION_IN_SCRIPT, unknown},
};
use crate::{
    DURATION_SYNTAX, Definition, Files, Template, Value, ValuePath,
    blueprint::field,
    nearest, parse_duration,
    yaml::{Node, Reader},
};

/// Its expressions see what the unit was last applied with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScriptDef {
    /// Without it, the script runs on the unit's runner.
    pub server: Option<Template>,
    pub env: Option<Template>,
    pub script: Option<String>,
    /// In place of the other three.
    pub call: Option<CallDef>,
    pub timeout: Duration,
    /// The module's files that its expressions read.
    pub files: Files,
}

/// A verb that a resource's provider carries out on its object.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallDef {
    pub resource: String,
    pub verb: String,
    /// It evaluates to a map.
    pub with: Template,
}

impl ScriptDef {
    pub(super) const KEYS: [&str; 5] = ["server", "env", "script", "call", "timeout"];

    /// Reads [`ScriptDef::KEYS`] from the map at `at` in the component. `expressions` must not be those of the
    /// definition, whose id counts the files that they read.
    pub(super) fn read(
        reader: &mut Reader,
        expressions: &mut Expressions,
        at: &ValuePath,
        default_timeout: Duration,
    ) -> ScriptDef {
        let (node, each) = (expressions.component.closest(at), EachVariable::OutOfScope);
        let server = expressions.parse(reader, &at.field("server"), Site::Output, each);
        let env = node.get("env").and_then(|_| expressions.parse_map(reader, &at.field("env"), Site::Output, each));
        let call = node.get("call").and_then(|_| call(reader, expressions, &at.field("call")));
        for key in ["server", "env", "script"].into_iter().filter(|_| node.get("call").is_some()) {
            if let Some(other) = node.get(key) {
                reader.fail(other, format_args!("`call` runs no script, so it does not go with `{key}`"));
            }
        }
        ScriptDef {
            script: node.get("script").and_then(|node| script(reader, node)),
            timeout: duration(reader, node.get("timeout")).unwrap_or(default_timeout),
            files: expressions.files(),
            server,
            env,
            call,
        }
    }

    /// Checks that its `call` names a verb of a built-in resource. `node` is the map that it was read from.
    pub(super) fn check_call(&self, reader: &mut Reader, node: &Node, definition: &Definition, types: &[ResourceType]) {
        let Some(CallDef { resource: name, verb, .. }) = &self.call else { return };
        let at = |key| node.closest(&field(&["call", key]));
        let Some((_, resource)) = definition.resources().find(|(declared, _)| *declared == name) else {
            let hint = nearest(name, definition.resources().map(|(declared, _)| declared.as_str()));
            return reader.fail(at("resource"), format_args!("there is no `{name}` under `resources`{hint}"));
        };
        if resource.for_each.is_some() {
            reader.fail(at("resource"), format_args!("`{name}` has `forEach`, and a call goes to one object"));
        }
        let known = types.iter().find(|known| resource.provider.is_none() && known.name == resource.resource_type);
        match known.filter(|known| !known.verbs.is_empty()) {
            Some(known) if known.verbs.contains(&verb.as_str()) => {}
            Some(known) => reader.fail(at("verb"), unknown(known, "verb", verb, known.verbs)),
            None => reader.fail(at("verb"), format_args!("`{}` has no verbs", resource.resource_type)),
        }
    }
}

pub(super) fn duration(reader: &mut Reader, node: Option<&Node>) -> Option<Duration> {
    let length = parse_duration(&reader.text(node)?);
    if length.is_none() {
        reader.fail(node?, format_args!("must be {DURATION_SYNTAX}"));
    }
    length
}

/// The script's text, with each `$${{` unescaped.
fn script(reader: &mut Reader, node: &Node) -> Option<String> {
    let template = Template::parse(Value::from(reader.text(Some(node))?)).ok().filter(Template::is_literal);
    let Some(template) = template else {
        reader.fail(node, EXPRESSION_IN_SCRIPT);
        return None;
    };
    Some(template.eval(&crate::Scope::new(Files::default())).ok()?.as_str()?.to_owned())
}

fn call(reader: &mut Reader, expressions: &mut Expressions, at: &ValuePath) -> Option<CallDef> {
    let node = expressions.component.closest(at);
    reader.keys(node, &["resource", "verb", "with"]);
    let [resource, verb] = ["resource", "verb"].map(|key| reader.required_text(node, key));
    let with = expressions.parse_map(reader, &at.field("with"), Site::Output, EachVariable::OutOfScope);
    Some(CallDef { resource: resource?, verb: verb?, with: with? })
}
